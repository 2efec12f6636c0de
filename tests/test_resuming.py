"""Checkpoints and warm starts end bit for bit where an unbroken run does."""

import itertools
import os
import pickle
import subprocess
import sys
import threading
import time
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from fitting import (
    CLASSIFIERS,
    REGRESSORS,
    assert_same_fit,
    each_classifier,
    each_estimator,
    mixed_problem,
    problem,
    quick,
    run_toolbox,
)

import deap_gsgp as gs
from deap_gsgp._gsgp.space import Space
from deap_gsgp._search.smooth.sampler import TermSampler


class Death(BaseException):
    pass


def die_at(count):
    """A callback that raises when it is called for the count-th time."""
    calls = itertools.count(1)

    def callback(*_):
        if next(calls) == count:
            raise Death

    return callback


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.json"


@pytest.mark.parametrize("route", ["neighbors", "mutate", "slm"])
def test_a_run_that_dies_in_generation_5_resumes_from_4(route, path):
    (expected,), log = run_toolbox(route, 12)
    with pytest.raises(Death):
        run_toolbox(route, 12, callback=[gs.Checkpoint(path, every=2), die_at(5)])
    run = gs.load(path)
    assert run.gen == 4
    (resumed,), whole = run_toolbox(route, 12, seed=99, resume=run)
    assert resumed == expected != run.individual
    np.testing.assert_array_equal(resumed.semantics, expected.semantics)
    assert pd.DataFrame(whole).equals(pd.DataFrame(log))


def test_a_checkpoint_by_the_clock(path, monkeypatch):
    clock, saved = [0.0], []

    def watch(neighborhood):
        saved.append(gs.load(path).gen if path.exists() else None)
        clock[0] += 25

    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    run_toolbox("slm", 7, callback=[gs.Checkpoint(path), watch])
    assert saved == [None, None, None, 4, 4, 4, 7]


def test_a_checkpoint_with_nowhere_to_go_fails_before_the_run(tmp_path):
    with pytest.raises(FileNotFoundError, match="folder does not exist"):
        gs.Checkpoint(tmp_path / "absent" / "run.json")


def test_ten_generations_and_ten_more_under_another_hash_seed_equal_twenty(tmp_path):
    paths = {kind: tmp_path / kind.__name__ for kind in REGRESSORS + CLASSIFIERS}
    for kind, path in paths.items():
        gs.save(quick(kind, max_iter=10).fit(*mixed_problem(kind)), path)
    program = (
        "import sys; from fitting import gs, mixed_problem\n"
        "for path in sys.argv[1:]:\n"
        "    half = gs.load(path).set_params(warm_start=True, max_iter=20)\n"
        "    gs.save(half.fit(*mixed_problem(type(half))), path)"
    )
    seed = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    subprocess.run(
        [sys.executable, "-c", program, *paths.values()],
        cwd=Path(__file__).parent,
        env=os.environ | {"PYTHONHASHSEED": seed},
        check=True,
    )
    for kind, path in paths.items():
        X, y = mixed_problem(kind)
        assert_same_fit(gs.load(path), quick(kind, max_iter=20).fit(X, y), X)


@each_estimator
def test_a_fit_resumes_from_its_checkpoint_and_from_joblib(kind, path):
    X, y = problem(kind, classes=3)
    expected, broken = quick(kind, max_iter=4).fit(X, y), quick(kind, max_iter=4)
    # The default search dies in its second climb.
    death = die_at(7 if kind.__name__.startswith("Semantic") else 3)
    with pytest.raises(Death):
        broken.fit(X, y, callback=[gs.Checkpoint(path, every=2), death])
    assert not broken.warm_start

    loaded, gens = gs.load(path), []
    loaded.fit(X, y, callback=lambda neighborhood: gens.append(neighborhood.gen))
    assert gens[:2] == [3, 4]
    assert_same_fit(loaded, expected, X)

    joblib.dump(broken, path)
    assert_same_fit(joblib.load(path).set_params(warm_start=True).fit(X, y), expected, X)


@each_classifier
def test_a_fit_interrupted_between_classes_resumes_exactly(kind, monkeypatch):
    X, y = problem(kind, classes=3)
    with_offset, calls = Space.with_offset, []

    def before_each_class(action):
        monkeypatch.setattr(
            Space, "with_offset", lambda *given: action(given) or with_offset(*given)
        )

    before_each_class(calls.append)
    expected, estimator = quick(kind).fit(X, y), quick(kind)
    before_each_class(die_at(len(calls) - 3))  # the last climb's second generation, third class
    with pytest.raises(Death):
        estimator.fit(X, y)
    assert_same_fit(estimator.set_params(warm_start=True).fit(X, y), expected, X)


@each_estimator
def test_a_warm_start_on_other_data_is_refused_and_loses_nothing(kind):
    X, y = problem(kind, rows=20)
    estimator = quick(kind, warm_start=True).fit(X, y)
    before = pickle.loads(pickle.dumps(estimator))
    nudged = X.copy()
    nudged[3, 1] += 1e-9
    others = [
        (nudged, y),
        (X + 1, y),
        (X[::-1], y[::-1]),
        (X, y + 1),
        (X, y, np.arange(1, 21)),
        (pd.DataFrame(X, columns=["a", "b", "c"]), y),
    ]
    for other in others:
        with pytest.raises(ValueError, match="same data"):
            estimator.fit(*other)
    with pytest.raises(ValueError, match="max_iter is the total"):
        estimator.set_params(max_iter=2).fit(X, y)
    assert_same_fit(estimator, before, X)


@pytest.mark.parametrize("stop", ["edv", ["edv"]])
def test_a_stopped_fit_goes_on_only_under_another_rule(stop):
    X, y = problem(gs.SLMRegressor)
    estimator = quick(gs.SLMRegressor, stop=stop, threshold=1, max_iter=30, warm_start=True)
    stopped_at = estimator.fit(X, y).n_iter_
    assert estimator.fit(X, y).n_iter_ == stopped_at < 30
    estimator.set_params(threshold=0).fit(X, y)
    assert_same_fit(estimator, quick(gs.SLMRegressor, max_iter=30).fit(X, y), X)


class AfterSix:
    calls = 0

    def __call__(self, neighborhood):
        self.calls += 1
        return self.calls == 6


def test_a_users_rule_is_copied_and_keeps_its_state_in_a_pickle_but_not_in_a_file(path):
    X, y = problem(gs.SLMRegressor)
    rule = AfterSix()
    estimator = quick(gs.SLMRegressor, stop=[rule, gs.Patience(50)], warm_start=True).fit(X, y)
    assert pickle.loads(pickle.dumps(estimator)).set_params(max_iter=20).fit(X, y).n_iter_ == 6
    assert rule.calls == 0

    gs.save(estimator, path)
    loaded = gs.load(path).set_params(max_iter=20)
    with pytest.raises(ValueError, match=r"'AfterSix' is your own code.*set_params"):
        loaded.fit(X, y)
    assert loaded.set_params(stop=rule).fit(X, y).n_iter_ == 3 + 6


def test_no_thread_goes_on_after_a_fit_has_raised(monkeypatch):
    X = np.random.default_rng(0).normal(size=(150, 4))
    y, settings = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] > 0, {"max_iter": 6, "random_state": 0}
    calls, sample = itertools.count(), TermSampler.sample

    def interrupted(*arguments, **options):
        if next(calls) == 5:
            raise KeyboardInterrupt
        return sample(*arguments, **options)

    monkeypatch.setattr(TermSampler, "sample", interrupted)
    model, before = gs.SemanticClassifier(n_jobs=2, **settings), set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    made = next(calls)
    for idle in set(threading.enumerate()) - before:  # joblib does not wait for them to exit
        idle.join(10)
    assert set(threading.enumerate()) <= before and next(calls) == made + 1
    model.set_params(warm_start=True).fit(X, y)
    assert model.model_ == gs.SemanticClassifier(**settings).fit(X, y).model_


def test_a_subclass_with_its_own_constructor_is_checkpointed(tmp_path):
    class Short(gs.SemanticRegressor):
        def __init__(self, generations=2):
            super().__init__(max_iter=generations, functions={"tanh"}, random_state=0)
            self.generations = generations

    X, y = np.random.default_rng(0).normal(size=(40, 2)), np.arange(40.0)
    whole = Short().fit(X, y, callback=gs.Checkpoint(tmp_path / "fit.json", every=1))
    assert gs.load(tmp_path / "fit.json").fit(X, y).model_ == whole.model_
