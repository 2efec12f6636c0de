"""The default search on eight real series: its forecasts, their intervals, and its time.

    python benchmarks/forecasts.py [--max-length N] [--prophet] [NAME ...]

Each series is fitted on its earlier rows. The error is the RMSE on the rest over the least of three
peers' recorded ones. --prophet also times Prophet, which needs the `peers` extra. A time is the
least of three fits, on one thread.
"""

import argparse
import logging
import os
import timeit
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from real_tables import REFERENCE
from scipy.stats import gmean
from sklearn.metrics import root_mean_squared_error
from threadpoolctl import threadpool_limits

import deap_gsgp as gs

INDEX = pd.read_csv(REFERENCE / "series.csv", index_col="name")
PEERS = pd.read_csv(REFERENCE / "series_peers.csv", index_col="name").drop(columns="constant")


class Series(NamedTuple):
    name: str
    X: pd.DataFrame
    y: pd.Series
    X_later: pd.DataFrame
    y_later: pd.Series

    def fitted(self, **settings: Any) -> Any:
        return gs.SemanticRegressor(n_jobs=1, **settings).fit(self.X, self.y)

    def over_best_peer(self, model: Any) -> float:
        error = root_mean_squared_error(self.y_later, model.predict(self.X_later))
        return error / PEERS.loc[self.name].min()


def read_series(name: str) -> Series:
    path = Path(os.environ["DEAP_GSGP_DATA"], "series", f"{name}.csv.gz")
    X, held = pd.read_csv(path, parse_dates=["when"]), INDEX.loc[name, "test_rows"]
    y = X.pop("target").astype(float)
    return Series(name, X[:-held], y[:-held], X[-held:], y[-held:])


def fit_prophet(series: Series) -> None:
    """At its defaults, with the other numbers as regressors, and a model for each label."""
    from prophet import Prophet

    table = series.X.rename(columns={"when": "ds"})
    labels = table.drop(columns="ds").select_dtypes(exclude=["number", "bool"]).columns.tolist()
    table = table.assign(y=series.y)
    for _, rows in table.groupby(labels) if labels else [(None, table)]:
        model = Prophet()
        for name in table.columns.difference(["ds", "y", *labels]):
            model.add_regressor(name)
        model.fit(rows)


def run(series: Series, max_length: int | None, has_prophet: bool) -> dict[str, float]:
    settings = {"random_state": 0, "max_length": max_length}
    model = series.fitted(**settings)
    found = {
        "error": series.over_best_peer(model),
        "coverage": series.y_later.between(*model.predict_interval(series.X_later).T).mean(),
        "seconds": min(timeit.repeat(lambda: series.fitted(**settings), repeat=3, number=1)),
    }
    if has_prophet:
        found["prophet"] = min(timeit.repeat(lambda: fit_prophet(series), repeat=3, number=1))
        found["time / prophet's"] = found["seconds"] / found["prophet"]
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=INDEX.index.tolist())
    parser.add_argument("--max-length", type=int)
    parser.add_argument("--prophet", action="store_true")
    options = parser.parse_args()

    warnings.simplefilter("ignore")
    logging.disable()
    with threadpool_limits(1):
        runs = {x: run(read_series(x), options.max_length, options.prophet) for x in options.names}
    table = pd.DataFrame(runs).T
    summary = table.agg(["min", "median", gmean, "max"])
    print(pd.concat([table, summary]).round(3).to_string())


if __name__ == "__main__":
    main()
