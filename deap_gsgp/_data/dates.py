"""What a table's dates support: one axis of time, and the fields of each one's calendar."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._core.calendar import YEAR, field_of
from .._core.columns import Column
from .._core.graph import Node, apply, variable
from .._core.primitives import FILL, Array
from .._engine.evaluation import evaluate

# In days: the widest usual gap between dates, and the least span, with which a field can show.
_NEEDS = {
    "minute_of_day": (0.04, 2.0),
    "hour": (25.0, 2.0),
    "weekday": (25.0, 13.0),
    "day_of_month": (25.0, 58.0),
    "month": (200.0, 1.25 * YEAR),
    "season": (25.0, 1.25 * YEAR),
}
_FEWEST_DATES = 3


class DateColumn(NamedTuple):
    """It has so many distinct dates, from `first` to `last`, typically `spacing` apart."""

    place: int
    days: Node
    first: float
    last: float
    spacing: float
    n_dates: int
    fields: dict[str, Node]

    @property
    def end(self) -> float:
        """Where the future begins: between two dates, so that no rounding moves one across."""
        return self.last + self.spacing / 2

    @property
    def span(self) -> float:
        return self.last - self.first + self.spacing


def date_columns(columns: Sequence[Column], rows: Array) -> list[DateColumn]:
    """The first is the axis of time: that which reaches furthest, as a sale does beside a birth."""
    found = []
    for place, column in enumerate(columns):
        days = np.unique(rows[place][np.isfinite(rows[place])]) if column.kind == "date" else ()
        if len(days) >= _FEWEST_DATES:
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
            found.append(DateColumn(place, x, first, last, float(spacing), len(days), fields))
    return sorted(found, key=lambda date: -date.last)
