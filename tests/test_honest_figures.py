"""The summary and the report: fair baselines, splits that do not leak, one verdict, privacy."""

import html
import os
import re
import subprocess
import sys
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy
from assessing import assess
from scipy.special import expit
from scipy.stats import ttest_rel
from sklearn.metrics import roc_auc_score
from test_cli import QUICK, fit_json, run

import deap_gsgp as gs
from deap_gsgp._cli.summary import saved_equations
from deap_gsgp._report.leaks import leak_notices
from deap_gsgp._report.repeats import are_frequencies, observations, repeated
from deap_gsgp._report.splits import split_rows
from deap_gsgp._report.verdict import verdict

FIGURES = "test_error", "constant_error", "linear_error", "boosting_error", "test_auc"
REGRESSOR = gs.SLMRegressor(max_iter=1, random_state=0)
CLASSIFIER = gs.SLMClassifier(max_iter=1, random_state=0)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def normal(rows, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc")), rng


def saved(table, name="table.csv"):
    table.to_csv(name, index=False)
    return name, "-t", "y"


def written_out(table):
    return table.loc[table.index.repeat(table["n"])].drop(columns="n")


def page_text():
    page = re.sub("<[^>]*>", "", Path("r.html").read_text("utf-8"))
    return " ".join(html.unescape(page).split())


def doses(size=400):
    dose = np.arange(1.0, 7.0)
    died = np.random.default_rng(0).binomial(size, expit(dose - 3.5))
    counts = np.c_[died, size - died].ravel()
    return pd.DataFrame({"dose": dose.repeat(2), "y": ["yes", "no"] * 6, "n": counts})


@pytest.mark.parametrize(
    ("kind", "seed"), [*product(["rare", "noise", "poisson"], range(3)), ("absolute_error", 0)]
)
def test_boosting_stops_before_it_is_much_worse_than_a_constant(kind, seed):
    X, rng = normal(count := 1200 if kind == "rare" else 200, seed)
    y = rng.random(count) < 0.02 if kind == "rare" else rng.poisson(3, count).astype(float)
    estimator = {"rare": CLASSIFIER, "noise": REGRESSOR}.get(kind)
    estimator = estimator or gs.SemanticRegressor(loss=kind, max_length=1, max_iter=0)
    found = assess(estimator, X, y, split_rows(y, classes=kind == "rare", seed=seed))
    assert found.errors["boosting"] < 1.06 * found.constant_error


def test_there_is_no_boast_over_a_baseline_that_is_no_better_than_a_constant():
    X, _ = normal(36)
    found = assess(REGRESSOR, X, X["a"], split_rows(X["a"], seed=0))

    def words(own, boosting):
        errors = {"own": own, "constant": 1.0, "linear": 0.8, "boosting": boosting}
        return " ".join(verdict(replace(found, errors=errors)))

    assert "25% lower than gradient boosting's" in words(0.6, 0.8)
    assert "boosting's" not in words(0.9, 1.2) and "boosting did no better" in words(0.9, 1.2)
    assert "boosting" not in words(0.9, np.nan)
    assert "lower" not in words(1.1, 1.5) and "do not rely on it" in words(1.1, 1.5)


@pytest.mark.parametrize("seed", range(3))
def test_a_difference_that_the_rows_cannot_show_may_be_chance(seed):
    X, rng = normal(100, seed)
    y, split = X["a"] + 0.3 * rng.normal(size=100), split_rows(X["a"], seed=seed)
    found = assess(gs.SemanticRegressor(max_length=3, max_iter=1, random_state=0), X, y, split)
    misses = found.actual - found.predicted, found.actual - y[split.train].mean()
    assert found.p_values["constant"] == pytest.approx(ttest_rel(*np.abs(misses)).pvalue)
    assert "from a constant" not in " ".join(verdict(found))
    doubted = replace(found, p_values=found.p_values | {"constant": 0.2})
    assert "difference from a constant" in " ".join(verdict(doubted))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("options", [{}, {"folds": 5}, {"classes": True}, {"rows": 9}])
def test_copies_stay_on_one_side_of_every_split(options, seed):
    options = dict(options)
    X, rng = normal(count := options.pop("rows", 80), seed)
    y = X["a"] > 0 if "classes" in options else X["a"] + rng.normal(size=count)
    source = rng.permutation(np.repeat(np.arange(count), rng.integers(1, 6, count)))
    same = observations(X.iloc[source], y.iloc[source], "classes" in options)
    split = split_rows(
        y.iloc[source], observations=same, seed=seed, may_leave_one_out=True, **options
    )
    assert split.is_leave_one_out == (count == 9)
    for turn in split.turns or [split]:
        assert len(turn.train) + len(turn.test) == len(source)
        assert not set(source[turn.train]) & set(source[turn.test])


def test_rows_that_coincide_are_observations_of_their_own():
    rng = np.random.default_rng(0)
    cells = pd.DataFrame(rng.integers(5, size=(600, 2)))
    labels, claims = rng.random(600) < 0.02, rng.exponential(size=600) * (rng.random(600) < 0.2)
    for y, classes in ((labels, True), (claims, False), (cells[0] > 2, True)):
        assert len(set(observations(cells, y, classes))) == 600
        # They stay so, and their copies together, when the whole table is copied.
        source = np.tile(np.arange(600), 3)
        if not classes:
            assert len(set(observations(cells.iloc[source], y[source], classes))) == 600


@pytest.mark.parametrize("classes", [False, True])
def test_copies_and_whole_weights_give_the_figures_of_the_rows_themselves(classes):
    X, rng = normal(80)
    y = X["a"] + rng.normal(size=80)
    table = X.assign(y=y > 0 if classes else y, n=4)
    once = fit_json(*saved(table.drop(columns="n")), *QUICK)
    for found in (
        fit_json(*saved(written_out(table)), *QUICK),
        fit_json(*saved(table), *QUICK, "--weights", "n"),
    ):
        assert [found[x] for x in FIGURES[1:4]] == pytest.approx([once[x] for x in FIGURES[1:4]])


def test_uneven_whole_weights_count_as_copies_in_the_accuracy_and_the_counts():
    X, rng = normal(80)
    table = X.assign(y=X["a"] + rng.normal(size=80) > 0, n=rng.integers(1, 9, 80))
    weighted = run("fit", *saved(table), "--max-length", 3, "--weights", "n").stdout
    copied = run("fit", *saved(written_out(table)), "--max-length", 3).stdout
    for pattern in (r"right class on \S+", r"Its AUC .*", r"It finds .* more"):
        assert re.search(pattern, weighted)[0] == re.search(pattern, copied)[0]
    assert "20 different rows" in copied


def test_a_frequency_table_gives_what_its_rows_give():
    table = doses()
    found = fit_json(*saved(table), "--weights", "n", "--max-length", 3)
    assert found == fit_json(*saved(written_out(table)), "--max-length", 3)
    best = roc_auc_score(table["y"] == "yes", table["dose"], sample_weight=table["n"])
    assert found["rows"] == 2400 and found["test_auc"] == pytest.approx(best, abs=0.03)


@pytest.mark.parametrize("ids", [range(12), [*"abcdefghijk", None]])
def test_an_identifier_does_not_hide_a_frequency_table(ids):
    found = fit_json(*saved(doses(10).assign(id=ids)), "--weights", "n", *QUICK)
    assert (found["inputs"], found["rows"]) == (["dose"], 60)


def test_a_frequency_tables_labels_are_no_identifier():
    table = pd.DataFrame(
        {"region": [f"r{k // 2}" for k in range(23)], "y": ["u", "v"] * 11 + ["u"]}
    )
    found = fit_json(*saved(table.assign(n=np.arange(23) + 3)), "--weights", "n", *QUICK)
    assert (found["inputs"], found["rows"]) == (["region"], 322)


def test_huge_counts_are_kept_without_a_row_for_each():
    counts = np.array([1.0, 7.0, 3e6, 5e11 + 1])
    places, parts = repeated(counts)
    assert len(places) < 201_000 and np.bincount(places, parts).tolist() == counts.tolist()


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("values", [2, 5, 100, 10**9])
@pytest.mark.parametrize(("rows", "levels"), [(60, 5), (500, 3), (500, 20), (500, 1000)])
def test_a_surveys_whole_weights_are_no_frequencies(rows, levels, values, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(levels, size=(rows, 2)), rng.integers(values, size=rows)
    assert not are_frequencies(rng.integers(1, 3000, rows), X, y, values <= 5)


def test_the_formula_is_the_log_odds_of_the_positive_class_everywhere():
    X, rng = normal(200)
    table = X.assign(y=np.where(1 + 2 * X["a"] + rng.logistic(size=200) > 0, "good", "bad"))
    flags = *saved(table), "--positive", "bad", "--max-length", 3, "--out", "m.json"
    summary = run("fit", *flags, "--report", "r.html", "--no-stability").stdout
    found, model = fit_json(*flags), gs.load("m.json")
    (line,) = saved_equations(model)
    assert line == found["short_formula"]["text"] and line in summary
    assert line.startswith("log odds(bad) = −") and "log odds(good)" not in summary + page_text()
    assert line.replace(" ", "") in page_text().replace(" ", "")
    bad, good = (each.split(" = ")[1] for each in found["formula"].splitlines())
    odds = sympy.lambdify("a", sympy.sympify(bad))(X["a"].to_numpy())
    np.testing.assert_allclose(expit(odds), model.predict_proba(X)[:, 0])
    shown = pd.DataFrame(found["constants"]).T
    assert good == "0" and list(model.classes_) == ["bad", "good"]
    np.testing.assert_allclose(shown, model.constants_ * [-1, 1], 1e-6)


def test_the_summary_and_the_report_give_one_verdict():
    X, rng = normal(28, 1)
    table = X.assign(y=rng.normal(size=28))
    summary = run("fit", *saved(table), "--max-length", 1, "--report", "r.html", "--no-stability")
    (line,) = (x for x in summary.stdout.splitlines() if "do not rely on it" in x)
    assert line in page_text()


def leaks(X, y, estimator=REGRESSOR):
    found = assess(estimator, X, y, split_rows(y, classes=estimator is CLASSIFIER, seed=0))
    return re.findall("'(.*?)'", " ".join(leak_notices(found.trial, X, y, found)))


@pytest.mark.parametrize(("rows", "seed"), [(60, 0), (60, 1), (300, 2)])
def test_exact_functions_of_the_target_may_be_leaks(rows, seed):
    X, rng = normal(rows, seed)
    y = 100 * np.exp(0.3 * X["a"] + 0.02 * X["b"] + 0.01 * rng.normal(size=rows))
    made = {"gross": 1.2 * y, "cents": (1.2 * y).round(2), "log": np.log(y), "bowl": (y - 100) ** 2}
    made |= {"inverse": 1 / y, "gapped": (y - 5).where(X["c"] < 1)}
    assert leaks(X.assign(flag=y > 100, **made), y) == list(made)
    labels = np.where(X["a"] > 0, "paid", "late")
    assert leaks(X.assign(code=np.where(X["a"] > 0, "P", "L")), labels, CLASSIFIER) == ["code"]


def test_an_exact_law_of_one_input_may_be_a_leak_but_not_one_of_several():
    X, _ = normal(60)
    found = fit_json(*saved(X.assign(gross=1.2 * X["a"], y=X["a"]).drop(columns="a")))
    assert "may be a leak: 'gross'" in " ".join(found["notices"])
    X["a"] = X["a"] > 0  # so that the target settles b too
    assert not fit_json(*saved(X.assign(y=100 * X["a"] + X["b"])))["notices"]


def test_the_report_needs_no_backend():
    X, _ = normal(20)
    flags = *saved(X.assign(y=X["a"])), *QUICK, "--time", "b", "--report", "r.html"
    command = [sys.executable, "-m", "deap_gsgp", "fit", *flags]
    subprocess.run(command, env=os.environ | {"MPLBACKEND": "missing_package"}, check=True)
    assert "A formula for y" in page_text()


def test_nothing_of_an_unread_column_is_shown():
    X, rng = normal(120)
    X["mail"] = rng.permutation(np.repeat([f"{x}@secret.org" for x in [*"abcdefghi", "A"]], 12))
    X["pay"] = np.append(rng.uniform(4321, 4322, 119), 99999)
    flags = *saved(X.assign(y=3 * X["a"] + rng.normal(size=120))), "--max-length", 2
    result = run("fit", *flags, "--report", "r.html", "--no-stability")
    assert "secret" in result.stderr and "99999" in result.stderr
    for text in (result.stdout, page_text(), str(fit_json(*flags))):
        assert not re.search("secret|99999|4321", text)
    assert "'mail'" in page_text()


def test_the_summary_says_which_labels_the_file_names():
    X, rng = normal(120)
    X["shop"], X["mail"] = rng.choice([*"pqr"], 120), rng.choice(["a@secret", "b@secret"], 120)
    flags = *saved(X.assign(y=5 * (X["shop"] == "q") + rng.normal(size=120))), "--max-length", 2
    assert "from the table: 3 of 'shop'." in run("fit", *flags, "--out", "m.json").stdout
    assert "secret" not in Path("m.json").read_text() and not fit_json(*flags)["saved_labels"]
