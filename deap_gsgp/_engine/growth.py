"""Grow a whole sample of random trees in one call."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from .._core.checks import check_count, check_number
from .._core.primitives import CALL, CONST, INPUT, Array
from .compiling import IndexTable, Indices, OutIndices, OutVector, Vector, inlined, kernel

MAX_DEPTH = 17
MAX_ARITY = 255
_MAX_SAMPLE_NODES = 50_000_000

# In a template, the place of a random tree.
HOLE = 255
# In a tree, a terminal that is no input. Its argument says which, and its value is still to draw.
DRAWN = 254
_NO_SEEDS = np.empty(0, np.int64)
_ONE_TREE = 1024  # the nodes that `one` has room for at first

Grown = tuple[NDArray[np.uint8], Array, NDArray[np.int64]]


@dataclass(frozen=True, eq=False)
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
def random_bits(seed: Any, draw: int) -> Any:
    """The given draw of SplitMix64 (Steele, Lea and Flood 2014)."""
    z = np.uint64(seed) + np.uint64(draw) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@inlined
def uniform(seed: Any, draw: int) -> float:
    return np.int64(random_bits(seed, draw) >> np.uint64(11)) * 2.0**-53


@kernel
def _grow(
    seed: int,
    seeds: Indices,
    first_draw: int,
    template: Vector,
    functions: IndexTable,
    n_inputs: int,
    n_terminals: int,
    min_depth: int,
    max_depth: int,
    leaf_probability: float,
    full_probability: float,
    leafless_depths: int,
    ops: Annotated[Any, types.uint8[::1]],
    args: OutVector,
    count: int,
    ends: OutIndices,
) -> int:
    """Fill `ops`, `args` and `count` ends, and return the last, or 0 if there is no room.

    `template` has an opcode and an argument for each token. After the ends there is a stack, of
    the depths of the subtrees that are still to grow. With `seeds`, each tree has its own.
    """
    size = draw = 0
    waiting = ends[count:]
    for tree in range(count):
        if len(seeds):
            seed, draw = seeds[tree], first_draw
        for at in range(0, len(template), 2):
            op = np.int64(template[at])
            draw += 2
            limit = min_depth + np.int64(uniform(seed, draw - 1) * (max_depth - min_depth + 1))
            leaf_chance = 0.0 if uniform(seed, draw) < full_probability else leaf_probability
            waiting[0], n_waiting = 0, 1
            while n_waiting:
                if size == len(ops):
                    return 0
                n_waiting -= 1
                depth = waiting[n_waiting]
                draw += 2
                pick = uniform(seed, draw)
                function = np.int64(pick * len(functions))
                # Chance defeats branch prediction, so a leaf is told from a function by arithmetic.
                is_spared = (uniform(seed, draw - 1) >= leaf_chance) | (depth < leafless_depths)
                grows = (op == HOLE) & (depth < limit) & is_spared
                is_leaf = (op == HOLE) & ~grows
                terminal = np.int64(pick * n_terminals) * is_leaf
                is_drawn = terminal >= n_inputs
                leaf = INPUT * is_leaf + (DRAWN - INPUT) * is_drawn
                ops[size] = op * (op != HOLE) + functions[function, 0] * grows + leaf
                place = terminal - n_inputs * is_drawn + function * (ops[size] == CALL)
                args[size] = place + template[at + 1]
                arity = functions[function, 1] * grows
                waiting[n_waiting] = waiting[n_waiting + 1] = depth + 1
                for operand in range(2, arity):
                    waiting[n_waiting + operand] = depth + 1
                n_waiting += arity
                size += 1
        ends[tree] = size
    return size


class Grower:
    """Makes copies of a template, in which an int is an opcode or a HOLE and a float a number.

    `functions` has a row (opcode, arity) for each, and a CALL's argument is its row. In `each`, the
    first `n_leading` tokens are no holes, and leave the trees as they would be without them.
    """

    def __init__(
        self,
        template: Sequence[int | float],
        functions: NDArray[np.int64],
        n_inputs: int,
        n_others: int,
        shape: Shape,
        n_leading: int = 0,
    ) -> None:
        tokens = np.array([(CONST, x) if isinstance(x, float) else (x, 0) for x in template], float)
        n_terminals = n_inputs + n_others
        if shape.leaf_probability is None:
            chances = n_terminals / (n_terminals + len(functions)), shape.full_probability, 1
        else:
            chances = float(shape.leaf_probability), shape.full_probability, 0
        depths = shape.min_depth, shape.max_depth
        symbols = tokens.ravel(), functions, n_inputs, n_terminals
        self._recipe = -4 * n_leading, *symbols, *depths, *chances  # a token takes four draws
        self._stack = shape.max_depth * int(functions[:, 1].max()) + 2
        self._idle: list[Any] = []  # a workspace serves one thread at a time

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_idle": []}

    def each(self, seeds: NDArray[np.int64]) -> Grown:
        """The trees that `one` would give for these seeds."""
        return self.many(0, len(seeds), seeds)

    def many(self, seed: int, count: int, seeds: NDArray[np.int64] = _NO_SEEDS) -> Grown:
        """The opcodes and the arguments of so many trees, and the end of each."""
        ends, capacity = np.empty(count + self._stack, np.int64), 32 * count + 256
        while True:
            ops, args = np.empty(capacity, np.uint8), np.empty(capacity)
            if size := _grow(seed, seeds, *self._recipe, ops, args, count, ends):
                return ops[:size], args[:size], ends[:count]
            if capacity >= _MAX_SAMPLE_NODES:
                raise ValueError(
                    f"These random trees pass the limit of {_MAX_SAMPLE_NODES:,} nodes a sample: "
                    "lower their depth or raise leaf_probability."
                )
            capacity = min(4 * capacity, _MAX_SAMPLE_NODES)

    def one(self, seed: int) -> tuple[bytearray, bytearray]:
        """As `many`, without the cost of making arrays."""
        try:
            ops, args, arguments = workspace = self._idle.pop()
        except IndexError:
            ops, args = bytearray(_ONE_TREE), bytearray(8 * _ONE_TREE)
            arrays = np.frombuffer(ops, np.uint8), np.frombuffer(args)
            arguments = _NO_SEEDS, *self._recipe, *arrays, 1, np.empty(1 + self._stack, np.int64)
            workspace = ops, args, arguments
        size = _grow(seed, *arguments)
        tree = ops[:size], args[: 8 * size]
        self._idle.append(workspace)
        if size:
            return tree
        codes, numbers, _ = self.many(seed, 1)
        return bytearray(codes.data), bytearray(numbers.data)
