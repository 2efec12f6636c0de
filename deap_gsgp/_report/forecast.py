"""A model's forecast of the latest rows, and of the dates after them, beside the history."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._core.columns import as_dates
from .._core.primitives import Array
from .._core.substitution import used_inputs
from .._data.arrays import some_rows
from .._data.dates import date_columns
from .._select.uncertainty import intervals
from .assessment import Assessment, encoded_rows
from .certainty import LEVEL
from .effects import predictions
from .plots import MOST_POINTS

_MOST_SERIES, _MOST_STEPS = 4, 600
_AHEAD = 0.2  # as a share of the dates


class Band(NamedTuple):
    """In each of a few hundred stretches of time: the mean prediction, and the widest bounds."""

    days: Array
    middle: Array
    low: Array
    high: Array


class ForecastSeries(NamedTuple):
    """`held` is a forecast of the held-back rows, and `future` the saved model's past the last."""

    label: str
    days: Array
    y: Array
    held: Band
    future: Band | None


def _band(estimator: Any, columns: Array, place: int) -> Band:
    days = columns[place]
    steps = np.unique(days, return_inverse=True)[1]
    steps = steps * min(_MOST_STEPS, steps.max() + 1) // (steps.max() + 1)
    bounds = intervals(estimator._fitted, columns, LEVEL).T
    table = pd.DataFrame(np.transpose([days, predictions(estimator.model_, columns)[0], *bounds]))
    return Band(*table.groupby(steps).agg({0: "mean", 1: "mean", 2: "min", 3: "max"}).to_numpy().T)


def _later(days: Array) -> Array | None:
    """More dates at the pace of the latest, if they have one."""
    dates = pd.DatetimeIndex(as_dates(np.unique(days)))
    if len(dates) < 3 or (pace := pd.infer_freq(dates[-30:])) is None:
        return None
    later = pd.date_range(dates[-1], periods=2 + int(_AHEAD * len(dates)), freq=pace, unit="s")
    return later[1:].asi8 / 86_400


def forecasts_of(estimator: Any, X: Any, y: Any, assessment: Assessment) -> list[ForecastSeries]:
    """One series, or those of a panel's largest labels. None unless the latest were held back."""
    split, trial, model = assessment.split, assessment.trial, estimator.model_
    if model.classes is not None or not split.is_by_time or split.turns is not None:
        return []
    columns, known = encoded_rows(estimator, X), estimator._fitted.frame.columns
    if not (dates := date_columns(known, columns)):
        return []
    place, tried = dates[0].place, encoded_rows(trial, X)
    is_dated, rows = np.isfinite(columns[place]), np.arange(len(y))
    labels = [
        at for at, x in enumerate(known) if 1 < len(x.levels) <= len(y) / dates[0].n_dates * 2
    ]
    panel = max(labels, key=lambda at: len(known[at].levels), default=None)
    chosen = {"": is_dated}
    if panel is not None:
        totals = pd.Series(np.abs(y)).groupby(columns[panel]).sum().nlargest(_MOST_SERIES)
        chosen = {
            known[panel].levels[int(x)]: is_dated & (columns[panel] == x) for x in totals.index
        }
    found = []
    for label, is_own in chosen.items():
        own, future = rows[is_own], None
        if not len(held := split.test[is_own[split.test]]):
            continue
        # Any other input's future is not known.
        is_alone = {*used_inputs(model.outputs)} <= {place, panel}
        if is_alone and (later := _later(columns[place, own])) is not None:
            table = np.repeat(columns[:, own[-1:]], len(later), axis=1)
            table[place] = later
            future = _band(estimator, table, place)
        shown, band = own[some_rows(len(own), MOST_POINTS)], _band(trial, tried[:, held], place)
        found.append(ForecastSeries(label, columns[place, shown], y[shown], band, future))
    return found
