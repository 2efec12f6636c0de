"""Grow a whole sample of random trees in one call."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from .._core.checks import check_count, check_number
from .._core.primitives import CALL, INPUT, Array
from .compiling import IndexTable, Opcodes, OutVector, inlined, kernel

MAX_DEPTH = 17
MAX_ARITY = 255
_MAX_SAMPLE_NODES = 50_000_000

# In a template, the place of a random tree.
HOLE = 255


@dataclass(frozen=True)
class Shape:
    """Each tree draws a depth limit; above it a node is a leaf by chance, or never if full.

    With no `leaf_probability` it is Koza's: a function at the root, and below that any symbol.
    """

    min_depth: int = 6
    max_depth: int = 6
    leaf_probability: float | None = 0.5
    full_probability: float = 0.0

    def __post_init__(self) -> None:
        for depth in (self.max_depth, self.min_depth):
            check_count("A random tree's depth", depth, 0, MAX_DEPTH)
        if self.min_depth > self.max_depth:
            raise ValueError(f"min_ ({self.min_depth}) is above max_ ({self.max_depth}).")
        if self.leaf_probability is not None:
            check_number("leaf_probability", self.leaf_probability, 0, 1)


@inlined
def _uniform(seed: Any, draw: int) -> float:
    """The given draw of SplitMix64 (Steele, Lea and Flood 2014), in [0, 1)."""
    z = np.uint64(seed) + np.uint64(draw) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@kernel
def _grow(
    seed: int,
    template: Opcodes,
    functions: IndexTable,
    n_terminals: int,
    min_depth: int,
    max_depth: int,
    leaf_probability: float,
    full_probability: float,
    leafless_depths: int,
    ops: Annotated[Any, types.uint8[::1]],
    args: OutVector,
    ends: Annotated[Any, types.int64[::1]],
    waiting: Annotated[Any, types.int64[::1]],
) -> bool:
    """Fill `ops`, `args` and `ends`, or return False if they are too short.

    `waiting` is a stack of the depths of the subtrees that are still to grow.
    """
    size = draw = 0
    for tree in range(len(ends)):
        for op in template:
            draw += 2
            limit = min_depth + np.int64(_uniform(seed, draw - 1) * (max_depth - min_depth + 1))
            leaf_chance = 0.0 if _uniform(seed, draw) < full_probability else leaf_probability
            waiting[0], n_waiting = 0, 1
            while n_waiting:
                if size == len(ops):
                    return False
                n_waiting -= 1
                depth = waiting[n_waiting]
                draw += 2
                pick = _uniform(seed, draw)
                function = np.int64(pick * len(functions))
                # Chance defeats branch prediction, so a leaf is told from a function by arithmetic.
                is_spared = (_uniform(seed, draw - 1) >= leaf_chance) | (depth < leafless_depths)
                grows = (op == HOLE) & (depth < limit) & is_spared
                is_leaf = (op == HOLE) & ~grows
                ops[size] = op * (op != HOLE) + functions[function, 0] * grows + INPUT * is_leaf
                args[size] = np.int64(pick * n_terminals) * is_leaf + function * (ops[size] == CALL)
                arity = functions[function, 1] * grows
                waiting[n_waiting] = waiting[n_waiting + 1] = depth + 1
                for operand in range(2, arity):
                    waiting[n_waiting + operand] = depth + 1
                n_waiting += arity
                size += 1
        ends[tree] = size
    return True


def grow(
    seed: int,
    count: int,
    template: NDArray[np.uint8],
    functions: NDArray[np.int64],
    n_terminals: int,
    shape: Shape,
) -> tuple[NDArray[np.uint8], Array, NDArray[np.int64]]:
    """`count` copies of the template, holes filled, as opcodes, arguments and each copy's end.

    `functions` has a row (opcode, arity) for each. A leaf is an INPUT whose argument is one of
    the terminals, and a CALL's argument is its row in `functions`.
    """
    ends, waiting = np.empty(count, np.int64), np.empty(MAX_DEPTH * MAX_ARITY + 2, np.int64)
    if shape.leaf_probability is None:
        chances = n_terminals / (n_terminals + len(functions)), shape.full_probability, 1
    else:
        chances = float(shape.leaf_probability), shape.full_probability, 0
    recipe = (seed, template, functions, n_terminals, shape.min_depth, shape.max_depth, *chances)
    capacity = 32 * count + 256
    while True:
        ops, args = np.empty(capacity, np.uint8), np.empty(capacity)
        if _grow(*recipe, ops, args, ends, waiting):
            size = ends.item(-1)
            return ops[:size], args[:size], ends
        if capacity >= _MAX_SAMPLE_NODES:
            raise ValueError(
                f"These random trees pass the limit of {_MAX_SAMPLE_NODES:,} nodes a sample: "
                "lower their depth or raise leaf_probability."
            )
        capacity = min(4 * capacity, _MAX_SAMPLE_NODES)
