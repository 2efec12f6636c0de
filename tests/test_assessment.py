import numpy as np
import pandas as pd
import pytest
from assessing import assess
from exported import run_sympy
from hypothesis import given
from hypothesis import strategies as st

import deap_gsgp as gs
from deap_gsgp._report.assessment import READABLE_LENGTH
from deap_gsgp._report.splits import split_rows

REGRESSOR = gs.SSHCRegressor(max_iter=3, random_state=0)
CLASSIFIER = gs.SSHCClassifier(max_iter=3, random_state=0)


@given(st.lists(st.integers(1, 40), min_size=2, max_size=6), st.integers(0, 99))
def test_random_rows_are_a_quarter_of_each_class_and_leave_each_one_to_train_on(counts, seed):
    y = np.random.default_rng(seed).permutation(np.repeat(np.arange(len(counts) + 1), [4, *counts]))
    split = split_rows(y, classes=True, seed=seed)
    assert sorted([*split.train, *split.test]) == list(range(len(y)))
    assert set(y[split.train]) == set(y)
    held = np.bincount(y[split.test], minlength=len(counts) + 1)
    assert np.abs(held - np.bincount(y) / 4).max() <= 2
    assert np.array_equal(split.test, split_rows(y, classes=True, seed=seed).test)


def test_groups_stay_whole_and_the_largest_trains():
    groups = pd.Series(np.repeat(list("abcdef"), [50, 5, 5, 5, 5, 5]), index=range(75, 0, -1))
    chosen = set()
    for seed in range(8):
        split = split_rows(np.arange(75.0), groups=groups, seed=seed)
        held = frozenset(groups.iloc[split.test])
        assert not held & {"a", *groups.iloc[split.train]} and len(split.test) == 20
        chosen.add(held)
    assert len(chosen) > 1


def test_the_latest_rows_are_held_back_and_a_tie_is_not_cut():
    times = pd.to_datetime("2020") + pd.to_timedelta([7, 1, 6, 2, 6, 3, 4, 0, 5, 0, 1], "D")
    assert split_rows(np.arange(11.0), times=times).test.tolist() == [0, 2, 4]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": [1.0, 2.0]}, "Too few rows"),
        ({"groups": [1, 1, 1, 1]}, "at least two different"),
        ({"groups": [1, 2]}, "4 rows but 2 group"),
        ({"groups": ["a", None, "b", "b"]}, "lacks a value in 1 row"),
        ({"times": ["9", "10", "11", "12"]}, "dates or numbers"),
        ({"times": range(4), "groups": range(4)}, "not by both"),
        ({"y": [0, 0, 0, 1, 0, 1], "times": [1, 2, 3, 4, 4, 4], "classes": True}, "one class"),
    ],
)
def test_impossible_splits_name_the_cause(options, message):
    with pytest.raises(ValueError, match=message):
        split_rows(**{"y": np.arange(4.0), **options})


@pytest.mark.parametrize("unit", [1.0, 1e200])
def test_weighted_errors_on_a_table_with_gaps_categories_and_dates(unit):
    rng = np.random.default_rng(0)
    size, days, kind = rng.normal(size=120), np.arange(120), rng.integers(3, size=120)
    gap = days % 10 == 0
    X = pd.DataFrame(
        {
            "size": np.where(gap, np.nan, size * unit),
            "day": pd.Timestamp("2020") + pd.to_timedelta(days, "D"),
            "kind": np.array(["a", "b", "c"])[kind],
        },
        index=days[::-1],
    )
    y = pd.Series(np.where(gap, 5, size) + days / 30 + np.array([0, 4, 1])[kind], X.index) * unit
    weights, split = rng.integers(1, 4, 120), split_rows(y, seed=0)
    result = assess(REGRESSOR, X, y, split, weights)

    def rmse(predicted):
        squares = ((y.iloc[split.test] - predicted) / unit) ** 2
        return unit * np.average(squares, weights=weights[split.test]) ** 0.5

    train = X.iloc[split.train], y.iloc[split.train], weights[split.train]
    own = gs.SSHCRegressor(max_iter=3, random_state=0).fit(*train)
    assert result.test_error == pytest.approx(rmse(own.predict(X.iloc[split.test])))
    assert result.constant_error == pytest.approx(rmse(np.average(train[1], weights=train[2])))
    assert result.errors["linear"] < 1e-3 * result.constant_error
    assert result.metric == "RMSE" and not hasattr(REGRESSOR, "model_")


def test_log_loss_with_a_class_absent_from_each_side():
    x = np.random.default_rng(0).normal(size=80)
    y = np.where(x > 0, "high", "low").astype(object)
    y[:2], y[-3:] = "early", "late"
    split = split_rows(y, classes=True, times=np.arange(80))
    assert split.test.tolist() == list(range(60, 77))
    assert "'late'" in split.notices[0] and "3 row" in split.notices[0]
    result = assess(CLASSIFIER, x[:, None], y, split)
    shares = pd.Series(y[:60]).value_counts(normalize=True)
    assert result.constant_error == pytest.approx(-np.log(shares[y[60:77]]).mean())
    given = pd.DataFrame(result.trial.predict_proba(x[60:77, None]), columns=result.trial.classes_)
    truth = [given.loc[row, label] for row, label in enumerate(y[60:77])]
    assert result.test_error == pytest.approx(-np.log(truth).mean())
    assert result.metric == "log loss" and result.errors["linear"] < result.constant_error / 2


@pytest.mark.filterwarnings("error")
def test_three_rows_a_constant_target_and_a_gap_only_in_the_held_back_row():
    X, y = pd.DataFrame({"a": [1, 2, np.nan]}), [5.0, 5.0, 5.0]
    result = assess(REGRESSOR, X, y, split_rows(y, times=[1, 2, 3]))
    assert (result.test_error, result.constant_error, result.errors["linear"]) == (0, 0, 0)


def test_each_member_of_the_front_has_its_own_held_back_error():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 3))
    y = np.abs(X[:, 0]) + X[:, 1] * np.tanh(X[:, 2]) + rng.normal(0, 0.2, 120)
    split = split_rows(y, seed=0)
    result = assess(gs.SemanticRegressor(max_iter=6, random_state=0), X, y, split)
    assert len(result.front) > 2
    for member in result.front.itertuples():
        predicted = run_sympy(member.formula, ["x0", "x1", "x2"], X[split.test])
        assert member.test_error == pytest.approx(np.mean((predicted - y[split.test]) ** 2) ** 0.5)
    plain = result.trial.at_length(READABLE_LENGTH).predict(X[split.test])
    assert result.errors["short"] == pytest.approx(np.mean((plain - y[split.test]) ** 2) ** 0.5)
