"""Weighted sums of sympy terms, in which constants fold and like terms merge.

The weights are Python floats, so they round as the model's do, and sympy is never asked to
reason about a large expression: that takes minutes.
"""

import math
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import cached_property, cmp_to_key, partial
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
import sympy

from .symbols import Parentheses, number, pdivide, plog, to_float

ONE = sympy.S.One
# A weight beyond this, or its reciprocal, could overflow when multiplied by others.
_TAME_WEIGHT = 1e40
# sympy rewrites exp(x + c) as exp(c)*exp(x), whose factors overflow for a large c.
TAME_EXPONENT = 60.0
# Multiplying out (x - c) loses about as many digits as c has beyond the spread of x.
FAR_OFFSET = 1e4


class Sum:
    """Terms with their weights. No term is a sum or has a numeric factor; the constant's is 1."""

    def __init__(self, terms: dict[sympy.Expr, float]) -> None:
        self.terms = terms

    @classmethod
    def of(cls, value: Any) -> Self:
        if isinstance(value, Sum):
            return cls(value.terms)
        if not isinstance(value, sympy.Basic):
            return cls({ONE: float(value)} if value else {})
        pairs = (addend.as_coeff_Mul() for addend in sympy.Add.make_args(value))
        return cls.total((term, to_float(weight)) for weight, term in pairs)

    @classmethod
    def total(cls, pairs: Iterable[tuple[sympy.Expr, float]]) -> Self:
        terms: dict[sympy.Expr, float] = {}
        for term, weight in pairs:
            terms[term] = cls.add_weights(terms[term], weight) if term in terms else weight
        return cls({term: weight for term, weight in terms.items() if weight})

    @staticmethod
    def add_weights(first: float, second: float) -> float:
        return first + second

    @property
    def offset(self) -> float:
        return self.terms.get(ONE, 0.0)

    @property
    def varying(self) -> dict[sympy.Expr, float]:
        return {term: weight for term, weight in self.terms.items() if term is not ONE}

    @property
    def is_constant(self) -> bool:
        return len(self.terms) == (ONE in self.terms)

    @property
    def is_tame(self) -> bool:
        sizes = map(abs, self.varying.values())
        return all(1 / _TAME_WEIGHT < size < _TAME_WEIGHT for size in sizes)

    @cached_property
    def expr(self) -> sympy.Expr:
        return self.written()

    def written(self) -> sympy.Expr:
        """What `sympy.Add` would give, without the cost of its checks on each weight."""
        addends = [_weighted(weight, term) for term, weight in self.varying.items()]
        addends.sort(key=cmp_to_key(sympy.Basic.compare))
        return sympy.Add(*([number(self.offset)] if self.offset else []), *addends, evaluate=False)

    def held(self) -> Self:
        """The same value in brackets that no later step opens."""
        return self.of(Parentheses(self.expr))

    def as_factor(self) -> tuple[float, sympy.Expr]:
        """A weight and an expression whose product this is."""
        if len(self.terms) == 1:
            ((term, weight),) = self.terms.items()
            return weight, term
        return 1.0, self.expr

    def scaled(self, scale: float) -> Self:
        return self.total((term, weight * scale) for term, weight in self.terms.items())

    def __add__(self, other: "Sum | float") -> Self:
        return self.total([*self.terms.items(), *self.of(other).terms.items()])

    __radd__ = __add__

    def __neg__(self) -> Self:
        return self.scaled(-1.0)

    def __sub__(self, other: "Sum") -> Self:
        return self + -other

    def __mul__(self, other: Self) -> Self:
        if self.is_constant:
            return other.scaled(self.offset)
        if other.is_constant:
            return self.scaled(other.offset)
        (first, left), (second, right) = self.as_factor(), other.as_factor()
        return self.of(sympy.Mul(left, right)).scaled(first * second)

    def __truediv__(self, other: "Sum | float") -> Self:
        divisor = self.of(other)
        if not divisor.is_constant:
            return self * divisor**-1
        by = np.float64(divisor.offset)
        return self.total((term, float(weight / by)) for term, weight in self.terms.items())

    def __pow__(self, other: "Sum | float") -> Self:
        exponent = self.of(other)
        if not exponent.is_constant or not math.isfinite(exponent.offset):
            return self.of(sympy.Pow(Parentheses(self.expr), _exponent(exponent)))
        power = exponent.offset
        weight, base = self.as_factor()
        if weight < 0 and power != round(power):
            weight, base = -weight, -base
        scale = float(np.float64(weight) ** power)
        if not 1 / _TAME_WEIGHT < abs(scale) < _TAME_WEIGHT:
            scale, base = 1.0, Parentheses(self.expr)
        return self.of(sympy.Pow(base, exponent_of(power))).scaled(scale)


def exponent_of(power: float) -> sympy.Expr:
    simple = Fraction(power).limit_denominator(12)
    is_fraction = float(simple) == power and simple.denominator % 5  # 2.7 is no 27/10
    return sympy.Rational(simple) if is_fraction else number(power)


def _weighted(weight: float, term: sympy.Expr) -> sympy.Expr:
    if weight == 1:
        return term
    return sympy.Mul(number(weight), *sympy.Mul.make_args(term), evaluate=False)


def _call(function: Callable[..., sympy.Expr], *operands: Sum) -> Sum:
    return operands[0].of(function(*(each.expr for each in operands), evaluate=False))


def _symmetric(function: Callable[..., sympy.Expr], parity: float, a: Sum) -> Sum:
    """Choose the argument's sign as sympy would, so that f(x) and f(-x) merge."""
    # Products may be regrouped when written, and it is the written signs that sympy counts.
    written = Sum.of(a.expr) if any(term.is_Mul for term in a.terms) else a
    balance = np.sign(list(written.terms.values())).sum()
    negated = -a
    if balance < 0 or (balance == 0 and a.expr.sort_key() < negated.expr.sort_key()):
        return _call(function, negated).scaled(parity)
    return _call(function, a)


def _exponent(a: Sum) -> sympy.Expr:
    return Parentheses(a.expr) if abs(a.offset) > TAME_EXPONENT else a.expr


def _exp(a: Sum) -> Sum:
    if not abs(a.offset) <= TAME_EXPONENT:
        return _call(sympy.exp, a.held())
    return _call(sympy.exp, a + -a.offset).scaled(math.exp(a.offset))


def _pdivide(a: Sum, b: Sum) -> Sum:
    return a.of(1.0) if a.expr == b.expr else _call(pdivide, a, b)


def _piecewise(*pieces: tuple[Sum | int, Any]) -> Sum:
    return Sum.of(sympy.Piecewise(*((Sum.of(value).expr, case) for value, case in pieces)))


def _is_true(a: Sum) -> sympy.Basic:
    """A test gives back its condition, since sympy is slow to see through a `Piecewise`."""
    expr = a.expr
    if expr.is_Piecewise and len(expr.args) == 2:
        (value, case), (otherwise, _) = expr.args
        if {value, otherwise} == {sympy.S.Zero, ONE}:
            return case if value else ~case
    return (expr > 0).canonical


_ODD = ("sin", "tan", "asin", "atan", "sinh", "tanh", "asinh", "atanh")
# What the table of primitives builds its sympy forms from.
CONSTRUCTORS = SimpleNamespace(
    **{name: partial(_symmetric, getattr(sympy, name), -1.0) for name in _ODD},
    **{name: partial(_symmetric, getattr(sympy, name), 1.0) for name in ("cos", "cosh", "Abs")},
    **{x: partial(_call, getattr(sympy, x)) for x in ("log", "acos", "acosh", "Min", "Max")},
    floor=partial(_call, sympy.floor),
    plog=partial(_call, plog),
    sqrt=lambda a: a**0.5,
    exp=_exp,
    pdivide=_pdivide,
    Piecewise=_piecewise,
    And=sympy.And,
    Or=sympy.Or,
    is_true=_is_true,
    Eq=lambda a, b: sympy.Eq(a.expr, b.expr),
    Gt=lambda a, b: (a.expr > b.expr).canonical,
    # Every comparison with NaN is false.
    is_present=lambda a: a.expr < sympy.oo,
)
