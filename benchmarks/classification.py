"""Log loss of the untuned `SemanticClassifier`, beside XGBoost and logistic regression.

    python benchmarks/classification.py [--store FOLDER] [--jobs N] [NAME ...]

Five shuffled stratified folds. XGBoost (depth 5, learning rate 0.01) is scored at its best count
of up to 3,000 trees, chosen in hindsight; its time is that of all 3,000. It needs `xgboost`.
"""

import argparse
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import LabelEncoder, StandardScaler
from xgboost import XGBClassifier

import deap_gsgp as gs

TREES = 3000
COUNTS = np.unique(np.geomspace(10, TREES, 60).round().astype(int)).tolist()


def losses(run: Any) -> dict[str, list[float]]:
    """The test log loss: at each count of trees for XGBoost, and once for the others."""
    model = run.estimator
    if isinstance(model, XGBClassifier):
        stages = [model.predict_proba(run.X_test, iteration_range=(0, count)) for count in COUNTS]
    else:
        stages = [model.predict_proba(run.X_test)]
    chances = np.array(stages, float)[:, np.arange(len(run.y_test)), run.y_test]
    return {"losses": (-np.log(chances.clip(1e-15))).mean(axis=1).tolist()}


def report(results: pd.DataFrame, classes: dict[str, int]) -> None:
    runs = results.groupby(["dataset", "estimator"])
    table = runs["losses"].agg(lambda curves: np.mean(list(curves), axis=0).min()).unstack()
    table["ratio"] = table["default"] / table["xgboost"]
    table = table.join(runs["fit_cpu_seconds"].median().unstack().add_suffix(" s"))
    table.insert(0, "classes", pd.Series(classes))
    print(table.sort_values("classes", kind="stable").round(3).to_string(), end="\n\n")
    kinds = np.where(table["classes"] == 2, "binary", "multiclass")
    print(table["ratio"].groupby(kinds).agg(["median", "max"]).round(3).to_string())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=gs.list_datasets("classification"))
    parser.add_argument("--store", help="a folder that keeps finished runs")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    loaded = {name: gs.load_dataset(name) for name in options.names}
    sets = {name: (X, LabelEncoder().fit_transform(y)) for name, (X, y) in loaded.items()}
    estimators = {
        "default": gs.SemanticClassifier(),
        "xgboost": XGBClassifier(n_estimators=TREES, max_depth=5, learning_rate=0.01, n_jobs=1),
        "logistic": make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
    }
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    results = gs.run_experiment(
        sets, estimators, folds, measures=losses, store=options.store, n_jobs=options.jobs
    )
    report(results, {name: int(y.max()) + 1 for name, (_, y) in sets.items()})


if __name__ == "__main__":
    main()
