"""Whether the rows that share a label are more alike than chance would make them."""

from typing import Any

import numpy as np
from scipy.special import fdtrc

from .._core.primitives import Array

SIGNIFICANCE = 0.01


def labels_matter(codes: Any, residuals: Array, weights: Array, count: float) -> bool:
    """By one-way ANOVA, or by one label that stands out, with Bonferroni's correction.

    `residuals` has a row for each score, and the rows stand for `count` observations.
    """
    groups = np.unique(codes, return_inverse=True)[1]
    weights, size = weights / weights.sum(), np.abs(residuals).max()
    masses, residuals = np.bincount(groups, weights), residuals / (size or 1.0)
    residuals = residuals - (residuals * weights).sum(axis=1, keepdims=True)
    means = np.array([np.bincount(groups, weights * each) for each in residuals]) / masses
    between, within = masses * means**2, ((residuals - means[:, groups]) ** 2 * weights).sum()
    effects, freedom = len(means) * (len(masses) - 1), len(means) * (count - len(masses))
    if effects < 1 or freedom < 1 or not size:
        return False
    noise = max(within / freedom, 1e-300)
    together = fdtrc(effects, freedom, between.sum() / effects / noise)
    alone = fdtrc(1, freedom, between.max() / noise) * between.size
    return bool(min(together, alone) < SIGNIFICANCE / 2)
