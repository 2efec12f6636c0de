"""The user's values as a spreadsheet's cells."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import pandas as pd

from .._core.columns import Column, level_label
from .._data.arrays import column_names
from .._data.encoding import as_numbers

# A spreadsheet's number for 1970-01-01.
UNIX_EPOCH = 25569


def typical_row(columns: Sequence[Column]) -> list[Sequence[Any]]:
    return [[_typical(column) for column in columns]]


def _typical(column: Column) -> Any:
    if column.kind in ("category", "unused"):
        return next(iter(column.levels), None)
    if column.kind == "boolean":
        return bool(column.fill)
    if column.fill is not None:
        return column.fill + UNIX_EPOCH if column.kind == "date" else column.fill
    return 1.0 if column.low is None or column.high is None else column.low / 2 + column.high / 2


def raw_rows(X: Any, columns: Sequence[Column]) -> list[Sequence[Any]]:
    """The rows of X; its columns are taken by name if it has them all, else in order."""
    table, wanted = pd.DataFrame(X), [column.name for column in columns]
    given = set(column_names(X) or ())
    absent = [name for name in wanted if name not in given]
    if not absent:
        table = table[wanted]
    elif len(absent) < len(wanted):
        raise ValueError(f"X lacks the column {absent[0]!r}.")
    if table.shape[1] != len(columns) or table.empty:
        raise ValueError(f"X must have the shape (rows, {len(columns)}), not {table.shape}.")
    cells = (_cells(table.iloc[:, place], column) for place, column in enumerate(columns))
    return list(zip(*cells, strict=True))


def _cells(values: pd.Series, column: Column) -> list[Any]:
    if column.kind == "date":
        since = pd.to_datetime(values, utc=True).dt.as_unit("us") - pd.Timestamp("1970", tz="UTC")
        values = since / pd.Timedelta(days=1) + UNIX_EPOCH
    elif column.truths and not column.levels:
        values = pd.Series(as_numbers(values, column))
        values = values.replace({0: False, 1: True}) if column.kind == "boolean" else values
    elif column.kind == "number":
        values = values.astype(float)

    def cell(value: Any) -> Any:
        return value if isinstance(value, Real) and not column.levels else level_label(value)

    return [None if pd.isna(value) else cell(value) for value in values]


def write_value(sheet: Any, row: int, place: int, value: Any) -> None:
    """Text stays text: `write` would make formulas of =..., and XlsxWriter copies <r>... as XML."""
    if not isinstance(value, str):
        sheet.write(row, place, value)
    elif value.startswith("<r>"):
        sheet.write_rich_string(row, place, value[:1], value[1:2], value[2:])
    else:
        sheet.write_string(row, place, value)
