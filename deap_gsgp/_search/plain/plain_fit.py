"""A plain formula at its constants: its outputs, its linear view and its cost.

The cost is the deviance, plus a price for each unit of length, plus what it is likely to lose on
rows that it has not seen: by leaving each row out, and on rows beyond the training range.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..._core.graph import constant
from ..._core.lazy import lazy
from ..._core.primitives import Array
from ..._engine.algebra import cross, energies_and_supports, mix, times
from ..._fit.linear_view import LinearView, Posterior
from ..._fit.tuner import Scored, tune
from ..._model.factors import FACTORS
from ..smooth.term_fit import TermValues
from ..smooth.terms import Factor, Terms
from .links import Floor, Link
from .monotone import step_limits
from .plain_formula import MOST_FACTORS, PlainFactor, PlainFormula
from .plain_rows import PlainRows

_NO_BASE = constant(0.0)
_HELD = 1e-200  # the precision of a constant that has no prior


class Structure:
    """All of a formula that tuning leaves alone. Its constants are the steps, then the `tuned`."""

    def __init__(self, formula: PlainFormula, rows: PlainRows) -> None:
        self.formula, self.rows, listed = formula, rows, formula.factors
        self.tuned = sorted((each for each in listed if each[1].is_tuned), key=lambda x: x[1].kind)
        held = list(dict.fromkeys(factor for _, factor in listed if not factor.is_tuned))
        subjects = (rows.subject(factor.column) for _, factor in self.tuned)
        self.values = np.array([rows.ones, *map(rows.outputs, held), *subjects])
        members = {each: ~place for place, each in enumerate(self.tuned)}
        products = tuple(
            tuple(members.get((score, x)) or 1 + held.index(x) for x in factors)
            for score, factors in formula.terms
        )
        factors = tuple(
            Factor(FACTORS[x.kind], ((0, 0),), x.constants, place)
            for place, (_, x) in enumerate(self.tuned, 1 + len(held))
        )
        steps = tuple(step / formula.link.step_unit for step in formula.steps)
        terms = Terms(_NO_BASE, products, steps, factors)
        self.layout, self.constants = terms.layout, terms.constants
        limits = [x.rules.limits(rows.spreads[x.column]) for _, x in self.tuned]
        self.low, self.high = np.array(
            [*(step_limits(x.factors, rows.trends) for x in formula.terms), *limits]
        ).T
        #: The score that each constant belongs to.
        self.owners = np.array([term.score for term in formula.terms] + [k for k, _ in self.tuned])
        self.is_owner = self.owners[: len(steps)] == np.arange(rows.n_scores)[:, None]


class Basis(NamedTuple):
    """For judging changes to one score, which are first multiplied by `scales`.

    `known` has the steps' directions, made orthonormal, and `remainder` is what they leave of the
    residuals. A scaled change's own energy is Σ `shares` · h², and it rests on Σ `noise` · h².
    """

    score: int
    scales: Array
    known: Array
    remainder: Array
    shares: Array
    noise: Array


class PlainFit(Scored):
    def __init__(self, structure: Structure, constants: Array, priors: Array | None = None) -> None:
        if structure.rows.trends:
            constants = constants.clip(structure.low, structure.high)
        self.structure, self.constants, self.rows = structure, constants, structure.rows
        self._values = TermValues(structure.layout, constants, structure.values)
        self.products = self._values.products
        self.steps = constants[: len(self.products)]
        self._priors = self._new_priors() if priors is None else priors
        outputs = mix(structure.is_owner * self.steps, self.products)
        objective = self.rows.objectives[structure.formula.link]
        prior = float(self._priors[: len(self.steps)] @ self.steps**2)
        super().__init__(objective, outputs if len(outputs) > 1 else outputs[0], prior)

    @classmethod
    def of(cls, formula: PlainFormula, rows: PlainRows) -> "PlainFit":
        structure = Structure(formula, rows)
        return cls(structure, structure.constants)

    def examine(self, products: Array) -> tuple[Array, Any]:
        """The precision of each one's step, and whether it rests on enough rows.

        That prior keeps a term from varying far more than the target, to be cancelled by another.
        """
        rows, plain = self.rows, self.rows.plain
        roots, means = np.sqrt(rows.masses), times(products, rows.masses) / rows.observations
        energies, supports = energies_and_supports(products * roots, roots, rows.masses)
        variances = np.maximum(energies / rows.observations - means**2 * (1 + 1e-12), 0.0)
        strength = plain.prior + plain.cancelling * rows.stake
        scale = rows.spread if rows.loss.keeps_units else plain.score_spread
        return variances * (strength / scale**2) + _HELD, supports > rows.fewest

    def price_of_step(self, noisiness: Any) -> Any:
        """What `price` is likely to rise by for one more step, on rows with this much noise."""
        plain = self.rows.plain
        return 2 * plain.wariness * noisiness + plain.noise_price * np.maximum(noisiness - 1, 0)

    def _new_priors(self) -> Array:
        return np.append(self.examine(self.products)[0], [_HELD] * len(self.structure.tuned))

    @lazy
    def formula(self) -> PlainFormula:
        structure, make = self.structure, self.rows.wording.factor
        numbers = zip(structure.tuned, self.constants[len(self.steps) :].tolist(), strict=True)
        tuned = {(k, x): make(x.column, x.kind, number) for (k, x), number in numbers}
        steps = tuple((self.steps * structure.formula.link.step_unit).tolist())
        formula = structure.formula._replace(steps=steps)
        return formula.with_factors(lambda k, x: tuned.get((k, x), x)) if tuned else formula

    def moved(self, step: Array) -> "PlainFit":
        structure = self.structure
        constants = (self.constants + step).clip(structure.low, structure.high)
        return PlainFit(structure, constants, self._priors)

    def tuned(self, is_final: bool = False) -> "PlainFit":
        plain = self.rows.plain
        if self.misfit == math.inf:
            return self
        fit = tune(self, plain.schedule if is_final else self.rows.schedule, plain.steps)
        # Two knots that reach the same limit may make two terms one.
        return (
            fit if len(fit.formula.terms) == len(fit.steps) else PlainFit.of(fit.formula, self.rows)
        )

    @lazy
    def _directions(self) -> Array:
        scales = self.quadratic.scales
        common = scales if scales.ndim == 1 else self.rows.ones
        directions = self._values.directions(common, self._values.by_argument(common))
        return directions if scales.ndim == 1 else directions * scales[self.structure.owners]

    @lazy
    def view(self) -> LinearView:
        directions, owners, count = self._directions, self.structure.owners, len(self.steps)
        _, residuals, _, shares = self.quadratic
        gram = cross(directions, directions)
        if shares is None:
            gradient = times(directions, residuals)
        else:
            alike = directions * shares[owners]
            gram = gram * (owners == owners[:, None]) - cross(alike, alike)
            gradient = np.einsum("cn,cn->c", directions, residuals[owners])
        gradient[:count] -= self._priors[:count] * self.steps
        # A constant at its limit stays there, unless it is drawn back in.
        limits = np.where(gradient > 0, self.structure.high, self.structure.low)
        is_free = self.constants != limits
        if not is_free.all():
            gram, gradient = gram * (is_free & is_free[:, None]), gradient * is_free
        return LinearView(gram, gradient, self._priors)

    @lazy
    def linear(self) -> LinearView:
        """The view of the steps alone: in the whole one, a knot could stand in for its term."""
        own = slice(len(self.steps))
        return LinearView(
            self.view.gram[own, own].copy(), self.view.gradient[own], self._priors[own]
        )

    @lazy
    def posterior(self) -> Posterior:
        return self.linear.posterior(self.steps + self.linear.step)

    def basis(self, score: int) -> Basis:
        scales, residuals, _, shares = self.quadratic
        if shares is None:
            return self._only_basis
        owners = self.structure.owners[: len(self.steps)]
        coupling = (owners == score)[:, None] - shares[owners] * shares[score]
        directions = self._directions[: len(owners)] * coupling
        return self._basis(
            score, directions, scales[score], residuals[score], 1 - shares[score] ** 2
        )

    @lazy
    def _only_basis(self) -> Basis:
        scales, residuals, *_ = self.quadratic
        return self._basis(
            0, self._directions[: len(self.steps)], scales, residuals, self.rows.ones
        )

    def _basis(
        self, score: int, directions: Array, scales: Array, residuals: Array, shares: Any
    ) -> Basis:
        remainder = residuals - mix(self.linear.step[None], directions)[0]
        noise = (
            self.rows.noise if self.rows.loss.has_dispersion else remainder**2 / self.rows.counts
        )
        return Basis(score, scales, self.linear.whitened(directions), remainder, shares, noise)

    def lever(self, score: int, factor: PlainFactor) -> Array:
        """What the factor is multiplied by, in all the terms of a score."""
        pairs = zip(self.formula.terms, self.formula.steps, strict=True)
        parts = (
            step / self.formula.link.step_unit * self.rows.product(term.over(factor).factors)
            for term, step in pairs
            if term.score == score and factor in term.factors
        )
        return sum(parts, 0 * self.rows.ones)

    @lazy
    def link(self) -> Link:
        """The formula's, or none in the place of a floor that is out of reach."""
        link = self.structure.formula.link
        is_idle = isinstance(link, Floor) and self._lowest() * link.unit >= link.floor
        return Link(link.loss, link.unit) if is_idle else link

    def _lowest(self) -> float:
        """A bound on the score, with each factor anywhere within its outputs on all the rows."""
        tables = self.structure.values, self._values.factors[: len(self.structure.tuned)][::-1]
        # A member is a place in the first table, or counts back from the end of the second.
        ends = np.vstack([np.column_stack([x.min(axis=1), x.max(axis=1)]) for x in tables])
        first, second, third = ends[self.structure.layout.members[:, 1 : 1 + MOST_FACTORS].T]
        corners = np.einsum("t,ta,tb,tc->tabc", self.steps, first, second, third)
        return float(corners.min(axis=(1, 2, 3)).sum())

    @lazy
    def length(self) -> int:
        return self.formula.length + self.link.length

    @lazy
    def price(self) -> float:
        """What the formula costs beside its fit."""
        rows, plain = self.rows, self.rows.plain
        varying = [place for place, term in enumerate(self.structure.formula.terms) if term.factors]
        if self.misfit == math.inf or not self.examine(self.products)[1][varying].all():
            return math.inf
        clutter = self.formula.clutter + self.link.clutter(plain, rows.noise_power * bool(varying))
        price = self.misfit - self.deviance + rows.clutter_price * clutter
        # Intercepts are free, or other terms would be contorted to do their work.
        intercepts = len(self.steps) - len(varying)
        price += rows.length_price * (self.length - intercepts) - 2 * plain.wariness * intercepts
        if not self.objective.loss.has_dispersion:
            return price + 2 * plain.wariness * len(self.steps)
        price += plain.noise_price * max(float((self._leverages * (rows.noise - 1)).sum()), 0.0)
        return price + plain.wariness * self._optimism() + float(self.risks())

    @lazy
    def _leverages(self) -> Array:
        known = self._only_basis.known
        return np.einsum("cn,cn->n", known, known)

    @lazy
    def cost(self) -> float:
        cost = self.deviance + self.price
        return cost if math.isfinite(cost) else math.inf

    def _optimism(self) -> float:
        """What it adds to the deviance to predict each row from the others: about 2 for a step.

        It is more for one that rests on the noisiest rows, as in a table of prices.
        """
        _, scales, _, remainder, *_ = self._only_basis
        leverages = self._leverages / self.rows.counts
        pulls = remainder * leverages / np.maximum(1 - leverages, 1e-3)
        left_out = self.outputs - pulls / np.maximum(scales, 1e-300)
        return max(
            float(self.objective.deviance(self.objective.total(left_out))) - self.deviance, 0.0
        )

    def risks(self, changes: Array | float = 0.0) -> Any:
        """The deviance that is likely to come from running wild beyond the training range.

        With `changes`, it is that of the scores on the far rows plus each of those.
        """
        rows, link = self.rows, self.structure.formula.link
        if not rows.loss.has_dispersion:
            return 0.0
        far = link.means(self.outputs[rows.n_rows :] + link.offset + changes)[0]
        low, high = rows.target[0], rows.target[-1]
        tame = rows.loss.predictions(far).clip(2 * low - high, 2 * high - low)
        added = rows.plain.far_chance * rows.loss.deviances(tame, far).sum(axis=-1)
        return self.objective.deviance(self.total + added) - self.deviance
