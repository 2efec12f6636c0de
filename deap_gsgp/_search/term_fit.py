"""Tune all of a model's constants at once, and put a price on the result.

A model's cost is −2 log of its Bayesian evidence, by Laplace's approximation: the deviance, plus
Gaussian priors on the constants, plus how far the data narrow them, plus naming the inputs.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import gammaln

from .._core.primitives import Array
from .._engine.algebra import cross, solve, times, volume_of, whitener_of
from .derivatives import forward, jacobian
from .features import Goal
from .terms import Terms

# The priors' precisions. Steps are in standard deviations of the target, or in log odds.
STEP_PRECISION, ODDS_PRECISION = 8.0, 0.5
WEIGHT_PRECISION, BIAS_PRECISION, INTERCEPT_PRECISION = 0.25, 0.1, 1e-6
# Inputs are named from an urn that starts with this many balls, so a used input is cheaper.
URN = 3.0
ROUNDS = 4
_LONG = 50  # constants; a long model's tuning is spread over more generations
_SETTLED = 0.2  # a smaller fall in cost is not worth another round


@dataclass(frozen=True)
class Fit:
    """A model with the linear view of it from which its neighbours are scored.

    All of it follows from `terms` and `goal` alone, which is what lets a climb resume exactly.
    """

    terms: Terms
    goal: Goal
    cost: float
    uses: Array
    precisions: Array
    outputs: Array  # of each term
    scales: Array
    residuals: Array
    by_constant: Array
    by_argument: Array
    whitener: Array
    pull: Array  # the whitened gradient; its squared length is what more tuning would gain

    @property
    def is_settled(self) -> bool:
        return _squares(self.pull) < 1

    @property
    def priced_error(self) -> float:
        """The cost, in the units of an error."""
        return float(self.goal.as_error(self.cost))


def step_precision(goal: Goal) -> float:
    return ODDS_PRECISION if goal.is_logistic else STEP_PRECISION / goal.spread**2


def _squares(vector: Array) -> float:
    return float((vector * vector).sum())


def _precisions(terms: Terms, goal: Goal) -> Array:
    steps = [INTERCEPT_PRECISION] + [step_precision(goal)] * (len(terms.steps) - 1)
    inner = np.where(terms.layout.slots[:, 1], WEIGHT_PRECISION, BIAS_PRECISION)
    return np.concatenate([steps, inner])


def _naming_cost(uses: Array) -> float:
    """−log of the chance to draw these inputs.

    That is half of what the evidence asks, because the mean of several climbs is better for
    each of them being a little too large.
    """
    if not uses.any():
        return 0.0
    share, used = URN / (len(uses) - 1), uses[uses > 0]
    ways = gammaln(share + used).sum() - len(used) * math.lgamma(share)
    return math.lgamma(URN + used.sum()) - math.lgamma(URN) - float(ways)


def fit_terms(terms: Terms, goal: Goal, rounds: int | None = None) -> Fit:
    """Take up to `rounds` Levenberg-Marquardt steps on every constant."""
    values, layout, precisions = goal.features.values, terms.layout, _precisions(terms, goal)
    if rounds is None:
        rounds = ROUNDS if len(precisions) < _LONG else ROUNDS // 2

    def measure(constants: Array) -> tuple[Any, ...]:
        outputs, *parts = forward(values, *layout, constants)
        deviance, scales, residuals = goal.deviance(outputs)
        loss = deviance + float((precisions * constants * constants).sum())
        return loss, constants, scales, residuals, parts

    point, damping = measure(terms.constants), 0.0
    while True:
        loss, constants, scales, residuals, parts = point
        by_constant, by_argument = jacobian(values, *layout[1:], constants, *parts, scales)
        gram = cross(by_constant, by_constant, True)
        gradient = times(by_constant, residuals) - precisions * constants
        whitener = whitener_of(gram, precisions)
        pull = times(whitener, gradient)
        if rounds == 0 or not _squares(pull) > _SETTLED:
            break
        for _ in range(4):
            damped = whitener_of(gram, precisions + damping) if damping else whitener
            point = measure(constants + solve(damped, gradient))
            damping = damping / 5 if point[0] < loss else max(8 * damping, 10.0)
            if point[0] < loss:
                break
        else:
            break
        rounds = rounds - 1 if point[0] < loss - _SETTLED else 0
    uses = terms.uses(goal.features)
    free = float(np.log(whitener[0, 0] ** 2 * precisions[0]))  # every model has an intercept
    cost = loss + volume_of(whitener, precisions) + free + _naming_cost(uses)
    view = (parts[0], scales, residuals, by_constant, by_argument, whitener, pull)
    cost = cost if math.isfinite(cost) else math.inf
    return Fit(terms.with_constants(constants), goal, cost, uses, precisions, *view)


def weakest(fit: Fit) -> tuple[int, float]:
    """The constant whose term or summand is missed least, and the likely rise in cost."""
    terms, variances = fit.terms, (fit.whitener**2).sum(axis=0)
    rises = terms.constants**2 / variances + np.log(variances * fit.precisions)
    owners, first_features = terms.layout.slots[:, :2].T
    is_needed = (first_features == 0) | (np.bincount(owners)[owners] < 3)
    rises[len(terms.steps) :][is_needed] = rises[0] = math.inf
    index = int(rises.argmin())
    return index, float(rises[index])


def refit_without(fit: Fit, index: int, rounds: int | None = None) -> Fit:
    """Drop a term or a summand, and let the other constants make up for it."""
    constants = fit.terms.constants
    covariances = solve(fit.whitener, np.eye(1, len(constants), index)[0])
    shifted = constants - covariances * (constants[index] / covariances[index])
    # The linear view may shift a curved model too far, so the unshifted one competes.
    starts = [fit.terms.with_constants(shifted).without(index), fit.terms.without(index)]

    def deviance(terms: Terms) -> float:
        outputs = forward(fit.goal.features.values, *terms.layout, terms.constants)[0]
        return fit.goal.deviance(outputs)[0]

    return fit_terms(min(starts, key=deviance), fit.goal, rounds)


def deflation_path(fit: Fit) -> Iterator[Fit]:
    """Ever smaller models down to one term, each tuned again, starting with `fit` itself."""
    while len(fit.terms.steps) > 1:
        yield fit
        # Long models shed several parts between the ones that are kept.
        goal = len(fit.precisions) - max(1, len(fit.precisions) // 5 - 4)
        while len(fit.precisions) > goal and len(fit.terms.steps) > 1:
            fit = refit_without(fit, weakest(fit)[0], rounds=1 if goal > 40 else None)
