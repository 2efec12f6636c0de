"""The factors of the basis functions: ramps between a column's quantiles, and tests."""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..._core.columns import OTHER_LEVEL, Column
from ..._core.graph import Node
from ..._core.lazy import lazy
from ..._core.primitives import Array
from ..._core.round_numbers import roundest
from ..._data.column_summary import ColumnSummary
from ..._data.dates import DateColumn
from ..._data.training import TrainingData
from ..._data.warps import twins
from ..._engine.binned import BinnedFactors
from ..._engine.evaluation import evaluate
from ..._model.factors import DERIVED, FACTORS, Factor, Product
from ..._model.limits import is_tabular
from ..._settings import ROWS, SPLINES
from .basis_fit import BasisRows

_LEEWAY = 0.005


def complement(factor: Factor) -> Factor:
    return factor._replace(kind=str(factor.rules.complement))


class Axis(NamedTuple):
    """A column, a field of a date, or what sets two apart. It has `n_labels`, if those are many."""

    itself: Factor
    knots: Array
    direction: int
    n_labels: int
    is_dated: bool

    @property
    def surcharge(self) -> float:
        """What its factors pay on top, as the best of many looks better by chance."""
        choice = 2 * math.log(max(self.n_labels / SPLINES.few_labels, 1))
        return choice + SPLINES.date_price * self.is_dated


class FactorGrid:
    """`binned` has the values of the factors of each of the `axes`, which `factor` builds.

    It reads the columns in these `places`. Each climb draws its own quantiles.
    """

    def __init__(
        self, design: BasisRows, data: TrainingData, places: list[int], rng: np.random.Generator
    ) -> None:
        self._design, self.axes, bins, tables = design, list[Axis](), [], []
        # Each factor's axis and kind, and the ends of a ramp or the label of a test.
        self._offers: list[Any] = []
        # Where few products are allowed, many rows pay for finer ramps.
        is_fine = design.constraints.max_interaction and design.rows.size > SPLINES.fine_rows
        count = SPLINES.bins * (2 if is_fine else 1)
        dates = {date.place for date in data.dates}
        for itself, summary in self._subjects(data, places):
            is_label = bool(summary.column.levels)
            direction = design.constraints.directions.get(itself.column, 0)
            knots = summary.values if is_label else _knots(summary, rng, count)
            tests_values = not (direction or summary.is_date) and is_tabular(
                (itself._replace(kind="among"),), design.constraints
            )
            of_row, offers, table = _axis(summary, knots, tests_values)
            if offers:
                self._offers += [(len(self.axes), *offer) for offer in offers]
                self.axes.append(
                    Axis(itself, knots, direction, len(knots) * is_label, itself.column in dates)
                )
                bins.append(of_row)
                tables.append(table)
        self.binned = BinnedFactors.of(bins, tables)
        #: The sign that each factor's slope must have, where its column is monotone.
        self.directions = np.array(
            [self.axes[at].direction * (FACTORS[x].direction or 0) for at, x, *_ in self._offers]
        )
        self.factor = cache(self._factor)

    def _subjects(
        self, data: TrainingData, places: list[int]
    ) -> Iterator[tuple[Factor, ColumnSummary]]:
        design, measures = self._design, []
        raw, _, weights, *_ = design.rows
        for date in data.dates:
            yield from self._of_date(date, data)
        for place in (at for at in places if all(at != date.place for date in data.dates)):
            summary = ColumnSummary.of(column := data.table.columns[place], raw[place], weights)
            if len(summary.values):
                fill = summary.median if summary.missing or column.had_missing else None
                yield (itself := Factor(place, "itself", fill=fill)), summary
                measures += [itself.x] * summary.is_measure
        for difference in map(
            Factor.of, () if design.constraints else twins(measures, raw, weights)
        ):
            values = design.outputs(difference).astype(float)
            yield difference, ColumnSummary.of(Column("difference"), values, weights)

    def _of_date(
        self, date: DateColumn, data: TrainingData
    ) -> Iterator[tuple[Factor, ColumnSummary]]:
        """Its fields; and a few long ramps in time, or else how long before the time it is."""
        time, rows = date if data.constraints.max_interaction else data.dates[0], self._design.rows

        def subject(place: int, node: Node, column: Column, values: Array) -> Any:
            summary = ColumnSummary.of(column, values, rows.weights)
            return Factor(place, "itself", inputs=(node,)), summary

        own = date.days if date is time else date.age_at(time)
        days, *fields = evaluate([own, *date.fields.values()], rows.columns)
        for (kind, node), values in zip(date.fields.items(), fields, strict=True):
            yield subject(date.place, node, Column(kind), values)
        if date is time:
            width = (date.last - date.first) / (SPLINES.time_knots + 1)
            steps = np.minimum(((days - date.first) / width).round(), SPLINES.time_knots)
            yield subject(date.place, own, date.column, date.first + width * steps)
        else:
            yield subject(DERIVED, own, Column("age"), days)

    def may_join(self, parent: Product) -> Any:
        """Which factors can multiply it, as `is_tabular` would say of each."""
        places, constraints = {x.column for x in parent}, self._design.constraints
        columns, lows, highs = self._slopes
        allowed = np.full(len(columns), len(places) < (constraints.max_interaction or math.inf))
        for place in places:
            allowed |= columns == place
        for x in parent:
            if constraints.columns[x.column].kind == "number" and not x.rules.is_test:
                allowed &= (columns != x.column) | (highs <= x.sloped[0]) | (lows >= x.sloped[1])
        return allowed

    @lazy
    def _slopes(self) -> Array:
        """Each factor's column, and the ends of its ramp. A test has none."""
        return np.array(
            [
                (self.axes[at].itself.column, *(ends if kind == "ramp up" else (np.inf, -np.inf)))
                for at, kind, *ends in self._offers
            ]
        ).T.copy()

    def _factor(self, place: int, is_complement: bool) -> Factor:
        if is_complement:
            return complement(self.factor(place, False))
        return self._built(*self._offers[place])

    def tests(self, axis: int) -> list[Factor]:
        offers = self._offers[slice(*self.binned.ranges[axis])]
        return [self._built(*offer) for offer in offers if offer[1] != "ramp up"]

    def ramp(self, axis: int, low: float, high: float) -> Factor:
        return self._built(axis, "ramp up", low, high)

    def _built(self, axis: int, kind: str, low: float, high: float) -> Factor:
        factor = self.axes[axis].itself._replace(kind=kind)
        if factor.rules.is_test:
            return factor._replace(constants=(low,), fill=None)
        # Round numbers are shorter, and repeat no user's cell.
        start = roundest(low, low + _LEEWAY * (high - low))
        if self._design.constraints.max_interaction:  # a table shows the end, and not the slope
            return factor.at(start, 1 / (roundest(high - _LEEWAY * (high - low), high) - start))
        return factor.at(start, roundest(1 / (high - start), (1 + _LEEWAY) / (high - start)))


def _knots(summary: ColumnSummary, rng: np.random.Generator, count: int) -> Array:
    tail = SPLINES.tail
    if len(summary.values) <= count + 1:
        return summary.values
    levels = (np.arange(1, count) + rng.uniform(-0.5, 0.5, count - 1)) / count
    knots = np.unique(summary.quantiles(np.array([tail, *levels, 1 - tail])))
    # A column that is mostly one value would get no knots among its others.
    most = min(3 * count, len(summary.cells) // count) + 2
    spaced = summary.values[np.linspace(0, len(summary.values) - 1, most).astype(int)]
    return knots if len(knots) > count // 2 else np.union1d(knots, spaced)


def _axis(summary: ColumnSummary, knots: Array, tests_values: bool) -> tuple[Any, list[Any], Array]:
    """Each row's bin, which is that of its nearest knot; the offers; and their values there."""
    count, values, places = len(knots), summary.values, summary.values.searchsorted(knots)
    middles = values.searchsorted(knots[1:] / 2 + knots[:-1] / 2, "right") - 1
    of_row, means = summary.bins(middles.clip(places[:-1], places[1:] - 1), knots[0], knots[-1])
    is_label, offers, table = bool(summary.column.levels), [], np.empty((0, count + 1))
    if not is_label and count > 1:
        low, high = knots[_spans(count - 1, SPLINES.widths).T]
        table = (np.nan_to_num(means, nan=summary.median) - low[:, None]) / (high - low)[:, None]
        offers = [("ramp up", *ends) for ends in zip(low.tolist(), high.tolist(), strict=True)]
    are_codes = tests_values and len(values) <= ROWS.few_values
    tested = list(range(1, count - 1) if are_codes else ())
    tested = list(range(count == 2 and not summary.missing, count)) if is_label else tested
    tested = tested if count > 1 or summary.missing else []
    tested = [place for place in tested if not (is_label and knots[place] == OTHER_LEVEL)]
    offers += [("among", knots.item(place), 0.0) for place in tested]
    if summary.missing:
        offers.append(("missing", 0.0, 0.0))
        tested.append(count)
    return of_row, offers, np.vstack([table.clip(0, 1), np.eye(count + 1)[tested]])


@cache
def _spans(last: int, widths: tuple[int, ...]) -> Any:
    """The first and last knot of each ramp. Those of one width overlap by half."""
    spans = {(0, last)}
    for width in widths:
        stride = max(width // 2, 1)
        spans |= {(max(at, 0), min(at + width, last)) for at in range(stride - width, last, stride)}
    return np.array(sorted(spans))
