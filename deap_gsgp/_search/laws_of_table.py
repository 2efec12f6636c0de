"""Give a regression's table to the search for laws, and take in the user's starting formula."""

from collections.abc import Callable, Set
from typing import Any

import numpy as np

from .._core.graph import Node, apply, constant, substitute, used_inputs, variable
from .._core.primitives import MUL, SUB, Array
from .._data.arrays import Inputs
from .._data.encoding import features_of, is_plain
from .._engine.evaluation import evaluate
from .laws import SEARCH_ROWS, Sample, find_laws, read_start, refit_start
from .problem import Problem, Table, standardize

# The most rows, and values, on which a law's numbers are settled.
_ROWS, _VALUES = 4000, 200_000


def _sample(table: Table, target: Array, weights: Array | None) -> Sample:
    """Some of the rows, with categories and gaps encoded but nothing scaled."""
    count = max(SEARCH_ROWS, min(_ROWS, _VALUES // len(table.features)))
    rows: Any = slice(None)
    if len(target) > count:
        rows = np.sort(np.random.default_rng(0).choice(len(target), count, replace=False))
    columns = table.raw_columns(rows)
    if not is_plain(table.columns):
        columns = evaluate(features_of(table.columns), columns)
    return Sample(columns, target[rows], None if weights is None else weights[rows])


def _in_raw_columns(formulas: list[Node], table: Table) -> list[Node]:
    return formulas if is_plain(table.columns) else substitute(formulas, features_of(table.columns))


def laws_for(
    problem: Problem, functions: Set[int], seed: int, is_late: Callable[[], bool]
) -> list[Node]:
    """The laws that the search finds, best first, and then the refitted start if there is one."""
    table = problem.table
    sample = _sample(table, problem.target, problem.spaces[0].weights)
    laws = find_laws(sample, functions, seed, table.start, is_late)
    return _in_raw_columns(laws + ([table.start.node] if table.start else []), table)


def add_start(start: Any, table: Table, target: Array, weights: Array | None) -> None:
    """Refit `start`, and make it the table's last input, so that terms can build on it too."""
    numeric: dict[str, int] = {}
    for place, feature in enumerate(features_of(table.columns)):
        column = table.columns[used_inputs([feature])[0]]
        if column.kind == "number":
            numeric.setdefault(column.name, place)
    given, sample = read_start(start, numeric), _sample(table, target, weights)
    if not given.inputs or sample.target.min() == sample.target.max():
        return
    refit = refit_start(given, sample)
    (node,) = _in_raw_columns([(refit or given).node], table)
    values = evaluate([node], table.raw_columns(slice(None)))[0]
    if refit is None or not np.isfinite(values).all():
        raise ValueError(
            "start is undefined or overflows on some training rows, so it cannot be refitted. "
            "Check its logarithms, roots and divisions, and the size of its constants."
        )
    mean, factor = standardize(values, weights)
    table.start = refit
    table.features = [*table.features, apply(MUL, factor, apply(SUB, node, mean))]
    table.unscaled = [*table.unscaled, node]
    table.inputs = Inputs.of(np.vstack([table.inputs.columns, values]))


def first_model(problem: Problem) -> Node:
    """Where the climbs begin, over the space's inputs: at the start, or else at the mean."""
    if problem.table.start is None:
        return constant(0.0)
    space = problem.spaces[0]
    slope = np.average(space.columns[-1] * space.target, weights=space.weights)
    return apply(MUL, float(slope), variable(space.n_inputs - 1))
