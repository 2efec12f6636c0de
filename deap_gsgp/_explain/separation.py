"""A model's terms, sorted into products of functions of one column and terms that join several."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from .._core.columns import read_places
from .._core.graph import Node, addends, apply, operands, product_of
from .._core.primitives import MUL, QUOTIENT, REF, Array
from .._core.substitution import on_own_columns, used_inputs
from .._data.training import TrainingData
from .._engine.algebra import times
from .._engine.evaluation import evaluate
from .._model.background import Background, marginals_of
from .._model.factors import DERIVED, Factor, Product
from .._model.model import Model, Structure
from .._model.sum_of_products import IDENTITY, Baseline, Link, SumOfProducts, Term

_VALUES_AT_ONCE = 2**21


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
        values = background.marginals[self.place].drawn(1024)
        return float(evaluate(on_own_columns([node], [self.place]), values[None]).mean())


class Separation:
    """Of a sum without a link. Its `joint` terms are listed by the places of their columns.

    Each of its `products` is some `components`, with the terms that are that product.
    """

    def __init__(self, total: SumOfProducts) -> None:
        self.total, places_of = total, cache(_places_of)
        self.products = defaultdict[tuple[Component, ...], list[tuple[Term, float]]](list)
        self.joint = defaultdict[tuple[int, ...], list[tuple[Term, float]]](list)
        alike = defaultdict[Product, list[tuple[Term, float]]](list)
        numbers = {x: _number(x.node()) for _, x in total.factors if not places_of(x)}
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


def _number(node: Node) -> float:
    return evaluate([node], np.empty((0, 1))).item()


def _places_of(factor: Factor) -> list[int]:
    return used_inputs(factor.inputs) if factor.column == DERIVED else [factor.column]


def _multiplicands(node: Node) -> Iterator[Node]:
    if node.ops[0] == REF:
        yield from _multiplicands(node.parents[0])
    elif node.ops[0] in (MUL, QUOTIENT) and len(used_inputs([node])) > 1:
        first, second = map(_multiplicands, operands(node))
        yield from first
        yield from second if node.ops[0] == MUL else (apply(QUOTIENT, 1.0, x) for x in second)
    else:
        yield node


def _as_sum(scores: Sequence[Node]) -> SumOfProducts:
    """A formula that is not held as one, such as a law."""
    pairs = (
        (Term(score, tuple(map(Factor.of, _multiplicands(term)))), size)
        for score, root in enumerate(scores)
        for term, size in addends(root).items()
    )
    return SumOfProducts((), (), len(scores)).with_terms(pairs)


class Layers(NamedTuple):
    """The `whole` is its `inner` sum within `bounds`, and then within any baseline."""

    whole: Structure
    inner: SumOfProducts
    bounds: Link = IDENTITY
    baseline: Baseline | None = None

    @classmethod
    def of(cls, model: Model) -> "Layers":
        whole = model.structure
        assert whole is not None
        if not isinstance(whole, SumOfProducts) or whole.link.is_exponential:
            return cls(whole, _as_sum(whole.scores))
        inner = replace(whole, link=IDENTITY, baseline=None, is_plain=False)
        baseline = whole.baseline if whole.baseline and whole.baseline.total.terms else None
        only_adds = not baseline or not (baseline.multiplies or baseline.floor is not None)
        if whole.link == IDENTITY and only_adds:
            return cls(
                whole, inner.with_terms(inner.pairs + baseline.total.pairs) if baseline else inner
            )
        if len(read_places(model.columns)) < 2:
            return cls(whole, _as_sum(whole.scores))  # a function of one column, which is exact
        return cls(whole, inner, whole.link, baseline)

    @property
    def sums(self) -> list[SumOfProducts]:
        return [self.inner, *([self.baseline.total] if self.baseline else [])]

    @property
    def multiplies(self) -> bool:
        return bool(self.baseline and self.baseline.multiplies)


def components_of(models: Iterable[Model]) -> list[Node]:
    """The functions of one column whose means explain these models."""
    sums = (total for model in models for total in Layers.of(model).sums)
    return list({x.node: None for total in sums for x in Separation(total).components})


@np.errstate(all="ignore")
def background_of(models: Iterable[Model], data: TrainingData) -> Background:
    """For explaining any of these models, which were fitted to the data."""
    nodes, rows, columns = components_of(models), data.rows, data.table.columns
    shares, length = rows.weights / rows.weights.sum(), _VALUES_AT_ONCE // (len(nodes) + 1) + 1
    means = np.zeros(len(nodes))
    for start in range(0, rows.size if nodes else 0, length):
        own = slice(start, start + length)
        means += times(evaluate(nodes, rows.columns[:, own]), shares[own])
    marginals = marginals_of(columns, rows.columns, rows.weights)
    return Background(
        marginals,
        dict(zip(nodes, means.tolist(), strict=True)),
        bool(data.constraints.max_interaction),
    )
