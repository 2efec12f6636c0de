"""Test R² of the untuned `SemanticRegressor` on 40 regression sets, beside five peers' scores.

    python benchmarks/accuracy.py [--store FOLDER] [--jobs N] [NAME ...]

A set's score is its median over three splits, and a group's is the mean of its sets' scores, with
negative ones counted as 0. The peers' scores were recorded on the same splits.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import sympy
from sklearn.model_selection import train_test_split

import deap_gsgp as gs

PEER_SCORES = Path(__file__).parent / "reference" / "peer_scores.csv"
MOST_TRAINING_ROWS = 10_000
LIMIT = 100


def splits(name: str, X: Any, y: Any, count: int = 3) -> list[tuple[Any, Any]]:
    parts = (
        train_test_split(np.arange(len(y)), test_size=0.25, random_state=split)
        for split in range(count)
    )
    return [(train[:MOST_TRAINING_ROWS], test) for train, test in parts]


def within_limit(run: Any) -> dict[str, float]:
    short = run.estimator.at_complexity(LIMIT)
    complexity = sum(1 for _ in sympy.preorder_traversal(short.sympy()))
    return {"short": short.score(run.X_test, run.y_test), "complexity": complexity}


def group_means(scores: pd.DataFrame) -> pd.DataFrame:
    """`scores` has a row for each set."""
    groups = np.where(scores.index.str.contains("_fri_"), "Friedman", "assorted")
    return scores.clip(lower=0).groupby(groups).mean().T


def report(results: pd.DataFrame) -> None:
    ours = results.groupby("dataset")[["score", "short"]].median()
    ours.columns = ["default", f"within {LIMIT}"]
    peers = pd.read_csv(PEER_SCORES).drop(columns="split").groupby("dataset").median()
    table = ours.join(peers)
    seconds = results.groupby("dataset")["fit_cpu_seconds"].median()
    print(table.assign(seconds=seconds).round(3).to_string(), end="\n\n")
    wins = table[peers.columns].lt(table["default"], axis=0).sum()
    print(group_means(table).assign(**{"default wins": wins}).round(4).to_string(), end="\n\n")
    print(f"Furthest below ridge: {(table['ridge'] - table['default']).max():.3f}")
    print(f"Worst single fit: {results['score'].min():.3f}")
    print(f"Largest formula within {LIMIT}: {results['complexity'].max():.0f}")
    print(f"Median fit: {results['fit_cpu_seconds'].median():.2f} s of CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=gs.list_datasets("regression"))
    parser.add_argument("--store", help="a folder that keeps finished runs")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    results = gs.run_experiment(
        options.names,
        {"default": gs.SemanticRegressor()},
        splits,
        measures=["score", within_limit],
        store=options.store,
        n_jobs=options.jobs,
    )
    report(results)


if __name__ == "__main__":
    main()
