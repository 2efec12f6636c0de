"""The short formulas of a default search, and the choice between them and the climbs' mean."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import log_softmax

from .._core.graph import Node, constant, in_order, used_inputs
from .._core.model import Model
from .._core.primitives import CONST
from .._engine.evaluation import evaluate
from .._search.averaging import bounded
from .._search.features import EXACT, MAX_ROWS
from .._search.problem import Problem
from .._search.recipes import TermRecipe
from .._search.state import FitState, Frame
from .._search.term_fit import deflation_path
from .._search.term_sampler import fit_of

_MEASURED_ROWS = 100_000
_STAGES = 12  # the most that one multiclass climb gives to the front
SHORT = 10  # the most constants in a formula that may replace the mean
ROWS_PER_CONSTANT = 30
_NOISE = 4.0  # in deviance: two standard errors
_CLEAR = 0.1  # with errors below this share of the target's spread, few rows will do


class Member(NamedTuple):
    """Formulas in raw units, and how many of their constants were fitted."""

    outputs: tuple[Node, ...]
    constants: int


def count_constants(outputs: Sequence[Node]) -> int:
    """The numbers in the formulas, other than simple ones such as 2 and 0.5."""
    nodes = in_order(outputs)
    ops = np.frombuffer(b"".join(node.ops for node in nodes), np.uint8)
    sizes = np.abs(np.frombuffer(b"".join(node.args for node in nodes))[ops == CONST])
    return int(((sizes > 10) | (sizes % 0.5 != 0)).sum())


def _finished(
    state: FitState, formulas: Sequence[Node], constants: int, is_risky: bool = False
) -> Member:
    outputs = state.frame.in_raw_units(formulas)
    if is_risky or constants > SHORT:
        outputs = tuple(bounded(node, state.bounds) for node in outputs)
    return Member(outputs, constants)


def climbed_members(state: FitState, recipes: Sequence[Any]) -> Iterator[Member]:
    """The constant model, then ever shorter forms of the best climb of each vocabulary."""
    n_formulas = len(state.frame.offsets)
    yield _finished(state, [constant(0.0)] * n_formulas, n_formulas)
    best: dict[frozenset[int], Any] = {}
    for place in np.argsort(state.priced_errors(state.gen), kind="stable"):
        climb, recipe = state.members[place], recipes[place]
        if isinstance(recipe, TermRecipe) and climb.gen:
            best.setdefault(recipe.functions, (climb, recipe))
    for climb, recipe in best.values():
        if n_formulas == 1:
            whole = fit_of(climb.stages[climb.gen][0], recipe.spaces[0], recipe.features)
            for fit in deflation_path(whole):
                node = fit.terms.node(recipe.features, fit.goal.unit)
                # A product that was fitted to noisy rows may run wild beyond them.
                is_risky = max(map(len, fit.terms.products)) > 1 and fit.priced_error > _CLEAR
                yield _finished(state, [node], len(fit.precisions), is_risky)
        else:
            stages = list(dict.fromkeys(climb.stages[: climb.gen + 1]))
            for place in np.unique(np.geomspace(1, len(stages), _STAGES).round().astype(int)):
                yield _finished(state, stages[place - 1], count_constants(stages[place - 1]))
            # The classes move in turn, and the states between are the shortest formulas.
            for before, after in pairwise(stages[:3]):
                for moved in range(1, min(n_formulas, _STAGES)):
                    partial = after[:moved] + before[moved:]
                    yield _finished(state, partial, count_constants(partial))


class Judge:
    """Measures formulas in raw units on the training rows, or on a sample of very many."""

    def __init__(self, problem: Problem, observations: float) -> None:
        space = problem.spaces[0]
        rows = np.arange(space.n_rows)
        if len(rows) > _MEASURED_ROWS:
            rows = np.sort(np.random.default_rng(0).choice(rows, _MEASURED_ROWS, replace=False))
        self.frame, self.observations = problem.frame, observations
        start = problem.table.start
        # The climbs get a start's refitted constants for nothing, so their rivals do too.
        self.free_constants = len(self.frame.offsets) + (
            count_constants([start.node]) if start else 0
        )
        self.columns, self.target = problem.table.raw_columns(rows), problem.target[rows]
        self.weights = None if space.weights is None else space.weights[rows]

    def error(self, outputs: Sequence[Node]) -> float:
        """The RMSE or mean log loss; infinite where a formula is undefined."""
        values = evaluate(self.frame.model(outputs).outputs, self.columns)
        with np.errstate(all="ignore"):
            if self.frame.classes is None:
                squares = ((values[0] - self.target) / self.frame.scale) ** 2
                error = self.frame.scale * np.sqrt(np.average(squares, weights=self.weights))
            else:
                logs = log_softmax(values, axis=0)[self.target, np.arange(len(self.target))]
                error = -np.average(logs, weights=self.weights)
        return float(np.fmin(error, math.inf))

    def deviance(self, error: float) -> float:
        if self.frame.classes is None:
            return self.observations * math.log(
                max(min(error / self.frame.scale, 1e100) ** 2, EXACT)
            )
        return 2 * self.observations * error

    def _best_priced_error(self, state: FitState, mean_error: float) -> float:
        priced = state.priced_errors(state.gen)
        best = state.members[int(np.argmin(priced))].records[-1]
        # A climb on a sample of the rows measured its error on others than ours.
        is_sampled = len(self.target) > MAX_ROWS
        return (mean_error if is_sampled else best["error"]) + best.get("price", 0.0)

    def choose(
        self, state: FitState, members: list[Member], errors: list[float], mean_error: float
    ) -> int | None:
        """The best short formula among those that fit as well as the mean within the noise.

        That is so if its error is next to the mean's, or if it beats the best climb when each
        constant is priced. On noisy data its inputs are priced too and it must win clearly, or the
        mean predicts better.
        """
        price, naming = math.log(max(self.observations, 3)), 2 * math.log(len(self.frame.features))
        rival = self.deviance(self._best_priced_error(state, mean_error))
        costs = {}
        for place, ((outputs, count), error) in enumerate(zip(members, errors, strict=True)):
            n_inputs = len(used_inputs(outputs))
            cost = self.deviance(error) + price * max(count - self.free_constants, -1)
            is_clear = self.frame.classes is None and error < _CLEAR * self.frame.scale
            if not n_inputs:
                qualifies = cost <= rival + _NOISE
            elif is_clear:
                is_near = error < 1.5 * max(mean_error, math.sqrt(EXACT) * self.frame.scale)
                can_tell = count <= min(SHORT, self.observations / 2)
                qualifies = can_tell and is_near and cost <= rival + _NOISE
            else:
                cost += naming * n_inputs
                gap = self.deviance(error) - self.deviance(mean_error)
                is_level = gap < _NOISE and error < 1.03 * mean_error and cost < rival + _NOISE
                is_better = cost < rival - _NOISE and error < 1.1 * mean_error
                can_tell = count <= min(SHORT, self.observations / ROWS_PER_CONSTANT)
                qualifies = can_tell and (is_level or is_better)
            if qualifies:
                costs[place] = cost
        return min(costs, key=costs.__getitem__, default=None)


def formula_for(frame: Frame, outputs: Sequence[Node]) -> Any:
    """Formulas in raw units, as `sympy()` would give them."""
    from .._export.formula import simplify  # sympy is slow to import

    return simplify(frame.model(outputs))


def formula_of(state: FitState, place: int | None) -> Any:
    """Member `place`, or the climbs' mean for None."""
    return formula_for(state.frame, state.mean_outputs if place is None else state.formulas[place])


def complexity_of(formula: Any) -> int:
    from .._export.compact import size

    return sum(map(size, formula.values())) if isinstance(formula, dict) else size(formula)


def _errors(state: FitState) -> dict[int | None, float]:
    """The training error of each member that may be offered. Past a short default, none is."""
    notes = state.notes
    if "errors" not in notes:  # the fit was interrupted
        return {None: float(state.history["error"].iloc[-1]) if state.members else math.inf}
    errors: dict[int | None, float] = dict(enumerate(notes["errors"]))
    if notes["default"] is None:
        return errors | {None: notes["mean_error"]}
    floor = errors[notes["default"]]
    return {place: error for place, error in errors.items() if error >= floor}


def front_table(state: FitState) -> pd.DataFrame:
    """The members that no shorter one equals, shortest first."""
    rows = []
    for place, error in _errors(state).items():
        formula = formula_of(state, place)
        rows.append((complexity_of(formula), error, formula))
    table = pd.DataFrame(rows, columns=["complexity", "error", "formula"])
    table = table.sort_values(["complexity", "error"], kind="stable")
    keeps = table["error"] < table["error"].cummin().shift(fill_value=math.inf)
    keeps.iloc[0] = True
    return table[keeps].reset_index(drop=True)


@lru_cache(maxsize=128)  # a walk along the front asks about each member many times
def _complexity(model: Model) -> int:
    from .._export.formula import simplify

    return complexity_of(simplify(model))


def _is_within(state: FitState, place: int | None, limit: int) -> bool:
    outputs = state.mean_outputs if place is None else state.formulas[place]
    # Simplifying a long mean is slow, and never merges this many of its numbers.
    is_hopeless = count_constants(outputs) > 100 + 4 * limit
    return not is_hopeless and _complexity(state.frame.model(outputs)) <= limit


def best_within(state: FitState, limit: int) -> int | None:
    """The place of the member with the lowest error whose complexity is at most `limit`."""
    errors = _errors(state)
    for place in sorted(errors, key=errors.__getitem__):
        if _is_within(state, place, limit):
            return place
    raise ValueError(f"No formula has a complexity of {limit} or less, not even the constant one.")


def default_within(state: FitState, limit: int | None) -> int | None:
    default = state.notes["default"]
    fits = limit is None or _is_within(state, default, limit)
    return default if fits or limit is None else best_within(state, limit)
