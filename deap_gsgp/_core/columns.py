"""The raw columns that a model reads, and how their values become numbers."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

# The code of a category that has no level of its own: a rare one, or one unseen in training.
OTHER_LEVEL = -1.0
# Ways to spell a boolean, false first. Letter case does not count.
_PAIRS = ("false", "true"), ("no", "yes"), ("f", "t"), ("n", "y"), ("0", "1")
TRUTHS = {word: truth for pair in _PAIRS for truth, word in enumerate(pair)}


def level_label(value: object) -> str:
    """3 and 3.0 are one category, since a gap turns a column of integers into floats."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def as_dates(days: Any) -> Any:
    """From days, to the second: nanoseconds reach only from the year 1677 to 2262."""
    return np.rint(np.multiply(days, 86_400)).astype(np.int64).astype("datetime64[s]")


def date_text(days: float) -> str:
    return str(as_dates(days)).replace("T", " ").removesuffix(" 00:00:00")


@dataclass(frozen=True)
class Column:
    """One of the user's columns.

    A formula sees a number as it is, a boolean as 0 or 1, a date as days since 1970-01-01, a
    category as its place in `levels` or else OTHER_LEVEL, and a missing value as NaN.

    `low` and `high` are the training range of a number or date. `fill`, the training median,
    stands in for a missing value; it is None where the model was fitted on an array, and so takes
    no missing values. Where `had_missing` is set the formula itself handles them.
    """

    name: str
    kind: Literal["number", "boolean", "date", "category", "unused"] = "number"
    low: float | None = None
    high: float | None = None
    fill: float | None = None
    had_missing: bool = False
    levels: tuple[str, ...] = ()

    @property
    def truths(self) -> dict[str, int]:
        """What each spelling of a boolean stands for, if the column holds anything like one."""
        if self.kind == "boolean" or (self.kind, self.low, self.high) == ("number", 0, 1):
            return TRUTHS
        words = [level.strip().lower() for level in self.levels]
        # Among other labels, single letters and digits mean something else.
        pairs = [pair for pair in _PAIRS if set(pair) == set(words)]
        pairs += [pair for pair in _PAIRS[:2] if set(pair) <= set(words) or set(words) < set(pair)]
        pairs.append(_PAIRS[0])
        codes = {TRUTHS[w]: words.index(w) for pair in pairs for w in pair if w in words}
        return {word: codes[truth] for word, truth in TRUTHS.items() if truth in codes}
