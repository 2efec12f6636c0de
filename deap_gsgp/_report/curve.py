"""A model of one input as a curve with its band, beside the rows: one for each group of them."""

from typing import Any, NamedTuple

import numpy as np

from .._core.columns import Column, level_label
from .._core.primitives import Array
from .._core.substitution import used_inputs
from .._data.arrays import some_rows
from .._select.uncertainty import intervals
from .certainty import LEVEL
from .effects import predictions
from .plots import MOST_POINTS

_GRID_POINTS, _MOST_TRACES = 500, 10
_SKEW = 20  # an axis is logarithmic if its end is so many medians


class Measurements(NamedTuple):
    """Each row's target and, if it is known, standard deviation."""

    y: Any
    sigma: Array | None = None


class Trace(NamedTuple):
    label: str
    curve: Array
    bounds: Array
    x: Array
    y: Array
    sigma: Array | None


class Sketch(NamedTuple):
    column: Column
    grid: Array
    is_logarithmic: bool
    traces: list[Trace]

    @property
    def has_band(self) -> bool:
        return bool(np.isfinite(self.traces[0].bounds).any())


def _label(column: Column, code: float) -> str:
    if column.levels and 0 <= code < len(column.levels):
        return column.levels[int(code)]
    return f"{column.name} = {'other' if column.levels else level_label(code)}"


def sketch_of(estimator: Any, columns: Array, measured: Measurements) -> Sketch | None:
    """None unless it is a regression that reads one amount, and otherwise only a few labels."""
    model = estimator.model_
    read = used_inputs(model.outputs) if len(columns) > 1 else [0]
    grouping = dict(model.formula.groups if model.formula else ())
    amounts = [at for at in read if model.columns[at].kind in ("number", "date")]
    amounts = [at for at in amounts if at not in grouping]
    if model.classes is not None or len(amounts) != 1:
        return None
    (place,), labels = amounts, [at for at in read if at not in amounts]
    rows = np.flatnonzero(np.isfinite(columns[[place, *labels]]).all(axis=0))
    rows = rows[some_rows(len(rows), MOST_POINTS)]
    x, keys = columns[place, rows], np.vstack([np.zeros(len(rows)), columns[labels][:, rows]])
    _, firsts, groups = np.unique(keys, axis=1, return_index=True, return_inverse=True)
    if not 0 < len(firsts) <= _MOST_TRACES:
        return None
    is_logarithmic = bool(x.min() > 0 and x.max() > _SKEW * np.median(x))
    grid = (np.geomspace if is_logarithmic else np.linspace)(x.min(), x.max(), _GRID_POINTS)
    traces = []
    for group, first in enumerate(rows[firsts]):
        table, own = np.repeat(columns[:, [first]], len(grid), 1), rows[groups.ravel() == group]
        table[place] = grid
        label = ", ".join(_label(model.columns[at], columns[at, first]) for at in labels)
        drawn = predictions(model, table)[0], intervals(estimator._fitted, table, LEVEL)
        sigma = None if measured.sigma is None else measured.sigma[own]
        traces.append(Trace(label, *drawn, columns[place, own], measured.y[own], sigma))
    return Sketch(model.columns[place], grid, is_logarithmic, traces)
