"""Join independent climbs into one formula: geometric crossover with constant masks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from .._core.graph import Node, apply, balanced_sum, shared, used_inputs
from .._core.primitives import MAX, MIN, MUL, Array

Role = Literal["terms", "softened", "polynomial", "ridge"]
Bounds = tuple[float, float] | None


class Ballot(NamedTuple):
    """How a fit shares the average out among its climbs."""

    votes: Sequence[float]
    sharpness: float
    negligible: float

    def shares(self, misfits: Array) -> list[float]:
        """In proportion to votes · exp(−sharpness · misfit / 2), for the first few climbs."""
        # The last digits of an ill-conditioned evidence are noise, which must not reach the model.
        standings = (self.sharpness * (misfits.min() - misfits) / 2).round(2)
        shares = self.votes[: len(misfits)] * np.exp(standings)
        shares[shares < self.negligible] = 0.0
        return (shares / shares.sum()).tolist()


@dataclass
class Ensemble:
    """What each of the default search's climbs is, and how they are averaged.

    A fit sets `ballot`. A file holds only its outcome: the `shares` after each generation.
    """

    roles: list[Role]
    functions: list[str] | None
    bounds: Bounds = None
    ballot: Ballot | None = None
    shares: list[list[float]] = field(default_factory=list)


def weighted_sum(shares: Sequence[float], nodes: Sequence[Node]) -> Node:
    pairs = zip(shares, nodes, strict=True)
    return balanced_sum([apply(MUL, share, shared(node)) for share, node in pairs if share])


def bounded(scores: Sequence[Node], bounds: Bounds) -> tuple[Node, ...]:
    def clipped(node: Node) -> Node:
        if bounds is None or not used_inputs([node]):
            return node
        return apply(MIN, bounds[1], apply(MAX, bounds[0], shared(node)))

    return tuple(map(clipped, scores))
