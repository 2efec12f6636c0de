"""Read a user's sympy expression as a formula whose constants can be refitted."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..._core.checks import unknown_name
from ..._core.graph import Node
from ..._core.primitives import EXP, LN, SYMPY_FUNCTIONS
from .form import EXTREMES, Factor, Formula, Free, Term, bracket, call, product_of
from .trees import to_node

MAX_START_NODES = 500


class Start(NamedTuple):
    """A formula whose input j is the table's `inputs[j]`."""

    formula: Formula
    inputs: list[int]

    @property
    def node(self) -> Node:
        return to_node(self.formula, self.inputs)


def read_start(start: Any, inputs: Mapping[str, int]) -> Start:
    """Every coefficient is free, and so is a power that was written as a float."""
    import sympy  # slow to import, but whoever passes `start` has it loaded

    if not isinstance(start, sympy.Expr):
        raise TypeError(
            "start must be a sympy expression in the columns' names, such as "
            f"2.0 * sympy.Symbol('x0') ** 2, not {start!r}."
        )
    for count, part in enumerate(sympy.preorder_traversal(start)):
        if count == MAX_START_NODES:
            raise ValueError(f"start passes the limit of {MAX_START_NODES} nodes.")
        if part.is_Symbol and part.name not in inputs:
            raise unknown_name("numeric column in start", part.name, inputs)
    names = sorted({symbol.name for symbol in start.free_symbols}, key=inputs.__getitem__)
    formula = _sum(start, {name: place for place, name in enumerate(names)})
    return Start(formula, [inputs[name] for name in names])


def _number(value: Any) -> float:
    if not value.is_real or not math.isfinite(value):
        raise ValueError(f"start holds the number {value}, which is not real and finite.")
    return float(value)


def _sum(expr: Any, inputs: Mapping[str, int]) -> Formula:
    return tuple(_product(each, inputs) for each in (expr.args if expr.is_Add else [expr]))


def _product(expr: Any, inputs: Mapping[str, int]) -> Term:
    parts = expr.args if expr.is_Mul else [expr]
    coefficient = math.prod(_number(part) for part in parts if part.is_number)
    factors = [each for part in parts if not part.is_number for each in _factors(part, inputs)]
    return Term(Free(coefficient), tuple(factors))


def _factors(expr: Any, inputs: Mapping[str, int]) -> list[Factor]:
    name = type(expr).__name__
    if expr.is_Symbol:
        return [Factor(inputs[expr.name])]
    if expr.is_Add or expr.is_Mul:
        return [bracket(*_sum(expr, inputs))]
    if expr.is_Pow and expr.exp.is_number:
        power = Free(_number(expr.exp)) if expr.exp.is_Float else _number(expr.exp)
        return [bracket(*_sum(expr.base, inputs), power=power)]
    if expr.is_Pow:
        exponent, base = bracket(*_sum(expr.exp, inputs)), _sum(expr.base, inputs)
        if expr.base.is_number and _number(expr.base) > 0:
            return [call(EXP, Term(Free(math.log(expr.base)), (exponent,)))]
        return [call(EXP, Term(Free(1.0), (exponent, call(LN, *base))))]
    if (op := SYMPY_FUNCTIONS.get(name)) in EXTREMES:
        return [call(op, *(product_of(bracket(*_sum(each, inputs))) for each in expr.args))]
    if op is not None and len(expr.args) == 1:
        return [call(op, *_sum(expr.args[0], inputs))]
    allowed = ", ".join(SYMPY_FUNCTIONS)
    raise ValueError(f"start uses {name}, but may hold only arithmetic, powers, {allowed}.")
