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
from .._engine.evaluation import evaluate
from .._fit.noise import Noise, kinds_of_noise
from .._fit.noise_model import NoiseModel
from .._fit.observations import effective_size
from .._model.factors import Factor
from .._model.sum_of_products import IDENTITY, Baseline, SumOfProducts, Term
from .._select.bounds import bounds_for
from .._select.candidate import Candidate
from .._select.description import description_of
from .._select.ensemble import Ensemble, Role, Weighting
from .._select.judging import Judge
from .._settings import ADDITIVE, CRITERION, ENSEMBLE, PLAIN, ROWS, SMOOTH, SPLINES
from .baseline.fitting import BaselineFit
from .choosing import ChoosingSearch, Configuration
from .interactions import hidden_interactions
from .laws.reading import tidied
from .laws.table_laws import TableLaws
from .members import EnsembleMembers
from .plain.climb import PlainClimb, PlainGoal
from .running import Plan, WarmStartError, run_climb
from .splines.boosting import Booster

_READABLE_NODES = 500  # nobody reads the constants of a longer formula
_LENGTH_BESIDE_LAW = 8  # beside an exact law, only shorter formulas are of use


class DefaultSearch(ChoosingSearch):
    """The climbs see what the baseline leaves, in `_left`. Laws and plain formulas see all."""

    def __init__(self, effects: BaselineFit, plan: Plan, configuration: Configuration) -> None:
        self.effects, self.data, self.configuration = effects, (data := effects.data), configuration
        functions, earlier = configuration.functions, plan.earlier and plan.earlier.ensemble
        # A fit goes on as it began, which in a file of format 1 or 2 was without a baseline.
        self._baseline = None if earlier and not earlier.baseline else effects.baseline
        left = effects.remainder() if self._baseline else data
        self.laws = TableLaws(data, configuration.start)
        for each in {data, left}:
            self.laws.add_start(each, plan.earlier.frame.features if plan.earlier else ())
        names = sorted(name for name, op in TREE_FUNCTIONS.items() if op in functions)
        self._left = self.noise if left is data else NoiseModel(left)
        interactions = self.interactions if left is data else hidden_interactions(self._left)
        roles, tabled = earlier.roles if earlier else None, effects.tabled if self._baseline else []
        self.members = EnsembleMembers(self._left, roles, functions, interactions, tabled)
        self._plain = list[Candidate]()
        if self._baseline and self._baseline.multiplies:  # or only the large rows would be judged
            self.noise.kind = self._likeliest_noise(self._baseline)
        if earlier and earlier.functions not in (None, names):
            raise WarmStartError(
                "warm_start needs the same functions that the fit began with. Set "
                "warm_start=False to fit afresh."
            )
        super().__init__(data, len(self.members.roles), plan, left.frame)
        self.ensemble = self.state.ensemble or Ensemble(self.members.roles, names)
        self.state.ensemble, self.ensemble.baseline = self.ensemble, self._baseline

    def _likeliest_noise(self, baseline: Baseline) -> Noise:
        (columns, target, weights, *_), loss = self.data.rows, self.data.loss
        (values,) = np.exp(evaluate(baseline.total.scores, columns))
        return min(kinds_of_noise(target), key=lambda x: x.error(loss, target, values, weights))

    def _method(self, place: int) -> Any:
        return self.members.method(place, self.state, self.plan.sample_size, bool(self.laws.start))

    def _find(self, rules: list[list[Rule]], callbacks: Sequence[Rule], owner: Any) -> None:
        ensemble, count = self.ensemble, self._left.observations
        size = effective_size(self.members.table_rows, self.data.loss)
        kin = [place for place, role in enumerate(ensemble.roles) if role is Role.SPLINES]
        sharpness = ADDITIVE.sharpness if Role.ADDITIVE in ensemble.roles else ENSEMBLE.sharpness
        ensemble.weighting = Weighting(self.members.votes, sharpness * count / math.sqrt(size), kin)
        if {MIN, MAX} <= self.configuration.functions and not self.data.constraints.max_interaction:
            ensemble.bounds = bounds_for(self._left.data, count)
        super()._find(rules, callbacks, owner)

    def patience(self, place: int) -> int:
        return (
            SPLINES.patience
            if self.ensemble.roles[place].family is Role.SPLINES
            else SMOOTH.patience
        )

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
        elif self._baseline and {*roles} == {Role.SPLINES}:
            yield wanted[:1]
            first = state.climbs[0]
            wanted = wanted[1:] if first.stages[first.gen] != first.stages[0] else []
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
        yield from self._plain
        yield judge.formula(judge.level, True, judge.rows.size)
        if self._baseline is None:
            yield from self._climbed(judge)
            return
        inner = Judge(self._left, self.laws.start and self.laws.start[0], False)
        found = [inner.formula(inner.level, True, inner.rows.size), *self._climbed(inner)]
        best, is_late = min(found, key=lambda each: each.cost), self.plan.is_overdue()
        best = best if is_late or best.is_plain else self._refitted_on(best, inner)
        effects = self.effects
        baseline, *size = effects.as_fitted() if is_late else effects.refitted(best.scores)
        if any(term.factors for term in baseline.total.terms) or self._baseline.total.terms:
            yield judge.on_baseline(best, inner, baseline, *size)
        else:
            yield from (replace(x, frame=judge.frame) for x in (*found[1:], best))

    def _climbed(self, judge: Judge) -> Iterator[Candidate]:
        state, members = self.state, self.members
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
        if self._baseline is not None and not model.is_plain:  # that came before the tables did
            return model
        return self._refitted_on(model, judge)

    def _refitted_on(self, model: Candidate, judge: Judge) -> Candidate:
        model = self._on_all_rows(model, judge)
        if not isinstance(total := model.structure, SumOfProducts) or model.is_plain:
            return model
        # Coefficients that are tuned on a loss with a corner, and averaged, miss its exact level.
        if self.data.loss.has_corner and self.data.pool.size == self.data.whole.size:
            columns, target, weights, *_ = judge.rows
            residuals = target - evaluate(replace(total, link=IDENTITY).scores, columns)[0]
            total = total.scaled(1.0, self.data.loss.best_constants(residuals, weights))
            model = judge.measured(total, model)
        (score, *others), is_short = model.scores, 0 < model.constants <= CRITERION.short
        is_short &= score.size <= _READABLE_NODES and not self.data.constraints.max_interaction
        if others or model.is_average or not is_short:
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
        elif isinstance(total, SumOfProducts) and total.link == IDENTITY:
            total, loose = replace(total, is_plain=False), []
        else:
            total, loose = SumOfProducts((Term(0, (Factor.of(*model.scores),)),), (1.0,)), []
        assert isinstance(total, SumOfProducts)
        given = self.members.spline_columns, self.state.seed, self.plan.deadline
        booster = Booster(judge.data, judge.noise.observations, *given)
        products = dict.fromkeys(term.factors for term in loose)
        refitted = booster.refitted(replace(total, link=IDENTITY), products)
        gained = sum(bool(term.factors) for term in {*refitted.terms} - {*total.terms})
        longer = replace(model, is_plain=False, constants=model.constants + gained, n_rows=size)
        longer = judge.measured(replace(refitted, link=total.link), longer)
        if model.formula and not (gained and judge.outgrows(longer, model)):
            return super()._refitted(model, judge)
        return longer
