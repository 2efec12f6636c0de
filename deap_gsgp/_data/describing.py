"""What each column of a training table is: its kind, range, median, labels and time zone."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from .._core.columns import COMMON_LABELS, Column, label_key
from .._engine.threads import map_ranges
from .arrays import as_matrix, check_no_infinity, check_shape, names_of, some_rows
from .encoding import DATES, DURATIONS, NUMBERS, as_numbers, factorized, zone_of
from .label_evidence import labels_matter

FEW_LEVELS = 10  # this many labels are never taken for an identifier
_ISO_DATE = r"[0-9]{4}-[0-9]{2}(-[0-9]{2}([ T].*)?)?$"
_TELLING_ROWS = 50_000
_MEDIAN_VALUES, _MEDIAN_ROWS = 200_000, 200  # the sample of a complete array, and its least


def _is_boolean(values: pd.Series) -> bool:
    words = (label_key(str(value)) for value in values.dropna())
    return values.dtype.kind == "b" or all(word in ("true", "false") for word in words)


def _kind(values: pd.Series, name: str) -> Any:
    found = types.infer_dtype(values, skipna=True)
    if found in NUMBERS + DURATIONS:
        return "number"
    if found in DATES:
        return "date"
    if _is_boolean(values):
        return "boolean"
    if found in ("string", "categorical"):
        return "category"
    present = values.dropna()
    text = [value for value in present if isinstance(value, str)]
    if text and any(isinstance(value, Number) for value in present):
        raise ValueError(f"Column {name!r} mixes numbers with text such as {text[0]!r}.")
    remedy = " Convert it with .dt.to_timestamp()." * (found == "period")
    raise TypeError(f"Column {name!r} holds {found} values, not numbers, text or dates.{remedy}")


def _left_out(name: str, why: str) -> Column:
    warnings.warn(f"Column {name!r} is left out: {why}.", stacklevel=2)
    return Column(name, "unused")


def _repeats_tell(frame: pd.DataFrame, target: Any, is_sample: bool, codes: Any) -> bool:
    """Whether rows with one label have like targets. A row that was entered twice counts once.

    Of very many labels, most rows must share theirs, which a sample of the rows cannot show.
    """
    if target is None:
        return False
    rows = np.flatnonzero(pd.Series(codes).duplicated(keep=False) & (codes >= 0))
    if codes.max() >= COMMON_LABELS and 2 * len(rows) < len(codes) and not is_sample:
        return False
    rows = rows[codes[rows] % (1 + len(rows) // _TELLING_ROWS) == 0]
    texts = frame.iloc[rows].astype(str).set_axis(range(frame.shape[1]), axis=1)
    rows = rows[~texts.assign(y=target[rows]).duplicated().to_numpy()]
    if not len(rows):
        return False
    y = target[rows]
    outcomes = (y[None] if y.dtype.kind == "f" else y == np.unique(y)[1:, None]).astype(float)
    return bool(len(outcomes)) and labels_matter(codes[rows], outcomes, np.ones(len(y)), len(y))


def _describe_category(values: pd.Series, name: str, tells: Callable[[Any], bool]) -> Column:
    codes, labels = factorized(values)
    counts = pd.Series(np.bincount(codes[codes >= 0]), labels).groupby(level=0).sum()
    is_thin = len(counts) > max(FEW_LEVELS, counts.sum() / 2)
    if len(counts) > FEW_LEVELS and counts.index[:FEW_LEVELS].str.match(_ISO_DATE).all():
        remedy = "for a calendar and a trend, convert it with pd.to_datetime"
        warnings.warn(f"Column {name!r} holds dates as text; {remedy}.", stacklevel=2)
    if is_thin and not tells(codes):
        return _left_out(name, f"with {len(counts):,} different labels it looks like an identifier")
    numeric = pd.to_numeric(counts.index, errors="coerce").notna().mean()
    if len(counts) > FEW_LEVELS and numeric > 0.5 and values.dtype != "category":
        warnings.warn(f"Column {name!r} holds numbers as text; it is a category.", stacklevel=2)
    common = counts.nlargest(COMMON_LABELS).index
    levels = *sorted(common), *sorted(counts.index.difference(common))
    return Column(name, "category", had_missing=bool((codes < 0).any()), levels=levels)


def _describe(values: pd.Series, name: str, is_category: bool = False, tells: Any = None) -> Column:
    if values.isna().all():
        return _left_out(name, "it is empty")
    kind = _kind(values, name)
    if kind == "category" or (is_category and kind == "boolean"):
        return _describe_category(values, name, tells)
    is_duration = types.infer_dtype(values, skipna=True) in DURATIONS
    zone = zone_of(values) if kind == "date" else None
    column = Column(name, kind, zone=zone, is_duration=is_duration)
    numbers = as_numbers(values, column)
    present = numbers[~np.isnan(numbers)]
    low, middle, high = np.quantile(present, [0, 0.5, 1], method="lower").tolist()
    return replace(column, low=low, high=high, fill=middle, had_missing=len(present) < len(numbers))


def _usable(columns: Sequence[Column]) -> tuple[Column, ...]:
    if all(column.kind == "unused" for column in columns):
        raise ValueError("Every column is empty or an identifier: there is nothing to fit on.")
    return tuple(columns)


def describe_frame(
    frame: pd.DataFrame, earlier: Sequence[Column] = (), target: Any = None, is_sample: bool = False
) -> tuple[Column, ...]:
    """The `target`, an array of floats or else of classes, can show that labels are no identifier.

    Booleans stay labels where an `earlier` fit, from a file of format 1, took them for such.
    """
    check_shape(frame.shape)
    labelled = {column.name: column for column in earlier if column.levels}
    tells, named = partial(_repeats_tell, frame, target, is_sample), enumerate(names_of(frame))
    columns = (_describe(frame.iloc[:, at], name, name in labelled, tells) for at, name in named)
    columns = (_as_before(column, labelled.get(column.name)) for column in columns)
    return _usable([replace(column, is_named=True) for column in columns])


def _as_before(column: Column, earlier: Column | None) -> Column:
    """A fit from a file of format 1 or 2 goes on with the common labels that it had."""
    is_pooled = earlier is not None and len(earlier.levels) == COMMON_LABELS and not earlier.shares
    return (
        replace(column, levels=earlier.levels)
        if earlier and is_pooled and column.levels
        else column
    )


def describe_array(X: Any, places: Any, n_jobs: int | None) -> tuple[Column, ...]:
    """Of all its rows, or of those at `places`."""
    matrix = as_matrix(X)
    rows = np.arange(len(matrix)) if places is None else places

    def ends(start: int, stop: int) -> list[Any]:
        block = matrix[slice(start, stop) if places is None else places[start:stop]]
        return [block.min(axis=0), block.max(axis=0)]

    extremes = np.array(map_ranges(ends, len(rows), n_jobs), np.float64)
    lows, highs = extremes.min(axis=(0, 1)), extremes.max(axis=(0, 1))
    chosen = some_rows(len(rows), max(_MEDIAN_VALUES // len(lows), _MEDIAN_ROWS))
    sample = np.sort(matrix[rows[chosen]].T.astype(float, "C"))
    medians = sample[:, (sample.shape[1] - 1) // 2]
    summaries = zip(lows.tolist(), highs.tolist(), medians.tolist(), strict=True)
    columns = [Column(f"x{place}", "number", *each) for place, each in enumerate(summaries)]
    if incomplete := np.flatnonzero(~(np.isfinite(lows) & np.isfinite(highs))).tolist():
        check_no_infinity(matrix)
    for place in incomplete:
        columns[place] = _describe(pd.Series(matrix[rows, place].astype(float)), f"x{place}")
    return _usable(columns)
