"""The rows and inputs that the climbs over terms work on, and what the terms must fit there."""

import math
from collections.abc import Iterable, Set
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, Self

import numpy as np

from ..._core.columns import Column
from ..._core.graph import Node, apply, constant, variable
from ..._core.primitives import MUL, Array
from ..._core.round_numbers import power_of_two_near
from ..._data.arrays import moments
from ..._data.column_summary import ColumnSummary
from ..._data.warps import scaled, softened, tamed, twins
from ..._engine.evaluation import evaluate
from ..._fit.objective import FLAT_PRIOR, Objective
from ..._gsgp.space import Space
from ..._settings import SMOOTH

# Off the simple fractions, so that rounding never decides which row a quantile falls on.
_LEVELS = (np.arange(32) + math.sqrt(0.26)) / 32


@dataclass(frozen=True)
class Features:
    """What factors are made of. `values[k]` holds the outputs of `nodes[k]`.

    Feature 0 is the constant 1, and features 1 to `n_inputs` are the inputs that vary,
    standardised, the differences of those that nearly coincide, and the products of any that act
    only together. An input with two values is an indicator instead, and `opposites` points to a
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
    #: A climb stops growing here, since a step's time grows with the square of its constants.
    most_constants: int = 128
    #: A smaller saving is not worth a generation.
    least_saving: float = 0.1

    @classmethod
    def of(
        cls,
        space: Space,
        observations: float,
        functions: Set[int],
        softens: bool = False,
        interactions: Iterable[Iterable[int]] = (),
    ) -> Self:
        nodes, others, measures = [constant(1.0)], {}, []
        shares = np.ones(space.n_rows) if space.weights is None else space.weights
        for place, column in enumerate(space.columns):
            low, high, x = float(column.min()), float(column.max()), variable(place)
            if not 1e-300 < high - low < 1e307:
                continue
            if ((column == low) | (column == high)).all():
                others[len(nodes)] = scaled(x, high, 2 / (low - high))
                nodes.append(scaled(x, low, 2 / (high - low)))
            elif moments(column, shares)[1] > 1e-300:
                measures.append(x)
                nodes.append((softened if softens else tamed)(x, column, shares, functions))
        nodes += twins(measures, space.columns, shares)
        for places in interactions:
            product = reduce(partial(apply, MUL), map(variable, places))
            nodes.append(tamed(product, evaluate([product], space.columns)[0], shares, functions))
        count = len(nodes)
        opposites = np.zeros(count, np.int64)
        opposites[list(others)] = count + np.arange(len(others))
        nodes += others.values()
        values = evaluate(nodes, space.columns)
        summaries = (ColumnSummary.of(Column("x"), row, shares) for row in values[:count])
        quantiles = np.array([summary.quantiles(_LEVELS) for summary in summaries])
        weights = shares * (observations / space.n_rows)
        inputs = np.array([*range(count), *others])
        rows = (space.columns, weights, observations)
        return cls(nodes, values, count - 1, opposites, inputs, quantiles, *rows)


@dataclass(frozen=True)
class Goal:
    """What the terms must add to a base formula, under the space's loss.

    Scores are measured in `unit`. For a target in its own units that is a power of two near its
    deviation, so that a coefficient passes to a formula and back without rounding.
    """

    features: Features
    objective: Objective
    unit: float
    coefficient_precision: float

    @classmethod
    def of(cls, space: Space, features: Features, base: Node) -> Self:
        loss = space._loss
        unit, deviation, precision = 1.0, 1.0, SMOOTH.linked_coefficient_precision
        if loss.keeps_units:
            deviation = moments(space.target, space.weights)[1] or 1.0
            unit = power_of_two_near(deviation)
            deviation /= unit
            precision = SMOOTH.coefficient_precision / deviation**2
        offset = (evaluate([base], features.columns)[0] + space._offset) / unit
        objective = Objective.of(loss, space.target / unit, features.weights, offset)
        return cls(features, objective, unit, precision)

    def precisions(self, n_terms: int, n_weights: int) -> Array:
        """The priors on the intercept, the other terms' coefficients, and the factors' weights."""
        outer = [FLAT_PRIOR] + [self.coefficient_precision] * (n_terms - 1)
        return np.array(outer + [SMOOTH.weight_precision] * n_weights)

    def as_error(self, deviance: Any) -> Any:
        """The error of a model with this deviance."""
        return self.unit * self.objective.loss.error_at(deviance / self.features.observations)
