"""Join independent climbs into one formula: geometric crossover with constant masks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import NamedTuple

import numpy as np

from .._core.graph import Node, apply, balanced_sum, shared
from .._core.primitives import MUL, Array
from .._core.substitution import reads_inputs
from .._model.sum_of_products import IDENTITY, Baseline, Link
from .._settings import ENSEMBLE


class Role(StrEnum):
    """The kind of a climb in the average. Files store its value."""

    TERMS = auto()
    SOFTENED = auto()  # terms on inputs that level off, where some have outliers
    POLYNOMIAL = auto()
    RIDGE = auto()
    SPLINES = auto()
    ADDITIVE = auto()  # splines that start from every column's effect

    @property
    def family(self) -> "Role":
        """Climbs of one family do well or badly on the same tables."""
        if self is Role.ADDITIVE:
            return Role.SPLINES
        return Role.TERMS if self in (Role.SOFTENED, Role.POLYNOMIAL) else self


class Weighting(NamedTuple):
    """How a fit shares the average out among its climbs."""

    votes: Sequence[float]
    sharpness: float
    #: The places of some climbs that differ mostly by luck.
    kin: Sequence[int]

    def standings(self, misfits: Array) -> Array:
        """What multiplies each climb's votes: 1 for the best, and less for the others."""
        # The last digits of an ill-conditioned evidence are noise, which must not reach the model.
        return np.exp((self.sharpness * (misfits.min() - misfits) / 2).round(2))

    def shares(self, places: Sequence[int], misfits: Array) -> list[float]:
        """Those of the climbs in these places."""
        is_kin = np.isin(places, self.kin)
        best = misfits[is_kin].min(initial=np.inf)
        misfits = misfits.copy()
        misfits[is_kin] = best + ENSEMBLE.kinship * (misfits[is_kin] - best)
        shares = np.array([self.votes[place] for place in places]) * self.standings(misfits)
        shares[shares < ENSEMBLE.negligible_vote] = 0.0
        return (shares / shares.sum()).tolist()


@dataclass
class Ensemble:
    """What each of the default search's climbs is, and how they are averaged.

    A fit sets `weighting`. A file holds only its outcome: the `shares` after each generation.
    """

    roles: list[Role]
    functions: list[str] | None
    bounds: Link = IDENTITY
    weighting: Weighting | None = None
    shares: list[list[float]] = field(default_factory=list)
    #: What the climbs' target was taken from. A fit on a date or on many labels has one.
    baseline: Baseline | None = None


def weighted_sum(shares: Sequence[float], nodes: Sequence[Node]) -> Node:
    pairs = zip(shares, nodes, strict=True)
    return balanced_sum([apply(MUL, share, shared(node)) for share, node in pairs if share])


def bounded(scores: Sequence[Node], bounds: Link) -> tuple[Node, ...]:
    return tuple(bounds(shared(score)) if reads_inputs(score) else score for score in scores)
