"""Score every factor of every column times some levers, from sums over the columns' bins."""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numba import types

from .._core.primitives import Array
from .compiling import IndexTable, OutMatrix, kernel, reads
from .lanes import VECTOR_BYTES, fma, load, spread, store, total

_LANES = VECTOR_BYTES // 4
Singles = Annotated[Any, reads(types.float32, 2)]
Bins = Annotated[Any, reads(types.uint8, 2)]
Places = Annotated[Any, reads(types.int64)]
Scratch = Annotated[Any, types.float32[::1]]


class BinnedFactors(NamedTuple):
    """Factors that are taken to be constant within each bin of their column.

    `bins[c]` has the bin of each row in column c, whose factors are those from `ranges[c, 0]` up
    to `ranges[c, 1]`. Factor f is `values[f, b]` in the bins b that `places` lists from
    `starts[f]` up to `starts[f + 1]`, and 0 in the others.
    """

    bins: Any
    ranges: Any
    values: Any
    starts: Any
    places: Any


def project(factors: BinnedFactors, levers: Array, probes: Array, weights: Array) -> Array:
    """Three tables, each with a row for each lever and a column for each factor.

    For the change h = lever · factor they hold h · probes[0], the sum of (h · probe)² over the
    other probes, and Σ weights · h². It works in float32, and is only for ranking.
    """
    width = -(-len(probes) // _LANES) * _LANES
    by_row = np.zeros((probes.shape[1], width), np.float32)
    by_row[:, : len(probes)] = probes.T
    out = np.zeros((3, len(levers), len(factors.values)))
    energies = (levers * levers * weights).astype(np.float32)
    sums = np.empty((factors.values.shape[1] + 1) * (width + 1), np.float32)
    _project(*factors, levers.astype(np.float32), energies, by_row, sums, *out)
    return out


@kernel
def _project(
    bins: Bins,
    ranges: IndexTable,
    values: Singles,
    starts: Places,
    places: Places,
    levers: Singles,
    energies: Singles,
    probes: Singles,
    sums: Scratch,
    alongs: OutMatrix,
    knowns: OutMatrix,
    wholes: OutMatrix,
) -> None:
    """`sums` holds a row of sums for each bin, one spare row, and then an energy for each bin."""
    n_rows, width = probes.shape
    spare = values.shape[1] * width
    first_energy = spare + width
    for lever in range(levers.shape[0]):
        for column in range(bins.shape[0]):
            for at in range(len(sums)):
                sums[at] = 0.0
            for row in range(n_rows):
                own, size = np.int64(bins[column, row]), spread(levers[lever, row], sums)
                sums[np.uint64(first_energy + own)] += energies[lever, row]
                for lane in range(0, width, _LANES):
                    at = own * width + lane
                    store(sums, at, fma(size, load(probes, row * width + lane), load(sums, at)))
            for factor in range(ranges[column, 0], ranges[column, 1]):
                known = whole = 0.0
                for lane in range(width - _LANES, -1, -_LANES):
                    product, whole = spread(0.0, sums), 0.0
                    for entry in range(starts[factor], starts[factor + 1]):
                        own = places[np.uint64(entry)]
                        value = values[factor, np.uint64(own)]
                        product = fma(spread(value, sums), load(sums, own * width + lane), product)
                        whole += value * value * sums[np.uint64(first_energy + own)]
                    store(sums, spare, product)
                    along = sums[spare]
                    if lane == 0:
                        sums[spare] = 0.0
                    product = load(sums, spare)
                    known += total(product * product)
                    alongs[lever, factor] = along
                knowns[lever, factor], wholes[lever, factor] = known, whole
