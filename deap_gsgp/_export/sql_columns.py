"""A table's raw columns in SQL, as the numbers and label tests that a formula reads."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

from sqlglot import exp

from .._core.columns import OTHER_LEVEL, Column
from . import sql_dates
from .sql_fragments import Fragment, among, among_markers, cases, fill, literal, string
from .sql_labels import Bind, Texts, as_number

_CAST = "CAST({0} AS DOUBLE PRECISION)"
_NUMBER = f"NULLIF({_CAST}, 'NaN')"
# SQLite would cast any text to a number, such as NA to 0. It ranks all text above infinity.
_SQLITE_NO_NUMBER = "{0} >= CAST(9e999 AS DOUBLE PRECISION)"


class Markers(NamedTuple):
    """What marks a gap in rows that are as a file had them, whose labels are trimmed too."""

    given: Sequence[str]
    #: Those that the reader knows by itself: among labels, and in any other column.
    of_labels: Collection[str] = ()
    of_numbers: Collection[str] = ()


class SqlColumn:
    """`bind` gives a variable for a part that is to be computed once for each row."""

    def __init__(self, column: Column, dialect: str, markers: Markers | None, bind: Bind) -> None:
        self.column, self._dialect, self._markers, self._bind = column, dialect, markers, bind
        self._raw = Fragment(exp.column(column.name, quoted=True))

    def _fill(self, template: str, *operands: Fragment) -> Fragment:
        return fill(template, self._dialect, *operands)

    def _literal(self, value: float) -> Fragment:
        return literal(float(value), self._dialect)

    @cached_property
    def _texts(self) -> Texts:
        return Texts(self._raw, self._dialect, self.column.levels)

    @cached_property
    def _is_marked(self) -> Fragment | None:
        """The test for text that marks a gap."""
        if self._markers is None:
            return None
        given, of_labels, _ = self._markers
        if self.column.levels:
            gaps = {"", *given, *of_labels}.difference(self.column.levels)
        else:
            gaps = {x for x in given if self.column.kind == "date" or as_number(x) is None}
        return among_markers(self._texts.trimmed, gaps) if gaps else None

    def _unless(self, test: Fragment | None, value: Fragment) -> Fragment:
        return cases([(test, Fragment(exp.null()))], value) if test else value

    @cached_property
    def is_missing(self) -> Fragment:
        """Of a column of labels."""
        is_null = self._fill("{0} IS NULL", self._raw)
        if self._is_marked is None:
            return is_null
        return self._bind(self._fill("{0} OR {1}", is_null, self._is_marked))

    @cached_property
    def level(self) -> Fragment:
        """The text of the label's level, or NULL for an unseen label or a gap."""
        is_trimmed = self._markers and all(x == x.strip() for x in self.column.levels)
        exact = self._bind(self._texts.trimmed if is_trimmed else self._texts.exact)
        level = self._texts.level(self.column, exact, self._bind)
        return self._bind(self._unless(self.is_missing, level))

    @cached_property
    def value(self) -> Fragment:
        column = self.column
        if column.kind == "category":
            codes = [(string(x), self._literal(code)) for code, x in enumerate(column.levels)]
            code = cases(codes, self._literal(OTHER_LEVEL), of=self.level)
            value = self._bind(cases([(self.is_missing, self._literal(float("nan")))], code))
        elif column.kind == "date":
            days = sql_dates.days(self._raw, column.zone, self._dialect, self._bind)
            value = self._unless(self._is_marked, days)
        else:
            value = self._unless(self._is_marked, cases(self._truths, self._number()))
        return value

    def _number(self) -> Fragment:
        number = _NUMBER
        if self._dialect == "sqlite":  # where any text but a marker is refused beforehand
            number = (
                f"CASE WHEN NOT {_SQLITE_NO_NUMBER} THEN {_CAST} END" if self._markers else _CAST
            )
        for marker in map(as_number, self._markers.given if self._markers else ()):
            number = number if marker is None else f"NULLIF({number}, {marker!r})"
        # By way of its text a real is 0.3, as a driver returns it, and not 0.30000001.
        by_text = self._fill("CAST({0} AS TEXT)", self._raw)
        return self._fill(number, by_text if self._dialect == "postgres" else self._raw)

    @cached_property
    def _truths(self) -> list[tuple[Fragment, Fragment]]:
        """The tests for the words that a boolean may be, and what each stands for."""
        if not (words := {x: truth for x, truth in self.column.truths.items() if x.isalpha()}):
            return []
        key = self._texts.lower(self._texts.trimmed, words)
        spelt = {truth: [x for x in words if words[x] == truth] for truth in (1, 0)}
        return [(among(key, each), self._literal(truth)) for truth, each in spelt.items()]

    def is_unreadable(self) -> Fragment | None:
        """The test for a value that `predict` would refuse, and the database would let pass."""
        if self.column.kind == "date":
            test, excuses = sql_dates.unreadable(self._raw, self.column.zone, self._dialect), []
        elif self.column.kind != "category" and self._dialect == "sqlite":
            test, excuses = self._fill(_SQLITE_NO_NUMBER, self._raw), [x for x, _ in self._truths]
        else:
            return None
        if self._markers and self._dialect == "sqlite":
            gaps = {"", *self._markers.given, *self._markers.of_numbers}
            excuses.append(among_markers(self._texts.trimmed, gaps))
        elif self._is_marked:
            excuses.append(self._is_marked)
        for excuse in excuses:
            test = test and self._fill("{0} AND NOT {1}", test, excuse)
        return test
