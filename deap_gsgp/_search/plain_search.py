"""The search for one plain formula or law within a length."""

from collections.abc import Iterable
from typing import Any

from .._select.candidate import Candidate
from .._select.judging import Judge
from .._settings import PLAIN
from .baseline.fitting import BaselineFit
from .choosing import ChoosingSearch, Configuration
from .laws.table_laws import TableLaws
from .plain.climb import PlainClimb, PlainGoal
from .running import Plan


class PlainSearch(ChoosingSearch):
    """It has one climb, whose formulas read the columns as they are and give whole scores."""

    def __init__(self, effects: BaselineFit, plan: Plan, configuration: Configuration) -> None:
        self.effects, data = effects, effects.data
        assert configuration.max_length is not None
        self.configuration, self.laws = configuration, TableLaws(data, configuration.start)
        super().__init__(data, 1, plan, data.frame.unscaled())
        given = plan.sample_size, (self.state.seed, 0), plan.is_overdue, self.interactions
        goal = PlainGoal(
            configuration.max_length, configuration.functions, True, *given, configuration.hints
        )
        self.plain = PlainClimb(self.noise, goal, self.state.climbs[0])

    def patience(self, place: int) -> int:
        return PLAIN.patience

    def _method(self, place: int) -> Any:
        return self.plain

    def _candidates(self, judge: Judge) -> Iterable[Candidate]:
        return self._plain_front(judge)

    def _eligible(self, candidates: list[Candidate]) -> list[Candidate]:
        """A law past the limit would end the front, although it cannot be the model."""
        return [x for x in candidates if x not in self._laws or self.configuration.admits(x)]
