"""Reading a million rows by 20 columns against plain `pandas.read_csv`, and the time of --help.

Run: python benchmarks/tables.py [--rows N]
"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import deap_gsgp as gs

MOST_RATIO, MOST_HELP_SECONDS = 2.0, 0.5


def tables(n_rows: int) -> Iterator[tuple[str, pd.DataFrame, dict[str, Any]]]:
    """Each table, and the spelling that pandas has to be told."""
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.normal(50, 20, (n_rows, 20)).round(4)).add_prefix("x")
    yield "numbers", numbers, {}
    yield "semicolons and decimal commas", numbers, {"sep": ";", "decimal": ","}
    mixed = numbers.mask(rng.random(numbers.shape) < 0.02)
    mixed["x0"] = np.datetime64("2015-01-01") + rng.integers(0, 3000, n_rows)
    for name in ("x1", "x2", "x3"):
        mixed[name] = rng.choice(["north", "south", "east", "far west"], n_rows)
    yield "gaps, a date and three categories", mixed, {}
    mixed["x0"] = np.datetime64("2015-01-01T00:00:00") + 61 * np.arange(n_rows)
    mixed["x4"] = [f"C{row:07}" for row in range(n_rows)]
    yield "and a timestamp and an identifier a row", mixed, {}


def best_seconds(work: Callable[[], object], clock: Callable[[], float], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        started = clock()
        work()
        times.append(clock() - started)
    return min(times)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    n_rows = parser.parse_args().rows
    warnings.simplefilter("ignore")
    is_met = True
    print(f"{'table':<42}{'pandas':>8}{'ours':>8}{'ratio':>7}   (CPU seconds, best of 3)")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, frame, spelling in tables(n_rows):
            frame.to_csv(path, index=False, **spelling)
            assert gs.read_table(path).shape == frame.shape
            plain = best_seconds(partial(pd.read_csv, path, **spelling), time.process_time)
            ours = best_seconds(partial(gs.read_table, path), time.process_time)
            print(f"{name:<42}{plain:>8.2f}{ours:>8.2f}{ours / plain:>7.2f}", flush=True)
            is_met &= ours <= MOST_RATIO * plain
    command = [sys.executable, "-m", "deap_gsgp", "--help"]
    run = partial(subprocess.run, command, check=True, capture_output=True)
    seconds = best_seconds(run, time.perf_counter)
    print(f"--help answers in {seconds:.2f} s")
    return 0 if is_met and seconds < MOST_HELP_SECONDS else 1


if __name__ == "__main__":
    sys.exit(main())
