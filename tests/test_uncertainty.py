"""Standard errors and intervals, against scipy and against new rows."""

import json

import numpy as np
import pandas as pd
import pytest
from fitting import problem, quick
from measurements import CONC, RATE, TREATED, assert_as_scipy, saturation, templated
from scipy import stats
from sklearn.multioutput import MultiOutputRegressor

import deap_gsgp as gs
from deap_gsgp._core import primitives as p
from deap_gsgp._core.graph import apply, variable
from deap_gsgp._fit.noise_model import NoiseModel
from deap_gsgp._model.formula import Formula
from deap_gsgp._select.candidate import Candidate
from deap_gsgp._select.uncertainty import uncertainties


def coverage(model, X, y, level=0.9):
    low, high = model.predict_interval(X, level).T
    return ((low <= y) & (y <= high)).mean()


def widening(rows, seed):
    """The noise grows tenfold with a column that the mean does not depend on."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(0, 1, (rows, 3)), columns=list("abc"))
    signal = np.sin(5 * X.a) * X.b + np.abs(X.a - X.b)
    return X, signal + 0.1 * 10**X.c * rng.normal(size=rows)


@pytest.fixture(scope="module")
def searched():
    return quick(gs.SemanticRegressor, max_iter=6, sample_size=30).fit(*widening(1000, 0))


def test_sigma_is_absolute_as_in_scipy():
    sigma = 3 + RATE / 20
    model = templated().fit(TREATED, RATE, sigma=sigma)
    assert_as_scipy(model, saturation, CONC, RATE, sigma=sigma, absolute_sigma=True)
    widths = np.diff(templated().fit(TREATED, RATE, sigma=2 * sigma).predict_interval(TREATED))
    np.testing.assert_allclose(widths[:, 0], 2 * 1.645 * 2 * sigma, rtol=0.3)


@pytest.mark.parametrize(
    ("sigma", "settings", "words"),
    [
        ([1.0] * 11 + [0.0], {}, "0 in row 11"),
        ([1.0] * 11 + [np.nan], {}, "sigma"),
        ([1.0] * 5, {}, "sigma"),
        (1.0, {"loss": "gamma"}, "normal noise"),
    ],
)
def test_a_bad_sigma_is_refused(sigma, settings, words):
    with pytest.raises(ValueError, match=words):
        templated(**settings).fit(TREATED, RATE, sigma=sigma)


@pytest.mark.parametrize("kind", [gs.SLMRegressor, gs.SemanticRegressor])
def test_sigma_weighs_rows_in_every_regressor(kind):
    X, y = problem(kind)
    y[:10], sigma = 1e3, np.where(np.arange(len(y)) < 10, 1e5, 6)
    assert np.abs(quick(kind).fit(X, y, sigma=sigma).predict(X)).max() < 150


def test_a_line_has_the_textbook_interval():
    rng, new = np.random.default_rng(1), np.array([-5.0, 4.0, 30.0])
    y = (x := np.arange(10.0)) + rng.normal(size=10)
    line, model = stats.linregress(x, y), templated("a + b*x0").fit(x[:, None], y)
    noise = np.sqrt(((y - line.intercept - line.slope * x) ** 2).sum() / 8)
    half = stats.t.ppf(0.975, 8) * noise * np.sqrt(1.1 + (new - 4.5) ** 2 / (10 * x.var()))
    expected = (line.intercept + line.slope * new)[:, None] + np.outer(half, [-1, 1])
    np.testing.assert_allclose(model.predict_interval(new[:, None], 0.95), expected, 1e-6)


def test_a_found_law_has_scipys_standard_errors():
    rng = np.random.default_rng(0)
    y = 2.37 * np.exp(-0.83 * (t := rng.uniform(0, 4, 80))) + rng.normal(0, 0.01, 80)
    model = quick(gs.SemanticRegressor).fit(pd.DataFrame({"t": t}), y)
    assert list(model.constants_.index) == ["c1·exp(c2·t)", "c2·t"]
    assert_as_scipy(model, lambda t, a, b: a * np.exp(b * t), t, y, rtol=0.01)


def test_a_threshold_has_no_error_and_leaves_the_others_theirs():
    rng, estimator = np.random.default_rng(1), templated("k*x0")
    a, b = (X := rng.uniform(0, 1, (200, 2))).T

    def law(_, step, slope, knee):
        return step * (a > 0.37) + np.arctan(slope * np.minimum(b, knee))

    y = law(None, 2.5, 1.7, 0.6) + rng.normal(0, 1e-3, 200)
    state = estimator.fit(X, y)._fitted
    switch = apply(p.MUL, variable(~0), apply(p.GREATER, variable(0), 0.37))
    bend = apply(p.ATAN, apply(p.MUL, variable(~1), apply(p.MIN, variable(1), variable(~2))))
    formula = Formula((apply(p.ADD, switch, bend),), (2.5, 1.7, 0.6))
    state.front = [Candidate(state.frame, formula.scores, 1e-3, formula, is_plain=True)]
    state.uncertainties = uncertainties(
        NoiseModel(estimator._training_data(X, y, None, None)), state
    )
    table = estimator.constants_.sort_values("value", ascending=False)
    assert list(table["value"]) == [2.5, 1.7, 0.6]
    slopes = np.array([a > 0.37, np.minimum(b, 0.6), 1.7 * (b > 0.6)])
    slopes[1:] /= 1 + (1.7 * np.minimum(b, 0.6)) ** 2
    noise = ((y - law(None, 2.5, 1.7, 0.6)) ** 2).sum() / 197
    expected = np.sqrt(noise * np.linalg.inv(slopes @ slopes.T).diagonal())
    np.testing.assert_allclose(table["std_error"], expected, 1e-6)


def test_a_plain_formula_has_the_errors_of_its_regression():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"year": rng.uniform(1990, 2020, 200), "g": rng.choice(["u", "v"], 200)})
    chances = 1 / (1 + np.exp(-0.15 * (X.year - 2005) - 2 * (X.g == "v") + 1))
    model = gs.SemanticClassifier(max_length=6, max_iter=3, functions=[], random_state=0)
    table = model.fit(X, rng.random(200) < chances).constants_
    design, chance = np.c_[np.ones(200), X.year - 2005, X.g == "v"], model.predict_proba(X)[:, 1]
    expected = np.sqrt(np.linalg.inv(design.T * (chance * (1 - chance)) @ design).diagonal())
    errors = [table.filter(like=word, axis=0)["std_error"].min() for word in ("year", "[g is")]
    np.testing.assert_allclose(errors, expected[1:], 1e-6)


def test_intervals_hold_their_level_and_widen_with_the_noise(searched):
    X, y = widening(6000, 1)
    for model in (searched, searched.at_length(8), searched.at_complexity(1)):
        for level in (0.5, 0.9):
            assert coverage(model, X, y, level) == pytest.approx(level, abs=0.045)
    quiet, loud = X.c < 0.25, X.c > 0.75
    widths = np.diff(searched.predict_interval(X))[:, 0]
    assert widths[loud].mean() > 2.5 * widths[quiet].mean()
    for part in (quiet, loud):
        assert coverage(searched, X[part], y[part]) == pytest.approx(0.9, abs=0.06)


def test_skewed_noise_gives_a_skewed_interval_above_zero():
    rng = np.random.default_rng(0)
    y = np.exp(2 * (X := rng.uniform(0, 1, (6000, 1)))[:, 0]) * rng.exponential(size=6000)
    model = templated("exp(a + b*x0)", loss="gamma").fit(X[:2000], y[:2000])
    low, high = model.predict_interval(X[2000:]).T
    assert low.min() >= 0
    outside = (y[2000:] < low).mean(), (y[2000:] > high).mean()
    assert outside == pytest.approx((0.05, 0.05), abs=0.02)


def test_both_are_saved_for_every_member_of_the_front(searched, tmp_path):
    gs.save(searched, tmp_path / "model.json")
    loaded, X = gs.load(tmp_path / "model.json"), widening(5, 1)[0]
    for first, second in ((searched, loaded), (searched.at_length(8), loaded.at_length(8))):
        np.testing.assert_array_equal(first.predict_interval(X), second.predict_interval(X))
    assert len(second.constants_) and first.constants_.equals(second.constants_)


@pytest.mark.parametrize(
    ("part", "field", "value"),
    [
        ("covariance", "confounded", [99]),
        ("covariance", "root", [[1.0]]),
        ("residuals", "size", -1),
    ],
)
def test_a_damaged_uncertainty_is_refused(part, field, value, tmp_path):
    gs.save(templated().fit(TREATED, RATE), path := tmp_path / "model.json")
    document = json.loads(path.read_text("utf-8"))
    document["model"]["uncertainties"][0][part][field] = value
    path.write_text(json.dumps(document))
    with pytest.raises(gs.ModelFileError, match=part):
        gs.load(path)


def test_what_cannot_be_known_is_said(searched):
    with pytest.raises(AttributeError, match=r"an average of several.*at_length"):
        _ = searched.constants_
    with pytest.raises(ValueError, match="between 0 and 1"):
        searched.predict_interval(widening(5, 1)[0], 1)
    saturated = templated().fit(TREATED[1:3], RATE[1:3])
    assert np.isinf(saturated.constants_["std_error"]).all()
    with pytest.raises(ValueError, match="more rows, or sigma"):
        saturated.predict_interval(TREATED)


def test_two_targets_need_a_wrapper_and_that_works():
    both = np.c_[RATE, 2 * RATE]
    with pytest.raises(ValueError, match="MultiOutputRegressor"):
        templated().fit(TREATED, both)
    first, second = MultiOutputRegressor(templated()).fit(TREATED, both).predict(TREATED).T
    np.testing.assert_allclose(
        [first, second], np.outer([1, 2], saturation(CONC, 212.68, 0.06412)), 1e-4
    )


@pytest.mark.parametrize("has_exposure", [False, True])
def test_intervals_for_rare_events_hold_on_the_riskiest_rows(has_exposure, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60_000, 1)).clip(-3, 3)
    years = rng.uniform(0.1, 1.5, len(X)) if has_exposure else np.ones(len(X))
    rates = np.exp(1.3 * X[:, 0] - 5)
    y, own = rng.poisson(rates * years) / years, slice(10_000)
    model = gs.SemanticRegressor(loss="poisson", random_state=0).fit(X[own], y[own], years[own])
    gs.save(model, tmp_path / "model.json")
    low, high = gs.load(tmp_path / "model.json").predict_interval(X).T
    assert ((low <= y) & (y <= high))[rates > 0.2].mean() > 0.88
    assert high[rates < 0.02].max() < 0.5
