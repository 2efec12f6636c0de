"""The default search's climbs: the rows that each one gets, and its method."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._core.graph import Node, apply, constant, variable
from .._core.lazy import lazy
from .._core.primitives import ADD, MAX, MIN, MUL
from .._data.arrays import some_rows
from .._data.rows import Rows
from .._data.training import Problem
from .._engine.evaluation import evaluate
from .._fit.observations import as_observations, stake_of
from .._gsgp.methods import OnSample, Recipe, following
from .._gsgp.samplers import individual_on
from .._gsgp.space import Space
from .._select.ensemble import Role
from .._select.state import FitState
from .._settings import Settings
from .column_choice import promising_columns
from .line_up import is_wide, line_up
from .patches.patch_climb import PatchClimb
from .smooth.features import Features
from .smooth.ridge import Ridge
from .smooth.sampler import TermSampler


class Crew:
    """`roles` are those of an earlier fit, or else the line-up for this table.

    If it `has_start`, that is the table's last input.
    """

    def __init__(
        self,
        problem: Problem,
        roles: list[Role] | None,
        functions: frozenset[int],
        sample_size: int,
        has_start: bool,
        settings: Settings,
    ) -> None:
        self.problem, self.settings, self._functions = problem, settings, functions
        self._sample_size, self._has_start = sample_size, has_start
        self.table_rows = as_observations(problem.rows, problem.loss, settings)
        self.n_rows = round(self.table_rows.copies.sum())
        self.roles = roles or line_up(problem, self.n_rows, functions, settings)
        self._known: dict[tuple[int, bool], tuple[list[Space], Features]] = {}

    def most_rows(self, role: Role) -> int:
        settings, frame = self.settings, self.problem.frame
        if role == "patches":
            return settings.patches.rows
        if role == "ridge" and len(frame.features) > settings.ridge_side:
            return settings.ridge_side
        most = settings.ridge_rows if role == "ridge" else settings.climb_rows
        return settings.held_rows(most, len(frame.features))

    def _rows(self, place: int) -> Rows:
        """On many rows, or on a wide table, each climb takes its own sample of them."""
        problem, role, rows = self.problem, self.roles[place], self.table_rows
        if not problem.rows.size == problem.whole.size <= self.most_rows(role):
            sample = problem.sample(self.most_rows(role), place)
            rows = as_observations(sample, problem.loss, self.settings)
        if role == "terms" and is_wide(problem, self.n_rows, self.settings):
            kept = some_rows(rows.size, round(self.settings.wide_share * rows.size), place)
            rows = rows.take(kept)
        return rows

    def smooth(self, place: int) -> tuple[list[Space], Features]:
        """The spaces and features of a climb that is not over patches."""
        softens = self.roles[place] == "softened"
        if (place, softens) not in self._known:
            rows, settings = self._rows(place), self.settings
            if "patches" in self.roles:
                stake = stake_of(rows, self.problem.loss, settings)
                least = max(settings.least_saving, settings.modest_share * stake)
                most = settings.modest_constants
                settings = replace(settings, most_constants=most, least_saving=least)
            key = -1 if rows is self.table_rows else place, softens
            if key not in self._known:
                spaces = self.problem.spaces_on(rows)
                own = spaces[0], rows.observations, self._functions, settings, softens
                self._known[key] = spaces, Features.of(*own)
            self._known[place, softens] = self._known[key]
        return self._known[place, softens]

    @lazy
    def patch_columns(self) -> list[int]:
        if not {MIN, MAX} <= self._functions:
            return []
        return promising_columns(self.problem, self.settings.patches.most_columns)

    def method(self, place: int, state: FitState) -> Any:
        problem, role = self.problem, self.roles[place]
        if role == "patches":
            task = self._rows(place), self.patch_columns, self._sample_size, self.settings
            method: Any = PatchClimb(problem, *task, (state.seed, place), state.climbs[place])
        else:
            method = following(self._recipe(place), state, place)
        if (most := self.most_rows(role)) >= problem.whole.size == problem.rows.size:
            return method
        return OnSample(method, self._error, min(most / problem.rows.size, 1.0))

    @lazy
    def _inputs(self) -> Any:
        table = self.problem.table
        return np.vstack([table.inputs.columns, table.raw])

    @np.errstate(all="ignore")
    def _error(self, formulas: Sequence[Node]) -> float:
        problem, frame = self.problem, self.problem.frame
        scores = evaluate(frame.all_scores(frame.scores(formulas)), self._inputs)
        return float(np.fmin(frame.loss.measure(problem.target, scores, problem.weights), 1e300))

    def _recipe(self, place: int) -> Recipe:
        (spaces, features), role = self.smooth(place), self.roles[place]
        base, functions, space = constant(0.0), self._functions, spaces[0]
        if role == "ridge":
            sample: Any = Ridge(features, functions).sample
        else:
            if role == "polynomial":  # which makes the most readable short formulas
                functions &= {ADD, MUL}
                if "patches" in self.roles:
                    most = self.settings.polynomial_constants
                    features = replace(
                        features, settings=replace(features.settings, most_constants=most)
                    )
            if self._has_start and space._loss.keeps_units:  # it is the last input
                slope = np.average(space.columns[-1] * space.target, weights=space.weights)
                base = apply(MUL, float(slope), variable(space.n_inputs - 1))
            sampler = TermSampler(features)
            sample = partial(sampler.sample, n=self._sample_size, functions=functions)
        return Recipe(spaces, lambda space, rng: individual_on(space, base), sample)
