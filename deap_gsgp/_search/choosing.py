"""What the default search is with or without a limit on length: laws, climbs, and one choice."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._climb.stopping import Rule
from .._data.training import Problem
from .._select.criterion import Candidate, Limit, count_constants, select
from .._select.idle_labels import without_idle_labels
from .._select.judging import Judge
from .._settings import Settings
from .laws.table_laws import TableLaws
from .running import LEFT_ON_SAMPLE, Search


@dataclass(frozen=True)
class Brief:
    """`start` is the user's formula or None, and `limit` says which candidates may be the model."""

    functions: frozenset[int]
    start: Any
    limit: Limit | None
    max_length: int | None
    settings: Settings


class ChoosingSearch(Search):
    """A subclass sets these, and turns its climbs into candidates."""

    brief: Brief
    laws: TableLaws
    observations: float
    _found: tuple[list[Candidate], Judge] | None = None

    def __init__(self, problem: Problem, *others: Any) -> None:
        if problem.trends and len(problem.frame.offsets) > 1:
            raise ValueError(
                "monotonic_cst needs a regression or two classes: several have no order."
            )
        if problem.trends and self.brief.start is not None:
            raise ValueError(
                "monotonic_cst cannot vouch for the form of start: give only one of them."
            )
        super().__init__(problem, *others)

    def _candidates(self, judge: Judge) -> Iterable[Candidate]:
        raise NotImplementedError

    def _before_climbing(
        self, judge: Judge, has_law: bool, is_late: Callable[[], bool]
    ) -> Iterable[Candidate]:
        """Further candidates that need none of the climbs."""
        return ()

    def _settled(self, model: Candidate, judge: Judge) -> Candidate:
        """The model, after any further work on all the rows."""
        return model

    def _eligible(self, candidates: list[Candidate]) -> list[Candidate]:
        """Those that may stand on the front."""
        return candidates

    def _time_to_keep(self) -> tuple[float, bool]:
        """The share of `max_time` that the climbs must leave, and whether to settle the model."""
        settings = self.brief.settings
        if self.problem.whole.size <= settings.table_rows:
            return settings.choosing_share, True
        # Settling takes a few times as long as reading the rows did.
        has_time = not self.plan.has_spent(settings.settling_share / 2)
        return settings.settling_share if has_time else 2 * settings.choosing_share, has_time

    def _find(self, rules: list[list[Rule]], callbacks: Sequence[Rule], owner: Any) -> None:
        state, plan, start, brief = self.state, self.plan, self.laws.start, self.brief
        given = count_constants([start.node]) if start else 0
        judge, laws = Judge(self.problem, self.observations, given, brief.settings), []
        reserve, can_settle = self._time_to_keep()
        is_late = partial(plan.has_spent, brief.settings.early_share)
        # A law gives the target itself, not a linked score, and keeps to no trend.
        if self.problem.loss.keeps_units and not self.problem.trends and not is_late():
            laws = self.laws.find(brief.functions, plan.seed, is_late)
        found = judge.laws(laws, bool(start))
        allowed = (each for each in found if brief.limit is None or brief.limit(each))
        is_exact = any(each.noise and judge.is_exact(each) for each in allowed)
        found += self._before_climbing(judge, is_exact, is_late)
        self.plan = replace(plan, max_iter=0 if is_exact else plan.max_iter, reserve=reserve)
        self._found = found, judge
        super()._find(rules, callbacks, owner)
        if is_exact:
            state.stop_reason = "exact law: a short formula leaves nothing to climb"
        self._choose(found, judge)
        if can_settle := can_settle and not plan.has_spent(1 - reserve / 2):
            model = self._settled(state.front[state.chosen], judge)
            if brief.limit is None or brief.limit(model):
                state.front[state.chosen] = model
        state.front = without_idle_labels(state.front, judge)
        is_sampled = self.problem.whole.size > brief.settings.table_rows and not is_exact
        if is_sampled and (plan.is_overdue() or not can_settle):
            state.stop_reason = plan.out_of_time(LEFT_ON_SAMPLE)

    def _admits_earlier(self, model: Candidate) -> bool:
        return self.brief.limit is None or self.brief.limit(model)

    def _choose_early(self) -> None:
        if self.brief.limit is None:  # no one waits for the climbs' shorter forms
            self.plan = replace(self.plan, max_time=0.0)
        if self._found and self.state.members:
            self._choose(*self._found)
            self.state.front = without_idle_labels(self.state.front, self._found[1])

    @np.errstate(all="ignore")
    def _choose(self, found: list[Candidate], judge: Judge) -> None:
        candidates = self._eligible(judge.with_doubts([*found, *self._candidates(judge)]))
        self.state.front, self.state.chosen = select(candidates, self.brief.limit)
