"""SQL against `predict` at poles, far out and with extreme constants, and its limits."""

import math
import random
import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from databases import DIALECTS, holding, run_sql
from exported import assert_same, on_two_inputs
from fitting import problem
from hypothesis import given, settings
from hypothesis import strategies as st

import deap_gsgp as gs
from deap_gsgp._core import primitives as ops
from deap_gsgp._core.columns import Column
from deap_gsgp._core.graph import add_step, apply, balanced_sum, blend, constant, shared, variable
from deap_gsgp._core.numpy_evaluator import evaluate_with_numpy
from deap_gsgp._export import sql as sql_module
from deap_gsgp._model.model import Model

each_dialect = pytest.mark.parametrize("dialect", DIALECTS)
A, B = variable(0), variable(1)
PLAIN = Column("a"), Column("b")
# Columns whose training values were extreme already may hold any double.
WIDE = tuple(Column(name, low=1e-300, high=1e300) for name in "ab")
FAR = [0.0, 1.0, -1.0, 0.5, -3.0, 20.0, 730.0, -800.0, 1e-39, -1e-20, 1e39, -1e20]
EXTREME = [0.0, 1.0, -1.0, -0.5, 3.0, 709.7, -745.0, 5e-324, -1e-200, 1e-160, 1e155, -1.7e308]
CONSTANTS = [0.0, 1.0, -1.0, 2.0, 3.0, -2.0, 0.5, 4.0, 3e-7, 1e-300, -1e-170, 1e170, 1e300, 50.0]
# Far out, the last bit of an argument decides these, and SQL's sigmoid is 0 below 1e-16.
STEADY = [op for op in ops.PRIMITIVES if op not in (ops.SIN, ops.COS, ops.TAN, ops.SIGMOID)]


def check(node, columns, values, dialect, rtol=1e-9):
    """Where the formula is finite, that number, and elsewhere NULL."""
    table = pd.DataFrame([[a, b] for a in values for b in values], columns=["a", "b"])
    with np.errstate(all="ignore"):
        expected = evaluate_with_numpy([node], table.to_numpy().T)[0]
    actual = run_sql(gs.to_sql(Model(columns, (node,)), dialect), table, dialect)
    expected = np.where(np.isfinite(expected), expected, np.nan)
    np.testing.assert_allclose(actual, expected, rtol=rtol, atol=1e-15)


def random_formula(rng, depth):
    if depth == 0 or rng.random() < 0.15:
        return rng.choice([A, B, A, B, constant(rng.choice(CONSTANTS))])
    op = rng.choice([*STEADY, *[ops.MUL, ops.QUOTIENT, ops.EXP, ops.ADD] * 3])
    operands = [random_formula(rng, depth - 1) for _ in range(ops.ARITIES[op])]
    if op == ops.POWER:  # even NaN to the power of 0 is 1, which NULL is not
        operands = [apply(ops.FILL, each, 2.0) for each in operands]
    return apply(op, *operands)


@each_dialect
@pytest.mark.parametrize("op", ops.PRIMITIVES, ids=lambda op: ops.PRIMITIVES[op].name)
def test_each_primitive_takes_any_double_and_passes_on_its_limit(op, dialect):
    node = on_two_inputs(op)
    check(node, WIDE, EXTREME, dialect)
    check(apply(ops.ATAN, node), WIDE, EXTREME, dialect)


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.sampled_from([(PLAIN, FAR), (WIDE, EXTREME)]))
def test_random_formulas_with_extreme_constants_equal_predict_far_out(seed, reach):
    node = random_formula(random.Random(seed), 3)
    for dialect in DIALECTS:
        check(node, *reach, dialect)


@each_dialect
def test_an_infinite_operand_keeps_its_limit(dialect):
    pole = apply(ops.QUOTIENT, 1.0, B)
    root = apply(ops.POWER, apply(ops.NEG, pole), -0.5)
    for node in (apply(ops.ADD, A, pole), root, apply(ops.QUOTIENT, A, -0.0)):
        check(apply(ops.ATAN, node), WIDE, EXTREME, dialect)


@pytest.mark.parametrize(
    ("template", "law", "scale", "rows"),
    [
        (
            "top*x**4/(K**4 + x**4)",
            lambda x, z: 99 * x**4 / (0.3**4 + x**4),
            1e-6,
            [0, 1e-99, 3e-7],
        ),
        ("a/(1 + EC50/x)", lambda x, z: 9 / (1 + 0.4 / x), 1, [0, 1e-30, 1e30]),
        ("a*exp(-b/x)", lambda x, z: 9 * np.exp(-0.4 / x), 1, [0, 1e-3, 1]),
        ("a/(1 + exp(b*log(x)))", lambda x, z: 9 / (1 + x**2), 1, [0, 1, 1e30]),
        (
            "a*exp(-x**2)*exp(-z**2)",
            lambda x, z: np.exp(-(x**2) - z**2) / 9,
            1,
            [1e-200, 19.3, 20, 1e200],
        ),
        ("a/cosh(x)**2", lambda x, z: 2 / np.cosh(x) ** 2, 1, [1, 355, 400, 800, -1e9]),
    ],
)
def test_templates_equal_predict_at_their_limits(template, law, scale, rows):
    x, z = np.random.default_rng(0).uniform(0.05, 2, (2, 30))
    model = gs.SemanticRegressor(template=template, random_state=0)
    model.fit(pd.DataFrame({"x": x * scale, "z": z}), law(x, z))
    new = pd.DataFrame({"x": rows, "z": rows}, dtype=float)
    for dialect in DIALECTS:
        assert_same(run_sql(gs.to_sql(model, dialect), new, dialect), model.predict(new))


@each_dialect
def test_a_short_formula_has_no_guard_that_it_does_not_need(dialect):
    terms = [apply(ops.MUL, 520.0, apply(ops.MUL, A, B)), apply(ops.MUL, A, A), apply(ops.TANH, B)]
    terms.append(apply(ops.QUOTIENT, apply(ops.MUL, 3.0, A), apply(ops.ADD, 0.2, B)))
    columns = tuple(Column(name, low=1.0, high=9.0, fill=3.0) for name in "ab")
    sql = gs.to_sql(Model(columns, (balanced_sum(terms),)), dialect)
    assert "WITH" not in sql
    assert sql.count("CASE") == (dialect == "sqlite")  # for text that is no number


def test_nested_last_arguments_fit_the_parser_of_sqlite():
    node = A
    for _ in range(30):
        node = apply(ops.POWER, B, node)
    check(node, PLAIN, [0.5, 1.2], "sqlite")


def test_a_large_model_does_not_set_off_the_jit_compiler_of_postgresql():
    terms = [apply(ops.TANH, apply(ops.ADD, A, apply(ops.MUL, k / 7, B))) for k in range(1, 200)]
    sql = gs.to_sql(Model(PLAIN, (balanced_sum(terms),)), "postgres")
    with holding(pd.DataFrame({"a": [1.0], "b": [2.0]}), "postgres") as cursor:
        many = "SELECT a, a AS b FROM GENERATE_SERIES(1, 500000) AS a"
        [[[plan]]] = cursor.execute(f"EXPLAIN (FORMAT JSON) SELECT {sql} FROM ({many}) AS rows")
        [[threshold]] = cursor.execute("SHOW jit_above_cost")
    assert plan["Plan"]["Total Cost"] < float(threshold)


def test_moraglios_gsgp_is_refused_before_anything_is_written(monkeypatch):
    model = gs.GSGPRegressor(variant=None, population_size=30, random_state=0)
    model.fit(*problem(gs.GSGPRegressor))
    monkeypatch.delattr(sql_module, "SqlLanguage")
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="steps, past the limit of 200"):
            gs.to_sql(model)
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()


def test_too_many_shared_parts_are_refused_before_anything_is_written(monkeypatch):
    parts = [shared(apply(ops.ADD, A, float(k))) for k in range(1700)]
    node = balanced_sum([apply(ops.MUL, part, part) for part in parts])
    monkeypatch.delattr(sql_module, "SqlLanguage")
    with pytest.raises(ValueError, match="values at once, past the limit of 1,600"):
        gs.to_sql(Model(PLAIN, (node,)))


@each_dialect
def test_a_model_just_within_the_limit_of_steps_runs(dialect):
    node = A
    for k in range(190):
        mask = apply(ops.SIGMOID, apply(ops.ADD, B, math.sin(k)))
        node = blend(mask, node, add_step(node, 0.1, mask))
    sql = gs.to_sql(Model(PLAIN, (node,)), dialect)
    assert len(re.findall(r"step\d+ AS", sql)) >= 190
    table = pd.DataFrame({"a": [1.0, -2.0], "b": [0.3, -9.0]})
    assert_same(run_sql(sql, table, dialect), evaluate_with_numpy([node], table.to_numpy().T)[0])
