"""A short model in sympy twice over: with its numbers, and with a symbol for each constant."""

import math
from collections.abc import Sequence
from functools import cmp_to_key
from typing import Any, NamedTuple

import sympy

from .compact import reading_order
from .sums import FAR_OFFSET, ONE, TAME_EXPONENT, exponent_of
from .symbols import Parentheses, number, to_float

_CANONICAL = cmp_to_key(sympy.Basic.compare)


class PrintedConstant(NamedTuple):
    """Constant `place` of the formula, whose `value` has the sign that is printed with it."""

    place: int
    value: float


def signed_product(*operands: sympy.Expr) -> sympy.Expr:
    """The numbers come first, and any minus sign before them all."""
    factors = [factor for operand in operands for factor in sympy.Mul.make_args(operand)]
    is_negative = sum(bool(x.is_Number and x < 0) for x in factors) % 2
    numbers = [abs(x) for x in factors if x.is_Number and abs(x) != 1]
    if is_negative and any(x.is_Pow and x.base.is_Mul for x in factors):
        # sympy's str would drop the brackets from −2·3/(a·b).
        numbers = [number(math.prod(map(to_float, numbers)))]
    numbers = [-(numbers or [ONE])[0], *numbers[1:]] if is_negative else numbers
    return sympy.Mul(*numbers, *(x for x in factors if not x.is_Number), evaluate=False)


def _held(expr: sympy.Expr, most: float = FAR_OFFSET) -> sympy.Expr:
    """sympy would open the brackets, and lose digits or overflow."""
    is_far = expr.is_Add and any(x.is_number and abs(x) > most for x in expr.args)
    return Parentheses(expr) if is_far else expr


class NamedConstants:
    """Puts numbers in the place of the `symbols`, and moves nothing that the formula has ordered.

    Each part of an `arranged` expression is a key of `numeric`, and each symbol one of `constants`.
    """

    def __init__(self, formula: Any) -> None:
        self._formula, self._is_template = formula, formula.names is not None
        self.symbols = [sympy.Dummy(f"c{k}") for k in range(len(formula.values))]
        self.constants: dict[sympy.Dummy, PrintedConstant] = {}
        self.numeric: dict[sympy.Expr, sympy.Expr] = {}
        self._negated: dict[sympy.Dummy, sympy.Dummy] = {}
        for place, (symbol, value) in enumerate(zip(self.symbols, formula.values, strict=True)):
            self._negated[symbol] = sympy.Dummy(symbol.name)
            for each, signed in ((symbol, value), (self._negated[symbol], -value)):
                self.constants[each] = PrintedConstant(place, signed)
                self.numeric[each] = number(signed)

    def arranged(self, expr: sympy.Expr) -> sympy.Expr:
        """In the order of reading, with each constant where its number is printed."""
        if expr in self.constants or not expr.args or not self._needs_work(expr):
            self.numeric.setdefault(expr, expr)
            return expr
        parts = list(map(self.arranged, self._with_signs_absorbed(expr)))
        if (expr.is_Add or expr.is_Mul) and not self._formula.is_literal:
            parts.sort(key=lambda part: _CANONICAL(self.numeric[part]))
        if expr.is_Mul:
            parts.sort(key=lambda part: not self.numeric[part].is_Number)
        elif expr.is_Add and not self._formula.is_literal:
            parts.sort(key=lambda part: reading_order(self.numeric[part]))
        whole = _rebuilt(expr, parts)
        self.numeric[whole] = self._with_numbers(expr, [self.numeric[part] for part in parts])
        return whole

    def _needs_work(self, expr: sympy.Expr) -> bool:
        is_arithmetic = isinstance(expr, sympy.Expr) and not expr.is_Piecewise
        return is_arithmetic or not expr.free_symbols.isdisjoint(self.constants)

    def _with_signs_absorbed(self, expr: sympy.Expr) -> Sequence[sympy.Expr]:
        """−c·x as c·x with a negative c. A template's constants keep their own signs."""
        first, *rest = expr.args
        own = [x for x in rest if x in self._negated]
        if self._is_template or not (expr.is_Mul and first == -1 and own):
            return expr.args
        return [self._negated[x] if x is own[0] else x for x in rest]

    def _with_numbers(self, expr: sympy.Expr, parts: list[sympy.Expr]) -> sympy.Expr:
        is_literal = self._formula.is_literal
        if not is_literal and (expr.is_Add or expr.is_Mul):
            parts = sorted(parts, key=_CANONICAL)
            parts.sort(key=lambda part: not part.is_Number)
        if expr.is_Mul:
            is_scaled = len(parts) == 2 and parts[0].is_Number and abs(parts[0]) != 1
            if is_scaled and parts[1].is_Add and not self._is_template:
                parts = [parts[0], Parentheses(parts[1])]
            return signed_product(*map(_held, parts))
        if expr.is_Pow:
            base, power = parts
            if expr.exp.free_symbols and power.is_Number and not self._is_template:
                base = base.args[0] if isinstance(base, Parentheses) else base
                power = exponent_of(to_float(power))
            return base if power is ONE else sympy.Pow(_held(base), power, evaluate=False)
        if isinstance(expr, sympy.exp):
            return sympy.exp(_held(parts[0], TAME_EXPONENT), evaluate=False)
        return _rebuilt(expr, parts)


def _rebuilt(expr: sympy.Expr, parts: list[sympy.Expr]) -> sympy.Expr:
    if isinstance(expr, Parentheses | sympy.functions.elementary.piecewise.ExprCondPair):
        return expr.func(*parts)
    return expr.func(*parts, evaluate=False)
