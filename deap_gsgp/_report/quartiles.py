"""The quartiles, by generation, of what the runs of a study have logged."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

_HUGE = 1e300  # stands for infinity, next to which an interpolated quantile would be NaN


def logged_runs(
    results: pd.DataFrame, columns: Sequence[str] | None, defaults: list[str]
) -> tuple[pd.DataFrame, list[str]]:
    """The runs that have a log, and the `columns` to draw: if None, the logged `defaults`."""
    has_logs = {"dataset", "estimator", "history"} <= set(results)
    runs = results[[isinstance(log, dict) for log in results["history"]]] if has_logs else None
    if runs is None or runs.empty:
        raise ValueError(
            "The table has no run with a history. In run_experiment, let a function return its "
            "logbook, or for estimators add 'history' to the measures."
        )
    logged = list(dict.fromkeys(name for log in runs["history"] for name in log))
    wanted = list(columns or [name for name in defaults if name in logged] or defaults)
    if absent := [name for name in wanted if name not in logged]:
        raise ValueError(f"No run has logged {absent}: choose columns= from {logged}.")
    has_curve = [not set(wanted).isdisjoint(log) for log in runs["history"]]
    if bare := sorted({*runs["estimator"]} - {*runs["estimator"][has_curve]}, key=str):
        # DEAP's own algorithms log no error, and would otherwise just be missing from the plot.
        warnings.warn(f"{bare} are not drawn, since they did not log {wanted}.", stacklevel=4)
    return runs[has_curve], wanted


def quartile_curves(histories: Iterable[dict[str, Any]], column: str) -> pd.DataFrame:
    """A row for each generation, with the columns 0.25, 0.5 and 0.75. What is infinite is NaN."""
    curves = [_curve(history, column) for history in histories if column in history]
    if not curves:
        return pd.DataFrame()
    generations = np.unique(np.concatenate([curve.index for curve in curves]))
    # Without the runs that have stopped, the curve would be that of the survivors.
    held = pd.DataFrame([curve.reindex(generations, method="ffill") for curve in curves])
    quartiles = held.clip(-_HUGE, _HUGE).quantile([0.25, 0.5, 0.75]).T
    return quartiles.where(quartiles.abs() < _HUGE / 8)


def _curve(history: dict[str, Any], column: str) -> pd.Series:
    try:
        # Statistics over a fitness with one objective may log lists of one number.
        values = np.array(history[column], float).reshape(len(history[column]))
    except (TypeError, ValueError) as error:
        raise ValueError(f"The logged {column!r} is not one number a generation.") from error
    curve = pd.Series(values, history.get("gen"))
    if not curve.index.is_unique:
        raise ValueError("A run has logged a generation twice, so its records are not one curve.")
    return curve.dropna().sort_index()
