"""Standard errors and intervals hold as often as they say, and agree with NumPy's."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtr

import deap_gsgp as gs


def fit(X, y, weights=None, **settings):
    return gs.SemanticRegressor(random_state=0, **settings).fit(X, y, weights)


def line_table(rng, kind, n=300):
    x = rng.gamma(3, 1, n)
    noise = rng.normal(size=n) * (x / 3 if kind == "uneven" else 1.0)
    weights = rng.lognormal(0, 1, n) if "survey" in kind else None
    weights = np.ceil(100 * weights) if kind == "whole survey" else weights
    return pd.DataFrame({"x": x}), 5 * x - 3 + noise, weights


def least_squares(X, y, weights):
    """The classical and the HC3 errors of an intercept and slopes."""
    roots = np.ones(len(y)) if weights is None else np.sqrt(weights)
    design = np.column_stack([np.ones(len(y)), X]) * roots[:, None]
    solver = np.linalg.pinv(design)
    residuals = y * roots - design @ solver @ (y * roots)
    variance = residuals @ residuals / (len(y) - len(solver))
    left_out = residuals / (1 - np.einsum("nk,kn->n", design, solver))
    return np.sqrt(variance * (solver**2).sum(axis=1)), np.sqrt(solver**2 @ left_out**2)


@pytest.mark.parametrize("kind", ["even", "uneven", "survey", "whole survey"])
def test_a_slopes_interval_holds(kind):
    holds, is_classical = [], []
    for seed in range(300):
        X, y, weights = line_table(np.random.default_rng(seed), kind)
        table = fit(X, y, weights, template="a + b*x", max_iter=0).constants_
        holds.append(abs(table.value["b"] - 5) < 1.96 * table.std_error["b"])
        classical, robust = least_squares(X, y.to_numpy() if hasattr(y, "to_numpy") else y, weights)
        is_classical.append(np.allclose(table.std_error, classical))
        assert is_classical[-1] or np.allclose(table.std_error, robust)
    assert 0.92 <= np.mean(holds) <= 0.97
    assert np.mean(is_classical) > 0.9 if kind == "even" else np.mean(is_classical) < 0.1


@pytest.mark.parametrize("kind", ["even", "uneven", "survey"])
def test_the_interval_of_a_slope_that_the_search_found_holds(kind):
    holds = []
    for seed in range(60):
        X, y, weights = line_table(np.random.default_rng(seed), kind, 200)
        table = fit(X.assign(z=0, w=0), y, weights, max_length=3, functions=[]).constants_
        value, error = table[table.index.str.contains("x")].to_numpy()[0]
        holds.append(abs(value - 5) < 1.96 * error)
    assert np.mean(holds) >= 0.9


def test_a_medians_slope_has_an_interval_that_holds_under_uneven_noise():
    holds = []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=400)
        y = 1 + x + rng.normal(size=400) * (0.3 + np.abs(x))
        model = fit(x[:, None], y, loss="absolute_error", template="a + b*x0", max_iter=0)
        value, error = model.constants_.loc["b"]
        holds.append(abs(value - 1) < 1.96 * error)
    assert np.mean(holds) >= 0.9


def test_a_curves_errors_follow_noise_that_is_plainly_uneven():
    holds = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        t = rng.uniform(0, 8, 300)
        y = 4 * np.exp(-0.7 * t) * rng.normal(1, 0.1, 300)
        table = fit(pd.DataFrame({"t": t}), y, template="A*exp(-k*t)", max_iter=0).constants_
        holds.append(np.abs(table.value - [4, 0.7]) < 1.96 * table.std_error)
    assert np.mean(holds, axis=0).min() >= 0.88


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_rounding_to_one_hides_no_constant_and_changes_no_error(seed):
    rng = np.random.default_rng(seed)
    severe = rng.random(600) < 0.5
    X = pd.DataFrame({"severe": severe, "treated": severe ^ (rng.random(600) < 0.1)}).astype(int)
    design, noise = np.column_stack([np.ones(600), X]), rng.normal(size=600)
    y = design @ [5, 2.4, 1] + noise - design @ np.linalg.lstsq(design, noise)[0]
    table = fit(X, y, max_length=10).constants_.sort_values("value", ascending=False)
    np.testing.assert_allclose(table.value, [5, 2.4, 1], atol=0.05)
    assert any(np.allclose(table.std_error, x, rtol=0.01) for x in least_squares(X, y, None))


@pytest.mark.parametrize("kind", [gs.SemanticClassifier, gs.SemanticRegressor])
def test_whole_weights_are_repeated_rows(kind):
    dose = np.repeat(np.arange(6.0), 2)
    deaths = np.random.default_rng(0).binomial(400, expit(dose[::2] - 2.5))
    X, died, counts = dose[:, None], np.tile([1, 0], 6), np.ravel([deaths, 400 - deaths], "F")
    model = kind(max_length=3, random_state=0)
    counted = model.fit(X, died, counts).constants_
    repeated = model.fit(X.repeat(counts, axis=0), died.repeat(counts)).constants_
    pd.testing.assert_frame_equal(counted, repeated)
    assert counted.std_error.max() < 0.2


@pytest.mark.parametrize("kind", [gs.SemanticClassifier, gs.SemanticRegressor])
def test_whole_survey_weights_are_no_counts_although_an_input_repeats(kind):
    rng = np.random.default_rng(0)
    age, weights = rng.integers(18, 80, (400, 1)), rng.lognormal(4, 0.6, 400).round()
    y = rng.normal(size=400) if kind is gs.SemanticRegressor else rng.random(400) < 0.5
    model = kind(max_length=15, random_state=0).fit(age, y, weights)
    assert model.model_.size <= 2 and model.constants_.std_error.item() > 0.04


def test_rounding_moves_no_constant_of_a_large_table_past_its_error():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 10, 60_000)
    y = np.round(3.37 + 1.73 * x + rng.normal(0, 2, len(x)))
    for settings in ({"max_length": 3}, {}):
        table = fit(x[:, None], y, max_iter=3, **settings).constants_.sort_values("value")
        assert (np.abs(table.value - np.polyfit(x, y, 1)) < 2.5 * table.std_error).all()
        assert table.std_error.max() < 0.1


def test_an_interval_holds_the_wild_targets_that_a_median_ignores():
    rng = np.random.default_rng(0)
    x = rng.random((6000, 1))
    y = 5 * x[:, 0] + rng.normal(10, 1, 6000) + 100 * (rng.random(6000) < 0.15)
    model = fit(x[:1000], y[:1000], loss="absolute_error", max_length=10)
    for level in (0.5, 0.95):
        low, high = model.predict_interval(x[1000:], level).T
        assert np.mean((low < y[1000:]) & (y[1000:] < high)) == pytest.approx(level, abs=0.04)


def test_copies_of_a_table_are_no_evidence():
    X, y, _ = line_table(np.random.default_rng(0), "even")
    once = fit(X, y, template="a + b*x").constants_
    for copied in ((X.loc[X.index.repeat(5)], y.repeat(5)), (X, y, np.full(300, 5))):
        pd.testing.assert_frame_equal(fit(*copied, template="a + b*x").constants_, once)


def test_a_laws_errors_are_those_of_the_rows_that_it_was_fitted_on():
    rng = np.random.default_rng(0)
    X, scores = rng.uniform(1, 5, (16_000, 2)), []
    for _ in range(6):
        y = 2.37 * X[:, 0] / X[:, 1] + rng.normal(0, 0.05, len(X))
        [(value, error)] = fit(X, y, max_iter=0).constants_.to_numpy()
        scores.append((value - 2.37) / error)
    assert np.abs(scores).max() < 3


def test_intervals_follow_noise_that_grows_with_a_column():
    count, ages = 0, np.linspace(18, 80, 300)
    for seed in range(40):
        rng = np.random.default_rng(seed)
        age = rng.uniform(18, 80, 600)
        y = 100 + 8 * age - 0.08 * age**2 + rng.normal(0, 20 + 0.6 * age)
        bounds = fit(age[:, None], y).predict_interval(ages[:, None], 0.8).T
        low, high = ndtr((bounds - (100 + 8 * ages - 0.08 * ages**2)) / (20 + 0.6 * ages))
        count += (np.abs((high - low).reshape(3, -1).mean(axis=1) - 0.8) < 0.05).all()
    assert count >= 35
