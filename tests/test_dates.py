"""The calendar and the trend, on made series whose future is known."""

from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss, root_mean_squared_error

import deap_gsgp as gs
from deap_gsgp._core.calendar import STEPS, field_of
from deap_gsgp._core.columns import Column
from deap_gsgp._data.encoding import as_numbers
from deap_gsgp._engine.evaluation import evaluate

LENGTHS = pytest.mark.parametrize("max_length", [None, 25])


def dates(count, freq="D", start="2020-01-01", **zone):
    return pd.DataFrame({"day": pd.date_range(start, periods=count, freq=freq, **zone)})


def forecaster(X, y, ahead, max_length=None, **settings):
    model = gs.SemanticRegressor(max_length=max_length, random_state=0, **settings)
    return model.fit(X[:-ahead], y[:-ahead])


def error_ahead(X, y, ahead, truth=None, **settings):
    predicted = forecaster(X, y, ahead, **settings).predict(X[-ahead:])
    return root_mean_squared_error((y if truth is None else truth)[-ahead:], predicted)


@pytest.mark.parametrize(
    ("zone", "first", "last"),
    [
        (None, "1500", "2600"),
        ("+05:30", "1500", "2600"),
        ("America/Chicago", "1905", "2095"),
        ("Australia/Lord_Howe", "1905", "2095"),
    ],
)
def test_the_fields_are_those_of_pandas(zone, first, last):
    clock = ZoneInfo(zone) if zone and "/" in zone else zone or "UTC"  # pytz's rules end in 2037
    times = pd.date_range(first, last, freq="9930min", tz="UTC", unit="s").tz_convert(clock)
    column = Column("time", "date", zone=zone)
    days = as_numbers(pd.Series(times), column)[None]
    found = dict(zip(STEPS, evaluate([field_of(x, 0, column) for x in STEPS], days), strict=True))
    since_march = np.where(times.month > 2, -60 - times.is_leap_year, 305) + times.day_of_year
    expected = {
        "minute_of_day": 60 * times.hour + times.minute,
        "hour": times.hour,
        "weekday": times.day_of_week,
        "day_of_month": times.day,
        "month": times.month,
        "season": since_march,
    }
    for kind in STEPS:
        np.testing.assert_array_equal(found[kind], expected[kind], kind)


@LENGTHS
def test_a_daily_cycle_is_found(max_length):
    X = dates(100 * 24, "h")
    y = 5 - 4 * np.cos(2 * np.pi * np.arange(len(X)) / 24)
    y += np.random.default_rng(0).normal(0, 0.3, len(X))
    assert error_ahead(X, y, 240, max_length=max_length) < 0.33


def test_the_hour_is_that_of_the_training_zone():
    X = dates(150 * 24, "h", "2021-01-01", tz="Europe/Berlin")
    y = 10.0 * (X.day.dt.hour == 8) + np.random.default_rng(0).normal(0, 0.3, len(X))
    model = forecaster(X, y, 75 * 24, max_length=10)  # all its rows are in winter time
    assert "[hour is 8]" in model.text()
    assert (
        root_mean_squared_error(y, model.predict(X.assign(day=X.day.dt.tz_convert("UTC")))) < 0.32
    )


@LENGTHS
def test_a_weekend_dip_is_named(max_length):
    rng, X = np.random.default_rng(0), dates(425)
    X["price"] = rng.uniform(5, 15, len(X))
    y = 2000 - 40 * X.price - 700 * (X.day.dt.day_of_week > 4) + rng.normal(0, 14, len(X))
    model = forecaster(X, y, 60, max_length)
    assert "[day is Saturday or Sunday]" in model.text()
    assert root_mean_squared_error(y[-60:], model.predict(X[-60:])) < 17


@LENGTHS
def test_the_first_of_the_month_is_named(max_length):
    X = dates(3 * 365 + 1)
    y = 100 + 40 * (X.day.dt.day == 1) + np.random.default_rng(0).normal(0, 3, len(X))
    model = forecaster(X, y, 1, max_length)
    assert "·[day of month is 1]" in model.text()
    assert np.ptp(model.predict(X)) == pytest.approx(40, abs=1.5)


@pytest.mark.parametrize("seed", range(4))
def test_growth_with_seasons_goes_on_as_in_a_log_linear_fit(seed):
    rng, X, months = np.random.default_rng(seed), dates(144, "MS"), np.arange(144)
    y = 100 * np.exp(
        0.01 * months + rng.normal(0, 0.15, 12)[months % 12] + rng.normal(0, 0.03, 144)
    )
    design = np.column_stack([months, np.eye(12)[months % 12]])
    expected = np.exp(design[120:] @ np.linalg.lstsq(design[:120], np.log(y[:120]))[0])
    assert error_ahead(X, y, 24) < 1.5 * root_mean_squared_error(y[120:], expected)


@LENGTHS
@pytest.mark.parametrize("noise", [0.0, 1.0, 5.0])
def test_a_jump_on_the_last_days_does_not_explode(noise, max_length):
    X, days = dates(460), np.arange(460)
    y = 20 + 0.5 * days + 100 * (days >= 392) + np.random.default_rng(0).normal(0, noise, 460)
    model = forecaster(X, y, 60, max_length)
    assert 250 < model.predict(X[-1:]).item() < 350
    assert 200 < model.predict(dates(1, start="2025-01-01")).item() < 3000


@LENGTHS
def test_the_seasons_go_on_long_after_the_last_date(max_length):
    X, days = dates(4 * 365 + 40 * 365), np.arange(44 * 365)
    truth = 50 + 0.02 * days + 10 * np.sin(2 * np.pi * days / 365.25) + 5 * (days % 7 == 2)
    model = forecaster(
        X, truth + np.random.default_rng(0).normal(size=len(X)), 40 * 365, max_length
    )
    late, expected = model.predict(X[-365:]), truth[-365:]
    assert np.corrcoef(late, expected)[0, 1] > 0.9
    assert 0.5 < late.mean() / expected.mean() < 1.5


def test_a_real_hourly_series_keeps_its_seasons(shared_data):
    X = pd.read_csv(shared_data / "series/power_hourly.csv.gz", parse_dates=["when"])[::5]
    y, ahead = X.pop("target").to_numpy(), 8760 // 5
    assert error_ahead(X, y, ahead, max_iter=10) < 0.5 * y[-ahead:].std()


def test_moving_holidays_are_found():
    X = dates(8 * 365)
    day = X.day.dt
    is_off = (day.month == 11) & (day.day_of_week == 3) & day.day.between(22, 28)
    is_off |= (day.month == 5) & (day.day_of_week == 0) & (day.day > 24)
    y = 100 - 60 * is_off + np.random.default_rng(0).normal(0, 2, len(X))
    assert forecaster(X, y, 365).predict(X[-365:][is_off[-365:]]).max() < 55


@pytest.mark.parametrize("loss", ["squared_error", "poisson", "absolute_error"])
def test_each_label_of_a_panel_has_its_own_trend(loss):
    rng = np.random.default_rng(0)
    X = dates(72, "MS").merge(pd.DataFrame({"shop": list("abcdef")}), how="cross")
    months, shops = np.divmod(np.arange(len(X)), 6)
    rates = np.array([-0.015, -0.005, 0.0, 0.005, 0.01, 0.02])[shops]
    truth = 300 * (1 + shops) * np.exp(rates * months + 0.2 * np.sin(np.pi * months / 6))
    predicted = forecaster(X, rng.poisson(truth), 72, loss=loss).predict(X[-72:])
    assert np.abs(predicted / truth[-72:] - 1).max() < 0.12


@LENGTHS
def test_intervals_on_a_random_walk_widen_and_hold(max_length):
    held, growths, X = [], [], dates(330)
    for seed in range(12):
        y = np.random.default_rng(seed).normal(size=330).cumsum()
        low, high = forecaster(X, y, 30, max_length).predict_interval(X[-30:]).T
        growths.append((high - low)[-1] / (high - low)[0])
        held.append(np.mean((low <= y[-30:]) & (y[-30:] <= high)))
    assert min(growths) > 1
    assert np.median(growths) > 1.5
    assert 0.78 < np.mean(held) < 0.99


def test_intervals_widen_before_the_first_date_too():
    X, y = dates(400), np.random.default_rng(0).normal(size=400).cumsum()
    widths = np.diff(gs.SemanticRegressor().fit(X[100:], y[100:]).predict_interval(X))[:, 0]
    assert widths[0] > widths[70] > 1.5 * widths[200]


def test_a_column_that_only_wanders_as_the_target_does_is_not_trusted():
    """Two unrelated random walks seem to go together, if the rows count as independent."""
    scores = []
    for seed in range(12):
        x, y = np.random.default_rng(seed).normal(size=(2, 400)).cumsum(axis=1)
        model = gs.SemanticRegressor(template="a + b*x").fit(dates(400).assign(x=x), y)
        value, error = model.constants_.loc["b"]
        scores.append(abs(value) / error)
    assert np.median(scores) < 3  # independent rows would give about 10


def test_a_date_that_tells_nothing_is_not_read():
    rng, X = np.random.default_rng(0), dates(500)
    X["x"] = rng.normal(size=500)
    model = gs.SemanticRegressor(random_state=0).fit(X, 3 * X.x + rng.normal(size=500))
    assert model.model_.columns[0].kind == "unused"
    assert np.isfinite(model.predict_interval(X[["x"]])).all()


def test_a_second_date_counts_by_its_distance_from_the_first():
    rng, X = np.random.default_rng(0), dates(900)
    ages = rng.uniform(0, 3000, 900).round()
    X["built"] = X.day - pd.to_timedelta(ages, "D")
    truth = 100 * np.exp(-ages / 600)
    assert error_ahead(X, truth + rng.normal(size=900), 300, truth) < 1


def test_classes_follow_the_calendar():
    rng, X = np.random.default_rng(0), dates(200 * 24, "h")
    chances = expit(2 * np.sin(X.day.dt.hour / 3) - 1.5 * (X.day.dt.day_of_week == 6))
    y = rng.random(len(X)) < chances
    model = gs.SemanticClassifier(random_state=0).fit(X[:3600], y[:3600])
    assert (
        log_loss(y[3600:], model.predict_proba(X[3600:]))
        < log_loss(y[3600:], chances[3600:]) + 0.015
    )


def test_the_order_of_the_rows_and_the_year_change_nothing():
    rng, X = np.random.default_rng(0), dates(400)
    y = rng.normal(size=400).cumsum() + 4 * np.sin(np.arange(400) % 7)
    order, later = rng.permutation(360), X + pd.Timedelta(days=28 * 365 + 7)
    expected = forecaster(X, y, 40).predict(X)
    model = gs.SemanticRegressor(random_state=0).fit(later.iloc[order], y[order])
    np.testing.assert_allclose(model.predict(later), expected, atol=1e-4)


def test_a_fit_on_dates_goes_on_from_its_file(tmp_path):
    rng, X = np.random.default_rng(0), dates(500)
    X["x"] = rng.normal(size=500)
    y = rng.normal(size=500).cumsum() + 4 * np.sin(np.arange(500) % 7) + 3 * np.abs(X.x)
    settings = {"random_state": 0, "warm_start": True}
    gs.save(gs.SemanticRegressor(max_iter=2, **settings).fit(X, y), tmp_path / "model.json")
    resumed = gs.load(tmp_path / "model.json").set_params(max_iter=6).fit(X, y)
    straight = gs.SemanticRegressor(max_iter=6, **settings).fit(X, y)
    np.testing.assert_array_equal(resumed.predict(X), straight.predict(X))
    first, *_, last = straight.staged_predict(X)
    assert np.std(y - last) < np.std(y - first) < np.std(y) / 2


@pytest.mark.parametrize("seed", [2, 5])
def test_nested_periods_of_a_panel_of_large_counts_do_not_cancel_each_other(seed):
    rng = np.random.default_rng(seed)
    X = dates(1460).merge(pd.DataFrame({"shop": list("abcde")}), how="cross")
    days, shops = np.divmod(np.arange(len(X)), 5)
    logs = shops + 0.003 * rng.normal(size=1460).cumsum()[days] + 0.05 * np.sin(days / 58.1)
    logs += 0.002 * rng.normal(size=(1460, 5)).cumsum(axis=0).ravel()
    truth = 1000 * np.exp(logs - (0.15 + 0.03 * rng.normal(size=5)[shops]) * (days % 7 > 4))
    model = gs.SemanticRegressor(random_state=0).fit(X, rng.poisson(truth))
    assert np.std(model.predict(X) / truth) < 0.0095
