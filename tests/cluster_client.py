"""An experiment whose runs leave a trace and can be held up: `cluster_client.py ADDRESS FOLDER`."""

import os
import sys
import time
import uuid
from functools import partial
from pathlib import Path

from distributed import Client
from joblib import parallel_config
from sklearn.datasets import make_regression
from sklearn.ensemble import RandomForestRegressor

import deap_gsgp as gs

RUNS, FIRST_HELD = 10, 6


def trace(folder, run):
    (folder / f"run_{run.split}_{os.getpid()}_{uuid.uuid4().hex}").touch()
    while run.split >= FIRST_HELD and (folder / "hold").exists():
        time.sleep(0.02)
    return {"number": run.split}


def experiment(folder):
    table = gs.run_experiment(
        {"toy": make_regression(300, 5, random_state=0)},  # large enough for joblib to scatter
        {"forest": RandomForestRegressor(3)},
        RUNS,
        measures=["score", partial(trace, folder)],
        store=folder / "store",
        progress=False,
    )
    return table[["dataset", "estimator", "split", "score", "error"]].to_csv()


if __name__ == "__main__":
    with Client(sys.argv[1]), parallel_config(backend="dask"):
        print(experiment(Path(sys.argv[2])), end="")
