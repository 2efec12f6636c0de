"""A summary of one column's values, from which every search takes its knots and its bins."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._core.columns import COMMON_LABELS, OTHER_LEVEL, Column
from .._core.lazy import lazy
from .._core.primitives import Array
from .._core.round_numbers import roundest, roundest_cut
from .._settings import ROWS, TRENDS

# Where the bins end. They are narrow at the ends, where a skewed column's values lie far apart.
_LEVELS = np.array([1, 3, 7, 13, 20, 28, 36, 45, 55, 64, 72, 80, 87, 93, 97, 99]) / 100 + 1e-7
_MOST_BINS, _MOST_KNOTS = 24, 7
_FLAGS = [0, 1], [-1, 1]


@dataclass(frozen=True)
class ColumnSummary:
    """The distinct `values` in ascending order, and the observations at each and with none.

    `cells` has each row's place in the values, where a missing one comes after the last. No factor
    may rest on under `fewest` observations.
    """

    column: Column
    values: Array
    masses: Array
    missing: float
    cells: Any
    fewest: float
    #: Whether it is a field of a date, such as the hour.
    is_field: bool = False
    #: Dates on which the level shifted, where a threshold may stand however late they are.
    breaks: Sequence[float] = ()

    @classmethod
    def of(cls, column: Column, rows: Array, weights: Array, fewest: float = 0.0) -> Self:
        if len(column.levels) > COMMON_LABELS:
            rows = np.where(rows >= COMMON_LABELS, OTHER_LEVEL, rows)
        values, cells = np.unique(rows, return_inverse=True)
        count = int(np.isfinite(values).sum())
        masses: Any = np.bincount(cells, weights, count + 1)
        return cls(column, values[:count], masses[:count], masses[count], cells, fewest)

    @lazy
    def _below(self) -> Array:
        """The observations up to and including each value."""
        return self.masses.cumsum()

    def quantile(self, level: float) -> float:
        return self.values.item(self._below[:-1].searchsorted(level * self._below[-1]))

    def quantiles(self, levels: Array) -> Array:
        return self.values[self._below[:-1].searchsorted(levels * self._below[-1])]

    def at_share(self, share: float) -> float:
        """So far along the way from the lowest value to the highest."""
        return self.low + share * (self.high - self.low)

    @lazy
    def low(self) -> float:
        return self.values.item(0)

    @lazy
    def is_never_negative(self) -> bool:
        """In the whole table, of which these rows may be a sample."""
        return self.column.kind == "number" and (self.column.low or 0.0) >= 0 and not self.is_field

    @lazy
    def high(self) -> float:
        return self.values.item(-1)

    @lazy
    def median(self) -> float:
        return self.quantile(0.5)

    @lazy
    def fill(self) -> float:
        """A round and typical value for a missing one."""
        return roundest(self.quantile(0.45), self.quantile(0.55))

    @lazy
    def is_number(self) -> bool:
        return self.column.kind in ("number", "date") and len(self.values) > 1

    @lazy
    def is_measure(self) -> bool:
        """Whether there is more to it than one value or the other."""
        return self.is_number and len(self.values) > 2

    @lazy
    def is_code(self) -> bool:
        """Whether it holds two whole numbers, but not 0 and 1 or ±1, which a test names better."""
        return len(self.values) == 2 and bool(self.labels) and self.values.tolist() not in _FLAGS

    @lazy
    def is_remote(self) -> bool:
        """Whether it lies so far from zero, like a year, that its constants would cancel."""
        width = (self.quantile(0.98) - self.quantile(0.02)) or self.high - self.low
        return self.column.kind == "date" or abs(self.median) > ROWS.remote * width

    @lazy
    def has_ratios(self) -> bool:
        """Whether logarithms and powers of it mean something: not those of a postcode."""
        is_wide = self.quantile(0.99) > 1.5 * self.quantile(0.01)
        return self.is_measure and self.is_never_negative and is_wide

    @lazy
    def is_amount(self) -> bool:
        """Whether the rows show that it cannot be negative, as those of a temperature do not."""
        low, lower, upper = self.low, self.median - self.low, self.high - self.median
        is_piled = low == 0 or self.masses[0] >= max(self.fewest, 0.02 * self._below[-1])
        is_skewed = upper > (1.5 if low <= self.high / 100 else 3) * lower
        return self.is_never_negative and bool(is_piled or is_skewed or low > lower)

    @lazy
    def reach(self) -> tuple[float, float]:
        """As far outside the training range as a sensible row may lie."""
        width = self.high - self.low
        return max(self.low - width, self.low / 3 if self.is_amount else -np.inf), self.high + width

    @lazy
    def extremes(self) -> tuple[float, float]:
        """As far out as a slip of the pen, or the next value of a long tail, may lie."""
        width, (low, high) = self.high - self.low, self.reach
        is_long = self.high - self.median > 3 * (self.quantile(0.9) - self.quantile(0.1))
        return low if self.is_amount else low - 4 * width, high + (99 if is_long else 4) * width

    @lazy
    def guard(self) -> float:
        """A round number that is positive, and below the positive values."""
        least = self.values.item(self.values.searchsorted(0.0, "right"))
        return roundest(least / 3, least)

    @lazy
    def inner(self) -> tuple[float, float]:
        """The range of a knot that leaves enough rows on either side."""
        share = min(self.fewest / self._below[-1], 0.5)
        ends = np.clip([self.quantile(share), self.quantile(1 - share)], *self.values[[1, -2]])
        return ends.item(0), max(min(ends.item(1), self.last_knot), ends.item(0))

    @lazy
    def last_knot(self) -> float:
        """A bend or a step among the latest dates would rest on few, and set the whole future."""
        first, last = self.column.low or 0.0, self.column.high or 0.0
        return first + TRENDS.last_knot * (last - first) if self.is_date else math.inf

    @property
    def is_date(self) -> bool:
        return self.column.kind == "date"

    @lazy
    def middle(self) -> tuple[float, float]:
        return self.quantile(0.15), self.quantile(0.85)

    @property
    def _at_breaks(self) -> Any:
        return (self.values.searchsorted(self.breaks) - 1).clip(0, len(self.values) - 2)

    @lazy
    def can_cut(self) -> Any:
        """Whether a threshold may follow each value but the last."""
        below = self._below[:-1]
        is_early = self.values[:-1] <= self.last_knot
        is_early[self._at_breaks] = True
        if self.is_field and len(is_early):  # a test names one better
            is_early[[0, -1]] = False
        return (np.minimum(below, self._below[-1] - below) >= self.fewest) & is_early

    @lazy
    def edges(self) -> Any:
        """The place of the last value in each bin but the last."""
        if self.column.kind == "category" or self.is_field or len(self.values) <= _MOST_BINS:
            return np.arange(len(self.values) - 1)
        middles = (self._below[:-2] + self._below[1:-1]) / 2
        return np.union1d(middles.searchsorted(_LEVELS * self._below[-1]), self._at_breaks)

    @lazy
    def cuts(self) -> list[int]:
        """The edges at which a threshold is tried."""
        return self.edges[self.can_cut[self.edges]].tolist() if self.is_number else []

    def count_below(self, threshold: float, side: int) -> int:
        """How many of the values a threshold cuts off at the low end."""
        return int(self.values.searchsorted(threshold, "right" if side > 0 else "left"))

    def threshold(self, first: int, last: int, side: int) -> float:
        """The roundest one that cuts after any of the values in these places."""
        cut = roundest_cut(self.values, first, last, side)
        return float(side * math.floor(side * cut)) if self.is_field else cut

    @lazy
    def knots(self) -> list[float]:
        """The values at which a hinge is tried."""
        places = [place for place in self.cuts if place and self.values[place] <= self.last_knot]
        return self.values[places[:: math.ceil(len(places) / _MOST_KNOTS) or 1]].tolist()

    @lazy
    def labels(self) -> list[float]:
        """The values that may be tested for, as labels or as the codes of a few."""
        are_codes = len(self.values) <= ROWS.few_values and not (self.values % 1).any()
        if self.is_date or not (self.column.kind == "category" or are_codes or self.is_field):
            return []
        rest = self._below[-1] + self.missing - self.masses
        is_named = self.values >= 0 if self.column.levels else True  # not the pooled rare ones
        return self.values[(np.minimum(self.masses, rest) >= self.fewest) & is_named].tolist()

    def bins(self, edges: Any, low: float = -np.inf, high: float = np.inf) -> tuple[Any, Array]:
        """Each row's bin, and the mean in each of the values clipped to a range.

        The bins end at the values in those places, and a last one is for missing values.
        """
        of_value, values = (
            edges.searchsorted(np.arange(len(self.values))),
            self.values.clip(low, high),
        )
        shares = self.masses / np.bincount(of_value, self.masses)[of_value]
        first, last = np.append(0, edges + 1), np.append(edges, -1)
        means = np.bincount(of_value, shares * values).clip(values[first], values[last])
        return np.append(of_value, len(edges) + 1)[self.cells], np.append(means, np.nan)
