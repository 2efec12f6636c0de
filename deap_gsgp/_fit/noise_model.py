"""A fit's one model of its noise, which the evidence, the standard errors and the intervals read.

Before the search it says what the weights mean, and how many independent observations there are.
After it, it says how the residuals vary.
"""

import math
import operator
from collections.abc import Sequence
from functools import partial

import numpy as np

from .._core.graph import Node
from .._core.lazy import lazy
from .._core.primitives import Array
from .._core.substitution import used_inputs
from .._data.arrays import some_rows
from .._data.losses import SquaredError
from .._data.rows import Rows
from .._data.training import TrainingData
from .._engine.algebra import times
from .._engine.evaluation import evaluate
from .._settings import CRITERION, LAWS, PLAIN, ROWS
from .noise import SMOOTH_SHARE, Noise, beside_known, noise_law, nugget
from .observations import as_observations, merged

_ROUNDING = 1e-9  # as a share of the constant's error
_FEWEST_OBSERVATIONS = 5.0  # that a smooth curve of residuals counts as


def _thinned(share: float, rows: Rows, first: int) -> list[Rows]:
    return [rows.take(np.random.default_rng(first).random(rows.size) < share)]


def _tally(are_counts: bool, rows: Rows, first: int) -> Array:
    """The observations, and the least and greatest weight of one."""
    copies = rows.copies if are_counts else np.ones(rows.size)
    each = rows.weights / copies
    return np.array([[copies.sum(), each.min(initial=np.inf), each.max(initial=0.0)]])


class NoiseModel:
    """Its `kind` is constant, until a law leaves nothing but noise that grows with the target."""

    def __init__(self, data: TrainingData) -> None:
        self.data, self.kind = data, Noise(1.0)
        #: The table's distinct rows, with weights that sum to its `observations`.
        self.rows = as_observations(data.rows, data.loss)
        self.observations = self.rows.observations

    def holds_all(self, most: int) -> bool:
        """Whether the whole table has no more distinct rows than that."""
        return self.data.rows.size == self.data.whole.size and self.rows.size <= most

    def sample(self, most: int, seed: int = 0) -> Rows:
        """About so many distinct rows or all of them, as observations."""
        if self.holds_all(most):
            return self.rows
        return as_observations(self.data.sample(most, seed), self.data.loss)

    @lazy
    def _population(self) -> tuple[float, bool, bool]:
        """The independent rows of the whole table, whether counts add to them, and weigh alike."""
        data = self.data
        distinct = merged(data.rows, shows_noise=data.loss.has_dispersion)
        real, given = distinct.copies.sum(), data.rows.copies.sum()
        are_counts = bool(2 * real > given and distinct.copies.max() > 1)
        tallies = data.whole.total(partial(_tally, are_counts), lambda *both: np.vstack(both))
        count = tallies[:, 0].sum() * real / (given if are_counts else data.rows.size)
        return float(count), are_counts, tallies[:, 2].max() < (1 + 1e-9) * tallies[:, 1].min()

    @property
    def count(self) -> float:
        """The independent rows of the whole table."""
        return self._population[0]

    @lazy
    def _law(self) -> tuple[Array, float]:
        """The relative variance of some rows, and the power of the target with which it grows."""
        data, rows = self.data, self.rows.take(some_rows(self.rows.size, ROWS.smooth))
        if not data.loss.keeps_units or not 0 <= rows.target[0] < rows.target[-1]:
            return np.ones(rows.size), 0.0
        inputs, target = data.encoded(rows), rows.target / rows.target[-1]
        likeness = np.abs(times(inputs, (target - target.mean()) * rows.weights))
        best = np.sort(np.argsort(-likeness, kind="stable")[: PLAIN.most_columns])
        return noise_law(inputs[best], target, rows.weights)

    @property
    def power(self) -> float:
        return self._law[1]

    @lazy
    def precisions(self) -> Array | None:
        """Factors on the weights of the distinct `rows`, by which a noisy one counts for less.

        That steadies a fit to a small table. On a large one it would only bias it.
        """
        data = self.data
        is_small = self.holds_all(ROWS.front) and isinstance(data.loss, SquaredError)
        if not is_small or data.known_noise or not self.power:
            return None
        precisions = self._law[0] ** (-1 / (1 + (self.observations / PLAIN.even_rows) ** 2))
        return precisions / np.average(precisions, weights=self.rows.weights)

    def even_sample(self, most: int) -> Rows:
        """In random order. The data's own samples favour what is rare, and new rows will not."""
        rows, whole = self.data.pool, self.data.whole
        if rows.size < whole.size:
            rows = Rows.joined(whole.total(partial(_thinned, most / whole.size), operator.add))
        places = np.random.default_rng(0).permutation(some_rows(rows.size, most))
        return rows.take(places)

    def independent(self, most: int) -> Rows:
        """Rows whose `copies` are the independent ones that share their weight, `count` in all."""
        data, (count, are_counts, is_even) = self.data, self._population
        if self.holds_all(most):
            return merged(data.rows, shows_noise=data.loss.has_dispersion)
        rows = data.sample(most) if is_even else self.even_sample(most)
        copies = rows.weights if is_even else rows.copies if are_counts else np.ones(rows.size)
        weights = rows.weights * (1.0 if is_even else data.whole.size / rows.size)
        return rows._replace(weights=weights, copies=copies * (count / copies.sum()))

    @np.errstate(all="ignore")
    def as_independent(self, scores: Sequence[Node], error: float, level: float) -> float:
        """The error at which constant, independent noise would be as likely as these residuals.

        `level` is the best constant's error.
        """
        if not 0 < error < math.inf or not self.data.loss.keeps_units:
            return error
        if known := self.data.known_noise:
            ratio = min(error / known, 1e100)
            return known * float(np.exp(beside_known(ratio**2, self.observations) / 2))
        if not self.kind.is_constant:
            error = self._under_kind(scores, error, level)
        resolution = CRITERION.resolution * level
        if _ROUNDING * level < error < resolution:
            return resolution * (error / resolution) ** self._independent_share(scores)
        return error

    def _under_kind(self, scores: Sequence[Node], error: float, level: float) -> float:
        """Under the likelier noise, and scaled so that the constant keeps its error.

        Where the target spans many decades, any formula would otherwise seem exact.
        """
        columns, target, weights, *_ = self.data.pool
        (values,), weights = evaluate(scores, columns, self.data.n_jobs), weights / weights.max()
        best = np.array((loss := self.data.loss).best_constants(target, weights))
        own, constant = (self.kind.error(loss, target, each, weights) for each in (values, best))
        return float(level * (np.fmin(own, error) / np.fmin(constant, level)))

    def _independent_share(self, scores: Sequence[Node]) -> float:
        """Tiny residuals that vary smoothly come from the arithmetic behind the table."""
        columns, target, *_ = self.rows.take(some_rows(self.rows.size, ROWS.front))
        (values,) = evaluate(scores, columns)
        # They may follow a column that the formula does not read.
        views = columns[used_inputs(scores)], columns[: LAWS.inputs]
        residuals = self.kind.warped(target) - self.kind.warped(values)
        is_smooth = any(nugget(each, residuals) < SMOOTH_SHARE for each in views)
        return min(_FEWEST_OBSERVATIONS / self.observations, 1.0) if is_smooth else 1.0
