"""What a table's dates support: one axis of time, and the fields of each one's calendar."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._core.calendar import YEAR, field_of
from .._core.columns import Column
from .._core.graph import Node, apply, variable
from .._core.primitives import FILL, SUB, Array
from .._engine.evaluation import evaluate

# In days: the widest usual gap between dates, and the least span, with which a field can show.
_NEEDS = {
    "minute_of_day": (0.04, 2.0),
    "hour": (25.0, 2.0),
    "weekday": (25.0, 13.0),
    "day_of_month": (25.0, 58.0),
    "month": (200.0, 1.25 * YEAR),
    "season": (25.0, 2 * YEAR - 2),
}
# For a trend at all, and for a column to be preferred as the time.
_FEWEST_DATES, AMPLE_DATES = 3, 8
# Strays are at most that share of the dates, and lie over that share of the others' span away.
_STRAYS, _FAR = 0.01, 0.25


class DateColumn(NamedTuple):
    """It has so many distinct dates, from `first` to `last`, typically `spacing` apart."""

    place: int
    days: Node
    first: float
    last: float
    spacing: float
    n_dates: int
    #: Those that vary, and that the dates' span and spacing support.
    fields: dict[str, Node]
    column: Column

    def field(self, kind: str) -> Node:
        return field_of(kind, self.place, self.column)

    def age_at(self, time: "DateColumn") -> Node:
        return apply(SUB, time.days, self.days)

    @property
    def end(self) -> float:
        """Where the future begins: between two dates, so that no rounding moves one across."""
        return self.last + self.spacing / 2

    @property
    def span(self) -> float:
        return self.last - self.first + self.spacing


def _ends(days: Array, column: Column) -> tuple[float, float]:
    """The first and the last of some ascending dates, but for a few far from the rest."""
    low, high = column.low or 0.0, column.high or 0.0
    if not (few := int(_STRAYS * len(days))):
        return low, high
    days = np.hstack([low, days, high])  # a sample may lack them
    gaps = np.flatnonzero(np.diff(days) > _FAR * (days[-few - 2] - days[few + 1]))
    early, late = gaps[gaps <= few], gaps[gaps >= len(days) - 2 - few]
    return days.item(early.max(initial=-1) + 1), days.item(late.min(initial=len(days) - 1))


def bulk_of(column: Column, values: Array) -> tuple[float, float]:
    return _ends(np.unique(values[np.isfinite(values)]), column)


def _has_placeholders(column: Column, values: Array, days: Any) -> bool:
    low, high = _ends(days, column)
    return bool(np.mean((values < low) | (values > high)) > _STRAYS)


def date_columns(columns: Sequence[Column], rows: Array) -> list[DateColumn]:
    """The first is the time: that of the shortest span, as a sale's is beside a birth or an expiry.

    A column in which many rows have a placeholder, such as 1900-01-01, is just a number.
    """
    found = []
    for place, column in enumerate(columns):
        days = np.unique(rows[place][np.isfinite(rows[place])]) if column.kind == "date" else ()
        if len(days) >= _FEWEST_DATES and not _has_placeholders(column, rows[place], days):
            first, last, spacing = column.low or 0.0, column.high or 0.0, np.median(np.diff(days))
            kinds = [
                x for x, (gap, span) in _NEEDS.items() if spacing < gap and last - first >= span
            ]
            nodes = [field_of(kind, place, column) for kind in kinds]
            values = evaluate(nodes, np.broadcast_to(days, (place + 1, len(days)))) if nodes else ()
            # A change of the clocks alone gives daily times in UTC two hours.
            fields = {
                kind: node
                for kind, node, own in zip(kinds, nodes, values, strict=True)
                if len(np.unique(own)) > 1 + (kind == "hour" and spacing > 0.9)
            }
            x = variable(place)
            x = apply(FILL, x, column.fill or 0.0) if column.had_missing else x
            found.append(
                DateColumn(place, x, first, last, float(spacing), len(days), fields, column)
            )
    return sorted(found, key=lambda date: (date.n_dates < AMPLE_DATES, date.span))
