"""Plain NumPy evaluation: the route for a user's own functions, and the kernels' oracle."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from .expansion import fold
from .graph import Node, Token, in_order
from .primitives import CALL, CONST, INPUT, PRIMITIVES, REF, Array

_NUMPY_FORMS = {op: primitive.numpy for op, primitive in PRIMITIVES.items()}


def evaluate_with_numpy(
    roots: Sequence[Node],
    columns: Array,
    replaced: Mapping[int, Callable[..., Array]] | None = None,
) -> Array:
    """Each root's outputs, one root a row, on `columns` of shape (inputs, rows).

    `replaced` holds functions to use in the place of some primitives' NumPy forms.
    """
    forms = {**_NUMPY_FORMS, **(replaced or {})}
    values: dict[Node, Array] = {}

    def combine(token: Token, operands: list[Array]) -> Array:
        op, item = token
        if op == INPUT:
            return columns[item]
        if op == CONST:
            return np.full(columns.shape[1], item)
        if op == REF:
            return values[item]
        return item.call(*operands) if op == CALL else forms[op](*operands)

    order = in_order(roots)
    last_reader = {parent: node for node in order for parent in node.parents}
    wanted = set(roots)
    with np.errstate(all="ignore"):
        for node in order:
            values[node] = fold(node.tokens(), combine)
            for parent in set(node.parents) - wanted:
                if last_reader[parent] is node:
                    del values[parent]
    return np.array([values[root] for root in roots], dtype=np.float64)
