"""The default search's factors, derivatives and scores, against NumPy and finite differences."""

import numpy as np
import pytest
import sympy

import deap_gsgp as gs
from deap_gsgp._core.graph import add_step, apply, constant, variable
from deap_gsgp._core.numpy_evaluator import evaluate_with_numpy
from deap_gsgp._core.primitives import EXP, MUL, ROOT, SIN, SQUARE
from deap_gsgp._engine.evaluation import evaluate
from deap_gsgp._fit.activation import activate
from deap_gsgp._fit.sum_fit import TunedFactor
from deap_gsgp._model.factors import FACTORS, Draw, FactorKind, weighted_sum
from deap_gsgp._search.functions import read_functions
from deap_gsgp._search.laws.finding import LawSearch
from deap_gsgp._search.smooth.features import Features, Goal
from deap_gsgp._search.smooth.moves import draw
from deap_gsgp._search.smooth.ridge import Ridge
from deap_gsgp._search.smooth.scoring import savings
from deap_gsgp._search.smooth.smooth_fit import SmoothFit, deflation_path
from deap_gsgp._search.smooth.terms import SmoothTerms, read_terms
from deap_gsgp._settings import SMOOTH

ZERO = constant(0.0)
STEP, NEURON, WAVE = "step", "neuron", "wave"
DRAWN = {name: kind for name, kind in FACTORS.items() if kind.draws}
TERMS = SmoothTerms(
    ZERO,
    ((), (1,), (~0,), (~0, ~1), (~0, 3, ~2)),
    (0.1, 0.5, -0.7, 0.3, 0.2),
    (
        TunedFactor(STEP, ((0, 0), (2, 0)), (0.2, 1.5)),
        TunedFactor(NEURON, ((0, 0), (1, 0), (3, 0)), (-0.1, 0.7, 0.4)),
        TunedFactor(WAVE, ((0, 0), (1, 0), (1, 2)), (0.3, 1.1, -0.6)),
    ),
)


def space_of(X, y, weights=None):
    return gs.SemanticSpace(gs.make_pset(X.shape[1]), X, y, sample_weight=weights)


def problem(rows=203, inputs=3):
    rng = np.random.default_rng(0)
    X = rng.normal(5, 3, (rows, inputs))
    space = space_of(X, 40 * (X[:, 0] + np.sin(X[:, 1]) + rng.normal(size=rows)))
    features = Features.of(space, rows, read_functions(None))
    return space, features, Goal.of(space, features, ZERO)


@pytest.mark.parametrize("name", [name for name, kind in FACTORS.items() if kind.slope])
def test_each_factors_slope_is_the_derivative_of_its_formula(name):
    kind, x = FACTORS[name], np.linspace(5, 0.21, 40)
    u = np.linspace(-4 if kind.draws else 0.3, 4, 40)
    value, slope = activate((kind,), np.array([u, x]))
    formula = kind.value(variable(0), variable(1))
    below, at, above = (
        evaluate_with_numpy([formula], np.array([u + h, x]))[0] for h in (-1e-6, 0, 1e-6)
    )
    np.testing.assert_allclose(value, at, atol=1e-14)
    np.testing.assert_allclose(slope, (above - below) / 2e-6, atol=1e-8)


@pytest.mark.parametrize("name", DRAWN)
def test_each_factor_is_read_back_from_its_formula(name):
    features = problem()[1]
    factor = TunedFactor(name, ((0, 0), (1, 0), (1, 2)), (0.3, 1.1, -0.6))
    terms = SmoothTerms(ZERO).with_term(0, factor, 0.5)
    assert read_terms(terms.node(features, 2.0), features, 2.0) == terms


def test_every_factor_can_be_allowed():
    assert all(kind.needs <= read_functions(None) for kind in FACTORS.values())
    root = FactorKind(value=lambda u, x: apply(ROOT, apply(SQUARE, x)))
    assert root.needs <= read_functions(["sqrt"])


def test_a_new_row_of_the_table_is_all_that_a_new_factor_needs(monkeypatch, tmp_path):
    bump = FactorKind(
        value=lambda u, x: apply(EXP, apply(MUL, -1.0, apply(MUL, u, u))),
        slope=lambda u, x, value: apply(MUL, value, apply(MUL, -2.0, u)),
        argument=weighted_sum,
        draws=(Draw(2.0, lambda rng: (0.0, rng.uniform(1, 4)), has_knot=True),),
    )
    monkeypatch.setitem(FACTORS, "bump", bump)
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (300, 2))
    truth = 3 * np.exp(-((2 * X[:, 0] - 1) ** 2)) + X[:, 1]
    y, settings = truth + rng.normal(0, 0.5, 300), {"functions": ["exp"], "random_state": 0}
    model = gs.SemanticRegressor(max_iter=6, **settings).fit(X, y)
    assert np.std(model.predict(X) - truth) < 0.15
    by_formula = sympy.lambdify("x0, x1", model.sympy())(*X.T)
    assert model.sympy().has(sympy.exp) and by_formula == pytest.approx(model.predict(X))
    gs.save(gs.SemanticRegressor(max_iter=3, **settings).fit(X, y), tmp_path / "half.json")
    resumed = gs.load(tmp_path / "half.json").set_params(warm_start=True, max_iter=6).fit(X, y)
    assert resumed.model_ == model.model_


def test_a_new_row_is_all_that_a_new_plain_factor_needs(monkeypatch, tmp_path):
    decay = FactorKind(
        value=lambda u, x: apply(EXP, apply(MUL, u, x)),
        slope=lambda u, x, value: apply(MUL, x, value),
        offers=lambda x: [-2 / x.high, -6 / x.high] if x.is_amount else [],
        clutter=0.3,
        limits=lambda x: (-50 / x.high, 0.0),
    )
    monkeypatch.setitem(FACTORS, "decay", decay)
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 10, (3000, 1)).round(1)  # an amount, which reaches zero
    y, settings = 6 * np.exp(-0.6 * X[:, 0]) - 2 + rng.normal(0, 0.3, 3000), {"random_state": 0}
    monkeypatch.setattr(LawSearch, "find", lambda *_: [])  # a law would do as well
    model = gs.SemanticRegressor(max_length=4, max_iter=3, **settings).fit(X, y)
    assert (
        model.model_.is_literal and model.text().startswith("y = −") and "exp(−0." in model.text()
    )
    gs.save(model.set_params(max_iter=1).fit(X, y), tmp_path / "half.json")
    resumed = gs.load(tmp_path / "half.json").set_params(warm_start=True, max_iter=3).fit(X, y)
    assert resumed.history_["error"].max() == resumed.history_["error"][0]
    assert resumed.model_ == model.set_params(max_iter=3).fit(X, y).model_


def test_each_move_changes_the_outputs_as_its_formula_does():
    space, features, goal = problem()
    fit = SmoothFit(TERMS, goal)
    moves = draw(fit, 60, read_functions(None), seed=0)
    assert set(moves.kinds) == set(DRAWN)
    assert len(moves.kinds) < 60
    before = evaluate_with_numpy([TERMS.node(features, 1.0)], space.columns)[0]
    for index, change in enumerate(moves.changes(fit)):
        grown = moves.applied(index, TERMS)
        nudged = grown.with_constants(np.where(grown.constants == 0, 1e-7, grown.constants))
        after = evaluate_with_numpy([nudged.node(features, 1.0)], space.columns)[0]
        expected = (after - before) / 1e-7 * fit.quadratic.scales
        np.testing.assert_allclose(change, expected, atol=1e-5)


def test_tuning_a_new_factor_gains_what_a_full_refit_does(monkeypatch):
    space, features, _ = problem(rows=2000)
    goal = Goal.of(space, features, constant(float(space.target.mean())))
    fit = SmoothFit(SmoothTerms(ZERO).with_term(0, 1), goal).tuned()
    untuned, tuned = (draw(fit, 120, {SIN}, seed=1) for _ in range(2))
    with monkeypatch.context() as patch:
        patch.setattr(SMOOTH, "steps", 0)
        assert savings(fit, untuned).max() > 0
    predicted = savings(fit, tuned)
    best = int(predicted.argmax())
    assert best < len(tuned.kinds) and (tuned.weights[best] != untuned.weights[best]).any()
    refit = SmoothFit(tuned.applied(best, fit.terms), goal).tuned()
    assert predicted[best] == pytest.approx(fit.cost - refit.cost, rel=0.02)


def test_the_vector_sine_is_within_a_few_ulp_at_every_size():
    sizes = np.random.default_rng(0).normal(size=5000) * np.logspace(-12, 12, 5000)
    x = np.concatenate([sizes, np.pi * np.arange(500)])
    np.testing.assert_array_max_ulp(evaluate([apply(SIN, variable(0))], x[None])[0], np.sin(x), 4)


def test_derivatives_match_finite_differences_of_the_formula():
    space, features, goal = problem()
    fit = SmoothFit(TERMS, goal)

    def outputs(constants):
        node = TERMS.with_constants(constants).node(features, 1.0)
        return evaluate_with_numpy([node], space.columns)[0]

    for row, nudge in zip(fit.view.directions, 1e-6 * np.eye(len(TERMS.constants)), strict=True):
        slope = (outputs(TERMS.constants + nudge) - outputs(TERMS.constants - nudge)) / 2e-6
        np.testing.assert_allclose(row / fit.quadratic.scales, slope, atol=1e-7)


def test_terms_are_read_back_exactly_from_their_formula():
    _, features, goal = problem()
    shorter = [TERMS.without(index) for index in (1, 2, 3, 4, 8, 12)]
    for terms in [TERMS, *shorter, TERMS.with_term(2, 1)]:
        assert read_terms(terms.node(features, goal.unit), features, goal.unit) == terms


def test_any_other_formula_becomes_the_base():
    _, features, _ = problem()
    for node in (variable(0), add_step(TERMS.node(features, 1.0), 2.0, apply(SIN, variable(1)))):
        assert read_terms(node, features, 1.0) == SmoothTerms(node)


def test_a_plain_terms_predicted_saving_is_that_of_a_full_refit():
    space, features, _ = problem(rows=2000)
    level = Goal.of(space, features, constant(float(space.target.mean())))
    fit = SmoothFit(SmoothTerms(ZERO).with_term(0, 1), level).tuned()
    sample = draw(fit, 40, read_functions([]), seed=0)
    assert not sample.kinds and len(savings(fit, sample)) == 40
    for index, predicted in enumerate(savings(fit, sample)):
        refit = SmoothFit(sample.applied(index, fit.terms), level).tuned()
        # The sample charges even a copy of a term for its input.
        is_copy = refit.terms.products[-1] in fit.terms.products
        naming = is_copy * np.log(features.n_inputs)
        assert predicted == pytest.approx(fit.cost - refit.cost - naming, abs=0.5)


def test_the_deflation_path_shrinks_to_one_term():
    sizes = [
        (len(fit.constants), len(fit.terms.coefficients))
        for fit in deflation_path(SmoothFit(TERMS, problem()[2]).tuned())
    ]
    assert sizes[0] == (13, 5) and sizes[-1][1] == 2
    assert (np.diff([size for size, _ in sizes]) < 0).all()


@pytest.mark.parametrize("shape", [(60, 4), (20, 45)])
def test_the_ridge_step_solves_the_normal_equations_on_either_side(shape):
    _, features, goal = problem(*shape)
    ridge = Ridge(features, read_functions(None))
    coefficients = ridge.step(goal.objective, np.zeros(shape[1] + 1))[0]
    slopes = ridge.values @ (goal.objective.target - coefficients @ ridge.values)
    assert slopes[0] == pytest.approx(0, abs=1e-8)
    penalties = slopes[1:] / coefficients[1:]
    np.testing.assert_allclose(penalties, penalties[0], 1e-5)
    assert penalties[0] > 0
