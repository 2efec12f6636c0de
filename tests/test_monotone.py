"""`monotonic_cst` holds on every row, and not only near the training data."""

import numpy as np
import pandas as pd
import pytest
from exported import run_python

import deap_gsgp as gs
from deap_gsgp._core.graph import constant, variable
from deap_gsgp._engine.evaluation import evaluate
from deap_gsgp._model.factors import FACTORS

TRENDS = {"age": 1, "debt": -1}


def table(rows, seed=0):
    """Its target goes against both trends in places."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"age": rng.uniform(18, 80, rows), "debt": rng.lognormal(size=rows)})
    X = X.assign(swing=rng.normal(size=rows), shop=rng.choice(list("abcdefghijkl"), rows))
    y = (
        X.age / 15
        + np.sin(X.age / 4)
        - np.log(X.debt) * (1 + X.swing)
        + (X.shop < "d") * X.age / 30
    )
    X.loc[::17, "debt"] = np.nan
    return X, (y + rng.normal(0, 0.5, rows)).to_numpy()


def assert_monotone(predict, seed=1):
    rng, rows = np.random.default_rng(seed), table(40, seed)[0]
    rows["swing"] *= 10.0 ** rng.integers(0, 3, 40)
    for name, trend in TRENDS.items():
        values = np.unique([*np.linspace(0, 100, 150), *rng.lognormal(0, 3, 150)])
        grid = rows.loc[rows.index.repeat(len(values))].assign(**{name: np.tile(values, 40)})
        curves = predict(grid).reshape(40, -1)
        assert (trend * np.diff(curves) >= -1e-12 * np.abs(curves[:, 1:])).all()


@pytest.mark.parametrize("limit", [None, 16])
@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "gamma"])
def test_the_model_and_its_whole_front_keep_to_the_trends(loss, limit):
    X, y = table(500)
    y = np.exp(y / 4) if loss == "gamma" else y
    model = gs.SemanticRegressor(
        loss=loss, monotonic_cst=TRENDS, max_length=limit, max_iter=6, random_state=0
    )
    assert model.fit(X, y).score(X, y) > 0.5
    assert len(model.front_) > 3
    for member in model._fitted.candidates:
        assert_monotone(lambda rows, x=member: evaluate(x.model.outputs, model._columns(rows))[0])


@pytest.mark.parametrize("limit", [None, 12])
def test_two_classes_keep_to_the_trends_in_a_file_and_an_export(limit, tmp_path):
    X, y = table(600)
    model = gs.SemanticClassifier(
        monotonic_cst=TRENDS, max_length=limit, max_iter=6, random_state=0
    )
    gs.save(model.fit(X, y > 4), tmp_path / "model.json")
    loaded = gs.load(tmp_path / "model.json")
    assert loaded.monotonic_cst == TRENDS and loaded.score(X, y > 4) > 0.75
    assert_monotone(loaded.decision_function)
    assert_monotone(lambda rows: run_python(gs.to_python(loaded))["predict_proba"](rows)[:, 1])
    with pytest.raises(ValueError, match="constraints"):
        loaded.set_params(warm_start=True, monotonic_cst=None).fit(X, y > 4)


def test_settling_on_many_rows_keeps_to_the_trends():
    X, y = table(45_000)
    assert_monotone(
        gs.SemanticRegressor(monotonic_cst=TRENDS, max_iter=3, random_state=0).fit(X, y).predict
    )


@pytest.mark.parametrize("given", [[1, 0], {0: 1}, pd.Series({"x1": 0, "x0": 1}), np.array([1, 0])])
def test_a_trend_against_an_exact_law_leaves_its_column_out(given):
    X = np.random.default_rng(0).uniform(1, 2, (200, 2))
    model = gs.SemanticRegressor(monotonic_cst=given, max_iter=5, random_state=0).fit(
        X, 1 / X[:, 0]
    )
    assert np.diff(model.predict([[1, 1.5], [2, 1.5]])) >= 0


@pytest.mark.parametrize("name", [name for name, kind in FACTORS.items() if kind.offers])
def test_the_factor_table_is_right_about_directions_and_signs(name):
    kind, x = FACTORS[name], np.linspace(-9, 9, 721)[None]
    for u in (1.0,) if kind.has_labels else (0.5, 2.0):
        (values,) = evaluate([kind.value(constant(u), variable(0))], x)
        values = values[np.isfinite(values)]
        assert ((kind.direction or 0) * np.diff(values) >= 0).all()
        assert values.min() >= 0 or not (kind.is_positive or kind.is_test)


@pytest.mark.parametrize(
    ("settings", "error", "words"),
    [
        ({"monotonic_cst": {"aeg": 1}}, ValueError, "Did you mean 'age'"),
        ({"monotonic_cst": {"age": 2}}, ValueError, "1, -1 or 0 for 'age'"),
        ({"monotonic_cst": {"shop": 1}}, ValueError, "'shop' holds labels"),
        ({"monotonic_cst": [1, 0]}, ValueError, "2 item"),
        ({"monotonic_cst": "age"}, TypeError, "a dict"),
        ({"monotonic_cst": TRENDS, "functions": ["tanh"]}, ValueError, '"min" and "max"'),
    ],
)
def test_a_bad_constraint_is_named(settings, error, words):
    with pytest.raises(error, match=words):
        gs.SemanticRegressor(**settings).fit(*table(50))


def test_several_classes_and_a_start_are_refused():
    import sympy

    X, y = table(60)
    with pytest.raises(ValueError, match="two classes"):
        gs.SemanticClassifier(monotonic_cst=TRENDS).fit(X, np.digitize(y, [3, 5]))
    with pytest.raises(ValueError, match="start"):
        gs.SemanticRegressor(monotonic_cst=TRENDS, start=2 * sympy.Symbol("age")).fit(X, y)


def test_a_number_that_is_one_columns_label_and_anothers_place_is_refused():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=[1, 2, 3])
    with pytest.raises(ValueError, match="write 'x1' or 'x2'"):
        gs.SemanticRegressor(monotonic_cst={1: 1}).fit(X, X[1])


def test_a_trend_holds_for_a_column_of_huge_numbers():
    X = np.random.default_rng(0).uniform(1, 9, (300, 1))
    model = gs.SemanticRegressor(monotonic_cst=[1], max_iter=4, random_state=0)
    model.fit(1e155 * X, np.sin(2 * X[:, 0]) + X[:, 0] / 2)
    assert np.diff(model.predict(1e155 * np.sort(X, axis=0))).min() >= -1e-12
