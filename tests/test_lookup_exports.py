"""Every export of a model with tables of effects, a calendar and a trend equals `predict`."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import sympy
from databases import DIALECTS, run_sql
from exported import Compiled, assert_same, recalculate, run_python, run_sympy

import deap_gsgp as gs
from deap_gsgp._core.graph import in_order
from deap_gsgp._data.encoding import encode
from deap_gsgp._export import sql_tables

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
KINDS = "labels", "panel", "hours", "gaps", "plain", "plain hours", "classes"


def made(kind):
    """Training rows, their target, and new rows: some past, some future, some with odd values."""
    rng = np.random.default_rng(0)
    if kind in ("labels", "classes"):
        codes = rng.integers(130, size=2000)
        X = pd.DataFrame({"who": [f"it's é{code}" for code in codes], "x": rng.normal(size=2000)})
        y = 2 * rng.normal(size=130)[codes] + X.x + rng.normal(size=2000)
        new = X[:30].assign(who=["new", None, " IT'S É7", *X.who[3:30]])
        return X, y > 0 if kind == "classes" else y, new
    freq, zone = ("h", "America/Chicago") if "hours" in kind else ("D", None)
    when = pd.Series(pd.date_range("2019-02-20", periods=1500, freq=freq, tz=zone))
    X, steps = pd.DataFrame({"when": when}), np.arange(1500)
    y = 50 + 0.02 * steps + 9 * (when.dt.day_of_week > 4) + 5 * (when.dt.hour > 7)
    y += 8 * (when.dt.day == 1) + 6 * (when.dt.month == 12) + rng.normal(0, 0.2, 1500).cumsum()
    if kind == "panel":
        X = pd.concat([X.assign(shop=name) for name in "abc"], ignore_index=True)
        y = np.concatenate([y, 2 * y + steps / 30, 5 * y - 30 * (when.dt.day_of_week == 2)])
    new = X.sample(40, random_state=0).reset_index(drop=True)
    new["when"] += pd.to_timedelta(np.arange(40) % 4 * 700, "D")
    new.loc[0, "when"] = pd.NaT
    new.loc[1, "when"] -= pd.Timedelta(days=9000)
    if kind == "panel":
        new.loc[2:3, "shop"] = ["new", None]
    if kind == "gaps":
        X.loc[::50, "when"] = pd.NaT
    return X, y + rng.normal(size=len(y)), new


@pytest.fixture(scope="module", params=KINDS)
def case(request):
    X, y, new = made(request.param)
    kind = gs.SemanticClassifier if request.param == "classes" else gs.SemanticRegressor
    model = kind(max_length=20 if "plain" in request.param else None, max_iter=3, random_state=0)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        model.fit(X, y)
        expected = (
            model.predict_proba(new)[:, 1] if request.param == "classes" else model.predict(new)
        )
    assert any(node.functions for node in in_order(model.model_.outputs))
    return model, new, expected


def is_classifier(model):
    return hasattr(model, "classes_")


def test_the_file_holds_it(case, tmp_path):
    model, new, _ = case
    gs.save(model, tmp_path / "model.json")
    for copy in (gs.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert copy.model_.outputs == model.model_.outputs
        assert copy.model_.structure == model.model_.structure
        if not is_classifier(model):
            np.testing.assert_array_equal(copy.predict_interval(new), model.predict_interval(new))


def test_python_and_c(case, tmp_path):
    model, new, expected = case
    module, compiled = run_python(gs.to_python(model)), Compiled(gs.to_c(model), tmp_path)
    rows = encode(new, model.model_.columns).T
    if is_classifier(model):
        assert_same(module["predict_proba"](new)[:, 1], expected)
        assert_same(compiled.predict_proba(rows, 2)[:, 1], expected)
    else:
        assert_same(module["predict"](new), expected)
        assert_same(compiled.predict(rows), expected)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_sql(case, dialect):
    model, new, expected = case
    found = run_sql(gs.to_sql(model, dialect), new, dialect)
    assert_same(found[:, 1] if is_classifier(model) else found, expected)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_sql_with_tables_too_long_for_one_case(case, dialect, monkeypatch):
    monkeypatch.setattr(sql_tables, "_LONGEST_CASE", 10)
    monkeypatch.setitem(sql_tables._VALUES, "sqlite", 4)
    test_sql(case, dialect)


def test_the_workbook(case, tmp_path):
    model, new, expected = case
    gs.to_excel(model, tmp_path / "model.xlsx", new)
    (sheet,) = recalculate([tmp_path / "model.xlsx"], tmp_path)
    assert_same(
        np.array(sheet["probability: True" if is_classifier(model) else "prediction"]), expected
    )


def test_sympy_and_its_text(case):
    model, new, expected = case
    names, rows = list(new), encode(new, model.model_.columns).T
    formula, text = gs.to_sympy(model), gs.to_text(model)
    if is_classifier(model):
        formula, text = formula[True], text.splitlines()[1].partition(" = ")[2]
        expected = model.decision_function(new)
    assert_same(run_sympy(pickle.loads(pickle.dumps(formula)), names, rows), expected)
    assert float(formula.subs(zip(names, rows[5], strict=True))) == pytest.approx(expected[5])
    assert_same(run_sympy(sympy.sympify(text), names, rows), expected)
    assert gs.shorten(model, new, digits=17).max_distance < 1e-8


def test_readers_see_labels_and_the_calendar_by_name(case):
    model, new, _ = case
    word = "it's é12" if "who" in new else "Saturday"
    assert word in model.text()
    assert word.replace("it's é", "") in model.latex()
