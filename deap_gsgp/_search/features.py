"""The rows and inputs that the default search works on, scaled and padded for its kernels."""

import copy
import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numba import types

from .._core.graph import Node, apply, constant, variable
from .._core.primitives import MUL, SUB, Array
from .._deap.logistic import LogisticSpace
from .._deap.space import Space
from .._engine.algebra import SUMS, VECTOR
from .._engine.compiling import kernel
from .._engine.evaluation import evaluate
from .._engine.lanes import VECTOR_BYTES

# The longest model is within 1% of its best on this many rows.
MAX_ROWS = 20_000
# A variance below this share of the target's counts as no error.
EXACT = 1e-8
_FEW_VALUES = 12
# Off the simple fractions, so that rounding never decides which row a quantile falls on.
_LEVELS = (np.arange(32) + math.sqrt(0.26)) / 32


def thinned(spaces: list[Space], seed: int, most: int = MAX_ROWS) -> list[Space]:
    """The spaces on one random sample of their rows, if they have more than `most`."""
    if spaces[0].n_rows <= most:
        return spaces
    rows = np.sort(np.random.default_rng(seed).choice(spaces[0].n_rows, most, replace=False))
    columns = np.ascontiguousarray(spaces[0].columns[:, rows])
    weights = None if spaces[0].weights is None else spaces[0].weights[rows]
    samples = [copy.copy(space) for space in spaces]
    for sample in samples:
        sample.repeats *= most / sample.n_rows
        sample.columns, sample.target, sample.n_rows = columns, sample.target[rows], most
        sample.weights = None if weights is None else weights / weights.mean()
        sample.holdout = None
    return samples


def count_observations(space: Space) -> float:
    """How many independent observations the rows are, which sets what a term may cost.

    A copied or heavily weighted row gains influence but is no new evidence. Repeats are taken for
    real ones where the same inputs come with different targets, or where every input has so few
    values that rows must coincide.
    """
    mixers = np.random.default_rng(0).uniform(1, 2, (space.n_inputs,))
    keys = np.zeros(space.n_rows)
    for place, column in enumerate(space.columns):
        keys += mixers[place] * (column / (np.abs(column).max() or 1.0))
    distinct = len(np.unique(keys + 1j * space.target))
    if len(np.unique(keys)) < 0.9 * distinct:
        return max(distinct, space.repeats)
    must_coincide = 2 * distinct <= space.repeats and all(
        len(np.unique(column)) <= _FEW_VALUES for column in space.columns
    )
    return min(space.repeats, 100 * distinct) if must_coincide else distinct


def moments(values: Array, weights: Array | None) -> tuple[float, float]:
    """The mean and standard deviation, without overflow."""
    size = float(np.abs(values).max()) or 1.0
    mean = float(np.average(values / size, weights=weights))
    return mean * size, math.sqrt(np.average((values / size - mean) ** 2, weights=weights)) * size


def padded(values: Array) -> Array:
    """With zeros added to fill the last vector of each row."""
    length = values.shape[-1]
    out = np.zeros((*values.shape[:-1], length + -length % (VECTOR_BYTES // 8)))
    out[..., :length] = values
    return out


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
    weights: Array  # sums to `observations`, and is 0 on the padding
    observations: float

    @classmethod
    def of(cls, space: Space) -> Self:
        nodes, others = [constant(1.0)], {}
        for place, column in enumerate(space.columns):
            low, high = float(column.min()), float(column.max())
            mean, deviation = moments(column, space.weights)
            if low == high or not 1e-300 < deviation < 1e307:
                continue
            if ((column == low) | (column == high)).all():
                others[len(nodes)] = _scaled(place, high, 2 / (low - high))
                nodes.append(_scaled(place, low, 2 / (high - low)))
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
        observations = count_observations(space)
        weights = padded(shares * (observations / space.n_rows))
        inputs = np.array([*range(count), *others])
        rows = (space.columns, weights, observations)
        return cls(nodes, padded(values), count - 1, opposites, inputs, quantiles, *rows)


def _quantiles(values: Array, weights: Array) -> Array:
    order = values.argsort()
    mass = weights[order].cumsum()
    return values[order[mass.searchsorted(_LEVELS * mass[-1])]]


@dataclass(frozen=True)
class Goal:
    """What the terms must add to a base formula, under the space's loss.

    Under squared loss everything is measured in `unit`, a power of two near the target's
    `spread`, so that a step passes to a formula and back without rounding.
    """

    features: Features
    target: Array
    offset: Array
    is_logistic: bool
    unit: float = 1.0
    spread: float = 1.0

    @classmethod
    def of(cls, space: Space, features: Features, base: Node) -> Self:
        outputs = evaluate([base], features.columns)[0]
        if isinstance(space, LogisticSpace):
            return cls(features, padded(space.target), padded(outputs + space.offset), True)
        spread = moments(space.target, space.weights)[1] or 1.0
        unit = math.ldexp(1.0, round(math.log2(spread)))
        target, offset = padded(space.target / unit), padded(outputs / unit)
        return cls(features, target, offset, False, unit, spread / unit)

    def deviance(self, outputs: Array) -> tuple[float, Array, Array]:
        """−2 log likelihood, and the row scales and scaled residuals of its quadratic model."""
        weights, floor = self.features.weights, EXACT * self.spread**2
        return _deviance(self.target, self.offset, outputs, weights, self.is_logistic, floor)

    def as_error(self, deviance: Any) -> Any:
        """The RMSE or mean log loss that has this deviance."""
        half = deviance / (2 * self.features.observations)
        return half if self.is_logistic else self.unit * np.exp(np.minimum(half, 700.0))

    def saving(self, gain: Any) -> Any:
        """The fall in deviance when its quadratic model falls by `gain`."""
        count = self.features.observations
        return gain if self.is_logistic else -count * np.log(np.maximum(1 - gain / count, 1e-9))


@kernel(*[VECTOR] * 4, types.boolean, types.float64, fastmath=SUMS)
def _deviance(
    target: Any, offset: Any, outputs: Any, weights: Any, is_logistic: bool, floor: float
) -> Any:
    scales, residuals = np.empty(len(target)), np.empty(len(target))
    total = mass = 0.0
    if is_logistic:
        for i in range(len(target)):
            odds = offset[i] + outputs[i]
            small = math.exp(-abs(odds))
            chance = (1.0 if odds > 0 else small) / (1 + small)
            bend = max(chance * (1 - chance), 1e-6)
            total += 2 * weights[i] * (math.log(1 + small) + max(odds, 0.0) - target[i] * odds)
            scales[i] = math.sqrt(weights[i] * bend)
            residuals[i] = (target[i] - chance) / bend * scales[i]
        return total, scales, residuals
    for i in range(len(target)):
        residuals[i] = target[i] - offset[i] - outputs[i]
        total += weights[i] * residuals[i] ** 2
        mass += weights[i]
    variance = total / mass + floor
    for i in range(len(target)):
        scales[i] = math.sqrt(weights[i] / variance)
        residuals[i] *= scales[i]
    return mass * math.log(variance), scales, residuals
