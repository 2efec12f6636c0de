"""The raw columns that a model reads, and how their values become numbers."""

from dataclasses import dataclass
from typing import Literal

# The code of a category that has no level of its own: a rare one, or one unseen in training.
OTHER_LEVEL = -1.0


def level_label(value: object) -> str:
    """3 and 3.0 are one category, since a gap turns a column of integers into floats."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


@dataclass(frozen=True)
class Column:
    """One of the user's columns.

    A formula sees a number as it is, a date as days since 1970-01-01, a category as its place in
    `levels` or else OTHER_LEVEL, and a missing value as NaN. It never reads an unused column.

    `low` and `high` are the training range of a number or date. `fill`, the training median,
    stands in for a missing value; it is None where the model was fitted on an array, and so takes
    no missing values. Where `had_missing` is set the formula itself handles them.
    """

    name: str
    kind: Literal["number", "date", "category", "unused"] = "number"
    low: float | None = None
    high: float | None = None
    fill: float | None = None
    had_missing: bool = False
    levels: tuple[str, ...] = ()
