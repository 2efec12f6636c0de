"""Formulas that pass through infinity, as a/(1 + k/x) does at x = 0.

A spreadsheet gives an error there. A second formula then repeats the arithmetic, with a huge
number for infinity.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from .._core import primitives as ops
from .._core.expansion import expand, fold
from .._core.graph import Node, Token

_INFINITY, _MOST_NODES, _MOST_BRACKETS = "1E+307", 2000, 40
_SUM = "IF(AND(ABS({0})>=@,ABS({1})>=@,SIGN({0})=%sSIGN({1})),NA(),MAX(-@,MIN(@,{0}%s{1})))"
_QUOTIENT = (
    "IFERROR(IF(ABS({0})>=@,NA(),IF(ABS({1})>=@,0,{0}/{1})),"
    "IF(ABS({1})>=@,NA(),@/SIGN({0})*IF({1}<0,-1,1)))"
)
_POWER = (
    "IFERROR(IF(OR({0}=0,ABS({0})>=@,ABS({1})>=@),NA(),POWER({0},{1})),"
    "IF(OR({0}=1,{1}=0),1,IF({0}<0,POWER(-1,{1}),1)*IF((ABS({0})>1)=({1}>0),@,0)))"
)
# Each takes and gives infinity, written @. Dividing it by the sign of 0 gives no number.
_FORMS = {
    ops.ADD: _SUM % ("-", "+"),
    ops.SUB: _SUM % ("", "-"),
    ops.MUL: "IFERROR(IF(OR(ABS({0})>=@,ABS({1})>=@),NA(),{0}*{1}),@/SIGN({0})/SIGN({1}))",
    ops.QUOTIENT: _QUOTIENT,
    ops.DIV: f"IF(ABS({{1}})<={ops.PROTECTION},1,{_QUOTIENT})",
    ops.POWER: _POWER,
    ops.SQUARE: _POWER.replace("{1}", "2"),
    ops.ROOT: "IF({0}>=@,@,SQRT({0}))",
    ops.LN: "IF({0}=0,-@,IF({0}>=@,@,LN({0})))",
    ops.EXP: "IF({0}>706,@,IF({0}<-708,0,EXP({0})))",
    ops.SINH: "IF(ABS({0})>707,@*SIGN({0}),SINH({0}))",
    ops.COSH: "IF(ABS({0})>707,@,COSH({0}))",
    ops.ATANH: "IF(ABS({0})=1,@*{0},ATANH({0}))",
}
_BOUNDED = {ops.TANH, ops.ATAN, ops.SIGMOID, ops.GREATER, *ops.GATES.values()} - {ops.IF}
_AS_THEY_ARE = {ops.NEG, ops.ABS, ops.MIN, ops.MAX, ops.IF, *_BOUNDED}
# The operands that may be infinite where the result is not.
_ABSORBED = dict.fromkeys([*_BOUNDED, ops.MIN, ops.MAX, ops.EXP, ops.POWER, ops.IF], slice(3))
_ABSORBED |= dict.fromkeys([ops.QUOTIENT, ops.DIV], slice(1, 2))
_FINITE = "IF(ABS({0})<@,{0},NA())"


class Operand(NamedTuple):
    """Code, and what is known of it: a lower bound, and whether it is that very constant."""

    code: str
    low: float = -math.inf
    is_constant: bool = False
    may_be_infinite: bool = False
    has_limit: bool = False


def _makes_infinity(op: int, first: Operand, last: Operand) -> bool:
    if op == ops.QUOTIENT:
        return not (last.low > 0 or (last.is_constant and last.low != 0))
    if op == ops.POWER:
        return first.low <= 0 and last.low <= 0
    return first.low <= 0 if op == ops.LN else op in (ops.EXP, ops.SINH, ops.COSH, ops.ATANH)


def _lower_bound(op: int, first: Operand, last: Operand) -> float:
    known = {ops.ADD: first.low + last.low, ops.MAX: max(first.low, last.low)}
    return known.get(op, 0.0 if op in (ops.ABS, ops.SQUARE, ops.EXP) else -math.inf)


def _written(root: Node, inputs: Sequence[Operand], helper: Callable[[str], str]) -> Operand:
    def filled(template: str, *codes: str) -> str:
        short = (
            helper(x) if x.count("(") * template.count(f"{{{at}}}") > _MOST_BRACKETS else x
            for at, x in enumerate(codes)
        )
        return template.replace("@", _INFINITY).format(*short)

    def finite(value: Operand) -> str:
        return filled(_FINITE, value.code) if value.may_be_infinite else value.code

    def combine(token: Token, operands: list[Operand]) -> Operand:
        op, item = token
        if not operands:
            return inputs[item] if op == ops.INPUT else Operand(f"({item!r})", item, True)
        first, last, usual = operands[0], operands[-1], ops.PRIMITIVES[op].excel
        is_open = _makes_infinity(op, first, last) or any(x.may_be_infinite for x in operands)
        is_open &= op in _FORMS or op in _AS_THEY_ARE
        codes = (x.code if is_open else finite(x) for x in operands)
        code = filled(_FORMS.get(op, usual) if is_open else usual, *codes)
        absorbs = any(x.may_be_infinite for x in operands[_ABSORBED.get(op, slice(0))])
        may_be_zeroth = op == ops.POWER and is_open and not last.is_constant  # 0^0 is 1
        has_limit = absorbs or may_be_zeroth or any(x.has_limit for x in operands)
        low = _lower_bound(op, first, last)
        return Operand(code, low, False, is_open and op not in _BOUNDED, has_limit)

    whole = fold(expand(root), combine)
    return whole._replace(code=finite(whole))


def with_limit(
    code: str, root: Node, inputs: Sequence[Operand], helper: Callable[[str], str]
) -> str:
    """`code` computes `root`. `helper` puts a formula in a column, and gives its cell."""
    if root.size > _MOST_NODES or any(op == ops.CALL for op, _ in expand(root)):
        return code
    if not _written(root, inputs, lambda _: "").has_limit:  # a trial, which adds no column
        return code
    return f"IFERROR({code},{helper(_written(root, inputs, helper).code)})"
