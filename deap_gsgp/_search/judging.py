"""Turn a search's formulas into candidates, measured and priced alike."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from .._climb.loop import Climb
from .._core.graph import Node, constant
from .._data.arrays import some_rows
from .._engine.evaluation import evaluate
from .averaging import bounded
from .methods import Recipe
from .problem import Problem
from .recipes import TermRecipe
from .selection import Candidate, Origin, Yardstick, count_constants
from .settings import Settings
from .state import FitState
from .term_fit import deflation_path
from .term_sampler import fit_of


class Judge:
    """Measures formulas on the training rows, or on a sample of very many.

    The climbs get `given` constants, those of a user's start, for nothing, so their rivals do too.
    """

    def __init__(
        self, problem: Problem, observations: float, given: int, settings: Settings
    ) -> None:
        space, self.frame, self.settings = problem.spaces[0], problem.frame, settings
        rows = some_rows(space.n_rows, settings.judged_rows)
        self.columns, self.target = problem.table.raw_columns(rows), problem.target[rows]
        self.weights = None if space.weights is None else space.weights[rows]
        self.levels = [
            *map(constant, self.frame.loss.best_constants(problem.target, space.weights))
        ]
        free = len(self.levels) + given
        self.yardstick = Yardstick(
            self.frame, observations, self.error(self.levels), free, settings
        )

    @np.errstate(all="ignore")
    def error(self, scores: Sequence[Node]) -> float:
        """Infinite where a formula is undefined."""
        values = evaluate(self.frame.all_scores(scores), self.columns)
        return float(np.fmin(self.frame.loss.measure(self.target, values, self.weights), math.inf))

    def candidate(self, origin: Origin, scores: Sequence[Node], constants: int) -> Candidate:
        return self.yardstick.formula(origin, scores, self.error(scores), constants)

    def candidates(self, state: FitState, recipes: Sequence[Recipe]) -> Iterator[Candidate]:
        """The constant, ever shorter forms of each vocabulary's best climb, and the average."""
        yield self.candidate("constant", self.levels, len(self.levels))
        priced = state.priced_errors(state.gen)
        best: dict[frozenset[int], tuple[Climb, TermRecipe]] = {}
        for place in np.argsort(priced, kind="stable"):
            climb, recipe = state.members[place], recipes[place]
            if isinstance(recipe, TermRecipe) and climb.gen:
                best.setdefault(recipe.functions, (climb, recipe))
        for climb, recipe in best.values():
            shorten = self._deflations if len(recipe.spaces) == 1 else self._stages
            for formulas, count, is_risky in shorten(climb, recipe):
                scores = self.frame.raw_scores(formulas)
                needs_bound = is_risky or count > self.settings.short
                yield self.candidate(
                    "climb", bounded(scores, state.bounds if needs_bound else None), count
                )

        scores, record = state.average_scores, state.members[int(np.argmin(priced))].records[-1]
        error = self.error(scores)
        # A climb on a sample of the rows measured its error on others than ours.
        is_sampled = len(self.target) > self.settings.climb_rows
        best_climb = (error if is_sampled else record["error"]) + record["price"]
        yield self.yardstick.average(scores, error, best_climb)

    def _deflations(
        self, climb: Climb, recipe: TermRecipe
    ) -> Iterator[tuple[Sequence[Node], int, bool]]:
        for fit in deflation_path(
            fit_of(climb.stages[climb.gen][0], recipe.spaces[0], recipe.features)
        ):
            has_product = max(map(len, fit.terms.products)) > 1
            is_risky = has_product and fit.priced_error > self.settings.clear
            yield [fit.terms.node(recipe.features, fit.goal.unit)], len(fit.constants), is_risky

    def _stages(
        self, climb: Climb, recipe: TermRecipe
    ) -> Iterator[tuple[Sequence[Node], int, bool]]:
        stages, most = (
            list(dict.fromkeys(climb.stages[: climb.gen + 1])),
            self.settings.front_stages,
        )
        places = np.unique(np.geomspace(1, len(stages), most).round().astype(int))
        chosen = [stages[place - 1] for place in places]
        # The classes move in turn, and the states between are the shortest formulas.
        for before, after in pairwise(stages[:3]):
            chosen += [after[:moved] + before[moved:] for moved in range(1, min(len(after), most))]
        return ((formulas, count_constants(formulas), False) for formulas in chosen)
