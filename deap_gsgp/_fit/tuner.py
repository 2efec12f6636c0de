"""The one tuner of constants: damped Gauss-Newton, after Levenberg and Marquardt."""

import math
from typing import NamedTuple, Protocol, Self, TypeVar

from .._core.lazy import lazy
from .._core.primitives import Array
from .linear_view import LinearView
from .objective import Objective, Quadratic


class Point(Protocol):
    """A formula at some values of its constants. `misfit` is a deviance, with any priors."""

    misfit: float

    @property
    def view(self) -> LinearView: ...

    def moved(self, step: Array) -> Self: ...


class Scored:
    """The part of a `Point` that is the same for every formula whose outputs meet a loss."""

    def __init__(self, objective: Objective, outputs: Array, prior: float = 0.0) -> None:
        self.objective, self.outputs, self.prior = objective, outputs, prior
        self.total = objective.total(outputs)
        self.deviance = float(objective.deviance(self.total))
        self.misfit = self.deviance + prior if math.isfinite(self.deviance + prior) else math.inf

    @lazy
    def quadratic(self) -> Quadratic:
        return self.objective.quadratic(self.outputs, self.total)


class Schedule(NamedTuple):
    """How the damping moves, and when tuning ends."""

    #: After a failed step the damping is at least this.
    least: float
    first: float = 0.0
    rise: float = 8.0
    fall: float = 5.0
    #: Whether damping is a share of each constant's curvature, which makes it blind to units.
    is_relative: bool = False
    #: Tuning ends before a step that promises less, or after one that gave less than `least_fall`.
    least_promise: float = 0.0
    least_fall: float = 0.0
    #: What a failed step takes from the count of steps.
    failure_cost: float = 1.0
    #: A long step leaves a curved valley; a second from there, damped at least this much, may
    #: land further down it. 0 takes no second step.
    rebound: float = 0.0


# A smooth climb's constants are all near 1 and have priors, and a rough optimum is enough.
STANDARDISED = Schedule(10.0, least_promise=0.2, least_fall=0.2, failure_cost=0.25)
# A plain formula's have any size, and a few steps tell whether a move pays.
ROUGH = Schedule(1e-4, 0.0, 30.0, 30.0, True, 0.3, least_fall=0.5, failure_cost=0.5)
# The coefficients of many basis functions, under a loss that is only nearly quadratic.
CAUTIOUS = Schedule(0.7, 0.0, 4.0, 5.0, True, 0.3, least_fall=1.0, failure_cost=0.2)
# A law's lie along curved valleys, and may have to be right to the last digit.
EXACTING = Schedule(1e-7, 1e-6, 20.0, 20.0, is_relative=True, least_promise=0.08, rebound=1e-5)
# A template's also start far from their best.
FROM_AFAR = Schedule(1e-5, 1e-2, 10.0, 10.0, True, 1e-4, failure_cost=0.5)

Tuned = TypeVar("Tuned", bound=Point)


def tune(point: Tuned, schedule: Schedule, steps: float) -> Tuned:
    """The best point within so many steps of this one."""
    damping = schedule.first
    while steps > 0 and point.misfit < math.inf:
        step, promise = point.view.damped(damping, schedule.is_relative)
        if promise < schedule.least_promise or math.isnan(promise):
            break
        trial = point.moved(step)
        if schedule.rebound and point.misfit <= trial.misfit < math.inf:
            step = trial.view.damped(max(damping, schedule.rebound), schedule.is_relative)[0]
            trial, steps = trial.moved(step), steps - 1
        if trial.misfit < point.misfit:
            steps = steps - 1 if trial.misfit < point.misfit - schedule.least_fall else 0
            point, damping = trial, damping / schedule.fall
        else:
            steps -= schedule.failure_cost
            damping = max(damping * schedule.rise, schedule.least)
    return point
