"""Inputs that skew and wild cells cannot spoil, each standardised."""

import math
from collections.abc import Sequence, Set

import numpy as np

from .._core.graph import Node, apply, variable
from .._core.primitives import ADD, LN, LOG, MAX, MIN, MUL, SUB, TANH, Array
from .._core.substitution import substitute
from .._engine.algebra import cross
from .._engine.evaluation import evaluate
from .._settings import SMOOTH
from .arrays import moments

_MOST_TWINS = 100  # of the columns that are compared pair by pair


def scaled(x: Node, origin: float, scale: float) -> Node:
    return apply(MUL, scale, apply(SUB, x, origin))


def _standardised(x: Node, values: Array, weights: Array) -> Node:
    mean, deviation = moments(values, weights)
    is_near = abs(mean) < 0.2 and abs(deviation - 1) < 0.2
    return x if is_near or not deviation else scaled(x, mean, 1 / deviation)


def has_outlier(values: Array, weights: Array | None) -> bool:
    """Whether a value lies a deviation further out than the extreme of a normal sample would."""
    (mean, deviation), count = moments(values, weights), len(np.unique(values))
    reach = 1 + math.sqrt(2 * math.log(count))
    return count > 2 and np.abs(values - mean).max() > reach * deviation


def _without_wild_cells(x: Node, values: Array, functions: Set[int]) -> tuple[Node, Array]:
    """A few values that lie many ranges beyond the rest are taken as the last of the rest."""
    distinct, few = np.unique(values), 1 + int(SMOOTH.wild_share * len(values))
    if len(distinct) < 8 * few or not {MIN, MAX} <= functions:
        return x, values
    low, high = distinct[few], distinct[-1 - few]
    reach = SMOOTH.wild_ranges * (high - low)
    tame = distinct[(distinct >= low - reach) & (distinct <= high + reach)]
    x = apply(MAX, x, tame.item(0)) if tame[0] > distinct[0] else x
    x = apply(MIN, x, tame.item(-1)) if tame[-1] < distinct[-1] else x
    return x, values.clip(tame[0], tame[-1])


def tamed(x: Node, values: Array, weights: Array, functions: Set[int]) -> Node:
    return _standardised(*_without_wild_cells(x, values, functions), weights)


def softened(x: Node, values: Array, weights: Array, functions: Set[int]) -> Node:
    """As `tamed`, and then a long tail is drawn in: by a logarithm, or else by a `tanh`."""
    x, values = _without_wild_cells(x, values, functions)
    if not has_outlier(values, weights):
        return _standardised(x, values, weights)
    (mean, deviation), low, u = moments(values, weights), float(values.min()), variable(0)
    middle = float(np.quantile(np.unique(values), 0.4))
    if {LOG, MAX} <= functions and mean - low < SMOOTH.soft_limit * deviation:
        warp = apply(LN, apply(ADD, 1.0, apply(MAX, scaled(u, low, 1 / (middle - low)), 0.0)))
    elif TANH in functions:
        warp = apply(TANH, scaled(u, mean, 1 / deviation / SMOOTH.soft_limit))
    else:
        warp = u
    return _standardised(substitute([warp], [x])[0], evaluate([warp], values[None])[0], weights)


def twins(measures: Sequence[Node], columns: Array, weights: Array) -> list[Node]:
    """What sets apart two measures that nearly coincide, as two timestamps do."""
    measures = measures[:_MOST_TWINS]
    if len(measures) < 2 or len(weights) < 3 * len(measures):
        return []
    values = evaluate(measures, columns)
    means, deviations = np.array([moments(each, weights) for each in values]).T
    rows = (values - means[:, None]) / deviations[:, None]
    likeness = np.tril(cross(rows * weights, rows) / weights.sum(), -1)
    found = []
    for later, earlier in enumerate(np.abs(likeness).argmax(axis=1).tolist()):
        # Below the lower limit the difference is only rounding.
        if 1e-13 < 1 - likeness[later, earlier] ** 2 < SMOOTH.twin_gap**2:
            slope = likeness[later, earlier] * deviations[later] / deviations[earlier]
            difference = apply(SUB, measures[later], apply(MUL, float(slope), measures[earlier]))
            found.append(
                _standardised(difference, values[later] - slope * values[earlier], weights)
            )
    return found
