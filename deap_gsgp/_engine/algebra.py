"""Dense linear algebra with no BLAS, so that its bits do not depend on a count of threads."""

import math
from typing import Any

import numpy as np
from numba import types

from .._core.primitives import Array
from .compiling import (
    SINGLES,
    IndexTable,
    Matrix,
    OutMatrix,
    OutSingles,
    OutVector,
    Singles,
    Vector,
    kernel,
    summing_kernel,
)

_BLOCK_BYTES = 4096


def cross(left: Array, right: Array, is_symmetric: bool = False) -> Array:
    """left · rightᵀ. If both are float32, so are the sums within each block of columns."""
    out = np.zeros((len(left), len(right)))
    kind = left.dtype.type
    _crossers[kind](
        left, right, is_symmetric or left is right, kind(0), _BLOCK_BYTES // left.itemsize, out
    )
    return out


def _cross(
    left: Matrix, right: Matrix, is_symmetric: bool, zero: float, block: int, out: OutMatrix
) -> None:
    """In tiles of three by three, so that each load serves three products."""
    m, p, n = left.shape[0], right.shape[0], left.shape[1]
    for start in range(0, n, block):
        for i in range(0, m, 3):
            i1, i2 = i + (i + 1 < m), i + 2 * (i + 2 < m)
            for j in range(0, i + 1 if is_symmetric else p, 3):
                j1, j2 = j + (j + 1 < p), j + 2 * (j + 2 < p)
                s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = zero
                for offset in range(block if start + block < n else n - start):
                    k = np.uint64(start + offset)
                    a0, a1, a2 = left[i, k], left[i1, k], left[i2, k]
                    b0, b1, b2 = right[j, k], right[j1, k], right[j2, k]
                    s00, s01, s02 = s00 + a0 * b0, s01 + a0 * b1, s02 + a0 * b2
                    s10, s11, s12 = s10 + a1 * b0, s11 + a1 * b1, s12 + a1 * b2
                    s20, s21, s22 = s20 + a2 * b0, s21 + a2 * b1, s22 + a2 * b2
                sums = (s00, s01, s02, s10, s11, s12, s20, s21, s22)
                for place in range(9):
                    if i + place // 3 < m and j + place % 3 < p:
                        out[i + place // 3, j + place % 3] += sums[place]
    for i in range(m * is_symmetric):
        for j in range(i):
            out[j, i] = out[i, j]


_crossers = {
    np.float64: summing_kernel(_cross),
    np.float32: summing_kernel(_cross, left=SINGLES, right=SINGLES, zero=types.float32),
}


def times(matrix: Array, vector: Array) -> Array:
    """matrix · vector."""
    out = np.empty(len(matrix))
    _times(matrix, vector, out)
    return out


@summing_kernel
def _times(matrix: Matrix, vector: Vector, out: OutVector) -> None:
    for i in range(matrix.shape[0]):
        total = 0.0
        for k in range(matrix.shape[1]):
            total += matrix[i, k] * vector[k]
        out[i] = total


def mix(mixtures: Array, rows: Array) -> Array:
    """mixtures · rows, which is quick where many of the mixtures' entries are zero."""
    out = np.zeros((len(mixtures), rows.shape[1]))
    _mix(mixtures, rows, out)
    return out


@summing_kernel
def _mix(mixtures: Matrix, rows: Matrix, out: OutMatrix) -> None:
    for i in range(mixtures.shape[0]):
        for j in range(mixtures.shape[1]):
            share = mixtures[i, j]
            for k in range(rows.shape[1] if share else 0):
                out[i, k] += share * rows[j, k]


def mix_singles(mixtures: Array, rows: Any) -> Array:
    """mixtures · rows, for many rows in float32."""
    padded = np.zeros((len(mixtures), len(rows) + 3), np.float32)
    padded[:, : len(rows)] = mixtures
    out = np.zeros((len(mixtures), rows.shape[1]), np.float32)
    _mix_singles(padded, rows, out)
    return out.astype(np.float64)


@summing_kernel
def _mix_singles(mixtures: Singles, rows: Singles, out: OutSingles) -> None:
    """Four rows at a time, on blocks whose sums stay in cache."""
    last, n = rows.shape[0] - 1, rows.shape[1]
    block = 4096 if len(out) == 1 else 256
    for start in range(0, n, block):
        for j in range(0, last + 1, 4):
            j1, j2, j3 = min(j + 1, last), min(j + 2, last), min(j + 3, last)
            for i in range(len(out)):
                a, b, c, d = (
                    mixtures[i, j],
                    mixtures[i, j + 1],
                    mixtures[i, j + 2],
                    mixtures[i, j + 3],
                )
                for offset in range(block if start + block < n else n - start):
                    k = np.uint64(start + offset)
                    out[i, k] += (
                        a * rows[j, k] + b * rows[j1, k] + c * rows[j2, k] + d * rows[j3, k]
                    )


def factorize(
    gram: Array, gradient: Array, ridge: Array, slack: float, damping: float
) -> tuple[Array, Array, float]:
    """Solve A · step = gradient, where A is gram + diag(slack · gram + ridge + damping).

    Return the lower triangular W with WᵀW = A⁻¹, the step, and gradient · step.
    """
    whitener, work = np.zeros(gram.shape), np.zeros((len(gram) + 1, len(gram)))
    gain = _factorize(gram, gradient, ridge, slack, damping, whitener, work)
    return whitener, work[-1], gain


@summing_kernel
def _factorize(
    gram: Matrix,
    gradient: Vector,
    ridge: Vector,
    slack: float,
    damping: float,
    inverse: OutMatrix,
    work: OutMatrix,
) -> float:
    """The first rows of `work` get Cholesky's factor, and the last the step."""
    size, gain = gram.shape[0], 0.0
    for i in range(size):
        for j in range(i + 1):
            rest = gram[i, j]
            for k in range(j):
                rest -= work[i, k] * work[j, k]
            if j == i:
                rest += slack * gram[i, i]
                work[i, i] = math.sqrt((0.0 if rest < 0 else rest) + (ridge[i] + damping))
            else:
                work[i, j] = rest = rest / work[j, j]
                for k in range(j + 1):
                    inverse[i, k] -= rest * inverse[j, k]
        inverse[i, i], shrink, whitened = 1.0, 1 / work[i, i], 0.0
        for k in range(i + 1):
            inverse[i, k] *= shrink
            whitened += inverse[i, k] * gradient[k]
        for k in range(i + 1):
            work[size, k] += whitened * inverse[i, k]
        gain += whitened * whitened
    return gain


def sum_products(
    out: Array, table: Any, sizes: Array | None, first: Array, second: Array, scales: Array
) -> Array:
    """Set `out[r]` to the sum of size · scales · m1 · m2 ... over the rows (r, m1, m2, ...).

    Those rows are together in `table`. A member m is `first[m]` if it is positive, `second[~m]`
    if it is negative, and absent if it is 0.
    """
    sizes = scales[:0] if sizes is None else sizes
    _sum_products(out, table, sizes, first, second, scales, np.empty(len(scales)))
    return out


@kernel
def _sum_products(
    out: OutMatrix,
    table: IndexTable,
    sizes: Vector,
    first: Matrix,
    second: Matrix,
    scales: Vector,
    scratch: OutVector,
) -> None:
    n = scales.shape[0]
    for row in range(table.shape[0]):
        # The last member is multiplied in as the result is written, which saves a pass.
        last, count = scales, 0
        for place in range(1, table.shape[1]):
            member = table[row, place]
            if member != 0:
                for k in range(n if count == 1 else 0):
                    scratch[k] = scales[k] * last[k]
                for k in range(n if count > 1 else 0):
                    scratch[k] *= last[k]
                last = first[member] if member > 0 else second[~member]
                count += 1
        size, result = sizes[row] if sizes.shape[0] else 1.0, out[table[row, 0]]
        is_added = row > 0 and table[row - 1, 0] == table[row, 0]
        for k in range(n):
            value = size * (scratch[k] if count > 1 else scales[k]) * (last[k] if count else 1.0)
            result[k] = result[k] + value if is_added else value


def energies_and_supports(changes: Array, scales: Array, weights: Array) -> Array:
    """Σh² for each scaled change h, and the rows that it rests on: (Σh²)² / Σh⁴ once centred."""
    means, out = times(changes, scales) / (scales * scales).sum(), np.empty((2, len(changes)))
    _energies_and_supports(changes, means, scales, 1 / np.maximum(weights, 1e-300), out)
    return out


@summing_kernel
def _energies_and_supports(
    changes: Matrix, means: Vector, scales: Vector, inverse_weights: Vector, out: OutMatrix
) -> None:
    for i in range(changes.shape[0]):
        mean, energy, second, fourth = means[i], 0.0, 0.0, 0.0
        for k in range(changes.shape[1]):
            centred = changes[i, k] - mean * scales[k]
            energy += changes[i, k] * changes[i, k]
            second += centred * centred
            fourth += centred * centred * centred * centred * inverse_weights[k]
        out[0, i], out[1, i] = energy, second * second / fourth
