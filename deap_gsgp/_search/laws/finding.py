"""From a table to a few short formulas in its own units."""

from collections.abc import Sequence, Set
from typing import NamedTuple

import numpy as np

from ..._expressions.graph import Node
from ..._expressions.primitives import Array
from .formula import Call, Factor, Formula, Term, inputs_of, rewrite
from .pool import is_safe
from .rows import Rows
from .screening import MAX_INPUTS, screen_inputs
from .search import search
from .snapping import with_simple_coefficients
from .tidying import tidy
from .trees import to_node
from .tuning import Fit, tune

# Formulas are searched on the fewer rows, and their numbers are settled on the more.
SEARCH_ROWS, MAX_ROWS = 320, 4000
_FEWEST_ROWS = 6
_OFFERED = 4


class Laws(NamedTuple):
    """`found` runs from the best formula to the shortest, and `exact` speaks of its first."""

    found: list[Node]
    exact: bool
    start: Node | None


def find_laws(
    columns: Array,
    target: Array,
    weights: Array | None,
    functions: Set[int],
    seed: int,
    start: Formula | None = None,
) -> Laws:
    """Search for short formulas over `columns`, of shape (inputs, rows), and refit `start`.

    The work is counted and never timed, so a seed always gives the same result.
    """
    with np.errstate(all="ignore"):
        picked, weights = _distinct_rows(columns, target, weights, seed)
        columns, target = columns[:, picked], target[picked]
        if np.ptp(target) == 0 or not 1e-150 < np.abs(target).max() < 1e150:
            return Laws([], False, None)
        few = slice(SEARCH_ROWS)
        given = sorted(inputs_of(start or ()))
        others = [at for at in screen_inputs(columns[:, few], target[few]) if at not in given]
        inputs = (given + others)[: max(MAX_INPUTS, len(given))] or [0]
        many = Rows(columns[inputs], target, weights)
        refit = None if start is None else _refitted_start(start, inputs, many)
        found: list[Fit] = []
        if len(target) >= _FEWEST_ROWS and len(inputs) <= MAX_INPUTS and np.ptp(target[few]) > 0:
            rows = Rows(columns[inputs, few], target[few], weights[few])
            front = search(rows, functions, refit.formula if refit else None)
            found = [fit for each in front[:_OFFERED] if (fit := _settled(each, many))]
        nodes = [to_node(fit.formula, inputs) for fit in found]
        exact = bool(found) and found[0].exact
        return Laws(nodes, exact, to_node(refit.formula, inputs) if refit else None)


def _distinct_rows(
    columns: Array, target: Array, weights: Array | None, seed: int
) -> tuple[np.ndarray, Array]:
    """Distinct rows in random order, with their summed weights: a copy is no new evidence."""
    rng = np.random.default_rng(seed)
    rows = np.arange(len(target))
    if len(rows) > MAX_ROWS:
        rows = rng.choice(len(rows), MAX_ROWS, replace=False)
    sample = columns[:, rows]
    mixers = rng.uniform(1, 2, len(sample)) / np.maximum(np.abs(sample).max(axis=1), 1e-300)
    keys = target[rows] + 1j * (mixers[:, None] * sample).sum(axis=0)
    _, firsts, copies = np.unique(keys, return_index=True, return_inverse=True)
    totals = np.bincount(copies, None if weights is None else weights[rows])
    order = rng.permutation(len(firsts))
    return rows[firsts[order]], totals[order] / totals.max()


def _refitted_start(start: Formula, inputs: Sequence[int], rows: Rows) -> Fit:
    def renumbered(place: int, term: Term) -> list[Term]:
        factors = [
            Factor(base if isinstance(base, Call) else inputs.index(base), power)
            for base, power in term.factors
        ]
        return [Term(term.coefficient, tuple(factors))]

    fit = tune(tidy(rewrite(start, renumbered)), rows, 0, steps=100)
    if fit is None:
        raise ValueError(
            "start is undefined or overflows on some training rows, so it cannot be refitted. "
            "Check its logarithms, roots and divisions, and the size of its constants."
        )
    return fit


def _settled(fit: Fit, rows: Rows) -> Fit | None:
    """Tune and snap the numbers again on all the rows, where the formula must still be sound."""
    settled = tune(tidy(fit.formula), rows, fit.noise_model, steps=30)
    if settled is None:
        return None
    settled = with_simple_coefficients(with_simple_coefficients(settled, rows), rows, decimals=True)
    return settled if is_safe(settled, rows) else None
