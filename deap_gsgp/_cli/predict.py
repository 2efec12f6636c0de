"""`deap-gsgp predict`: one row of CSV for each row of a table."""

import re
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._core.atomic import atomic_path
from .._core.columns import OTHER_LEVEL, Column
from .._core.days import date_text
from .._data.encoding import MAX_LEVELS, encode_frame
from .._engine.evaluation import evaluate
from .._tables import Options
from .._tables.messages import Notify, listing, name_lines, quote
from .origin import load_estimator, read_inputs
from .paths import check_outputs
from .terminal import printable, tell

# What a spreadsheet would run as a formula: not a lone sign, nor a signed number.
_FORMULA = re.compile(r"\s*(?:[=@]|[-+](?![0-9.,]*(?:[eE][-+]?[0-9]+)?$))")


def run_predict(
    model: Path,
    table: Path,
    out: Path | None,
    keep: Sequence[str],
    options: Options,
    notify: Notify,
) -> None:
    check_outputs([out], inputs=[model, table])
    estimator = load_estimator(model)
    X, kept = read_inputs(estimator, table, options, notify, keep)
    warn_of_novelty(X, estimator.model_.columns, notify)
    result = pd.concat([kept, _predictions(estimator, X, notify)], axis=1)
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


def _predictions(estimator: Any, X: pd.DataFrame, notify: Notify) -> pd.DataFrame:
    model = estimator.model_
    with warnings.catch_warnings(action="ignore"):  # predict gives the same ones
        is_defined = np.isfinite(evaluate(model.outputs, encode_frame(X, model.columns))).all(
            axis=0
        )
    if not is_defined.all():
        lines = name_lines(X.index[~is_defined])
        notify(f"The formula overflows or is undefined on {lines}; the prediction is left empty.")
        if not is_defined.any():
            return pd.DataFrame({"prediction": np.nan}, index=X.index)
        return _predictions(estimator, X[is_defined], notify).convert_dtypes().reindex(X.index)
    rows = X if hasattr(estimator, "feature_names_in_") else X.to_numpy()
    columns = {"prediction": estimator.predict(rows)}
    if estimator.model_.classes is not None:
        probabilities = zip(estimator.classes_, estimator.predict_proba(rows).T, strict=True)
        columns |= {f"probability_{label}": values for label, values in probabilities}
    return pd.DataFrame(columns, index=X.index)


def _inert(value: object) -> str:
    """Text that stays text when the CSV is opened in a spreadsheet or shown in a terminal."""
    text = printable(str(value))
    return f"'{text}" if _FORMULA.match(text) else text


def warn_of_novelty(X: pd.DataFrame, columns: Sequence[Column], notify: Notify) -> None:
    """Name the values that are unlike any in training, where the formula is a guess."""
    for column, values in zip(columns, encode_frame(X, columns), strict=True):
        name = quote(column.name)
        if column.kind == "category" and (is_new := values == OTHER_LEVEL).any():
            how = "rare or unseen" if len(column.levels) == MAX_LEVELS else "unseen"
            notify(
                f"Column {name} has {how} categories on {name_lines(X.index[is_new])}: "
                f"{listing(X[column.name][is_new].unique(), most=5)}."
            )
        elif column.low is not None and column.high is not None:
            is_outside = (values < column.low) | (values > column.high)
            if is_outside.any():
                low, high = (_value_text(end, column) for end in (column.low, column.high))
                notify(
                    f"Column {name} is outside its training range, {low} to {high}, on "
                    f"{name_lines(X.index[is_outside])}."
                )


def _value_text(value: float, column: Column) -> str:
    return date_text(value) if column.kind == "date" else f"{value:.10g}"
