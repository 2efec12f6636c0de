"""The cases in a formula, in words: tests of labels, thresholds and NaNs, and stand-ins."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import sympy

from .._core.calendar import MONTHS, WEEKDAYS
from .._core.columns import date_text, level_label
from .._model.model import Model
from .symbols import to_float
from .table_symbols import FieldBase, lookup
from .unseen_pieces import for_known_labels

_NAMES = {"weekday": WEEKDAYS, "month": ("", *MONTHS)}
_AMBIGUOUS = re.compile(r" or |, |\]|^not ")


class Case(NamedTuple):
    """`relation` is "is", "is not", or a sign such as ">", and joins the column to the `values`.

    Those are labels or a date, or else one number. A case with a `stand_in` is the column itself,
    with that in its NaNs.
    """

    column: sympy.Expr
    relation: str
    values: tuple[str, ...] | sympy.Expr
    stand_in: sympy.Expr | None = None

    @property
    def words(self) -> str:
        """All but the column, for a test of labels."""
        *others, last = (f'"{x}"' if _AMBIGUOUS.search(x) else x for x in self.values)
        listed = f"{', '.join(others)} or {last}" if others else last
        return f"{self.relation} {listed}"


def _label(test: sympy.Eq, model: Model) -> str:
    """The label behind the code in `column = code`."""
    if isinstance(test.lhs, FieldBase) and (names := _NAMES.get(test.lhs.field.kind)):
        return names[int(test.rhs)]
    for column in model.columns:
        if test.lhs == sympy.Symbol(column.name) and (column.levels or column.kind == "boolean"):
            return dict(enumerate(column.levels or ("false", "true"))).get(test.rhs, "any other")
    return level_label(to_float(test.rhs))


def case_of(expr: sympy.Piecewise, model: Model) -> Case | None:
    """None for the cases of a function that the user wrote."""
    (value, test), (otherwise, _) = expr.args[0], expr.args[-1]
    is_test = len(expr.args) == 2 and {value, otherwise} == {sympy.S.Zero, sympy.S.One}
    if isinstance(test, sympy.Lt) and test.rhs is sympy.oo:
        if not is_test:
            return Case(test.lhs, "is", ("missing",), otherwise)
        return Case(test.lhs, "is not" if value else "is", ("missing",))
    if is_test and isinstance(test, sympy.Lt | sympy.Gt):
        is_date = test.lhs in _dates(model)
        relation = test.rel_op if value else {">": "≤", "<": "≥"}[test.rel_op]
        return Case(test.lhs, relation, (date_text(to_float(test.rhs)),) if is_date else test.rhs)
    tests = sorted(sympy.Or.make_args(test), key=sympy.default_sort_key)
    if is_test and all(x.is_Equality and x.lhs == tests[0].lhs and x.rhs.is_Number for x in tests):
        labels, subject = tuple(_label(each, model) for each in tests), tests[0].lhs
        relation = "is" if value else "is not"
        if isinstance(subject, FieldBase) and subject.field.kind in _NAMES:
            return Case(subject.args[0], relation + " in" * (subject.field.kind == "month"), labels)
        return Case(subject, relation, labels)
    return None


def field_words(expr: FieldBase, model: Model) -> tuple[str, sympy.Expr | None]:
    """Its name, and the date that it is of, unless the model reads no other."""
    words = expr.field.kind.replace("_", " ")
    is_clear = len(_dates(model)) < 2 and all(x.name != words for x in model.columns)
    return words, None if is_clear and expr.args[0].is_Symbol else expr.args[0]


def entries_of(expr: lookup, model: Model) -> list[tuple[str, sympy.Expr]]:
    """Each value of a table, after its label or else its number."""
    key, values = expr.args
    names: Iterable[Any] = range(len(values))
    if isinstance(key, FieldBase) and key.field.kind == "weekday":
        names = WEEKDAYS
    for column in model.columns:
        names = column.levels if column.levels and key == sympy.Symbol(column.name) else names
    return list(zip(map(str, names), values, strict=True))


def _dates(model: Model) -> set[sympy.Symbol]:
    return {sympy.Symbol(column.name) for column in model.columns if column.kind == "date"}


def as_read(expr: sympy.Expr, model: Model) -> sympy.Expr:
    """For a person: the formula for known labels, with each day of origin as a symbol for it."""
    expr = for_known_labels(expr, model)
    dates, named = _dates(model), {}
    for difference in expr.atoms(sympy.Add) if model.is_literal and dates else ():
        first, last = difference.args[0], difference.args[-1]
        if len(difference.args) == 2 and first in dates and last.is_Number:
            named[difference] = first, -sympy.Symbol(date_text(-float(last)))
        elif len(difference.args) == 2 and -last in dates and first.is_Number:
            named[difference] = sympy.Symbol(date_text(float(first))), last
    with sympy.evaluate(False):
        return expr.xreplace({old: sympy.Add(*new) for old, new in named.items()})
