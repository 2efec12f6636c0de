"""What the experiment runner adds to a run, timed on runs that do next to nothing."""

import tempfile
import time

import psutil
from distributed import Client
from joblib import parallel_config
from sklearn.datasets import make_regression
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import ShuffleSplit

import deap_gsgp as gs

RUNS = 500
X, y = make_regression(1000, 10, random_state=0)
SPLITS = list(ShuffleSplit(RUNS, random_state=0).split(X))


def plain_loop():
    for train, test in SPLITS:
        DummyRegressor().fit(X[train], y[train]).score(X[test], y[test])


def experiment(**options):
    estimators = {"mean": DummyRegressor()}
    table = gs.run_experiment({"toy": (X, y)}, estimators, SPLITS, progress=False, **options)
    assert table["error"].isna().all()


def stored_experiment(**options):
    with tempfile.TemporaryDirectory() as store:
        experiment(store=store, **options)


def cpu_seconds():
    """Of this process and its workers."""
    this = psutil.Process()
    return sum(sum(process.cpu_times()[:2]) for process in [this, *this.children(recursive=True)])


def report(title, work):
    work()  # starts the workers and fills their imports
    wall, cpu = time.perf_counter(), cpu_seconds()
    work()
    wall, cpu = time.perf_counter() - wall, cpu_seconds() - cpu
    print(f"{title:36} {1000 * wall / RUNS:8.1f} {1000 * cpu / RUNS:8.1f}")


if __name__ == "__main__":
    print(f"{'ms a run':36} {'wall':>8} {'CPU':>8}")
    report("a plain loop", plain_loop)
    report("the runner, with no store", experiment)
    report("with a store", stored_experiment)
    with tempfile.TemporaryDirectory() as full:
        report("answered from the store", lambda: experiment(store=full))
    report("with a store, n_jobs=2", lambda: stored_experiment(n_jobs=2))
    cluster = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with Client(n_workers=2, **cluster), parallel_config(backend="dask"):
        report("with a store, two Dask workers", stored_experiment)
