"""What `prune` does to the size and the test error of models of 300 generations, on 40 sets.

    python benchmarks/pruning.py [--jobs N] [--only NAME ...]

A set's figure is the median over three splits. The sizes are tree nodes, scaling included.
"""

import argparse
import time

import numpy as np
from accuracy import splits
from sklearn.metrics import root_mean_squared_error

import deap_gsgp as gs

LONG = {"max_iter": 300, "stop": None, "warm_start": True}
MODELS = {
    "SSHC": gs.SSHCRegressor(**LONG),
    "SSHC, optimal steps": gs.SSHCRegressor(step="optimal", **LONG),
    "SLM": gs.SLMRegressor(**LONG),
    "SLIM+SIG2": gs.GSGPRegressor(p_inflate=0.7, **LONG),
    "SLIM*SIG2": gs.GSGPRegressor(variant="SLIM*SIG2", p_inflate=0.7, **LONG),
    "Moraglio": gs.GSGPRegressor(variant=None, **LONG),
}


def before_and_after(run):
    def measured():
        error = root_mean_squared_error(run.y_test, run.estimator.predict(run.X_test))
        return np.array([float(run.estimator.model_.size), error])

    before, started = measured(), time.process_time()
    run.estimator.set_params(prune=True).fit(run.X_train, run.y_train)  # it has no more to climb
    seconds, after = time.process_time() - started, measured()
    smaller, error = before[0] / after[0], after[1] / before[1]
    return {"times_smaller": smaller, "error_ratio": error, "nodes": after[0], "seconds": seconds}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=MODELS, default=list(MODELS))
    options = parser.parse_args()
    names, models = gs.list_datasets("regression"), {name: MODELS[name] for name in options.only}
    runs = gs.run_experiment(names, models, splits, measures=before_and_after, n_jobs=options.jobs)
    columns = ["times_smaller", "nodes", "error_ratio", "seconds"]
    sets = runs.groupby(["estimator", "dataset"], sort=False)[columns].median()
    ratios = sets["error_ratio"].groupby("estimator")
    table = sets.groupby("estimator", sort=False).median()
    table = table.assign(worst_ratio=ratios.max(), sets_worse=ratios.agg(lambda x: (x > 1).sum()))
    print(table.to_string(float_format="%.3g"))


if __name__ == "__main__":
    main()
