"""The default search, as a regressor and a classifier."""

import copy
import dataclasses
import math
import time
from collections.abc import Iterable
from typing import Any, Self

import pandas as pd

from .._climb.stopping import EDV, Rule
from .._core.checks import check_count
from .._core.graph import Node
from .._core.primitives import MAX, MIN, PRIMITIVES, Array
from .._deap.language import Language
from .._search.laws import NOISELESS
from .._search.laws_of_table import add_start, first_model, laws_for
from .._search.problem import Problem, Table
from .._search.recipes import TermRecipe, default_recipes
from .._search.running import Plan
from .._search.state import FitState
from .._search.term_sampler import Stagnation, read_functions
from .base import Climber
from .front import (
    Judge,
    Member,
    best_within,
    climbed_members,
    complexity_of,
    count_constants,
    default_within,
    formula_for,
    front_table,
)
from .tasks import Classifier, Regressor

OVERSHOOT = 0.1  # how far predictions may leave the target's range, as a share of it
SHARPNESS = 1.0  # times the root of the row count: how strongly the mean favours better climbs


class DefaultSearch(Climber):
    def __init__(
        self,
        *,
        max_complexity: int | None = None,
        functions: Iterable[str] | None = None,
        stop: Any = "tie",
        max_iter: int = 100,
        sample_size: int = 120,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        """
        :param max_complexity: The most items in `sympy.preorder_traversal(self.sympy())`.
        :param functions: The names, such as "sin", that the formula may use beside + − ×.
        :param stop: "tie", which here is `Stagnation()`; "edv"; a callable; a list; or None.
        :param max_iter: The most generations of each climb; under `warm_start`, in all.
        :param sample_size: The neighbours sampled in each generation.
        :param max_time: The most seconds for the climbs, checked after each generation.
        :param warm_start: Go on from the fitted model, on the same data.
        :param n_jobs: Climbs to run at once, through joblib. The model does not depend on it.
        :param verbose: Show a progress bar on standard error.
        """
        self.max_complexity = max_complexity
        self.functions = functions
        self.stop = stop
        self.max_iter = max_iter
        self.sample_size = sample_size
        self.max_time = max_time
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _check_settings(self) -> None:
        if self.max_complexity is not None:
            check_count("max_complexity", self.max_complexity, 1)
        read_functions(self.functions)
        super()._check_settings()

    def _named_rules(self) -> dict[str, Rule]:
        return {"tie": Stagnation(), "edv": EDV()}

    def _recipes(self, problem: Problem) -> list[Any]:
        return default_recipes(problem.spaces, read_functions(self.functions), self.sample_size)

    def _spaces(self, problem: Problem, recipe: Any) -> list[Any]:
        return recipe.spaces

    def _function_names(self) -> list[str]:
        return sorted(PRIMITIVES[op].name for op in read_functions(self.functions))

    def _state_for(self, problem: Problem, n_climbs: int) -> FitState:
        state, names = super()._state_for(problem, n_climbs), self._function_names()
        if state.notes.get("functions", names) != names:
            raise ValueError(
                "warm_start needs the same functions that the fit began with. Set "
                "warm_start=False to fit afresh."
            )
        return state

    def _further_formulas(self, problem: Problem, plan: Plan) -> list[Node]:
        """Formulas in raw units from outside the climbs. They join the front, and may win."""
        return []

    def _is_exact(self, formula: Node, judge: Judge) -> bool:
        """Whether a formula fits to within rounding, and is as short as was asked."""
        if not judge.error([formula]) < NOISELESS * judge.frame.scale:
            return False
        limit = self.max_complexity
        return limit is None or complexity_of(formula_for(judge.frame, [formula])) <= limit

    def _bounds(self, problem: Problem, observations: float) -> list[float] | None:
        if len(problem.spaces) > 1 or not {MIN, MAX} <= read_functions(self.functions):
            return None
        if problem.frame.classes is not None:
            # A table supports no odds much longer than its own row count.
            longest = math.log(max(observations / 2, 100)) + abs(problem.frame.offsets[0])
            return [-longest, longest]
        low, high = float(problem.target.min()), float(problem.target.max())
        return [low - OVERSHOOT * (high - low), high + OVERSHOOT * (high - low)]

    def _search(
        self, problem: Problem, recipes: list[Any], plan: Plan, callbacks: list[Rule]
    ) -> None:
        state, observations = self._state, recipes[0].features.observations
        state.formulas, state._latest = [], None
        state.notes = {
            "functions": self._function_names(),
            "votes": [recipe.votes for recipe in recipes],
            "sharpness": SHARPNESS * math.sqrt(observations),
            "bounds": self._bounds(problem, observations),
        }
        further, judge = self._further_formulas(problem, plan), Judge(problem, observations)
        is_exact = bool(further) and self._is_exact(further[0], judge)
        plan = dataclasses.replace(plan, max_iter=0) if is_exact else plan
        try:
            super()._search(problem, recipes, plan, callbacks)
        except KeyboardInterrupt:
            # The climbs' mean is ready at once, but it keeps to no size limit.
            if self.max_complexity is not None and state.members:
                self._choose(recipes, further, judge, is_exact)
            raise
        if is_exact:
            state.stop_reason = "exact law: a short formula leaves nothing to climb"
        self._choose(recipes, further, judge, is_exact)

    def _choose(
        self, recipes: list[Any], further: list[Node], judge: Judge, is_exact: bool
    ) -> None:
        """Make the front, and pick the model from it."""
        state = self._state
        members = [Member((node,), count_constants([node])) for node in further]
        members += climbed_members(state, recipes)
        measured = [(member, judge.error(member.outputs)) for member in members]
        members, errors = map(list, zip(*(m for m in measured if m[1] < math.inf), strict=True))
        mean_error = judge.error(state.mean_outputs)
        default = 0 if is_exact else judge.choose(state, members, errors, mean_error)
        state.formulas = [member.outputs for member in members]
        state.notes |= {"errors": errors, "mean_error": mean_error, "default": default}
        state.chosen = default_within(state, self.max_complexity)

    def _check_loaded(self) -> None:
        state = self._state
        notes, records = state.notes, [record for c in state.climbs for record in c.records]
        try:
            errors = notes.get("errors", [])
            numbers = [*notes["votes"], notes["sharpness"], *(notes["bounds"] or []), *errors]
            numbers += [record["error"] + record.get("price", 0.0) for record in records]
            numbers += [n for c in state.climbs for own in c.notes.values() for n in own.values()]
            numbers.append(sum(notes["votes"]))
            is_sound = (
                all(math.isfinite(number) for number in numbers)
                and len(notes["votes"]) == len(state.climbs)
                and min(notes["votes"]) >= 1
                and notes["sharpness"] >= 0
                and (notes["bounds"] is None or len(notes["bounds"]) == 2)
                and len(errors) == len(state.formulas)
                and ("errors" not in notes or notes["default"] in (None, *range(len(errors))))
                and ("errors" not in notes or notes["mean_error"] >= 0)
            )
        except (LookupError, TypeError):
            is_sound = False
        if not is_sound:
            raise ValueError("the search's notes are damaged")

    @property
    def front_(self) -> pd.DataFrame:
        """`complexity`, training `error` and `formula` of each model that no shorter one equals."""
        return front_table(self._fitted)

    def at_complexity(self, n: int) -> Self:
        """A fitted copy that holds the best member of `front_` with a complexity of at most n."""
        chosen = best_within(self._fitted, check_count("n", n, 1))
        twin = copy.copy(self)
        twin.max_complexity = int(n)
        twin._state = dataclasses.replace(copy.deepcopy(self._state), chosen=chosen)
        return twin


class SemanticRegressor(Regressor, DefaultSearch):
    """The default search: accurate without tuning, and its result is a formula."""

    def __init__(
        self,
        *,
        max_complexity: int | None = None,
        functions: Iterable[str] | None = None,
        start: Any = None,
        stop: Any = "tie",
        max_iter: int = 100,
        sample_size: int = 120,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        """
        :param start: A sympy expression in the columns' names. Its constants are refitted, and
            the search goes on from it.
        """
        super().__init__(
            max_complexity=max_complexity,
            functions=functions,
            stop=stop,
            max_iter=max_iter,
            sample_size=sample_size,
            max_time=max_time,
            warm_start=warm_start,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
        )
        self.start = start

    __init__.__doc__ = f"{DefaultSearch.__init__.__doc__}{__init__.__doc__}"

    def _problem(self, table: Table, y: Any, weights: Array | None, language: Language) -> Problem:
        if self.start is not None:
            add_start(self.start, table, y, weights)
            language = Language([f"x{place}" for place in range(len(table.features))])
        return super()._problem(table, y, weights, language)

    def _recipes(self, problem: Problem) -> list[Any]:
        recipes, first = super()._recipes(problem), first_model(problem)
        for recipe in recipes:
            if isinstance(recipe, TermRecipe):
                recipe.base = first
        return recipes

    def _further_formulas(self, problem: Problem, plan: Plan) -> list[Node]:
        deadline = math.inf if self.max_time is None else plan.started + self.max_time / 2
        functions = read_functions(self.functions)
        return laws_for(problem, functions, self._state.seed, lambda: time.time() > deadline)


class SemanticClassifier(Classifier, DefaultSearch):
    """The default search on class scores, under log loss."""

    def __init__(
        self,
        *,
        max_complexity: int | None = None,
        functions: Iterable[str] | None = None,
        class_weight: Any = None,
        stop: Any = "tie",
        max_iter: int = 100,
        sample_size: int = 120,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        """The settings are the regressor's, and `class_weight`: None, "balanced" or a dict."""
        super().__init__(
            max_complexity=max_complexity,
            functions=functions,
            stop=stop,
            max_iter=max_iter,
            sample_size=sample_size,
            max_time=max_time,
            warm_start=warm_start,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
        )
        self.class_weight = class_weight
