"""The default search as its users meet it: in a toolbox, and as the two estimators."""

import copy
import gc
import random
import weakref

import numpy as np
import pytest
import sympy
from deap import base
from sklearn.datasets import load_iris, make_friedman1
from sklearn.linear_model import RidgeCV
from sklearn.metrics import log_loss, r2_score, root_mean_squared_error

import deap_gsgp as gs
from deap_gsgp._engine.evaluation import evaluate
from deap_gsgp._settings import ENSEMBLE

X, y = make_friedman1(1300, 6, noise=1.0, random_state=0)
X, X_NEW, y, Y_NEW = X[:300], X[300:], y[:300], y[300:]


class Fitness(base.Fitness):
    weights = (-1.0,)


def complexity(formula):
    parts = formula.values() if isinstance(formula, dict) else [formula]
    return sum(len(list(sympy.preorder_traversal(part))) for part in parts)


def functions_in(formula):
    return {type(call).__name__ for call in formula.atoms(sympy.Function, sympy.Min, sympy.Max)}


def toolbox_for(space, **settings):
    toolbox = base.Toolbox()
    toolbox.register("evaluate", gs.evalRMSE, space=space)
    toolbox.register("neighbors", gs.sampleTerms, space=space, **settings)
    return toolbox


def population(space):
    random.seed(0)
    trees = [gs.SemanticTree(gs.genHalfAndHalf(space.pset, 1, 4), space.pset) for _ in range(10)]
    for tree in trees:
        tree.fitness = Fitness()
    return trees


def raw_space():
    return gs.SemanticSpace(gs.make_pset(6), 1000 + 50 * X, 1e6 + 1e3 * y)


@pytest.fixture(scope="module")
def fitted():
    return gs.SemanticRegressor(random_state=0).fit(X, y)


def test_a_toolbox_climbs_on_raw_data_and_stops_by_itself():
    space = raw_space()
    (best,), log = gs.sshc(population(space), toolbox_for(space), 200, stop=gs.Stagnation())
    assert log.stop_reason.startswith("Stagnation") and len(log) < 100
    assert [record["tie"] > 0 for record in log[-9:]] == [True] + [False] * 8
    assert r2_score(1e6 + 1e3 * Y_NEW, best.predict(1000 + 50 * X_NEW)) > 0.93
    np.testing.assert_array_equal(best.semantics, best.predict(1000 + 50 * X))


def test_a_sample_depends_only_on_the_formula_and_the_seed():
    space = raw_space()
    (model,), _ = gs.sshc(population(space), toolbox_for(space), 3)
    before = copy.deepcopy(model)
    warm = gs.sampleTerms(model, 100, space, rng=random.Random(1))
    cold = gs.sampleTerms(model, 100, raw_space(), rng=random.Random(1))
    assert warm.best is not None and warm.best == cold.best and model == before
    np.testing.assert_array_equal(warm.errors, cold.errors)


def test_a_mutant_from_another_operator_is_built_upon():
    space = raw_space()
    (model,), _ = gs.sshc(population(space), toolbox_for(space), 2)
    (mutant,) = gs.mutGeometric(model, space, ms=1.0)
    (better,), _ = gs.sshc([mutant], toolbox_for(space), 10)
    assert gs.evalRMSE(better, space)[0] < 0.8 * gs.evalRMSE(mutant, space)[0]


def test_the_sampler_does_not_keep_a_space_alive():
    space = raw_space()
    gs.sampleTerms(population(space)[0], 10, space)
    gone = weakref.ref(space)
    del space
    gc.collect()
    assert gone() is None


def test_the_default_reaches_the_noise_on_a_smooth_target(fitted):
    assert root_mean_squared_error(Y_NEW, fitted.predict(X_NEW)) < 1.1


def test_the_front_trades_size_for_error_and_each_member_is_an_estimator(fitted):
    front, before = fitted.front_, fitted.predict(X_NEW)
    assert list(front) == ["complexity", "error", "formula", "length", "plain"] and len(front) > 4
    assert (front["complexity"].diff()[1:] > 0).all() and (front["error"].diff()[1:] < 0).all()
    symbols = sympy.symbols("x:6")
    for size, error, formula in front.iloc[[0, 2, -2, -1], :3].itertuples(index=False):
        member = fitted.at_complexity(size)
        assert member.sympy() == formula and complexity(formula) == size
        assert root_mean_squared_error(y, member.predict(X)) == pytest.approx(error)
        assert functions_in(formula) <= {"tanh", "sin", "Min", "Max"}
        by_formula = [
            float(formula.xreplace(dict(zip(symbols, row, strict=True)))) for row in X[:2]
        ]
        np.testing.assert_allclose(by_formula, member.predict(X[:2]), 1e-9)
    np.testing.assert_array_equal(fitted.predict(X_NEW), before)


def test_max_complexity_gives_the_fronts_member(fitted):
    short = gs.SemanticRegressor(max_complexity=25, random_state=0).fit(X, y)
    assert 10 < complexity(short.sympy()) <= 25
    assert short.sympy() == fitted.at_complexity(25).sympy()


def test_the_front_survives_a_file(fitted, tmp_path):
    gs.save(fitted, tmp_path / "model.json")
    loaded = gs.load(tmp_path / "model.json")
    for size in (15, 40):
        assert loaded.at_complexity(size).sympy() == fitted.at_complexity(size).sympy()


def test_a_file_predicts_and_goes_on_alike_under_other_settings(fitted, tmp_path, monkeypatch):
    gs.save(fitted, tmp_path / "model.json")
    stages = list(fitted.staged_predict(X_NEW))
    changes = {"sharpness": 0.1, "negligible_vote": 0.9, "overshoot": 0.0}
    for name, value in changes.items():
        monkeypatch.setattr(ENSEMBLE, name, value)
    loaded = gs.load(tmp_path / "model.json")
    np.testing.assert_array_equal(list(loaded.staged_predict(X_NEW)), stages)
    assert loaded.set_params(warm_start=True).fit(X, y).history_.equals(fitted.history_)


@pytest.mark.parametrize("names", [[], ["sin"], ["tanh"]])
def test_functions_limits_the_building_blocks(names):
    estimator = gs.SemanticRegressor(functions=names, max_iter=5, random_state=0).fit(X, y)
    assert functions_in(estimator.sympy()) <= set(names)
    assert estimator.score(X_NEW, Y_NEW) > 0.7


@pytest.mark.parametrize(
    ("settings", "error", "words"),
    [
        ({"functions": ["sine"]}, ValueError, "Did you mean 'sin'"),
        ({"functions": "sin"}, TypeError, "list of names"),
        ({"loss": "squared"}, ValueError, "Did you mean 'squared_error'"),
        ({"max_complexity": 0}, ValueError, "max_complexity"),
    ],
)
def test_bad_settings_are_named(settings, error, words):
    with pytest.raises(error, match=words):
        gs.SemanticRegressor(**settings).fit(X, y)


def test_pure_noise_gives_the_mean():
    noise = np.random.default_rng(0).normal(size=len(X))
    estimator = gs.SemanticRegressor(random_state=0).fit(X, noise)
    np.testing.assert_allclose(estimator.predict(X_NEW), noise.mean())


def test_a_noisy_line_gives_the_line():
    line = 3 * X[:, 0] + np.random.default_rng(0).normal(0, 0.3, len(X))
    formula = gs.SemanticRegressor(random_state=0).fit(X, line).sympy()
    assert complexity(formula) <= 5
    assert float(formula.diff("x0")) == pytest.approx(3, rel=0.05)


def test_many_weak_inputs_do_as_well_as_ridge():
    rng = np.random.default_rng(0)
    wide = rng.normal(size=(600, 60))
    target = wide @ rng.normal(size=60) + rng.normal(0, 4, 600)
    ours = gs.SemanticRegressor(max_iter=15, random_state=0).fit(wide[:150], target[:150])
    ridge = RidgeCV(np.logspace(-2, 3)).fit(wide[:150], target[:150])
    assert ours.score(wide[150:], target[150:]) > ridge.score(wide[150:], target[150:]) - 0.08


def test_far_inputs_give_predictions_near_the_targets_range(fitted):
    margin = 0.1 * np.ptp(y) + 10  # the steepest trend adds 10 over its input's range
    far = fitted.predict(100 * (X_NEW - 0.5))
    assert y.min() - margin <= far.min() and far.max() <= y.max() + margin


def test_every_second_smooth_climb_draws_in_a_long_tail(tmp_path):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.lognormal(0, 1.5, 100), rng.uniform(size=100)])
    y = X[:, 0] * X[:, 1] + 3 * rng.normal(size=100)

    def roles(X, **settings):
        found = gs.SemanticRegressor(max_iter=0, **settings).fit(X, y)._fitted.ensemble.roles
        return [role for role in found if role != "splines"][:2]

    assert roles(X) == ["terms", "softened"]
    assert roles(X, functions=["sin"]) == roles(X[:, 1:]) == ["terms", "terms"]
    whole = gs.SemanticRegressor(max_iter=4, random_state=0).fit(X, y)
    far = np.array([[1e4, 1e8], [0.5, 0.5]])
    softened = evaluate(whole._fitted.frame.raw_scores(whole._fitted.climbs[2].stages[-1]), far)
    assert y.mean() < softened[0, 0] <= softened[0, 1] < 1e4
    gs.save(gs.SemanticRegressor(max_iter=2, random_state=0).fit(X, y), tmp_path / "half.json")
    resumed = gs.load(tmp_path / "half.json").set_params(warm_start=True, max_iter=4).fit(X, y)
    assert resumed.model_ == whole.model_


def test_climbs_on_samples_of_many_rows_fit_them_all():
    many, target = make_friedman1(21_000, 5, noise=1.0, random_state=1)
    estimator = gs.SemanticRegressor(max_iter=10, sample_size=60, random_state=0).fit(many, target)
    assert estimator.score(X_NEW[:, :5], Y_NEW) > 0.94


def test_resuming_from_a_file_equals_a_straight_fit(tmp_path):
    settings = {"sample_size": 30, "random_state": 0, "warm_start": True}
    flowers, species = load_iris(return_X_y=True)
    for kind, data in [(gs.SemanticRegressor, (X, y)), (gs.SemanticClassifier, (flowers, species))]:
        gs.save(kind(max_iter=3, **settings).fit(*data), tmp_path / "model.json")
        resumed = gs.load(tmp_path / "model.json").set_params(max_iter=6).fit(*data)
        assert resumed.model_ == kind(max_iter=6, **settings).fit(*data).model_


def test_the_classifier_learns_a_rule_of_indicators():
    bits = np.random.default_rng(0).integers(0, 2, (600, 8)).astype(float)
    labels = (bits[:, 0] * (1 - bits[:, 1]) + bits[:, 2] * bits[:, 3] * bits[:, 4]) > 0
    estimator = gs.SemanticClassifier(random_state=0).fit(bits[:400], labels[:400])
    assert log_loss(labels[400:], estimator.predict_proba(bits[400:])) < 0.1


def test_a_classifiers_complexity_is_summed_over_its_classes():
    flowers, species = load_iris(return_X_y=True)
    estimator = gs.SemanticClassifier(max_complexity=30, max_iter=6, random_state=0)
    assert complexity(estimator.fit(flowers, species).sympy()) <= 30
    assert estimator.score(flowers, species) > 0.9
    with pytest.raises(ValueError, match="complexity of 2"):
        estimator.at_complexity(2)
