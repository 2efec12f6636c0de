"""A whole generation of children: who their parents are, and the trees that give their outputs.

An individual is a row of `chains`: its length, and then the slots of its base and its mutations.
"""

from typing import Annotated, Any

from numba import types

from .._core.primitives import ADD, CONST, MUL, REF, SUB
from .compiling import (
    Indices,
    Opcodes,
    OutVector,
    Vector,
    inlined,
    kernel,
    reads,
)
from .growth import uniform
from .vectors import UNSCORED, UNSTORED

COPY, INFLATION, DEFLATION, CROSSOVER = range(4)
# The rows of `plans`: how each child is made, its better parent and both, and which tree it is.
KIND, BETTER, FIRST, SECOND, OUTPUT = range(5)
Chains = Annotated[Any, reads(types.int32, 2)]


@inlined
def _winner(seed: int, first_draw: int, entrants: int, errors: Any) -> int:
    best = -1
    for draw in range(first_draw, first_draw + entrants):
        entrant = int(uniform(seed, draw) * len(errors))
        best = entrant if best < 0 or errors[entrant] < errors[best] else best
    return best


@kernel
def descend(
    seed: int,
    errors: Vector,
    elite: Indices,
    entrants: int,
    p_crossover: float,
    p_inflate: float,
    least_step: float,
    most_step: float,
    parents: Chains,
    children: Annotated[Any, types.int32[:, ::1]],
    plans: Annotated[Any, types.int64[:, ::1]],
    new: Annotated[Any, types.int64[:, ::1]],
    steps: OutVector,
    is_taken: Annotated[Any, types.uint8[::1]],
) -> Any:
    """Fill `children` and `plans`. Count the inflations, crossovers, slots and the longest chain.

    A child's draws say whether it is a crossover, whether it inflates, its step or what it loses,
    and the entrants of two tournaments. `new` gets each inflation's child in one row and its slot
    in the next, from the last child back, and then likewise each crossover's.
    """
    n_inflations = n_crossovers = n_taken = slot = longest = 0
    for parent in range(len(parents)):
        for at in range(1, parents[parent, 0] + 1):
            n_taken += 1 - is_taken[parents[parent, at]]
            is_taken[parents[parent, at]] = 1
    for child in range(len(children) - 1, -1, -1):
        is_bred, kind, draw = child >= len(elite), COPY, 1 + child * (3 + 2 * entrants)
        first = second = _winner(seed, draw + 3, entrants, errors) if is_bred else elite[child]
        length, gone, share = parents[first, 0], 2**31, uniform(seed, draw + 2)
        if is_bred and uniform(seed, draw) < p_crossover:
            second = _winner(seed, draw + 3 + entrants, entrants, errors)
            kind, length = CROSSOVER, 0
        elif is_bred and uniform(seed, draw + 1) < p_inflate:
            kind, steps[n_inflations] = INFLATION, least_step + (most_step - least_step) * share
        elif is_bred and length > 1:
            length -= 1
            kind, gone = DEFLATION, 2 + int(share * length)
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
    if it is one of the `factors` what it multiplies by. The trees are the new parts'. If there are
    no `parts` they are the children's, of which a deflation's outputs are in place already. Return
    the count of the trees.
    """
    tokens, size, count, n_inflations, n_crossovers = (ops, args), 0, 0, 0, 0
    for child in range(len(chains) - 1, -1, -1):
        kind, newest, home = plans[KIND, child], chains[child, chains[child, 0]], children[child]
        first = -home if kind == DEFLATION else -parents[plans[FIRST, child]]
        if kind == INFLATION:
            if not len(parts):
                size = _put(tokens, size, MUL if factors[newest] else ADD, 0)
            if factors[newest]:
                size = _put(tokens, _put(tokens, size, ADD, 0), CONST, 1)
            size = _put(tokens, _put(tokens, size, MUL, 0), CONST, steps[n_inflations])
            size = _put_tree(tokens, size, (term_ops, term_args, term_ends), n_inflations)
            n_inflations += 1
        elif kind == CROSSOVER:  # the mask waits where the child will be
            size = _put_tree(tokens, size, (mask_ops, mask_args, mask_ends), n_crossovers)
            outputs[0, count], outputs[1, count], count = size, home, count + 1
            n_crossovers += 1
            size = _put(tokens, _put(tokens, _put(tokens, size, ADD, 0), MUL, 0), REF, -home)
            size = _put(tokens, _put(tokens, size, REF, first), MUL, 0)
            size = _put(tokens, _put(tokens, _put(tokens, size, SUB, 0), CONST, 1), REF, -home)
            first = -parents[plans[SECOND, child]]
        elif len(parts):
            continue
        if kind == CROSSOVER or not len(parts):
            size = _put(tokens, size, REF, first)
        outputs[0, count], outputs[1, count] = size, parts[newest] if len(parts) else home
        plans[OUTPUT, child], count = count, count + 1
    return count


@inlined
def _shared_length(chains: Any, a: int, b: int) -> int:
    length = 0
    while (length < chains[a, 0]) & (length < chains[b, 0]):
        if chains[a, length + 1] != chains[b, length + 1]:
            break
        length += 1
    return length


@kernel
def write_chains(
    plans: Annotated[Any, types.int64[:, ::1]],
    chains: Chains,
    order: Indices,
    children: Indices,
    parts: Indices,
    factors: Opcodes,
    count: int,
    ops: Annotated[Any, types.uint8[::1]],
    args: OutVector,
    outputs: Annotated[Any, types.int64[:, ::1]],
    starts: OutVector,
) -> int:
    """After the `count` trees of `write_trees`, write the children's, over their parts.

    Relatives begin alike, so in sorted `order` each goes on from what it shares with the one
    before: `starts[k]` refers to its first k parts. With no `children` they are only scored.
    """
    tokens, size, known = (ops, args), outputs[0, count - 1] if count else 0, 0
    for place in range(len(order)):
        child, is_last = order[place], place + 1 == len(order)
        length, done = chains[child, 0], known if known else 1
        is_twin = known == length and chains[order[place - 1], 0] == length and not len(children)
        known = 0 if is_last else _shared_length(chains, child, order[place + 1])
        starts[1] = -parts[chains[child, 1]]
        while not is_twin:
            end = done + 1 if done < known else length
            for at in range(end, done, -1):
                size = _put(tokens, size, MUL if factors[chains[child, at]] else ADD, 0)
                size = _put(tokens, size, REF, -parts[chains[child, at]])
            size = _put(tokens, size, REF, starts[done])
            if end > done:
                starts[end] = count
            home = UNSCORED if end < length else children[child] if len(children) else UNSTORED
            outputs[0, count], outputs[1, count], count, done = size, home, count + 1, end
            if end == length:
                break
        plans[OUTPUT, child] = count - 1
    return count
