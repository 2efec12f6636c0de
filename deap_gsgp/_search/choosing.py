"""What the default search is with or without a limit on length: laws, climbs, and one choice."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._climb.stopping import Rule
from .judging import Judge
from .laws.finding import TableLaws
from .running import Search
from .selection import Candidate, Limit, count_constants, select
from .settings import Settings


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

    def _candidates(self, judge: Judge) -> Iterable[Candidate]:
        raise NotImplementedError

    def _before_climbing(
        self, judge: Judge, has_law: bool, is_late: Callable[[], bool]
    ) -> Iterable[Candidate]:
        """Further candidates that need none of the climbs."""
        return ()

    def _eligible(self, candidates: list[Candidate]) -> list[Candidate]:
        """Those that may stand on the front."""
        return candidates

    def _find(self, rules: list[list[Rule]], callbacks: Sequence[Rule], owner: Any) -> None:
        state, plan, start, brief = self.state, self.plan, self.laws.start, self.brief
        given = count_constants([start.node]) if start else 0
        judge, found = Judge(self.problem, self.observations, given, brief.settings), []
        deadline = math.inf if plan.max_time is None else plan.started + plan.max_time / 2
        if self.problem.loss.keeps_units:  # a law gives the target itself, not a linked score
            laws = self.laws.find(brief.functions, plan.seed, lambda: time.time() > deadline)
            found = judge.laws(laws, has_start=bool(start))
        is_exact = bool(found) and found[0].error < brief.settings.noiseless * judge.frame.scale
        is_exact = is_exact and (brief.limit is None or brief.limit(found[0]))
        found += self._before_climbing(judge, is_exact, lambda: time.time() > deadline)
        self.plan = replace(plan, max_iter=0) if is_exact else plan
        try:
            super()._find(rules, callbacks, owner)
        except KeyboardInterrupt:
            # The climbs' average is ready at once, but it keeps to no limit.
            if brief.limit is not None and state.members:
                self._choose(found, judge)
            elif state.members:
                state.front = [*state.candidates, *(x for x in found if x.origin == "plain")]
            raise
        if is_exact:
            state.stop_reason = "exact law: a short formula leaves nothing to climb"
        self._choose(found, judge)

    @np.errstate(all="ignore")
    def _choose(self, found: list[Candidate], judge: Judge) -> None:
        candidates = self._eligible(judge.with_doubts([*found, *self._candidates(judge)]))
        self.state.front, self.state.chosen = select(candidates, self.brief.limit)
