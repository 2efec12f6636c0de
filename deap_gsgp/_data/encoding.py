"""DataFrames with gaps, categories and dates, as the numbers that a formula reads."""

import warnings
from collections.abc import Sequence
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from .._core.columns import OTHER_LEVEL, Column, level_label
from .._core.graph import Node, apply, variable
from .._core.primitives import EQUAL, FILL, MISSING, Array
from .arrays import check_shape, column_names

MAX_LEVELS = 100
_FEW_LEVELS = 10  # this many labels are never taken for an identifier
_NUMERIC = ("integer", "floating", "mixed-integer-float", "decimal", "empty")
_DATES = ("datetime64", "datetime", "date")
_DAY = pd.Timedelta(days=1).as_unit("us")  # in nanoseconds, far dates would overflow


class UnseenGapWarning(UserWarning):
    """A column has a gap that it never had in training."""


def names_for(X: Any, count: int) -> Sequence[str]:
    """Text labels as they are; else x and the column's number, which is its label if it has one."""
    labels = list(getattr(X, "columns", ()))
    numbered = len(set(labels)) == count and all(types.is_integer(label) for label in labels)
    return column_names(X) or [f"x{number}" for number in (labels if numbered else range(count))]


def check_order(frame: pd.DataFrame, columns: Sequence[Column]) -> None:
    """scikit-learn compares only labels that are text, and would let shuffled numbers through."""
    given, wanted = list(names_for(frame, frame.shape[1])), [column.name for column in columns]
    if given != wanted and set(given) == set(wanted):
        raise ValueError("X has the columns of the training data in another order.")


def _labels(values: pd.Series) -> tuple[Any, list[str]]:
    codes, distinct = pd.factorize(values)
    return codes, [level_label(value) for value in distinct]


def _is_boolean(values: pd.Series) -> bool:
    words = (str(value).strip().lower() for value in values.dropna())
    return values.dtype.kind == "b" or all(word in ("true", "false") for word in words)


def _kind(values: pd.Series, name: str) -> Any:
    found = types.infer_dtype(values, skipna=True)
    if found in _NUMERIC:
        return "number"
    if _is_boolean(values):
        return "boolean"
    if found in _DATES:
        return "date"
    if found in ("string", "categorical"):
        return "category"
    present = values.dropna()
    text = [value for value in present if isinstance(value, str)]
    if text and any(isinstance(value, Number) for value in present):
        raise ValueError(f"Column {name!r} mixes numbers with text such as {text[0]!r}.")
    raise TypeError(f"Column {name!r} holds {found} values, not numbers, text or dates.")


def _decoded(values: pd.Series, column: Column, other: float) -> Array:
    """Each value's place in the levels, or else the truth that it spells, or else `other`."""
    (codes, labels), truths = _labels(values), column.truths
    places = {level: place for place, level in enumerate(column.levels)}
    found = [places.get(label, truths.get(label.strip().lower(), other)) for label in labels]
    return np.array([*found, np.nan])[codes]  # a missing value has the code -1


def as_numbers(values: pd.Series, column: Column) -> Array:
    """A column that is no category, with NaN for its gaps."""
    name, kind = column.name, column.kind
    if values.isna().all():
        return np.full(len(values), np.nan)
    if types.infer_dtype(values) not in (_DATES if kind == "date" else (*_NUMERIC, "boolean")):
        truths = _decoded(values, column, np.inf)
        if not (is_odd := np.isinf(truths)).any():
            return truths
        odd = next((x for x in values[is_odd] if isinstance(x, str)), values[is_odd].iloc[0])
        raise ValueError(f"Column {name!r} held {kind}s in training, but now holds {odd!r}.")
    if kind == "date":
        instants = pd.to_datetime(values, utc=True).dt.as_unit("us")
        values = (instants - pd.Timestamp(0, tz="UTC").as_unit("us")) / _DAY
    numbers = values.to_numpy(np.float64, na_value=np.nan)
    if np.isinf(numbers).any():
        raise ValueError(f"Column {name!r} holds infinity in row {np.isinf(numbers).argmax()}.")
    return numbers


def _left_out(name: str, why: str) -> Column:
    warnings.warn(f"Column {name!r} is left out: {why}.", stacklevel=2)
    return Column(name, "unused")


def _describe_category(values: pd.Series, name: str) -> Column:
    codes, labels = _labels(values)
    counts = pd.Series(np.bincount(codes[codes >= 0]), labels).groupby(level=0).sum()
    if len(counts) > max(_FEW_LEVELS, counts.sum() / 2):
        return _left_out(name, f"with {len(counts):,} different labels it looks like an identifier")
    numeric = pd.to_numeric(counts.index, errors="coerce").notna().mean()
    if len(counts) > _FEW_LEVELS and numeric > 0.5 and values.dtype != "category":
        warnings.warn(f"Column {name!r} holds numbers as text; it is a category.", stacklevel=2)
    if len(counts) > MAX_LEVELS:
        warnings.warn(
            f"Column {name!r} has {len(counts):,} categories; all but the {MAX_LEVELS} most "
            "common are pooled.",
            stacklevel=2,
        )
    levels = tuple(sorted(counts.nlargest(MAX_LEVELS).index))
    return Column(name, "category", had_missing=bool((codes < 0).any()), levels=levels)


def _describe(values: pd.Series, name: str, is_category: bool) -> Column:
    if values.isna().all():
        return _left_out(name, "it is empty")
    kind = _kind(values, name)
    if kind == "category" or (is_category and kind == "boolean"):
        return _describe_category(values, name)
    numbers = as_numbers(values, Column(name, kind))
    present = numbers[~np.isnan(numbers)]
    low, middle, high = np.quantile(present, [0, 0.5, 1], method="lower").tolist()
    return Column(name, kind, low, high, middle, had_missing=len(present) < len(numbers))


def describe_frame(frame: pd.DataFrame, earlier: Sequence[Column] = ()) -> tuple[Column, ...]:
    """Booleans stay labels where an `earlier` fit, from a file of format 1, took them for such."""
    check_shape(frame.shape)
    names = names_for(frame, frame.shape[1])
    labelled = {column.name for column in earlier if column.levels}
    columns = tuple(_describe(frame.iloc[:, j], x, x in labelled) for j, x in enumerate(names))
    if all(column.kind == "unused" for column in columns):
        raise ValueError("Every column is empty or an identifier: there is nothing to fit on.")
    return columns


def _encode(values: pd.Series, column: Column) -> Array | float:
    if column.kind == "unused":
        return 0.0
    is_label = column.kind == "category"
    numbers = _decoded(values, column, OTHER_LEVEL) if is_label else as_numbers(values, column)
    gaps = np.isnan(numbers)
    if column.had_missing or not gaps.any():
        return numbers
    if column.fill is None and not is_label:
        raise ValueError(f"Column {column.name!r} holds NaN in row {gaps.argmax()}.")
    remedy = "each counts as an unseen label" if is_label else "its training median stands in"
    count = f"Column {column.name!r} has {gaps.sum()} missing value(s)"
    warnings.warn(f"{count} but had none in training; {remedy}.", UnseenGapWarning, stacklevel=2)
    return numbers if column.fill is None else np.where(gaps, column.fill, numbers)


def encode_frame(frame: pd.DataFrame, columns: Sequence[Column]) -> Array:
    """The frame as float64 of shape (columns, rows)."""
    check_shape(frame.shape)
    encoded = np.empty(frame.shape[::-1])
    for place, column in enumerate(columns):
        encoded[place] = _encode(frame.iloc[:, place], column)
    return encoded


def is_plain(columns: Sequence[Column]) -> bool:
    return all(column.kind == "number" and not column.had_missing for column in columns)


def features_of(columns: Sequence[Column]) -> list[Node]:
    """Formulas over the raw columns that are finite on every row: the search's inputs."""
    features = []
    for place, column in enumerate(columns):
        raw = variable(place)
        if column.kind == "category":
            # Of two labels, one says it all.
            first = int(len(column.levels) == 2 and not column.had_missing)
            features += [apply(EQUAL, raw, code) for code in range(first, len(column.levels))]
        elif column.kind != "unused":
            features.append(apply(FILL, raw, column.fill or 0.0) if column.had_missing else raw)
        if column.had_missing:
            features.append(apply(MISSING, raw))
    return features
