"""A form at some values of its constants, as the tuner sees it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from ..._core.lazy import lazy
from ..._core.primitives import Array
from ..._data.losses import Loss
from ..._data.rows import Blocks, Rows, added
from ..._engine.algebra import cross, mix, times
from ..._fit.linear_view import LinearView
from ..._fit.objective import Objective
from ..._fit.parametric import Parametric
from .template_form import Form

_SLACK = 1e-14
_ROUNDING = 1e-16


@np.errstate(all="ignore")
def _sums(
    score: Parametric, loss: Loss, values: Array, basis: Array | None, rows: Rows, first: int
) -> tuple[float, Array, Array]:
    """The total deviance, the Gram matrix and the gradient."""
    found, objective = score.at(values, rows.columns), Objective(loss, rows.target, rows.weights)
    scales, residuals, *_ = objective.quadratic(found[0], objective.observations)
    residuals[np.isnan(residuals)] = 0.0  # where a rate of 0 is predicted exactly
    directions = found[1:] * scales if basis is None else mix(basis, found[1:] * scales)
    return objective.total(found[0]), cross(directions, directions), times(directions, residuals)


@dataclass(frozen=True)
class Ground:
    """Rows that are `count` observations. `size` is their deviance at a relative error of 1."""

    total: Callable[[Any], Any]
    count: int
    size: float

    @classmethod
    def of(cls, rows: Rows, loss: Loss, whole: Blocks | None = None) -> Self:
        """The rows themselves, or the whole that they are a sample of."""
        levels = np.full(rows.size, 0.0 if loss.keeps_units else np.log(rows.target.max()))
        size = Objective(loss, rows.target, rows.weights).total(levels) or 1.0
        if whole is None:
            return cls(lambda work: work(rows, 0), rows.size, size)
        return cls(lambda work: whole.total(work, added), whole.size, size)

    def misfit(self, total: float, precision: float = _ROUNDING) -> float:
        share = max(total, 0.0) / self.size + precision**2
        return self.count * math.log(share) if share < math.inf else math.inf


class Point:
    """Steps are mixtures of the rows of any `basis`."""

    def __init__(self, form: Form, ground: Ground, values: Array, basis: Array | None = None):
        self.form, self.ground, self.values, self._basis = form, ground, values, basis
        sums = ground.total(partial(_sums, form.by_all, form.loss, values, basis))
        self.total, self.gram, self.gradient = sums
        is_sound = np.isfinite(self.gram).all() and np.isfinite(values).all()
        self.misfit = ground.misfit(self.total) if is_sound else math.inf

    def _view(self, gram: Array, gradient: Array) -> LinearView:
        precision = self.ground.count / (max(self.total, 0.0) + _ROUNDING**2 * self.ground.size)
        return LinearView(gram * precision, gradient * precision, slack=_SLACK)

    @lazy
    def view(self) -> LinearView:
        return self._view(self.gram, self.gradient)

    def moved(self, step: Array) -> "Point":
        step = step if self._basis is None else mix(step[None], self._basis)[0]
        return Point(self.form, self.ground, self.values + step, self._basis)


class Projected(Point):
    """Least squares with the linear constants solved, so that only the others are tuned.

    That is Golub and Pereyra's variable projection, which straightens most curved valleys.
    """

    def __init__(self, form: Form, ground: Ground, values: Array) -> None:
        values, is_linear = np.where(form.is_linear, 0.0, values), form.is_linear
        _, gram, gradient = ground.total(partial(_sums, form.by_linear, form.loss, values, None))
        values[is_linear] = LinearView(gram, gradient, slack=_SLACK).step
        super().__init__(form, ground, values)

    @lazy
    def view(self) -> LinearView:
        is_linear, is_curved = self.form.is_linear, ~self.form.is_linear
        solved, tuned = self.gram[is_linear], self.gram[is_curved]
        linear = LinearView(solved.compress(is_linear, 1), self.gradient[is_linear], slack=_SLACK)
        known, own = linear.whitened(solved.compress(is_curved, 1)), tuned.compress(is_curved, 1)
        gram = own + np.diag(_SLACK * own.diagonal()) - mix(known.T.copy(), known)
        gradient = self.gradient[is_curved] - times(tuned.compress(is_linear, 1), linear.step)
        return self._view(gram, gradient)

    def moved(self, step: Array) -> "Projected":
        values = self.values.copy()
        values[~self.form.is_linear] += step
        return Projected(self.form, self.ground, values)
