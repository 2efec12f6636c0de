"""DataFrames: column names, gaps, categories and dates."""

import numpy as np
import pandas as pd
import pytest
from fitting import assert_same_fit, each_estimator, mixed_problem, mixed_table, problem, quick

import deap_gsgp as gs


@pytest.fixture(scope="module")
def fitted():
    return gs.SLMRegressor(max_iter=60, stop=None, random_state=0).fit(*mixed_table(300))


@each_estimator
@pytest.mark.parametrize("labels", [["a", "b", "c"], [0, 1, 2], [9, 4, 6]])
def test_reordered_columns_are_refused(kind, labels):
    X, y = problem(kind, rows=20)
    table = pd.DataFrame(X, columns=labels)
    estimator = quick(kind, max_iter=1).fit(table, y)
    assert len(estimator.predict(table)) == 20
    with pytest.raises(ValueError, match="order"):
        estimator.predict(table[labels[::-1]])


@each_estimator
def test_a_frame_climbs_like_the_array_that_encodes_it(kind):
    table, y = mixed_problem(kind)
    size = table["size"]
    X = np.column_stack(
        [
            size.fillna(size.quantile(0.5, interpolation="lower")),
            size.isna(),
            pd.get_dummies(table["colour"]),
            (table["day"] - pd.Timestamp("1970-01-01")).dt.days,
        ]
    )
    # Patches, which need min and max, read the labels and the gaps themselves.
    settings = {"functions": ["tanh", "sin"]} if hasattr(kind, "functions") else {}
    estimator = quick(kind, **settings).fit(table, y)
    assert list(estimator.feature_names_in_) == ["size", "colour", "day"]
    histories = estimator.history_, quick(kind, **settings).fit(X, y).history_
    # A size counts the nodes that encode the frame.
    pd.testing.assert_frame_equal(*(x.drop(columns="size", errors="ignore") for x in histories))


def test_gaps_categories_and_dates_are_learnt(fitted):
    assert fitted.score(*mixed_table(seed=1)) > 0.8


def test_other_dtypes_of_the_same_values_predict_and_fit_the_same(fitted):
    table, y = mixed_table()
    others = [
        table.astype({"size": "Float64", "colour": pd.CategoricalDtype(["red", "green", "blue"])}),
        table.astype({"size": object, "colour": "string", "day": "datetime64[s]"}),
        table.assign(day=table["day"].dt.date),
        table.assign(day=table["day"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
    ]
    expected = quick(gs.SLMRegressor).fit(table, y)
    for other in others:
        np.testing.assert_array_equal(fitted.predict(other), fitted.predict(table))
        assert_same_fit(quick(gs.SLMRegressor).fit(other, y), expected, other)


def test_a_single_row_predicts_as_in_its_table(fitted):
    table, _ = mixed_table(6)
    alone = [fitted.predict(table.iloc[[row]])[0] for row in range(6)]
    assert alone == fitted.predict(table).tolist()


def test_an_unseen_or_missing_category_is_none_of_the_known_ones(fitted):
    row = mixed_table()[0].iloc[[1]]
    colours = ["blue", "green", "red", "mauve", "teal", None]
    *known, mauve, teal, missing = (fitted.predict(row.assign(colour=c))[0] for c in colours)
    assert mauve == teal == missing and mauve not in known


def test_a_gap_unseen_in_training_gets_the_median_with_a_warning():
    table = pd.DataFrame({"a": [1.0, 2, 9, 4, 30]})
    estimator = quick(gs.SLMRegressor).fit(table, range(5))
    with pytest.warns(UserWarning, match="'a' has 1 missing value"):
        gap, median = estimator.predict(pd.DataFrame({"a": [None, 4]}))
    assert gap == median


def test_identifiers_and_empty_columns_are_left_out_with_a_notice():
    table, y = mixed_table()
    wider = table.assign(name=[f"row {row}" for row in range(80)], blank=np.nan)
    with pytest.warns(UserWarning) as notices:
        estimator = quick(gs.SLMRegressor).fit(wider, y)
    assert [str(notice.message).split("'")[1] for notice in notices] == ["name", "blank"]
    expected = quick(gs.SLMRegressor).fit(table, y).predict(table)
    np.testing.assert_array_equal(estimator.predict(wider), expected)
    with pytest.warns(UserWarning), pytest.raises(ValueError, match="nothing to fit on"):
        estimator.fit(wider[["name", "blank"]], y)


def test_the_published_methods_test_for_the_100_commonest_labels():
    common = [f"c{number}" for number in range(100)]
    table = pd.DataFrame({"code": ["a rare one", *common * 3, "rarer"]})
    estimator = quick(gs.SLMRegressor).fit(table, np.arange(302))
    assert len(estimator._fitted.frame.columns[0].levels) == 102
    assert len(estimator._fitted.frame.features) == 100
    first, *_, last = estimator.predict(table)
    assert first == last


@pytest.mark.parametrize(
    ("values", "error", "words"),
    [
        ([1, 2, "?"], ValueError, r"'a' mixes numbers with text such as '\?'"),
        ([1, np.inf, 3], ValueError, "'a' holds infinity in row 1"),
        ([[1], [2], [3]], TypeError, "'a' holds"),
        (pd.interval_range(0, 3), TypeError, "'a' holds interval"),
    ],
)
def test_a_bad_column_is_named(values, error, words):
    with pytest.raises(error, match=words):
        gs.SSHCRegressor().fit(pd.DataFrame({"a": values}), [1, 2, 3])


def test_a_column_that_changed_its_kind_is_named(fitted):
    table, _ = mixed_table()
    with pytest.raises(ValueError, match="'day' held dates in training"):
        fitted.predict(table.assign(day="2021-03-01"))
