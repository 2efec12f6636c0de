"""The links that keep a plain formula's output positive."""

import math
from collections.abc import Set

import numpy as np

from ..._core.primitives import EXP, MAX, Array
from ..._data.losses import Loss
from ..._model.sum_of_products import IDENTITY, Link


class LinkedLoss(Loss):
    """A `loss` at the link of a sum. It sees the target in some `unit`.

    A coefficient is fitted in `coefficient_unit`, and sums are moved by `offset` to match.
    """

    def __init__(self, loss: Loss, link: Link, unit: float) -> None:
        self.loss, self._link, self.has_dispersion = loss, link, loss.has_dispersion
        self.floor = None if link.low is None else link.low / unit
        self.coefficient_unit = 1.0 if link.is_exponential else unit
        self.offset = -math.log(unit) if link.is_exponential else 0.0

    def means(self, sums: Array) -> tuple[Array, Array | float]:
        """The scores that the loss sees, and their slopes."""
        if self._link.is_exponential:
            return (means := np.exp(np.minimum(sums, 100.0))), means
        if self.floor is None:
            return sums, 1.0
        # With a little slope below the floor, a formula that has sunk there can rise again.
        return np.maximum(sums, self.floor), np.where(sums > self.floor, 1.0, 1e-2)

    def deviances(self, target: Array, scores: Array) -> Array:
        return self.loss.deviances(target, self.means(scores)[0])

    def derivatives(self, target: Array, scores: Array) -> tuple[Array, Array | float]:
        means, slopes = self.means(scores)
        fall, curvature = self.loss.derivatives(target, means)
        return fall * slopes, curvature * slopes * slopes


def links_for(loss: Loss, target: Array, functions: Set[int]) -> list[Link]:
    """A target that is never negative, or always positive, gets only links that keep it so."""
    least = float(target.min())
    if not loss.keeps_units or least < 0 or not target.any():
        return [IDENTITY]
    floor = least and min(1.0, float(f"1e{math.floor(math.log10(least))}"))
    links = [Link(floor) if MAX in functions else IDENTITY]
    return [*links, Link(is_exponential=True)] if EXP in functions else links
