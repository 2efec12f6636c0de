"""Find a form's constants: screen many random starts, tune a few briefly, and the best fully."""

import math
from collections.abc import Collection, Iterable
from itertools import islice, permutations
from typing import Any

import numpy as np

from ..._core.primitives import Array
from ..._data.losses import Loss, SquaredError
from ..._data.rows import Rows
from ..._engine.evaluation import evaluate
from ..._fit.covariance import own_root
from ..._fit.formula_fit import ROUNDING, FormulaFit, ProjectedFit, objective_on
from ..._fit.tuner import FROM_AFAR, tune
from ..._settings import TEMPLATES
from .drawing import draw
from .template_form import TemplateForm

TO_THE_END = FROM_AFAR._replace(first=0.0, least_promise=1e-12)
# Errors below this share of the target's size leave nothing to search for.
_EXACT = 1e-10
# A smaller saving, in deviance, is the same valley.
LEAST_SAVING = 0.01
_MOST_VALUES = 3_000_000


class Fitter:
    """Works on a few rows, which are in random order. `effort` is the estimator's `sample_size`."""

    def __init__(self, rows: Rows, loss: Loss, effort: int) -> None:
        self.rows, self.loss, self.effort = rows, loss, effort
        self.objective = objective_on(rows, loss)
        self._exact = self.objective.floor * rows.size * (_EXACT / ROUNDING) ** 2

    def point(self, form: TemplateForm, values: Array) -> FormulaFit:
        is_projected = isinstance(self.loss, SquaredError) and form.is_linear.any()
        return (ProjectedFit if is_projected else FormulaFit)(
            form, self.rows.columns, self.objective, values
        )

    def tuned(self, form: TemplateForm, values: Array, steps: int) -> FormulaFit:
        return tune(self.point(form, values), FROM_AFAR, steps)

    def is_exact(self, point: FormulaFit) -> bool:
        return point.total < self._exact

    def cost(self, point: FormulaFit) -> float:
        """The misfit, with a price for each wave that may be an alias."""
        total = max(point.total, 0.0) + self._exact if point.misfit < math.inf else math.inf
        cost = self.rows.size * math.log(total)
        for angle in point.form.angles if cost < math.inf else ():
            angles = np.unique(angle.at(point.parameters, self.rows.columns)[0])
            if (speed := np.ptp(angles) / (math.pi * max(len(angles) - 1, 1))) > 1:
                cost += TEMPLATES.alias_price * (1 + math.log(speed))
        return cost

    def search(
        self,
        form: TemplateForm,
        rng: Any,
        base: FormulaFit | None = None,
        redrawn: Collection[int] = (),
    ) -> list[FormulaFit]:
        """Tuned points, best first. They start with the values of any `base`, but the `redrawn`."""
        share = 1.0 if base is None else 0.35
        count = math.ceil(TEMPLATES.tuned_share * self.effort * share) + 1
        starts = islice(self._starts(form, rng, base, redrawn), count if form.curved else 2)
        tried = (self.tuned(form, values, TEMPLATES.brief_steps) for values in starts)
        points = sorted((x for x in tried if x.misfit < math.inf), key=self.cost)
        for at, point in enumerate(points[: math.ceil(TEMPLATES.finalists * share)]):
            points[at] = tune(point, FROM_AFAR, TEMPLATES.long_steps)
        return sorted(points, key=self.cost)

    def _starts(
        self, form: TemplateForm, rng: Any, base: FormulaFit | None, redrawn: Collection[int]
    ) -> Iterable[Array]:
        """The most promising first, and no two with nearly the same outputs."""
        if not (size := len(form.names)):
            yield np.empty(0)
            return
        rows = self.rows.take(slice(max(TEMPLATES.rows // 3, TEMPLATES.rows_per_constant * size)))
        count = min(TEMPLATES.draws * self.effort, _MOST_VALUES // (size * rows.size))
        is_kept = np.isin(form.owners, [x for x in form.curved if base and x not in redrawn])
        kept = {form.owners[k]: base.parameters[k] for k in np.flatnonzero(is_kept)} if base else {}
        values = draw(form, self.rows, kept, max(count, 20), rng)
        if base is not None:
            values[is_kept], values[:, 0] = base.parameters[is_kept, None], base.parameters
        outputs, deviances = self._solved(form, values, rows)
        totals = deviances.sum(axis=1)
        order: Any = np.argsort(totals, kind="stable")[: np.isfinite(totals).sum()]
        if form.members and len(order):  # each label takes the values that suit its own rows
            mixed = values[:, 0 if base else order[0]].copy()
            for test, members in zip(
                evaluate([*form.members], rows.columns), form.members.values(), strict=True
            ):
                mixed[members] = values[members, order[(deviances[order] @ test).argmin()]]
            yield mixed
        outputs *= np.sqrt(rows.weights)
        squares = ((outputs - rows.target * np.sqrt(rows.weights)) ** 2).sum(axis=1)
        last = None if base is None else 0
        while True:
            if last is not None:
                distances = ((outputs[order] - outputs[last]) ** 2).sum(axis=1)
                order = order[
                    distances > TEMPLATES.distinct * np.minimum(squares[order], squares[last])
                ]
            if not len(order):
                return
            yield values[:, last := order[0]].copy()

    def _solved(self, form: TemplateForm, values: Array, rows: Rows) -> tuple[Array, Array]:
        """Give each start its linear constants by least squares; its outputs, and deviances."""
        drawn = values[form.is_linear].T
        found = form.by_linear.at(
            np.where(form.is_linear[:, None], 0.0, values)[..., None], rows.columns
        )
        offsets, terms = found[0], found[1:].transpose(1, 0, 2)
        weights = form.precisions(rows, rows.target)
        sizes = np.sqrt(np.einsum("skr,skr,r->sk", terms, terms, weights))
        units = terms / sizes[..., None]
        units[~np.isfinite(units)] = 0.0
        gram = (units * weights) @ units.transpose(0, 2, 1) + 1e-10 * np.eye(drawn.shape[1])
        gradients = units @ ((rows.target - offsets) * weights)[..., None]
        solved = np.nan_to_num(
            np.linalg.solve(gram, gradients)[..., 0] / sizes, posinf=0.0, neginf=0.0
        )

        def measured(steps: Array) -> tuple[Array, Array]:
            outputs = offsets + (steps[:, None] @ terms)[:, 0]
            scores = np.log(outputs) if form.is_linked else outputs
            return outputs, self.loss.deviances(rows.target, scores) * rows.weights

        if form.is_linked:  # least squares may leave a prediction below zero
            is_sound = np.isfinite(measured(solved)[1].sum(axis=1, keepdims=True))
            solved = np.where(is_sound, solved, drawn)
        values[form.is_linear] = solved.T
        return measured(solved)

    def basis(self, form: TemplateForm, values: Array) -> tuple[Array, Any]:
        """Steps that are about orthogonal, and the constants that they hold as only repeats."""
        slopes = form.by_all.at(values, self.rows.columns)[1:] * np.sqrt(self.rows.weights)
        return own_root(slopes)

    def anchored(self, point: FormulaFit) -> FormulaFit:
        """With each constant that only repeats others at 0 or 1, if the fit allows."""
        form = point.form
        for k in np.flatnonzero(is_idle := self.basis(form, point.parameters)[1]):
            for number in (0.0, 1.0) if form.is_linear[k] else (1.0,):  # it may be a divisor
                values = np.where(np.arange(len(is_idle)) == k, number, point.parameters)
                # The linear constants go first, since they may be far out.
                for moving in (form.is_linear & ~is_idle, ~is_idle):
                    trial = FormulaFit(
                        form, self.rows.columns, self.objective, values, np.eye(len(values))[moving]
                    )
                    if moving.any():
                        trial = tune(trial, TO_THE_END, TEMPLATES.long_steps)
                    values = trial.parameters
                if self.cost(trial) < self.cost(point) + LEAST_SAVING:
                    point = trial
                    break
        return point

    def tidied(self, point: FormulaFit) -> Array:
        """Of values that give the same curve, those with positive widths and a phase within ±π."""
        form, columns, values = point.form, self.rows.columns[:, :50], point.parameters
        curve = form.by_linear.at(values, columns)[0]

        def agree(trials: Array) -> Any:
            distances = np.abs(form.by_linear.at(trials.T[..., None], columns)[0] - curve)
            return (distances <= 1e-9 * np.abs(curve).max()).all(axis=1)

        is_phase = agree(values + 2 * np.pi * np.eye(len(values))) & bool(form.angles)
        is_phase &= ~agree(values + np.eye(len(values)))
        faults = np.where(form.is_linear, 1, 3) * ~is_phase
        ones = [[k] for k in range(len(values))]
        pairs = list(permutations(range(len(values)), 2)) if len(values) <= 16 else []
        while len(values):
            trials = []
            for flipped in (each for each in [*ones, *map(list, pairs)] if values[each[0]] < 0):
                trial, last = values.copy(), np.arange(len(values)) == flipped[-1]
                trial[flipped] *= -1
                trials.append(trial)
                if is_phase[flipped[-1]]:
                    trials += [np.where(last, np.pi + sign * values, trial) for sign in (1, -1)]
            better = np.array([x for x in trials if faults @ (x < 0) < faults @ (values < 0)])
            if not (len(better) and (is_same := agree(better)).any()):
                break
            values = better[is_same.argmax()]
        return np.where(is_phase, values - 2 * np.pi * np.round(values / (2 * np.pi)), values)
