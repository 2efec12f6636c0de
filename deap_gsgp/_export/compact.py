"""The rewrites that `simplify` adds to plain sums. None makes a formula larger."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Self

import sympy
from sympy.core.cache import cacheit

from .._core.round_numbers import to_digits
from .sums import ONE, Sum

Ranges = dict[sympy.Symbol, tuple[float, float]]

# Differences of a few units in the last place are rounding, not part of the formula.
_ROUNDING = 1e-15
_MOST_MONOMIALS = 200


@cacheit
def size(expr: sympy.Expr) -> int:
    """The number of items in `sympy.preorder_traversal(expr)`."""
    count, pending = 0, [expr]
    while pending:
        count += 1
        pending += pending.pop().args
    return count


def reading_order(term: sympy.Expr) -> tuple[bool, int]:
    """Short terms come first, and the constant last."""
    return term.is_Number, size(term)


def complexity(formula: sympy.Expr | dict[Any, sympy.Expr]) -> int:
    """`size`, summed over a classifier's scores."""
    return sum(map(size, formula.values())) if isinstance(formula, dict) else size(formula)


def length(formula: Any) -> int:
    """Mentions of columns, plus numbers other than 0, 1 and −1. A test of a label counts once."""
    count, pending = 0, list(formula.values()) if isinstance(formula, dict) else [formula]
    while pending:
        part = pending.pop()
        if part.is_Symbol or part.is_Equality:
            count += 1
        elif not part.args or (part.is_Pow and part.is_number):
            count += bool(part.is_number and part.is_finite and abs(float(part)) not in (0, 1))
        elif part.args[0] is not sympy.nan:  # a template's piece for unseen groups
            pending += part.args
    return count


def _tidy(weight: float, magnitude: float) -> float:
    """A short number for `weight`, if one lies within the rounding of numbers of `magnitude`."""
    for short in (0.0, float(f"{weight:.10g}")):
        if abs(short - weight) < _ROUNDING * abs(magnitude):
            return short
    return weight


def _are_round(numbers: Iterable[float]) -> bool:
    return all(to_digits(number, 7) == number for number in numbers)


class CompactSum(Sum):
    """A sum that tidies its weights, and moves them and shared factors to where they cost least."""

    @staticmethod
    def add_weights(first: float, second: float) -> float:
        return _tidy(first + second, abs(first) + abs(second))

    def as_factor(self) -> tuple[float, sympy.Expr]:
        """Write a*x + b as a*(x + b/a), because a product needs only one weight."""
        weights = self.varying.values()
        if len(self.terms) < 2 or 1.0 in weights:
            return super().as_factor()
        pivot = max(weights, key=abs)
        if not math.isfinite(self.offset / pivot):
            return super().as_factor()
        is_neat = abs(self.offset) == 1 != abs(pivot) or not _are_round(
            (self / pivot).terms.values()
        )
        if is_neat and _are_round(self.terms.values()):
            return super().as_factor()  # 3*x - 1 is easier to read
        return pivot, (self / pivot).expr

    def written(self) -> sympy.Expr:
        terms = self._factored().terms
        return Sum({term: _tidy(weight, weight) for term, weight in terms.items()}).expr

    def _factored(self) -> Self:
        """Write a*f + b*f*g as f*(a + b*g). Powers of a column stay, as in a textbook."""
        users = defaultdict(list)
        for term in self.terms:
            for factor in sympy.Mul.make_args(term):
                if not factor.as_base_exp()[0].is_Symbol and factor is not ONE:
                    users[factor].append(term)
        shared = [factor for factor, terms in users.items() if len(terms) > 1]
        shared.sort(key=lambda factor: (1 - len(users[factor])) * size(factor))
        left = dict(self.terms)
        grouped: list[tuple[sympy.Expr, float]] = []
        for factor in shared:
            group = {term: left[term] for term in users[factor] if term in left}
            if len(group) > 1:
                product = self._group(factor, group)
                if size(Sum(product.terms).expr) < size(Sum(group).expr) - 1:
                    grouped += product.terms.items()
                    left = {term: weight for term, weight in left.items() if term not in group}
        return self.total([*left.items(), *grouped])

    def _group(self, factor: sympy.Expr, group: dict[sympy.Expr, float]) -> Self:
        pairs: list[tuple[sympy.Expr, float]] = []
        for term, weight in group.items():
            rest = sympy.Mul(*(each for each in sympy.Mul.make_args(term) if each != factor))
            pairs += self.of(rest).scaled(weight).terms.items()
        return self.of(sympy.Mul(factor, self.total(pairs).expr))

    def multiplied_out(self, ranges: Ranges) -> Self:
        """Open the brackets of the polynomial terms, if that is shorter and loses few digits."""
        others, closed, pairs = {}, {}, []
        for term, weight in self.terms.items():
            opened = self.of(1.0) if term is ONE else self._opened(term, ranges)
            if opened is None:
                others[term] = weight
            else:
                closed[term] = weight
                pairs += list(opened.scaled(weight).terms.items())
        polynomial = self.total(pairs)
        if size(polynomial.expr) >= size(type(self)(closed).expr):
            return self
        return min(self, polynomial + Sum(others), key=lambda each: size(each.expr))

    def _opened(self, term: sympy.Expr, ranges: Ranges) -> Self | None:
        product, cancellation = self.of(1.0), 1.0
        for factor in sympy.Mul.make_args(term):
            base, power = factor.as_base_exp()
            inner = self.of(base)
            columns = inner.varying
            if not (power.is_Integer and 0 < power < 9 and all(x.is_Symbol for x in columns)):
                return None
            for _ in range(int(power)):
                if len(inner.terms) > 1:
                    cancellation *= max(_remoteness(ranges.get(x)) for x in columns)
                if cancellation > 1e4 or len(product.terms) * len(inner.terms) > _MOST_MONOMIALS:
                    return None
                product = self.total(
                    (left * right, first * second)
                    for left, first in product.terms.items()
                    for right, second in inner.terms.items()
                )
        return product


def _remoteness(bounds: tuple[float, float] | None) -> float:
    """By what factor a column's magnitude exceeds its spread; a guess where both are unknown."""
    if bounds is None:
        return 10.0
    low, high = bounds
    return 2 * max(abs(low), abs(high)) / (high - low) if high > low else math.inf
