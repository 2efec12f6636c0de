"""Numbers as sympy objects, and the three constructs that sympy lacks."""

import math
from typing import Any

import sympy

from .._core.primitives import PROTECTION, protected_div, protected_log


def number(value: float) -> sympy.Expr:
    """The sympy number that prints the fewest digits from which `value` reads back."""
    if not math.isfinite(value):
        return sympy.sympify(value)
    if value == round(value) and abs(value) < 1e6:
        return sympy.Integer(round(value))
    return sympy.Float(repr(float(value)), 17)


def to_float(value: sympy.Expr) -> float:
    """Undo `number`. Going by the digits avoids rounding twice, which can change the last bit."""
    return float(str(value) if value.is_Float else value)


class pdivide(sympy.Function):
    """Protected division: 1 where the denominator's magnitude is at most 1e-5."""

    is_commutative = True
    _imp_ = staticmethod(protected_div)

    @classmethod
    def eval(cls, a: sympy.Expr, b: sympy.Expr) -> sympy.Expr | None:
        if a.is_Number and b.is_Number:
            return sympy.S.One if abs(float(b)) <= PROTECTION else a / b
        return None

    def _eval_rewrite_as_Piecewise(self, a: sympy.Expr, b: sympy.Expr, **hints: Any) -> sympy.Expr:
        return sympy.Piecewise((1, abs(b) <= PROTECTION), (a / b, True))

    def _eval_derivative(self, symbol: sympy.Symbol) -> sympy.Expr:
        a, b = self.args
        return sympy.Piecewise((0, abs(b) <= PROTECTION), ((a / b).diff(symbol), True))


class plog(sympy.Function):
    """Protected logarithm: log |a|, or 0 where |a| is at most 1e-5."""

    is_commutative = True
    _imp_ = staticmethod(protected_log)

    @classmethod
    def eval(cls, a: sympy.Expr) -> sympy.Expr | None:
        if a.is_Number:
            return sympy.S.Zero if abs(float(a)) <= PROTECTION else sympy.log(abs(a))
        return None

    def _eval_rewrite_as_Piecewise(self, a: sympy.Expr, **hints: Any) -> sympy.Expr:
        return sympy.Piecewise((0, abs(a) <= PROTECTION), (sympy.log(abs(a)), True))

    def _eval_derivative(self, symbol: sympy.Symbol) -> sympy.Expr:
        (a,) = self.args
        return sympy.Piecewise((0, abs(a) <= PROTECTION), (a.diff(symbol) / a, True))


class Parentheses(sympy.Expr):
    """Brackets that sympy does not open, where another order of arithmetic would lose digits.

    Unlike `evaluate=False` they survive pickling and substitution. `doit()` removes them.
    """

    is_commutative = True

    def __new__(cls, inner: sympy.Expr) -> sympy.Expr:
        return inner if inner.is_number or inner.is_Symbol else super().__new__(cls, inner)

    def doit(self, **hints: Any) -> sympy.Expr:
        return self.args[0].doit(**hints)

    def _eval_derivative(self, symbol: sympy.Symbol) -> sympy.Expr:
        return self.args[0].diff(symbol)

    def _sympystr(self, printer: Any) -> str:
        return f"({printer._print(self.args[0])})"

    _lambdacode = _pythoncode = _numpycode = _mpmathcode = _ccode = _sympystr

    def _latex(self, printer: Any) -> str:
        return rf"\left({printer._print(self.args[0])}\right)"

    def _pretty(self, printer: Any) -> Any:
        inner = printer._print(self.args[0])
        return type(inner)(*inner.parens())
