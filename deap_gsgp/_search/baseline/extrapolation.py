"""How a trend goes on: an average of simple rules, weighed by their forecasts from earlier origins.

A rule takes a slope, or none, by discounted least squares, and a level from the latest periods.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from ..._core.primitives import Array
from ..._settings import TRENDS

_ORIGINS = 30
_MOST_SHIFTS, _WIDTHS, _LEEWAY, _NORMAL_MEDIAN = 6, (2, 4, 8, 32), 0.25, 0.6745


class Forecast(NamedTuple):
    """For each series, its `values` at the `TRENDS.horizons`, and its `slope` after the last.

    At the horizon h its error has the variance Σ `variances[k]` · h^k.
    """

    values: Array
    slope: Array
    variances: Array
    #: When the level of any shifted, as shares of the dates' span.
    breaks: Array


def _contrasts(sums: Array, masses: Array, width: int) -> tuple[Array, Array]:
    """At each cut: the mean of so many periods after it less that of those before; its variance."""
    count, cuts = sums.shape[1], np.arange(sums.shape[1])
    totals = np.pad([sums, masses], [(0, 0), (0, 0), (1, 0)]).cumsum(axis=2)
    before = totals[..., cuts] - totals[..., np.maximum(cuts - width, 0)]
    after = totals[..., np.minimum(cuts + width, count)] - totals[..., cuts]
    is_seen = (before[1] > 0) & (after[1] > 0)
    changes = after[0] / after[1] - before[0] / before[1]
    return np.where(is_seen, changes, np.nan), 1 / after[1] + 1 / before[1]


@np.errstate(all="ignore")
def _shifts(sums: Array, masses: Array, noise: float) -> Array:
    """Up to each period, the sum of the sudden and lasting changes of level: they are no slope."""
    shifts, series, periods = np.zeros_like(sums), np.arange(len(sums)), np.arange(sums.shape[1])
    for _ in range(_MOST_SHIFTS):
        left, sizes, scores = sums - masses * shifts, [], []
        for width in (x for x in _WIDTHS if 4 * x <= len(periods)):
            changes, variances = _contrasts(left, masses, width)
            changes -= _median(changes)
            ratios = np.abs(changes) / np.sqrt(noise * variances)
            sizes.append(changes)
            # A level that wanders changes by more than the noise explains.
            scores.append(ratios / np.fmax(_median(ratios) / _NORMAL_MEDIAN, 1.0))
        # A bend builds up over the wider windows, and a spike fades in them.
        is_step = np.abs(sizes[1] / sizes[0] - 1) < _LEEWAY
        is_step = is_step & (np.abs(sizes[0] / np.array(sizes) - 1) < 2 * _LEEWAY)
        best = np.nan_to_num(np.array(scores) * is_step)[..., :-1].transpose(1, 0, 2)
        widths, cuts = np.divmod(best.reshape(len(sums), -1).argmax(axis=1), len(periods) - 1)
        is_found = best[series, widths, cuts] > TRENDS.shift
        if not is_found.any():
            break
        found = np.where(is_found, np.array(sizes)[widths, series, cuts], 0.0)
        shifts += found[:, None] * (periods >= cuts[:, None])
    return shifts


def _median(values: Array) -> Array:
    """Of each row's numbers, as a column. NumPy's own is slow, and warns of a row with none."""
    middles = np.isfinite(values).sum(axis=1, keepdims=True) // 2
    return np.take_along_axis(np.sort(values), middles.clip(max=values.shape[1] - 1), axis=1)


def _rules(sums: Array, masses: Array, origins: Array, ridge: float) -> tuple[Array, Array]:
    """The levels and the slopes, by each rule, of each series, at each origin."""
    count = sums.shape[1]
    times = (np.arange(count)[:, None] + 0.5 - origins) / count

    def moments(memory: float) -> list[Array]:
        memory = max(memory, 0.5 / count)
        discounts = np.exp(np.minimum(times + 0.5 / count, 0.0) / memory) * (times < 0)
        own = [masses @ (discounts * times**power) for power in range(3)]
        return [own[0] + ridge + 1e-300, *own[1:], sums @ discounts, sums @ (discounts * times)]

    slopes = [np.zeros((len(sums), len(origins)))]
    for mass, first, second, total, along in map(moments, TRENDS.slope_memories):
        variance = second * (1 + 1e-9) - first**2 / mass + TRENDS.slope_ridge * ridge + 1e-300
        slopes.append((along - first * total / mass) / variance)
    levels = [
        [(total - slope * first) / mass for slope in slopes]
        for mass, first, _, total, _ in map(moments, TRENDS.level_memories)
    ]
    shape = -1, len(sums), len(origins)
    return np.reshape(levels, shape), np.reshape([slopes] * len(levels), shape)


def forecast(
    sums: Array, masses: Array, importances: Array, ridge: float, noise: float
) -> Forecast:
    """From a row of weighted sums for each series, over equal periods, and their weights.

    `ridge` is the weight of a prior belief in 0, and `noise` the variance at a weight of 1. All
    the series, which count by their `importances`, share the rules' weights at each horizon.
    """
    count, knots, unit = sums.shape[1], np.array(TRENDS.horizons), masses.max() or 1.0
    sums, masses, ridge, noise = sums / unit, masses / unit, ridge / unit, noise / unit
    origins = np.unique(np.linspace(TRENDS.first_origin * count, count, _ORIGINS).round())
    origins, steps = origins.astype(int), np.arange(max(round(knots[-1] * count), 1))
    shifts = _shifts(sums, masses, noise) if count >= 4 * _WIDTHS[1] else 0 * sums
    levels, slopes = _rules(steady := sums - masses * shifts, masses, origins, ridge)
    periods, horizons = origins[:, None] + steps, (steps + 0.5) / count
    places = np.minimum(periods, count - 1)
    laters = masses[:, places] + 1e-300
    recency = np.exp((origins / count - 1) / TRENDS.origin_memory)[:, None]
    seen = laters * (periods < count) * recency

    def squares(means: Array, weights: Array, level: Array, slope: Array) -> Array:
        """Summed for each horizon."""
        errors = level[..., None] + slope[..., None] * horizons - means
        return np.einsum("soh,soh->h", errors * weights, errors)

    # No rule foresees a shift, so those count for the variance alone.
    tried = partial(squares, steady[:, places] / laters, seen * importances[:, None, None])
    errors = np.array([*map(tried, levels, slopes)]).cumsum(axis=1) + 1e-300
    without_slope = errors[:: 1 + len(TRENDS.slope_memories), -1].min()
    errors = errors[:, np.minimum((TRENDS.reach * knots * count).astype(int), len(steps) - 1)]
    shares = (errors.min(axis=0) / errors) ** TRENDS.sharpness
    shares /= shares.sum(axis=0)
    level, slope = (np.tensordot(shares.T, each, 1) for each in (levels, slopes))
    level += shifts[:, origins - 1]
    totals, chance = seen.sum(axis=(0, 1)) + 1e-300, noise * (seen / laters).sum(axis=(0, 1))
    found = squares(sums[:, places] / laters, seen, level[-1], slope[-1]) / totals
    # Short horizons are tried on many more independent stretches, and so count for more.
    roots = np.sqrt(totals / totals.sum() / (1 + steps)) / (found + 1e-3 * found.max() + 1e-300)
    roots /= roots.max() or 1.0
    variances = nnls(
        horizons[:, None] ** np.arange(3) * roots[:, None], (found - chance / totals) * roots
    )[0]
    # The rules that are trusted may have agreed in the past, and not agree now.
    disagreement = shares[:, -1] @ ((slopes[..., -1] - slope[-1, :, -1]) ** 2).mean(axis=1)
    variances[2] = max(variances[2], disagreement)
    left = max(errors[:, -1].min() - chance.sum(), 0.0) / without_slope
    slope = slope * (1 - TRENDS.damping * np.sqrt(left))
    values, breaks = level[..., -1] + slope[..., -1] * knots[:, None], np.diff(shifts).any(axis=0)
    return Forecast(values, slope[-1, :, -1], variances, (1 + np.flatnonzero(breaks)) / count)
