"""A mixed model's trend as terms: its past up to the last date, and a forecast after that."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from ..._core.graph import Node, apply, linear_sum, shared, variable
from ..._core.primitives import MAX, MIN, MUL, ROOT, SQUARE, SUB, Array
from ..._data.dates import DateColumn
from ..._data.training import TrainingData
from ..._data.warps import scaled
from ..._engine.evaluation import evaluate
from ..._fit.mixed_model import ONE, EffectBlock, EffectsDesign, MixedModel
from ..._settings import TRENDS
from .effects import LABEL, PAST, PERIOD, is_future, past_of, ramp
from .extrapolation import Forecast, forecast
from .terms import Pairs, pairs_of, rounded, where

_MOST_CELLS = 400_000  # labels times periods, in a panel's forecasts from earlier origins


class Trend:
    """Its `forecasts` are of the common trend, and under their keys of each panel's departures."""

    def __init__(
        self, model: MixedModel, data: TrainingData, time: DateColumn, labels: Sequence[int]
    ) -> None:
        self._model, self._data, self._time = model, data, time
        #: In spans after the last date, and 0 up to it.
        self._horizon = shared(apply(MAX, scaled(time.days, time.end, 1 / time.span), 0.0))
        panels = {at: len(data.table.columns[at].levels) for at in labels if model.has(past_of(at))}
        self.forecasts = [*self._forecasts(panels)] if panels or model.has(PAST, PERIOD) else []

    def _forecasts(self, panels: dict[int, int]) -> Iterator[tuple[Node | None, Forecast]]:
        """`panels` holds the count of labels by their column's place."""
        model, time, rows = self._model, self._time, self._data.pool
        steps = max(round(time.span / time.spacing), 1)
        most = min([TRENDS.periods, *(max(_MOST_CELLS // size, 8) for size in panels.values())])
        count = math.ceil(steps / math.ceil(steps / most))
        ages = (time.end - evaluate([time.days], rows.columns)[0]) / time.span
        periods = (count - ages * count).astype(int).clip(0, count - 1)

        def by_period(values: Array, codes: Any = 0, size: int = 1) -> Any:
            return np.bincount(periods + count * codes, values, size * count).reshape(size, count)

        design, _, residuals, weights = model.working(rows)
        trend = model.part([PAST, PERIOD, *map(past_of, panels)], design)
        if not (model.loss.keeps_units or (model.loss.has_dispersion and self._data.least)):
            residuals, trend, weights = self._lifted(design, residuals, trend, weights)
        left = residuals + trend
        # Where the labels multiply, the large ones make most of the squared error.
        multiplies = model.loss.is_linked and self._data.loss.keeps_units
        importances = np.exp(2 * model.loss.noise_power * multiplies * model.part([LABEL], design))
        importances = weights * importances / np.average(importances, weights=weights)
        sums, masses = by_period(importances * left), by_period(importances)
        noise = model.dispersion * model.unit**2
        yield None, forecast(model.unit * sums, masses, np.ones(1), 0.0, noise)
        left = left - (sums / (masses + 1e-300))[0, periods]
        for place, size in panels.items():
            past, codes = model.part([past_of(place)], design), rows.columns[place]
            codes, own = np.fmax(codes, 0).astype(int), weights * (codes >= 0)
            sums, masses, totals = (
                by_period(x, codes, size) for x in (own * left, own, importances)
            )
            ridge = model.dispersion / (np.average(past**2, weights=weights) + 1e-300)
            shares = totals.sum(axis=1) / (masses.sum(axis=1) + 1e-300)
            yield variable(place), forecast(model.unit * sums, masses, shares, ridge, noise)
            left = left - past

    def _lifted(
        self, design: EffectsDesign, residuals: Array, trend: Array, weights: Array
    ) -> tuple[Array, Array, Array]:
        """A stretch without events lies anywhere far down, and the way up would pass for growth.

        Among classes the events are the rows on the rarer side.
        """
        model, rows, sign, power = self._model, self._data.pool, 1, self._model.loss.noise_power
        if not model.loss.has_dispersion:
            is_own = rows.target == (1 if model.label is None else model.label)
            sign, power = 1 if is_own.mean() < 0.5 else -1, 0.5
        floor = np.log(np.exp(sign * model.part([PAST], design)).mean()) - TRENDS.depth
        lift = np.maximum(floor - sign * trend, 0.0)
        residuals = (sign + residuals) * np.exp(-lift) - sign
        return residuals, trend + sign * lift, weights * np.exp(2 * (1 - power) * lift)

    @np.errstate(all="ignore")
    def breaks(self) -> list[float]:
        """The days on which the common level shifted: near each shift, the cut that parts most."""
        shares = self.forecasts[0][1].breaks if self.forecasts else ()
        model, time, pool, found = self._model, self._time, self._data.pool, list[float]()
        for day in (time.end - (1 - share) * time.span for share in shares):
            reach = 2 * max(time.span / TRENDS.periods, time.spacing)
            rows = pool.take(np.flatnonzero(np.abs(pool.columns[time.place] - day) < reach))
            days, codes = np.unique(rows.columns[time.place], return_inverse=True)
            if len(days) > 1:
                design, _, residuals, _ = model.working(rows)
                trend = model.part([PAST, PERIOD], design)
                left = (
                    np.exp(trend) * (1 + residuals) if model.loss.is_linked else trend + residuals
                )
                left -= np.average(left, weights=rows.weights)
                sums, masses = (np.bincount(codes, x * rows.weights).cumsum() for x in (left, 1))
                cut = (sums**2 / masses / (masses[-1] - masses))[:-1].argmax()
                found.append(float(days[cut : cut + 2].mean()))
        return found

    def pairs(self) -> Pairs:
        blocks = (each for each in self._model.kept() if each[0].role.startswith(PAST))
        if not (past := [pair for each in blocks for pair in pairs_of(*each)]):
            return []
        horizon, knots, future = self._horizon, TRENDS.horizons, list[Any]()
        # Growth at a steady rate would explode, and odds would become certainties.
        reach = horizon if self._model.loss.keeps_units else apply(MIN, horizon, 1.0)
        shapes = [ONE, *(ramp(horizon, *ends) for ends in pairwise(knots))]
        shapes.append(apply(MAX, apply(SUB, reach, knots[-1]), 0.0))
        for key, (levels, slope, *_) in self.forecasts:
            rises = [*np.diff(levels, axis=0, prepend=0), slope]
            for shape, values in zip(shapes, rises, strict=True):
                future += pairs_of(EffectBlock(PAST, (shape,), key), values)
        is_later = is_future(self._time)
        return where(apply(SUB, 1.0, is_later), past) + where(is_later, future)

    def drift(self) -> Node | None:
        """The standard deviation of its error. The input after the columns is the prediction."""
        if not self.forecasts:
            return None
        variances = rounded(np.sum([each.variances for _, each in self.forecasts], axis=0))
        # Before the first date it is taken to be as unsure as so far after the last.
        time = self._time
        away = shared(apply(MAX, self._horizon, scaled(time.days, time.first, -1 / time.span)))
        powers = [is_future(time), away, apply(MUL, away, away)]
        if not self._model.loss.keeps_units:  # the growth that the forecast leaves out
            powers.append(apply(SQUARE, apply(MAX, apply(SUB, self._horizon, 1.0), 0.0)))
            variances = np.append(variances, rounded(self.forecasts[0][1].slope ** 2))
        deviation = apply(ROOT, linear_sum(variances.tolist(), powers))
        predicted = variable(len(self._data.table.columns))
        return deviation if self._model.loss.keeps_units else apply(MUL, predicted, deviation)
