"""Fit times of `SemanticRegressor`, XGBoost, CatBoost and Operon, on one thread in one run.

    python benchmarks/timing.py [--every N] [--only NAME ...]

It needs the `peers` extra. The regression sets are ordered by size, and every Nth is fitted once.
"""

import argparse
from functools import partial
from typing import Any

import numpy as np
from accuracy import MOST_TRAINING_ROWS, splits
from catboost import CatBoostRegressor
from peers import XGBOOST, operon
from xgboost import XGBRegressor

import deap_gsgp as gs


def contenders() -> dict[str, Any]:
    return {
        "default": gs.SemanticRegressor(),
        "catboost": CatBoostRegressor(thread_count=1, verbose=0, allow_writing_files=False),
        "xgboost": XGBRegressor(**XGBOOST),
        "operon": operon(),
    }


def main() -> None:
    estimators = contenders()
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--every", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=list(estimators), default=list(estimators))
    options = parser.parse_args()

    sets = {name: gs.load_dataset(name) for name in gs.list_datasets("regression")}
    sizes = {name: X[:MOST_TRAINING_ROWS].size for name, (X, _) in sets.items()}
    chosen = sorted(sets, key=sizes.__getitem__)[(options.every - 1) // 2 :: options.every]
    rows = np.random.default_rng(0).normal(size=(100, 3))
    gs.SemanticRegressor().fit(rows[:, 1:], rows[:, 0] + rows[:, 1] ** 2)  # loads the kernels
    results = gs.run_experiment(
        {name: sets[name] for name in chosen},
        {name: estimators[name] for name in options.only},
        partial(splits, count=1),
    )
    seconds = results.pivot(index="dataset", columns="estimator", values="fit_seconds")
    print(seconds.loc[chosen].round(2).to_string(), end="\n\n")
    medians = results.groupby("estimator")[["fit_seconds", "fit_cpu_seconds", "score"]].median()
    print(medians.round(3).to_string())


if __name__ == "__main__":
    main()
