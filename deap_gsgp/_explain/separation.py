"""A model's terms, sorted into products of functions of one column and terms that join several."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from .._core.columns import read_places
from .._core.graph import Node, addends, apply, operands, product_of
from .._core.primitives import MUL, QUOTIENT, REF, Array
from .._core.substitution import on_own_columns, used_inputs
from .._engine.evaluation import constant_values, evaluate
from .._model.background import Background
from .._model.factors import DERIVED, Factor, Product
from .._model.model import Model, Structure
from .._model.sum_of_products import IDENTITY, NO_BASELINE, Baseline, Link, SumOfProducts, Term
from .sampling import MOST_POINTS


class Component(NamedTuple):
    """The factors of a term that read the column in one `place`."""

    place: int
    factors: Product

    @property
    def node(self) -> Node:
        nodes = [factor.node() for factor in self.factors]
        return nodes[0] if len(nodes) == 1 else product_of(nodes)

    def mean(self, background: Background) -> float:
        """As the fit measured it. A file's marginals give one that it lacks."""
        if (mean := background.means.get(node := self.node)) is not None:
            return mean
        values = background.marginals[self.place].drawn(MOST_POINTS)
        return float(evaluate(on_own_columns([node], [self.place]), values[None]).mean())


class Separation:
    """Of a sum without a link. Its `joint` terms are listed by the places of their columns.

    Each of its `products` is some `components`, with the terms that are that product.
    """

    def __init__(self, total: SumOfProducts) -> None:
        places_of = cache(_places_of)
        self.products = defaultdict[tuple[Component, ...], list[tuple[Term, float]]](list)
        self.joint = defaultdict[tuple[int, ...], list[tuple[Term, float]]](list)
        alike = defaultdict[Product, list[tuple[Term, float]]](list)
        numbers = {
            x: constant_values([x.node()]).item() for _, x in total.factors if not places_of(x)
        }
        for term, size in (total.holding(numbers) if numbers else total).pairs:
            if size:
                alike[term.factors].append((term, size))
        for factors, pairs in alike.items():
            read = [*map(places_of, factors)]
            places = tuple(sorted(set().union(*read)))
            if any(len(each) > 1 for each in read):
                self.joint[places] += pairs
                continue
            own = ((at, tuple(x for x in factors if places_of(x) == [at])) for at in places)
            self.products[tuple(map(Component._make, own))] += pairs
        self.components = list(dict.fromkeys(x for product in self.products for x in product))

    def means(self, background: Background) -> Array:
        """Of the components."""
        return np.array([x.mean(background) for x in self.components])


def _places_of(factor: Factor) -> list[int]:
    return used_inputs(factor.inputs) if factor.column == DERIVED else [factor.column]


def multiplicands(node: Node) -> Iterator[Node]:
    if node.ops[0] == REF:
        yield from multiplicands(node.parents[0])
    elif node.ops[0] in (MUL, QUOTIENT) and len(used_inputs([node])) > 1:
        first, second = map(multiplicands, operands(node))
        yield from first
        yield from second if node.ops[0] == MUL else (apply(QUOTIENT, 1.0, x) for x in second)
    else:
        yield node


def _as_sum(scores: Sequence[Node]) -> SumOfProducts:
    """A formula that is not held as one, such as a law."""
    pairs = (
        (Term(score, tuple(map(Factor.of, multiplicands(term)))), size)
        for score, root in enumerate(scores)
        for term, size in addends(root).items()
    )
    return SumOfProducts((), (), len(scores)).with_terms(pairs)


class Layers(NamedTuple):
    """The `whole` is its `inner` sum within `bounds`, and then within an `outer` baseline."""

    whole: Structure
    inner: SumOfProducts
    bounds: Link = IDENTITY
    outer: Baseline = NO_BASELINE

    @classmethod
    def of(cls, model: Model) -> "Layers":
        whole = model.structure
        assert whole is not None
        if not isinstance(whole, SumOfProducts) or whole.link.is_exponential:
            return cls(whole, _as_sum(whole.scores))
        inner = replace(whole, link=IDENTITY, baseline=None, is_plain=False)
        outer = whole.baseline if whole.baseline and whole.baseline.total.terms else NO_BASELINE
        if whole.link == IDENTITY and not outer.multiplies and outer.floor is None:
            return cls(whole, inner.with_terms(inner.pairs + outer.total.pairs))
        if len(read_places(model.columns)) < 2:
            return cls(whole, _as_sum(whole.scores))  # a function of one column, which is exact
        return cls(whole, inner, whole.link, outer)

    @property
    def is_bare(self) -> bool:
        """Whether the inner sum is all of it."""
        return self.bounds == IDENTITY and not self.outer.total.terms

    @property
    def sums(self) -> list[SumOfProducts]:
        return [self.inner] if self.is_bare else [self.inner, self.outer.total]
