"""The default search: look for a law, climb, average, and choose."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np

from .._climb.loop import Climb
from .._climb.stopping import Rule
from .._core.primitives import MAX, MIN, TREE_FUNCTIONS
from .._data.training import TrainingData
from .._engine.evaluation import evaluate
from .._fit.observations import effective_size
from .._model.factors import Factor
from .._model.sum_of_products import IDENTITY, SumOfProducts, Term
from .._select.bounds import bounds_for
from .._select.candidate import Candidate
from .._select.description import description_of
from .._select.ensemble import Ensemble, Role, Weighting
from .._select.judging import Judge
from .._settings import CRITERION, ENSEMBLE, PLAIN, ROWS, SMOOTH, SPLINES
from .choosing import ChoosingSearch, Configuration
from .laws.reading import tidied
from .laws.table_laws import TableLaws
from .members import EnsembleMembers
from .plain.climb import PlainClimb, PlainGoal
from .running import Plan, WarmStartError, run_climb
from .splines.boosting import Booster

_READABLE_NODES = 500  # nobody reads the constants of a longer formula
_LENGTH_BESIDE_LAW = 8  # beside an exact law, only shorter formulas are of use


class DefaultSearch(ChoosingSearch):
    def __init__(self, data: TrainingData, plan: Plan, configuration: Configuration) -> None:
        self.configuration, self.laws = configuration, TableLaws(data, configuration.start)
        self.laws.add_start(plan.earlier.frame.features if plan.earlier else ())
        functions, earlier = configuration.functions, plan.earlier and plan.earlier.ensemble
        names = sorted(name for name, op in TREE_FUNCTIONS.items() if op in functions)
        self.data, roles = data, earlier.roles if earlier else None
        self.members = EnsembleMembers(self.noise, roles, functions, self.interactions)
        self._plain = list[Candidate]()
        if earlier and earlier.functions not in (None, names):
            raise WarmStartError(
                "warm_start needs the same functions that the fit began with. Set "
                "warm_start=False to fit afresh."
            )
        super().__init__(data, len(self.members.roles), plan)
        self.ensemble = self.state.ensemble or Ensemble(self.members.roles, names)
        self.state.ensemble = self.ensemble

    def _method(self, place: int) -> Any:
        return self.members.method(place, self.state, self.plan.sample_size, bool(self.laws.start))

    def _find(self, rules: list[list[Rule]], callbacks: Sequence[Rule], owner: Any) -> None:
        ensemble, count = self.ensemble, self.noise.observations
        size = effective_size(self.members.table_rows, self.data.loss)
        kin = [place for place, role in enumerate(ensemble.roles) if role is Role.SPLINES]
        sharpness = ENSEMBLE.sharpness * count / math.sqrt(size)
        ensemble.weighting = Weighting(self.members.votes, sharpness, kin)
        if {MIN, MAX} <= self.configuration.functions:
            ensemble.bounds = bounds_for(self.data, count)
        super()._find(rules, callbacks, owner)

    def patience(self, place: int) -> int:
        return SPLINES.patience if self.ensemble.roles[place] is Role.SPLINES else SMOOTH.patience

    def _waves(self) -> Iterator[list[int]]:
        """A climb of each family runs first, and shows whether the others of it could matter."""
        state, roles, weighting = self.state, self.ensemble.roles, self.ensemble.weighting
        wanted = list(range(len(roles)))
        if weighting and {*roles[:2]} == {Role.TERMS, Role.SPLINES}:
            yield wanted[:2]
            standings = weighting.standings(state.misfits(state.gen)[:2])
            loser, wanted = roles[standings.argmin()], wanted[2:]
            if standings.min() < ENSEMBLE.negligible_vote:
                for place in [at for at in wanted if roles[at].family is loser]:
                    wanted.remove(place)
                    state.climbs[place] = Climb()  # a shorter fit may have run it
        yield wanted

    def _before_climbing(self, judge: Judge, has_law: bool, is_late: Callable[[], bool]) -> None:
        """Plain formulas for the front, from a climb that is quickly made again and so not kept."""
        plan, configuration = self.plan, self.configuration
        if is_late() and configuration.max_length is None:
            return
        limit = configuration.max_length or PLAIN.front_length
        limit = min(limit, _LENGTH_BESIDE_LAW) if has_law else limit
        given = (
            plan.sample_size,
            (self.state.seed, len(self.members.roles)),
            is_late,
            self.interactions,
        )
        goal = PlainGoal(limit, configuration.functions, False, *given, configuration.hints)
        self.plain = method = PlainClimb(self.noise, goal, Climb())
        run_climb(
            replace(plan, max_iter=min(plan.max_iter, 1), max_time=None), [], None, method, []
        )
        self._plain = self._plain_front(judge)

    def _in_units(self, climbed: SumOfProducts, is_bounded: bool) -> SumOfProducts:
        frame = self.state.frame
        link = self.state.bounds if is_bounded else IDENTITY
        return replace(climbed.scaled(frame.scale, frame.offsets), link=link)

    def _candidates(self, judge: Judge) -> Iterable[Candidate]:
        """Plain formulas, the constant, the best smooth climbs' shorter forms, and the average."""
        state, members = self.state, self.members
        yield from self._plain
        yield judge.formula(judge.level, True, judge.rows.size)
        errors = state.priced_errors(state.gen)
        ranked = [state.places[at] for at in np.argsort(errors, kind="stable")]
        best = {members.roles[at]: at for at in reversed(ranked) if state.climbs[at].gen}
        for place in (at for role, at in best.items() if role in (Role.TERMS, Role.POLYNOMIAL)):
            forms = members.smooth(place).shorter_forms(state.climbs[place])
            for form, risk in takewhile(lambda _: not self.plan.is_overdue(), forms):
                is_long = description_of(form, False).constants > CRITERION.short
                is_bounded = is_long or risk > CRITERION.clear
                total = self._in_units(form, is_bounded)
                yield judge.measured(total) if is_long else judge.formula(total, False, ROWS.smooth)
        pairs = (
            (term, share * coefficient)
            for place, share in self._shares().items()
            for term, coefficient in members.structure(place, state).pairs
        )
        mean = SumOfProducts((), (), len(state.frame.offsets)).with_terms(pairs)
        own = (climb.records[-1]["error"] for climb in state.members)
        priced = zip(state.shares(state.gen), own, errors, strict=True)
        yield judge.average(self._in_units(mean, True), priced)

    def _shares(self) -> dict[int, float]:
        """Of the climbs that count in the average, by their places."""
        shares = zip(self.state.places, self.state.shares(self.state.gen), strict=True)
        return {place: share for place, share in shares if share}

    def _refitted(self, model: Candidate, judge: Judge) -> Candidate:
        model = self._on_all_rows(model, judge)
        if not isinstance(total := model.structure, SumOfProducts) or model.is_plain:
            return model
        # Coefficients that are tuned on a loss with a corner, and averaged, miss its exact level.
        if self.data.loss.has_corner and self.data.pool.size == self.data.whole.size:
            columns, target, weights, _ = judge.rows
            residuals = target - evaluate(replace(total, link=IDENTITY).scores, columns)[0]
            total = total.scaled(1.0, self.data.loss.best_constants(residuals, weights))
            model = judge.measured(total, model)
        (score, *others), is_short = model.scores, 0 < model.constants <= CRITERION.short
        if others or model.is_average or not is_short or score.size > _READABLE_NODES:
            return model
        return judge.measured(tidied(score, self.state.frame.columns), model)

    def _on_all_rows(self, model: Candidate, judge: Judge) -> Candidate:
        """Terms that were fitted to all the rows keep their coefficients, and so does a formula."""
        size, total = self.data.whole.size, model.structure
        if model.is_average:
            sampled = (at for at in self._shares() if not self.members.has_all_rows(at))
            loose = [
                term for at in sampled for term in self.members.structure(at, self.state).terms
            ]
            if not loose:
                return model
        elif self.noise.holds_all(ROWS.smooth) or len(model.scores) > 1 or judge.is_exact(model):
            return model
        elif isinstance(total, SumOfProducts) and not model.is_plain:
            loose = list(total.terms)
        else:
            total, loose = SumOfProducts((Term(0, (Factor.of(*model.scores),)),), (1.0,)), []
        assert isinstance(total, SumOfProducts)
        given = self.members.spline_columns, self.state.seed, self.plan.deadline
        booster = Booster(self.data, self.noise.observations, *given)
        products = dict.fromkeys(term.factors for term in loose)
        refitted = booster.refitted(replace(total, link=IDENTITY), products)
        gained = sum(bool(term.factors) for term in {*refitted.terms} - {*total.terms})
        longer = replace(model, is_plain=False, constants=model.constants + gained, n_rows=size)
        longer = judge.measured(replace(refitted, link=total.link), longer)
        if model.formula and not (gained and judge.outgrows(longer, model)):
            return super()._refitted(model, judge)
        return longer
