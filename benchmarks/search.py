"""The default search on wide tables, on noise, and against longer climbs.

python benchmarks/search.py {wide,noise,stop} ...
"""

import argparse
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from accuracy import splits
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.metrics import root_mean_squared_error

import deap_gsgp as gs

ONE_SPLIT = partial(splits, count=1)


def rmse(run: Any) -> dict[str, float]:
    return {"rmse": root_mean_squared_error(run.y_test, run.estimator.predict(run.X_test))}


def small_sets() -> list[str]:
    """The regression sets of at most 500 rows, where a fit is quick and overfitting is likely."""
    return [name for name in gs.list_datasets("regression") if len(gs.load_dataset(name)[1]) <= 500]


def wide() -> pd.DataFrame:
    """Median test RMSE on the paper's three sets and 30 splits."""

    def paper_splits(name: str, X: Any, y: Any) -> list[Any]:
        orders = (np.random.default_rng(seed).permutation(len(y)) for seed in range(30))
        return [tuple(np.split(order, [round(0.7 * len(y))])) for order in orders]

    estimators = {"default": gs.SemanticRegressor(), "mean": DummyRegressor()}
    results = gs.run_experiment(gs.list_datasets("paper"), estimators, paper_splits, measures=rmse)
    return results.pivot_table("rmse", "dataset", "estimator", "median")


def noise() -> pd.DataFrame:
    """Test RMSE on a target of pure noise, relative to predicting the mean."""
    rng = np.random.default_rng(0)
    shapes = [(50, 5), (200, 10), (100, 200), (2000, 20)]
    sets = {
        f"{rows} x {inputs}": (rng.normal(size=(4 * rows, inputs)), rng.normal(size=4 * rows))
        for rows, inputs in shapes
    }

    def quarters(name: str, X: Any, y: Any) -> list[Any]:
        orders = (np.random.default_rng(seed).permutation(len(y)) for seed in range(10))
        return [tuple(np.split(order, [len(y) // 4])) for order in orders]

    estimators = {"default": gs.SemanticRegressor(), "mean": DummyRegressor()}
    results = gs.run_experiment(sets, estimators, quarters, measures=rmse)
    errors = results.pivot(index=["dataset", "split"], columns="estimator", values="rmse")
    return (errors["default"] / errors["mean"]).groupby("dataset").agg(["median", "max"])


def stop() -> pd.DataFrame:
    """Test RMSE at the stop, relative to the best on the same climbs run five times as long."""

    def regret(run: Any) -> dict[str, float]:
        longer = clone(run.estimator).set_params(stop=None, max_iter=5 * run.estimator.n_iter_)
        stages = longer.fit(run.X_train, run.y_train).staged_predict(run.X_test)
        best = min(root_mean_squared_error(run.y_test, stage) for stage in stages)
        return {"ratio": rmse(run)["rmse"] / best}

    estimators = {"default": gs.SemanticRegressor()}
    results = gs.run_experiment(small_sets()[::2], estimators, ONE_SPLIT, measures=regret)
    return results[["ratio"]].agg(["count", "median", "max"])


def main() -> None:
    studies = {study.__name__: study for study in (wide, noise, stop)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("studies", nargs="+", choices=list(studies))
    for name in parser.parse_args().studies:
        print(studies[name].__doc__, studies[name]().round(3).to_string(), "", sep="\n", flush=True)


if __name__ == "__main__":
    main()
