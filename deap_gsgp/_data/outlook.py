"""What a baseline knows of the time after the last date, for the formulas that have no baseline."""

from typing import NamedTuple

import numpy as np

from .._core.calendar import YEAR
from .._core.graph import Node
from .._core.primitives import Array
from .._engine.evaluation import evaluate
from .._settings import TRENDS
from .dates import DateColumn
from .rows import Rows

_GUARD = 0.1


class Outlook(NamedTuple):
    """A trend that wanders, and a forecast of it. The `baseline` adds to the target, or multiplies.

    A short formula has no room for each turn of such a trend, and its last piece would go anywhere.
    """

    time: DateColumn
    baseline: Node
    multiplies: bool

    def recency(self, rows: Rows) -> Array:
        """Factors on the weights, by which late rows count for more."""
        (days,) = evaluate([self.time.days], rows.columns)
        return np.exp((days - self.time.last) / (TRENDS.recency * self.time.span))

    def _shift(self) -> float:
        """By whole years, weeks or days, so that the other columns stay in season."""
        time, wanted = self.time, TRENDS.outlook * self.time.span
        if "month" in time.fields:
            wanted = max(round(wanted / YEAR), 1) * YEAR + 2 * (time.spacing > 7)
        unit = 7.0 if "weekday" in time.fields else 1.0 if wanted > 1 else time.spacing
        return max(round(wanted / unit), 1) * unit

    def extended(self, rows: Rows) -> Rows:
        """Weighed by `recency`, and with the latest rows once more, moved on with the forecast."""
        time, shift = self.time, self._shift()
        rows = rows._replace(weights=rows.weights * self.recency(rows))
        late = rows.take(np.flatnonzero(rows.columns[time.place] > time.end - shift))
        if not late.size:
            return rows
        (before,) = evaluate([self.baseline], late.columns)
        late.columns[time.place] += shift
        (after,), least = evaluate([self.baseline], late.columns), rows.target.min()
        target = late.target + after - before
        if self.multiplies:  # a zero where next to nothing was expected is no ratio
            guard = _GUARD * np.exp(after) * (least == 0)
            target = np.exp(after) * (late.target + guard) / (np.exp(before) + guard)
        target = np.maximum(target, least / 2) if least >= 0 else target
        weights = late.weights * (TRENDS.outlook_weight * rows.weights.sum() / late.weights.sum())
        return Rows.joined([rows, late._replace(target=target, weights=weights)])
