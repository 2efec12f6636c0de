"""The search for a template's constants, as a climb whose neighbours are other starts."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..._climb.neighborhood import Neighborhood, error_deviation
from ..._climb.stopping import Rule
from ..._core.graph import Node
from ..._core.primitives import Array
from ..._data.rows import Rows
from ..._data.training import TrainingData
from ..._engine.evaluation import evaluate
from ..._fit.formula_fit import FormulaFit, objective_on
from ..._fit.parametric import Parametric
from ..._fit.refit import AllRowsFit
from ..._fit.tuner import FROM_AFAR, tune
from ..._model.formula import Formula
from ..._select.candidate import Candidate
from ..._select.uncertainty import uncertainties
from ..._settings import ROWS, TEMPLATES, TIME
from ..choosing import Configuration
from ..laws.finding import LawSearch
from ..running import LEFT_ON_SAMPLE, Plan, Search, run_climb
from .filling import Filler
from .reading import read_template
from .starts import LEAST_SAVING, TO_THE_END, Fitter
from .template_form import TemplateForm, labels_of

_LARGEST = 1e100  # the target is not rescaled, and its squares must keep their digits
_AT_LIMIT = 1e140  # the square of a larger slope may overflow
_PASSES = 6
_UNDEFINED = (
    "The template is undefined or overflows on some training rows, whatever its constants. Check "
    "its logarithms, roots and divisions, and that no input is near 1e150 in size{}."
)


def _linearised(score: Parametric, values: Array, columns: Array) -> tuple[Array, Array]:
    found = score.at(values, columns)
    return found[:1], found[1:]


class TooFewRowsError(ValueError):
    """A template has more unknowns than there are rows."""


class TemplateSearch(Search):
    """It is also its one climb's method. It is quick, so it never goes on from an earlier fit."""

    n_formulas = 1

    def __init__(self, data: TrainingData, plan: Plan, configuration: Configuration) -> None:
        columns, loss = data.table.columns, data.loss
        template = read_template(configuration.template, configuration.per_group, columns)
        super().__init__(data, 1, replace(plan, earlier=None), data.frame.unscaled())
        self.state.fingerprint += " template"  # no other search can go on from this one
        self.configuration, self.climb = configuration, self.state.climbs[0]
        self._latest: FormulaFit | None = None
        places = {each.column for each in template.unknowns if each.column is not None}
        labels = {at: labels_of(columns[at], at, data.whole) for at in places}
        self._bare = TemplateForm(template.shape, template.unknowns, labels, loss, {})
        if labels and not any(unknown.arguments for unknown in template.unknowns):
            self._bare = self._bare.with_base_levels(data.sample(ROWS.smooth).columns)
        if (count := len(self._bare.names)) > data.whole.size:
            raise TooFewRowsError(
                f"The template has {count} unknowns ({', '.join(self._bare.names)}), but there "
                f"are only {data.whole.size} row(s)."
            )
        if (size := np.abs(data.target).max()) and not 1 / _LARGEST < size < _LARGEST:
            raise ValueError(
                f"The target's size, {size:g}, is past a template's limits of {1 / _LARGEST:g} and "
                f"{_LARGEST:g}. Use another unit."
            )
        rows = data.sample(max(TEMPLATES.rows, TEMPLATES.rows_per_constant * count))
        rows = rows.take(self._rng(0).permutation(rows.size), data.whole.size / rows.weights.sum())
        self._fitter = Fitter(rows, loss, plan.sample_size)
        template.warn()

    def _rng(self, gen: int) -> np.random.Generator:
        return np.random.default_rng([self.state.seed, gen])

    def patience(self, place: int) -> int:
        return int(np.clip(len(self._bare.curved), *TEMPLATES.patience))

    def _undefined(self) -> ValueError:
        linked = f", and that it can be positive, as the {self.data.loss.name} loss needs"
        return ValueError(_UNDEFINED.format(linked * self._bare.is_linked))

    @np.errstate(all="ignore")
    def first(self) -> FormulaFit:
        bare, fitter, rng = self._bare, self._fitter, self._rng(0)
        if any(unknown.arguments for unknown in bare.unknowns):
            laws = LawSearch(self.configuration.functions, self.plan.is_overdue)
            best = Filler(bare, fitter, laws, self._admits).fill(rng)
        else:
            tries = (point for _ in range(self.patience(0)) for point in fitter.search(bare, rng))
            best = next(tries, None)
        if best is None:
            raise self._undefined()
        return best

    @np.errstate(all="ignore")
    def sample(self, current: FormulaFit, gen: int) -> Neighborhood:
        fitter, form, rng, best = self._fitter, current.form, self._rng(gen), current
        curved, tried = form.curved, list[FormulaFit]()
        # Constants that stand together, as a peak's place and width do, are drawn together.
        runs = [
            np.roll(curved, rng.integers(len(curved)))[:n] for n in (1, 2, 3) if n < len(curved)
        ]
        grouped = {form.owners[k] for members in form.members.values() for k in members}
        for redrawn in [None, *runs, *[grouped] * bool(grouped)] if curved else ():
            if fitter.is_exact(best) or self.plan.is_overdue():
                break
            given = () if redrawn is None else (best, set(redrawn))
            tried += (found := fitter.search(form, rng, *given))
            if found and fitter.cost(found[0]) < fitter.cost(best) - LEAST_SAVING:
                best = found[0]
        now = self._measures(current, fitter.rows)
        # A start that ends in the same valley is no gain, whatever its last digits.
        enough = fitter.cost(current) - LEAST_SAVING
        own = [self._measures(x, fitter.rows) if fitter.cost(x) < enough else None for x in tried]
        below = np.nextafter(now["error"], -1)
        errors = [min(each["error"], below) if each else now["error"] for each in own or [None]]
        deviations = [each["deviation"] if each else math.nan for each in own or [None]]
        return Neighborhood(now["error"], now["deviation"], errors, deviations, best)

    def describe(self, current: FormulaFit) -> tuple[tuple[Node, ...], dict[str, Any]]:
        self._latest = current
        return current.form.fitted(current.parameters).scores, self._measures(
            current, self._fitter.rows
        )

    @np.errstate(all="ignore")
    def _measures(self, point: FormulaFit, rows: Rows) -> dict[str, float]:
        loss, formula = self.data.loss, point.form.fitted(point.parameters)
        scores = evaluate(formula.scores, rows.columns)
        deviation = error_deviation(loss, rows.target, scores[0], rows.weights)
        return {"error": loss.measure(rows.target, scores, rows.weights), "deviation": deviation}

    def _candidate(self, formula: Formula, error: float = 0.0) -> Candidate:
        return Candidate(self.state.frame, formula.scores, error, formula, is_plain=True)

    def _admits(self, formula: Formula) -> bool:
        limit = self.configuration.limit
        return limit is None or limit(self._candidate(formula))

    @np.errstate(all="ignore")
    def _polished(self, point: FormulaFit) -> FormulaFit:
        """Tuned to the last digit on many rows, and then on all."""
        data, fitter, form = self.data, self._fitter, point.form
        values, rows = fitter.tidied(fitter.anchored(point)), data.sample(ROWS.table)
        objective = objective_on(rows, data.loss)
        for _ in range(2):
            # A Gram matrix loses half the digits, unless its directions are about orthogonal.
            basis = fitter.basis(form, values)[0]
            point = FormulaFit(form, rows.columns, objective, values, basis)
            point = tune(point, TO_THE_END, TEMPLATES.long_steps * bool(len(basis)))
            values = point.parameters
        misfit = point.misfit
        if rows.size < data.whole.size and self.plan.is_overdue():
            self.state.stop_reason = self.plan.out_of_time(LEFT_ON_SAMPLE)
        elif rows.size < data.whole.size:
            whole = AllRowsFit.of(point, data, partial(_linearised, form.by_all), 1.0, math.inf)
            whole = tune(whole, FROM_AFAR._replace(first=0.0), _PASSES * bool(len(basis)))
            point, misfit = whole.sample, whole.misfit
        if misfit == math.inf:
            raise self._undefined()
        return point

    def _find(self, rules: list[list[Rule]], callbacks: Sequence[Rule], owner: Any) -> None:
        try:
            run_climb(replace(self.plan, reserve=TIME.refitting), callbacks, owner, self, rules[0])
            self.state.stop_reason = str(self.climb.stop_reason)
        finally:  # after an interrupt too, or the form would be lost
            if self._latest is not None:
                self._finish(self._latest)
        if (limit := self.configuration.limit) and not limit(self.state.front[0]):
            raise ValueError(
                f"The fitted template does not have {limit}. Raise the limit, or leave it out."
            )

    def _finish(self, point: FormulaFit) -> None:
        state, form, point = self.state, point.form, self._polished(point)
        for name, value in zip(form.names, point.parameters.tolist(), strict=True):
            if value and not 1 / _AT_LIMIT < abs(value) < _AT_LIMIT:
                raise ValueError(
                    f"The constant {name!r} has come to {value:.3g}, near the limit of floating "
                    "point, where the fit cannot be trusted. Shift the origin of a column that "
                    "lies far from zero, as in exp(k*(year - 2000)), or use other units."
                )
        error = self._measures(point, self.data.pool)["error"]
        state.front = [self._candidate(form.fitted(point.parameters), error)]
        state.uncertainties = uncertainties(self.noise, state)
        covariance = state.uncertainties[0].covariance
        if names := [form.names[k] for k in (covariance.confounded if covariance else ())]:
            *others, last = map(repr, names)
            what = f"tell {', '.join(others)} and {last} apart" if others else f"determine {last}"
            warnings.warn(
                f"The data cannot {what}: other values would fit as well. Put a number in the "
                "place of a constant, or leave one out.",
                stacklevel=2,
            )
