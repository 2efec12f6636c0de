"""Classes and the other losses in a toolbox, against scikit-learn's metrics."""

import random
from functools import partial

import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics
from toolboxes import PSET, UNSEEN, UNSEEN_TARGET, X, make_toolbox, parse, y

import deap_gsgp as gs


def labels(target):
    return np.where(target > 0, "yes", "no")


def of_mean(metric, **settings):
    return lambda target, scores: metric(target, np.exp(scores), **settings)


# The space's settings, how the target is made, and the error of some scores.
LOSSES = [
    ({"loss": "log_loss"}, labels, lambda target, x: metrics.log_loss(target, expit(x))),
    ({"loss": "absolute_error"}, np.positive, metrics.mean_absolute_error),
    (
        {"loss": "quantile", "quantile": 0.8},
        np.positive,
        partial(metrics.mean_pinball_loss, alpha=0.8),
    ),
    ({"loss": "poisson"}, lambda x: np.round(abs(x)), of_mean(metrics.mean_poisson_deviance)),
    ({"loss": "gamma"}, np.exp, of_mean(metrics.mean_gamma_deviance)),
    ({"loss": "tweedie", "power": 1.2}, abs, of_mean(metrics.mean_tweedie_deviance, power=1.2)),
]
ROUTES = {
    "mutate": lambda toolbox, space: gs.sshc(toolbox.population(n=5), toolbox, 6, 10),
    "population": lambda toolbox, space: gs.eaSemantic(toolbox.population(n=10), toolbox, 0, 1, 6),
    "slm": lambda toolbox, space: gs.slm(space, 6, "optimal", 10, hidden_layers=2),
}


def by_sampler(sampler, **options):
    def run(toolbox, space):
        toolbox.register("neighbors", sampler, space=space, **options)
        return gs.sshc([parse("0.1")], toolbox, 3, 20)

    return run


ROUTES["trees"] = by_sampler(gs.sampleTrees, ms="optimal", variant="SLIM*SIG1")
ROUTES["terms"] = by_sampler(gs.sampleTerms)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("case", LOSSES, ids=lambda case: case[0]["loss"])
def test_each_route_lowers_each_loss(case, route):
    settings, target_of, error = case
    target, held = target_of(y), target_of(UNSEEN_TARGET)
    space = gs.SemanticSpace(PSET, X, target, holdout=(UNSEEN, held), **settings)
    toolbox = make_toolbox(space)
    toolbox.register("evaluate", gs.evalLoss, space=space)
    random.seed(0)
    individuals, log = ROUTES[route](toolbox, space)
    best = min(individuals, key=lambda each: each.fitness.values)
    assert best.fitness.values[0] == pytest.approx(error(target, best.predict(X)))
    assert log[-1]["holdout_error"] == pytest.approx(error(held, best.predict(UNSEEN)))
    assert log[-1]["error"] < log[0]["error"]


def test_scores_have_no_rmse_and_rows_have_their_losses():
    space, individual = gs.SemanticSpace(PSET, X, labels(y), loss="log_loss"), parse("ARG0")
    assert space.classes.tolist() == ["no", "yes"]
    expected = np.logaddexp(0, np.where(y > 0, -X[:, 0], X[:, 0]))
    np.testing.assert_allclose(gs.evalErrors(individual, space), expected)
    with pytest.raises(ValueError, match="use evalLoss"):
        gs.evalRMSE(individual, space)


@pytest.mark.parametrize(
    ("target", "settings", "words"),
    [
        (y, {"loss": "logloss"}, "Did you mean 'log_loss'"),
        (np.arange(len(y)) % 3, {"loss": "log_loss"}, "two"),
        (y, {"loss": "poisson"}, "0 or more"),
        (y, {"loss": "quantile"}, "quantile"),
        (labels(y), {"loss": "log_loss", "holdout": (X[:2], ["no", "maybe"])}, "maybe"),
    ],
)
def test_a_target_that_does_not_suit_the_loss_is_named(target, settings, words):
    with pytest.raises((ValueError, TypeError), match=words):
        gs.SemanticSpace(PSET, X, target, **settings)


def test_optimal_steps_do_not_depend_on_the_targets_units():
    def climb(unit):
        space = gs.SemanticSpace(PSET, X, unit * y, loss="absolute_error")
        return gs.slm(space, 5, "optimal", 10, rng=random.Random(0))[0][0].steps

    np.testing.assert_allclose(np.divide(climb(1e6), 1e6), climb(1.0), rtol=1e-6)


def test_optimal_steps_reach_amounts_far_from_1():
    amounts = 20 * np.exp(y / 3)
    space = gs.SemanticSpace(PSET, X, amounts, loss="tweedie")
    toolbox = make_toolbox(space=space)
    toolbox.register("evaluate", gs.evalLoss, space=space)
    toolbox.register("neighbors", gs.sampleTrees, space=space, ms="optimal")
    random.seed(0)
    log = gs.sshc(toolbox.population(n=20), toolbox, 60, 30)[1]
    level = np.full(len(y), amounts.mean())
    assert log[-1]["error"] < metrics.mean_tweedie_deviance(amounts, level, power=1.5)
