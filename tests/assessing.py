"""Fit an estimator on a split's training rows, and measure it on the others."""

from sklearn.base import clone

from deap_gsgp._report.assessment import measure
from deap_gsgp._report.splits import take


def assess(estimator, X, y, split, sample_weight=None):
    weights = None if sample_weight is None else take(sample_weight, split.train)
    trial = clone(estimator).fit(take(X, split.train), take(y, split.train), sample_weight=weights)
    return measure(trial, X, y, split, sample_weight)
