"""SQL against `predict`, in real databases."""

import math
import random
import sqlite3

import numpy as np
import pandas as pd
import pytest
from databases import DIALECTS, run_sql
from deap import gp
from exported import AWKWARD_NAMES, assert_same, on_two_inputs
from fitting import CLASSIFIERS, REGRESSORS, outputs, quick
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import is_classifier

import deap_gsgp as gs
from deap_gsgp._core import primitives as ops
from deap_gsgp._core.columns import Column
from deap_gsgp._core.graph import apply, variable
from deap_gsgp._engine.evaluation import evaluate
from deap_gsgp._model.model import Model

pytestmark = pytest.mark.filterwarnings("ignore:Column")
each_dialect = pytest.mark.parametrize("dialect", DIALECTS)
LABELS = ["it's", "'); DROP TABLE data; --", "back\\slash", "Red", "red", "", "100%"]
LOSSES = [{"loss": name} for name in ("absolute_error", "poisson", "gamma", "tweedie")]
LOSSES += [{"loss": "quantile", "quantile": 0.8}, {"max_length": 12}, {"monotonic_cst": {"t0": 1}}]
MODELS = [(kind, {}) for kind in REGRESSORS + CLASSIFIERS]
MODELS += [(gs.SemanticRegressor, each) for each in LOSSES]
MODELS += [(gs.SLMRegressor, {"hidden_layers": 2}), (gs.GSGPRegressor, {"variant": "SLIM*ABS"})]
MODELS += [(gs.SemanticRegressor, {"template": "a*t0/(b + t0)"})]


def make_table(rows, rng):
    gaps, label = np.arange(rows) % 7, rng.integers(len(LABELS), size=rows)
    table = pd.DataFrame(
        {
            "t0": rng.integers(1, 9, rows),
            'flow "`rate': np.where(gaps == 1, np.nan, rng.normal(size=rows)),
            "select": np.where(gaps == 2, None, np.array(LABELS, object)[label]),
            "doors": pd.Categorical(rng.choice([2, 4, 5], rows)),
            "is new": rng.random(rows) < 0.5,
            "day": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(10**8, size=rows), "s"),
        }
    )
    late = (table["day"] - pd.Timestamp("2020")).dt.days / 300
    table.loc[gaps == 3, "day"] = pd.NaT
    y = 9 / table["t0"] + label + late + 3 * table["is new"] + table["doors"].astype(int)
    return table, y + 4 * (gaps == 1) + rng.random(rows)


@each_dialect
@pytest.mark.parametrize("op", ops.PRIMITIVES, ids=lambda op: ops.PRIMITIVES[op].name)
def test_each_primitive_gives_its_value_or_null(op, dialect):
    values = [0.0, 1e-5, math.nextafter(1e-5, 1), 1.0, -1.0, 0.3, -37.5, 2.0, math.nan]
    table = pd.DataFrame([[a, b] for a in values for b in values], columns=["a", "b"])
    node = on_two_inputs(op)
    expected = evaluate([node], table.to_numpy().T)[0]
    sql = gs.to_sql(Model((Column("a"), Column("b")), (node,)), dialect)
    # Even NaN to the power of 0 is 1, which NULL is not.
    known = ~np.isinf(expected) & (table.notna().all(axis=1) | (op != ops.POWER))
    actual = run_sql(sql, table, dialect)
    np.testing.assert_allclose(actual[known], expected[known], rtol=1e-13, atol=1e-15)


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.permutations(AWKWARD_NAMES))
def test_random_trees_on_whole_numbers_equal_predict(seed, names):
    functions = [name for name in ops.TREE_FUNCTIONS if name not in ("add", "sub", "mul", "div")]
    pset = gs.make_pset(3, [name for name in functions if name != "exp"], constants=True)
    tree = gs.SemanticTree(gs.genHalfAndHalf(pset, 2, 6, rng=random.Random(seed)), pset)
    table = pd.DataFrame(np.random.default_rng(seed).integers(-3, 4, (9, 3)), columns=names[:3])
    for dialect in DIALECTS:
        actual = run_sql(gs.to_sql(tree, dialect, names[:3]), table, dialect)
        np.testing.assert_allclose(actual, tree.predict(table.to_numpy()), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(("kind", "options"), MODELS)
@settings(max_examples=2)
@given(seed=st.integers(0, 10**6))
def test_every_estimator_and_loss_equals_predict(kind, options, seed):
    rng = np.random.default_rng(seed)
    (table, y), (new, _) = make_table(70, rng), make_table(15, rng)
    y = pd.qcut(y, 2 + bool(seed), labels=False) if is_classifier(kind()) else y
    estimator = quick(kind, **options).fit(table, y)
    new["t0"] = new["t0"].astype("Int64")
    new.loc[0, ["t0", "select"]] = 1 if "template" in options else pd.NA, "never seen"
    for dialect in DIALECTS:
        assert_same(run_sql(gs.to_sql(estimator, dialect), new, dialect), outputs(estimator, new))


@each_dialect
def test_booleans_and_whole_labels_may_be_stored_in_other_ways(dialect):
    table, y = make_table(70, np.random.default_rng(0))
    estimator = quick(gs.SLMRegressor).fit(table, y)
    sql, is_new = gs.to_sql(estimator, dialect), table["is new"]
    for spelt in (is_new.astype(int), is_new.astype(float), np.where(is_new, " Yes", "NO")):
        stored = table.assign(doors=table["doors"].astype(float), **{"is new": spelt})
        assert_same(run_sql(sql, stored, dialect), estimator.predict(table))


@each_dialect
def test_labels_may_be_floats(dialect):
    table = pd.DataFrame({"dose": [0.1, 1e-5, 1e16, 1 / 3] * 9, "ok": ["yes", "no", "no"] * 12})
    estimator = quick(gs.SLMRegressor).fit(table.astype("category"), np.arange(36) % 4)
    stored = table.assign(ok=(table["ok"] == "yes").astype(float))
    expected = estimator.predict(table.astype("category"))
    assert_same(run_sql(gs.to_sql(estimator, dialect), stored, dialect), expected)


def test_an_absent_column_is_an_error_in_sqlite():
    sql = gs.to_sql(Model((Column("a"),), (variable(0),)))
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        run_sql(sql, pd.DataFrame({"b": [1.0]}), "sqlite")


@each_dialect
def test_your_own_function_takes_a_template(dialect):
    pset = gs.make_pset(2, functions=[(math.hypot, 2)])
    tree = gp.PrimitiveTree.from_string("mul(ARG0, hypot(add(ARG0, ARG1), ARG1))", pset)
    forms = {"hypot": "SQRT({0} * {0} + {1} * {1})"}
    sql = gs.to_sql(tree, dialect, ["a", "b"], pset=pset, functions=forms)
    assert_same(run_sql(sql, pd.DataFrame({"a": [7], "b": [-4]}), dialect), np.array([35.0]))
    with pytest.raises(ValueError, match="is not SQL"):
        gs.to_sql(tree, dialect, pset=pset, functions={"hypot": "SQRT({0} +"})


def test_what_sql_cannot_hold_is_refused():
    model = Model((Column("a"), Column("A")), (apply(ops.ADD, variable(0), variable(1)),))
    with pytest.raises(ValueError, match="ignores letter case"):
        gs.to_sql(model)
    with pytest.raises(ValueError, match="Did you mean 'postgres'"):
        gs.to_sql(model, "postgresql")
