import math
import operator
import pickle
import random

import numpy as np
import pytest
import sympy
from deap import gp
from exported import AWKWARD_NAMES, assert_same, count_nodes, run_sympy
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.mathtext import MathTextParser

import deap_gsgp as gs
from deap_gsgp._core import primitives as ops
from deap_gsgp._core.columns import Column
from deap_gsgp._core.graph import add_steps, apply, constant, variable
from deap_gsgp._engine.evaluation import evaluate
from deap_gsgp._model.model import Model

x, y, z = sympy.symbols("x y z")
XYZ = ["x", "y", "z"]
PSET = gs.make_pset(3, functions=ops.TREE_FUNCTIONS)
BOTH = pytest.mark.parametrize("export", [gs.to_sympy, gs.simplify])


def tree(text):
    for place, name in enumerate(XYZ):
        text = text.replace(f"${name}", f"ARG{place}")
    return gs.SemanticTree(gp.PrimitiveTree.from_string(text, PSET), PSET)


def model(node, low=None, high=None):
    return Model(tuple(Column(name, low=low, high=high) for name in XYZ), (node,))


def standardized(place, mean, deviation):
    return apply(ops.QUOTIENT, apply(ops.SUB, variable(place), mean), deviation)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sub($x, $x)", 0),
        ("add(mul($x, $y), mul($y, $x))", 2 * x * y),
        ("mul(mul(1.0, $x), $x)", x**2),
        ("mul(add(2.0, 3.0), sub($x, mul(0.0, $y)))", 5 * x),
        ("div($y, sub($x, $x))", 1),
        ("div($x, $x)", 1),
        ("div($x, 0.25)", 4 * x),
        ("add(tanh(neg($x)), tanh($x))", 0),
        ("add(sigmoid($x), sigmoid(neg($x)))", 1),
        ("mul(add($x, 1.0), sub($x, 1.0))", x**2 - 1),
        (
            "add(mul(mul($x, $y), sin(add($z, $x))), mul($z, sin(add($x, $z))))",
            (x * y + z) * sympy.sin(x + z),
        ),
    ],
)
def test_simplify_by_structure(text, expected):
    assert gs.simplify(tree(text), XYZ) == expected


@BOTH
@pytest.mark.parametrize(
    "text",
    [
        "div($y, $x)",
        "div(mul($x, $y), $x)",
        "log($x)",
        "div($y, sub(add($x, $z), $z))",
        "div($y, sub(add($z, $x), add($z, mul(0.5, $x))))",
        "div($y, mul(0.1, add(mul(7.0, $x), mul(3.0, $x))))",
        "log(sub(mul(mul($z, $y), 0.1), mul($z, mul($y, 0.1))))",
    ],
)
def test_protection_and_its_order_of_arithmetic_survive(export, text):
    denominators = [0, 1e-12, 1e-5, -1e-5, math.nextafter(1e-5, 1), 2e-5, 3e-5, 1]
    X = np.array([[a, 3.3, c] for a in denominators for c in (0, 1, 1e12 / 7)])
    individual = tree(text)
    formula = export(individual, XYZ)
    for expr in (formula, pickle.loads(pickle.dumps(formula))):
        np.testing.assert_allclose(run_sympy(expr, XYZ, X), individual.predict(X), rtol=1e-12)
    for row, expected in zip(X[:6:3], individual.predict(X[:6:3]), strict=True):
        assert float(formula.subs(dict(zip((x, y, z), row, strict=True)))) == pytest.approx(
            expected
        )


def test_protected_functions_rewrite_and_differentiate():
    expr = gs.to_sympy(tree("add(div($x, $y), log($y))"), XYZ)
    standard = expr.rewrite(sympy.Piecewise)
    assert [standard.subs({x: 6, y: value}) for value in (0, -1)] == [1, -6]
    assert [expr.diff(y).subs({x: 6, y: value}) for value in (0, 2)] == [0, -1]


@BOTH
def test_printed_digits_evaluate_to_predict(export):
    individual = tree("div($x, sub(0.50004, 0.50001))")
    printed = str(export(individual, XYZ))
    assert eval(printed, {"x": 1.7}) == pytest.approx(individual.predict([[1.7, 0, 0]])[0], 1e-15)


def test_standardisation_folds_into_a_law():
    scaled = standardized(0, 5.1, 2.9)
    steps = [(3 * 2.9**2, apply(ops.MUL, scaled, scaled)), ((6 * 5.1 - 2) * 2.9, scaled)]
    law = add_steps(constant(3 * 5.1**2 - 2 * 5.1 + 1), steps)
    assert str(gs.simplify(model(law, 0, 10))) == "3*x**2 - 2*x + 1"
    root = apply(ops.MUL, 2.5, apply(ops.POWER, variable(1), -1.5))
    assert str(gs.simplify(model(root))) == "2.5/y**(3/2)"


@BOTH
@pytest.mark.parametrize("ranged", [True, False])
@pytest.mark.parametrize(
    ("mean", "deviation"), [(1.7e12, 37.0), (2000.0, 1.9), (3e299, 7e299), (1e-300, 3e-300)]
)
def test_awkward_scales_keep_their_digits(export, ranged, mean, deviation):
    X = mean + deviation * np.random.default_rng(0).uniform(-1, 1, (30, 3))
    a, b, c = (standardized(place, mean, deviation) for place in range(3))
    terms = [apply(ops.MUL, a, apply(ops.MUL, b, b)), apply(ops.EXP, c), apply(ops.SIGMOID, a)]
    node = add_steps(constant(0.3), [(1.1, term) for term in terms])
    bounds = (X.min(), X.max()) if ranged else ()
    expr = pickle.loads(pickle.dumps(export(model(node, *bounds))))
    assert_same(run_sympy(expr, XYZ, X), evaluate([node], X.T)[0])
    calls = expr.atoms(sympy.Function)
    assert calls and all(type(call).__module__.startswith("sympy") for call in calls)


@given(st.integers(0, 10**6))
def test_simplified_formula_equals_predict_and_is_never_larger(seed):
    pset = gs.make_pset(3, sorted(set(ops.TREE_FUNCTIONS) - {"exp"}), constants=(-2, 2))
    X = np.random.default_rng(seed).normal(size=(30, 3))
    space = gs.SemanticSpace(pset, X, X[:, 0])
    random.seed(seed)
    first, second = (gs.SemanticTree(gs.genHalfAndHalf(pset, 1, 4)) for _ in range(2))
    for _ in range(2):
        gs.mutGeometric(first, space, ms=0.7, max_depth=3)
        gs.cxGeometric(first, second, space, max_depth=2)
    plain, short = gs.to_sympy(first, XYZ), gs.simplify(first, XYZ)
    assert count_nodes(short) <= count_nodes(plain)
    for expr in (plain, short):
        assert_same(run_sympy(expr, XYZ, X), first.predict(X))


def test_awkward_names_are_distinct_plain_symbols_and_stay_text_in_latex():
    X = np.random.default_rng(0).normal(size=(20, len(AWKWARD_NAMES)))
    network = gs.slm(
        gs.SemanticSpace(gs.make_pset(X.shape[1]), X, X[:, 0]), 1, rng=random.Random(0)
    )[0][0]
    expr = gs.simplify(network, AWKWARD_NAMES)
    assert expr.free_symbols == set(map(sympy.Symbol, AWKWARD_NAMES))
    assert_same(run_sympy(expr, AWKWARD_NAMES, X), network.predict(X))
    latex = gs.to_latex(network, AWKWARD_NAMES)
    for text in ("lambda", "flow rate", r"flow\_rate", r"temp\_\%", "two lines"):
        assert rf"\text{{{text}}}" in latex
    assert r"\text{$<$b$>$\$1$\wedge$2\$ \& \{é\}}" in latex
    assert r"""\text{say "hi" 'there'$\backslash$}""" in latex


def test_latex_is_typeset():
    latex = gs.to_latex(tree("add(aq($x, $y), mul(2.5, div($z, $x)))"), ["x0", "flow rate", "N"])
    assert r"2.5 \cdot \operatorname{pdivide}{\left(N,x_{0} \right)}" in latex
    assert MathTextParser("path").parse(f"${latex}$").width > 0


@pytest.mark.parametrize(
    ("names", "error", "message"),
    [
        (["a", "b"], ValueError, "3 columns but got 2 names"),
        (["a", "b", "a"], ValueError, "2 columns are called 'a'"),
        ("abc", TypeError, "single string"),
    ],
)
def test_bad_names_are_refused(names, error, message):
    with pytest.raises(error, match=message):
        gs.to_sympy(tree("$x"), names)


def test_a_users_function_is_named_with_the_remedy():
    pset = gp.PrimitiveSet("MAIN", 1)
    pset.addPrimitive(operator.add, 2)
    pset.addPrimitive(math.sin, 1)
    pset.addPrimitive(math.erf, 1)
    plain = gp.PrimitiveTree.from_string("add(sin(ARG0), erf(add(ARG0, 2)))", pset)
    with pytest.raises(ValueError, match=r"'erf' has no sympy form.*functions="):
        gs.to_sympy(plain, pset=pset)
    expr = gs.simplify(plain, ["x"], pset=pset, functions={"erf": sympy.erf})
    assert expr == sympy.sin(x) + sympy.erf(x + 2)


def test_the_short_view_drops_protection_and_says_what_that_costs():
    individual = tree("min(100.0, add(div(mul(1.23456, $x), $y), log($z)))")
    short = gs.shorten(individual, [[1, 2, 3]], XYZ, digits=3, protection=False)
    assert str(short.formula) == "1.23*x/y + log(Abs(z))"
    assert short.latex == r"\frac{1.23 \cdot x}{y} + \ln{\left(\left|{z}\right| \right)}"
    assert short.max_distance == pytest.approx(0.00456 / 2)
    assert "within 0.0023 of the model" in str(short)
    assert gs.shorten(individual, [[1, 0, 3]], protection=False).max_distance == math.inf
    assert gs.shorten(individual, [[1, 0, 3]]).max_distance < 1e-15
    with pytest.raises(ValueError, match="digits"):
        gs.shorten(individual, [[1, 2, 3]], digits=0)
    with pytest.raises(ValueError, match="2 columns"):
        gs.shorten(individual, [[1, 2]])
