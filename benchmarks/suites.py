"""Every suite that judges the default search, case by case, with the CPU seconds of each fit.

    python benchmarks/suites.py [--seeds N ...] [--jobs N] [--out FILE] [--beside FILE] [SUITE ...]

A suite's figure is the share of its cases that hold, or the geometric mean of its errors over a
peer's. A seed changes the search's draws, and the rows too where they are made. `--out` keeps the
cases' results, and `--beside` compares with those of an earlier run. Data is read from the folder
that DEAP_GSGP_DATA names.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any

import curves
import forecasts
import laws
import numpy as np
import pandas as pd
import truths
from accuracy import PEER_SCORES
from accuracy import splits as pmlb_splits
from joblib import Parallel, delayed
from real_tables import REFERENCE, Split, fit_clock, splits, warm_up
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split

import deap_gsgp as gs

# From a seed, the fitted model and either whether it holds or its error over a peer's.
Case = Callable[[int], tuple[Any, Any]]
Cases = Iterator[tuple[str, Case]]
PEERS = {"tables": "table_peers.csv", "groups": "group_peers.csv"}


def _tables(task: str, folder: str = "tables", **settings: Any) -> Cases:
    """Over CatBoost's error, or for counts a Poisson regression's; of groups, the best peer's."""
    peers = pd.read_csv(REFERENCE / PEERS[folder], index_col=["name", "split"])

    def case(split: Split, seed: int) -> tuple[Any, float]:
        model = split.fitted(random_state=split.number + 3 * seed, **settings)
        peer = "linear" if split.task == "count" else "catboost"
        if folder == "groups":
            peer = peers.loc[split.name, ["linear", "xgboost", "catboost"]].mean().idxmin()
        return model, split.error(model) / peers.loc[(split.name, split.number), peer]

    return ((f"{x.name} {x.number}", partial(case, x)) for x in splits((), task.split(), folder))


def _further_splits() -> Cases:
    """Over the mean's RMSE, at a length of 25."""

    def case(split: Split, seed: int) -> tuple[Any, float]:
        model = split.fitted(random_state=split.number + 11 * seed, max_length=25)
        return model, split.error(model) / np.sqrt(np.mean((split.y_test - split.y.mean()) ** 2))

    further = splits((), ["regression"], further=8)
    return ((f"{x.name} {x.number}", partial(case, x)) for x in further)


def _few_rows() -> Cases:
    """Over a constant's error, trained on a few rows of each table."""

    def case(split: Split, count: int, seed: int) -> tuple[Any, float]:
        rows = np.random.default_rng([seed, split.number]).permutation(len(split.y))[:count]
        split = split._replace(X=split.X.iloc[rows], y=split.y[rows])
        constant = DummyRegressor()
        if split.task == "classification":
            constant, is_seen = DummyClassifier(), np.isin(split.y_test, split.y)
            split = split._replace(X_test=split.X_test[is_seen], y_test=split.y_test[is_seen])
        model = split.fitted(random_state=seed)
        return model, split.error(model) / split.error(constant.fit(split.X, split.y))

    pairs = product(splits((), ["regression", "classification"]), (50, 130))
    return ((f"{x.name} {x.number} {count}", partial(case, x, count)) for x, count in pairs)


def _pmlb() -> Cases:
    """The root of 1 - R², over CatBoost's, on the first split of each regression set."""
    peers = pd.read_csv(PEER_SCORES, index_col=["dataset", "split"])["catboost"]

    def case(name: str, seed: int) -> tuple[Any, float]:
        X, y = gs.load_dataset(name)
        [(train, test)] = pmlb_splits(name, X, y, 1)
        model = gs.SemanticRegressor(random_state=seed, n_jobs=1).fit(X[train], y[train])
        return model, ((1 - model.score(X[test], y[test])) / (1 - peers[name, 0])) ** 0.5

    return ((name, partial(case, name)) for name in gs.list_datasets("regression"))


def _pmlb_classes(names: str) -> Cases:
    """Over the log loss of the classes' shares, trained on at most 16,000 rows."""

    def case(name: str, seed: int) -> tuple[Any, float]:
        X, y = gs.load_dataset(name)
        size = min(16_000, 3 * len(y) // 4)
        X, X_test, y, y_test = train_test_split(X, y, train_size=size, stratify=y, random_state=0)
        model = gs.SemanticClassifier(random_state=seed, n_jobs=1).fit(X, y)
        shares = DummyClassifier().fit(X, y)
        own, constant = (log_loss(y_test, each.predict_proba(X_test)) for each in (model, shares))
        return model, own / constant

    return ((name, partial(case, name)) for name in names.split())


def _grids() -> Cases:
    """Whether it gives back a noiseless table of few levels, drawn with repeats."""

    def case(levels: tuple[int, ...], count: int, seed: int) -> tuple[Any, bool]:
        rng = np.random.default_rng([seed, count, *levels])
        table, X = rng.normal(size=levels), rng.integers(levels, size=(count, len(levels)))
        y = table[tuple(X.T)]
        model = gs.SemanticRegressor(random_state=seed, n_jobs=1).fit(X, y)
        return model, bool(model.score(X, y) > 0.95)

    shapes = product([(4,), (9,), (2, 2), (3, 4), (5, 5), (2, 2, 2), (2, 3, 4)], (300, 1000))
    return ((str(shape), partial(case, *shape)) for shape in shapes)


def _wide() -> Cases:
    """Over the mean's RMSE, on the paper's tables of hundreds of columns."""

    def case(name: str, split: int, seed: int) -> tuple[Any, float]:
        X, y = gs.load_dataset(name)
        train, test = np.split(np.random.default_rng(split).permutation(len(y)), [7 * len(y) // 10])
        model = gs.SemanticRegressor(random_state=seed, n_jobs=1).fit(X[train], y[train])
        error = root_mean_squared_error(y[test], model.predict(X[test]))
        return model, error / np.sqrt(np.mean((y[test] - y[train].mean()) ** 2))

    pairs = product(gs.list_datasets("paper"), range(4))
    return ((f"{name} {split}", partial(case, name, split)) for name, split in pairs)


def _forecasts(**settings: Any) -> Cases:
    """Over the best peer's RMSE on the last rows of each series."""

    def case(name: str, seed: int) -> tuple[Any, float]:
        series = forecasts.read_series(name)
        model = series.fitted(random_state=seed, **settings)
        return model, series.over_best_peer(model)

    return ((name, partial(case, name)) for name in forecasts.INDEX.index)


def _truths(**settings: Any) -> Cases:
    for case in product(truths.FAMILIES, (60, 300, 2000), range(4)):
        yield " ".join(map(str, case)), partial(truths.trial, *case, **settings)


def _laws(noise: float, is_public: bool) -> Cases:
    for law in laws.known_laws():
        if is_public != (law.suite == "textbook"):
            yield f"{law.suite} {law.name}", partial(laws.trial, law, noise)


def _curves(fit: Any) -> Cases:
    return ((x.name, lambda seed, x=x: fit(x, seed)[:2]) for x in curves.curves())


SUITES: dict[str, Callable[[], Cases]] = {
    "regression": partial(_tables, "regression"),
    "classes": partial(_tables, "classification"),
    "counts": partial(_tables, "count"),
    "short-regression": partial(_tables, "regression", max_length=25),
    "short-classes": partial(_tables, "classification", max_length=25),
    "further-splits": _further_splits,
    "few-rows": _few_rows,
    "groups": partial(_tables, "regression classification", "groups"),
    "pmlb": _pmlb,
    "two-classes": partial(
        _pmlb_classes,
        "heart_statlog hepatitis horse_colic house_votes_84 hungarian hypothyroid ionosphere "
        "irish kr_vs_kp labor lupus magic",
    ),
    "many-classes": partial(_pmlb_classes, "iris lymphography led7 led24 krkopt letter"),
    "grids": _grids,
    "wide": _wide,
    "forecasts": _forecasts,
    "short-forecasts": partial(_forecasts, max_length=25),
    "truths": _truths,
    "short-truths": partial(_truths, max_length=15),
    "laws": partial(_laws, 0.0, True),
    "noisy-laws": partial(_laws, 0.01, True),
    "textbook": partial(_laws, 0.0, False),
    "noisy-textbook": partial(_laws, 0.01, False),
    "templates": partial(_curves, curves.with_template),
    "curves": partial(_curves, curves.free),
}


@cache
def cases(suite: str) -> dict[str, Case]:
    return dict(SUITES[suite]())


def run_case(suite: str, name: str, seed: int) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    warm_up()
    with fit_clock() as seconds:
        try:
            model, result = cases(suite)[name](seed)
        except (ValueError, ArithmeticError) as error:
            print(f"{suite}, {name}, seed {seed}: {error!r}", flush=True)
            model, result = None, False
    is_hit = isinstance(result, bool | np.bool_)
    return {
        "suite": suite,
        "case": name,
        "seed": seed,
        "holds" if is_hit else "error": float(result),
        "seconds": sum(seconds),
        "nodes": model.model_.size if model else 0,
    }


def figures(results: pd.DataFrame) -> pd.DataFrame:
    """For each suite and seed. Every table counts alike, however many splits it has."""
    runs = results.reindex(columns=["suite", "seed", "holds", "error", "seconds"])
    groups = runs.groupby(["suite", "seed"], sort=False)
    tables = runs.groupby(["suite", "seed", results["case"].str.split().str[0]])["error"].mean()
    errors = np.exp(np.log(tables).groupby(["suite", "seed"]).mean())
    figure = groups["holds"].mean().where(groups["error"].count() == 0, errors)
    return pd.DataFrame({"figure": figure, "seconds": groups["seconds"].sum()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suites", nargs="*", default=list(SUITES), help=", ".join(SUITES))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--out", type=Path)
    parser.add_argument("--beside", type=Path)
    options = parser.parse_args()

    runs = [(x, name, seed) for seed in options.seeds for x in options.suites for name in cases(x)]
    results = pd.DataFrame(Parallel(options.jobs)(delayed(run_case)(*run) for run in runs))
    if options.out:
        results.to_csv(options.out, index=False)
    table = figures(results)
    if options.beside:
        table = table.join(figures(pd.read_csv(options.beside)), rsuffix=" before")
    print(table.unstack(sort=False).round(3).to_string())


if __name__ == "__main__":
    # Workers find the suites in a module that they can import.
    from suites import main as imported

    imported()
