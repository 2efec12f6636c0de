"""A loss on weighted rows, as a likelihood with a quadratic model."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._core.lazy import lazy
from .._core.primitives import Array
from .._data.losses import LOG_LOSS, Loss
from .._engine.algebra import times

# A mean deviance below this share of the best constant's counts as no error.
EXACT = 1e-8
FLAT_PRIOR = 1e-6  # the precision of an intercept
_FLATTEST = 1e-6  # a row with less curvature would ask for an endless step


class Quadratic(NamedTuple):
    """A small change h adds ‖residuals − scales · h‖² − ‖residuals‖² to a deviance.

    Under a softmax each has a row for each class, and ‖Σ shares · scales · h‖² is taken off again,
    since raising all the scores alike changes nothing.
    """

    scales: Array
    residuals: Array
    dispersion: float
    shares: Array | None = None


@dataclass(frozen=True)
class Objective:
    """The scores are outputs + `offset`, and the weights sum to the number of observations.

    Where the noise is estimated, a mean deviance below `floor` counts as none.
    """

    loss: Loss
    target: Array
    weights: Array
    offset: Array | float = 0.0
    floor: float = 0.0

    @classmethod
    def of(cls, loss: Loss, target: Array, weights: Array, offset: Any) -> "Objective":
        """With a floor. An offset with a row for each of several classes makes it a softmax."""
        if np.ndim(offset) == 2 and len(offset) > 1:
            return SoftmaxObjective(loss, target, weights, offset)
        offset = offset[0] if np.ndim(offset) == 2 else offset
        return cls(loss, target, weights, offset, EXACT * constants_deviance(loss, target, weights))

    @lazy
    def observations(self) -> float:
        return float(self.weights.sum())

    @lazy
    def _roots(self) -> Array:
        return np.sqrt(self.weights)

    def deviances(self, outputs: Array) -> Array:
        return self.loss.deviances(self.target, outputs + self.offset)

    def total(self, outputs: Array) -> float:
        """The weighted sum of the rows' deviances."""
        return times(self.deviances(outputs)[None], self.weights).item()

    def deviance(self, total: Any) -> Any:
        """−2 log likelihood, up to a constant."""
        return self.observations * self.loss.misfit(total / self.observations + self.floor)

    def quadratic(self, outputs: Array, total: float) -> Quadratic:
        slopes, curvatures = self.loss.derivatives(self.target, outputs + self.offset)
        if isinstance(curvatures, float):  # NumPy's functions are slow on one number
            curvatures = np.float64(max(curvatures, _FLATTEST * min(curvatures, 1.0) + 1e-300))
        else:
            curvatures = np.maximum(curvatures, _FLATTEST * min(curvatures.max(), 1.0) + 1e-300)
        dispersion = total / self.observations + self.floor if self.loss.has_dispersion else 1.0
        scales = self._roots * (curvatures / dispersion) ** 0.5
        return Quadratic(scales, slopes * scales / curvatures, dispersion)

    def saving(self, gain: Any) -> Any:
        """The fall in deviance when its quadratic model falls by `gain`."""
        left = np.maximum(1 - gain / self.observations, 1e-9)
        return -self.observations * np.log(left) if self.loss.has_dispersion else gain


def constants_deviance(loss: Loss, target: Array, weights: Array) -> float:
    """Its mean, where that sets the scale of the loss."""
    if not loss.has_dispersion:
        return 0.0
    level = np.full(len(target), loss.best_constants(target, weights)[0])
    return float(np.average(loss.deviances(target, level), weights=weights)) or 1.0


class SoftmaxObjective(Objective):
    """The outputs have a row for each class, and the target is each row's class."""

    def deviances(self, outputs: Array) -> Array:
        return 2 * LOG_LOSS.of_classes(self.target, outputs + self.offset)

    def quadratic(self, outputs: Array, total: float) -> Quadratic:
        scores = outputs + self.offset
        chances = np.exp(scores - scores.max(axis=0))
        chances /= chances.sum(axis=0)
        slopes = (self.target == np.arange(len(outputs))[:, None]) - chances
        shares = np.sqrt(np.maximum(chances, _FLATTEST**2))
        return Quadratic(self._roots * shares, self._roots * slopes / shares, 1.0, shares)
