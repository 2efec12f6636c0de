"""A sum of terms at its constants: its outputs, its derivatives and its price.

A model's cost is −2 log of its Bayesian evidence, by Laplace's approximation: the deviance, plus
Gaussian priors on the constants, plus how far the data narrow them, plus naming the inputs.
"""

import math
from collections.abc import Iterator

import numpy as np

from ..._core.lazy import lazy
from ..._core.primitives import Array
from ..._engine.algebra import mix, sum_products
from ..._fit.linear_view import LinearView, Posterior
from ..._fit.tuner import Scored, tune
from ..._model.factors import activate
from .features import Goal
from .terms import Layout, Terms


def arguments(slots: Array, weights: Array, count: int, features: Array) -> Array:
    """The u of each of `count` factors."""
    out = np.empty((count, features.shape[1]))
    return sum_products(out, slots, weights, features, features, features[0])


class TermValues:
    """The outputs of a layout's terms at some constants, over the features' `values`."""

    def __init__(self, layout: Layout, constants: Array, values: Array) -> None:
        self._layout, self._constants, self._values = layout, constants, values
        n_terms = len(layout.members)
        u = arguments(layout.slots, constants[n_terms:], len(layout.kinds), values)
        operands = np.vstack([u, values[layout.subjects]]) if layout.subjects else u
        #: The outputs of each factor, and then the slope of each.
        self.factors, out = activate(layout.kinds, operands), np.empty((n_terms, values.shape[1]))
        #: The outputs of each term, without its step.
        self.products = sum_products(out, layout.members, None, values, self.factors, values[0])

    def by_argument(self, scales: Array) -> Array:
        """The derivative of the sum by each factor's u, times `scales`."""
        layout = self._layout
        out, steps = np.empty((len(layout.kinds), len(scales))), self._constants[layout.chain_terms]
        return sum_products(out, layout.chains, steps, self._values, self.factors, scales)

    def directions(self, scales: Array, by_argument: Array) -> Array:
        """The same for each constant."""
        out, values = np.empty((len(self._constants), len(scales))), self._values
        np.multiply(self.products, scales, out=out[: len(self.products)])
        return sum_products(out, self._layout.by_weight, None, values, by_argument, values[0])


class Fit(Scored):
    """All of it follows from the terms and the goal alone, which lets a climb resume exactly.

    `like` is a fit whose terms differ from these only in their constants.
    """

    def __init__(
        self, terms: Terms, goal: Goal, constants: Array | None = None, like: "Fit | None" = None
    ) -> None:
        self._shape, self.goal = terms, goal
        self.constants = constants = terms.constants if constants is None else constants
        layout, n_terms = terms.layout, len(terms.steps)
        self._priors: Array = like._priors if like else goal.precisions(n_terms, layout.slots)
        self._values = TermValues(layout, constants, goal.features.values)
        self.products = self._values.products
        prior = float((self._priors * constants * constants).sum())
        super().__init__(goal.objective, mix(constants[None, :n_terms], self.products)[0], prior)

    @lazy
    def terms(self) -> Terms:
        return self._shape.with_constants(self.constants)

    def moved(self, step: Array) -> "Fit":
        return Fit(self._shape, self.goal, self.constants + step, self)

    def tuned(self, steps: int | None = None) -> "Fit":
        settings = self.goal.settings
        usual = settings.steps // (1 if len(self.constants) < settings.long_model else 2)
        return tune(self, settings.schedule, steps or usual)

    @lazy
    def by_argument(self) -> Array:
        return self._values.by_argument(self.quadratic.scales)

    @lazy
    def view(self) -> LinearView:
        directions = self._values.directions(self.quadratic.scales, self.by_argument)
        return LinearView.of(directions, self.quadratic.residuals, self._priors, self.constants)

    @lazy
    def posterior(self) -> Posterior:
        return self.view.posterior(self.constants)

    @lazy
    def uses(self) -> Array:
        return self._shape.uses(self.goal.features)

    @lazy
    def cost(self) -> float:
        volume = float(self.view.volumes()[1:].sum())  # every model has an intercept
        cost = self.misfit + volume + _naming_cost(self.uses, self.goal.settings.urn)
        return cost if math.isfinite(cost) else math.inf

    @property
    def priced_error(self) -> float:
        """The cost, in the units of an error."""
        return float(self.goal.as_error(self.cost))


def _naming_cost(uses: Array, urn: float) -> float:
    """−log of the chance to draw these inputs.

    That is half of what the evidence asks, because the mean of several climbs is better for
    each of them being a little too large.
    """
    share, used = urn / max(len(uses) - 1, 1), uses[uses > 0].tolist()
    ways = sum(math.lgamma(share + count) - math.lgamma(share) for count in used)
    return math.lgamma(urn + sum(used)) - math.lgamma(urn) - ways


def weakest(fit: Fit) -> tuple[int, float]:
    """The constant whose term or summand is missed least, and the likely rise in cost."""
    rises = fit.posterior.rises() + np.log(fit.posterior.variances * fit.view.precisions)
    owners, first_features = fit.terms.layout.slots[:, :2].T
    is_needed = (first_features == 0) | (np.bincount(owners)[owners] < 3)
    rises[len(fit.products) :][is_needed] = rises[0] = math.inf
    index = int(rises.argmin())
    return index, float(rises[index])


def refit_without(fit: Fit, index: int, steps: int | None = None) -> Fit:
    """Drop a term or a summand, and let the other constants make up for it."""
    smaller = fit.terms.without(index)
    shifted = fit.terms.with_constants(fit.posterior.given(index, 0.0).means).without(index)
    # The linear view may shift a curved model too far, so the unshifted one competes.
    unshifted = Fit(smaller, fit.goal)
    starts = Fit(smaller, fit.goal, shifted.constants, unshifted), unshifted
    return min(starts, key=lambda start: start.deviance).tuned(steps)


def deflation_path(fit: Fit) -> Iterator[Fit]:
    """Ever smaller models down to one term, each tuned again, starting with `fit` itself."""
    while len(fit.products) > 1:
        yield fit
        # Long models shed several parts between the ones that are kept.
        size = len(fit.constants) - max(1, len(fit.constants) // 5 - 4)
        while len(fit.constants) > size and len(fit.products) > 1:
            fit = refit_without(fit, weakest(fit)[0], steps=1 if size > 40 else None)
