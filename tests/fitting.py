"""Small synthetic problems and quick settings for the estimators' tests."""

import random

import numpy as np
import pandas as pd
import pytest
from deap import base
from sklearn.base import is_classifier

import deap_gsgp as gs

PAPER = [gs.SSHCRegressor, gs.SLMRegressor, gs.SSHCClassifier, gs.SLMClassifier]
REGRESSORS = [gs.SSHCRegressor, gs.SLMRegressor, gs.GSGPRegressor, gs.SemanticRegressor]
CLASSIFIERS = [gs.SSHCClassifier, gs.SLMClassifier, gs.SemanticClassifier]

each_estimator = pytest.mark.parametrize("kind", REGRESSORS + CLASSIFIERS)
each_regressor = pytest.mark.parametrize("kind", REGRESSORS)
each_classifier = pytest.mark.parametrize("kind", CLASSIFIERS)


def quick(kind, **settings):
    size = "population_size" if kind is gs.GSGPRegressor else "sample_size"
    defaults = {"max_iter": 3, size: 10, "stop": None, "random_state": 0}
    return kind(**defaults | settings)


def problem(kind, rows=60, classes=2, seed=0, noise=8):
    """Whole numbers, which every dtype holds exactly, and a target that suits `kind`.

    With less noise, the default search would spend most of a quick fit looking for its law.
    """
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 40, (rows, 3)).astype(float)
    y = np.round(20 * np.sin(X[:, 0] / 9) + X[:, 1] * X[:, 2] / 30 + rng.normal(0, noise, rows))
    if is_classifier(kind()):
        y = np.digitize(y, np.quantile(y, np.linspace(0, 1, classes + 1)[1:-1]))
    return X, y


def mixed_table(rows=80, seed=0):
    """A frame with a gap, a category and a date, and a target that depends on all of them."""
    rng = np.random.default_rng(seed)
    size, days = rng.normal(size=rows), rng.integers(0, 400, rows)
    colour, gap = rng.choice(["blue", "green", "red"], rows), np.arange(rows) % 5 == 0
    table = pd.DataFrame(
        {
            "size": np.where(gap, np.nan, size),
            "colour": colour,
            "day": pd.Timestamp("2021-03-01") + pd.to_timedelta(days, "D"),
        }
    )
    y = np.where(gap, 2.0, size) + 2 * (colour == "red") + days / 130 + rng.normal(0, 0.3, rows)
    return table, y


def mixed_problem(kind):
    table, y = mixed_table()
    return table, np.where(y > 2, "high", "low") if is_classifier(kind()) else y


def outputs(estimator, X):
    return estimator.predict_proba(X) if is_classifier(estimator) else estimator.predict(X)


def assert_same_fit(first, second, X):
    assert first.model_.outputs == second.model_.outputs
    np.testing.assert_array_equal(outputs(first, X), outputs(second, X))
    pd.testing.assert_frame_equal(first.history_, second.history_, check_exact=True)
    assert first.stop_reason_ == second.stop_reason_


def run_toolbox(route, ngen, rows_seed=0, seed=0, **options):
    """A seeded run of `sshc` with a sampler ("neighbors") or with "mutate", or of "slm"."""
    X, y = problem(gs.SSHCRegressor, seed=rows_seed, noise=6)  # the released checkpoints' rows
    random.seed(seed)
    pset = gs.make_pset(3)
    space = gs.SemanticSpace(pset, X / 20 - 1, y / 20)
    if route == "slm":
        rng = np.random.default_rng(seed)
        return gs.slm(space, ngen, ls=0.1, sample_size=10, rng=rng, **options)
    toolbox = base.Toolbox()
    toolbox.register("evaluate", gs.evalRMSE, space=space)
    if route == "neighbors":
        toolbox.register("neighbors", gs.sampleTrees, space=space, ms=0.1)
    else:
        toolbox.register("mutate", gs.mutGeometric, space=space, ms=random.random)
    population = [Individual(gs.genHalfAndHalf(pset, 1, 3), pset) for _ in range(5)]
    return gs.sshc(population, toolbox, ngen, sample_size=10, **options)


class FitnessMin(base.Fitness):
    weights = (-1.0,)


class Individual(gs.SemanticTree):
    def __init__(self, content, pset=None):
        super().__init__(content, pset)
        self.fitness = FitnessMin()
