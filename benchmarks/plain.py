"""Plain formulas on 29 real tables: their test errors over CatBoost's, and two rivals.

    python benchmarks/plain.py [--length N] [--catboost] [--operon] [--jobs N] [NAME ...]

--catboost times CatBoost on the same rows. --operon gives Operon 10 s on each regression split, and
takes the member of its front that fits best within the same length. Both need the `peers` extra.
Each fit has one thread; leave --jobs at 1 for timings.
"""

import argparse
import time
import warnings
from typing import Any

import numpy as np
import sympy
from joblib import Parallel, delayed
from peers import catboost_seconds, encoder_for
from real_tables import Split, beside_peers, splits, warm_up
from sklearn.metrics import root_mean_squared_error

from deap_gsgp._export.compact import length


def operon_error(split: Split, limit: int) -> float:
    """Operon gets standardised inputs and target, and is not charged for undoing that."""
    from pyoperon.sklearn import SymbolicRegressor

    encoder = encoder_for(split.X)
    X, X_test = encoder.fit_transform(split.X), encoder.transform(split.X_test)
    mean, deviation = split.y.mean(), split.y.std()
    operon = SymbolicRegressor(
        allowed_symbols="add,sub,mul,aq,sin,tanh,square,constant,variable",
        objectives=["r2", "length"],
        max_length=limit,
        population_size=500,
        pool_size=500,
        optimizer_iterations=5,
        generations=10**6,
        max_evaluations=10**9,
        max_time=10,
        n_threads=1,
        random_state=split.number,
    ).fit(np.asfortranarray(X), (split.y - mean) / deviation)
    # Its own scale and offset of the output are not counted either.
    members = sorted(operon.pareto_front_, key=lambda member: member["mean_squared_error"])
    best = next(x for x in members if length(sympy.sympify(x["model"])) <= limit + 2)
    predicted = mean + deviation * operon.evaluate_model(best["tree"], np.asfortranarray(X_test))
    return root_mean_squared_error(split.y_test, np.nan_to_num(predicted, nan=mean))


def run(split: Split, options: argparse.Namespace) -> tuple[dict[str, Any], str]:
    warnings.simplefilter("ignore")
    warm_up()
    started = time.process_time()
    model = split.fitted(max_length=options.length)
    found = {"name": split.name, "task": split.task, "split": split.number}
    found |= {"seconds": time.process_time() - started, "ours": split.error(model)}
    if options.catboost:
        found["catboost_seconds"] = catboost_seconds(split)
    if options.operon and split.task == "regression":
        found["operon"] = operon_error(split, options.length)
    return found | {"length": length(model.sympy())}, model.text(split.target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--length", type=int, default=25)
    parser.add_argument("--catboost", action="store_true")
    parser.add_argument("--operon", action="store_true")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()

    chosen = splits(options.names, ["regression", "classification"])
    results = Parallel(options.jobs)(delayed(run)(split, options) for split in chosen)
    for found, text in results:
        if found["split"] == 0:
            print(f"{found['name']}, test error {found['ours']:.4g}:\n{text}\n")
    table = beside_peers([found for found, _ in results])
    errors = table.filter(["ours", "linear", "operon"]).div(table["catboost"], axis=0)
    print(errors.join(table.filter(["length", "seconds", "catboost_seconds"])).round(3).to_string())
    for task, own in errors.groupby("task"):
        print(f"\n{task}, {len(own)} tables")
        for name in own.dropna(axis=1):
            wins = (
                "" if name == "ours" else f"; ours is better on {(own['ours'] < own[name]).sum()}"
            )
            print(f"  {name}: {np.exp(np.log(own[name]).mean()):.3f} times CatBoost's error{wins}")
    if options.catboost:
        shares = table["seconds"] / table["catboost_seconds"]
        print("\nmedian time over CatBoost's:", shares.groupby("task").median().round(2).to_dict())
        print(f"and of all tables: {shares.median():.2f}")


if __name__ == "__main__":
    main()
