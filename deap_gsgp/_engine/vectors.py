"""Small vector jobs, compiled because NumPy's call overhead would dominate small tables."""

import math
from functools import partial

from .compiling import Matrix, OutMatrix, OutVector, Vector, inlined, kernel


@partial(kernel, fastmath={"reassoc"})
def error_moments(
    target: Vector, outputs: Matrix, weights: Vector, bessel: float, out: OutMatrix
) -> None:
    """Put each model's RMSE and its absolute errors' deviation in a column of `out`.

    `weights` has a mean of 1, or is empty.
    """
    weighted, count = len(weights) > 0, len(target)
    for model in range(len(outputs)):
        absolute = squared = variation = 0.0
        for i in range(count):
            weight, error = weights[i] if weighted else 1.0, abs(target[i] - outputs[model, i])
            absolute += weight * error
            squared += weight * error * error
        mean = absolute / count
        for i in range(count):
            centred = abs(target[i] - outputs[model, i]) - mean
            variation += (weights[i] if weighted else 1.0) * centred * centred
        is_finite = squared < math.inf
        out[0, model] = math.sqrt(squared / count) if is_finite else math.inf
        out[1, model] = math.sqrt(variation / count * bessel) if is_finite else math.inf


@inlined
def mutant(output: float, step: float, term: float, multiplies: bool) -> float:
    """Rounded as the interpreter rounds a `Mutation`."""
    return output * (1.0 + step * term) if multiplies else output + step * term


@kernel
def mutate_outputs(outputs: Vector, step: float, term: OutVector, multiplies: bool) -> None:
    """Overwrite `term` with the mutant's outputs."""
    for i in range(len(term)):
        term[i] = mutant(outputs[i], step, term[i], multiplies)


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
