"""A search: from training data to the state of a fit, by running its climbs."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs

from .._climb.loop import Climb, advance
from .._climb.stopping import Rule, TimeLimit
from .._data.frame import Frame
from .methods import FormulaPerClass, OneFormula, Recipe
from .problem import Problem
from .state import INTERRUPTED, FitState


class WarmStartError(ValueError):
    """The earlier fit cannot go on with what it is given now."""


class MaxTime(TimeLimit):
    __name__ = "max_time"


@dataclass(frozen=True)
class Plan:
    """`started` is a `time.time()`, and `earlier` the fit to go on from."""

    max_iter: int
    sample_size: int
    max_time: float | None
    n_jobs: int | None
    seed: int
    started: float
    earlier: FitState | None

    def is_done(self, climb: Climb) -> bool:
        return climb.stopped_by is not None or climb.gen >= self.max_iter


class Search:
    """Making one changes nothing, and `run` then advances `state`.

    There is a climb for each recipe, or with none, one climb by a subclass's own `_methods`.
    """

    def __init__(
        self, problem: Problem, recipes: Sequence[Recipe], plan: Plan, frame: Frame | None = None
    ) -> None:
        self.problem, self.recipes, self.plan = problem, recipes, plan
        fingerprint, climbs = problem.fingerprint, [Climb() for _ in range(max(len(recipes), 1))]
        self.state = plan.earlier or FitState(
            frame or problem.frame, plan.seed, fingerprint, climbs
        )
        is_same_loss = self.state.frame.loss.name == problem.frame.loss.name
        if self.state.fingerprint != fingerprint or not is_same_loss:
            raise WarmStartError(
                "warm_start needs the same data, weights, loss and scaling that the fit began "
                "with, but these differ. Set warm_start=False to fit afresh."
            )
        if self.state.gen > plan.max_iter:
            raise WarmStartError(
                f"Under warm_start max_iter is the total, but {plan.max_iter} is below the "
                f"{self.state.gen} generations already run."
            )

    def run(self, rules: list[list[Rule]], callbacks: Sequence[Rule], owner: Any) -> None:
        """Each climb has its own rules. A checkpoint saves `owner`."""
        self.state.front, self.state.chosen, self.state.stop_reason = [], 0, INTERRUPTED
        self._find(rules, callbacks, owner)
        self.state.front = self.state.candidates

    def _methods(self) -> list[Any]:
        state, kind = self.state, OneFormula if len(self.problem.spaces) == 1 else FormulaPerClass
        return [
            kind(recipe, state.frame, (state.seed, place), climb)
            for place, (recipe, climb) in enumerate(zip(self.recipes, state.climbs, strict=True))
        ]

    def _find(self, rules: list[list[Rule]], callbacks: Sequence[Rule], owner: Any) -> None:
        state, plan, target, methods = self.state, self.plan, self.problem.target, self._methods()
        if target.min() == target.max():
            if not state.members:
                state.climbs[0].begin(methods[0], methods[0].constant(), 0)
            state.stop_reason = "constant target: there is nothing to climb"
            return
        # Callbacks keep the climbs in this thread.
        if len(methods) > 1 and not callbacks and effective_n_jobs(plan.n_jobs) > 1:
            state.counted = len(methods)
            state.climbs[:], rules[:] = zip(*_run_together(plan, methods, rules), strict=True)
        else:
            for place, method in enumerate(methods):
                run_climb(plan, callbacks, owner, method, rules[place])
                if not plan.is_done(method.climb):
                    break  # paused; a climb just begun would only dilute the finished ones
                state.counted = max(state.counted, place + 1)
        paused = [climb for climb in state.climbs if climb.records and not plan.is_done(climb)]
        last = paused[0] if paused else max(state.members, key=lambda climb: climb.gen)
        state.stop_reason = str(last.stop_reason)


def _run_together(plan: Plan, methods: list[OneFormula], rules: list[list[Rule]]) -> Any:
    """Each climb and its rules, which another joblib backend than threads hands back as copies."""
    ended, busy = list[bool](), list[bool]()

    def climb(method: OneFormula, own: list[Rule]) -> tuple[Climb, list[Rule]]:
        busy.append(True)
        try:
            if not ended:
                run_climb(plan, [lambda _: bool(ended)], None, method, own)
        finally:
            busy.pop()
        return method.climb, own

    try:
        return Parallel(plan.n_jobs, prefer="threads")(map(delayed(climb), methods, rules))
    finally:  # after an exception joblib lets its threads run on, and they would change the state
        ended.append(True)
        while busy:
            time.sleep(0.01)


def run_climb(
    plan: Plan, callbacks: Sequence[Rule], owner: Any, method: Any, rules: list[Rule]
) -> None:
    climb = method.climb
    if climb.records:
        current = method.resume()
    else:
        current = method.first()
        climb.begin(method, current, plan.sample_size * len(method.spaces))
    if not climb.records[-1]["error"] < math.inf:
        raise ValueError(
            "The training errors overflow, so no model can be ranked: the inputs or the target "
            "are too large. Rescale them, or use standardize=True."
        )
    limit = ("max_iter", plan.max_iter)
    timed: list[Rule] = rules if plan.max_time is None else [*rules, MaxTime(plan.max_time)]
    advance(climb, current, method, limit, timed, callbacks, lambda _: owner, plan.started)
