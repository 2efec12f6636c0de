"""What each move would save if every constant of the model adjusted to it."""

import math
from typing import Any

import numpy as np

from ..._core.primitives import Array
from ..._engine.algebra import sum_products
from ..._fit.activation import activate
from ..._fit.linear_view import LinearView
from ..._fit.sum_fit import arguments
from ..._fit.tuner import STANDARDISED, tune
from ..._model.factors import FACTORS
from ..._settings import SMOOTH
from .moves import Moves
from .smooth_fit import SmoothFit

_SCHEDULE = STANDARDISED._replace(least_promise=0.0, failure_cost=1.0)
_HOPELESS = -50.0  # a saving that is never tried, yet gives a finite error


def savings(fit: SmoothFit, moves: Moves) -> Array:
    """The likely fall in cost for each move. The moves get their tuned constants."""
    features = fit.goal.features
    precision = fit.goal.coefficient_precision
    changes = moves.changes(fit)
    alongs, energies = fit.view.beyond(changes, np.einsum("kn,kn->k", changes, changes))
    gains = alongs**2 / (energies + precision)
    volumes = np.log1p(energies / precision)

    # The product in a new factor reads inputs that its other summands have named.
    named = (moves.reads[:, :3] > 0).sum(axis=1) - (moves.reads[:, 3] > 0)
    naming = named * math.log(features.n_inputs)

    new = np.flatnonzero(gains[: len(moves.kinds)] > 0)
    ranked = np.argsort(naming[new] / 2 - gains[new], kind="stable")
    promising = new[ranked[: SMOOTH.tuned_factors]]
    if len(promising):
        volumes[new] = math.inf  # the price of a factor's weights is known only once they are tuned
        batch = _Batch(fit, moves, promising)
        tune(_Trial(batch, batch.weights), _SCHEDULE, SMOOTH.steps)
        for owner, index in enumerate(promising.tolist()):
            best = max(batch.trials, key=lambda trial: trial.gains[owner])
            own, weights = batch.is_own[owner], best.weights[batch.slots[:, 0] == owner]
            gains[index], volumes[index] = best.gains[owner], best.view.volumes()[own].sum()
            moves.coefficients[index], moves.weights[index, : len(weights)] = (
                best.sizes[owner],
                weights,
            )
    saved = fit.objective.saving(gains) - volumes - naming
    return np.where(saved > -math.inf, saved, _HOPELESS)


class _Batch:
    """New terms that are tuned side by side, each as if it were the only one.

    The constants are a coefficient for each, and then the weights of their factors.
    """

    def __init__(self, fit: SmoothFit, moves: Moves, chosen: Any) -> None:
        count, listed = len(chosen), chosen.tolist()
        rows = [
            (owner, a, b, moves.weights.item(index, at))
            for owner, index in enumerate(listed)
            for at, (a, b) in enumerate(moves.pairs(index))
        ]
        self.fit, self.kinds = fit, tuple(FACTORS[moves.kinds[index]] for index in listed)
        self.slots = np.array([row[:3] for row in rows])
        self.weights = np.array([row[3] for row in rows])
        self.parents = fit.view.directions[moves.parents[listed + listed]]
        table = [(owner, 0, 0, ~owner) for owner in range(count)]
        table += [(at, a, b, ~(count + owner)) for at, (owner, a, b, *_) in enumerate(rows, count)]
        self.table = np.array(table)
        self.owners = np.append(np.arange(count), self.slots[:, 0])
        self.is_own = self.owners == self.owners[:, None]
        self.precisions = fit.goal.precisions(1 + count, len(self.slots))[1:]
        self.trials: list[_Trial] = []


class _Trial:
    """A batch at some weights, each term with its best coefficient."""

    def __init__(self, batch: _Batch, weights: Array) -> None:
        self._batch, self.weights = batch, weights
        count, owners, values = len(batch.kinds), batch.owners, batch.fit.goal.features.values
        factors = activate(batch.kinds, arguments(batch.slots, weights, count, values))
        factors *= batch.parents
        changes = np.empty((len(owners), values.shape[1]))
        sum_products(changes, batch.table, None, values, factors, values[0])
        alongs, gram = batch.fit.view.beyond_together(changes)
        gram *= batch.is_own
        self.sizes = sizes = alongs[:count] / (np.abs(gram.diagonal()) + batch.precisions)[:count]
        priors = batch.precisions[count:] * weights
        self.gains = sizes * alongs[:count] - np.bincount(owners[count:], priors * weights)
        self.misfit = -sum(self.gains.tolist())
        # A weight moves the outputs in proportion to its term's coefficient.
        reach = sizes[owners]
        gradient = (alongs - reach * gram[:count].sum(axis=0)) * reach
        reach[:count], gradient[:count] = 1.0, 0.0
        gradient[count:] -= priors
        self.view = LinearView(gram * (reach * reach[:, None]), gradient, batch.precisions)
        batch.trials.append(self)

    def moved(self, step: Array) -> "_Trial":
        return _Trial(self._batch, self.weights + step[len(self._batch.kinds) :])
