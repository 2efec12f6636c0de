"""SQL against `predict` on what the driver returns, for the column types that people have."""

import datetime as dt
from dataclasses import replace
from unicodedata import normalize

import numpy as np
import pandas as pd
import pytest
from databases import DIALECTS, as_returned, fetch, holding, run_sql
from exported import assert_same
from fitting import quick
from hypothesis import given, settings
from hypothesis import strategies as st
from test_cli import predictions, run

import deap_gsgp as gs
from deap_gsgp._core import primitives as ops
from deap_gsgp._core.columns import SEVERAL_ZONES, SPACES, Column, level_label
from deap_gsgp._core.graph import apply, balanced_sum, variable
from deap_gsgp._data.encoding import encode
from deap_gsgp._engine.evaluation import evaluate
from deap_gsgp._export.sql import write_sql
from deap_gsgp._model.formula import Formula
from deap_gsgp._model.model import Model

pytestmark = pytest.mark.filterwarnings("ignore:Column")
each_dialect = pytest.mark.parametrize("dialect", DIALECTS)
X = variable(0)
SETUP = {
    "sqlite": [],
    "duckdb": ["SET TimeZone = 'Asia/Tokyo'"],
    "postgres": [
        "SET TimeZone = 'Asia/Tokyo'",
        "CREATE EXTENSION citext",
        "CREATE COLLATION lax (provider = icu, locale = 'und-u-ks-level1', deterministic = false)",
        "CREATE DOMAIN instant AS TIMESTAMPTZ",
    ],
}
TEXT_TYPES = {
    "sqlite": ["TEXT", "TEXT COLLATE NOCASE", "TEXT COLLATE RTRIM"],
    "duckdb": ["TEXT", "TEXT COLLATE NOCASE", "TEXT COLLATE NOCASE.NOACCENT"],
    "postgres": ["CHAR(44)", "CITEXT", "TEXT COLLATE lax", 'VARCHAR(50) COLLATE "tr-x-icu"'],
}
WORDS = [
    *(
        "aa",
        "Aa",
        "AA",
        "aa ",
        "never",
        "yes",
        "No",
        "",
        "été",
        "e\u0301te\u0301",
        "ete",
        "Москва",
        "ΟΔΟΣ",
        "οδοσ",
    ),
    *(
        "İzmir",
        "izmir",
        "Straße",
        "Å*?[a]^\\",
        "東京",
        "kg",
        "\u212ag",
        "1.5",
        "1.50",
        "1.5.0",
        "10",
    ),
    *("10.0", "10.", "1", "2020-01-02", "2020-01-02T00:00:00", "it's {0}", "two\nlines"),
]


def labelled(levels, had_missing=False):
    """A model in which each level, an unseen label and a gap have a value of their own."""
    levels = tuple(map(level_label, levels))
    shares = (1 / len(levels),) * len(levels)
    column = Column("x", "category", had_missing=had_missing, levels=levels, shares=shares)
    tests = [apply(ops.EQUAL, X, code) for code in range(len(levels))]
    tests += [apply(ops.MISSING, X)] * had_missing
    terms = [apply(ops.MUL, (2.0 + k) ** 0.5, test) for k, test in enumerate(tests)]
    return Model((replace(column, is_named=True),), (balanced_sum([*terms, apply(ops.ABS, 1)]),))


def predict(model, table):
    rows = encode(table, model.columns)
    return evaluate(model.outputs_for(rows), rows)[0]


def check(model, values, dialect, kind, expected=None):
    table = pd.DataFrame({"x": pd.Series(values, dtype=object)})
    with holding(table, dialect, {"x": kind}, SETUP[dialect]) as cursor:
        actual = np.array(fetch(cursor, gs.to_sql(model, dialect)), float)[:, 0]
        expected = predict(model, as_returned(cursor)) if expected is None else expected
    np.testing.assert_allclose(actual, expected, rtol=1e-14)


@settings(max_examples=12)
@given(st.lists(st.sampled_from(WORDS), min_size=1, max_size=14, unique=True), st.data())
def test_labels_are_matched_by_the_one_rule_under_any_collation(levels, data):
    model = labelled(levels, had_missing=data.draw(st.booleans()))
    values = [*WORDS, *map(str.upper, WORDS), *(f"\xa0{x.lower()}\t" for x in levels)]
    values += [normalize(form, x) for x in levels for form in ("NFC", "NFD")]
    values += [None, "former", "1.0", "TRUE", SPACES + levels[0] + SPACES]
    for dialect in DIALECTS:
        check(model, values, dialect, data.draw(st.sampled_from(TEXT_TYPES[dialect])))


@pytest.mark.parametrize(("dialect", "kind"), [(x, y) for x in DIALECTS for y in TEXT_TYPES[x]])
def test_labels_that_a_collation_confuses_stay_apart(dialect, kind):
    check(labelled(WORDS), [*WORDS, *map(str.swapcase, WORDS), None], dialect, kind)


def test_labels_may_be_trained_on_as_the_driver_pads_them():
    check(labelled(["a   ", "A   ", "bb  "]), ["a", "A", "bb", "c"], "postgres", "CHAR(4)")


@each_dialect
@pytest.mark.parametrize(
    ("levels", "kind"),
    [
        ([0.0, 0.1, -0.25, 1.5, 2.0, 10.0], "NUMERIC(4, 2)"),
        ([0.0, 0.5, -0.25], "NUMERIC(2, 2)"),
        ([1e-7, 2.5e-5], "NUMERIC(12, 9)"),
        ([0.1, 0.3, 2.0, 1e6], "REAL"),
        ([float(np.float32(0.1)), float(np.float32(1e-5))], "REAL"),
        ([1e15, 1e22, 1e-5, 1 / 3, 0.1 + 0.2], "DOUBLE PRECISION"),
        (pd.to_datetime(["2020-01-02", "2021-12-31"]), "DATE"),
        ([dt.date(2020, 1, 2), dt.date(2021, 12, 31)], "TIMESTAMP"),
        (pd.to_datetime(["2020-01-02 03:04:05.25", "2020-01-02 03:04:05.00"]), "TIMESTAMP"),
        (pd.to_datetime(["2020-01-02", "2020-01-03"]).tz_localize("Asia/Tokyo"), "TIMESTAMPTZ"),
    ],
)
def test_labels_that_are_numbers_or_dates_match_a_column_of_their_type(levels, kind, dialect):
    model = labelled(levels)
    values = [x if isinstance(x, float) else str(x) for x in levels]
    values = [x[:10] for x in values] if kind == "DATE" else values
    codes = np.arange(len(levels), dtype=float)[None]
    check(model, values, dialect, kind, evaluate(model.outputs, codes)[0])


def test_dates_match_under_any_date_style():
    days = [dt.date(2020, 1, 2), dt.date(2021, 12, 31)]
    model, setup = labelled(days), ["SET LOCAL DateStyle = German"]
    rows = pd.DataFrame({model.columns[0].name: list(map(str, days))})
    found = run_sql(
        gs.to_sql(model, "postgres"), rows, "postgres", dict.fromkeys(rows, "DATE"), setup
    )
    np.testing.assert_allclose(found, evaluate(model.outputs, np.array([[0.0, 1]]))[0])


@each_dialect
def test_the_size_grows_with_the_labels_plus_the_tests(dialect):
    few, many = (labelled([f"Shop é{k}" for k in range(count)]) for count in (25, 100))
    assert len(gs.to_sql(many, dialect)) < 5 * len(gs.to_sql(few, dialect))


@each_dialect
@pytest.mark.parametrize("kind", ["REAL", "NUMERIC(4, 2)", "DOUBLE PRECISION"])
def test_a_threshold_falls_where_it_does_on_what_the_driver_returns(kind, dialect):
    steps = [apply(ops.GREATER, X, tenths / 10) for tenths in range(21)]
    model = Model((Column("x", is_named=True),), (balanced_sum([X, *steps]),))
    check(model, [tenths / 10 for tenths in range(21)], dialect, kind)


@settings(max_examples=3)
@given(st.integers(0, 10**6), st.sampled_from([gs.SLMRegressor, gs.SemanticRegressor]))
def test_a_model_trained_on_what_the_driver_returns_equals_predict(seed, kind):
    rng = np.random.default_rng(seed)
    dose, price, grade, day = rng.integers(1, 6, (4, 60))
    days = [f"2020-0{month}-01" for month in day]
    table = pd.DataFrame({"dose": dose / 10, "price": price / 4, "n": price**2, "day": days})
    table = table.assign(grade=np.array(["", "a", "A", "bb", "c", "d"])[grade], unread="x")
    types = {"dose": "REAL", "price": "NUMERIC(4, 2)", "n": "SMALLINT", "grade": "CHAR(4)"}
    y = 1e-9 * ((dose > 3) + price / 3 + grade % 3 + day / 2 + rng.normal(0, 0.3, 60))
    for dialect in DIALECTS:
        with holding(table, dialect, types | {"day": "DATE"}) as cursor:
            returned = as_returned(cursor)
            model = quick(kind).fit(returned, y)
            sql = gs.to_sql(model, dialect)
            assert_same(np.ravel(fetch(cursor, sql)), model.predict(returned))


def dated(zone):
    return Model((Column("x", "date", fill=7.0, zone=zone, is_named=True),), (X,))


@each_dialect
@pytest.mark.parametrize("zone", [None, "America/Chicago", "Europe/Dublin", "CET", "-06:30"])
def test_a_time_without_a_zone_has_that_of_training(zone, dialect):
    skipped = ["2021-03-14 02:30:00", "2021-03-28 01:30:00", "2021-03-28 02:30:00"]
    repeated = ["2021-11-07 01:00:00", "2021-10-31 01:30:00", "2021-10-31 02:30:00"]
    times = [*skipped, *repeated, "2021-07-01T12:00:00.999612", "1999-01-01 00:00:00"]
    times += ["1955-07-01 00:00:00", "2090-07-01 00:00:00"]
    zoned = "instant" if dialect == "postgres" else "TIMESTAMPTZ"
    for texts, kind in (
        (times, "TIMESTAMP"),
        ([time[:10] for time in times], "DATE"),
        ([f"{time}-02:00" for time in times], zoned),
    ):
        instants = pd.DataFrame({"x": [*map(pd.Timestamp, texts), None]})
        check(dated(zone), [*texts, None], dialect, kind, predict(dated(zone), instants))


@each_dialect
def test_after_several_zones_a_time_without_one_gets_no_number(dialect):
    check(dated(SEVERAL_ZONES), ["1970-01-03 00:00:00", None], dialect, "TIMESTAMP", [np.nan, 7])
    check(dated(SEVERAL_ZONES), ["1970-01-03 06:00:00+06:00"], dialect, "TIMESTAMPTZ", [2])


def test_in_sqlite_what_is_no_date_gets_no_number():
    odd = [
        "03/04/2024",
        "2024-02-31",
        "now",
        "12:30:45+01:00",
        "2024",
        20240403,
        "",
        "2024-04-03 noon",
    ]
    check(dated(None), [*odd, None, "1970-01-03"], "sqlite", "", [np.nan] * len(odd) + [7, 2])


def test_in_sqlite_text_that_is_no_number_gets_no_number():
    step = apply(ops.GREATER, X, 0.5)
    odd, nothing = ["NA", "", "$3", "45%", "1,5", b"1"], [np.nan] * 6
    number = Model((Column("x", fill=7.0),), (step,))
    check(number, [*odd, None, "0.25", 3], "sqlite", "", [*nothing, 1, 0, 1])
    boolean = Model((Column("x", "boolean", fill=1.0),), (step,))
    check(boolean, [*odd, None, "\xa0No", "T", 0], "sqlite", "", [*nothing, 1, 0, 1, 0])


@each_dialect
def test_the_markers_of_a_file_are_gaps_in_every_kind_of_column(dialect):
    columns = Column("n", fill=1.0), Column("day", "date", fill=10.0)
    model = Model(columns, (apply(ops.ADD, X, variable(1)),))
    table = pd.DataFrame({"n": ["3", "-200.0", " none"], "day": ["1970-01-03", "1900-01-01", None]})
    sql = write_sql(model, dialect, None, ["-200", "none", "1900-01-01"])
    assert_same(run_sql(sql, table, dialect, {"day": "DATE"}), np.array([5, 11, 11]))
    model = labelled(["a", "NA"], had_missing=True)
    sql = write_sql(model, dialect, None, ["none"], ["?", "NA"])
    actual = run_sql(sql, pd.DataFrame({"x": [" a", "NA", "?", "", "none"]}), dialect)
    assert_same(actual, predict(model, pd.DataFrame({"x": ["a", "NA", None, None, None]})))


def test_in_sqlite_only_the_markers_of_a_file_are_gaps():
    model = Model((Column("x", fill=7.0),), (X,))
    sql = write_sql(model, "sqlite", None, ["it's \\"], missing_numbers=["NA"])
    table = pd.DataFrame({"x": ["3", " NA", "", "it's \\", "three"]})
    np.testing.assert_array_equal(run_sql(sql, table, "sqlite"), [3, 7, 7, 7, np.nan])


def test_a_template_gives_no_number_for_a_gap_or_an_unseen_group():
    x, group = np.linspace(1, 5, 20), np.tile(["u", "v"], 10)
    model = gs.SemanticRegressor(template="a*Max(x, 2)", per_group={"a": "g"}, random_state=0)
    model.fit(
        pd.DataFrame({"x": x, "g": group, "spare": x}), np.maximum(x, 2) * (1 + (group == "u"))
    )
    new = pd.DataFrame({"x": [3, np.nan, 3, 3], "g": ["U ", "u", "w", None]})
    template = Formula((apply(ops.GREATER, X, 2.0),), (), names=())
    step = Model((Column("x"),), template.scores, structure=template)
    for dialect in DIALECTS:
        actual = run_sql(gs.to_sql(model, dialect), new, dialect)
        np.testing.assert_allclose(actual, [6, np.nan, np.nan, np.nan])
        np.testing.assert_equal(run_sql(gs.to_sql(step, dialect), new, dialect), [1, np.nan, 1, 1])


def test_the_command_goes_from_a_real_table_to_sql(shared_data, tmp_path):
    path, saved = shared_data / "as-published" / "penguins.csv", tmp_path / "model.json"
    run("fit", path, "--target", "body_mass_g", "--max-length", 12, "--out", saved)
    expected = predictions(saved, path)["prediction"].to_numpy()
    types = {"species": "CHAR(12)", "bill_depth_mm": "NUMERIC(4, 1)", "bill_length_mm": "REAL"}
    sql = run("export", saved, "--to", "sql", "--dialect", "postgres").stdout
    assert_same(run_sql(sql, pd.read_csv(path), "postgres", types), expected)
