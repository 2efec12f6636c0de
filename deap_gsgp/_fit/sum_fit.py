"""A sum of products at its constants, as the tuner sees it: its outputs and their derivatives."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from .._core.lazy import lazy
from .._core.primitives import Array
from .._engine.algebra import cross, mix, sum_products, times
from .._model.factors import FACTORS
from .activation import activate
from .linear_view import LinearView
from .objective import Objective
from .tuner import Scored

MAX_FACTORS = 6


class TunedFactor(NamedTuple):
    """A factor over a table of features, of which number 0 is the constant 1.

    Its u sums weight × feature × feature over the `pairs`, and its x is the feature `subject`.
    """

    kind: str
    pairs: tuple[tuple[int, int], ...]
    weights: tuple[float, ...]
    subject: int = 0


def _table(rows: Sequence[Any], width: int) -> Any:
    return np.fromiter(chain.from_iterable(rows), np.int64).reshape(-1, width)


class TermLayout:
    """Some terms as tables for `sum_products`. The constants are their coefficients, then weights.

    A product's member k is feature k if positive, else `factors[~k]`.
    """

    #: With several scores, their count, and the one that each constant belongs to.
    n_scores = 1
    owners: Any = None
    #: The least and the greatest value of each constant, if there are any.
    limits: Array | None = None

    def __init__(self, products: Sequence[tuple[int, ...]], factors: Sequence[TunedFactor]) -> None:
        slots = [(place, *pair) for place, each in enumerate(factors) for pair in each.pairs]
        members = [each + (0,) * (MAX_FACTORS - len(each)) for each in products]
        chains = sorted(
            (~member, *each[:at], member - len(factors), *each[at + 1 :], term)
            for term, each in enumerate(members)
            for at, member in enumerate(each)
            if member < 0
        )
        self.kinds = tuple(FACTORS[factor.kind] for factor in factors)
        self.subjects = [factor.subject for factor in factors if factor.subject]
        #: (factor, feature, feature) for each weight
        self.slots = _table(slots, 3)
        #: (term, its members)
        self.members = _table([(at, *each) for at, each in enumerate(members)], 1 + MAX_FACTORS)
        #: (factor, the members of a term that holds it, with its slope in its place), and that term
        self.chains = _table([row[:-1] for row in chains], 1 + MAX_FACTORS)
        self.chain_terms = np.array([row[-1] for row in chains], np.int64)
        #: (constant, feature, feature, ~factor) for each weight
        by_weight = [(at, a, b, ~place) for at, (place, a, b) in enumerate(slots, len(members))]
        self.by_weight = _table(by_weight, 4)


def arguments(slots: Array, weights: Array, count: int, features: Array) -> Array:
    """The u of each of `count` factors."""
    out = np.empty((count, features.shape[1]))
    return sum_products(out, slots, weights, features, features, features[0])


class SumFit(Scored):
    """`features` has a row of values for each. The constants have normal priors around 0.

    A subclass supplies `priors`, their precisions, which may depend on the `products`.
    """

    priors: Array

    def __init__(
        self, layout: TermLayout, features: Array, objective: Objective, constants: Array
    ) -> None:
        count = len(layout.members)
        self.layout, self._features = layout, features
        self.constants = constants if layout.limits is None else constants.clip(*layout.limits)
        self.coefficients = self.constants[:count]
        u = arguments(layout.slots, self.constants[count:], len(layout.kinds), features)
        operands = np.vstack([u, features[layout.subjects]]) if layout.subjects else u
        #: The outputs of each factor, and then the slope of each.
        self.factors, out = activate(layout.kinds, operands), np.empty((count, features.shape[1]))
        #: The outputs of each term, without its coefficient.
        self.products = sum_products(out, layout.members, None, features, self.factors, features[0])
        outputs = mix(self.parameters, self.products)
        prior = float((self.priors * self.constants * self.constants).sum())
        super().__init__(objective, outputs if len(outputs) > 1 else outputs[0], prior)

    @lazy
    def _is_owner(self) -> Any:
        """For each score and term."""
        owners, scores = self.layout.owners, np.arange(self.layout.n_scores)[:, None]
        return True if owners is None else owners[: len(self.coefficients)] == scores

    @property
    def parameters(self) -> Array:
        """A row of coefficients for each score."""
        return self.coefficients[None] * self._is_owner

    @lazy
    def directions(self) -> Array:
        """The scaled derivative of its score by each constant."""
        layout, features, owners = self.layout, self._features, self.layout.owners
        scales = self.quadratic.scales if owners is None else features[0]
        by_u, sizes = np.empty((len(layout.kinds), len(scales))), self.constants[layout.chain_terms]
        sum_products(by_u, layout.chains, sizes, features, self.factors, scales)
        out = np.empty((len(self.constants), len(scales)))
        np.multiply(self.products, scales, out=out[: len(self.products)])
        sum_products(out, layout.by_weight, None, features, by_u, features[0])
        return out if owners is None else out * self.quadratic.scales[owners]

    @lazy
    def gram(self) -> Array:
        directions, owners, shares = self.directions, self.layout.owners, self.quadratic.shares
        gram = cross(directions, directions)
        if shares is None:
            return gram
        alike = directions * shares[owners]
        return gram * (owners == owners[:, None]) - cross(alike, alike)

    def _view(self, gradient: Array, is_free: Any = True) -> LinearView:
        gradient = gradient - self.priors * self.constants
        if self.layout.limits is None:
            return LinearView(self.gram, gradient, self.priors)
        # A knot whose term is idle stays, and so does a constant at its limit unless drawn back in.
        is_free &= self.gram.diagonal() > 0
        is_free &= self.constants != np.where(gradient > 0, *self.layout.limits[::-1])
        return LinearView(self.gram * (is_free & is_free[:, None]), gradient * is_free, self.priors)

    @lazy
    def view(self) -> LinearView:
        directions, residuals, owners = (
            self.directions,
            self.quadratic.residuals,
            self.layout.owners,
        )
        if owners is not None:
            return self._view(np.einsum("cn,cn->c", directions, residuals[owners]))
        view = self._view(times(directions, residuals))
        view.directions, view.residuals = directions, residuals
        return view

    def view_given(self, gradient: Array) -> LinearView:
        """With that gradient by the `parameters`, and the factors' constants held."""
        padding, own = (0, len(self.layout.slots)), (gradient * self._is_owner).sum(axis=0)
        return self._view(np.pad(own, padding), np.pad(np.ones(len(own), bool), padding))
