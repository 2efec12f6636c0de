"""The cases in a formula, in words: tests of labels, thresholds and NaNs, and stand-ins."""

import re
from typing import NamedTuple

import sympy

from .._core.columns import date_text, level_label
from .._model.model import Model
from .symbols import to_float
from .unseen_pieces import for_known_labels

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
        labels = tuple(_label(each, model) for each in tests)
        return Case(tests[0].lhs, "is" if value else "is not", labels)
    return None


def _dates(model: Model) -> set[sympy.Symbol]:
    return {sympy.Symbol(column.name) for column in model.columns if column.kind == "date"}


def as_read(expr: sympy.Expr, model: Model) -> sympy.Expr:
    """For a person: the formula for known labels, with each day of origin as a symbol for it."""
    expr = for_known_labels(expr, model)
    dates, named = _dates(model), {}
    for difference in expr.atoms(sympy.Add) if model.is_literal and dates else ():
        first, last = difference.args[0], difference.args[-1]
        if len(difference.args) == 2 and first in dates and last.is_Integer:
            named[difference] = first, -sympy.Symbol(date_text(-int(last)))
        elif len(difference.args) == 2 and -last in dates and first.is_Integer:
            named[difference] = sympy.Symbol(date_text(int(first))), last
    with sympy.evaluate(False):
        return expr.xreplace({old: sympy.Add(*new) for old, new in named.items()})
