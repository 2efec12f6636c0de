"""The outputs of a whole generation of children, from their parents' and from their terms'."""

from typing import Annotated, Any

import numpy as np
from numba import types

from .compiling import IndexTable, Matrix, OutMatrix, Vector, kernel, reads
from .vectors import mutant

NO_PARENT = -1
_TILE_ROWS = 1024  # the terms that a population shares then stay in cache


@kernel
def breed(
    plans: IndexTable,
    places: Annotated[Any, reads(types.int64)],
    steps: Vector,
    multiplies: Annotated[Any, reads(types.boolean)],
    terms: Matrix,
    shift: int,
    parents: Matrix,
    children: OutMatrix,
    start: int,
    stop: int,
) -> None:
    """Fill rows `start` to `stop` of each child. Those of the terms are `shift` earlier.

    A plan is (first parent, second parent, begin, end), and `places[begin:end]` are its terms.
    Of two parents the first term is the mask, and of none it is the base. Each further term is a
    mutation, with its own entry of `steps` and `multiplies`. The arithmetic is the formula's.
    """
    for low in range(start, stop, _TILE_ROWS):
        count = np.uint64(_TILE_ROWS if low + _TILE_ROWS < stop else stop - low)
        row, term_row = np.uint64(low), np.uint64(low - shift)
        for child in range(len(plans)):
            first, second, begin = plans[child, 0], plans[child, 1], plans[child, 2]
            if first == NO_PARENT:
                for i in range(count):
                    children[child, row + i] = terms[places[begin], term_row + i]
                begin += 1
            elif second == NO_PARENT:
                for i in range(count):
                    children[child, row + i] = parents[first, row + i]
            else:
                mask = places[begin]
                for i in range(count):
                    share = terms[mask, term_row + i]
                    blended = share * parents[first, row + i]
                    children[child, row + i] = blended + (1.0 - share) * parents[second, row + i]
                begin += 1
            for at in range(begin, plans[child, 3]):
                term = places[at]
                step, is_product = steps[term], multiplies[term]
                for i in range(count):
                    output, change = children[child, row + i], terms[term, term_row + i]
                    children[child, row + i] = mutant(output, step, change, is_product)
