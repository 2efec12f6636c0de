"""Formulas with a number in the place of some inputs, worked out as far as it goes."""

from collections.abc import Mapping, Sequence

import numpy as np

from .expansion import fold
from .graph import Node, Token, from_tokens, in_order
from .primitives import CALL, CONST, INPUT, PRIMITIVES, REF


@np.errstate(all="ignore")
def held_at(roots: Sequence[Node], numbers: Mapping[int, float]) -> list[Node]:
    """No trace remains of a subtree that reads only those inputs: not its knots, nor its scale."""
    rebuilt: dict[Node, Node] = {}

    def combine(token: Token, operands: list[list[Token]]) -> list[Token]:
        op, item = token
        if op == INPUT and item in numbers:
            return [(CONST, numbers[item])]
        if op == REF:
            node = rebuilt[item]
            return [*node.tokens()] if node.ops[0] == CONST and node != item else [(REF, node)]
        if op in PRIMITIVES and all(operand[0][0] == CONST for operand in operands):
            value = PRIMITIVES[op].numpy(*(np.float64(operand[0][1]) for operand in operands))
            return [(CONST, float(np.nan_to_num(value)))]
        if op == CALL and all(operand[0][0] == CONST for operand in operands):
            return [(CONST, float(item.call(*(np.float64(x[0][1]) for x in operands))))]
        return sum(operands, [token])

    for node in in_order(roots):
        is_touched = any(rebuilt[parent] != parent for parent in node.parents) or (
            INPUT in node.ops and any(op == INPUT and item in numbers for op, item in node.tokens())
        )
        rebuilt[node] = from_tokens(fold(node.tokens(), combine)) if is_touched else node
    return [rebuilt[root] for root in roots]
