"""Classifiers, and every estimator's staged results."""

import numpy as np
import pandas as pd
import pytest
from fitting import PAPER, assert_same_fit, each_classifier, each_estimator, problem, quick
from scipy.special import expit, softmax
from sklearn.datasets import load_iris
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.utils.class_weight import compute_sample_weight

import deap_gsgp as gs

LABELS = {
    "text": np.array(["no", "yes"]),
    "object": pd.array(["no", "yes"], "string"),
    "category": pd.Categorical(["a", "b"], categories=["b", "unused", "a"]),
    "bool": np.array([False, True]),
    "integer": np.array([-7, 3], np.int8),
    "nullable": pd.array([4, 5], "Int64"),
    "unsigned": np.array([1, 2**64 - 1], np.uint64),
    "float": np.array([1.0, 2.0]),
    "date": np.array(["2020-01-01", "2021-06-01"], "datetime64[D]"),
}


@each_classifier
def test_iris_gives_its_labels_back(kind):
    iris = load_iris()
    X, y = iris.data, iris.target_names[iris.target]
    estimator = kind(max_iter=10 if kind is gs.SemanticClassifier else 40, random_state=0)
    chances = estimator.fit(X, y).predict_proba(X)
    assert chances.shape == (150, 3) and list(estimator.classes_) == list(iris.target_names)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    np.testing.assert_allclose(chances, softmax(estimator.decision_function(X), axis=1))
    np.testing.assert_array_equal(estimator.predict(X), estimator.classes_[chances.argmax(axis=1)])
    assert np.mean(estimator.predict(X) == y) > 0.85


@each_classifier
def test_any_label_type_gives_one_model_and_survives_a_file(kind, tmp_path):
    X, codes = problem(kind, rows=30)
    expected = quick(kind, max_iter=1).fit(X, codes)
    np.testing.assert_allclose(
        expected.predict_proba(X)[:, 1], expit(expected.decision_function(X))
    )
    for labels in LABELS.values():
        estimator = quick(kind, max_iter=1).fit(X, labels[codes])
        assert_same_fit(estimator, expected, X)
        gs.save(estimator, tmp_path / "model.json")
        wanted = np.asarray(labels[expected.predict(X)]).tolist()
        for each in (estimator, gs.load(tmp_path / "model.json")):
            assert each.predict(X).tolist() == wanted
            assert type(each.predict(X).tolist()[0]) is type(wanted[0])


@pytest.mark.parametrize(
    ("y", "class_weight", "words"),
    [
        (["a"] * 4, None, "only one class"),
        (["a", None, "b", "a"], None, "missing label"),
        (pd.Series(["a", 1, "a", 1]), None, "mixes text"),
        ([0.5, 1.5, 0.25, 2], None, "continuous"),
        ([0, 1, 0, 1], {"0": 2}, "names '0'"),
        ([0, 1, 0, 1], {0: -1}, "class weight"),
        ([0, 1, 0, 1], {0: 0, 1: 0}, "every row a weight of zero"),
        ([0, 1, 0, 1], "even", "balanced"),
    ],
)
def test_bad_labels_and_class_weights_are_refused(y, class_weight, words):
    with pytest.raises(ValueError, match=words):
        gs.SSHCClassifier(class_weight=class_weight).fit([[1], [2], [3], [4]], y)


@each_classifier
@pytest.mark.parametrize("class_weight", ["balanced", {1: 8.0}])
def test_class_weight_is_a_weight_on_each_row(kind, class_weight):
    X, y = problem(kind, rows=64, classes=4)
    y = (y == 3).astype(int)
    weighted = quick(kind, class_weight=class_weight).fit(X, y).predict_proba(X)
    by_row = quick(kind).fit(X, y, compute_sample_weight(class_weight, y))
    np.testing.assert_allclose(weighted, by_row.predict_proba(X), rtol=1e-6)
    assert weighted[:, 1].mean() > quick(kind).fit(X, y).predict_proba(X)[:, 1].mean() + 0.05


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "estimator",
    [
        quick(gs.SSHCClassifier, step="optimal", max_iter=80),
        quick(gs.SLMClassifier, step="optimal", max_iter=80),
        quick(gs.SemanticClassifier, max_iter=8),
    ],
)
def test_separable_classes_give_finite_scores(estimator, classes):
    y = np.arange(30) % classes
    X = 10.0 * y[:, None] + np.random.default_rng(0).random((30, 2))
    assert estimator.fit(X, y).score(X, y) == 1
    assert np.abs(estimator.decision_function(X)).max() < 100


@each_estimator
def test_there_is_a_stage_for_each_generation_and_the_last_is_the_model(kind):
    X, y = problem(kind, classes=3)
    estimator = quick(kind).fit(X, y)
    stages = list(estimator.staged_predict(X))
    assert len(stages) == len(estimator.history_) == estimator.n_iter_ + 1 == 4
    np.testing.assert_array_equal(stages[-1], estimator.predict(X))


@pytest.mark.parametrize("kind", PAPER)
@pytest.mark.parametrize("classes", [2, 3])
def test_a_stage_is_the_shorter_fit_and_history_holds_its_error(kind, classes):
    X, y = problem(kind, classes=classes)
    estimator, shorter = (quick(kind, max_iter=count).fit(X, y) for count in (6, 2))
    classifies = hasattr(kind, "predict_proba")
    method, loss = (
        ("predict_proba", log_loss) if classifies else ("predict", root_mean_squared_error)
    )
    stages = list(getattr(estimator, f"staged_{method}")(X))
    np.testing.assert_allclose(stages[2], getattr(shorter, method)(X), rtol=1e-12)
    errors = estimator.history_["error"]
    np.testing.assert_allclose(errors, [loss(y, stage) for stage in stages])
    assert errors.is_monotonic_decreasing and errors.iloc[-1] < errors.iloc[0]


@pytest.mark.parametrize("kind", [gs.SSHCClassifier, gs.SLMClassifier])
@pytest.mark.parametrize("stop", ["edv", "tie"])
def test_semantic_stopping_ends_a_run_under_log_loss(kind, stop):
    X, y = problem(kind)
    estimator = kind(stop=stop, step=0.5, random_state=0).fit(X, y)
    *earlier, last = estimator.history_[stop][1:]
    assert estimator.stop_reason_.startswith(stop.upper())
    assert last < 0.25 <= min(earlier)
