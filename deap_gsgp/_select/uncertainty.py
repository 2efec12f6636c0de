"""What a finished fit keeps of its rows so as to give standard errors and intervals."""

import math
from collections.abc import Iterable

import numpy as np
from scipy.special import chdtri

from .._core import primitives as p
from .._core.columns import COMMON_LABELS, Column, only
from .._core.graph import Node, apply, constant, shared, variable
from .._core.primitives import Array
from .._core.substitution import substitute, used_inputs
from .._core.unseen import unseen_rows, with_shares
from .._data.losses import SquaredError
from .._data.rows import Rows
from .._engine.clusters import cluster_ratios
from .._engine.evaluation import evaluate
from .._fit.covariance import Covariance, covariance_of
from .._fit.noise_model import NoiseModel
from .._fit.related import clusters_of, size_correlation
from .._fit.residual_model import (
    NO_DRIFT,
    NORMAL,
    ResidualModel,
    pattern_of,
    power_of,
    shape_of,
    size_terms,
)
from .._model.model import Model
from .._model.sum_of_products import SumOfProducts
from .._settings import INTERVALS, ROWS
from .candidate import Candidate
from .state import FitState, Uncertainty

# One input that the model does not read must go with the residuals' sizes by so many errors.
_OWN_EVIDENCE = 4.5
_LEAST_FREE = 0.3  # the share of the rows that picking the terms leaves free
_SIGN_ROWS = 100  # so many targets that are never negative show that the next will not be
_VALUES_IN_HAND = 2**21  # of the slopes by the constants, which every row has its own of
_MOST_INPUTS = 200  # that the noise is tested against
_RARE = 0.1  # the share of rows with an event, below which the residuals show none
_EVENT_LEVELS = np.linspace(0.025, 0.975, 20)
_KNOWN = 1e9  # the freedom of noise that is known


def _covariance(noise: NoiseModel, member: Candidate, rows: Rows) -> Covariance | None:
    if member.formula is None or len(member.scores) > 1:
        return None
    data, loss = noise.data, noise.data.loss
    share = min(member.n_rows / data.whole.size, 1.0)
    rows = rows._replace(weights=rows.weights * share, copies=rows.copies * share)
    if data.findings.outlook and isinstance(member.structure, SumOfProducts) and member.is_plain:
        rows = rows._replace(weights=rows.weights * data.findings.outlook.recency(rows))
    elif member.is_evened and noise.precisions is not None:  # the weights that it was fitted with
        rows = rows._replace(weights=rows.weights * noise.precisions)
    elif member.noise and not member.noise.is_constant:
        slopes = member.noise.slopes(evaluate(member.scores, rows.columns)[0])
        rows = rows._replace(weights=rows.weights * (slopes / slopes.max()) ** 2)
        loss = SquaredError()  # by which a law is fitted under any loss
    sampled = 1.0 if noise.holds_all(rows.size) else min(rows.size / (share * data.whole.size), 1.0)
    return covariance_of(
        member.formula, rows, loss, data.sigma_unit, data.findings.clusters, sampled
    )


class _NoisePattern:
    """Finds the pattern of the noise around the model, which all the front's members share."""

    def __init__(self, noise: NoiseModel, state: FitState) -> None:
        self.data, self.state, self.count = (data := noise.data), state, noise.count
        self.rows = rows = noise.even_sample(ROWS.smooth)
        # A new target may be as wild as the real ones, although those set no scale.
        real = NoiseModel(data.given).even_sample(ROWS.smooth) if data.given else rows
        self._real_target = real.target
        self.predicted = data.loss.predictions(
            evaluate(state.front[state.chosen].scores, rows.columns)[0]
        )
        self._groups = [x for x in data.findings.relations if x.is_group]
        #: So many rows tell as much of the noise's size as one that is related to none.
        self._kin = size_correlation(self._groups, rows)
        unit = data.sigma_unit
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
            found = pattern_of(sizes * np.exp(-logs), weights, terms, values, blocks, self._kin)
            self._pattern = found if expected == self._pattern else apply(p.ADD, found, expected)
        self._table = np.vstack([rows.columns, self.predicted])
        self._patterns: dict[tuple[bool, ...], Node] = {}
        self._least, target = None, data.pool.target
        is_sure = self.count >= _SIGN_ROWS or not data.loss.keeps_units
        if is_sure and target.min() >= 0 and target.any():
            self._least = float(target[target > 0].min()) if target.min() == 0 else 0.0
        self._events, is_event = list[float](), target > 0
        if data.loss.is_linked and 0 < np.average(is_event, weights=data.pool.copies) < _RARE:
            self._events = np.quantile(target[is_event], _EVENT_LEVELS, method="higher").tolist()

    def _expected_pattern(self, log_size: Node) -> Node:
        """What the loss, or the law's kind of noise, says of it beforehand."""
        noise, power = self.state.front[self.state.chosen].noise, self.data.loss.noise_power
        if noise and not noise.is_constant:
            size = apply(p.ABS, variable(len(self.rows.columns)))
            return apply(p.LN, apply(p.ADD, size, noise.knee))
        return apply(p.MUL, power, log_size) if power else constant(0.0)

    def _inputs(self, sizes: Array) -> tuple[list[Node], Array]:
        """The functions of one input that go best with the residuals' sizes."""
        features = self.data.table.features[:_MOST_INPUTS]
        values = np.tanh(evaluate(features, self.rows.columns) / 2)
        values, ranks = np.vstack([values, values * values]), sizes.argsort().argsort()
        leans = np.abs((values * (ranks - ranks.mean())).sum(axis=1)) / (values.std(axis=1) + 1e-9)
        read = set(used_inputs(self.state.front[self.state.chosen].scores))
        is_read = np.tile([read.issuperset(used_inputs([each])) for each in features], 2)
        is_allowed = is_read | (leans > _OWN_EVIDENCE * ranks.std() * len(sizes) ** 0.5)
        leans[~is_allowed] = -1.0
        count = min(INTERVALS.inputs, len(sizes) // INTERVALS.rows_per_input, is_allowed.sum())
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
        """The rows that the fit left free, and how much larger new residuals are than the old.

        The growth leaves out what a covariance adds for each row by itself.
        """
        state, count = self.state, self.count
        if member.is_average:  # a climb's priced error is its estimate for new rows
            records = [climb.records[-1] for climb in state.members]
            prices = [x.get("price", 0.0) / x["error"] if x["error"] else 0.0 for x in records]
            ratio = 1 + float(np.dot(state.shares(state.gen), prices))
            ratio = state.frame.loss.mean_deviance(ratio) / state.frame.loss.mean_deviance(1.0)
            # A baseline's residuals are smaller, and its errors larger, by its share of the rows.
            share = min(member.baseline_freedom / count, 1 - _LEAST_FREE / 3)
            growth = math.sqrt(max(ratio, 1.0) * (1 + share) / (1 - share))
            return max(count / growth, 1.0), growth
        counted = len(covariance.root) if covariance else 0
        tuned = counted or member.constants
        # A term that was picked from many takes one more degree of freedom than its constant.
        picked = max(tuned - 1, 0) * (member.noise is None and not member.model.is_template)
        taken = max(min(tuned + picked, (1 - _LEAST_FREE) * count), counted)
        freedom = max(float(count - taken), 0.0)
        return freedom, math.sqrt((count + taken - counted) / freedom) if freedom else math.inf

    def _taken_from_groups(self, member: Candidate) -> float:
        """The level uses up one group, and so does a column that only varies between them.

        An average has paid for its columns in its price.
        """
        rows, read = self.rows, [] if member.is_average else used_inputs(member.scores)
        codes = clusters_of(self._groups[0].key, rows)
        ratios = cluster_ratios(rows.columns[read], np.ones(rows.size), codes)
        return 1 + float(ratios.sum()) / np.bincount(codes)[codes].mean()

    def residual_model(
        self, member: Candidate, predicted: Array, covariance: Covariance | None
    ) -> ResidualModel | None:
        """`predicted` is for the first so many of these rows."""
        size, (freedom, growth) = len(predicted), self._freedom_and_growth(member, covariance)
        sizes, weights = self.rows.target[:size] - predicted, self.rows.copies[:size]
        is_known, shares = False, weights / weights.sum()
        if self._sigma is not None:
            squares = float(np.square(sizes / self._sigma[:size]).mean()) * self.count
            if is_known := squares <= chdtri(freedom or 1, INTERVALS.disbelief):
                growth = 1.0 if covariance else math.sqrt(2 - freedom / self.count)
                sizes, freedom = self._sigma[:size], _KNOWN
        self._table[-1, :size] = predicted
        (logs,) = evaluate([pattern := self._pattern_for(member)], self._table[:, :size])
        is_own = is_known or member is self.state.front[self.state.chosen]
        power = 1.0 if is_own else power_of(np.abs(sizes), shares, logs)
        scaled = sizes * np.exp(-power * logs)
        largest = float(np.abs(scaled).max())  # the squares could overflow
        deviation = largest and largest * math.sqrt((np.square(scaled / largest) * shares).sum())
        if not math.isfinite(deviation * growth):
            return None
        real = (self._real_target[:size] - predicted) * np.exp(-power * logs) / deviation
        knots = (
            shape_of(real.clip(-1e30, 1e30), shares, self._kin)
            if deviation and not is_known
            else NORMAL
        )
        if self._kin > 1 and not is_known:
            taken = self._taken_from_groups(member)
            spare = max(len(self.predicted) / self._kin - taken, 1.0)
            freedom, growth = min(freedom, spare), growth * math.sqrt(1 + taken / spare)
        drift, read = self.data.findings.drift, {*used_inputs(member.scores), len(self._table) - 1}
        may_read = member is self.state.front[self.state.chosen] and not member.model.is_template
        drift = drift if drift and (may_read or read.issuperset(used_inputs([drift]))) else NO_DRIFT
        shape = knots, freedom, self._least, drift, self._events
        return ResidualModel(pattern, power, deviation * growth, *shape)


@np.errstate(all="ignore")
def uncertainties(noise: NoiseModel, state: FitState) -> list[Uncertainty]:
    """One for each member of the front."""
    front, model = state.front, state.front[state.chosen]
    few, many = noise.independent(ROWS.front), noise.independent(ROWS.table)
    covariances = [_covariance(noise, x, many if x is model else few) for x in front]
    if state.frame.classes is not None:
        return [Uncertainty(covariance, None) for covariance in covariances]
    pattern_fit, others = (
        _NoisePattern(noise, state),
        [x.scores[0] for x in front if x is not model],
    )
    columns = pattern_fit.rows.columns[:, : ROWS.front]
    predicted = [*noise.data.loss.predictions(evaluate(others, columns))] if others else []
    predicted.insert(state.chosen, pattern_fit.predicted)
    return list(
        map(
            Uncertainty, covariances, map(pattern_fit.residual_model, front, predicted, covariances)
        )
    )


def interval_columns(state: FitState) -> tuple[Column, ...]:
    """The model's, and any other that only the noise follows."""
    model, residuals = state.model, state.uncertainty.residuals
    roots = [residuals.pattern, residuals.drift] if residuals else []
    followed = only(state.frame.columns, set(used_inputs(roots)))
    pairs = zip(model.columns, followed, strict=True)
    return tuple(other if own.kind == "unused" else own for own, other in pairs)


def _typical_labels(model: Model, place: int) -> Iterable[tuple[int, float]]:
    """A column's codes and their shares; of very many, rare ones at their effects' quantiles."""
    shares = np.array(model.columns[place].shares)
    if len(shares) <= COMMON_LABELS:
        return enumerate(shares.tolist())
    rows = np.tile([[column.fill or 0.0] for column in model.columns], len(shares))
    rows[place] = range(len(shares))
    order = COMMON_LABELS + evaluate(model.outputs, rows)[0, COMMON_LABELS:].argsort()
    codes = order[((np.arange(COMMON_LABELS) + 0.5) * len(order) / COMMON_LABELS).astype(int)]
    return ((code, 1 / COMMON_LABELS) for code in codes.tolist())


def _among_labels(model: Model, columns: Array, predicted: Array) -> Array:
    """Each row's standard deviation over the labels that an unseen one might be like."""
    variances = np.zeros(len(predicted))
    for place, is_unseen in unseen_rows(model.columns, columns).items():
        rows = columns[:, is_unseen]
        for code, share in _typical_labels(model, place):
            rows[place] = code
            (own,) = evaluate(model.outputs_for(rows), rows)
            variances[is_unseen] += share * (own - predicted[is_unseen]) ** 2
    return np.sqrt(variances)


@np.errstate(all="ignore")
def intervals(state: FitState, columns: Array, level: float) -> Array:
    """The model's bounds for each row; NaN if it has none."""
    (covariance, residuals), bounds = state.uncertainty, np.full((columns.shape[1], 2), np.nan)
    if residuals is None:
        return bounds
    formula, model, loss = state.front[state.chosen].formula, state.model, state.frame.loss
    if unseen_rows(state.frame.columns, columns):
        (pattern,) = with_shares([residuals.pattern], (*state.frame.columns, Column("y")))
        residuals = residuals._replace(pattern=pattern)
    step = _VALUES_IN_HAND // max(covariance.size if covariance else 0, len(columns))
    for start in range(0, len(bounds), step):
        rows = columns[:, start : start + step]
        (predicted,), uncertain = evaluate(model.outputs_for(rows), rows), np.zeros(1)
        if formula and covariance and covariance.root_rows:
            scores, *moves = covariance.outputs(formula, rows)
            uncertain = covariance.deviation * np.hypot.reduce(np.abs(moves))
            if not loss.keeps_units:
                uncertain = loss.predictions(scores + uncertain) - loss.predictions(scores)
        uncertain = np.hypot(
            np.nan_to_num(uncertain, posinf=np.inf), _among_labels(model, rows, predicted)
        )
        bounds[start : start + step] = residuals.bounds(rows, predicted, uncertain, level)
    return bounds
