"""Run the interpreter over a table, for outputs or for a sample's scores.

`columns` is always float64 of shape (inputs, rows), in any memory layout.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types

from .._expressions.graph import Node, in_order
from .._expressions.numpy_evaluator import evaluate_with_numpy
from .._expressions.primitives import Array
from .compiling import kernel, reads
from .interpreter import INTERPRETERS
from .lanes import VECTOR_BYTES
from .program import Program, for_graph
from .threads import map_ranges

_SLOT_BYTES = 2048
_WORKSPACE_BYTES = 256 * 1024  # half of a typical level-2 cache
_NOTHING = np.empty(0)


def _block_rows(program: Program, itemsize: int) -> int:
    fitting = _WORKSPACE_BYTES // program.n_slots // VECTOR_BYTES * VECTOR_BYTES
    return max(VECTOR_BYTES, min(_SLOT_BYTES, fitting)) // itemsize


def run(program: Program, columns: Array, n_jobs: int | None = None) -> Array:
    """The program's outputs in float64, one output a row."""
    outputs = np.empty((program.n_outputs, columns.shape[1]))
    setup = (*program[:4], _block_rows(program, 8), columns)

    def fill(start: int, stop: int) -> None:
        INTERPRETERS[np.float64](*setup, start, stop, outputs, *[_NOTHING] * 4, 1.0)

    map_ranges(fill, columns.shape[1], n_jobs)
    return outputs


def evaluate(roots: Sequence[Node], columns: Array, n_jobs: int | None = None) -> Array:
    """Each root's outputs, one root a row. This is what `predict` and every memo use."""
    order = in_order(roots)
    if any(node.functions for node in order):
        return evaluate_with_numpy(roots, columns)
    return run(for_graph(order, roots, len(columns)), columns, n_jobs)


def score(
    program: Program,
    columns: Array,
    target: Array,
    semantics: Array,
    weights: Array | None,
    steps: Array,
    unit: float,
    precision: Any = np.float64,
    n_jobs: int | None = None,
) -> Array:
    """Σw·h·r, Σw·h·h and Σw·(|r| − |r − step·h|) for each output h, as three rows.

    The residuals r and the steps are measured in `unit`, which keeps them in float32's range.
    """
    steps = steps.astype(precision)
    neurons = program.weights.astype(precision, copy=False)
    setup = (*program[:2], neurons, program.n_slots, _block_rows(program, steps.itemsize), columns)
    against = (steps, target, semantics, _NOTHING if weights is None else weights, unit)

    def gather(start: int, stop: int) -> Array:
        sums = np.zeros((program.n_outputs, 3))
        INTERPRETERS[precision](*setup, start, stop, sums, *against)
        return sums

    first, *rest = map_ranges(gather, columns.shape[1], n_jobs)
    return sum(rest, first).T


@kernel(*[reads(types.float64)] * 3, fastmath={"reassoc"})
def _moments(target: Any, semantics: Any, weights: Any) -> Any:
    weighted = len(weights) > 0
    mass = absolute = squared = spread = 0.0
    for i in range(len(target)):
        weight, error = weights[i] if weighted else 1.0, abs(target[i] - semantics[i])
        mass += weight
        absolute += weight * error
        squared += weight * error * error
    mean = absolute / mass
    for i in range(len(target)):
        gap = abs(target[i] - semantics[i]) - mean
        spread += (weights[i] if weighted else 1.0) * gap * gap
    return squared / mass, mean, spread / mass


def error_moments(target: Array, semantics: Array, weights: Array | None) -> tuple[float, ...]:
    """The absolute errors' weighted mean square, mean and variance."""
    return _moments(target, semantics, _NOTHING if weights is None else weights)
