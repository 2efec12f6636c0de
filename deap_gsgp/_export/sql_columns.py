"""A table's raw columns in SQL, as the numbers and label tests that a formula reads."""

import re
from collections.abc import Sequence

import numpy as np
from sqlglot import exp

from .._core.columns import OTHER_LEVEL, Column, level_label
from .sql_fragments import Fragment, among, fill, literal

_NUMBER = "NULLIF(CAST({0} AS DOUBLE PRECISION), 'NaN')"
# SQLite would cast any text to a number, such as NA to 0. It ranks all text above infinity.
_SQLITE_NUMBER = (
    "CASE WHEN {0} <= CAST(9e999 AS DOUBLE PRECISION) THEN CAST({0} AS DOUBLE PRECISION) END"
)
_DAYS = "CAST(EXTRACT(EPOCH FROM {0}) AS DOUBLE PRECISION) / 86400"
# SQLite's dates are whole milliseconds, which a Julian day blurs.
_SQLITE_DAYS = "ROUND((JULIANDAY({0}) - 2440587.5) * 86400000) / 86400000"


# The values that mark a gap, for rows that are as a table's file had them. Their labels are also
# trimmed, and empty text is a gap. None for rows that are as `predict` takes them.
Markers = Sequence[str] | None


def _as_number(text: str) -> float | None:
    return float(text) if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?(e[-+][0-9]+)?", text) else None


def _float_spellings(label: str) -> list[str]:
    """How databases print a label that is a number, from a column of doubles or of floats."""
    if (number := _as_number(label)) is None or label != level_label(number):
        return []
    short = f"{number:.15g}"
    sqlite = short if "." in short else re.sub("e|$", r".0\g<0>", short, count=1)
    with np.errstate(over="ignore"):
        single = np.float32(number)
    return [repr(number), sqlite, *[str(single)] * (float(single) == number)]


class SqlColumn:
    def __init__(self, column: Column, dialect: str, markers: Markers) -> None:
        self.column, self.dialect, self._markers = column, dialect, markers
        self.raw = Fragment(exp.column(column.name, quoted=True))
        text = self._fill("CAST({0} AS TEXT)", self.raw)
        is_trimmed = markers is not None and all(x == x.strip() for x in column.levels)
        self.text = self._fill("TRIM({0})", text) if is_trimmed else text
        self.word = self._fill("LOWER(TRIM({0}))", text)

    def is_missing(self) -> Fragment:
        gaps = [] if self._markers is None else ["", *self._markers]
        if not (gaps := [gap for gap in gaps if gap not in self.column.levels]):
            return self._fill("{0} IS NULL", self.raw)
        return self._fill("{0} IS NULL OR {1}", self.raw, among(self.text, gaps))

    def _fill(self, template: str, *operands: Fragment) -> Fragment:
        return fill(template, self.dialect, *operands)

    def value(self) -> Fragment:
        column, is_sqlite = self.column, self.dialect == "sqlite"
        if column.kind == "date":
            return self._fill(_SQLITE_DAYS if is_sqlite else _DAYS, self.raw)
        if column.kind == "category":
            cases = [(self.is_missing(), float("nan"))]
            cases += [(self.has_level(code), code) for code in range(len(column.levels))]
            return self._cases(cases, literal(OTHER_LEVEL, self.dialect))
        number = _SQLITE_NUMBER if is_sqlite else _NUMBER
        for marker in map(_as_number, self._markers or ()):
            number = number if marker is None else f"NULLIF({number}, {marker!r})"
        if not column.truths:
            return self._fill(number, self.raw)
        # PostgreSQL casts no boolean to a number, even in a branch that is never taken.
        other = self._fill(number, self.text if self.dialect == "postgres" else self.raw)
        return self._cases([(among(self.word, self._words(x)), x) for x in (1, 0)], other)

    def _words(self, code: int) -> list[str]:
        return [word for word, meant in self.column.truths.items() if meant == code]

    def _cases(self, cases: list[tuple[Fragment, float]], other: Fragment) -> Fragment:
        branches = [
            exp.If(this=test.tree, true=literal(float(value), self.dialect).tree)
            for test, value in cases
        ]
        parts = [other, *(test for test, _ in cases)]
        length, depth = sum(x.length for x in parts), max(x.depth for x in parts) + 6
        return Fragment(exp.Case(ifs=branches, default=other.tree), length, depth)

    def has_level(self, code: int) -> Fragment:
        levels, words = self.column.levels, self._words(code)
        level = levels[code]
        spellings = (x for text in (level, *words) for x in _float_spellings(text))
        as_float = [x for x in dict.fromkeys(spellings) if x not in levels]
        if not words:
            return among(self.text, [level, *as_float])
        test = among(self.word, words + as_float)
        others = [each for each in levels if each != level and each.strip().lower() in words]
        return self._fill("{0} AND NOT {1}", test, among(self.text, others)) if others else test
