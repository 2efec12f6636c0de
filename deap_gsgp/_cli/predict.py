"""`deap-gsgp predict`: one row of CSV for each row of a table."""

import re
import sys
import warnings
from typing import Any

import numpy as np
import pandas as pd

from .._core.atomic import atomic_path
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
from .._select.uncertainty import interval_columns
from .._tables import Options
from .._tables.messages import Notify, listing, name_lines, quote
from .request import PredictRequest
from .saved import load_model, read_inputs
from .terminal import printable, tell

# What a spreadsheet would run as a formula: not a lone sign, nor a signed number.
_FORMULA = re.compile(r"\s*(?:[=@]|[-+](?![0-9.,]*(?:[eE][-+]?[0-9]+)?$))")


def run_predict(request: PredictRequest, options: Options, notify: Notify) -> None:
    path, level, out = request.model, request.interval, request.out
    estimator = load_model(path, request.length)
    if level and not hasattr(estimator, "predict_interval"):
        raise ValueError(f"--interval needs a regression by --method semantic; {path} is none.")
    model = model_of(estimator)
    columns = interval_columns(estimator._fitted) if level else model.columns
    X, kept = read_inputs(estimator, columns, request.table, options, notify, request.keep or ())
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
        predicted = _predictions(estimator, X, level)
    else:
        lines = name_lines(X.index[~is_defined])
        notify(f"The formula overflows or is undefined on {lines}; the prediction is left empty.")
        predicted = _predictions(estimator, X[is_defined], level)
        predicted = predicted.convert_dtypes().reindex(X.index)
    result = pd.concat([kept, predicted], axis=1)
    if result.columns.has_duplicates:
        taken = result.columns[result.columns.duplicated()][0]
        raise ValueError(f"Cannot --keep {quote(taken)}: the output has a column of that name.")
    for name in result.select_dtypes(exclude="number").columns:
        result[name] = result[name].astype("category").map(_inert, na_action="ignore")
    result = result.rename(columns=_inert)
    if out is None:
        result.to_csv(sys.stdout, index=False, lineterminator="\n")
        return
    with atomic_path(out) as scratch:
        result.to_csv(scratch, index=False, compression=None)
    tell(f"Wrote {len(result):,} prediction(s) to {out}.")


def _predictions(estimator: Any, X: pd.DataFrame, level: float | None) -> pd.DataFrame:
    bounds = ["lower", "upper"] if level else []
    if X.empty:
        return pd.DataFrame(np.nan, X.index, ["prediction", *bounds])
    model = model_of(estimator)
    rows = X if model.columns[0].is_named else X.to_numpy()
    columns = {"prediction": estimator.predict(rows)}
    if level:
        columns |= zip(bounds, estimator.predict_interval(rows, level).T, strict=True)
    if model.classes is not None:
        probabilities = zip(estimator.classes_, estimator.predict_proba(rows).T, strict=True)
        columns |= {f"probability_{label}": values for label, values in probabilities}
    return pd.DataFrame(columns, index=X.index)


def _inert(value: object) -> str:
    """Text that stays text when the CSV is opened in a spreadsheet or shown in a terminal."""
    text = printable(str(value))
    return f"'{text}" if _FORMULA.match(text) else text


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
