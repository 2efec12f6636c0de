"""An individual as scikit-learn's scorers need it: a fitted regressor or classifier."""

from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from .._data.losses import LogLoss
from .._gsgp.individual import SemanticTree


class _NumberOutputs(RegressorMixin, BaseEstimator):
    def __init__(self, outputs: Any) -> None:
        self.outputs = outputs

    def predict(self, X: Any) -> Any:
        return self.outputs(X)


class _LabelOutputs(ClassifierMixin, BaseEstimator):
    def __init__(self, outputs: Any, classes_: Any) -> None:
        self.outputs, self.classes_ = outputs, np.asarray(classes_)

    def predict(self, X: Any) -> Any:
        return self.outputs(X)


class _LogOdds(_LabelOutputs):
    def decision_function(self, X: Any) -> Any:
        if np.isnan(scores := self.outputs(X)).any():
            raise ValueError("The individual gives NaN on a test row, which is neither class.")
        return scores

    def predict_proba(self, X: Any) -> Any:
        return expit(np.outer(self.decision_function(X), [-1, 1]))

    def predict(self, X: Any) -> Any:
        return self.classes_[(self.decision_function(X) > 0).astype(int)]


def as_estimator(individual: Any, X: Any, y: Any) -> Any:
    """Wrap an individual that was evolved on the rows `X, y`, or on some of them."""
    if not hasattr(individual, "predict"):
        raise TypeError(
            f"A scorer needs predict, which this {type(individual).__name__} lacks. Return "
            "gs.SemanticTree(tree, pset) for a gp.PrimitiveTree, or write a measure."
        )
    if np.asarray(individual.predict(X)).dtype.kind != "f":
        return _LabelOutputs(individual.predict, np.unique(y))
    space = getattr(getattr(individual, "_memo", None), "space", None)
    if space is None:
        if isinstance(individual, SemanticTree) and hasattr(individual, "fitness"):
            raise ValueError(
                "The individual has no space to say what its outputs mean, as after a process "
                "pool: call gs.evalLoss(individual, space) before you return it."
            )
        return _NumberOutputs(individual.predict)
    classes = getattr(space, "classes", None)
    if classes is not None and not isinstance(space._loss, LogLoss):  # labels that are floats
        return _LabelOutputs(individual.predict, classes)
    _check_among(space.columns, np.asarray(X, float), "X")
    if classes is not None:
        _check_among(classes, np.asarray(y), "y")
        return _LogOdds(individual.predict, classes)
    _check_among(space.target, np.asarray(y, float), "y")
    return _NumberOutputs(lambda rows: space._loss.predictions(individual.predict(rows)))


def _check_among(learnt: Any, given: Any, what: str) -> None:
    if not np.isin(learnt, given).all():
        raise ValueError(
            f"The individual's space holds other values than the run's training {what}, so a "
            "score on the test rows would mislead. Scale or encode the data set before the "
            "experiment, or write a measure that treats the test rows alike."
        )
