"""Refit a plain formula's steps on all the rows, where its terms were chosen on a sample."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ..._core.graph import constant, product_of
from ..._core.primitives import Array
from ..._data.rows import Rows
from ..._data.training import Problem
from ..._fit.all_rows import sums_over_all_rows
from ..._fit.linear_view import LinearView
from ..._fit.objective import Objective
from ..._fit.tuner import tune
from .plain_fit import PlainFit
from .rounding import with_round_steps


def _objective_on(blank: Objective, unit: float, rows: Rows, scores: Array) -> Objective:
    target = rows.target / unit if unit != 1 else rows.target
    return replace(blank, target=target, weights=rows.weights)


class _Steps:
    """A point for the tuner. The sample's curvature serves, scaled to all the rows."""

    def __init__(
        self,
        fit: PlainFit,
        steps: Array,
        sums: Callable[[Array], tuple[float, Array]],
        ratio: float,
    ):
        structure, count = fit.structure, len(steps)
        self.steps = steps.clip(structure.low[:count], structure.high[:count])
        self._given = fit, sums, ratio
        total, gradients = sums(structure.is_owner * self.steps)
        self.misfit = float(np.fmin(ratio * fit.objective.deviance(total), np.inf))
        gradient = (structure.is_owner * gradients).sum(axis=0) / fit.quadratic.dispersion
        # The prior only keeps terms from cancelling, and so grows with the rows too.
        priors = fit.linear.precisions
        self.misfit += ratio * float(priors @ self.steps**2)
        self.view = LinearView(
            ratio * fit.linear.gram, ratio * (gradient - priors * self.steps), ratio * priors
        )

    def moved(self, step: Array) -> "_Steps":
        fit, sums, ratio = self._given
        return _Steps(fit, self.steps + step, sums, ratio)


def on_all_rows(fit: PlainFit, problem: Problem, deadline: float) -> PlainFit:
    """With the steps refitted, and rounded to the digits that so many rows support."""
    rows, formula = fit.rows, fit.structure.formula
    fit = PlainFit.of(fit.formula, rows)
    terms = [
        product_of([*map(rows.wording.factor_node, term.factors)]) for term in fit.formula.terms
    ]
    blank = replace(rows.objectives[formula.link], target=np.empty(0), weights=np.empty(0))
    zeros = [constant(0.0)] * rows.n_scores
    summed = sums_over_all_rows(
        problem, partial(_objective_on, blank, rows.unit), zeros, terms, deadline
    )
    # The sums are brought to the scale of the sample's own.
    shrink, ratio = rows.observations / problem.total_weight, problem.whole.size / rows.n_rows

    def sums(steps: Array) -> tuple[float, Array]:
        total, gradients = summed(steps)
        return shrink * total, shrink * gradients

    best = tune(_Steps(fit, fit.steps, sums, ratio), rows.plain.schedule, rows.plain.final_steps)
    if not best.misfit < np.inf:
        return fit
    slack = max(rows.plain.rounding_slack, rows.plain.rounding_share * rows.stake * ratio)
    return with_round_steps(fit, best.view.posterior(best.steps), slack)
