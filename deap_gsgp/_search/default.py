"""The default search: look for a law, climb, average, and choose."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from .._climb.loop import Climb
from .._climb.stopping import Rule
from .._core.graph import Node, addends, apply, shared
from .._core.primitives import ADD, MAX, MIN, TREE_FUNCTIONS
from .._data.losses import Quantile
from .._data.training import Problem
from .._engine.evaluation import evaluate
from .._fit.observations import stake_of
from .._select.bounds import bounds_for
from .._select.criterion import Candidate
from .._select.ensemble import Ballot, Ensemble, bounded, unbounded
from .._select.judging import Judge
from .choosing import Brief, ChoosingSearch
from .laws.table_laws import TableLaws
from .line_up import votes_of
from .members import Crew
from .patches.boosting import Settler
from .plain.plain_climb import Errand, PlainClimb
from .running import Plan, WarmStartError, run_climb
from .smooth.short_forms import climbed_candidates


class DefaultSearch(ChoosingSearch):
    def __init__(self, problem: Problem, plan: Plan, brief: Brief) -> None:
        self.brief, self.settings, functions = brief, brief.settings, brief.functions
        self.laws = TableLaws(problem, self.settings)
        if brief.start is not None:
            self.laws.refit_start(brief.start)
            self.laws.add_start(plan.earlier.frame.features if plan.earlier else ())
        names = sorted(name for name, op in TREE_FUNCTIONS.items() if op in functions)
        earlier, has_start = plan.earlier and plan.earlier.ensemble, bool(self.laws.start)
        task = functions, plan.sample_size, has_start, self.settings
        self.crew = Crew(problem, earlier.roles if earlier else None, *task)
        self.observations = self.crew.table_rows.observations
        if earlier and earlier.functions not in (None, names):
            raise WarmStartError(
                "warm_start needs the same functions that the fit began with. Set "
                "warm_start=False to fit afresh."
            )
        super().__init__(problem, len(self.crew.roles), plan)
        self.ensemble = self.state.ensemble or Ensemble(self.crew.roles, names)
        self.state.ensemble = self.ensemble

    def _method(self, place: int) -> Any:
        return self.crew.method(place, self.state)

    def _find(self, rules: list[list[Rule]], callbacks: Sequence[Rule], owner: Any) -> None:
        settings, ensemble, count = self.settings, self.ensemble, self.observations
        votes = votes_of(ensemble.roles, len(self.problem.frame.features) / count, settings)
        stake = stake_of(self.crew.table_rows, self.problem.loss, settings)
        sharpness = settings.sharpness * count / math.sqrt(stake)
        kin = [place for place, role in enumerate(ensemble.roles) if role == "patches"]
        ensemble.ballot = Ballot(votes, sharpness, settings.negligible_vote, kin, settings.kinship)
        if {MIN, MAX} <= self.brief.functions:
            ensemble.bounds = bounds_for(self.problem, count, settings)
        super()._find(rules, callbacks, owner)

    def patience(self, place: int) -> int:
        settings, width = self.settings, len(self.problem.frame.columns)
        if "patches" not in self.ensemble.roles:
            return settings.patience
        if self.ensemble.roles[place] == "patches":
            return settings.patches.patience
        return min(settings.patience, settings.least_patience + width // settings.columns_per_wait)

    def _waves(self) -> Iterator[list[int]]:
        """A climb of each family runs first, and shows whether the others of it could matter."""
        state, roles, ballot = self.state, self.ensemble.roles, self.ensemble.ballot
        wanted = list(range(len(roles)))
        if ballot and {*roles[:2]} == {"terms", "patches"}:
            yield wanted[:2]
            standings = ballot.standings(state.misfits(state.gen)[:2])
            loser, wanted = roles[standings.argmin()], wanted[2:]
            if standings.min() < self.settings.negligible_vote:
                family = ("patches",) if loser == "patches" else ("terms", "softened", "polynomial")
                for place in [at for at in wanted if roles[at] in family]:
                    wanted.remove(place)
                    state.climbs[place] = Climb()  # a shorter fit may have run it
        yield wanted

    def _before_climbing(
        self, judge: Judge, has_law: bool, is_late: Callable[[], bool]
    ) -> Iterable[Candidate]:
        """Plain formulas for the front, from a climb that is quickly made again and so not kept."""
        plan, brief, plain = self.plan, self.brief, self.settings.plain
        if is_late() and brief.max_length is None:
            return ()
        limit, key = brief.max_length or plain.front_length, (self.state.seed, len(self.crew.roles))
        limit = min(limit, plain.length_beside_law) if has_law else limit
        errand = Errand(limit, plain.front_effort, plan.sample_size, key, is_late)
        method = PlainClimb(self.problem, brief.functions, self.settings, errand, Climb())
        most = min(plan.max_iter, 1 if has_law else plain.front_generations)
        run_climb(replace(plan, max_iter=most, max_time=None), [], None, method, [])
        return judge.plain(method.front(), competes=False)

    def _candidates(self, judge: Judge) -> Iterable[Candidate]:
        return climbed_candidates(self.state, self.crew, judge, self.plan.is_overdue)

    def _settled(self, model: Candidate, judge: Judge) -> Candidate:
        model = self._on_all_rows(model, judge)
        # Steps that are tuned on a loss with a corner, and then averaged, miss its exact level.
        is_climbed = model.origin in ("average", "climb")
        is_level_rough = is_climbed and isinstance(self.problem.loss, Quantile)
        if not is_level_rough or self.problem.pool.size < self.problem.whole.size:
            return model
        (score,), bounds = unbounded(model.scores)
        misses = judge.target - evaluate([score], judge.columns)[0]
        (shift,) = self.problem.loss.best_constants(misses, judge.weights)
        scores = bounded([apply(ADD, shift, shared(score))], bounds)
        return replace(model, scores=scores, error=judge.error(scores))

    def _on_all_rows(self, model: Candidate, judge: Judge) -> Candidate:
        """Terms that were fitted to all the rows keep their steps, and so do those of a law."""
        state, size, loose = self.state, self.problem.whole.size, list[Node]()
        scores, bounds = unbounded(model.scores)
        if model.origin == "average":
            for place, share in zip(state.places, state.shares(state.gen), strict=True):
                if share and self.crew.most_rows(self.ensemble.roles[place]) < size:
                    loose += state.frame.raw_scores(state.climbs[place].stages[-1])
            if not loose:
                return model
        elif size <= self.settings.climb_rows or len(scores) > 1 or judge.is_exact(model):
            return model
        elif model.origin == "climb":
            loose = list(scores)
        places, deadline = self.crew.patch_columns, self.plan.deadline
        settler = Settler(
            self.problem, self.observations, places, state.seed, deadline, self.settings
        )
        terms = (term for score in loose for term in addends(score))
        settled, gained = settler.settled(scores, terms)
        if model.origin in ("law", "start", "curve") and not gained:
            return model
        origin = "climb" if gained and model.origin != "average" else model.origin
        settled_scores = bounded(settled, bounds)
        return replace(
            model, origin=origin, scores=settled_scores, error=judge.error(settled_scores)
        )
