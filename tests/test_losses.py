"""Every loss against finite differences and scikit-learn; and a new one, in use."""

import numpy as np
import pytest
import sympy
from exported import run_python
from scipy.optimize import minimize_scalar
from scipy.special import softmax, xlogy
from sklearn import metrics

import deap_gsgp as gs
from deap_gsgp._core.graph import apply, variable
from deap_gsgp._core.primitives import EXP
from deap_gsgp._data.arrays import Inputs
from deap_gsgp._data.losses import LOG_LOSS, REGRESSION_LOSSES, SQUARED_ERROR, Loss
from deap_gsgp._deap.language import Language
from deap_gsgp._deap.loss_space import LossSpace
from deap_gsgp._deap.space import Space
from deap_gsgp._engine.samples import Trees
from deap_gsgp._report.assessment import measure, split_rows


class Poisson(Loss):
    name = "counts"

    def deviances(self, target, scores):
        return 2 * (xlogy(target, target) - target * scores - target + np.exp(scores))

    def derivatives(self, target, scores):
        return target - np.exp(scores), np.exp(scores)

    def link(self, score):
        return apply(EXP, score)

    def scores_of(self, predictions):
        return np.log(np.maximum(predictions, 1e-300))

    def check(self, target):
        if target.min() < 0:
            raise ValueError("A count is negative.")


LOSSES = [*REGRESSION_LOSSES.values(), LOG_LOSS, Poisson()]
each_loss = pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: loss.name)
rng = np.random.default_rng(0)
SCORES, WEIGHTS, CODES = rng.normal(size=50), rng.uniform(0.2, 2, 50), rng.integers(0, 2, 50)


@each_loss
def test_the_derivatives_are_those_of_half_the_deviance(loss):
    (target,) = loss.targets(CODES)
    below, at, above = (loss.deviances(target, SCORES + h) / 2 for h in (-1e-4, 0, 1e-4))
    slopes, curvatures = loss.derivatives(target, SCORES)
    np.testing.assert_allclose(slopes, (below - above) / 2e-4, atol=1e-6)
    np.testing.assert_allclose(curvatures, (below - 2 * at + above) / 1e-8, atol=1e-5)
    np.testing.assert_array_equal(loss.signs(target, SCORES), np.sign(slopes))
    assert loss.mean_deviance(loss.error_at(loss.misfit(0.7))) == pytest.approx(0.7)


@pytest.mark.parametrize("loss", [x for x in LOSSES if x.keeps_units], ids=lambda loss: loss.name)
def test_a_loss_that_allows_standardising_has_its_error_in_the_targets_units(loss):
    moved = loss.measure(1000 * CODES + 7, 1000 * SCORES[None] + 7, WEIGHTS)
    assert moved == pytest.approx(1000 * loss.measure(CODES, SCORES[None], WEIGHTS))


@each_loss
def test_no_constant_beats_the_best_one(loss):
    (target,) = loss.targets(CODES)
    found = minimize_scalar(lambda level: WEIGHTS @ loss.deviances(target, np.full(50, level)))
    assert loss.best_constants(CODES, WEIGHTS) == [pytest.approx(found.x, abs=1e-6)]


def test_the_errors_are_scikit_learns_at_any_size():
    wanted = metrics.root_mean_squared_error(CODES, SCORES, sample_weight=WEIGHTS)
    for size in (1e-200, 1.0, 1e200):
        found = SQUARED_ERROR.measure(size * CODES, size * SCORES[None], WEIGHTS)
        assert found / size == pytest.approx(wanted)
    scores, classes = 5 * rng.normal(size=(3, 50)), np.arange(50) % 3
    wanted = metrics.log_loss(classes, softmax(scores, axis=0).T, sample_weight=WEIGHTS)
    assert LOG_LOSS.measure(classes, scores + 900, WEIGHTS) == pytest.approx(wanted)


def test_the_interpreters_squared_error_is_the_losss():
    data = Language(["a", "b"]), Inputs.of(rng.normal(size=(2, 50))), SCORES, WEIGHTS
    sample, steps = Trees.of([variable(0), variable(1)], 2), np.array([0.3, -0.2])
    compiled, general = (
        space.score(sample, space.memoize(np.full(50, 0.1)), steps)[0]
        for space in (Space(*data), LossSpace(SQUARED_ERROR, *data))
    )
    np.testing.assert_allclose(compiled, general, 1e-12)


def test_a_class_in_the_table_is_all_that_a_new_loss_needs(monkeypatch, tmp_path):
    monkeypatch.setitem(REGRESSION_LOSSES, "counts", Poisson())
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 3))
    rate = np.exp(0.5 + 0.6 * X[:, 0] - 0.8 * np.tanh(2 * X[:, 1]))
    y = rng.poisson(rate)
    model = gs.SemanticRegressor(loss="counts", max_iter=6, random_state=0).fit(X, y)
    predicted = model.predict(X)
    assert np.median(np.abs(predicted / rate - 1)) < 0.05
    assert model.front_["error"].iloc[0] == pytest.approx(
        metrics.mean_poisson_deviance(y, 0 * y + y.mean())
    )
    assert sympy.lambdify("x0, x1, x2", model.sympy())(*X.T) == pytest.approx(predicted)
    assert run_python(gs.to_python(model))["predict"](X) == pytest.approx(predicted)
    assert next(model.staged_predict(X)) == pytest.approx(np.full(1500, y.mean()))
    split = split_rows(y, seed=0)
    held = metrics.mean_poisson_deviance(y[split.test], predicted[split.test])
    assert measure(model, X, y, split).test_error == pytest.approx(held)

    gs.save(model, tmp_path / "model.json")
    loaded = gs.load(tmp_path / "model.json")
    np.testing.assert_array_equal(loaded.predict(X), predicted)
    with pytest.raises(ValueError, match="same data, weights, loss"):
        loaded.set_params(warm_start=True, loss="squared_error").fit(X, y)
    with pytest.raises(ValueError, match="count is negative"):
        model.fit(X, -y)
    assert model.fit(X, np.full(1500, 3)).predict(X[:1]) == pytest.approx([3])
