"""What regressors and classifiers add to the base class: their targets and their predictions."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets

from .._core.checks import check_number
from .._core.primitives import Array
from .._data.arrays import copy_vector
from .._data.losses import LOG_LOSS, Loss, regression_loss
from .base import Climber, with_settings


class Regressor(RegressorMixin, Climber):
    def _read_target(self, y: Any, weights: Array | None) -> tuple[Any, Array | None]:
        return copy_vector(y, len(y), "y"), weights

    def _scoring(self, y: Any) -> tuple[Any, Loss, Any]:
        loss = regression_loss(getattr(self, "loss", "squared_error"))
        loss.check(y)
        return y, loss, None

    def predict(self, X: Any) -> Array:
        """The formula's value on each row."""
        return self._outputs(X)[0]

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """`predict` after each generation from 0 on: one for each row of `history_`."""
        return (outputs[0] for outputs in self._staged_outputs(X))


@with_settings
class Classifier(ClassifierMixin, Climber):
    """:param class_weight: None, "balanced", or a dict from labels to factors on the weights."""

    class_weight: Any = None

    def _read_target(self, y: Any, weights: Array | None) -> tuple[Any, Array | None]:
        if pd.isna(y).any() or (y.dtype.kind == "f" and np.isinf(y).any()):
            raise ValueError("y holds NaN, infinity or a missing label; drop those rows.")
        if y.dtype == object and not all(isinstance(label, str) for label in y):
            if any(isinstance(label, str) for label in y):
                raise ValueError("y mixes text with other labels; make them all one type.")
            y = np.array(y.tolist())
        if y.dtype.kind in "fc":
            check_classification_targets(y)
        if self.class_weight is None:
            return y, weights
        classes, codes = np.unique(y, return_inverse=True)
        weights = np.ones(len(y)) if weights is None else weights
        weights = weights * self._class_weights(classes, np.bincount(codes, weights))[codes]
        if not weights.any():
            raise ValueError("class_weight gives every row a weight of zero.")
        return y, weights

    def _class_weights(self, classes: Any, masses: Any) -> Any:
        if isinstance(self.class_weight, str) and self.class_weight == "balanced":
            return masses.sum() / np.count_nonzero(masses) / np.where(masses > 0, masses, 1.0)
        if not isinstance(self.class_weight, Mapping):
            raise ValueError(
                f'class_weight must be None, "balanced" or a dict, not {self.class_weight!r}.'
            )
        labels = classes.tolist()
        unknown = [label for label in self.class_weight if label not in labels]
        # A class may be absent from one fold, but then the others are all accounted for.
        if unknown and not all(label in self.class_weight for label in labels):
            raise ValueError(f"class_weight names {unknown[0]!r}, which is not a class of y.")
        given = [self.class_weight.get(label, 1.0) for label in labels]
        return np.array([check_number("A class weight", weight, 0) for weight in given])

    def _scoring(self, y: Any) -> tuple[Any, Loss, Any]:
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ValueError("y has only one class among its weighted rows; at least 2 are needed.")
        if len(classes) > max(20, len(y) / 2):
            raise ValueError(
                f"y has {len(classes):,} classes in {len(y):,} rows; it looks like a number or an "
                "identifier, not a class."
            )
        return codes.astype(np.int64), LOG_LOSS, classes

    @property
    def classes_(self) -> Any:
        return self._fitted.frame.classes

    def decision_function(self, X: Any) -> Array:
        """The log odds of the second of two classes, or else a score for each class."""
        scores = self._outputs(X)
        return scores[1] if len(scores) == 2 else scores.T

    def predict_proba(self, X: Any) -> Array:
        """The softmax of the scores, with a column for each of `classes_`."""
        return _probabilities(self._outputs(X))

    def predict(self, X: Any) -> Any:
        """The class with the highest score."""
        best = self._outputs(X).argmax(axis=0)
        return self.classes_[best]

    def staged_predict_proba(self, X: Any) -> Iterator[Array]:
        """`predict_proba` after each generation from 0 on: one for each row of `history_`."""
        return map(_probabilities, self._staged_outputs(X))

    def staged_predict(self, X: Any) -> Iterator[Any]:
        """`predict` after each generation from 0 on."""
        return (self.classes_[scores.argmax(axis=0)] for scores in self._staged_outputs(X))


def _probabilities(scores: Array) -> Array:
    # Row-major, so that a row's sum has the same bits alone as in a batch.
    return softmax(np.ascontiguousarray(scores.T), axis=1)
