"""What a fit keeps of each column's distribution, against which its predictions are explained."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from .._core.columns import Column, read_places
from .._core.graph import Node
from .._core.primitives import Array

_BINS, _MOST_VALUES = 64, 256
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
    """One from each of so many bins of equal share, at uneven places, which follow no cycle."""
    levels = (np.arange(count) + (0.5 + _GOLDEN * np.arange(count)) % 1) / count
    return values[shares.cumsum()[:-1].searchsorted(levels * shares.sum())]


def _binned(
    values: Array, shares: Array, counts: Any, most: int, are_dates: bool
) -> tuple[Array, Array]:
    """The means and the shares of bins of about equally many rows."""
    if (total := counts.sum()) < _FEWEST_ROWS:
        return np.empty(0), np.empty(0)
    places = (counts.cumsum() - counts) * min(most, total // _FEWEST_ROWS) // total
    starts = np.unique(places, return_index=True)[1]
    starts = np.union1d(0, starts[np.add.reduceat(counts, starts) >= _FEWEST_ROWS])
    masses = np.add.reduceat(shares, starts)
    means = values[0] + np.add.reduceat(shares * (values - values[0]), starts) / masses
    if not are_dates:
        return means, masses
    # A mean would always fall on one hour, so it takes the weekday and the hour of a member.
    sizes = np.diff([*starts, len(values)])
    hours = (
        np.ceil(
            24 * values[starts + (_GOLDEN * np.arange(len(starts)) % 1 * sizes).astype(int)] - 1e-6
        )
        / 24
    )
    return hours + 7 * ((means - hours) / 7).round(), masses


class Marginal(NamedTuple):
    """Ascending `values` and their `shares`, beside the share that is `missing`.

    If it `is_binned`, some values are the means of bins, and any between them could occur too.
    """

    values: list[float]
    shares: list[float]
    missing: float
    is_binned: bool

    @classmethod
    def of(cls, column: Column, rows: Array, weights: Array) -> Self:
        """A number or a date stands as it is only if several rows have it. The rest are binned."""
        is_known, weights = ~np.isnan(rows), weights / weights.sum()
        values, cells, counts = np.unique(rows[is_known], return_inverse=True, return_counts=True)
        shares: Any = np.bincount(cells, weights[is_known])
        missing, most = (
            float(weights[~is_known].sum()),
            _BINS if column.kind == "number" else _MOST_VALUES,
        )
        if column.kind in ("category", "boolean"):
            if len(values) > most:
                values, shares = _picks(values, shares, most), np.full(most, shares.sum() / most)
            return cls(values.tolist(), shares.tolist(), missing, False)
        is_rare = counts < (
            _FEWEST_ROWS if len(values) <= most else max(len(cells) / most, _FEWEST_ROWS)
        )
        points, masses = _binned(
            values[is_rare], shares[is_rare], counts[is_rare], most, column.kind == "date"
        )
        is_binned = column.kind == "number" and len(points) > 0
        points, masses = np.append(points, values[~is_rare]), np.append(masses, shares[~is_rare])
        if len(cells) and not len(points):  # too few rows for even one bin
            points, masses = np.array([column.fill or 0.0]), np.ones(1)
        order = points.argsort(kind="stable")
        masses *= (1 - missing) / (masses.sum() or 1.0)
        return cls(points[order].tolist(), masses[order].tolist(), missing, is_binned)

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
