"""A ridge regression on every input, for the many weak ones that no single term would pay for."""

import math
from collections.abc import Container

import numpy as np

from .._core.graph import Node, apply, balanced_sum, constant, shared
from .._core.primitives import CONST, MUL, TANH, Array
from .._engine.algebra import cross, solve, times, volume_of, whitener_of
from .._engine.evaluation import evaluate
from .features import Features, Goal, padded

# The most rows and inputs that may both be large: the cost grows with the cube of the lesser.
MAX_SIDE = 1000
_PENALTIES = np.logspace(-1, 5, 13)


class Ridge:
    """Σ coefficient · tanh(x / 2), which is nearly linear in x and yet safe from outliers."""

    def __init__(self, features: Features, functions: Container[int]) -> None:
        self.terms = [constant(1.0)]
        for place in range(1, features.n_inputs + 1):
            term = shared(features.nodes[place])
            squashed = TANH in functions and not features.opposites[place]
            self.terms.append(
                apply(MUL, 2.0, apply(TANH, apply(MUL, 0.5, term))) if squashed else term
            )
        self.values = padded(evaluate(self.terms, features.columns))

    def node(self, coefficients: Array) -> Node:
        pairs = zip(coefficients.tolist(), self.terms, strict=True)
        return balanced_sum([apply(MUL, coefficient, shared(term)) for coefficient, term in pairs])

    def coefficients(self, node: Node) -> Array:
        """Undo `node`; zeros for any other formula."""
        if list(node.parents) != self.terms:
            return np.zeros(len(self.terms))
        return np.array([item for op, item in node.tokens() if op == CONST])

    def deviance(self, goal: Goal, coefficients: Array) -> float:
        return goal.deviance(np.einsum("k,kn->n", coefficients, self.values))[0]

    def step(self, goal: Goal, start: Array) -> tuple[Array, float, float]:
        """A Newton step from the coefficients `start`, at the penalty with the best evidence.

        Return the new coefficients, their deviance, and what their size adds to the cost.
        """
        outputs = np.einsum("k,kn->n", start, self.values)
        _, scales, residuals = goal.deviance(outputs)
        if not goal.is_logistic:
            scales, residuals = np.sqrt(goal.features.weights), goal.target - outputs
            residuals = residuals * scales
        rows = np.vstack([self.values[1:] * scales, outputs * scales + residuals])
        means = times(rows, scales) / (scales * scales).sum()
        rows -= means[:, None] * scales
        slopes, penalty, volume = _best_ridge(rows[:-1], rows[-1], goal)
        proposed = np.append(means[-1] - (slopes * means[:-1]).sum(), slopes)

        def measure(coefficients: Array) -> tuple[Array, float, float]:
            deviance = self.deviance(goal, coefficients)
            prior = penalty * float((coefficients[1:] ** 2).sum())
            if not goal.is_logistic:
                count = goal.features.observations
                prior = count * math.log1p(prior / count / math.exp(deviance / count))
            return coefficients, deviance, prior + volume

        # A whole Newton step on the log loss may overshoot.
        lengths = (1.0, 0.5, 0.1) if goal.is_logistic else (1.0,)
        trials = (measure(start + length * (proposed - start)) for length in lengths)
        return min(trials, key=lambda trial: trial[1] + trial[2])


def _best_ridge(design: Array, target: Array, goal: Goal) -> tuple[Array, float, float]:
    """The slopes, penalty and log volume, worked out on the shorter side of `design`."""
    is_wide = len(design) > design.shape[1]
    side = np.ascontiguousarray(design.T) if is_wide else design
    gram, along, energy = cross(side, side, True), times(design, target), (target * target).sum()
    fits = []
    for penalty in _PENALTIES.tolist():
        ridge = np.full(len(gram), penalty)
        whitener = whitener_of(gram, ridge)
        slopes = times(design, solve(whitener, target)) if is_wide else solve(whitener, along)
        left, volume = max(energy - (slopes * along).sum(), 1e-300), volume_of(whitener, ridge)
        misfit = left if goal.is_logistic else goal.features.observations * math.log(left)
        fits.append((misfit + volume, slopes, penalty, volume))
    return min(fits, key=lambda fit: fit[0])[1:]
