"""What a fit keeps of each column's distribution, against which its predictions are explained."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from .._core.columns import Column, read_places
from .._core.graph import Node
from .._core.primitives import Array

_BINS, _MOST_VALUES, _FEW_VALUES = 64, 256, 12
_FEWEST_ROWS = 3  # in a bin, so that a file repeats no one's cell
_GOLDEN = (math.sqrt(5) - 1) / 2


def _means(values: Array, shares: Array, count: int) -> Array:
    """Of so many bins of equal share."""
    masses, sums = (np.append(0.0, x).cumsum() for x in (shares, shares * (values - values[0])))
    edges = np.linspace(0, masses[-1], count + 1)
    means = values[0] + np.diff(np.interp(edges, masses, sums)) * (count / masses[-1])
    # A bin of one value must keep it to the last digit, or a test of it could change.
    ends = (values[masses[1:-1].searchsorted(x)] for x in (edges[:-1] + 1e-9, edges[1:] - 1e-9))
    return means.clip(*ends)


def _picks(values: Array, shares: Array, count: int) -> Array:
    """One from each of so many bins, at uneven places, since even ones could keep to one hour."""
    levels = (np.arange(count) + (0.5 + _GOLDEN * np.arange(count)) % 1) / count
    return values[shares.cumsum()[:-1].searchsorted(levels * shares.sum())]


class Marginal(NamedTuple):
    """Ascending `values` and their `shares`, beside the share that is `missing`.

    If it `is_binned`, the values are the means of bins, and any between them could occur too.
    """

    values: list[float]
    shares: list[float]
    missing: float
    is_binned: bool

    @classmethod
    def of(cls, column: Column, rows: Array, weights: Array) -> Self:
        is_known, weights = ~np.isnan(rows), weights / weights.sum()
        values, cells = np.unique(rows[is_known], return_inverse=True)
        shares: Any = np.bincount(cells, weights[is_known])
        missing = float(weights[~is_known].sum())
        most = _BINS if column.kind == "number" else _MOST_VALUES
        most = most if column.levels else min(most, len(cells) // _FEWEST_ROWS)
        if len(values) <= max(most, _FEW_VALUES):
            return cls(values.tolist(), shares.tolist(), missing, False)
        points, means = _picks(values, shares, most), _means(values, shares, most)
        if column.kind == "date":  # whole weeks keep the weekday and the hour
            points = np.sort(points + 7 * ((means - points) / 7).round())
        is_binned, share = column.kind == "number", float(shares.sum()) / most
        return cls((means if is_binned else points).tolist(), [share] * most, missing, is_binned)

    def histogram(self, edges: Array) -> Array:
        """The share between each edge and the next."""
        if not self.is_binned:
            return np.histogram(self.values, edges, weights=self.shares)[0]
        below = np.cumsum(self.shares) - np.divide(self.shares, 2)
        return np.diff([0.0, *np.interp(edges[1:], self.values, below, 0.0, 1 - self.missing)])

    def drawn(self, count: int) -> Array:
        """So many values that each stand for an equal share, with the missing ones last."""
        known = round(count * (1 - self.missing)) if len(self.values) else 0
        draw = _means if self.is_binned else _picks
        values = draw(np.array(self.values), np.array(self.shares), known) if known else np.empty(0)
        return np.append(values, np.full(count - known, np.nan))


def marginals_of(columns: Sequence[Column], rows: Array, weights: Array) -> dict[int, Marginal]:
    return {at: Marginal.of(columns[at], rows[at], weights) for at in read_places(columns)}


@dataclass(frozen=True, eq=False)
class Background:
    """`marginals` are by a column's place, and `means` are those of functions of one column."""

    marginals: Mapping[int, Marginal]
    means: Mapping[Node, float]
    #: Whether the models were fitted under `max_interaction`.
    is_tabular: bool
