"""Tables with missing values, categories and dates, as the numbers that a formula reads."""

import re
import warnings
from collections.abc import Sequence
from datetime import timezone
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from .._core.columns import (
    COMMON_LABELS,
    OTHER_LEVEL,
    SEVERAL_ZONES,
    Column,
    level_label,
    zone_named,
)
from .._core.graph import Node, apply, variable
from .._core.primitives import EQUAL, FILL, MISSING, Array
from .arrays import as_matrix, check_no_infinity, check_shape, is_surely_finite
from .frames import find_columns

NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")
DURATIONS = ("timedelta64", "timedelta")
DATES = ("datetime64", "datetime", "date")
_DAY = pd.Timedelta(days=1).as_unit("us")  # in nanoseconds, far dates would overflow
_NAMED_LABELS = 5
_PADDED = re.compile(r"[0-9]+\.[0-9]*[1-9]0+")


class UnseenValueWarning(UserWarning):
    """A column has a missing value or a label that it never had in training."""


class UnseenLabelWarning(UnseenValueWarning):
    pass


def factorized(values: pd.Series) -> tuple[Any, list[str]]:
    """Each value's place among the labels, or −1 for a missing one."""
    codes, distinct = pd.factorize(values)
    # As a Python float, a float32's 0.1 would have 17 digits.
    listed = np.asarray(distinct)
    return codes, list(map(level_label, listed if listed.dtype.kind == "f" else distinct))


def _zone_name(zone: Any) -> str | None:
    if zone is None or str(zone) == "UTC":
        return None
    # zoneinfo and pytz name their zones, and dateutil only its files.
    file = getattr(zone, "_filename", "").rpartition("zoneinfo/")[2]
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None) or file:
        return SEVERAL_ZONES if name.startswith("/") else name
    if (offset := zone.utcoffset(None)) is None:
        return SEVERAL_ZONES
    return str(timezone(offset)).removeprefix("UTC") or None


def zone_of(values: pd.Series) -> str | None:
    if values.dtype != object:
        return _zone_name(values.dt.tz)
    names = {_zone_name(getattr(each, "tzinfo", None)) for each in values.dropna()}
    return names.pop() if len(names) == 1 else SEVERAL_ZONES


def _localized(times: pd.Series, column: Column) -> pd.Series:
    if column.zone == SEVERAL_ZONES:
        raise ValueError(
            f"Column {column.name!r} had several time zones in training, so its times need one "
            f"too, which '{times.iloc[0]}' lacks."
        )
    zone, is_summer = zone_named(column.zone or "+00:00"), np.zeros(len(times), bool)
    now, eve = (each.dt.tz_localize(zone, is_summer, "NaT") for each in (times, times - _DAY))
    return now.fillna(eve + _DAY)  # the hour that the clocks skip


def _days(values: pd.Series, column: Column) -> Array:
    # The cache loops over the dates, which crashes pandas 2 on zoned ones from before 1677.
    instants = pd.to_datetime(values, utc=True, cache=False).dt.as_unit("us").reset_index(drop=True)
    if column.zone and not isinstance(values.dtype, pd.DatetimeTZDtype):
        is_bare = instants.notna().to_numpy()
        if values.dtype == object:
            is_bare = is_bare & [getattr(each, "tzinfo", None) is None for each in values]
        if is_bare.any():
            local = _localized(instants[is_bare].dt.tz_localize(None), column)
            instants[is_bare] = local.dt.tz_convert("UTC")
    days = (instants - pd.Timestamp(0, tz="UTC").as_unit("us")) / _DAY
    return days.to_numpy(np.float64, na_value=np.nan)


def as_numbers(values: pd.Series, column: Column) -> Array:
    """A column that is no category, with NaN for missing values. A duration is its seconds."""
    name, kind = column.name, column.kind
    if values.isna().all():
        return np.full(len(values), np.nan)
    found = types.infer_dtype(values)
    if column.is_duration and found in DURATIONS:
        values = pd.to_timedelta(values).dt.total_seconds()
    elif found not in (DATES if kind == "date" else (*NUMBERS, "boolean")):
        places, labels = factorized(values)
        truths = np.array([*map(column.code_of, labels), np.nan])[places]
        if not (is_odd := truths == OTHER_LEVEL).any():
            return truths
        odd = next((x for x in values[is_odd] if isinstance(x, str)), values[is_odd].iloc[0])
        raise ValueError(f"Column {name!r} held {kind}s in training, but now holds {odd!r}.")
    if kind == "date":
        return _days(values, column)
    numbers = values.to_numpy(np.float64, na_value=np.nan)
    if np.isinf(numbers).any():
        raise ValueError(f"Column {name!r} holds infinity in row {np.isinf(numbers).argmax()}.")
    return numbers


def _warn(column: Column, what: str, remedy: str, kind: type[Warning] = UnseenValueWarning) -> None:
    warnings.warn(f"Column {column.name!r} has {what}; {remedy}.", kind, stacklevel=2)


def treatment_of_unseen(column: Column) -> tuple[str, str]:
    """What to call a label that has no level, and what the model does with one."""
    if column.shares and len(column.levels) <= COMMON_LABELS:
        return "unseen", "the known labels' average stands in"
    return "rare or unseen", "the rare labels' average stands in"


def _encode_labels(values: pd.Series, column: Column) -> Array:
    places, labels = factorized(values)
    codes = dict(zip(labels, map(column.code_of, labels), strict=True))
    if column.shares and (unseen := [x for x, code in codes.items() if code == OTHER_LEVEL]):
        named = ", ".join(repr(label[:60]) for label in unseen[:_NAMED_LABELS])
        more = f" and {len(unseen) - _NAMED_LABELS:,} more" * (len(unseen) > _NAMED_LABELS)
        how, remedy = treatment_of_unseen(column)
        _warn(column, f"the {how} label(s) {named}{more}", remedy, UnseenLabelWarning)
    # As text, 3.10 may be the version after 3.9.
    padded = (x for x in filter(_PADDED.fullmatch, labels) if codes[x] >= 0)
    padded = (label for label in padded if label not in column.levels)
    if (label := next(padded, None)) and types.infer_dtype(values.dropna().to_numpy()) == "string":
        _warn(column, f"the label {label!r}", f"it counts as {column.levels[int(codes[label])]!r}")
    return np.array([*map(codes.get, labels), np.nan])[places]


def _encode(values: pd.Series, column: Column) -> Array:
    numbers = _encode_labels(values, column) if column.levels else as_numbers(values, column)
    missing = np.isnan(numbers)
    # Nothing tells which clock the times in training were read from.
    if column.kind == "date" and not (column.zone or missing.all()) and zone_of(values):
        remedy = "they are converted to UTC, so remove the zone if training was in local time"
        _warn(column, "a time zone, but had none or UTC in training", remedy)
    if column.had_missing or column.is_required or not missing.any():
        return numbers
    remedy = "each counts as an unseen label" if column.levels else "its training median stands in"
    _warn(column, f"{missing.sum()} missing value(s) but had none in training", remedy)
    return numbers if column.levels else np.where(missing, column.fill, numbers)  # type: ignore[arg-type]


def encode(X: Any, columns: Sequence[Column], out: Array | None = None) -> Array:
    """A pandas frame or an array as float64 of shape (columns, rows). Unused columns are not read.

    A missing value stays NaN where the formula handles it, among labels, or if nothing fills it.
    Any `out` holds zeros, and is filled a column at a time.
    """
    if out is None and not isinstance(X, pd.DataFrame):
        kinds = {column.kind for column in columns}
        is_numeric = isinstance(X, np.ndarray) and X.dtype.kind in "biuf"
        is_whole = kinds == {"number"} or is_numeric or not columns[0].is_named
        if is_whole and kinds <= {"number", "unused"}:
            X = np.require(as_matrix(X), np.float64, "A")
            if X.shape[1] == len(columns) and is_surely_finite(X):
                return X.T
            check_no_infinity(X)
    elif not len(X):
        check_shape(X.shape)
    encoded = np.zeros((len(columns), len(X))) if out is None else out
    for place, values in find_columns(X, columns).items():
        encoded[place] = _encode(values, columns[place])
    return encoded


def unfilled(encoded: Array, columns: Sequence[Column]) -> dict[str, Any]:
    """Which rows lack a value that nothing stands in for, by the name of each column with any."""
    found = {x.name: np.isnan(encoded[at]) for at, x in enumerate(columns) if x.is_required}
    return {name: missing for name, missing in found.items() if missing.any()}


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
            features += [apply(EQUAL, raw, code) for code in column.common_codes[first:]]
        elif column.kind != "unused":
            features.append(apply(FILL, raw, column.fill or 0.0) if column.had_missing else raw)
        if column.had_missing:
            features.append(apply(MISSING, raw))
    return features
