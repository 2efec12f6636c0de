"""Repeat the experiments of "Unsure When to Stop? Ask Your Semantic Neighbors" (GECCO 2017).

Prints our medians beside the published ones, and writes tables and figures to the --out folder.
An interrupted study goes on where it was. See docs/paper-study.md.
"""

import argparse
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.dummy import DummyRegressor

import deap_gsgp as gs

PUBLISHED = Path(__file__).parent.parent / "benchmarks" / "reference" / "paper_tables.csv"
ALGORITHMS = {"SSHC": gs.SSHCRegressor, "SLM": gs.SLMRegressor}
VARIANTS = [("FS", "EDV"), ("FS", "TIE"), ("OS", "EDV")]  # a fixed or an optimal step
FIXED_STEP = {"bioavailability": 1, "ppb": 1, "ld50": 100}
MEASURES = ["test_rmse", "iterations", "train_rmse", "nodes", "neurons", "seconds"]
TOLERANCE = 1.5  # in published standard deviations
# How far the figures follow a run whose stopping is off.
GENERATIONS = {("SSHC", "FS"): 600, ("SSHC", "OS"): 60, ("SLM", "FS"): 150, ("SLM", "OS"): 60}
BLUE, ORANGE = "#1f6fb2", "#d9730d"


def splits(runs):
    def seventy_thirty(name, X, y):
        orders = (np.random.default_rng(seed).permutation(len(y)) for seed in range(runs))
        return [np.split(order, [round(0.7 * len(y))]) for order in orders]

    return seventy_thirty


def climber(dataset, algorithm, step, **settings):
    step = FIXED_STEP[dataset] if step == "FS" else "optimal"
    return ALGORITHMS[algorithm](step=step, sample_size=100, standardize=False, **settings)


def rmse(y, predicted):
    return np.sqrt(np.mean((y - predicted) ** 2))


def outcome(run):
    model = run.estimator
    columns = {"test_rmse": rmse(run.y_test, model.predict(run.X_test))}
    if isinstance(model, DummyRegressor):
        return columns | {"train_rmse": rmse(run.y_train, model.predict(run.X_train))}
    errors = model.history_["error"]
    size = {"nodes": model.model_.size}
    if isinstance(model, gs.SLMRegressor):
        size = {"neurons": 1 + (errors.diff() < 0).sum()}  # one for each move, and the first
    return columns | size | {"train_rmse": errors.iloc[-1], "iterations": model.n_iter_}


def path(run):
    history, stages = run.estimator.history_, run.estimator.staged_predict(run.X_test)
    curves = {name: history[name] for name in ("gen", "tie", "edv")}
    return curves | {"train": history["error"], "test": [rmse(run.y_test, s) for s in stages]}


def run_variants(datasets, runs, thresholds, **options):
    def estimators(dataset, X, y):
        return {"mean": DummyRegressor()} | {
            f"{algorithm} {step} {rule} {threshold}": climber(
                dataset, algorithm, step, stop=rule.lower(), threshold=threshold, max_iter=10_000
            )
            for threshold, algorithm, (step, rule) in product(thresholds, ALGORITHMS, VARIANTS)
        }

    results = gs.run_experiment(datasets, estimators, splits(runs), measures=outcome, **options)
    return results.rename(columns={"fit_seconds": "seconds"})


def run_without_stopping(datasets, runs, **options):
    """The median of each curve, by data set, estimator and generation."""

    def estimators(dataset, X, y):
        return {
            f"{algorithm} {step}": climber(dataset, algorithm, step, stop=None, max_iter=count)
            for (algorithm, step), count in GENERATIONS.items()
        }

    results = gs.run_experiment(datasets, estimators, splits(runs), measures=path, **options)
    curves = ["gen", "tie", "edv", "train", "test"]
    points = results.explode(curves).astype(dict.fromkeys(curves, float))
    return points.groupby(["dataset", "estimator", "gen"])[curves[1:]].median()


def beside_the_paper(results):
    """A row for each data set, estimator and measure; `off` is in published SDs."""
    ours = gs.summarize_experiment(results, MEASURES).stack(level=0, future_stack=True)
    ours = ours.rename_axis(["dataset", "estimator", "measure"]).query("count > 0")
    paper = pd.read_csv(PUBLISHED, dtype={"threshold": str})
    paper["estimator"] = paper[["algorithm", "step", "criterion", "threshold"]].agg(
        " ".join, axis=1
    )
    paper = paper.set_index(ours.index.names)[["median", "sd"]].add_prefix("published_")
    table = ours.join(paper)
    table["off"] = (table["median"] - table["published_median"]) / table["published_sd"]
    return table.reset_index()


def significance(results, thresholds):
    """Mann-Whitney tests. Bonferroni's correction counts the pairs of a family on a data set."""
    labels = results["estimator"]
    families = {f"threshold {t}": labels.str.endswith((f" {t}", "mean")) for t in thresholds}
    if len(thresholds) > 1:
        variants = [" ".join([name, *variant]) for name, variant in product(ALGORITHMS, VARIANTS)]
        families |= {variant: labels.str.startswith(variant) for variant in variants}
    return pd.concat(
        gs.compare_estimators(results[members], measure).assign(family=family, measure=measure)
        for (family, members), measure in product(families.items(), ["test_rmse", "iterations"])
    )


def print_report(table, tests):
    text = table["median"].map("{:.5g}".format)
    text += table["published_median"].map(lambda x: "" if np.isnan(x) else f" ({x:g})")
    wide = table.assign(text=text).pivot_table(
        "text", ["dataset", "estimator"], "measure", "first", fill_value="", sort=False
    )
    print("Medians, with the published ones in brackets:", wide[MEASURES].to_string(), sep="\n")
    shown = tests.query("significant and family == 'threshold 0.25' and measure == 'test_rmse'")
    print("\nSignificant differences in test RMSE (Mann-Whitney U, Bonferroni, α = 0.05):")
    columns = ["dataset", "first", "first_median", "second", "second_median", "p_bonferroni"]
    print(shown[columns].to_string(index=False, float_format="%.4g") if len(shown) else "none")


def print_verdict(table):
    cells = table[table["estimator"].str.endswith(" 0.25")].dropna(subset="published_median")
    print(f"\nAt threshold 0.25, within {TOLERANCE} published SDs:")
    for title, measures in [("SLM medians", MEASURES[:3]), ("SSHC sizes", ["nodes"])]:
        checked = cells[cells["measure"].isin(measures)]
        distance = checked["off"].abs()
        within = distance <= TOLERANCE
        print(f"  {within.sum()} of {len(checked)} {title}; the furthest is {distance.max():.2f}")
        for cell in checked[~within].itertuples():
            print(f"    missed: {cell.dataset} {cell.estimator} {cell.measure}, {cell.off:+.2f}")


def draw_shares(ax, curve, stops):
    for rule, color in [("tie", BLUE), ("edv", ORANGE)]:
        ax.plot(curve[rule], color=color, linewidth=1.2, label=rule.upper())
        ax.plot(
            1 - curve[rule], color=color, linewidth=0.8, alpha=0.35, label=f"1 − {rule.upper()}"
        )
    ax.axhline(0.25, color="black", linestyle=":", linewidth=1, label="threshold")
    ax.set(ylim=(-0.03, 1.03), ylabel="share of neighbours")


def draw_errors(ax, curve, stops):
    ax.plot(curve["train"], color="grey", label="training")
    ax.plot(curve["test"], color="black", label="test")
    for rule, color in [("TIE", BLUE), ("EDV", ORANGE)]:
        if rule in stops:
            ax.axvline(stops[rule], color=color, linestyle="--", label=f"median {rule} stop")
    ax.axhline(stops["baseline"], color="green", linestyle=":", label="mean predictor, test")
    ax.set(ylabel="RMSE")


def save_figure(file, draw, curves, results):
    from matplotlib.figure import Figure

    medians = results.groupby(["dataset", "estimator"])[["iterations", "test_rmse"]].median()
    datasets = results["dataset"].unique()
    figure = Figure(figsize=(max(3.7 * len(datasets), 8), 10), layout="constrained")
    axes = figure.subplots(len(GENERATIONS), len(datasets), squeeze=False)
    for ax, ((algorithm, step), name) in zip(
        axes.flat, product(GENERATIONS, datasets), strict=True
    ):
        stops = {
            rule: medians.loc[(name, f"{algorithm} {step} {rule} 0.25"), "iterations"]
            for kind, rule in VARIANTS
            if kind == step
        }
        stops["baseline"] = medians.loc[(name, "mean"), "test_rmse"]
        draw(ax, curves.loc[name, f"{algorithm} {step}"], stops)
        ax.set(title=f"{algorithm} {step}, {name}", xlabel="generation")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    figure.savefig(file, dpi=90)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("results/paper-study"))
    parser.add_argument("--quick", action="store_true", help="threshold 0.25 only, and no figures")
    parser.add_argument("--datasets", nargs="+", choices=FIXED_STEP, default=list(FIXED_STEP))
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--jobs", type=int, default=-1, help="runs at a time (default: all cores)")
    args = parser.parse_args(arguments)
    started = time.perf_counter()
    thresholds = [0.25] if args.quick else [0.15, 0.25, 0.35]
    options = {"store": args.out / "store", "n_jobs": args.jobs}

    results = run_variants(args.datasets, args.runs, thresholds, **options)
    table, tests = beside_the_paper(results), significance(results, thresholds)
    for name, frame in [("runs", results), ("summary", table), ("tests", tests)]:
        frame.to_csv(args.out / f"{name}.csv", index=False)
    print_report(table, tests)
    print_verdict(table)
    if not args.quick:
        curves = run_without_stopping(args.datasets, args.runs, **options)
        curves.to_csv(args.out / "curves.csv")
        save_figure(args.out / "paper-shares.png", draw_shares, curves, results)
        save_figure(args.out / "paper-errors.png", draw_errors, curves, results)
    climbs = results[results["estimator"] != "mean"]
    print(
        f"\nWall time {time.perf_counter() - started:.1f} s. The {len(climbs)} stopped climbs took "
        f"{climbs['run_cpu_seconds'].sum():.1f} s of CPU. The results are in {args.out}."
    )


if __name__ == "__main__":
    main()
