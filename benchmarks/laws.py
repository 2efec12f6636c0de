"""How many laws of three public suites `SemanticRegressor` recovers at its defaults.

    python benchmarks/laws.py [--noise 0 0.01] [--seed N] [--jobs N] [SUITE or NAME ...]

docs/laws.md has the protocol, and reference/README.md the suites' sources. Strogatz's equations
need their trajectories, `laws/strogatz/NAME.csv` in the folder that DEAP_GSGP_DATA names.
"""

import argparse
import os
import time
import warnings
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import sympy
from joblib import Parallel, delayed
from real_tables import warm_up
from scipy.optimize import least_squares

import deap_gsgp as gs
from deap_gsgp._export.compact import size

INDEX = Path(__file__).parent / "reference" / "laws.csv"
DRAWN, KEPT = 40_000, 2000


def column(spec: str, rng: np.random.Generator) -> np.ndarray:
    """`spec` is `kind:low:high`, after `-` for negative values or `+-` for random signs."""
    kind, *ends = spec.lstrip("+-").split(":")
    low, high = map(float, ends)
    if kind == "log":
        sizes = np.exp(rng.uniform(np.log(low), np.log(high), DRAWN))
    else:
        sizes = (rng.uniform if kind == "uniform" else rng.integers)(low, high, DRAWN).astype(float)
    if spec.startswith("+-"):
        return sizes * rng.choice([-1, 1], DRAWN)
    return -sizes if spec.startswith("-") else sizes


def computed(formula: sympy.Expr, X: np.ndarray, *others: sympy.Symbol) -> Any:
    """The formula on these rows, as a function of the other symbols."""
    function = sympy.lambdify([*sympy.symbols(f"x:{X.shape[1]}"), *others], formula)
    return lambda *values: function(*X.T, *values)


def table(law: Any, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, int]:
    """Rows, their exact targets, and how many of them are for training."""
    if is_trajectory := law.inputs == "file":
        path = Path(os.environ["DEAP_GSGP_DATA"], "laws", "strogatz", f"{law.name}.csv")
        X = rng.permutation(pd.read_csv(path)[["x", "y"]].to_numpy())
    else:
        X = np.column_stack([column(spec, rng) for spec in law.inputs.split()])
    y = computed(sympy.sympify(law.formula), X)()
    kept = np.flatnonzero(np.isfinite(y) & (is_trajectory | (np.abs(y) > 1e-300)))[:KEPT]
    return X[kept], y[kept], 300 if is_trajectory else 1000


def is_the_law(formula: sympy.Expr, X: np.ndarray, y: np.ndarray, scale: Any) -> bool:
    """Whether a factor on each of its floats, and on the whole, makes it exact. None may be 0."""
    factors = [sympy.Dummy()]

    def loosened(part: sympy.Expr) -> sympy.Expr:
        if part.is_Float:
            factors.append(sympy.Dummy())
            return part * factors[-1]
        return part.func(*map(loosened, part.args)) if part.args else part

    function = computed(factors[0] * loosened(formula), X, *factors)

    def misses(values: np.ndarray) -> np.ndarray:
        return np.nan_to_num((function(*values) - y) / scale, nan=1e6).clip(-1e6, 1e6)

    tolerances = dict.fromkeys(["xtol", "ftol", "gtol"], 1e-14)
    best = least_squares(misses, np.ones(len(factors)), max_nfev=200, **tolerances)
    return bool(np.quantile(np.abs(best.fun), 0.95) < 1e-7 and np.abs(best.x).min() > 1e-3)


def trial(law: Any, noise: float, seed: int) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    warm_up()
    X, y, count = table(law, rng := np.random.default_rng(seed))

    def scale(values: np.ndarray) -> Any:
        return values if law.suite == "srsd" else np.sqrt(np.mean(values**2))

    measured = y[:count] + noise * scale(y[:count]) * rng.normal(size=count)
    started = time.process_time()
    model = gs.SemanticRegressor(random_state=seed).fit(X[:count], measured)
    seconds, formula = time.process_time() - started, model.sympy()
    is_short = size(formula) <= 2 * size(sympy.sympify(law.formula)) + 4
    if not (is_found := is_short and is_the_law(formula, X[count:], y[count:], scale(y[count:]))):
        print(f"{law.name}, noise {noise:g}: {law.formula} came out as {model.text()[:80]}")
    return {"noise": noise, "suite": law.suite, "recovered": is_found, "seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="only these suites or laws")
    parser.add_argument("--noise", type=float, nargs="+", default=[0.0, 0.01])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()

    laws = pd.read_csv(INDEX)
    laws["suite"] = laws["suite"].str.split("-").str[0]
    if options.names:
        laws = laws[laws["suite"].isin(options.names) | laws["name"].isin(options.names)]
    if "DEAP_GSGP_DATA" not in os.environ:
        print("Strogatz's equations are left out: DEAP_GSGP_DATA is not set.")
        laws = laws[laws["inputs"] != "file"]
    rows = [SimpleNamespace(**row) for row in laws.to_dict("records")]
    runs = (delayed(trial)(law, noise, options.seed) for noise in options.noise for law in rows)
    groups = pd.DataFrame(Parallel(options.jobs)(runs)).groupby(["noise", "suite"])
    print(groups.agg({"recovered": ["sum", "size"], "seconds": ["median", "max"]}).round(2))


if __name__ == "__main__":
    main()
