"""Tables as analysts have them: large, skewed, with rare events, many labels and wild cells."""

import numpy as np
import pandas as pd
import pytest
from exported import run_python
from fitting import problem
from scipy.special import expit
from sklearn.datasets import make_friedman1
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score, root_mean_squared_error

import deap_gsgp as gs


def regressor(**settings):
    return gs.SemanticRegressor(random_state=0, **settings)


def rare_events(rows, columns, level, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    odds = level + 1.2 * X[:, 0] - X[:, 1]
    return X, rng.random(rows) < expit(odds), odds


def test_fifty_positives_in_300_000_rows_are_learned():
    X, y, _ = rare_events(300_000, 8, -10, 0)
    model = gs.SemanticClassifier(random_state=0).fit(X, y)
    new, events, truth = rare_events(100_000, 8, -7, 1)
    assert 30 < y.sum() < 70
    assert (
        roc_auc_score(events, model.decision_function(new)) > roc_auc_score(events, truth) - 0.025
    )
    assert model.predict_proba(X)[:, 1].sum() == pytest.approx(y.sum(), rel=0.3)


@pytest.mark.parametrize("slope", [0.0, 1.0])
def test_a_flag_on_30_of_300_000_rows_gets_its_effect(slope):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(300_000, 3)), np.zeros(300_000)])
    X[rng.choice(300_000, 30, replace=False), 3] = 1
    y = slope * X[:, 0] + 3 * X[:, 3] + rng.normal(size=300_000)
    model = regressor().fit(X, y)
    effects = model.predict(X[:500] * [1, 1, 1, 0] + [0, 0, 0, 1]) - model.predict(
        X[:500] * [1, 1, 1, 0]
    )
    assert effects.mean() == pytest.approx(3, abs=0.5)


def test_steps_are_settled_on_all_the_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200_000, 6))
    truth = X @ [1, -2, 0.5, 0.3, 0, 0] + X[:, 0] * X[:, 1]
    model = regressor().fit(X, truth + 3 * rng.normal(size=200_000))
    # On 2,500 rows, the true form itself would be 0.15 away.
    assert root_mean_squared_error(truth, model.predict(X)) < 0.08


@pytest.mark.parametrize("seed", range(3))
def test_balanced_class_weights_do_not_overfit_a_few_positives(seed):
    X, y, _ = rare_events(2000, 10, -5.5, seed)
    new, events, _ = rare_events(50_000, 10, -5.5, 9)
    ours, linear = (
        roc_auc_score(events, each.fit(X, y).decision_function(new))
        for each in (
            gs.SemanticClassifier(class_weight="balanced", random_state=0),
            LogisticRegression(class_weight="balanced"),
        )
    )
    assert ours > linear - 0.01


def test_very_uneven_weights_do_not_overfit():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 8))
    y, weights = X[:1000, 0] + rng.normal(size=1000), rng.lognormal(0, 2, 1000)
    model = regressor().fit(X[:1000], y, sample_weight=weights)
    assert root_mean_squared_error(X[1000:, 0], model.predict(X[1000:])) < 0.4


@pytest.mark.parametrize(
    "shape", [lambda minutes: 0.5 * minutes, lambda minutes: 6 * np.sqrt(minutes)]
)
def test_a_fare_is_found_from_two_timestamps(shape):
    rng = np.random.default_rng(0)
    pickup = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.uniform(0, 365, 2000), "D")
    minutes = rng.uniform(2, 60, 2000)
    X = pd.DataFrame({"pickup": pickup, "dropoff": pickup + pd.to_timedelta(minutes, "min")})
    y = 3 + shape(minutes) + rng.normal(size=2000)
    assert regressor().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.97


def test_one_wild_cell_spoils_nothing():
    X, y = make_friedman1(3000, 10, noise=1.0, random_state=0)
    X[17, 0] = 9999
    assert regressor().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.95


def test_the_bound_lets_a_trend_go_on():
    rng = np.random.default_rng(0)
    X = np.column_stack([np.arange(3000.0), rng.normal(size=(3000, 11))])
    y = 0.1 * X[:, 0] + X[:, 1:] @ rng.uniform(0.5, 2, 11) + rng.normal(size=3000)
    model = regressor().fit(X[:2000], y[:2000])
    assert root_mean_squared_error(y[2000:], model.predict(X[2000:])) < 1.3


def test_an_exact_law_has_the_term_that_five_rows_need():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200_000, 2)), columns=["a", "b"]).assign(flag=0.0)
    X.loc[rng.choice(200_000, 5, replace=False), "flag"] = 1.0
    model = regressor().fit(X, X.a * X.b + 50 * X.flag)
    assert str(model.sympy()) == "a*b + 50*flag"


def test_a_law_is_not_exact_if_a_few_rows_in_no_sample_break_it():
    X = np.random.default_rng(0).normal(size=(150_000, 2))
    y = X[:, 0] * X[:, 1] + 50 * (X[:, 1] == np.sort(X[:, 1])[75_000])
    assert not regressor(max_iter=2).fit(X, y).stop_reason_.startswith("exact")


def test_the_effects_of_many_labels_are_shrunk():
    rng = np.random.default_rng(0)
    codes, effects = rng.integers(0, 100, (4000, 2)), rng.normal(0, 0.6, (2, 100))
    X = pd.DataFrame(codes, columns=["shop", "town"]).map("label {}".format)
    truth = effects[0, codes[:, 0]] + effects[1, codes[:, 1]]
    model = regressor().fit(X[:2000], truth[:2000] + rng.normal(size=2000))
    # Unshrunk effects would be 0.33 away, and none at all 0.85.
    assert root_mean_squared_error(truth[2000:], model.predict(X[2000:])) < 0.34


def test_many_labels_on_many_rows_get_no_dense_columns():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 100, (60_000, 10))
    X = pd.DataFrame({f"c{at}": pd.Categorical(each) for at, each in enumerate(codes.T)})
    held = regressor()._training_data(X, rng.normal(size=60_000), None, None)
    assert held.table.inputs.columns.shape[0] == 1000
    assert held.table.inputs.columns.nbytes < 50e6 and held.pool.size == 60_000


def test_many_classes_share_their_terms():
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(4000, 4))
    y = 3 * (3 * X[:, 0]).astype(int) + (3 * X[:, 1]).astype(int)
    model = gs.SemanticClassifier(random_state=0).fit(X[:3000], y[:3000])
    assert model.score(X[3000:], y[3000:]) > 0.95
    first, *others = model._fitted.climbs[0].stages[-1]
    assert len(others) == 8 and all(score.parents == first.parents for score in others)


def test_a_table_that_only_offers_the_interchange_protocol_is_refused():
    class Foreign:
        def __dataframe__(self, *args, **kwargs):
            return pytest.importorskip("pyarrow").table({"a": [1, 2, 3]}).__dataframe__()

    with pytest.raises(TypeError, match="X is a Foreign: convert it to a pandas"):
        regressor().fit(Foreign(), [1, 2, 3])


@pytest.mark.parametrize("library", ["polars", "pyarrow", "record batch"])
def test_another_librarys_table_gives_the_model_that_pandas_gives(library, tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "size": np.where(rng.random(200) < 0.1, np.nan, rng.normal(size=200)),
            "colour": rng.choice(np.array(["red", "blue", None]), 200),
            "grade": pd.Categorical(rng.choice(["1", "2", "3"], 200)),
            "day": (
                pd.Timestamp("2021-03-01") + pd.to_timedelta(rng.integers(0, 400, 200), "D")
            ).date,
            "time": pd.to_datetime(rng.integers(0, 10**9, 200), unit="s", utc=True),
            "member": rng.random(200) < 0.5,
        }
    )
    y = (X.colour == "red") + X.member + X["size"].fillna(2) + pd.to_datetime(X.day).dt.month / 4
    other = pytest.importorskip("pyarrow").Table.from_pandas(X)
    other = pytest.importorskip("polars").from_arrow(other) if library == "polars" else other
    other = other.to_batches()[0] if library == "record batch" else other
    ours, theirs = (regressor(max_iter=4).fit(table, y.to_numpy()) for table in (X, other))
    assert theirs.model_ == ours.model_ and list(theirs.feature_names_in_) == list(X)
    np.testing.assert_array_equal(theirs.predict(other), ours.predict(X))
    shuffled = other.select(list(X)[::-1])
    assert run_python(gs.to_python(ours))["predict"](shuffled) == pytest.approx(ours.predict(X))
    gs.to_excel(ours, tmp_path / "rows.xlsx", shuffled)
    assert (
        pd.read_excel(tmp_path / "rows.xlsx", engine="calamine")["member"].tolist()
        == X.member.tolist()
    )


@pytest.mark.parametrize("kind", [gs.SemanticRegressor, gs.SemanticClassifier])
def test_a_plain_formulas_steps_are_those_of_all_the_rows(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400_000, 2))
    noise = rng.logistic(size=400_000)
    y, linear = X @ [1.2, -0.9] + 3 * noise, LinearRegression()
    y, linear = (y, linear) if kind is gs.SemanticRegressor else (y > 0, LogisticRegression())
    model = kind(max_length=5, max_iter=1, random_state=0).fit(X, y)
    score = model.sympy() if kind is gs.SemanticRegressor else model.sympy()[True]
    # On 20,000 rows their standard errors are 4% of the lesser.
    wanted = np.ravel(linear.fit(X, y).coef_)
    assert [float(score.diff(x)) for x in ("x0", "x1")] == pytest.approx(wanted, rel=0.015)


def test_a_few_heavy_rows_among_very_many_count():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(150_000, 4)), np.ones(150_000)
    y, heavy = rng.normal(size=150_000), rng.choice(150_000, 30, replace=False)
    weights[heavy], y[heavy] = 1e5, 10 + 3 * X[heavy, 3]
    linear = LinearRegression().fit(X, y, weights).score(X, y, weights)
    assert regressor(max_iter=6).fit(X, y, weights).score(X, y, weights) > linear - 0.1


def test_no_sample_lacks_one_of_many_rare_classes():
    y = np.append(np.zeros(20_000, int), np.arange(1, 201).repeat(12))
    X = np.random.default_rng(0).normal(size=(len(y), 2))
    held = gs.SemanticClassifier()._training_data(X, y, None, None)
    assert {len(set(held.sample(1500, seed).target)) for seed in range(20)} == {201}


@pytest.mark.parametrize("dtype", ["f4", "u1"])
def test_a_warm_start_takes_an_array_of_any_type(dtype):
    X, y = problem(gs.SemanticRegressor)
    model = regressor(max_iter=2, warm_start=True).fit(X.astype(dtype), y)
    assert (
        model.set_params(max_iter=4).fit(X.astype(dtype), y).model_
        == regressor(max_iter=4).fit(X, y).model_
    )


def test_a_model_that_time_left_unsettled_says_so():
    X = np.random.default_rng(0).normal(size=(25_000, 2))
    assert "fitted to a sample" in regressor(max_time=0).fit(X, np.sin(X[:, 0])).stop_reason_


def test_a_plain_formula_of_rare_events_has_the_terms_that_they_support():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200_000, 3))
    y = rng.random(200_000) < expit(-7.5 + X[:, 0] + 1.5 * (X[:, 1] > 0.3) + 0.4 * X[:, 2])
    text = gs.SemanticClassifier(max_length=10, max_iter=2, random_state=0).fit(X, y).text()
    assert "[x1 > 0." in text and "x2" in text


@pytest.mark.parametrize("level", [0.05, 0.25])
def test_a_low_quantile_of_a_nearly_exact_floor_has_its_share_below(level):
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 9, (600, 2))
    y = (
        X[:, 0] ** 1.5
        + 2 * np.sin(X[:, 1]) * np.cos(X[:, 0])
        + 30 * rng.random(600) * (rng.random(600) < 0.15)
    )
    model = regressor(loss="quantile", quantile=level, functions=["min", "max"]).fit(X, y)
    assert (y < model.predict(X)).mean() == pytest.approx(level, abs=0.01)
