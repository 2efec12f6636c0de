"""The deviance of scores + steps · terms on all the rows, and its gradient by the steps."""

import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from .._core.graph import Node, in_order
from .._core.primitives import Array
from .._data.rows import Rows, added
from .._data.training import Problem
from .._engine.algebra import cross, mix
from .._engine.evaluation import run
from .._engine.program import Program, for_graph
from .objective import Objective

# Of some rows and their scores. It goes to Dask's workers, so it should hold no table.
ObjectiveOn = Callable[[Rows, Array], Objective]
_VALUES_AT_ONCE = 2**19


@np.errstate(all="ignore")
def _sums(
    objective_on: ObjectiveOn,
    program: Program,
    deadline: float,
    steps: Array,
    rows: Rows,
    first: int,
) -> tuple[float, Array]:
    total, gradient, length = 0.0, np.zeros(steps.shape), _VALUES_AT_ONCE // program.n_outputs + 256
    for start in range(0, rows.size, length):
        if time.time() > deadline:
            return np.inf, np.full(steps.shape, np.nan)
        own = Rows(*(field[..., start : start + length] for field in rows))
        scores, values = np.split(run(program, own.columns), [len(steps)])
        objective, outputs = objective_on(own, scores), mix(steps, values)
        outputs = outputs if len(outputs) > 1 else outputs[0]
        total += objective.total(outputs)
        scales, residuals, dispersion, _ = objective.quadratic(outputs, objective.observations)
        gradient += cross(np.atleast_2d(scales * residuals), values) * dispersion
    return total, gradient


def sums_over_all_rows(
    problem: Problem,
    objective_on: ObjectiveOn,
    scores: Sequence[Node],
    terms: Sequence[Node],
    deadline: float,
) -> Callable[[Array], tuple[float, Array]]:
    """A function of the steps, which have a row for each score. Each call is a pass over the rows.

    Its gradient is that of minus half the total, with no division by the dispersion. Past the
    `deadline`, which is a `time.time()`, the total is infinite.
    """
    roots = [*scores, *terms]
    program = for_graph(in_order(roots), roots, len(problem.table.columns))

    def sums(steps: Array) -> tuple[float, Array]:
        if time.time() > deadline:
            return np.inf, np.full(steps.shape, np.nan)
        return problem.whole.total(partial(_sums, objective_on, program, deadline, steps), added)

    return sums
