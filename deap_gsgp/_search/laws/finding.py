"""From a table to a few short formulas in its own units."""

from collections.abc import Callable, Set
from typing import NamedTuple

import numpy as np

from ..._core.graph import Node
from ..._core.primitives import Array
from ..settings import SETTINGS, Settings
from .best_first import search
from .law_fit import Fit, fit_law
from .law_rows import Rows
from .pool import is_safe
from .screening import screen_inputs
from .snapping import with_simple_coefficients, without_dust
from .start import Start
from .tidying import tidy
from .trees import to_node


class Sample(NamedTuple):
    """Rows of a table in its own units; `columns` has the shape (inputs, rows)."""

    columns: Array
    target: Array
    weights: Array | None
    settings: Settings = SETTINGS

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
        weights = totals[order] / totals.max()
        return Sample(self.columns[:, rows], self.target[rows], weights, self.settings)

    def rows(self, inputs: list[int], count: int | None = None) -> Rows:
        weights = np.ones(len(self.target)) if self.weights is None else self.weights
        return Rows(
            self.columns[inputs, :count], self.target[:count], weights[:count], self.settings
        )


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
        sample, settings = sample.distinct(seed), sample.settings
        count, most = settings.law_rows, settings.law_inputs
        target = sample.target[:count]
        if len(target) < settings.fewest_law_rows or not 0 < np.ptp(target) < np.inf:
            return []
        start = start if start and len(start.inputs) <= most else None
        screened = screen_inputs(sample.columns[:, :count], target, most)
        inputs = list(dict.fromkeys([*(start.inputs if start else []), *screened]))[:most]
        if not inputs:
            return []
        first = start.formula if start else ()
        front = search(sample.rows(inputs, count), functions, first, is_late)
        settled = (_settled(fit, sample.rows(inputs)) for fit in front[: settings.laws_offered])
        return [to_node(fit.formula, inputs) for fit in settled if fit]


def refit_start(start: Start, sample: Sample) -> Start | None:
    """The start with its numbers fitted, or None if it is undefined on a row."""
    with np.errstate(all="ignore"):
        fit = fit_law(tidy(start.formula), sample.rows(start.inputs), 0, steps=200)
    return None if fit is None else Start(fit.formula, start.inputs)


def _settled(fit: Fit, rows: Rows) -> Fit | None:
    """Tune and snap the numbers again on all the rows, where the formula must still be safe."""
    settled = fit_law(tidy(fit.formula), rows, fit.noise_model, steps=30)
    if settled is None:
        return None
    settled = without_dust(settled, rows)
    settled = with_simple_coefficients(with_simple_coefficients(settled, rows), rows, decimals=True)
    return settled if is_safe(settled, rows) else None
