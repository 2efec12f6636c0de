"""A fitted estimator and its assessment as one HTML page that needs no network."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._core.atomic import PathLike, atomic_path
from .._core.columns import Column, date_text
from .._core.substitution import used_inputs
from .._data.arrays import some_rows
from .._explain.shapes import Shapes
from .._export.mathml import write_html
from .._export.rendering import render
from .._export.views import PlainView
from .._model.background import Background, marginals_of
from . import figures
from .agreement import by_prediction
from .aims import aims_of, scale_of
from .assessment import Assessment, encoded_rows
from .certainty import LEVEL, remarks_on, written_constants
from .curve import Measurements, sketch_of
from .effect_plots import EffectPanels
from .effects import sizes_of
from .forecast import forecasts_of
from .showing import agreement_of, facing, plain_view, short_of
from .splits import take
from .stability import RESAMPLES, Recurrence
from .verdict import how_measured, verdict

_LARGEST_TYPESET = 30_000
_EFFECT_ROWS, _DISTANCE_ROWS = 400, 5000


def write_report(
    path: PathLike,
    estimator: Any,
    X: Any,
    assessment: Assessment,
    *,
    target: str = "y",
    notices: Sequence[str] = (),
    stop_reason: str | None = None,
    measurements: Measurements | None = None,
    recurrences: list[Recurrence] | None = None,
    count: Callable[[Any], int] = len,
) -> None:
    """Describe `estimator`, which is the assessment's trial or was fitted on all of `X`.

    `target` names what it predicts, `notices` are listed at the end, and `stop_reason` replaces
    the estimator's own. `recurrences` are those of its plain formula's terms. With the
    `measurements` of the rows, a model of one input is drawn through them. `count` says how many
    rows those at some places stand for.
    """
    model = estimator.model_
    sample = take(X, some_rows(len(X), _DISTANCE_ROWS))
    rows = encoded_rows(estimator, take(X, some_rows(len(X), _EFFECT_ROWS)))
    sizes = sizes_of(estimator, rows)
    background = estimator._fitted.background or Background(
        marginals_of(model.columns, rows, np.ones(rows.shape[1])), {}, False
    )
    scale = scale_of(estimator, target, assessment.positive)
    panels = EffectPanels.of(Shapes(model, background), [*sizes], scale, assessment.positive)
    places = [*sizes, *(place for place in range(len(model.columns)) if place not in sizes)]
    formula = _typeset(estimator, sample, assessment)
    short = short_of(estimator, assessment)
    plain = None if short is None or short.is_the_model else short.estimator
    columns, (y, sigma) = encoded_rows(estimator, X), measurements or (None, None)
    forecasts = forecasts_of(estimator, X, y, assessment) if measurements else []
    sketch = sketch_of(estimator, columns, measurements) if measurements and not forecasts else None
    deciles = _deciles(assessment)
    fitted = assessment.split.train if estimator is assessment.trial else np.arange(len(X))
    page = render(
        __package__,
        "report.html.jinja",
        target=target,
        method=type(estimator).__name__,
        estimator=estimator,
        model=model,
        rows=len(X),
        count=count,
        fitted_rows=count(fitted),
        stop_reason=stop_reason or estimator.stop_reason_,
        sampled=_DISTANCE_ROWS,
        assessment=assessment,
        aims=aims_of(estimator, assessment.positive),
        verdict=verdict(assessment),
        how_measured=how_measured(assessment, estimator, count),
        deciles=deciles,
        formula=formula,
        short=short,
        plain=plain and _typeset(plain, sample, assessment),
        constants=written_constants(facing(plain or estimator, assessment.positive)),
        remarks=remarks_on(estimator, columns, y, sigma, assessment.coverage),
        level=LEVEL,
        sketch=sketch,
        forecasts=forecasts,
        resamples=RESAMPLES,
        recurrences=recurrences
        and [x._replace(term=write_html(x.term, model)) for x in recurrences],
        sizes=sizes,
        panels=panels,
        is_tabular=background.is_tabular,
        agreement=plain and agreement_of(estimator, plain, X, assessment).sentence,
        read=set(used_inputs(model.outputs)),
        inputs=[(j, model.columns[j].name, _describe_range(model.columns[j])) for j in places],
        notices=notices,
        figures=figures.draw_all(estimator, assessment, panels, sketch, forecasts, deciles, target),
    )
    with atomic_path(path) as scratch:
        scratch.write_text(page, encoding="utf-8")


def _typeset(estimator: Any, X: Any, assessment: Assessment) -> PlainView | None:
    """The plain view, with a dict from each output's label to its MathML for a formula."""
    model = estimator.model_
    if model.size > _LARGEST_TYPESET:
        return None
    view = plain_view(facing(estimator, assessment.positive), X, assessment)
    scores = view.formula if isinstance(view.formula, dict) else {None: view.formula}
    if len(scores) == 2:  # the first class's score is 0
        scores = dict([*scores.items()][1:])
    try:
        return view._replace(formula={label: write_html(x, model) for label, x in scores.items()})
    except RecursionError:  # sympy's printer gives up near 100 nested functions.
        return None


def _deciles(assessment: Assessment) -> Any:
    """For counts and other amounts under a log link."""
    if not (
        assessment.trial._fitted.frame.loss.takes_exposure and math.isfinite(assessment.test_error)
    ):
        return None
    return by_prediction(
        assessment.predicted, assessment.actual, assessment.weights, assessment.counts
    )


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
