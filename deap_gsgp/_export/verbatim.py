"""A template in sympy as its user wrote it, with each constant in its place."""

import math
from collections.abc import Sequence

import sympy

from .._core import primitives as ops
from .._core.expansion import fold
from .._core.graph import Node, Token
from .named_constants import signed_product
from .sums import CONSTRUCTORS, ONE, Sum
from .symbols import number
from .unseen_pieces import within_groups

_FUNCTIONS = {op: name for name, op in ops.SYMPY_FUNCTIONS.items()}


def _is_test(expr: sympy.Expr) -> bool:
    return bool(expr.is_Piecewise and {piece.expr for piece in expr.args} == {sympy.S.Zero, ONE})


def write_verbatim(tree: Node, symbols: Sequence[sympy.Symbol], keeps_divisors: bool) -> sympy.Expr:
    """A label that has no constant gives NaN or, with `keeps_divisors`, divides by zero."""
    groupings: dict[sympy.Expr, None] = {}

    def write(token: Token, operands: list[sympy.Expr]) -> sympy.Expr:
        op, item = token
        if op == ops.INPUT:
            return symbols[item]
        if op == ops.CONST:
            return {math.pi: sympy.pi, math.e: sympy.E}.get(item) or number(item)
        first, last = operands[0], operands[-1]
        if op in (ops.ADD, ops.SUB):
            added = sympy.Add.make_args(last) if op == ops.ADD else [signed_product(-ONE, last)]
            return sympy.Add(*sympy.Add.make_args(first), *added, evaluate=False)
        if op in (ops.MUL, ops.NEG):
            return signed_product(first, last if op == ops.MUL else -ONE)
        if op == ops.QUOTIENT:
            is_check = all(map(_is_test, sympy.Add.make_args(last)))  # 1 for every known label
            if is_check and not keeps_divisors:
                groupings[last] = None
                return first
            return signed_product(first, sympy.Pow(last, -1, evaluate=False))
        if op in (ops.SQUARE, ops.ROOT, ops.POWER):
            power = {ops.SQUARE: sympy.Integer(2), ops.ROOT: sympy.S.Half}.get(op, last)
            return sympy.Pow(first, power, evaluate=False)
        if op == ops.EXP:
            return sympy.exp(first, evaluate=False)
        if op == ops.SIGMOID:
            below = write((ops.EXP, None), [signed_product(-ONE, first)])
            return sympy.Pow(sympy.Add(ONE, below, evaluate=False), -1, evaluate=False)
        if op in _FUNCTIONS:
            return getattr(sympy, _FUNCTIONS[op])(*operands, evaluate=False)
        return Sum.of(ops.PRIMITIVES[op].sympy(CONSTRUCTORS, *map(Sum.of, operands))).expr

    return within_groups(fold(tree.tokens(), write), groupings)
