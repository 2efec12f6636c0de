"""Which formula to show a person for a model, and with how many digits."""

import copy
import math
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._core.graph import apply
from .._core.primitives import NEG
from .._data.arrays import some_rows
from .._export.views import PlainView, plainest_view
from .._sklearn.sizes import written
from .assessment import READABLE_LENGTH, Assessment, at_readable_length, encoded_rows
from .effects import predictions
from .gains import named_classes
from .splits import take

_COMPARED_ROWS = 20_000


class Short(NamedTuple):
    """An estimator that holds a plain formula or a law, and the held-back error of its like."""

    estimator: Any
    length: int
    test_error: float
    is_the_model: bool


def short_of(estimator: Any, assessment: Assessment) -> Short | None:
    """The plain formula to show for a model: itself if it is one. None if it has none."""
    if not hasattr(estimator, "at_length") or estimator.model_.is_template:
        return None
    length = written(estimator.model_).length if estimator.model_.formula else math.inf
    if estimator.model_.is_plain or length <= READABLE_LENGTH:
        limit = estimator.max_length or max(int(length), READABLE_LENGTH)
        return Short(
            copy.copy(estimator).set_params(max_length=limit),
            int(length),
            assessment.test_error,
            True,
        )
    if not (short := at_readable_length(estimator)):
        return None
    return Short(short, written(short.model_).length, assessment.errors["short"], False)


class Agreement(NamedTuple):
    """The mean and the largest difference between two models' predictions, or probabilities.

    Classifiers name the `same` class for that share of the rows.
    """

    mean: float
    largest: float
    same: float | None

    @property
    def sentence(self) -> str:
        mean, largest = (f"{x:,.0f}" if 1000 <= x < 1e9 else f"{x:.3g}" for x in self[:2])
        what = "predictions" if self.same is None else "probabilities"
        text = (
            f"Its {what} differ from the full model's by {mean} on average, and by up to {largest}"
        )
        return text + (
            "."
            if self.same is None
            else f"; they name the same class for {self.same:.1%} of the rows."
        )


def agreement_of(estimator: Any, other: Any, X: Any, assessment: Assessment) -> Agreement:
    columns = encoded_rows(estimator, take(X, some_rows(len(X), _COMPARED_ROWS)))
    own, others = (predictions(each.model_, columns) for each in (estimator, other))
    gaps, same = np.abs(own - others).max(axis=0), None
    if estimator.model_.classes is not None:
        named = (named_classes(x.T, assessment.positive, assessment.cutoff) for x in (own, others))
        same = float(np.mean(np.equal(*named)))
    return Agreement(float(gaps.mean()), float(gaps.max()), same)


def facing(estimator: Any, positive: int | None) -> Any:
    """For printing only: a classifier of two whose formula is the log odds of the `positive`."""
    if positive != 0 or len((model := estimator.model_).classes or ()) != 2:
        return estimator
    twin, (zero, score) = copy.copy(estimator), model.outputs
    twin._state = state = estimator._fitted.model_alone()
    # The member keeps its scores, which its covariance refers to. Errors do not depend on a sign.
    state.front = [member := copy.copy(state.front[0])]
    link, classes = partial(apply, NEG), model.classes[::-1]
    vars(member)["model"] = replace(model, outputs=(zero, link(score)), classes=classes, link=link)
    return twin


def plain_view(estimator: Any, X: Any, assessment: Assessment) -> PlainView:
    """The plainest view whose distance from the model is small beside the model's error."""
    error = (
        assessment.test_error if math.isfinite(assessment.test_error) else assessment.constant_error
    )
    negligible, columns = (
        0.02 * error + 1e-9 * assessment.constant_error,
        encoded_rows(estimator, X),
    )
    if math.isnan(negligible):
        negligible = 1e-4 * float(np.ptp(predictions(estimator.model_, columns)))
    return plainest_view(estimator.model_, columns, negligible)
