"""The default search on very many rows: its time, its memory, its threads and `max_time`.

    python benchmarks/scale.py {rows,threads,labels} ...

Each fit has a process of its own, whose peak memory includes the table and the imports.
"""

import argparse
import os
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import numpy as np
import pandas as pd
from real_tables import warm_up
from sklearn.datasets import make_friedman1

import deap_gsgp as gs


def friedman(rows: int, seed: int) -> tuple[Any, Any]:
    return make_friedman1(rows, 20, noise=1.0, random_state=seed)


def labelled(rows: int, seed: int) -> tuple[Any, Any]:
    """Ten columns of 100 labels, three of which matter."""
    rng, effects = np.random.default_rng(seed), np.random.default_rng(9).normal(size=100)
    codes, names = (
        rng.integers(0, 100, (10, rows)),
        np.char.add("label ", np.arange(100).astype(str)),
    )
    X = pd.DataFrame({f"c{place}": names[each] for place, each in enumerate(codes)})
    return X, effects[codes[:3]].sum(axis=0) + rng.normal(size=rows)


def identified(rows: int, seed: int) -> tuple[Any, Any]:
    """One column of 100,000 labels, beside two numbers."""
    rng, effects = np.random.default_rng(seed), np.random.default_rng(9).normal(size=100_000)
    codes, (x, z) = rng.integers(len(effects), size=rows), rng.normal(size=(2, rows))
    X = pd.DataFrame({"user": np.char.add("user ", codes.astype(str)), "x": x, "z": z})
    return X, effects[codes] + x + np.sin(2 * z) + rng.normal(size=rows)


def _measured(make: Any, rows: int, model: Any) -> dict[str, Any]:
    os.environ["OMP_NUM_THREADS"] = str(model.n_jobs or 1)  # a worker process keeps to this
    warm_up()
    gs.SSHCRegressor(max_iter=2).fit(*friedman(2000, 0))
    X, y = make(rows, 0)
    started = time.perf_counter()
    model.set_params(random_state=0).fit(X, y)
    seconds, peak = time.perf_counter() - started, resource.getrusage(0).ru_maxrss * 1024
    found = {"model": model, "rows": rows, "seconds": seconds, "peak GB": peak / 1e9}
    return found | {"peak / table": peak / (8 * X.size), "test R²": model.score(*make(50_000, 1))}


def measured(*arguments: Any) -> dict[str, Any]:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_measured, *arguments).result()


def rows() -> list[dict[str, Any]]:
    """Friedman's first problem with 20 inputs, where the noise allows an R² of 0.96."""
    return [measured(friedman, 10**power, gs.SemanticRegressor()) for power in range(3, 8)]


def threads() -> list[dict[str, Any]]:
    """The same on a million rows, with one thread and with two: the best of three fits each."""
    models = [gs.SemanticRegressor(n_jobs=count) for count in (1, 2)]
    models += [gs.SSHCRegressor(n_jobs=count, max_iter=20, stop=None) for count in (1, 2)]
    rounds = [[measured(friedman, 10**6, model) for model in models] for _ in range(3)]
    return [min(fits, key=lambda fit: fit["seconds"]) for fits in zip(*rounds, strict=True)]


def labels() -> list[dict[str, Any]]:
    """Many labels, with and without a time limit."""
    timed = [measured(labelled, 400_000, gs.SemanticRegressor(max_time=x)) for x in (1, 3, None)]
    return timed + [measured(identified, n, gs.SemanticRegressor()) for n in (10**6, 2 * 10**6)]


def main() -> None:
    studies = {study.__name__: study for study in (rows, threads, labels)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("studies", nargs="+", choices=list(studies))
    for name in parser.parse_args().studies:
        table = pd.DataFrame(studies[name]()).astype({"model": str})
        print(
            studies[name].__doc__, table.round(3).to_string(index=False), "", sep="\n", flush=True
        )


if __name__ == "__main__":
    main()
