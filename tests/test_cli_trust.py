"""Folds, AUC, the positive class, deciles and the boosting baseline, against scikit-learn."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from assessing import assess
from databases import DIALECTS, select
from exported import assert_same
from fitting import mixed_table, quick
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import cross_val_predict
from test_cli import fit_json, predictions, run
from test_report import open_in_chromium

import deap_gsgp as gs
from deap_gsgp._report.agreement import by_prediction, calibration
from deap_gsgp._report.repeats import observations
from deap_gsgp._report.splits import split_rows

pytestmark = pytest.mark.filterwarnings("ignore:Column")
TABLE, AMOUNTS = mixed_table(150)
X = TABLE.drop(columns="day").assign(order=np.arange(150) // 7)
NOISY = AMOUNTS + np.random.default_rng(1).normal(size=150)
TWO = np.where(NOISY > 2, "good", "bad")
THREE = np.asarray(pd.qcut(NOISY, 3, labels=["low", "mid", "<b>high</b>"]), str)
QUICK = "--max-length", 6


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(y):
    X.assign(y=y).to_csv("table.csv", index=False)
    return "table.csv", "-t", "y"


@pytest.mark.parametrize("folds", [2, 5, 21])
def test_folds_hold_each_row_once_and_keep_classes_groups_and_time_apart(folds):
    keys = X["order"].to_numpy()
    even = split_rows(TWO, classes=True, folds=folds, seed=0)
    grouped, timed = (split_rows(AMOUNTS, folds=folds, **{x: keys}) for x in ("groups", "times"))
    assert sorted(even.test) == sorted(grouped.test) == list(range(150))
    assert np.ptp([(TWO[turn.test] == "bad").sum() for turn in even.turns]) <= 1
    assert not any(set(keys[turn.train]) & set(keys[turn.test]) for turn in grouped.turns)
    assert all(keys[turn.train].max() < keys[turn.test].min() for turn in timed.turns)
    assert sorted([*timed.turns[0].train, *timed.test]) == list(range(150))
    assert even.folds == grouped.folds == timed.folds == folds


def test_folds_give_what_cross_val_predict_gives():
    result = fit_json(*saved(TWO), *QUICK, "--folds", 3, "--positive", "BAD")
    split = split_rows(TWO, classes=True, folds=3, seed=0, observations=observations(X, TWO, True))
    turns = [(x.train, x.test) for x in split.turns]
    model = gs.SemanticClassifier(max_length=6, random_state=0)
    chances = cross_val_predict(
        model, gs.read_table("table.csv")[list(X)], TWO, cv=turns, method="predict_proba"
    )
    assert (result["folds"], result["test_rows"], result["positive"]) == (3, 150, "bad")
    assert result["test_error"] == pytest.approx(log_loss(TWO, chances))
    aucs = [roc_auc_score(TWO[rows] == "bad", chances[rows, 0]) for _, rows in turns]
    assert result["test_auc"] == pytest.approx(np.mean(aucs))
    assert result["fold_errors"] == pytest.approx([log_loss(TWO[x], chances[x]) for _, x in turns])


def test_a_fold_may_lack_a_class():
    rare = np.where(X["order"] == 3, "rare", TWO)
    result = fit_json(*saved(rare), *QUICK, "--folds", 3, "--group", "order")
    assert result["test_rows"] == 143 and 0.5 < result["test_auc"] < 1
    assert "'rare' occurs only among the held-back rows" in " ".join(result["notices"])


def test_the_figures_of_several_classes_equal_scikit_learns():
    weights = np.arange(150) % 3 + 1.0
    found = assess(quick(gs.SLMClassifier), X, THREE, split_rows(THREE, classes=True), weights)
    chances, actual = found.probabilities, found.actual
    expected = roc_auc_score(actual, chances, multi_class="ovr", sample_weight=found.weights)
    assert found.aucs["own"] == pytest.approx(expected)
    bins = calibration(found.truth, chances, found.weights, 2, found.split.test)
    assert bins["observed"].sum() == found.weights[actual == "mid"].sum()
    assert bins["expected"].sum() == pytest.approx(found.weights @ chances[:, 2])


def test_the_boosting_baseline_is_scikit_learns_with_the_best_count_of_trees():
    split, table = split_rows(NOISY, seed=0), X.astype({"colour": "category"})
    found = assess(quick(gs.SLMRegressor), X, NOISY, split)
    rows, y, errors = table.iloc[split.train], NOISY[split.train], 0
    peer = HistGradientBoostingRegressor(min_samples_leaf=len(y) // 8, l2_regularization=1)
    for turn in split_rows(y, seed=0, folds=3).turns:
        stages = peer.fit(rows.iloc[turn.train], y[turn.train]).staged_predict(rows.iloc[turn.test])
        errors += np.array([np.mean((y[turn.test] - each) ** 2) ** 0.5 for each in stages])
    best = 1 + np.argmin(errors)
    predicted = peer.set_params(max_iter=best).fit(rows, y).predict(table.iloc[split.test])
    expected = root_mean_squared_error(NOISY[split.test], predicted)
    assert best < 100 and found.errors["boosting"] == pytest.approx(expected, rel=1e-4)


def test_deciles_add_up_and_keep_equal_predictions_together():
    rates, exposure = np.repeat([0.1, 0.5, 2.0], [8, 72, 20]), np.full(100, 2.0)
    table = by_prediction(rates, np.ones(100), exposure)
    np.testing.assert_allclose(
        table, [[8, 16, 1.6, 16, 0.1], [72, 144, 72, 144, 0.5], [20, 40, 80, 40, 2]]
    )


def test_a_trend_is_that_of_the_positive_class():
    flags = "--positive", "bad", "--decreasing", "size", "--out", "m.json"
    summary = run("fit", *saved(TWO), *QUICK, *flags).stdout
    assert "The chance of 'bad' never rises" in summary
    assert "AUC for 'bad'" in summary and "gradient boosting" in summary
    rows = X.iloc[[1] * 30].assign(size=np.linspace(-2, 2, 30))
    steps = np.diff(gs.load("m.json").predict_proba(rows)[:, 0])
    assert steps.max() <= 0 and steps.min() < 0


@pytest.mark.parametrize(
    ("y", "flags", "words"),
    [
        (
            THREE,
            "--folds 2 --no-stability",
            ["Confusion table", "<b>high</b>\tlow\tmid\trecall", "AUC", "in 2 folds"],
        ),
        (
            NOISY.round().clip(0),
            "--loss poisson --max-length 8 --stability",
            ["Observed against expected", "decile", "same columns"],
        ),
    ],
)
def test_the_report_fits_a_phone(y, flags, words):
    run("fit", *saved(y), *QUICK, *flags.split(), "--report", "report.html")
    shown = open_in_chromium(Path.cwd(), width=340)
    assert "injected 0; overflows false" in shown
    assert all(text in shown for text in [*words, "Gradient boosting"])


@pytest.mark.parametrize(
    ("y", "flags", "words"),
    [
        (TWO, "--positive god", "Did you mean 'good'"),
        (AMOUNTS, "--positive 1", "fitted by regression"),
        (AMOUNTS, "--folds 151", "151 folds need as many rows"),
        (AMOUNTS, "--folds 4 --group colour", "at least 4 values"),
    ],
)
def test_a_bad_class_or_count_of_folds_is_named(y, flags, words):
    assert words in run("fit", *saved(y), *flags.split(), status=1).stderr


def test_help_has_every_option_of_fit_under_a_heading():
    text = run("fit", "--help").stdout
    assert re.findall(r"--[a-z]+", text.partition("Other options:")[2]) == ["--help"]
    assert "--folds" in text.partition("Measuring its error:")[2].partition("The search:")[0]


def test_the_command_writes_sql_for_each_class():
    run("fit", *saved(THREE), *QUICK, "--out", "m.json")
    table, model = gs.read_table("table.csv")[list(X)], gs.load("m.json")
    for dialect in DIALECTS:
        sql = run("export", "m.json", "--to", "SQL", "--dialect", dialect).stdout
        assert "probability_<b>high</b>" in sql
        assert_same(select(sql, table, dialect), model.predict_proba(table))


def test_the_commands_sql_reads_markers_and_padded_labels_as_predict_does():
    table = X.fillna(-200).assign(colour=(" " + X["colour"]).where(X.index % 9 > 0, ""), y=AMOUNTS)
    table.to_csv("raw.csv", index=False)
    run("fit", "raw.csv", "-t", "y", "--na", -200, "--method", "slm", "--out", "m.json")
    expected = predictions("m.json", "raw.csv")["prediction"].to_numpy()
    for dialect in DIALECTS:
        sql = run("export", "m.json", "--to", "sql", "--dialect", dialect).stdout
        assert_same(select(sql, table, dialect)[:, 0], expected)
    assert "'-200' at face value" in run("export", "m.json", "--to", "c").stderr
