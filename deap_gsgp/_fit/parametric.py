"""Any formula as a function of its constants, with its exact slopes by them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core import primitives as p
from .._core.expansion import fold
from .._core.graph import Node, Token, from_tokens
from .._core.primitives import ADD, CONST, INPUT, MUL, NEG, QUOTIENT, REF, ROOT, SQUARE, SUB, Array
from .._engine.evaluation import evaluate, run
from .._engine.program import for_trees

# The slope by each operand, in prefix order: A and B are the first and the last operand, V is the
# primitive's value and G the slope by that. A test or a gate has none.
A, B, V, G = "abvg"
_LESS_SQUARE, _MORE_SQUARE = [SUB, 1.0, SQUARE, A], [ADD, 1.0, SQUARE, A]
_SIGN = [SUB, p.GREATER, A, 0.0, p.GREATER, 0.0, A]
_ABOVE, _NOT_ABOVE = [MUL, G, p.GREATER, A, B], [MUL, G, SUB, 1.0, p.GREATER, A, B]
_DIVIDED = [QUOTIENT, MUL, G, p.GREATER, p.ABS, B, p.PROTECTION, B]
SLOPES: dict[int, Sequence[Sequence[Any]]] = {
    ADD: ([G], [G]),
    SUB: ([G], [NEG, G]),
    MUL: ([MUL, G, B], [MUL, G, A]),
    QUOTIENT: ([QUOTIENT, G, B], [NEG, QUOTIENT, MUL, G, V, B]),
    p.DIV: (_DIVIDED, [NEG, MUL, V, *_DIVIDED]),
    p.AQ: (
        [QUOTIENT, G, ROOT, ADD, 1.0, SQUARE, B],
        [NEG, QUOTIENT, MUL, G, MUL, V, B, ADD, 1.0, SQUARE, B],
    ),
    p.POWER: ([MUL, G, MUL, B, p.POWER, A, SUB, B, 1.0], [MUL, G, MUL, V, p.LN, A]),
    p.MIN: (_NOT_ABOVE, _ABOVE),
    p.MAX: (_ABOVE, _NOT_ABOVE),
    p.FILL: ([MUL, G, SUB, 1.0, p.MISSING, A], [MUL, G, p.MISSING, A]),
    NEG: ([NEG, G],),
    p.ABS: ([MUL, G, *_SIGN],),
    SQUARE: ([MUL, 2.0, MUL, G, A],),
    ROOT: ([QUOTIENT, MUL, 0.5, G, V],),
    p.SQRT: ([QUOTIENT, MUL, 0.5, MUL, G, V, A],),
    p.EXP: ([MUL, G, V],),
    p.LN: ([QUOTIENT, G, A],),
    p.LOG: ([QUOTIENT, MUL, G, p.GREATER, p.ABS, A, p.PROTECTION, A],),
    p.SIN: ([MUL, G, p.COS, A],),
    p.COS: ([NEG, MUL, G, p.SIN, A],),
    p.TAN: ([MUL, G, ADD, 1.0, SQUARE, V],),
    p.ASIN: ([QUOTIENT, G, ROOT, *_LESS_SQUARE],),
    p.ACOS: ([NEG, QUOTIENT, G, ROOT, *_LESS_SQUARE],),
    p.ATAN: ([QUOTIENT, G, *_MORE_SQUARE],),
    p.SINH: ([MUL, G, p.COSH, A],),
    p.COSH: ([MUL, G, p.SINH, A],),
    p.TANH: ([MUL, G, SUB, 1.0, SQUARE, V],),
    p.ASINH: ([QUOTIENT, G, ROOT, *_MORE_SQUARE],),
    p.ACOSH: ([QUOTIENT, G, ROOT, NEG, *_LESS_SQUARE],),
    p.ATANH: ([QUOTIENT, G, *_LESS_SQUARE],),
    p.SIGMOID: ([MUL, G, MUL, V, SUB, 1.0, V],),
    **dict.fromkeys([p.MISSING, p.EQUAL, p.GREATER, p.FLOOR, *p.GATES.values()], ()),
    p.IF: ([0.0], [MUL, G, p.GREATER, A, 0.0], [MUL, G, p.NOT, A]),
}
_FIRST_FIELD = 2**40  # past any column


class Parametric:
    """A flat tree in which input ~k is constant k, and its slopes by the `wanted` constants.

    They are further outputs of one program, found by going back from the root to the leaves.
    """

    def __init__(self, tree: Node, wanted: Sequence[int]) -> None:
        # The only calls in a short formula are fields of dates, which are read like columns.
        tokens, self._fields = list(tree.tokens()), list[Node]()
        for at in reversed([at for at, (op, _) in enumerate(tokens) if op == p.CALL]):
            if (field := from_tokens(tokens[at : at + 2])) not in self._fields:
                self._fields.append(field)
            tokens[at : at + 2] = [(INPUT, _FIRST_FIELD + self._fields.index(field))]
        inputs = {item for op, item in tokens if op == INPUT}
        self._columns = sorted(at for at in inputs if at >= 0)
        self._constants = sorted(~at for at in inputs if at < 0)
        rows = {at: row for row, at in enumerate([*self._columns, *(~k for k in self._constants)])}
        sought = {~k for k in wanted}
        trees: list[list[Token]] = []

        def stored(tree: list[Token]) -> Token:
            if len(tree) == 1:
                return tree[0]
            trees.append(tree)
            return REF, len(trees) - 1

        def forward(token: Token, operands: list[Any]) -> tuple[Token, bool, Token, list[Any]]:
            """Where its value is, and whether that depends on a wanted constant."""
            op, item = token
            if not operands:
                return (
                    (op, rows[item]) if op == INPUT else token,
                    op == INPUT and item in sought,
                    token,
                    [],
                )
            value = stored([(op, 0), *[each[0] for each in operands]])
            return value, any(each[1] for each in operands), token, operands

        root, parts = fold(tokens, forward), defaultdict[int, list[Token]](list)
        pending: list[tuple[Any, Token]] = [(root, (CONST, 1.0))] if root[1] else []
        while pending:
            (value, _, (op, item), operands), slope = pending.pop()
            if not operands:
                # 0·∞ arises where the slope is 0, as of x^b at x = 0.
                parts[~item] += [(ADD, 0), (p.FILL, 0), slope, (CONST, 0.0)]
                continue
            known = {A: operands[0][0], B: operands[-1][0], V: value, G: slope}
            for operand, rule in zip(operands, SLOPES[op], strict=False):
                if operand[1]:
                    code = [
                        known.get(x) or ((x, 0) if type(x) is int else (CONST, x)) for x in rule
                    ]
                    pending.append((operand, stored(code)))
        first_output = len(trees)
        trees += [[root[0]], *([*parts[k], (CONST, 0.0)] for k in wanted)]
        codes, args = zip(*[token for tree in trees for token in tree], strict=True)
        ends = np.cumsum([len(tree) for tree in trees])
        flat = np.array(codes, np.uint8), np.array(args, np.float64)
        self._program = for_trees(*flat, ends, len(inputs), first_output)

    def at(self, values: Array, columns: Array) -> Array:
        """The outputs and then the slopes, on each row.

        With further axes, `values` holds several sets of constants or one for each row, and is
        broadcast against the rows.
        """
        values, count = values if values.ndim > 1 else values[:, None], len(self._columns)
        shape = (*values.shape[1:-1], columns.shape[1])
        table = np.empty((count + len(self._constants), *shape))
        read = columns[self._columns[: count - len(self._fields)]]
        read = np.vstack([read, evaluate(self._fields, columns)]) if self._fields else read
        table[:count] = read.reshape(count, *(1,) * (len(shape) - 1), shape[-1])
        table[count:] = values[self._constants]
        found = run(self._program, table.reshape(len(table), math.prod(shape)))
        found[1:][np.isinf(found[1:])] = 0.0
        return found.reshape(len(found), *shape)
