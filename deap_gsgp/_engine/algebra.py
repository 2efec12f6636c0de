"""The search's linear algebra. It calls no BLAS, so its bits do not depend on a thread count."""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import register_jitable

from .compiling import kernel, reads

VECTOR, MATRIX, TABLE = reads(types.float64), reads(types.float64, 2), reads(types.int64, 2)
# Enough to vectorise sums, while NaN and infinity keep their meaning.
SUMS = {"reassoc", "contract"}
helper: Any = register_jitable(error_model="numpy", fastmath=SUMS)

_BLOCK_ROWS = 512


@helper
def dot(a: Any, b: Any) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@helper
def multiply(out: Any, a: Any, b: Any, c: Any) -> None:
    for i in range(len(out)):
        out[i] = a[i] * b[i] * c[i]


@helper
def add_product(out: Any, scale: float, a: Any, b: Any) -> None:
    for i in range(len(out)):
        out[i] += scale * a[i] * b[i]


@helper
def dot_rows(left: Any, right: Any, lower_only: bool) -> Any:
    """left · rightᵀ, in tiles of three by three so that each load serves three products."""
    m, p, n = len(left), len(right), left.shape[1]
    out = np.zeros((m + 2, p + 2))
    for start in range(0, n, _BLOCK_ROWS):
        stop = min(start + _BLOCK_ROWS, n)
        for i in range(0, m, 3):
            a0, a1 = left[i, start:stop], left[min(i + 1, m - 1), start:stop]
            a2 = left[min(i + 2, m - 1), start:stop]
            for j in range(0, i + 1 if lower_only else p, 3):
                b0, b1 = right[j, start:stop], right[min(j + 1, p - 1), start:stop]
                b2 = right[min(j + 2, p - 1), start:stop]
                s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = 0.0
                for k in range(len(a0)):
                    s00, s01, s02 = s00 + a0[k] * b0[k], s01 + a0[k] * b1[k], s02 + a0[k] * b2[k]
                    s10, s11, s12 = s10 + a1[k] * b0[k], s11 + a1[k] * b1[k], s12 + a1[k] * b2[k]
                    s20, s21, s22 = s20 + a2[k] * b0[k], s21 + a2[k] * b1[k], s22 + a2[k] * b2[k]
                for place, value in enumerate((s00, s01, s02, s10, s11, s12, s20, s21, s22)):
                    out[i + place // 3, j + place % 3] += value
    return out[:m, :p].copy()


@helper
def whiten(gram: Any, ridge: Any) -> Any:
    """The lower triangular W with WᵀW = (gram + diag(ridge))⁻¹. Only gram's lower half is read."""
    size = len(gram)
    cholesky, inverse = np.zeros((size, size)), np.zeros((size, size))
    for i in range(size):
        row, result = cholesky[i], inverse[i]
        for j in range(i):
            row[j] = (gram[i, j] - dot(row[:j], cholesky[j, :j])) / cholesky[j, j]
            earlier, scale = inverse[j], row[j]
            for k in range(j + 1):
                result[k] -= scale * earlier[k]
        # The margin keeps nearly dependent rows from rounding to a pivot that is too small.
        pivot = gram[i, i] * (1 + 1e-12) - dot(row[:i], row[:i])
        row[i], result[i] = math.sqrt(max(pivot, 0.0) + ridge[i]), 1.0
        for k in range(i + 1):
            result[k] /= row[i]
    return inverse


@helper
def apply_inverse(whitener: Any, vector: Any) -> Any:
    """WᵀW · vector."""
    out = np.zeros(len(vector))
    for i in range(len(vector)):
        row = whitener[i]
        along = dot(row, vector)
        for k in range(i + 1):
            out[k] += along * row[k]
    return out


@helper
def log_volume(whitener: Any, ridge: Any) -> float:
    """log det(I + gram / ridge): how far the data narrow the constants from their prior."""
    total = 0.0
    for i in range(len(ridge)):
        total -= math.log(whitener[i, i] ** 2 * ridge[i])
    return total


@helper
def dot_each(matrix: Any, vector: Any) -> Any:
    out = np.empty(len(matrix))
    for i in range(len(matrix)):
        out[i] = dot(matrix[i], vector)
    return out


cross = kernel(MATRIX, MATRIX, types.boolean, fastmath=SUMS)(dot_rows)
whitener_of = kernel(MATRIX, VECTOR, fastmath=SUMS)(whiten)
solve = kernel(MATRIX, VECTOR, fastmath=SUMS)(apply_inverse)
times = kernel(MATRIX, VECTOR, fastmath=SUMS)(dot_each)
volume_of = kernel(MATRIX, VECTOR)(log_volume)
