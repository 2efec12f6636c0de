"""The raw columns that a model reads, and how their values become numbers."""

import re
from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from functools import cached_property
from numbers import Number
from typing import Any, Literal
from unicodedata import normalize
from zoneinfo import ZoneInfo

import numpy as np

# The code of a label that has no level: one unseen in training, or in an old file a rare one.
OTHER_LEVEL = -1.0
# A search tests for so many of a column's labels one by one, which come first among its levels.
# To those tests an unseen label is one of the rare others. A table of effects has them all.
COMMON_LABELS = 100
# The zone of times that came with several offsets, and so say nothing of a time without one.
SEVERAL_ZONES = "several"
# What is ignored around a label. The odd ones come with text that is pasted from the web.
INVISIBLE = "\u200b\u200e\u200f\u2060\ufeff"
SPACES = " \t\n\r\xa0\u2007\u202f\u3000" + INVISIBLE
# Ways to spell a boolean, false first. Letter case does not count.
_PAIRS = ("false", "true"), ("no", "yes"), ("f", "t"), ("n", "y"), ("0", "1")
TRUTHS = {word: truth for pair in _PAIRS for truth, word in enumerate(pair)}
_DECIMAL = re.compile(r"-?[0-9]+\.[0-9]+")
_INSTANT = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2})(?:[ t]([0-9]{2}:[0-9]{2}:[0-9]{2}.*))?")


def level_label(value: object) -> str:
    """3 and 3.0 are one category, since a NaN turns a column of integers into floats."""
    is_whole = isinstance(value, float | np.floating) and value.is_integer()
    return str(int(value)) if is_whole else str(value)  # type: ignore[call-overload]


def label_key(label: str) -> str:
    """A label without its letter case, its outer spaces, and the zeros that end a decimal."""
    key = label.strip(SPACES).lower()
    return key.rstrip("0").rstrip(".") if _DECIMAL.fullmatch(key) else key


def _other_keys(key: str) -> list[str]:
    """A date may come as a time, a float32 with fewer digits, and an accent apart or composed."""
    if not key.isascii():
        return [normalize("NFC", key), normalize("NFD", key)]
    if instant := _INSTANT.fullmatch(key):
        day, time = instant.groups("00:00:00")
        return [f"{day} {time}", f"{day}t{time}", *[day] * (time == "00:00:00")]
    if _DECIMAL.fullmatch(key) and len(key) < 30 and float(single := np.float32(key)) == float(key):
        return [str(single)]
    return []


def column_name(label: object) -> str:
    """What a formula calls a frame's column: the label 3 is x3, wherever it stands."""
    if isinstance(label, tuple):
        return " ".join(map(level_label, label))
    return f"x{level_label(label)}" if isinstance(label, Number) else str(label)


def zone_named(name: str) -> tzinfo | None:
    return datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else ZoneInfo(name)


def as_dates(days: Any) -> Any:
    """From days, to the second: nanoseconds reach only from the year 1677 to 2262."""
    return np.rint(np.multiply(days, 86_400)).astype(np.int64).astype("datetime64[s]")


def date_text(days: float) -> str:
    return str(as_dates(days)).replace("T", " ").removesuffix(" 00:00:00")


@dataclass(frozen=True)
class Column:
    """One of the user's columns.

    A formula sees a number as it is, a boolean as 0 or 1, a date as days since 1970-01-01 in UTC,
    a category as its place in `levels` or else OTHER_LEVEL, and a missing value as NaN.

    `low` and `high` are the training range of a number or date. `fill`, the training median,
    stands in for a missing value, unless it is None. Where `had_missing` is set the formula itself
    handles them.
    """

    name: str
    kind: Literal["number", "boolean", "date", "category", "unused"] = "number"
    low: float | None = None
    high: float | None = None
    fill: float | None = None
    had_missing: bool = False
    levels: tuple[str, ...] = ()
    #: Of the training rows, for each level. Empty where OTHER_LEVEL is itself a trained group.
    shares: tuple[float, ...] = ()
    #: That of a time which names none: an IANA name, an offset such as -06:00, or None for UTC.
    #: A time that a change of the clocks skips or repeats has the lower of the two offsets.
    zone: str | None = None
    #: Whether its numbers were durations, in seconds.
    is_duration: bool = False
    #: Whether the name is a frame's label, by which the column is found, and not just its place.
    is_named: bool = False

    @property
    def is_required(self) -> bool:
        """Whether a NaN in it leaves the model without a prediction."""
        return self.fill is None and not (self.had_missing or self.kind in ("category", "unused"))

    @property
    def truths(self) -> dict[str, int]:
        """What each spelling of a boolean stands for, if the column holds anything like one."""
        if self.kind == "boolean" or (self.kind, self.low, self.high) == ("number", 0, 1):
            return TRUTHS
        words = list(map(label_key, self.levels))
        # Among other labels, single letters and digits mean something else.
        pairs = [pair for pair in _PAIRS if set(pair) == set(words)]
        pairs += [pair for pair in _PAIRS[:2] if set(pair) <= set(words) or set(words) < set(pair)]
        pairs.append(_PAIRS[0])
        codes = {TRUTHS[w]: words.index(w) for pair in pairs for w in pair if w in words}
        return {word: codes[truth] for word, truth in TRUTHS.items() if truth in codes}

    @cached_property
    def spellings(self) -> dict[str, int]:
        """The code for the `label_key` of a label that is no level, where just one level fits."""
        fitting = defaultdict(set)
        for code, key in enumerate(map(label_key, self.levels)):
            for spelling in (key, *_other_keys(key)):
                fitting[spelling].add(code)
        truths = {word: code for word, code in self.truths.items() if word not in fitting}
        return truths | {key: min(codes) for key, codes in fitting.items() if len(codes) == 1}

    @cached_property
    def _places(self) -> dict[str, int]:
        return {level: place for place, level in enumerate(self.levels)}

    def code_of(self, label: str) -> float:
        """The one rule for labels, which every export repeats: an exact match comes first."""
        code = self._places.get(label)
        return self.spellings.get(label_key(label), OTHER_LEVEL) if code is None else code

    @property
    def common_codes(self) -> range:
        return range(min(len(self.levels), COMMON_LABELS))

    def without_rare_labels(self) -> "Column":
        """Only a table of effects tells them apart. One stays, to show that there were more."""
        if len(self.levels) <= COMMON_LABELS:
            return self
        kept = slice(COMMON_LABELS + 1)
        return replace(self, levels=self.levels[kept], shares=self.shares[kept])

    def __hash__(self) -> int:
        return hash((self.name, self.kind, self.low, self.high, len(self.levels)))


def read_places(columns: Sequence[Column]) -> list[int]:
    return [place for place, column in enumerate(columns) if column.kind != "unused"]


def only(
    columns: Sequence[Column], places: Container[int], tabled: Container[int] | None = None
) -> tuple[Column, ...]:
    """With nothing but a name at any other place, and rare labels only at any that are `tabled`."""
    kept = (
        column if place in places else Column(column.name, "unused", is_named=column.is_named)
        for place, column in enumerate(columns)
    )
    return tuple(
        column if tabled is None or place in tabled else column.without_rare_labels()
        for place, column in enumerate(kept)
    )
