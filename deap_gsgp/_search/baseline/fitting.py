"""Fit a baseline as a mixed model, and take it out of the target that the climbs see."""

import math
from collections.abc import Iterator, Sequence, Set
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from ..._core.graph import Node, apply, constant, linear_sum, product_of, shared, variable
from ..._core.lazy import lazy
from ..._core.lookup import Lookup
from ..._core.primitives import ADD, EXP, MAX, MIN, MUL, ROOT, SIN, SUB, Array
from ..._core.substitution import used_inputs
from ..._data.arrays import moments
from ..._data.describing import FEW_LEVELS
from ..._data.losses import REGRESSION_LOSSES, SQUARED_ERROR, Loss
from ..._data.outlook import Outlook
from ..._data.rows import Rows, Stored
from ..._data.training import TrainingData
from ..._data.warps import scaled
from ..._engine.evaluation import evaluate
from ..._fit.mixed_model import ONE, EffectBlock, MixedModel
from ..._fit.noise_model import NoiseModel
from ..._fit.normal_equations import FIXED
from ..._fit.related import Relation
from ..._model.factors import Factor
from ..._model.sum_of_products import Baseline, SumOfProducts, Term
from ..._settings import EFFECTS, SPLINES, TRENDS
from ..column_choice import promising_columns
from ..interactions import hidden_interactions
from ..splines.boosting import Booster
from . import effects
from .effects import CALENDAR, GROUP, LABEL, LEVEL, PAST
from .extrapolation import Forecast, forecast

Pairs = list[tuple[Term, float]]
# The tolerances of a fit that only chooses the link, and of the effects that the model keeps.
_ROUGH, _FINE = 1.0, 0.02
_SMALL_TABLE = 31
_REFINEMENTS = 4
_MOST_CELLS = 400_000  # labels times periods, in a panel's forecasts from earlier origins


def _rounded(values: Array) -> Array:
    """Without the last digits, which depend on the rows' order."""
    size = float(np.abs(values).max())
    return values.round(7 - math.ceil(math.log10(size))) if 1e-290 < size < 1e290 else values


def _term(score: int, *nodes: Node) -> Term:
    return Term(score, tuple(Factor.of(node) for node in nodes if node != ONE))


def _pairs(block: EffectBlock, values: Array, score: int) -> Pairs:
    if block.key is None:
        pairs = zip(block.columns, _rounded(values).tolist(), strict=True)
        return [(_term(score, node), value) for node, value in pairs]
    return [(_term(score, Lookup(_rounded(values)).of(block.key), *block.columns), 1.0)]


def _total(pairs: Pairs) -> Node:
    return SumOfProducts((), ()).with_terms(pairs).scores[0]


@np.errstate(all="ignore")
def _without(baseline: Node, loss: Loss, power: float | None, rows: Rows) -> Rows:
    """A baseline that multiplies leaves a variance that grows as itself to that `power`."""
    (values,) = evaluate([baseline], rows.columns)
    if power is None:
        return rows._replace(target=rows.target - values)
    values = loss.predictions(values)
    return rows._replace(target=rows.target / values, weights=rows.weights * values ** (2 - power))


class BaselineFit:
    """Its `pilot` has the effects beside a rough model of the other columns, or beside none.

    There is no pilot for a table without a date, many labels or groups.
    """

    def __init__(self, data: TrainingData, functions: Set[int]) -> None:
        self.data, self._functions = data, functions
        self.dates = data.dates if {MIN, MAX} <= functions else []
        self.time = next(iter(self.dates), None)
        fewest = 1 if self.time else FEW_LEVELS
        counts = {at: len(x.levels) for at, x in enumerate(data.table.columns)}
        self.labels = [at for at in counts if counts[at] > fewest and self._recurs(at)]
        self.labels.sort(key=lambda at: -counts[at])
        self.is_idle = not (self.time or self.labels or data.pool.groups is not None)
        self.is_idle |= bool(data.target.min() == data.target.max())

    @lazy
    def _noise(self) -> NoiseModel:
        return NoiseModel(self.data)

    def _recurs(self, place: int) -> bool:
        """New groups will not have the labels that each lie within one group."""
        codes, groups = self.data.pool.columns[place], self.data.pool.groups
        return groups is None or len(np.unique(codes + 1j * groups)) > len(np.unique(codes))

    def inputs(self, tabled: Sequence[int]) -> list[Node]:
        """The search's, less the time and those columns. Another date is a time before that."""
        dates = {date.place: date for date in self.dates}
        inputs = []
        for feature in self.data.encodings:
            (place,) = used_inputs([feature])
            if self.time and place in dates and feature == dates[place].days:
                inputs += [apply(SUB, self.time.days, feature)] * (place != self.time.place)
            elif place not in tabled:
                inputs.append(feature)
        return inputs

    @lazy
    def _covariates(self) -> tuple[list[EffectBlock], list[Node]]:
        return effects.covariates(self.inputs(self.labels), self.data)

    @lazy
    def _panels(self) -> list[int]:
        """The columns whose labels have rows enough for slopes and trends of their own."""
        columns, most = self.data.table.columns, self._noise.count / EFFECTS.period_rows
        return [at for at in self.labels if len(columns[at].levels) < most][: EFFECTS.panels]

    def _blocks(self) -> Iterator[EffectBlock]:
        data, count = self.data, self._noise.count
        for place in self.labels:
            yield from effects.labels(place, column := data.table.columns[place])
            if self.time and place in self._panels:
                yield from effects.panel(place, len(column.levels), self.time, count)
        for date in self.dates:
            yield from effects.calendar(date, date is self.time)
        if self.time:
            yield from effects.trend(self.time, count)

    def _model(
        self, blocks: Sequence[EffectBlock], loss: Loss, offset: Node, label: int | None = None
    ) -> MixedModel:
        data, count = self.data, self._noise.count
        if not loss.has_dispersion:
            count = self._noise.observations * data.whole.size / data.rows.size
        blocks = [x for x in blocks if SIN in self._functions or not effects.has_waves(x)]
        blocks = sorted([EffectBlock(LEVEL, price=FIXED), *blocks], key=lambda x: x.key is not None)
        unit = (moments(data.target, data.weights)[1] or 1.0) if loss.keeps_units else 1.0
        return MixedModel(tuple(blocks), loss, offset, unit, count, data.total_weight, label)

    @lazy
    def _groups(self) -> list[EffectBlock]:
        data = self.data
        key = variable(len(data.table.columns))
        return [EffectBlock(GROUP, key=key, size=data.n_groups)] * (data.pool.groups is not None)

    @lazy
    @np.errstate(all="ignore")
    def pilot(self) -> MixedModel | None:
        """Of the mean, even under a quantile's loss; of the commonest class against the rest."""
        if self.is_idle:
            return None
        (_, target, weights, *_), loss = self.data.pool, self.data.loss
        blocks = [*self._covariates[0], *self._blocks(), *self._groups]
        if not loss.has_dispersion:
            label = int(np.bincount(target, weights).argmax())
            (level,) = loss.best_constants((target == label) * 1, weights)
            return self._with_slopes(
                self._model(blocks, loss, constant(level), label).fitted(self.data.whole)
            )
        loss = SQUARED_ERROR if loss.keeps_units else loss
        if self.time and loss.keeps_units and EXP in self._functions and self.data.least >= 0:
            loss = self._likelier(blocks)
        return self._with_slopes(
            self._refined(self._around_level(blocks, loss).fitted(self.data.whole))
        )

    def _with_slopes(self, pilot: MixedModel) -> MixedModel:
        data = self.data
        inputs = [x for x in self._covariates[1] if not data.directions.keys() & used_inputs([x])]
        if not (inputs and self._panels):
            return pilot
        _, _, residuals, weights = pilot.working(data.pool)
        given = inputs[: EFFECTS.slopes], data.pool, residuals * weights
        tables = (next(effects.labels(at, data.table.columns[at])) for at in self._panels)
        return self._with(pilot, [x for table in tables for x in effects.slopes(table, *given)])

    def _with(self, pilot: MixedModel, more: Sequence[EffectBlock]) -> MixedModel:
        if not more:
            return pilot
        blocks = [block for block, _ in pilot.kept() if block.role != LEVEL]
        return self._model([*blocks, *more], pilot.loss, pilot.offset, pilot.label).fitted(
            self.data.whole
        )

    def _around_level(self, blocks: Sequence[EffectBlock], loss: Loss) -> MixedModel:
        rows = self.data.pool
        return self._model(blocks, loss, constant(*loss.best_constants(rows.target, rows.weights)))

    def _likelier(self, blocks: Sequence[EffectBlock]) -> Loss:
        """A linked loss if the main effects multiply, and squared error if they add."""
        # Only among labels of many sizes does it matter how fast the noise grows.
        names = ["poisson", "gamma"][not self.labels :] if self.data.least else ["poisson"]
        linked = [REGRESSION_LOSSES[name] for name in names]
        # With cycles that drift, or a slope for each label, a sum could pass for a product.
        plain = (
            x for x in blocks if x.role != effects.DRIFT and (not x.key or x.columns == (ONE,))
        )
        main = [x for x in plain if x.size <= _SMALL_TABLE or x.role == LABEL]
        models = (self._around_level(main, each) for each in (SQUARED_ERROR, *linked))
        best = min((x.fitted(Stored(self.data.pool), _ROUGH) for x in models), key=MixedModel.cost)
        # A trend that bends fits either way, and by itself is no reason to grow exponentially.
        kept = [block for block, _ in best.kept()]
        is_alone = not any(block.role in (LABEL, CALENDAR) for block in kept)
        return SQUARED_ERROR if is_alone and any(map(effects.is_bend, kept)) else best.loss

    def _refined(self, pilot: MixedModel) -> MixedModel:
        """With what boosting finds in the other columns, which labels of few rows would absorb."""
        data, count = self.data, self._noise.count
        is_thin = pilot.size(ignored=(effects.COVARIATE, GROUP))[1] > EFFECTS.thin * count
        if self.time or not (is_thin and self._covariates[1] and {MIN, MAX} <= self._functions):
            return pilot
        inputs = data.with_rows(None, self.inputs(self.labels))
        places = promising_columns(inputs, SPLINES.most_columns)
        # Boosting cannot see columns that act only together.
        features, products = inputs.frame.features, hidden_interactions(NoiseModel(inputs))
        found = [product_of([features[at] for at in each]) for each in products]
        for turn in range(_REFINEMENTS):
            pairs = [pair for x in pilot.kept() if x[0].role != GROUP for pair in _pairs(*x, 0)]
            whole = apply(ADD, pilot.offset, _total(pairs))
            booster = Booster(inputs, self._noise.observations, places, turn, math.inf)
            if not (found := [*found[: len(found) * (not turn)], *booster.found(whole)]):
                break
            more = EffectBlock(effects.COVARIATE, tuple(found), price=FIXED)
            before, pilot = pilot, self._with(pilot, [more])
            if pilot.dispersion > (1 - EFFECTS.least_refinement) * before.dispersion:
                break
        return pilot

    def _has(self, *roles: str) -> bool:
        return any(block.role in roles for block, _ in (self.pilot.kept() if self.pilot else ()))

    @property
    def has_pattern(self) -> bool:
        """Whether the dates show a calendar, or ups and downs, neither of which a law can follow."""
        return self._has(CALENDAR, effects.DRIFT) or bool(self.relations(PAST, effects.PERIOD))

    @lazy
    def tabled(self) -> list[int]:
        """The columns of labels that are no inputs of the smooth climbs: many that have a table.

        Beside a date and nothing else they all are, since splines do all that is left to do.
        """
        if self.time and not self.inputs(self.labels):
            return self.labels
        keys = {block.key for block, _ in (self.pilot.kept() if self.pilot else ())}
        many = (at for at in self.labels if len(self.data.table.columns[at].levels) > FEW_LEVELS)
        return [at for at in many if variable(at) in keys]

    def inform(self) -> None:
        """Tell the data what the searches that have no baseline need to know of it."""
        data, periods = self.data, self.relations(PAST, effects.PERIOD)
        data.relations = [*self.relations(GROUP), *periods]
        data.clusters = [block.key for block in self._groups if block.key]
        if self.time and (periods or self.outlook):
            data.clusters.append(effects.stretches(self.time))
        data.drift, data.outlook = self.drift, self.outlook
        if self.baseline and self._has(PAST, effects.PERIOD, CALENDAR, effects.DRIFT):
            data.multiplies = self.baseline.multiplies

    def relations(self, *roles: str) -> list[Relation]:
        """The pilot's groups or periods, with their shares of what the columns leave unexplained."""
        if not (pilot := self.pilot):
            return []
        ratios = [
            (block.key, ratio)
            for block, ratio in pilot.variance_ratios()
            if block.role in roles and block.key and block.columns == (ONE,)
        ]
        whole = 1 + sum(ratio for _, ratio in ratios)
        return [Relation(key, ratio / whole) for key, ratio in ratios]

    def _forecasts(self, model: MixedModel) -> Iterator[tuple[int | None, Forecast]]:
        """Of the common trend, and of each panel's departures from it."""
        time, rows = self.time, self.data.pool
        if time is None:
            return
        _, _, residuals, weights = model.working(rows)
        roles, sizes = (
            {block.role for block, _ in model.kept()},
            [len(x.levels) for x in self.data.table.columns],
        )
        panels = [place for place in self.labels if effects.past_of(place) in roles]
        if not (panels or roles & {PAST, effects.PERIOD}):
            return
        steps = max(round(time.span / time.spacing), 1)
        most = min([TRENDS.periods, *(max(_MOST_CELLS // sizes[at], 8) for at in panels)])
        count = math.ceil(steps / math.ceil(steps / most))
        ages = (time.end - evaluate([time.days], rows.columns)[0]) / time.span
        cells = (count - ages * count).astype(int).clip(0, count - 1)
        left = residuals + model.part([PAST, effects.PERIOD, *map(effects.past_of, panels)], rows)
        # Where the labels multiply, the large ones make most of the error.
        stakes = np.exp(
            2
            * model.part([LABEL], rows)
            * (model.loss is not self.data.loss and model.loss.is_linked)
        )
        stakes, noise = (
            weights * stakes / np.average(stakes, weights=weights),
            model.dispersion * model.unit**2,
        )

        def by_cell(codes: Any, size: int, values: Array) -> Array:
            return np.bincount(cells + count * codes, values, size * count).reshape(size, count)

        sums, masses = (by_cell(0, 1, x) for x in (stakes * left, stakes))
        yield None, forecast(model.unit * sums, masses, np.ones(1), 0.0, noise)
        left = left - (sums / (masses + 1e-300))[0, cells]
        for place in panels:
            past, codes = model.part([effects.past_of(place)], rows), rows.columns[place]
            codes, own = np.fmax(codes, 0).astype(int), weights * (codes >= 0)
            sums, masses, total = (
                by_cell(codes, sizes[place], x) for x in (own * left, own, stakes)
            )
            ridge = model.dispersion / (np.average(past**2, weights=weights) + 1e-300)
            shares = total.sum(axis=1) / (masses.sum(axis=1) + 1e-300)
            yield place, forecast(model.unit * sums, masses, shares, ridge, noise)
            left = left - past

    @lazy
    def _horizon(self) -> Node:
        """In spans after the last date, and 0 up to it."""
        assert self.time is not None
        return shared(apply(MAX, scaled(self.time.days, self.time.end, 1 / self.time.span), 0.0))

    def _effects(self, model: MixedModel, forecasts: Any, score: int = 0) -> Pairs:
        """All but the covariates' and the groups'. The past ends where the forecast begins."""
        pairs, past, future = list[Any](), list[Any](), list[Any]()
        for block, values in model.kept():
            if block.role.startswith(PAST):
                past += _pairs(block, values, 0)
            elif block.role in (LEVEL, LABEL, CALENDAR, effects.DRIFT):
                pairs += _pairs(block, values, score)
        if not (past and self.time):
            return pairs
        # Growth at a steady rate would explode, and odds would become certainties.
        horizon = self._horizon if model.loss.keeps_units else apply(MIN, self._horizon, 1.0)
        knots = TRENDS.horizons
        shapes = [ONE, *(effects.ramp(self._horizon, *ends) for ends in pairwise(knots))]
        shapes.append(apply(MAX, apply(SUB, horizon, knots[-1]), 0.0))
        for place, (levels, slope, _) in forecasts:
            for values, shape in zip(
                [*np.diff(levels, axis=0, prepend=0), slope], shapes, strict=True
            ):
                key = None if place is None else variable(place)
                future += _pairs(EffectBlock(PAST, (shape,), key), values, 0)
        is_future = effects.is_future(self.time)
        halves = (apply(SUB, 1.0, is_future), past), (is_future, future)
        return pairs + [
            (Term(score, (*term.factors, Factor.of(test))), value)
            for test, own in halves
            for term, value in own
        ]

    @lazy
    def _pilots_forecasts(self) -> list[tuple[int | None, Forecast]]:
        return [*self._forecasts(self.pilot)] if self.pilot else []

    @lazy
    def _floor(self) -> float | None:
        least = self.data.least
        return 0.0 if self.data.loss.keeps_units and least >= 0 and MAX in self._functions else None

    @lazy
    def baseline(self) -> Baseline | None:
        """It is empty for classes, which cannot be taken out of a target, and None if not needed."""
        pilot, loss, n_scores = (
            self.pilot,
            self.data.loss,
            len(self.data.loss.targets(self.data.target)),
        )
        if pilot is None or not (self.time or self.tabled):
            return None
        pairs: Pairs = []
        if loss.has_dispersion and (
            self._pilots_forecasts or self._has(LABEL, CALENDAR, effects.DRIFT)
        ):
            rows = self.data.pool
            # With the covariates at their mean, what is left of the target is near 0, or 1.
            others = np.average(pilot.part([effects.COVARIATE], rows), weights=rows.weights)
            level = evaluate([pilot.offset], rows.columns[:, :1]).item() + pilot.unit * others
            pairs = [(Term(0), float(level)), *self._effects(pilot, self._pilots_forecasts)]
        total = SumOfProducts((), (), n_scores).with_terms(pairs)
        multiplies = bool(pairs) and loss.keeps_units and not pilot.loss.keeps_units
        return Baseline(total, multiplies, self._floor if pairs else None)

    @property
    def outlook(self) -> Outlook | None:
        """Only where the trend is more than a line."""
        kept = (block for block, _ in (self.pilot.kept() if self.pilot else ()))
        wanders = any(map(effects.is_bend, kept))
        if not (
            wanders and self.time and self.pilot and self.baseline and self.baseline.total.terms
        ):
            return None
        return Outlook(self.time, self.baseline.total.scores[0], self.pilot.loss.is_linked)

    @property
    def size(self) -> tuple[float, float]:
        """What the evidence charges for the baseline beyond its deviance, and its freedom."""
        return (
            tuple(self.pilot.size(ignored=(effects.COVARIATE, GROUP, effects.PERIOD)))
            if self.pilot
            else (0.0, 0.0)
        )

    def remainder(self) -> TrainingData:
        """The training data for the climbs: what the baseline leaves, with the dates' fields."""
        data, baseline, pilot = self.data, self.baseline, self.pilot
        if baseline is None or pilot is None:
            return data
        inputs = self.inputs(self.tabled)
        inputs += [x for date in self.dates if inputs for x in effects.smooth_fields(date)]
        power = None if pilot.loss.keeps_units else 2 * pilot.loss.noise_power
        change = partial(_without, baseline.total.scores[0], pilot.loss, power)
        left = data.with_rows(change if baseline.total.terms else None, inputs or [constant(0.0)])
        left.relations = (
            self.relations(GROUP, effects.PERIOD) if baseline.total.terms else data.relations
        )
        if not data.loss.has_dispersion:  # the labels' effects are still in the target
            left.relations = [*data.relations, *self.relations(LABEL)]
        return left

    @np.errstate(all="ignore")
    def refitted(self, scores: Sequence[Node]) -> tuple[Baseline, float, float] | None:
        """The effects beside these scores of the climbs, under the fit's own loss; and their size.

        None where the pilot's stay: those of time, if they were taken out of the target.
        """
        loss, pilot = self.data.loss, self.pilot
        if pilot is None or self.baseline is None or (self.time and loss.has_dispersion):
            return None
        # The pilot saw one class alone.
        found = [x for x, _ in pilot.kept() if x.role not in (LEVEL, effects.COVARIATE, GROUP)]
        blocks = [*(self._blocks() if len(scores) > 1 else found), *self._groups]
        pairs, size, scores = list[Any](), np.zeros(2), list(map(shared, scores))
        if loss.has_corner:  # a label's mean is far better known, so its quantile starts from that
            pairs, size = self.baseline.total.pairs, np.full(2, self.size[1])
            scores = [apply(ADD, scores[0], _total(pairs))]
        for score, own in enumerate(scores):
            label = score if len(scores) > 1 else None
            if label is not None:
                own = apply(SUB, own, effects.log_sum_exp(scores[:score] + scores[score + 1 :]))
            model = self._model(blocks, loss, own, label).fitted(self.data.whole, _FINE)
            added = self._effects(model, [*self._forecasts(model)], score)
            scores[score] = apply(
                ADD, scores[score], _total([(Term(0, x.factors), y) for x, y in added])
            )
            pairs, size = pairs + added, size + model.size(ignored=(GROUP,))
        total = SumOfProducts((), (), len(scores)).with_terms(pairs)
        return Baseline(total, False, self._floor), *size.tolist()

    @lazy
    def drift(self) -> Node | None:
        """The standard deviation of the trend's error. The input after the columns is the prediction."""
        if not (self._pilots_forecasts and self.pilot and self.time):
            return None
        horizon, variances = self._horizon, sum(x.variances for _, x in self._pilots_forecasts)
        powers = [
            effects.is_future(self.time),
            horizon,
            apply(MUL, horizon, horizon),
        ]
        deviation = apply(ROOT, linear_sum(_rounded(np.array(variances)).tolist(), powers))
        predicted = variable(len(self.data.table.columns))
        return deviation if self.pilot.loss.keeps_units else apply(MUL, predicted, deviation)
