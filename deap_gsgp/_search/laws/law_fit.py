"""Tune a law's free numbers on a few rows, and score it by description length."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._core.primitives import Array
from ..._data.losses import SQUARED_ERROR
from ..._numeric.lazy import lazy
from ..._numeric.linear_view import LinearView
from ..._numeric.objective import Objective
from ..._numeric.tuner import Scored, tune
from ..settings import Settings
from .form import Formula, Free, Term, all_terms, with_numbers
from .prices import price
from .trees import Slot, Tree

# Errors below this share of the target's size are rounding.
ROUNDING = 1e-11
TINY = 1e-300
_NUDGE = 1e-6


class Rows:
    """Raw columns and target, with what every part of the search derives from them.

    `noise_models` holds the reciprocal of each row's noise level, under each of three assumptions
    from constant noise to noise in proportion to the target. Each has a geometric mean of 1, which
    makes their sums of squares comparable as likelihoods. Each of `objectives` takes outputs that
    have been multiplied by its model.
    """

    def __init__(self, columns: Array, target: Array, weights: Array, settings: Settings) -> None:
        self.n_inputs, self.n_rows = columns.shape
        self.columns, self.target, self.settings = columns, target, settings
        self.positive: Any = (columns > 0).all(axis=1)
        self.non_negative: Any = (columns >= 0).all(axis=1)
        logs = np.log(np.maximum(np.abs(columns), TINY))
        present = columns != 0
        self.with_logs = np.concatenate([columns, logs])
        self.log_centres = (logs * present).sum(axis=1) / np.maximum(present.sum(axis=1), 1)
        self.centred_logs = np.maximum(logs - self.log_centres[:, None], -20.0)

        sizes = np.quantile(np.abs(target[target != 0]), [0.5, 0.05])
        models = np.sqrt(weights) / np.array(
            [np.ones_like(target), *np.hypot(target, sizes[:, None])]
        )
        self.shares = weights / weights.sum()
        self.unit = np.abs(target).max()
        scaled = target / self.unit
        self.spread = self.unit * np.sqrt(self.shares @ (scaled - self.shares @ scaled) ** 2)
        self.noise_models = models / np.exp(np.log(models).mean(axis=1, keepdims=True)) / self.unit
        self.totals = ((self.noise_models * target) ** 2).sum(axis=1)
        self.floor = ROUNDING**2 * self.totals.min()
        # Tuning goes on far below the floor, to settle an exact law's last digits.
        floor = 1e-7 * self.floor / self.n_rows
        self.objectives = [
            Objective(SQUARED_ERROR, target * model, np.ones(self.n_rows), floor=floor)
            for model in self.noise_models
        ]
        self.work = 0.0

    def spend(self, fixed: float, per_row: float) -> None:
        """Count work, in units of about a microsecond."""
        self.work += fixed + per_row * self.n_rows


@dataclass(frozen=True)
class Fit:
    """A tuned formula. `length` is the nats that it takes to state it and then its residuals."""

    formula: Formula
    price: float
    length: float
    outputs: Array
    error: float  # as a share of the target's standard deviation
    noise_model: int
    weights: Array  # that noise model's
    residuals: Array  # times the weights
    squares: float  # their sum of squares
    exact: bool
    influences: Array  # the outputs' derivative by the logarithm of each term's coefficient
    free: list[Slot]
    jacobian: Array  # a row for each free slot; a coefficient's is by its relative change

    def tempered(self, n_rows: float) -> float:
        """The length as if there were only this many rows, where price counts for more."""
        return self.price + (self.length - self.price) * min(n_rows / len(self.outputs), 1.0)


class _Problem:
    """How a step in a formula's free numbers moves its slots, and where its derivatives come from.

    An input's power needs no tree of its own: its derivative is its term's influence times the
    input's logarithm. That logarithm is centred, and a step makes up for it in the coefficient,
    so that a power of an input near 1e-19 is as easy to tune as one near 1.
    """

    def __init__(self, formula: Formula, rows: Rows) -> None:
        self.formula, self.rows, self.tree = formula, rows, Tree(formula, logs_from=rows.n_inputs)
        slots = self.tree.slots
        nudged = [at for at, slot in enumerate(slots) if slot.column is None]
        self.nudges = np.vstack([np.ones(len(slots)), 1 + _NUDGE * np.eye(len(slots))[nudged]])
        self.owners = [at for at, slot in enumerate(slots) if slot.address.factor is None]
        self.term_rows = [nudged.index(at) for at in self.owners]
        self.free = [at for at, slot in enumerate(slots) if isinstance(slot.value, Free)]
        self.sources = []
        self.chain = np.ones((len(self.free), rows.n_rows))
        self.additive = np.zeros((len(slots), len(self.free)))
        self.relative, self.centring = self.additive.copy(), self.additive.copy()
        for index, at in enumerate(self.free):
            address, _, _, column = slots[at]
            owner = self.owners[address.place]
            self.sources.append(nudged.index(at if column is None else owner))
            (self.relative if address.factor is None else self.additive)[at, index] = 1.0
            if column is not None and owner in self.free:
                self.chain[index] = rows.centred_logs[column]
                self.centring[owner, index] = -rows.log_centres[column]
            elif column is not None:
                self.chain[index] = rows.centred_logs[column] + rows.log_centres[column]
            elif address.factor is not None:
                self.chain[index] = 1 / (slots[at].value or 1.0)

    def outer_coefficients(self) -> Array:
        outer = {id(term) for term in self.formula}
        places = {place for place, term in enumerate(all_terms(self.formula)) if id(term) in outer}
        addresses = [self.tree.slots[at].address for at in self.free]
        return np.array([[float(place in places and index is None)] for place, index in addresses])


class _Point(Scored):
    """`slopes` holds the outputs' derivatives by the logarithm of each nudged number."""

    def __init__(self, problem: _Problem, noise_model: int, numbers: Array) -> None:
        self.problem, self.noise_model, self.numbers = problem, noise_model, numbers
        rows, tree = problem.rows, problem.tree
        rows.spend(150, 0.0012 * len(problem.nudges) * len(tree.tokens))
        outputs = tree.evaluate(problem.nudges * numbers, rows.with_logs)
        self.values, self.slopes = outputs[0], (outputs[1:] - outputs[0]) / _NUDGE
        self.slopes[~np.isfinite(self.slopes)] = 0.0
        self.weights = rows.noise_models[noise_model]
        super().__init__(rows.objectives[noise_model], self.values * self.weights)

    @lazy
    def jacobian(self) -> Array:
        return self.slopes[self.problem.sources] * self.problem.chain

    @lazy
    def view(self) -> LinearView:
        scales, residuals, *_ = self.quadratic
        return LinearView.of(self.jacobian * self.weights * scales, residuals, slack=1e-14)

    def moved(self, step: Array) -> "_Point":
        problem = self.problem
        scale = (1 + problem.relative @ step) * np.exp(problem.centring @ step)
        return _Point(problem, self.noise_model, self.numbers * scale + problem.additive @ step)

    def as_fit(self) -> Fit:
        problem, outputs = self.problem, self.values
        rows, slots = problem.rows, problem.tree.slots
        free = [slots[at]._replace(value=Free(self.numbers[at])) for at in problem.free]
        tuned = with_numbers(problem.formula, {slot.address: slot.value for slot in free})
        misses = rows.target - outputs
        sums = ((misses * rows.noise_models) ** 2).sum(axis=1)
        # Noise in proportion to the target is a fair model only of a fit that is already close.
        sums[1:][sums[1:] > 0.1 * rows.totals[1:]] = np.inf
        model = int(sums.argmin())
        weights, squares, cost = rows.noise_models[model], float(sums[model]), price(tuned)
        length = rows.n_rows / 2 * math.log(max(squares, rows.floor)) + cost
        error = float(np.sqrt(rows.shares @ (misses / rows.spread) ** 2))
        measures = (error, model, weights, misses * weights, squares, squares < rows.floor)
        influences = self.slopes[problem.term_rows]
        return Fit(tuned, cost, length, outputs, *measures, influences, free, self.jacobian)


def fit_law(formula: Formula, rows: Rows, noise_model: int, steps: int = 12) -> Fit | None:
    """The formula after about `steps` steps of tuning, or None if it is undefined on a row."""
    problem = _Problem(formula or (Term(0.0),), rows)
    rows.spend(300 + 20 * len(problem.tree.tokens), 0)
    best = _Point(problem, noise_model, np.array([slot.value for slot in problem.tree.slots]))
    if best.misfit == math.inf:
        return None
    if problem.free and steps:
        if best.total > 0.5 * rows.totals[noise_model]:
            # The fit is hardly better than none, so first mend its scale: a linear problem.
            outer = best.view.directions * problem.outer_coefficients()
            rescaled = best.moved(LinearView.of(outer, best.view.residuals).step)
            best = rescaled if rescaled.misfit < best.misfit else best
        best = tune(best, rows.settings.law_schedule, steps)
    return best.as_fit()
