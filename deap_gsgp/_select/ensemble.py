"""Join independent climbs into one formula: geometric crossover with constant masks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from .._core.graph import Node, apply, balanced_sum, shared, used_inputs
from .._core.primitives import CONST, MAX, MIN, MUL, REF, Array

Role = Literal["terms", "softened", "polynomial", "ridge", "patches"]
Bounds = tuple[float, float] | None


class Ballot(NamedTuple):
    """How a fit shares the average out among its climbs."""

    votes: Sequence[float]
    sharpness: float
    negligible: float
    #: The places of some climbs, and the share of the differences among them that counts.
    kin: Sequence[int]
    kinship: float

    def standings(self, misfits: Array) -> Array:
        """What multiplies each climb's votes: 1 for the best, and less for the others."""
        # The last digits of an ill-conditioned evidence are noise, which must not reach the model.
        return np.exp((self.sharpness * (misfits.min() - misfits) / 2).round(2))

    def shares(self, places: Sequence[int], misfits: Array) -> list[float]:
        """Those of the climbs in these places."""
        is_kin = np.isin(places, self.kin)
        best = misfits[is_kin].min(initial=np.inf)
        misfits = misfits.copy()
        misfits[is_kin] = best + self.kinship * (misfits[is_kin] - best)
        shares = np.array([self.votes[place] for place in places]) * self.standings(misfits)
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


def unbounded(scores: Sequence[Node]) -> tuple[list[Node], Bounds]:
    """Undo `bounded`."""
    inner, bounds = [], None
    for score in scores:
        is_bounded = score.ops == bytes([MIN, CONST, MAX, CONST, REF])
        inner.append(score.parents[0] if is_bounded else score)
        if is_bounded:
            high, low = (item for op, item in score.tokens() if op == CONST)
            bounds = low, high
    return inner, bounds
