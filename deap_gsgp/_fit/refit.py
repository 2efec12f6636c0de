"""Refit on all the rows what was fitted on a sample of them.

The deviance and its gradient are sums over all the rows. The sample's curvature is near enough.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._core.graph import Node, in_order
from .._core.lazy import lazy
from .._core.primitives import Array
from .._data.rows import Rows, added
from .._data.training import TrainingData
from .._engine.algebra import cross, mix
from .._engine.evaluation import run
from .._engine.program import Program, for_graph
from .linear_view import LinearView
from .objective import Objective

# From some parameters and columns: a row of outputs for each score, and a row of slopes for each
# parameter. It goes to Dask's workers, so it should hold no table.
Linearised = Callable[[Array, Array], tuple[Array, Array]]
_VALUES_AT_ONCE = 2**19


def linearised_sum(offsets: Sequence[Node], terms: Sequence[Node], n_columns: int) -> Linearised:
    """Each score is its offset plus a mixture of the terms, whose parameters are a row."""
    roots = [*offsets, *terms]
    return partial(_mixed, for_graph(in_order(roots), roots, n_columns))


def _mixed(program: Program, coefficients: Array, columns: Array) -> tuple[Array, Array]:
    offsets, values = np.split(run(program, columns), [len(coefficients)])
    return offsets + mix(coefficients, values), values


@dataclass(frozen=True)
class _Pass:
    """The `objective` is the sample's, without its rows. It sees the target in that `unit`."""

    linearised: Linearised
    objective: Objective
    unit: float
    weight: float
    deadline: float

    @np.errstate(all="ignore")
    def sums(self, parameters: Array, rows: Rows, first: int) -> tuple[float, Any]:
        """The total deviance, and the gradient of minus half of it."""
        gradient: Any = 0.0
        total, length = 0.0, _VALUES_AT_ONCE // (1 + parameters.shape[-1]) + 256
        for start in range(0, rows.size, length):
            if time.time() > self.deadline:
                return np.inf, np.nan
            columns, target, weights = (field[..., start : start + length] for field in rows[:3])
            target = target if self.unit == 1 else target / self.unit
            objective = replace(self.objective, target=target, weights=self.weight * weights)
            outputs, slopes = self.linearised(parameters, columns)
            outputs = outputs if len(outputs) > 1 else outputs[0]
            total += objective.total(outputs)
            scales, residuals, dispersion, _ = objective.quadratic(outputs, objective.observations)
            gradients = np.nan_to_num(
                np.atleast_2d(scales * residuals), posinf=np.inf, neginf=-np.inf
            )
            gradient += cross(gradients, slopes) * dispersion
        return total, gradient


class AllRowsFit:
    """A point for the tuner, as if the sample's observations were spread over all the rows.

    Its `sample` is a `Scored` with `parameters`, `moved` and `view_given(gradient)`.
    """

    def __init__(self, sample: Any, sums: Callable[[Array], tuple[float, Array]]) -> None:
        self.sample, self._sums = sample, sums
        total, self._gradient = sums(sample.parameters)
        self.misfit = float(np.fmin(sample.objective.deviance(total) + sample.prior, np.inf))

    @classmethod
    def of(
        cls, sample: Any, data: TrainingData, linearised: Linearised, unit: float, deadline: float
    ) -> "AllRowsFit":
        """Past the `deadline`, which is a `time.time()`, the misfit is infinite."""
        objective, empty = sample.objective, np.empty(0)
        offset = 0.0 if np.ndim(objective.offset) else objective.offset
        blank = replace(objective, target=empty, weights=empty, offset=offset)
        work = _Pass(linearised, blank, unit, objective.observations / data.total_weight, deadline)

        def sums(parameters: Array) -> tuple[float, Array]:
            if time.time() > deadline:
                return np.inf, empty
            return data.whole.total(partial(work.sums, parameters), added)

        return cls(sample, sums)

    @lazy
    def view(self) -> LinearView:
        return self.sample.view_given(self._gradient / self.sample.quadratic.dispersion)

    def moved(self, step: Array) -> "AllRowsFit":
        return AllRowsFit(self.sample.moved(step), self._sums)
