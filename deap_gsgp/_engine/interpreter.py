"""The one interpreter: blocks of rows on the outside, a program's instructions on the inside."""

from functools import cache
from typing import Annotated, Any, NamedTuple

import numpy as np
from numba import from_dtype, types

from .._core.primitives import (
    ABS,
    ADD,
    CALL,
    CONST,
    DIV,
    IF,
    INPUT,
    MUL,
    QUOTIENT,
    SIGMOID,
    SUB,
    TANH,
    Array,
)
from .compiling import IndexTable, Matrix, OutMatrix, Vector, inlined, kernel, reads
from .functions import other_primitive, protected_div, sigmoid, tanh
from .lanes import (
    FITS_A_REGISTER,
    VECTOR_BYTES,
    broadcast,
    fma,
    lane_count,
    load,
    load_like,
    store,
    total,
    where,
)
from .program import OUTPUT, PROJECT, SCALE, ZEROS, Program, offset_of
from .vectors import UNSCORED, UNSTORED, add_errors, signed_sum

_NO_WEIGHTS = np.empty((0, 0))


class Against(NamedTuple):
    """What change vectors are scored against. `unit` keeps the residuals in float32's range.

    If it `multiplies`, a change vector is an output times the semantics, measured in `unit`.
    With `homes`, each output is stored at its address, `shift` values on, and is itself scored.
    """

    steps: Array | None  # measured in `unit`; None asks for the outputs themselves
    target: Array = np.empty(0)
    semantics: Array = np.empty(0)
    weights: Array | None = None
    unit: float = 1.0
    multiplies: bool = False
    homes: Any = np.empty(0, np.int64)
    shift: int = 0

    def on(self, rows: slice) -> "Against":
        weights = None if self.weights is None else self.weights[rows]
        return self._replace(
            target=self.target[rows], semantics=self.semantics[rows], weights=weights
        )


@inlined
def _read_column(
    work: Any, out: int, columns: Any, column: int, factor: float, first: int, rows: int
) -> None:
    """Scale a block of one column, repeating its last row up to a whole vector."""
    lanes = lane_count(work)
    whole = rows // lanes * lanes if columns.strides[1] == columns.itemsize else 0
    source = column * columns.strides[0] // columns.itemsize + first
    for i in range(0, whole, lanes):
        store(work, out + i, broadcast(factor, work) * load_like(columns, source + i, work))
    if whole < rows:
        store(work, out + (rows - 1) // lanes * lanes, factor * columns[column, first + rows - 1])
        for i in range(whole, rows):
            work[out + i] = factor * columns[column, first + i]


@inlined
def _project(work: Any, out: int, weights: Any, neuron: int, width: int, end: int) -> None:
    """Four neurons' weighted sums of the inputs, which fill the slots from 1 on."""
    bias = weights.shape[1] - 1
    lanes = lane_count(work)
    # Eight sums in flight keep a core busy. With narrower registers, four vectors are eight.
    for i in range(0, end, 2 * lanes if FITS_A_REGISTER else lanes):
        j = i + lanes if i + lanes < end else i
        a = e = broadcast(weights[neuron, bias], work)
        b = f = broadcast(weights[neuron + 1, bias], work)
        c = g = broadcast(weights[neuron + 2, bias], work)
        d = h = broadcast(weights[neuron + 3, bias], work)
        for column in range(bias):
            x, y = load(work, (1 + column) * width + i), load(work, (1 + column) * width + j)
            a, e = fma(x, weights[neuron, column], a), fma(y, weights[neuron, column], e)
            b, f = fma(x, weights[neuron + 1, column], b), fma(y, weights[neuron + 1, column], f)
            c, g = fma(x, weights[neuron + 2, column], c), fma(y, weights[neuron + 2, column], g)
            d, h = fma(x, weights[neuron + 3, column], d), fma(y, weights[neuron + 3, column], h)
        _store_four(work, out + i, width, a, b, c, d)
        if FITS_A_REGISTER:
            _store_four(work, out + j, width, e, f, g, h)


@inlined
def _store_four(work: Any, out: int, width: int, a: Any, b: Any, c: Any, d: Any) -> None:
    store(work, out, a)
    store(work, out + width, b)
    store(work, out + 2 * width, c)
    store(work, out + 3 * width, d)


@inlined
def _look_up(work: Any, out: int, operand: int, end: int, constants: Any, place: int) -> None:
    """A code is its own place in the table, and any other number is found by bisection."""
    count, starts = np.int64(constants[place]), place + 1
    for i in range(end):
        x, low, high = work[operand + i], np.int64(-1), count
        if 0 <= x < count and constants[starts + np.int64(x)] == x:
            low, high = np.int64(x), np.int64(0)
        while high - low > 1:
            middle = (low + high) >> 1
            low, high = (middle, high) if constants[starts + middle] <= x else (low, middle)
        work[out + i] = constants[starts + count + low] if low >= 0 else 0.0


@inlined
def _read_residuals(
    work: Any, out: int, width: int, against: Any, multiplies: bool, first: int, rows: int
) -> None:
    """Fill two slots with the residuals' sizes, and the factors that turn an output toward them.

    A factor is the residual's sign, times the semantics if it `multiplies`, and 0 in a padding row.
    """
    target, semantics, unit = against
    lanes = lane_count(work)
    store(work, out + (rows - 1) // lanes * lanes, 0.0)
    store(work, out + width + (rows - 1) // lanes * lanes, 0.0)
    for i in range(rows):
        row, at = np.uint64(first + i), np.uint64(out + i)
        residual = (target[row] - semantics[row]) * unit
        work[at] = abs(residual)
        factor = semantics[row] * unit if multiplies else 1.0
        work[at + np.uint64(width)] = factor if residual >= 0 else -factor


@inlined
def _score(
    work: Any, addends: Any, step: Any, residuals: int, width: int, end: int, weighted: bool
) -> Any:
    """Sums of h·r, h·h and |r| − |r − step·h| over a block, where h is the sum of the `addends`.

    They describe the change in error rather than the error, so that float32 resolves small steps.
    """
    along = energy = relief = broadcast(0.0, work)
    for i in range(0, end, lane_count(work)):
        size = load(work, residuals + i)
        toward = signed_sum(work, addends, i) * load(work, residuals + width + i)
        move = toward * step
        overshoot = fma(size, 2.0, -move)
        eased, counted = where(move < overshoot, move, overshoot), toward
        if weighted:
            weight = load(work, residuals + 2 * width + i)
            eased, counted = weight * eased, weight * toward
        along, energy = fma(counted, size, along), fma(counted, toward, energy)
        relief = relief + eased
    return total(along), total(energy), total(relief)


def _interpret(
    code: IndexTable,
    constants: Vector,
    neurons: Any,
    has_rare: Any,
    columns: Annotated[Any, reads(types.float64, 2, "A")],
    start: int,
    stop: int,
    scratch: Any,
    width: int,
    results: OutMatrix,
    steps: Any,
    target: Vector,
    semantics: Vector,
    weights: Matrix,
    unit: float,
    multiplies: bool,
    homes: Any,
    shift: int,
) -> None:
    """Run a program on rows `start` to `stop`, `width` at a time, in the precision of `scratch`.

    With no steps, output k goes to `results[k, start:stop]`; or to its home, while `results[k]`
    gathers its errors. Otherwise it is a neighbour's change vector, and `results[k]` gathers its
    sums against the residuals times `unit`. numba leaves out the branches whose argument is None,
    which shortens the first compilation.
    """
    lanes = lane_count(scratch)
    # Vectors that straddle cache lines take twice as long to move.
    skipped = (-np.int64(scratch.ctypes.data) % VECTOR_BYTES) // scratch.itemsize
    work = scratch[skipped : skipped + len(scratch) - lanes]
    residuals = len(work) - 3 * width
    for i in range(0, width, lanes):
        store(work, ZEROS * width + i, 0.0)
    for first in range(start, stop, width):
        rows = width if first + width < stop else stop - first
        end = (rows + lanes - 1) // lanes * lanes
        if steps is not None:
            against = target, semantics, unit
            _read_residuals(work, residuals, width, against, multiplies, first, rows)
            if len(weights):
                _read_column(work, residuals + 2 * width, weights, 0, 1.0, first, rows)
        for at in range(len(code)):
            op, result, left = code[at, 0], code[at, 1], code[at, 2]
            out, a, b = result * width, left * width, code[at, 3] * width
            if homes is not None:
                a = offset_of(left, work, width, shift + first)
                b = offset_of(code[at, 3], work, width, shift + first)
            constant = constants[at]
            number = broadcast(constant, work)
            if op == ADD:
                for i in range(0, end, lanes):
                    store(work, out + i, load(work, a + i) + load(work, b + i))
            elif op == SUB:
                for i in range(0, end, lanes):
                    store(work, out + i, number * (load(work, a + i) - load(work, b + i)))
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
            elif op == SCALE:
                for i in range(0, end, lanes):
                    store(work, out + i, number * load(work, a + i))
            elif op == CONST:
                for i in range(0, end, lanes):
                    store(work, out + i, number)
            elif op == INPUT:
                _read_column(work, out, columns, left, constant, first, rows)
            elif op == OUTPUT:
                addends = a, number, b
                if homes is not None:
                    if len(homes):
                        if homes[result] == UNSCORED:
                            continue
                        out = offset_of(-homes[result], work, width, shift + first)
                        out = residuals if homes[result] == UNSTORED else out
                        add_errors(
                            work, addends, out, target, weights, first, rows, results, result
                        )
                        continue
                    for i in range(rows):
                        value = work[np.uint64(a + i)] + constant * work[np.uint64(b + i)]
                        results[np.uint64(result), np.uint64(first + i)] = value
                elif steps is not None:
                    step, weighted = broadcast(steps[result], work), len(weights) > 0
                    sums = _score(work, addends, step, residuals, width, end, weighted)
                    results[result, 0] += sums[0]
                    results[result, 1] += sums[1]
                    results[result, 2] += sums[2]
            elif op == PROJECT:
                if neurons is not None:
                    _project(work, out, neurons, left, width, end)
            elif op == ABS:
                for i in range(0, end, lanes):
                    store(work, out + i, abs(load(work, a + i)))
            elif op == QUOTIENT:
                for i in range(0, end, lanes):
                    store(work, out + i, load(work, a + i) / load(work, b + i))
            elif has_rare is not None:
                if op == CALL:
                    _look_up(work, out, a, end, constants, np.int64(constant))
                    continue
                if op == IF:
                    middle = offset_of(np.int64(constant), work, width, shift + first)
                    for i in range(0, end, lanes):
                        chosen = load(work, a + i) > 0.0
                        store(
                            work, out + i, where(chosen, load(work, middle + i), load(work, b + i))
                        )
                    continue
                for i in range(0, end, lanes):
                    store(work, out + i, other_primitive(op, load(work, a + i), load(work, b + i)))


@cache
def _compiled(precision: Any, has_neurons: bool, has_rare: bool, scores: bool) -> Any:
    """The interpreter, compiled with only what a kind of program needs."""
    real = from_dtype(np.dtype(precision))
    neurons = reads(real, 2) if has_neurons else types.none
    steps = reads(types.float64) if scores else types.none
    rare = types.boolean if has_rare else types.none
    homes = types.none if scores else reads(types.int64)
    chosen = {"neurons": neurons, "has_rare": rare, "steps": steps, "homes": homes}
    return kernel(_interpret, scratch=real[::1], **chosen)


def interpret(program: Program, precision: Any, against: Against, *rows: Any) -> None:
    """`rows` is the arguments of `_interpret` from `columns` to `results`."""
    code, constants, neurons, has_rare, _, _ = program
    steps, target, semantics, weights, unit, multiplies, homes, shift = against
    neurons = None if neurons is None else neurons.astype(precision, copy=False)
    weights = _NO_WEIGHTS if weights is None else weights[None]
    # A fit asks for outputs of both kinds, and one compilation is quicker than two.
    rare = True if has_rare or steps is None else None
    run = _compiled(precision, neurons is not None, rare is not None, steps is not None)
    scoring = steps, target, semantics, weights, 1 / unit, multiplies
    run(code, constants, neurons, rare, *rows, *scoring, homes if steps is None else None, shift)
