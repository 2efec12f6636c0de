"""The rows that plain formulas are fitted on, and made-up ones on which they must behave."""

import copy
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from ..._core.columns import Column
from ..._core.primitives import MAX, MIN, Array
from ..._core.round_numbers import power_of_two_near, roundest
from ..._data.arrays import moments
from ..._data.column_summary import ColumnSummary
from ..._data.rows import Rows
from ..._data.training import TrainingData
from ..._engine.evaluation import evaluate
from ..._fit.design import Design
from ..._fit.noise_model import NoiseModel
from ..._fit.objective import EXACT, Objective, SoftmaxObjective, constants_deviance
from ..._fit.observations import as_observations, effective_size
from ..._fit.related import DesignEffects
from ..._fit.tuner import ROUGH
from ..._model.factors import FACTORS, Factor, Subject
from ..._model.sum_of_products import IDENTITY, Link, SumOfProducts, Term
from ..._select.bounds import bounds_for
from ..._settings import CLIMBS, CRITERION, PLAIN, ROWS
from .length import PRODUCT_CLUTTER
from .links import LinkedLoss, links_for

_SCORE_DEVIATION = 3.0  # that of a typical score under a link
_FIELDS: dict[str, Any] = {
    "hour": "number",
    "weekday": "category",
    "day_of_month": "number",
    "month": "category",
}
_TYPICAL = np.array([0.1, 0.5, 0.9, 0.98])  # the quantiles of the target that far rows start from


def _round_bounds(data: TrainingData, observations: float) -> Link:
    low, high, _ = bounds_for(data, observations)
    if low is None or high is None:
        return IDENTITY
    leeway = (high - low) / 10
    return Link(roundest(low - leeway, low), roundest(high, high + leeway))


def _summaries(
    data: TrainingData, rows: Rows, places: Sequence[int], fewest: float
) -> Iterator[tuple[Subject, ColumnSummary]]:
    """Of the columns, and of those fields of their dates that a reader knows."""
    for at in places:
        if np.isfinite(values := rows.columns[at]).any():
            summary = ColumnSummary.of(data.table.columns[at], values, rows.copies, fewest)
            yield (at, ()), replace(summary, breaks=data.findings.breaks.get(at, ()))
    for date in (date for date in data.dates if date.place in places):
        for kind in (kind for kind in date.fields if kind in _FIELDS):
            (values,) = evaluate([node := date.fields[kind]], rows.columns)
            values[values < 0] = np.nan
            # A missing date's field is −1, which only a test of labels ignores.
            reading: Any = (
                "category" if data.table.columns[date.place].had_missing else _FIELDS[kind]
            )
            summary = ColumnSummary.of(Column(kind, reading), values, rows.copies, fewest)
            yield (date.place, (node,)), replace(summary, is_field=True, missing=0.0)


class PlainRows(Design):
    """At most `most` rows of the columns in these `places`, by target, with copies merged.

    From `n_rows` on come far rows of weight 0, each with one column outside its training range:
    up to `n_near` by one range, and then by many. Up to `n_tame` it is a date, whose trend is meant
    to go on, so that no bound may stop it or its seasons. The `masses` sum to the count of
    observations, and so do the fit's `weights`, in which a noisy row counts for less if it `evens`.
    """

    def __init__(
        self, noise: NoiseModel, places: Sequence[int], functions: Set[int], most: int, evens: bool
    ) -> None:
        data = noise.data
        precisions = noise.precisions if evens and not data.findings.outlook else None
        self.is_evened = precisions is not None
        self.loss, self.n_scores = data.loss, len(data.frame.offsets)
        self.functions, self.constraints = functions, data.constraints
        rows = noise.sample(most)
        if data.findings.outlook:
            rows = as_observations(data.findings.outlook.extended(rows), data.loss)
        (columns, target, masses, copies, _), self.n_rows = rows, rows.size
        self.observations = rows.observations
        self.size = effective_size(rows, self.loss)
        self.fewest = min(PLAIN.support, copies.sum() / 4)
        self.places, self.summaries = places, dict(_summaries(data, rows, places, self.fewest))
        self.design_effects = DesignEffects(data.findings.relations, rows)
        self.unit, self.deviation, self.noise_power = 1.0, _SCORE_DEVIATION, noise.power
        if self.loss.keeps_units:
            deviation = moments(target, masses)[1] or abs(float(target[0])) or 1.0
            self.unit = power_of_two_near(deviation)
            self.deviation, target = deviation / self.unit, target / self.unit
        measures = {
            at: x for (at, field), x in self.summaries.items() if x.is_measure and not field
        }
        measures = measures if self.loss.has_dispersion else {}
        dates = {at: measures.pop(at).reach for at in [*measures] if measures[at].is_date}
        ends = (
            dates,
            {at: x.reach for at, x in measures.items()},
            {at: x.extremes for at, x in measures.items()},
        )
        later, near, extreme = ([*self._far_rows(columns, each)] for each in ends)
        columns = np.hstack([columns, *later, *near, *extreme])
        self.n_tame = rows.size + len(_TYPICAL) * len(later)
        self.n_near = self.n_tame + len(_TYPICAL) * len(near)
        is_bare = bool(data.constraints.max_interaction)
        has_bounds = {MIN, MAX} <= functions and not is_bare
        self.bounds = _round_bounds(data, self.observations) if has_bounds else IDENTITY
        padding = 0, columns.shape[1] - self.n_rows
        self.target, self.masses = np.pad(target, padding, "edge"), np.pad(masses, padding)
        self.weights = np.pad(masses if precisions is None else masses * precisions, padding)
        #: How many observations each row stands for.
        self.counts = np.pad(copies, padding, constant_values=1.0)
        super().__init__(
            Rows(np.ascontiguousarray(columns), self.target, self.weights, self.counts)
        )
        self.links = [IDENTITY] if is_bare else links_for(self.loss, data.target, functions)
        # An exponential of a trend that only adds would explode.
        if data.findings.multiplies is not None:
            self.links = self.links[-1:] if data.findings.multiplies else self.links[:1]
        self.linked = {link: LinkedLoss(self.loss, link, self.unit) for link in self.links}
        self.objectives = {link: self._objective(link) for link in self.links}
        self.clutter_price = PLAIN.clutter_price + PLAIN.clutter_share * self.size
        # The more columns there are, the better the best of them looks by chance.
        self.length_price = max(PLAIN.length_price, math.log(len(data.frame.columns)) - 1)
        least = max(ROUGH.least_fall, CLIMBS.least_share / 2 * self.size)
        self.schedule = ROUGH._replace(least_promise=least / 2, least_fall=least)
        self.clutter = lru_cache(maxsize=8192)(self._clutter)

    def _objective(self, link: Link) -> Objective:
        if self.n_scores > 1:
            return SoftmaxObjective(self.loss, self.target, self.weights)
        floor = EXACT * constants_deviance(self.loss, self.target, self.weights)
        linked = self.linked[link]
        return Objective(linked, self.target, self.weights, linked.offset, floor)

    def _far_rows(self, columns: Array, ends: Mapping[int, Iterable[float]]) -> Iterator[Array]:
        """Rows from low targets to high ones, with each column in turn at either of its `ends`."""
        typical = columns[:, (_TYPICAL * self.n_rows).astype(int)]
        for place, values in ends.items():
            for value in values:
                block = typical.copy()
                block[place] = value
                yield block

    def widened(self, ratio: float) -> "PlainRows":
        """With so many times the variance in the coefficients' prior."""
        rows = copy.copy(self)
        rows.deviation *= math.sqrt(ratio)
        return rows

    def factor(self, subject: Subject, kind: str, *constants: float) -> Factor:
        summary = self.summaries[subject]
        is_filled = summary.column.had_missing and not FACTORS[kind].is_test
        return Factor(subject[0], kind, constants, summary.fill if is_filled else None, subject[1])

    def _clutter(self, term: Term) -> float:
        """How hard it is to read, beside its length."""
        clutter = PRODUCT_CLUTTER[len(term.factors)] + sum(x.rules.clutter for x in term.factors)
        for factor in (factor for factor in term.factors if factor.rules.has_labels):
            summary, labels = self.summaries[factor.subject], factor.constants
            # A number that is tested like a label needs explaining, and yes reads better than no.
            is_no = len(summary.values) == 2 and labels[0] == summary.low
            # Among many labels, some seem to belong by chance.
            choice = (
                2 * math.log(max(len(summary.values) / ROWS.few_values, 1)) / self.clutter_price
            )
            clutter += (
                0.3 * (summary.is_measure and not summary.is_field)
                + 0.02 * is_no
                + choice * len(labels)
            )
        return clutter

    def design_prices(self, products: Array, lengths: Any, clutters: Any) -> Array:
        """What each term pays on top for resting on related rows: its price, so many times more."""
        prices = (
            CRITERION.related + self.length_price * (lengths - 2) + self.clutter_price * clutters
        )
        return prices * (self.design_effects.of(products[:, : self.n_rows]) - 1)

    def clutter_of(self, formula: SumOfProducts) -> float:
        return sum(map(self.clutter, formula.terms))

    def unit_of(self, formula: SumOfProducts) -> float:
        """That in which its coefficients are fitted."""
        return self.linked[formula.link].coefficient_unit

    def level(self, link: Link) -> SumOfProducts:
        """The best constant for each score. The first of several needs none."""
        means = np.array(self.loss.best_constants(self.target, self.weights)) * self.unit
        first, *others = (np.log(means) if link.is_exponential else means).tolist()
        pairs = [(Term(score), level - first) for score, level in enumerate(others, 1)]
        return SumOfProducts((), (), self.n_scores, link, True).with_terms(
            pairs or [(Term(0), first)]
        )

    def merits(self, savings: Any, added: Any, clutter: Any) -> Any:
        """What moves save beyond their price, weighed against the length that they take."""
        net = savings - self.length_price * added - self.clutter_price * clutter
        return net / np.maximum(added, 0.7) ** PLAIN.thrift
