"""The rows that plain formulas are fitted on, and made-up ones on which they must behave."""

import math
from collections.abc import Iterator, Sequence, Set
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from ..._core.graph import used_inputs
from ..._core.primitives import Array
from ..._core.round_numbers import power_of_two_near
from ..._data.arrays import moments
from ..._data.column_summary import Spread
from ..._data.training import Problem
from ..._engine.evaluation import evaluate
from ..._fit.objective import Objective, SoftmaxObjective, constants_deviance
from ..._fit.observations import as_observations, stake_of
from ..._settings import Settings
from .links import Link, links_for
from .noise import noise_law
from .plain_formula import PlainFactor, PlainFormula, Product
from .wording import Wording

_CACHED_VALUES = 2**22
_TYPICAL = np.array([0.1, 0.5, 0.9, 0.98])  # the quantiles of the target that far rows start from


class PlainRows:
    """At most `most` rows of the columns in these `places`, by target, with copies merged.

    From `n_rows` on come far rows of weight 0, each with one column outside its training range.
    The rows' `masses` sum to the count of observations. So do the `weights` of the fit, which if
    it `evens_noise` count noisy rows for less. `noise` is the relative variance that is then left.
    """

    def __init__(
        self,
        problem: Problem,
        places: Sequence[int],
        functions: Set[int],
        most: int,
        settings: Settings,
        *,
        evens_noise: bool,
    ) -> None:
        self.settings, self.plain, self.functions = settings, settings.plain, functions
        self.loss, self.n_scores, plain = problem.loss, len(problem.frame.offsets), settings.plain
        self.trends = problem.trends
        rows = as_observations(problem.sample(most), self.loss, settings)
        (columns, target, masses, _), self.n_rows = rows, rows.size
        self.observations = count = rows.observations
        self.stake = stake_of(rows, self.loss, settings)

        self.fewest = min(plain.support + plain.root_support * math.sqrt(count), count / 4)
        self.spreads = {
            at: Spread.of(problem.table.columns[at], columns[at], masses, self.fewest, settings)
            for at in places
            if np.isfinite(columns[at]).any()
        }
        self.wording = Wording(self.spreads, self.n_scores)
        self.unit = self.spread = 1.0
        noise, self.noise_power = np.ones(self.n_rows), 0.0
        if self.loss.keeps_units:
            deviation = moments(target, masses)[1] or abs(float(target[0])) or 1.0
            self.unit = power_of_two_near(deviation)
            self.spread, target = deviation / self.unit, target / self.unit
            if evens_noise and target[0] >= 0:
                features = [x for x in problem.frame.features if {*used_inputs([x])} <= {*places}]
                inputs = evaluate(features, rows.columns) if features else rows.columns[:0]
                noise, self.noise_power = noise_law(inputs, target, masses)
        if self.loss.has_dispersion:
            columns = np.hstack([columns, *self._far_rows(columns)])
        evening = noise ** (-1 / (1 + (count / plain.even_rows) ** 2))
        evening /= np.average(evening, weights=masses)
        noise *= evening / np.average(noise * evening, weights=masses)

        padding = 0, columns.shape[1] - self.n_rows
        self.columns, self.ones = np.ascontiguousarray(columns), np.ones(columns.shape[1])
        self.masses, self.weights = np.pad(masses, padding), np.pad(masses * evening, padding)
        self.target, self.noise = np.pad(target, padding, "edge"), np.pad(noise, padding, "edge")
        #: How many observations each row stands for.
        self.counts = np.maximum(self.masses, 1.0)
        self.links = links_for(self.loss, problem.target, self.unit, functions)
        self.objectives = {link: self._objective(link) for link in self.links}
        share = plain.clutter_share if self.loss.has_dispersion else plain.class_clutter_share
        self.clutter_price = plain.clutter_price + share * self.stake
        # The more columns there are, the better the best of them looks by chance.
        crowding = math.log(max(len(problem.frame.columns) / plain.few_columns, 1))
        self.length_price = plain.length_price + crowding
        least = max(plain.schedule.least_fall, plain.tuning_share * self.stake)
        self.schedule = plain.schedule._replace(least_promise=least / 2, least_fall=least)
        cached = lru_cache(maxsize=max(64, _CACHED_VALUES // len(self.ones)))
        self.outputs, self.subject = cached(self._outputs), cached(self._subject)

    def _objective(self, link: Link) -> Objective:
        if self.n_scores > 1:
            return SoftmaxObjective(self.loss, self.target, self.weights)
        floor = self.settings.exact * constants_deviance(self.loss, self.target, self.weights)
        return Objective(link, self.target, self.weights, link.offset, floor)

    def _far_rows(self, columns: Array) -> Iterator[Array]:
        """Rows from low targets to high ones, with each column in turn a range past either end."""
        typical = columns[:, (_TYPICAL * self.n_rows).astype(int)]
        for place, spread in self.spreads.items():
            for value in spread.reach if spread.is_measure else ():
                block = typical.copy()
                block[place] = value
                yield block

    def _outputs(self, factor: PlainFactor) -> Array:
        return evaluate([self.wording.factor_node(factor)], self.columns)[0]

    def _subject(self, column: int) -> Array:
        return evaluate([self.wording.subject(column)], self.columns)[0]

    def product(self, factors: Product) -> Array:
        return reduce(np.multiply, map(self.outputs, factors)) if factors else self.ones

    def merits(self, savings: Any, added: Any, clutter: Any) -> Any:
        """What moves save beyond the price of the length and the clutter that they add."""
        return self.thrifty(
            savings - self.length_price * added - self.clutter_price * clutter, added
        )

    def thrifty(self, savings: Any, added: Any) -> Any:
        """Savings weighed against the length that they take."""
        return savings / np.maximum(added, self.plain.least_added) ** self.plain.thrift

    def adopted(self, formula: PlainFormula) -> PlainFormula:
        """A formula that was found on other rows of the same table."""
        link = next(link for link in self.links if type(link) is type(formula.link))
        linked = formula._replace(link=link)
        return linked.with_factors(lambda _, x: self.wording.factor(x.column, x.kind, *x.constants))
