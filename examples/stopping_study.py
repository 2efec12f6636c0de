"""Does semantic stopping work? Two climbers and a population, on 40 regression sets.

A rule's score is the test RMSE where it stops, over the lowest on the run's whole path. Tables and
a figure go to the --out folder, and an interrupted study goes on where it was. See
docs/stopping-study.md.
"""

import argparse
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import friedmanchisquare, wilcoxon
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import train_test_split

import deap_gsgp as gs

METHODS = {"SSHC": gs.SSHCRegressor, "SLM": gs.SLMRegressor, "population": gs.GSGPRegressor}
RULES = {"TIE": gs.TIE(), "EDV": gs.EDV(), "signal": gs.SignalRatio()}  # add your own here
NAMES = ["never", *RULES, "validation"]
MOST_ROWS, VALIDATION_SHARE = 10_000, 0.2


class Watched(BaseEstimator):
    """A run that never stops, and where each rule would have ended it: no rule changes the path.

    A second run holds some rows back, and ends where its error on those was lowest.
    """

    def __init__(self, method, random_state=None):
        self.method, self.random_state = method, random_state

    def fit(self, X, y):
        self.stops_ = {}

        def watch(neighborhood):
            for name, rule in RULES.items():
                if name not in self.stops_ and rule(neighborhood):
                    self.stops_[name] = neighborhood.gen

        method = clone(self.method).set_params(random_state=self.random_state)
        self.whole_ = clone(method).fit(X, y, callback=watch)
        X, X_held, y, y_held = train_test_split(X, y, test_size=VALIDATION_SHARE, random_state=0)
        self.partial_ = method.fit(X, y)
        self.stops_["validation"] = int(errors(self.partial_, X_held, y_held).argmin())
        return self


def errors(model, X, y):
    return np.array([np.sqrt(np.mean((y - stage) ** 2)) for stage in model.staged_predict(X)])


def outcome(run):
    watched, test = run.estimator, (run.X_test, run.y_test)
    path, held = errors(watched.whole_, *test), errors(watched.partial_, *test)
    stops = [watched.stops_.get(name, len(path) - 1) for name in NAMES]
    reached = [*path[stops[:-1]], held[stops[-1]]]
    return {"rule": NAMES, "generation": stops, "ratio": np.divide(reached, path.min())}


def splits(count):
    def three_quarters(name, X, y):
        rows = np.arange(len(y))
        parts = (train_test_split(rows, test_size=0.25, random_state=k) for k in range(count))
        return [(train[:MOST_ROWS], test[:MOST_ROWS]) for train, test in parts]

    return three_quarters


def by_set(runs):
    """Each set's median over its splits, by method and rule."""
    points = runs.explode(["rule", "generation", "ratio"]).rename(columns={"estimator": "method"})
    points = points.astype({"generation": float, "ratio": float})
    keys = ["method", "rule", "dataset"]
    return points.groupby(keys, sort=False)[["ratio", "generation"]].median()


def summary(sets):
    ranks = sets["ratio"].groupby(["method", "dataset"]).rank()
    return (
        sets.assign(rank=ranks)
        .groupby(["method", "rule"], sort=False)
        .agg(
            median=("ratio", "median"),
            mean=("ratio", "mean"),
            worst=("ratio", "max"),
            rank=("rank", "mean"),
            generation=("generation", "median"),
        )
    )


def rank_tests(sets):
    """Friedman's test of all the rules, and Wilcoxon's signed-rank test of each pair."""
    pairs = list(combinations(NAMES, 2))
    for method in sets.index.unique("method"):
        ratios = sets["ratio"].xs(method, level="method").unstack("rule")
        overall = friedmanchisquare(*ratios.to_numpy().T).pvalue
        for first, second in pairs:
            gaps = np.log(ratios[first] / ratios[second])
            yield {"method": method, "p_friedman": overall, "first": first, "second": second} | {
                "first_wins": (gaps < 0).sum(),
                "second_wins": (gaps > 0).sum(),
                "p_bonferroni": min(len(pairs) * wilcoxon(gaps).pvalue, 1) if gaps.any() else 1.0,
            }


def save_figure(file, sets):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 3.8), layout="constrained")
    for ax, method in zip(figure.subplots(1, len(METHODS), sharey=True), METHODS, strict=True):
        for name, ratios in sets["ratio"].xs(method, level="method").groupby("rule", sort=False):
            ax.ecdf(ratios, label=name, linewidth=1.6)
        ax.axhline(0.5, color="grey", linestyle=":", linewidth=0.8)
        ax.set(title=method, xlim=(0.98, 1.4), xlabel="test RMSE over the path's best")
    figure.axes[0].set(ylabel="share of the sets at or below")
    figure.axes[-1].legend(loc="lower right")
    figure.savefig(file, dpi=90)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("results/stopping-study"))
    parser.add_argument("--datasets", nargs="+", default=gs.list_datasets("regression"))
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--generations", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=-1, help="runs at a time (default: all cores)")
    args = parser.parse_args(arguments)
    endless = {"stop": None, "max_iter": args.generations}
    methods = {name: Watched(kind(**endless)) for name, kind in METHODS.items()}
    options = {"measures": outcome, "store": args.out / "store", "n_jobs": args.jobs}

    sets = by_set(gs.run_experiment(args.datasets, methods, splits(args.splits), **options))
    table, tests = summary(sets), pd.DataFrame(rank_tests(sets))
    sets.to_csv(args.out / "sets.csv")
    table.to_csv(args.out / "summary.csv")
    tests.to_csv(args.out / "tests.csv", index=False)
    save_figure(args.out / "stopping.png", sets)
    print(table.round(3).to_string(), end="\n\n")
    print(tests.to_string(index=False, float_format="%.2g"))
    print(f"\nThe results are in {args.out}.")


if __name__ == "__main__":
    main()
