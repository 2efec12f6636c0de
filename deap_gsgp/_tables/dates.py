"""Dates as people write them. A column has one order of day, month and year."""

import datetime as dt
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from .options import DATE_ORDERS

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {"sept": 9} | {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), start=1)
    for spelling in (name, name[:3])
}
_TIME = re.compile(
    r"(?:T|,? +)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?([ap]m)?"
    r" ?(?:Z|UTC|GMT|([-+])(\d\d)(?::?(\d\d))?)?$",
    re.IGNORECASE | re.ASCII,
)
_NUMERIC = re.compile(r"(\d{4}|\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d?)", re.ASCII)
_YEAR_MONTH = re.compile(r"((?:19|20)\d\d)[-/](0[1-9]|1[0-2])|(0?[1-9]|1[0-2])/((?:19|20)\d\d)")
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY, _MONTH = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?", r"(?P<month>[a-z]{3,9})\.?"
_NAMED = [
    re.compile(pattern, re.IGNORECASE | re.ASCII)
    for pattern in (
        rf"{_WEEKDAY}{_DAY}[-/ ]?{_MONTH},?[-/ ]?(?P<year>\d{{4}}|\d\d)",
        rf"{_WEEKDAY}{_MONTH}[-/ ]{_DAY},?[-/ ](?P<year>\d{{4}}|\d\d)",
        rf"(?P<year>\d{{4}})[-/ ]{_MONTH}[-/ ]{_DAY}",
        rf"(?P<day>){_MONTH}[-/ ](?P<year>\d{{4}})",
    )
]
_ISO = r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,6})?)?)?"
_EPOCH = dt.date(1970, 1, 1)
_SECOND = 10**6
_DAY_LENGTH = 86_400 * _SECOND


class WrittenDate(NamedTuple):
    """A date taken apart. `order` is None where the text does not say which field is which."""

    fields: tuple[int, int, int]
    order: str | None
    microseconds: int = 0

    def day(self, order: str) -> int | None:
        """Days since 1970, or None if there is no such date."""
        return _day_number(self.fields, self.order or order)


@lru_cache(maxsize=2**14)
def _day_number(fields: tuple[int, int, int], order: str) -> int | None:
    year, month, day = (fields[order.index(letter)] for letter in "ymd")
    if year < 100:
        year += 2000 if year < 69 else 1900  # POSIX's rule for two-digit years.
    try:
        return (dt.date(year, month, day) - _EPOCH).days
    except ValueError:
        return None


def take_apart(text: str) -> WrittenDate | None:
    """The parts of a date with an optional time, or None for any other text."""
    time = _TIME.search(text) if ":" in text else None
    if time is None:
        return _calendar_date(text)
    date, microseconds = _calendar_date(text[: time.start()]), _time_of_day(time.groups(""))
    if date is None or microseconds is None:
        return None
    return WrittenDate(date.fields, date.order, microseconds)


@lru_cache(maxsize=2**14)
def _calendar_date(text: str) -> WrittenDate | None:
    if match := _NUMERIC.fullmatch(text):
        first, separator, second, third = match.groups()
        fields = int(first), int(second), int(third)
        if len(first) == 4:
            return WrittenDate(fields, "ymd") if len(third) <= 2 else None
        if len(third) == 4:
            return WrittenDate(fields, None)
        # Short ones may be a version such as 1.2.10, a time such as 18.00.00 or a code.
        is_version = len(third) == 1 or (separator == "." and len(first + second) < 4)
        is_possible = any(_day_number(fields, order) is not None for order in DATE_ORDERS)
        return WrittenDate(fields, None) if is_possible and not is_version else None
    if match := _YEAR_MONTH.fullmatch(text):
        return WrittenDate((int(match[1] or match[4]), int(match[2] or match[3]), 1), "ymd")
    for pattern in _NAMED:
        if (match := pattern.fullmatch(text)) and match["month"].lower() in _MONTHS:
            month = _MONTHS[match["month"].lower()]
            return WrittenDate((int(match["year"]), month, int(match["day"] or 1)), "ymd")
    return None


@lru_cache(maxsize=2**14)
def _time_of_day(parts: tuple[str, ...]) -> int | None:
    """Microseconds since midnight, in UTC where the time has an offset."""
    hours, minutes, seconds, fraction, half, sign, zone_hours, zone_minutes = parts
    hour, minute, second = int(hours), int(minutes), int(seconds or 0)
    if hour > (12 if half else 24) or minute > 59 or second > 60:
        return None
    if half:
        hour = hour % 12 + 12 * (half.lower() == "pm")
    offset = (int(zone_hours or 0) * 60 + int(zone_minutes or 0)) * (-1 if sign == "-" else 1)
    return ((hour * 60 + minute - offset) * 60 + second) * _SECOND + int(fraction.ljust(6, "0")[:6])


def possible_orders(dates: Iterable[WrittenDate]) -> list[str]:
    """Which of day-first and month-first fit most dates. Empty if the order makes no difference."""
    open_dates = {date.fields for date in dates if date.order is None}
    if all(fields[0] == fields[1] for fields in open_dates):
        return []
    fits = {
        order: sum(_day_number(fields, order) is not None for fields in open_dates)
        for order in ("dmy", "mdy")
    }
    return [order for order, count in fits.items() if count == max(fits.values())]


def instants(dates: Sequence[WrittenDate | None], order: str) -> np.ndarray:
    """The dates as datetime64, with NaT for each that is None or impossible."""
    ticks = [
        None
        if date is None or (day := date.day(order)) is None
        else day * _DAY_LENGTH + date.microseconds
        for date in dates
    ]
    return np.array(ticks, dtype="datetime64[us]")


def iso_instants(texts: pd.Index) -> np.ndarray | None:
    """The quick way, for a column of valid ISO dates without time zones; otherwise None."""
    if not texts.str.fullmatch(_ISO).all():
        return None
    try:
        if getattr(texts.dtype, "storage", None) == "pyarrow":  # Its parser is 8 times as fast.
            return texts.astype("timestamp[us][pyarrow]").to_numpy(dtype="datetime64[us]")
        return pd.to_datetime(texts, format="ISO8601", cache=False).as_unit("us").to_numpy()
    except ValueError:
        return None
