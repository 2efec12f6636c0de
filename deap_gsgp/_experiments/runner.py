"""The experiment runner. joblib schedules; this module decides what is left to do."""

import threading
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import pandas as pd
from joblib import Parallel, delayed
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from .._core.atomic import PathLike
from .functions import ToolboxFunction
from .plan import plan
from .store import Store, keys_of
from .worker import LABELS, TIMES, Measure, PlannedRun, attempt

# A process has one `random`, which a toolbox run must have to itself. Estimators may draw from it
# too, so in a study that has a function all of a process's runs take turns.
_TURN = threading.RLock()


def run_experiment(
    datasets: Iterable[str] | Mapping[str, tuple[Any, Any]],
    estimators: Mapping[str, Any] | Callable[[str, Any, Any], Mapping[str, Any]],
    splits: Any = 5,
    *,
    measures: Measure | Sequence[Measure] = "score",
    store: PathLike | None = None,
    n_jobs: int | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Fit every estimator on every split of every data set, and return one row for each run.

    Parameters
    ----------
    datasets : names for `load_dataset`, or a dict from your own names to (X, y).
    estimators : a dict from names to scikit-learn estimators, or to functions that run a toolbox.
        Any `random_state` that is None is set to the split's number, so a run gives the same
        result wherever it is made; for a function, `random` and `np.random` are seeded with it.
        A function takes the training X and y, and `X_test`, `y_test`, `holdout` or `seed` if it
        names them. It returns (population, logbook), perhaps with a hall of fame, or an individual.
    splits : a number of shuffled folds (stratified for classifiers), a scikit-learn splitter, or
        pairs of training and test row numbers. All estimators get the same splits.
        To vary `estimators` or `splits` by data set, pass a function of (name, X, y).
    measures : "score" (the estimator's own), "history" (its `history_`), names of scikit-learn
        scorers, and functions. A function gets a run, with the fields `estimator` (fitted, or the
        best individual), `logbook`, `X_train`, `y_train`, `X_test`, `y_test`, `dataset` and
        `split`. It returns a dict from column names to numbers, text or lists, such as a curve.
    store : a folder where each run is saved as it ends. A saved run is reused only while its
        settings, data, split, measures and library versions are unchanged.
    n_jobs : runs at a time, as in joblib. Under `parallel_config(backend="dask")` they go to
        the cluster.
    progress : whether to show a progress bar on standard error.

    Returns
    -------
    A DataFrame of `dataset`, `estimator`, `split`, the measures, `fit_seconds`,
    `fit_cpu_seconds`, `run_cpu_seconds` (fit and measures) and `error`. A run that raises has
    its message in `error`, and is tried again by the next call. A returned logbook is in
    `history`, as a dict of lists.
    """
    tasks = plan(datasets, estimators, splits, measures)
    saved = None if store is None else Store(store)
    keys = keys_of(tasks) if saved else [""] * len(tasks)
    results = {i: found for i, key in enumerate(keys) if saved and (found := saved.read(key))}
    missing = (i for i in range(len(tasks)) if i not in results)
    in_turns = any(isinstance(task.estimator, ToolboxFunction) for task in tasks)
    calls = [delayed(_work)(i, tasks[i], saved, keys[i], in_turns) for i in missing]
    # Batches of one: a finished run must not wait, unsaved, for the rest of its batch.
    parallel = Parallel(n_jobs, return_as="generator_unordered", batch_size=1)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), disable=not progress) as bar:
        runs = bar.add_task("Runs", total=len(tasks), completed=len(results))
        for position, result in parallel(calls) if calls else ():
            if saved and "error" not in result:
                saved.write(keys[position], result)
            results[position] = result
            bar.advance(runs)
    table = _table(tasks, results)
    if len(failed := table[table["error"].notna()]):
        first = failed.iloc[0]
        warnings.warn(
            f"{len(failed)} of {len(table)} runs failed; see the column 'error'. The first was "
            f"{first['estimator']!r} on {first['dataset']!r}: {first['error']}",
            stacklevel=2,
        )
    return table


def _work(
    position: int, task: PlannedRun, saved: Store | None, key: str, in_turns: bool
) -> tuple[int, dict[str, Any]]:
    """Results arrive in any order, so each carries its position in the table."""
    # When a worker dies, Dask submits its last finished runs again, although they are stored.
    found = saved.read(key) if saved else None
    with _TURN if in_turns else nullcontext():
        return position, found or attempt(task)


def _table(tasks: list[PlannedRun], results: dict[int, dict[str, Any]]) -> pd.DataFrame:
    table = pd.DataFrame(
        {**results[i], "dataset": task.dataset, "estimator": task.label, "split": task.split}
        for i, task in enumerate(tasks)
    )
    last = [*TIMES, "error"]
    measured = [column for column in table if column not in LABELS + last]
    return table.reindex(columns=LABELS + measured + last).astype({"error": "string"})
