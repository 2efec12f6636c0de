"""Tune a law's free numbers on a few rows, and score it by description length."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..._core.lazy import lazy
from ..._core.primitives import Array
from ..._fit.linear_view import LinearView
from ..._fit.tuner import EXACTING, Scored, tune
from ..._settings import LAWS
from .form import Expression, Free, Monomial, all_terms, bracket, product_of, with_numbers
from .law_rows import ROUNDING, LawRows
from .prices import price
from .trees import Slot, Tree

_NUDGE = 1e-6


def finite(values: Array) -> Array:
    """With zero in the place of whatever is undefined or infinite."""
    return np.where(np.isfinite(values), values, 0.0)


def flat_view(directions: Array, goal: Array) -> LinearView:
    """A regression with no priors, which passes over directions that are undefined or repeated."""
    units = finite(directions / np.linalg.norm(directions, axis=1)[:, None])
    return LinearView.of(units, goal, slack=1e-9)


@dataclass(frozen=True)
class LawFit:
    """A tuned formula. `length` is the nats that it takes to state it and then its residuals."""

    formula: Expression
    price: float
    length: float
    outputs: Array
    noise_model: int
    error: float  # as a share of the target's standard deviation, both on that model's scale
    weights: Array  # what turns raw residuals into those on that scale
    residuals: Array
    squares: float  # their sum of squares
    exact: bool
    promise: float  # what further tuning might take off the length
    influences: Array  # the outputs' derivative by the logarithm of each term's coefficient
    free: list[Slot]
    jacobian: Array  # a row for each free slot; a coefficient's is by its relative change

    @property
    def gain(self) -> float:
        """What further tuning might take off the squares."""
        return -self.squares * math.expm1(-2 * self.promise / len(self.outputs))

    def tempered(self, n_rows: float) -> float:
        """The length as if there were only this many rows, where price counts for more."""
        return self.price + (self.length - self.price) * min(n_rows / len(self.outputs), 1.0)

    def view(self) -> LinearView:
        """With every coefficient free."""
        return flat_view(np.vstack([self.jacobian, self.influences]) * self.weights, self.residuals)

    def as_one_term(self) -> "LawFit":
        """In brackets if it is a sum, so that an edit of a term can reach all of it."""
        if len(self.formula) == 1:
            return self
        influences = np.vstack([self.outputs, self.influences])
        return replace(self, formula=(product_of(bracket(*self.formula)),), influences=influences)


def _digits(error: float) -> float:
    """What a free number costs beyond its price, since a close fit needs more of its digits."""
    return math.log(max(LAWS.fine / max(error, ROUNDING), 1.0))


class _Parameters:
    """How a step in a formula's free numbers moves its slots, and where its derivatives come from.

    An input's power needs no tree of its own: its derivative is its term's influence times the
    input's logarithm. That logarithm is centred, and a step makes up for it in the coefficient,
    so that a power of an input near 1e-19 is as easy to tune as one near 1.
    """

    def __init__(self, formula: Expression, rows: LawRows) -> None:
        self.formula, self.rows, self.tree = formula, rows, Tree(formula, logs_from=rows.n_inputs)
        slots = self.tree.slots
        nudged = [at for at, slot in enumerate(slots) if slot.column is None]
        self.nudges = np.ones((1 + len(nudged), len(slots)))
        for row, at in enumerate(nudged, 1):
            self.nudges[row, at] += _NUDGE
        self.evaluate = self.tree.evaluator(len(self.nudges), rows.with_logs)
        self.owners = [at for at, slot in enumerate(slots) if slot.address.factor is None]
        self.term_rows = [nudged.index(at) for at in self.owners]
        self.free = [at for at, slot in enumerate(slots) if isinstance(slot.value, Free)]
        self.sources = np.empty(len(self.free), int)
        self.chain = np.ones((len(self.free), rows.n_rows))
        self.additive = np.zeros((len(slots), len(self.free)))
        self.relative, self.centring = self.additive.copy(), self.additive.copy()
        for index, at in enumerate(self.free):
            address, _, _, column = slots[at]
            owner = self.owners[address.place]
            self.sources[index] = nudged.index(at if column is None else owner)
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


class _LawPoint(Scored):
    """`slopes` holds the outputs' derivatives by the logarithm of each nudged number."""

    def __init__(self, data: _Parameters, noise_model: int | None, numbers: Array) -> None:
        self.data, self.numbers = data, numbers
        rows, tree = data.rows, data.tree
        rows.spend(150, 0.0012 * len(data.nudges) * len(tree.tokens))
        outputs = data.evaluate(data.nudges * numbers)
        self.values, self.slopes = outputs[0], (outputs[1:] - outputs[0]) / _NUDGE
        self.slopes[~np.isfinite(self.slopes)] = 0.0
        if noise_model is None:
            sums = ((rows.goals - rows.warped(self.values)) ** 2).sum(axis=1)
            noise_model = int(rows.misfits(np.fmin(sums, np.inf)).argmin())
        self.noise_model, self.noise = noise_model, rows.noises[noise_model]
        super().__init__(rows.objectives[noise_model], self.noise.warped(self.values) * rows.roots)

    @lazy
    def jacobian(self) -> Array:
        return self.slopes.take(self.data.sources, axis=0) * self.data.chain

    @lazy
    def view(self) -> LinearView:
        scales, residuals, *_ = self.quadratic
        rows, noise = self.data.rows, self.noise
        weights = rows.precisions[self.noise_model]
        if not noise.is_constant:
            weights = noise.slopes(self.values) * rows.roots
        return LinearView.of(self.jacobian * (weights * scales), residuals, slack=1e-14)

    def rescaled(self) -> "_LawPoint":
        """With the outermost coefficients at their best, which is a linear problem."""
        data, rows = self.data, self.data.rows
        outer, residuals = data.outer_coefficients(), rows.target - self.values
        weights = np.minimum(rows.precisions[self.noise_model], self.noise.slopes(self.values))
        step = LinearView.of(self.jacobian * weights * outer, residuals * weights).step
        return min(self, self.moved(step), key=lambda point: point.misfit)

    def moved(self, step: Array) -> "_LawPoint":
        data = self.data
        scale = (1.0 + data.relative.dot(step)) * np.exp(data.centring.dot(step))
        return _LawPoint(data, self.noise_model, self.numbers * scale + data.additive.dot(step))

    def as_fit(self) -> LawFit:
        data, outputs = self.data, self.values
        rows, slots = data.rows, data.tree.slots
        numbers = self.numbers.tolist()
        free = [Slot(*slots[at][:2], Free(numbers[at]), slots[at].column) for at in data.free]
        tuned = with_numbers(data.formula, {slot.address: slot.value for slot in free})
        all_residuals = rows.goals - rows.warped(outputs)
        sums = np.fmin((all_residuals**2).sum(axis=1), np.inf)
        misfits, exact = rows.misfits(sums), bool(sums[rows.finest] < rows.floor)
        model = rows.finest if exact else int(misfits.argmin())
        residuals, squares, raw = all_residuals[model], float(sums[model]), rows.target - outputs
        # The secant, so that adding just what is missing would leave no residual.
        weights = np.where(np.abs(residuals) > 1e-6, residuals / raw, rows.precisions[model])
        error, cost = math.sqrt(squares / rows.spreads[model]), price(tuned)
        length = float(misfits[model]) + cost + (3.0 if exact else _digits(error)) * len(free)
        gain = min(self.view.gain / rows.n_rows, 0.9) if free and not exact else 0.0
        promise = -rows.n_rows / 2 * math.log1p(-gain) if gain > 0 else 0.0
        measures = (model, error, weights, residuals, squares, exact, promise)
        influences = self.slopes[data.term_rows]
        return LawFit(tuned, cost, length, outputs, *measures, influences, free, self.jacobian)


def fit_law(
    formula: Expression, rows: LawRows, noise_model: int | None, steps: int = 12
) -> LawFit | None:
    """The formula after about `steps` steps of tuning, or None if it is undefined on a row.

    With no `noise_model`, it is tuned under the one that is likeliest at the start.
    """
    data = _Parameters(formula or (Monomial(0.0),), rows)
    rows.spend(400 + 30 * len(data.tree.tokens), 0)
    best = _LawPoint(data, noise_model, np.array([slot.value for slot in data.tree.slots]))
    if best.misfit == math.inf:
        return None
    if data.free and steps:
        if best.total > 0.5 * min(rows.totals[best.noise_model], rows.n_rows):
            best = best.rescaled()  # the fit is hardly better than none
        best = tune(best, EXACTING, steps)
    return best.as_fit()
