"""A Boolean function's or a rule's output at every setting of what it reads."""

import math
from typing import NamedTuple

import numpy as np

from .._core.graph import Node, from_tokens, in_order, subtree_end, variable
from .._core.primitives import CONST, GATES, INPUT, REF
from .._core.substitution import substitute, used_inputs
from .._engine.evaluation import evaluate
from .._model.model import Model
from .covers import Table

MOST_INPUTS = 16
MOST_SETTINGS = 2**MOST_INPUTS


class TruthTable(NamedTuple):
    """`outputs` has an axis for each of the `atoms`, which are inputs or comparisons."""

    outputs: Table
    atoms: list[Node]
    #: The places of the columns, where the atoms are inputs.
    inputs: list[int]


def _over_comparisons(root: Node) -> tuple[Node, list[Node]]:
    """The gates alone, with an input for each distinct tree that they read."""
    atoms, rebuilt = dict[Node, int](), dict[Node, Node]()
    for node in in_order([root]):
        kept, tokens, start = [], list(node.tokens()), 0
        while start < len(tokens):
            (op, item), end = tokens[start], start + 1
            if op == REF:
                item = rebuilt[item]
            elif op != CONST and op not in GATES.values():
                end = subtree_end(tokens, start)
                op, item = INPUT, atoms.setdefault(from_tokens(tokens[start:end]), len(atoms))
            kept.append((op, item))
            start = end
        rebuilt[node] = from_tokens(kept)
    return rebuilt[root], list(atoms)


def truth_table(model: Model, with_unseen: bool) -> TruthTable | None:
    """None if it is too large. An unseen label has the last place on its axis."""
    root, columns = model.outputs[0], model.columns
    if any(column.kind == "number" for column in columns):
        root, atoms = _over_comparisons(root)
    else:
        atoms = list(map(variable, range(len(columns))))
    read = used_inputs([root])
    shape = [len(model.labels[at]) + with_unseen if model.labels else 2 for at in read]
    if len(read) > MOST_INPUTS or (size := math.prod(shape)) > MOST_SETTINGS:
        return None
    [root] = substitute(
        [root], [variable(read.index(at) if at in read else 0) for at in range(len(atoms))]
    )
    settings = np.indices(shape or [1], np.float64).reshape(-1, size)
    outputs = evaluate([root], settings)[0].reshape(shape)
    outputs = outputs.astype(np.intp) if model.is_rule else outputs > 0
    return TruthTable(np.asarray(outputs), [atoms[at] for at in read], read)
