"""The default search: look for a law, climb, average, and choose."""

import dataclasses
import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._climb.stopping import Rule
from .._core.graph import Node, apply, constant, variable
from .._core.primitives import MAX, MIN, MUL, PRIMITIVES
from .._deap.space import Space
from .averaging import Ballot, Ensemble, Role
from .factors import FACTORS
from .features import Features, thinned
from .judging import Judge
from .laws import TableLaws
from .problem import Problem, Training
from .recipes import RidgeRecipe, TermRecipe
from .running import Plan, Search, WarmStartError
from .selection import Candidate, Limit, count_constants, select
from .settings import Settings


class DefaultSearch(Search):
    """`start` is the user's formula or None, and `limit` says which candidates may be the model."""

    recipes: Sequence[TermRecipe | RidgeRecipe]

    def __init__(
        self,
        training: Training,
        plan: Plan,
        functions: frozenset[int],
        start: Any,
        limit: Limit | None,
        settings: Settings,
    ) -> None:
        self.functions, self.limit, self.settings = functions, limit, settings
        self.laws = TableLaws(training.table, training.target, training.weights, settings)
        if start is not None:
            self.laws.add_start(start, plan.earlier.frame.features if plan.earlier else ())
        problem, names = (
            Problem(training, plan.n_jobs),
            sorted(PRIMITIVES[op].name for op in functions),
        )
        earlier = plan.earlier and plan.earlier.ensemble
        if earlier and earlier.functions not in (None, names):
            raise WarmStartError(
                "warm_start needs the same functions that the fit began with. Set "
                "warm_start=False to fit afresh."
            )
        roles = earlier.roles if earlier else self._line_up(problem.spaces)
        super().__init__(problem, self._recipes(roles, problem.spaces, plan.sample_size), plan)
        self.observations, bounds = self.recipes[0].features.observations, None
        if {MIN, MAX} <= functions:
            rows = training.target, training.weights, self.observations
            bounds = training.loss.bounds(*rows, settings.overshoot)
        self.state.ensemble = self.state.ensemble or Ensemble(roles, names, bounds, self._ballot())

    def _is_wide(self, spaces: Sequence[Space]) -> bool:
        n_rows, n_inputs = spaces[0].n_rows, spaces[0].n_inputs
        return len(spaces) == 1 and 50 < n_inputs <= 1000 and 40 <= n_rows < 2 * n_inputs

    def _line_up(self, spaces: Sequence[Space]) -> list[Role]:
        """A polynomial makes the most readable short formulas."""
        settings, space = self.settings, spaces[0]
        budget = settings.row_budget if space._loss.has_dispersion else settings.label_budget
        count = min(settings.most_climbs, budget // (space.n_rows * len(spaces)))
        count = max(count, settings.fewest_climbs if len(spaces) <= settings.many_formulas else 1)
        if self._is_wide(spaces):
            count = max(count, settings.wide_climbs // len(spaces))
        terms: list[Role] = ["terms"]
        return [*terms * count, "polynomial", "ridge"]

    def _recipes(
        self, roles: list[Role], spaces: list[Space], sample_size: int
    ) -> list[TermRecipe | RidgeRecipe]:
        """On many rows, or on a wide table, each climb takes its own sample of them."""
        settings, space = self.settings, spaces[0]
        per_climb = settings.climb_rows // min(len(spaces), 4)
        whole = Features.of(space, settings) if space.n_rows <= per_climb else None

        def rows(seed: int, most: int) -> tuple[list[Space], Features]:
            sample = thinned(spaces, seed, min(most, per_climb))
            return sample, whole if whole and sample is spaces else Features.of(sample[0], settings)

        share = settings.wide_share if self._is_wide(spaces) else 1.0
        polynomial = self.functions - {kind.needs for kind in FACTORS.values()}
        ridge_rows = settings.ridge_side if space.n_inputs > settings.ridge_side else per_climb
        base = self._first_model(space)
        return [
            RidgeRecipe(*rows(0, ridge_rows), self.functions)
            if role == "ridge"
            else TermRecipe(*rows(seed, per_climb), polynomial, sample_size, base)
            if role == "polynomial"
            else TermRecipe(
                *rows(seed, round(share * space.n_rows)), self.functions, sample_size, base
            )
            for seed, role in enumerate(roles)
        ]

    def _first_model(self, space: Space) -> Node:
        """Where the climbs begin: at the start, which is the last input, or else at the mean."""
        if self.laws.start is None or not space._loss.keeps_units:
            return constant(0.0)
        slope = np.average(space.columns[-1] * space.target, weights=space.weights)
        return apply(MUL, float(slope), variable(space.n_inputs - 1))

    def _ballot(self) -> Ballot:
        settings, votes = self.settings, []
        for recipe in self.recipes:
            width = min(recipe.features.n_inputs / recipe.features.observations, settings.widest)
            ridge_votes = settings.ridge_votes * (1 + width) * (len(self.recipes) - 1)
            votes.append(ridge_votes if isinstance(recipe, RidgeRecipe) else 1.0)
        sharpness = settings.sharpness * math.sqrt(self.observations)
        return Ballot(votes, sharpness, settings.negligible_vote)

    def run(self, rules: list[list[Rule]], callbacks: Sequence[Rule], owner: Any) -> None:
        state, start = self.state, self.laws.start
        assert state.ensemble is not None
        state.ensemble.ballot, state.front, state._latest = self._ballot(), [], None
        given = count_constants([start.node]) if start else 0
        judge = Judge(self.problem, self.observations, given, self.settings)
        laws = [
            judge.candidate("law", [node], count_constants([node])) for node in self._find_laws()
        ]
        is_exact = bool(laws) and self._is_exact(laws[0])
        if is_exact:
            self.plan = dataclasses.replace(self.plan, max_iter=0)
        try:
            super().run(rules, callbacks, owner)
        except KeyboardInterrupt:
            # The climbs' average is ready at once, but it keeps to no limit.
            if self.limit is not None and state.members:
                self._choose(laws, judge)
            raise
        if is_exact:
            state.stop_reason = "exact law: a short formula leaves nothing to climb"
        self._choose(laws, judge)

    def _find_laws(self) -> list[Node]:
        """A law gives the target itself, so it serves only where the scores do."""
        plan = self.plan
        deadline = math.inf if plan.max_time is None else plan.started + plan.max_time / 2
        if not self.problem.frame.loss.keeps_units:
            return []
        return self.laws.find(self.functions, plan.seed, lambda: time.time() > deadline)

    def _is_exact(self, law: Candidate) -> bool:
        is_noiseless = law.error < self.settings.noiseless * self.problem.frame.scale
        return is_noiseless and (self.limit is None or self.limit(law))

    @np.errstate(all="ignore")
    def _choose(self, laws: list[Candidate], judge: Judge) -> None:
        candidates = [*laws, *judge.candidates(self.state, self.recipes)]
        front, self.state.chosen = select(candidates, self.limit)
        self.state.front = front
