"""The default search on 31 real tables: its test errors and its times beside its peers'.

    python benchmarks/real.py [--task TASK ...] [--timed] [--jobs N] [NAME ...]

Errors are over default CatBoost's, or for claim counts over a Poisson regression's. --timed also
fits CatBoost and XGBoost, which needs the `peers` extra. Each fit has one thread; leave --jobs at 1
for timings. `coverage` is the share of a regression's test rows within their 90% intervals.
"""

import argparse
import time
import warnings
from typing import Any

from joblib import Parallel, delayed
from peers import catboost_seconds, xgboost_seconds
from real_tables import Split, beside_peers, splits, warm_up

TASKS = ["regression", "classification", "count"]


def run(split: Split, is_timed: bool) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    warm_up()
    started = time.process_time()
    model = split.fitted()
    found = {"name": split.name, "task": split.task, "split": split.number}
    found |= {"seconds": time.process_time() - started, "ours": split.error(model)}
    if split.task == "regression":
        low, high = model.predict_interval(split.X_test, 0.9).T
        found["coverage"] = ((low <= split.y_test) & (split.y_test <= high)).mean()
    if is_timed:
        found |= {
            "catboost_seconds": catboost_seconds(split),
            "xgboost_seconds": xgboost_seconds(split),
        }
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--task", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--timed", action="store_true")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()

    chosen = splits(options.names, options.task)
    table = beside_peers(Parallel(options.jobs)(delayed(run)(x, options.timed) for x in chosen))
    rival = table["catboost"].where(
        table.index.get_level_values("task") != "count", table["linear"]
    )
    ratios = table[["ours", "xgboost", "linear"]].div(rival, axis=0)
    for peer in ("catboost", "xgboost") if options.timed else ():
        ratios[f"time / {peer}'s"] = table["seconds"] / table[f"{peer}_seconds"]
    ratios = ratios.join(table.filter(like="coverage"))
    print(ratios.join(table.filter(like="seconds")).round(3).to_string(), end="\n\n")
    summary = ratios.groupby("task").agg(["median", "max"]).stack(future_stack=True)
    print(summary.round(3).to_string())
    print("wins:", (ratios["ours"] < 1).groupby("task").sum().to_dict())


if __name__ == "__main__":
    main()
