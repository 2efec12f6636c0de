"""What to draw of a model: each column's effect on the score, and any pair's that has a table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._core.columns import Column, read_places
from .._core.graph import Node
from .._core.primitives import Array
from .._core.substitution import on_own_columns
from .._engine.evaluation import evaluate
from .._model.background import Background, Marginal
from .._model.model import Model
from .sampling import MOST_POINTS, finite_mean, made_up_rows
from .tables import Places, calendar_of, effect_sums

_NUMBERS, _DATES, _PAIRED_VALUES = 120, 1500, 60
# A column's values times the made-up rows that its effect is the mean of.
_CELLS = 30_000
_TAIL = 0.02


class EffectAxis(NamedTuple):
    """The encoded `values` of a column at which an effect is given. A missing one comes last."""

    column: Column
    marginal: Marginal
    values: Array


class Effect(NamedTuple):
    """`effects` has the shape (scores, the first axis's values), and then any second axis's."""

    axes: tuple[EffectAxis, ...]
    effects: Array


class Shapes:
    """Under `max_interaction` these are the model's tables.

    Otherwise a column's is the mean score with that column set to each value, less the mean score.
    """

    def __init__(self, model: Model, background: Background) -> None:
        self.model, self._background = model, background
        self._sums = effect_sums(model, background) if background.is_tabular else None

    def pairs(self) -> list[Places]:
        """The largest first."""
        sums = {at: x for at, x in self._sums.sums.items() if len(at) > 1} if self._sums else {}
        rows = made_up_rows(self.model.columns, self._background, MOST_POINTS)
        return sorted(sums, key=lambda at: -np.abs(evaluate(sums[at].scores, rows)).mean())

    @np.errstate(all="ignore")
    def of(self, places: Places) -> Effect:
        axes = tuple(self._axis(at, _PAIRED_VALUES if len(places) > 1 else None) for at in places)
        if self._sums and places in self._sums.sums:
            return Effect(axes, self._sums.on_grid(places, [axis.values for axis in axes]))
        return Effect(axes, self._mean_effects(places[0], axes[0].values))

    def _axis(self, place: int, most: int | None) -> EffectAxis:
        column, marginal = self.model.columns[place], self._background.marginals[place]
        if column.kind == "date":
            dates = calendar_of(column, self.model.outputs, ahead=0.0)
            values = dates[np.unique(np.linspace(0, len(dates) - 1, most or _DATES).astype(int))]
        elif column.kind == "number":
            values = _numbers(column, marginal, most or _NUMBERS)
        else:
            values = np.arange(len(column.levels) or 2, dtype=float)
        return EffectAxis(column, marginal, np.append(values, [np.nan] * column.had_missing))

    def _mean_effects(self, place: int, values: Array) -> Array:
        count = 2 ** int(np.clip(np.log2(_CELLS / len(values)), 3, 8))
        rows = made_up_rows(self.model.columns, self._background, count)
        scores = _scores_of(self.model)
        level = finite_mean(evaluate(scores, rows))
        cells = on_own_columns(scores, places := read_places(self.model.columns))
        grid = np.tile(rows[places], len(values))
        grid[places.index(place)] = values.repeat(count)
        return finite_mean(evaluate(cells, grid).reshape(len(scores), -1, count)) - level[:, None]


def _numbers(column: Column, marginal: Marginal, count: int) -> Array:
    """Less any long tail, which would squeeze all the other rows into a corner."""
    values = np.array(marginal.values)
    if not marginal.is_binned:
        return values
    below = np.cumsum(marginal.shares)
    low, high = values[below[:-1].searchsorted(np.array([_TAIL, 1 - _TAIL]) * below[-1])]
    reach = high - low or np.inf
    low, high = max(column.low or 0.0, low - reach), min(column.high or 0.0, high + reach)
    return np.union1d(np.linspace(low, high, count), values.clip(low, high))


def _scores_of(model: Model) -> Sequence[Node]:
    return model.structure.scores if model.structure else model.outputs[len(model.outputs) == 2 :]
