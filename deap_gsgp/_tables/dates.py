"""Dates as people write them. A column has one order of day, month and year."""

import datetime as dt
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from dateutil import parser

DATE_ORDERS = ("dmy", "mdy", "ymd")
# The parsers read almost anything as a date, so these patterns say what may be one.
_TIME = re.compile(
    r"(?:T|,? +)(\d\d?:\d\d)(?::([0-5]\d|60)(?:[.,](\d+))?)?"
    r" ?([ap]m)? ?(Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?$",
    re.IGNORECASE | re.ASCII,
)
_NUMERIC = re.compile(r"(\d{4}|\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d?)", re.ASCII)
_YEAR_MONTH = re.compile(r"((?:19|20)\d\d)[-/](0[1-9]|1[0-2])|(0?[1-9]|1[0-2])/((?:19|20)\d\d)")
_NAMED = re.compile(r"\D*\b(\d\d?)\D+(?:\d\d){1,2}|\d{4}\D+(\d\d?)\D*|\D+\b\d{4}", re.ASCII)
# dateutil knows Tue and Tuesday, but not Tues.
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", re.IGNORECASE)
_ENGLISH = parser.parserinfo()
_ISO = r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,6})?)?)?"
_EPOCH = dt.date(1970, 1, 1)
_DAY_LENGTH = 86_400 * 10**6


class WrittenDate(NamedTuple):
    """A date taken apart. `order` is None where the text does not say which field is which."""

    fields: tuple[int, int, int]
    order: str | None
    microseconds: int = 0

    def instant(self, order: str) -> int | None:
        """Microseconds since 1970, or None if there is no such date."""
        day = _day_number(self.fields, self.order or order)
        return None if day is None else day * _DAY_LENGTH + self.microseconds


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
    clock, seconds, fraction, half, zone = time.groups("")
    date, minute = _calendar_date(text[: time.start()]), _time_of_day(f"{clock} {half} {zone}")
    if date is None or minute is None:
        return None
    return WrittenDate(date.fields, date.order, minute + int(seconds + fraction.ljust(6, "0")[:6]))


@lru_cache(maxsize=2**14)
def _calendar_date(text: str) -> WrittenDate | None:
    if match := _NUMERIC.fullmatch(text):
        first, separator, second, third = match.groups()
        fields = int(first), int(second), int(third)
        if len(first) == 4:
            return WrittenDate(fields, "ymd") if len(third) <= 2 and fields[0] >= 100 else None
        if len(third) == 4:
            return WrittenDate(fields, None)
        # Short ones may be a version such as 1.2.10, a time such as 18.00.00 or a code.
        is_version = len(third) == 1 or (separator == "." and len(first + second) < 4)
        is_possible = any(_day_number(fields, order) is not None for order in DATE_ORDERS)
        return WrittenDate(fields, None) if is_possible and not is_version else None
    if match := _YEAR_MONTH.fullmatch(text):
        return WrittenDate((int(match[1] or match[4]), int(match[2] or match[3]), 1), "ymd")
    return _named_date(_WEEKDAY.sub("", text))


def _named_date(text: str) -> WrittenDate | None:
    words = re.findall(r"\b[A-Za-z]+|[A-Za-z]{3,}", text)  # but not the th of 5th
    if not _ENGLISH.month(" ".join(words)) or not (match := _NAMED.fullmatch(text)):
        return None
    try:
        date = parser.parse(text, default=dt.datetime.min, ignoretz=True)
    except ValueError:
        return None
    # dateutil takes the 32 of 32-Jan-24 for the year, and picks a century by today's date.
    if date.day != int(match[1] or match[2] or 1) or date.year == dt.MINYEAR:
        return None
    year = date.year if str(date.year) in text else date.year % 100
    return WrittenDate((year, date.month, date.day), "ymd")


# pandas is too slow to ask about each row, so it sees no seconds, and its answers are kept.
@lru_cache(maxsize=2**14)
def _time_of_day(text: str) -> int | None:
    """Microseconds since midnight, in UTC where the time has an offset."""
    text, days = re.subn("^24(?!.*[AP]M)", "00", text.upper())  # pandas refuses 24:00.
    try:
        return pd.Timestamp(f"1970-01-0{1 + days} {text}").value // 1000
    except ValueError:
        return None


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
    return np.array([date and date.instant(order) for date in dates], dtype="datetime64[us]")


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
