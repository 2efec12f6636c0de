"""How noise may grow with the target, from not at all to in proportion, or be known."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from .._core.primitives import Array
from .._data.losses import Loss
from .linear_view import LinearView

# In nats, for taking the noise to be anything but constant.
_PRICE = 1.5
# And for taking error bars to be too small.
_DISBELIEF = 7.0
_RIDGE, _STEEPEST, _SIGNIFICANT = 3.0, 3.0, 3.0
_NARROW = 0.2  # a standard deviation of the logarithm
SMOOTH_SHARE = 0.5  # residuals with a smaller `nugget` are misfit, and not noise
_LOG_SQUARE_VARIANCE = np.pi**2 / 2  # of a normal residual


class Noise(NamedTuple):
    """Noise in proportion to hypot(target, knee), or with no knee the same on every row.

    It is constant on the `warped` scale. The log likelihood of n rows is −n/2 · log(their squared
    residuals on that scale) − `offset`, so that all kinds can be compared.
    """

    unit: float
    knee: float = math.inf
    offset: float = 0.0

    @property
    def is_constant(self) -> bool:
        return self.knee == math.inf

    def warped(self, values: Array) -> Array:
        return values / self.unit if self.is_constant else np.arcsinh(values / self.knee)

    def slopes(self, values: Array) -> Array:
        """The derivative of `warped`."""
        if self.is_constant:
            return np.full(len(values), 1 / self.unit)
        return 1 / np.hypot(values, self.knee)

    def error(self, loss: Loss, target: Array, values: Array, weights: Array) -> float:
        """The error at which constant noise would make the target as likely as these values do."""
        warped = loss.measure(self.warped(target), self.warped(values)[None], weights)
        logs = np.log(self.slopes(target)).sum() - _PRICE * (not self.is_constant)
        return float(warped * np.exp(-logs / len(target)))


def beside_known(ratios: Any, count: float) -> Any:
    """−2/count · log likelihood, from the squared residuals over what the known noise accounts for.

    A fit gains little by being closer than the noise. One that is far off may, at a price, take the
    noise to be larger.
    """
    return np.minimum(ratios - 1, np.log(np.maximum(ratios, 1.0)) + 2 * _DISBELIEF / count)


def kinds_of_noise(target: Array) -> list[Noise]:
    """Constant noise, and then ever more relative kinds, as far as this target tells them apart."""
    sizes = np.abs(target[target != 0])
    kinds = [Noise(unit := float(sizes.max()))]
    knees = np.quantile(sizes, [0.5, 0.05, 0.0]) * [1.0, 1.0, 0.1]
    for knee in np.maximum(knees, max(unit * 1e-250, 1e-300)).tolist():
        logs = np.log(np.hypot(target, knee)) - math.log(unit)
        if np.ptp(logs + np.log(kinds[-1].slopes(target))) > 0.3:
            kinds.append(Noise(unit, knee, float(logs.sum()) + _PRICE))
    return kinds


def nugget(columns: Array, residuals: Array) -> float:
    """The share of the residuals' size that is noise, by their variogram.

    Half the squared difference between near neighbours is extrapolated to a distance of zero.
    """
    residuals, count = np.where(np.isfinite(residuals), residuals, 0.0), len(residuals)
    if count < 4 or not len(columns) or not np.ptp(residuals):
        return 1.0
    residuals = residuals / np.abs(residuals).max()
    residuals = np.tanh((residuals - residuals.mean()) / residuals.std())
    ranks = np.array([np.sort(x).searchsorted(x) for x in columns], float)
    points = (ranks / np.maximum(ranks.std(axis=1, keepdims=True), 1.0)).T
    distances, nearest = KDTree(points).query(points, range(2, min(12, count + 1)))
    halves = (residuals[:, None] - residuals[nearest]) ** 2 / (2 * residuals.var())
    design = np.vstack([np.ones(distances.size), distances.ravel()])
    return math.sqrt(max(LinearView.of(design, halves.ravel()).step[0], 0.0))


def noise_law(inputs: Array, target: Array, weights: Array) -> tuple[Array, float]:
    """Each row's relative variance, as a power of a target that is never negative; and that power.

    The inputs are standardised, with a row for each.
    """
    roots = np.sqrt(weights)
    logs = np.log(target + 0.2 * np.average(target, weights=weights) + 1e-300)
    logs -= np.average(logs, weights=weights)
    design = np.vstack([np.ones(len(target)), np.tanh(inputs / 2)])
    view = LinearView.of(design * roots, logs * roots, np.full(len(design), _RIDGE))
    # A row's own target must not set its variance, or high ones would seem the noisiest.
    sizes = (logs - view.left_out((logs * roots)[None])[0] / roots).clip(logs.min(), logs.max())
    squares = (np.exp(logs) - np.exp(sizes)) ** 2
    squares += 1e-3 * np.average(squares, weights=weights) + 1e-300
    sizes -= np.average(sizes, weights=weights)
    energy = float((weights * sizes**2).sum()) + 1e-9
    slope = float((weights * sizes * np.log(squares)).sum()) / energy
    # It is shrunk by its own uncertainty, which is great where the target varies little.
    trust = 1 - _SIGNIFICANT * _LOG_SQUARE_VARIANCE / (energy * slope**2 + 1e-9)
    power = min(max(slope, 0.0) * max(trust, 0.0), _STEEPEST)
    # Over a narrow range of the target, a steep power only mimics the pilot's own misfit.
    power *= min(energy / float(weights.sum()) / _NARROW**2, 1.0)
    return np.exp(power * sizes), power
