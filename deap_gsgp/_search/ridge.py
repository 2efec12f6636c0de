"""A ridge regression on every input, for the many weak ones that no single term would pay for."""

import math
from collections.abc import Container

import numpy as np

from .._core.graph import Node, apply, balanced_sum, constant, shared
from .._core.primitives import CONST, MUL, TANH, Array
from .._engine.algebra import cross, mix, times
from .._engine.evaluation import evaluate
from .._numeric.linear_view import LinearView
from .._numeric.objective import Objective
from .features import Features

_PENALTIES = np.logspace(-1, 5, 13).tolist()
# A whole Newton step may overshoot.
_LENGTHS = (1.0, 0.5, 0.1)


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
        self.values = evaluate(self.terms, features.columns)

    def node(self, coefficients: Array) -> Node:
        pairs = zip(coefficients.tolist(), self.terms, strict=True)
        return balanced_sum([apply(MUL, coefficient, shared(term)) for coefficient, term in pairs])

    def coefficients(self, node: Node) -> Array:
        """Undo `node`; zeros for any other formula."""
        if list(node.parents) != self.terms:
            return np.zeros(len(self.terms))
        return np.array([item for op, item in node.tokens() if op == CONST])

    def outputs(self, coefficients: Array) -> Array:
        return mix(coefficients[None], self.values)[0]

    def step(self, objective: Objective, start: Array) -> tuple[Array, float]:
        """The coefficients and cost after a Newton step, at the penalty with the best evidence."""
        outputs = self.outputs(start)
        scales, residuals, dispersion = objective.quadratic(outputs, objective.total(outputs))
        # The penalty is in units of the noise, so the noise is taken out of the scales.
        scales, residuals = scales * math.sqrt(dispersion), residuals * math.sqrt(dispersion)
        rows = np.vstack([self.values[1:] * scales, outputs * scales + residuals])
        means = times(rows, scales) / (scales * scales).sum()
        rows -= means[:, None] * scales
        slopes, penalty, volume = _best_ridge(rows[:-1], rows[-1], objective)
        proposed = np.append(means[-1] - (slopes * means[:-1]).sum(), slopes)

        def cost(coefficients: Array) -> float:
            prior = penalty * float((coefficients[1:] ** 2).sum())
            return objective.deviance(objective.total(self.outputs(coefficients)) + prior) + volume

        best = min((start + length * (proposed - start) for length in _LENGTHS), key=cost)
        return best, cost(best)


def _best_ridge(design: Array, target: Array, objective: Objective) -> tuple[Array, float, float]:
    """The slopes, penalty and log volume, worked out on the shorter side of `design`."""
    is_wide = len(design) > design.shape[1]
    side = np.ascontiguousarray(design.T) if is_wide else design
    gram, along, energy = cross(side, side), times(design, target), (target * target).sum()
    fits = []
    for penalty in _PENALTIES:
        view = LinearView(gram, target if is_wide else along, np.full(len(gram), penalty))
        slopes = times(design, view.step) if is_wide else view.step
        left, volume = max(energy - (slopes * along).sum(), 0.0), float(view.volumes().sum())
        fits.append((objective.deviance(left) + volume, slopes, penalty, volume))
    return min(fits, key=lambda fit: fit[0])[1:]
