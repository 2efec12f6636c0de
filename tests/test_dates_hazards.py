"""Series with shifts, launches, few events, stray dates and partial calendars."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import root_mean_squared_error
from test_dates import LENGTHS, dates, error_ahead, forecaster

import deap_gsgp as gs

X, DAYS = dates(1200), np.arange(1200)
WEEKEND = X.day.dt.day_of_week.to_numpy() > 4


@LENGTHS
@pytest.mark.parametrize(("age", "size"), [(30, 50), (60, -50), (30, 8)])
def test_a_recent_shift_of_the_level_lasts(age, size, max_length):
    truth = 100 + size * (1100 - age <= DAYS)
    y = truth + np.random.default_rng(0).normal(0, 3, 1200)
    assert error_ahead(X, y, 100, truth, max_length=max_length) < 2


@pytest.mark.parametrize("settings", [{}, {"loss": "poisson"}, {"max_length": 25}], ids=str)
@pytest.mark.parametrize("launch", [800, 1070])
def test_a_launch_is_no_growth(launch, settings):
    for seed in range(2):
        y = np.random.default_rng(seed).poisson(30 * (launch < DAYS))
        assert error_ahead(X, y, 100, np.full(1200, 30), **settings) < 7


def test_a_season_that_pauses_has_not_ended():
    truth = 40.0 * X.day.dt.month.isin([5, 6, 7, 8]).to_numpy()
    predicted = forecaster(X, np.random.default_rng(0).poisson(truth), 110).predict(dates(1400))
    assert predicted[1250:1300].mean() == pytest.approx(40, abs=6)  # June and July


def test_shops_that_opened_or_closed_keep_their_new_level():
    rng, table = (
        np.random.default_rng(0),
        dates(820).merge(pd.Series([*"abcdef"], name="shop"), how="cross"),
    )
    days, shops = np.divmod(np.arange(len(table)), 6)
    truth = 20 * (1 + shops) * (1 + 0.3 * (days % 7 > 4)) * (1 + 0.2 * np.sin(days / 58.13))
    truth *= ~((shops == 1) & (days > 600)) * ~((shops == 2) & (days < 700))
    predicted = forecaster(table, rng.poisson(truth), 360, loss="poisson").predict(table[-360:])
    means = [each.reshape(-1, 6).mean(axis=0) for each in (predicted, truth[-360:])]
    np.testing.assert_allclose(*means, rtol=0.12, atol=0.5)


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
@pytest.mark.parametrize("are_amounts", [False, True])
def test_rare_events_without_a_pattern_give_their_mean(are_amounts, loss):
    for seed in (5, 12, 21):
        rng = np.random.default_rng(seed)
        y = rng.poisson(0.1, 1200) * (rng.gamma(2, 0.5, 1200) if are_amounts else 1)
        assert error_ahead(X, y, 100, np.full(1200, 0.1), loss=loss) < 0.05


@LENGTHS
@pytest.mark.parametrize(("before", "after"), [(-3, -1), (-9, -1)])
def test_a_class_that_became_common_stays_so(before, after, max_length):
    table, days = X.loc[DAYS.repeat(10)], DAYS.repeat(10)
    y = np.random.default_rng(0).random(12_000) < expit(np.where(days > 1030, after, before))
    model = gs.SemanticClassifier(max_length=max_length, random_state=0).fit(
        table[:-1000], y[:-1000]
    )
    np.testing.assert_allclose(model.predict_proba(X[-100:])[:, 1], expit(after), atol=0.08)


@pytest.mark.parametrize("stray", ["1900-01-01", "1970-01-01", "2012-01-01", "2099-12-31"])
def test_one_stray_date_changes_little(stray):
    truth, table = 100 + 0.1 * DAYS - 20 * WEEKEND, X.copy()
    table.loc[350, "day"] = pd.Timestamp(stray)
    with pytest.warns(UserWarning, match=f"far from the rest, such as {stray}"):
        assert (
            error_ahead(table, truth + np.random.default_rng(0).normal(0, 3, 1200), 100, truth) < 1
        )


def test_a_placeholder_on_many_rows_keeps_its_own_level():
    rng = np.random.default_rng(0)
    is_unknown = rng.random(1200) < 0.2
    truth = np.where(is_unknown, 70, 100 + 0.02 * DAYS)
    table = X.mask(is_unknown[:, None], pd.Timestamp("1900-01-01"))
    with pytest.warns(UserWarning, match="1900-01-01 or the like on many rows"):
        model = gs.SemanticRegressor(random_state=0).fit(table, truth + rng.normal(0, 2, 1200))
    assert root_mean_squared_error(truth, model.predict(table)) < 0.7


def test_emptied_placeholders_leave_the_calendar():
    rng = np.random.default_rng(0)
    is_unknown, truth = rng.random(1200) < 0.05, 100 - 20 * WEEKEND
    table = X.mask(is_unknown[:, None])
    model = gs.SemanticRegressor(random_state=0).fit(table, truth + rng.normal(0, 2, 1200))
    assert root_mean_squared_error(truth, model.predict(X)) < 0.7


@pytest.mark.parametrize("counter", [DAYS, -DAYS / 7, X.day.dt.year], ids=["row", "weeks", "year"])
def test_a_column_that_counts_the_time_changes_nothing(counter):
    y = 100 + np.random.default_rng(0).normal(0, 0.3, 1200).cumsum() + 5 * WEEKEND
    with pytest.warns(UserWarning, match="'n' is left out: it only counts the time"):
        model = forecaster(X.assign(n=counter), y, 100)
    np.testing.assert_allclose(model.predict(X), forecaster(X, y, 100).predict(X), rtol=0.01)


@pytest.mark.parametrize(
    "times",
    [
        X.day[X.day.dt.month == 12],
        dates(30_000, "h").day[lambda x: x.dt.day == 1],
        dates(30_000, "h").day[lambda x: x.dt.day_of_year == 1],
        dates(2000, "7h").day[lambda x: x.dt.month == 5],
    ],
    ids=["Decembers", "firsts", "New Year", "Mays"],
)
def test_dates_may_cover_only_part_of_the_calendar(times):
    y = np.random.default_rng(0).normal(size=len(times))
    model = gs.SemanticRegressor(random_state=0).fit(times.to_frame(), y)
    assert np.abs(model.predict(times.to_frame())).max() < 0.3


def test_a_long_gap_in_the_dates_keeps_the_week_and_the_seasons():
    truth = 100 + 0.05 * DAYS + 10 * np.sin(DAYS / 58.13) + 8 * WEEKEND
    y, kept = truth + np.random.default_rng(0).normal(0, 2, 1200), (DAYS < 300) | (DAYS > 850)
    assert error_ahead(X[kept], y[kept], 200, truth[kept]) < 1.5


def test_the_last_day_of_the_month_is_found():
    truth = 100 + 60.0 * X.day.dt.is_month_end.to_numpy()
    y = truth + np.random.default_rng(0).normal(0, 3, 1200)
    assert error_ahead(X[380:800], y[380:800], 100, truth[380:800]) < 1.5


@pytest.mark.parametrize("seed", range(3))
def test_a_short_formula_may_read_a_field_beside_a_table(seed):
    rng = np.random.default_rng(seed)
    table = X[:400].assign(promo=rng.random(400) < 0.3)
    truth = 100 + rng.normal(0, 4, 31)[table.day.dt.day - 1] + 20 * table.promo * WEEKEND[:400]
    model = gs.SemanticRegressor(random_state=0).fit(table, truth + rng.normal(0, 3, 400))
    assert root_mean_squared_error(truth, model.predict(table)) < 2.5


def test_a_missing_date_reads_no_other_labels_effect():
    rng, table = (
        np.random.default_rng(1),
        X[:400].merge(pd.Series([*"abcdef"], name="shop"), how="cross"),
    )
    shops, weekdays = np.arange(2400) % 6, table.day.dt.day_of_week.to_numpy()
    y = 100 + 200 * (shops == 0) * (weekdays == 6) + rng.normal(0, 5, (6, 7))[shops, weekdays]
    table.loc[0, "day"] = pd.NaT
    model = gs.SemanticRegressor(random_state=0).fit(table, y + rng.normal(size=2400))
    np.testing.assert_allclose(model.predict(table[1:6].assign(day=pd.NaT)), 100, atol=15)


def test_a_date_may_change_another_columns_slope_and_be_in_a_law():
    rng = np.random.default_rng(0)
    table = X.assign(x=rng.normal(size=1200))
    truth = table.x * np.sin(DAYS / 100)
    model = gs.SemanticRegressor(random_state=0).fit(table, truth + rng.normal(0, 0.1, 1200))
    assert root_mean_squared_error(truth, model.predict(table)) < 0.05
    wave = np.sin(DAYS[:600] / 10)
    assert error_ahead(dates(600, "s"), wave + rng.normal(0, 0.05, 600), 50, wave) < 0.03


def test_dates_as_text_or_periods_get_their_remedy():
    table = X[:40].loc[DAYS[:400] % 40].astype(str)
    with pytest.warns(UserWarning, match="holds dates as text; .* pd.to_datetime"):
        gs.SemanticRegressor(max_iter=0).fit(table, DAYS[:400] % 7 * 1.0)
    with pytest.raises(TypeError, match=r"\.dt\.to_timestamp"):
        gs.SemanticRegressor().fit(X.day.dt.to_period("D").to_frame(), DAYS)
