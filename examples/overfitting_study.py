"""Does more capacity overfit? Test quality against the number of trees or generations.

Writes a CSV and a plot for each metric to the --out folder. An interrupted study goes on where it
was. Needs the `xgboost` extra. See docs/overfitting-study.md.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import accuracy_score, log_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold
from xgboost import XGBClassifier
from xgboost.callback import TrainingCallback

import deap_gsgp as gs

COUNTS = [10, 20, 50, 100, 200, 1000, 1500, 2000, 3000, 4000, 10000, 30000]
METRICS = {"roc_auc": "ROC AUC", "accuracy": "accuracy", "log_loss": "log loss"}
RULES = [("SSHC", "EDV"), ("SSHC", "TIE"), ("SLM", "EDV"), ("SLM", "TIE"), ("Semantic", "own")]
MARKERS = {"EDV": "o", "TIE": "s", "own": "D"}


def quality(y, probability):
    return {
        "roc_auc": roc_auc_score(y, probability),
        "accuracy": accuracy_score(y, probability > 0.5),
        "log_loss": log_loss(y, probability),
    }


def counts_up_to(cap):
    return [count for count in COUNTS if count <= cap]


class Clock(TrainingCallback):
    """Notes the CPU time that XGBoost has used after each tree."""

    def before_training(self, model):
        self.start, self.seconds = time.process_time(), []
        return model

    def after_iteration(self, model, epoch, evals_log):
        self.seconds.append(time.process_time() - self.start)
        return False


def boosting_curve(run):
    points = []
    for count in counts_up_to(run.estimator.n_estimators):
        probability = run.estimator.predict_proba(run.X_test, iteration_range=(0, count))[:, 1]
        seconds = run.estimator.callbacks[0].seconds[count - 1]
        points.append({"count": count, "seconds": seconds, **quality(run.y_test, probability)})
    return {"curve": points}


class BatchedForest(ClassifierMixin, BaseEstimator):
    """A random forest that is grown while it is measured, so that its trees need not be kept."""

    def __init__(self, n_estimators=100, random_state=None):
        self.n_estimators = n_estimators
        self.random_state = random_state

    def fit(self, X, y):
        self.rows_ = X, y
        return self

    def grow(self, X):
        """Yield each count of trees, the CPU time of growing them and their vote on X."""
        random = np.random.RandomState(self.random_state)
        votes, grown, seconds = np.zeros(len(X)), 0, 0.0
        for count in counts_up_to(self.n_estimators):
            while batch := min(count - grown, 200):
                start = time.process_time()
                forest = RandomForestClassifier(batch, random_state=random).fit(*self.rows_)
                seconds += time.process_time() - start
                votes += batch * forest.predict_proba(X)[:, 1]
                grown += batch
            yield count, seconds, np.clip(votes / count, 0, 1)


def forest_curve(run):
    points = [
        {"count": count, "seconds": seconds, **quality(run.y_test, probability)}
        for count, seconds, probability in run.estimator.grow(run.X_test)
    ]
    return {"curve": points}


def boosting(cap):
    return XGBClassifier(
        n_estimators=cap, max_depth=5, learning_rate=0.001, n_jobs=1, callbacks=[Clock()]
    )


def staged_points(run, extra):
    stages = list(run.estimator.staged_predict_proba(run.X_test))
    points = [{"count": count} for count in counts_up_to(run.estimator.n_iter_)] + extra
    return [point | quality(run.y_test, stages[point["count"]][:, 1]) for point in points]


def climbing_curve(run):
    """The quality at each count, and in the generations where EDV and TIE would have fired."""
    history = run.estimator.history_
    stops = [
        {"count": gen, "rule": rule}
        for rule in ("EDV", "TIE")
        for gen in history["gen"][history[rule.lower()] < 0.25].head(1)
    ]
    return {"curve": staged_points(run, stops)}


def search_curve(run):
    """The default search ends each of its climbs separately, so its stop takes a second fit."""
    points = staged_points(run, [])
    stopped = clone(run.estimator).set_params(stop="tie").fit(run.X_train, run.y_train)
    if stopped.n_iter_ < stopped.max_iter:
        probability = stopped.predict_proba(run.X_test)[:, 1]
        points.append({"count": stopped.n_iter_, "rule": "own", **quality(run.y_test, probability)})
    return {"curve": points}


def unstopped(classifier):
    return lambda cap: classifier(stop=None, max_iter=cap)


# Each model's maker, its measure, and its cap on sets of under 1,000, under 10,000 and more rows.
MODELS = {
    "XGBoost": (boosting, boosting_curve, (30000, 30000, 30000)),
    "forest": (BatchedForest, forest_curve, (2000, 1000, 200)),
    "SSHC": (unstopped(gs.SSHCClassifier), climbing_curve, (1000, 200, 50)),
    "SLM": (unstopped(gs.SLMClassifier), climbing_curve, (1000, 200, 50)),
    "Semantic": (unstopped(gs.SemanticClassifier), search_curve, (50, 100, 20)),
}


def binary_datasets(names):
    datasets = {}
    for name in names:
        X, y = gs.load_dataset(name)
        classes, y = np.unique(y, return_inverse=True)
        if len(classes) == 2:
            datasets[name] = X, y
        else:
            print(f"Skipping {name}: it has {len(classes)} classes, and the study is of two.")
    return datasets


def run_model(model, datasets, max_count, **options):
    make, curve, caps = MODELS[model]

    def estimators(name, X, y):
        return {model: make(min(caps[np.digitize(len(y), [1000, 10000])], max_count))}

    print(model)
    return gs.run_experiment(datasets, estimators, StratifiedKFold(5), measures=curve, **options)


def points_of(runs):
    """A row for each point of each run's curve."""
    rows = runs.dropna(subset="curve").explode("curve", ignore_index=True)
    rows = rows.rename(columns={"estimator": "model"})
    points = pd.DataFrame(
        rows.pop("curve").tolist(), columns=["count", "rule", "seconds", *METRICS]
    )
    return rows.join(points)


def curve_table(points, datasets):
    """A row for each data set, model and count, over the folds."""
    points = points[points["rule"].isna()]
    cap = points.groupby(["dataset", "model"])["count"].transform("max")
    # Our fits are timed whole, so a count gets its share of that time.
    seconds = points["seconds"].fillna(points["fit_cpu_seconds"] * points["count"] / cap)
    points = points.assign(cap=cap, seconds=seconds)
    table = points.groupby(["dataset", "model", "cap", "count"], sort=False).agg(
        fit_seconds=("seconds", "mean"),
        **{f"{name}_mean": (name, "mean") for name in METRICS},
        **{f"{name}_sd": (name, "std") for name in METRICS},
    )
    shapes = pd.DataFrame({name: X.shape for name, (X, _) in datasets.items()}, ["rows", "inputs"])
    return table.reset_index().join(shapes.T, on="dataset")


def stop_table(points):
    """Where each rule ends a run. A fold in which it has not fired by the cap counts at the cap."""
    fold = ["dataset", "model", "split"]
    fired = points.dropna(subset="rule")
    last = points[points["rule"].isna()].groupby(fold).tail(1).drop(columns="rule")
    unfired = last.merge(pd.DataFrame(RULES, columns=["model", "rule"]))
    ends = pd.concat([fired.assign(fired=1), unfired.assign(fired=0)])
    groups = ends.drop_duplicates([*fold, "rule"]).groupby(["dataset", "model", "rule"])
    return groups.agg(
        folds_fired=("fired", "sum"),
        count=("count", "median"),
        **{f"{name}_mean": (name, "mean") for name in METRICS},
    ).reset_index()


def save_plot(file, metric, curves, stops):
    column, names = f"{metric}_mean", curves["dataset"].unique()
    colors = {model: f"C{place}" for place, model in enumerate(MODELS)}
    rows = -(-len(names) // 3)
    figure = Figure(figsize=(11, 0.8 + 2.6 * rows), layout="constrained")
    legend = {}
    for place, name in enumerate(names, start=1):
        ax = figure.add_subplot(rows, 3, place, title=name, xscale="log")
        for model, curve in curves[curves["dataset"] == name].groupby("model", sort=False):
            (legend[model],) = ax.plot("count", column, ".-", data=curve, color=colors[model])
        # With most folds still running at the cap, there is no median stop to mark.
        for _, stop in stops[(stops["dataset"] == name) & (stops["folds_fired"] >= 3)].iterrows():
            style = {"marker": MARKERS[stop["rule"]], "markersize": 9, "markeredgecolor": "black"}
            ax.plot(stop["count"], stop[column], color=colors[stop["model"]], **style)
        if metric == "log_loss":  # a few trees can give a class no vote, and a huge loss
            ax.set_ylim(max(ax.get_ylim()[0], 0), min(ax.get_ylim()[1], 1.2))
    for rule, marker in MARKERS.items():
        style = {"marker": marker, "markersize": 9, "markeredgecolor": "black"}
        legend[f"{rule} stop"] = Line2D([], [], color="white", **style)
    figure.legend(legend.values(), legend, loc="outside upper center", ncols=len(legend))
    figure.supxlabel("trees or generations")
    figure.supylabel(f"test {METRICS[metric]}, mean of 5 folds")
    figure.savefig(file, dpi=90)


def print_report(curves, stops):
    groups = curves.groupby(["dataset", "model"])["log_loss_mean"]
    lowest = curves.loc[groups.idxmin()].set_index(["dataset", "model"])
    report = lowest[["log_loss_mean", "count", "cap"]].set_axis(["lowest", "at", "cap"], axis=1)
    print("\nMean test log loss:")
    print(report.assign(at_cap=groups.last()).to_string(float_format="%.3f"))
    print("\nWhere the stopping rules end a run:")
    print(stops.to_string(index=False, float_format="%.3f"))


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("results/overfitting-study"))
    parser.add_argument("--datasets", nargs="+", default=gs.list_datasets("classification"))
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--max-count", type=int, choices=COUNTS, default=COUNTS[-1])
    parser.add_argument("--jobs", type=int, default=-1, help="runs at a time (default: all cores)")
    args = parser.parse_args(arguments)
    datasets = binary_datasets(args.datasets)
    options = {"store": args.out / "store", "n_jobs": args.jobs}

    runs = pd.concat(run_model(model, datasets, args.max_count, **options) for model in args.models)
    points = points_of(runs)
    curves, stops = curve_table(points, datasets), stop_table(points)
    curves.to_csv(args.out / "overfitting.csv", index=False)
    stops.to_csv(args.out / "stops.csv", index=False)
    for metric in METRICS:
        save_plot(args.out / f"overfitting-{metric.replace('_', '-')}.png", metric, curves, stops)
    print_report(curves, stops)
    minutes = runs.groupby("estimator", sort=False)["run_cpu_seconds"].sum() / 60
    print(f"\nThe runs took {minutes.sum():.1f} CPU-minutes: {minutes.round(1).to_dict()}.")
    print(f"The results are in {args.out}.")


if __name__ == "__main__":
    main()
