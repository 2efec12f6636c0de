"""What the default search is with or without a limit on length: laws, climbs, and one choice."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._climb.stopping import Rule
from .._core.lazy import lazy
from .._model.sum_of_products import SumOfProducts, Term
from .._select.candidate import Candidate, Limit, select
from .._select.idle_labels import without_idle_labels
from .._select.judging import Judge
from .._settings import CRITERION, ROWS, TIME
from .baseline.fitting import BaselineFit
from .interactions import Interaction, hidden_interactions
from .laws.finding import LawSearch
from .laws.table_laws import TableLaws
from .plain.climb import PlainClimb
from .running import LEFT_ON_SAMPLE, Search


@dataclass(frozen=True)
class Configuration:
    """The estimator's arguments. `limit` says which candidates may be the model."""

    functions: frozenset[int]
    limit: Limit | None
    max_length: int | None
    start: Any
    template: Any
    per_group: Any
    is_hurried: bool
    #: Terms that the first plain formulas begin with.
    hints: Sequence[Term] = ()

    def admits(self, model: Candidate) -> bool:
        return self.limit is None or self.limit(model)


class ChoosingSearch(Search):
    """A subclass sets these, and turns its climbs into candidates."""

    configuration: Configuration
    effects: BaselineFit
    laws: TableLaws
    plain: PlainClimb
    _judge: Judge | None = None

    def __getstate__(self) -> dict[str, Any]:
        """The climbs that go to other processes need no plain formulas."""
        return {name: value for name, value in vars(self).items() if name != "plain"}

    @lazy
    def interactions(self) -> list[Interaction]:
        return hidden_interactions(self.noise)

    def _candidates(self, judge: Judge) -> Iterable[Candidate]:
        raise NotImplementedError

    def _before_climbing(self, judge: Judge, has_law: bool, is_late: Callable[[], bool]) -> None:
        """Find any candidates that need none of the climbs."""

    def _refitted(self, model: Candidate, judge: Judge) -> Candidate:
        """The model, after any further work on all the rows."""
        is_done = self.data.whole.size <= ROWS.table or self.data.findings.outlook
        if is_done or not isinstance(model.structure, SumOfProducts):
            return model
        refitted = self.plain.on_all_rows(model.structure, self.plan.deadline)
        return replace(judge.measured(refitted, model), n_rows=self.data.whole.size)

    def _plain_front(self, judge: Judge) -> list[Candidate]:
        return [
            replace(judge.formula(member, True, ROWS.table), is_evened=is_evened)
            for member, is_evened in self.plain.front()
        ]

    def _eligible(self, candidates: list[Candidate]) -> list[Candidate]:
        """Those that may stand on the front."""
        return candidates

    def _time_to_keep(self) -> tuple[float, bool]:
        """The share of `max_time` that the climbs must leave, and whether to refit the model."""
        if self.data.whole.size <= ROWS.table:
            return TIME.choosing, True
        # Refitting takes a few times as long as reading the rows did.
        has_time = not self.plan.has_spent(TIME.refitting / 2)
        return TIME.refitting if has_time else 2 * TIME.choosing, has_time

    def _find(self, rules: list[list[Rule]], callbacks: Sequence[Rule], owner: Any) -> None:
        state, plan, data, configuration = self.state, self.plan, self.data, self.configuration
        start, laws = self.laws.start, []
        judge = Judge(self.noise, start and start[0], configuration.max_length is not None)
        (reserve, can_refit), is_late = self._time_to_keep(), partial(plan.has_spent, TIME.early)
        # A law gives the target itself, not a linked score, and keeps to no constraint.
        if data.loss.keeps_units and not data.constraints and not is_late():
            given = configuration.functions, is_late, data.known_noise, configuration.is_hurried
            laws = self.laws.find(LawSearch(*given), plan.seed, not self.effects.has_pattern)
        self._laws = judge.laws([*laws, *filter(None, [start])], self.laws.n_rows)
        is_exact = any(
            x.noise and judge.is_exact(x) and configuration.admits(x) for x in self._laws
        )
        self._before_climbing(judge, is_exact, is_late)
        self.plan = replace(plan, max_iter=0 if is_exact else plan.max_iter, reserve=reserve)
        self._judge = judge
        super()._find(rules, callbacks, owner)
        if is_exact:
            state.stop_reason = "exact law: a short formula leaves nothing to climb"
        self._choose(judge)
        if can_refit := can_refit and not plan.has_spent(1 - reserve / 2):
            model = self._refitted(state.front[state.chosen], judge)
            if configuration.admits(model):
                state.front[state.chosen] = model
        state.front = without_idle_labels(state.front, judge, self.effects.tabled)
        if data.whole.size > ROWS.table and not is_exact and (plan.is_overdue() or not can_refit):
            state.stop_reason = plan.out_of_time(LEFT_ON_SAMPLE)

    def _admits_earlier(self, model: Candidate) -> bool:
        return self.configuration.admits(model)

    def _choose_early(self) -> None:
        if self.configuration.limit is None:  # no one waits for the climbs' shorter forms
            self.plan = replace(self.plan, max_time=0.0)
        if self._judge and self.state.members:
            self._choose(self._judge)
            self.state.front = without_idle_labels(
                self.state.front, self._judge, self.effects.tabled
            )

    @np.errstate(all="ignore")
    def _choose(self, judge: Judge) -> None:
        candidates = self._eligible([*self._laws, *self._candidates(judge)])
        limit, resolution = self.configuration.limit, CRITERION.resolution * judge.criterion.level
        self.state.front, self.state.chosen = select(candidates, limit, resolution)
