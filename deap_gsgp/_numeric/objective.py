"""A loss on weighted rows, as a likelihood with a quadratic model."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._core.primitives import Array
from .._data.losses import Loss
from .._engine.algebra import times
from .lazy import lazy

_FLATTEST = 1e-6  # a row with less curvature would ask for an endless step


class Quadratic(NamedTuple):
    """A small change h adds ‖residuals − scales · h‖² − ‖residuals‖² to a deviance."""

    scales: Array
    residuals: Array
    dispersion: float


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

    @lazy
    def observations(self) -> float:
        return float(self.weights.sum())

    @lazy
    def _roots(self) -> Array:
        return np.sqrt(self.weights)

    def total(self, outputs: Array) -> float:
        """The weighted sum of the rows' deviances."""
        deviances = self.loss.deviances(self.target, outputs + self.offset)
        return times(deviances[None], self.weights).item()

    def deviance(self, total: Any) -> Any:
        """−2 log likelihood, up to a constant."""
        return self.observations * self.loss.misfit(total / self.observations + self.floor)

    def quadratic(self, outputs: Array, total: float) -> Quadratic:
        slopes, curvatures = self.loss.derivatives(self.target, outputs + self.offset)
        curvatures = np.maximum(curvatures, _FLATTEST)
        dispersion = total / self.observations + self.floor if self.loss.has_dispersion else 1.0
        scales = self._roots * (curvatures / dispersion) ** 0.5
        return Quadratic(scales, slopes * scales / curvatures, dispersion)

    def saving(self, gain: Array) -> Array:
        """The fall in deviance when its quadratic model falls by `gain`."""
        left = np.maximum(1 - gain / self.observations, 1e-9)
        return -self.observations * np.log(left) if self.loss.has_dispersion else gain
