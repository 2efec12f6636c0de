"""A table's raw columns in SQL, as the numbers and label tests that a formula reads."""

import re

from sqlglot import exp

from .._core.columns import OTHER_LEVEL, Column
from .sql_fragments import Fragment, among, fill, literal

_NUMBER = "NULLIF(CAST({0} AS DOUBLE PRECISION), 'NaN')"
# SQLite has no NaN, and its import of a CSV file leaves empty text in the gaps.
_SQLITE_NUMBER = "CAST(NULLIF({0}, '') AS DOUBLE PRECISION)"
_DAYS = "CAST(EXTRACT(EPOCH FROM {0}) AS DOUBLE PRECISION) / 86400"
# SQLite's dates are whole milliseconds, which a Julian day blurs.
_SQLITE_DAYS = "ROUND((JULIANDAY({0}) - 2440587.5) * 86400000) / 86400000"


class SqlColumn:
    def __init__(self, column: Column, dialect: str) -> None:
        self.column, self.dialect = column, dialect
        self.raw = Fragment(exp.column(column.name, quoted=True))
        self.text = self._fill("CAST({0} AS TEXT)", self.raw)
        self.word = self._fill("LOWER(TRIM({0}))", self.text)

    def _fill(self, template: str, *operands: Fragment) -> Fragment:
        return fill(template, self.dialect, *operands)

    def value(self) -> Fragment:
        column, is_sqlite = self.column, self.dialect == "sqlite"
        if column.kind == "date":
            return self._fill(_SQLITE_DAYS if is_sqlite else _DAYS, self.raw)
        if column.kind == "category":
            cases = [(self._fill("{0} IS NULL", self.raw), float("nan"))]
            cases += [(self.has_level(code), code) for code in range(len(column.levels))]
            return self._cases(cases, literal(OTHER_LEVEL, self.dialect))
        number = _SQLITE_NUMBER if is_sqlite else _NUMBER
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
        # A column of floats prints the label 3 as 3.0.
        is_whole = re.fullmatch(r"-?[0-9]+", level) and f"{level}.0" not in levels
        as_float = [f"{level}.0"] if is_whole else []
        if not words:
            return among(self.text, [level, *as_float])
        test = among(self.word, words + as_float)
        others = [each for each in levels if each != level and each.strip().lower() in words]
        return self._fill("{0} AND NOT {1}", test, among(self.text, others)) if others else test
