"""How often the 95% interval of a line's slope holds, by the kind of noise and the count of rows.

python benchmarks/standard_errors.py [--tables N]
"""

import argparse
from typing import Any

import numpy as np
import pandas as pd

import deap_gsgp as gs

# From x and a generator, the noise's standard deviations and the rows' weights.
KINDS: dict[str, Any] = {
    "even noise": lambda x, rng: (1.0, None),
    "noise in proportion to x": lambda x, rng: (x, None),
    "lognormal survey weights": lambda x, rng: (1.0, rng.lognormal(0, 1, len(x))),
}


def holds(kind: str, n: int, seed: int) -> bool:
    rng = np.random.default_rng([seed, n])
    x = rng.gamma(3, 1, n)
    deviations, weights = KINDS[kind](x, rng)
    model = gs.SemanticRegressor(template="a + b*x0", max_iter=0, random_state=0)
    model.fit(x[:, None], 5 * x - 3 + deviations * rng.normal(size=n), weights)
    value, error = model.constants_.loc["b"]
    return bool(abs(value - 5) < 1.96 * error)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tables", type=int, default=1000)
    seeds = range(parser.parse_args().tables)
    shares = {
        n: {kind: np.mean([holds(kind, n, seed) for seed in seeds]) for kind in KINDS}
        for n in (40, 100, 400)
    }
    print(pd.DataFrame(shares).to_string())


if __name__ == "__main__":
    main()
