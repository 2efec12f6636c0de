"""The one interpreter: blocks of rows on the outside, a program's instructions on the inside."""

from typing import Any

import numpy as np
from numba import types

from .._expressions.primitives import ADD, CONST, DIV, INPUT, MUL, SIGMOID, SIN, SUB, TANH
from .compiling import inlined, kernel, reads
from .functions import other_primitive, protected_div, sigmoid, sine, tanh
from .lanes import fma, lane_count, load, load_like, spread, store, total, where
from .program import OUTPUT, PROJECT, SCALE


@inlined
def _read_column(work: Any, out: int, columns: Any, column: int, first: int, rows: int) -> None:
    """Copy a block of one column, repeating its last row up to a whole vector."""
    lanes = lane_count(work)
    whole = rows // lanes * lanes if columns.strides[1] == 8 else 0
    source = column * columns.strides[0] // 8 + first
    for i in range(0, whole, lanes):
        store(work, out + i, load_like(columns, source + i, work))
    if whole < rows:
        store(work, out + (rows - 1) // lanes * lanes, columns[column, first + rows - 1])
        for i in range(whole, rows):
            work[out + i] = columns[column, first + i]


@inlined
def _project(work: Any, out: int, weights: Any, neuron: int, width: int, end: int) -> None:
    """Four neurons' weighted sums of the inputs, which fill the first slots."""
    bias = weights.shape[1] - 1
    for i in range(0, end, lane_count(work)):
        a, b = spread(weights[neuron, bias], work), spread(weights[neuron + 1, bias], work)
        c, d = spread(weights[neuron + 2, bias], work), spread(weights[neuron + 3, bias], work)
        for column in range(bias):
            x = load(work, column * width + i)
            a, b = fma(x, weights[neuron, column], a), fma(x, weights[neuron + 1, column], b)
            c, d = fma(x, weights[neuron + 2, column], c), fma(x, weights[neuron + 3, column], d)
        store(work, out + i, a)
        store(work, out + width + i, b)
        store(work, out + 2 * width + i, c)
        store(work, out + 3 * width + i, d)


@inlined
def _score(work: Any, change: int, step: Any, residuals: int, width: int, end: int) -> Any:
    """Weighted sums of h·r, h·h and |r| − |r − step·h| over a block.

    They describe the change in error rather than the error, so that float32 resolves small steps.
    """
    along = energy = relief = spread(0.0, work)
    for i in range(0, end, lane_count(work)):
        size = load(work, residuals + i)
        weight = load(work, residuals + 2 * width + i)
        toward = load(work, change + i) * load(work, residuals + width + i)
        weighted = weight * toward
        along = fma(weighted, size, along)
        energy = fma(weighted, toward, energy)
        move = toward * step
        overshoot = fma(size, 2.0, -move)
        relief = fma(weight, where(move < overshoot, move, overshoot), relief)
    return total(along), total(energy), total(relief)


def _interpret(
    code: Any,
    constants: Any,
    weights: Any,
    n_slots: int,
    width: int,
    columns: Any,
    start: int,
    stop: int,
    results: Any,
    steps: Any,
    target: Any,
    semantics: Any,
    row_weights: Any,
    unit: float,
) -> None:
    """Run a program on rows `start` to `stop`, `width` at a time, in the precision of `steps`.

    With no steps, output k goes to `results[k, start:stop]`. Otherwise it is a neighbour's change
    vector, and `results[k]` gathers its sums against the residuals, measured in `unit`.
    """
    scoring = len(steps) > 0
    work = np.empty((n_slots + 3) * width, steps.dtype)
    lanes = lane_count(work)
    residuals = n_slots * width
    for first in range(start, stop, width):
        rows = min(width, stop - first)
        end = (rows + lanes - 1) // lanes * lanes
        if scoring:
            for part in range(3):
                store(work, residuals + part * width + end - lanes, 0.0)
            for i in range(rows):
                residual = (target[first + i] - semantics[first + i]) / unit
                work[residuals + i] = abs(residual)
                work[residuals + width + i] = 1.0 if residual >= 0 else -1.0
                work[residuals + 2 * width + i] = row_weights[first + i] if len(row_weights) else 1
        for at in range(len(code)):
            op, result, left = code[at, 0], code[at, 1], code[at, 2]
            out, a, b = result * width, left * width, code[at, 3] * width
            if op == ADD:
                for i in range(0, end, lanes):
                    store(work, out + i, load(work, a + i) + load(work, b + i))
            elif op == SUB:
                for i in range(0, end, lanes):
                    store(work, out + i, load(work, a + i) - load(work, b + i))
            elif op == MUL:
                for i in range(0, end, lanes):
                    store(work, out + i, load(work, a + i) * load(work, b + i))
            elif op == DIV:
                for i in range(0, end, lanes):
                    store(work, out + i, protected_div(load(work, a + i), load(work, b + i)))
            elif op == SIGMOID:
                for i in range(0, end, lanes):
                    store(work, out + i, sigmoid(load(work, a + i)))
            elif op == TANH:
                for i in range(0, end, lanes):
                    store(work, out + i, tanh(load(work, a + i)))
            elif op == SIN:
                for i in range(0, end, lanes):
                    store(work, out + i, sine(load(work, a + i)))
            elif op == SCALE:
                number = spread(constants[at], work)
                for i in range(0, end, lanes):
                    store(work, out + i, number * load(work, a + i))
            elif op == CONST:
                number = spread(constants[at], work)
                for i in range(0, end, lanes):
                    store(work, out + i, number)
            elif op == INPUT:
                _read_column(work, out, columns, left, first, rows)
            elif op == PROJECT:
                _project(work, out, weights, left, width, end)
            elif op != OUTPUT:
                for i in range(0, end, lanes):
                    store(work, out + i, other_primitive(op, load(work, a + i), load(work, b + i)))
            elif scoring:
                along, energy, relief = _score(work, a, steps[result], residuals, width, end)
                results[result, 0] += along
                results[result, 1] += energy
                results[result, 2] += relief
            else:
                for i in range(rows):
                    results[result, np.uint64(first + i)] = work[np.uint64(a + i)]


def _in_precision(precision: Any) -> Any:
    index, vector = types.int64, reads(types.float64)
    program = (reads(types.int32, 2), vector, reads(precision, 2), index, index)
    rows = (reads(types.float64, 2, "A"), index, index, types.float64[:, ::1])
    scoring = (reads(precision), vector, vector, vector, types.float64)
    return kernel(*program, *rows, *scoring)(_interpret)


INTERPRETERS = {np.float32: _in_precision(types.float32), np.float64: _in_precision(types.float64)}
