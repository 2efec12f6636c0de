"""Kernels for the derivatives of a sum of terms with respect to its constants."""

import math
from typing import Any

import numpy as np
from numba import types

from .._engine.algebra import MATRIX, SUMS, TABLE, VECTOR, add_product, helper, multiply
from .._engine.compiling import kernel, reads
from .._engine.functions import sine, tanh
from .._engine.lanes import lane_count, load, store
from .terms import STEP, WAVE


@helper
def activate(kind: int, values: Any, slopes: Any) -> None:
    """Turn a factor's arguments into its values, in place, and write its slopes."""
    lift = 1.0 if kind == STEP else 0.0
    for i in range(0, len(values), lane_count(values)):
        argument = load(values, i)
        if kind == WAVE:
            store(values, i, sine(argument))
            store(slopes, i, sine(argument + math.pi / 2))
        else:
            squashed = tanh(argument)
            store(values, i, squashed + lift)
            store(slopes, i, 1.0 - squashed * squashed)


@helper
def _product(out: Any, members: Any, skipped: int, features: Any, factors: Any) -> None:
    for i in range(len(out)):
        out[i] = 1.0
    for place, member in enumerate(members):
        if member != 0 and place != skipped:
            values = features[member] if member > 0 else factors[~member]
            for i in range(len(out)):
                out[i] *= values[i]


@kernel(MATRIX, reads(types.int64), TABLE, TABLE, VECTOR, fastmath=SUMS)
def forward(features: Any, kinds: Any, slots: Any, members: Any, constants: Any) -> Any:
    """The model's outputs, and the terms, factors and slopes that its derivatives are made of."""
    n, n_terms = features.shape[1], len(members)
    factors, slopes = np.zeros((len(kinds), n)), np.empty((len(kinds), n))
    terms, outputs = np.empty((n_terms, n)), np.zeros(n)
    for place in range(len(slots)):
        owner, a, b = slots[place, 0], slots[place, 1], slots[place, 2]
        add_product(factors[owner], constants[n_terms + place], features[a], features[b])
    for place in range(len(kinds)):
        activate(kinds[place], factors[place], slopes[place])
    for place in range(n_terms):
        _product(terms[place], members[place], -1, features, factors)
        add_product(outputs, constants[place], terms[place], features[0])
    return outputs, terms, factors, slopes


@kernel(MATRIX, TABLE, TABLE, VECTOR, MATRIX, MATRIX, MATRIX, VECTOR, fastmath=SUMS)
def jacobian(
    features: Any,
    slots: Any,
    members: Any,
    constants: Any,
    terms: Any,
    factors: Any,
    slopes: Any,
    scales: Any,
) -> Any:
    """The scaled derivatives by each constant, and the plain ones by each factor's argument."""
    n, n_terms = features.shape[1], len(members)
    by_constant, by_argument = np.empty((len(constants), n)), np.zeros(factors.shape)
    others = np.empty(n)
    for term in range(n_terms):
        multiply(by_constant[term], terms[term], scales, features[0])
        for place, member in enumerate(members[term]):
            if member < 0:
                _product(others, members[term], place, features, factors)
                add_product(by_argument[~member], constants[term], others, slopes[~member])
    for place in range(len(slots)):
        multiply(others, scales, features[slots[place, 1]], features[slots[place, 2]])
        multiply(by_constant[n_terms + place], by_argument[slots[place, 0]], others, features[0])
    return by_constant, by_argument
