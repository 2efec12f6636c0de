"""How many laws of physics and chemistry `SemanticRegressor` recovers at its defaults.

    python benchmarks/laws.py [--batch development|untuned] [--noise 0 0.01] [--seeds 1] [NAME ...]

Each law gets 300 rows and an unused input. It counts as recovered if the formula has at most twice
the true one's sympy nodes and is right on rows outside the training range: its error there is
within 1e-6 of the target's standard deviation, or within 2% if the training rows were noisy.
"""

import argparse
import inspect
import time
import zlib
from typing import NamedTuple

import numpy as np
import pandas as pd
import sympy
from law_catalogue import DEVELOPMENT, UNTUNED, Law

import deap_gsgp as gs

BATCHES = {"development": DEVELOPMENT, "untuned": UNTUNED}
TRAINING_ROWS, TEST_ROWS = 300, 2000


class Trial(NamedTuple):
    recovered: bool
    error: float
    seconds: float
    formula: sympy.Expr


def nodes(formula: sympy.Expr) -> int:
    return sum(1 for _ in sympy.preorder_traversal(formula))


def outside(low: np.ndarray, high: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rows from ranges half a width wider each way, with a used input out of its training range.

    A range that starts at or above zero stays there.
    """
    margin = (high - low) / 2
    lowest = np.where(low < 0, low - margin, low * np.abs(low / high) ** 0.25)
    rows = rng.uniform(lowest, high + margin, (TEST_ROWS, len(low)))
    return rows[((rows < low) | (rows > high))[:, :-1].any(axis=1)]


def run_trial(law: Law, noise: float, seed: int) -> Trial:
    rng = np.random.default_rng([seed, zlib.crc32(law.name.encode())])
    names = [*inspect.signature(law.formula).parameters, "unused"]
    symbols = [sympy.Symbol(name) for name in names]
    truth = law.formula(*symbols[:-1])
    compute = sympy.lambdify(symbols, truth)
    low, high = np.array([*law.ranges, (1, 5)], float).T
    X = rng.uniform(low, high, (TRAINING_ROWS, len(names)))
    y = compute(*X.T)
    y += noise * y.std() * rng.normal(size=len(y))

    started = time.process_time()
    model = gs.SemanticRegressor(random_state=seed).fit(pd.DataFrame(X, columns=names), y)
    seconds = time.process_time() - started

    beyond = outside(low, high, rng)
    with np.errstate(all="ignore"):
        wanted = compute(*beyond.T)
    beyond, wanted = beyond[np.isfinite(wanted)], wanted[np.isfinite(wanted)]
    try:
        misses = model.predict(pd.DataFrame(beyond, columns=names)) - wanted
        error = float(np.sqrt(np.mean((misses / wanted.std()) ** 2)))
    except ValueError:  # the formula is undefined out there
        error = np.inf
    formula = model.sympy()
    recovered = error <= (0.02 if noise else 1e-6) and nodes(formula) <= 2 * nodes(truth)
    return Trial(recovered, error, seconds, formula)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="only these laws")
    parser.add_argument("--batch", choices=BATCHES, nargs="+", default=list(BATCHES))
    parser.add_argument("--noise", type=float, nargs="+", default=[0.0, 0.01])
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    run_trial(DEVELOPMENT[0], 0.01, 0)  # loads the kernels
    for batch in options.batch:
        laws = [law for law in BATCHES[batch] if not options.names or law.name in options.names]
        for noise in options.noise if laws else []:
            trials = []
            for law in laws:
                for seed in range(options.seeds):
                    trials.append(trial := run_trial(law, noise, seed))
                    if not trial.recovered or options.names:
                        shown = str(sympy.N(trial.formula, 4)) if nodes(trial.formula) < 60 else ""
                        print(
                            f"  {law.name}: {trial.error:.1e}, {nodes(trial.formula)} nodes {shown}"
                        )
            count = sum(trial.recovered for trial in trials)
            seconds = [trial.seconds for trial in trials]
            print(
                f"{batch}, noise {noise:g}: {count} of {len(trials)} ({count / len(trials):.0%}); "
                f"CPU seconds a fit: median {np.median(seconds):.2f}, most {max(seconds):.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
