"""Two-level minimisation of a table that has an axis for each input, as Espresso begins it.

sympy's Quine-McCluskey method lists every prime implicant, which is too slow for 11 inputs,
and its inputs have only two values.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Table = NDArray[Any]
#: The values that it admits on each axis where it does not admit all.
Cube = dict[int, list[int]]

MOST_CUBES = 2000
# Of a rule's answers, how many are tried for the next place in its list.
_CANDIDATES = 8


def _prime(start: int, allowed: Table, counts: Table, wanted: Table) -> tuple[list[int], Table]:
    """Widen one cell, an axis at a time. It gives the axes that stay limited, and the cells."""
    shape, point = allowed.shape, np.unravel_index(start, allowed.shape)
    moves = {
        axis: (np.arange(size) - point[axis]) * math.prod(shape[axis + 1 :])
        for axis, size in enumerate(shape)
    }
    limited, cells = set(moves), np.array([start])
    while True:
        wider = {}
        for axis, steps in list(moves.items()):
            grid = cells[:, None] + steps
            fits = allowed.take(grid).all(axis=0)
            if (count := np.count_nonzero(fits)) > 1 or count == len(fits):
                grid = grid[:, fits].ravel()
                gain = np.count_nonzero(wanted.take(grid) > counts[grid])
                wider[count == len(fits), gain, -axis] = axis, grid
            else:
                del moves[axis]
        if not wider:
            return sorted(limited), cells
        axis, cells = wider[best := max(wider)]
        del moves[axis]
        if best[0]:
            limited.remove(axis)


def cover(wanted: Table, allowed: Table, most: int = MOST_CUBES) -> list[Cube] | None:
    """Cubes of allowed cells that hold the wanted ones, none to spare; None if it needs more."""
    counts, primes = np.zeros(wanted.size, np.int64), list[tuple[list[int], Table]]()
    # A cell with few neighbours lies in few cubes, which the cover is likely to need.
    lines = (allowed.sum(axis, keepdims=True) for axis in range(allowed.ndim))
    neighbours, starts = sum(lines, np.zeros(allowed.shape)), np.flatnonzero(wanted)
    for start in starts[np.argsort(neighbours.take(starts), kind="stable")].tolist():
        if not counts[start]:
            if len(primes) == most:
                return None
            limited, cells = _prime(start, allowed, counts, wanted)
            cells = cells[wanted.take(cells)]
            primes.append((limited, cells))
            counts[cells] += 1
    cubes = []
    for limited, cells in sorted(primes, key=lambda prime: len(prime[1])):
        if counts[cells].min() > 1:
            counts[cells] -= 1
        else:
            values = np.unravel_index(cells, wanted.shape) if limited else ()
            cubes.append({axis: np.unique(values[axis]).tolist() for axis in limited})
    return sorted(cubes, key=lambda cube: (len(cube), [*cube.items()]))


def parities(table: Table) -> Table:
    """The algebraic normal form: a row for each product in an exclusive or, 1 for its factors."""
    for axis in range(table.ndim):
        table = np.logical_xor.accumulate(table, axis)
    return np.argwhere(table)


def _cost(cubes: list[Cube]) -> tuple[int, int]:
    return len(cubes), sum(len(values) for cube in cubes for values in cube.values())


def decision_list(table: Table) -> list[tuple[Cube, int]] | None:
    """The first cube that holds a cell has its value, and the last holds all; None if too long.

    The value with the shortest cover comes next, and later cubes may then overlap its cells.
    """
    values, counts = np.unique(table, return_counts=True)
    left = values[np.argsort(counts, kind="stable")].tolist()
    rows, decided = list[tuple[Cube, int]](), np.zeros(table.shape, bool)
    while len(left) > 1:
        covers, most = {}, MOST_CUBES - len(rows)
        for value in left[:_CANDIDATES]:
            if cubes := cover(table == value, (table == value) | decided, most):
                covers[value], most = cubes, min(most, 2 * len(cubes))
        if not covers:
            return None
        value = min(covers, key=lambda each: _cost(covers[each]))
        rows += [(cube, value) for cube in covers[value]]
        decided |= table == value
        left.remove(value)
    return [*rows, ({}, left[0])]
