"""A first fit of every effect that a table may have, from which the evidence keeps some."""

import math
from collections.abc import Iterator, Sequence, Set

import numpy as np

from ..._core.graph import Node, apply, constant, product_of, variable
from ..._core.lazy import lazy
from ..._core.primitives import ADD, EXP, MAX, MIN, SIN
from ..._core.substitution import used_inputs
from ..._data.arrays import moments
from ..._data.describing import FEW_LEVELS
from ..._data.losses import REGRESSION_LOSSES, SQUARED_ERROR, Loss
from ..._data.rows import Stored
from ..._data.training import TrainingData
from ..._fit.mixed_model import ONE, EffectBlock, MixedModel, least_dispersion
from ..._fit.noise_model import NoiseModel
from ..._fit.normal_equations import FIXED
from ..._settings import EFFECTS, SPLINES
from ..column_choice import promising_columns
from ..interactions import hidden_interactions
from ..splines.boosting import Booster
from . import effects
from .effects import CALENDAR, COVARIATE, EVOLVING, GROUP, LABEL, LEVEL
from .idle_spells import is_idle, launch_and_end
from .terms import pairs_of, sum_of

# A fit that only chooses the link has this tolerance, and no larger table of the calendar.
_ROUGH, _SMALL_TABLE = 1.0, 31
_REFINEMENTS = 4


class Pilot:
    """The first of its `dates` is the `time`. `labels` are the columns that may have tables."""

    def __init__(self, data: TrainingData, functions: Set[int]) -> None:
        self.data, self.functions = data, functions
        self.dates = data.dates if {MIN, MAX} <= functions else []
        self.time = next(iter(self.dates), None)
        self.sizes = [len(x.levels) for x in data.table.columns]
        fewest = 1 if self.time else FEW_LEVELS
        places = (at for at, size in enumerate(self.sizes) if size > fewest)
        self.labels = sorted(places, key=lambda at: -self.sizes[at])
        groups = EffectBlock(GROUP, key=variable(len(self.sizes)), size=data.n_groups)
        self.groups = [] if data.pool.groups is None else [groups]
        #: The days on which the level shifts.
        self.breaks = launch_and_end(self.time, data.pool) if self.time else []

    @lazy
    def _noise(self) -> NoiseModel:
        return NoiseModel(self.data)

    def inputs(self, tabled: Sequence[int]) -> list[Node]:
        """The search's, less the time and those columns. Another date is a time before that."""
        dates, inputs = {date.place: date for date in self.dates}, []
        for feature in self.data.encodings:
            (place,) = used_inputs([feature])
            if self.time and place in dates and feature == dates[place].days:
                inputs += [dates[place].age_at(self.time)] * (place != self.time.place)
            elif place not in tabled:
                inputs.append(feature)
        return inputs

    @lazy
    def _adjusters(self) -> list[Node]:
        """The inputs that the effects are adjusted for."""
        inputs = self.inputs(self.labels)
        return effects.beside_groups(inputs, self.data) if self.groups and inputs else inputs

    @lazy
    def _covariates(self) -> tuple[list[EffectBlock], list[Node]]:
        return effects.covariates(self._adjusters, self.data)

    @lazy
    def _panels(self) -> list[int]:
        """The columns whose labels have rows enough for slopes and trends of their own."""
        most = self._noise.count / EFFECTS.period_rows
        return [at for at in self.labels if self.sizes[at] < most][: EFFECTS.panels]

    def blocks(self) -> Iterator[EffectBlock]:
        """Those of the labels and the dates."""
        count = self._noise.count
        for place in self.labels:
            yield from effects.labels(place, self.data.table.columns[place])
            if self.time and place in self._panels and self.data.constraints.max_interaction != 1:
                yield from effects.panel(place, self.sizes[place], self.time, count)
                if self.data.loss.has_dispersion and (
                    test := is_idle(self.time, self.data.pool, place, self.sizes[place])
                ):
                    yield EffectBlock(CALENDAR, (test,))
        for date in self.dates:
            yield from effects.calendar(date, date is self.time)
        if self.time:
            yield from effects.trend(self.time, count)
            yield from effects.steps(self.time, self.breaks)

    def unfitted(
        self, blocks: Sequence[EffectBlock], loss: Loss, offset: Node, label: int | None = None
    ) -> MixedModel:
        data, count = self.data, self._noise.count
        if not loss.has_dispersion:
            count = self._noise.observations * data.whole.size / data.rows.size
        blocks = [x for x in blocks if SIN in self.functions or not effects.has_waves(x)]
        blocks = sorted([EffectBlock(LEVEL, price=FIXED), *blocks], key=lambda x: x.key is not None)
        unit = (moments(data.target, data.weights)[1] or 1.0) if loss.keeps_units else 1.0
        sizes, least = (unit, count, data.total_weight), least_dispersion(loss, data.pool)
        return MixedModel(tuple(blocks), loss, offset, *sizes, label, least)

    @np.errstate(all="ignore")
    def fitted(self) -> MixedModel | None:
        """Of the mean, even under a quantile's loss; of the commonest class against the rest.

        None for a table without a date, many labels or groups.
        """
        data, loss = self.data, self.data.loss
        if not (self.time or self.labels or self.groups) or data.target.min() == data.target.max():
            return None
        blocks = [*self._covariates[0], *self.blocks(), *self.groups]
        if not loss.has_dispersion:
            _, target, weights, *_ = data.pool
            label = int(np.bincount(target, weights).argmax())
            level = constant(*loss.best_constants((target == label) * 1, weights))
            return self._with_slopes(self.unfitted(blocks, loss, level, label).fitted(data.whole))
        if loss.keeps_units:
            may_multiply = self.time and EXP in self.functions and data.least >= 0
            may_multiply = may_multiply and not data.constraints.max_interaction
            loss = self._likeliest_loss(blocks) if may_multiply else SQUARED_ERROR
        return self._with_slopes(self._refined(self._around_level(blocks, loss).fitted(data.whole)))

    def _around_level(self, blocks: Sequence[EffectBlock], loss: Loss) -> MixedModel:
        _, target, weights, *_ = self.data.pool
        return self.unfitted(blocks, loss, constant(*loss.best_constants(target, weights)))

    def _likeliest_loss(self, blocks: Sequence[EffectBlock]) -> Loss:
        """A linked one if the main effects multiply, and squared error if they add."""
        # Only among labels of many sizes does it matter how fast the noise grows.
        names = ["poisson", "gamma"][not self.labels :] if self.data.least else ["poisson"]
        losses, rows = [SQUARED_ERROR, *map(REGRESSION_LOSSES.__getitem__, names)], self.data.pool
        # With cycles that evolve, or a slope for each label, a sum could pass for a product.
        plain = (x for x in blocks if x.role != EVOLVING and (not x.key or x.columns == (ONE,)))
        main = [x for x in plain if x.size <= _SMALL_TABLE or x.role == LABEL]
        fits = (self._around_level(main, loss).fitted(Stored(rows), _ROUGH) for loss in losses)
        best = min(fits, key=MixedModel.cost)
        # A trend that bends fits either way, and by itself is no reason to grow exponentially.
        bends = any(effects.is_bend(block) for block, _ in best.kept())
        return SQUARED_ERROR if bends and not best.has(LABEL, CALENDAR) else best.loss

    def _with(self, model: MixedModel, more: Sequence[EffectBlock]) -> MixedModel:
        if not more:
            return model
        blocks = [*(block for block, _ in model.kept() if block.role != LEVEL), *more]
        return self.unfitted(blocks, model.loss, model.offset, model.label).fitted(self.data.whole)

    def _with_slopes(self, model: MixedModel) -> MixedModel:
        data = self.data
        inputs = [
            x
            for x in self._covariates[1]
            if not data.constraints.directions.keys() & used_inputs([x])
        ]
        if not (inputs and self._panels) or data.constraints.max_interaction:
            return model
        _, _, residuals, weights = model.working(data.pool)
        given = inputs[: EFFECTS.slopes], data.pool, residuals * weights
        tables = (next(effects.labels(at, data.table.columns[at])) for at in self._panels)
        return self._with(model, [x for table in tables for x in effects.slopes(table, *given)])

    def _refined(self, model: MixedModel) -> MixedModel:
        """With what boosting finds in the other columns, which labels of few rows would absorb."""
        is_thin = model.size(ignored=(COVARIATE, GROUP))[1] > EFFECTS.thin * self._noise.count
        has_time = any(effects.is_of_time(block) for block, _ in model.kept())
        if has_time or not (is_thin and self._covariates[1] and {MIN, MAX} <= self.functions):
            return model
        others = self.data.with_rows(None, self._adjusters)
        places, features = promising_columns(others, SPLINES.most_columns), others.frame.features
        # Boosting cannot see columns that act only together.
        interactions = hidden_interactions(NoiseModel(others))
        products = [product_of([features[at] for at in each]) for each in interactions]
        for turn in range(_REFINEMENTS):
            pairs = [pair for x in model.kept() if x[0].role != GROUP for pair in pairs_of(*x)]
            booster = Booster(others, self._noise.observations, places, turn, math.inf)
            found = booster.found(apply(ADD, model.offset, sum_of(pairs)))
            found = found if turn else products + found
            before = model.dispersion
            if found:
                model = self._with(model, [EffectBlock(COVARIATE, tuple(found), price=FIXED)])
            if model.dispersion > (1 - EFFECTS.least_refinement) * before:
                break
        return model
