"""One table gives one model, whichever library holds it, and its rows and columns pair up."""

import datetime as dt
import warnings
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from fitting import Individual, each_estimator, mixed_table, outputs, problem, quick
from joblib import parallel_config
from sklearn.feature_selection import SequentialFeatureSelector

import deap_gsgp as gs


def typed_table(rows=60):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "kind": pd.Categorical(rng.choice(["a", None, "b"], rows)),
            "word": pd.Series(rng.choice(["up", None, "down"], rows)),
            "count": rng.integers(9, size=rows),
            "wait": pd.to_timedelta(rng.integers(900, size=rows), "s"),
            "time": pd.date_range("2024-03-01", periods=rows, freq="7h", tz="America/Chicago"),
        }
    )
    return table, 5.0 * table["kind"].isna() + table["count"] + rng.normal(size=rows)


def as_views(table):
    return table.astype({"word": pd.ArrowDtype(pa.string())}).assign(
        word=lambda x: pd.arrays.ArrowExtensionArray(pa.array(x["word"]).cast(pa.string_view()))
    )


HOLDERS = {
    "pyarrow": pa.Table.from_pandas,
    "batch": pa.RecordBatch.from_pandas,
    "arrow dtypes": lambda x: pa.Table.from_pandas(x).to_pandas(types_mapper=pd.ArrowDtype),
    "string views": as_views,
    "polars": lambda x: pl.from_pandas(x).with_columns(pl.col("count").cast(pl.Int128)),
    "polars' arrow": lambda x: pl.from_pandas(x).to_arrow(compat_level=pl.CompatLevel.newest()),
    "dask": lambda x: dd.from_pandas(x, 3),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_every_library_gives_the_model_that_pandas_gives(holder):
    table, y = typed_table()
    expected, held = quick(gs.SLMRegressor).fit(table, y), HOLDERS[holder](table)
    model = quick(gs.SLMRegressor).fit(held, y.to_numpy())
    assert model.model_ == expected.model_
    np.testing.assert_array_equal(np.asarray(model.predict(held)), expected.predict(table))
    kind, _, _, wait, time = model.model_.columns
    assert kind.had_missing and time.zone == "America/Chicago"
    assert wait.high == table["wait"].max().total_seconds()


def test_parquet_with_arrows_types_is_read(tmp_path):
    table, y = typed_table()
    table.to_parquet(tmp_path / "t.parquet")
    read = pd.read_parquet(tmp_path / "t.parquet", dtype_backend="pyarrow")
    models = [quick(gs.SLMRegressor).fit(each, y).model_ for each in (table, read)]
    assert models[0] == models[1]


@pytest.mark.parametrize(
    "hold", [pa.array, pa.chunked_array, lambda x: pa.table({"y": x}), pl.Series]
)
def test_a_gap_among_a_targets_labels_is_a_gap(hold):
    labels = pd.Series(pd.Categorical(["a", None, "b"] * 4))
    y = hold([pa.array(labels)] if hold is pa.chunked_array else labels)
    with pytest.raises(ValueError, match="missing label"), warnings.catch_warnings(action="ignore"):
        quick(gs.SLMClassifier).fit(np.arange(12.0)[:, None], y)


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        ([400.0, 402.5, 405.0], [405.0, 402.5, 400.0]),
        ([1, 2, 3], [0, 1, 2]),
        ([0, 1, 2], [1, 2, 3]),
        (["a", 1, 2.5], [2.5, 1, "a"]),
        (["a", "b", "c"], [0, 1, 2]),
        ([("a", 1), ("a", 2), ("b", 1)], [("a", 2), ("a", 1), ("b", 1)]),
        (pd.date_range("2020", periods=3), pd.date_range("2021", periods=3)),
    ],
    ids=str,
)
def test_columns_go_by_name_whatever_its_type(trained, given, tmp_path):
    X, y = problem(gs.SLMRegressor)
    own, other = (pd.DataFrame(X, columns=labels) for labels in (trained, given))
    gs.save(model := quick(gs.SLMRegressor).fit(own, y), tmp_path / "m.json")
    for each in (model, gs.load(tmp_path / "m.json")):
        np.testing.assert_array_equal(
            each.predict(own), quick(gs.SLMRegressor).fit(X, y).predict(X)
        )
        with pytest.raises(ValueError, match="feature names should match"):
            each.predict(other)
    if list(trained) != [0, 1, 2]:
        pset = gs.make_pset(3)
        individual = Individual(gs.genHalfAndHalf(pset, 1, 2), pset)
        gs.evalRMSE(individual, gs.SemanticSpace(pset, own, y))
        with pytest.raises(ValueError, match="same names and order"):
            individual.predict(other)


def test_rows_in_another_order_than_their_index_are_refused():
    table, y = mixed_table()
    y, shuffled = pd.Series(y), table.sort_values("day")
    model = quick(gs.SLMRegressor).fit(table, y)
    for call in (
        lambda: model.fit(shuffled, y),
        lambda: model.fit(shuffled, y.loc[shuffled.index], sample_weight=y.abs()),
        lambda: model.fit(shuffled, y.loc[shuffled.index], sigma=y.abs()),
        lambda: model.score(shuffled, y),
        lambda: gs.SemanticSpace(gs.make_pset(1), shuffled.index.to_frame(), y),
    ):
        with pytest.raises(ValueError, match="same index in different orders"):
            call()
    assert model.score(table, y.set_axis(y.index + 5)) == model.score(table, y)


@pytest.mark.parametrize(("dask_X", "dask_y"), [(True, False), (False, True), (True, True)])
def test_so_are_those_of_dask(dask_X, dask_y):
    table = pd.DataFrame({"x": np.random.default_rng(0).random(90)}).sort_values("x")
    X, model = (
        dd.from_pandas(table, 3, sort=False) if dask_X else table,
        quick(gs.SemanticRegressor),
    )
    right, wrong = (
        dd.from_pandas(y, 4, sort=False) if dask_y else y
        for y in (2 * table.x, 2 * table.x.sort_index())
    )
    assert model.fit(X, right).score(table, 2 * table.x) > 0.9
    with pytest.raises(ValueError, match="same index in different orders"):
        model.fit(X, wrong)


def merged(rows=2000):
    x = np.random.default_rng(0).normal(size=rows)
    right = pd.DataFrame({"key": range(rows), "y": 2 * x}).sample(frac=1, ignore_index=True)
    left = pd.DataFrame({"key": range(rows), "x": x})
    return dd.from_pandas(left, 8).merge(dd.from_pandas(right, 8))


@pytest.mark.parametrize("kind", [gs.SemanticRegressor, gs.SLMRegressor])
def test_the_columns_of_a_dask_merge_are_computed_together(kind):
    table = merged()
    model = kind(random_state=0).fit(table[["x"]], table.y, sigma=1 + table.x.abs() / 9)
    assert model.score(table[["x"]], table.y) > (0.999999 if kind is gs.SemanticRegressor else 0.9)


def test_columns_from_two_runs_of_a_dask_merge_are_refused():
    table = merged(80)
    for y in (table.y.values, table.y.compute()):
        with pytest.raises(ValueError, match="may not pair up"):
            gs.SemanticRegressor().fit(table[["x"]], y)


def test_numbered_categories_may_differ_between_partitions():
    codes = np.r_[np.tile([5, 7], 20), np.tile([9, 7], 20)]
    table, y = pd.DataFrame({"code": codes}), (codes - 7.0) ** 2 + np.sin(np.arange(80))
    spread = dd.from_pandas(table, 2).astype("category")
    expected = quick(gs.SemanticRegressor).fit(table.astype("category"), y)
    assert quick(gs.SemanticRegressor).fit(spread, y).model_ == expected.model_


@each_estimator
def test_an_array_takes_gaps_as_a_frame_does(kind):
    X, y = problem(kind)
    X[::7, 1] = np.nan
    frame, new = pd.DataFrame(X), np.where(np.eye(3), np.nan, X[1:4])
    with warnings.catch_warnings(action="ignore"):
        expected = outputs(quick(kind).fit(frame, y), pd.DataFrame(new))
        np.testing.assert_array_equal(outputs(quick(kind).fit(X, y), new), expected)


@pytest.mark.filterwarnings("ignore:Column")
def test_sequential_selection_takes_a_frame_with_gaps():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=list("abc"))
    y, table.loc[3, "b"], table.loc[::9, "c"] = 3 * table["b"], np.nan, np.nan
    search = quick(gs.SLMRegressor, step="optimal")
    selector = SequentialFeatureSelector(search, n_features_to_select=1, cv=2).fit(table, y)
    assert list(selector.get_feature_names_out()) == ["b"]


def test_a_fit_under_the_multiprocessing_backend_gives_the_same_model():
    X, y = problem(gs.SemanticRegressor)
    expected = quick(gs.SemanticRegressor).fit(X, y)
    with parallel_config(backend="multiprocessing"):
        assert quick(gs.SemanticRegressor, n_jobs=2).fit(X, y).model_ == expected.model_


@pytest.mark.parametrize("zone", ["America/Chicago", dt.timezone(dt.timedelta(hours=5.5))], ids=str)
def test_times_without_a_zone_are_in_that_of_training(zone, tmp_path):
    clock = pd.Series(pd.date_range("2024-03-08", periods=40, freq="5h"))
    zoned = clock.dt.tz_localize(zone, nonexistent=pd.Timedelta(hours=1))
    fitted = quick(gs.SLMRegressor).fit(zoned.to_frame("t"), np.arange(40.0))
    gs.save(fitted, tmp_path / "m.json")
    model, expected = gs.load(tmp_path / "m.json"), fitted.predict(zoned.to_frame("t"))
    mixed = pd.Series([*clock[:20], *zoned[20:].dt.tz_convert("Asia/Tokyo")], dtype=object)
    for times in (clock, clock.astype(object), mixed):
        np.testing.assert_array_equal(model.predict(times.to_frame("t")), expected)


def test_a_zone_that_training_lacked_is_pointed_out():
    clocks = pd.Series(pd.date_range("2024-01-01", periods=40, freq="h"))
    model = gs.SemanticRegressor(max_length=5, random_state=0)
    model.fit(pd.DataFrame({"t": clocks}), np.arange(40.0))
    with warnings.catch_warnings(action="error"):
        in_utc = model.predict(pd.DataFrame({"t": clocks.dt.tz_localize("UTC")}))
    with pytest.warns(UserWarning, match="had none or UTC in training"):
        in_chicago = model.predict(pd.DataFrame({"t": clocks.dt.tz_localize("America/Chicago")}))
    np.testing.assert_allclose(in_chicago - in_utc, 6, rtol=1e-3)


def test_training_in_several_zones_asks_for_one():
    zones = [dt.timezone(dt.timedelta(hours=hours)) for hours in (-6, -5)]
    times = [dt.datetime(2024, 3, day, tzinfo=zones[day > 9]) for day in range(1, 21)]
    model = quick(gs.SLMRegressor).fit(pd.DataFrame({"t": times}), np.arange(20.0))
    with pytest.raises(ValueError, match="several time zones"):
        model.predict(pd.DataFrame({"t": [dt.datetime(2024, 3, 5)]}))


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        ([0.5, 1.25, 2.0], [Decimal("0.50"), Decimal("1.25"), Decimal("2.00")]),
        ([0.1, 0.2, 0.3], np.float32([0.1, 0.2, 0.3])),
        (np.float32([0.1, 0.2, 0.3]), [0.1, 0.2, 0.3]),
        (pd.date_range("2024", periods=3), [dt.date(2024, 1, day) for day in (1, 2, 3)]),
        ([dt.date(2024, 1, day) for day in (1, 2, 3)], pd.date_range("2024", periods=3)),
    ],
    ids=str,
)
def test_a_category_matches_in_another_type(trained, given):
    labels = pd.Series(trained).astype("category").iloc[[0, 1, 2] * 9].reset_index(drop=True)
    model = quick(gs.SLMRegressor).fit(labels.to_frame("g"), [1.0, 5.0, 9.0] * 9)
    expected = model.predict(labels[:3].to_frame("g"))
    np.testing.assert_array_equal(model.predict(pd.DataFrame({"g": given})), expected)


@pytest.mark.parametrize("tenths", [7, 10])
def test_a_threshold_lies_clear_of_every_value(tenths):
    rng = np.random.default_rng(tenths)
    steps = rng.integers(21, size=300)
    y = 10.0 * (steps > tenths) + rng.normal(0, 0.3, 300)
    model = gs.SemanticRegressor(max_length=8, random_state=0)
    model.fit((steps / 10).astype(np.float32)[:, None], y)
    for values in (np.arange(21) / 10, np.arange(21) * 0.1, np.float32(np.arange(21) / 10)):
        assert model.predict(values[:, None]) == pytest.approx(10 * (np.arange(21) > tenths), abs=1)
