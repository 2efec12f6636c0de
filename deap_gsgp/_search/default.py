"""The default search: look for a law, climb, average, and choose."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._climb.stopping import Rule
from .._core.graph import apply, constant, variable
from .._core.primitives import ADD, MAX, MIN, MUL, PRIMITIVES, TANH
from .._data.arrays import row_keys, some_rows
from .._deap.samplers import individual_on
from .averaging import Ballot, Ensemble, Role
from .features import Features, has_outlier, on_rows
from .judging import Judge
from .laws.finding import TableLaws
from .methods import Recipe
from .problem import Problem
from .ridge import Ridge
from .running import Plan, Search, WarmStartError
from .selection import Candidate, Limit, count_constants, select
from .settings import Settings
from .term_sampler import TermSampler


class DefaultSearch(Search):
    """`start` is the user's formula or None, and `limit` says which candidates may be the model."""

    def __init__(
        self,
        problem: Problem,
        plan: Plan,
        functions: frozenset[int],
        start: Any,
        limit: Limit | None,
        settings: Settings,
    ) -> None:
        self.functions, self.limit, self.settings, self.plan = functions, limit, settings, plan
        self.laws = TableLaws(problem.table, problem.target, problem.weights, settings)
        if start is not None:
            self.laws.add_start(start, plan.earlier.frame.features if plan.earlier else ())
            problem = replace(problem)  # its table has gained an input
        self.problem, names = problem, sorted(PRIMITIVES[op].name for op in functions)
        usual, wide = self._count_climbs()
        space, is_wide = problem.spaces[0], wide > usual
        # Climbs on a wide table differ enough by their rows.
        outliers = (has_outlier(column, space) for column in space.columns)
        second: Role = (
            "softened" if TANH in functions and not is_wide and any(outliers) else "terms"
        )
        line_up: list[Role] = [second if at % 2 else "terms" for at in range(max(usual, wide))]
        fresh = Ensemble([*line_up, "polynomial", "ridge"], names)
        self.ensemble = (plan.earlier and plan.earlier.ensemble) or fresh
        if self.ensemble.functions not in (None, names):
            raise WarmStartError(
                "warm_start needs the same functions that the fit began with. Set "
                "warm_start=False to fit afresh."
            )
        self.features, self._known = list[Features](), dict[tuple[int, bool], Features]()
        roles = enumerate(self.ensemble.roles)
        super().__init__(problem, [self._recipe(*each, is_wide) for each in roles], plan)
        self.state.ensemble = self.ensemble

    def _count_climbs(self) -> tuple[int, int]:
        """How many the rows are worth, and how many would pay if the table is wide."""
        settings, spaces = self.settings, self.problem.spaces
        space, n_formulas = spaces[0], len(spaces)
        budget = settings.row_budget if space._loss.has_dispersion else settings.label_budget
        fewest = settings.fewest_climbs if n_formulas <= settings.many_formulas else 1
        usual = max(fewest, min(settings.most_climbs, budget // (space.n_rows * n_formulas)))
        wide = min(settings.wide_climbs // n_formulas, settings.wide_budget // space.n_inputs)
        return usual, wide if space.n_rows < settings.wide_rows * space.n_inputs else 0

    def _recipe(self, place: int, role: Role, is_wide: bool) -> Recipe:
        """On many rows, or on a wide table, each climb takes its own sample of them."""
        settings, spaces, space = self.settings, self.problem.spaces, self.problem.spaces[0]
        most = settings.climb_rows // min(len(spaces), 4)
        if role == "ridge" and space.n_inputs > settings.ridge_side:
            most = settings.ridge_side
        rows = some_rows(space.n_rows, most, place)
        if role == "terms" and is_wide:  # the copies of a row go together, as its weight would
            distinct, kinds = np.unique(row_keys(space.columns), return_inverse=True)
            kept = some_rows(len(distinct), round(settings.wide_share * len(distinct)), place)
            rows = rows[np.isin(kinds[rows], kept)]
        spaces = spaces if len(rows) == space.n_rows else on_rows(spaces, rows)
        key = place if len(rows) < space.n_rows else -1, role == "softened"
        if key not in self._known:
            self._known[key] = Features.of(spaces[0], settings, softens=key[1])
        self.features.append(features := self._known[key])

        base, functions = constant(0.0), self.functions
        if role == "ridge":
            sample: Any = Ridge(features, functions).sample
        else:
            if role == "polynomial":  # which makes the most readable short formulas
                functions &= {ADD, MUL}
            if self.laws.start and space._loss.keeps_units:  # it is the last input
                slope = np.average(space.columns[-1] * space.target, weights=space.weights)
                base = apply(MUL, float(slope), variable(space.n_inputs - 1))
            sampler = TermSampler(features)
            sample = partial(sampler.sample, n=self.plan.sample_size, functions=functions)
        return Recipe(spaces, lambda space, rng: individual_on(space, base), sample)

    def _weigh(self, observations: float) -> None:
        settings, problem, ensemble = self.settings, self.problem, self.ensemble
        ridge = self.features[-1]
        width = min(ridge.n_inputs / ridge.observations, settings.widest)
        ridge_votes = settings.ridge_votes * (1 + width) * (len(ensemble.roles) - 1)
        votes = [ridge_votes if role == "ridge" else 1.0 for role in ensemble.roles]
        sharpness = settings.sharpness * math.sqrt(observations)
        ensemble.ballot = Ballot(votes, sharpness, settings.negligible_vote)
        if {MIN, MAX} <= self.functions:
            rows = problem.target, problem.weights, observations
            ensemble.bounds = problem.loss.bounds(*rows, settings.overshoot)

    def _find(self, rules: list[list[Rule]], callbacks: Sequence[Rule], owner: Any) -> None:
        state, plan, start = self.state, self.plan, self.laws.start
        self._weigh(observations := self.features[0].observations)
        given = count_constants([start.node]) if start else 0
        judge, laws = Judge(self.problem, observations, given, self.settings), list[Candidate]()
        if self.problem.loss.keeps_units:  # a law gives the target itself, not a linked score
            deadline = math.inf if plan.max_time is None else plan.started + plan.max_time / 2
            found = self.laws.find(self.functions, plan.seed, lambda: time.time() > deadline)
            laws = [judge.candidate("law", [law], count_constants([law])) for law in found]
        is_exact = bool(laws) and laws[0].error < self.settings.noiseless * state.frame.scale
        if is_exact := is_exact and (self.limit is None or self.limit(laws[0])):
            self.plan = replace(plan, max_iter=0)
        try:
            super()._find(rules, callbacks, owner)
        except KeyboardInterrupt:
            # The climbs' average is ready at once, but it keeps to no limit.
            if self.limit is not None and state.members:
                self._choose(laws, judge)
            raise
        if is_exact:
            state.stop_reason = "exact law: a short formula leaves nothing to climb"
        self._choose(laws, judge)

    @np.errstate(all="ignore")
    def _choose(self, laws: list[Candidate], judge: Judge) -> None:
        candidates = [*laws, *judge.candidates(self.state, self.recipes, self.features)]
        self.state.front, self.state.chosen = select(candidates, self.limit)
