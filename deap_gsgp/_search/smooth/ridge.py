"""A ridge regression on every input, for the many weak ones that no single term would pay for."""

import math
from collections.abc import Container
from dataclasses import replace

import numpy as np

from ..._climb.neighborhood import Neighborhood
from ..._climb.randomness import Rng
from ..._core.graph import Node, apply, constant, shared
from ..._core.primitives import MUL, TANH, Array
from ..._engine.algebra import cross, mix, times
from ..._engine.evaluation import evaluate
from ..._fit.linear_view import LinearView
from ..._fit.objective import Objective
from ..._gsgp.individual import SemanticTree
from ..._gsgp.space import Space
from .features import Features, Goal
from .sampler import PricedNeighborhood
from .terms import SmoothTerms, read_terms

_LEAST_SAVING = 0.5
_PENALTIES = np.logspace(-1, 5, 13).tolist()
# A whole Newton step may overshoot.
_LENGTHS = (1.0, 0.5, 0.1)


class Ridge:
    """Σ coefficient · tanh(x / 2), which is nearly linear in x and yet safe from outliers."""

    def __init__(self, features: Features, functions: Container[int]) -> None:
        def term(place: int) -> Node:
            node = features.nodes[place]
            is_squashed = place and TANH in functions and not features.opposites[place]
            soft = apply(MUL, 2.0, apply(TANH, apply(MUL, 0.5, shared(node))))
            return soft if is_squashed else node

        nodes = [*map(term, range(features.n_inputs + 1))]
        self.values = evaluate(nodes, features.columns)
        self.features = replace(features, nodes=nodes, values=self.values)
        self._products = ((), *((place,) for place in range(1, len(nodes))))
        self._settled: tuple[Space, Node, Array] | None = None

    @np.errstate(all="ignore")
    def sample(self, individual: SemanticTree, space: Space, rng: Rng) -> Neighborhood:
        """The one neighbour is a Newton step."""
        node = individual._root
        if self._settled is None or self._settled[:2] != (space, node):
            goal = Goal.of(space, self.features, constant(0.0))
            terms = read_terms(node, self.features, goal.unit)
            start = terms.constants if terms.products == self._products else 0 * self.values[:, 0]
            best, cost, before = self.step(goal.objective, start)
            if cost < before - _LEAST_SAVING:
                terms = SmoothTerms(constant(0.0), self._products, tuple(best.tolist()))
                winner = terms.node(self.features, goal.unit)
                errors = goal.as_error(np.array([before, cost]))
                return PricedNeighborhood(individual, space, errors.item(0), errors[1:], winner)
            self._settled = space, node, goal.as_error(np.array([before]))
        errors = self._settled[2]
        return PricedNeighborhood(individual, space, errors.item(), errors, None)

    def outputs(self, coefficients: Array) -> Array:
        return mix(coefficients[None], self.values)[0]

    def step(self, objective: Objective, start: Array) -> tuple[Array, float, float]:
        """The next coefficients, their cost and that of `start`, at the likeliest penalty."""
        outputs = self.outputs(start)
        scales, residuals, dispersion, _ = objective.quadratic(outputs, objective.total(outputs))
        # The penalty is in units of the noise, so the noise is taken out of the scales.
        scales, residuals = scales * math.sqrt(dispersion), residuals * math.sqrt(dispersion)
        rows = np.vstack([self.values[1:] * scales, outputs * scales + residuals])
        means = times(rows, scales) / (scales * scales).sum()
        rows -= means[:, None] * scales
        slopes, penalty, volume = _best_ridge(rows[:-1], rows[-1], objective)
        proposed = np.append(means[-1] - (slopes * means[:-1]).sum(), slopes)

        def cost(coefficients: Array) -> float:
            prior = penalty * float((coefficients[1:] ** 2).sum())
            total = objective.total(self.outputs(coefficients))
            return objective.deviance(total + prior) + (volume if prior else 0.0)

        best = min((start + length * (proposed - start) for length in _LENGTHS), key=cost)
        return best, cost(best), cost(start)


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
