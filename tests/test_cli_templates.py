"""The command's templates, error bars and intervals, and tables too small to split."""

import base64
import re
from pathlib import Path

import numpy as np
import pytest
from measurements import BOTH, BOTH_RATES, CONC, RATE, SATURATION, TREATED, saturation
from scipy.optimize import curve_fit
from test_cli import fit_json, predictions, run

import deap_gsgp as gs

FIT = "both.csv", "-t", "rate"


@pytest.fixture(autouse=True)
def in_a_folder_with_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    BOTH.assign(rate=BOTH_RATES, sd=9.0, zero=0.0).to_csv("both.csv", index=False)
    TREATED.assign(rate=RATE)[::2].to_csv("six.csv", index=False)


def test_a_template_with_groups_and_sigma_from_the_summary_to_the_intervals():
    flags = "--per-group", "Vmax=STATE", "--sigma", "sd", "--out", "m.json", "--report", "r.html"
    summary = run("fit", *FIT, "--template", SATURATION, *flags).stdout
    model, page = gs.load("m.json"), Path("r.html").read_text("utf-8")
    own = gs.SemanticRegressor(template=SATURATION, per_group={"Vmax": "state"}, random_state=0)
    np.testing.assert_allclose(model.constants_, own.fit(BOTH, BOTH_RATES, sigma=9).constants_)
    value, error = own.constants_.loc["Vmax[treated]"]
    assert re.search(rf"Vmax\[treated\] +{value:.2f} ± {error:.2f}", summary)
    squares = (((own.predict(BOTH) - BOTH_RATES) / 9) ** 2).sum()
    assert all(f"χ² is {squares:.4g} on 21 degrees" in text for text in (summary, page))
    assert f">{error:.2f}<" in page and "Vmax[&lt;b&gt;un" in page and "<b>un" not in page
    image = re.findall(r'alt="The curve, the rows and the band" src="[^,]*,([^"]*)', page)[0]
    assert "&lt;b&gt;un&lt;/b&gt;" in base64.b64decode(image).decode()
    for words, level in ((["--interval"], 0.9), (["--interval", 0.5], 0.5)):
        found = predictions(*words, "m.json", "both.csv")[["lower", "upper"]]
        np.testing.assert_allclose(found, own.predict_interval(BOTH, level))
    Path("new.csv").write_text("conc,state\n0.1,new\n0.1,treated\n")
    assert list(predictions("m.json", "new.csv", "--interval")["upper"] == "") == [True, False]


def test_few_rows_are_left_out_one_at_a_time():
    result, conc, rate = (
        fit_json("six.csv", "-t", "rate", "--template", SATURATION),
        CONC[::2],
        RATE[::2],
    )
    misses = [
        rate[k]
        - saturation(conc[k], *curve_fit(saturation, *np.delete([conc, rate], k, 1), [200, 0.1])[0])
        for k in range(6)
    ]
    assert (result["leave_one_out"], result["test_rows"]) == (True, 6)
    assert result["test_error"] == pytest.approx(np.sqrt(np.mean(np.square(misses))), 1e-4)
    values, covariance = curve_fit(saturation, conc, rate, [200, 0.1])
    expected = {"value": values[1], "std_error": covariance[1, 1] ** 0.5}
    assert result["constants"]["K"] == pytest.approx(expected, 1e-3)


def test_it_says_when_no_row_can_be_held_back():
    template = "+".join(f"b{k}*conc^{k}" for k in range(6))
    summary = run(
        "fit", "six.csv", "-t", "rate", "--template", template, "--report", "r.html"
    ).stdout
    for text in (summary, Path("r.html").read_text("utf-8")):
        assert "is not measured" in text and not re.search(r"\bnan\b", text)


def test_functions_limit_the_search_and_sigma_may_be_a_number():
    flags = "--functions", "log, div", "--sigma", 9, "--max-length", 3, "--out", "m.json"
    assert "degrees of freedom" in run("fit", *FIT, *flags).stdout
    assert gs.load("m.json").functions == ["log", "div"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--template a*rate", "reads 'rate', which is not an input"),
        ("--template a*cnoc", "Did you mean 'conc'"),
        ("--template a*conc --method slm", "only with --method semantic"),
        ("--template a*conc --increasing conc", "cannot go with --increasing"),
        ("--template a*conc --per-group a", "such as Vmax=state"),
        ("--template a*conc --per-group a=stat", "Did you mean"),
        ("--per-group a=state", "of a --template"),
        ("--sigma zero", "The sigma is 0 on"),
        ("--sigma state", "needs numbers"),
        ("--sigma -1", "above 0"),
        ("--sigma sd --loss gamma", "normal noise"),
        ("--functions sine", "Did you mean"),
    ],
)
def test_flags_that_cannot_work_are_named(flags, words):
    assert words in run("fit", *FIT, *flags.split(), status=1).stderr


@pytest.mark.parametrize(("level", "words"), [(90, "between 0 and 1"), (0.9, "--method semantic")])
def test_an_interval_that_cannot_be_given_is_named(level, words):
    gs.save(gs.SLMRegressor(max_iter=1).fit(TREATED, RATE), "m.json")
    assert words in run("predict", "m.json", "both.csv", "--interval", level, status=1).stderr
