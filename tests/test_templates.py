"""Templates: reading them, finding their constants, filling their functions, and exports."""

import runpy
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import sympy
from exported import Compiled, assert_same, run_python, run_sympy
from measurements import (
    BOTH,
    BOTH_RATES,
    CONC,
    RATE,
    TREATED,
    assert_as_scipy,
    saturation,
    templated,
)
from scipy.optimize import minimize
from sklearn.base import clone
from sklearn.metrics import mean_gamma_deviance, mean_pinball_loss, mean_poisson_deviance

import deap_gsgp as gs
from deap_gsgp._core import primitives as p
from deap_gsgp._core.graph import from_tokens
from deap_gsgp._export.sympy_text import sympy_text
from deap_gsgp._fit.parametric import Parametric

ROOT = Path(__file__).parents[1]
RNG = np.random.default_rng(0)
ODD = pd.DataFrame(RNG.uniform(0.2, 0.9, (12, 4)), columns=["x", "flow rate", "lambda", "T (°C)"])
x, flow, lam, heat = ODD.to_numpy().T


def test_the_example_finds_the_published_constants_and_draws_them(tmp_path):
    law = runpy.run_path(str(ROOT / "examples" / "puromycin.py"))["main"](tmp_path / "law.png")
    assert list(law.constants_.index) == ["Vmax", "K"]
    np.testing.assert_allclose(law.constants_, [[212.68, 6.95], [0.06412, 0.00828]], 5e-4)
    assert (tmp_path / "law.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("name", ["Bennett5", "Eckerle4", "Lanczos2", "MGH09", "Misra1c", "Rat42"])
def test_nists_certified_fit_needs_no_starting_values(name, shared_data):
    benchmark = runpy.run_path(str(ROOT / "benchmarks" / "curves.py"))
    _, holds, words = benchmark["with_template"](*benchmark["curves"]([name]), seed=0)
    assert holds, words


@pytest.mark.parametrize(
    ("template", "truth", "span", "noise"),
    [
        ("a*exp(b/(x + c))", [0.0056, 6181, 345], (50, 125), 2.6),
        ("a - b*x - atan(c/(x - d))/pi", [0.2, -6e-6, 1204, -181], (-4868, -464), 0.005),
        ("a/(1 + exp(-(x - b)/c))", [315, 1949, 42], (1790, 2000), 4),
        ("a/x**5/(exp(b/x) - 1)", [3.7e-16, 2.5e-6], (2e-7, 3e-6), 1e12),
        ("a*exp(-b*x)*cos(c*x + d)", [3, 0.3, 2.5, 0.4], (0, 10), 0.05),
        ("a + b*Min(x, c)", [2, 1.5, 6.3], (0, 10), 0.3),
    ],
)
def test_constants_of_any_size_are_those_that_scipy_finds_from_the_truth(
    template, truth, span, noise
):
    symbols = sympy.symbols("x a b c d")[: len(truth) + 1]
    function, at = sympy.lambdify(symbols, sympy.sympify(template)), np.linspace(*span, 40)
    y = function(at, *truth) + np.random.default_rng(0).normal(0, noise, 40)
    model = gs.SemanticRegressor(template=template, random_state=0).fit(pd.DataFrame({"x": at}), y)
    assert_as_scipy(model, function, at, y, truth, rtol=1e-3)


@pytest.mark.parametrize(
    ("template", "unit"),
    [
        ("y = k*x^2", x**2),
        ("v(x) = k·x² ÷ [1 − x]", x**2 / (1 - x)),
        ("k*flow rate/lambda + 0*`T (°C)`", flow / lam),
        ("k*ln(T (°C))*log10(x)", np.log(heat) * np.log10(x)),
        ("k*np.arcsin(x)*ACOSH(1 + x)*atanh(x)", np.arcsin(x) * np.arccosh(1 + x) * np.arctanh(x)),
        ("k*Max(x, lambda, 0.5)*e^-x*pi", np.maximum(x, lam).clip(0.5) * np.exp(-x) * np.pi),
        (sympy.sympify("k*Min(x, 1/2)*sinh(x)/sqrt(x)"), x.clip(0, 0.5) * np.sinh(x) / x**0.5),
    ],
    ids=range(7),
)
def test_spellings_and_that_a_constant_is_not_rounded(template, unit):
    model = templated(template).fit(ODD, 2.0000003 * unit)
    assert model.constants_["value"].to_dict() == {"k": pytest.approx(2.0000003, rel=1e-12)}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"template": "V*cnoc/(K + cnoc)"}, "'cnoc' is no column.*Did you mean 'conc'"),
        ({"template": "a*epx(-k*conc)"}, "no function 'epx'. Did you mean 'exp'"),
        ({"template": "a*erf(conc)"}, "no function 'erf'"),
        ({"template": "f(conc/K)"}, "'f' must take columns, and no constants"),
        ({"template": "2 conc"}, "lacks an operator"),
        ({"template": "a*(conc"}, "brackets do not match"),
        ({"template": "open('made', 'w')"}, "no column 'made'"),
        ({"template": "a*conc; b"}, "holds ';'"),
        ({"template": "ln(y) = a*conc"}, "must give the target itself"),
        ({"template": "+".join(["conc"] * 300)}, "limit of 500"),
        ({"template": "a*state"}, "holds no numbers.*per_group"),
        ({"template": "a*ln(-conc)"}, "undefined"),
        ({"template": "+".join(f"b{k}*conc^{k}" for k in range(25))}, "25 unknowns"),
        ({"per_group": {"vmax": "state"}}, "Did you mean 'Vmax'"),
        ({"per_group": {"Vmax": "stat"}}, "Did you mean 'state'"),
        ({"template": None, "per_group": {"Vmax": "state"}}, "there is no template"),
        ({"start": sympy.Symbol("conc")}, "cannot be given with start"),
        ({"monotonic_cst": {"conc": 1}}, "cannot be given with monotonic_cst"),
        ({"max_length": 3}, "a length of 3 or less"),
    ],
)
def test_a_mistake_is_named(settings, words):
    with pytest.raises(ValueError, match=words):
        templated(**settings).fit(BOTH, BOTH_RATES)


def test_a_target_whose_squares_vanish_is_refused():
    with pytest.raises(ValueError, match="another unit"):
        templated().fit(TREATED, 1e-200 * RATE)


def test_a_constant_that_looks_like_a_column_is_named():
    with pytest.warns(UserWarning, match="'cnoc' is no column.*Did you mean 'conc'"):
        templated("a*conc + cnoc").fit(TREATED, RATE)


def test_constants_that_the_data_cannot_tell_apart_are_named_and_stay_tame():
    with pytest.warns(UserWarning, match="cannot tell 'a' and 'b' apart"):
        table = templated("a*b*conc/(K + conc)").fit(TREATED, RATE).constants_
    np.testing.assert_allclose(table, [[212.68, np.inf], [1, np.inf], [0.06412, 0.00828]], 5e-4)


def test_a_constant_for_each_group():
    model = templated(per_group={"Vmax": "state"}).fit(BOTH, BOTH_RATES)
    assert list(model.constants_.index) == ["Vmax[<b>un</b>]", "Vmax[treated]", "K"]

    def grouped(conc, other, treated, half):
        return saturation(conc, np.repeat([treated, other], 12), half)

    assert_as_scipy(model, grouped, BOTH["conc"], BOTH_RATES, [150, 200, 0.1])
    with pytest.raises(ValueError, match="label 'new' in column 'state'"):
        model.predict(BOTH.assign(state="new"))
    spread = clone(model).fit(dd.from_pandas(BOTH, 3), BOTH_RATES)
    bounds = spread.predict_interval(dd.from_pandas(BOTH, 2)).compute()
    np.testing.assert_allclose(bounds, model.predict_interval(BOTH), 1e-6)


def test_weights_are_precisions_and_a_row_with_a_gap_is_left_out():
    gapped = pd.DataFrame({"conc": [np.nan, *CONC]})
    with pytest.warns(UserWarning, match="leaves out 1 row"):
        model = templated().fit(gapped, [999, *RATE], sample_weight=[1, *(1 / RATE)])
    assert_as_scipy(model, saturation, CONC, RATE, sigma=RATE**0.5)


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"loss": "gamma"}, mean_gamma_deviance),
        ({"loss": "poisson"}, mean_poisson_deviance),
        ({"loss": "quantile", "quantile": 0.5}, mean_pinball_loss),
    ],
)
def test_any_loss_is_minimised(settings, error):
    def cost(constants):
        return error(RATE, saturation(CONC, *constants))

    model = templated(**settings).fit(TREATED, RATE)
    values = model.constants_["value"].to_numpy()
    np.testing.assert_allclose(model.predict(TREATED), saturation(CONC, *values))
    best = minimize(cost, values, method="Nelder-Mead", options={"maxfev": 60}).fun
    assert cost(values) < 1.005 * best


def test_a_large_table_is_fitted_on_every_row():
    conc = RNG.uniform(0, 1, 60_000)
    y = saturation(conc, 200, 0.06) + RNG.normal(0, 10, len(conc))
    model = templated().fit(pd.DataFrame({"conc": conc}), y)
    assert_as_scipy(model, saturation, conc, y, rtol=3e-3)
    misses = y - model.predict(pd.DataFrame({"conc": conc}))
    assert abs(misses @ saturation(conc, 1, model.constants_["value"]["K"])) / len(y) < 1e-3


def test_a_warm_start_fits_afresh_and_no_other_search_goes_on_from_it():
    model = templated(warm_start=True).fit(TREATED, RATE)
    np.testing.assert_allclose(
        model.fit(TREATED, 2 * RATE).constants_["value"]["Vmax"], 425.4, 1e-3
    )
    with pytest.raises(ValueError, match="began with max_length or a template"):
        model.set_params(template=None).fit(TREATED, 2 * RATE)


@pytest.mark.parametrize(
    ("template", "truth"),
    [("c**2*sin(f(a, d, e))", "c**2*sin(a + d + e)"), ("k*c + exp(f(a, d))", "3*c + exp(a*d)")],
)
def test_an_unknown_function_is_filled_with_a_law(template, truth):
    X = pd.DataFrame(np.random.default_rng(0).uniform(-2, 2, (250, 4)), columns=list("acde"))
    model = gs.SemanticRegressor(template=template, random_state=0)
    model.fit(X[:200], run_sympy(sympy.sympify(truth), X.columns, X[:200]))
    assert_same(model.predict(1.5 * X), run_sympy(sympy.sympify(truth), X.columns, 1.5 * X))
    assert model.front_["length"].item() <= 6


@pytest.mark.parametrize(
    ("template", "settings"),
    [
        ("a*asin(x) - (b - atan(`flow rate`)) + Max(c*x, lambda)", {"per_group": {"b": "g"}}),
        ("a*cosh(x)/(1/lambda) + exp(-b*2/(3*x))", {"loss": "gamma"}),
        (sympy.sympify("a*asinh(x) + Min(x, b)"), {}),
    ],
    ids=range(3),
)
def test_every_export_and_the_file_equal_predict(template, settings, tmp_path):
    X = ODD.assign(g=["u", "=v"] * 6)
    model = templated(template, **settings).fit(X, 1 + x + lam.clip(0.5) + 0.1 * heat)
    predicted, numbers = model.predict(X), ODD.assign(g=[1, 0] * 6)
    for formula in (model.sympy(), sympy.sympify(sympy_text(model.sympy()))):
        assert_same(run_sympy(formula, X.columns, numbers), predicted)
    assert_same(run_python(gs.to_python(model))["predict"](X), predicted)
    assert_same(Compiled(gs.to_c(model), tmp_path).predict(numbers), predicted)
    flags = ODD.assign(U=[1, 0] * 6, V=[0, 1] * 6)
    text = model.text().replace("[g is u]", "U").replace("[g is =v]", "V").replace("e−", "e-")
    assert_same(templated(text).fit(flags, x).predict(flags), predicted)
    gs.save(model, tmp_path / "model.json")
    loaded = gs.load(tmp_path / "model.json")
    assert (loaded.template, loaded.text()) == (template, model.text())
    pd.testing.assert_frame_equal(loaded.constants_, model.constants_, check_exact=True)
    np.testing.assert_array_equal(loaded.predict_interval(X), model.predict_interval(X))


@pytest.mark.parametrize("op", p.PRIMITIVES, ids=lambda op: p.PRIMITIVES[op].name)
def test_every_primitive_has_its_slopes(op):
    arity, function = p.ARITIES[op], p.PRIMITIVES[op].numpy
    at = np.array([0.3 + (op == p.ACOSH), 0.7, 0.4][:arity])
    tokens = [(op, None), *((p.INPUT, ~k) for k in range(arity))]
    found = Parametric(from_tokens(tokens), range(arity)).at(at, np.zeros((1, 1)))[:, 0]
    slopes = [(function(*(at + h)) - function(*(at - h))) / 2e-6 for h in 1e-6 * np.eye(arity)]
    np.testing.assert_allclose(found, [function(*at), *slopes], atol=1e-7)


def test_a_gap_among_numbered_groups_is_no_label():
    table = pd.concat([TREATED.assign(run=number) for number in (1, 2, 3)])
    model = templated(per_group={"Vmax": "run"}).fit(table, np.r_[RATE, 0.9 * RATE, 0.8 * RATE])
    with pytest.raises(ValueError, match="'run' holds NaN in row 0"):
        model.predict(TREATED.assign(run=np.nan))
