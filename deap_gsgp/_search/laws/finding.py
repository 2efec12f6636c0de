"""From a table to a few short formulas in its own units."""

from collections.abc import Callable, Set
from typing import NamedTuple

import numpy as np

from ..._core.graph import Node
from ..._core.primitives import Array
from .best_first import search
from .law_fit import Fit, tune
from .law_rows import Rows
from .pool import is_safe
from .screening import MAX_INPUTS, screen_inputs
from .snapping import with_simple_coefficients, without_dust
from .start import Start
from .tidying import tidy
from .trees import to_node

# Formulas are searched on this many rows, and their numbers are then settled on all.
SEARCH_ROWS = 320
_FEWEST_ROWS = 6
_OFFERED = 4


class Sample(NamedTuple):
    """Rows of a table in its own units; `columns` has the shape (inputs, rows)."""

    columns: Array
    target: Array
    weights: Array | None

    def distinct(self, seed: int) -> "Sample":
        """Each row once, in random order, with the weight of all its copies."""
        rng = np.random.default_rng(seed)
        peaks = np.maximum(np.abs(self.columns).max(axis=1), 1e-300)
        mixers = rng.uniform(1, 2, len(peaks)) / peaks
        keys = self.target + 1j * (mixers[:, None] * self.columns).sum(axis=0)
        _, firsts, copies = np.unique(keys, return_index=True, return_inverse=True)
        totals = np.bincount(copies, self.weights)
        order = rng.permutation(len(firsts))
        rows = firsts[order]
        return Sample(self.columns[:, rows], self.target[rows], totals[order] / totals.max())

    def rows(self, inputs: list[int], count: int | None = None) -> Rows:
        weights = np.ones(len(self.target)) if self.weights is None else self.weights
        return Rows(self.columns[inputs, :count], self.target[:count], weights[:count])


def find_laws(
    sample: Sample,
    functions: Set[int],
    seed: int,
    start: Start | None = None,
    is_late: Callable[[], bool] = bool,
) -> list[Node]:
    """Short formulas for the target: the best one found, then ever shorter ones.

    The search counts its work and never times it, so a seed always gives the same result, unless
    `is_late()` cuts it short.
    """
    with np.errstate(all="ignore"):
        sample = sample.distinct(seed)
        target = sample.target[:SEARCH_ROWS]
        if len(target) < _FEWEST_ROWS or not 0 < np.ptp(target) < np.inf:
            return []
        start = start if start and len(start.inputs) <= MAX_INPUTS else None
        screened = screen_inputs(sample.columns[:, :SEARCH_ROWS], target)
        inputs = list(dict.fromkeys([*(start.inputs if start else []), *screened]))[:MAX_INPUTS]
        if not inputs:
            return []
        first = start.formula if start else ()
        front = search(sample.rows(inputs, SEARCH_ROWS), functions, first, is_late)
        settled = (_settled(fit, sample.rows(inputs)) for fit in front[:_OFFERED])
        return [to_node(fit.formula, inputs) for fit in settled if fit]


def refit_start(start: Start, sample: Sample) -> Start | None:
    """The start with its numbers fitted, or None if it is undefined on a row."""
    with np.errstate(all="ignore"):
        fit = tune(tidy(start.formula), sample.rows(start.inputs), 0, steps=200)
    return None if fit is None else Start(fit.formula, start.inputs)


def _settled(fit: Fit, rows: Rows) -> Fit | None:
    """Tune and snap the numbers again on all the rows, where the formula must still be safe."""
    settled = tune(tidy(fit.formula), rows, fit.noise_model, steps=30)
    if settled is None:
        return None
    settled = without_dust(settled, rows)
    settled = with_simple_coefficients(with_simple_coefficients(settled, rows), rows, decimals=True)
    return settled if is_safe(settled, rows) else None
