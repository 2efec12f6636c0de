"""`deap-gsgp predict`: one row of CSV for each row of a table."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from .._core.columns import OTHER_LEVEL, Column, date_text
from .._core.primitives import Array
from .._data.encoding import (
    UnseenLabelWarning,
    UnseenValueWarning,
    encode,
    treatment_of_unseen,
    unfilled,
)
from .._engine.evaluation import evaluate
from .._gsgp.individual import model_of
from .._report.gains import named_classes
from .._select.uncertainty import interval_columns
from .._tables import Options
from .._tables.messages import HeaderNames, Notify, listing, name_lines, quote
from .reasons import ExplainedRows, described_cells
from .request import PredictRequest
from .saved import as_fitted_on, load_model, origin_of, read_inputs, saved_scale
from .sheets import write_csv
from .terminal import tell


def run_predict(request: PredictRequest, options: Options, notify: Notify) -> None:
    level, out, keep = request.interval, request.out, request.keep or []
    estimator = load_model(request.model, request.length)
    _check_model(estimator, request)
    model = model_of(estimator)
    columns = interval_columns(estimator._fitted) if level else model.columns
    quoted = [x.name for x in model.columns if x.kind != "unused" and request.reasons]
    X, typed = read_inputs(estimator, columns, request.table, options, notify, [*keep, *quoted])
    header = HeaderNames(typed.columns)
    kept = typed[[*dict.fromkeys(map(header.find, keep))]]
    typed = typed[[*map(header.find, quoted)]].set_axis(quoted, axis=1)
    # Ours name the lines.
    warnings.simplefilter("ignore", UnseenValueWarning if model.answers else UnseenLabelWarning)
    encoded = encode(X, columns)
    for column, values in zip(columns, encoded, strict=True):
        _warn_of_extrapolation(column, X[column.name], values, notify)
    is_defined = np.isfinite(evaluate(model.outputs_for(encoded), encoded)).all(axis=0)
    for is_missing in unfilled(encoded, columns).values():
        is_defined &= ~is_missing
    if model.answers:  # a rule takes no missing label either
        is_defined &= ~np.isnan(encoded).any(axis=0)
    if is_defined.all():
        predicted = _predictions(estimator, X, typed, request)
    else:
        lines = name_lines(X.index[~is_defined])
        notify(f"The formula overflows or is undefined on {lines}; the prediction is left empty.")
        predicted = _predictions(estimator, X[is_defined], typed, request)
        predicted = predicted.convert_dtypes().reindex(X.index)
    if request.explain:
        tell(f"The contributions add up to the {saved_scale(estimator)}.")
    result = pd.concat([kept, predicted], axis=1)
    if result.columns.has_duplicates:
        taken = result.columns[result.columns.duplicated()][0]
        raise ValueError(f"Cannot --keep {quote(taken)}: the output has a column of that name.")
    write_csv(result, out)
    if out is not None:
        tell(f"Wrote {len(result):,} prediction(s) to {out}.")


def _positive_of(estimator: Any) -> int | None:
    positive = origin_of(estimator).positive
    return 1 if positive is None and len(model_of(estimator).classes or ()) == 2 else positive


def _check_model(estimator: Any, request: PredictRequest) -> None:
    path = request.model
    if request.interval and not hasattr(estimator, "predict_interval"):
        raise ValueError(f"--interval needs a regression by --method semantic; {path} is none.")
    if (request.explain or request.reasons) and not hasattr(estimator, "explain"):
        raise ValueError(
            f"--explain and --reasons need a model by --method semantic; {path} is none."
        )
    if request.cutoff and _positive_of(estimator) is None:
        raise ValueError(
            f"--cutoff needs a model of two classes, or with a --positive one; {path} is none."
        )


def _predictions(
    estimator: Any, X: pd.DataFrame, typed: pd.DataFrame, request: PredictRequest
) -> pd.DataFrame:
    """`typed` has the cells as they stand in the table."""
    bounds = ["lower", "upper"] if request.interval else []
    if X.empty:
        return pd.DataFrame(np.nan, X.index, ["prediction", *bounds])
    model, positive, chances, sides = model_of(estimator), _positive_of(estimator), None, None
    rows = as_fitted_on(estimator, X)
    columns = {"prediction": estimator.predict(rows)}
    if bounds:
        columns |= zip(bounds, estimator.predict_interval(rows, request.interval).T, strict=True)
    if model.classes is not None:
        chances = estimator.predict_proba(rows)
        columns |= zip((f"probability_{x}" for x in estimator.classes_), chances.T, strict=True)
        if request.cutoff:
            named = named_classes(chances, positive, request.cutoff)
            columns["prediction"], sides = (
                estimator.classes_[named],
                np.where(named == positive, 1.0, -1.0),
            )
    parts = [pd.DataFrame(columns, index=X.index)]
    if request.reasons or request.explain:
        explanation = ExplainedRows(estimator, rows, X.index, positive)
    if request.reasons:
        cells = described_cells(model.columns, X, typed)
        target = origin_of(estimator).target or "y"
        parts.append(explanation.reasons(request.reasons, cells, target, chances, sides))
    return pd.concat([*parts, explanation.columns()] if request.explain else parts, axis=1)


def _warn_of_extrapolation(
    column: Column, given: pd.Series, encoded: Array, notify: Notify
) -> None:
    """Name the values that are unlike any in training, where the formula is a guess."""
    name = quote(column.name)
    if column.kind == "category" and len(new := given[encoded == OTHER_LEVEL]):
        how, remedy = treatment_of_unseen(column)
        lines, labels = name_lines(new.index), listing(new.unique(), most=5)
        remedy = f" {remedy.capitalize()}." * bool(column.shares)
        notify(f"Column {name} has {how} categories on {lines}: {labels}.{remedy}")
    elif column.low is not None and column.high is not None:
        outside = given.index[(encoded < column.low) | (encoded > column.high)]
        if len(outside):
            write = date_text if column.kind == "date" else "{:.10g}".format
            span, lines = f"{write(column.low)} to {write(column.high)}", name_lines(outside)
            notify(f"Column {name} is outside its training range, {span}, on {lines}.")
