"""The command on tables with a date or a repeated identifier."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import root_mean_squared_error
from test_cli import fit_json, predictions, run

import deap_gsgp as gs
from deap_gsgp._report import figures

pytestmark = pytest.mark.filterwarnings("ignore:Column")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(table):
    table.to_csv("table.csv", index=False)
    return "table.csv", "-t", "y", "-o", "model.json"


def patients(noise_columns=0):
    """40 with 20 rows each, whose own effects have a standard deviation of 1."""
    rng, who = np.random.default_rng(1), np.arange(800) // 20
    effects = rng.permutation(np.linspace(-1.7, 1.7, 40))
    table = pd.DataFrame({"patient_id": 1000 + who, "x": rng.normal(size=800)})
    table["y"] = table.x + effects[who] + rng.normal(0, 0.2, 800)
    return table.assign(**{f"n{k}": rng.normal(size=40)[who] for k in range(noise_columns)})


def days(count=365):
    rng, day = np.random.default_rng(0), pd.date_range("2024-01-01", periods=count)
    y = 2000 + np.arange(count) - 700 * (day.day_of_week > 4) + rng.normal(0, 14, count)
    return pd.DataFrame({"day": day, "y": y})


@pytest.mark.parametrize("as_text", [False, True])
def test_a_repeated_identifier_gets_the_error_for_known_and_for_new_labels(as_text):
    table = patients()
    if as_text:
        table = table.assign(patient_id="P" + table.patient_id.astype(str))
    result = fit_json(*saved(table))
    assert result["test_error"] == pytest.approx(0.21, abs=0.02)
    assert result["new_groups"]["column"] == "patient_id"
    assert result["new_groups"]["error"] == pytest.approx(1.03, abs=0.08)
    assert "pass --group 'patient_id'" in " ".join(run("fit", *saved(table)).stdout.split())


def test_the_group_reaches_the_search():
    result = fit_json(*saved(patients(5)), "--group", "patient_id")
    assert result["new_groups"] is None
    assert result["test_error"] == pytest.approx(1.03, abs=0.3)
    model = gs.load("model.json")
    assert [x.name for x in model.model_.columns if x.kind != "unused"] == ["x"]
    low, high = model.predict_interval(patients()[["x"]]).T
    assert patients().y.between(low, high).mean() == pytest.approx(0.93, abs=0.06)


def test_a_date_holds_back_the_latest_rows_and_the_baselines_have_its_calendar():
    table = days().sample(frac=1, random_state=0)
    result = fit_json(*saved(table))
    assert result["held_back"] == "the latest"
    early, late = days()[:274], days()[274:]
    assert result["constant_error"] == pytest.approx(
        root_mean_squared_error(late.y, np.full(91, early.y.mean())), rel=1e-3
    )
    # Without the weekend either would miss by over 300.
    assert result["test_error"] < 16 and result["linear_error"] < 25
    assert result["boosting_error"] < 120
    assert fit_json(*saved(table), "--time", "none")["held_back"] == "at random"


def test_a_forecast_from_a_file_of_dates_alone():
    run("fit", *saved(days()[:300]), "--max-length", 10)
    days()[300:][["day"]].to_csv("future.csv", index=False, date_format="%d/%m/%Y")
    found = predictions("model.json", "future.csv", "--interval", 0.9)
    assert root_mean_squared_error(days().y[300:], found.prediction) < 16
    assert days().y[300:].between(found.lower.to_numpy(), found.upper.to_numpy()).mean() > 0.8


def test_the_report_draws_the_history_and_both_forecasts(monkeypatch):
    drawn, draw = [], figures._draw_forecast
    monkeypatch.setattr(figures, "_draw_forecast", lambda *x: drawn.append(x[1]) or draw(*x))
    run("fit", *saved(days(200)), "--report", "report.html", "--no-stability")
    (series,), later = drawn, days(260)
    numbers = (later.day - pd.Timestamp("1970-01-01")).dt.days
    np.testing.assert_allclose(series.y, later.y[:200])
    for band, first in ((series.held, 150), (series.future, 200)):
        rows = slice(first, first + len(band.days))
        np.testing.assert_array_equal(band.days, numbers[rows])
        assert root_mean_squared_error(later.y[rows], band.middle) < 18
        assert later.y[rows].between(band.low, band.high).mean() > 0.75
    with open("report.html", encoding="utf-8") as page:
        assert 'alt="The history, the forecast and its band"' in page.read()


def test_years_and_changing_offsets_get_a_notice():
    years = pd.DataFrame({"year": range(1980, 2020), "y": days(40).y})
    (notice,) = fit_json(*saved(years), "--time", "year")["notices"]
    assert "write them as dates" in notice
    zoned = days(200).assign(day=lambda x: x.day.dt.tz_localize("Europe/Berlin"))
    assert any("those of UTC" in each for each in fit_json(*saved(zoned))["notices"])


def test_a_stray_date_is_not_held_back_as_the_latest():
    table = days()
    table.loc[5, "day"] = pd.Timestamp("2099-12-31")
    result = fit_json(*saved(table))
    assert result["test_error"] < 20
    assert any("2099-12-31" in each for each in result["notices"])
