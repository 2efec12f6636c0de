"""A smooth climb's working form: a base plus a sum of products, over a table of features."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from ..._core.graph import Node, add_steps, apply, constant, product_of, shared, split_steps
from ..._core.graph import variable as input_node
from ..._core.lazy import lazy
from ..._core.primitives import ADD, CONST, INPUT, MUL, REF, Array
from ..._fit.sum_fit import MAX_FACTORS, TermLayout, TunedFactor
from ..._model.factors import DERIVED, FACTORS, Factor, Product
from .features import Features

_ONE = constant(1.0)


def _factor_over(factor: TunedFactor, nodes: Sequence[Node]) -> Factor:
    """Its first pair is (0, 0), whose weight is the bias."""
    inputs = (
        apply(MUL, shared(nodes[a]), shared(nodes[b])) if b else shared(nodes[a])
        for a, b in factor.pairs[1:]
    )
    return Factor(DERIVED, factor.kind, factor.weights, None, tuple(inputs))


def _read_factor(node: Node, features: Features, places: dict[Node, int]) -> TunedFactor:
    """Or raise LookupError."""
    for name, kind in ((name, kind) for name, kind in FACTORS.items() if kind.draws):
        start = kind.value(input_node(0), _ONE).ops.index(INPUT)
        count = 1 + len(node.ops[start:]) - len(node.ops[start:].lstrip(bytes([ADD])))
        weights: list[float] = []
        pairs: list[list[int]] = []
        for op, item in islice(node.tokens(), start, None):
            if op == CONST:
                weights.append(item)
                pairs.append([])
            elif op == REF and pairs:
                pairs[-1].append(places[item])
        filled: Any = tuple((*pair, 0, 0)[:2] for pair in pairs[:count])
        factor = TunedFactor(name, filled, tuple(weights[:count]))
        if len(weights) > 1 and _factor_over(factor, features.nodes).node() == node:
            return factor
    raise LookupError


@dataclass(frozen=True)
class SmoothTerms:
    """base + Σ coefficients[t] · Π products[t], where the first product is empty: the intercept.

    A product's member k is feature k if positive, else `factors[~k]`. Products share factors,
    which are numbered in order of first use, so a node is read back exactly as it was written.
    """

    base: Node
    products: tuple[tuple[int, ...], ...] = ((),)
    coefficients: tuple[float, ...] = (0.0,)
    factors: tuple[TunedFactor, ...] = ()

    @lazy
    def layout(self) -> TermLayout:
        return TermLayout(self.products, self.factors)

    @property
    def constants(self) -> Array:
        """The coefficients, then the weights of each factor."""
        return np.array([*self.coefficients, *(each for f in self.factors for each in f.weights)])

    def with_constants(self, constants: Array) -> "SmoothTerms":
        values = iter(constants.tolist())
        coefficients = tuple(islice(values, len(self.coefficients)))
        factors = (
            TunedFactor(kind, pairs, tuple(islice(values, len(pairs))), subject)
            for kind, pairs, _, subject in self.factors
        )
        changed = SmoothTerms(self.base, self.products, coefficients, tuple(factors))
        changed.__dict__["layout"] = self.layout
        return changed

    def with_term(
        self, parent: int, factor: int | TunedFactor, coefficient: float = 0.0
    ) -> "SmoothTerms":
        """One more term: term `parent` times a feature or a new factor."""
        member, new = (
            (~len(self.factors), [factor]) if isinstance(factor, TunedFactor) else (factor, [])
        )
        products = (*self.products, (*self.products[parent], member))
        return SmoothTerms(
            self.base, products, (*self.coefficients, coefficient), (*self.factors, *new)
        )

    def without(self, index: int) -> "SmoothTerms":
        """Without the term or the summand that owns `constants[index]`."""
        if index >= len(self.coefficients):
            owners = self.layout.slots[:, 0].tolist()
            place = owners[index - len(self.coefficients)]
            at = index - len(self.coefficients) - owners.index(place)
            kind, pairs, weights, _ = self.factors[place]
            factor = TunedFactor(kind, _omit(pairs, at), _omit(weights, at))
            return replace(
                self, factors=(*self.factors[:place], factor, *self.factors[place + 1 :])
            )
        kept = _omit(self.products, index)
        used = list(dict.fromkeys(member for each in kept for member in each if member < 0))
        products = tuple(tuple(m if m > 0 else ~used.index(m) for m in each) for each in kept)
        factors = tuple(self.factors[~member] for member in used)
        return SmoothTerms(self.base, products, _omit(self.coefficients, index), factors)

    def uses(self, features: Features) -> Array:
        """How many plain members and factors read each input; entry 0 is unused."""
        # A term that extends another names only what it adds.
        stems = {each[:end] for each in self.products for end in range(1, len(each) + 1)}
        read = [stem[-1] for stem in stems if stem[-1] > 0]
        for factor in self.factors:
            read += {feature for pair in factor.pairs for feature in pair if feature}
        return np.bincount(features.inputs[read], minlength=features.n_inputs + 1).astype(float)

    def pairs(self, nodes: Sequence[Node], unit: float) -> Iterator[tuple[Product, float]]:
        """Each product but the base, with these nodes for the features, and its coefficient."""
        factors = [_factor_over(factor, nodes) for factor in self.factors]
        for product, size in zip(self.products, self.coefficients, strict=True):
            yield tuple(Factor.of(nodes[x]) if x > 0 else factors[~x] for x in product), size * unit

    def node(self, features: Features, unit: float) -> Node:
        """The formula, in the units of the space."""
        parts = features.nodes + [
            _factor_over(x, features.nodes).node() for x in self.factors[::-1]
        ]
        terms = [product_of([parts[each] for each in product]) for product in self.products]
        return add_steps(
            self.base,
            zip([coefficient * unit for coefficient in self.coefficients], terms, strict=True),
        )


def _omit(items: tuple[Any, ...], place: int) -> tuple[Any, ...]:
    return items[:place] + items[place + 1 :]


def read_terms(node: Node, features: Features, unit: float) -> SmoothTerms:
    """Undo `SmoothTerms.node`. Any other formula becomes the base of a model with no terms yet."""
    root, coefficients = split_steps(node)
    places = {feature: place for place, feature in enumerate(features.nodes)}
    factors: dict[Node, int] = {}

    def member(part: Node) -> int:
        return places.get(part) or ~factors.setdefault(part, len(factors))

    try:
        first = max(place for place, (_, term) in enumerate(coefficients) if term == _ONE)
        products = tuple(tuple(map(member, term.parents)) for _, term in coefficients[first:])
        terms = SmoothTerms(
            add_steps(root, coefficients[:first]),
            products,
            tuple(coefficient / unit for coefficient, _ in coefficients[first:]),
            tuple(_read_factor(factor, features, places) for factor in factors),
        )
    except (LookupError, ValueError):
        return SmoothTerms(node)
    fits = max(map(len, products)) <= MAX_FACTORS and terms.node(features, unit) == node
    return terms if fits else SmoothTerms(node)
