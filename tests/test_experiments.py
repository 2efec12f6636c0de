import json
import math
import os
import subprocess
import sys
import threading
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, make_regression
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import ExtraTreeRegressor

import deap_gsgp as gs
from deap_gsgp._experiments import runner, store

X, y = make_regression(40, 3, noise=5, random_state=0)
BASE = {"datasets": {"toy": (X, y)}, "estimators": {"ridge": Ridge()}, "splits": 2}


def run(**changes):
    return gs.run_experiment(**{**BASE, "progress": False, **changes})


@pytest.fixture
def made(monkeypatch):
    """The runs that were really made, as opposed to read from a store."""
    tasks, attempt = [], runner.attempt
    monkeypatch.setattr(runner, "attempt", lambda task: tasks.append(task) or attempt(task))
    return tasks


def test_scores_equal_scikit_learns_cross_validation():
    models = {"ridge": Ridge(), "mean": DummyRegressor()}
    frame = pd.DataFrame(X, index=range(100, 140))
    table = run(
        datasets={"array": (X, y), "frame": (frame, list(-y))},
        estimators=models,
        splits=KFold(3),
        measures=["score", "neg_mean_absolute_error"],
    )
    assert table["dataset"].tolist() == ["array"] * 6 + ["frame"] * 6
    assert table["error"].isna().all()
    for (_, label), runs in table.groupby(["dataset", "estimator"]):
        assert runs["split"].tolist() == [0, 1, 2]
        for column, scorer in [("score", None), ("neg_mean_absolute_error",) * 2]:
            expected = cross_val_score(models[label], X, y, cv=3, scoring=scorer)
            np.testing.assert_allclose(runs[column], expected)


def test_a_number_of_folds_is_stratified_for_classifiers():
    table = run(
        datasets={"iris": load_iris(return_X_y=True)},
        estimators={"prior": DummyClassifier()},
        splits=5,
        measures=lambda run: {"classes": np.bincount(run.y_test)},
    )
    assert table["classes"].tolist() == [[10, 10, 10]] * 5


def test_estimators_and_splits_may_depend_on_the_data_set():
    table = run(
        datasets={"long": (X, y), "short": (X[:10], y[:10]), "skipped": (X, y)},
        estimators=lambda name, X, y: {} if name == "skipped" else {"ridge": Ridge(len(y))},
        splits=lambda name, X, y: [(range(len(y) - 2), [len(y) - 1])],
        measures=lambda run: {"seen": [run.dataset, run.estimator.alpha, len(run.X_train)]},
    )
    assert table["seen"].tolist() == [["long", 40, 38], ["short", 10, 8]]


def test_only_unset_seeds_become_the_split_number():
    models = {
        "unset": make_pipeline(ExtraTreeRegressor()),
        "set": make_pipeline(ExtraTreeRegressor(random_state=7)),
    }
    table = run(estimators=models, measures=lambda run: {"seed": run.estimator[0].random_state})
    assert table["seed"].tolist() == [0, 1, 7, 7]
    assert models["unset"][0].random_state is None


def test_stored_runs_come_back_exactly_and_only_new_ones_are_made(tmp_path, made):
    def curve(run):
        stages = run.estimator.staged_predict(run.X_test)
        return {"curve": np.array([stage[0] for stage in stages]), "odd": [np.inf, "é\n"]}

    models = {"boost": GradientBoostingRegressor(n_estimators=3)}
    first = run(estimators=models, measures=curve, store=tmp_path)
    assert [len(values) for values in first["curve"]] == [3, 3]
    models["more"] = GradientBoostingRegressor(n_estimators=4)
    second = run(estimators=models, measures=curve, store=tmp_path)
    pd.testing.assert_frame_equal(second[:2], first, check_exact=True)
    assert [task.label for task in made] == ["boost", "boost", "more", "more"]


def nudged(values):
    changed = values.copy()
    changed.flat[17] = np.nextafter(changed.flat[17], np.inf)
    return changed


@pytest.mark.parametrize(
    "change",
    [
        {"estimators": {"ridge": Ridge(alpha=1 + 1e-15)}},
        {"estimators": {"ridge": DummyRegressor()}},
        {"datasets": {"toy": (nudged(X), y)}},
        {"datasets": {"toy": (X, nudged(y))}},
        {"datasets": {"toy": (pd.DataFrame(X), y)}},
        {"splits": KFold(2)},
        {"measures": "r2"},
    ],
)
def test_a_change_is_never_answered_from_the_store(tmp_path, made, change):
    run(store=tmp_path)
    run(store=tmp_path, **change)
    assert len(made) == 4


def test_another_library_version_is_never_answered_from_the_store(tmp_path, made, monkeypatch):
    run(store=tmp_path)
    monkeypatch.setattr(store, "_version", lambda package: "99")
    run(store=tmp_path)
    assert len(made) == 4


USER_CODE = """
import dataclasses, functools
from sklearn.linear_model import Ridge
LIMIT = 1
@functools.cache
def helper(n): return helper(False) if n else 2
@dataclasses.dataclass
class Options:
    depth: int = 8
class Mine(Ridge):
    def predict(self, X): return super().predict(X) * self.factor() * self.gain
    @staticmethod
    def factor(): return 3
    @property
    def gain(self): return 9
    @functools.cached_property
    def unit(self): return "m"
    @classmethod
    def kind(cls): return "k"
def make(captured):
    return lambda run, default=4: {"v": [LIMIT + helper(0) + captured + 5 for _ in {"a", "b"}]}
things = [make(6), Mine(), functools.partial(max, 7), Options()]
"""


def digest_of(source):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return store.fingerprint(namespace["things"], "it")


@pytest.mark.parametrize("constant", [*"123456789", '"m"', '"k"'])
def test_an_edit_anywhere_in_the_users_code_changes_the_fingerprint(constant):
    assert digest_of(USER_CODE) == digest_of("\n# moved down\n" + USER_CODE)
    assert digest_of(USER_CODE) != digest_of(USER_CODE.replace(constant, "77", 1))


@pytest.mark.parametrize("use", ["things = mine.f", "things = lambda: mine.f()"])
def test_an_edit_of_an_imported_module_changes_the_fingerprint(tmp_path, monkeypatch, use):
    monkeypatch.syspath_prepend(tmp_path)
    digests = set()
    for value in (1, 22):
        (tmp_path / "mine.py").write_text(f"def f(): return {value}")
        digests.add(digest_of(f"import mine\n{use}"))
        del sys.modules["mine"]
    assert len(digests) == 2


def test_a_script_that_an_installed_tool_runs_is_still_the_users_code(monkeypatch):
    monkeypatch.setattr(sys.modules["__main__"], "__file__", np.__file__, raising=False)
    assert digest_of(USER_CODE) != digest_of(USER_CODE.replace("3", "77"))


def test_the_fingerprint_is_the_same_in_another_process():
    script = f"{USER_CODE}\nfrom {store.__name__} import *\nprint(fingerprint(things, ''))"
    environment = {**os.environ, "PYTHONHASHSEED": "5"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.strip() == digest_of(USER_CODE)


def test_a_lambda_inside_an_estimator_is_a_setting(tmp_path):
    scores = [
        run(estimators={"p": make_pipeline(FunctionTransformer(f), Ridge())}, store=tmp_path).score
        for f in (lambda X: X, lambda X: X**2)
    ]
    assert (scores[0] > scores[1]).all()


@pytest.mark.parametrize("damage", ["", '{"key": ', "[1]", '{"key": "other", "result": {"a": 1}}'])
def test_a_damaged_record_is_made_again(tmp_path, made, damage):
    first = run(store=tmp_path)
    record = next(tmp_path.iterdir())
    record.write_text(damage)
    assert run(store=tmp_path)["score"].equals(first["score"])
    assert len(made) == 3
    assert json.loads(record.read_text())["result"]["score"] in first["score"].tolist()


def test_a_failure_is_recorded_spares_the_rest_and_is_tried_again(tmp_path, made):
    models = {"bad": Ridge(alpha=-1), "good": Ridge()}
    for _ in range(2):
        with pytest.warns(UserWarning, match="2 of 4 runs failed.*'bad' on 'toy'"):
            table = run(estimators=models, store=tmp_path)
    assert table["error"][:2].str.contains("'alpha' parameter").all()
    assert table["score"].notna().tolist() == table["error"].isna().tolist() == [0, 0, 1, 1]
    assert [task.label for task in made] == ["bad", "bad", "good", "good", "bad", "bad"]


@pytest.mark.parametrize(
    ("value", "message"),
    [(1.0, "dict of columns"), ({"split": 1}, "already taken"), ({"a": object()}, "not object")],
)
def test_a_measure_that_returns_the_wrong_thing_is_told_so(value, message):
    with pytest.warns(UserWarning, match=message):
        run(measures=lambda run: value)


def test_an_interrupt_keeps_the_finished_runs(tmp_path):
    def interrupt(run):
        if run.split == 2:
            raise KeyboardInterrupt
        return {}

    with pytest.raises(KeyboardInterrupt):
        run(splits=4, measures=interrupt, store=tmp_path)
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"datasets": {}}, "Nothing to run"),
        ({"datasets": (X, y)}, "dict from names"),
        ({"datasets": {"toy": X}}, "'toy' must be a pair"),
        ({"datasets": {"toy": (X, y[1:])}}, r"'toy'.*\[40, 39\]"),
        ({"datasets": ["no such set"]}, "Unknown data set 'no such set'"),
        ({"estimators": [Ridge()]}, "dict from names"),
        ({"estimators": {"ridge": Ridge}}, "'ridge' must be an instance"),
        ({"splits": 41}, "Cannot split data set 'toy'"),
        ({"splits": 0.3}, "number of folds"),
        ({"splits": []}, "no splits"),
        ({"splits": [([0, 1], [40])]}, "outside 0 to 39"),
        ({"splits": [([0.5], [1])]}, "not a list of row numbers"),
        ({"measures": "rmse"}, "'rmse' is not"),
        ({"measures": lambda run, lock=threading.Lock(): {}}, "store=None"),  # noqa: B008
    ],
)
def test_bad_arguments_are_refused_before_any_run(tmp_path, made, change, message):
    with pytest.raises((TypeError, ValueError), match=message):
        run(store=tmp_path, **change)
    assert not made


def test_progress_goes_to_standard_error_only_on_request(capsys):
    run()
    assert not capsys.readouterr().err.strip()
    run(progress=True)
    assert "2/2" in capsys.readouterr().err


SAMPLES = {"a": [1, 2, 3, 4, 6], "b": [5, 7, 8, 9, 20], "c": [10, 11, 12, 13, 14, math.nan]}
TABLE = pd.DataFrame(
    {"dataset": dataset, "estimator": label, "split": split, "loss": loss}
    for dataset, labels in [("three", "abc"), ("two", "ab")]
    for label in labels
    for split, loss in enumerate(SAMPLES[label])
)


def test_the_summary_leaves_out_failed_runs():
    summary = gs.summarize_experiment(TABLE)
    assert summary.loc["three", "c"].tolist() == pytest.approx([12, 12, math.sqrt(2.5), 5])
    assert summary.loc[("two", "b"), "loss"][["median", "mean"]].tolist() == [8, 9.8]


def p_by_enumeration(a, b):
    def distance(first):
        u = sum(x > other for x in first for other in set(a + b) - set(first))
        return abs(u - len(a) * len(b) / 2)

    return np.mean([distance(first) >= distance(a) for first in combinations(a + b, len(a))])


def test_the_tests_equal_an_enumeration_and_are_corrected_within_each_data_set():
    tests = gs.compare_estimators(TABLE, "loss", alpha=0.03)
    pairs = ["ab", "ac", "bc", "ab"]
    assert (tests["first"] + tests["second"]).tolist() == pairs
    expected = np.array([p_by_enumeration(SAMPLES[a][:5], SAMPLES[b][:5]) for a, b in pairs])
    np.testing.assert_allclose(tests["p"], expected)
    np.testing.assert_allclose(tests["p_bonferroni"], expected * [3, 3, 3, 1])
    assert tests["significant"].tolist() == [False, True, False, True]


def test_statistics_name_what_is_wrong():
    with pytest.raises(ValueError, match=r"'los'.*'loss'"):
        gs.summarize_experiment(TABLE, "los")
    with pytest.raises(ValueError, match="alpha"):
        gs.compare_estimators(TABLE, "loss", alpha=5)
    with pytest.raises(ValueError, match="two estimators"):
        gs.compare_estimators(TABLE[TABLE["estimator"] == "a"], "loss")
