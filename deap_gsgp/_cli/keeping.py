"""Which model an interrupted fit keeps, and where: it replaces none that may be better."""

import math
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._report.assessment import outputs_of, target_values
from .._report.baselines import error_of
from .question import Question
from .saved import load_estimator, origin_of


def error_on(question: Question, estimator: Any) -> float:
    """On all the rows, under its own loss."""
    model, loss = estimator.model_, estimator._fitted.frame.loss
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        columns = estimator._columns(question.X)
    target = target_values(model, question.y)
    if model.classes is not None and target.min() < 0:  # a class that the model lacks
        return math.inf
    return error_of(loss, target, outputs_of(model, columns), question.precisions)


def _aim(estimator: Any) -> tuple[Any, ...]:
    frame = estimator._fitted.frame
    return origin_of(estimator).target, frame.labels, frame.loss.name, frame.loss.level


def place_for_unfinished(out: Path, estimator: Any, question: Question) -> Path:
    """`out`, if that is free or holds no better model of the same thing; else a file beside it."""
    if not out.exists() or not out.stat().st_size:
        return out
    with suppress(ValueError, OSError):  # it is no model, or reads other columns
        earlier = load_estimator(out)
        is_alike = _aim(earlier) == _aim(estimator)
        if is_alike and error_on(question, estimator) <= error_on(question, earlier):
            return out
    return out.with_stem(f"{out.stem}.interrupted")
