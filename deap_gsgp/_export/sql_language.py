"""A model's arithmetic in SQL, where NULL stands for NaN and no row may raise an error."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from sqlglot import exp

from .._core import primitives as ops
from .._core.columns import Column
from .sql_columns import Markers, SqlColumn
from .sql_fragments import Fragment, fill, literal
from .statements import Dialect

# Before 3.46, SQLite's parser holds 100 symbols, of which the query around a formula needs some.
# The others' limit keeps sqlglot within Python's stack.
DIALECTS = {
    name: Dialect("SQL", "ERF({0})", deepest, longest=math.inf, longest_repeated=200)
    for name, deepest in (("sqlite", 55), ("duckdb", 150), ("postgres", 150))
}
# Outside its domain a function gives NULL in SQLite, and elsewhere ends the whole query.
_DOMAINS = {
    ops.LN: ("{0} > 0", math.ulp(0)),
    ops.ROOT: ("{0} >= 0", 0),
    ops.ACOSH: ("{0} >= 1", 1),
    ops.ASIN: ("ABS({0}) <= 1", math.inf),
    ops.ACOS: ("ABS({0}) <= 1", math.inf),
    ops.ATANH: ("ABS({0}) < 1", math.inf),
}
_POWER_DOMAIN = "{0} > 0 OR ({0} = 0 AND {1} >= 0) OR ({0} < 0 AND {1} = FLOOR({1}))"
# LEAST and GREATEST skip a NULL, so a number that always wins carries it through them.
_KEEPING_NULL = {
    op: f"NULLIF({name}(COALESCE({{0}}, {winner}), COALESCE({{1}}, {winner})), {winner})"
    for op, name, winner in ((ops.MIN, "LEAST", "-1e308"), (ops.MAX, "GREATEST", "1e308"))
}
# PostgreSQL takes even an underflow for an error.
_POSTGRES_EXP = (
    "CASE WHEN {0} < -700 THEN 0 WHEN {0} > 709.78 THEN CAST('Infinity' AS DOUBLE PRECISION) "
    "ELSE EXP({0}) END"
)
_TESTS = ops.MISSING, ops.EQUAL, ops.GREATER


class SqlLanguage:
    def __init__(self, columns: Sequence[Column], name: str, markers: Markers) -> None:
        self.name, self.dialect = name, DIALECTS[name]
        self._column = cache(lambda place: SqlColumn(columns[place], name, markers))
        self._value = cache(lambda place: self._column(place).value())
        # Inside a step, a variable would hide a column of its name.
        self.prefix = "t"
        while any(_is_numbered(column.name.lower(), self.prefix) for column in columns):
            self.prefix += "_"

    def input(self, place: int) -> Fragment:
        is_label = self._column(place).column.kind == "category"
        return replace(self._value(place), is_leaf=is_label, labels_of=place if is_label else None)

    def literal(self, value: float) -> Fragment:
        return literal(value, self.name)

    def variable(self, number: int, value: Fragment) -> Fragment:
        name = exp.column(f"{self.prefix}{number}")
        return replace(value, tree=name, length=1, depth=0, is_leaf=True)

    def template(self, op: int, operands: list[Fragment]) -> str:
        plain = ops.PRIMITIVES[op].sql
        if op == ops.QUOTIENT and not _is_safe(op, operands):
            return "{0} / NULLIF({1}, 0)"
        if self.name == "sqlite":
            return plain
        if op in _KEEPING_NULL and any(each.may_be_null for each in operands):
            return _KEEPING_NULL[op]
        if op == ops.EXP and self.name == "postgres":
            return _POSTGRES_EXP
        return (
            plain
            if _is_safe(op, operands)
            else f"CASE WHEN {_domain(op, operands)} THEN {plain} END"
        )

    def filled(self, op: int, template: str, operands: list[Fragment]) -> Fragment:
        nulls = [each.may_be_null for each in operands]
        may_be_null = all(nulls) if op == ops.FILL else any(nulls) or not _is_safe(op, operands)
        low = _lowest(op, [each.low for each in operands])
        if op in (ops.EQUAL, ops.MISSING) and (test := self._label_test(op, operands)):
            template, operands = "CASE WHEN {0} THEN 1 ELSE 0 END", [test]
        whole = fill(template, self.name, *operands, is_users=op == ops.CALL)
        return replace(whole, may_be_null=may_be_null and op not in _TESTS, low=low)

    def _label_test(self, op: int, operands: list[Fragment]) -> Fragment | None:
        """A test of the label itself reads better than one of its code."""
        if operands[0].labels_of is None:
            return None
        column, code = self._column(operands[0].labels_of), operands[-1].constant
        if op == ops.MISSING:
            return column.is_missing()
        is_level = code is not None and code in range(len(column.column.levels))
        return column.has_level(int(code or 0)) if is_level else None


def _is_numbered(name: str, prefix: str) -> bool:
    return name.startswith(prefix) and name.removeprefix(prefix).isdigit()


def _is_safe(op: int, operands: list[Fragment]) -> bool:
    """Whether the operands are known to lie in the function's domain."""
    if op == ops.CALL:
        return False
    first, last = operands[0], operands[-1]
    if op == ops.QUOTIENT:
        return last.low > 0 or bool(last.constant)
    if op == ops.POWER:
        is_whole = last.constant is not None and last.constant.is_integer()
        return first.low > 0 or (last.low >= 0 and (is_whole or first.low == 0))
    return op not in _DOMAINS or first.low >= _DOMAINS[op][1]


def _domain(op: int, operands: list[Fragment]) -> str:
    if op != ops.POWER:
        return _DOMAINS[op][0]
    if (power := operands[1].constant) is None:
        return _POWER_DOMAIN
    return "{0} <> 0" if power.is_integer() else "{0} >= 0" if power > 0 else "{0} > 0"


def _lowest(op: int, lows: list[float]) -> float:
    if op in (ops.ABS, ops.SQUARE, ops.SQRT, ops.ROOT, ops.EXP, ops.SIGMOID, *_TESTS):
        return 0.0
    if op == ops.MUL and min(lows) >= 0:
        return lows[0] * lows[1]
    if op in (ops.MIN, ops.FILL):
        return min(lows)
    return max(lows) if op == ops.MAX else sum(lows) if op == ops.ADD else -math.inf
