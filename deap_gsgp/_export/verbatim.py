"""A template in sympy as its user wrote it, with each number in its place."""

import math

import sympy

from .._core import primitives as ops
from .._core.expansion import expand, fold
from .._core.graph import Node, Token
from .._model.model import Model
from .sums import CONSTRUCTORS, FAR_OFFSET, ONE, TAME_EXPONENT, Sum
from .symbols import Parentheses, number, to_float
from .unseen_pieces import within_groups

_FUNCTIONS = {op: name for name, op in ops.SYMPY_FUNCTIONS.items()}


def _is_negative(expr: sympy.Expr) -> bool:
    return bool(expr.is_Number and expr < 0)


def _product(*operands: sympy.Expr) -> sympy.Expr:
    """The numbers come first, and any minus sign before them all."""
    factors = [factor for operand in operands for factor in sympy.Mul.make_args(operand)]
    is_negative = sum(map(_is_negative, factors)) % 2
    numbers = [abs(x) for x in factors if x.is_Number and abs(x) != 1]
    if is_negative and any(x.is_Pow and x.base.is_Mul for x in factors):
        # sympy's str would drop the brackets from −2·3/(a·b).
        numbers = [number(math.prod(map(to_float, numbers)))]
    numbers = [-(numbers or [ONE])[0], *numbers[1:]] if is_negative else numbers
    return sympy.Mul(*numbers, *(x for x in factors if not x.is_Number), evaluate=False)


def _held(expr: sympy.Expr, most: float = FAR_OFFSET) -> sympy.Expr:
    is_far = expr.is_Add and any(x.is_number and abs(x) > most for x in expr.args)
    return Parentheses(expr) if is_far else expr


def _is_test(expr: sympy.Expr) -> bool:
    return bool(expr.is_Piecewise and {piece.expr for piece in expr.args} == {sympy.S.Zero, ONE})


def write_verbatim(output: Node, model: Model, keeps_divisors: bool = False) -> sympy.Expr:
    """A label that has no constant gives NaN or, with `keeps_divisors`, divides by zero."""
    groupings: dict[sympy.Expr, None] = {}

    def write(token: Token, operands: list[sympy.Expr]) -> sympy.Expr:
        op, item = token
        if op == ops.INPUT:
            return sympy.Symbol(model.columns[item].name)
        if op == ops.CONST:
            return {math.pi: sympy.pi, math.e: sympy.E}.get(item) or number(item)
        first, last = operands[0], operands[-1]
        if op in (ops.ADD, ops.SUB):
            added = sympy.Add.make_args(last) if op == ops.ADD else [_product(-ONE, last)]
            return sympy.Add(*sympy.Add.make_args(first), *added, evaluate=False)
        if op in (ops.MUL, ops.NEG):
            return _product(_held(first), _held(last) if op == ops.MUL else -ONE)
        if op == ops.QUOTIENT:
            is_check = all(map(_is_test, sympy.Add.make_args(last)))  # 1 for every known label
            if is_check and not keeps_divisors:
                groupings[last] = None
                return first
            return _product(_held(first), sympy.Pow(_held(last), -1, evaluate=False))
        if op in (ops.SQUARE, ops.ROOT, ops.POWER):
            power = {ops.SQUARE: sympy.Integer(2), ops.ROOT: sympy.S.Half}.get(op, last)
            return sympy.Pow(_held(first), power, evaluate=False)
        if op == ops.EXP:
            return sympy.exp(_held(first, TAME_EXPONENT), evaluate=False)
        if op == ops.SIGMOID:
            below = write((ops.EXP, None), [_product(-ONE, first)])
            return sympy.Pow(sympy.Add(ONE, below, evaluate=False), -1, evaluate=False)
        if op in _FUNCTIONS:
            return getattr(sympy, _FUNCTIONS[op])(*operands, evaluate=False)
        return Sum.of(ops.PRIMITIVES[op].sympy(CONSTRUCTORS, *map(Sum.of, operands))).expr

    return within_groups(fold(expand(output), write), groupings)
