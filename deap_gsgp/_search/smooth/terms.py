"""A model as the default search sees it: a base plus a weighted sum of products of factors."""

from dataclasses import dataclass, replace
from itertools import chain, islice
from struct import pack
from typing import Any, NamedTuple, Self

import numpy as np

from ..._core.graph import Node, add_steps, constant, product_of, split_steps, variable
from ..._core.lazy import lazy
from ..._core.primitives import ADD, CONST, INPUT, MUL, REF, Array
from ..._model.factors import FACTORS, FactorKind
from .features import Features

MAX_FACTORS = 6

_MONOMIALS = [bytes([CONST]), bytes([MUL, CONST, REF]), bytes([MUL, CONST, MUL, REF, REF])]
_ONE = constant(1.0)


class Factor(NamedTuple):
    """Its argument u sums weight × feature × feature over the `pairs`. The first is (0, 0).

    A plain kind also reads the feature `subject`.
    """

    kind: FactorKind
    pairs: tuple[tuple[int, int], ...]
    weights: tuple[float, ...]
    subject: int = 0

    def node(self, features: Features) -> Node:
        ops = bytes([ADD]) * (len(self.pairs) - 1)
        args = [0.0] * len(ops)
        parents = []
        for pair, weight in zip(self.pairs, self.weights, strict=True):
            used = [features.nodes[feature] for feature in pair if feature]
            ops += _MONOMIALS[len(used)]
            args += [weight if op == CONST else 0.0 for op in _MONOMIALS[len(used)]]
            parents += used
        u = Node(ops, pack(f"{len(args)}d", *args), tuple(parents))
        return self.kind.value(u, features.nodes[self.subject])


def _read_factor(node: Node, features: Features, places: dict[Node, int]) -> Factor:
    """Undo `Factor.node`, or raise LookupError."""
    for kind in (kind for kind in FACTORS.values() if kind.openings):
        start = kind.value(variable(0), _ONE).ops.index(INPUT)
        count = 1 + len(node.ops[start:]) - len(node.ops[start:].lstrip(bytes([ADD])))
        weights: list[float] = []
        pairs: list[list[int]] = []
        for op, item in islice(node.tokens(), start, None):
            if op == CONST:
                weights.append(item)
                pairs.append([])
            elif op == REF and pairs:
                pairs[-1].append(places[item])
        filled = tuple((*pair, 0, 0)[:2] for pair in pairs[:count])
        factor = Factor(kind, filled, tuple(weights[:count]))  # type: ignore[arg-type]
        if weights and factor.node(features) == node:
            return factor
    raise LookupError


class Layout(NamedTuple):
    """The structure as tables for `sum_products`, whose positive members are features."""

    kinds: tuple[FactorKind, ...]
    subjects: list[int]  # of each factor, if any has one
    slots: Any  # (factor, feature, feature) for each weight
    members: Any  # (term, its members)
    # (factor, the members of a term that holds it, with its slope in its place), and that term
    chains: Any
    chain_terms: Any
    # (constant, feature, feature, ~factor) for each weight
    by_weight: Any


@dataclass(frozen=True)
class Terms:
    """base + Σ steps[t] · Π products[t], where the first product is empty: the intercept.

    A product's member k is feature k if positive, else `factors[~k]`. Products share factors,
    which are numbered in order of first use, so a node is read back exactly as it was written.
    """

    base: Node
    products: tuple[tuple[int, ...], ...] = ((),)
    steps: tuple[float, ...] = (0.0,)
    factors: tuple[Factor, ...] = ()

    @lazy
    def layout(self) -> Layout:
        slots = [(place, *pair) for place, each in enumerate(self.factors) for pair in each.pairs]
        members = [each + (0,) * (MAX_FACTORS - len(each)) for each in self.products]
        chains = sorted(
            (~member, *each[:at], member - len(self.factors), *each[at + 1 :], term)
            for term, each in enumerate(members)
            for at, member in enumerate(each)
            if member < 0
        )
        by_weight = [(at, a, b, ~place) for at, (place, a, b) in enumerate(slots, len(members))]
        subjects = [factor.subject for factor in self.factors]
        return Layout(
            tuple(factor.kind for factor in self.factors),
            subjects if any(subjects) else [],
            _table(slots, 3),
            _table([(term, *each) for term, each in enumerate(members)], 1 + MAX_FACTORS),
            _table([row[:-1] for row in chains], 1 + MAX_FACTORS),
            np.array([row[-1] for row in chains], np.int64),
            _table(by_weight, 4),
        )

    @property
    def constants(self) -> Array:
        """The steps, then the weights of each factor."""
        return np.array([*self.steps, *(each for f in self.factors for each in f.weights)])

    def with_constants(self, constants: Array) -> "Terms":
        values = iter(constants.tolist())
        steps = tuple(islice(values, len(self.steps)))
        factors = (
            Factor(kind, pairs, tuple(islice(values, len(pairs))), subject)
            for kind, pairs, _, subject in self.factors
        )
        changed = Terms(self.base, self.products, steps, tuple(factors))
        changed.__dict__["layout"] = self.layout
        return changed

    def with_term(self, parent: int, factor: int | Factor, step: float = 0.0) -> "Terms":
        """One more term: term `parent` times a feature or a new factor."""
        member, new = (~len(self.factors), [factor]) if isinstance(factor, Factor) else (factor, [])
        products = (*self.products, (*self.products[parent], member))
        return Terms(self.base, products, (*self.steps, step), (*self.factors, *new))

    def with_pair(self, place: int, pair: tuple[int, int]) -> Self:
        """One more summand, with a weight of zero, in the argument of a factor."""
        _, pairs, weights, _ = self.factors[place]
        return self._with_argument(place, (*pairs, pair), (*weights, 0.0))

    def _with_argument(self, place: int, pairs: Any, weights: tuple[float, ...]) -> Self:
        factor = self.factors[place]._replace(pairs=pairs, weights=weights)
        return replace(self, factors=(*self.factors[:place], factor, *self.factors[place + 1 :]))

    def without(self, index: int) -> "Terms":
        """Without the term or the summand that owns `constants[index]`."""
        if index >= len(self.steps):
            owners = self.layout.slots[:, 0].tolist()
            place = owners[index - len(self.steps)]
            at = index - len(self.steps) - owners.index(place)
            _, pairs, weights, _ = self.factors[place]
            return self._with_argument(place, _omit(pairs, at), _omit(weights, at))
        kept = _omit(self.products, index)
        used = list(dict.fromkeys(member for each in kept for member in each if member < 0))
        products = tuple(tuple(m if m > 0 else ~used.index(m) for m in each) for each in kept)
        factors = tuple(self.factors[~member] for member in used)
        return Terms(self.base, products, _omit(self.steps, index), factors)

    def uses(self, features: Features) -> Array:
        """How many plain members and factors read each input; entry 0 is unused."""
        # A term that extends another names only what it adds.
        stems = {each[:end] for each in self.products for end in range(1, len(each) + 1)}
        read = [stem[-1] for stem in stems if stem[-1] > 0]
        for factor in self.factors:
            read += {feature for pair in factor.pairs for feature in pair if feature}
        return np.bincount(features.inputs[read], minlength=features.n_inputs + 1).astype(float)

    def node(self, features: Features, unit: float) -> Node:
        """The formula, in the units of the space."""
        parts = features.nodes + [factor.node(features) for factor in reversed(self.factors)]
        terms = [product_of([parts[each] for each in product]) for product in self.products]
        return add_steps(self.base, zip([step * unit for step in self.steps], terms, strict=True))


def _table(rows: list[Any], width: int) -> Any:
    return np.fromiter(chain.from_iterable(rows), np.int64).reshape(-1, width)


def _omit(items: tuple[Any, ...], place: int) -> tuple[Any, ...]:
    return items[:place] + items[place + 1 :]


def read_terms(node: Node, features: Features, unit: float) -> Terms:
    """Undo `Terms.node`. Any other formula becomes the base of a model with no terms yet."""
    root, steps = split_steps(node)
    places = {feature: place for place, feature in enumerate(features.nodes)}
    factors: dict[Node, int] = {}

    def member(part: Node) -> int:
        return places.get(part) or ~factors.setdefault(part, len(factors))

    try:
        first = max(place for place, (_, term) in enumerate(steps) if term == _ONE)
        products = tuple(tuple(map(member, term.parents)) for _, term in steps[first:])
        terms = Terms(
            add_steps(root, steps[:first]),
            products,
            tuple(step / unit for step, _ in steps[first:]),
            tuple(_read_factor(factor, features, places) for factor in factors),
        )
    except (LookupError, ValueError):
        return Terms(node)
    fits = max(map(len, products)) <= MAX_FACTORS and terms.node(features, unit) == node
    return terms if fits else Terms(node)
