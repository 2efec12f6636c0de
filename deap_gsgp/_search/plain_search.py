"""The search for one plain formula or law within a length."""

from collections.abc import Iterable
from typing import Any

from .._data.training import Problem
from .._select.criterion import Candidate
from .._select.judging import Judge
from .choosing import Brief, ChoosingSearch
from .laws.table_laws import TableLaws
from .plain.plain_climb import Errand, PlainClimb
from .running import Plan


class PlainSearch(ChoosingSearch):
    """It has one climb, whose formulas read the columns as they are and give whole scores."""

    def __init__(self, problem: Problem, plan: Plan, brief: Brief) -> None:
        assert brief.max_length is not None
        self.brief, settings = brief, brief.settings
        super().__init__(problem, 1, plan, problem.frame.unscaled())
        key, climb = (self.state.seed, 0), self.state.climbs[0]
        errand = Errand(
            brief.max_length, settings.plain.full_effort, plan.sample_size, key, plan.is_overdue
        )
        self.method = PlainClimb(problem, brief.functions, settings, errand, climb)
        self.observations = self.method.rows.observations
        self.laws = TableLaws(problem, settings)
        if brief.start is not None:
            self.laws.refit_start(brief.start)

    def patience(self, place: int) -> int:
        return self.brief.settings.plain.patience

    def _method(self, place: int) -> Any:
        return self.method

    def _candidates(self, judge: Judge) -> Iterable[Candidate]:
        return judge.plain(self.method.front(self.plan.deadline), competes=True)

    def _eligible(self, candidates: list[Candidate]) -> list[Candidate]:
        """A law past the limit would end the front, although it cannot be the model."""
        limit = self.brief.limit
        return [x for x in candidates if x.origin == "plain" or limit is None or limit(x)]
