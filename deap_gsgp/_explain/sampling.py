"""Made-up rows of independent columns, and Shapley values along paths from those to a real row.

On a path the columns take the row's values one at a time, and each is credited with its step.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.stats.qmc import Sobol

from .._core.columns import Column, read_places
from .._core.graph import Node, in_order, stored_size
from .._core.primitives import Array
from .._core.substitution import on_own_columns
from .._engine.algebra import cross
from .._engine.evaluation import run
from .._engine.program import for_graph
from .._model.background import Background

# The fewest and the most points that paths start from, and the operations that a row may take.
FEWEST_POINTS, MOST_POINTS, _WORK = 32, 1024, 40_000
_VALUES_AT_ONCE, _MOST_DIMENSIONS = 2**17, 1000


def finite_mean(values: Array) -> Array:
    """Along the last axis. A law need not be defined wherever its columns' ranges meet."""
    is_defined = np.isfinite(values)
    return values.sum(axis=-1, where=is_defined) / is_defined.sum(axis=-1).clip(1)


def work_of(scores: Sequence[Node], width: int) -> int:
    """The operations for one row and one point."""
    return 2 * width * stored_size(scores)


def n_points(work: int) -> int:
    """A power of two, and the same for any rows: one alone is explained as among many."""
    return int(np.clip(2 ** int(math.log2(_WORK / (work + 1) + 1)), FEWEST_POINTS, MOST_POINTS))


@lru_cache(maxsize=64)
def _ranks(count: int, width: int) -> Any:
    """An even Latin hypercube: a row for each dimension, with each point's rank in it."""
    points = Sobol(min(width, _MOST_DIMENSIONS), seed=0).random(count)
    return np.resize(points.T.argsort().argsort(), (width, count))


def drawn_points(background: Background, places: Sequence[int], count: int) -> Array:
    """Of these columns, with the shape (places, count)."""
    pairs = zip(places, _ranks(count, 2 * len(places)), strict=False)
    values = [background.marginals[at].drawn(count)[ranks] for at, ranks in pairs]
    return np.reshape(values, (len(places), count))


def made_up_rows(columns: Sequence[Column], background: Background, count: int) -> Array:
    """Encoded ones, of all the columns."""
    rows, places = np.zeros((len(columns), count)), read_places(columns)
    if places:
        rows[places] = drawn_points(background, places, count)
    return rows


def orders_of(width: int, count: int) -> Any:
    """One for each point, and then their reverses, which makes the effect of any pair exact."""
    orders = _ranks(count, 2 * width)[width:].T.argsort(kind="stable")
    return np.vstack([orders, orders[:, ::-1]])


class SampledTerms:
    """Formulas, one for each score, that read the columns in some `places`."""

    def __init__(
        self, scores: Sequence[Node], places: Sequence[int], background: Background, count: int
    ) -> None:
        roots, self._places, width = on_own_columns(scores, places), [*places], len(places)
        self._program = for_graph(in_order(roots), roots, width)
        starts = run(self._program, points := drawn_points(background, places, count))
        self.base = finite_mean(starts)  # which stands in for any undefined value
        starts = np.tile(np.where(np.isfinite(starts), starts, self.base[:, None]), 2)
        turns, steps = orders_of(width, count).argsort(), np.arange(1, width)[:, None, None]
        # After each step but the last: which columns have moved, and whom that value counts for.
        self._has_moved = np.reshape(turns < steps, (-1, width)).T
        signs = (turns == steps - 1).astype(float) - (turns == steps)
        self._weights = np.reshape(signs, (-1, width)).T.copy() / len(turns)
        self._points = np.tile(points, 2 * (width - 1))
        self._firsts = cross(starts, (turns == 0).T.astype(float, order="C")) / len(turns)
        self._lasts = (turns == width - 1).mean(axis=0)

        # A contribution's true mean is 0, which more points can correct it to.
        if count < MOST_POINTS:
            errors = finite_mean(self._contributions(drawn_points(background, places, MOST_POINTS)))
            self._firsts, self.base = self._firsts + errors, self.base + errors.sum(axis=1)

    def add_to(self, contributions: Array, rows: Array) -> None:
        """`contributions` has the shape (scores, columns, rows)."""
        contributions[:, self._places] += self._contributions(rows[self._places])

    def _contributions(self, own: Array) -> Array:
        count = self._points.shape[1]
        found = run(self._program, own)[:, None] * self._lasts[:, None] - self._firsts[..., None]
        length = _VALUES_AT_ONCE // (count * len(own) + 1) + 1
        for start in range(0, own.shape[1] if count else 0, length):
            some = slice(start, start + length)
            mixed = np.where(self._has_moved[:, None], own[:, some, None], self._points[:, None])
            for score, values in enumerate(run(self._program, mixed.reshape(len(own), -1))):
                values[~np.isfinite(values)] = self.base[score]
                found[score, :, some] += cross(self._weights, values.reshape(-1, count))
        return found
