"""The real tables and their splits, for the benchmarks that score models on them.

The tables are read from `tables/NAME.csv.gz` in the folder that DEAP_GSGP_DATA names. Their
sources, and the protocol, are in reference/README.md.
"""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, mean_poisson_deviance, root_mean_squared_error
from sklearn.model_selection import train_test_split

import deap_gsgp as gs

REFERENCE = Path(__file__).parent / "reference"
MOST_TRAINING_ROWS, FURTHER_ROWS, FEW_ROWS = 10_000, 2000, 2500


class Split(NamedTuple):
    name: str
    task: str
    target: str
    number: int
    X: pd.DataFrame
    y: Any
    X_test: pd.DataFrame
    y_test: Any
    exposure: Any = None
    test_exposure: Any = None

    def fitted(self, **settings: Any) -> Any:
        settings = {"random_state": self.number, "n_jobs": 1} | settings
        if self.task == "count":
            model = gs.SemanticRegressor(loss="poisson", **settings)
            return model.fit(self.X, self.y / self.exposure, self.exposure)
        kind = gs.SemanticRegressor if self.task == "regression" else gs.SemanticClassifier
        return kind(**settings).fit(self.X, self.y)

    def error(self, model: Any) -> float:
        if self.task == "count":
            return mean_poisson_deviance(
                self.y_test, model.predict(self.X_test) * self.test_exposure
            )
        if self.task == "regression":
            return root_mean_squared_error(self.y_test, model.predict(self.X_test))
        return log_loss(self.y_test, model.predict_proba(self.X_test), labels=model.classes_)


def splits(
    names: Sequence[str], tasks: Sequence[str], folder: str = "tables", further: int = 0
) -> Iterator[Split]:
    """Those of the peers' scores, or so many further ones that train on fewer rows."""
    if "DEAP_GSGP_DATA" not in os.environ:
        raise SystemExit("Set DEAP_GSGP_DATA to the folder that holds tables/NAME.csv.gz.")
    index = pd.read_csv(REFERENCE / f"{folder}.csv", keep_default_na=False)
    for name, task, target, exposed, *_ in index.itertuples(index=False):
        if task not in tasks or (names and name not in names):
            continue
        path = Path(os.environ["DEAP_GSGP_DATA"], folder, f"{name}.csv.gz")
        X = pd.read_csv(path, keep_default_na=False, na_values=[""])
        y, exposure = X.pop(target).to_numpy(), X.pop(exposed).to_numpy() if exposed else None
        for number in range(3, 3 + further) if further else range(3 if len(X) < FEW_ROWS else 1):
            train, test = train_test_split(np.arange(len(X)), test_size=0.25, random_state=number)
            train = train[: FURTHER_ROWS if further else MOST_TRAINING_ROWS]
            rows = X.iloc[train], y[train], X.iloc[test], y[test]
            exposures = () if exposure is None else (exposure[train], exposure[test])
            yield Split(name, task, target, number, *rows, *exposures)


@cache
def warm_up() -> None:
    """Load the kernels, so that no fit is timed with that."""
    X = np.random.default_rng(0).normal(size=(3000, 2))
    gs.SemanticClassifier(max_iter=2).fit(X, np.digitize(X[:, 0], [0, 1]))
    gs.SemanticRegressor(max_length=3, max_iter=1).fit(X, np.abs(X[:, 0]) + X[:, 1]).sympy()


@contextmanager
def fit_clock() -> Iterator[list[float]]:
    """Collect the CPU seconds of each default fit in the block, without its data or its scoring."""
    seconds: list[float] = []

    def timed(fit: Any) -> Any:
        def timed_fit(*arguments: Any, **named: Any) -> Any:
            started = time.process_time()
            fitted = fit(*arguments, **named)
            seconds.append(time.process_time() - started)
            return fitted

        return timed_fit

    with (
        patch.object(gs.SemanticRegressor, "fit", timed(gs.SemanticRegressor.fit)),
        patch.object(gs.SemanticClassifier, "fit", timed(gs.SemanticClassifier.fit)),
    ):
        yield seconds


def beside_peers(runs: list[dict[str, Any]]) -> pd.DataFrame:
    """Each table's means over its splits. A run has its `name`, `task` and `split`."""
    peers = pd.read_csv(REFERENCE / "table_peers.csv")[
        ["name", "split", "linear", "xgboost", "catboost"]
    ]
    return pd.DataFrame(runs).merge(peers).groupby(["task", "name"]).mean().drop(columns="split")
