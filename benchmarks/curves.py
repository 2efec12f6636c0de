"""NIST's nonlinear regressions: with their template and no starting values, or with neither.

    python benchmarks/curves.py [--free] [--seeds N] [NAME ...]

With a template, a fit holds if its squared error is within 1e-6 of the certified one and its
standard errors within 1%. With --free, the formula must be within 1.25 times the certified RMSE,
and at most 4 longer than the scientists' own. The problems are read from `curves/NAME.dat` in the
folder that DEAP_GSGP_DATA names; reference/README.md has their source.
"""

import argparse
import os
import re
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import deap_gsgp as gs
from deap_gsgp._export.compact import length

INDEX = Path(__file__).parent / "reference" / "curves.csv"
FIRST_ROW = 60


class Curve(NamedTuple):
    name: str
    template: str
    X: pd.DataFrame
    y: np.ndarray
    certified: pd.DataFrame
    squares: float

    def excess(self, model: gs.SemanticRegressor) -> float:
        """The model's squared error over the certified one."""
        return float(np.sum((model.predict(self.X) - self.y) ** 2) / self.squares)


def curves(names: Sequence[str] = ()) -> Iterator[Curve]:
    if "DEAP_GSGP_DATA" not in os.environ:
        raise SystemExit("Set DEAP_GSGP_DATA to the folder that holds curves/NAME.dat.")
    for name, template in pd.read_csv(INDEX).itertuples(index=False):
        if names and name not in names:
            continue
        text = Path(os.environ["DEAP_GSGP_DATA"], "curves", f"{name}.dat").read_text()
        y, x = np.loadtxt(text.splitlines()[FIRST_ROW:]).T
        found = re.findall(r"^\s*(b\d) =\s+\S+\s+\S+\s+(\S+)\s+(\S+)", text, re.MULTILINE)
        certified = pd.DataFrame(found, columns=["name", "value", "std_error"]).set_index("name")
        squares = float(re.findall(r"Sum of Squares:\s+(\S+)", text)[0])
        yield Curve(name, template, pd.DataFrame({"x": x}), y, certified.astype(float), squares)


def with_template(curve: Curve, seed: int) -> tuple[Any, bool, str]:
    model = gs.SemanticRegressor(template=curve.template, random_state=seed).fit(curve.X, curve.y)
    # Sorting forgives parts that changed places.
    errors, certified = (np.sort(x["std_error"]) for x in (model.constants_, curve.certified))
    excess, gap = curve.excess(model) - 1, np.abs(errors / certified - 1).max()
    words = f"error {excess:+.0e}, standard errors {gap:.0e}"
    return model, abs(excess) < 1e-6 and gap <= 0.01, words


def free(curve: Curve, seed: int) -> tuple[Any, bool, str]:
    model = gs.SemanticRegressor(random_state=seed).fit(curve.X, curve.y)
    ratio, size = curve.excess(model) ** 0.5, length(model.sympy())
    allowed = len(re.findall(r"\bx\b|\bb\d|\b[2-9]\b|\b\d\d+", curve.template)) + 4
    words = f"{ratio:.2f} times the RMSE at length {size}: {model.text()[:70]}"
    return model, ratio <= 1.25 and size <= allowed, words


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--free", action="store_true")
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()

    results, seconds = [], []
    for curve in curves(options.names):
        for seed in range(options.seeds):
            started = time.process_time()
            _, holds, words = (free if options.free else with_template)(curve, seed)
            results.append(holds)
            seconds.append(time.process_time() - started)
            print(f"{curve.name:9} {'holds' if holds else 'FAILS'} {seconds[-1]:5.2f} s  {words}")
    print(f"{sum(results)} of {len(results)} hold; the median took {np.median(seconds):.2f} s")


if __name__ == "__main__":
    main()
