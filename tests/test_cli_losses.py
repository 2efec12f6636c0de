"""The command's losses, exposure and trends."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from test_cli import fit_json, predictions, run

import deap_gsgp as gs


def policies(rows=600):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"Age": rng.integers(18, 80, rows), "Bonus": rng.integers(0, 6, rows)})
    frame["Years"] = rng.uniform(0.2, 3, rows).round(2)
    rate = np.exp(1.5 - frame.Age / 30 + 0.3 * np.sin(frame.Age / 3) + frame.Bonus / 5)
    return frame.assign(Claims=rng.poisson(rate * frame.Years))


@pytest.fixture(autouse=True)
def in_a_folder_with_a_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    policies().to_csv("policies.csv", index=False)


def test_an_exposure_gives_the_rate_that_the_estimator_gives():
    flags = "--exposure", "years", "--max-length", 8, "--out", "m.json", "--report", "r.html"
    result, table = fit_json("policies.csv", "-t", "claims", *flags, "--no-stability"), policies()
    assert (result["metric"], result["inputs"]) == ("Poisson deviance", ["Age", "Bonus"])
    assert result["short_formula"]["text"].startswith("Claims per Years = exp(")
    assert max(result["test_error"], result["linear_error"]) < result["constant_error"]
    own = gs.SemanticRegressor(loss="poisson", max_length=8, random_state=0)
    own.fit(table[["Age", "Bonus"]], table.Claims / table.Years, table.Years)
    found = predictions("m.json", "policies.csv")["prediction"]
    np.testing.assert_allclose(found, own.predict(table[["Age", "Bonus"]]))


def test_a_quantile_and_trends_reach_the_saved_model():
    flags = "--quantile", 0.9, "--decreasing", "AGE", "--increasing", "bonus", "--out", "m.json"
    summary = run(
        "fit", "policies.csv", "-t", "Claims", *flags, "--report", "r.html", "--no-stability"
    ).stdout
    for words in ("pinball loss", "predicts the 0.9 quantile", "never rises as"):
        assert words in summary and words in Path("r.html").read_text("utf-8")
    model, table = gs.load("m.json"), policies()
    assert (model.loss, model.quantile, model.monotonic_cst) == (
        "quantile",
        0.9,
        {"Age": -1, "Bonus": 1},
    )
    ages = pd.DataFrame({"Age": np.arange(100), "Bonus": 3, "Years": 2.0})
    assert np.diff(model.predict(ages)).max() <= 0
    assert 0.85 < (table.Claims <= model.predict(table[list(ages)])).mean() < 0.95


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--loss quantile", "needs --quantile"),
        ("--quantile 90", "between 0 and 1"),
        ("--loss gamma --quantile 0.5", "only with --loss quantile"),
        ("--loss gamma", "above 0, but it holds 0"),
        ("--power 7", "from 1 to 3"),
        ("--loss absolute_error --exposure Years", "--exposure works only with"),
        ("--loss poisson --task classification", "is for regression"),
        ("--loss poisson --method slm", "--loss works only with --method semantic"),
        ("--increasing Age --decreasing age", "by both"),
        ("--increasing Claims", "not an input"),
        ("--increasing age --ignore Age", "not an input"),
        ("--increasing Aeg", "Did you mean"),
        ("--increasing Bonus --category Bonus", "holds labels"),
    ],
)
def test_flags_that_cannot_work_are_named(flags, words):
    assert words in run("fit", "policies.csv", "-t", "Claims", *flags.split(), status=1).stderr
