"""A sum of products of factors: the structure of an average, a climb and a plain formula."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple, Self

from .._core.graph import Node, apply, constant, linear_sum, product_of, shared, variable
from .._core.lazy import lazy
from .._core.primitives import ADD, EXP, MAX, MIN, MUL
from .factors import Factor, Product
from .formula import Formula


class Term(NamedTuple):
    """A part of score number `score`. An intercept has no factors."""

    score: int
    factors: Product = ()

    def times(self, factor: Factor) -> "Term":
        return Term(self.score, tuple(sorted((*self.factors, factor))))

    def over(self, factor: Factor) -> "Term":
        return Term(self.score, without_one(self.factors, factor))


class Link(NamedTuple):
    """What makes a score of a sum: an exponential, or bounds."""

    low: float | None = None
    high: float | None = None
    is_exponential: bool = False

    def __call__(self, total: Node) -> Node:
        score = apply(EXP, total) if self.is_exponential else total
        score = score if self.low is None else apply(MAX, score, self.low)
        return score if self.high is None else apply(MIN, score, self.high)


IDENTITY = Link()


class Baseline(NamedTuple):
    """What stands outside a link's bounds: a trend, the calendar, and tables of labels' effects.

    Its `total` is added to a score, or its exponential `multiplies` one. The result has a `floor`.
    """

    total: "SumOfProducts"
    multiplies: bool = False
    floor: float | None = None

    def around(self, scores: Sequence[Node]) -> tuple[Node, ...]:
        if not self.total.terms:
            return tuple(scores)
        op, link = (MUL, Link(is_exponential=True)) if self.multiplies else (ADD, IDENTITY)
        pairs = zip(self.total.scores, scores, strict=True)
        return tuple(Link(self.floor)(apply(op, link(own), shared(x))) for own, x in pairs)


@dataclass(frozen=True)
class SumOfProducts:
    """Each score is link(Σ coefficient · Π factors) over its own terms, within any `baseline`."""

    terms: tuple[Term, ...]
    coefficients: tuple[float, ...]
    n_scores: int = 1
    link: Link = IDENTITY
    #: Whether it is for people to read, so that common factors stand before brackets.
    is_plain: bool = False
    baseline: Baseline | None = None

    @property
    def pairs(self) -> list[tuple[Term, float]]:
        return list(zip(self.terms, self.coefficients, strict=True))

    @lazy
    def factors(self) -> list[tuple[int, Factor]]:
        """Each score's distinct factors."""
        return list(dict.fromkeys((x.score, factor) for x in self.terms for factor in x.factors))

    def with_terms(self, pairs: Iterable[tuple[Term, float]]) -> Self:
        """These terms and coefficients in the place of its own. Equal terms merge."""
        merged: dict[Term, float] = {}
        for term, coefficient in pairs:
            merged[term] = merged.get(term, 0.0) + float(coefficient)
        given = tuple(merged), tuple(merged.values())
        return type(self)(*given, self.n_scores, self.link, self.is_plain, self.baseline)

    def replaced(self, changes: Mapping[tuple[int, Factor], Factor]) -> Self:
        """With other factors in the place of some of its `factors`."""
        arranged = sorted if self.is_plain else list
        terms = (
            Term(score, tuple(arranged(changes.get((score, x), x) for x in factors)))
            for score, factors in self.terms
        )
        return self.with_terms(zip(terms, self.coefficients, strict=True))

    def scaled(self, scale: float, offsets: Sequence[float] = ()) -> Self:
        """With each sum multiplied by the scale, and then moved by its offset."""
        intercepts = [(Term(score), offset) for score, offset in enumerate(offsets)]
        return self.with_terms([*intercepts, *((x, scale * size) for x, size in self.pairs)])

    def holding(self, values: Mapping[Factor, float]) -> Self:
        """With a number in the place of each of these factors."""
        pairs = []
        for (score, factors), coefficient in self.pairs:
            kept = tuple(factor for factor in factors if factor not in values)
            held = math.prod(values.get(factor, 1.0) for factor in factors)
            pairs.append((Term(score, kept), coefficient * held))
        return self.with_terms(pairs)

    @lazy
    def scores(self) -> tuple[Node, ...]:
        if self.formula:
            return self.formula.scores
        products = {term.factors for term in self.terms}
        factors = {factor: factor.node() for factor in set().union(*products)}
        nodes = {product: product_of([factors[x] for x in product]) for product in products}
        sums: list[dict[Node, float]] = [defaultdict(float) for _ in range(self.n_scores)]
        for term, coefficient in self.pairs:
            if coefficient:
                sums[term.score][nodes[term.factors]] += coefficient
        scores = tuple(
            self.link(shared(linear_sum([*own.values()], [*own])))
            if own.keys() - {constant(1.0)}
            else constant(sum(own.values()))
            for own in sums
        )
        return self.baseline.around(scores) if self.baseline else scores

    @lazy
    def formula(self) -> Formula | None:
        """A plain one as it is printed. Its constants are the coefficients, then the `tuned`."""
        if not self.is_plain:
            return None
        numbers = {each: variable(~k) for k, each in enumerate(self.tuned, len(self.terms))}

        def nested(score: int, products: dict[int, Product]) -> Node:
            def node(factor: Factor) -> Node:
                return factor.node(numbers.get((score, factor)))

            parts = {}
            while (common := common_factor(products.values())) is not None:
                inside = {at: without_one(x, common) for at, x in products.items() if common in x}
                products = {at: each for at, each in products.items() if at not in inside}
                parts[min(inside)] = apply(MUL, node(common), nested(score, inside))
            for at, product in products.items():
                factors = [variable(~at), *map(node, product)]
                parts[at if product else -1] = reduce(partial(apply, MUL), factors)
            return total_of([parts[at] for at in sorted(parts)] or [constant(0.0)])

        trees = (
            nested(score, {at: x.factors for at, x in enumerate(self.terms) if x.score == score})
            for score in range(self.n_scores)
        )
        values = (*self.coefficients, *(factor.constants[0] for _, factor in self.tuned))
        return Formula(tuple(self.link(tree) for tree in trees), values, is_literal=True)

    @property
    def tuned(self) -> list[tuple[int, Factor]]:
        """The `factors` whose one constant is fitted."""
        return [each for each in self.factors if each[1].is_tuned]


NO_BASELINE = Baseline(SumOfProducts((), ()))


def total_of(parts: Iterable[Node]) -> Node:
    return reduce(partial(apply, ADD), parts)


def without_one(product: Product, factor: Factor) -> Product:
    at = product.index(factor)
    return product[:at] + product[at + 1 :]


def common_factor(products: Iterable[Product]) -> Factor | None:
    """The factor that saves most length if it is written once, before a bracket."""
    savings: dict[Factor, int] = {}
    for product in products:
        for factor in set(product):
            savings[factor] = savings[factor] + factor.length if factor in savings else 0
    most = max(savings.values(), default=0)
    return max(x for x, saving in savings.items() if saving == most) if most else None
