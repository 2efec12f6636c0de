"""A model as the default search sees it: a base plus a weighted sum of products of factors."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from struct import pack
from typing import Any, NamedTuple, Self

import numpy as np

from .._core.graph import Node, add_steps, constant, split_steps
from .._core.primitives import ADD, CONST, MUL, REF, SIN, TANH, Array
from .features import Features

MAX_FACTORS = 6

# A factor is 1 + tanh(u), tanh(u) or sin(u).
STEP, NEURON, WAVE = range(3)
_HEADS = {STEP: bytes([ADD, CONST, TANH]), NEURON: bytes([TANH]), WAVE: bytes([SIN])}
_MONOMIALS = [bytes([CONST]), bytes([MUL, CONST, REF]), bytes([MUL, CONST, MUL, REF, REF])]
_ONE = constant(1.0)


class Factor(NamedTuple):
    """Its argument u sums weight × feature × feature over the `pairs`. The first is (0, 0)."""

    kind: int
    pairs: tuple[tuple[int, int], ...]
    weights: tuple[float, ...]

    def node(self, features: Features) -> Node:
        ops = _HEADS[self.kind] + bytes([ADD]) * (len(self.pairs) - 1)
        args = [float(op == CONST) for op in ops]
        parents = []
        for pair, weight in zip(self.pairs, self.weights, strict=True):
            used = [features.nodes[feature] for feature in pair if feature]
            ops += _MONOMIALS[len(used)]
            args += [weight if op == CONST else 0.0 for op in _MONOMIALS[len(used)]]
            parents += used
        return Node(ops, pack(f"{len(args)}d", *args), tuple(parents))


def _read_factor(node: Node, places: dict[Node, int]) -> Factor:
    (kind,) = (kind for kind, head in _HEADS.items() if node.ops.startswith(head))
    weights: list[float] = []
    pairs: list[list[int]] = []
    for op, item in islice(node.tokens(), len(_HEADS[kind]), None):
        if op == CONST:
            weights.append(item)
            pairs.append([])
        elif op == REF:
            pairs[-1].append(places[item])
    filled = ([*pair, 0, 0] for pair in pairs)
    return Factor(kind, tuple((pair[0], pair[1]) for pair in filled), tuple(weights))


class Layout(NamedTuple):
    """The structure as the kernels read it. A slot is (factor, feature, feature)."""

    kinds: Any
    slots: Any
    members: Any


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

    @cached_property
    def layout(self) -> Layout:
        slots = [(place, *pair) for place, each in enumerate(self.factors) for pair in each.pairs]
        return Layout(
            np.array([factor.kind for factor in self.factors], np.int64),
            np.array(slots, np.int64).reshape(-1, 3),
            np.array([each + (0,) * (MAX_FACTORS - len(each)) for each in self.products], np.int64),
        )

    @property
    def constants(self) -> Array:
        """The steps, then the weights of each factor."""
        return np.array([*self.steps, *(each for f in self.factors for each in f.weights)])

    def with_constants(self, constants: Array) -> "Terms":
        values = iter(constants.tolist())
        steps = tuple(islice(values, len(self.steps)))
        factors = [
            Factor(f.kind, f.pairs, tuple(islice(values, len(f.pairs)))) for f in self.factors
        ]
        changed = Terms(self.base, self.products, steps, tuple(factors))
        changed.__dict__["layout"] = self.layout
        return changed

    def with_term(self, parent: int, factor: int | Factor) -> Self:
        """One more term, with a step of zero: term `parent` times a feature or a new factor."""
        member, new = (~len(self.factors), [factor]) if isinstance(factor, Factor) else (factor, [])
        products = (*self.products, (*self.products[parent], member))
        return replace(
            self, products=products, steps=(*self.steps, 0.0), factors=(*self.factors, *new)
        )

    def with_pair(self, place: int, pair: tuple[int, int]) -> Self:
        """One more summand, with a weight of zero, in the argument of a factor."""
        kind, pairs, weights = self.factors[place]
        return self._with_factor(place, Factor(kind, (*pairs, pair), (*weights, 0.0)))

    def _with_factor(self, place: int, factor: Factor) -> Self:
        return replace(self, factors=(*self.factors[:place], factor, *self.factors[place + 1 :]))

    def without(self, index: int) -> "Terms":
        """Without the term or the summand that owns `constants[index]`."""
        if index >= len(self.steps):
            owners = self.layout.slots[:, 0].tolist()
            place = owners[index - len(self.steps)]
            at = index - len(self.steps) - owners.index(place)
            kind, pairs, weights = self.factors[place]
            return self._with_factor(place, Factor(kind, _omit(pairs, at), _omit(weights, at)))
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
        terms = [_ONE]
        for product in self.products[1:]:
            ops = bytes([MUL] * (len(product) - 1) + [REF] * len(product))
            terms.append(Node(ops, bytes(8 * len(ops)), tuple(parts[each] for each in product)))
        return add_steps(self.base, zip([step * unit for step in self.steps], terms, strict=True))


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
            tuple(_read_factor(factor, places) for factor in factors),
        )
    except (LookupError, ValueError):
        return Terms(node)
    fits = max(map(len, products)) <= MAX_FACTORS and terms.node(features, unit) == node
    return terms if fits else Terms(node)
