"""Take a pilot's effects out of the climbs' target, and refit them beside the climbs."""

from collections.abc import Sequence, Set
from functools import partial

import numpy as np
from scipy.special import expit

from ..._core.graph import Node, apply, constant, shared, variable
from ..._core.lazy import lazy
from ..._core.primitives import ADD, MAX, SUB
from ..._data.describing import FEW_LEVELS
from ..._data.findings import Findings
from ..._data.losses import Loss
from ..._data.outlook import Outlook
from ..._data.rows import Rows
from ..._data.training import TrainingData
from ..._engine.evaluation import evaluate
from ..._fit.mixed_model import ONE, MixedModel
from ..._fit.related import Relation
from ..._model.sum_of_products import Baseline, SumOfProducts, Term
from . import effects
from .effects import CALENDAR, COVARIATE, EVOLVING, GROUP, LABEL, LEVEL, PAST, PERIOD
from .pilot import Pilot
from .terms import Pairs, pairs_of, sum_of
from .trend import Trend

_FINE = 0.02  # the tolerance of the effects that the model keeps
_SUREST = 20.0  # in log odds, so that no weight vanishes


@np.errstate(all="ignore")
def _without(baseline: Node, loss: Loss, lift: float, rows: Rows) -> Rows:
    """Under a log link it is divided out of the target, which is lifted as the pilot's was."""
    (values,) = evaluate([baseline], rows.columns)
    if loss.keeps_units:
        return rows._replace(target=rows.target - values)
    values = loss.predictions(values)
    weights = rows.weights * values ** (2 - 2 * loss.noise_power)
    return rows._replace(target=(rows.target + lift) / values, weights=weights)


def _reweighted(effects: Node, level: float, label: int, rows: Rows) -> Rows:
    """With weights under which the log odds of that class are less by the effects.

    No target can show that. These weights leave the likelihood's gradient as an offset would.
    """
    signs = np.where(rows.target == label, -1.0, 1.0)
    scores = level + evaluate([effects], rows.columns)[0].clip(-_SUREST, _SUREST)
    return rows._replace(weights=rows.weights * expit(signs * scores) / expit(signs * level))


def _pairs(model: MixedModel, trend: Trend | None) -> Pairs:
    """Its effects but for the covariates' and the groups'."""
    blocks = (each for each in model.kept() if each[0].role in (LEVEL, LABEL, CALENDAR, EVOLVING))
    return [pair for each in blocks for pair in pairs_of(*each)] + (trend.pairs() if trend else [])


class BaselineFit:
    """A table without a date, many labels or groups has no pilot, and this changes nothing."""

    def __init__(self, data: TrainingData, functions: Set[int]) -> None:
        self.data, self._pilot = data, (pilot := Pilot(data, functions))
        self._time, self._model = pilot.time, pilot.fitted()
        self._trend = self._trend_of(self._model) if self._model else None
        if self._trend and (breaks := {*self._trend.breaks()} - {*pilot.breaks}):
            # Bends and seasons have had to imitate those steps.
            pilot.breaks = sorted({*pilot.breaks, *breaks})
            self._model = pilot.fitted()
            self._trend = self._trend_of(self._model) if self._model else None
        self._kept = [block for block, _ in self._model.kept()] if self._model else []

    def _trend_of(self, model: MixedModel) -> Trend | None:
        return self._time and Trend(model, self.data, self._time, self._pilot.labels)

    def _has(self, *roles: str) -> bool:
        return self._model is not None and self._model.has(*roles)

    @property
    def has_pattern(self) -> bool:
        """Whether the dates show a calendar, or a shift of the level, which no law can follow."""
        return self._has(CALENDAR, EVOLVING) or bool(self._pilot.breaks)

    @lazy
    def tabled(self) -> list[int]:
        """The columns of labels that are no inputs of the smooth climbs: many that have a table.

        Beside a date and nothing else they all are, since splines do all that is left to do.
        """
        pilot, keys = self._pilot, {block.key for block in self._kept}
        if self._time and not pilot.inputs(pilot.labels):
            return pilot.labels
        return [at for at in pilot.labels if pilot.sizes[at] > FEW_LEVELS and variable(at) in keys]

    def findings(self) -> Findings:
        time, model, baseline = self._time, self._model, self.baseline
        periods = self._relations(PAST, PERIOD)
        clusters = [x.key for x in self._pilot.groups if x.key]
        relations, outlook = [*self._relations(GROUP), *periods], None
        if not (time and model and self._trend and baseline):
            return Findings(relations, clusters)
        if model.loss.has_dispersion and any(map(effects.is_bend, self._kept)):
            outlook = Outlook(time, baseline.total.scores[0], model.loss.is_linked)
        return Findings(
            relations,
            clusters + [effects.stretches(time)] * bool(periods or outlook),
            self._trend.drift(),
            outlook,
            {time.place: self._pilot.breaks},
            baseline.multiplies if any(map(effects.is_of_time, self._kept)) else None,
            self._has(CALENDAR, EVOLVING),
        )

    def _relations(self, *roles: str) -> list[Relation]:
        """The groups or periods, with their shares of what the columns leave unexplained."""
        ratios = [
            (block.key, ratio)
            for block, ratio in (self._model.variance_ratios() if self._model else ())
            if block.role in roles and block.key and block.columns == (ONE,)
        ]
        whole = 1 + sum(ratio for _, ratio in ratios)
        return [Relation(key, ratio / whole) for key, ratio in ratios]

    @property
    def _floor(self) -> float | None:
        is_amount = self.data.loss.keeps_units and self.data.least >= 0
        may_bound = MAX in self._pilot.functions and not self.data.constraints.max_interaction
        return 0.0 if is_amount and may_bound else None

    @lazy
    def _effects(self) -> tuple[float, Pairs]:
        """The pilot's mean score, and the effects that move a row's score from it."""
        model, rows, trend = self._model, self.data.pool, self._trend
        if not (model and ((trend and trend.forecasts) or self._has(LABEL, CALENDAR, EVOLVING))):
            return 0.0, []
        pairs = _pairs(model, trend)
        parts = (
            evaluate([sum_of(pairs)], rows.columns)[0],
            model.unit * model.part([COVARIATE], model.design(rows)[1]),
        )
        own, others = np.average(parts, axis=1, weights=rows.weights).tolist()
        return model.level.item() + own + others, [(Term(0), -own), *pairs]

    @lazy
    def baseline(self) -> Baseline | None:
        """Of several classes it moves one alone."""
        model, loss, (level, pairs) = self._model, self.data.loss, self._effects
        if model is None or not (self._time or self.tabled):
            return None
        total = SumOfProducts((), (), len(loss.targets(self.data.target)))
        if not pairs:
            return Baseline(total, False, None)
        if model.label is not None:
            score, sign = (model.label, 1) if total.n_scores > 1 else (0, 2 * model.label - 1)
            moved = [(Term(score, term.factors), sign * value) for term, value in pairs]
            return Baseline(total.with_terms(moved), False, None)
        total = total.with_terms([(Term(0), level), *pairs])
        return Baseline(total, loss.keeps_units and model.loss.is_linked, self._floor)

    def remainder(self) -> TrainingData:
        """The training data for the climbs: what the baseline leaves, with the dates' fields."""
        data, baseline, model, (level, pairs) = self.data, self.baseline, self._model, self._effects
        if baseline is None or model is None:
            return data
        inputs = self._pilot.inputs(self.tabled)
        inputs += [x for date in self._pilot.dates if inputs for x in effects.smooth_fields(date)]
        if inputs and self._time and not any(map(effects.is_bend, self._kept)):
            inputs.append(effects.past_time(self._time))
        if model.label is None:
            lift = model.event / model.observations
            change = partial(_without, baseline.total.scores[0], model.loss, lift)
        else:
            change = partial(_reweighted, sum_of(pairs), level, model.label)
        left = data.with_rows(change if pairs else None, inputs or [constant(0.0)])
        left.findings = Findings(
            self._relations(GROUP, PERIOD) if pairs else data.findings.relations
        )
        return left

    def as_fitted(self) -> tuple[Baseline, float, float]:
        """With what the evidence charges for it beyond its deviance, and its freedom."""
        assert self._model is not None and self.baseline is not None
        price, freedom = self._model.size(ignored=(COVARIATE, GROUP, PERIOD)).tolist()
        return self.baseline, price, freedom

    @np.errstate(all="ignore")
    def refitted(self, scores: Sequence[Node]) -> tuple[Baseline, float, float]:
        """The same beside these scores of the climbs, under the fit's own loss.

        Effects that were taken out of the target stay, if they multiply or any is of time.
        """
        loss, pilot, (baseline, _, freedom) = self.data.loss, self._pilot, self.as_fitted()
        if loss.has_dispersion and (
            baseline.multiplies or any(map(effects.is_of_time, self._kept))
        ):
            return self.as_fitted()
        found = [x for x in self._kept if x.role not in (LEVEL, COVARIATE, GROUP)]
        # Of several classes, the pilot saw one alone.
        blocks = [*(pilot.blocks() if len(scores) > 1 else found), *pilot.groups]
        pairs, size, scores = Pairs(), np.zeros(2), list(map(shared, scores))
        if loss.has_corner:  # a label's mean is far better known, so its quantile starts from that
            pairs, size = baseline.total.pairs, np.full(2, freedom)
            scores = [apply(ADD, scores[0], sum_of(pairs))]
        for score, own in enumerate(scores):
            label = score if len(scores) > 1 else None
            if label is not None:
                own = apply(SUB, own, effects.log_sum_exp(scores[:score] + scores[score + 1 :]))
            model = pilot.unfitted(blocks, loss, own, label).fitted(self.data.whole, _FINE)
            added = _pairs(model, self._trend_of(model))
            scores[score] = apply(ADD, scores[score], sum_of(added))
            pairs = [*pairs, *((Term(score, term.factors), value) for term, value in added)]
            size += model.size(ignored=(GROUP,))
        total = SumOfProducts((), (), len(scores)).with_terms(pairs)
        return Baseline(total, False, self._floor), float(size[0]), float(size[1])
