"""What a finished fit keeps of its rows so as to give standard errors and intervals."""

import math
import operator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from .._core import primitives as p
from .._core.columns import Column, only
from .._core.expansion import expand
from .._core.graph import Node, apply, constant, shared, substitute, used_inputs, variable
from .._core.primitives import Array
from .._core.unseen import unseen_rows, with_shares
from .._data.arrays import some_rows
from .._data.rows import Rows
from .._data.training import Problem
from .._engine.evaluation import evaluate
from .._fit.covariance import Covariance, covariance_of, fitted_numbers
from .._fit.residual_model import NORMAL, Scatter, pattern_of, power_of, shape_of, size_terms
from .._model.model import Model
from .criterion import Candidate
from .state import FitState, Uncertainty


class UncertaintySettings(NamedTuple):
    #: The rows for the model's scatter and its covariance, and for both of any other member.
    rows: int = 3000
    covariance_rows: int = 20_000
    member_rows: int = 1000
    #: The noise may follow so many inputs, of the first so many, given so many rows for each.
    inputs: int = 8
    seen_inputs: int = 200
    rows_per_input: int = 15
    #: One that the model does not read must go with the residuals' sizes by so many errors.
    own_evidence: float = 4.5
    #: Nobody reads the constants of a climbed formula with more of them, or with more nodes.
    readable: int = 12
    readable_nodes: int = 500
    #: A term that was picked from many takes this much freedom beyond that of its constant.
    picking: float = 1.0
    #: The picking leaves at least this share of the rows free.
    least_free: float = 0.3
    #: Error bars are believed, unless misses as large as the fit's have less than this chance.
    disbelief: float = 0.01
    #: So many targets that are never negative show that the next will not be.
    sign_rows: int = 100


UNCERTAINTY = UncertaintySettings()
_VALUES_IN_HAND = 2**21  # of the slopes by the constants, which every row has its own of
_KNOWN = 1e9  # the freedom of noise that is known


class Names(NamedTuple):
    """A template's constants, and the places of each among the tokens of its score."""

    names: list[str]
    places: list[list[int]]


def _thinned(share: float, rows: Rows, first: int) -> list[Rows]:
    return [rows.take(np.random.default_rng(first).random(rows.size) < share)]


def _even_sample(problem: Problem, count: int) -> Rows:
    """In random order. The problem's own samples favour what is rare, and new rows will not."""
    rows = problem.pool
    if rows.size < problem.whole.size:
        parts = problem.whole.total(partial(_thinned, count / problem.whole.size), operator.add)
        rows = Rows.joined(parts)
    return rows.take(np.random.default_rng(0).permutation(some_rows(rows.size, count)))


def _covariance(
    problem: Problem, member: Candidate, rows: Rows, named: Names | None
) -> Covariance | None:
    tokens = list(expand(member.scores[0]))
    numbers = fitted_numbers(tokens, is_bounded=member.origin in ("plain", "climb"))
    places = named.places if named else [[at] for at in numbers]
    if member.noise and not member.noise.is_constant:  # the weights that it was fitted with
        slopes = member.noise.slopes(evaluate(member.scores, rows.columns)[0])
        rows = rows._replace(weights=rows.weights * (slopes / slopes.max()) ** 2)
    given = problem.whole.size, problem.loss, problem.sigma_unit
    covariance = covariance_of(tokens, places, rows, *given)
    return covariance._replace(names=named.names) if covariance and named else covariance


def _is_readable(member: Candidate, is_model: bool) -> bool:
    if len(member.scores) > 1 or member.origin == "average":
        return False
    is_short = (member.constants or 0) <= UNCERTAINTY.readable
    is_short &= member.scores[0].size <= UNCERTAINTY.readable_nodes
    return member.origin != "climb" or (is_model and is_short)


class _Survey:
    """Finds the pattern of the noise around the model, which all the front's members share."""

    def __init__(self, problem: Problem, state: FitState) -> None:
        self.problem, self.state, self.count = problem, state, problem.whole.size
        self.rows = rows = _even_sample(problem, UNCERTAINTY.rows)
        self.predicted = problem.loss.predictions(
            evaluate(state.front[state.chosen].scores, rows.columns)[0]
        )
        unit = problem.sigma_unit
        self._sigma = None if unit is None else unit / np.sqrt(rows.weights)
        sizes = np.abs(rows.target - self.predicted) if self._sigma is None else self._sigma
        # The pattern reads the columns, the prediction, and then these functions of one input.
        self._pattern, self._terms, self._means = constant(0.0), list[Node](), list[float]()
        if sizes.any() and np.isfinite(sizes + self.predicted).all():
            terms, values = size_terms(self.predicted, len(rows.columns))
            (self._terms, others), first = self._inputs(sizes), len(rows.columns) + 1
            terms += map(variable, range(first, first + len(others)))
            blocks, weights = (1, 2, len(others)), rows.copies / rows.copies.mean()
            values, self._means = np.vstack([values, others]), others.mean(axis=1).tolist()
            expected = self._expected_pattern(terms[0])
            (logs,) = evaluate([expected], np.vstack([rows.columns, self.predicted]))
            found = pattern_of(sizes * np.exp(-logs), weights, terms, values, blocks)
            self._pattern = found if expected == self._pattern else apply(p.ADD, found, expected)
        self._table = np.vstack([rows.columns, self.predicted])
        self._patterns: dict[tuple[bool, ...], Node] = {}
        self._least, target = None, problem.pool.target
        is_sure = self.count >= UNCERTAINTY.sign_rows or not problem.loss.keeps_units
        if is_sure and target.min() >= 0 and target.any():
            self._least = float(target[target > 0].min()) if target.min() == 0 else 0.0

    def _expected_pattern(self, log_size: Node) -> Node:
        """What the loss, or the law's kind of noise, says of it beforehand."""
        noise, power = self.state.front[self.state.chosen].noise, self.problem.loss.noise_power
        if noise and not noise.is_constant:
            size = apply(p.ABS, variable(len(self.rows.columns)))
            return apply(p.LN, apply(p.ADD, size, noise.knee))
        return apply(p.MUL, power, log_size) if power else constant(0.0)

    def _inputs(self, sizes: Array) -> tuple[list[Node], Array]:
        """The functions of one input that go best with the misses' sizes."""
        features = self.problem.table.features[: UNCERTAINTY.seen_inputs]
        values = np.tanh(evaluate(features, self.rows.columns) / 2)
        values, ranks = np.vstack([values, values * values]), sizes.argsort().argsort()
        leans = np.abs((values * (ranks - ranks.mean())).sum(axis=1)) / (values.std(axis=1) + 1e-9)
        read = set(used_inputs(self.state.front[self.state.chosen].scores))
        is_read = np.tile([read.issuperset(used_inputs([each])) for each in features], 2)
        is_allowed = is_read | (leans > UNCERTAINTY.own_evidence * ranks.std() * len(sizes) ** 0.5)
        leans[~is_allowed] = -1.0
        count = min(UNCERTAINTY.inputs, len(sizes) // UNCERTAINTY.rows_per_input, is_allowed.sum())
        best = np.argsort(-leans, kind="stable")[:count].tolist()
        terms = [
            apply(p.TANH, apply(p.MUL, 0.5, shared(features[at % len(features)]))) for at in best
        ]
        pairs = zip(best, terms, strict=True)
        return [x if at < len(features) else apply(p.SQUARE, x) for at, x in pairs], values[best]

    def _pattern_for(self, member: Candidate) -> Node:
        """Any member but the model must need no column beside its own."""
        read, is_model = (
            set(used_inputs(member.scores)),
            member is self.state.front[self.state.chosen],
        )
        key = tuple(is_model or read.issuperset(used_inputs([term])) for term in self._terms)
        if key not in self._patterns:
            triples = zip(key, self._terms, self._means, strict=True)
            terms = [term if is_kept else constant(mean) for is_kept, term, mean in triples]
            inputs = [*map(variable, range(len(self._table))), *terms]
            (self._patterns[key],) = substitute([self._pattern], inputs)
        return self._patterns[key]

    def _freedom_and_growth(
        self, member: Candidate, covariance: Covariance | None
    ) -> tuple[float, float]:
        """The rows that the fit left free, and how much larger new misses are than the old.

        The growth leaves out what a covariance adds for each row by itself.
        """
        state, count = self.state, self.count
        if member.origin == "average":  # a climb's priced error is its estimate for new rows
            records = [climb.records[-1] for climb in state.members]
            prices = [x.get("price", 0.0) / x["error"] if x["error"] else 0.0 for x in records]
            ratio = 1 + float(np.dot(state.shares(state.gen), prices))
            ratio = state.frame.loss.mean_deviance(ratio) / state.frame.loss.mean_deviance(1.0)
            growth = math.sqrt(max(ratio, 1.0))
            return max(count / growth, 1.0), growth
        counted = len(covariance.root) if covariance else 0
        tuned = counted or member.constants or 0
        picked = UNCERTAINTY.picking * max(tuned - 1, 0) * (member.origin in ("plain", "climb"))
        taken = max(min(tuned + picked, (1 - UNCERTAINTY.least_free) * count), counted)
        freedom = max(count - taken, 0.0)
        return freedom, math.sqrt((count + taken - counted) / freedom) if freedom else math.inf

    def scatter(
        self, member: Candidate, predicted: Array, covariance: Covariance | None
    ) -> Scatter | None:
        """`predicted` is for the first so many of the survey's rows."""
        size, (freedom, growth) = len(predicted), self._freedom_and_growth(member, covariance)
        sizes, weights = self.rows.target[:size] - predicted, self.rows.copies[:size]
        is_known, shares = False, weights / weights.sum()
        if self._sigma is not None:
            squares = float(np.square(sizes / self._sigma[:size]).mean()) * self.count
            if is_known := squares <= chdtri(freedom or 1, UNCERTAINTY.disbelief):
                growth = 1.0 if covariance else math.sqrt(2 - freedom / self.count)
                sizes, freedom = self._sigma[:size], _KNOWN
        self._table[-1, :size] = predicted
        (logs,) = evaluate([pattern := self._pattern_for(member)], self._table[:, :size])
        is_own = is_known or member is self.state.front[self.state.chosen]
        power = 1.0 if is_own else power_of(np.abs(sizes), shares, logs)
        scaled = sizes * np.exp(-power * logs)
        largest = float(np.abs(scaled).max())  # the squares could overflow
        spread = largest and largest * math.sqrt((np.square(scaled / largest) * shares).sum())
        if not math.isfinite(spread * growth):
            return None
        knots = shape_of(scaled / spread, shares) if spread and not is_known else NORMAL
        return Scatter(pattern, power, spread * growth, knots, freedom, self._least)


@np.errstate(all="ignore")
def uncertainties(
    problem: Problem, state: FitState, named: Names | None = None
) -> list[Uncertainty]:
    """One for each member of the front."""
    front, model = state.front, state.front[state.chosen]
    few, many = map(problem.sample, (UNCERTAINTY.member_rows, UNCERTAINTY.covariance_rows))
    covariances = [
        _covariance(problem, member, many if member is model else few, named)
        if _is_readable(member, member is model)
        else None
        for member in front
    ]
    if state.frame.classes is not None:
        return [Uncertainty(covariance, None) for covariance in covariances]
    survey, others = _Survey(problem, state), [x.scores[0] for x in front if x is not model]
    columns = survey.rows.columns[:, : UNCERTAINTY.member_rows]
    predicted = [*problem.loss.predictions(evaluate(others, columns))] if others else []
    predicted.insert(state.chosen, survey.predicted)
    return list(map(Uncertainty, covariances, map(survey.scatter, front, predicted, covariances)))


def interval_columns(state: FitState) -> tuple[Column, ...]:
    """The model's, and any other that only the noise follows."""
    model, scatter = state.model, state.uncertainty.scatter
    followed = only(state.frame.columns, set(used_inputs([scatter.pattern] if scatter else [])))
    pairs = zip(model.columns, followed, strict=True)
    return tuple(other if own.kind == "unused" else own for own, other in pairs)


def _among_labels(model: Model, columns: Array, predicted: Array) -> Array:
    """Each row's standard deviation over the labels that an unseen one might be like."""
    variances = np.zeros(len(predicted))
    for place, is_unseen in unseen_rows(model.columns, columns).items():
        rows = columns[:, is_unseen]
        for code, share in enumerate(model.columns[place].shares):
            rows[place] = code
            (own,) = evaluate(model.outputs_for(rows), rows)
            variances[is_unseen] += share * (own - predicted[is_unseen]) ** 2
    return np.sqrt(variances)


@np.errstate(all="ignore")
def intervals(state: FitState, columns: Array, level: float) -> Array:
    """The model's bounds for each row; NaN if it has none."""
    (covariance, scatter), bounds = state.uncertainty, np.full((columns.shape[1], 2), np.nan)
    if scatter is None:
        return bounds
    (score,), model, loss = state.front[state.chosen].scores, state.model, state.frame.loss
    if unseen_rows(state.frame.columns, columns):
        (pattern,) = with_shares([scatter.pattern], (*state.frame.columns, Column("y")))
        scatter = scatter._replace(pattern=pattern)
    step = _VALUES_IN_HAND // max(len(covariance.places) if covariance else 0, len(columns))
    for start in range(0, len(bounds), step):
        rows = columns[:, start : start + step]
        (predicted,), doubt = evaluate(model.outputs_for(rows), rows), np.zeros(1)
        if covariance and len(covariance.root_rows):
            scores, *moves = covariance.outputs(score, rows)
            doubt = covariance.deviation * np.hypot.reduce(np.abs(moves))
            if not loss.keeps_units:
                doubt = loss.predictions(scores + doubt) - loss.predictions(scores)
        doubt = np.hypot(np.nan_to_num(doubt, posinf=np.inf), _among_labels(model, rows, predicted))
        bounds[start : start + step] = scatter.bounds(rows, predicted, doubt, level)
    return bounds
