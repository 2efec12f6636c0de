"""Small tables with a known truth, on which the default search must give it."""

import re

import numpy as np
import pandas as pd
import pytest
import sympy
from exported import count_length
from scipy.integrate import odeint
from sklearn.datasets import load_iris, load_wine
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import log_loss, mean_poisson_deviance
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from typer.testing import CliRunner

import deap_gsgp as gs
from deap_gsgp.__main__ import app

pytestmark = pytest.mark.usefixtures("shared_laws")

each_seed = pytest.mark.parametrize("seed", [0, 1, 2])


def fit(X, y, weights=None, **settings):
    return gs.SemanticRegressor(random_state=0, **settings).fit(X, y, weights)


def columns_of(model):
    return {symbol.name for symbol in model.sympy().free_symbols}


def distance(model, X, truth):
    return np.sqrt(np.mean((model.predict(X) - truth) ** 2))


def normal_table(rng, n, names):
    return pd.DataFrame(rng.normal(size=(n, len(names))), columns=list(names))


def flagged(rng):
    return pd.DataFrame({"x": rng.normal(size=2000), "flag": np.arange(2000) % 80 == 0})


@pytest.mark.parametrize("noise", [0.0, 1.0])
def test_a_rare_flag_with_a_huge_effect(noise):
    X = flagged(rng := np.random.default_rng(0))
    truth = 10 + 5 * X.x + 500 * X.flag
    model = fit(X, truth + noise * rng.normal(size=2000))
    assert distance(model, X, truth) < 1e-9 + 0.1 * noise and count_length(model.sympy()) <= 6


@each_seed
def test_a_rare_flag_is_supported_by_its_evidence(seed):
    X = flagged(rng := np.random.default_rng(seed))
    y = 10 + 5 * X.x + 50 * X.flag + rng.normal(0, 5, 2000)
    row = pd.DataFrame({"x": [0.6], "flag": [True]})
    assert fit(X, y, max_length=10).predict(row) == pytest.approx(63, abs=3)
    is_positive = X.flag | (rng.random(2000) < 0.03)
    model = gs.SemanticClassifier(max_length=10, random_state=0).fit(X, is_positive)
    assert model.predict_proba(row)[0, 1] > 0.9


def product(rng):
    X = normal_table(rng, 500, "abcde")
    return X, X.a + 2 * X.b * X.c


def factorial(rng):
    X = np.sign(normal_table(rng, 64, "ABCD"))
    return X, 50 + X.C + 3 * X.A * X.B


def slope_by_label(rng):
    X = normal_table(rng, 300, "xz").assign(kind=rng.choice(["on", "off"], 300))
    return X, np.where(X.kind == "on", 3, -3) * X.x


def off_centre(rng):
    X = normal_table(rng, 500, "abcde")
    return X + 6, X.a + 2 * X.b * X.c


def among_many(rng):
    X = normal_table(rng, 1000, [f"c{k}" for k in range(100)])
    return X, X.c3 + 3 * X.c41 * X.c77


def parity(rng):
    X = np.sign(normal_table(rng, 1000, [f"c{k}" for k in range(100)]))
    return X, X.c3 + 2 * X.c12 * X.c41 * X.c77


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(
    "table", [product, factorial, slope_by_label, off_centre, among_many, parity]
)
def test_columns_that_act_only_together_are_found(table, seed):
    X, truth = table(rng := np.random.default_rng(seed))
    y, most = truth + 0.5 * rng.normal(size=len(X)), 3 / len(X) ** 0.5
    default = fit(X, y)
    for model in (default, default.at_length(15), fit(X, y, max_length=15)):
        assert distance(model, X, truth) < most and len(columns_of(model)) <= 4


def test_such_a_pair_also_reaches_the_average():
    X, truth = among_many(rng := np.random.default_rng(0))
    truth += 2 * np.sin(2 * X.c5 + X.c6) + np.tanh(3 * X.c7 - 2 * X.c8)
    assert distance(fit(X, truth + 0.3 * rng.normal(size=1000)), X, truth) < 1.5


@pytest.mark.parametrize(
    ("name", "target"), [("brazilian_houses", -1), ("diamonds", -1), ("abalone", -1)]
)
def test_a_short_formula_does_not_explode_on_an_odd_row(name, target, shared_data):
    target = pd.read_csv(shared_data / "tables" / "index.csv", index_col="name").target[name]
    X = pd.read_csv(shared_data / "tables" / f"{name}.csv.gz")
    y = X.pop(target)
    for split in (3, 9):
        train, test = train_test_split(np.arange(len(X)), train_size=2000, random_state=split)
        model = fit(X.iloc[train], y[train], max_length=25, max_iter=2)
        assert distance(model, X.iloc[test], y[test]) < 0.95 * y[test].std()
        assert model.predict(X.iloc[test]).max() < 3 * y.max()


@each_seed
@pytest.mark.parametrize("noise", [0.2, 0.35])
def test_a_power_law_under_large_relative_noise(noise, seed):
    rng = np.random.default_rng(seed)
    X = 1 + normal_table(rng, 2800, "abcde").abs()
    truth = 7 * X.b**1.4 * X.e / X.a**1.8
    model = fit(X[:800], truth[:800] * (1 + noise * rng.normal(size=800)))
    assert columns_of(model) == {"a", "b", "e"} and count_length(model.sympy()) <= 10
    assert distance(model, X[800:], truth[800:]) < 0.12 * truth.std()


def test_the_error_of_a_numerical_derivative_buys_no_terms():
    times = np.linspace(0, 150, 1500)

    def rates(state, _):
        infections = 0.3 * state[0] * state[1]
        return [-infections, infections - 0.1 * state[1], 0.1 * state[1]]

    X = pd.DataFrame(odeint(rates, [0.999, 0.001, 0], times, rtol=1e-12), columns=list("SIR"))
    model = fit(X, np.gradient(X.R, times))
    assert columns_of(model) == {"I"} and count_length(model.sympy()) == 2
    assert model.predict(X.assign(I=0.2)) == pytest.approx(0.02, rel=1e-3)
    assert model.front_["error"].min() < model.front_["error"][model.front_["length"] == 2].min()


def test_pure_noise_seldom_gets_a_term():
    rngs = map(np.random.default_rng, range(200))
    models = (fit(rng.normal(size=(50, 10)), rng.normal(size=50), max_length=15) for rng in rngs)
    assert sum(bool(model.model_.size > 1) for model in models) <= 10


@pytest.mark.parametrize("max_length", [None, 10])
@pytest.mark.parametrize(("count", "size"), [(15, 9999), (1, 99999), (15, -1e30), (40, 300)])
def test_wild_targets_do_not_move_a_median(count, size, max_length):
    X = normal_table(rng := np.random.default_rng(count), 300, "abc")
    truth = 4 + 2 * X.a - X.b
    y = (truth + 0.3 * rng.normal(size=300)).where(X.index >= count, size)
    model = fit(X, y, loss="absolute_error", max_length=max_length)
    assert distance(model, X, truth) < 0.15 and columns_of(model) == {"a", "b"}
    errors = model.front_["error"]
    assert np.isclose(errors, np.abs(y - model.predict(X)).mean(), rtol=1e-9).any()
    assert np.ptp(model.predict_interval(X, 0.5), axis=1).max() < 2


@pytest.mark.parametrize("kind", ["flag", "growth", "far row"])
def test_far_targets_that_the_inputs_explain_stay(kind):
    X = flagged(rng := np.random.default_rng(0))[:400]
    if kind == "far row":
        X.loc[7, "x"] = 300.0
    truth = {
        "flag": X.x + 800 * X.flag,
        "growth": np.exp(4 * X.x.clip(upper=9)),
        "far row": 2 * X.x,
    }[kind]
    model = fit(X, truth + 0.1 * rng.normal(size=400), loss="absolute_error")
    assert model.predict(X).max() == pytest.approx(truth.max(), rel=0.05)


@each_seed
@pytest.mark.parametrize("settings", [{}, {"max_length": 10}])
def test_a_region_whose_median_is_far_keeps_it_among_outliers(settings, seed):
    rng = np.random.default_rng(seed)
    x = rng.random(1000)
    y = rng.normal(10, 1, 1000) + 100 * (rng.random(1000) < np.where(x > 0.9, 0.8, 0.15))
    model = fit(x[:, None], y, loss="absolute_error", **settings)
    found = model.predict([[0.3], [0.88], [0.92], [0.95]])
    np.testing.assert_allclose(found, [10, 10, 110, 110], rtol=0.05)


@pytest.mark.parametrize("steps", [[0], [0, 1]])
def test_a_code_among_a_few_ratings_is_wild_too(steps):
    x = np.random.default_rng(0).normal(size=(300, 1))
    y = np.append(9999, 1 + (x > steps).sum(axis=1)[1:])
    model = fit(x, y, loss="absolute_error", max_length=10)
    np.testing.assert_allclose(model.predict([[-1], [1.5]]), [1, 1 + len(steps)], atol=0.2)


@each_seed
@pytest.mark.parametrize("max_length", [None, 15])
def test_wild_targets_at_a_columns_end_leave_the_line(max_length, seed):
    x = np.linspace(1, 10, 200)[:, None]
    y = np.append(3 + 2 * x[:-5, 0] + np.random.default_rng(seed).normal(size=195), [1e6] * 5)
    model = fit(x, y, loss="absolute_error", max_length=max_length)
    np.testing.assert_allclose(model.predict([[2], [8]]), [7, 19], atol=0.6)


@pytest.mark.parametrize("seed", range(4, 8))
def test_a_rare_flag_multiplies_a_rate(seed):
    rng = np.random.default_rng(seed)
    X = normal_table(rng, 400, "abcd").assign(flag=np.arange(400) < 6)
    model = fit(X, rng.poisson(np.exp(0.3 * X.a + 3 * X.flag)), loss="poisson", max_length=15)
    assert model.predict(X[:1].assign(a=0.0)) == pytest.approx(20, rel=0.3)


def test_three_classes_of_noise_mostly_get_constants():
    sizes = []
    for rng in map(np.random.default_rng, range(8)):
        X = normal_table(rng, 300, "ab").assign(g=rng.choice(list("NSEW"), 300))
        sizes.append(
            gs.SemanticClassifier(random_state=0).fit(X, rng.integers(3, size=300)).model_.size
        )
    assert np.sum(np.array(sizes) > 3) <= 2


def test_a_far_origin_is_one_number():
    X = normal_table(rng := np.random.default_rng(0), 400, "ab")
    model = fit(X.assign(a=X.a + 273.15), X.a * X.b + 0.3 * rng.normal(size=400))
    assert "(a − 273." in model.text() and count_length(model.sympy()) <= 4


def test_a_census_year_is_measured_from_an_origin(shared_data):
    table = pd.read_csv(shared_data / "small" / "uspop.csv")
    later = fit(table[["time"]], table.value).predict(pd.DataFrame({"time": [2000, 2010]}))
    assert later[0] == pytest.approx(281, rel=0.15) and later[0] < later[1] < 400


@each_seed
def test_a_wave_has_the_same_period_from_any_origin(seed):
    t = np.arange(240) / 12
    y = 49 + 11 * np.sin(2 * np.pi * t + 1) + np.random.default_rng(seed).normal(size=240)
    near, far = (fit(pd.DataFrame({"t": t + origin}), y) for origin in (0, 2000))
    later = pd.DataFrame({"t": np.linspace(20, 22, 50)})
    assert distance(far, later + 2000, near.predict(later)) < 0.2
    for model in (near, far):
        values, errors = model.constants_.T.to_numpy()
        place = np.abs(values - 2 * np.pi).argmin()
        assert abs(values[place] - 2 * np.pi) < 4 * errors[place] < 0.01


@pytest.mark.parametrize("times", [np.arange(2008, 2024), pd.date_range("2022-03-01", periods=16)])
def test_a_constant_at_a_numerical_limit_is_no_result(times):
    X, y = pd.DataFrame({"year": times}), 3 * np.exp(0.25 * np.arange(16))
    with pytest.raises(ValueError, match="Shift the origin"):
        fit(X, y * np.random.default_rng(0).normal(1, 0.01, 16), template="A*exp(k*year)")


def test_one_row_does_not_call_for_a_pole():
    x = np.append(0.53, np.linspace(2.5, 9.4, 14))
    truth = np.polyval([0.03, -0.6, 3.8, -1.2], x)
    for noise in (0.1, 0.2, 0.3, 0.5):
        model = fit(x[:, None], truth + np.random.default_rng(1).normal(0, noise, 15))
        assert -6 < model.predict([[0.05]])[0] < 3


def test_a_longer_limit_changes_the_answer_only_for_a_better_one(shared_data):
    X = pd.read_csv(shared_data / "small" / "trees.csv")
    y = X.pop("Volume")
    default, cone = fit(X, y), fit(X, y, max_length=4)
    assert cone.sympy().as_coeff_Mul()[1] == sympy.sympify("Girth**2 * Height")
    for limit in (6, 10, 25):
        assert (
            fit(X, y, max_length=limit).sympy() == default.at_length(limit).sympy() == cone.sympy()
        )


def test_the_summary_says_when_a_line_is_not_that_of_least_squares(shared_data):
    path = shared_data / "small" / "cars.csv"
    table, arguments = (
        pd.read_csv(path),
        ["fit", str(path), "--target", "dist", "--max-length", "4"],
    )
    model = fit(table[["speed"]], table.dist, max_length=4)
    line = np.polyval(np.polyfit(table.speed, table.dist, 1), table.speed).clip(1)
    is_weighted = "weighted less" in " ".join(CliRunner().invoke(app, arguments).stdout.split())
    assert is_weighted or distance(model, table[["speed"]], line) < 0.5


def test_cells_with_an_exposure_are_priced_as_their_holders_would_be(shared_data):
    X = pd.read_csv(shared_data / "small" / "insurance_cells.csv")
    claims, holders = X.pop("Claims"), X.pop("Holders")
    model = fit(X, claims / holders, holders, loss="poisson", max_length=25)
    assert 64 * mean_poisson_deviance(claims, model.predict(X) * holders) < 70


@each_seed
def test_a_flag_has_no_power(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.uniform(1, 5, 200), "flag": rng.random(200) < 0.5})
    model = fit(X, y := 10 * X.x / (1 + 2 * X.flag + X.x))
    assert distance(model, X, y) < 1e-9 and "^" not in model.text() and "[flag" in model.text()


def test_a_knot_at_one_of_few_values_does_not_stop_the_rounding(shared_data):
    table = pd.read_csv(shared_data / "tables" / "energy_efficiency.csv.gz")
    for seed in range(3):
        rows = table.sample(600, random_state=seed)
        text = fit(rows.iloc[:, :8], rows.iloc[:, 8], max_length=25).text()
        assert not re.search(r"\d{9}", text)


def test_many_weak_effects_on_few_rows_get_no_spurious_formula():
    ratios = []
    for seed in range(12):
        X = (rng := np.random.default_rng(seed)).uniform(size=(1040, 15))
        y = X.sum(axis=1) + 0.3 * rng.normal(size=1040)
        models = fit(X[:40], y[:40]), RidgeCV().fit(X[:40], y[:40])
        ratios.append(np.divide(*(distance(model, X[40:], y[40:]) for model in models)))
    assert np.median(ratios) < 1.1 and max(ratios) < 1.5


@pytest.mark.parametrize(("load", "count"), [(load_iris, 30), (load_wine, 40)])
def test_few_rows_of_clear_classes_are_told_apart_about_as_by_logistic_regression(load, count):
    (X, y), losses = load(return_X_y=True), []
    peer = make_pipeline(StandardScaler(), LogisticRegression(C=3))
    for seed in range(4):
        a, b, c, d = train_test_split(X, y, train_size=count, stratify=y, random_state=seed)
        models = gs.SemanticClassifier(random_state=seed), peer
        losses.append([log_loss(d, model.fit(a, c).predict_proba(b)) for model in models])
    assert np.mean(losses, axis=0)[0] < np.mean(losses, axis=0)[1] + 0.13


@each_seed
def test_a_plain_formula_is_as_sure_as_its_classes_are_apart(seed):
    X = (rng := np.random.default_rng(seed)).normal(size=(2200, 3))
    y = 50 * (X[:, 0] + X[:, 1]) > rng.logistic(size=2200)
    model = gs.SemanticClassifier(max_length=15, random_state=0).fit(X[:200], y[:200])
    assert log_loss(y[200:], model.predict_proba(X[200:])) < 0.07


@pytest.mark.parametrize("given", ["sigma", "sample_weight"])
@pytest.mark.parametrize("seed", range(4))
def test_a_few_very_precise_rows_do_not_leave_a_constant(seed, given):
    X = (rng := np.random.default_rng(seed)).uniform(size=(100, 4))
    truth = 3 * X[:, 0] - 2 * X[:, 1] + np.sin(6 * X[:, 2])
    sigma = 0.3 * rng.lognormal(0, 1.5, 100)
    y, precision = rng.normal(truth, sigma), sigma if given == "sigma" else sigma**-2
    model = gs.SemanticRegressor(max_length=15, random_state=0).fit(X, y, **{given: precision})
    assert distance(model, X, truth) < 0.4 * truth.std()


@each_seed
def test_a_law_over_many_decades_keeps_its_errors_under_absolute_loss(seed):
    X = (rng := np.random.default_rng(seed)).uniform(size=(1150, 3))
    truth = np.exp(10 * X[:, 0] + 2 * X[:, 1])
    y = rng.normal(truth, 0.1 * truth)
    model = fit(X[:150], y[:150], loss="absolute_error", max_length=15)
    assert model.predict(X[:150]) == pytest.approx(truth[:150], rel=0.15)
    assert columns_of(model) == {"x0", "x1"}
    low, high = fit(X[:150], y[:150], loss="absolute_error").predict_interval(X[150:]).T
    assert 0.83 < np.mean((low < y[150:]) & (y[150:] < high)) < 0.97


def test_a_bound_does_not_crowd_out_the_only_term_of_a_poisson_formula():
    X = (rng := np.random.default_rng(0)).uniform(-1, 1, (300, 3))
    truth = np.exp(2 + 1.4 * X[:, 0])
    model = fit(X, rng.poisson(truth), loss="poisson", max_length=3)
    assert model.predict(X) == pytest.approx(truth, rel=0.1)


@pytest.mark.parametrize("max_length", [None, 4, 25])
def test_a_poisson_line_is_bounded_where_there_is_room(max_length):
    X = (rng := np.random.default_rng(0)).lognormal(size=(400, 1))
    model = fit(X, rng.poisson(np.exp(1 + 0.12 * X[:, 0])), loss="poisson", max_length=max_length)
    assert model.predict([[1e4]])[0] < 1000
    assert columns_of(model.at_length(3)) == {"x0"}


@pytest.mark.parametrize(("inputs", "noise"), [(1, 0.01), (1, 0.2), (6, 0.01)])
def test_a_line_on_few_rows_is_the_default_model(inputs, noise):
    found = 0
    for seed in range(8):
        X = (rng := np.random.default_rng(seed)).uniform(size=(40, inputs))
        model = fit(X, 2 + 3 * X[:, 0] + noise * rng.normal(size=40))
        found += model.predict([[9] * inputs])[0] == pytest.approx(29, rel=0.1)
    assert found >= 7


@each_seed
def test_error_bars_that_leave_out_some_scatter_cause_no_overfitting(seed):
    X = (rng := np.random.default_rng(seed)).uniform(size=(1500, 5))
    sigma = 0.5 * rng.lognormal(size=1500)
    y = rng.normal(3 * X[:, 0], np.hypot(sigma, 0.5))
    model = gs.SemanticRegressor(random_state=0).fit(X, y, sigma=sigma)
    assert distance(model, X, 3 * X[:, 0]) < 0.25


@pytest.mark.parametrize("seed", range(12))
def test_no_formula_takes_a_constant_for_each_of_four_rows(seed):
    X = (rng := np.random.default_rng(seed)).uniform(size=(4, 3))
    model = fit(X, 1 + 3 * X[:, 0] + 0.1 * rng.normal(size=4))
    assert np.isfinite(model.predict_interval(X)).all()
