"""A sum of terms at its constants: its outputs, its derivatives and its price.

A model's cost is −2 log of its Bayesian evidence, by Laplace's approximation: the deviance, plus
Gaussian priors on the constants, plus how far the data narrow them, plus naming the inputs.
"""

import math
from collections.abc import Iterator

import numpy as np

from ..._core.lazy import lazy
from ..._core.primitives import Array
from ..._fit.linear_view import Posterior
from ..._fit.sum_fit import SumFit
from ..._fit.tuner import STANDARDISED, tune
from ..._settings import SMOOTH
from .features import Goal
from .terms import SmoothTerms


class SmoothFit(SumFit):
    """All of it follows from the terms and the goal alone, which lets a climb resume exactly.

    `like` is a fit whose terms differ from these only in their constants.
    """

    def __init__(
        self,
        terms: SmoothTerms,
        goal: Goal,
        constants: Array | None = None,
        like: "SmoothFit | None" = None,
    ) -> None:
        self._shape, self.goal, layout = terms, goal, terms.layout
        self.priors = (
            like.priors if like else goal.precisions(len(terms.products), len(layout.slots))
        )
        constants = terms.constants if constants is None else constants
        super().__init__(layout, goal.features.values, goal.objective, constants)

    @lazy
    def terms(self) -> SmoothTerms:
        return self._shape.with_constants(self.constants)

    def moved(self, step: Array) -> "SmoothFit":
        return SmoothFit(self._shape, self.goal, self.constants + step, self)

    def tuned(self, steps: int | None = None) -> "SmoothFit":
        return tune(self, STANDARDISED, steps or SMOOTH.steps)

    @lazy
    def posterior(self) -> Posterior:
        return self.view.posterior(self.constants)

    @lazy
    def uses(self) -> Array:
        return self._shape.uses(self.goal.features)

    @lazy
    def cost(self) -> float:
        volume = float(self.view.volumes()[1:].sum())  # every model has an intercept
        # Half of what the evidence asks for naming the inputs: the mean of several climbs is
        # better for each of them being a little too large.
        cost = self.misfit + volume + self.uses.sum() * math.log(max(len(self.uses) - 1, 1))
        return cost if math.isfinite(cost) else math.inf

    @property
    def priced_error(self) -> float:
        """The cost, in the units of an error."""
        return float(self.goal.as_error(self.cost))


def weakest(fit: SmoothFit) -> tuple[int, float]:
    """The constant whose term or summand is missed least, and the likely rise in cost."""
    rises = fit.posterior.rises() + np.log(fit.posterior.variances * fit.view.precisions)
    owners, first_features = fit.terms.layout.slots[:, :2].T
    is_needed = (first_features == 0) | (np.bincount(owners)[owners] < 3)
    rises[len(fit.products) :][is_needed] = rises[0] = math.inf
    index = int(rises.argmin())
    return index, float(rises[index])


def refit_without(fit: SmoothFit, index: int, steps: int | None = None) -> SmoothFit:
    """Drop a term or a summand, and let the other constants make up for it."""
    smaller = fit.terms.without(index)
    shifted = fit.terms.with_constants(fit.posterior.given(index, 0.0).means).without(index)
    # The linear view may shift a curved model too far, so the unshifted one competes.
    unshifted = SmoothFit(smaller, fit.goal)
    starts = SmoothFit(smaller, fit.goal, shifted.constants, unshifted), unshifted
    return min(starts, key=lambda start: start.deviance).tuned(steps)


def deflation_path(fit: SmoothFit) -> Iterator[SmoothFit]:
    """Ever smaller models down to one term, each tuned again, starting with `fit` itself."""
    while len(fit.products) > 1:
        yield fit
        # Long models shed several parts between the ones that are kept.
        size = len(fit.constants) - max(1, len(fit.constants) // 5 - 4)
        while len(fit.constants) > size and len(fit.products) > 1:
            fit = refit_without(fit, weakest(fit)[0], steps=1 if size > 40 else None)
