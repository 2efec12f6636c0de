"""A table's raw columns in SQL, as the numbers and label tests that a formula reads."""

import math
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from .._core.columns import OTHER_LEVEL, Column
from . import sql_dates
from .sql_fragments import among, cases, double, identifier, number
from .sql_labels import Bind, Texts, as_number
from .sql_tables import by_text

# SQLite would cast any text to a number, such as NA to 0. It ranks all text above infinity.
_SQLITE_NO_NUMBER = "{0} >= " + double("9e999")


class Markers(NamedTuple):
    """The texts that stand for a missing value, in rows that were loaded as a file had them."""

    given: Sequence[str]
    #: Those that the reader knows by itself: among labels, and in any other column.
    of_labels: Collection[str] = ()
    of_numbers: Collection[str] = ()


def _unless(test: str, value: str) -> str:
    return cases([(test, "NULL")], value) if test else value


class SqlColumn:
    """A test that could never hold is empty."""

    def __init__(self, column: Column, dialect: str, markers: Markers | None, bind: Bind) -> None:
        self.column, self._dialect, self._markers, self._bind = column, dialect, markers, bind
        self._raw = identifier(column.name, dialect)
        self._texts = Texts(self._raw, dialect, column.levels)

    @property
    def _is_marked(self) -> str:
        """The test for text that marks a missing value."""
        if self._markers is None:
            return ""
        given, of_labels, _ = self._markers
        if self.column.levels:
            marks = {"", *given, *of_labels}.difference(self.column.levels)
        else:
            marks = {x for x in given if self.column.kind == "date" or as_number(x) is None}
        return among(self._texts.trimmed, sorted(marks)) if marks else ""

    @cached_property
    def is_missing(self) -> str:
        """Of a column of labels."""
        is_null = f"{self._raw} IS NULL"
        return self._bind(f"{is_null} OR {self._is_marked}") if self._is_marked else is_null

    @cached_property
    def level(self) -> str:
        """The text of the label's level, or NULL for an unseen label or a missing one."""
        is_trimmed = self._markers and all(x == x.strip() for x in self.column.levels)
        exact = self._bind(self._texts.trimmed if is_trimmed else self._texts.exact)
        level = self._texts.level(self.column, exact, self._bind)
        return self._bind(_unless(self.is_missing, level))

    @cached_property
    def value(self) -> str:
        column, dialect = self.column, self._dialect
        if column.kind == "category":
            code = self.by_label(range(len(column.levels)), OTHER_LEVEL)
            return self._bind(cases([(self.is_missing, number(math.nan, dialect))], code))
        if column.kind == "date":
            days = sql_dates.days(self._raw, column.zone, dialect, self._bind)
            return _unless(self._is_marked, days)
        return _unless(self._is_marked, cases(self._truths(), self._number()))

    def by_label(self, values: Iterable[float], other: float) -> str:
        """One of the values for each level, and the other for any label without one."""
        pairs = zip(self.column.levels, values, strict=True)
        numbers = {label: number(value, self._dialect) for label, value in pairs}
        return by_text(self.level, numbers, number(other, self._dialect), self._dialect, self._bind)

    def _number(self) -> str:
        # By way of its text a real is 0.3, as a driver returns it, and not 0.30000001.
        value = double(f"CAST({self._raw} AS TEXT)" if self._dialect == "postgres" else self._raw)
        if self._dialect != "sqlite":
            value = f"NULLIF({value}, 'NaN')"
        elif self._markers:  # any text but a marker is refused beforehand
            value = cases([(f"NOT {_SQLITE_NO_NUMBER.format(self._raw)}", value)])
        for marker in map(as_number, self._markers.given if self._markers else ()):
            if marker is not None:
                value = f"NULLIF({value}, {number(marker, self._dialect)})"
        return value

    def _truths(self) -> list[tuple[str, str]]:
        """The tests for the words that a boolean may be, and what each stands for."""
        if not (words := {x: truth for x, truth in self.column.truths.items() if x.isalpha()}):
            return []
        key = self._texts.lower(self._texts.trimmed, words)
        spelt = {truth: [x for x in words if words[x] == truth] for truth in (1, 0)}
        return [(among(key, each), number(truth, self._dialect)) for truth, each in spelt.items()]

    def is_unreadable(self) -> str:
        """The test for a value that `predict` would refuse, and the database would let pass."""
        if self.column.kind == "date":
            test, excuses = sql_dates.unreadable(self._raw, self.column.zone, self._dialect), []
        elif self.column.kind != "category" and self._dialect == "sqlite":
            test, excuses = _SQLITE_NO_NUMBER.format(self._raw), [x for x, _ in self._truths()]
        else:
            return ""
        if self._markers and self._dialect == "sqlite":
            marks = {"", *self._markers.given, *self._markers.of_numbers}
            excuses.append(among(self._texts.trimmed, sorted(marks)))
        elif self._is_marked:
            excuses.append(self._is_marked)
        return test and " AND NOT ".join([test, *excuses])
