"""A plain formula in sympy just as its trees have it: the same numbers, order and brackets."""

from itertools import starmap
from typing import Any, Self

import sympy

from .._core import primitives as ops
from .sums import ONE, TAME_EXPONENT, Sum
from .symbols import Parentheses, number


class LiteralSum(Sum):
    def written(self) -> sympy.Expr:
        return sympy.Add(*starmap(_addend, self.terms.items()), evaluate=False)

    def __mul__(self, other: Self) -> Self:
        """A coefficient stays before the bracket of a column's offset, as in 0.01·(year − 2000)."""
        if self.is_constant and len(other.terms) > 1 and self.offset != 1:
            return other.held().scaled(self.offset)
        return super().__mul__(other)


def _addend(term: sympy.Expr, coefficient: float) -> sympy.Expr:
    """The coefficient comes first, and a bracket last."""
    factors = sorted((x for x in sympy.Mul.make_args(term) if x is not ONE), key=lambda x: x.is_Add)
    return sympy.Mul(*([number(coefficient)] if coefficient != 1 else []), *factors, evaluate=False)


def literal_form(op: int, operands: list[Sum]) -> Any:
    """How a primitive is written where the usual form would move or split a number, else None."""
    first, last = operands[0], operands[-1]
    if op == ops.EXP:
        inner = first if abs(first.offset) <= TAME_EXPONENT else first.held()
        return sympy.exp(inner.expr, evaluate=False)
    if op == ops.POWER and last.offset != 0.5:
        return sympy.Pow(first.expr, last.expr)
    if op in (ops.ABS, ops.SIN):
        return (sympy.Abs if op == ops.ABS else sympy.sin)(first.expr, evaluate=False)
    if op == ops.MAX and (one := _test(first)) is not None and (other := _test(last)) is not None:
        return sympy.Piecewise((1, sympy.Or(one, other)), (0, True), evaluate=False)
    return opposite(op, operands)


def opposite(op: int, operands: list[Sum]) -> Any:
    """1 − [x > 2] as one test, [x ≤ 2]."""
    first, last = operands[0], operands[-1]
    if (
        op == ops.SUB
        and first.terms == {ONE: 1.0}
        and len(last.terms) == 1
        and _has_two_cases(last.expr)
    ):
        (value, case), (otherwise, _) = last.expr.args
        if {value, otherwise} == {sympy.S.Zero, ONE}:
            return sympy.Piecewise((otherwise, case), (value, True), evaluate=False)
    return None


def _test(operand: Sum) -> Any:
    """The condition of an operand that is 1 where that holds, and 0 elsewhere."""
    expr = operand.expr
    return expr.args[0].cond if _has_two_cases(expr) and expr.args[0].expr is ONE else None


def _has_two_cases(expr: sympy.Expr) -> bool:
    return bool(expr.is_Piecewise and len(expr.args) == 2)


def within_link(score: sympy.Expr) -> sympy.Expr:
    """What stands inside any link and constant bounds."""
    while isinstance(score, sympy.exp | sympy.Min | sympy.Max | Parentheses):
        if len(varying := [each for each in score.args if not each.is_number]) != 1:
            break
        score = varying[0]
    return score
