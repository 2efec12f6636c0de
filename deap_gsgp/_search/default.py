"""The default search: look for a law, climb, average, and choose."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._climb.loop import Climb
from .._climb.stopping import Rule
from .._core.graph import apply, constant, variable
from .._core.primitives import ADD, MAX, MIN, MUL, PRIMITIVES, TANH
from .._data.arrays import row_keys, some_rows
from .._deap.samplers import individual_on
from .averaging import Ballot, Ensemble, Role
from .choosing import Brief, ChoosingSearch
from .features import Features, has_outlier, on_rows
from .judging import Judge
from .laws.finding import TableLaws
from .methods import Recipe
from .plain.plain_climb import Errand, PlainClimb
from .problem import Problem
from .ridge import Ridge
from .running import Plan, WarmStartError, run_climb
from .selection import Candidate
from .term_sampler import TermSampler


class DefaultSearch(ChoosingSearch):
    def __init__(self, problem: Problem, plan: Plan, brief: Brief) -> None:
        self.brief, self.plan, self.settings, functions = (
            brief,
            plan,
            brief.settings,
            brief.functions,
        )
        self.laws = TableLaws(problem.table, problem.target, problem.weights, self.settings)
        if brief.start is not None:
            self.laws.add_start(brief.start, plan.earlier.frame.features if plan.earlier else ())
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
        self.state.ensemble, self.observations = self.ensemble, self.features[0].observations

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

        base, functions = constant(0.0), self.brief.functions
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
        if {MIN, MAX} <= self.brief.functions:
            rows = problem.target, problem.weights, observations
            ensemble.bounds = problem.loss.bounds(*rows, settings.overshoot)

    def _find(self, rules: list[list[Rule]], callbacks: Sequence[Rule], owner: Any) -> None:
        self._weigh(self.observations)
        super()._find(rules, callbacks, owner)

    def _before_climbing(
        self, judge: Judge, has_law: bool, is_late: Callable[[], bool]
    ) -> Iterable[Candidate]:
        """Plain formulas for the front, from a climb that is quickly made again and so not kept."""
        plan, brief, plain = self.plan, self.brief, self.settings.plain
        limit, key = brief.max_length or plain.front_length, (self.state.seed, len(self.recipes))
        limit = min(limit, plain.length_beside_law) if has_law else limit
        errand = Errand(limit, plain.front_effort, plan.sample_size, key, is_late)
        method = PlainClimb(self.problem, brief.functions, self.settings, errand, Climb())
        most = min(plan.max_iter, 1 if has_law else plain.front_generations)
        run_climb(replace(plan, max_iter=most, max_time=None), [], None, method, [])
        return judge.plain(method.front(), competes=False)

    def _candidates(self, judge: Judge) -> Iterable[Candidate]:
        return judge.candidates(self.state, self.recipes, self.features)
