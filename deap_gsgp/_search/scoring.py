"""What each candidate would save if every constant of the model adjusted to it."""

import math
from typing import Any

import numpy as np
from numba import types

from .._core.primitives import Array
from .._engine.algebra import (
    MATRIX,
    SUMS,
    TABLE,
    VECTOR,
    add_product,
    apply_inverse,
    dot,
    dot_each,
    dot_rows,
    helper,
    log_volume,
    multiply,
    whiten,
)
from .._engine.compiling import kernel, reads
from . import term_fit as fitting
from .derivatives import activate
from .moves import PLAIN, SUMMAND, Candidates
from .term_fit import Fit
from .terms import STEP, WAVE

TUNED = 4  # the most promising new factors of a sample have their weights tuned
_TUNING_ROUNDS = 4
_HOPELESS = -50.0  # a saving that is never tried, yet gives a finite error
_FEWEST_ROWS = 4.0  # a candidate that rests on fewer only fits their noise


def savings(fit: Fit, sample: Candidates) -> Array:
    """The likely fall in cost for each candidate. Tuned weights are written into the sample."""
    goal, features = fit.goal, fit.goal.features
    step_precision = fitting.step_precision(goal)
    precisions = np.where(sample.kinds == SUMMAND, fitting.WEIGHT_PRECISION, step_precision)
    view = (fit.scales, fit.residuals, fit.by_constant, fit.whitener, fit.pull)
    sources = (features.values, sample.factor_outputs(features.values), fit.outputs)
    changes = _changes(*sample[:3], *sources, fit.by_argument, fit.scales)
    gains, volumes = _gains(changes, precisions, features.weights, *view)

    urn = fit.uses + fitting.URN / features.n_inputs
    prices = np.log(urn[1:].sum() / urn)
    prices[0] = 0.0
    # The product in a new factor reads inputs that its other summands have named.
    named = features.inputs[sample.reads[:, :3]]
    named[sample.reads[:, 3] > 0, 2] = 0
    naming = prices[named].sum(axis=1)

    new = np.flatnonzero((sample.kinds <= WAVE) & (gains > 0))
    promising = new[np.argsort(naming[new] / 2 - gains[new], kind="stable")[:TUNED]]
    volumes[new] += math.inf if TUNED else 0.0  # its weights' price is known only once tuned
    priors = np.array([step_precision, fitting.BIAS_PRECISION, *[fitting.WEIGHT_PRECISION] * 3])
    for index in promising.tolist():
        pairs = np.array(sample.pairs(index))
        weights = sample.weights[index, : len(pairs)]
        factor = (sample.kinds[index], pairs, weights, priors[: len(pairs) + 1])
        parent = fit.outputs[sample.parents[index]]
        gains[index], volumes[index] = _tune(*factor, features.values, parent, *view)
    return np.nan_to_num(goal.saving(gains) - volumes - naming, nan=_HOPELESS, neginf=_HOPELESS)


@kernel(*[reads(types.int64)] * 2, TABLE, *[MATRIX] * 4, VECTOR, fastmath=SUMS)
def _changes(
    kinds: Any,
    parents: Any,
    read: Any,
    features: Any,
    factors: Any,
    terms: Any,
    by_argument: Any,
    scales: Any,
) -> Any:
    """The scaled direction in which each candidate moves the model's outputs."""
    changes, done = np.empty((len(kinds), len(scales))), 0
    for k in range(len(kinds)):
        out = changes[k]
        if kinds[k] == SUMMAND:
            multiply(out, by_argument[parents[k]], features[read[k, 0]], features[read[k, 1]])
            for i in range(len(out)):
                out[i] *= scales[i]
        elif kinds[k] == PLAIN:
            multiply(out, terms[parents[k]], features[read[k, 0]], scales)
        else:
            multiply(out, terms[parents[k]], factors[done], scales)
            if kinds[k] == STEP:
                add_product(out, 1.0, terms[parents[k]], scales)
            done += 1
    return changes


@helper
def _support(change: Any, scales: Any, inverse_weights: Any, scale_energy: float) -> float:
    """The number of rows that a change rests on: (Σh²)² / Σh⁴, with h centred."""
    mean, second, fourth = dot(change, scales) / scale_energy, 0.0, 0.0
    for i in range(len(change)):
        square = (change[i] - mean * scales[i]) ** 2
        second += square
        fourth += square * square * inverse_weights[i]
    return second * second / fourth


@kernel(MATRIX, *[VECTOR] * 4, MATRIX, MATRIX, VECTOR, fastmath=SUMS)
def _gains(
    changes: Any,
    precisions: Any,
    weights: Any,
    scales: Any,
    residuals: Any,
    by_constant: Any,
    whitener: Any,
    pull: Any,
) -> Any:
    """(h·r)² / ‖h⊥‖², where h⊥ is what the model's own constants cannot do; and the log volume."""
    known = dot_rows(dot_rows(changes, by_constant, False), whitener, False)
    gains, volumes = np.zeros(len(changes)), np.empty(len(changes))
    inverse_weights, scale_energy = np.zeros(len(weights)), dot(scales, scales)
    for i in range(len(weights)):
        inverse_weights[i] = 1 / weights[i] if weights[i] > 0 else 0.0
    for k in range(len(changes)):
        change = changes[k]
        energy = max(dot(change, change) - dot(known[k], known[k]), 0.0) + precisions[k]
        volumes[k] = math.log(energy / precisions[k])
        if _support(change, scales, inverse_weights, scale_energy) > _FEWEST_ROWS:
            gains[k] = (dot(change, residuals) - dot(known[k], pull)) ** 2 / energy
    return gains, volumes


@helper
def _directions(
    kind: int, pairs: Any, weights: Any, features: Any, parent: Any, scales: Any
) -> Any:
    """A new term's scaled outputs, then their derivative by each weight of its factor."""
    out, slopes = np.zeros((len(pairs) + 1, len(parent))), np.empty(len(parent))
    values = out[0]
    for k in range(len(pairs)):
        add_product(values, weights[k], features[pairs[k, 0]], features[pairs[k, 1]])
    activate(kind, values, slopes)
    for i in range(len(parent)):
        values[i] *= parent[i] * scales[i]
        slopes[i] *= parent[i] * scales[i]
    for k in range(len(pairs)):
        multiply(out[k + 1], slopes, features[pairs[k, 0]], features[pairs[k, 1]])
    return out


@kernel(
    *(types.int64, TABLE, types.float64[::1], VECTOR),
    *(MATRIX, VECTOR),
    *(VECTOR, VECTOR, MATRIX, MATRIX, VECTOR),
    fastmath=SUMS,
)
def _tune(
    kind: int,
    pairs: Any,
    weights: Any,
    priors: Any,
    features: Any,
    parent: Any,
    scales: Any,
    residuals: Any,
    by_constant: Any,
    whitener: Any,
    pull: Any,
) -> Any:
    """Levenberg-Marquardt on one new factor's weights, in place. Return its gain and log volume."""
    size, trial, ridge = len(priors), weights.copy(), priors.copy()
    curvature, gradient = np.zeros((size, size)), np.zeros(size)
    best, volume, damping = -math.inf, 0.0, 0.0
    for _ in range(_TUNING_ROUNDS + 1):
        moves = _directions(kind, pairs, trial, features, parent, scales)
        known = dot_rows(dot_rows(moves, by_constant, False), whitener, False)
        whole, overlap = dot_rows(moves, moves, False), dot_rows(known, known, False)
        along, taken = dot_each(moves, residuals), dot_each(known, pull)
        step = (along[0] - taken[0]) / (max(whole[0, 0] - overlap[0, 0], 0.0) + priors[0])
        gain = step * (along[0] - taken[0])
        for k in range(1, size):
            gain -= priors[k] * trial[k - 1] ** 2
        if gain > best:
            for i in range(size):
                reach, value = (step, trial[i - 1]) if i else (1.0, step)
                slope = along[i] - taken[i] - step * (whole[i, 0] - overlap[i, 0])
                gradient[i] = reach * slope - priors[i] * value
                for j in range(size):
                    curvature[i, j] = (whole[i, j] - overlap[i, j]) * reach * (step if j else 1.0)
                if i:
                    weights[i - 1] = value
            volume = log_volume(whiten(curvature, priors), priors)
            if gain < best + 0.2:
                return gain, volume
            best, damping = gain, damping / 5
        else:
            damping = max(8 * damping, 5.0)
        for k in range(1, size):
            ridge[k] = priors[k] + damping
        change = apply_inverse(whiten(curvature, ridge), gradient)
        for k in range(1, size):
            trial[k - 1] = weights[k - 1] + change[k]
    return best, volume
