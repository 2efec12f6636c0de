"""The command's text for sympy, read back by a bare `sympify` and compared with `predict`."""

import json
import math

import numpy as np
import pandas as pd
import pytest
import sympy
from deap import gp
from exported import AWKWARD_NAMES, assert_same, run_sympy
from scipy.special import softmax
from sklearn.base import clone
from sklearn.datasets import load_diabetes
from test_cli import run
from test_export_estimators import REGRESSORS, TARGET, TRAIN, encoded
from test_export_formula import XYZ, tree

import deap_gsgp as gs

NAMES = [*AWKWARD_NAMES, "gamma", "pi", "max", "None", "Symbol", "Abs", "2x", "a.b", "आयु", "1/0"]


@pytest.fixture
def exported(tmp_path):
    def text_of(obj):
        gs.save(obj, tmp_path / "model.json")
        return run("export", tmp_path / "model.json", "--to", "sympy").stdout

    return text_of


def values(text, names, X):
    """The columns are renamed, since lambdify mixes up a name such as `exp` with the function."""
    plain = [f"column{place}" for place in range(len(names))]
    renaming = {
        sympy.Symbol(name): sympy.Symbol(new) for name, new in zip(names, plain, strict=True)
    }
    return run_sympy(sympy.sympify(text).xreplace(renaming), plain, X)


@pytest.mark.parametrize(
    "text",
    [
        "div($y, $x)",
        "sub($z, square(div(add($y, $z), neg($x))))",
        "div(mul($x, $y), $x)",
        "div($y, div($x, div($y, log($x))))",
        "aq($y, square(log($x)))",
        "div($y, sub(add($x, $z), $z))",
        "div($y, sub(add($z, $x), add($z, mul(0.5, $x))))",
    ],
)
def test_protection_holds_on_both_sides_of_its_threshold(exported, text):
    small = [0, 1e-12, 1e-5, -1e-5, math.nextafter(1e-5, 1), -2e-5, 3e-5, -1, 7]
    X = np.array([[a, 3.3, c] for a in small for c in (0, 1, 1e12 / 7)])
    individual = tree(text)
    formula, names = sympy.sympify(exported(individual)), sympy.symbols("ARG:3")
    expected = individual.predict(X)
    np.testing.assert_allclose(run_sympy(formula, map(str, names), X), expected, rtol=1e-12)
    assert float(formula.subs(zip(names, X[0], strict=True))) == pytest.approx(expected[0])


def test_to_text_takes_the_arguments_of_its_siblings():
    pset = gs.make_pset(2, [(math.hypot, 2)])
    plain = gp.PrimitiveTree.from_string("mul(ARG0, hypot(ARG0, ARG1))", pset)
    text = gs.to_text(plain, ["E", "b"], pset=pset, functions={"hypot": sympy.Max})
    assert text == "Symbol('E')*Max(Symbol('E'), b)"


def test_the_printed_formula_parses_and_none_of_our_functions_is_taken_for_sympys():
    formula = gs.simplify(tree("add(div($x, $y), log($z))"), XYZ)
    ours = {type(call).__name__: type(call) for call in formula.atoms(sympy.Function)}
    unknown = sympy.sympify(str(formula)).atoms(sympy.core.function.AppliedUndef)
    assert {call.name for call in unknown} == {*ours} == {"pdivide", "plog"}
    assert sympy.sympify(str(formula), ours) == formula


def test_an_ordinary_formula_is_written_plainly(exported):
    individual = tree("add(mul(2.5, sin($x)), div(square($y), 4.0))")
    assert exported(individual) == "0.25*ARG1**2 + 2.5*sin(ARG0)\n"


def test_every_name_is_a_symbol_and_none_is_run(exported, tmp_path):
    names = [*NAMES, f"open({str(tmp_path / 'ran')!r}, 'w')", "größe", "x_1"]
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, len(names))), columns=names)
    estimator = gs.SLMRegressor(max_iter=1, random_state=0).fit(X, X.sum(axis=1))
    text = exported(estimator)
    assert sympy.sympify(text).free_symbols == set(map(sympy.Symbol, names))
    assert_same(values(text, names, X), estimator.predict(X))
    assert "*größe" in text and "*x_1" in text and text.count("\n") == 1
    assert not (tmp_path / "ran").exists()


@pytest.mark.filterwarnings("ignore:Column")
@pytest.mark.parametrize("template", REGRESSORS, ids=lambda each: type(each).__name__)
def test_gaps_labels_and_dates(exported, template):
    estimator = clone(template).fit(TRAIN, TARGET)
    found = values(exported(estimator), TRAIN.columns, encoded(TRAIN, estimator.model_))
    assert_same(found, estimator.predict(TRAIN))


@pytest.mark.parametrize("template", REGRESSORS, ids=lambda each: type(each).__name__)
@pytest.mark.parametrize(("scale", "offset"), [(60, 1.7e9), (37, 1.7e12), (1e300, 0), (1e-300, 0)])
def test_timestamps_and_extreme_scales_keep_their_digits(exported, template, scale, offset):
    base = np.random.default_rng(0).uniform(-1, 1, (60, 3))
    X = pd.DataFrame(offset + scale * base, columns=XYZ)
    estimator = clone(template).fit(X, base[:, 0] * base[:, 1] + np.sin(3 * base[:, 2]))
    assert_same(values(exported(estimator), XYZ, X), estimator.predict(X))


def test_a_default_sshc_model(exported):
    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    estimator = gs.SSHCRegressor(random_state=0).fit(X, y)
    assert len(estimator.sympy().args) > 100
    assert_same(run_sympy(sympy.sympify(exported(estimator)), X, X), estimator.predict(X))


def test_a_sum_too_long_for_pythons_compiler(exported):
    X = np.linspace(-1, 1, 30)[:, None]
    space = gs.SemanticSpace(gs.make_pset(1), X, np.sin(9 * X[:, 0]))
    (network,), _ = gs.slm(space, 3200, 1e-5, 9, rng=np.random.default_rng(0))
    formula = sympy.sympify(exported(network))
    assert len(formula.args) > 3000
    assert float(formula.xreplace({sympy.Symbol("ARG0"): 1.0})) == pytest.approx(
        network.predict([[1.0]])[0]
    )


@pytest.mark.filterwarnings("ignore:Column")
def test_each_line_of_a_classifier_parses_after_its_first_equals_sign(exported):
    y = np.array(["a = b", "two\nlines", "c) = 1"])[pd.qcut(TARGET, 3, labels=False)]
    estimator = gs.SSHCClassifier(max_iter=3, stop=None, random_state=0).fit(TRAIN, y)
    rows = encoded(TRAIN, estimator.model_)
    lines = exported(estimator).splitlines()
    scores = [values(line.partition(" = ")[2], TRAIN.columns, rows) for line in lines]
    assert_same(softmax(scores, axis=0).T, estimator.predict_proba(TRAIN))


def test_both_formulas_of_the_json_parse(tmp_path):
    names = ["flow rate", "lambda", "E"]
    X = pd.DataFrame(np.random.default_rng(0).uniform(1, 3, (60, 3)), columns=names)
    y = X["flow rate"] * X["lambda"] + X["E"]
    X.assign(y=y).to_csv(tmp_path / "table.csv", index=False)
    result = json.loads(run("fit", tmp_path / "table.csv", "-t", "y", "--json").stdout)
    for text in (result["formula"], result["short_formula"]["formula"]):
        assert_same(values(text, names, X), y)
