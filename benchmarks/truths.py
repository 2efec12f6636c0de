"""Made tables with a simple truth, in random units and beside idle columns.

A fit holds if its squared distance from the truth on fresh rows is at most 0.02 + 8k/n of the
noise's variance, for k true constants and n rows. Least squares on the true form gives about k/n.
Under `max_length`, pure noise must give a constant.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import deap_gsgp as gs

FRESH = 2000
# From standard normal columns, to which it may add, and the count of training rows: the mean in
# standard deviations of the noise, and its number of constants.
Family = Callable[[pd.DataFrame, int, np.random.Generator], tuple[Any, int]]


def _product(X: pd.DataFrame, n: int, rng: np.random.Generator) -> tuple[Any, int]:
    return X.x0 + rng.uniform(1, 4) * X.x1 * X.x2, 3


def _factorial(X: pd.DataFrame, n: int, rng: np.random.Generator) -> tuple[Any, int]:
    X.iloc[:, :3] = np.sign(X.iloc[:, :3])
    return _product(X, n, rng)


def _rare_flag(X: pd.DataFrame, n: int, rng: np.random.Generator) -> tuple[Any, int]:
    X["flag"] = X.index % (n // max(4, n // 80)) == 0
    return X.x0 + 10 ** rng.uniform(1, 3) * X.flag, 3


def _labels(X: pd.DataFrame, n: int, rng: np.random.Generator) -> tuple[Any, int]:
    codes = rng.choice(5, len(X), p=[0.35, 0.25, 0.2, 0.1, 0.1])
    X["kind"] = np.array(list("abcde"))[codes]
    return X.x0 + rng.normal(0, 3, 5)[codes], 6


def _slope_by_label(X: pd.DataFrame, n: int, rng: np.random.Generator) -> tuple[Any, int]:
    X["kind"] = rng.choice(["on", "off"], len(X))
    return X.x0 * (6 * (X.kind == "on") - 3), 3


def _years(X: pd.DataFrame, n: int, rng: np.random.Generator) -> tuple[Any, int]:
    share = rng.uniform(0, 1, len(X))
    share[n:] *= 1.1
    X["year"] = 1950 + 60 * share
    return 10 ** rng.uniform(1, 2) * share * (1 + share), 3


FAMILIES: dict[str, Family] = {
    "noise": lambda X, n, rng: (0 * X.x0, 1),
    "line": lambda X, n, rng: (X.x0 - 0.7 * X.x1 + 0.5 * X.x2, 4),
    "product": _product,
    "factorial": _factorial,
    "rare_flag": _rare_flag,
    "hinge": lambda X, n, rng: (4 * (X.x0 - rng.uniform(-0.5, 0.5)).clip(0) + X.x1, 4),
    "labels": _labels,
    "slope_by_label": _slope_by_label,
    "years": _years,
    "wild_targets": lambda X, n, rng: (3 * (X.x0 - 0.7 * X.x1 + 0.5 * X.x2), 6),
}


def trial(family: str, n: int, repeat: int, seed: int, **settings: Any) -> tuple[Any, bool]:
    """The fitted model, and whether it holds."""
    rng = np.random.default_rng([seed, sum(family.encode()), n, repeat])
    X = pd.DataFrame(rng.normal(size=(n + FRESH, rng.choice([3, 6, 15])))).add_prefix("x")
    units = 10 ** rng.uniform(-3, 3, X.shape[1])
    mean, constants = FAMILIES[family](X, n, rng)
    mean = np.array(mean, float)
    X.iloc[:, : len(units)] *= units
    scale, level = 10 ** rng.uniform(-3, 4), rng.choice([0, 50])
    y = scale * (level + mean[:n] + rng.normal(size=n))
    if family == "wild_targets":
        y[::20], settings["loss"] = scale * 10 ** rng.uniform(3, 6), "absolute_error"
    model = gs.SemanticRegressor(random_state=0, n_jobs=1, **settings).fit(X[:n], y)
    if family == "noise" and "max_length" in settings and model.sympy().free_symbols:
        return model, False
    distance = np.mean((model.predict(X[n:]) / scale - level - mean[n:]) ** 2)
    return model, bool(distance <= 0.02 + 8 * constants / n)
