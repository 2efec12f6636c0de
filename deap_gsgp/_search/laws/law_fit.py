"""Tune a law's free numbers, and score it by description length."""

import math
from dataclasses import dataclass

import numpy as np

from ..._core.primitives import Array
from ..._numeric.lazy import lazy
from ..._numeric.linear_view import LinearView
from ..._numeric.tuner import Scored, tune
from .form import Formula, Free, Term, all_terms, with_numbers
from .law_rows import Rows
from .prices import price
from .trees import Slot, Tree

_NUDGE = 1e-6


@dataclass(frozen=True)
class Fit:
    """A tuned formula. `length` is the nats that it takes to state it and then its residuals."""

    formula: Formula
    price: float
    length: float
    outputs: Array
    error: float  # as a share of the target's standard deviation
    noise_model: int
    squares: float  # under that noise model
    exact: bool
    influences: Array  # the outputs' derivative by the logarithm of each term's coefficient
    free: list[Slot]
    jacobian: Array  # a row for each free slot; a coefficient's is by its relative change

    def tempered(self, n_rows: float) -> float:
        """The length as if there were only this many rows, where price counts for more."""
        return self.price + (self.length - self.price) * min(n_rows / len(self.outputs), 1.0)


class _Problem:
    """One formula's outputs and derivatives as functions of the numbers in its slots.

    An input's power needs no tree of its own: its derivative is its term's influence times the
    input's logarithm. That logarithm is centred, and `moved` makes up for it in the coefficient,
    so that a power of an input near 1e-19 is as easy to tune as one near 1.
    """

    def __init__(self, formula: Formula, rows: Rows) -> None:
        self.rows, self.tree = rows, Tree(formula, logs_from=rows.n_inputs)
        slots = self.tree.slots
        self.numbers = np.array([slot.value for slot in slots])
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

    def evaluate(self, numbers: Array) -> tuple[Array, Array]:
        """The outputs, and their derivatives by the logarithm of each nudged number."""
        self.rows.spend(150, 0.0012 * len(self.nudges) * len(self.tree.tokens))
        outputs = self.tree.evaluate(self.nudges * numbers, self.rows.with_logs)
        slopes = (outputs[1:] - outputs[0]) / _NUDGE
        slopes[~np.isfinite(slopes)] = 0.0
        return outputs[0], slopes

    def jacobian(self, slopes: Array) -> Array:
        return slopes[self.sources] * self.chain

    def moved(self, numbers: Array, step: Array) -> Array:
        scale = (1 + self.relative @ step) * np.exp(self.centring @ step)
        return numbers * scale + self.additive @ step


def _outer_coefficients(formula: Formula, problem: _Problem) -> Array:
    outer = {id(term) for term in formula}
    places = {place for place, term in enumerate(all_terms(formula)) if id(term) in outer}
    addresses = [problem.tree.slots[at].address for at in problem.free]
    return np.array([[float(place in places and factor is None)] for place, factor in addresses])


class _Point(Scored):
    def __init__(self, problem: _Problem, noise_model: int, numbers: Array) -> None:
        self.problem, self.noise_model, self.numbers = problem, noise_model, numbers
        self.values, self.slopes = problem.evaluate(numbers)
        self.weights = problem.rows.noise_models[noise_model]
        super().__init__(problem.rows.objectives[noise_model], self.values * self.weights)

    @lazy
    def view(self) -> LinearView:
        scales, residuals, _ = self.quadratic
        directions = self.problem.jacobian(self.slopes) * self.weights * scales
        return LinearView.of(directions, residuals, slack=1e-14)

    def moved(self, step: Array) -> "_Point":
        return _Point(self.problem, self.noise_model, self.problem.moved(self.numbers, step))


def fit_law(formula: Formula, rows: Rows, noise_model: int, steps: int = 12) -> Fit | None:
    """The formula after about `steps` steps of tuning, or None if it is undefined on a row."""
    formula = formula or (Term(0.0),)
    problem = _Problem(formula, rows)
    rows.spend(300 + 20 * len(problem.tree.tokens), 0)
    best = _Point(problem, noise_model, problem.numbers)
    if best.misfit == math.inf:
        return None
    if problem.free and steps:
        if best.total > 0.5 * rows.totals[noise_model]:
            # The fit is hardly better than none, so first mend its scale: a linear problem.
            outer = best.view.directions * _outer_coefficients(formula, problem)
            rescaled = best.moved(LinearView.of(outer, best.view.residuals).step)
            best = rescaled if rescaled.misfit < best.misfit else best
        best = tune(best, rows.settings.law_schedule, steps)
    return _scored(formula, problem, best.numbers, best.values, best.slopes)


def _scored(
    formula: Formula, problem: _Problem, numbers: Array, outputs: Array, slopes: Array
) -> Fit:
    rows, slots = problem.rows, problem.tree.slots
    free = [slots[at]._replace(value=Free(numbers[at])) for at in problem.free]
    tuned = with_numbers(formula, {slot.address: slot.value for slot in free})
    sums = (((rows.target - outputs) * rows.noise_models) ** 2).sum(axis=1)
    # Noise in proportion to the target is a fair model only of a fit that is already close.
    sums[1:][sums[1:] > 0.1 * rows.totals[1:]] = np.inf
    noise_model = int(sums.argmin())
    squares = float(sums[noise_model])
    cost = price(tuned)
    length = rows.n_rows / 2 * math.log(max(squares, rows.floor)) + cost
    influences, jacobian = slopes[problem.term_rows], problem.jacobian(slopes)
    measures = (rows.relative_error(outputs), noise_model, squares, squares < rows.floor)
    return Fit(tuned, cost, length, outputs, *measures, influences, free, jacobian)
