"""A Boolean function or a rule in sympy's logic, gate by gate."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy
from sympy.functions.elementary.piecewise import ExprCondPair
from sympy.logic.boolalg import Boolean

from .._core import primitives as ops
from .._core.expansion import fold
from .._core.graph import Node, Token
from .._core.mutations import SETS_LABEL, SETS_TRUTH, last_mutation
from .._model.model import Model
from .naming import Forms, user_form
from .sums import CONSTRUCTORS, Sum
from .symbols import number, to_float

_GATES = {
    ops.AND: sympy.And,
    ops.OR: sympy.Or,
    ops.NOT: sympy.Not,
    ops.XOR: sympy.Xor,
    ops.NAND: sympy.Nand,
    ops.NOR: sympy.Nor,
}
_LONGEST_NESTED = 16


def label_test(model: Model, place: int, code: int) -> sympy.Symbol:
    """sympy cannot compare text, so each test of a label is a proposition of its own."""
    return sympy.Symbol(f"{model.columns[place].name} == {model.labels[place][code]!r}")


def _overridden(base: Boolean, steps: Sequence[tuple[Boolean, bool]]) -> Boolean:
    """Each step sets the value where its condition holds. A long run is halved, to nest less."""
    if len(steps) > _LONGEST_NESTED:
        early, late = steps[: len(steps) // 2], steps[len(steps) // 2 :]
        kept = sympy.And(_overridden(base, early), *(~case for case, value in late if not value))
        return kept | _overridden(sympy.false, late)
    for case, value in steps:
        base = base | case if value else base & ~case
    return base


def _chosen(case: Boolean, first: sympy.Expr, second: sympy.Expr) -> sympy.Expr:
    """sympy would multiply out any cases within `case`, which takes exponential time."""
    if case in (sympy.true, sympy.false):
        return first if case else second
    pair = sympy.Basic.__new__(ExprCondPair, first, case)
    return sympy.Basic.__new__(sympy.Piecewise, pair, ExprCondPair(second, True))


class Propositions:
    """It writes that a formula is true or, with `answer`, that a rule gives that code."""

    def __init__(self, model: Model, functions: Forms | None, answer: int | None = None) -> None:
        self._model, self._functions, self._answer = model, functions, answer
        self._symbols = [sympy.Symbol(column.name) for column in model.columns]
        self._numbers = {sympy.Symbol(x.name) for x in model.columns if x.kind == "number"}
        self._known: dict[Node, Any] = {}

    def write(self, node: Node) -> Boolean:
        return self._truth(self._value(node))

    def _value(self, node: Node) -> Any:
        if node not in self._known:
            base, steps = node, []
            while (last := last_mutation(base)) and last[1].kind in (SETS_TRUTH, SETS_LABEL):
                base, (step, term, kind) = last
                steps.append(
                    (self.write(term), step == (self._answer if kind == SETS_LABEL else 1))
                )
            if steps:
                self._known[node] = _overridden(self.write(base), steps[::-1])
            else:
                self._known[node] = fold(node.tokens(), self._combine)
        return self._known[node]

    def _is_truth(self, value: Any) -> bool:
        return isinstance(value, Boolean) and value not in self._numbers

    def _truth(self, value: Any) -> Boolean:
        if self._is_truth(value):
            return value
        if self._answer is not None:
            return sympy.sympify(value == self._answer)
        return sympy.Gt(value, 0, evaluate=value.is_Number)

    def _number(self, value: Any) -> sympy.Expr:
        return _chosen(value, sympy.S.One, sympy.S.Zero) if self._is_truth(value) else value

    @np.errstate(all="ignore")
    def _combine(self, token: Token, operands: list[Any]) -> Any:
        op, item = token
        if op in (ops.INPUT, ops.CONST):
            return self._symbols[item] if op == ops.INPUT else number(item)
        if op == ops.REF:
            return self._value(item)
        if op == ops.CALL:
            form = user_form(item, self._functions, "sympy", "lambda a, b: a < b")
            return sympy.sympify(form(*operands))
        if op in _GATES:
            return _GATES[op](*map(self._truth, operands))
        if op == ops.IF:
            case, first, second = self._truth(operands[0]), *operands[1:]
            if self._numbers and not (self._is_truth(first) or self._is_truth(second)):
                return _chosen(case, first, second)
            return (case & self._truth(first)) | (~case & self._truth(second))
        if op == ops.EQUAL and self._model.labels:
            return label_test(self._model, self._symbols.index(operands[0]), int(operands[1]))
        return self._arithmetic(op, list(map(self._number, operands)))

    def _arithmetic(self, op: int, operands: list[sympy.Expr]) -> Any:
        primitive, is_constant = ops.PRIMITIVES[op], all(x.is_Number for x in operands)
        if op in (ops.EQUAL, ops.GREATER):
            if is_constant or operands[0] == operands[1]:
                first, second = map(to_float, operands) if is_constant else (0.0, 0.0)
                return sympy.sympify(bool(primitive.numpy(first, second)))
            return (sympy.Eq if op == ops.EQUAL else sympy.Gt)(*operands, evaluate=False)
        if is_constant:
            return number(float(primitive.numpy(*(np.float64(to_float(x)) for x in operands))))
        return Sum.of(primitive.sympy(CONSTRUCTORS, *map(Sum.of, operands))).expr
