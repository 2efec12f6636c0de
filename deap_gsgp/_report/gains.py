"""How well held-back rows are ranked for one class: gains, KS, and each cut-off's result."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from .._core.primitives import Array
from .._core.round_numbers import to_digits
from .agreement import by_prediction

_ROUND_CUTOFFS = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4]
_ROUND_CUTOFFS += [0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99]


def named_classes(chances: Array, positive: int | None, cutoff: float | None) -> Any:
    """Each row's place among the classes: `positive` from a `cutoff` on, or else the likeliest."""
    if cutoff is None or positive is None:
        return chances.argmax(axis=1)
    ranks = chances.copy()
    ranks[:, positive] = np.where(chances[:, positive] >= cutoff, np.inf, -np.inf)
    return ranks.argmax(axis=1)


class Decisions(NamedTuple):
    """What a `cutoff` makes of the rows of the class, and then of the others."""

    cutoff: float
    found: int
    missed: int
    false: int
    passed: int


@dataclass(frozen=True)
class Gains:
    """Shares follow the `weights`, and a row stands for its `counts`."""

    chances: Array
    is_positive: Any
    weights: Array
    counts: Any

    @property
    def rate(self) -> float:
        return float(np.average(self.is_positive, weights=self.weights))

    @cached_property
    def curve(self) -> pd.DataFrame:
        """By `cutoff`: the shares `flagged` of all, `found` of the class, `false` of the rest."""
        false, found, cutoffs = roc_curve(
            self.is_positive, self.chances, sample_weight=self.weights
        )
        flagged = self.rate * found + (1 - self.rate) * false
        return pd.DataFrame({"cutoff": cutoffs, "flagged": flagged, "found": found, "false": false})

    @property
    def widest(self) -> pd.Series:
        """The point of the `curve` at which `found` is furthest ahead of `false`."""
        return self.curve.iloc[(self.curve["found"] - self.curve["false"]).argmax()]

    @property
    def ks(self) -> float:
        """Kolmogorov and Smirnov's distance, in favour of the class."""
        return float(self.widest["found"] - self.widest["false"])

    @property
    def ks_cutoff(self) -> float:
        """A round one near that at which the distance is reached."""
        cutoff = float(self.widest["cutoff"]) if self.ks else self.rate
        if cutoff < 0.5:
            return to_digits(cutoff, 2)
        return min(round(1 - to_digits(1 - cutoff, 2), 12), 0.999)

    @property
    def table(self) -> pd.DataFrame:
        """By decile, likeliest first. `flagged`, `found`, `lift` and `ks` count all rows so far."""
        bins = by_prediction(self.chances, self.is_positive, self.weights, self.counts)[::-1]
        weight, own = bins["weight"], bins["observed"]
        flagged, found, false = (x.cumsum() / x.sum() for x in (weight, own, weight - own))
        parts = {
            "rows": bins["rows"],
            "least": bins["least"],
            "rate": own / weight,
            "flagged": flagged,
        }
        parts |= {"found": found, "lift": found / flagged, "ks": found - false}
        return pd.DataFrame(parts).reset_index(drop=True)

    def at(self, cutoff: float) -> Decisions:
        is_flagged, is_own = self.chances >= cutoff, self.is_positive
        cells = (
            own & flagged for own in (is_own, ~is_own) for flagged in (is_flagged, ~is_flagged)
        )
        return Decisions(cutoff, *(int(self.counts[cell].sum()) for cell in cells))

    def choices(self, given: float | None) -> list[Decisions]:
        """At round cut-offs among the chances, and at those that stand out."""
        inside = (x for x in _ROUND_CUTOFFS if self.chances.min() < x <= self.chances.max())
        return [*map(self.at, sorted({*inside, 0.5, self.ks_cutoff, given or 0.5}))]
