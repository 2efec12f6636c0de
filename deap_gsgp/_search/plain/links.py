"""The links that keep a plain formula's output positive, each as a loss of its own."""

import math
from collections.abc import Set

import numpy as np

from ..._core.graph import Node, apply
from ..._core.primitives import EXP, MAX, Array
from ..._data.losses import Loss
from ..._settings import PlainSettings


class Link(Loss):
    """The search's `loss` at a function of the score; this one leaves the score as it is.

    The loss sees the target in some `unit`. A step is in units of `step_unit`, and scores are
    moved by `offset` to match.
    """

    #: What the link adds to a formula's length.
    length = 0
    offset = 0.0

    def __init__(self, loss: Loss, unit: float) -> None:
        self.loss, self.unit, self.step_unit = loss, unit, unit
        self.has_dispersion = loss.has_dispersion

    def means(self, scores: Array) -> tuple[Array, Array | float]:
        """The scores that the loss sees, and their slopes."""
        return scores, 1.0

    def clutter(self, plain: PlainSettings, noise_power: float) -> float:
        """How far it counts against a formula, where the variance is that power of the target."""
        return max(plain.additive_clutter * noise_power - plain.exponential_clutter, 0.0)

    def deviances(self, target: Array, scores: Array) -> Array:
        return self.loss.deviances(target, self.means(scores)[0])

    def derivatives(self, target: Array, scores: Array) -> tuple[Array, Array | float]:
        means, slopes = self.means(scores)
        fall, curvature = self.loss.derivatives(target, means)
        return fall * slopes, curvature * slopes * slopes


class Floor(Link):
    def __init__(self, loss: Loss, unit: float, floor: float) -> None:
        super().__init__(loss, unit)
        self.floor, self.length = floor, int(floor not in (0, 1))

    def means(self, scores: Array) -> tuple[Array, Array]:
        floor = self.floor / self.unit
        # With a little slope below the floor, a formula that has sunk there can rise again.
        return np.maximum(scores, floor), np.where(scores > floor, 1.0, 1e-2)

    def clutter(self, plain: PlainSettings, noise_power: float) -> float:
        return super().clutter(plain, noise_power) + plain.floor_clutter

    def link(self, score: Node) -> Node:
        return apply(MAX, score, self.floor)


class Exponential(Link):
    def __init__(self, loss: Loss, unit: float) -> None:
        super().__init__(loss, unit)
        self.step_unit, self.offset = 1.0, -math.log(unit)

    def means(self, scores: Array) -> tuple[Array, Array]:
        means = np.exp(np.minimum(scores, 100.0))
        return means, means

    def clutter(self, plain: PlainSettings, noise_power: float) -> float:
        return max(plain.exponential_clutter - plain.additive_clutter * noise_power, 0.0)

    def link(self, score: Node) -> Node:
        return apply(EXP, score)

    def scores_of(self, predictions: Array) -> Array:
        return np.log(predictions)


def links_for(loss: Loss, target: Array, unit: float, functions: Set[int]) -> list[Link]:
    """A target that is never negative, or always positive, gets only links that keep it so."""
    least = float(target.min())
    if not loss.keeps_units or least < 0 or not target.any():
        return [Link(loss, unit)]
    floor = least and min(1.0, float(f"1e{math.floor(math.log10(least))}"))
    links = [Floor(loss, unit, floor) if MAX in functions else Link(loss, unit)]
    return [*links, Exponential(loss, unit)] if EXP in functions else links
