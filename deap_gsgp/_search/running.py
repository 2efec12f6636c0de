"""A search: from training data to the state of a fit, by running its climbs."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs, wrap_non_picklable_objects

from .._climb.loop import Climb, advance
from .._climb.neighborhood import Neighborhood
from .._climb.stopping import Rule, TimeLimit
from .._core.graph import Node, constant
from .._core.lazy import lazy
from .._data.frame import Frame
from .._data.rows import Rows
from .._data.training import TrainingData
from .._engine.evaluation import evaluate
from .._fit.noise_model import NoiseModel
from .._gsgp.methods import OneFormula
from .._gsgp.pruning import prune
from .._select.candidate import Candidate
from .._select.state import INTERRUPTED, FitState
from .fingerprint import fingerprint_of

_LAST_START = 0.7  # the share of `max_time` after which a further climb would not end
_HURRIED = 0.2  # the share of it after which a search begins to leave steps out
LEFT_ON_SAMPLE = "left the model fitted to a sample of the rows"


class WarmStartError(ValueError):
    """The earlier fit cannot go on with what it is given now."""


@dataclass(frozen=True)
class MaxTime(TimeLimit):
    __name__ = "max_time"
    reserve: float = 0.0

    def __call__(self, neighborhood: Neighborhood) -> bool:
        return neighborhood.elapsed >= self.seconds * (1 - self.reserve)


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
    #: The share of `max_time` that the climbs leave for what follows them.
    reserve: float = 0.0

    def has_spent(self, share: float) -> bool:
        """Whether that share of `max_time` has passed."""
        return self.max_time is not None and time.time() > self.started + share * self.max_time

    @property
    def deadline(self) -> float:
        return self.started + (math.inf if self.max_time is None else self.max_time)

    def is_overdue(self) -> bool:
        return self.has_spent(1.0)

    def out_of_time(self, outcome: str) -> str:
        """The stop reason of a fit that `max_time` has cut short."""
        return f"max_time: the time limit of {self.max_time:g} s {outcome}"

    def is_done(self, climb: Climb) -> bool:
        return climb.stopped_by is not None or climb.gen >= self.max_iter


class Search:
    """Making one changes nothing, and `run` then advances `state`.

    A subclass supplies the `_method` of each of its climbs.
    """

    def __init__(
        self, data: TrainingData, n_climbs: int, plan: Plan, frame: Frame | None = None
    ) -> None:
        self.data, self.plan = data, plan
        fingerprint, climbs = fingerprint_of(data), [Climb() for _ in range(n_climbs)]
        self.state = FitState(frame or data.frame, plan.seed, fingerprint, climbs)
        if (earlier := plan.earlier) is None:
            return
        losses = {(x.loss.name, x.loss.level) for x in (earlier.frame, data.frame)}
        if earlier.fingerprint != fingerprint or len(losses) > 1:
            raise WarmStartError(
                "warm_start needs the same data, weights, loss, constraints and scaling that the "
                "fit began with, but these differ. Set warm_start=False to fit afresh."
            )
        if earlier.gen > plan.max_iter:
            raise WarmStartError(
                f"Under warm_start max_iter is the total, but {plan.max_iter} is below the "
                f"{earlier.gen} generations already run."
            )
        self.state = earlier.reopened(self.state.frame)

    @lazy
    def noise(self) -> NoiseModel:
        return NoiseModel(self.data)

    def run(self, rules: list[list[Rule]], callbacks: Sequence[Rule], owner: Any) -> None:
        """Each climb has its own rules. A checkpoint saves `owner`."""
        self._find(rules, callbacks, owner)
        self.state.front = self.state.candidates
        paused = any(x.records and not self.plan.is_done(x) for x in self.state.climbs)
        if paused or self.plan.has_spent(_HURRIED):
            self._keep_the_better()
        if given := self.data.given:  # the errors that a user sees are of the real targets
            self.state.front = [
                replace(x, error=self._error(x.scores, given.pool)) for x in self.state.front
            ]

    def salvage(self) -> bool:
        """Make a model of a run that was cut short, and say whether it is worth having."""
        state, earlier, (_, target, weights, *_) = self.state, self.plan.earlier, self.data.rows
        if state.n_records <= (earlier.n_records if earlier else 0):
            return False
        if not state.front:
            self._choose_early()
        if not state.front:
            return False
        state.stop_reason = INTERRUPTED
        self._keep_the_better()
        levels = [*map(constant, self.data.loss.best_constants(target, weights))]
        return self._error(state.front[state.chosen].scores) < (1 - 1e-9) * self._error(levels)

    @np.errstate(all="ignore")
    def _error(self, scores: Sequence[Node], rows: Rows | None = None) -> float:
        columns, target, weights, *_ = rows or self.data.rows
        values = evaluate(self.state.frame.all_scores(scores), np.asarray(columns, float))
        return self.data.loss.measure(target, values, weights)

    def _keep_the_better(self) -> None:
        """A warm start that is cut short keeps its progress, but no worse model than it had."""
        state, earlier = self.state, self.plan.earlier
        if earlier is None or not self._admits_earlier(had := earlier.candidates[earlier.chosen]):
            return
        if self._error(had.scores) < self._error(state.front[state.chosen].scores):
            state.front, state.chosen = list(earlier.candidates), earlier.chosen
            state.uncertainties = earlier.uncertainties

    def _admits_earlier(self, model: Candidate) -> bool:
        """Whether it is of the kind that is asked for now."""
        return True

    def _choose_early(self) -> None:
        """Make a front of what there is, if that can be done."""

    def _method(self, place: int) -> Any:
        raise NotImplementedError

    def patience(self, place: int) -> int | None:
        """After how many generations without a gain this climb has most likely ended, if known."""
        return None

    def _waves(self) -> Iterator[list[int]]:
        """The climbs to run. Each list is asked for once those before it have ended."""
        yield list(range(len(self.state.climbs)))

    def _find(self, rules: list[list[Rule]], callbacks: Sequence[Rule], owner: Any) -> None:
        state, plan, target = self.state, self.plan, self.data.target
        if target.min() == target.max():
            if not state.members:
                state.climbs[0].begin(method := self._method(0), method.constant(), 0)
            state.stop_reason = "constant target: there is nothing to climb"
            return
        # Callbacks keep the climbs in this thread.
        is_parallel = not callbacks and effective_n_jobs(plan.n_jobs) > 1
        for wave in self._waves():
            if is_parallel and len(wave) > 1:
                state.counted = max(state.counted, wave[-1] + 1)
                for place, outcome in zip(wave, _run_together(self, wave, rules), strict=True):
                    state.climbs[place], rules[place] = outcome
            else:
                self._run_in_turn(wave, rules, callbacks, owner)
            if not all(plan.is_done(state.climbs[place]) for place in wave):
                break
        else:
            wave = []
        paused = [climb for climb in state.climbs if climb.records and not plan.is_done(climb)]
        last = paused[0] if paused else max(state.members, key=lambda climb: climb.gen)
        state.stop_reason = str(last.stop_reason)
        if wave and not paused and plan.max_time is not None:
            state.stop_reason = plan.out_of_time("left no room for more climbs")

    def _run_in_turn(
        self, wave: list[int], rules: list[list[Rule]], callbacks: Sequence[Rule], owner: Any
    ) -> None:
        for place in wave:
            if place and not self.state.climbs[place].records and self.plan.has_spent(_LAST_START):
                break
            run_climb(self.plan, callbacks, owner, self._method(place), rules[place])
            if not self.plan.is_done(self.state.climbs[place]):
                break  # paused; a climb just begun would only dilute the finished ones
            self.state.counted = max(self.state.counted, place + 1)


class OneClimb(Search):
    """`method` takes the frame, the key of the climb's randomness, and the climb."""

    def __init__(
        self, data: TrainingData, method: Callable[..., OneFormula], plan: Plan, prunes: bool
    ) -> None:
        super().__init__(data, 1, plan)
        self._kind, self._prunes = method, prunes

    def _admits_earlier(self, model: Candidate) -> bool:
        return not (model.is_average and self._prunes)

    def _choose_early(self) -> None:
        self.state.front = self.state.candidates

    def _method(self, place: int) -> OneFormula:
        return self._kind(self.state.frame, (self.state.seed, place), self.state.climbs[place])

    def _find(self, rules: list[list[Rule]], callbacks: Sequence[Rule], owner: Any) -> None:
        super()._find(rules, callbacks, owner)
        if self._prunes:
            frame, method = self.state.frame, self._method(0)
            nodes, measures = method.describe(method.pruned(prune))
            scores = frame.raw_scores(nodes)
            self.state.front = [Candidate(frame, scores, measures["error"])]


def _run_together(search: Search, wave: list[int], rules: list[list[Rule]]) -> Any:
    """Each climb and its rules, which another joblib backend than threads hands back as copies."""
    ended, busy, plan = list[bool](), list[bool](), search.plan

    def climb(place: int, own: list[Rule]) -> tuple[Climb, list[Rule]]:
        busy.append(True)
        try:
            if not ended:
                run_climb(plan, [lambda _: bool(ended)], None, search._method(place), own)
        finally:
            busy.pop()
        return search.state.climbs[place], own

    try:
        task = delayed(wrap_non_picklable_objects(climb))  # multiprocessing takes no closure
        return Parallel(plan.n_jobs, prefer="threads")(task(at, rules[at]) for at in wave)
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
        climb.begin(method, current, plan.sample_size * method.n_formulas)
    if not climb.records[-1]["error"] < math.inf:
        raise ValueError(
            "The training errors overflow, so no model can be ranked: the inputs or the target "
            "are too large. Rescale them, or use standardize=True."
        )
    limit = ("max_iter", plan.max_iter)
    timed: list[Rule] = (
        rules if plan.max_time is None else [*rules, MaxTime(plan.max_time, plan.reserve)]
    )
    advance(climb, current, method, limit, timed, callbacks, lambda _: owner, plan.started)
