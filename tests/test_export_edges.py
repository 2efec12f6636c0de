"""Exports equal `predict` on misspelt and unseen labels, clock times, and at poles."""

import datetime as dt
import warnings
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sympy
from exported import (
    Compiled,
    assert_same,
    count_length,
    count_nodes,
    recalculate,
    run_python,
    run_sympy,
)

import deap_gsgp as gs
from deap_gsgp._core import primitives as ops
from deap_gsgp._core.columns import Column
from deap_gsgp._core.graph import apply, variable
from deap_gsgp._data.encoding import encode
from deap_gsgp._data.frames import as_pandas
from deap_gsgp._engine.evaluation import evaluate
from deap_gsgp._export import excel
from deap_gsgp._export.mathml import write_html
from deap_gsgp._model.model import Model

pytestmark = pytest.mark.filterwarnings("ignore:Column")
RNG = np.random.default_rng(0)
SINGLE = "SINGLE(never married)"
TRAIN = pd.DataFrame(
    {
        "x": RNG.normal(size=150),
        "e-mail": [f"person{number}@example.org" for number in range(150)],
        "g": RNG.choice(["current", "never", "a  b", SINGLE], 150),
        "h": RNG.choice(["u", "v", None], 150),
    }
)
Y = TRAIN.x * (1 + 3 * (TRAIN.g == "never")) + 5 * (TRAIN.g == SINGLE) + 2 * (TRAIN.h == "u")
Y += RNG.normal(0, 0.1, 150)
NEW = pd.DataFrame(
    {
        "x": RNG.normal(size=10),
        "g": ["never", "Never", "\xa0never\t", "former", None, "", "A  B", "a b", SINGLE, "ne ver"],
        "h": ["u", " U", "w", None, ""] * 2,
    }
)
CHICAGO = ["2021-01-15 08:00", "2021-07-01 12:00:00.25", "2021-03-14 02:30", "2021-03-14 03:00"]
CHICAGO += ["2021-11-07 00:59:59", "2021-11-07 01:00", "1955-07-01 12:00", None]
CLOCKS = pd.Series(pd.to_datetime(CHICAGO, format="ISO8601"))
# The first two show the same time on the clocks of Chicago.
INSTANTS = pd.Series(pd.to_datetime(["2021-11-07 06:30:00.5Z", "2021-11-07 07:30:00.5Z", None]))
DAYS = [dt.date(2020, 1, 1), dt.date(2021, 5, 6), dt.date(2022, 1, 1), None]
TENTHS = [0.1, 2.5, 3.0, 7.0, None]
# A column, and what `predict` may be given for it.
COLUMNS = [
    (
        Column("c", "category", levels=("2020-01-01 00:00:00", "2021-05-06 00:00:00")),
        [DAYS, pd.to_datetime(DAYS), pd.Categorical(pd.to_datetime(DAYS))],
    ),
    (Column("c", "category", levels=("2020-01-01", "2021-05-06")), [DAYS, pd.to_datetime(DAYS)]),
    (
        Column("c", "category", levels=("0.1", "2.5", "3", "30")),
        [
            [Decimal("0.10"), Decimal("2.50"), Decimal("3.00"), Decimal("30.00"), None],
            ["3.", "30.0", " 2.500", "03", "300", "3.01"],
            TENTHS,
            np.array(TENTHS, np.float32),
            pd.Categorical(np.array(TENTHS, np.float32)),
        ],
    ),
    (Column("c", "category", levels=("", "AA", "Aa", "b*")), [["aa", "Aa", "B*", "bb", " ", ""]]),
    (Column("c", "category", levels=("No", "Yes")), [[True, False], ["y", "0.0", "NO", "nope"]]),
    (Column("c", "boolean", 0, 1, 1), [["\xa0TRUE", "n", "1.0", None]]),
    (Column("c", fill=1.0, is_duration=True), [pd.to_timedelta(["90s", "2 days", None])]),
    (
        Column("c", "date", fill=9.0, zone="America/Chicago"),
        [CLOCKS, INSTANTS, INSTANTS.dt.tz_convert("Asia/Tokyo"), DAYS],
    ),
    (Column("c", "date", fill=9.0, zone="+05:30"), [CLOCKS]),
    (Column("c", "date", fill=9.0, zone="several"), [INSTANTS]),
    (
        Column("c", "category", levels=("Zürich", "Cafe\u0301", "İzmir")),
        [["ZU\u0308RICH", "Zürich\u200b", "Café", "İZMIR", "Zurich"]],
    ),
]
DOSES = pd.DataFrame({"x": np.geomspace(0.1, 30, 25)})
POLES = {
    "a/(1 + EC50/x)": lambda x: 9 / (1 + 2 / x),
    "b + a/(1 + (K/x)**n)": lambda x: 1 + 9 / (1 + (2 / x) ** 0.3),
    "a/(1 + exp(b*(log(x) - m)))": lambda x: 9 / (1 + (x / 2) ** 1.5),
    "exp(a - b/x)": lambda x: np.exp(2 - 0.5 / x),
    "a*atan(b/x) + c/cosh(x)**2": lambda x: 3 * np.arctan(2 / x) + np.cosh(x) ** -2,
}
FAR = pd.DataFrame({"x": [0.0, 1.0, 400.0, 900.0]})


def echo(column):
    """A model that shows the number which its column becomes, and 99 for a gap among labels."""
    output = apply(ops.FILL, variable(0), 99.0) if column.levels else variable(0)
    return Model((column,), (output,))


def outputs(model, X):
    return evaluate(model.filling_outputs(), encode(as_pandas(X), model.columns))[0]


@pytest.fixture(scope="module")
def fits():
    estimators = [
        gs.SemanticRegressor(max_length=12, max_iter=5, random_state=0),
        gs.SLMRegressor(max_iter=2, stop=None, random_state=0),
        # Its trees make new tests out of others.
        gs.SSHCRegressor(max_iter=12, stop=None, standardize=False, random_state=0),
    ]
    with warnings.catch_warnings(action="ignore"):
        return [estimator.fit(TRAIN, Y) for estimator in estimators]


@pytest.fixture(scope="module")
def grouped():
    estimator = gs.SemanticRegressor(template="a*x + b", per_group={"a": "g", "b": "h"})
    with warnings.catch_warnings(action="ignore"):
        return estimator.fit(TRAIN, Y)


def test_misspelt_and_unseen_labels_in_sympy_python_and_c(fits, tmp_path):
    for fit in fits:
        expected, codes = fit.predict(NEW), fit._columns(NEW).T
        formulas = [gs.to_sympy(fit), sympy.sympify(gs.to_text(fit))]
        for formula in formulas + [fit.sympy()] * (not fit.model_.is_plain):
            assert_same(run_sympy(formula, TRAIN, codes), expected)
        assert_same(Compiled(gs.to_c(fit), tmp_path).predict(codes), expected)
        predict = run_python(gs.to_python(fit))["predict"]
        labelled = pa.table(NEW.astype({"g": "category", "h": "category"}))
        for table in (NEW, labelled, pl.from_arrow(labelled), NEW.to_dict("list")):
            assert_same(predict(table), expected)


def test_a_reader_sees_only_the_test(fits, grouped):
    for fit in (*fits, grouped):
        shown = fit.text(), write_html(fit.sympy(), fit.model_), gs.shorten(fit, TRAIN).latex
        for text in (*shown, fit.latex()):
            assert "is never" in text.replace("\xa0", " ")
            assert not any(word in text for word in ("Piecewise", "cases", "mtable", "otherwise"))
    assert {len(test.args) for test in fits[0].sympy().atoms(sympy.Piecewise)} == {2}
    assert {len(test.args) for test in gs.to_sympy(fits[0]).atoms(sympy.Piecewise)} == {3}


def test_max_complexity_counts_the_pieces_for_unseen_labels():
    fit = gs.SemanticRegressor(max_complexity=40, max_iter=4, random_state=0).fit(TRAIN, Y)
    assert fit.sympy().has(sympy.Piecewise) and count_nodes(fit.sympy()) <= 40


def test_a_template_gives_no_number_for_an_unseen_group_or_a_gap(grouped, tmp_path):
    known = pd.DataFrame({"x": 1.5, "g": ["never", "current"], "h": ["u", None]})
    codes = np.tile(grouped._columns(known).T, (3, 1))
    codes[2, 2], codes[3, 3], codes[4, 2], codes[5, 0] = -1, -1, np.nan, np.nan
    texts = gs.to_text(grouped), str(grouped.sympy())
    formulas = grouped.sympy(), gs.to_sympy(grouped), *map(sympy.sympify, texts)
    results = [run_sympy(formula, TRAIN, codes) for formula in formulas]
    for found in (*results, Compiled(gs.to_c(grouped), tmp_path).predict(codes)):
        assert_same(found[:2], grouped.predict(known))
        assert np.isnan(found[2:]).all()
    assert grouped.sympy().subs({"x": 1, "g": -1, "h": 0}) is sympy.nan
    assert grouped.front_["length"].item() == count_length(grouped.sympy().args[-1].expr)


def test_a_gap_that_nothing_fills_is_not_lost_in_a_test(tmp_path):
    column, test = Column("a", low=0, high=1), apply(ops.GREATER, variable(0), 0.5)
    for model in (Model((column,), (test,)), Model((column,), (test, test), ("p", "q"))):
        assert np.isnan(Compiled(gs.to_c(model), tmp_path).predict([[np.nan]]))
        module = run_python(gs.to_python(model))
        assert np.isnan(module.get("predict_proba", module["predict"])([[np.nan]])).all()
    with pytest.raises(ValueError, match="Row 0 of X has no class"):
        module["predict"]([[np.nan]])


@pytest.mark.parametrize(("column", "forms"), COLUMNS)
def test_python_reads_each_kind_of_value_as_predict_does(column, forms):
    predict = run_python(gs.to_python(model := echo(column)))["predict"]
    for values in forms:
        frame = pd.DataFrame({"c": values})
        arrow = pa.table(frame)
        tables = [frame, arrow, arrow.to_pandas(types_mapper=pd.ArrowDtype)]
        for table in tables + [pl.from_arrow(arrow)] * (frame["c"].dtype != "category"):
            np.testing.assert_allclose(predict(table), outputs(model, table), rtol=1e-14)


def test_python_refuses_what_predict_refuses():
    several, number = (run_python(gs.to_python(echo(COLUMNS[at][0]))) for at in (9, 6))
    with pytest.raises(ValueError, match="several time zones"):
        several["predict"]({"c": CLOCKS})
    with pytest.raises(TypeError, match="Expected a date"):
        several["predict"]({"c": [3]})
    with pytest.raises(TypeError, match="Expected a number"):
        number["predict"]({"c": CLOCKS})


def test_python_finds_columns_by_any_label_unless_training_had_none():
    X = pd.DataFrame(RNG.normal(size=(30, 3)), columns=[400.0, 402.5, 1])
    named, unnamed = (
        gs.SLMRegressor(max_iter=1, random_state=0).fit(each, X[1]) for each in (X, X.to_numpy())
    )
    predict = run_python(gs.to_python(named))["predict"]
    assert_same(predict(X.iloc[:, ::-1]), named.predict(X))
    with pytest.raises(ValueError, match="lacks the column 'x400'"):
        predict(pd.DataFrame(X.to_numpy()))
    assert_same(run_python(gs.to_python(unnamed))["predict"](X), unnamed.predict(X.to_numpy()))


def test_nothing_of_an_unread_column_is_exported(fits, tmp_path):
    gs.to_excel(fits[0], tmp_path / "m.xlsx", TRAIN)
    strings = zipfile.ZipFile(tmp_path / "m.xlsx").read("xl/sharedStrings.xml").decode()
    for text in (strings, gs.to_c(fits[0]), gs.to_python(fits[0])):
        assert (
            "never" in text
            and text.count("e-mail") == text.count("  # not read")
            and "example.org" not in text
        )


def test_no_label_stands_in_a_formula_where_xlsxwriter_might_rewrite_it(fits, tmp_path):
    gs.to_excel(fits[0], tmp_path / "m.xlsx")
    sheet = zipfile.ZipFile(tmp_path / "m.xlsx").read("xl/worksheets/sheet1.xml").decode()
    assert SINGLE in fits[0].text() and "SINGLE(" not in sheet


@pytest.mark.parametrize("rows", [1_100_000, 1_000_000])
def test_too_many_rows_are_refused_before_any_is_converted(fits, rows, tmp_path, monkeypatch):
    monkeypatch.delattr(excel, "as_pandas")
    for X in (
        np.broadcast_to(0.0, (rows, 4)),
        {"x": range(rows)},
        pl.DataFrame({"x": range(rows)}),
    ):
        with pytest.raises(ValueError, match="past the limit of"):
            gs.to_excel(fits[0], tmp_path / "m.xlsx", X)


@pytest.fixture(scope="module")
def workbooks(fits, grouped, tmp_path_factory):
    """By kind of case: each workbook's predictions, and the right ones with NaN for none."""
    folder, cases = tmp_path_factory.mktemp("workbooks"), []

    def add(kind, model, X, expected):
        gs.to_excel(model, path := folder / f"{len(cases)}.xlsx", X)
        cases.append((kind, path, expected))

    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        for fit in fits:
            add("labels", fit, NEW, fit.predict(NEW))
        groups = pd.DataFrame({"x": [1, 1, 1, None], "g": [" Never", "?", None, "never"], "h": "u"})
        add("labels", grouped, groups, [*grouped.predict(groups[:1]), *[np.nan] * 3])
        for place, (column, forms) in enumerate(COLUMNS):
            model, frames = echo(column), [pd.DataFrame({"c": values}) for values in forms]
            cells = [cell for frame in frames for cell in excel.cells_of(frame["c"], column)]
            expected = [number for frame in frames for number in outputs(model, frame)]
            typed = TYPED.get(place, {})
            for value in typed.values():
                expected += [np.nan] if value is None else [*outputs(model, pd.DataFrame([value]))]
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(excel, "cells_of", lambda *_, given=(*cells, *typed): given)
                add("values", model, frames[0], expected)
        for template, truth in POLES.items():
            fit = gs.SemanticRegressor(template=template, random_state=0).fit(DOSES, truth(DOSES.x))
            add("poles", fit, FAR, fit.predict(FAR))
        x, rows = variable(0), pd.DataFrame({"x": [0.0, -1.0, 1.0, 900.0]})
        inverse, logarithm = apply(ops.QUOTIENT, 2.0, x), apply(ops.LN, x)
        for root in (
            apply(ops.TANH, apply(ops.MUL, -3.0, logarithm)),
            apply(ops.ATAN, apply(ops.SUB, inverse, apply(ops.SQUARE, inverse))),
            apply(ops.ATAN, apply(ops.MUL, x, inverse)),
            apply(ops.MAX, 1.0, inverse),
            apply(ops.SIGMOID, apply(ops.POWER, inverse, 3.0)),
            apply(ops.DIV, 1.0, apply(ops.EXP, x)),
            apply(ops.POWER, x, apply(ops.MIN, x, 2.0)),
        ):
            model = Model((Column("x"),), (root,))
            add(
                "poles", model, rows, np.nan_to_num(outputs(model, rows), nan=np.nan, posinf=np.nan)
            )
    sheets = recalculate([path for _, path, _ in cases], folder)
    return [(x[0], sheet["prediction"], x[2]) for x, sheet in zip(cases, sheets, strict=True)]


# By the place in COLUMNS: what a spreadsheet makes of typing, and the value meant, if any.
TYPED = {
    0: {44_322: DAYS[1], 44_323: DAYS[2]},
    2: {2.5: 2.5, 30: 30, 4: 4},
    4: {True: True, 0: 0},
    5: {"maybe": None, 2: None},
    7: {
        44_269 + 2.5 / 24: CLOCKS[2],
        20210314: None,
        202103: None,
        "2021-11-07 01:30:00-05:00": pd.Timestamp("2021-11-07 06:30Z"),
        "1850-01-01 00:00:00-00:30": pd.Timestamp("1850-01-01 00:30Z"),
    },
    9: {44_322: None},
}


@pytest.mark.parametrize("kind", ["labels", "values", "poles"])
def test_workbooks_recalculate_to_predict(workbooks, kind):
    for found, expected in (rest for each, *rest in workbooks if each == kind):
        numbers = [value if isinstance(value, float) else np.nan for value in found]
        np.testing.assert_allclose(numbers, expected, rtol=1e-12, atol=1e-12)
