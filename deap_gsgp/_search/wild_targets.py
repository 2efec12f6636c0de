"""Draw in the targets that lie far beyond the others, under a loss that is meant to ignore them.

A quantile does not change when a target above it moves further up. Its scale, its evidence and its
bounds would, so the search sees such a target just past the others. Far targets that the inputs
explain, as a rare flag or an exponential may, stay where they are.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from .._climb.loop import Climb
from .._core.graph import Node, constant
from .._core.primitives import Array
from .._data.arrays import some_rows
from .._data.rows import Rows
from .._data.training import TrainingData
from .._engine.evaluation import evaluate
from .._fit.noise_model import NoiseModel
from .._model.sum_of_products import SumOfProducts, Term
from .._settings import PLAIN, ROWS
from .functions import read_functions
from .plain.climb import PlainClimb, PlainGoal

# Past the bulk, in its ranges: a prediction that is far too, and where the pilot sees far targets.
_CLEAR, _FENCE = 0.1, 0.3
_SAMPLE_SIZE = 60
_FEWEST = 5  # different values of a measurement
_ENOUGH = 3  # explained targets that are no chance


def _bulk(values: Array) -> tuple[float, float]:
    """The ends of the middle half of sorted values, grown over any gap below its range."""
    ends = (len(values) + 2) // 4, len(values) - 1 - (len(values) + 2) // 4
    if len(values) == 3:
        ends = (closest := int(np.diff(values).argmin())), closest + 1
    while True:
        low, high = values.item(ends[0]), values.item(ends[1])
        reach = values.searchsorted(2 * low - high), values.searchsorted(2 * high - low, "right")
        before, ends = ends, (int(reach[0]), int(reach[1]) - 1)
        if ends == before:
            return low, high


@np.errstate(all="ignore")
def _drawn_in(low: float, high: float, pilot: Node, margins: Array, rows: Rows) -> Rows:
    """A target beyond that range comes to within a margin of the pilot's prediction."""
    far, target = np.flatnonzero((rows.target < low) | (rows.target > high)), rows.target.copy()
    if len(far):
        centres = np.nan_to_num(evaluate([pilot], rows.take(far).columns)[0]).clip(low, high)
        target[far] = target[far].clip(centres + margins[0], centres + margins[1])
    return rows._replace(target=target)


def _pilot(data: TrainingData, low: float, high: float) -> SumOfProducts:
    """A quick plain formula, for a target that is held near that range."""
    margins = np.array([-1.0, 1.0]) * (0.5 + _FENCE) * (high - low)
    fenced = data.with_rows(partial(_drawn_in, low, high, constant(low / 2 + high / 2), margins))
    given = read_functions(None), False, _SAMPLE_SIZE, (0, 0), bool, (), ()
    method = PlainClimb(NoiseModel(fenced), PlainGoal(PLAIN.front_length // 2, *given), Climb())
    return (method.sample(first := method.first(), 1).best or first).formula


def _has_far_input(data: TrainingData) -> Any:
    """For each row of the pool. The pilot cannot be trusted so far out."""
    found = np.zeros(data.pool.size, bool)
    for column, values in zip(data.table.columns, data.pool.columns, strict=True):
        if not column.levels and len(distinct := np.unique(values[np.isfinite(values)])) >= _FEWEST:
            low, high = _bulk(distinct)
            found |= (values < low) | (values > high)
    return found


def _explained_reach(distances: Array, is_explained: Any) -> float:
    """The greatest of the distances around which most targets, or enough, are explained."""
    is_alike = np.abs(np.log2(distances) - np.log2(distances)[:, None]) < 1
    counts = (is_alike & is_explained).sum(axis=1)
    is_most = (2 * counts > is_alike.sum(axis=1)) | (counts >= _ENOUGH)
    return distances[is_most].max(initial=0.0)


@np.errstate(all="ignore")
def without_wild_targets(data: TrainingData) -> tuple[TrainingData, Sequence[Term]]:
    """And the terms that explain any far targets that stay, which such a loss hardly shows."""
    columns, target, *_ = data.pool
    if len(values := np.unique(target)) < 3:
        return data, ()
    low, high = _bulk(values)
    if (low, high) == (values[0], values[-1]):
        return data, ()
    pilot, ends, hints = _pilot(data, low, high), [], tuple[Term, ...]()
    (predicted,) = evaluate(pilot.scores, columns)
    is_odd = _has_far_input(data)
    for end, side in ((low, -1), (high, 1)):
        far = np.flatnonzero(side * (target - end) > 0)
        far = far[some_rows(len(far), ROWS.front)]
        is_explained = side * (predicted[far] - end) > _CLEAR * (high - low)
        is_explained |= is_odd[far] & (2 * is_odd[far].sum() > len(far))
        reach = _explained_reach(side * (target[far] - end), is_explained)
        hints = tuple(term for term in pilot.terms if term.factors) if reach else hints
        # The margin also keeps the rows that the pool lacks, if they are only a little further out.
        ends.append(end + side * (reach + _FENCE * (high - low + reach)))
    if ends[0] <= values[0] and values[-1] <= ends[1]:
        return data, hints
    residuals = np.nan_to_num(target - predicted)[(low <= target) & (target <= high)]
    margins = np.array([-1.0, 1.0]) * np.abs(residuals).max()
    return data.with_rows(partial(_drawn_in, ends[0], ends[1], pilot.scores[0], margins)), hints
