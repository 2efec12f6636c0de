"""What regressors and classifiers add to the base class: their targets and their predictions."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score

from .._core.primitives import Array
from .._data.losses import regression_loss
from .._data.targets import Amounts, Classes, Task
from .base import Climber, with_settings


class Regressor(RegressorMixin, Climber):
    def _task(self) -> Task:
        return Amounts(regression_loss(getattr(self, "loss", None), vars(self)))

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, callback: Any = None, sigma: Any = None
    ) -> Self:
        """Fit on an array of numbers, or on a DataFrame that may have NaNs, labels and dates.

        It may be one of pandas, polars, pyarrow or Dask.

        :param sample_weight: Whole numbers count as repeated rows, and others as precisions or a
            survey's weights. Rows of weight zero are dropped.
        :param callback: A callable or a list of them, such as a `Checkpoint`. Each gets every
            generation's `Neighborhood`, and ends the fit by returning true.
        :param sigma: The standard deviation of each row's y, or of all, in y's units.

        An interrupted fit leaves the earlier model, or else the best so far if it beats a constant.
        """
        return self._fit(X, y, sample_weight, callback, sigma)

    def predict(self, X: Any) -> Array:
        """The formula's value on each row."""
        return self._finished(X, lambda outputs: outputs[0])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R². For a Dask table, y and the predictions are brought into memory."""
        y, predicted, weights = self._beside(X, y, sample_weight)
        return r2_score(y, predicted, sample_weight=weights)

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """`predict` after each generation from 0 on: one for each row of `history_`."""
        return (outputs[0] for outputs in self._staged_outputs(X))


@with_settings
class Classifier(ClassifierMixin, Climber):
    """:param class_weight: None, "balanced", or a dict from labels to factors on the weights."""

    class_weight: Any = None

    def _task(self) -> Task:
        return Classes(self.class_weight)

    @property
    def classes_(self) -> Any:
        return self._fitted.frame.classes

    def decision_function(self, X: Any) -> Array:
        """The log odds of the second of two classes, or else a score for each class."""
        return self._finished(X, lambda scores: scores[1] if len(scores) == 2 else scores.T)

    def predict_proba(self, X: Any) -> Array:
        """The softmax of the scores, with a column for each of `classes_`."""
        return self._finished(X, _probabilities)

    def predict(self, X: Any) -> Any:
        """The class with the highest score."""
        classes = self.classes_  # or the whole estimator would travel to Dask's workers
        return self._finished(X, lambda scores: classes[scores.argmax(axis=0)])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. For a Dask table, y and the predictions are brought into memory."""
        y, predicted, weights = self._beside(X, y, sample_weight)
        return accuracy_score(y, predicted, sample_weight=weights)

    def staged_predict_proba(self, X: Any) -> Iterator[Array]:
        """`predict_proba` after each generation from 0 on: one for each row of `history_`."""
        return map(_probabilities, self._staged_outputs(X))

    def staged_predict(self, X: Any) -> Iterator[Any]:
        """`predict` after each generation from 0 on."""
        return (self.classes_[scores.argmax(axis=0)] for scores in self._staged_outputs(X))


def _probabilities(scores: Array) -> Array:
    # Row-major, so that a row's sum has the same bits alone as in a batch.
    return softmax(np.ascontiguousarray(scores.T), axis=1)
