"""Dates as people write them. A column has one order of day, month and year."""

import datetime as dt
import re
from collections.abc import Collection, Iterable, Sequence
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
_DIGITS = re.compile(
    r"((?:19|20)\d\d)(0[1-9]|1[0-2])(?:(\d\d)(?:T?([01]\d|2[0-3])([0-5]\d)?([0-5]\d)?)?)?"
    r"|(\d\d?)(\d\d)((?:19|20)\d\d)",
    re.ASCII,
)
_DATE_NAME = re.compile(
    r"date|datum|fecha|birth|day|month|period|time|ymd|(?<![a-z])(?:dt|dob|born|when)(?![a-z])",
    re.IGNORECASE,
)
# How many years ahead a two-digit year may lie, by the column's name.
_YEARS_AHEAD = {r"birth|born|(?<![a-z])dob": 0, r"expir|matur|(?<![a-z])due": 50, "": 10}
_EPOCH = dt.date(1970, 1, 1)
_DAY_LENGTH = 86_400 * 10**6


class WrittenDate(NamedTuple):
    """A date taken apart. `order` is None where the text does not say which field is which."""

    fields: tuple[str, ...]
    order: str | None
    microseconds: int = 0
    offset: dt.timedelta | None = None

    def has_short_year(self, order: str) -> bool:
        return len(self.fields[(self.order or order).index("y")]) <= 2

    def instant(self, order: str, last_year: int) -> int | None:
        """Microseconds since 1970, in UTC if it has an offset; None if there is no such date."""
        day = _day_number(self.fields, self.order or order, last_year)
        return None if day is None else day * _DAY_LENGTH + self.microseconds


def last_year_of(name: str) -> int:
    """The end of the century in which a column's two-digit years lie."""
    ahead = next(n for words, n in _YEARS_AHEAD.items() if re.search(words, name.lower()))
    return dt.date.today().year + ahead


@lru_cache(maxsize=2**14)
def _day_number(fields: tuple[str, ...], order: str, last_year: int = 2050) -> int | None:
    year, month, day = (int(fields[order.index(letter)]) for letter in "ymd")
    if year < 100:
        year = last_year - (last_year - year) % 100
    try:
        return (dt.date(year, month, day) - _EPOCH).days
    except ValueError:
        return None


def from_digits(text: str) -> WrittenDate | None:
    """A date without separators, such as 20231231, which may as well be a number."""
    if not (match := _DIGITS.fullmatch(text)):
        return None
    if match[7]:
        return WrittenDate(match.group(7, 8, 9), None)
    hours, minutes, seconds = (int(field or 0) for field in match.group(4, 5, 6))
    clock = (3600 * hours + 60 * minutes + seconds) * 10**6
    return WrittenDate((match[1], match[2], match[3] or "1"), "ymd", clock)


def are_digit_dates(name: str, texts: Collection[str]) -> bool:
    """Whether different numbers such as 20231231 are dates, by their name or by their range."""
    found = filter(None, map(from_digits, texts))
    n_valid = sum(any(x.instant(order, 0) is not None for order in ("dmy", "mdy")) for x in found)
    if _DATE_NAME.search(name):
        return 2 * n_valid > len(texts)
    # Serial numbers would not leap from the days of one month to those of another.
    n_months = len({text[:6] for text in texts if len(text) > 6})
    return n_valid == len(texts) >= (4 if n_months > 1 else 20)


def take_apart(text: str) -> WrittenDate | None:
    """The parts of a date with an optional time, or None for any other text."""
    time = _TIME.search(text) if ":" in text else None
    if time is None:
        return (
            from_digits(text) if text[8:9] == "T" and text[:8].isdigit() else _calendar_date(text)
        )
    clock, seconds, fraction, half, zone = time.groups("")
    date, moment = _calendar_date(text[: time.start()]), _time_of_day(f"{clock} {half} {zone}")
    if date is None or moment is None:
        return None
    microseconds = moment.value // 1000 + int(seconds + fraction.ljust(6, "0")[:6])
    return WrittenDate(date.fields, date.order, microseconds, moment.utcoffset())


@lru_cache(maxsize=2**14)
def _calendar_date(text: str) -> WrittenDate | None:
    if match := _NUMERIC.fullmatch(text):
        first, separator, second, third = match.groups()
        fields = first, second, third
        if len(first) == 4:
            return WrittenDate(fields, "ymd") if len(third) <= 2 and int(first) >= 100 else None
        if len(third) == 4:
            return WrittenDate(fields, None)
        # Short ones may be a version such as 1.2.10, a time such as 18.00.00 or a code.
        is_version = len(third) == 1 or (separator == "." and len(first + second) < 4)
        is_possible = any(_day_number(fields, order) is not None for order in DATE_ORDERS)
        return WrittenDate(fields, None) if is_possible and not is_version else None
    if match := _YEAR_MONTH.fullmatch(text):
        return WrittenDate((match[1] or match[4], match[2] or match[3], "1"), "ymd")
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
    return WrittenDate((str(year), str(date.month), str(date.day)), "ymd")


# pandas is too slow to ask about each row, so it sees no seconds, and its answers are kept.
@lru_cache(maxsize=2**14)
def _time_of_day(text: str) -> pd.Timestamp | None:
    """That time on the first day of 1970."""
    text, days = re.subn("^24(?!.*[AP]M)", "00", text.upper())  # pandas refuses 24:00.
    try:
        return pd.Timestamp(f"1970-01-0{1 + days} {text}")
    except ValueError:
        return None


def possible_orders(dates: Iterable[WrittenDate], earlier: str | None) -> list[str]:
    """The orders that fit most dates. Empty if the order makes no difference."""
    open_dates = {date.fields for date in dates if date.order is None}
    days = {
        order: [day for fields in open_dates if (day := _day_number(fields, order)) is not None]
        for order in DATE_ORDERS
    }
    if any(len(fields[0]) < 2 for fields in open_dates):
        days["ymd"] = []
    fitting = [order for order in days if len(days[order]) == max(map(len, days.values()))]
    # The year is seldom in front, but may be where that puts the dates no farther apart.
    spans = {order: np.ptp(days[order] or [0]) for order in fitting}
    if "ymd" in spans and earlier != "ymd" and spans["ymd"] > min(spans.values()):
        fitting.remove("ymd")
    is_moot = all(days[order] == days["dmy"] for order in fitting) and len(fitting) > 1
    return [] if is_moot else fitting


def instants(dates: Sequence[WrittenDate | None], order: str, last_year: int) -> np.ndarray:
    """The dates as datetime64, with NaT for each that is None or impossible."""
    return np.array([x and x.instant(order, last_year) for x in dates], dtype="datetime64[us]")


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
