"""The search for a template's constants, as a climb whose neighbours are other starts."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..._climb.neighborhood import Neighborhood, error_deviation
from ..._climb.stopping import Rule
from ..._core.graph import Node
from ..._core.primitives import Array
from ..._data.rows import Rows
from ..._data.training import Problem
from ..._engine.evaluation import evaluate
from ..._fit.tuner import tune
from ..._select.criterion import Candidate
from ..._select.uncertainty import Names, uncertainties
from ..choosing import Brief
from ..running import LEFT_ON_SAMPLE, Plan, Search, run_climb
from .filling import Filler
from .points import Ground, Point
from .reading import Template
from .starts import Fitter
from .template_form import Form, labels_of
from .template_settings import TEMPLATES

_LARGEST = 1e100  # the target is not rescaled, and its squares must keep their digits
_UNDEFINED = (
    "The template is undefined or overflows on some training rows, whatever its constants. Check "
    "its logarithms, roots and divisions, and that no input is near 1e150 in size{}."
)


class TooFewRowsError(ValueError):
    """A template has more unknowns than there are rows."""


class TemplateSearch(Search):
    """It is also its one climb's method. It is quick, so it never goes on from an earlier fit."""

    n_formulas = 1

    def __init__(self, problem: Problem, plan: Plan, brief: Brief, template: Template) -> None:
        columns, loss = problem.table.columns, problem.loss
        super().__init__(problem, 1, replace(plan, earlier=None), problem.frame.unscaled())
        self.state.fingerprint += " template"  # no other search can go on from this one
        self.brief, self.climb = brief, self.state.climbs[0]
        self._latest: Point | None = None
        places = {each.column for each in template.unknowns if each.column is not None}
        labels = {at: labels_of(columns[at], at, problem.whole) for at in places}
        self._bare = Form(template.shape, template.unknowns, labels, len(columns), loss)
        if (count := len(self._bare.names)) > problem.whole.size:
            raise TooFewRowsError(
                f"The template has {count} unknowns ({', '.join(self._bare.names)}), but there "
                f"are only {problem.whole.size} row(s)."
            )
        if (size := np.abs(problem.target).max()) and not 1 / _LARGEST < size < _LARGEST:
            raise ValueError(
                f"The target's size, {size:g}, is past a template's limits of {1 / _LARGEST:g} and "
                f"{_LARGEST:g}. Use another unit."
            )
        rows = problem.sample(max(TEMPLATES.tuned_rows, TEMPLATES.rows_per_constant * count))
        rows = rows.take(
            self._rng(0).permutation(rows.size), problem.whole.size / rows.weights.sum()
        )
        self._fitter = Fitter(rows, loss, plan.sample_size)
        template.warn()

    def _rng(self, gen: int) -> np.random.Generator:
        return np.random.default_rng([self.state.seed, gen])

    def patience(self, place: int) -> int:
        return int(np.clip(len(self._bare.curved), *TEMPLATES.patience))

    def _undefined(self) -> ValueError:
        linked = f", and that it can be positive, as the {self.problem.loss.name} loss needs"
        return ValueError(_UNDEFINED.format(linked * self._bare.is_linked))

    @np.errstate(all="ignore")
    def first(self) -> Point:
        bare, brief, fitter, rng = self._bare, self.brief, self._fitter, self._rng(0)
        if any(unknown.arguments for unknown in bare.unknowns):
            given = brief.functions, brief.settings, self._admits, self.plan.is_overdue
            best = Filler(bare, fitter, *given).fill(rng)
        else:
            tries = (point for _ in range(self.patience(0)) for point in fitter.search(bare, rng))
            best = next(tries, None)
        if best is None:
            raise self._undefined()
        return best

    @np.errstate(all="ignore")
    def sample(self, current: Point, gen: int) -> Neighborhood:
        fitter, form, rng, best = self._fitter, current.form, self._rng(gen), current
        curved, tried = form.curved, list[Point]()
        # Constants that stand together, as a peak's place and width do, are drawn together.
        runs = [
            np.roll(curved, rng.integers(len(curved)))[:n]
            for n in TEMPLATES.runs
            if n < len(curved)
        ]
        grouped = {form.owners[k] for members in form.members.values() for k in members}
        for redrawn in [None, *runs, *[grouped] * bool(grouped)] if curved else ():
            if fitter.is_exact(best) or self.plan.is_overdue():
                break
            given = () if redrawn is None else (best, set(redrawn))
            tried += (found := fitter.search(form, rng, *given))
            if found and fitter.cost(found[0]) < fitter.cost(best) - TEMPLATES.least_saving:
                best = found[0]
        now = self._measures(current, fitter.rows)
        # A start that ends in the same valley is no gain, whatever its last digits.
        enough = fitter.cost(current) - TEMPLATES.least_saving
        own = [self._measures(x, fitter.rows) if fitter.cost(x) < enough else None for x in tried]
        below = np.nextafter(now["error"], -1)
        errors = [min(each["error"], below) if each else now["error"] for each in own or [None]]
        deviations = [each["deviation"] if each else math.nan for each in own or [None]]
        return Neighborhood(now["error"], now["deviation"], errors, deviations, best)

    def describe(self, current: Point) -> tuple[tuple[Node, ...], dict[str, Any]]:
        self._latest = current
        return (current.form.node(current.values),), self._measures(current, self._fitter.rows)

    @np.errstate(all="ignore")
    def _measures(self, point: Point, rows: Rows) -> dict[str, float]:
        loss, scores = self.problem.loss, evaluate([point.form.node(point.values)], rows.columns)
        deviation = error_deviation(loss, rows.target, scores[0], rows.weights)
        return {"error": loss.measure(rows.target, scores, rows.weights), "deviation": deviation}

    def _admits(self, score: Node) -> bool:
        limit = self.brief.limit
        return limit is None or limit(Candidate("template", self.state.frame, (score,), 0.0))

    @np.errstate(all="ignore")
    def _settled(self, point: Point) -> Array:
        """Tuned to the last digit on many rows, and then on all."""
        problem, fitter, form = self.problem, self._fitter, point.form
        values = fitter.tidied(fitter.anchored(point))
        rows = problem.sample(TEMPLATES.polished_rows)
        stages = [
            (Ground.of(rows, problem.loss), TEMPLATES.last_schedule, TEMPLATES.last_steps)
        ] * 2
        if rows.size < problem.whole.size and self.plan.is_overdue():
            self.state.stop_reason = self.plan.out_of_time(LEFT_ON_SAMPLE)
        elif rows.size < problem.whole.size:
            whole = Ground.of(rows, problem.loss, problem.whole)
            stages.append((whole, TEMPLATES.pass_schedule, TEMPLATES.passes))
        for ground, schedule, steps in stages:
            # A Gram matrix loses half the digits, unless its directions are about orthogonal.
            point = Point(form, ground, values, basis := fitter.basis(form, values)[0])
            if point.misfit == math.inf:
                raise self._undefined()
            values = tune(point, schedule, steps).values if len(basis) else values
        return values

    def _find(self, rules: list[list[Rule]], callbacks: Sequence[Rule], owner: Any) -> None:
        try:
            run_climb(
                replace(self.plan, reserve=TEMPLATES.reserve), callbacks, owner, self, rules[0]
            )
            self.state.stop_reason = str(self.climb.stop_reason)
        finally:  # after an interrupt too, or the form would be lost
            if self._latest is not None:
                self._finish(self._latest)
        if not self._admits(self.state.front[0].scores[0]):
            raise ValueError(
                f"The fitted template does not have {self.brief.limit}. Raise the limit, or "
                "leave it out."
            )

    def _finish(self, point: Point) -> None:
        state, form = self.state, point.form
        point = Point(form, point.ground, self._settled(point))
        error = self._measures(point, self.problem.pool)["error"]
        state.front = [Candidate("template", state.frame, (form.node(point.values),), error)]
        state.uncertainties = uncertainties(self.problem, state, Names(form.names, form.places))
        covariance = state.uncertainties[0].covariance
        if names := [form.names[k] for k in (covariance.confounded if covariance else ())]:
            *others, last = map(repr, names)
            what = f"tell {', '.join(others)} and {last} apart" if others else f"determine {last}"
            warnings.warn(
                f"The data cannot {what}: other values would fit as well. Put a number in the "
                "place of a constant, or leave one out.",
                stacklevel=2,
            )
