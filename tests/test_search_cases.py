"""Tables and requests at the edges of the default search."""

import numpy as np
import pandas as pd
import pytest
import sympy
from sklearn.datasets import load_iris, make_friedman1

import deap_gsgp as gs


def complexity(formula):
    return len(list(sympy.preorder_traversal(formula)))


def test_a_target_that_a_few_categories_determine_is_learned():
    plans, prices = pd.DataFrame({"plan": ["basic", "plus", "pro"] * 100}), [5, 10, 30] * 100
    assert gs.SemanticRegressor(random_state=0).fit(plans, prices).score(plans, prices) > 0.9999
    X = np.random.default_rng(0).integers(0, 2, (400, 2))
    y = X[:, 0] ^ X[:, 1]
    assert gs.SemanticClassifier(random_state=0).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("seed", [0, 5, 6])
def test_a_start_keeps_its_form_under_relative_noise(seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(1, 5, (200, 2))
    y = 2.5 * X[:, 0] * np.exp(-0.7 * X[:, 1]) * (1 + 0.01 * rng.normal(size=200))
    x0, x1 = sympy.symbols("x0 x1")
    start = 1.0 * x0 * sympy.exp(-1.0 * x1)
    formula = gs.SemanticRegressor(start=start, random_state=0).fit(X, y).sympy()
    assert complexity(formula) == complexity(start)
    assert sorted(map(float, formula.atoms(sympy.Float))) == pytest.approx([-0.7, 2.5], rel=0.02)


def test_a_small_multiclass_formula_beats_the_constant():
    X, y = load_iris(return_X_y=True)
    assert gs.SemanticClassifier(max_complexity=20, random_state=0).fit(X, y).score(X, y) > 0.6


def test_ctrl_c_keeps_to_the_size_limit():
    def interrupt(neighborhood):
        if neighborhood.gen == 8:
            raise KeyboardInterrupt

    X, y = make_friedman1(150, noise=2.0, random_state=0)
    model = gs.SemanticRegressor(max_complexity=10, random_state=0)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y, callback=interrupt)
    assert 1 < complexity(model.sympy()) <= 10


def test_a_warm_start_refuses_other_functions():
    X, y = make_friedman1(80, noise=2.0, random_state=0)
    model = gs.SemanticRegressor(max_iter=3, warm_start=True, random_state=0).fit(X, y)
    before = model.predict(X)
    with pytest.raises(ValueError, match="same functions"):
        model.set_params(functions=[]).fit(X, y)
    np.testing.assert_array_equal(model.predict(X), before)


@pytest.mark.parametrize("seed", range(12))
def test_an_exact_law_keeps_no_terms_of_rounding_size(seed):
    X = np.random.default_rng(seed).uniform(1, 5, (100, 2))
    model = gs.SemanticRegressor(random_state=0).fit(X, X.prod(axis=1) / X.sum(axis=1))
    assert model.predict([[1, 1e5]]) == pytest.approx(1e5 / (1 + 1e5), rel=1e-9)
    assert not model.sympy().atoms(sympy.Float)
