"""The cases in a formula, in words: tests of labels, thresholds and gaps, and stand-ins."""

from typing import NamedTuple

import sympy

from .._core.model import Model


class Case(NamedTuple):
    """`relation` is "is", "is not", ">" or "<", and joins the column to any of the `values`.

    Those are labels, or else one number. A case with a `stand_in` is the column itself, with that
    in its gaps.
    """

    column: sympy.Expr
    relation: str
    values: tuple[str, ...] | sympy.Expr
    stand_in: sympy.Expr | None = None

    @property
    def words(self) -> str:
        """All but the column, for a test of labels."""
        *others, last = self.values
        listed = f"{', '.join(others)} or {last}" if others else last
        return f"{self.relation} {listed}"


def _label(test: sympy.Eq, model: Model) -> str:
    """The label behind the code in `column = code`."""
    for column in model.columns:
        if test.lhs == sympy.Symbol(column.name) and (column.levels or column.kind == "boolean"):
            return dict(enumerate(column.levels or ("false", "true"))).get(test.rhs, "any other")
    return sympy.sstr(test.rhs, full_prec=False)


def case_of(expr: sympy.Piecewise, model: Model) -> Case | None:
    """None for the cases of a function that the user wrote."""
    (value, test), (otherwise, _) = expr.args[0], expr.args[-1]
    is_test = len(expr.args) == 2 and {value, otherwise} == {sympy.S.Zero, sympy.S.One}
    if isinstance(test, sympy.Lt) and test.rhs is sympy.oo:
        if not is_test:
            return Case(test.lhs, "is", ("missing",), otherwise)
        return Case(test.lhs, "is not" if value else "is", ("missing",))
    if is_test and value and isinstance(test, sympy.Lt | sympy.Gt):
        return Case(test.lhs, test.rel_op, test.rhs)
    tests = sorted(sympy.Or.make_args(test), key=sympy.default_sort_key)
    if is_test and all(isinstance(x, sympy.Eq) and x.lhs == tests[0].lhs for x in tests):
        labels = tuple(_label(each, model) for each in tests)
        return Case(tests[0].lhs, "is" if value else "is not", labels)
    return None
