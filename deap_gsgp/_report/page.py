"""A fitted estimator and its assessment as one HTML page that needs no network."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

from .._core.atomic import PathLike, atomic_path
from .._core.columns import Column
from .._core.days import date_text
from .._core.graph import used_inputs
from .._core.model import Model
from .._core.primitives import Array
from .._export.html import write_html
from .._export.rendering import render
from .._export.views import plainest_view
from . import figures
from .assessment import READABLE_COMPLEXITY, Assessment, expecting_gaps, member_model, take
from .effects import Effects
from .plots import some_rows

_LARGEST_TYPESET = 30_000
_EFFECT_ROWS, _DISTANCE_ROWS = 400, 5000
_MOST_CURVES = 9


@dataclass(frozen=True)
class _Typeset:
    """A left and a right side for each output, and how far rounding has moved them."""

    lines: list[tuple[Any, Markup]]
    complexity: int
    digits: int
    bounded: bool
    distance: float


def write_report(
    path: PathLike,
    estimator: Any,
    X: Any,
    assessment: Assessment,
    *,
    target: str = "y",
    notices: Iterable[str] = (),
    stop_reason: str | None = None,
) -> None:
    """Describe `estimator`, which is the assessment's trial or was fitted on all of `X`.

    `target` names what it predicts, `notices` are listed at the end, and `stop_reason` replaces
    the estimator's own.
    """
    model = estimator.model_
    sample = take(X, some_rows(len(X), _DISTANCE_ROWS))
    with expecting_gaps():
        columns = estimator._columns(sample)
    effects = Effects(model, columns[:, some_rows(columns.shape[1], _EFFECT_ROWS)])
    sizes = effects.sizes()
    curves = {place: effects.curve(place) for place in list(sizes)[:_MOST_CURVES]}
    formula, member, short = _typeset(model, columns, assessment), assessment.short_member, None
    if member is not None and (formula is None or formula.complexity > READABLE_COMPLEXITY):
        shorter = member_model(assessment.trial, member["complexity"])
        with expecting_gaps():
            short = _typeset(shorter, assessment.trial._columns(sample), assessment)
    page = render(
        __package__,
        "report.html.jinja",
        target=target,
        method=type(estimator).__name__,
        estimator=estimator,
        model=model,
        rows=len(X),
        fitted_rows=len(assessment.split.train) if estimator is assessment.trial else len(X),
        stop_reason=stop_reason or estimator.stop_reason_,
        sampled=_DISTANCE_ROWS,
        assessment=assessment,
        verdict=_verdict(assessment),
        formula=formula,
        short=short,
        member=member,
        inputs=_inputs(model, sizes),
        notices=list(dict.fromkeys([*notices, *assessment.split.notices])),
        figures=figures.draw_all(estimator, assessment, curves, target),
    )
    with atomic_path(path) as scratch:
        scratch.write_text(page, encoding="utf-8")


def _typeset(model: Model, columns: Array, assessment: Assessment) -> _Typeset | None:
    """The plainest view whose distance from the model is small beside the model's error."""
    if model.size > _LARGEST_TYPESET:
        return None
    plain = plainest_view(model, columns, assessment.negligible_distance)
    scores = plain.formula if isinstance(plain.formula, dict) else {None: plain.formula}
    try:
        lines = [(label, write_html(score, model)) for label, score in scores.items()]
    except RecursionError:  # sympy's printer gives up near 100 nested functions.
        return None
    return _Typeset(lines, plain.complexity, plain.digits, plain.is_unprotected, plain.distance)


def _verdict(assessment: Assessment) -> str:
    def against(baseline: float, name: str) -> str:
        ratio = assessment.test_error / baseline if baseline else 1.0
        if abs(ratio - 1) < 0.02 or max(assessment.test_error, baseline) < negligible:
            return f"about the same as {name}"
        if ratio > 2:
            return f"over twice {name}"
        if ratio < 0.005:
            return f"a tiny part of {name}"
        return f"{abs(ratio - 1):.0%} {'lower' if ratio < 1 else 'higher'} than {name}"

    if not math.isfinite(assessment.test_error):
        return "It is undefined on some rows that it had not seen."
    negligible = 1e-4 * assessment.constant_error
    constant = against(assessment.constant_error, "a constant's")
    linear = against(assessment.linear_error, "a linear model's")
    return f"On rows that it had not seen, its error is {constant}, and {linear}."


def _inputs(model: Model, sizes: dict[int, float]) -> list[dict[str, Any]]:
    largest = max(sizes.values(), default=0.0) or 1.0
    read = set(used_inputs(model.outputs))
    places = [*sizes, *(place for place in range(len(model.columns)) if place not in sizes)]
    return [
        {
            "name": model.columns[place].name,
            "range": _describe_range(model.columns[place]),
            "effect": sizes.get(place),
            "share": sizes.get(place, 0.0) / largest,
            "read": place in read,
        }
        for place in places
    ]


def _describe_range(column: Column) -> str:
    if column.kind == "category":
        more = len(column.levels) - 6
        text = ", ".join(column.levels[:6]) + (f" and {more} more" if more > 0 else "")
    elif column.kind == "boolean":
        text = "false (0), true (1)"
    elif column.low is None or column.high is None:
        return ""
    elif column.kind == "date":
        text = f"{date_text(column.low)} to {date_text(column.high)}"
    else:
        digits = 6 if f"{column.low:.4g}" != f"{column.high:.4g}" else 15
        text = f"{column.low:.{digits}g} to {column.high:.{digits}g}"
    return f"{text}; some missing" if column.had_missing else text
