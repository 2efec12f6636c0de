"""Threads, processes, seeds, time limits and interruptions."""

import multiprocessing
import os
import pickle
import random
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fitting import (
    CLASSIFIERS,
    REGRESSORS,
    assert_same_fit,
    each_estimator,
    outputs,
    problem,
    quick,
)
from threadpoolctl import threadpool_info

import deap_gsgp as gs


def fit(kind, rows=60, **settings):
    return quick(kind, **settings).fit(*problem(kind, rows))


@each_estimator
def test_threads_do_not_change_the_model(kind):
    one, two = (fit(kind, 70_000, max_iter=2, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert_same_fit(one, two, problem(kind, 70_000)[0])


@each_estimator
def test_only_random_state_decides_the_model_even_among_threads(kind):
    X, _ = problem(kind)
    expected = fit(kind)
    random.seed(kind.__name__)
    np.random.seed(len(kind.__name__))
    before = pickle.dumps((random.getstate(), np.random.get_state()))
    with ThreadPoolExecutor(2) as pool:
        *same, unseeded = pool.map(lambda seed: fit(kind, random_state=seed), [0, 0, None])
    assert pickle.dumps((random.getstate(), np.random.get_state())) == before
    for estimator in same:
        assert_same_fit(estimator, expected, X)
    assert not unseeded.history_.equals(expected.history_)


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_a_fit_holds_blas_to_one_thread_and_overlapping_fits_leave_it_as_it_was():
    X, y = problem(gs.SemanticRegressor)
    second_began, first_ended = threading.Event(), threading.Event()
    later, seen = [], []

    def outlast_the_first(_):
        second_began.set()
        assert first_ended.wait(60)
        raise KeyError("the second fit fails")

    def begin_the_second(_):
        seen.append(blas_threads())
        later.append(pool.submit(quick(gs.SemanticRegressor).fit, X, y, callback=outlast_the_first))
        assert second_began.wait(60)
        return True

    before = blas_threads()
    if before <= {1}:
        pytest.skip("BLAS has one thread already.")
    with ThreadPoolExecutor(1) as pool:
        quick(gs.SemanticRegressor).fit(X, y, callback=begin_the_second)
        first_ended.set()
        with pytest.raises(KeyError, match="second fit"):
            later[0].result()
    assert seen == [{1}] and blas_threads() == before


@pytest.mark.parametrize("generator", [np.random.default_rng, np.random.RandomState])
def test_a_generator_serves_as_random_state(generator):
    first, again, other = (fit(gs.SLMRegressor, random_state=generator(n)) for n in (1, 1, 2))
    assert first.model_ == again.model_ != other.model_


@pytest.mark.skipif(not hasattr(os, "fork"), reason="This system cannot fork.")
def test_workers_forked_after_a_threaded_fit_give_the_same_models():
    fit(gs.SSHCRegressor, 70_000, n_jobs=2)
    jobs = [(gs.SSHCRegressor, 70_000), *[(kind, 60) for kind in REGRESSORS + CLASSIFIERS]]
    expected = [fit(*job).model_ for job in jobs]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        pending = [pool.apply_async(fit, job, {"n_jobs": 2}) for job in jobs]
        assert [result.get(300).model_ for result in pending] == expected


@each_estimator
def test_max_time_stops_within_a_generation_says_why_and_predicts(kind, monkeypatch):
    X, y = problem(kind, 500_000 if kind is gs.SSHCRegressor else 200)
    clock = [0.0]

    def tick(neighborhood):
        clock[0] += 0.75

    monkeypatch.setattr(time, "time", lambda: clock[0])
    estimator = quick(kind, max_iter=50, max_time=2).fit(X, y, callback=tick)
    # The fourth generation is the first to end after 2 s.
    assert (estimator.n_iter_, clock[0]) == (4, 3.0)
    assert estimator.stop_reason_ == "max_time: the time limit of 2 s was reached"
    assert np.isfinite(outputs(estimator, X)).all()


@each_estimator
def test_ctrl_c_propagates_and_leaves_the_best_model_so_far(kind):
    X, y = problem(kind)
    seen = []

    def press(neighborhood):
        seen.append(neighborhood.error)
        if neighborhood.gen == 4:
            signal.raise_signal(signal.SIGINT)

    estimator = quick(kind, max_iter=50)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            estimator.fit(X, y, callback=press)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert estimator.history_["error"][1:].tolist() == seen and len(seen) == 4
    assert estimator.stop_reason_.startswith("interrupted")
    assert np.isfinite(outputs(estimator, X)).all()


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="This system has no timer signal.")
@each_estimator
def test_a_timers_exception_ends_an_endless_fit(kind, tmp_path, monkeypatch):
    X, y = problem(kind, 2000)
    estimator = quick(kind, max_iter=10**9, n_jobs=2)
    # Python discards what is raised in a finaliser or a gc callback, so the timer rings on.
    raised, discarded = [], []
    monkeypatch.setattr(sys, "unraisablehook", discarded.append)

    def ring(*_):
        is_leaving = isinstance(sys.exception(), TimeoutError)
        if not is_leaving and estimator.__sklearn_is_fitted__() and estimator.n_iter_ >= 2:
            raised.append(TimeoutError())
            raise raised[-1]

    # SIGALRM and its timer are pytest-timeout's.
    previous = signal.signal(signal.SIGPROF, ring)
    with pytest.raises(TimeoutError) as caught:
        try:
            signal.setitimer(signal.ITIMER_PROF, 0.02, 0.02)
            estimator.fit(X, y)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
            signal.signal(signal.SIGPROF, previous)
    assert raised == [*(each.exc_value for each in discarded), caught.value]
    gs.save(estimator, tmp_path / "model.json")
    assert np.isfinite(outputs(gs.load(tmp_path / "model.json"), X)).all()
