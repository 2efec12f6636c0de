"""The pieces of a sympy formula that serve values which training lacked. Readers see none."""

from collections.abc import Container, Iterable
from dataclasses import replace

import sympy

from .._core.columns import Column
from .._model.model import Model


def without_shares(model: Model, but: Container[int] = ()) -> Model:
    """The model whose tests are 0 or 1 for any label, but in the columns at some places."""
    columns = (x if at in but else replace(x, shares=()) for at, x in enumerate(model.columns))
    return replace(model, columns=tuple(columns))


def with_share(test: sympy.Expr, column: Column, share: sympy.Expr) -> sympy.Piecewise:
    """A NaN, for which every comparison is false, is unseen too unless training had one."""
    code = sympy.Symbol(column.name)
    *first, (last, _) = test.args if test.is_Piecewise else [(test, True)]
    if column.had_missing:
        return sympy.Piecewise((share, code < 0), *first, (last, True), evaluate=False)
    return sympy.Piecewise(*first, (last, code >= 0), (share, True), evaluate=False)


def with_medians(expr: sympy.Expr, model: Model) -> sympy.Expr:
    """A NaN fails every comparison, so a test that the median passes is asked the other way."""
    filled = (x for x in model.columns if x.fill is not None and not x.had_missing)
    medians, tests = {sympy.Symbol(x.name): sympy.Float(x.fill) for x in filled}, {}
    for test in expr.atoms(sympy.Piecewise):
        (value, case), (otherwise, _) = test.args[0], test.args[-1]
        is_filled = len(test.args) == 2 and case.free_symbols <= medians.keys()
        if is_filled and case.xreplace(medians) is sympy.true:
            fails = sympy.And(*map(_fails, sympy.Or.make_args(case)))
            tests[test] = sympy.Piecewise((otherwise, fails), (value, True), evaluate=False)
    with sympy.evaluate(False):
        return expr.xreplace(tests)


def _fails(case: sympy.Basic) -> sympy.Basic:
    """Unlike the others, ≠ would hold for a NaN."""
    return abs(case.lhs - case.rhs) > 0 if case.is_Equality else ~case


def within_groups(formula: sympy.Expr, groupings: Iterable[sympy.Expr]) -> sympy.Expr:
    """NaN for a group that has no constants. A grouping is the sum of its groups' tests."""
    pieces = []
    for grouping in groupings:
        tests = (test.args[0].cond for test in sympy.Add.make_args(grouping))
        # The test for a NaN is written by its opposite, `column < oo`.
        pieces.append((sympy.nan, sympy.And(*(~x if x.is_Equality else x for x in tests))))
    return sympy.Piecewise(*pieces, (formula, True), evaluate=False) if pieces else formula


def for_known_labels(expr: sympy.Expr, model: Model) -> sympy.Expr:
    """Undo `with_share` and `within_groups`."""
    if model.is_template and expr.is_Piecewise and expr.args[0].expr is sympy.nan:
        return expr.args[-1].expr
    codes = [sympy.Symbol(column.name) for column in model.columns if column.shares]
    unseen, known, tests = {x < 0 for x in codes}, {x >= 0 for x in codes}, {}
    for test in expr.atoms(sympy.Piecewise) if codes else ():
        if test.args[0].cond in unseen:
            *first, (last, _) = test.args[1:]
        elif test.args[-2:][0].cond in known:
            *first, (last, _) = test.args[:-1]
        else:
            continue
        tests[test] = sympy.Piecewise(*first, (last, True), evaluate=False) if first else last
    with sympy.evaluate(False):
        return expr.xreplace(tests)
