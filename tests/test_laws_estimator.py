"""Exact laws and `start`, as a user of SemanticRegressor meets them."""

import json

import numpy as np
import pandas as pd
import pytest
import sympy
from sklearn.base import clone

import deap_gsgp as gs

x0, x1, x2 = sympy.symbols("x0:3")


def uniform(low, high, rows=300, inputs=3, seed=0):
    return np.random.default_rng(seed).uniform(low, high, (rows, inputs))


def values(formula, X):
    return sympy.lambdify(sympy.symbols(f"x0:{X.shape[1]}"), formula)(*X.T)


def noisy(y, share=0.01):
    return y + share * y.std() * np.random.default_rng(1).normal(size=len(y))


def fitted(X, y, **settings):
    return gs.SemanticRegressor(random_state=0, **settings).fit(X, y)


def assert_same_terms(found, wanted, tolerance):
    found, wanted = (sympy.expand(each).as_coefficients_dict() for each in (found, wanted))
    assert found.keys() == wanted.keys()
    for term, coefficient in wanted.items():
        assert float(found[term]) == pytest.approx(float(coefficient), rel=tolerance)


@pytest.mark.parametrize(
    ("law", "X"),
    [
        (3.266 * x0 + 5.426, uniform(-10, 10, 100, 1)),
        (3 * x0**2 - 2 * x0 + 1, np.linspace(0, 10, 60)[:, None]),
        (x0 * x1 + 0.1 * x2, uniform(-1, 1)),
        (x0 * x1 + 0.1 * x2, uniform(1, 5)),
        (x0 * x1 / x2**2, uniform(1, 5)),
        (6.674e-11 * x0 * x1 / x2**2, uniform(1, 5) * [1e24, 1e22, 1e8]),
        (2e-19 * x1 / sympy.Symbol("x37"), uniform(1, 5, inputs=60)),
    ],
)
def test_a_law_comes_back_in_raw_units_with_nothing_added(law, X):
    model = fitted(X, values(law, X))
    assert_same_terms(model.sympy(), law, 1e-6)
    assert model.stop_reason_.startswith("exact law")
    assert model.n_iter_ == 0
    assert model.predict(100 * X) == pytest.approx(values(law, 100 * X), rel=1e-9)


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize(
    "law",
    [
        x0 * x1 / (x0 + x1),
        sympy.sqrt(x0**2 + 3 * x1),
        x0 * (1 - sympy.exp(-0.4 * x1)),
        x0 * sympy.log(x1 / x2),
        x0 * sympy.sin(2 * x1),
    ],
)
def test_each_kind_of_law_holds_outside_the_training_range(law, noise):
    X, beyond = uniform(1, 5, inputs=4), uniform(5, 8, inputs=4)
    model = fitted(X, noisy(values(law, X), noise))
    wanted = values(law, beyond)
    assert np.abs(model.predict(beyond) - wanted).mean() < (0.02 if noise else 1e-8) * wanted.std()
    assert model.sympy().free_symbols == law.free_symbols


@pytest.mark.parametrize("distance", [0.8, 1.5])
def test_a_constant_snaps_only_within_its_standard_error(distance):
    X = uniform(1, 5)
    shape = X[:, 0] * X[:, 1] ** 2
    misses = noisy(shape / 2) - shape / 2
    misses -= shape * (misses @ shape) / (shape @ shape)
    error = misses.std(ddof=1) / np.linalg.norm(shape)
    model = fitted(X, (0.5 + distance * error) * shape + misses)
    found = float(model.sympy() / (x0 * x1**2))
    assert (found == 0.5) == (distance < 1)
    assert abs(found - 0.5 - distance * error) < error


def test_an_exact_constant_is_kept_however_near_a_simple_one():
    X = uniform(1, 5)
    near_half = fitted(X, 0.50001 * X[:, 0] * X[:, 1] ** 2.0001)
    assert near_half.predict(X) == pytest.approx(0.50001 * X[:, 0] * X[:, 1] ** 2.0001, rel=1e-9)


def test_a_law_uses_only_the_allowed_functions():
    X = uniform(1, 5)
    model = fitted(X, X[:, 0] * np.exp(-X[:, 1]) / X[:, 2], functions=["div"], max_iter=5)
    assert any(formula.atoms(sympy.Pow) for formula in model.front_["formula"])
    for formula in model.front_["formula"]:
        assert not formula.atoms(sympy.Function)
        assert all(power.exp.is_Integer for power in formula.atoms(sympy.Pow))


def test_an_exact_law_yields_to_max_complexity():
    X = uniform(1, 5)
    model = fitted(X, X[:, 0] * X[:, 1] + 0.1 * X[:, 2], max_complexity=4, max_iter=5)
    assert len(list(sympy.preorder_traversal(model.sympy()))) <= 4
    assert not model.stop_reason_.startswith("exact law")


def test_a_law_that_fails_on_rows_outside_its_sample_is_not_exact():
    X = uniform(1, 5, 30_000, 2)
    y = X[:, 0] * X[:, 1]
    y[12_345] += 50
    assert not fitted(X, y, max_iter=1).stop_reason_.startswith("exact law")


def test_a_law_is_found_among_categories_and_gaps():
    X = uniform(1, 5)
    frame = pd.DataFrame({"site": ["a", "b", "c"] * 100, "flow rate": X[:, 0], "N": X[:, 1]})
    frame["gappy"] = np.where(X[:, 2] > 4, np.nan, X[:, 2])
    found = fitted(frame, 7 * X[:, 0] / X[:, 1]).sympy()
    assert found == 7 * sympy.Symbol("flow rate") / sympy.Symbol("N")


def test_start_is_refitted_and_keeps_its_form():
    X = uniform(0, 4, inputs=2)
    y = noisy(2.5 * X[:, 0] * np.exp(-0.7 * X[:, 1]))
    found = fitted(X, y, start=1.0 * x0 * sympy.exp(-1.0 * x1)).sympy()
    scale, rate = (sympy.Wild(name, exclude=[x0, x1]) for name in "ab")
    match = found.match(scale * x0 * sympy.exp(rate * x1))
    assert float(match[scale]) == pytest.approx(2.5, rel=0.02)
    assert float(match[rate]) == pytest.approx(-0.7, rel=0.02)


def test_start_reaches_a_form_that_the_search_lacks():
    X = uniform(1, 3)
    law = 2.2 * sympy.tanh(0.6 * x0 - 0.45 * x1) * x2**1.3 + 0.8 * x1**x0
    start = sympy.tanh(x0 - x1) * x2**1.0 + x1**x0
    model = fitted(X, values(law, X), start=start)
    assert model.predict(X + 2) == pytest.approx(values(law, X + 2), rel=1e-6)


def test_the_climbs_go_on_from_start():
    X = uniform(0, 6)
    signal = 3 * np.sin(9.1 * X[:, 0] * X[:, 1]) + np.abs(X[:, 2] - 3)
    model = fitted(X, noisy(signal, 0.2), start=sympy.sin(9.09 * x0 * x1), max_iter=10)
    errors = [np.std(stage - signal) / signal.std() for stage in model.staged_predict(X)]
    assert errors[0] < 0.8
    assert errors[-1] < 0.15


def test_start_survives_clone_and_a_model_file(tmp_path):
    X = uniform(1, 4, inputs=2)
    y = noisy(2.5 * X[:, 0] * np.exp(-0.7 * X[:, 1]), 0.3)
    rate = sympy.Symbol("x1", positive=True)
    start = 1.25 * x0 * sympy.exp(-rate / 3) + sympy.pi * sympy.sqrt(x0)
    straight = fitted(X, y, start=start, max_iter=4, stop=None)
    assert clone(straight).start == start
    gs.save(fitted(X, y, start=start, max_iter=2, stop=None), tmp_path / "model.json")
    loaded = gs.load(tmp_path / "model.json")
    assert loaded.start == start
    loaded.set_params(warm_start=True, max_iter=4).fit(X, y)
    assert np.array_equal(loaded.predict(X), straight.predict(X))


@pytest.mark.parametrize("token", [["sympify", 1], ["Pow", 1], ["Rational", 1, 0], "x0"])
def test_a_damaged_start_in_a_file_is_refused(tmp_path, token):
    X, path = uniform(1, 4), tmp_path / "model.json"
    gs.save(fitted(X, np.exp(X[:, 0]), start=sympy.exp(x0)), path)
    text = json.dumps(json.loads(path.read_text()))
    assert text.count('["exp", 1]') == 1
    path.write_text(text.replace('["exp", 1]', json.dumps(token)))
    with pytest.raises(ValueError, match=r"formula|arguments"):
        gs.load(path)


@pytest.mark.parametrize(
    ("start", "error", "words"),
    [
        ("x0 * x1", TypeError, "sympy expression"),
        (x0 * sympy.Symbol("X1"), ValueError, "Did you mean 'x1'"),
        (sympy.erf(x0), ValueError, "uses erf"),
        (sympy.I * x0, ValueError, "not real"),
        (sympy.log(x0 - 3), ValueError, "undefined"),
        (sympy.Add(*(x0**power for power in range(300))), ValueError, "limit of 500"),
    ],
)
def test_a_bad_start_names_its_fault(start, error, words):
    X = uniform(1, 5)
    with pytest.raises(error, match=words):
        fitted(X, X[:, 0], start=start)
