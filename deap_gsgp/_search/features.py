"""The rows and inputs that the climbs over terms work on, and what the terms must fit there."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._core.graph import Node, apply, constant, variable
from .._core.primitives import MUL, SUB, TANH, Array
from .._data.arrays import moments, row_keys
from .._deap.space import Space
from .._engine.evaluation import evaluate
from .._numeric.objective import Objective
from .settings import Settings

# Off the simple fractions, so that rounding never decides which row a quantile falls on.
_LEVELS = (np.arange(32) + math.sqrt(0.26)) / 32


def on_rows(spaces: Sequence[Space], rows: Any) -> list[Space]:
    """Copies of the spaces, which share their inputs, on some of their rows."""
    columns = np.ascontiguousarray(spaces[0].columns[:, rows])
    weights = None if spaces[0].weights is None else spaces[0].weights[rows]
    samples = [copy.copy(space) for space in spaces]
    for sample in samples:
        sample.repeats *= (len(rows) if weights is None else weights.sum()) / sample.n_rows
        sample.columns, sample.target, sample.n_rows = columns, sample.target[rows], len(rows)
        sample.weights = None if weights is None else weights / weights.mean()
        sample.holdout = None
    return samples


def count_observations(space: Space, few_values: int) -> float:
    """How many independent observations the rows are, which sets what a term may cost.

    A copied or heavily weighted row gains influence but is no new evidence. Repeats are taken for
    real ones where the same inputs come with different targets, or where every input has so few
    values that rows must coincide.
    """
    keys = row_keys(space.columns)
    distinct = len(np.unique(keys + 1j * space.target))
    if len(np.unique(keys)) < 0.9 * distinct:
        return max(distinct, space.repeats)
    are_few = (len(np.unique(column)) <= few_values for column in space.columns)
    must_coincide = 2 * distinct <= space.repeats and all(are_few)
    return min(space.repeats, 100 * distinct) if must_coincide else distinct


def has_outlier(column: Array, space: Space) -> bool:
    """Whether a value lies a deviation further out than the extreme of a normal sample would."""
    (mean, deviation), count = moments(column, space.weights), len(np.unique(column[:20_000]))
    reach = 1 + math.sqrt(2 * math.log(count))
    return count > 2 and np.abs(column - mean).max() > reach * deviation


def _scaled(place: int, origin: float, scale: float) -> Node:
    return apply(MUL, scale, apply(SUB, variable(place), origin))


@dataclass(frozen=True)
class Features:
    """What factors are made of. `values[k]` holds the outputs of `nodes[k]`.

    Feature 0 is the constant 1, and features 1 to `n_inputs` are the inputs that vary,
    standardised. An input with two values is an indicator instead, and `opposites` points to a
    further feature for its other value, so that a product can mean "and".
    """

    nodes: list[Node]
    values: Array
    n_inputs: int
    opposites: Any
    inputs: Any  # the input, from 1, that each feature stands for
    quantiles: Array
    columns: Array  # the space's own, on the same rows
    weights: Array  # sums to `observations`
    observations: float
    settings: Settings

    @classmethod
    def of(cls, space: Space, settings: Settings, softens: bool = False) -> Self:
        nodes, others = [constant(1.0)], {}
        for place, column in enumerate(space.columns):
            low, high = float(column.min()), float(column.max())
            mean, deviation = moments(column, space.weights)
            if low == high or not 1e-300 < deviation < 1e307:
                continue
            if ((column == low) | (column == high)).all():
                others[len(nodes)] = _scaled(place, high, 2 / (low - high))
                nodes.append(_scaled(place, low, 2 / (high - low)))
            elif softens and has_outlier(column, space):
                squashed = apply(TANH, _scaled(place, mean, 1 / deviation / settings.soft_limit))
                nodes.append(apply(MUL, settings.soft_limit, squashed))
            elif abs(mean) < 0.2 and abs(deviation - 1) < 0.2:
                nodes.append(variable(place))
            else:
                nodes.append(_scaled(place, mean, 1 / deviation))
        count = len(nodes)
        opposites = np.zeros(count, np.int64)
        opposites[list(others)] = count + np.arange(len(others))
        nodes += others.values()
        values = evaluate(nodes, space.columns)
        shares = np.ones(space.n_rows) if space.weights is None else space.weights
        quantiles = np.array([_quantiles(row, shares) for row in values[:count]])
        observations = count_observations(space, settings.few_values)
        weights = shares * (observations / space.n_rows)
        inputs = np.array([*range(count), *others])
        rows = (space.columns, weights, observations, settings)
        return cls(nodes, values, count - 1, opposites, inputs, quantiles, *rows)


def _quantiles(values: Array, weights: Array) -> Array:
    order = values.argsort()
    mass = weights[order].cumsum()
    return values[order[mass.searchsorted(_LEVELS * mass[-1])]]


@dataclass(frozen=True)
class Goal:
    """What the terms must add to a base formula, under the space's loss.

    Scores are measured in `unit`. For a target in its own units that is a power of two near its
    spread, so that a step passes to a formula and back without rounding.
    """

    features: Features
    objective: Objective
    unit: float
    step_precision: float
    settings: Settings

    @classmethod
    def of(cls, space: Space, features: Features, base: Node) -> Self:
        loss, settings = space._loss, features.settings
        unit, spread, precision = 1.0, 1.0, settings.linked_step_precision
        if loss.keeps_units:
            spread = moments(space.target, space.weights)[1] or 1.0
            unit = math.ldexp(1.0, round(math.log2(spread)))
            spread /= unit
            precision = settings.step_precision / spread**2
        offset = (evaluate([base], features.columns)[0] + space._offset) / unit
        floor = settings.exact * spread**2 * loss.has_dispersion
        objective = Objective(loss, space.target / unit, features.weights, offset, floor)
        return cls(features, objective, unit, precision, settings)

    def precisions(self, n_terms: int, slots: Any) -> Array:
        """The priors on the intercept, the other terms' steps, and the weights in these slots."""
        settings = self.settings
        steps = [settings.intercept_precision] + [self.step_precision] * (n_terms - 1)
        inner = settings.bias_precision, settings.weight_precision
        return np.array(steps + [inner[feature > 0] for feature in slots[:, 1].tolist()])

    def as_error(self, deviance: Any) -> Any:
        """The error of a model with this deviance."""
        return self.unit * self.objective.loss.error_at(deviance / self.features.observations)
