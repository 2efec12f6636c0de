"""Python, C and Excel against `predict`, on individuals."""

import math
import random
import re
import zipfile
from functools import partial

import numpy as np
import pandas as pd
import pytest
import sympy
from databases import DIALECTS, run_sql
from deap import gp
from exported import (
    AWKWARD_NAMES,
    Compiled,
    assert_same,
    on_two_inputs,
    recalculate,
    run_python,
    run_sympy,
)
from hypothesis import given, settings
from hypothesis import strategies as st

import deap_gsgp as gs
from deap_gsgp._core import primitives as ops
from deap_gsgp._core.columns import Column
from deap_gsgp._core.graph import apply, constant, shared, variable
from deap_gsgp._engine.evaluation import evaluate
from deap_gsgp._model.model import Model

AWKWARD_VALUES = [0.0, 1e-12, 1e-5, -1e-5, math.nextafter(1e-5, 1), 1.0, -1.0, 0.1, -37.5, 1e6]
X = np.random.default_rng(0).normal(size=(12, 3))
PSET = gs.make_pset(3)
SPACE = gs.SemanticSpace(PSET, X, X[:, 0])


def leaf():
    return gs.SemanticTree([PSET.mapping["ARG0"]], PSET)


@pytest.fixture(scope="module")
def large():
    """Models that are long, wide, deep, or vast when written out; each with some rows."""
    random.seed(0)
    chain = leaf()
    for _ in range(5000):
        gs.mutGeometric(chain, SPACE, ms=0.1, max_depth=2, leaf_probability=0.7)
    population = [gs.SemanticTree(gs.genHalfAndHalf(PSET, 1, 3)) for _ in range(4)]
    for _ in range(200):
        random.shuffle(population)
        for first, second in (population[:2], population[2:]):
            gs.cxGeometric(first, second, SPACE, max_depth=2)
    wide = np.random.default_rng(0).normal(size=(12, 626)) / 25
    network = gs.slm(
        gs.SemanticSpace(gs.make_pset(626), wide, wide[:, 0]), 2, ls=0.01, rng=random.Random(0)
    )[0][0]
    add, one = PSET.mapping["add"], gp.Terminal(1.0, False, object)
    deep = gs.SemanticTree([add, one] * 1500 + [PSET.mapping["ARG1"]], PSET)
    return {
        "chain": (chain, X),
        "crossed": (population[0], X),
        "wide": (network, wide),
        "deep": (deep, X),
    }


@pytest.mark.parametrize("op", ops.PRIMITIVES, ids=lambda op: ops.PRIMITIVES[op].name)
def test_each_primitive_on_awkward_values(op, tmp_path):
    values = AWKWARD_VALUES + [math.nan] * (
        op in (ops.FILL, ops.MISSING, ops.EQUAL, *ops.GATES.values())
    )
    rows = np.array([[a, b] for a in values for b in AWKWARD_VALUES])
    node = on_two_inputs(op)
    model = Model((Column("a"), Column("b")), (node,))
    expected = evaluate([node], rows.T)[0]
    finite = np.isfinite(expected)
    for actual in (
        run_python(gs.to_python(model))["predict"](rows),
        Compiled(gs.to_c(model), tmp_path).predict(rows),
        run_sympy(gs.to_sympy(model), "ab", rows),
    ):
        np.testing.assert_allclose(actual[finite], expected[finite], rtol=1e-13, atol=1e-15)


@settings(max_examples=20)
@given(
    st.integers(0, 10**6),
    st.lists(st.sampled_from(AWKWARD_NAMES) | st.text(), min_size=3, max_size=3, unique=True),
)
def test_random_trees_with_any_names_equal_predict(tmp_path, seed, names):
    pset = gs.make_pset(3, ["neg", "abs", "square", "sqrt", "aq", "min", "max"], constants=True)
    plain = gp.PrimitiveTree(gs.genHalfAndHalf(pset, 2, 5, rng=random.Random(seed)))
    rows = np.random.default_rng(seed).choice(AWKWARD_VALUES, (40, 3))
    expected = gs.SemanticTree(plain, pset).predict(rows)
    module = run_python(gs.to_python(plain, names, pset=pset))
    assert module["COLUMNS"] == names
    assert_same(module["predict"](rows), expected)
    assert_same(module["predict"](dict(zip(names[::-1], rows.T[::-1], strict=True))), expected)
    assert_same(Compiled(gs.to_c(plain, names, pset=pset), tmp_path).predict(rows), expected)
    assert_same(run_sympy(gs.simplify(plain, list("abc"), pset=pset), "abc", rows), expected)


@pytest.mark.parametrize("shape", ["chain", "crossed", "wide", "deep"])
def test_large_models_export_in_linear_space(large, shape, tmp_path):
    individual, rows = large[shape]
    python, c = gs.to_python(individual), gs.to_c(individual)
    assert_same(run_python(python)["predict"](rows), individual.predict(rows))
    assert_same(Compiled(c, tmp_path).predict(rows), individual.predict(rows))
    assert max(len(python), len(c)) < 40 * individual.stored_size


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("shape", ["crossed", "deep"])
def test_a_large_model_becomes_a_query_in_steps(large, shape, dialect):
    individual, rows = large[shape]
    names = [f"t{place}" for place in range(rows.shape[1])]
    sql = gs.to_sql(individual, dialect, names)
    assert "WITH step1" in sql
    assert_same(run_sql(sql, pd.DataFrame(rows, columns=names), dialect), individual.predict(rows))


def test_a_model_too_deep_for_sql_is_refused():
    node = variable(0)
    for _ in range(250):
        node = apply(ops.MUL, shared(node), shared(node))
    with pytest.raises(ValueError, match=r"steps, past the limit of 200.*to_python"):
        gs.to_sql(Model((Column("a"),), (node,)))


def test_5000_mutations_export_to_sympy(large):
    individual, rows = large["chain"]
    terms = sympy.Add.make_args(gs.simplify(individual, list("abc")))
    parts = [sympy.Add(*terms[start : start + 1000]) for start in range(0, len(terms), 1000)]
    assert_same(sum(run_sympy(part, "abc", rows) for part in parts), individual.predict(rows))


@pytest.mark.parametrize("export", [gs.to_sympy, gs.simplify, gs.to_latex])
def test_a_vast_flat_form_is_refused_with_its_size(large, export):
    with pytest.raises(ValueError, match=r"about \d\.\de\+\d\d nodes.*to_python"):
        export(large["crossed"][0])


def test_a_formula_too_deep_for_sympy_is_refused_with_the_way_out():
    nested = leaf()
    for _ in range(300):
        gs.cxGeometric(nested, leaf(), SPACE, max_depth=1)
    with pytest.raises(ValueError, match=r"too deeply.*to_python"):
        gs.to_latex(nested)


def test_libreoffice_recalculates_to_predict(large, tmp_path):
    # A spreadsheet compares 15 digits, so it cannot tell the threshold from the next float.
    values = [0.0, 1e-12, 1e-5, -1e-5, 1.0000000001e-5, 1.0, -1.0, 0.1, -37.5]
    rows = np.array([[a, b] for a in values for b in values])
    cases = []
    for op in ops.PRIMITIVES:
        node = on_two_inputs(op)
        expected = evaluate([node], rows.T)[0]
        sound = np.isfinite(expected) & (rows.any(axis=1) | (op != ops.POWER))
        cases.append((Model((Column("a"), Column("b")), (node,)), rows[sound], expected[sound]))
    cases += [(each, table[:2], each.predict(table[:2])) for each, table in large.values()]
    paths = [tmp_path / f"{number}.xlsx" for number in range(len(cases))]
    for path, (model, table, _) in zip(paths, cases, strict=True):
        gs.to_excel(model, path, table)
        sheet = zipfile.ZipFile(path).read("xl/worksheets/sheet1.xml").decode()
        assert max(map(len, re.findall("<f>(.*?)</f>", sheet.replace("&lt;", "<")))) <= 8192
    gs.to_excel(leaf(), tmp_path / "blank.xlsx", [[np.nan, 1, 2]])
    *tables, blank = recalculate([*paths, tmp_path / "blank.xlsx"], tmp_path)
    for table, (_, _, expected) in zip(tables, cases, strict=True):
        assert_same(table["prediction"], expected)
    assert list(tables[0]) == ["a", "b", "prediction"]
    assert not isinstance(blank["prediction"][0], float)


def test_a_workbook_past_excels_limits_is_refused(tmp_path):
    model = Model(tuple(Column(f"x{j}") for j in range(16_384)), (variable(0),))
    with pytest.raises(ValueError, match="16,385 columns, past the limit of 16,384"):
        gs.to_excel(model, tmp_path / "wide.xlsx")
    assert not list(tmp_path.iterdir())


def test_a_constant_model_predicts_each_row(tmp_path):
    model = Model((Column("a"),), (constant(-2.5),))
    rows = np.zeros((5000, 1))
    assert run_python(gs.to_python(model))["predict"](rows).tolist() == [-2.5] * 5000
    assert Compiled(gs.to_c(model), tmp_path).predict(rows[:1]) == [-2.5]


def test_exported_python_refuses_the_wrong_columns():
    predict = run_python(gs.to_python(leaf(), ["a", "b", "c"]))["predict"]
    with pytest.raises(ValueError, match=r"\(rows, 3\), not \(1, 2\)"):
        predict([[1, 2]])
    with pytest.raises(ValueError, match="lacks the column 'a'"):
        predict({"b": [1], "c": [2]})


def test_a_users_function_takes_a_template(tmp_path):
    pset = gs.make_pset(3, [(math.hypot, 2)])
    plain = gp.PrimitiveTree.from_string("mul(ARG2, hypot(ARG0, sub(ARG1, -2)))", pset)
    expected = X[:, 2] * np.hypot(X[:, 0], X[:, 1] + 2)
    for export in (gs.to_python, gs.to_c, partial(gs.to_excel, path=tmp_path / "book.xlsx")):
        with pytest.raises(ValueError, match=r"'hypot' has no \w+ form.*functions="):
            export(plain, pset=pset)
        with pytest.raises(ValueError, match="must be text like"):
            export(plain, pset=pset, functions={"hypot": math.hypot})
    python = gs.to_python(plain, pset=pset, functions={"hypot": "np.hypot({0}, {1})"})
    assert_same(run_python(python)["predict"](X), expected)
    c = gs.to_c(plain, pset=pset, functions={"hypot": "hypot({0}, {1})"})
    assert_same(Compiled(c, tmp_path).predict(X), expected)
