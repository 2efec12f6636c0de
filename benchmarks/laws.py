"""How many laws of three public suites `SemanticRegressor` recovers at its defaults.

    python benchmarks/laws.py [--noise 0 0.01] [--seed N] [--jobs N] [SUITE or NAME ...]

docs/laws.md has the protocol, and reference/README.md the suites' sources. Strogatz's equations
need their trajectories, `laws/strogatz/NAME.csv` in the folder that DEAP_GSGP_DATA names.
"""

import argparse
import os
import warnings
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import sympy
from joblib import Parallel, delayed
from real_tables import fit_clock, warm_up
from scipy.optimize import least_squares

import deap_gsgp as gs

INDEX = Path(__file__).parent / "reference" / "laws.csv"
DRAWN, KEPT = 40_000, 2000
# A larger model is no law, and would keep sympy busy for longer than the fit took.
MOST_NODES = 600
# Their values span decades, so noise and errors are shares of each value.
RELATIVE = ("srsd",)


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


def trial(law: Any, noise: float, seed: int) -> tuple[Any, bool]:
    """The fitted model, and whether it is the law."""
    X, y, count = table(law, rng := np.random.default_rng(seed))

    def scale(values: np.ndarray) -> Any:
        return values if law.suite in RELATIVE else np.sqrt(np.mean(values**2))

    measured = y[:count] + noise * scale(y[:count]) * rng.normal(size=count)
    model = gs.SemanticRegressor(random_state=seed, n_jobs=1).fit(X[:count], measured)
    if model.model_.size > MOST_NODES:
        return model, False
    formula = model.sympy()
    is_short = size(formula) <= 2 * size(sympy.sympify(law.formula)) + 4
    return model, is_short and is_the_law(formula, X[count:], y[count:], scale(y[count:]))


def size(formula: sympy.Expr) -> int:
    return sum(1 for _ in sympy.preorder_traversal(formula))


def known_laws() -> list[Any]:
    laws = pd.read_csv(INDEX)
    laws["suite"] = laws["suite"].str.split("-").str[0]
    if "DEAP_GSGP_DATA" not in os.environ:
        print("Strogatz's equations are left out: DEAP_GSGP_DATA is not set.")
        laws = laws[laws["inputs"] != "file"]
    return [SimpleNamespace(**row) for row in laws.to_dict("records")]


def timed(law: Any, noise: float, seed: int) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    warm_up()
    with fit_clock() as seconds:
        model, is_found = trial(law, noise, seed)
    if not is_found:
        print(f"{law.name}, noise {noise:g}: {law.formula} came out as {model.text()[:80]}")
    return {"noise": noise, "suite": law.suite, "recovered": is_found, "seconds": sum(seconds)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="only these suites or laws")
    parser.add_argument("--noise", type=float, nargs="+", default=[0.0, 0.01])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()

    names = set(options.names)
    laws = [law for law in known_laws() if not names or names & {law.suite, law.name}]
    runs = (delayed(timed)(law, noise, options.seed) for noise in options.noise for law in laws)
    groups = pd.DataFrame(Parallel(options.jobs)(runs)).groupby(["noise", "suite"])
    print(groups.agg({"recovered": ["sum", "size"], "seconds": ["median", "max"]}).round(2))


if __name__ == "__main__":
    main()
