"""A whole generation of children: who their parents are, and the trees that give their outputs.

An individual is a row of `chains`: its length, and then the slots of its base and its mutations.
"""

from typing import Annotated, Any

from numba import types

from .._core.primitives import ADD, CONST, MUL, REF, SUB
from .compiling import (
    Indices,
    Matrix,
    Opcodes,
    OutVector,
    Vector,
    inlined,
    kernel,
    reads,
)

COPY, INFLATION, DEFLATION, CROSSOVER = range(4)
# The rows of `plans`: how each child is made, its better parent and both, and which tree it is.
KIND, BETTER, FIRST, SECOND, OUTPUT = range(5)
Chains = Annotated[Any, reads(types.int32, 2)]


@inlined
def _winner(draws: Any, first_row: int, child: int, errors: Any) -> int:
    best = -1
    for row in range(first_row, len(draws), 2):
        entrant = int(draws[row, child] * len(errors))
        best = entrant if best < 0 or errors[entrant] < errors[best] else best
    return best


@kernel
def descend(
    draws: Matrix,
    errors: Vector,
    elite: Indices,
    p_crossover: float,
    p_inflate: float,
    parents: Chains,
    children: Annotated[Any, types.int32[:, ::1]],
    plans: Annotated[Any, types.int64[:, ::1]],
    new: Annotated[Any, types.int64[:, ::1]],
    is_taken: Annotated[Any, types.uint8[::1]],
) -> Any:
    """Fill `children` and `plans`. Count the inflations, crossovers, slots and the longest chain.

    A column of `draws` decides a child: whether it is a crossover, whether it inflates, what it
    loses if it deflates, and the entrants of two tournaments. `new` gets each inflation's child in
    one row and its slot in the next, from the last child back, and then likewise each crossover's.
    """
    n_inflations = n_crossovers = n_taken = slot = longest = 0
    for parent in range(len(parents)):
        for at in range(1, parents[parent, 0] + 1):
            n_taken += 1 - is_taken[parents[parent, at]]
            is_taken[parents[parent, at]] = 1
    for child in range(len(children) - 1, -1, -1):
        column, kind = child - len(elite), COPY
        first = second = elite[child] if column < 0 else _winner(draws, 3, column, errors)
        length, gone = parents[first, 0], 2**31
        if column >= 0 and draws[0, column] < p_crossover:
            kind, second, length = CROSSOVER, _winner(draws, 4, column, errors), 0
        elif column >= 0 and draws[1, column] < p_inflate:
            kind = INFLATION
        elif column >= 0 and length > 1:
            length -= 1
            kind, gone = DEFLATION, 2 + int(draws[2, column] * length)
        for at in range(1, length + 1):
            children[child, at] = parents[first, at + (at >= gone)]
        if kind in (INFLATION, CROSSOVER):
            while is_taken[slot]:
                slot += 1
            row, count = (0, n_inflations) if kind == INFLATION else (2, n_crossovers)
            new[row, count], new[row + 1, count], children[child, length + 1] = child, slot, slot
            n_inflations += kind == INFLATION
            n_crossovers += kind == CROSSOVER
            length, slot = length + 1, slot + 1
        children[child, 0], plans[KIND, child] = length, kind
        longest = length if length > longest else longest
        plans[BETTER, child] = second if errors[second] < errors[first] else first
        plans[FIRST, child], plans[SECOND, child] = first, second
    return n_inflations, n_crossovers, n_taken + n_inflations + n_crossovers, longest


@inlined
def _put(tokens: Any, size: int, op: int, argument: float) -> int:
    tokens[0][size], tokens[1][size] = op, argument
    return size + 1


@inlined
def _put_tree(tokens: Any, size: int, trees: Any, tree: int) -> int:
    ops, args, ends = trees
    for at in range(ends[tree - 1] if tree else 0, ends[tree]):
        size = _put(tokens, size, ops[at], args[at])
    return size


@kernel
def write_trees(
    plans: Annotated[Any, types.int64[:, ::1]],
    chains: Chains,
    parents: Indices,
    children: Indices,
    parts: Indices,
    factors: Opcodes,
    steps: Vector,
    term_ops: Opcodes,
    term_args: Vector,
    term_ends: Indices,
    mask_ops: Opcodes,
    mask_args: Vector,
    mask_ends: Indices,
    ops: Annotated[Any, types.uint8[::1]],
    args: OutVector,
    outputs: Annotated[Any, types.int64[:, ::1]],
) -> int:
    """Write trees over stored vectors, with their ends and their homes in the rows of `outputs`.

    `parents`, `children` and `parts` are the vectors' addresses. A part's holds what it adds, or
    if it is one of the `factors` what it multiplies by. With no `parts`, none is stored, and a
    deflation's outputs are in place already. Return the count of the trees.
    """
    tokens, size, count, n_inflations, n_crossovers = (ops, args), 0, 0, 0, 0
    for child in range(len(chains) - 1, -1, -1):
        kind, length, home = plans[KIND, child], chains[child, 0], children[child]
        first, newest = -parents[plans[FIRST, child]], chains[child, length]
        if kind == INFLATION:
            if not len(parts):
                size = _put(tokens, size, MUL if factors[newest] else ADD, 0)
            if factors[newest]:
                size = _put(tokens, _put(tokens, size, ADD, 0), CONST, 1)
            size = _put(tokens, _put(tokens, size, MUL, 0), CONST, steps[n_inflations])
            size = _put_tree(tokens, size, (term_ops, term_args, term_ends), n_inflations)
            n_inflations += 1
            if len(parts):
                outputs[0, count], outputs[1, count], count = size, parts[newest], count + 1
        elif kind == CROSSOVER:  # the mask waits where the child will be
            size = _put_tree(tokens, size, (mask_ops, mask_args, mask_ends), n_crossovers)
            outputs[0, count], outputs[1, count], count = size, home, count + 1
            n_crossovers += 1
            size = _put(tokens, _put(tokens, _put(tokens, size, ADD, 0), MUL, 0), REF, -home)
            size = _put(tokens, _put(tokens, size, REF, first), MUL, 0)
            size = _put(tokens, _put(tokens, _put(tokens, size, SUB, 0), CONST, 1), REF, -home)
            first = -parents[plans[SECOND, child]]
        elif kind == DEFLATION:
            first = -parts[chains[child, 1]] if len(parts) else -home
        oldest = length if kind == INFLATION else 2 if kind == DEFLATION else length + 1
        for at in range(length, oldest - 1 if len(parts) else length, -1):
            size = _put(tokens, size, MUL if factors[chains[child, at]] else ADD, 0)
            size = _put(tokens, size, REF, -parts[chains[child, at]])
        size = _put(tokens, size, REF, first)
        outputs[0, count], outputs[1, count], plans[OUTPUT, child] = size, home, count
        count += 1
        if kind == CROSSOVER and len(parts):
            size = _put(tokens, size, REF, -home)
            outputs[0, count], outputs[1, count], count = size, parts[newest], count + 1
    return count
