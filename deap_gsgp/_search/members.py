"""The members of the default search's average: which climbs run, and on which rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from .._core.graph import Node, addends
from .._core.lazy import lazy
from .._core.primitives import ADD, MAX, MIN, MUL, TANH, Array
from .._core.substitution import used_inputs
from .._data.rows import Rows
from .._data.training import TrainingData, held_rows
from .._data.warps import has_outlier
from .._engine.evaluation import evaluate
from .._fit.noise_model import NoiseModel
from .._fit.observations import effective_size
from .._fit.related import DesignEffects
from .._gsgp.spaces import sample_spaces
from .._model.sum_of_products import SumOfProducts
from .._select.ensemble import Role
from .._select.state import FitState
from .._settings import ADDITIVE, CLIMBS, ENSEMBLE, ROWS, SMOOTH, SPLINES
from .column_choice import promising_columns
from .interactions import Interaction
from .smooth.climb import RidgeClimb, SmoothClimb
from .smooth.features import Features
from .splines.additive import AdditiveClimb
from .splines.climb import SplineClimb


def _planned_roles(data: TrainingData, n_rows: int, functions: frozenset[int]) -> list[Role]:
    """The first climbs are those that do most good under a time limit."""
    splines = [Role.SPLINES] * SPLINES.climbs if {MIN, MAX} <= functions else []
    if data.constraints and not splines:
        raise ValueError(
            f'{data.constraints.name} needs "min" and "max" among the functions, or max_length.'
        )
    if splines and not used_inputs(data.frame.features):  # there is only a date, or labels
        return splines
    if data.constraints.max_interaction:
        return [splines[0], *[Role.ADDITIVE] * ADDITIVE.climbs, *splines[1:]]
    if data.constraints:  # no other climb can keep to them
        return splines * 2
    n_formulas, is_large = len(data.frame.offsets), n_rows > ROWS.smooth
    splines *= n_rows >= ENSEMBLE.wide_rows * len(data.frame.columns)
    has_many = n_formulas > ENSEMBLE.many_formulas
    if splines and has_many and n_rows * n_formulas > ENSEMBLE.most_scores:
        return [*splines[1:], Role.RIDGE]
    inputs = data.table.inputs.columns[:, :: 1 + data.rows.size // ROWS.smooth]
    is_soft = TANH in functions and any(has_outlier(x, None) for x in inputs)
    # Few rows need more averaging.
    count = 1 if has_many else int(np.clip(SMOOTH.row_budget // (n_rows * n_formulas), 2, 6))
    others = [Role.SOFTENED if is_soft and place % 2 else Role.TERMS for place in range(1, count)]
    # Tables of labels' effects do what a ridge regression on so many inputs would, and sooner.
    is_slow = splines and is_large and len(data.frame.features) > SPLINES.most_columns
    ridge = [] if is_slow else [Role.RIDGE]
    leaders = [*splines[:1], Role.TERMS] if is_large else [Role.TERMS, *splines[:1]]
    return [*leaders, *others, *splines[1:], Role.POLYNOMIAL, *ridge]


class _Measured:
    """A method, with another account of its errors."""

    _method: Any

    def __getattr__(self, name: str) -> Any:
        return getattr(self._method, name)


class _OnSample(_Measured):
    """A method that works on a sample of its own, with its errors measured on everyone's rows.

    `share` is the sample's size over theirs, by which its price for each row is smaller there.
    """

    def __init__(self, method: Any, error: Callable[[Sequence[Node]], float], share: float) -> None:
        self._method, self._error, self._share = method, lru_cache(1)(error), share

    def describe(self, current: Any) -> tuple[tuple[Node, ...], dict[str, Any]]:
        nodes, measures = self._method.describe(current)
        price = measures.get("price", 0.0) * self._share
        return nodes, measures | {"error": self._error(nodes), "price": price}


class _OnRelatedRows(_Measured):
    def __init__(self, method: Any, repriced: Callable[[Sequence[Node], float], float]) -> None:
        self._method, self._repriced = method, lru_cache(1)(repriced)

    def describe(self, current: Any) -> tuple[tuple[Node, ...], dict[str, Any]]:
        nodes, measures = self._method.describe(current)
        priced = self._repriced(nodes, measures["error"] + measures.get("price", 0.0))
        return nodes, measures | {"price": priced - measures["error"]}


class EnsembleMembers:
    """`roles` are those of an earlier fit, if there is one. Only splines read `tabled` columns."""

    def __init__(
        self,
        noise: NoiseModel,
        roles: list[Role] | None,
        functions: frozenset[int],
        interactions: list[Interaction],
        tabled: Sequence[int],
    ) -> None:
        self._tabled = tabled
        self._data, self._functions, self._interactions = noise.data, functions, interactions
        self._noise, self.table_rows, data = noise, noise.rows, noise.data
        self.roles = roles or _planned_roles(data, round(self.table_rows.copies.sum()), functions)
        self._climbs, self._features = dict[int, SmoothClimb](), dict[tuple[int, bool], Any]()

    @property
    def votes(self) -> list[float]:
        """The ridge regression's grow with the inputs for each observation."""
        n_smooth = max(sum(role.family is Role.TERMS for role in self.roles), 1)
        width = len(self._data.frame.features) / self.table_rows.observations
        ridge = ENSEMBLE.ridge_votes * (1 + width) * n_smooth
        return [ridge if role is Role.RIDGE else 1.0 for role in self.roles]

    def most_rows(self, place: int) -> int:
        role, width = self.roles[place], len(self._data.frame.features)
        if role.family is Role.SPLINES:
            return ROWS.splines
        if role is Role.RIDGE and width > ENSEMBLE.ridge_side:
            return ENSEMBLE.ridge_side
        return held_rows(ROWS.plain if role is Role.RIDGE else ROWS.smooth, width)

    def has_all_rows(self, place: int) -> bool:
        return self._noise.holds_all(self.most_rows(place))

    def _rows(self, place: int) -> Rows:
        """On many rows each climb takes its own sample of them."""
        return self._noise.sample(self.most_rows(place), place)

    def _features_of(self, place: int, softens: bool) -> tuple[Any, Features]:
        rows = self._rows(place)
        spaces = sample_spaces(self._data, rows)
        # A term with tuned weights reads any columns, so all count as the typical input does.
        related = DesignEffects(self._data.findings.relations, rows).of(spaces[0].columns).mean()
        features = Features.of(
            spaces[0], rows.observations / related, self._functions, softens, self._interactions
        )
        if Role.SPLINES in self.roles:  # which are quicker where many terms pay
            least = CLIMBS.least_share * effective_size(rows, self._data.loss)
            features = replace(features, most_constants=SMOOTH.most_constants, least_saving=least)
        return spaces, features

    def smooth(self, place: int) -> SmoothClimb:
        if place in self._climbs:
            return self._climbs[place]
        role, functions = self.roles[place], self._functions
        alike = (at for at in range(place) if self.most_rows(at) == self.most_rows(place))
        key = next(alike, place) if self.has_all_rows(place) else place, role is Role.SOFTENED
        self._features[key] = spaces, features = self._features.get(key) or self._features_of(*key)
        if role is Role.POLYNOMIAL:  # which makes the most readable short formulas
            functions &= {ADD, MUL}
        kind = RidgeClimb if role is Role.RIDGE else SmoothClimb
        return self._climbs.setdefault(place, kind(self._data.frame, spaces, features, functions))

    @lazy
    def spline_columns(self) -> list[int]:
        if not {MIN, MAX} <= self._functions:
            return []
        return sorted({*promising_columns(self._data, SPLINES.most_columns), *self._tabled})

    def method(self, place: int, state: FitState, sample_size: int, has_start: bool) -> Any:
        data, key, climb = self._data, (state.seed, place), state.climbs[place]
        method: Any
        if (role := self.roles[place]).family is Role.SPLINES:
            method = (AdditiveClimb if role is Role.ADDITIVE else SplineClimb)(
                data, self._rows(place), self.spline_columns, sample_size, key, climb
            )
        else:
            method = self.smooth(place).method(key, climb, sample_size, has_start)
        if not self.has_all_rows(place):
            method = _OnSample(
                method, self._error, min(self.most_rows(place) / data.rows.size, 1.0)
            )
        is_priced = role.family is Role.SPLINES or not data.findings.relations
        return method if is_priced else _OnRelatedRows(method, self._repriced)

    @lazy
    def _related(self) -> tuple[DesignEffects, Array]:
        rows = self._noise.sample(ROWS.smooth)
        inputs = np.vstack([self._data.encoded(rows), rows.columns])
        return DesignEffects(self._data.findings.relations, rows), inputs

    @np.errstate(all="ignore")
    def _repriced(self, formulas: Sequence[Node], error: float) -> float:
        """With the optimism of terms that rest on related rows."""
        (effects, inputs), loss, scale = self._related, self._data.loss, self._data.frame.scale
        terms = {term: None for formula in formulas for term in addends(formula)}
        excess = effects.price(effects.excess(evaluate([*terms], inputs))) if terms else 0.0
        misfit = loss.misfit(loss.mean_deviance(error / scale) + 1e-300)
        return scale * float(loss.error_at(misfit + excess / effects.observations))

    def structure(self, place: int, state: FitState) -> SumOfProducts:
        """Of a climb's latest model, in the units of the climbs."""
        climb = state.climbs[place]
        return climb.structure or self.smooth(place).structure(climb.stages[climb.gen])

    @lazy
    def _inputs(self) -> Any:
        table = self._data.table
        return np.vstack([table.inputs.columns, table.raw])

    @np.errstate(all="ignore")
    def _error(self, formulas: Sequence[Node]) -> float:
        data, frame = self._data, self._data.frame
        scores = evaluate(frame.all_scores(frame.scores(formulas)), self._inputs)
        return float(np.fmin(frame.loss.measure(data.target, scores, data.weights), 1e300))
