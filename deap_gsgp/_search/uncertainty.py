"""What a finished fit keeps of its rows so as to give standard errors and intervals."""

import math
import operator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from .._core import primitives as p
from .._core.expansion import expand
from .._core.graph import Node, apply, constant, shared
from .._core.primitives import Array
from .._data.arrays import some_rows
from .._data.losses import Loss
from .._data.rows import Rows
from .._engine.evaluation import evaluate
from .covariance import Covariance, covariance_of, fitted_numbers
from .problem import Problem
from .scatter import Scatter, scale_of, shape_of, size_terms
from .selection import Candidate
from .state import FitState, Uncertainty


class UncertaintySettings(NamedTuple):
    #: The rows for the model's scatter and its covariance, and for both of any other member.
    rows: int = 3000
    covariance_rows: int = 20_000
    member_rows: int = 1000
    #: The scale may read so many inputs, of the first so many, given so many rows for each.
    inputs: int = 8
    seen_inputs: int = 200
    rows_per_input: int = 15
    #: A climbed formula with more constants, or a member with more than the second, is not read.
    readable: int = 12
    short: int = 4
    #: A term that was picked from many takes this much freedom beyond that of its constant.
    picking: float = 1.0
    #: New misses are larger than the training ones by this power of a climb's priced error.
    optimism: float = 1.0


UNCERTAINTY = UncertaintySettings()
_KNOWN = 1e9  # the freedom of noise that is known


def _thinned(share: float, rows: Rows, first: int) -> list[Rows]:
    return [rows.take(np.random.default_rng(first).random(rows.size) < share)]


def _even_sample(problem: Problem, count: int) -> Rows:
    """In random order. The problem's own samples favour what is rare, and new rows will not."""
    rows = problem.pool
    if rows.size < problem.whole.size:
        parts = problem.whole.total(partial(_thinned, count / problem.whole.size), operator.add)
        rows = Rows(*map(np.hstack, zip(*parts, strict=True)))
    return rows.take(np.random.default_rng(0).permutation(some_rows(rows.size, count)))


class _Survey:
    """Measures the members of a front. The model comes first, since the others borrow from it."""

    def __init__(self, problem: Problem, state: FitState) -> None:
        self.problem, self.state, self.count = problem, state, problem.whole.size
        self.rows = _even_sample(problem, UNCERTAINTY.rows)
        self.few = self.rows.take(slice(UNCERTAINTY.member_rows))
        self._sample = problem.sample(UNCERTAINTY.member_rows)
        self._borrowed: tuple[list[Node], Array] | None = None
        self._least, target = None, problem.pool.target
        if (
            target.min() >= 0
            and target.any()
            and (self.count >= 100 or not problem.loss.keeps_units)
        ):
            self._least = float(target[target > 0].min()) if target.min() == 0 else 0.0

    def covariance(
        self, member: Candidate, is_model: bool, places: list[list[int]] | None
    ) -> Covariance | None:
        problem, most = self.problem, UNCERTAINTY.readable if is_model else UNCERTAINTY.short
        is_long = member.origin == "climb" and (member.constants or 0) > most
        if len(member.scores) > 1 or member.origin == "average" or is_long:
            return None
        if member.origin == "climb" and member.scores[0].size > 40 * most:
            return None
        tokens, is_bounded = list(expand(member.scores[0])), member.origin in ("plain", "climb")
        places = [[at] for at in fitted_numbers(tokens, is_bounded)] if places is None else places
        rows = problem.sample(UNCERTAINTY.covariance_rows) if is_model else self._sample
        return covariance_of(tokens, places, rows, self.count, problem.loss, problem.sigma_unit)

    def _inputs(self, sizes: Array) -> tuple[list[Node], Array]:
        """The functions of one input that go best with the misses' sizes."""
        features = self.problem.table.features[: UNCERTAINTY.seen_inputs]
        values = np.tanh(evaluate(features, self.rows.columns) / 2)
        values, ranks = np.vstack([values, values * values]), sizes.argsort().argsort()
        leans = np.abs((values * (ranks - ranks.mean())).sum(axis=1)) / (values.std(axis=1) + 1e-9)
        count = min(UNCERTAINTY.inputs, len(sizes) // UNCERTAINTY.rows_per_input)
        best = np.argsort(-leans, kind="stable")[:count].tolist()
        terms = [
            apply(p.TANH, apply(p.MUL, 0.5, shared(features[at % len(features)]))) for at in best
        ]
        pairs = zip(best, terms, strict=True)
        return [x if at < len(features) else apply(p.SQUARE, x) for at, x in pairs], values[best]

    def _freedom_and_growth(
        self, member: Candidate, covariance: Covariance | None
    ) -> tuple[float, float]:
        """The rows that the fit left free, and how much larger new misses are than the old.

        The growth leaves out what a covariance adds for each row by itself.
        """
        state, count = self.state, self.count
        if member.origin == "average":
            records = [climb.records[-1] for climb in state.members]
            prices = [x.get("price", 0.0) / x["error"] if x["error"] else 0.0 for x in records]
            ratio = 1 + float(np.dot(state.shares(state.gen), prices))
            ratio = state.frame.loss.mean_deviance(ratio) / state.frame.loss.mean_deviance(1.0)
            growth = max(ratio, 1.0) ** (UNCERTAINTY.optimism / 2)
            return max(count / growth, 1.0), growth
        counted = len(covariance.root) if covariance else 0
        tuned = counted or member.constants or 0
        picked = UNCERTAINTY.picking * max(tuned - 1, 0) * (member.origin in ("plain", "climb"))
        taken = max(min(tuned + picked, 0.7 * count), counted)
        freedom = max(count - taken, 0.0)
        return freedom, math.sqrt((count + taken - counted) / freedom) if freedom else math.inf

    def scatter(
        self, member: Candidate, scores: Array, covariance: Covariance | None
    ) -> Scatter | None:
        rows, unit = self.few if self._borrowed else self.rows, self.problem.sigma_unit
        predicted = self.problem.loss.predictions(scores[: rows.size])
        misses, (freedom, growth) = (
            rows.target - predicted,
            self._freedom_and_growth(member, covariance),
        )
        sizes = np.abs(misses) if unit is None else unit / np.sqrt(rows.weights)
        if not np.isfinite(misses).all() or (unit is None and not freedom):
            return None
        if not sizes.any():
            return Scatter(constant(0.0), [(0.0, 0.0)], freedom)
        own = size_terms(predicted, len(rows.columns))
        terms, values = self._borrowed or self._inputs(sizes)
        values = np.vstack([own[1], values[:, : rows.size]])
        weights = rows.copies / rows.copies.mean()
        scale, logs = scale_of(sizes, weights, own[0] + terms, values, (1, 2, len(terms)))
        self._borrowed = self._borrowed or (terms, values[3:])
        # Error bars are believed, unless the misses are far too large for them.
        squares = float(((misses / sizes) ** 2).mean()) * self.count
        is_known = unit is not None and not squares > chdtri(freedom or 1, 0.01)
        scaled = (sizes if is_known else misses) / np.exp(logs)
        spread = math.sqrt(np.average(scaled * scaled, weights=weights))
        knots = [(0.0, 0.0)] if is_known else shape_of(scaled / spread, weights)
        if is_known:
            freedom, growth = _KNOWN, 1.0 if covariance else math.sqrt(2 - freedom / self.count)
        scale = apply(p.MUL, spread * growth, apply(p.EXP, scale))
        return (
            Scatter(scale, knots, freedom, self._least) if math.isfinite(spread * growth) else None
        )


@np.errstate(all="ignore")
def uncertainties(
    problem: Problem, state: FitState, named: tuple[list[str], list[list[int]]] | None = None
) -> list[Uncertainty]:
    """One for each member of the front. A template has `named` its numbers and their places."""
    front, survey, found = state.front, _Survey(problem, state), {}
    order = sorted(range(len(front)), key=lambda place: place != state.chosen)
    scores: list[Array] = []
    if state.frame.classes is None:
        scores += [*evaluate(front[state.chosen].scores, survey.rows.columns)]
        others = [front[place].scores[0] for place in order[1:]]
        scores += [*evaluate(others, survey.few.columns)] if others else []
    for at, place in enumerate(order):
        covariance = survey.covariance(front[place], not at, named and named[1])
        covariance = covariance and covariance._replace(names=named and named[0])
        scatter = survey.scatter(front[place], scores[at], covariance) if scores else None
        found[place] = Uncertainty(covariance, scatter)
    return [found[place] for place in range(len(front))]


@np.errstate(all="ignore")
def interval(score: Node, loss: Loss, known: Uncertainty, columns: Array, level: float) -> Array:
    """The bounds for each row."""
    covariance, scatter = known
    assert scatter is not None
    scores, *moves = (
        covariance.outputs(score, columns) if covariance else evaluate([score], columns)
    )
    predicted, doubt = loss.predictions(scores), np.zeros(len(scores))
    if covariance and moves:
        error = covariance.deviation * np.hypot.reduce(np.abs(moves))
        doubt = error if loss.keeps_units else loss.predictions(scores + error) - predicted
    return scatter.bounds(columns, predicted, np.nan_to_num(doubt, posinf=np.inf), level)
