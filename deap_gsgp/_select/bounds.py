"""How far the average's predictions may leave the target's range."""

import numpy as np

from .._data.training import TrainingData
from .._data.warps import has_outlier
from .._engine.algebra import times
from .._fit.linear_view import LinearView
from .._model.sum_of_products import Link
from .._settings import ENSEMBLE, ROWS


def bounds_for(data: TrainingData, observations: float) -> Link:
    """Those of the loss, widened by what the steepest trend would add over a further range."""
    loss, target, weights = data.loss, data.target, data.weights
    bounds = loss.bounds(target, weights, observations, ENSEMBLE.overshoot)
    if bounds is None or not loss.has_dispersion or target.min() == target.max():
        return Link(*bounds or ())
    low, high = bounds
    reach = _steepest_trend(data, low)
    # A falling trend does not take an amount below zero.
    is_amount = loss.keeps_units and target.min() >= 0
    widened = max(low - reach, min(low, 0.0)) if is_amount else low - reach, high + reach
    return Link(*(widened if np.isfinite(widened).all() else bounds))


def _steepest_trend(data: TrainingData, low: float) -> float:
    """The most that a linear fit's score changes along one evenly spread input, less its error."""
    frame, rows = data.frame, slice(None, None, 1 + data.rows.size // ROWS.smooth)
    inputs, weights = data.table.inputs.columns[:, rows], data.rows.weights[rows]
    are_measures = (len(np.unique(values[:200])) > 2 for values in inputs)
    inputs = inputs[np.fromiter(are_measures, bool)]
    if not 0 < ENSEMBLE.wide_rows * len(inputs) < min(len(weights), ENSEMBLE.ridge_side):
        return 0.0
    scores = np.maximum(frame.loss.scores_of(data.target[rows]), low)
    scores, roots = (scores - scores.mean()) / frame.scale, np.sqrt(weights / weights.mean())
    directions = np.vstack([inputs * roots, roots])
    view = LinearView.of(directions, scores * roots, np.ones(len(directions)))
    noise = times(view.remainder[None], view.remainder).item() / (len(roots) - len(directions) + 1)
    slopes = np.abs(view.step) - 4 * np.sqrt(noise * view.posterior(view.step).variances)
    changes = [0.0]
    for slope, values in zip(slopes.tolist(), inputs, strict=False):
        if slope > 0 and not has_outlier(values, None):
            changes.append(slope * float(np.ptp(values)))
    return max(changes) * frame.scale
