"""How a trend goes on: an average of simple rules, weighed by their forecasts from earlier origins.

A rule takes a slope, or none, by discounted least squares, and a level from the latest periods.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import median_filter
from scipy.optimize import nnls

from ..._core.primitives import Array
from ..._settings import TRENDS

_ORIGINS = 30


class Forecast(NamedTuple):
    """For each series, its `values` at the `TRENDS.horizons`, and its `slope` after the last.

    At the horizon h its error has the variance Σ `variances[k]` · h^k.
    """

    values: Array
    slope: Array
    variances: Array


def _without_shifts(sums: Array, masses: Array) -> Array:
    """The sums, less any sudden and lasting changes of level, which are no slope."""
    means = pd.DataFrame(np.where(masses > 0, sums, np.nan).T / (masses.T + 1e-300))
    means = means.ffill().bfill().fillna(0.0).to_numpy().T
    changes = np.diff(median_filter(means, (1, 3), mode="nearest"))
    usual = np.median(changes, axis=1, keepdims=True)
    spread = np.median(np.abs(np.diff(means) - usual), axis=1, keepdims=True)
    shifts = (changes - usual) * (np.abs(changes - usual) > TRENDS.shift * spread)
    return sums - masses * np.pad(shifts.cumsum(axis=1), [(0, 0), (1, 0)])


def _rules(sums: Array, masses: Array, origins: Array, ridge: float) -> tuple[Array, Array]:
    """The levels and the slopes, by each rule, of each series, at each origin."""
    count = sums.shape[1]
    times = (np.arange(count)[:, None] + 0.5 - origins) / count

    def moments(sums: Array, memory: float) -> list[Array]:
        memory = max(memory, 0.5 / count)
        discounts = np.exp(np.minimum(times + 0.5 / count, 0.0) / memory) * (times < 0)
        own = [masses @ (discounts * times**power) for power in range(3)]
        return [own[0] + ridge + 1e-300, *own[1:], sums @ discounts, sums @ (discounts * times)]

    slopes = [np.zeros((len(sums), len(origins)))]
    steady = partial(moments, _without_shifts(sums, masses))
    for mass, first, second, total, along in map(steady, TRENDS.slope_memories):
        spread = second * (1 + 1e-9) - first**2 / mass + TRENDS.slope_ridge * ridge + 1e-300
        slopes.append((along - first * total / mass) / spread)
    levels = [
        [(total - slope * first) / mass for slope in slopes]
        for mass, first, _, total, _ in map(partial(moments, sums), TRENDS.level_memories)
    ]
    shape = -1, len(sums), len(origins)
    return np.reshape(levels, shape), np.reshape([slopes] * len(levels), shape)


def forecast(sums: Array, masses: Array, stakes: Array, ridge: float, noise: float) -> Forecast:
    """From a row of weighted sums for each series, over equal periods, and their weights.

    `ridge` is the weight of a prior belief in 0, and `noise` the variance at a weight of 1. All
    the series, which count by their `stakes`, share the rules' weights at each horizon.
    """
    count, knots = sums.shape[1], np.array(TRENDS.horizons)
    origins = np.unique(np.linspace(TRENDS.first_origin * count, count, _ORIGINS).round())
    origins, steps = origins.astype(int), np.arange(max(round(knots[-1] * count), 1))
    levels, slopes = _rules(sums, masses, origins, ridge)
    periods, horizons = origins[:, None] + steps, (steps + 0.5) / count
    later, laters = (x[:, np.minimum(periods, count - 1)] for x in (sums, masses + 1e-300))
    seen = (
        laters * (periods < count) * np.exp((origins / count - 1) / TRENDS.origin_memory)[:, None]
    )

    def squares(level: Array, slope: Array, seen: Array = seen * stakes[:, None, None]) -> Array:
        """Summed for each horizon."""
        misses = level[..., None] + slope[..., None] * horizons - later / laters
        return np.einsum("soh,soh->h", misses * seen, misses)

    errors = np.array([*map(squares, levels, slopes)]).cumsum(axis=1) + 1e-300
    without_slope = errors[:: 1 + len(TRENDS.slope_memories), -1].min()
    errors = errors[:, np.minimum((TRENDS.reach * knots * count).astype(int), len(steps) - 1)]
    shares = (errors.min(axis=0) / errors) ** TRENDS.sharpness
    shares /= shares.sum(axis=0)
    level, slope = (np.tensordot(shares.T, each, 1) for each in (levels, slopes))
    totals, chance = seen.sum(axis=(0, 1)) + 1e-300, noise * (seen / laters).sum(axis=(0, 1))
    found = squares(level[-1], slope[-1], seen) / totals
    # Short horizons are tried on many more independent stretches, and so count for more.
    roots = np.sqrt(totals / totals.sum() / (1 + steps)) / (found + 1e-3 * found.max() + 1e-300)
    roots /= roots.max() or 1.0
    variances = nnls(
        horizons[:, None] ** np.arange(3) * roots[:, None], (found - chance / totals) * roots
    )[0]
    # The rules that are trusted may have agreed in the past, and not agree now.
    doubt = shares[:, -1] @ ((slopes[..., -1] - slope[-1, :, -1]) ** 2).mean(axis=1)
    variances[2] = max(variances[2], doubt)
    left = max(errors[:, -1].min() - chance.sum(), 0.0) / without_slope
    slope = slope * (1 - TRENDS.damping * np.sqrt(left))
    return Forecast(level[..., -1] + slope[..., -1] * knots[:, None], slope[-1, :, -1], variances)
