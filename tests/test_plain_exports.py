"""Every plain factor and link in every export, and in the text that a person reads."""

import copy
import re

import numpy as np
import pandas as pd
import pytest
import sympy
from databases import DIALECTS, run_sql
from exported import Compiled, assert_same, recalculate, run_python, run_sympy
from plain_tables import every_kind_of_column, plain_rows, random_formula

import deap_gsgp as gs
from deap_gsgp._export.mathml import write_html
from deap_gsgp._search.plain.finishing import written
from deap_gsgp._search.plain.library import FactorLibrary
from deap_gsgp._search.plain.plain_fit import PlainFit
from deap_gsgp._select.candidate import Candidate

NEW = every_kind_of_column(40, seed=1)[0]
NEW.loc[0, "kind"] = "unseen"
KNOWN = NEW[1:]
pytestmark = pytest.mark.filterwarnings("ignore:Column")


@pytest.fixture(scope="module")
def models():
    X, y = every_kind_of_column()
    stock, blank = (
        FactorLibrary(plain_rows(X, y, False)),
        gs.SemanticRegressor(max_length=1).fit(X, y),
    )
    found = []
    for seed in range(6):
        total = written(PlainFit.of(random_formula(stock, seed), stock.rows))
        found.append(copy.deepcopy(blank))
        found[-1]._state.front = [Candidate(blank._state.frame, total.scores, 1.0, total, True)]
        found[-1]._state.uncertainties = []
    return found


def test_sympy_python_and_c_equal_predict(models, tmp_path):
    for model in models:
        expected, encoded = model.predict(NEW), model._columns(NEW).T
        for formula in (model.sympy(), gs.to_sympy(model), sympy.sympify(gs.to_text(model))):
            assert_same(run_sympy(formula, NEW.columns, encoded), expected)
        assert_same(run_python(gs.to_python(model))["predict"](NEW), expected)
        assert_same(Compiled(gs.to_c(model), tmp_path).predict(encoded), expected)
        assert gs.shorten(model, NEW, digits=17, protection=False).max_distance < 1e-9


@pytest.mark.parametrize("dialect", DIALECTS)
def test_sql_equals_predict(models, dialect):
    for model in models:
        assert_same(run_sql(gs.to_sql(model, dialect), NEW, dialect), model.predict(NEW))


def test_the_workbook_equals_predict(models, tmp_path):
    paths = [tmp_path / f"{place}.xlsx" for place in range(len(models))]
    for model, path in zip(models, paths, strict=True):
        gs.to_excel(model, path, NEW)
    for model, table in zip(models, recalculate(paths, tmp_path), strict=True):
        assert_same(table["prediction"], model.predict(NEW))


def as_a_reader_would(text, row):
    """Work out the printed formula for one row, knowing only the manual's notation."""
    text, row = text.replace("day of month", "dom"), row | {"dom": row["day"].day}

    def holds(match):
        name, relation, rest = re.fullmatch(r"(.+?) (is not|is|>|<) (.*)", match[1]).groups()
        value = row[name]
        if name == "day" and relation.startswith("is"):
            value = f"{value:%B}" if rest.startswith("in ") else f"{value:%A}"
            rest = rest.removeprefix("in ").lower()
        if relation in "<>":
            limit = pd.Timestamp(rest) if name == "day" else float(rest.replace("−", "-"))
            return str(int(value > limit if relation == ">" else value < limit))
        label = "missing" if pd.isna(value) else str(value).lower()
        return str(int((label in re.split(", | or ", rest)) == (relation == "is")))

    text = re.sub(r'"(.*?)"', lambda day: str((pd.Timestamp(day[1]) - pd.Timestamp(0)).days), text)
    code = re.sub(r"\|([^|]*)\|", r"abs(\1)", re.sub(r"\[(.*?)\]", holds, text.partition(" = ")[2]))
    names = dict(row, day=(row["day"] - pd.Timestamp(0)).days)
    names |= {"ln": np.log, "exp": np.exp, "sin": np.sin, "sqrt": np.sqrt}
    names["fill"] = lambda value, other: other if np.isnan(value) else value
    return eval(code.replace("·", "*").replace("−", "-").replace("^", "**"), names)


def test_the_printed_text_is_the_model(models):
    for model in models:
        worked = [as_a_reader_would(model.text(), row) for row in NEW.to_dict("records")]
        assert_same(worked, model.predict(NEW))


def test_the_text_of_an_ordinary_formula_is_its_model_too():
    X, y = every_kind_of_column()
    model = gs.SemanticRegressor(max_iter=4, random_state=0).fit(X, y)
    text = model.text().replace("tanh(", "__import__('math').tanh(")
    worked = [as_a_reader_would(text, row) for row in KNOWN.to_dict("records")]
    assert_same(worked, model.predict(KNOWN))


def test_latex_and_the_page_name_what_the_text_does(models):
    tests = 0
    for model in models:
        page = write_html(model.sympy(), model.model_).striptags().replace("\xa0", " ")
        for name, words in re.findall(r"\[(\w+)( is [^\]]*)\]", model.text()):
            assert (
                f"[{name}{words}]" in page and rf"\text{{{name}}}\text{{{words}}}" in model.latex()
            )
            tests += 1
    assert tests >= 4
