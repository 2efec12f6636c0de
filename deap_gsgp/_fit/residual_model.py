"""How far new observations lie from a model: a scale that follows the noise, and a shape."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtrit

from .._core import primitives as p
from .._core.graph import Node, apply, constant, linear_sum, shared, variable
from .._core.primitives import Array
from .._engine.algebra import mix, times
from .._engine.evaluation import evaluate
from .linear_view import LinearView

_DEVIATES = np.linspace(-3.3, 3.3, 23)
_SHARES = ndtr(_DEVIATES)
# A pattern counts once its χ² passes this much for each of its terms, plus the second.
_SIGNIFICANT = 1.5, 3.0
# Beyond the rows the scale may fall below its least, and rise above its greatest, by e to these.
_LEEWAY = 0.5, 2.5
_CLIP = 6.0  # times the typical size, beyond which a residual counts no more
_POWERS = np.linspace(0, 1.25, 6)
NORMAL = [(0.0, 0.0)]
NO_DRIFT = constant(0.0)


class ResidualModel(NamedTuple):
    """The noise has the scale `size` · exp(`power` · `pattern`).

    The pattern reads the columns and then the prediction. A residual, in that scale, is as likely
    to be below `knots[k][1]` as Student's t with so much `freedom` is to be below `knots[k][0]`.
    A target that was never negative has the `least` value that it can take, but for 0. After
    the last date a trend's own error comes on top, whose standard deviation is the `drift`.
    Of a target that is nearly always 0, `events` are evenly spaced quantiles of the other values.
    """

    pattern: Node
    power: float
    size: float
    knots: list[tuple[float, float]]
    freedom: float
    least: float | None
    drift: Node = NO_DRIFT
    events: Sequence[float] = ()

    def bounds(self, columns: Array, predicted: Array, error: Array | float, level: float) -> Array:
        """`error` is the standard error of the predictions."""
        (deviates, residuals), t = np.array(self.knots).T, stdtrit(self.freedom, (1 + level) / 2)
        ends = np.array([-t, t])
        ends = np.interp(ends, deviates, residuals) + ends - ends.clip(deviates[0], deviates[-1])
        logs, drifts = evaluate([self.pattern, self.drift], np.vstack([columns, predicted]))
        widths = np.hypot(self.size * np.exp(self.power * logs), error)
        # The drift is normal, whatever the residuals' shape.
        reaches, drifts = widths[:, None] * ends, np.abs(drifts[:, None]) * t * [-1, 1]
        middles = reaches.mean(axis=1, keepdims=True)
        both = middles + np.hypot(reaches - middles, drifts) * [-1, 1]
        bounds = predicted[:, None] + np.where(drifts, both, reaches)
        if self.least is not None:
            bounds[(bounds[:, 0] < self.least) & (predicted >= 0), 0] = 0.0
        if self.events:  # the residuals' quantiles are those of zeros, even where events are likely
            chances = -np.expm1(-np.maximum(predicted, 1e-300) / np.mean(self.events))
            held = 1 - (1 - level) / 2 / chances
            reached = np.quantile(self.events, held.clip(0, 1), method="inverted_cdf")
            bounds[:, 1] = np.maximum(bounds[:, 1], np.where(held > 0, reached, 0.0))
        return np.maximum(bounds, bounds[:, :1])


def _trust(statistic: float, terms: int) -> float:
    """The share of a pattern that chance does not explain: nearly all of a strong one."""
    least = _SIGNIFICANT[0] * terms + _SIGNIFICANT[1]
    return 1 - (least / statistic) ** 2 if statistic > least else 0.0


def size_terms(predicted: Array, n_columns: int) -> tuple[list[Node], Array]:
    """Functions of the prediction, with their values: noise is most often a power of its size."""
    low, middle, high = np.sort(predicted)[[len(predicted) * k // 6 for k in (1, 3, 5)]].tolist()
    floor, width = 0.02 * min(abs(low), abs(high)) or abs(high - low) or 1.0, high - low or 1.0
    own = variable(n_columns)
    rank = shared(apply(p.TANH, apply(p.QUOTIENT, apply(p.SUB, own, middle), width)))
    terms = [apply(p.LN, apply(p.ADD, apply(p.ABS, own), floor)), rank, apply(p.SQUARE, rank)]
    return terms, evaluate(terms, np.broadcast_to(predicted, (n_columns + 1, len(predicted))))


def pattern_of(
    sizes: Array,
    weights: Array,
    terms: Sequence[Node],
    values: Array,
    blocks: Sequence[int],
    kin: float,
) -> Node:
    """The logarithm of the residuals' relative size, as a sum of terms with those values.

    The terms come in blocks of those lengths, each of which must earn its place. `kin` rows
    count as one.
    """
    roots, means = np.sqrt(weights), times(values, weights) / weights.sum()
    design = np.vstack([np.ones(len(sizes)), values - means[:, None]])
    directions, fitted = design * roots, np.full(len(sizes), math.log(sizes.mean() / 100))
    precisions = 1e-3 * np.einsum("ij,ij->i", directions, directions) / len(sizes) + 1e-9
    view = LinearView.of(directions, roots, precisions)
    for turn in range(4):
        # Logarithms with a floor come near, and then Fisher's scoring wastes less of the rows.
        ratios = sizes / np.exp(fitted)
        scored = np.minimum(ratios / np.average(np.minimum(ratios, _CLIP), weights=weights), _CLIP)
        logs = fitted + (np.log(ratios + 0.3) if turn < 2 else scored - 1)
        level = float(np.average(logs, weights=weights))
        logs = (logs - level) * roots
        parts = view.whitened(times(directions, logs)[:, None])[:, 0]
        left, start = float((logs * logs).sum()), 1
        for count in blocks:
            block, start = parts[start : start + count], start + count
            left, freedom = left - (gain := float((block * block).sum())), len(sizes) - start
            block *= _trust(gain * (freedom - 2) / max(left, 1e-300) / kin, count)
        steps = view.unwhitened(parts[None])
        fitted = level + mix(steps, design)[0]
    kept = {term: step for term, step in zip(terms, steps[0, 1:].tolist(), strict=True) if step}
    if not kept:
        return constant(0.0)
    offset, fitted = -float((steps[0, 1:] * means).sum()), fitted - level - steps[0, 0]
    node = apply(p.ADD, offset, linear_sum([*kept.values()], [*kept]))
    low, high = float(fitted.min()) - _LEEWAY[0], float(fitted.max()) + _LEEWAY[1]
    return apply(p.MIN, high, apply(p.MAX, low, node))


def power_of(sizes: Array, shares: Array, logs: Array) -> float:
    """How closely residuals follow another model's pattern, by Laplace's likelihood."""
    factors = np.exp(np.multiply.outer(-_POWERS, logs - (logs * shares).sum()))
    return float(_POWERS[times(factors, sizes * shares).argmin()])


def shape_of(residuals: Array, shares: Array, kin: float) -> list[tuple[float, float]]:
    """The knots for residuals whose mean square is 1: a normal's, unless they plainly differ."""
    count = len(residuals)
    mean = float((shares * residuals).sum())
    centred = (residuals - mean) / math.sqrt(max(1 - mean**2, 1e-9))
    squares = centred * centred
    skew, tails = (shares * squares * centred).sum(), (shares * squares * squares).sum() - 3
    trust = _trust(
        count / kin * (mean**2 / max(1 - mean**2, 1e-9) + skew**2 / 6 + tails**2 / 24), 3
    )
    is_seen = np.minimum(_SHARES, 1 - _SHARES) * count >= 1
    if not (trust and is_seen.any()):
        return NORMAL
    order = np.argsort(residuals)
    seen = np.interp(_SHARES[is_seen], shares[order].cumsum() - shares[order] / 2, residuals[order])
    deviates = _DEVIATES[is_seen]
    return list(
        zip(deviates.tolist(), (deviates + trust * (seen - deviates)).tolist(), strict=True)
    )
