"""How far a term's values agree within clusters of rows."""

from typing import Any

import numpy as np

from .._core.primitives import Array
from .compiling import Indices, Matrix, OutVector, Vector, kernel


@kernel
def _ratios(
    terms: Matrix, weights: Vector, codes: Indices, sums: OutVector, out: OutVector
) -> None:
    for term in range(len(terms)):
        values, mean, whole, energy, shared = terms[term], 0.0, 0.0, 0.0, 0.0
        for row in range(len(weights)):
            mean, whole = mean + weights[row] * values[row], whole + weights[row]
        mean /= whole
        for row in range(len(weights)):
            weighted = weights[row] * (values[row] - mean)
            sums[codes[row]] += weighted
            energy += weighted * (values[row] - mean)
        for cluster in range(len(sums)):
            shared, sums[cluster] = shared + sums[cluster] ** 2, 0.0
        out[term] = shared / energy if energy > 1e-20 * whole * mean**2 else 1.0


def cluster_ratios(terms: Any, weights: Array, codes: Any) -> Array:
    """Σ (a cluster's sum)² / Σ squares, of each centred term: from 0 to the clusters' size."""
    out, sums = np.empty(len(terms)), np.zeros(codes.max() + 1)
    _ratios(np.ascontiguousarray(terms, float), np.ascontiguousarray(weights), codes, sums, out)
    return out
