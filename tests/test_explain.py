"""Contributions against Shapley values that are worked out by brute force from `predict`."""

import json
import math
import pickle
import warnings
from dataclasses import replace
from itertools import combinations

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from fitting import mixed_table
from sklearn.base import is_classifier

import deap_gsgp as gs

pytestmark = pytest.mark.filterwarnings("ignore:Column")


def scores(model, X):
    if is_classifier(model):
        return np.reshape(model.decision_function(X), (len(X), -1))
    predicted = model.predict(X)[:, None]
    return np.log(predicted) if model.loss in ("poisson", "gamma", "tweedie") else predicted


def as_array(explained):
    return np.dstack([*explained.values()] if isinstance(explained, dict) else [explained])


def brute_force(model, X, row, repeats=20):
    """Every subset of the columns, with each absent one shuffled on its own. The base is last."""
    rng, width = np.random.default_rng(0), X.shape[1]
    drawn = [rng.permutation(np.tile(np.arange(len(X)), repeats)) for _ in X]
    both, means = pd.concat([X, row], ignore_index=True), {}
    for known in (x for size in range(width + 1) for x in combinations(range(width), size)):
        places = [0 * own + len(X) if at in known else own for at, own in enumerate(drawn)]
        mixed = pd.DataFrame(
            {name: both[name].array[own] for name, own in zip(X, places, strict=True)}
        )
        means[frozenset(known)] = scores(model, mixed).mean(axis=0)
    values = [
        sum(
            (means[x | {at}] - mean) / (width * math.comb(width - 1, len(x)))
            for x, mean in means.items()
            if at not in x
        )
        for at in range(width)
    ]
    return np.array([*values, means[frozenset()]])


def table(seed, rows=400):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.normal(size=rows), "b": rng.uniform(1, 3, rows)})
    X["kind"] = rng.choice(["p", "q", "r"], rows, p=[0.6, 0.3, 0.1])
    X["c"] = X["a"] + rng.normal(size=rows)
    signal = (
        np.tanh(2 * X["a"] - X["c"]) + X["b"] * (X["kind"] == "q") + np.abs(X["c"]) * X["b"] / 3
    )
    X.loc[rng.random(rows) < 0.1, "b"] = np.nan
    return X, signal.to_numpy(), rng


def noisy(signal, rng):
    return signal + rng.normal(0, 0.2, len(signal))


def classes(count):
    return lambda signal, rng: pd.qcut(
        signal + rng.normal(0, 0.5, len(signal)), count, labels=False
    )


CASES = {
    "default": (gs.SemanticRegressor(), noisy),
    "short": (gs.SemanticRegressor(max_length=12), noisy),
    "small": (gs.SemanticRegressor(max_complexity=60), noisy),
    "growth": (gs.SemanticRegressor(max_length=10), lambda *x: np.exp(noisy(*x) / 2)),
    "monotone": (gs.SemanticRegressor(monotonic_cst={"b": 1}), noisy),
    "pairs": (gs.SemanticRegressor(max_interaction=2), noisy),
    "quantile": (gs.SemanticRegressor(quantile=0.8), noisy),
    "counts": (gs.SemanticRegressor(loss="poisson"), lambda x, rng: rng.poisson(np.exp(x / 2))),
    "gamma": (gs.SemanticRegressor(loss="gamma"), lambda x, rng: rng.gamma(5, np.exp(x / 2))),
    "two classes": (gs.SemanticClassifier(), classes(2)),
    "three classes": (gs.SemanticClassifier(), classes(3)),
}


def assert_is_shapley(model, X, tolerance, count=3):
    found, expected = as_array(model.explain(X)), scores(model, X)
    np.testing.assert_allclose(found.sum(axis=1), expected, atol=1e-10 * np.abs(expected).max())
    assert np.ptp(found[:, -1], axis=0).max() == 0
    for at in [*range(count - 1), int(expected[:, 0].argmax())]:
        truth = brute_force(model, X, X.iloc[[at]])
        np.testing.assert_allclose(found[at], truth, atol=tolerance * expected.std())


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("name", CASES)
def test_contributions_are_shapley_values_after_loading_too(name, seed, tmp_path):
    (template, target), (X, signal, rng) = CASES[name], table(seed)
    model = type(template)(**template.get_params() | {"random_state": seed, "max_iter": 12})
    model.fit(X, target(signal, rng))
    assert_is_shapley(model, X, 0.04, 2)
    gs.save(model, tmp_path / "model.json")
    loaded = gs.load(tmp_path / "model.json")
    np.testing.assert_array_equal(as_array(loaded.explain(X)), as_array(model.explain(X)))
    sizes = np.abs(as_array(model.explain(X))[:, :-1]).mean(axis=(0, 2))
    np.testing.assert_allclose(loaded.feature_importances_, sizes / sizes.sum(), atol=0.04)
    assert loaded.feature_importances_.sum() == pytest.approx(1)


@pytest.fixture(scope="module")
def fitted():
    X, signal, rng = table(2)
    X["idle"] = 1.0
    return gs.SemanticRegressor(random_state=0, max_iter=12).fit(X, noisy(signal, rng)), X


def test_an_additive_model_gives_each_effect_less_its_training_mean():
    X, y = mixed_table(300)
    weights = np.arange(300) % 3 + 1
    model = gs.SemanticRegressor(max_interaction=1, random_state=0).fit(X, y, weights)
    found = model.explain(X)
    assert found["base"][0] == pytest.approx(np.average(model.predict(X), weights=weights), 1e-12)
    for name in X:
        alone = model.predict(X.iloc[[1] * len(X)].reset_index(drop=True).assign(**{name: X[name]}))
        np.testing.assert_allclose(
            found[name], alone - np.average(alone, weights=weights), atol=1e-12
        )


def test_a_law_that_is_a_product_is_exact():
    X = pd.DataFrame(np.random.default_rng(0).uniform(0.2, 3, (200, 3)), columns=[*"mnr"])
    model = gs.SemanticRegressor(random_state=0).fit(X, 3 * X["m"] * X["n"] / X["r"] ** 2)
    parts = np.array([3 * X["m"], X["n"], X["r"] ** -2])
    (a, b, c), (_, mb, mc) = parts, parts.mean(axis=1)
    expected = (a - a.mean()) * (b * c / 3 + (b * mc + mb * c) / 6 + mb * mc / 3)
    np.testing.assert_allclose(model.explain(X)["m"], expected, atol=1e-7)


def test_a_law_that_is_undefined_between_its_rows_still_sums():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.uniform(1, 5, 80)}).assign(b=lambda x: x["a"] * rng.random(80))
    model = gs.SemanticRegressor(template="k*sqrt(a - b)").fit(X, 2 * np.sqrt(X["a"] - X["b"]))
    np.testing.assert_allclose(model.explain(X).sum(axis=1), model.predict(X))
    assert model.feature_importances_.sum() == pytest.approx(1)
    with pytest.raises(ValueError, match="undefined on row 0"):
        model.explain(X.assign(b=9.0))


def test_a_template_with_groups():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"t": rng.uniform(0, 4, 90), "run": np.repeat(["u", "v", "w"], 30)})
    y = np.repeat([1, 2, 5], 30) * np.exp(-X["t"] / 2) + rng.normal(0, 0.02, 90)
    model = gs.SemanticRegressor(template="A*exp(-k*t)", per_group={"A": "run"}).fit(X, y)
    assert_is_shapley(model, X, 0.03)
    with pytest.raises(ValueError, match="per_group found no value"):
        model.explain(X.assign(run="new"))


@pytest.mark.parametrize("grows", [False, True])
def test_a_calendar_and_many_labels_count_as_their_columns(grows):
    rng = np.random.default_rng(0)
    days, shops = np.divmod(np.arange(4200), 14)
    X = pd.DataFrame({"day": pd.Timestamp("2022-01-03") + pd.to_timedelta(days, "D")})
    X["shop"], X["price"] = [f"s{x}" for x in shops], rng.uniform(1, 2, 4200)
    y = days / 300 + 0.6 * (days % 7 > 4) + rng.normal(0, 0.5, 14)[shops] - X["price"] / 2
    y = y + rng.normal(0, 0.1, 4200)
    model = gs.SemanticRegressor(random_state=0, max_iter=8).fit(X, np.exp(y) if grows else y)
    assert model.model_.structure.baseline.multiplies == grows
    assert list(model.explain(X)) == ["day", "shop", "price", "base"]
    assert_is_shapley(model, X, 0.05, 2)


@pytest.mark.parametrize("rows", [150, 3000])
def test_rows_that_meet_the_bounds(rows):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=rows)})
    X["b"], X["c"] = X["a"] + rng.normal(0, 0.15, rows), rng.normal(size=rows)
    y = 6 * (X["a"] - X["b"]) + np.sign(np.sin(3 * X["c"])) + rng.normal(0, 0.3, rows)
    model = gs.SemanticRegressor(random_state=0, max_iter=15).fit(X, y)
    far = X.assign(a=X["a"] * 50)
    np.testing.assert_allclose(model.explain(far).sum(axis=1), model.predict(far), atol=1e-9)
    found, truth = model.explain(X[:1]).iloc[0], brute_force(model, X, X[:1])[:, 0]
    np.testing.assert_allclose(found, truth, atol=0.06 * np.abs(truth).max() + 0.06 * y.std())


def test_unseen_labels_and_new_gaps_sum_to_the_prediction(fitted):
    model, X = fitted
    odd = X.assign(kind=X["kind"].where(X.index % 2 > 0, "new"), a=X["a"].where(X.index % 3 > 0))
    np.testing.assert_allclose(model.explain(odd).sum(axis=1), model.predict(odd), atol=1e-12)
    pd.testing.assert_frame_equal(model.explain(odd)[1::6], model.explain(X)[1::6], atol=1e-12)


def test_the_table_has_the_index_and_every_input(fitted):
    model, X = fitted
    found = model.explain(X.set_index(X.index[::-1] * 2))
    assert list(found) == [*X, "base"] and found.index[0] == 798
    assert not found["idle"].any() and model.feature_importances_[-1] == 0
    for same in (X.drop(columns="idle"), pl.from_pandas(X), X.to_numpy()):
        with warnings.catch_warnings(action="ignore"):
            np.testing.assert_array_equal(model.explain(same), found)
    np.testing.assert_allclose(model.explain(X[7:8]), found[7:8], atol=1e-13)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).explain(X), found)
    short = model.at_length(8)
    np.testing.assert_allclose(short.explain(X).sum(axis=1), short.predict(X))


def test_arrays_a_column_named_base_and_a_constant():
    X = np.random.default_rng(0).normal(size=(60, 2)).astype(np.float32)
    model = gs.SemanticRegressor(max_iter=3).fit(X, X[:, 0])
    assert list(model.explain(X)) == ["x0", "x1", "base"]
    np.testing.assert_allclose(model.explain(X.tolist()).sum(axis=1), model.predict(X), atol=1e-9)
    with pytest.raises(ValueError, match="infinity"):
        model.explain(np.add(X, [np.inf, 0]))
    named = pd.DataFrame(X, columns=["base", "b"])
    flat = gs.SemanticRegressor().fit(named, np.full(60, 4.0))
    assert flat.explain(named).iloc[0].to_dict() == {"base": 0, "b": 0, "base_": 4}
    assert flat.feature_importances_.tolist() == [0, 0]


def test_threads_change_nothing(fitted):
    model, X = fitted
    short, many = model.at_length(8), X.sample(70_000, replace=True, random_state=0)
    alone = short.explain(many)
    pd.testing.assert_frame_equal(short.set_params(n_jobs=2).explain(many), alone, check_exact=True)


def test_dask_tables_are_explained_lazily(fitted):
    model, X = fitted
    parts = dd.from_pandas(X, npartitions=3)
    broken = parts.map_partitions(lambda part: 1 / 0, meta=parts._meta)
    assert list(model.explain(broken).columns) == [*X, "base"]
    pd.testing.assert_frame_equal(model.explain(parts).compute(), model.explain(X))
    pd.testing.assert_frame_equal(
        model.explain(parts[parts["a"] > 9]).compute(), model.explain(X)[:0], check_index_type=False
    )
    numbers = X[["a", "c"]].to_numpy()
    three = gs.SemanticClassifier(max_iter=3).fit(numbers, np.digitize(X["a"], [-0.5, 0.5]))
    lazy = three.explain(da.from_array(numbers, chunks=150))
    np.testing.assert_allclose(lazy[2].compute(), three.explain(numbers)[2])


@pytest.mark.parametrize("rows", [11, 600])
def test_a_file_repeats_no_cell_and_tells_nothing_of_an_unread_column(rows, tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"pay": rng.normal(5e4, 1e4, rows), "secret": rng.normal(size=rows)})
    X["claim"] = rng.lognormal(size=rows) * (np.arange(rows) % 15 < 4)
    X["seen"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(1e7, size=rows), "s")
    model = gs.SemanticRegressor(template="a*pay + b*claim + c*seen")
    model.fit(X, X["pay"] / 1e4 + X["claim"], rng.lognormal(size=rows))
    gs.save(model, path := tmp_path / "model.json")
    marginals = json.loads(path.read_text())["model"]["background"]["marginals"]
    assert [each["column"] for each in marginals] == [0, 2, 3]
    for each in marginals:
        cells = model._columns(X)[each["column"]]
        assert np.abs(np.subtract.outer(each["values"], cells[cells != 0])).min() > 1e-7
    assert 0 in marginals[1]["values"]


def test_a_clipped_sum_beside_large_effects_of_labels():
    rng = np.random.default_rng(2)
    X = pd.DataFrame(rng.normal(size=(2000, 3)), columns=[*"abc"])
    X["shop"] = [f"s{x}" for x in np.arange(2000) % 60]
    y = np.sin(2 * X["b"]) + X["a"] + X["c"] + 20 * rng.normal(size=60)[np.arange(2000) % 60]
    model = gs.SemanticRegressor(random_state=0, max_iter=8).fit(X, y + rng.normal(0, 0.3, 2000))
    whole = model.model_.structure
    assert whole.baseline.total.terms
    member = model._fitted.front[0]
    bounded = replace(whole, link=whole.link._replace(low=-6.5, high=6.5))
    model._fitted.front[0] = replace(member, structure=bounded, scores=bounded.scores)
    far = X.assign(a=X["a"] * 4, c=X["c"] * 4)
    np.testing.assert_allclose(model.explain(far).sum(axis=1), model.predict(far), atol=1e-9)


@pytest.mark.parametrize("template", ["p/(b - a)", "p*a/(a*(b - a)^2)", "p*(b - a)^-1"])
def test_a_pole_between_correlated_columns_gets_a_warning(template):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.uniform(1, 5, 60)}).assign(
        b=lambda x: x["a"] + rng.uniform(0.2, 0.5, 60)
    )
    model = gs.SemanticRegressor(template=template).fit(X, 1 / (X["b"] - X["a"]))
    with pytest.warns(UserWarning, match="'a' and 'b' reach a pole"):
        model.explain(X)
    with warnings.catch_warnings(action="error"):
        model.fit(X := X.assign(b=X["b"] + 6), 1 / (X["b"] - X["a"])).explain(X)


def test_a_file_without_the_means_falls_back_on_the_marginals(fitted, tmp_path):
    model, X = fitted
    gs.save(model, path := tmp_path / "model.json")
    document = json.loads(path.read_text())
    document["model"]["background"] |= {"functions": [], "means": []}
    path.write_text(json.dumps(document))
    gs.save(gs.load(path), path)
    np.testing.assert_allclose(gs.load(path).explain(X), model.explain(X), atol=0.02)


def test_a_background_without_a_structure_is_refused(fitted, tmp_path):
    gs.save(fitted[0], path := tmp_path / "model.json")
    document = json.loads(path.read_text())
    document["model"]["front"][0]["structure"] = None
    path.write_text(json.dumps(document))
    with pytest.raises(gs.ModelFileError, match="no structure to explain"):
        gs.load(path)


def test_a_model_without_a_background_says_so(fitted, tmp_path):
    X, saving = fitted[1], gs.Checkpoint(tmp_path / "fit.json", every=1)
    gs.SemanticRegressor(max_iter=2).fit(X, np.sin(3 * X["a"]) + X.index % 2, callback=saving)
    unfinished = gs.load(tmp_path / "fit.json")
    assert not hasattr(unfinished, "feature_importances_")
    assert not hasattr(gs.SemanticRegressor(), "feature_importances_")
    with pytest.raises(ValueError, match="Fit it again"):
        unfinished.explain(X)
