"""The climb over splines, against plain NumPy."""

import numpy as np
import pytest
from fitting import mixed_table
from scipy.special import softmax

import deap_gsgp as gs
from deap_gsgp._core.graph import addends, apply, constant, linear_sum, shared, variable
from deap_gsgp._core.numpy_evaluator import evaluate_with_numpy
from deap_gsgp._core.primitives import ADD, MUL, SIN, SUB
from deap_gsgp._engine.algebra import cross, mix_singles
from deap_gsgp._engine.binned import BinnedFactors, contrasts
from deap_gsgp._search.running import Plan
from deap_gsgp._search.splines.basis_fit import BasisFit

rng = np.random.default_rng(0)


def climb_of(classes):
    """The method, and its fit after a few generations."""
    X, y = mixed_table(400)
    X["shop"] = [f"shop {at % 13}" for at in range(400)]
    y = y + np.arange(400) % 13 % 2 + 5 * np.sin(4 * X["size"].fillna(0).to_numpy())
    y = np.digitize(y, np.quantile(y, np.linspace(0, 1, classes + 1)[1:-1])) if classes else y
    estimator = (gs.SemanticClassifier if classes else gs.SemanticRegressor)()
    search = estimator._search(
        estimator._training_data(X, y, None, None), Plan(9, 120, None, 1, 0, 0.0, None)
    )
    method = search._method(search.ensemble.roles.index("splines"))
    fit = method.first()
    for gen in range(1, 7):
        fit = method.sample(fit, gen).best or fit
    return method, fit


def test_the_float32_products_are_numpys():
    left, right = (rng.normal(size=(count, 4500)).astype(np.float32) for count in (5, 7))
    np.testing.assert_allclose(cross(left, right), left.astype(float) @ right.T, atol=1e-3)
    for mixtures in (rng.normal(size=(count, 7)) for count in (1, 3)):
        np.testing.assert_allclose(mix_singles(mixtures, right), mixtures @ right, atol=1e-5)


@pytest.mark.parametrize("scores", [1, 3])
def test_a_contrast_is_the_gain_once_the_lever_is_projected_out(scores):
    bins, tables = rng.integers(0, 6, (2, 300)), [rng.random((3, 6)).round(), rng.random((2, 6))]
    levers = (rng.random((2, 300)) * (rng.random((2, 300)) < 0.6)).astype(np.float32)
    slopes, curvatures = rng.normal(size=(scores, 300)), rng.uniform(0.5, 2, 300)
    pulls = np.vstack([slopes, curvatures]).T.astype(np.float32, order="C")
    gains, signs, _ = contrasts(BinnedFactors.of(bins, tables), np.arange(2), levers, pulls, 2.0)
    factors = np.vstack([table[:, own] for table, own in zip(tables, bins, strict=True)])
    for lever, gain, sign in zip(levers, gains, signs, strict=True):
        changes = factors * lever
        changes -= np.outer(changes @ (lever * curvatures), lever) / (lever**2 @ curvatures)
        alongs = changes @ slopes.T
        np.testing.assert_allclose(
            gain, (alongs**2).sum(axis=1) / (changes**2 @ curvatures + 2), 1e-3, 1e-6
        )
        np.testing.assert_allclose(sign, alongs[:, 0], 1e-3, 1e-4)


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_a_stage_computes_what_its_fit_holds_and_its_structure_resumes_exactly(classes):
    method, fit = climb_of(classes)
    stage, _ = method.describe(fit)
    inputs = np.vstack([np.zeros((len(method._frame.features), 400)), fit.design.rows.columns])
    assert len(fit.matrix.products) > 6
    np.testing.assert_allclose(
        evaluate_with_numpy(stage, inputs), np.atleast_2d(fit.outputs), atol=1e-4
    )
    method.climb.begin(method, fit, 0)
    again = method.resume()
    assert again.matrix.products == fit.matrix.products and again.misfit == fit.misfit
    np.testing.assert_array_equal(again.view.gram, fit.view.gram)


def test_a_move_leaves_the_steps_of_a_ridge_regression():
    _, fit = climb_of(0)
    values, (_, target, weights, *_) = fit.matrix.values.astype(float), fit.design.rows
    ridge = np.diag(fit.matrix.precisions * fit.quadratic.dispersion)
    steps = np.linalg.solve(values * weights @ values.T + ridge, values @ (weights * target))
    np.testing.assert_allclose(fit.outputs, steps @ values, atol=0.06)  # the noise has moved


def test_shared_steps_converge_to_the_softmaxs_optimum():
    _, fit = climb_of(4)
    fit = BasisFit(fit.matrix, 0 * fit.coefficients)
    for _ in range(15):
        fit = fit.tuned()
    rows = fit.design.rows
    misses = (rows.target == np.arange(4)[:, None]) - softmax(
        fit.outputs + fit.objective.offset, axis=0
    )
    gradient = (
        misses * rows.weights @ fit.matrix.values.T - fit.matrix.precisions * fit.coefficients
    )
    assert np.abs(gradient).max() < 1


def test_a_sum_is_taken_apart_through_multiples_and_references():
    wave, gap = apply(SIN, variable(0)), apply(SUB, variable(1), 5.0)
    inner = linear_sum([2.0, 3.0, 1.0], [wave, gap, constant(1.0)])
    whole = apply(ADD, 4.0, apply(ADD, apply(MUL, 0.5, shared(inner)), wave))
    assert addends(whole) == {constant(1.0): 4.5, wave: 2.0, gap: 1.5}


def test_thresholds_that_interact_are_learned_far_better_than_by_smooth_terms():
    X = np.random.default_rng(0).integers(0, 8, (3000, 4))
    y = np.random.default_rng(1).normal(size=(4, 4, 2))[X[:, 0] // 2, X[:, 1] // 2, X[:, 2] % 2]
    model = gs.SemanticRegressor(random_state=0).fit(X[:1500], y[:1500])
    assert model.score(X[1500:], y[1500:]) > 0.97
    ran = [model._fitted.ensemble.roles[place] for place in model._fitted.places]
    assert ran.count("terms") == 1 and ran.count("splines") == 3
