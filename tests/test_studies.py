"""Tiny runs of the two studies, checked against fits that are made here by hand."""

import re
import runpy

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from matplotlib.image import imread
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import StratifiedKFold, train_test_split

import deap_gsgp as gs


def script(name):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


def study(name, out, arguments):
    script(name)["main"](["--out", str(out), "--jobs", "1", *arguments.split()])


def assert_drawn(folder, count):
    assert [imread(file).std() > 0.05 for file in folder.glob("*.png")] == [True] * count


def test_the_papers_study(shared_data, tmp_path, capsys):
    study("paper_study", tmp_path, "--datasets ld50 --runs 2")
    runs = pd.read_csv(tmp_path / "runs.csv").set_index(["estimator", "split"])
    assert len(runs) == 2 * (3 * 6 + 1)
    assert runs["error"].isna().all()

    X, y = gs.load_dataset("ld50")
    train, test = np.split(np.random.default_rng(1).permutation(234), [164])
    model = gs.SLMRegressor(step=100, stop=gs.TIE(0.35), standardize=False, random_state=1)
    model.fit(X[train], y[train])
    errors = [root_mean_squared_error(y[rows], model.predict(X[rows])) for rows in (train, test)]
    found = runs.loc[("SLM FS TIE 0.35", 1), ["train_rmse", "test_rmse", "iterations", "neurons"]]
    assert found.tolist() == pytest.approx([*errors, model.n_iter_, model.n_iter_ + 1])

    summary = pd.read_csv(tmp_path / "summary.csv").set_index(["estimator", "measure"])
    median = runs.loc["SLM FS TIE 0.25", "iterations"].median()
    assert summary.loc[("SLM FS TIE 0.25", "iterations"), "off"] == pytest.approx(
        (median - 22) / 2.4
    )
    assert len(pd.read_csv(tmp_path / "tests.csv")) == 3 * (21 + 15) + 6 * (3 + 3)
    assert "of 9 SLM medians" in capsys.readouterr().out
    assert_drawn(tmp_path, 2)


def test_the_verdict_names_a_miss(capsys):
    table = pd.DataFrame({"measure": ["nodes", "nodes", "iterations"], "off": [1.5, -1.6, 0.0]})
    table = table.assign(dataset="ppb", estimator="SSHC FS TIE 0.25", published_median=1.0)
    script("paper_study")["print_verdict"](table)
    printed = capsys.readouterr().out
    assert "1 of 2 SSHC sizes" in printed
    assert "missed: ppb SSHC FS TIE 0.25 nodes, -1.60" in printed


def test_the_overfitting_study(shared_data, tmp_path, capsys):
    study("overfitting_study", tmp_path, "--datasets lupus iris --max-count 50")
    assert "Skipping iris" in capsys.readouterr().out
    curves = pd.read_csv(tmp_path / "overfitting.csv").set_index(["model", "count"])
    assert len(curves) == 3 * len(script("overfitting_study")["MODELS"])
    assert curves.notna().all(axis=None)
    assert curves[["cap", "rows", "inputs"]].drop_duplicates().to_numpy().tolist() == [[50, 87, 3]]

    X, y = gs.load_dataset("lupus")

    def fits(model):
        for seed, (train, test) in enumerate(StratifiedKFold(5).split(X, y)):
            model.set_params(random_state=seed).fit(X[train], y[train])
            yield log_loss(y[test], model.predict_proba(X[test])), getattr(model, "n_iter_", 0)

    # The batches draw the same trees as one forest does.
    by_hand = {
        "forest": RandomForestClassifier(20),
        "SLM": gs.SLMClassifier(stop=None, max_iter=20),
    }
    for name, model in by_hand.items():
        expected = np.mean([loss for loss, _ in fits(model)])
        assert curves.loc[(name, 20), "log_loss_mean"] == pytest.approx(expected)

    stops = pd.read_csv(tmp_path / "stops.csv").set_index(["model", "rule"])
    for rule in ("EDV", "TIE"):
        losses, ends = zip(*fits(gs.SLMClassifier(stop=rule, max_iter=50)), strict=True)
        found = stops.loc[("SLM", rule), ["log_loss_mean", "count"]]
        assert found.tolist() == pytest.approx([np.mean(losses), np.median(ends)])
    assert_drawn(tmp_path, 3)


def test_xgboost_meets_a_known_value(shared_data, tmp_path):
    study("overfitting_study", tmp_path, "--datasets lupus --models XGBoost --max-count 2000")
    last = pd.read_csv(tmp_path / "overfitting.csv").iloc[-1]
    assert (last["count"], last["log_loss_mean"]) == (2000, pytest.approx(0.552, abs=0.01))


def test_the_stopping_study(shared_data, tmp_path):
    names = ["228_elusage", "561_cpu", "519_vinnie"]
    study("stopping_study", tmp_path, f"--datasets {' '.join(names)} --splits 1 --generations 40")
    sets = pd.read_csv(tmp_path / "sets.csv").set_index(["method", "dataset", "rule"])
    assert len(sets) == 3 * 3 * 5

    X, X_test, y, y_test = train_test_split(*gs.load_dataset(names[0]), random_state=0)

    def fitted(stop):
        return gs.SSHCRegressor(stop=stop, max_iter=40, random_state=0).fit(X, y)

    best = min(root_mean_squared_error(y_test, x) for x in fitted(None).staged_predict(X_test))
    for rule in ("TIE", "EDV", "signal"):
        model = fitted(rule)
        expected = [root_mean_squared_error(y_test, model.predict(X_test)) / best, model.n_iter_]
        assert sets.loc[("SSHC", names[0], rule)].tolist() == pytest.approx(expected)
    assert pd.read_csv(tmp_path / "tests.csv")["p_bonferroni"].between(0, 1).sum() == 3 * 10
    assert_drawn(tmp_path, 1)


def test_the_example_runs_six_variants_that_beat_the_mean(capsys):
    script("slim_variants")
    *variants, mean = map(float, re.findall(r"RMSE\D+([\d.]+)", capsys.readouterr().out))
    assert len(set(variants)) == 6
    assert max(variants) < mean


def test_the_examples_own_block_tells_the_classes_apart():
    example = script("own_block_for_classes")
    guesses = example["space"].classes[(example["best"].predict(example["X_test"]) > 0) * 1]
    assert np.mean(guesses == example["y_test"]) > 0.9
    assert len(example["best"].steps) < 8
