"""Settle a formula that was found on samples: mend what it misses, and refit it on all rows."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..._core.graph import Node, addends, constant, linear_sum, product_of, used_inputs
from ..._core.lazy import lazy
from ..._core.primitives import Array
from ..._data.frame import Frame
from ..._data.rows import Rows
from ..._data.training import Problem
from ..._engine.evaluation import evaluate
from ..._fit.all_rows import sums_over_all_rows
from ..._fit.objective import Objective, SoftmaxObjective
from ..._fit.tuner import tune
from ..._settings import Settings
from .grid import Grid
from .ground import Ground
from .patch_fit import PatchFit, Quilt
from .screening import Prices, scout


def _objective(frame: Frame, rows: Rows, scores: Array) -> Objective:
    """For what is added to these scores, in the units of the climbs."""
    given = frame.loss, frame.climbed(rows.target), rows.weights
    if len(scores) > 1:
        return SoftmaxObjective(*given, scores)
    return Objective(*given, frame.climbed(scores[0]))


@np.errstate(all="ignore")
def _misses(frame: Frame, scores: Sequence[Node], unit: float, rows: Rows) -> Array:
    """Each row's deviance, in that unit."""
    objective = _objective(frame, rows, evaluate(scores, rows.columns))
    return objective.deviances(np.zeros(rows.size)) / unit


class _OnAllRows(PatchFit):
    """Its deviance and gradient are sums over all rows. A sample's curvature is near enough."""

    def __init__(self, quilt: Quilt, steps: Array, sums: Callable[[Array], tuple[float, Array]]):
        super().__init__(quilt, steps)
        self._sums = sums
        self.total, self._slopes = sums(self.steps)
        self.misfit = float(np.fmin(self.objective.deviance(self.total) + self.prior, np.inf))

    def moved(self, step: Array) -> "_OnAllRows":
        return _OnAllRows(self.quilt, self.steps + step, self._sums)

    @lazy
    def gradient(self) -> Array:
        return self._slopes / self.quadratic.dispersion - self.quilt.precisions * self.steps


def _shrunk(start: PatchFit, end: PatchFit) -> Array:
    """The steps, after as much of the change as chance does not explain: James and Stein's rule."""
    variances = start.view.posterior(start.steps[0]).variances
    freedom = len(start.steps) * float((1 - start.quilt.precisions * variances).sum())
    saving = start.misfit - end.misfit
    return (
        start.steps + (1 - freedom / saving) * (end.steps - start.steps)
        if saving > freedom
        else start.steps
    )


@dataclass(frozen=True)
class Settler:
    """New patches may read the columns in `places`. The `deadline` is a `time.time()`."""

    problem: Problem
    observations: float  # in its table
    places: list[int]
    seed: int
    deadline: float
    settings: Settings

    def is_late(self) -> bool:
        return time.time() > self.deadline

    @lazy
    def _unit_weight(self) -> float:
        """That of one observation."""
        problem = self.problem
        count = problem.whole.size * min(self.observations / problem.rows.size, 1.0)
        return problem.total_weight / count

    def _ground(self, scores: Sequence[Node]) -> Ground:
        """On a sample in which a row is the likelier the worse it is fitted."""
        problem, frame, size = self.problem, self.problem.frame, self.settings.mending_rows
        pool = problem.sample(size)
        unit = float(np.average(_misses(frame, scores, 1.0, pool), weights=pool.weights))
        urgency = partial(_misses, frame, scores, unit + 1e-300)
        size = self.settings.held_rows(size, len(frame.columns))
        rows = problem.sampler.draw(problem.whole, size, self.seed, urgency)
        offsets = frame.climbed(evaluate(scores, rows.columns))
        weights, copies = rows.weights / self._unit_weight, np.ones(rows.size)
        rows = Rows(rows.columns, frame.climbed(rows.target), weights, copies)
        return Ground(rows, frame.loss, offsets, problem.trends, self.settings)

    def _mended(self, ground: Ground) -> PatchFit:
        """With the patches that pay beyond any doubt."""
        patches, rng = self.settings.patches, np.random.default_rng(self.seed)
        grid = Grid(ground, {at: self.problem.frame.columns[at] for at in self.places}, rng)
        fit, prices = PatchFit.bare(ground).tuned(), Prices(*patches.mending_prices)
        for _ in range(patches.mending_generations):
            grown = scout(fit, grid, prices, patches.mending_levers, rng).grown
            if grown is None or self.is_late():
                break
            fit = grown
        return fit

    @np.errstate(all="ignore")
    def settled(self, scores: Sequence[Node], loose: Iterable[Node]) -> tuple[list[Node], int]:
        """The scores with their `loose` terms' steps refitted, and how many patches they gained."""
        ground, frame = self._ground(scores), self.problem.frame
        if self.is_late():
            return list(scores), 0
        mended, sums = self._mended(ground), [addends(score) for score in scores]
        new = [product_of(product) for product in mended.quilt.products]
        old = [term for term in dict.fromkeys(loose) if used_inputs([term])]
        if self.is_late():
            return list(scores), 0
        values, sizes = self._values(ground, old)
        limits = self._limits(old, sums[0], sizes / frame.scale)
        patches, terms = self.settings.patches, new + old
        quilt = mended.quilt
        quilt = Quilt(ground, [(term,) for term in old], quilt, values) if old else quilt
        quilt.precisions[1 : len(new)] = patches.mending_precision
        quilt.precisions[len(new) :], quilt.limits[len(new) :] = patches.settling_precision, limits
        sizes = np.append(np.ones(len(new)), sizes)
        summed = sums_over_all_rows(
            self.problem, partial(_objective, frame), scores, terms, self.deadline
        )

        def on_all_rows(steps: Array) -> tuple[float, Array]:
            total, gradient = summed(steps / sizes)
            return total / self._unit_weight, gradient / (sizes * self._unit_weight)

        start = _OnAllRows(quilt, np.pad(mended.steps, [(0, 0), (0, len(old))]), on_all_rows)
        steps = _shrunk(start, tune(start, patches.schedule, patches.settling_steps))
        steps = steps * (frame.scale / sizes)
        for own, changes in zip(sums, steps.tolist(), strict=True):
            for term, change in zip(terms, changes, strict=True):
                before = own.get(term, 0.0)
                # At its limit a step must be 0, and not a rounding error of either sign.
                is_spent = abs(before + change) < 1e-12 * abs(before)
                own[term] = 0.0 if is_spent else before + change
        kept = [{term: step for term, step in own.items() if step} for own in sums]
        return [linear_sum([*x.values()], [*x]) if x else constant(0.0) for x in kept], len(new) - 1

    def _values(self, ground: Ground, terms: list[Node]) -> tuple[Any, Array]:
        """The terms' values in float32, each divided by its size, and those sizes."""
        values, sizes = np.empty((len(terms), ground.rows.size), np.float32), np.empty(len(terms))
        for at in range(0, len(terms), 64):
            some = evaluate(terms[at : at + 64], ground.rows.columns)
            sizes[at : at + 64] = np.abs(some).max(axis=1) + 1e-300
            values[at : at + 64] = some / sizes[at : at + 64, None]
        return values, sizes

    def _limits(self, terms: list[Node], steps: dict[Node, float], sizes: Array) -> Array:
        """A term that reads a column with a trend may shrink to nothing, but not change sign."""
        limits = np.tile([-np.inf, np.inf], (len(terms), 1))
        for place, term in enumerate(terms if self.problem.trends else ()):
            if not self.problem.trends.keys().isdisjoint(used_inputs([term])):
                step = steps.get(term, 0.0) * sizes[place]
                limits[place] = -np.inf if step < 0 else -step, np.inf if step > 0 else -step
        return limits
