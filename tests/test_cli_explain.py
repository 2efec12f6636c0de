"""Reasons, tables of effects, gains and cut-offs on the command line and in the report."""

import html
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp
from test_cli import fit_json, run
from test_glass_box import from_tables
from test_report import open_in_chromium

import deap_gsgp as gs
from deap_gsgp._report.gains import Gains

pytestmark = pytest.mark.filterwarnings("ignore:Column")
RNG = np.random.default_rng(0)
X = pd.DataFrame({"income": RNG.integers(10, 90, 2400) * 100.0, "age": RNG.integers(18, 80, 2400)})
X["=home"] = RNG.choice(["owner", "-rented", "<i>family"], 2400)
RISK = -X["income"] / 2500 + np.sin(X["age"] / 6) + (X["=home"] == "-rented") * (X["age"] < 40)
X.loc[::11, "income"] = np.nan
STATUS = np.where(RISK + RNG.logistic(size=2400) > 1.8, "bad", "good")


def sheet(*arguments):
    return pd.read_csv(io.StringIO(run(*arguments).stdout), float_precision="round_trip")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("loans")
    X.assign(status=STATUS).to_csv(path / "loans.csv", index=False)
    files = "-o", path / "model.json", "--report", path / "report.html", "--max-interaction", 2
    said = run("fit", path / "loans.csv", "-t", "status", "--positive", "bad", *files).stdout
    (path / "summary.txt").write_text(said, "utf-8")
    return path


@pytest.fixture(autouse=True)
def in_the_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


def test_contributions_sum_to_the_log_odds_of_the_positive_class():
    found = sheet("predict", "model.json", "loans.csv", "--explain", "--keep", "AGE")
    assert [*found][:2] + [*found][4:] == [
        "age",
        "prediction",
        *(f"contribution_{x}" for x in X),
        "base",
    ]
    odds = found["probability_bad"] / found["probability_good"]
    np.testing.assert_allclose(found.iloc[:, 4:].sum(axis=1), np.log(odds), atol=1e-9)


def test_reasons_name_the_column_its_value_and_the_direction():
    found = sheet("predict", "model.json", "loans.csv", "--reasons", 4)
    contributions = -gs.load("model.json").explain(X).drop(columns="base")
    assert found["reason_4"].isna().all()
    for at in range(40):
        for rank, name in enumerate(contributions.iloc[at].abs().sort_values().index[::-1], 1):
            value, verb = X[name][at], "raises" if contributions[name][at] > 0 else "lowers"
            value = "missing" if pd.isna(value) else str(value).removesuffix(".0")
            quote = "'" * name.startswith("=")
            assert (
                found[f"reason_{rank}"][at]
                == f"{quote}{name} is {value}, which {verb} the chance that status is bad"
            )


def test_a_cutoff_names_the_class_and_lists_only_its_reasons():
    found = sheet("predict", "model.json", "loans.csv", "--reasons", 3, "--cutoff", 0.1)
    is_bad = found["probability_bad"] >= 0.1
    assert is_bad.equals(found["prediction"] == "bad") and is_bad.sum() > 100
    said = found.filter(like="reason").fillna("").sum(axis=1)
    assert (
        not said[is_bad].str.contains("lowers").any() and said[is_bad].str.contains("raises").all()
    )
    assert not said[~is_bad].str.contains("raises").any()


def test_a_reason_names_the_stand_in_for_what_training_lacked():
    X[:1].assign(age=np.nan, **{"=home": "boat"}).to_csv("odd.csv", index=False)
    said = " ".join(sheet("predict", "model.json", "odd.csv", "--reasons", 3).iloc[0, 3:].dropna())
    assert f"age is missing (taken as {X['age'].median():g})" in said
    assert "boat" not in said  # an average label changes nothing


def test_reasons_for_amounts_counts_and_three_classes():
    def first_reason(model, y):
        gs.save(model.fit(X[["age"]], y), "other.json")
        return sheet("predict", "other.json", "loans.csv", "--reasons", 1, "--explain")

    age, mean = X["age"][0], X["age"].mean()
    verb = "raises" if age > mean else "lowers"
    found = first_reason(gs.SemanticRegressor(), 1000 * X["age"])["reason_1"][0]
    assert found == f"age is {age}, which {verb} the predicted y by {1000 * abs(age - mean):.3g}"
    found = first_reason(gs.SemanticRegressor(loss="gamma", max_length=3), np.exp(X["age"] / 50))
    share = float(re.search(r"by (.+)%", found["reason_1"][0])[1])
    assert share == pytest.approx(100 * abs(np.expm1((age - mean) / 50)), rel=0.02)
    found = first_reason(gs.SemanticClassifier(max_iter=4), np.digitize(X["age"], [35, 65]))
    assert (
        found["reason_1"][X["age"] == 20].eq("age is 20, which raises the chance that y is 0").all()
    )
    assert [*found][-2:] == ["contribution_2_age", "base_2"]


def test_the_exported_table_gives_the_probabilities():
    entries = pd.read_csv(
        io.StringIO(run("export", "model.json", "--to", "table").stdout), dtype=str
    )
    entries = entries.map(lambda text: text.removeprefix("'"), na_action="ignore")
    entries["effect"], tables = entries["effect"].astype(float), {}

    def index(name, values):
        values = pd.Series(values.unique()).replace("(missing)", np.nan)
        return pd.Index(values, object if name == "=home" else float, name=name)

    for (first, second), own in entries[1:].groupby(["column", "second_column"], dropna=False):
        rows, is_pair = index(first, own["value"]), pd.notna(second)
        columns = index(second, own["second_value"]) if is_pair else None
        cells = own["effect"].to_numpy().reshape(len(rows), -1)
        tables[(first, second) if is_pair else first] = pd.DataFrame(cells, rows, columns)
    expected = -gs.load("model.json").decision_function(X)
    np.testing.assert_allclose(from_tables(entries["effect"][0], tables, X), expected, atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_gains_against_scipy_and_repeated_rows(seed):
    rng = np.random.default_rng(seed)
    chances, counts = rng.beta(1, 8, 900).round(3), rng.integers(1, 4, 900)
    is_bad = rng.random(900) < chances
    gains = Gains(chances, is_bad, counts * 1.0, counts)
    each, bad = chances.repeat(counts), is_bad.repeat(counts)
    assert gains.ks == pytest.approx(ks_2samp(each[bad], each[~bad], "less").statistic)
    assert len(str(Gains(1 - chances, ~is_bad, counts * 1.0, counts).ks_cutoff)) <= 5
    for row in gains.table.itertuples():
        is_taken = each >= row.least
        assert (row.flagged, row.found) == pytest.approx((is_taken.mean(), is_taken[bad].mean()))
        assert gains.at(row.least)[1::2] == ((is_taken & bad).sum(), (is_taken & ~bad).sum())


def test_a_rare_class_gets_gains_ks_and_a_cutoff():
    assert 0.03 < np.mean(STATUS == "bad") < 0.08
    said = Path("summary.txt").read_text("utf-8")
    assert "Gains for 'bad'" in said and "Always naming the commonest" in said
    assert int(re.search(r"KS is 0\.\d+\. At a cut-off of [0-9.]+ it finds (\d+)", said)[1]) > 10
    quick = "loans.csv", "-t", "status", "--positive", "bad", "--max-length", 6, "--cutoff", 0.05
    result, said = fit_json(*quick), run("fit", *quick).stdout
    assert result["test_ks"] >= max(row["ks"] for row in result["gains"]) > 0.2
    assert int(re.search(r"At the cut-off of 0.05 it finds (\d+)", said)[1]) > 10


def test_the_report_leads_with_the_saved_model_and_names_the_short_one_as_another():
    page = Path("report.html").read_text("utf-8")
    headings = re.findall("<h2>(.*?)</h2>", page)
    assert headings[:2] == ["What the model does", "Formula"] and "Cut-off" in headings
    assert "log odds of bad" in page and "<script" not in page and "<i>" not in page
    length = int(re.search(r"formula of length (\d+) is another model", page)[1])
    model = gs.load("model.json")
    gaps = np.abs(model.predict_proba(X) - model.at_length(length).predict_proba(X))
    assert f"by {gaps.mean():.3g} on average, and by up to {gaps.max():.3g}" in html.unescape(page)


def test_chromium_shows_one_cutoff_at_phone_width(folder):
    shown = open_in_chromium(folder, 360)
    assert "injected 0; overflows false" in shown
    assert shown.count("on, it finds") == 1


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict slm.json loans.csv --explain", "--method semantic"),
        ("predict slm.json loans.csv --cutoff 0.2", "two classes"),
        ("predict model.json loans.csv --cutoff 5", "between 0 and 1"),
        ("export slm.json --to table", "--max-interaction"),
        ("fit loans.csv -t age --cutoff 0.2", "two classes"),
        ("fit loans.csv -t age --max-interaction 1 --method slm", "--method semantic"),
    ],
)
def test_options_that_do_not_suit_the_model(command, message):
    gs.save(gs.SLMRegressor(max_iter=1).fit(X[["age"]], RISK), "slm.json")
    assert message in run(*command.split(), status=1).stderr
