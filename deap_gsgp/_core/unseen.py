"""What a formula makes of a label that training lacked: each test takes its training share."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .columns import COMMON_LABELS, OTHER_LEVEL, Column
from .expansion import fold
from .graph import Node, Token, apply, from_tokens, in_order, variable
from .primitives import ADD, CALL, CONST, EQUAL, FILL, INPUT, MUL, PRIMITIVES, REF, Array


def is_unseen(place: int, column: Column) -> Node:
    """A NaN is unseen too, unless training had one."""
    code = variable(place) if column.had_missing else apply(FILL, variable(place), OTHER_LEVEL)
    return apply(EQUAL, code, OTHER_LEVEL)


def unseen_rows(columns: Sequence[Column], rows: Array) -> dict[int, Any]:
    """Which encoded rows are so, by the place of each column that has any."""
    found = {
        place: rows[place] < 0 if column.had_missing else ~(rows[place] >= 0)
        for place, column in enumerate(columns)
        if column.shares
    }
    return {place: mask for place, mask in found.items() if mask.any()}


class _Subtree(NamedTuple):
    """One that reads only the labels at `place` has `values`: for each level, and for any other.

    A constant has one value and no place, and anything else has no values.
    """

    given: list[Token]
    rewritten: list[Token]
    place: int | None = None
    values: Any = None


class _Rewriter:
    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns, self.known = columns, dict[Node, _Subtree]()

    def combine(self, token: Token, operands: list[_Subtree]) -> _Subtree:
        op, item = token
        if op == REF:
            return self.known[item]
        if op == CONST:
            return _Subtree([token], [token], None, np.float64(item))
        if op == INPUT and 0 < (count := len(self.columns[item].shares)) <= COMMON_LABELS:
            return _Subtree([token], [token], item, np.append(np.arange(count), OTHER_LEVEL))
        given = sum((operand.given for operand in operands), [token])
        rewritten = sum((operand.rewritten for operand in operands), [token])
        places = {operand.place for operand in operands} - {None}
        if op in (INPUT, CALL) or len(places) > 1 or any(x.values is None for x in operands):
            return _Subtree(given, rewritten)
        place = next(iter(places), None)
        values = PRIMITIVES[op].numpy(*(operand.values for operand in operands))
        # The largest subtree that is 0 or 1 is the test, as in max([x = a], [x = b]).
        if place is not None and ((values == 0) | (values == 1)).all():
            column = self.columns[place]
            change = float(np.dot(column.shares, values[:-1]) - values[-1])
            extra = [(MUL, None), (CONST, change), (REF, is_unseen(place, column))]
            rewritten = [(ADD, None), *given, *extra] if change else given
        return _Subtree(given, rewritten, place, values)


@np.errstate(all="ignore")
def with_shares(roots: Sequence[Node], columns: Sequence[Column]) -> list[Node]:
    """The formulas with `test + share * is_unseen` for each test of labels."""
    if not any(column.shares for column in columns):
        return list(roots)
    rewriter, nodes = _Rewriter(columns), dict[Node, Node]()
    for node in in_order(roots):
        whole = fold(node.tokens(), rewriter.combine)
        nodes[node] = node if whole.rewritten == whole.given else from_tokens(whole.rewritten)
        rewriter.known[node] = whole._replace(given=[(REF, node)], rewritten=[(REF, nodes[node])])
    return [nodes[root] for root in roots]
