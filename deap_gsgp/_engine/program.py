"""Turn flat trees into the interpreter's instructions."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Annotated, Any, NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from .._core.calendar import spelling_of_field, without_fields
from .._core.graph import Node, in_order
from .._core.primitives import (
    ADD,
    ARITIES,
    CALL,
    CONST,
    INPUT,
    MUL,
    OPCODES,
    REF,
    SIGMOID,
    SUB,
    TANH,
    Array,
)
from .compiling import Indices, Opcodes, OutVector, Vector, inlined, kernel

# Instructions beyond the primitives' own.
SCALE, PROJECT, OUTPUT = range(len(ARITIES), len(ARITIES) + 3)
# PROJECT computes this many neurons at once, so that each input is read once for all of them.
PROJECTED = 4
# The slot that always holds zeros.
ZEROS = 0

_ARITIES = np.array(ARITIES)
_ARITIES[CALL] = 1  # only a lookup reaches the interpreter
_COMMON = "add", "sub", "mul", "div", "sigmoid", "tanh", "abs", "quotient"
_IS_RARE = ~np.isin(range(len(ARITIES)), [INPUT, CONST, REF, *(OPCODES[x] for x in _COMMON)])
_Table = Annotated[Any, types.int64[:, ::1]]


class Program(NamedTuple):
    """Instructions (opcode, result, left, right) over slots, each of which holds a block of rows.

    An instruction's entry of `constants` is the value of CONST, a factor on the result of INPUT,
    SUB and SCALE, the middle operand of IF, and for OUTPUT the sign of slot `right` in its sum with
    slot `left`, which is output number `result`. INPUT reads column `left`, and PROJECT the rows
    of `neurons` from `left` on. An operand below zero is minus the address of a stored vector.
    For CALL it is the place, further on in `constants`, of a lookup's length, starts and values.
    """

    code: NDArray[np.int64]
    constants: Array
    neurons: Array | None
    has_rare: bool
    n_slots: int
    n_outputs: int


@inlined
def offset_of(operand: int, work: Any, width: int, row: int) -> Any:
    """From the start of `work`, in values of 8 bytes: of a slot, or of that row of a vector."""
    stored = ((-operand - np.int64(work.ctypes.data)) >> 3) + row
    return operand * width if operand >= 0 else stored


@inlined
def _index(args: Any, at: int) -> Any:
    return np.int64(args[at])


@inlined
def _take_slot(free: Any, counts: Any) -> int:
    """`counts` is (slots ever used, slots in `free`)."""
    if counts[1] > 0:
        counts[1] -= 1
        return free[counts[1]]
    counts[0] += 1
    return counts[0] - 1


@inlined
def _release(slot: int, leaving: int, readers: Any, free: Any, counts: Any) -> None:
    if slot >= 0:
        readers[slot] -= leaving
        free[counts[1]] = slot
        counts[1] += leaving * (readers[slot] == 0)


@kernel
def _translate(
    ops: Opcodes,
    args: Vector,
    ends: Indices,
    first_output: int,
    n_inputs: int,
    resident: bool,
    code: _Table,
    constants: OutVector,
    books: _Table,
) -> Any:
    """Read each tree backwards with a stack of slots; a slot is reused after its last reader.

    The trees from `first_output` on are outputs, and a REF's argument is an earlier tree or a
    stored vector. Source j is input j, source n_inputs + j its sigmoid, and the rest are the
    trees. Each is computed once: half of all random trees are a bare input.
    """
    first_tree = 2 * n_inputs
    uses, homes = books[0], books[1]  # a home is a source's slot plus one
    # Random trees defeat branch prediction, so the bookkeeping is arithmetic where it can be.
    for source in range(first_tree + len(ends)):
        uses[source] = homes[source] = 0
    has_rare = False
    for at in range(len(ops)):
        has_rare |= _IS_RARE[ops[at]]
        if resident and ops[at] != REF:
            continue
        if ops[at] == REF and args[at] >= 0:
            uses[first_tree + _index(args, at)] += 1
        is_input = ops[at] == INPUT
        column = np.int64(args[at] if is_input else 0.0)
        squashed = is_input & (ops[at - 1] == SIGMOID)
        uses[n_inputs + column] += squashed
        uses[column] += is_input & (~squashed | (uses[n_inputs + column] == 1))

    stack, readers, free, counts = books[2], books[3], books[4], books[5]
    counts[0], counts[1] = 1 + first_tree * resident, 0
    for source in range(first_tree * resident):
        homes[source], readers[1 + source] = 2 + source, len(ops) + 1
    size = 0
    for tree in range(len(ends)):
        start = ends[tree - 1] if tree else 0
        at, depth = ends[tree], 0
        # An output's two addends are joined as it is handed over, saving a pass.
        is_sum = ops[start] == ADD or ops[start] == SUB
        is_sum &= tree >= first_output and not uses[first_tree + tree]
        while at > start + is_sum:
            at -= 1
            op, source = ops[at], -1
            if op == REF and args[at] < 0:
                stack[depth] = _index(args, at)
                depth += 1
                continue
            if op == REF:
                source = first_tree + _index(args, at)
            elif op == INPUT:
                source = _index(args, at)
                if at > start and ops[at - 1] == SIGMOID and homes[n_inputs + source]:
                    source += n_inputs
                    at -= 1
            elif op == SIGMOID and ops[at + 1] == INPUT:
                source = n_inputs + _index(args, at + 1)
            if source >= 0 and homes[source]:
                stack[depth] = homes[source] - 1
                depth += 1
                continue
            n_operands = _ARITIES[op]
            left = right = source
            constants[size] = args[at] if (op == CONST) | (op == CALL) else 1.0
            if op == CONST and at > start and ops[at - 1] == MUL:
                op, n_operands = SCALE, 1
                at -= 1
                scaled = ops[at + 2]  # which the last instruction made, and may as well scale
                if scaled == SUB or (scaled == INPUT and uses[_index(args, at + 2)] == 1):
                    constants[size - 1] = constants[size]
                    continue
            if n_operands:
                left, right = stack[depth - 1], stack[depth - n_operands]
                depth -= n_operands
                _release(left, 1, readers, free, counts)
                _release(right, n_operands > 1, readers, free, counts)
            if n_operands == 3:
                constants[size] = stack[depth + 1]
                _release(stack[depth + 1], 1, readers, free, counts)
            slot = _take_slot(free, counts)
            readers[slot] = 1
            if source >= 0:
                homes[source], readers[slot] = slot + 1, uses[source]
            code[size, 0], code[size, 1], code[size, 2], code[size, 3] = op, slot, left, right
            size += 1
            stack[depth] = slot
            depth += 1
        homes[first_tree + tree] = stack[0] + 1
        if uses[first_tree + tree]:
            readers[stack[0]] += uses[first_tree + tree]
        if tree >= first_output:
            code[size, 0], code[size, 1] = OUTPUT, tree - first_output
            code[size, 2], code[size, 3] = stack[depth - 1], stack[0] if is_sum else ZEROS
            constants[size] = 1.0 if is_sum and ops[start] == ADD else -1.0
            size += 1
        for place in range(depth):
            _release(stack[place], 1, readers, free, counts)
    return size, counts[0], has_rare


def for_trees(
    ops: NDArray[np.uint8],
    args: Array,
    ends: NDArray[np.int64],
    n_inputs: int,
    first_output: int = 0,
    resident: bool = False,
    lookups: Sequence[Any] = (),
) -> Program:
    """An output for each of the trees that lie end to end, from `first_output` on.

    If `resident`, the slots from 1 on hold every input, and then the σ of each, beforehand.
    `lookups` has that of each CALL.
    """
    code = np.empty((len(ops) + len(ends), 4), np.int64)
    constants = np.empty(len(code))
    if lookups:
        tables = {x: np.hstack([len(x.starts), x.starts, x.values]) for x in set(lookups)}
        places = dict(zip(tables, accumulate(map(len, [code, *tables.values()])), strict=False))
        constants, args = np.hstack([constants, *tables.values()]), args.copy()
        args[ops == CALL] = [places[lookup] for lookup in lookups]
    books = np.empty((6, 2 * n_inputs + len(ops) + 2), np.int64)
    size, n_slots, has_rare = _translate(
        ops, args, ends, first_output, n_inputs, resident, code, constants, books
    )
    return Program(code[:size], constants, None, has_rare, n_slots, len(ends) - first_output)


def for_tree(tree: Node, n_inputs: int) -> Program:
    """The output of a node that refers to no other."""
    ops = np.frombuffer(tree.ops, np.uint8)
    return for_trees(ops, np.frombuffer(tree.args), np.array([len(ops)]), n_inputs)


def for_graph(order: Sequence[Node], roots: Sequence[Node], n_inputs: int) -> Program:
    """One output for each root; `order` lists their graph's nodes, parents first."""
    places, lookups = {node.digest: place for place, node in enumerate(order)}, []
    if any(node.functions for node in order):
        places, order = _with_fields_spelt(order)
        lookups = [function for node in order for function in node.functions]
    # A reference to each root is what outputs it, so a root may be asked for twice.
    references = bytes([REF]) * len(roots)
    ops = np.frombuffer(b"".join([node.ops for node in order] + [references]), np.uint8)
    args = np.frombuffer(bytearray().join([*(node.args for node in order), bytes(8 * len(roots))]))
    referred = [parent for node in order for parent in node.parents] + list(roots)
    args[ops == REF] = [places[node.digest] for node in referred]
    ends = np.array([len(node.ops) for node in order] + [1] * len(roots)).cumsum()
    return for_trees(ops, args, ends, n_inputs, len(order), lookups=lookups)


def _with_fields_spelt(order: Sequence[Node]) -> tuple[dict[bytes, int], list[Node]]:
    """The place of each node, and the trees: a field's parts come before its first reader."""
    trees: dict[Node, Node] = {}
    for node in order:
        has_field = any(map(spelling_of_field, node.functions))
        tree = without_fields(node) if has_field else node
        trees |= {part: part for part in in_order(tree.parents, trees)} if has_field else {}
        trees.setdefault(node, tree)
    return {node.digest: place for place, node in enumerate(trees)}, list(trees.values())


def for_neurons(weights: Array, resident: bool = False) -> Program:
    """tanh(w · x + b) for each row of `weights`, whose last column is the bias."""
    count = len(weights)
    if missing := -count % PROJECTED:
        weights = np.concatenate([weights, np.zeros((missing, weights.shape[1]), weights.dtype)])
    code, constants, _, _, n_slots, _ = _neuron_code(count, weights.shape[1] - 1, resident)
    return Program(code, constants, np.ascontiguousarray(weights), False, n_slots, count)


@lru_cache(maxsize=8)
def _neuron_code(count: int, n_inputs: int, resident: bool) -> Program:
    sums = 1 + n_inputs * (1 + resident)  # the first slot after the inputs'
    code = [(INPUT, 1 + column, column, 0) for column in range(n_inputs * (not resident))]
    for neuron in range(count):
        slot = sums + neuron % PROJECTED
        if slot == sums:
            code.append((PROJECT, slot, neuron, 0))
        code += [(TANH, slot, slot, 0), (OUTPUT, neuron, slot, ZEROS)]
    n_slots = sums + PROJECTED
    return Program(np.array(code), np.ones(len(code)), None, False, n_slots, count)
