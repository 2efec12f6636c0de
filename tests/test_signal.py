"""The signal ratio, against its definition in NumPy and against what noise gives."""

import copy
import pickle
import random

import numpy as np
import pytest
from fitting import problem, quick
from scipy.special import expit
from toolboxes import PSET, SPACE, X, climb, make_toolbox, parse, table, trees, y

import deap_gsgp as gs

TEXTS = ["ARG0", "mul(ARG0, ARG1)", "mul(ARG2, ARG2)", "add(ARG0, ARG0)", "sub(ARG1, ARG1)"]


def by_definition(changes, residuals):
    votes = np.array([change * residuals for change in changes if change.any()])
    votes /= np.linalg.norm(votes, axis=1, keepdims=True)
    hat = votes.T @ np.linalg.solve(votes @ votes.T + 0.1 * np.eye(len(votes)), votes)
    return hat.sum() / np.trace(hat)


@pytest.mark.parametrize("rows", [4, 2500])
@pytest.mark.parametrize("loss", ["squared_error", "log_loss"])
def test_a_sample_gives_the_definition(rows, loss):
    inputs, target = table(rows)
    weights, model = 1 + np.arange(rows) % 3, inputs[:, 2]
    target = target if loss == "squared_error" else target > np.median(target)
    space = gs.SemanticSpace(PSET, inputs, target, weights, loss=loss)
    found = gs.sampleTrees(parse("ARG2"), 5, space, expr=trees(*TEXTS), variant="SLIM*SIG1")
    changes = [model * np.tanh(parse(text).predict(inputs) / 2) for text in TEXTS]
    residuals = weights * (target - (model if loss == "squared_error" else expit(model)))
    assert found.signal == pytest.approx(by_definition(changes, residuals))
    assert pickle.loads(pickle.dumps(found)).signal == copy.deepcopy(found).signal == found.signal


@pytest.mark.parametrize("is_population", [False, True])
def test_a_users_mutation_gives_the_definition(is_population):
    toolbox, block, seen = make_toolbox(), trees(*TEXTS), []
    toolbox.register("mutate", gs.mutBlock, space=SPACE, block=block)
    options = {"callback": lambda now: seen.append(now.signal)}
    if is_population:
        gs.eaSemantic([parse("ARG2") for _ in range(5)], toolbox, 0, 1, 1, **options)
    else:
        gs.sshc([parse("ARG2")], toolbox, 1, 4, **options)
    changes = [parse(text).predict(X) for text in TEXTS[:4]]
    assert seen == pytest.approx([by_definition(changes, y - X[:, 2])])


def test_uneven_noise_gives_one_on_average_and_a_signal_far_more():
    inputs, target = table(300)
    rng = np.random.default_rng(0)

    def signal(target):
        return gs.sampleTrees(parse("0.0"), 100, gs.SemanticSpace(PSET, inputs, target), rng=rng)

    noises = rng.normal(size=(60, 300)) * np.exp(inputs[:, 0])
    assert np.mean([signal(noise).signal for noise in noises]) == pytest.approx(1, abs=0.06)
    assert signal(target).signal > 2


@pytest.mark.parametrize("kind", [gs.SSHCRegressor, gs.GSGPRegressor, gs.SLMClassifier])
def test_an_estimator_stops_at_the_first_weak_signal(kind):
    seen = []
    model = quick(kind, stop="signal", max_iter=500)
    model.fit(*problem(kind, rows=200, classes=3), callback=lambda now: seen.append(now.signal))
    assert model.stop_reason_.startswith("SignalRatio: the neighbours explained")
    assert seen[-1] < 0.9 <= min(seen[:-1])


def test_an_exact_model_has_no_signal_left():
    space = gs.SemanticSpace(PSET, X, X[:, 0])
    assert gs.sampleTrees(parse("ARG0"), 10, space).signal == 0


def test_a_sampler_that_keeps_its_outputs_is_refused():
    toolbox = make_toolbox()
    toolbox.register("neighbors", gs.sampleTerms, space=SPACE, rng=random.Random(0))
    with pytest.raises(TypeError, match="SignalRatio needs the neighbours' outputs"):
        climb(toolbox, stop=gs.SignalRatio())
