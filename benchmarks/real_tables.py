"""The real tables and their splits, for the benchmarks that score models on them.

The tables are read from `tables/NAME.csv.gz` in the folder that DEAP_GSGP_DATA names. Their
sources, and the protocol, are in reference/README.md.
"""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split

REFERENCE = Path(__file__).parent / "reference"
MOST_TRAINING_ROWS, FEW_ROWS = 10_000, 2500


class Split(NamedTuple):
    name: str
    task: str
    target: str
    number: int
    X: pd.DataFrame
    y: Any
    X_test: pd.DataFrame
    y_test: Any

    def error(self, model: Any) -> float:
        if self.task == "regression":
            return root_mean_squared_error(self.y_test, model.predict(self.X_test))
        return log_loss(self.y_test, model.predict_proba(self.X_test), labels=model.classes_)


def splits(names: Sequence[str], tasks: Sequence[str]) -> Iterator[Split]:
    if "DEAP_GSGP_DATA" not in os.environ:
        raise SystemExit("Set DEAP_GSGP_DATA to the folder that holds tables/NAME.csv.gz.")
    for name, task, target, *_ in pd.read_csv(REFERENCE / "tables.csv").itertuples(index=False):
        if task not in tasks or (names and name not in names):
            continue
        path = Path(os.environ["DEAP_GSGP_DATA"], "tables", f"{name}.csv.gz")
        X = pd.read_csv(path, keep_default_na=False, na_values=[""])
        y = X.pop(target).to_numpy()
        for number in range(3 if len(X) < FEW_ROWS else 1):
            train, test = train_test_split(np.arange(len(X)), test_size=0.25, random_state=number)
            train = train[:MOST_TRAINING_ROWS]
            yield Split(name, task, target, number, X.iloc[train], y[train], X.iloc[test], y[test])


def beside_peers(runs: list[dict[str, Any]]) -> pd.DataFrame:
    """Each table's means over its splits. A run has its `name`, `task` and `split`."""
    peers = pd.read_csv(REFERENCE / "table_peers.csv")[["name", "split", "linear", "catboost"]]
    return pd.DataFrame(runs).merge(peers).groupby(["task", "name"]).mean().drop(columns="split")
