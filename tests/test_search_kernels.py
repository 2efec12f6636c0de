"""The default search's algebra, derivatives and scores, against NumPy and finite differences."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import deap_gsgp as gs
from deap_gsgp._core.graph import add_step, apply, constant, variable
from deap_gsgp._core.numpy_evaluator import evaluate_with_numpy
from deap_gsgp._core.primitives import SIN
from deap_gsgp._engine import algebra
from deap_gsgp._engine.evaluation import evaluate
from deap_gsgp._search.features import Features, Goal, count_observations, thinned
from deap_gsgp._search.moves import PLAIN, draw
from deap_gsgp._search.ridge import Ridge
from deap_gsgp._search.scoring import savings
from deap_gsgp._search.term_fit import deflation_path, fit_terms
from deap_gsgp._search.term_sampler import read_functions
from deap_gsgp._search.terms import NEURON, STEP, WAVE, Factor, Terms, read_terms

ZERO = constant(0.0)
TERMS = Terms(
    ZERO,
    ((), (1,), (~0,), (~0, ~1), (~0, 3, ~2)),
    (0.1, 0.5, -0.7, 0.3, 0.2),
    (
        Factor(STEP, ((0, 0), (2, 0)), (0.2, 1.5)),
        Factor(NEURON, ((0, 0), (1, 0), (3, 0)), (-0.1, 0.7, 0.4)),
        Factor(WAVE, ((0, 0), (1, 0), (1, 2)), (0.3, 1.1, -0.6)),
    ),
)


def space_of(X, y, weights=None):
    return gs.SemanticSpace(gs.make_pset(X.shape[1]), X, y, sample_weight=weights)


def problem(rows=203, inputs=3):
    rng = np.random.default_rng(0)
    X = rng.normal(5, 3, (rows, inputs))
    space = space_of(X, 40 * (X[:, 0] + np.sin(X[:, 1]) + rng.normal(size=rows)))
    features = Features.of(space)
    return space, features, Goal.of(space, features, ZERO)


@given(st.integers(1, 8), st.integers(1, 8), st.integers(1, 1100))
def test_cross_is_a_matrix_product(m, p, n):
    rng = np.random.default_rng(n)
    left, right = rng.normal(size=(m, n)), rng.normal(size=(p, n))
    np.testing.assert_allclose(algebra.cross(left, right, False), left @ right.T, atol=1e-10)


@given(st.integers(1, 12), st.integers(1, 20))
def test_the_whitener_inverts_a_ridge_system(size, rows):
    rng = np.random.default_rng(rows)
    design, ridge = rng.normal(size=(size, rows)), rng.uniform(0.1, 2, size)
    system = design @ design.T + np.diag(ridge)
    whitener = algebra.whitener_of(algebra.cross(design, design, True), ridge)
    np.testing.assert_allclose(algebra.solve(whitener, ridge), np.linalg.solve(system, ridge), 1e-6)
    volume = np.linalg.slogdet(system / ridge)[1]
    assert algebra.volume_of(whitener, ridge) == pytest.approx(volume)


def test_the_vector_sine_is_within_a_few_ulp_at_every_size():
    sizes = np.random.default_rng(0).normal(size=5000) * np.logspace(-12, 12, 5000)
    x = np.concatenate([sizes, np.pi * np.arange(500)])
    np.testing.assert_array_max_ulp(evaluate([apply(SIN, variable(0))], x[None])[0], np.sin(x), 4)


def test_derivatives_match_finite_differences_of_the_formula():
    space, features, goal = problem()
    fit = fit_terms(TERMS, goal, rounds=0)

    def outputs(constants):
        node = TERMS.with_constants(constants).node(features, 1.0)
        return evaluate_with_numpy([node], space.columns)[0]

    for row, nudge in zip(fit.by_constant, 1e-6 * np.eye(len(TERMS.constants)), strict=True):
        slope = (outputs(TERMS.constants + nudge) - outputs(TERMS.constants - nudge)) / 2e-6
        np.testing.assert_allclose(row[:203] / fit.scales[:203], slope, atol=1e-7)


def test_terms_are_read_back_exactly_from_their_formula():
    _, features, goal = problem()
    shorter = [TERMS.without(index) for index in (1, 2, 3, 4, 8, 12)]
    for terms in [TERMS, *shorter, TERMS.with_pair(0, (3, 1)), TERMS.with_term(2, 1)]:
        assert read_terms(terms.node(features, goal.unit), features, goal.unit) == terms


def test_any_other_formula_becomes_the_base():
    _, features, _ = problem()
    for node in (variable(0), add_step(TERMS.node(features, 1.0), 2.0, apply(SIN, variable(1)))):
        assert read_terms(node, features, 1.0) == Terms(node)


def test_a_plain_terms_predicted_saving_is_that_of_a_full_refit():
    _, _, goal = problem(rows=2000)
    level = Goal.of(*problem(rows=2000)[:2], constant(float(goal.target.mean() * goal.unit)))
    fit = fit_terms(Terms(ZERO).with_term(0, 1), level)
    sample = draw(fit, 40, read_functions([]), seed=0)
    assert (sample.kinds == PLAIN).all() and len(savings(fit, sample)) == 40
    for index, predicted in enumerate(savings(fit, sample)):
        refit = fit_terms(sample.applied(index, fit.terms), level)
        # The sample charges even a copy of a term for its input, which is log 2 here.
        is_copy = refit.terms.products[-1] in fit.terms.products
        assert predicted == pytest.approx(fit.cost - refit.cost - is_copy * np.log(2), abs=0.5)


def test_the_deflation_path_shrinks_to_one_term():
    sizes = [
        (len(fit.precisions), len(fit.terms.steps))
        for fit in deflation_path(fit_terms(TERMS, problem()[2]))
    ]
    assert sizes[0] == (13, 5) and sizes[-1][1] == 2
    assert (np.diff([size for size, _ in sizes]) < 0).all()


@pytest.mark.parametrize("shape", [(60, 4), (20, 45)])
def test_the_ridge_step_solves_the_normal_equations_on_either_side(shape):
    _, features, goal = problem(*shape)
    ridge = Ridge(features, read_functions(None))
    coefficients = ridge.step(goal, np.zeros(shape[1] + 1))[0]
    slopes = ridge.values @ (goal.target - coefficients @ ridge.values)
    assert slopes[0] == pytest.approx(0, abs=1e-8)
    penalties = slopes[1:] / coefficients[1:]
    np.testing.assert_allclose(penalties, penalties[0], 1e-5)
    assert penalties[0] > 0


def test_copies_and_weights_add_no_evidence_but_real_repeats_do():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(50, 2)), rng.normal(size=50)
    assert count_observations(space_of(np.tile(X, (3, 1)), np.tile(y, 3))) == 50
    assert count_observations(space_of(X, y, np.full(50, 1e4))) == 50
    assert count_observations(space_of(X, y, np.full(50, 1e-4))) == 50
    levels = rng.integers(0, 2, (200, 3)).astype(float)
    assert count_observations(space_of(levels[:, :2], levels[:, 2])) == 200


def test_thinning_keeps_rows_whole():
    X = np.arange(100.0)[:, None]
    (sample,) = thinned([space_of(X, 2 * X[:, 0], 1 + X[:, 0])], seed=0, most=30)
    assert len(set(sample.target)) == sample.n_rows == 30
    np.testing.assert_array_equal(sample.target, 2 * sample.columns[0])
    np.testing.assert_allclose(
        sample.weights, (1 + sample.columns[0]) / (1 + sample.columns[0]).mean()
    )
