"""One run, as a worker sees it: fit an estimator or run a toolbox on a split, and measure it."""

import json
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
from joblib import parallel_config
from sklearn.base import clone
from sklearn.metrics import get_scorer
from sklearn.utils import _safe_indexing

from .functions import ToolboxFunction
from .history import history_of
from .isolation import isolated
from .scoring import as_estimator

LABELS = ["dataset", "estimator", "split"]
TIMES = ["fit_seconds", "fit_cpu_seconds", "run_cpu_seconds"]


class FittedRun(NamedTuple):
    """What a measure is given. `estimator` is fitted, or is a function's best individual."""

    dataset: str
    split: int
    estimator: Any
    X_train: Any
    y_train: Any
    X_test: Any
    y_test: Any
    logbook: Any = None


Measure = str | Callable[[FittedRun], Mapping[str, Any]]


class PlannedRun(NamedTuple):
    """A run that is still to be made.

    It is a tuple on purpose. joblib scatters any other large argument to one Dask worker, and
    the data is lost if that worker dies; a tuple stays with the scheduler, which can resend it.
    """

    dataset: str
    label: str
    split: int
    estimator: Any
    X: Any
    y: Any
    train: np.ndarray
    test: np.ndarray
    measures: Sequence[Measure]


def attempt(task: PlannedRun) -> dict[str, Any]:
    """Make a run, and return its columns or its error."""
    try:
        # Left alone, Dask would spread a fit's own joblib calls over an already busy cluster.
        with parallel_config(backend="threading", n_jobs=1), _surroundings(task):
            return _fit_and_measure(task)
    except Exception as error:
        return {"error": "".join(traceback.format_exception_only(error)).strip()}


def _surroundings(task: PlannedRun) -> Any:
    if isinstance(task.estimator, ToolboxFunction):
        return isolated(task.estimator.function, task.estimator.created, task.split)
    return nullcontext()


def _fit_and_measure(task: PlannedRun) -> dict[str, Any]:
    parts = [_safe_indexing(a, rows) for rows in (task.train, task.test) for a in (task.X, task.y)]
    is_function = isinstance(task.estimator, ToolboxFunction)
    model, logbook = None if is_function else _seeded(task.estimator, task.split), None
    wall, cpu = time.perf_counter(), time.process_time()
    if model is None:
        model, logbook = task.estimator(parts, task.split)
    else:
        model.fit(*parts[:2])
    times = [time.perf_counter() - wall, time.process_time() - cpu]
    run = FittedRun(task.dataset, task.split, model, *parts)._replace(logbook=logbook)
    values: dict[str, Any] = {}
    for measure in task.measures:
        columns = _apply(measure, run, is_function)
        if taken := set(columns) & {*values, *LABELS, *TIMES, "error"}:
            raise ValueError(f"A measure's column names are already taken: {sorted(taken)}.")
        values.update(columns)
    if logbook is not None and "history" not in values:
        values["history"] = history_of(model, logbook)
    values.update(zip(TIMES, [*times, time.process_time() - cpu], strict=True))
    # Through JSON and back, so that a fresh result is exactly what the store would return.
    return json.loads(json.dumps(values, default=_plain))


def _seeded(estimator: Any, seed: int) -> Any:
    fresh = clone(estimator)
    unset = (name for name, value in fresh.get_params().items() if value is None)
    fresh.set_params(**{name: seed for name in unset if name.split("__")[-1] == "random_state"})
    return fresh


def _apply(measure: Measure, run: FittedRun, is_function: bool) -> Mapping[str, Any]:
    model = run.estimator
    if measure == "history":
        return {"history": history_of(model, run.logbook)}
    if isinstance(measure, str):
        scored = as_estimator(model, run.X_train, run.y_train) if is_function else model
        if measure == "score":
            return {"score": scored.score(run.X_test, run.y_test)}
        return {measure: get_scorer(measure)(scored, run.X_test, run.y_test)}
    columns = measure(run)
    if not isinstance(columns, Mapping):
        raise TypeError(f"A measure must return a dict of columns, not {type(columns).__name__}.")
    return columns


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(
        f"A measure may return numbers, text, and lists or dicts of them, "
        f"not {type(value).__name__}."
    )
