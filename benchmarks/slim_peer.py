"""Run slim_gsgp in its own environment: python slim_peer.py DATA.npz RUNS.

RUNS is a JSON list of its settings, each with a `variant`, which is null for standard GSGP. The
result is a JSON list too. Seconds are for one generation, by its own clock, without the set-up.
"""

import json
import os
import sys

import numpy as np
import torch
from slim_gsgp.main_gsgp import gsgp
from slim_gsgp.main_slim import slim

SHARED = {"dataset_name": "peer", "log_level": 0, "verbose": 1, "test_elite": False, "n_jobs": 1}
SHARED |= {"prob_const": 0.0, "tournament_size": 2, "n_elites": 1}


def tensor(array):
    return torch.tensor(np.ascontiguousarray(array.T), dtype=torch.float32).t()


def run(data, variant, **settings):
    """Its progress report is replaced by one that only notes each generation's time."""
    times, is_tested = [], "X_test" in data
    for module in ("GSGP.gsgp", "SLIM_GSGP.slim_gsgp"):
        reporting = sys.modules[f"slim_gsgp.algorithms.{module}"]
        reporting.verbose_reporter = lambda *report: times.append(report[4])
    settings = SHARED | settings | {"reconstruct": is_tested}
    if variant is None:
        best = gsgp(data["X"], data["y"], **settings)
    else:
        best = slim(data["X"], data["y"], slim_version=variant, **{"max_depth": None} | settings)
    outcome = {"seconds": float(np.mean(times[1:]))}
    if is_tested:
        misses = best.predict(data["X_test"]) - data["y_test"]
        outcome |= {"test_rmse": float(misses.double().square().mean().sqrt())}
        outcome |= {"nodes": best.nodes_count, "blocks": best.size - 1}
    return outcome


if __name__ == "__main__":
    os.makedirs("log", exist_ok=True)  # it writes its settings there even with logging off
    torch.set_num_threads(1)
    arrays = {name: tensor(array) for name, array in np.load(sys.argv[1]).items()}
    with torch.inference_mode():
        print(json.dumps([run(arrays, **settings) for settings in json.loads(sys.argv[2])]))
