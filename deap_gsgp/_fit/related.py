"""Rows that are related, by a group or by time, and so are less evidence than their count says."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._core.graph import Node
from .._core.primitives import Array
from .._data.rows import Rows
from .._engine.evaluation import evaluate


class Relation(NamedTuple):
    """Rows with the same whole part of the `key` have noise with that `correlation`.

    The key reads the columns, and then the groups.
    """

    key: Node
    correlation: float


def cluster_sums(key: Node, rows: Rows) -> Any:
    """A sparse matrix that sums the rows of each cluster."""
    codes = np.unique(np.floor(evaluate([key], rows.with_groups)[0]), return_inverse=True)[1]
    return sparse.csr_array((np.ones(rows.size), (codes, np.arange(rows.size))))


class DesignEffects:
    """By what factor the relations raise the variance of a term's coefficient (Moulton 1986).

    The weights are in observations. A term that varies freely within the clusters has about 1.
    """

    def __init__(self, relations: Sequence[Relation], rows: Rows) -> None:
        self._weights, self.observations = rows.weights, rows.observations
        self._sums = [(cluster_sums(key, rows), share) for key, share in relations]

    def __bool__(self) -> bool:
        return bool(self._sums)

    def _centred(self, terms: Array) -> Array:
        return terms - (terms @ self._weights / self._weights.sum())[:, None]

    def of(self, terms: Array) -> Array:
        """Of each of the terms by itself, at least 1."""
        if not self._sums:
            return np.ones(len(terms))
        terms = self._centred(terms)
        weighted = (terms * self._weights).T.copy()
        energies = np.einsum("nt,tn->t", weighted, terms) + 1e-300
        excess = sum(
            x * (((sums @ weighted) ** 2).sum(axis=0) / energies - 1) for sums, x in self._sums
        )
        return 1 + np.fmax(excess, 0.0)

    def excess(self, terms: Array) -> float:
        """How many more constants than they are the terms count as, together."""
        if not (self._sums and len(terms) and np.isfinite(terms).all()):
            return 0.0
        terms = self._centred(terms / (np.abs(terms).max(axis=1, keepdims=True) + 1e-300))
        sizes, axes = np.linalg.eigh((terms * self._weights) @ terms.T)
        axes = axes[:, sizes > 1e-9 * max(sizes[-1], 1e-9)]
        return float((self.of(axes.T @ terms) - 1).sum())
