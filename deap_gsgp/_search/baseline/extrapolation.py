"""How a trend goes on: an average of simple rules, weighed by their forecasts from earlier origins.

A rule takes a slope, or none, by discounted least squares, and a level from the latest periods.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from ..._core.primitives import Array
from ..._settings import TRENDS

_ORIGINS = 24
_FEWEST_PERIODS = 6


class Forecast(NamedTuple):
    """For each series: level + slope · h + excess · max(1 − h / near, 0), h spans after the end.

    Its error has the variance Σ `variances[k]` · h^k.
    """

    level: Array
    slope: Array
    excess: Array
    variances: Array


def _rules(sums: Array, masses: Array, origins: Array, ridge: float) -> tuple[Array, Array]:
    """The levels and slopes of each series, at each origin, by each rule."""
    count = sums.shape[1]
    times = (np.arange(count)[:, None] + 0.5 - origins) / count

    def moments(memory: float) -> list[Array]:
        discounts = np.exp(np.minimum(times + 0.5 / count, 0.0) / memory) * (times < 0)
        own = [masses @ (discounts * times**power) for power in range(3)]
        return [own[0] + ridge + 1e-300, *own[1:], sums @ discounts, sums @ (discounts * times)]

    slopes = [np.zeros((len(sums), len(origins)))]
    for mass, first, second, total, along in map(moments, TRENDS.slope_memories):
        spread = second - first**2 / mass
        slopes.append(
            (along - first * total / mass) / (spread + ridge / 4 + 1e-9 * second + 1e-300)
        )
    levels = [
        [(total - slope * first) / mass for slope in slopes]
        for mass, first, _, total, _ in map(moments, TRENDS.level_memories)
    ]
    shape = -1, len(sums), len(origins)
    return np.reshape(levels, shape), np.reshape([slopes] * len(levels), shape)


def forecast(sums: Array, masses: Array, ridge: float, noise: float) -> Forecast:
    """From a row of weighted sums for each series, over equal periods, and their weights.

    `ridge` is the weight of a prior belief in 0. `noise` is the variance at a weight of 1. All the
    series share the rules' weights.
    """
    count = sums.shape[1]
    origins = np.unique(np.linspace(TRENDS.first_origin * count, count, _ORIGINS).round()).astype(
        int
    )
    levels, slopes = _rules(sums, masses, origins, ridge)
    steps = np.arange(max(round(TRENDS.horizon * count), 1))
    periods, horizons = origins[:, None] + steps, (steps + 0.5) / count
    seen = masses[:, np.minimum(periods, count - 1)] * (periods < count)
    seen *= np.exp((origins / count - 1) / TRENDS.origin_memory)[:, None]
    actual = (sums / (masses + 1e-300))[:, np.minimum(periods, count - 1)]

    def squares(level: Array, slope: Array) -> Array:
        """Summed for each horizon."""
        misses = level[..., None] + slope[..., None] * horizons - actual
        return np.einsum("soh,soh->h", misses * seen, misses)

    errors = np.array([*map(squares, levels, slopes)])
    is_near = steps < max(TRENDS.near * count / 2, 1)

    def average(own: Array) -> tuple[Array, Array]:
        shares = ((own.min() + 1e-300) / (own + 1e-300)) ** TRENDS.sharpness
        return np.tensordot(shares / shares.sum(), [*zip(levels, slopes, strict=True)], 1)

    level, slope = average(errors.sum(axis=1))
    excess = average(errors[:, is_near].sum(axis=1))[0] - level
    totals = seen.sum(axis=(0, 1))
    roots = np.sqrt(totals / (totals.sum() + 1e-300) + 1e-300)
    powers = horizons[:, None] ** np.arange(3) * roots[:, None]
    chance = noise * (seen / (masses + 1e-300)[:, np.minimum(periods, count - 1)]).sum(axis=(0, 1))
    variances = nnls(powers, (squares(level, slope) - chance) / (totals + 1e-300) * roots)[0]
    return Forecast(level[:, -1], slope[:, -1], excess[:, -1], variances)
