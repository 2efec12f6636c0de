"""The rows that plain formulas are fitted on, and made-up ones on which they must behave."""

import math
from collections.abc import Iterator, Sequence, Set
from functools import lru_cache
from typing import Any

import numpy as np

from ..._core.graph import used_inputs
from ..._core.primitives import Array
from ..._core.round_numbers import power_of_two_near
from ..._data.arrays import moments
from ..._data.column_summary import ColumnSummary
from ..._data.rows import Rows
from ..._data.training import TrainingData
from ..._engine.evaluation import evaluate
from ..._fit.design import Design
from ..._fit.objective import EXACT, Objective, SoftmaxObjective, constants_deviance
from ..._fit.observations import as_observations, effective_size
from ..._fit.tuner import ROUGH
from ..._model.factors import FACTORS, Factor
from ..._model.sum_of_products import Link, SumOfProducts, Term
from ..._settings import PLAIN
from .length import PRODUCT_CLUTTER
from .links import LinkedLoss, links_for
from .noise import noise_law

_TYPICAL = np.array([0.1, 0.5, 0.9, 0.98])  # the quantiles of the target that far rows start from


class PlainRows(Design):
    """At most `most` rows of the columns in these `places`, by target, with copies merged.

    From `n_rows` on come far rows of weight 0, each with one column outside its training range.
    The rows' `masses` sum to the count of observations. So do the `weights` of the fit, which if
    it `evens_noise` count noisy rows for less. `noise` is the relative variance that is then left.
    """

    def __init__(
        self,
        data: TrainingData,
        places: Sequence[int],
        functions: Set[int],
        most: int,
        *,
        evens_noise: bool,
    ) -> None:
        self.loss, self.n_scores = data.loss, len(data.frame.offsets)
        self.functions, self.directions = functions, data.directions
        rows = as_observations(data.sample(most), self.loss)
        (columns, target, masses, _), self.n_rows = rows, rows.size
        self.observations = count = rows.observations
        self.size = effective_size(rows, self.loss)
        self.fewest = min(PLAIN.support + PLAIN.root_support * math.sqrt(count), count / 4)
        self.summaries = {
            at: ColumnSummary.of(data.table.columns[at], columns[at], masses, self.fewest)
            for at in places
            if np.isfinite(columns[at]).any()
        }
        self.unit, self.deviation = 1.0, PLAIN.score_spread
        noise, self.noise_power = np.ones(self.n_rows), 0.0
        if self.loss.keeps_units:
            deviation = moments(target, masses)[1] or abs(float(target[0])) or 1.0
            self.unit = power_of_two_near(deviation)
            self.deviation, target = deviation / self.unit, target / self.unit
            if evens_noise and target[0] >= 0:
                features = [x for x in data.frame.features if {*used_inputs([x])} <= {*places}]
                inputs = evaluate(features, rows.columns) if features else rows.columns[:0]
                noise, self.noise_power = noise_law(inputs, target, masses)
        if self.loss.has_dispersion:
            columns = np.hstack([columns, *self._far_rows(columns)])
        evening = noise ** (-1 / (1 + (count / PLAIN.even_rows) ** 2))
        evening /= np.average(evening, weights=masses)
        noise *= evening / np.average(noise * evening, weights=masses)
        padding = 0, columns.shape[1] - self.n_rows
        self.masses, self.weights = np.pad(masses, padding), np.pad(masses * evening, padding)
        self.target, self.noise = np.pad(target, padding, "edge"), np.pad(noise, padding, "edge")
        #: How many observations each row stands for.
        self.counts = np.maximum(self.masses, 1.0)
        super().__init__(
            Rows(np.ascontiguousarray(columns), self.target, self.weights, self.counts)
        )
        self.links = links_for(self.loss, data.target, functions)
        self.linked = {link: LinkedLoss(self.loss, link, self.unit) for link in self.links}
        self.objectives = {link: self._objective(link) for link in self.links}
        share = PLAIN.clutter_share if self.loss.has_dispersion else PLAIN.class_clutter_share
        self.clutter_price = PLAIN.clutter_price + share * self.size
        # The more columns there are, the better the best of them looks by chance.
        crowding = math.log(max(len(data.frame.columns) / PLAIN.few_columns, 1))
        self.length_price = PLAIN.length_price + crowding
        least = max(ROUGH.least_fall, PLAIN.tuning_share * self.size)
        self.schedule = ROUGH._replace(least_promise=least / 2, least_fall=least)
        self.clutter = lru_cache(maxsize=8192)(self._clutter)

    def _objective(self, link: Link) -> Objective:
        if self.n_scores > 1:
            return SoftmaxObjective(self.loss, self.target, self.weights)
        floor = EXACT * constants_deviance(self.loss, self.target, self.weights)
        linked = self.linked[link]
        return Objective(linked, self.target, self.weights, linked.offset, floor)

    def _far_rows(self, columns: Array) -> Iterator[Array]:
        """Rows from low targets to high ones, with each column in turn a range past either end."""
        typical = columns[:, (_TYPICAL * self.n_rows).astype(int)]
        for place, summary in self.summaries.items():
            for value in summary.reach if summary.is_measure else ():
                block = typical.copy()
                block[place] = value
                yield block

    def factor(self, column: int, kind: str, *constants: float) -> Factor:
        summary = self.summaries[column]
        is_filled = summary.column.had_missing and not FACTORS[kind].is_test
        return Factor(column, kind, constants, summary.fill if is_filled else None)

    def _clutter(self, term: Term) -> float:
        """How hard it is to read, beside its length."""
        clutter = PRODUCT_CLUTTER[len(term.factors)] + sum(x.rules.clutter for x in term.factors)
        for column, _, labels, *_ in (factor for factor in term.factors if factor.rules.members):
            summary = self.summaries[column]
            # A number that is tested like a label needs explaining, and yes reads better than no.
            is_no = len(summary.values) == 2 and labels[0] == summary.low
            # Among many labels, some seem to belong by chance.
            choice = PLAIN.label_clutter * math.log(max(len(summary.values) / 3, 1))
            clutter += 0.5 * summary.is_measure + 0.02 * is_no + choice * len(labels)
        return clutter

    def clutter_of(self, formula: SumOfProducts) -> float:
        return sum(map(self.clutter, formula.terms))

    def unit_of(self, formula: SumOfProducts) -> float:
        """That in which its coefficients are fitted."""
        return self.linked[formula.link].coefficient_unit

    def level(self, link: Link) -> SumOfProducts:
        """The best constant for each score. The first of several has none: it would be redundant."""
        means = np.array(self.loss.best_constants(self.target, self.weights)) * self.unit
        first, *others = (np.log(means) if link.is_exponential else means).tolist()
        pairs = [(Term(score), level - first) for score, level in enumerate(others, 1)]
        return SumOfProducts((), (), self.n_scores, link, True).with_terms(
            pairs or [(Term(0), first)]
        )

    def merits(self, savings: Any, added: Any, clutter: Any) -> Any:
        """What moves save beyond the price of the length and the clutter that they add."""
        net = savings - self.length_price * added - self.clutter_price * clutter
        return self.thrifty(net, added)

    def thrifty(self, savings: Any, added: Any) -> Any:
        """Savings weighed against the length that they take."""
        return savings / np.maximum(added, PLAIN.least_added) ** PLAIN.thrift
