"""Keep from the searches what would mislead them about later dates, or about new groups."""

import warnings
from collections.abc import Container, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ..._core.columns import date_text, only
from ..._data.dates import DateColumn, bulk_of
from ..._data.rows import Rows
from ..._data.training import TrainingData

_LINEAR = 0.999  # a correlation
_FEWEST_STEPS = 3


def _at_median(place: int, low: float, high: float, median: float, rows: Rows) -> Rows:
    columns = rows.columns.copy()
    columns[place, (columns[place] < low) | (columns[place] > high)] = median
    return rows._replace(columns=columns)


def without_stray_dates(data: TrainingData) -> TrainingData:
    """A mistyped year, or a placeholder, would set the scale of the whole trend."""
    times = {date.place for date in data.dates}
    for place in [at for at, column in enumerate(data.table.columns) if column.kind == "date"]:
        columns = list(data.table.columns)
        column, (low, high) = columns[place], bulk_of(columns[place], data.pool.columns[place])
        strays = [x for x in (column.low or 0.0, column.high or 0.0) if not low <= x <= high]
        if strays and place in times:
            warnings.warn(
                f"Column {column.name!r} has a few dates far from the rest, such as "
                f"{date_text(strays[0])}; in training they count as its median.",
                stacklevel=2,
            )
            columns[place] = replace(column, low=low, high=high)
            data = data.with_columns(
                columns, partial(_at_median, place, low, high, column.fill or 0.0)
            )
        elif strays and place not in data.constraints.directions:
            warnings.warn(
                f"Column {column.name!r} has {date_text(strays[0])} or the like on many rows, far "
                "from its other dates, so it is read as a number, with no calendar or forecast. "
                "If that stands for no date, leave those cells empty.",
                stacklevel=2,
            )
    return data


@np.errstate(all="ignore")
def _counters(data: TrainingData, time: DateColumn) -> Iterator[int]:
    """The numbers that only count the time, as a row's number or a year does."""
    rows = data.rows.columns[:, np.isfinite(data.rows.columns[time.place])]
    days = rows[time.place]
    for place in (at for at, x in enumerate(data.table.columns) if x.kind == "number"):
        likeness = np.corrcoef(days, rows[place])[0, 1]
        if likeness**2 > 0.5:
            values = np.sign(likeness) * rows[place]
            steps = np.diff(values[np.lexsort([values, days])])
            is_count = steps.max() == 1 and np.count_nonzero(steps) >= _FEWEST_STEPS - 1
            if steps.min() >= 0 and (is_count or abs(likeness) > _LINEAR):
                yield place


def _nested(data: TrainingData) -> Iterator[int]:
    """The columns whose labels each lie within one group."""
    columns, groups = data.pool.columns, data.pool.groups
    for place in (at for at, x in enumerate(data.table.columns) if len(x.levels) > 1):
        is_known = columns[place] >= 0
        codes = columns[place, is_known]
        if len(np.unique(codes + 1j * groups[is_known])) == len(np.unique(codes)):
            yield place


def without_proxies(data: TrainingData, needed: Container[int]) -> TrainingData:
    """Less the columns that only repeat the time or the groups, unless they are `needed`."""
    columns, reasons = data.table.columns, dict[int, str]()
    for time in data.dates[:1]:
        why = f"it only counts the time, which {time.column.name!r} gives"
        reasons |= dict.fromkeys(_counters(data, time), why)
    if data.pool.groups is not None:
        reasons |= dict.fromkeys(_nested(data), "new groups will not have its labels")
    reasons = {place: why for place, why in reasons.items() if place not in needed}
    kept = {at for at, column in enumerate(columns) if column.kind != "unused"} - reasons.keys()
    if not (reasons and kept):
        return data
    for place, why in reasons.items():
        warnings.warn(f"Column {columns[place].name!r} is left out: {why}.", stacklevel=2)
    return data.with_columns(only(columns, kept))
