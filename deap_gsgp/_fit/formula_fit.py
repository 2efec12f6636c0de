"""A formula with named constants at some values of them, as the tuner sees it."""

from typing import Any

import numpy as np

from .._core.lazy import lazy
from .._core.primitives import Array
from .._data.losses import Loss
from .._data.rows import Rows
from .._engine.algebra import mix, times
from .linear_view import LinearView
from .objective import Objective
from .tuner import Scored

_SLACK = 1e-14
ROUNDING = 1e-16


def objective_on(rows: Rows, loss: Loss) -> Objective:
    """Each row is an observation, and only an error of the size of rounding counts as none."""
    weights = rows.weights / rows.weights.mean()
    levels = np.full(rows.size, 0.0 if loss.keeps_units else np.log(rows.target.max()))
    size = Objective(loss, rows.target, weights).total(levels) / rows.size or 1.0
    return Objective(loss, rows.target, weights, floor=max(ROUNDING**2 * size, 1e-300))


class FormulaFit(Scored):
    """`form.by_all` is a `Parametric` that gives the score and its slopes by all the constants.

    Steps are mixtures of the rows of any `basis`.
    """

    def __init__(
        self,
        form: Any,
        columns: Array,
        objective: Objective,
        values: Array,
        basis: Array | None = None,
    ) -> None:
        self.form, self.columns, self.parameters, self._basis = form, columns, values, basis
        found = form.by_all.at(values, columns)
        self._slopes = found[1:]
        super().__init__(objective, found[0], 0.0 if np.isfinite(values).all() else np.inf)

    def _in_basis(self, rows: Array) -> Array:
        return rows if self._basis is None else mix(self._basis, rows)

    @lazy
    def whole_view(self) -> LinearView:
        scales, residuals, *_ = self.quadratic
        residuals[np.isnan(residuals)] = 0.0  # where a rate of 0 is predicted exactly
        return LinearView.of(self._in_basis(self._slopes * scales), residuals, slack=_SLACK)

    @property
    def view(self) -> LinearView:
        return self.whole_view

    def view_given(self, gradient: Array) -> LinearView:
        return LinearView(self.view.gram, self._in_basis(gradient.T.copy())[:, 0], slack=_SLACK)

    def moved(self, step: Array) -> "FormulaFit":
        values = self.parameters + (
            step if self._basis is None else mix(step[None], self._basis)[0]
        )
        return FormulaFit(self.form, self.columns, self.objective, values, self._basis)


class ProjectedFit(FormulaFit):
    """Least squares with the linear constants solved, so that only the others are tuned.

    That is Golub and Pereyra's variable projection, which straightens most curved valleys. The form
    says in which constants it `is_linear`, and has the slopes `by_linear` ones.
    """

    def __init__(self, form: Any, columns: Array, objective: Objective, values: Array) -> None:
        values, roots = np.where(form.is_linear, 0.0, values), np.sqrt(objective.weights)
        found = form.by_linear.at(values, columns) * roots
        residuals = objective.target * roots - found[0]
        values[form.is_linear] = LinearView.of(found[1:], residuals, slack=_SLACK).step
        super().__init__(form, columns, objective, values)

    @lazy
    def view(self) -> LinearView:  # type: ignore[override]
        is_linear, is_curved, whole = self.form.is_linear, ~self.form.is_linear, self.whole_view
        solved, tuned = whole.gram[is_linear], whole.gram[is_curved]
        linear = LinearView(solved.compress(is_linear, 1), whole.gradient[is_linear], slack=_SLACK)
        known, own = linear.whitened(solved.compress(is_curved, 1)), tuned.compress(is_curved, 1)
        gram = own + np.diag(_SLACK * own.diagonal()) - mix(known.T.copy(), known)
        gradient = whole.gradient[is_curved] - times(tuned.compress(is_linear, 1), linear.step)
        return LinearView(gram, gradient, slack=_SLACK)

    def moved(self, step: Array) -> "ProjectedFit":
        values = self.parameters.copy()
        values[~self.form.is_linear] += step
        return ProjectedFit(self.form, self.columns, self.objective, values)
