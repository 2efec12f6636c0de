"""How far the average's predictions may leave the target's range."""

import numpy as np

from .._data.training import Problem
from .._engine.algebra import times
from .._fit.linear_view import LinearView
from .._search.smooth.warps import has_outlier
from .._settings import Settings
from .ensemble import Bounds


def bounds_for(problem: Problem, observations: float, settings: Settings) -> Bounds:
    """Those of the loss, widened by what the steepest trend would add over a further range."""
    loss, target, weights = problem.loss, problem.target, problem.weights
    bounds = loss.bounds(target, weights, observations, settings.overshoot)
    if bounds is None or not loss.has_dispersion or target.min() == target.max():
        return bounds
    low, high = bounds
    reach = settings.trend_ranges * _steepest_trend(problem, low, settings)
    # A falling trend does not take an amount below zero.
    is_amount = loss.keeps_units and target.min() >= 0
    widened = max(low - reach, min(low, 0.0)) if is_amount else low - reach, high + reach
    return widened if np.isfinite(widened).all() else bounds


def _steepest_trend(problem: Problem, low: float, settings: Settings) -> float:
    """The most that a linear fit's score changes along one evenly spread input, less its doubt."""
    frame, rows = problem.frame, slice(None, None, 1 + problem.rows.size // settings.climb_rows)
    inputs, weights = problem.table.inputs.columns[:, rows], problem.rows.weights[rows]
    are_measures = (len(np.unique(values[:200])) > 2 for values in inputs)
    inputs = inputs[np.fromiter(are_measures, bool)]
    if not 0 < settings.wide_rows * len(inputs) < min(len(weights), settings.ridge_side):
        return 0.0
    scores = np.maximum(frame.loss.scores_of(problem.target[rows]), low)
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
