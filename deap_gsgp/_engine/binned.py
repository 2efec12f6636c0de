"""Score each column's factors times some parent terms, from sums over the columns' bins."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
from numba import types

from .._core.primitives import Array
from .compiling import IndexTable, OutMatrix, OutSingles, Singles, kernel, reads, summing_kernel
from .lanes import VECTOR_BYTES, broadcast, fma, load, store, total

_LANES = VECTOR_BYTES // 4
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

    @classmethod
    def of(cls, bins: Sequence[Any], tables: Sequence[Array]) -> "BinnedFactors":
        """From each column's bins, and its factors' values in them."""
        ends = np.cumsum([0, *map(len, tables)])
        ranges = np.column_stack([ends[:-1], ends[1:]])
        width = max((table.shape[1] for table in tables), default=0)
        values = np.zeros((ends[-1], width), np.float32)
        for (start, stop), table in zip(ranges, tables, strict=True):
            values[start:stop, : table.shape[1]] = table
        owners, places = values.nonzero()
        starts = owners.searchsorted(np.arange(len(values) + 1))
        return cls(np.array(bins, np.uint8), ranges, values, starts, places.copy())


def project(factors: BinnedFactors, parents: Array, probes: Array, weights: Array) -> Array:
    """Three tables, each with a row for each parent and a column for each factor.

    For the change h = parent · factor they hold h · probes[0], the sum of (h · probe)² over the
    other probes, and Σ weights · h². It works in float32, and is only for ranking.
    """
    width = -(-len(probes) // _LANES) * _LANES
    by_row = np.zeros((probes.shape[1], width), np.float32)
    by_row[:, : len(probes)] = probes.T
    out = np.zeros((3, len(parents), len(factors.values)))
    energies = (parents * parents * weights).astype(np.float32)
    sums = np.empty((factors.values.shape[1] + 1) * (width + 1), np.float32)
    _project(*factors, parents.astype(np.float32), energies, by_row, sums, *out)
    return out


@kernel
def _project(
    bins: Bins,
    ranges: IndexTable,
    values: Singles,
    starts: Places,
    places: Places,
    parents: Singles,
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
    for parent in range(parents.shape[0]):
        for column in range(bins.shape[0]):
            for at in range(len(sums)):
                sums[at] = 0.0
            for row in range(n_rows):
                own, size = np.int64(bins[column, row]), broadcast(parents[parent, row], sums)
                sums[np.uint64(first_energy + own)] += energies[parent, row]
                for lane in range(0, width, _LANES):
                    at = own * width + lane
                    store(sums, at, fma(size, load(probes, row * width + lane), load(sums, at)))
            for factor in range(ranges[column, 0], ranges[column, 1]):
                known = whole = 0.0
                for lane in range(width - _LANES, -1, -_LANES):
                    product, whole = broadcast(0.0, sums), 0.0
                    for entry in range(starts[factor], starts[factor + 1]):
                        own = places[np.uint64(entry)]
                        value = values[factor, np.uint64(own)]
                        product = fma(
                            broadcast(value, sums), load(sums, own * width + lane), product
                        )
                        whole += value * value * sums[np.uint64(first_energy + own)]
                    store(sums, spare, product)
                    along = sums[spare]
                    if lane == 0:
                        sums[spare] = 0.0
                    product = load(sums, spare)
                    known += total(product * product)
                    alongs[parent, factor] = along
                knowns[parent, factor], wholes[parent, factor] = known, whole


def contrasts(
    factors: BinnedFactors, columns: Any, parents: Any, derivatives: Any, prior: float
) -> Array:
    """As `project`, but only each parent is projected out, which is quicker for many terms.

    `derivatives` is float32, with a row for each of the table's: each score's gradient, and then
    the Hessian. The tables hold what parent · factor would gain, its gradient for the first score,
    and the factor's mean under the parent. Only the factors of these `columns` are filled in.
    """
    out = np.zeros((3, len(parents), len(factors.values)))
    sums = np.empty((factors.values.shape[1] + 2, derivatives.shape[1]), np.float32)
    scratch = np.empty(len(derivatives), np.int64), np.empty_like(derivatives), sums
    _contrasts(*factors, columns, parents, derivatives, prior, *scratch, *out)
    return out


@summing_kernel
def _contrasts(
    bins: Bins,
    ranges: IndexTable,
    values: Singles,
    starts: Places,
    places: Places,
    columns: Places,
    parents: Singles,
    derivatives: Singles,
    prior: float,
    rows: Annotated[Any, types.int64[::1]],
    own: OutSingles,
    sums: OutSingles,
    gains: OutMatrix,
    slopes: OutMatrix,
    means: OutMatrix,
) -> None:
    """`sums` has a row for each bin, one for their total, and one for a factor."""
    last, whole, part = derivatives.shape[1] - 1, len(sums) - 2, len(sums) - 1
    for parent in range(parents.shape[0]):
        count = 0  # most parents are zero on most rows
        for row in range(parents.shape[1]):
            rows[np.uint64(count)] = row
            count += parents[parent, row] != 0
        for at in range(count):
            row = rows[at]
            for k in range(last + 1):
                own[at, k] = parents[parent, row] * derivatives[row, k]
            own[at, last] *= parents[parent, row]
        for column in columns:
            for place in range(len(sums)):
                for k in range(last + 1):
                    sums[place, k] = 0.0
            for at in range(count if last == 1 else 0):
                into = bins[column, np.uint64(rows[at])]
                sums[into, 0] += own[at, 0]
                sums[into, 1] += own[at, 1]
            for at in range(0 if last == 1 else count):
                into = bins[column, np.uint64(rows[at])]
                for k in range(last + 1):
                    sums[into, k] += own[at, k]
            for place in range(whole):
                for k in range(last + 1):
                    sums[whole, k] += sums[place, k]
            for factor in range(ranges[column, 0], ranges[column, 1]):
                first = mass = energy = 0.0
                for k in range(1, last):
                    sums[part, k] = 0.0
                for entry in range(starts[factor], starts[factor + 1]):
                    into = np.uint64(places[np.uint64(entry)])
                    value = values[factor, into]
                    first += value * sums[into, 0]
                    mass += value * sums[into, last]
                    energy += value * value * sums[into, last]
                    for k in range(1, last):
                        sums[part, k] += value * sums[into, k]
                mean = mass / (sums[whole, last] + 1e-30)
                first -= mean * sums[whole, 0]
                square = first * first
                for k in range(1, last):
                    square += (sums[part, k] - mean * sums[whole, k]) ** 2
                gains[parent, factor] = square / (abs(energy - mean * mass) + prior)
                slopes[parent, factor], means[parent, factor] = first, mean
