"""How a label is matched, what an unseen one gets, and what a file says of unread columns."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
import sympy
from exported import run_sympy
from fitting import quick

import deap_gsgp as gs

SECRETS = "example.com", "987654", "9.87654"


def smokers(rows=400):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"smoker": np.where(np.arange(rows) % 4, "never", "current")})
    table["age"] = rng.uniform(20, 60, rows)
    return table, 2e4 * (table.smoker == "current") + 100 * table.age + rng.normal(0, 300, rows)


@pytest.fixture(scope="module", params=[{}, {"max_length": 8}], ids=str)
def priced(request):
    return gs.SemanticRegressor(random_state=0, **request.param).fit(*smokers())


def rows_of(*labels):
    return pd.DataFrame({"smoker": pd.Series(labels, dtype=object), "age": 40.0})


@pytest.mark.filterwarnings("error")
def test_case_and_outer_spaces_are_ignored(priced):
    predicted = priced.predict(rows_of("never", "Never", "never ", "\xa0NEVER\t"))
    assert len(set(predicted)) == 1 and predicted[0] == pytest.approx(4000, abs=200)


def test_an_unseen_label_takes_each_tests_share_and_a_wider_interval(priced):
    rows = rows_of("current", "never", "former", None)
    with pytest.warns(UserWarning) as caught:
        (current, never, former, gap), bounds = priced.predict(rows), priced.predict_interval(rows)
        staged = list(priced.staged_predict(rows))
    assert "'former'" in str(caught[0].message)
    assert former == gap == pytest.approx(0.25 * current + 0.75 * never, rel=1e-3)
    assert np.ptp(bounds[1]) < 1500 and bounds[2, 0] <= never and bounds[2, 1] > 0.9 * current
    assert staged[-2][1] + 1000 < staged[-2][2] < staged[-2][0] - 1000


def test_an_exact_match_comes_first_and_a_doubtful_one_is_unseen():
    table = pd.DataFrame({"gene": ["aa", "Aa", "AA", "bb"] * 10})
    model = gs.SemanticRegressor(random_state=0).fit(table, [1.0, 5, 12, 30] * 10)
    with pytest.warns(UserWarning, match="'aA'"):
        predicted = model.predict(pd.DataFrame({"gene": ["aa", "Aa", "AA", "BB", "aA", "?"]}))
    assert predicted == pytest.approx([1, 5, 12, 30, predicted[5], predicted[4]], abs=1e-3)


def test_a_test_of_several_labels_takes_their_shares_together_by_weight():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"shop": list("abcde") * 60, "x": rng.normal(size=300)})
    y = 10.0 * table.shop.isin(["a", "b"]) + table.x + rng.normal(0, 0.1, 300)
    model = gs.SemanticRegressor(max_length=6, random_state=0).fit(table, y, [3, 1, 1, 1, 2] * 60)
    with pytest.warns(UserWarning, match="'z'"):
        assert model.predict(pd.DataFrame({"shop": ["z"], "x": 0.0})) == pytest.approx(5, abs=0.1)


def customers(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(240, 3)), columns=["a", "b", "salary"])
    table["email"] = np.repeat([f"person{number}@example.com" for number in range(60)], 4)
    table.loc[3, "salary"] = 987654.321
    y = 2 * np.sin(2 * table.a) + table.a * table.b.abs() + 2 * (table.b > 0.5)
    return table, y + rng.normal(0, 0.4, 240)


@pytest.mark.parametrize(("seed", "settings"), [(0, {}), (1, {}), (4, {}), (2, {"max_length": 15})])
def test_nothing_of_an_unread_column_is_needed_or_stored(seed, settings, tmp_path):
    table, y = customers(seed)
    model = gs.SemanticRegressor(random_state=seed, **settings).fit(table, y)
    gs.save(model, path := tmp_path / "m.json")
    assert [column.kind for column in model.model_.columns[2:]] == ["unused"] * 2
    assert not any(secret in path.read_text() for secret in SECRETS)
    saved, loaded = json.loads(path.read_text()), gs.load(path)
    assert not {"x2", "x3"} & {
        str(x) for at in saved["model"]["features"] for x in saved["nodes"][at]
    }
    for rows in (table, table[["a", "b"]], table.assign(email=None, salary="none")):
        np.testing.assert_array_equal(loaded.predict(rows), model.predict(table))
        np.testing.assert_array_equal(loaded.predict_interval(rows), model.predict_interval(table))
    with pytest.raises(ValueError, match="now missing:\n- b"):
        loaded.predict(table[["a"]])
    if seed == 0:
        assert loaded.set_params(warm_start=True).fit(table, y).model_ == model.model_


@pytest.mark.parametrize("kind", ["shift", "slope", "one label"])
def test_many_labels_are_read_where_they_pay(kind):
    rng = np.random.default_rng(0)
    codes, x = np.arange(900) % 15, rng.normal(size=900)
    table = pd.DataFrame({"shop": [f"shop {code}" for code in codes], "x": x})
    effects = {"shift": np.sin(codes) / 2, "slope": x * (-1) ** codes, "one label": codes == 7}
    y = 3 * np.abs(x) + effects[kind] + rng.normal(0, 0.5, 900)
    model = gs.SemanticRegressor(random_state=0).fit(table, y)
    assert model.model_.columns[0].kind == "category"


def test_a_copy_at_a_length_saves_only_its_own_formula(tmp_path):
    table, y = customers(0)
    y += 20 * table.a + np.repeat(np.random.default_rng(0).normal(size=60), 4)
    model = gs.SemanticRegressor(max_iter=8, random_state=0).fit(table, y)
    assert model.model_.columns[3].levels
    gs.save(short := model.at_length(3), path := tmp_path / "m.json")
    assert not any(secret in path.read_text() for secret in SECRETS)
    loaded = gs.load(path)
    assert len(loaded.front_) == 1 and loaded.constants_.equals(short.constants_)
    bounds = loaded.predict_interval(table[["a"]])
    np.testing.assert_array_equal(bounds, short.predict_interval(table))
    assert ((bounds[:, 0] < y) & (y < bounds[:, 1])).mean() == pytest.approx(0.9, abs=0.05)


def test_generations_that_read_other_columns_are_saved_only_to_go_on_from(tmp_path):
    X = np.random.default_rng(0).normal(size=(80, 12))
    model = quick(gs.SSHCRegressor, max_iter=30, prune=True).fit(X, X[:, 0])
    gs.save(model, tmp_path / "m.json")
    loaded = gs.load(tmp_path / "m.json")
    assert loaded.history_.equals(model.history_)
    with pytest.raises(ValueError, match="warm_start=True before saving"):
        loaded.staged_predict(X)
    assert loaded.set_params(warm_start=True).fit(X, X[:, 0]).model_ == model.model_
    gs.save(model.set_params(warm_start=True), tmp_path / "m.json")
    stages = [list(each.staged_predict(X)) for each in (model, gs.load(tmp_path / "m.json"))]
    np.testing.assert_array_equal(*stages)


def test_intervals_may_need_a_column_that_only_the_noise_follows(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=800), "rough": rng.uniform(0.1, 2, 800)})
    y = 5 * table.x + table.rough * rng.normal(size=800)
    gs.save(gs.SemanticRegressor(max_length=3, random_state=0).fit(table, y), tmp_path / "m.json")
    model, rows = gs.load(tmp_path / "m.json"), pd.DataFrame({"x": 0.0, "rough": [0.2, 1.9]})
    narrow, wide = np.diff(model.predict_interval(rows)).ravel()
    assert wide > 3 * narrow and len(model.predict(rows[["x"]])) == 2


@pytest.mark.parametrize("seed", range(3))
def test_labels_that_seldom_repeat_are_read_if_the_repeats_show_an_effect(seed):
    rng = np.random.default_rng(seed)
    codes = np.r_[:12, :8]
    table = pd.DataFrame({"batch": [f"b{code}" for code in codes], "x": rng.normal(size=20)})
    y = rng.normal(0, 20, 12)[codes] + table.x + rng.normal(size=20)
    with warnings.catch_warnings(action="error"):
        assert (
            gs.SemanticRegressor(max_iter=20, random_state=0).fit(table, y).score(table, y) > 0.95
        )
    for rows, target in ((table, rng.normal(size=20)), (table.iloc[codes], y[codes].to_numpy())):
        with pytest.warns(UserWarning, match="looks like an identifier"):
            quick(gs.SLMRegressor).fit(rows, target)


def test_a_gap_in_sympy_gives_what_predict_gives_or_no_number():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.uniform(0, 9, 300), "k": rng.choice([1, 2, 2, 2, 3, 4], 300)})
    y = 5.0 * (table.x > 2) + 3 * (table.k == 2) + rng.normal(0, 0.1, 300)
    model = gs.SemanticRegressor(max_length=8, random_state=0).fit(table, y)
    rows = pd.DataFrame({"x": [np.nan, 1, 1, 7], "k": [1, np.nan, 3, 2]})
    for formula in (gs.to_sympy(model), sympy.sympify(gs.to_text(model))):
        assert run_sympy(formula, ["x", "k"], rows) == pytest.approx([5, 3, 0, 8], abs=0.1)


def test_text_that_matches_only_without_its_last_zeros_is_named():
    model = quick(gs.SLMRegressor).fit(pd.DataFrame({"v": ["3.1", "3.9"] * 5}), [1.0, 2] * 5)
    with pytest.warns(UserWarning, match="'3.10'; it counts as '3.1'"):
        model.predict(pd.DataFrame({"v": ["3.10"]}))


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_rows_in_a_list_may_hold_labels_that_are_not_read(tmp_path):
    table = pd.DataFrame(
        {"x": np.arange(9.0), "c": list("abc") * 3, "pay": 63229.25 + np.arange(9) % 2}
    )
    model = gs.SemanticRegressor(random_state=0).fit(table, 2 * table.x)
    for rows in (table.to_numpy(), table.to_numpy().tolist()):
        assert model.predict(rows) == pytest.approx(2 * table.x)
    gs.save(quick(gs.SSHCRegressor, standardize=False).fit(table, np.ones(9)), tmp_path / "m.json")
    assert "63229" not in (tmp_path / "m.json").read_text()
