"""`prune`, against least squares and logistic regression on the terms that it should keep."""

import copy
import random

import numpy as np
import pytest
from fitting import outputs, problem, quick
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.base import is_classifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, root_mean_squared_error
from toolboxes import PSET, climb, make_toolbox, parse, rmse, table, trees

import deap_gsgp as gs

X, y = table(300)
SPACE = gs.SemanticSpace(PSET, X, y)
NOISE = np.random.default_rng(5).normal(0, 0.1, len(X))
USEFUL = np.column_stack([X[:, 0] * X[:, 1], X[:, 2]])
BLOCKS = ["mul(ARG2, ARG2)", "mul(ARG0, ARG1)", "mul(ARG1, ARG2)", "ARG2", "ARG2", "ARG1"]


def cluttered(space):
    individual, block = parse("ARG0"), trees(*BLOCKS)
    for _ in BLOCKS:
        gs.mutBlock(individual, space, block, 0.1)
    return individual


@pytest.mark.parametrize("weights", [None, 1 + np.arange(len(X)) % 3])
def test_it_keeps_the_true_terms_at_their_least_squares_steps(weights):
    target = 5 + USEFUL @ [2, -1] + NOISE
    space = gs.SemanticSpace(PSET, X, target, weights)
    individual = cluttered(space)
    before, pruned = copy.deepcopy(individual), gs.prune(individual, space)
    line = LinearRegression().fit(USEFUL, target, weights)
    assert_allclose(pruned.steps, line.coef_, rtol=1e-4)
    assert_allclose(pruned.predict(X), line.predict(USEFUL), atol=1e-3)
    assert individual == before
    assert len(gs.prune(individual, space, max_terms=1).steps) == 1


def test_under_log_loss_the_steps_are_those_of_logistic_regression():
    labels = np.random.default_rng(0).random(len(X)) < expit(USEFUL @ [2, -1.5])
    space = gs.SemanticSpace(PSET, X, labels, loss="log_loss")
    expected = LogisticRegression(C=100).fit(USEFUL, labels).coef_[0]
    assert_allclose(gs.prune(cluttered(space), space).steps, expected, rtol=0.02)


def test_noise_alone_leaves_the_mean():
    space = gs.SemanticSpace(PSET, X, 3 + NOISE)
    assert_allclose(gs.prune(cluttered(space), space).predict(X), 3 + NOISE.mean())


def test_a_product_keeps_its_true_factor():
    target = 4 * (1 + 0.8 * np.tanh(X[:, 0] / 2)) + NOISE
    space, individual = gs.SemanticSpace(PSET, X, target), parse("1.0")
    for text in ("ARG1", "ARG0", "ARG2"):
        gs.mutGeometric(individual, space, 0.1, expr=trees(text), variant="SLIM*SIG1")
    assert gs.prune(individual, space).steps == pytest.approx([0.8], abs=0.01)


@pytest.mark.parametrize("is_population", [False, True])
def test_the_result_is_a_small_ordinary_individual(is_population):
    random.seed(0)
    toolbox = make_toolbox(SPACE, fast=True)
    if is_population:
        population, _ = gs.eaSemantic(toolbox.population(n=20), toolbox, 0.3, 0.9, 30)
        best = min(population, key=toolbox.evaluate)
    else:
        best, _ = climb(toolbox, ngen=200)
    pruned = gs.prune(best, SPACE)
    assert type(pruned) is type(best) and not pruned.fitness.valid
    assert 3 * pruned.size < best.size
    assert rmse(pruned.predict(X), y) < rmse(best.predict(X), y)
    assert_array_equal(pruned.semantics, pruned.predict(X))
    assert gs.sshc([pruned], toolbox, 2, 10)[1][0]["error"] == toolbox.evaluate(pruned)[0]


@pytest.mark.parametrize("depth", [1, 2])
def test_a_network_stays_a_network(depth):
    (network,), _ = gs.slm(SPACE, 60, 0.1, 20, rng=random.Random(0), hidden_layers=depth)
    pruned, hidden = gs.prune(network, SPACE), X
    for weights in pruned.layers:
        hidden = np.tanh(hidden @ weights.T)
    assert len(pruned.steps) < len(network.steps) / 2
    assert_allclose(pruned.predict(X), hidden @ pruned.steps)


@pytest.mark.parametrize("kind", [gs.SSHCRegressor, gs.GSGPRegressor, gs.SLMClassifier])
def test_an_estimator_predicts_and_saves_its_pruned_model_and_can_go_on(kind, tmp_path):
    rows, target = problem(kind, rows=150, classes=3)
    whole, pruned = (quick(kind, max_iter=80, prune=x).fit(rows, target) for x in (False, True))
    error = log_loss if is_classifier(whole) else root_mean_squared_error
    assert pruned.model_.size < whole.model_.size / 2
    assert error(target, outputs(pruned, rows)) < 1.2 * error(target, outputs(whole, rows))
    assert_array_equal(list(pruned.staged_predict(rows))[-1], pruned.predict(rows))
    gs.save(pruned, tmp_path / "model.json")
    loaded = gs.load(tmp_path / "model.json")
    assert_array_equal(outputs(loaded, rows), outputs(pruned, rows))
    assert loaded.set_params(warm_start=True, prune=False).fit(rows, target).model_ == whole.model_
