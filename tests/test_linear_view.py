"""The algebra, the linear view and the tuner, against NumPy, SciPy and refits by brute force."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from deap_gsgp._data.losses import LOG_LOSS, SQUARED_ERROR
from deap_gsgp._engine import algebra
from deap_gsgp._fit.linear_view import LinearView
from deap_gsgp._fit.objective import Objective
from deap_gsgp._fit.tuner import Schedule, Scored, tune

rng = np.random.default_rng(0)
DIRECTIONS, CHANGES, RESIDUALS = (
    rng.normal(size=(4, 30)),
    rng.normal(size=(5, 30)),
    rng.normal(size=30),
)


def squares_left(directions, residuals=RESIDUALS):
    return np.linalg.lstsq(directions.T, residuals)[1].item()


@given(st.integers(1, 8), st.integers(1, 8), st.integers(1, 1100))
def test_the_products_are_numpys(m, p, n):
    rng = np.random.default_rng(n)
    left, right, mixtures = (
        rng.normal(size=(m, n)),
        rng.normal(size=(p, n)),
        rng.normal(size=(m, p)),
    )
    np.testing.assert_allclose(algebra.cross(left, right), left @ right.T, atol=1e-10)
    np.testing.assert_allclose(algebra.cross(left, left), left @ left.T, atol=1e-10)
    np.testing.assert_allclose(algebra.times(left, right[0]), left @ right[0], atol=1e-10)
    np.testing.assert_allclose(algebra.mix(mixtures, right), mixtures @ right, atol=1e-10)


@given(st.integers(1, 12), st.integers(1, 20))
def test_a_view_solves_a_ridge_system(size, rows):
    rng = np.random.default_rng(rows)
    design, ridge = rng.normal(size=(size, rows)), rng.uniform(0.1, 2, size)
    residuals, constants = rng.normal(size=rows), rng.normal(size=size)
    view = LinearView.of(design, residuals, ridge, constants)
    system, gradient = design @ design.T + np.diag(ridge), design @ residuals - ridge * constants
    np.testing.assert_allclose(view.step, np.linalg.solve(system, gradient), atol=1e-9)
    np.testing.assert_allclose(
        view.posterior(constants).covariance, np.linalg.inv(system), atol=1e-9
    )
    assert view.volumes().sum() == pytest.approx(np.linalg.slogdet(system / ridge)[1])
    for is_relative, added in [(False, np.ones(size)), (True, (design**2).sum(axis=1))]:
        damped = np.linalg.solve(system + 3 * np.diag(added), gradient)
        np.testing.assert_allclose(view.damped(3.0, is_relative)[0], damped, atol=1e-9)


def test_each_way_to_a_gain_gives_that_of_a_refit():
    view, lever = LinearView.of(DIRECTIONS, RESIDUALS), np.linspace(0.5, 2, 30)
    gains = [squares_left(DIRECTIONS) - squares_left(np.vstack([DIRECTIONS, h])) for h in CHANGES]
    alongs, gram = view.beyond_together(CHANGES)
    for along, energy in [
        view.beyond(CHANGES, (CHANGES**2).sum(axis=1)),
        view.beyond_table(CHANGES / lever, (CHANGES / lever) ** 2, lever, 0.0),
        (alongs, gram.diagonal()),
    ]:
        np.testing.assert_allclose(along**2 / energy, gains, 1e-7)
    together = squares_left(DIRECTIONS) - squares_left(np.vstack([DIRECTIONS, CHANGES]))
    assert alongs @ np.linalg.solve(gram, alongs) == pytest.approx(together)


def test_a_constants_cost_and_the_others_shift_are_those_of_a_refit_without_it():
    view = LinearView.of(DIRECTIONS, RESIDUALS)
    posterior, others = view.posterior(view.step), np.delete(DIRECTIONS, 2, axis=0)
    assert posterior.rises()[2] == pytest.approx(squares_left(others) - squares_left(DIRECTIONS))
    refit = np.insert(np.linalg.lstsq(others.T, RESIDUALS)[0], 2, 0.0)
    np.testing.assert_allclose(posterior.given(2, 0.0).means, refit, atol=1e-10)


def test_left_out_errors_are_those_of_a_refit_without_each_row():
    def miss(row):
        steps = np.linalg.lstsq(np.delete(DIRECTIONS, row, axis=1).T, np.delete(RESIDUALS, row))[0]
        return RESIDUALS[row] - steps @ DIRECTIONS[:, row]

    found = LinearView.of(DIRECTIONS, RESIDUALS).left_out(RESIDUALS[None])[0]
    np.testing.assert_allclose(found, [miss(row) for row in range(30)], 1e-8)


def test_repeated_and_empty_directions_change_nothing():
    padded = np.vstack([DIRECTIONS, DIRECTIONS[0] - DIRECTIONS[1], np.zeros(30)])
    remainder = LinearView.of(padded, RESIDUALS).remainder
    assert remainder @ remainder == pytest.approx(squares_left(DIRECTIONS))


TIMES = np.linspace(0, 4, 200)


class Decay(Scored):
    """a·exp(−b·t) + c."""

    def __init__(self, objective, constants):
        self.constants, (size, rate, level) = constants, constants
        decay = np.exp(-rate * TIMES)
        super().__init__(objective, size * decay + level)
        slopes = np.array([decay, -size * TIMES * decay, np.ones(200)]) * self.quadratic.scales
        self.view = LinearView.of(slopes, self.quadratic.residuals)

    def moved(self, step):
        return Decay(self.objective, self.constants + step)


@pytest.mark.parametrize("loss", [SQUARED_ERROR, LOG_LOSS], ids=lambda loss: loss.name)
@pytest.mark.parametrize(
    "schedule", [Schedule(1.0), Schedule(1e-4, is_relative=True, rebound=1e-5)]
)
def test_the_tuner_reaches_scipys_optimum_from_afar(loss, schedule):
    rng = np.random.default_rng(0)
    target = 5 * np.exp(-0.8 * TIMES) - 2 + rng.logistic(size=200)
    target = target if loss.keeps_units else 1.0 * (target > 0)
    objective = Objective(loss, target, rng.uniform(0.5, 1.5, 200))
    best = minimize(lambda constants: Decay(objective, constants).misfit, [5, 0.8, -2]).x
    with np.errstate(all="ignore"):
        tuned = tune(Decay(objective, np.array([1.0, 5.0, 0.0])), schedule, 60)
    np.testing.assert_allclose(tuned.constants, best, 1e-3)
