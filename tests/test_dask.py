"""Fitting and predicting on Dask's tables, with its local scheduler and on a real cluster."""

import os
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from fitting import mixed_table, quick

import deap_gsgp as gs
from deap_gsgp._settings import ROWS


@pytest.fixture
def small_samples(monkeypatch):
    """So that a few thousand rows are far more than is held."""
    sizes = {"pool": 1500, "table": 800, "smooth": 400, "splines": 800}
    for name, size in sizes.items():
        monkeypatch.setattr(ROWS, name, size)


def flagged(rows=12_000):
    X, y = mixed_table(rows)
    X["flag"] = np.arange(rows) % 400 == 399
    return X, y + 3 * X.flag.to_numpy()


@pytest.mark.parametrize("kind", [gs.SemanticRegressor, gs.SemanticClassifier])
def test_a_small_dask_frame_gives_the_model_that_pandas_gives(kind):
    X, y = mixed_table(200)
    y = (
        y
        if kind is gs.SemanticRegressor
        else np.array(["low", "mid", "high"])[np.digitize(y, [1.5, 3])]
    )
    weights = np.arange(200) % 3 * (np.arange(200) >= 50)  # the first partition counts for nothing
    spread = dd.from_pandas(X.assign(y=y), npartitions=4)
    ours = quick(kind).fit(X, y, weights)
    theirs = quick(kind).fit(spread[list(X)], spread.y, da.from_array(weights, chunks=70))
    assert theirs.model_ == ours.model_ and list(theirs.feature_names_in_) == list(X)
    for method in {"predict", "predict_proba", "decision_function"} & {*dir(ours)}:
        lazy = getattr(theirs, method)(
            spread[spread["size"].isna() | (spread.index > 120)][list(X)]
        )
        wanted = getattr(ours, method)(X[X["size"].isna() | (X.index > 120)])
        np.testing.assert_array_equal(lazy.compute(), wanted)
    assert theirs.score(spread[list(X)], spread.y) == pytest.approx(ours.score(X, y))


def test_predict_computes_nothing_until_it_is_asked():
    X, seen = np.random.default_rng(0).normal(size=(90, 2)), []
    model = quick(gs.SemanticRegressor).fit(da.from_array(X, chunks=(40, 1)), X.sum(axis=1) ** 3)
    watched = da.from_array(X, chunks=(40, 2)).map_blocks(lambda x: seen.append(1) or x, meta=X[:0])
    lazy = model.predict(watched)
    assert not seen and lazy.shape == (90,)
    np.testing.assert_array_equal(lazy.compute(scheduler="sync"), model.predict(X))
    with pytest.raises(ValueError, match="expecting 2 features"):
        model.predict(watched[:, :1])


def test_a_table_from_several_parquet_files(tmp_path):
    X, y = mixed_table(600)
    dd.from_pandas(X.assign(y=y, z=1.0), npartitions=4).to_parquet(tmp_path)
    spread = dd.read_parquet(tmp_path)
    model = quick(gs.SemanticRegressor).fit(spread[list(X)], spread.y, spread.z)
    assert model.model_ == quick(gs.SemanticRegressor).fit(X, y).model_


def test_a_papers_climber_loads_the_table():
    X, y = mixed_table()
    spread = dd.from_pandas(X, npartitions=3)
    assert quick(gs.SSHCRegressor).fit(spread, y).model_ == quick(gs.SSHCRegressor).fit(X, y).model_


@pytest.mark.parametrize(
    ("X", "y", "words"),
    [
        (np.ones((8, 2)), np.ones(7), r"y has shape \(7,\), but X has 8 rows"),
        (np.where(np.eye(8, 2), np.inf, 1), np.arange(8.0), "holds infinity"),
        (np.eye(8, 2), np.full(8, np.inf), "In partition .: y, row 0, holds infinity"),
        (np.ones(8), np.ones(8), "Reshape your data"),
    ],
)
def test_bad_input_is_named(X, y, words):
    with pytest.raises(ValueError, match=words):
        gs.SemanticRegressor().fit(da.from_array(X, chunks=3), y)


@pytest.mark.usefixtures("small_samples")
def test_a_fit_survives_a_worker_that_is_killed_half_way():
    X, y = flagged()
    spread = dd.from_pandas(X.assign(y=y), npartitions=6)
    settings = {"max_iter": 5, "random_state": 0}
    with dask.config.set(scheduler="sync"):
        local = gs.SemanticRegressor(**settings).fit(spread[list(X)], spread.y)
    effect = local.predict(X.assign(flag=True)) - local.predict(X.assign(flag=False))
    assert effect.mean() == pytest.approx(3, abs=0.3)

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        spread, before = spread.persist(), list(client.run(os.getpid).values())
        doomed = before[:1]

        def kill(now):
            if now.gen == 2 and doomed:
                os.kill(doomed.pop(), signal.SIGKILL)

        model = gs.SemanticRegressor(**settings).fit(spread[list(X)], spread.y, callback=kill)
        predicted = model.predict(spread[list(X)]).compute()
        assert not doomed and before[0] not in client.run(os.getpid).values()
    assert model.model_ == local.model_
    np.testing.assert_array_equal(predicted, local.predict(X))


@pytest.mark.usefixtures("small_samples")
def test_a_warm_start_notices_one_changed_row_outside_the_samples():
    X, y = flagged(5000)
    model = gs.SemanticRegressor(max_iter=2, warm_start=True, random_state=0).fit(X, y)
    straight = gs.SemanticRegressor(max_iter=4, random_state=0).fit(X, y)
    assert model.set_params(max_iter=4).fit(X, y).model_ == straight.model_
    held = model._training_data(X, y, None, None).pool.target
    y[np.flatnonzero(~pd.Series(y).isin(held))[0]] += 1e-9
    with pytest.raises(ValueError, match="same data"):
        model.fit(X, y)
