"""Rows that are related, by a group or by time, and so are less evidence than their count says."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._core.graph import Node
from .._core.primitives import Array
from .._data.rows import Rows
from .._engine.clusters import cluster_ratios
from .._engine.evaluation import evaluate
from .._settings import CRITERION

_MOST_PRODUCTS = 2e7


class Relation(NamedTuple):
    """Rows with the same whole part of the `key` have noise with that `correlation`.

    The key reads the columns, and then the groups.
    """

    key: Node
    correlation: float

    @property
    def is_group(self) -> bool:
        return self.key.size == 1


def clusters_of(key: Node, rows: Rows) -> Any:
    """Each row's number among them, from 0."""
    return np.unique(np.floor(evaluate([key], rows.with_groups)[0]), return_inverse=True)[1]


class DesignEffects:
    """By what factor the relations raise the variance of a term's coefficient (Moulton 1986).

    The weights are in observations. A term that varies freely within the clusters has about 1.
    """

    def __init__(self, relations: Sequence[Relation], rows: Rows) -> None:
        self._weights, self.observations = rows.weights, rows.observations
        self._clusters = [(clusters_of(key, rows), share) for key, share in relations]

    def __bool__(self) -> bool:
        return bool(self._clusters)

    def of(self, terms: Array) -> Array:
        """Of each of the terms by itself, at least 1."""
        effects = np.ones(len(terms))
        for codes, correlation in self._clusters:
            effects += correlation * (cluster_ratios(terms, self._weights, codes) - 1)
        return np.fmax(effects, 1.0)

    def price(self, excess: float) -> float:
        """The deviance to add for so many more constants, as in generalised cross-validation.

        A model that can fit each cluster's own noise leaves no residual to show what that costs.
        """
        return CRITERION.related * excess / max(1 - excess / self.observations, 0.05)

    def excess(self, terms: Array) -> float:
        """How many more constants than they are the terms count as, together."""
        if not (self and len(terms) and np.isfinite(terms).all()):
            return 0.0
        terms = terms / (np.abs(terms).max(axis=1, keepdims=True) + 1e-300)
        terms -= (terms @ self._weights / self._weights.sum())[:, None]
        sizes, axes = np.linalg.eigh((terms * self._weights) @ terms.T)
        axes = axes[:, sizes > 1e-9 * max(sizes[-1], 1e-9)]
        return float((self.of(axes.T @ terms) - 1).sum())


def clustered_variance(whitened: Array, residuals: Array, codes: Any, share: float) -> Array:
    """Σ s·sᵀ over the clusters' scores s, with the correction of Bell and McCaffrey (2002).

    The directions are orthonormal, and the rows are that `share` of all those that were fitted.
    """
    count, size = len(whitened), codes.max() + 1
    sums = sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
    each = whitened * residuals
    scores, unknown = sums @ each.T, 0.0
    if count**2 * len(codes) < _MOST_PRODUCTS:
        products = np.einsum("in,jn->nij", whitened, whitened).reshape(len(codes), -1)
        leverages, axes = np.linalg.eigh((sums @ products).reshape(size, count, count))
        # A cluster that a constant rests on alone shows nothing of its noise.
        is_seen = leverages < 0.99
        along = (
            np.einsum("gij,gi->gj", axes, scores) * is_seen / np.sqrt(np.fmax(1 - leverages, 0.01))
        )
        scores, alone = np.einsum("gij,gj->gi", axes, along), axes.transpose(0, 2, 1)[~is_seen]
        unknown = alone.T @ alone
    else:
        scores *= math.sqrt(size / max(size - 1, 1))
    # A sample's sums have its own chance in them, beside the clusters'.
    return scores.T @ scores - (1 - share) * each @ each.T + unknown


def size_correlation(relations: Sequence[Relation], rows: Rows) -> float:
    """The design effect on the squares of the noise, whose correlation is the square of its own."""
    sizes = (np.bincount(clusters_of(key, rows)) for key, _ in relations)
    pairs = zip(sizes, relations, strict=True)
    return 1 + sum(float(x @ x / rows.size - 1) * relation.correlation**2 for x, relation in pairs)
