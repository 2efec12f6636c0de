"""Every loss against finite differences and scikit-learn; and a new one, in use."""

from functools import partial

import numpy as np
import pytest
import sympy
from exported import run_python
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from scipy.stats import gamma, norm
from sklearn import metrics

import deap_gsgp as gs
from deap_gsgp._core.graph import apply, variable
from deap_gsgp._core.primitives import EXP
from deap_gsgp._data.arrays import Inputs
from deap_gsgp._data.losses import (
    LOG_LOSS,
    REGRESSION_LOSSES,
    SQUARED_ERROR,
    Loss,
    Quantile,
    Tweedie,
)
from deap_gsgp._engine.samples import Trees
from deap_gsgp._gsgp.fitness import LossScoring, SquaredScoring
from deap_gsgp._gsgp.language import Language
from deap_gsgp._gsgp.space import Space
from deap_gsgp._gsgp.vocabulary import Vocabulary
from deap_gsgp._report.assessment import measure
from deap_gsgp._report.splits import split_rows


class LogNormal(Loss):
    name, has_dispersion = "lognormal", True

    def deviances(self, target, scores):
        return (np.log(target) - scores) ** 2

    def derivatives(self, target, scores):
        return np.log(target) - scores, 1.0

    def best_constants(self, target, weights):
        return [float(np.average(np.log(target), weights=weights))]

    def link(self, score):
        return apply(EXP, score)

    def predictions(self, scores):
        return np.exp(scores)

    def scores_of(self, predictions):
        return np.log(predictions)

    def check(self, target):
        if target.min() <= 0:
            raise ValueError("A size is not positive.")


OTHERS = [Quantile(0.9), Tweedie(1.2), Tweedie(2.5), LOG_LOSS, LogNormal()]
LOSSES = [*REGRESSION_LOSSES.values(), *OTHERS]
each_loss = pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: f"{loss.name} {loss.level}")
rng = np.random.default_rng(0)
SCORES, WEIGHTS, CODES = rng.normal(size=50), rng.uniform(0.2, 2, 50), rng.integers(0, 2, 50)
SIZES = rng.lognormal(size=50)


def target_for(loss):
    admits_zero = isinstance(loss, Tweedie) and loss.level < 2
    return CODES if loss is LOG_LOSS else SIZES * CODES if admits_zero else SIZES


@each_loss
def test_the_derivatives_are_those_of_half_the_deviance(loss):
    (target,) = loss.targets(target_for(loss))
    below, above = (loss.deviances(target, SCORES + h) / 2 for h in (-1e-5, 1e-5))
    slopes, _ = loss.derivatives(target, SCORES)
    np.testing.assert_allclose(slopes, (below - above) / 2e-5, atol=1e-6)
    np.testing.assert_array_equal(loss.signs(target, SCORES), np.sign(slopes))
    assert loss.mean_deviance(loss.error_at(loss.misfit(0.7))) == pytest.approx(0.7)


@each_loss
def test_the_curvature_is_that_of_the_expected_deviance(loss):
    noise = norm.ppf((np.arange(4000) + 0.5) / 4000)
    target = {LOG_LOSS: 1.0 * (noise > 0.5)}.get(loss, 5 + noise)
    level = np.full(
        4000, loss.best_constants(target.astype(int) if loss is LOG_LOSS else target, None)[0]
    )
    below, at, above = (loss.deviances(target, level + h).mean() / 2 for h in (-0.05, 0, 0.05))
    curvature = np.mean(loss.derivatives(target, level)[1])
    assert curvature == pytest.approx((below - 2 * at + above) / 0.05**2, rel=0.03)


@pytest.mark.parametrize("loss", [x for x in LOSSES if x.keeps_units], ids=lambda loss: loss.name)
def test_a_loss_that_allows_standardising_has_its_error_in_the_targets_units(loss):
    moved = loss.measure(1000 * CODES + 7, 1000 * SCORES[None] + 7, WEIGHTS)
    assert moved == pytest.approx(1000 * loss.measure(CODES, SCORES[None], WEIGHTS))


@each_loss
def test_no_constant_beats_the_best_one(loss):
    (target,) = loss.targets(given := target_for(loss))
    found = minimize_scalar(lambda level: WEIGHTS @ loss.deviances(target, np.full(50, level)))
    assert loss.best_constants(given, WEIGHTS) == [pytest.approx(found.x, abs=1e-6)]


def reference_metric(loss):
    if isinstance(loss, Tweedie):
        return partial(metrics.mean_tweedie_deviance, power=loss.level)
    if loss.name == "quantile":
        return partial(metrics.mean_pinball_loss, alpha=loss.level)
    return metrics.mean_absolute_error


@pytest.mark.parametrize("loss", [x for x in LOSSES if isinstance(x, Quantile | Tweedie)])
def test_the_further_losses_are_scikit_learns(loss):
    target, predicted = target_for(loss), loss.predictions(SCORES)
    wanted = reference_metric(loss)(target, predicted, sample_weight=WEIGHTS)
    assert loss.measure(target, SCORES[None], WEIGHTS) == pytest.approx(wanted)


def sizes_table(loss, rows):
    """Inputs, a target, and the prediction that is right under the loss."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 3))
    mean = np.exp(1 + 0.4 * X[:, 0] - 0.5 * (X[:, 1] > 0))
    if loss in ("poisson", "tweedie"):
        return X, rng.poisson(mean) * (rng.gamma(4, 1 / 4, rows) if loss == "tweedie" else 1), mean
    level = {"absolute_error": gamma(3).median(), "quantile": gamma(3).ppf(0.9)}.get(loss, 3)
    return X, mean * rng.gamma(3, size=rows), level * mean


@pytest.mark.parametrize("limit", [None, 12])
@pytest.mark.parametrize("loss", ["absolute_error", "quantile", "poisson", "gamma", "tweedie"])
def test_each_loss_finds_what_it_aims_at_in_a_fit_a_file_and_the_exports(loss, limit, tmp_path):
    X, y, truth = sizes_table(loss, 2000)
    setting = {"quantile": {"quantile": 0.9}, "tweedie": {"power": 1.3}}.get(loss, {})
    model = gs.SemanticRegressor(loss=loss, max_length=limit, random_state=0, **setting).fit(X, y)
    predicted = model.predict(X)
    assert np.median(np.abs(predicted / truth - 1)) < 0.12
    if loss in ("absolute_error", "quantile"):
        assert (y < predicted).mean() == pytest.approx(setting.get("quantile", 0.5), abs=0.02)
    else:
        assert model.predict(20 * X).min() > 0
    gs.save(model, tmp_path / "model.json")
    loaded = gs.load(tmp_path / "model.json")
    np.testing.assert_array_equal(loaded.predict(X), predicted)
    assert sympy.lambdify("x0, x1, x2", loaded.sympy())(*X.T) == pytest.approx(predicted, rel=1e-9)
    assert run_python(gs.to_python(loaded))["predict"](X) == pytest.approx(predicted, rel=1e-9)
    split = split_rows(y, seed=0)
    assessed, metric = measure(loaded, X, y, split), reference_metric(model._fitted.frame.loss)
    assert assessed.test_error == pytest.approx(metric(y[split.test], predicted[split.test]))
    assert assessed.test_error < assessed.errors["linear"] < assessed.constant_error


@pytest.mark.parametrize("unit", [1e-6, 1.0, 365.0])
def test_the_unit_of_an_exposure_only_scales_the_rate(unit):
    rng = np.random.default_rng(0)
    X, years = rng.integers(0, 5, (3000, 3)), rng.integers(1, 4, 3000)
    rate = 0.05 * np.exp(0.4 * X[:, 0])
    claims, exposure = rng.poisson(rate * years), years / unit
    model = gs.SemanticRegressor(loss="poisson", random_state=0).fit(X, claims / exposure, exposure)
    assert np.abs(model.predict(X) / unit / rate - 1).mean() < 0.1


@pytest.mark.parametrize(
    ("settings", "target", "words"),
    [
        ({"loss": "quantile"}, 1, "needs quantile="),
        ({"loss": "quantile", "quantile": 1}, 1, "between 0 and 1"),
        ({"loss": "quantile", "quantile": 90}, 1, "from 0 to 1"),
        ({"loss": "tweedie", "power": 0.5}, 1, "power must be from 1 to 3"),
        ({"loss": "poisson"}, -1, "0 or more, but it holds -"),
        ({"loss": "poisson"}, 0, "not always 0"),
        ({"loss": "gamma"}, CODES, "above 0, but it holds 0"),
    ],
)
def test_a_target_or_setting_that_the_loss_does_not_admit_is_named(settings, target, words):
    with pytest.raises(ValueError, match=words):
        gs.SemanticRegressor(**settings).fit(SCORES[:, None], SIZES * target)


@pytest.mark.parametrize(
    ("loss", "level"), [("quantile", {"quantile": 0.9}), ("tweedie", {"power": 1.2})]
)
def test_a_quantile_or_a_power_implies_its_loss_and_contradicts_any_other(loss, level):
    X, settings = SCORES[:, None], {"max_iter": 1, "random_state": 0} | level
    implied, named = (gs.SemanticRegressor(loss=x, **settings).fit(X, SIZES) for x in (None, loss))
    assert implied.model_ == named.model_
    spaces = [gs.SemanticSpace(gs.make_pset(1), X, SIZES, loss=x, **level) for x in (None, loss)]
    assert spaces[0].fingerprint == spaces[1].fingerprint
    for wrong in ({"loss": "squared_error"}, {"loss": "gamma"}, {"quantile": 0.5, "power": 1.5}):
        with pytest.raises(ValueError, match="Leave one of them out"):
            gs.SemanticRegressor(**settings | wrong).fit(X, SIZES)


def test_the_errors_are_scikit_learns_at_any_size():
    wanted = metrics.root_mean_squared_error(CODES, SCORES, sample_weight=WEIGHTS)
    for size in (1e-200, 1.0, 1e200):
        found = SQUARED_ERROR.measure(size * CODES, size * SCORES[None], WEIGHTS)
        assert found / size == pytest.approx(wanted)
    scores, classes = 5 * rng.normal(size=(3, 50)), np.arange(50) % 3
    wanted = metrics.log_loss(classes, softmax(scores, axis=0).T, sample_weight=WEIGHTS)
    assert LOG_LOSS.measure(classes, scores + 900, WEIGHTS) == pytest.approx(wanted)


def test_the_interpreters_squared_error_is_the_losss():
    data = Language(Vocabulary(["a", "b"])), Inputs.of(rng.normal(size=(2, 50))), SCORES, WEIGHTS
    sample, steps = Trees.of([variable(0), variable(1)], 2), np.array([0.3, -0.2])
    space = Space(*data)
    compiled, general = (
        scoring(space).score(sample, space.memoize(np.full(50, 0.1)), steps, False)[0]
        for scoring in (SquaredScoring, LossScoring)
    )
    np.testing.assert_allclose(compiled, general, 1e-12)


def test_a_class_in_the_table_is_all_that_a_new_loss_needs(monkeypatch, tmp_path):
    monkeypatch.setitem(REGRESSION_LOSSES, "lognormal", LogNormal())
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 3))
    rate = np.exp(0.5 + 0.6 * X[:, 0] - 0.8 * np.tanh(2 * X[:, 1]))
    y = rate * rng.lognormal(0, 0.4, 1500)
    model = gs.SemanticRegressor(loss="lognormal", max_iter=6, random_state=0).fit(X, y)
    predicted = model.predict(X)
    assert np.median(np.abs(predicted / rate - 1)) < 0.05
    assert model.front_["error"].iloc[0] == pytest.approx(np.log(y).var(), rel=1e-4)
    assert sympy.lambdify("x0, x1, x2", model.sympy())(*X.T) == pytest.approx(predicted)
    assert run_python(gs.to_python(model))["predict"](X) == pytest.approx(predicted)
    assert next(model.staged_predict(X)) == pytest.approx(np.full(1500, np.exp(np.log(y).mean())))
    split = split_rows(y, seed=0)
    held = np.mean(np.log(y / predicted)[split.test] ** 2)
    assert measure(model, X, y, split).test_error == pytest.approx(held)

    gs.save(model, tmp_path / "model.json")
    loaded = gs.load(tmp_path / "model.json")
    np.testing.assert_array_equal(loaded.predict(X), predicted)
    with pytest.raises(ValueError, match="same data, weights, loss"):
        loaded.set_params(warm_start=True, loss="squared_error").fit(X, y)
    with pytest.raises(ValueError, match="not positive"):
        model.fit(X, -y)
    assert model.fit(X, np.full(1500, 3)).predict(X[:1]) == pytest.approx([3])
