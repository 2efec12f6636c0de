"""Turn the searches' formulas into candidates, measured and priced alike."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import chdtri

from .._core.graph import Node, apply, product_of, variable
from .._core.lazy import lazy
from .._core.primitives import LN, Array
from .._data.losses import AbsoluteError, SquaredError
from .._data.rows import Rows
from .._engine.evaluation import evaluate
from .._fit.covariance import slopes_of
from .._fit.noise import Noise
from .._fit.noise_model import NoiseModel
from .._fit.objective import EXACT
from .._fit.related import DesignEffects
from .._model.factors import Factor
from .._model.formula import Formula
from .._model.model import Structure
from .._model.sum_of_products import Baseline, SumOfProducts, Term
from .._settings import CRITERION, LAWS
from .candidate import Candidate
from .criterion import InformationCriterion
from .description import Description, description_of

# A law, and the kind of noise that it leaves, if it leaves nothing else.
Law = tuple[Formula, Noise | None]
# A climb's share of the average, its error, and that with its price.
Member = tuple[float, float, float]
_SIGNIFICANCE = 1e-3
_WORST_ROW = 100.0  # times `noiseless`, for any one row of an exact law


@np.errstate(all="ignore")
def _worst_residual(scores: Sequence[Node], rows: Rows, first: int) -> float:
    return float(np.fmin(np.abs(evaluate(scores, rows.columns) - rows.target).max(), math.inf))


class Judge:
    """Measures formulas on the training rows, or on a sample of very many.

    The climbs get the constants of a user's `start` for nothing, so their rivals do too. If it
    `keeps_sign`, the better of two equal formulas is the one with a floor.
    """

    def __init__(self, noise: NoiseModel, start: Formula | None, keeps_sign: bool) -> None:
        self.noise, self.data, self.frame = noise, (data := noise.data), noise.data.frame
        self.rows = rows = data.pool._replace(weights=data.pool.weights / data.pool.weights.max())
        self._needs_floor = keeps_sign and data.loss.keeps_units and bool(rows.target.min() >= 0)
        self._noiseless, self._has_start = LAWS.noiseless * self.frame.scale, bool(start)
        self.level = Formula.of_constants(data.loss.best_constants(rows.target, rows.weights))
        if data.loss.is_linked:  # its constant is the prediction, and not that one's logarithm
            (mean,) = data.loss.predictions(np.array(self.level.values)).tolist()
            self.level = Formula((apply(LN, variable(~0)),), (mean,))
        free = len(self.level.values) + (len(start.values) if start else 0)
        error = self.error(self.level.scores)
        self.criterion = InformationCriterion(self.frame, noise.observations, error, free)

    @np.errstate(all="ignore")
    def error(self, scores: Sequence[Node]) -> float:
        """Infinite where a formula is undefined."""
        columns, target, weights, *_ = self.rows
        values = evaluate(self.frame.all_scores(scores), columns, self.data.n_jobs)
        return float(np.fmin(self.frame.loss.measure(target, values, weights), math.inf))

    def is_exact(self, candidate: Candidate) -> bool:
        """Whether it leaves nothing but rounding, on every row."""
        if not (self.frame.loss.keeps_units and candidate.error < self._noiseless):
            return False
        worst = self.data.whole.total(partial(_worst_residual, candidate.scores), max)
        return worst < self._noiseless * _WORST_ROW

    def measured(self, structure: Structure, like: Candidate | None = None) -> Candidate:
        """With no cost, or else in the place of that candidate."""
        scores = structure.scores
        like = like or Candidate(self.frame, scores, math.inf)
        return replace(like, scores=scores, error=self.error(scores), structure=structure)

    def _scored(self, found: Candidate, description: Description) -> Candidate:
        error = self.noise.as_independent(found.scores, found.error, self.criterion.level)
        cost = self.criterion.cost(error, description) if error < math.inf else math.inf
        if self._design_effects and not found.is_average and cost < math.inf:
            cost += self._price_of_relations(found, error, description)
        return replace(found, constants=round(description.constants), cost=cost)

    def _price_of_relations(
        self, found: Candidate, error: float, description: Description
    ) -> float:
        """A term on related rows pays its share of the formula's price several times.

        That share is multiplied, so a round constant or an absent intercept must not move it.
        """
        criterion, effects, directions = (
            self.criterion,
            self._design_effects,
            self._directions(found),
        )
        count = int(np.count_nonzero(np.ptp(directions, axis=1)))
        fitted = description._replace(constants=max(description.constants, count + 1))
        once = criterion.deviance(error) + math.log(criterion.observations)
        share = (criterion.cost(error, fitted) - once) / max(count, 1)
        return max(share / CRITERION.related, 1.0) * effects.price(effects.excess(directions))

    @lazy
    def _design_effects(self) -> DesignEffects:
        return DesignEffects(self.data.findings.relations, self.noise.rows)

    @np.errstate(all="ignore")
    def _directions(self, found: Candidate) -> Array:
        """How each of its constants, or its coefficients, moves the score."""
        columns, structure = self.noise.rows.columns, found.structure
        if isinstance(structure, Formula):
            return np.vstack([slopes_of(structure, tree, columns)[1:] for tree in structure.trees])
        products = {term.factors for term in structure.terms} if structure else set()
        return evaluate(
            [product_of([x.node() for x in each]) for each in sorted(products)], columns
        )

    def on_baseline(
        self, inner: Candidate, judge: "Judge", baseline: Baseline, price: float, freedom: float
    ) -> Candidate:
        """A candidate of that other judge, who saw what the baseline leaves. That has a `price`."""
        if not isinstance(total := inner.structure, SumOfProducts):
            total = SumOfProducts(
                tuple(Term(k, (Factor.of(x),)) for k, x in enumerate(inner.scores)),
                (1.0,) * len(inner.scores),
                len(inner.scores),
            )
        like = replace(
            inner, frame=self.frame, is_plain=False, is_average=True, baseline_freedom=freedom
        )
        found = self.measured(replace(total, baseline=baseline), like)
        # The criterion sees only a sample, though a rival's few constants pay in full.
        seen = self.data.rows.size / self.data.whole.size
        price *= max(seen, CRITERION.short / max(freedom, CRITERION.short))
        price += inner.cost - judge.criterion.deviance(inner.error)
        price += CRITERION.preference * inner.is_plain
        error = self.noise.as_independent(found.scores, found.error, self.criterion.level)
        return replace(found, cost=self.criterion.deviance(error) + price)

    def formula(self, structure: Structure, is_plain: bool, n_rows: int) -> Candidate:
        """Its constants were fitted on at most so many rows."""
        found = replace(self.measured(structure), is_plain=is_plain, n_rows=n_rows)
        description = description_of(structure, is_plain, self._needs_floor)
        if self.data.findings.has_calendar:  # its fields are then no lucky pick
            description = description._replace(calendar=0.0)
        if self._interpolates(description):  # it may stand on the front, but has no cost
            return replace(found, constants=round(description.constants))
        return self._scored(found, description)

    def _interpolates(self, formula: Description) -> bool:
        """Whether it leaves no row to show the noise. A line, or a user's start, always passes."""
        if not self.frame.loss.has_dispersion or self.data.known_noise:
            return False
        # A climb's products of centred inputs multiply out to about twice the constants.
        constants = formula.constants * (1 if formula.is_plain or formula.inputs < 2 else 2)
        return constants >= max(self.noise.count, self.noise.observations, self.criterion.free + 2)

    def laws(self, found: Sequence[Law], n_rows: int) -> list[Candidate]:
        """If the first leaves nothing but relative noise, every formula is judged under that."""
        # A law passes through the middle of its noise, which no other quantile does.
        is_central = isinstance(self.frame.loss, SquaredError | AbsoluteError)
        if found and (kind := found[0][1]) and is_central:
            self.noise.kind = kind
        return [replace(self.formula(law, True, n_rows), noise=kind) for law, kind in found]

    def outgrows(self, longer: Candidate, formula: Candidate) -> bool:
        """Whether it gains far more than a refit of the formula's constants would."""
        gain = self.criterion.deviance(formula.error) - self.criterion.deviance(longer.error)
        # Each constant of a fit to n rows costs about 1/n in deviance on every other row.
        chance = chdtri(max(formula.constants, 1), _SIGNIFICANCE) / formula.n_rows
        return bool(gain / self.criterion.observations > chance)

    def average(self, structure: SumOfProducts, members: Iterable[Member]) -> Candidate:
        """An average's freedom follows from its members' prices, which estimate their optimism."""
        criterion, loss, scale = self.criterion, self.frame.loss, self.frame.scale
        found = replace(self.measured(structure), is_average=True)
        shares, errors, priced = np.transpose([member for member in members if member[0]])
        if not shares @ [*map(criterion.deviance, priced)] < criterion.deviance(criterion.level):
            return found  # by its members' own estimate, it is no better than the constant
        # A climb takes any error below its floor for that floor.
        errors = np.hypot(errors, loss.error(EXACT) * criterion.level * loss.has_dispersion)
        # Optimism is a covariance with the target, so it is averaged in the loss's own units.
        own, each, fresh = (loss.mean_deviance(x / scale) for x in (found.error, errors, priced))
        expected = own + shares @ np.maximum(fresh - each, 0.0)
        expected += CRITERION.diversity * max(shares @ each - own, 0.0)
        freedom = criterion.freedom(found.error, scale * loss.error(expected))
        # Whoever gives a start expects a formula, and the climbs only build on it.
        width, is_free = len(self.frame.features), not self._has_start
        found = self._scored(found, Description(freedom, width, is_free_average=is_free))
        if not self._design_effects:
            return found
        # On related rows most of that price is for noise that was fitted, and no prior lowers it.
        least = criterion.deviance(scale * loss.error(expected))
        least += CRITERION.preference * self._design_effects.of(self.noise.rows.columns).mean()
        return replace(found, cost=max(found.cost, least))
