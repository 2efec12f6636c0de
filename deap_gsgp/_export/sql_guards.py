"""Templates that give IEEE arithmetic's result where a database would give NULL or an error.

Outside a function's domain SQLite gives NULL, and the others may end the whole query. PostgreSQL
also ends it on an overflow, and even on an underflow.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from .._core import primitives as ops
from .sql_fragments import cases
from .sql_ranges import LARGEST, TINIEST, Range, exactly, range_of

_INFINITY = "9e999"
# A result rounds to 0 just below the first of these logarithms, and to infinity above the second.
_LOG_TINIEST, _LOG_LARGEST = -745.1332, 709.7827
_ROOT_TINIEST, _ROOT_LARGEST = "1.572e-162", "1.3407807e154"
# The lowest and the highest argument, and the test for any other.
_DOMAINS = {
    ops.LN: (0, math.inf, "{0} < 0"),
    ops.ROOT: (0, math.inf, "{0} < 0"),
    ops.ACOSH: (1, math.inf, "{0} < 1"),
    **dict.fromkeys((ops.ASIN, ops.ACOS, ops.ATANH), (-1, 1, "ABS({0}) > 1")),
    **dict.fromkeys((ops.SIN, ops.COS, ops.TAN), (-LARGEST, LARGEST, f"ABS({{0}}) = {_INFINITY}")),
}
# SQLite negates by subtracting from 0 and leaves −0 as it is, but 1/−0 is −∞.
_SQLITE_SIGNED_ZERO = {ops.NEG: "-1 * {0}", ops.ABS: "ABS({0} + 0)", ops.SQRT: "SQRT(ABS({0} + 0))"}

Branch = tuple[str, str]


def _sign(operand: str) -> str:
    """A number with the operand's sign, even that of a zero."""
    return f"ATAN2({operand}, -1)"


def _times(sign: str, size: str) -> str:
    return f"{sign} * {size}" if sign else size


class Guards(NamedTuple):
    """`keeps_infinity` is for a result that may yet become a number; else NULL does as well."""

    dialect: str
    keeps_infinity: bool

    def template(self, op: int, *operands: Range) -> str:
        plain, a, b = ops.PRIMITIVES[op].sql, operands[0], operands[-1]
        if self.dialect == "sqlite" and self.keeps_infinity and a.may_be_zero:
            plain = _SQLITE_SIGNED_ZERO.get(op, plain)
        if op in (ops.MIN, ops.MAX) and self.dialect == "sqlite":  # its own keep a NULL
            return ops.PRIMITIVES[op].name.upper() + "({0}, {1})"
        if op in (ops.MIN, ops.MAX):
            return _extreme(op, a, b)
        if op == ops.AQ:
            square = self._replace(keeps_infinity=True).template(ops.SQUARE, b).format("{1}")
            root = range_of(ops.ROOT, range_of(ops.ADD, exactly(1.0), range_of(ops.SQUARE, b)))
            return self.template(ops.QUOTIENT, a, root).format("{0}", f"SQRT(1 + {square})")
        if op == ops.QUOTIENT and b.may_be_zero and not self.keeps_infinity:
            plain = "{0} / NULLIF({1}, 0)"
        branches = [*self._singularities(op, a, b)]
        if self.dialect == "postgres":
            branches += self._extremes(op, a, b, range_of(op, *operands))
        if op == ops.DIV and branches:
            branches, plain = [(f"ABS({{1}}) <= {ops.PROTECTION}", "1"), *branches], "{0} / {1}"
        return cases(branches, plain)

    def result(self, op: int, *operands: Range) -> Range:
        """The range of the template, in which guards have put NULL for some values."""
        span = range_of(op, *operands)
        if any(each.may_be_nan for each in operands):
            return span
        if not any(each.may_be_infinite for each in operands):
            has_0_by_0 = span.may_be_nan and self._divides_by_zero(op, operands[-1])
            span = span._replace(may_be_nan=has_0_by_0)
        elif op != ops.QUOTIENT or operands[0].may_be_infinite:
            return span
        if self.dialect == "postgres":
            is_guarded = op not in (ops.SINH, ops.COSH, ops.ATANH)
        else:
            is_guarded = op in (ops.QUOTIENT, ops.LN) and not span.overflows
        return span.finite() if is_guarded and not self.keeps_infinity else span

    def _divides_by_zero(self, op: int, divisor: Range) -> bool:
        return op == ops.QUOTIENT and divisor.may_be_zero and self.keeps_infinity

    def _infinity(self, sign: str = "") -> str:
        return _times(sign, _INFINITY) if self.keeps_infinity else "NULL"

    def _singularities(self, op: int, a: Range, b: Range) -> Iterator[Branch]:
        """Poles, and arguments outside the domain."""
        if self._divides_by_zero(op, b):
            yield "{1} = 0", self._infinity(_sign("{1}")) + " * {0}"
        if op == ops.LN and a.may_be_zero and (self.keeps_infinity or self.dialect != "sqlite"):
            yield "{0} = 0", self._infinity("-1")
        if self.dialect == "sqlite":
            return
        if op in _DOMAINS and (a.low < _DOMAINS[op][0] or a.high > _DOMAINS[op][1]):
            yield _DOMAINS[op][2], "NULL"
        if op == ops.POWER:
            if a.low < 0 and (b.constant is None or b.constant % 1):
                is_root = "" if b.constant else " AND {1} <> FLOOR({1})"
                if a.low == -math.inf:
                    yield f"{{0}} = -{_INFINITY}{is_root}", f"POWER({_INFINITY}, {{1}})"
                yield "{0} < 0" + is_root, "NULL"
            if a.may_be_zero and b.low < 0:
                is_pole = "{0} = 0" if b.high < 0 else "{0} = 0 AND {1} < 0"
                yield is_pole, self._infinity(_sign_of_power(a, b))

    def _extremes(self, op: int, a: Range, b: Range, result: Range) -> Iterator[Branch]:
        """Tests for an underflow and an overflow, which can cause neither themselves."""
        if op == ops.SIGMOID and a.least == TINIEST:
            yield "ABS({0}) < 1e-300", "0.5"
        if op in (ops.SINH, ops.COSH) or not (result.underflows or result.overflows):
            return
        if op in (ops.ADD, ops.SUB):
            half = ops.PRIMITIVES[op].sql.format("{0} / 2", "{1} / 2")
            large = f"CASE WHEN ABS({{0}}) > 1 AND ABS({{1}}) > 1 THEN {half} END"
            yield f"NULLIF(ABS({large}), 'NaN') > {LARGEST / 2}", self._infinity(f"SIGN({half})")
            return
        small, large, sign = _thresholds(op, a, b)
        if result.underflows:
            yield small, _times(sign * self.keeps_infinity, "0")
        if result.overflows:
            yield large, self._infinity(sign)


def _thresholds(op: int, a: Range, b: Range) -> tuple[str, str, str]:
    """When the result is too small, when too large, and its sign if that can be negative."""
    if op == ops.EXP:
        return f"{{0}} < {_LOG_TINIEST}", f"{{0}} > {_LOG_LARGEST}", ""
    power = 2.0 if op == ops.SQUARE else b.constant
    if op in (ops.SQUARE, ops.POWER):
        sign = _sign_of_power(a, b) if op == ops.POWER else ""
        if power:
            return _past(_LOG_TINIEST / power), _past(_LOG_LARGEST / power), sign
        # Past these bounds the exponent's size changes no verdict, and might itself overflow.
        exponent = "SIGN(NULLIF({1}, 0)) * LEAST(GREATEST(ABS({1}), 0.1), 1e20)"
        log = f"{exponent} * LN(NULLIF(ABS({{0}}), 0))"
        return f"{log} < {_LOG_TINIEST}", f"{log} > {_LOG_LARGEST}", sign
    signs = (_sign(f"{{{place}}}") for place, each in enumerate((a, b)) if each.low < 0)
    if op != ops.MUL:
        small, large = (f"{end} * SQRT(ABS({{1}}))" for end in (_ROOT_TINIEST, _ROOT_LARGEST))
        return f"SQRT(ABS({{0}})) < {small}", f"SQRT(ABS({{0}})) > {large}", " * ".join(signs)
    root = "SQRT(ABS({0})) * SQRT(ABS({1}))"
    root = f"NULLIF({root}, 'NaN')" if a.may_be_infinite or b.may_be_infinite else root
    return f"{root} < {_ROOT_TINIEST}", f"{root} > {_ROOT_LARGEST}", " * ".join(signs)


def _past(log: float) -> str:
    """The test for a magnitude further from 1 than this, with room for a subnormal's rounding."""
    return f"ABS({{0}}) {'<' if log < 0 else '>'} {math.exp(min(log, _LOG_LARGEST)) + TINIEST!r}"


def _sign_of_power(base: Range, power: Range) -> str:
    if base.low > 0 or (power.constant is not None and power.constant % 2 != 1):
        return ""
    if power.constant is not None:
        return _sign("{0}")
    return f"CASE WHEN {{1}} = FLOOR({{1}}) THEN POWER(SIGN({_sign('{0}')}), {{1}}) ELSE 1 END"


def _extreme(op: int, a: Range, b: Range) -> str:
    """LEAST and GREATEST skip a NULL, so a number that always wins carries it through them."""
    if not (a.may_be_null or b.may_be_null):
        return ops.PRIMITIVES[op].sql
    name, winner, wins = ("LEAST", -1e308, "<") if op == ops.MIN else ("GREATEST", 1e308, ">")
    if any(each.low <= winner <= each.high or each.may_be_infinite for each in (a, b)):
        return f"CASE WHEN {{0}} {wins} {{1}} THEN {{0}} WHEN {{0}} IS NOT NULL THEN {{1}} END"
    return f"NULLIF({name}(COALESCE({{0}}, {winner}), COALESCE({{1}}, {winner})), {winner})"
