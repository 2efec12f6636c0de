"""Networks of several hidden layers, against a forward pass in NumPy."""

import random

import numpy as np
import pytest
from exported import Compiled, assert_same, run_python, run_sympy
from fitting import assert_same_fit, problem, quick
from numpy.testing import assert_allclose, assert_array_equal
from toolboxes import PSET, SPACE, UNSEEN, X, rmse

import deap_gsgp as gs


def forward(network, rows):
    for weights, biases in zip(network.layers, network.biases, strict=True):
        rows = np.tanh(rows @ weights.T + biases)
    return rows @ network.steps


def network(ngen, depth):
    (grown,), log = gs.slm(SPACE, ngen, "optimal", 10, rng=random.Random(0), hidden_layers=depth)
    return grown, log


@pytest.mark.parametrize("depth", [1, 2, 4])
def test_the_layers_give_the_predictions_and_old_neurons_never_change(depth):
    (young, _), (old, log) = network(3, depth), network(20, depth)
    assert [each.shape for each in old.layers] == [(21, 3)] + [(21, 21)] * (depth - 1)
    assert_allclose(old.predict(UNSEEN), forward(old, UNSEEN))
    assert_array_equal(old.semantics, old.predict(X))
    assert log[-1]["error"] == pytest.approx(rmse(forward(old, X)))
    for before, after in zip(young.layers, old.layers, strict=True):
        assert_array_equal(after[:4, : before.shape[1]], before)
        assert not after[:4, before.shape[1] :].any()


def test_a_deep_sample_ranks_as_its_winner_scores():
    parent = network(5, 3)[0]
    found = gs.sampleNeurons(parent, 50, SPACE, 0.1, True, random.Random(1), hidden_layers=3)
    assert found.errors.min() == pytest.approx(rmse(forward(found.best, X)))
    assert np.sort(found.errors)[1] < found.current_error
    assert all(biases[-1] != 0 for biases in found.best.biases)


def test_a_deep_network_is_saved_and_exported(tmp_path):
    deep = network(4, 3)[0]
    expected = forward(deep, UNSEEN)
    gs.save(deep, tmp_path / "network.json")
    assert_same(forward(gs.load(tmp_path / "network.json"), UNSEEN), expected)
    assert_same(run_sympy(gs.simplify(deep), PSET.arguments, UNSEEN), expected)
    assert_same(run_python(gs.to_python(deep))["predict"](UNSEEN), expected)
    assert_same(Compiled(gs.to_c(deep), tmp_path).predict(UNSEEN), expected)


@pytest.mark.parametrize("kind", [gs.SLMRegressor, gs.SLMClassifier])
def test_a_deep_estimator_resumes_from_its_file(kind, tmp_path):
    rows, target = problem(kind, classes=3)
    gs.save(quick(kind, hidden_layers=2).fit(rows, target), tmp_path / "model.json")
    resumed = gs.load(tmp_path / "model.json").set_params(max_iter=6, warm_start=True)
    whole = quick(kind, hidden_layers=2, max_iter=6).fit(rows, target)
    assert_same_fit(resumed.fit(rows, target), whole, rows)
    assert whole.model_ != quick(kind, max_iter=6).fit(rows, target).model_


@pytest.mark.parametrize("depth", [0, 17])
def test_a_depth_out_of_range_is_named(depth):
    with pytest.raises(ValueError, match="hidden_layers"):
        gs.slm(SPACE, hidden_layers=depth)
