"""The glass box beside CatBoost and InterpretML, and `explain` beside CatBoost's Shapley values.

    python benchmarks/explanations.py [--part PART ...] [--jobs N] [NAME ...]

It needs the `peers` extra. Each fit has one thread, and times are CPU seconds. InterpretML's model
is fitted at its defaults to the tables of under 3,000 rows, which takes about half an hour.
"""

import argparse
import time
import tracemalloc
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from peers import catboost, explainable_boosting, for_catboost
from real_tables import Split, beside_peers, splits, warm_up

SMALL_ROWS, EXPLAINED_ROWS = 3000, 10_000
CHECKED_ROWS, PATHS = 8, 8000


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    started = time.process_time()
    return work(), time.process_time() - started


def glass_box(split: Split, has_peer: bool) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    warm_up()
    model, seconds = timed(lambda: split.fitted(max_interaction=2))
    found = {"name": split.name, "task": split.task, "split": split.number}
    found |= {"ours": split.error(model), "seconds": seconds}
    if has_peer and len(split.X) + len(split.X_test) < SMALL_ROWS:
        if split.task == "classification":  # it makes text of any other labels
            split = split._replace(y=split.y.astype(str), y_test=split.y_test.astype(str))
        peer, seconds = timed(lambda: explainable_boosting(split).fit(split.X, split.y))
        found |= {"interpret": split.error(peer), "interpret_seconds": seconds}
    return found


def as_array(explained: Any) -> Any:
    """With the shape (rows, columns, scores)."""
    return np.dstack([*explained.values()] if isinstance(explained, dict) else [explained])


def by_sampling(scores: Callable[[Any], Any], X: pd.DataFrame, row: pd.DataFrame) -> Any:
    """A row's Shapley values from the model's outputs alone, along random paths and back."""
    rng, width = np.random.default_rng(0), X.shape[1]
    turns = rng.random((PATHS, width)).argsort()
    turns = np.vstack([turns, width - 1 - turns])
    starts = (np.resize(rng.permutation(len(X)), PATHS) for _ in X)
    starts = np.tile([rng.permutation(each) for each in starts], 2)
    both, values = pd.concat([X, row], ignore_index=True), []
    for step in range(width + 1):
        places = np.where(step > turns.T, len(X), starts)
        mixed = {name: both[name].array[own] for name, own in zip(X, places, strict=True)}
        values.append(np.reshape(scores(pd.DataFrame(mixed)), (len(turns), -1)))
    return np.diff(values, axis=0)[turns.T, np.arange(len(turns))].mean(axis=1)


def explaining(split: Split) -> dict[str, Any]:
    from catboost import Pool

    warnings.simplefilter("ignore")
    warm_up()
    split.fitted(max_iter=2).explain(split.X[:1])  # which loads its kernels
    model, peer = split.fitted(), catboost(split).fit(for_catboost(split.X), split.y)
    rows = split.X_test.sample(EXPLAINED_ROWS, replace=True, random_state=0)
    pool = Pool(for_catboost(rows), cat_features=peer.get_cat_feature_indices())
    ours, seconds = timed(lambda: model.explain(rows))
    _, theirs = timed(lambda: peer.get_feature_importance(pool, "ShapValues", thread_count=1))
    ours, scores = as_array(ours), getattr(model, "decision_function", model.predict)
    truths = [by_sampling(scores, split.X, rows[at : at + 1]) for at in range(CHECKED_ROWS)]
    error = np.abs(ours[:CHECKED_ROWS, :-1] - truths).max() / (ours.sum(axis=1).std() + 1e-9)
    sizes = np.abs(as_array(model.explain(split.X))[:, :-1]).mean(axis=(0, 2))
    found = {"name": split.name, "seconds": seconds, "time / catboost's": seconds / theirs}
    found["largest error / deviation"] = error
    found["importances' error"] = abs(sizes / (sizes.sum() or 1) - model.feature_importances_).max()
    return found


def memory(split: Split) -> None:
    model = split.fitted()
    model.explain(split.X)
    for count in (100_000, 1_000_000):
        rows = split.X.sample(count, replace=True, random_state=0)
        tracemalloc.start()
        size = as_array(model.explain(rows[:1])).size * 8 * count
        model.explain(rows)
        beyond = tracemalloc.get_traced_memory()[1] - size
        tracemalloc.stop()
        print(f"{split.name}, {count:,} rows: {size / 1e6:.0f} MB, and {beyond / 1e6:.0f} MB more")


def show_glass_boxes(runs: list[dict[str, Any]]) -> None:
    table = beside_peers(runs)
    ratios = pd.DataFrame({"error / catboost's": table["ours"] / table["catboost"]})
    if "interpret" in table:
        ratios["error / interpret's"] = table["ours"] / table["interpret"]
        ratios["interpret / catboost"] = table["interpret"] / table["catboost"]
        ratios["interpret's time / ours"] = table["interpret_seconds"] / table["seconds"]
    print(ratios.join(table["seconds"]).round(3).to_string(), end="\n\n")
    logs = np.log(ratios)
    means = np.exp(pd.concat([logs.groupby("task").mean(), logs.mean().to_frame("all").T]))
    print("Geometric means:", means.round(3).to_string(), sep="\n")
    print("Medians:", ratios.median().round(3).to_string(), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*")
    parts = ["glass", "interpret", "explain", "memory"]
    parser.add_argument("--part", nargs="+", choices=parts, default=parts)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()

    chosen, run = [*splits(options.names, ["regression", "classification"])], Parallel(options.jobs)
    if {"glass", "interpret"} & {*options.part}:
        show_glass_boxes(run(delayed(glass_box)(x, "interpret" in options.part) for x in chosen))
    if "explain" in options.part:
        table = pd.DataFrame(run(delayed(explaining)(x) for x in chosen if not x.number))
        table = table.set_index("name")
        print(pd.concat([table, table.agg(["median", "max"])]).round(3).to_string())
    if "memory" in options.part:
        memory(max(chosen, key=lambda split: split.X.size))


if __name__ == "__main__":
    main()
