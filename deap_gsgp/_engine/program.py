"""Turn flat trees into the interpreter's instructions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from .._expressions.graph import Node
from .._expressions.primitives import ARITIES, CONST, INPUT, MUL, REF, SIGMOID, TANH, Array
from .compiling import inlined, kernel, reads

# Instructions beyond the primitives' own.
SCALE, PROJECT, OUTPUT = range(len(ARITIES), len(ARITIES) + 3)
# PROJECT computes this many neurons at once, so that each input is read once for all of them.
PROJECTED = 4

_ARITIES = np.array(ARITIES)
_NO_WEIGHTS = np.empty((0, 0))


class Program(NamedTuple):
    """Instructions (opcode, result, left, right) over slots, each of which holds a block of rows.

    INPUT fills a slot from column `left`, CONST and SCALE use the instruction's entry of
    `constants`, PROJECT uses rows of `weights` from `left` on, and OUTPUT hands slot `left` over
    as output number `result`.
    """

    code: NDArray[np.int32]
    constants: Array
    weights: Array
    n_slots: int
    n_outputs: int


@inlined
def _take_slot(free: Any, counts: Any) -> int:
    """`counts` is (slots ever used, slots in `free`)."""
    if counts[1] > 0:
        counts[1] -= 1
        return free[counts[1]]
    counts[0] += 1
    return counts[0] - 1


@inlined
def _release(slot: int, readers: Any, free: Any, counts: Any) -> None:
    readers[slot] -= 1
    if readers[slot] == 0:
        free[counts[1]] = slot
        counts[1] += 1


@kernel(
    reads(types.uint8), reads(types.float64), reads(types.int64), reads(types.int64), types.int64
)
def _assemble(ops: Any, args: Any, ends: Any, outputs: Any, n_inputs: int) -> Any:
    """Read each tree backwards with a stack of slots; a slot is reused after its last reader.

    `outputs[t]` is tree t's output number, or -1, and a REF's argument is an earlier tree.
    Source j is input j, source n_inputs + j its sigmoid, and the rest are the trees. Each is
    computed once: half of all random trees are a bare input.
    """
    first_tree = 2 * n_inputs
    uses = np.zeros(first_tree + len(ends), np.int64)
    homes = np.zeros(len(uses), np.int64)  # a source's slot plus one
    for at in range(len(ops)):
        if ops[at] == REF:
            uses[first_tree + int(args[at])] += 1
        elif ops[at] == INPUT:
            column = int(args[at])
            squashed = at > 0 and ops[at - 1] == SIGMOID
            uses[n_inputs + column] += squashed
            uses[column] += not squashed or uses[n_inputs + column] == 1

    code = np.zeros((len(ops) + len(ends), 4), np.int32)
    constants = np.zeros(len(code), np.float64)
    stack = np.zeros(len(ops), np.int64)
    readers = np.zeros(len(ops), np.int64)
    free = np.zeros(len(ops), np.int64)
    counts = np.zeros(2, np.int64)
    size = 0
    for tree in range(len(ends)):
        start = ends[tree - 1] if tree else 0
        at, depth = ends[tree], 0
        while at > start:
            at -= 1
            op, source = int(ops[at]), -1
            if op == REF:
                source = first_tree + int(args[at])
            elif op == INPUT:
                source = int(args[at])
                if at > start and ops[at - 1] == SIGMOID and homes[n_inputs + source]:
                    source += n_inputs
                    at -= 1
            elif op == SIGMOID and ops[at + 1] == INPUT:
                source = n_inputs + int(args[at + 1])
            if source >= 0 and homes[source]:
                stack[depth] = homes[source] - 1
                depth += 1
                continue
            n_operands = _ARITIES[op]
            left = right = source
            constants[size] = args[at]
            if op == CONST and at > start and ops[at - 1] == MUL:
                op, n_operands = SCALE, 1
                at -= 1
            if n_operands:
                left, right = stack[depth - 1], stack[depth - n_operands]
            for _ in range(n_operands):
                depth -= 1
                _release(stack[depth], readers, free, counts)
            slot = _take_slot(free, counts)
            readers[slot] = 1
            if source >= 0:
                homes[source], readers[slot] = slot + 1, uses[source]
            code[size, 0], code[size, 1], code[size, 2], code[size, 3] = op, slot, left, right
            size += 1
            stack[depth] = slot
            depth += 1
        homes[first_tree + tree] = stack[0] + 1
        readers[stack[0]] += uses[first_tree + tree]
        if outputs[tree] >= 0:
            code[size, 0], code[size, 1], code[size, 2] = OUTPUT, outputs[tree], stack[0]
            size += 1
        _release(stack[0], readers, free, counts)
    return code[:size], constants, counts[0]


def for_trees(
    ops: NDArray[np.uint8], args: Array, ends: NDArray[np.int64], n_inputs: int
) -> Program:
    """One output for each of the trees that lie end to end in `ops` and `args`."""
    code, constants, n_slots = _assemble(ops, args, ends, np.arange(len(ends)), n_inputs)
    return Program(code, constants, _NO_WEIGHTS, n_slots, len(ends))


def for_graph(order: Sequence[Node], roots: Sequence[Node], n_inputs: int) -> Program:
    """One output for each root; `order` lists their graph's nodes, parents first."""
    places = {node.digest: place for place, node in enumerate(order)}
    # A reference to each root is what outputs it, so a root may be asked for twice.
    ops = np.frombuffer(
        b"".join([node.ops for node in order]) + bytes([REF]) * len(roots), np.uint8
    )
    args = np.frombuffer(bytearray().join([*(node.args for node in order), bytes(8 * len(roots))]))
    referred = [parent for node in order for parent in node.parents] + list(roots)
    args[ops == REF] = [places[node.digest] for node in referred]
    ends = np.array([len(node.ops) for node in order] + [1] * len(roots)).cumsum()
    outputs = np.arange(-len(order), len(roots))
    code, constants, n_slots = _assemble(ops, args, ends, outputs, n_inputs)
    return Program(code, constants, _NO_WEIGHTS, n_slots, len(roots))


def for_neurons(weights: Array) -> Program:
    """tanh(w · x + b) for each row of `weights`, whose last column is the bias."""
    count, n_inputs = weights.shape[0], weights.shape[1] - 1
    n_groups = -(-count // PROJECTED)
    padded = np.zeros((n_groups * PROJECTED, n_inputs + 1))
    padded[:count] = weights
    neurons = np.arange(len(padded)).reshape(n_groups, PROJECTED)
    slots = n_inputs + np.arange(PROJECTED)

    loads = np.zeros((n_inputs, 4), np.int32)
    loads[:, 0], loads[:, 1], loads[:, 2] = INPUT, np.arange(n_inputs), np.arange(n_inputs)
    groups = np.zeros((n_groups, 1 + 2 * PROJECTED, 4), np.int32)
    project, squash, output = groups[:, 0].T, groups[:, 1::2], groups[:, 2::2]
    project[0], project[1], project[2] = PROJECT, n_inputs, neurons[:, 0]
    squash[..., 0], squash[..., 1], squash[..., 2] = TANH, slots, slots
    output[..., 0], output[..., 1], output[..., 2] = OUTPUT, neurons, slots
    code = np.concatenate([loads, groups.reshape(-1, 4)])
    code = code[: len(code) - 2 * (len(padded) - count)]
    return Program(code, np.zeros(len(code)), padded, n_inputs + PROJECTED, count)
