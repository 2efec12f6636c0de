"""Run the interpreter over a table, for outputs or for a sample's scores.

`columns` is float64 of shape (inputs, rows), in any memory layout.
"""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from .._core import primitives as p
from .._core.graph import Node, apply, in_order, variable
from .._core.numpy_evaluator import evaluate_with_numpy
from .._core.primitives import Array
from .interpreter import Against, interpret
from .lanes import VECTOR_BYTES
from .program import Program, for_graph, for_tree
from .threads import RANGE_ROWS, map_ranges
from .vectors import LANES

_SLOT_VECTORS = 4096 // VECTOR_BYTES
_WORKSPACE_VECTORS = 256 * 1024 // VECTOR_BYTES  # half of a typical level-2 cache
_OUTPUTS = Against(steps=None)


def _execute(
    program: Program, columns: Array, against: Against, real: Any, out: Array, start: int, stop: int
) -> Array:
    """Interpret one range of rows into `out`, in the precision `real`."""
    slots = program.n_slots + 3  # and the residuals' sizes, signs and weights
    lanes = 2 * LANES if real is np.float32 else LANES
    # In vectors. Comparisons are several times quicker than min.
    needed, room = (stop - start - 1) // lanes + 1 or 1, _WORKSPACE_VECTORS // slots or 1
    # Stored vectors come from further away, so longer runs of them pay.
    most = 4 * _SLOT_VECTORS if len(against.homes) else _SLOT_VECTORS
    room = room if room < most else most
    fits = needed < (2 * room if len(against.homes) else room)  # a second block costs more
    width = lanes * (needed if fits else room)
    work = np.empty(slots * width + lanes, real)
    interpret(program, real, against, columns, start, stop, work, width, out)
    return out


def run(program: Program, columns: Array, n_jobs: int | None = None) -> Array:
    """The program's outputs in float64, one output a row."""
    out = np.empty((program.n_outputs, n_rows := columns.shape[1]))
    if n_rows <= RANGE_ROWS:
        return _execute(program, columns, _OUTPUTS, np.float64, out, 0, n_rows)
    map_ranges(partial(_execute, program, columns, _OUTPUTS, np.float64, out), n_rows, n_jobs)
    return out


@cache
def _program_of(op: int) -> Program:
    return for_tree(apply(op, *map(variable, range(p.ARITIES[op]))), p.ARITIES[op])


def _compiled(op: int, *operands: Array) -> Array:
    return run(_program_of(op), np.array(operands))[0]


# NumPy rounds these otherwise. A term must keep its bits when a user's function joins its model.
_INEXACT = p.LOG, p.LN, p.EXP, p.POWER, p.SIN, p.COS, p.TANH, p.SIGMOID, *range(p.TAN, p.ATANH + 1)


def evaluate(roots: Sequence[Node], columns: Array, n_jobs: int | None = None) -> Array:
    """Each root's outputs, one root a row. This is what `predict` and every memo use."""
    if len(roots) == 1 and not (roots[0].parents or roots[0].functions):  # a new term, typically
        return run(for_tree(roots[0], len(columns)), columns, n_jobs)
    order = in_order(roots)
    if any(isinstance(x, p.UserFunction) for node in order for x in node.functions):
        return evaluate_with_numpy(roots, columns, {op: partial(_compiled, op) for op in _INEXACT})
    return run(for_graph(order, roots, len(columns)), columns, n_jobs)


def constant_values(roots: Sequence[Node]) -> Array:
    """Of formulas that read no input."""
    return evaluate(roots, np.empty((0, 1)))[:, 0]


def score(
    program: Program, columns: Array, against: Against, precision: Any, n_jobs: int | None = None
) -> Array:
    """Σw·h·r, Σw·h·h and Σw·(|r| − |r − step·h|) for each output h and the residuals r.

    For outputs that have homes, it gives the sums of `add_errors` instead.
    """
    shape, n_rows = (program.n_outputs, 2 * LANES if against.steps is None else 3), columns.shape[1]
    if n_rows <= RANGE_ROWS:
        return _execute(program, columns, against, precision, np.zeros(shape), 0, n_rows)

    def gather(start: int, stop: int) -> Array:
        return _execute(program, columns, against, precision, np.zeros(shape), start, stop)

    first, *rest = map_ranges(gather, n_rows, n_jobs)
    return sum(rest, first)
