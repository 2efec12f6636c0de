"""A plain formula at its constants: its outputs, its linear view and its cost.

The cost is the deviance, plus a price for each unit of length, plus what it is likely to lose on
rows that it has not seen, as leaving each row out shows.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..._core.lazy import lazy
from ..._core.primitives import Array
from ..._engine.algebra import energies_and_supports, mix, times
from ..._fit.linear_view import LinearView, Posterior
from ..._fit.sum_fit import SumFit, TermLayout, TunedFactor
from ..._fit.tuner import ROUGH, tune
from ..._model.factors import Factor
from ..._model.limits import coefficient_limits
from ..._model.sum_of_products import IDENTITY, Link, SumOfProducts
from ..._settings import PLAIN
from .length import MOST_FACTORS, length_of
from .plain_rows import PlainRows

_HELD = 1e-200  # the precision of a constant that has no prior
_LINE = 3  # the length of a + b·x


class PlainLayout(TermLayout):
    """All of a formula that tuning leaves alone. Its constants are its coefficients and `tuned`."""

    def __init__(self, formula: SumOfProducts, rows: PlainRows) -> None:
        self.formula, self.rows, self.unit = formula, rows, rows.unit_of(formula)
        self.tuned = sorted(formula.tuned, key=lambda each: each[1].kind)
        held = list(dict.fromkeys(factor for _, factor in formula.factors if not factor.is_tuned))
        subjects = (rows.factor(x.subject, "itself", 0.0) for _, x in self.tuned)
        self.features = np.array([rows.ones, *map(rows.outputs, [*held, *subjects])])
        members = {each: ~place for place, each in enumerate(self.tuned)}
        products = [
            tuple(members.get((score, x)) or 1 + held.index(x) for x in factors)
            for score, factors in formula.terms
        ]
        listed = enumerate((factor for _, factor in self.tuned), 1 + len(held))
        super().__init__(products, [TunedFactor(x.kind, ((0, 0),), (), at) for at, x in listed])
        knots = [x.constants[0] for _, x in self.tuned]
        self.constants = np.array([*(x / self.unit for x in formula.coefficients), *knots])
        limits = [coefficient_limits(term.factors, rows.constraints) for term in formula.terms]
        limits += [x.rules.limits(rows.summaries[x.subject]) for _, x in self.tuned]
        self.limits: Array = np.array(limits).T
        if rows.n_scores > 1:
            self.n_scores = rows.n_scores
            self.owners = np.array([score for score, _ in (*formula.terms, *self.tuned)])


class Basis(NamedTuple):
    """For judging changes to one score, which are first multiplied by `scales`.

    `known` has the coefficients' directions, made orthonormal, and `remainder` is what they leave
    of the residuals. A scaled change's own energy is Σ `shares` · h².
    """

    score: int
    scales: Array
    known: Array
    remainder: Array
    shares: Array


class PlainFit(SumFit):
    layout: PlainLayout

    def __init__(self, layout: PlainLayout, constants: Array, priors: Array | None = None) -> None:
        self.rows, self._given_priors = layout.rows, priors
        super().__init__(
            layout, layout.features, self.rows.objectives[layout.formula.link], constants
        )

    @classmethod
    def of(cls, formula: SumOfProducts, rows: PlainRows) -> "PlainFit":
        layout = PlainLayout(formula, rows)
        return cls(layout, layout.constants)

    @lazy
    def priors(self) -> Array:  # type: ignore[override]
        if self._given_priors is not None:
            return self._given_priors
        return np.append(self.examine(self.products)[0], [_HELD] * len(self.layout.tuned))

    def examine(self, products: Array) -> tuple[Array, Any]:
        """The precision of each one's coefficient, and whether it rests on enough rows.

        That prior keeps a term from varying far more than the target, to be cancelled by another.
        """
        rows = self.rows
        roots, means = np.sqrt(rows.weights), times(products, rows.weights) / rows.observations
        energies, supports = energies_and_supports(products * roots, roots, rows.counts)
        variances = np.maximum(energies / rows.observations - means**2 * (1 + 1e-12), 0.0)
        return variances * (PLAIN.prior / rows.deviation**2) + _HELD, supports > rows.fewest

    @lazy
    def formula(self) -> SumOfProducts:
        layout, knots = self.layout, self.constants[len(self.coefficients) :].tolist()
        tuned = {(k, x): x.at(knot) for (k, x), knot in zip(layout.tuned, knots, strict=True)}
        sizes = (self.coefficients * layout.unit).tolist()
        formula = layout.formula.with_terms(zip(layout.formula.terms, sizes, strict=True))
        return formula.replaced(tuned) if tuned else formula

    def moved(self, step: Array) -> "PlainFit":
        return PlainFit(self.layout, self.constants + step, self.priors)

    def tuned(self, is_final: bool = False) -> "PlainFit":
        steps = PLAIN.steps * (4 if self.rows.loss.has_corner else 1)  # those steps are short
        fit = tune(self, ROUGH if is_final else self.rows.schedule, steps)
        # Two knots that reach the same limit may make two terms one.
        is_whole = fit.misfit == math.inf or len(fit.formula.terms) == len(fit.coefficients)
        return fit if is_whole else PlainFit.of(fit.formula, self.rows)

    @lazy
    def linear(self) -> LinearView:
        """The view of the coefficients alone: in the whole, a knot could mimic its term."""
        own = slice(len(self.coefficients))
        return LinearView(
            self.view.gram[own, own].copy(), self.view.gradient[own], self.priors[own]
        )

    @lazy
    def posterior(self) -> Posterior:
        return self.linear.posterior(self.coefficients + self.linear.step)

    def basis(self, score: int) -> Basis:
        scales, residuals, _, shares = self.quadratic
        if shares is None:
            return self._only_basis
        owners = self.layout.owners[: len(self.coefficients)]
        coupling = (owners == score)[:, None] - shares[owners] * shares[score]
        directions = self.directions[: len(owners)] * coupling
        return self._basis(
            score, directions, scales[score], residuals[score], 1 - shares[score] ** 2
        )

    @lazy
    def _only_basis(self) -> Basis:
        scales, residuals, *_ = self.quadratic
        return self._basis(
            0, self.directions[: len(self.coefficients)], scales, residuals, self.rows.ones
        )

    def _basis(
        self, score: int, directions: Array, scales: Array, residuals: Array, shares: Any
    ) -> Basis:
        remainder = residuals - mix(self.linear.step[None], directions)[0]
        return Basis(score, scales, self.linear.whitened(directions), remainder, shares)

    def parent(self, score: int, factor: Factor) -> Array:
        """What the factor is multiplied by, in all the terms of a score."""
        pairs = zip(self.formula.terms, self.formula.coefficients, strict=True)
        parts = (
            coefficient / self.layout.unit * self.rows.product(term.over(factor).factors)
            for term, coefficient in pairs
            if term.score == score and factor in term.factors
        )
        return sum(parts, 0 * self.rows.ones)

    @lazy
    def link(self) -> Link:
        """The formula's, less a floor that is out of reach, and with the bounds that it needs."""
        link, bounds = self.layout.formula.link, self.rows.bounds
        if link.low is not None and self._lowest() * self.layout.unit >= link.low:
            return link._replace(low=None, high=bounds.high if self._runs_wild(1) else None)
        needs_low = link == IDENTITY and self._runs_wild(-1)
        link = link._replace(low=bounds.low) if needs_low else link
        return link._replace(high=bounds.high) if self._runs_wild(1) else link

    def _runs_wild(self, side: int) -> bool:
        """Whether a far row takes the prediction very many of the target's ranges to that side."""
        rows, link = self.rows, self.rows.linked[self.layout.formula.link]
        if len(rows.weights) == rows.n_tame:
            return False
        far = rows.loss.predictions(link.means(self.outputs[rows.n_tame :] + link.offset)[0])
        low, high = rows.target[0], rows.target[-1]
        return bool((side * (far - (low + high) / 2) > PLAIN.wild_ranges * (high - low)).any())

    def _lowest(self) -> float:
        """A bound on the score, with each factor anywhere within its outputs on the near rows."""
        near = slice(self.rows.n_near)
        tables = self.layout.features[:, near], self.factors[: len(self.layout.tuned), near][::-1]
        # A member is a place in the first table, or counts back from the end of the second.
        ends = np.vstack([np.column_stack([x.min(axis=1), x.max(axis=1)]) for x in tables])
        first, second, third = ends[self.layout.members[:, 1 : 1 + MOST_FACTORS].T]
        corners = np.einsum("t,ta,tb,tc->tabc", self.coefficients, first, second, third)
        return float(corners.min(axis=(1, 2, 3)).sum())

    @property
    def may_be_unbounded(self) -> bool:
        """Under the user's own log link, a bound must not crowd out the only term."""
        return self.rows.loss.is_linked and length_of(self.formula.terms) <= _LINE

    @lazy
    def length(self) -> int:
        bounds = () if self.may_be_unbounded else self.link[:2]
        return length_of(self.formula.terms) + sum(x not in (None, 0, 1, -1) for x in bounds)

    @lazy
    def price(self) -> float:
        """What the formula costs beside its fit."""
        rows = self.rows
        varying = [place for place, term in enumerate(self.layout.formula.terms) if term.factors]
        if self.misfit == math.inf or not self.examine(self._claims(varying))[1].all():
            return math.inf
        clutter = rows.clutter_of(self.formula) + self._link_clutter(
            rows.noise_power * bool(varying)
        )
        price = self.misfit - self.deviance + rows.clutter_price * clutter
        price += float(self.design_prices.sum()) if rows.design_effects else 0.0
        # Intercepts are free, or other terms would be contorted to do their work.
        intercepts = len(self.coefficients) - len(varying)
        price += rows.length_price * (self.length - intercepts) - 2 * PLAIN.wariness * intercepts
        if not rows.loss.has_dispersion or rows.loss.has_corner:  # leverages say little there
            return price + 2 * PLAIN.wariness * len(self.coefficients)
        return price + PLAIN.wariness * self._optimism()

    @lazy
    def design_prices(self) -> Array:
        terms = self.layout.formula.terms
        lengths = np.array([length_of((term,)) for term in terms])
        return self.rows.design_prices(
            self.products, lengths, np.array([*map(self.rows.clutter, terms)])
        )

    def _claims(self, places: list[int]) -> Array:
        """Those terms' outputs, and what they leave out where a factor excepts some labels."""
        terms, product = self.layout.formula.terms, self.rows.product
        excepted = [
            product(terms[at].over(factor).factors) - product(terms[at].factors)
            for at in places
            for factor in terms[at].factors
            if factor.rules.sign < 0
        ]
        return np.vstack([self.products[places], *excepted])

    def _link_clutter(self, noise_power: float) -> float:
        """Where the variance is a high power of the target, effects tend to multiply too."""
        lead = PLAIN.link_clutter * (noise_power - 1)
        return max(-lead if self.link.is_exponential else lead, 0.0)

    @lazy
    def cost(self) -> float:
        cost = self.deviance + self.price
        return cost if math.isfinite(cost) else math.inf

    def _optimism(self) -> float:
        """What leaving each row out adds to the deviance: about 2 for a coefficient.

        It is more for one that rests on the noisiest rows, as in a table of prices.
        """
        _, scales, known, remainder, _ = self._only_basis
        leverages = np.einsum("cn,cn->n", known, known) / self.rows.counts
        shifts = remainder * leverages / np.maximum(1 - leverages, 1e-8)
        left_out = self.outputs - shifts / np.maximum(scales, 1e-300)
        return max(
            float(self.objective.deviance(self.objective.total(left_out))) - self.deviance, 0.0
        )
