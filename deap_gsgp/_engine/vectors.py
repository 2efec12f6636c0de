"""Small vector jobs, compiled because NumPy's call overhead would dominate small tables."""

import math
from typing import Any

import numpy as np

from .compiling import Indices, Matrix, OutMatrix, Vector, inlined, kernel, summing_kernel
from .lanes import VECTOR_BYTES, fma, load, store, total

LANES = VECTOR_BYTES // 8
# For an output's address: one that only other outputs read, and one that is only scored.
UNSCORED, UNSTORED = 0, 1
# Below this share of the mean square, a variance from two sums has lost too many digits.
_LEAST_VARIANCE = 1e-5


@inlined
def signed_sum(work: Any, addends: Any, row: int) -> Any:
    """A vector of a ± b, for the `addends` (a, ±1, b)."""
    a, sign, b = addends
    return fma(load(work, b + row), sign, load(work, a + row))


@inlined
def add_errors(
    work: Any,
    addends: Any,
    out: int,
    target: Any,
    weights: Any,
    first: int,
    rows: int,
    sums: Any,
    model: int,
) -> None:
    """Store a block of the `addends`' sum, and add their Σw·|error| and Σw·error² to `sums`.

    A row always goes to the same lane of the sums, so they do not depend on the blocks' width.
    With no target there are no sums.
    """
    at, whole = 2 * LANES * model, rows // LANES * LANES if len(target) else 0
    absolute, squared = load(sums, at), load(sums, at + LANES)
    for i in range(0, whole, LANES):
        outputs = signed_sum(work, addends, i)
        store(work, out + i, outputs)
        weighted = error = abs(load(target, first + i) - outputs)
        if len(weights):
            weighted = error * load(weights, first + i)
        absolute, squared = absolute + weighted, fma(weighted, error, squared)
    store(sums, at, absolute)
    store(sums, at + LANES, squared)
    for i in range(whole, rows, LANES):
        store(work, out + i, signed_sum(work, addends, i))
    for i in range(whole, rows if len(target) else 0):
        miss = abs(target[first + i] - work[np.uint64(out + i)])
        weight = weights[0, first + i] if len(weights) else 1.0
        sums[model, i - whole] += weight * miss
        sums[model, LANES + i - whole] += weight * miss * miss


@kernel
def error_moments(
    sums: Matrix,
    homes: Indices,
    shift: int,
    target: Vector,
    weights: Matrix,
    bessel: float,
    out: OutMatrix,
) -> None:
    """Put each model's RMSE and its absolute errors' deviation in a column of `out`.

    `sums` are those of `add_errors`. `weights` has one row with a mean of 1, or none. A deviation
    that needs a second pass over outputs that are not stored is NaN.
    """
    count = len(target)
    for model in range(len(sums)):
        mean = total(load(sums, 2 * LANES * model)) / count
        square = total(load(sums, 2 * LANES * model + LANES)) / count
        variance = square - mean * mean
        if variance < _LEAST_VARIANCE * square and homes[model] == UNSTORED:
            variance = math.nan
        elif variance < _LEAST_VARIANCE * square:
            variance, home = 0.0, ((homes[model] - np.int64(target.ctypes.data)) >> 3) + shift
            for i in range(count):
                centred = abs(target[i] - target[np.uint64(home + i)]) - mean
                variance += (weights[0, i] if len(weights) else 1.0) * centred * centred / count
        is_finite = square < math.inf
        out[0, model] = math.sqrt(square) if is_finite else math.inf
        out[1, model] = math.sqrt(variance * bessel) if is_finite else math.inf


@summing_kernel
def least_squares_step(
    term: Vector,
    outputs: Vector,
    target: Vector,
    weights: Matrix,
    negligible: float,
    multiplies: bool,
) -> float:
    """For one term, or 0 if its root mean square is `negligible`."""
    along = energy = scale = 0.0
    for i in range(len(target)):
        factor = outputs[i] if multiplies else 1.0
        weighted = term[i] * factor * (weights[0, i] if len(weights) else 1.0)
        along += weighted * (target[i] - outputs[i])
        energy += weighted * term[i] * factor
        scale += factor * factor
    step = along / energy
    return step if energy > negligible * negligible * scale and abs(step) < math.inf else 0.0


@kernel
def neighbour_errors(
    sums: Matrix,
    steps: Vector,
    n_rows: float,
    unit: float,
    error: float,
    deviation: float,
    bessel: float,
    out: OutMatrix,
) -> int:
    """Put each neighbour's error and deviation in `out`, and count those that overflowed.

    `sums` come from `score`, in a `unit` that is the model's error unless that is 0.
    Only changes are added to the model's own figures, so a neighbour that changes nothing stays
    exactly level with it.
    """
    square, relative = error / unit, deviation / unit
    mean_square = square - relative * relative / bessel
    mean = math.sqrt(mean_square) if mean_square > 0 else 0.0
    overflowed = 0
    for k in range(len(steps)):
        gain = steps[k] * (2 * sums[k, 0] - steps[k] * sums[k, 1]) / n_rows
        relief = sums[k, 2] / n_rows
        change = (relief * (2 * mean - relief) - gain) * bessel
        variance = relative * relative + change
        if not abs(variance) < math.inf:
            out[0, k] = out[1, k] = math.inf
            overflowed += 1
            continue
        out[0, k] = unit * math.sqrt(square - gain) if gain < square else 0.0
        out[1, k] = unit * math.sqrt(variance) if variance > 0 else 0.0
        if change == 0:
            out[1, k] = deviation
    return overflowed
