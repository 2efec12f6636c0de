"""Draw a sample of changes to a model: new terms, and new summands inside its factors."""

import math
from collections.abc import Container
from typing import Any, NamedTuple

import numpy as np
from numba import types

from .._core.primitives import ADD, CONST, INPUT, MUL, SIN, TANH, Array
from .._engine.algebra import MATRIX, TABLE, VECTOR, helper
from .._engine.compiling import kernel, reads
from .._engine.evaluation import run
from .._engine.program import for_trees
from .term_fit import Fit
from .terms import NEURON, STEP, WAVE, Factor, Terms

# Beside the kinds of factor: a plain feature, a summand for an old factor, and the wave of a
# product, which is a WAVE once drawn.
PLAIN, SUMMAND, RIPPLE = range(3, 6)
# For each of those six, how often it is drawn and the function that it needs.
ODDS = {STEP: 1.0, NEURON: 1.0, WAVE: 0.3, PLAIN: 1.0, SUMMAND: 1.0, RIPPLE: 0.5}
_NEEDS = {STEP: TANH, NEURON: TANH, WAVE: SIN, PLAIN: MUL, SUMMAND: MUL, RIPPLE: SIN}
FRESH = 0.4  # the share of new terms that extend no other
FAVOUR = 0.15  # added to an input's chance for each of its first three uses
_MOST_FAVOUR = 2.0  # in all, so that a third of the draws still reach any input

# f(w0 + w1·a + w2·b + w3·c·d), with f in the first place.
_TEMPLATE = np.array(
    [TANH, ADD, ADD, ADD, CONST, *[MUL, CONST, INPUT] * 2, MUL, CONST, MUL, INPUT, INPUT], np.uint8
)
_WEIGHTS, _INPUTS = np.flatnonzero(_TEMPLATE == CONST), np.flatnonzero(_TEMPLATE == INPUT)


class Candidates(NamedTuple):
    """Row k is a change of `kinds[k]` to the term, or for a SUMMAND the factor, `parents[k]`.

    `reads[k]` is the features (a, b, c, d) of the template. PLAIN and SUMMAND use a × b.
    """

    kinds: Any
    parents: Any
    reads: Any
    weights: Array

    def factor_outputs(self, features: Array) -> Array:
        """The tanh or sine of each candidate that has one, in order."""
        chosen = self.kinds <= WAVE
        ops = np.tile(_TEMPLATE, (int(chosen.sum()), 1))
        if not len(ops):
            return features[:0]
        ops[self.kinds[chosen] == WAVE, 0] = SIN
        args = np.zeros(ops.shape)
        args[:, _WEIGHTS], args[:, _INPUTS] = self.weights[chosen], self.reads[chosen]
        ends = np.arange(1, len(ops) + 1) * len(_TEMPLATE)
        return run(for_trees(ops.ravel(), args.ravel(), ends, len(features)), features)

    def pairs(self, index: int) -> list[tuple[int, int]]:
        a, b, c, d = self.reads[index].tolist()
        return [(0, 0), *(pair for pair in ((a, 0), (b, 0), (c, d)) if pair[0])]

    def applied(self, index: int, terms: Terms) -> Terms:
        kind, parent = int(self.kinds[index]), int(self.parents[index])
        a, b = self.reads[index, :2].tolist()
        if kind == SUMMAND:
            return terms.with_pair(parent, (a, b))
        if kind == PLAIN:
            return terms.with_term(parent, a)
        pairs = tuple(self.pairs(index))
        weights = tuple(self.weights[index, : len(pairs)].tolist())
        return terms.with_term(parent, Factor(kind, pairs, weights))


def draw(fit: Fit, count: int, functions: Container[int], seed: int) -> Candidates:
    features, layout, rng = fit.goal.features, fit.terms.layout, np.random.default_rng(seed)
    odds = np.array([ODDS[kind] * (_NEEDS[kind] in functions) for kind in range(len(ODDS))])
    favours = FAVOUR * np.minimum(fit.uses, 3)
    chances = 1 / features.n_inputs + favours / max(1.0, favours.sum() / _MOST_FAVOUR)
    chances[0] = 0.0
    extendable = np.flatnonzero(layout.members[:, -1] == 0)
    tables = (extendable, layout.slots, features.opposites, features.quantiles)
    randomness = rng.random((count, 8)), rng.standard_normal((count, 3))
    return Candidates(*_draw(odds.cumsum(), chances.cumsum(), FRESH, *tables, *randomness))


@helper
def _pick(cumulative: Any, uniform: float) -> int:
    return min(np.searchsorted(cumulative, uniform * cumulative[-1], "right"), len(cumulative) - 1)


@helper
def _shape_factor(
    kind: int, reads: Any, weights: Any, knot: float, sign: float, uniform: float, normals: Any
) -> None:
    """Choose a factor's starting weights, and clear the features that it does not read."""
    a, b, c = reads[0], reads[1], reads[2]
    if kind == RIPPLE:
        weights[0], weights[1] = math.pi * (uniform - 0.5), normals[0]
        weights[2], weights[3] = normals[1], normals[2] / 2
        reads[2], reads[3] = a, b
    elif kind == NEURON:
        reads[1] = b if b != a else 0
        reads[2] = c if c != a and c != b and b != a else 0
        weights[0], weights[1] = -0.7 * sign * knot, 0.7 * sign
        weights[2] = 0.7 * normals[0] if reads[1] else 0.0
        weights[3] = 0.7 * normals[1] if reads[2] else 0.0
    else:
        reads[1] = reads[2] = 0
        weights[1] = 0.5 + 2.5 * uniform if kind == WAVE else sign * 0.5 * 16**uniform
        weights[0] = normals[0] if kind == WAVE else -weights[1] * knot


@kernel(
    *(VECTOR, VECTOR, types.float64),
    *(reads(types.int64), TABLE, reads(types.int64), MATRIX),
    *(MATRIX, MATRIX),
)
def _draw(
    odds: Any,
    chances: Any,
    fresh: float,
    extendable: Any,
    slots: Any,
    opposites: Any,
    quantiles: Any,
    uniforms: Any,
    normals: Any,
) -> Any:
    count = len(uniforms)
    kinds, parents = np.zeros(count, np.int64), np.zeros(count, np.int64)
    reads, weights = np.zeros((count, 4), np.int64), np.zeros((count, 4))
    for k in range(count):
        u = uniforms[k]
        kind, a, sign = _pick(odds, u[0]), _pick(chances, u[1]), 1.0 if u[2] < 0.5 else -1.0
        reads[k, 0] = a
        if u[3] > fresh and kind != RIPPLE:
            parents[k] = extendable[int((u[3] - fresh) / (1 - fresh) * len(extendable))]
        if kind == SUMMAND and len(slots):
            slot = slots[int(u[4] * len(slots))]
            parents[k], reads[k, 1] = slot[0], slot[1] if u[5] < 0.3 and slot[2] == 0 else 0
        elif kind in (PLAIN, SUMMAND) or (opposites[a] and kind != NEURON):
            kind, reads[k, 0] = PLAIN, opposites[a] if opposites[a] and sign < 0 else a
        else:
            reads[k, 1], reads[k, 2] = _pick(chances, u[4]), _pick(chances, u[5])
            kind = WAVE if kind == RIPPLE and reads[k, 1] == a else kind
            knot = quantiles[a, int(u[6] * quantiles.shape[1])]
            _shape_factor(kind, reads[k], weights[k], knot, sign, u[7], normals[k])
        kinds[k] = WAVE if kind == RIPPLE else kind
    return kinds, parents, reads, weights
