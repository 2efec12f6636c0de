"""The pieces of the search for plain formulas, each against NumPy or a full evaluation."""

import numpy as np
import pandas as pd
import pytest
from exported import assert_same, count_length
from hypothesis import given
from hypothesis import strategies as st
from plain_tables import EVERY_KIND, every_kind_of_column, plain_rows, random_formula

import deap_gsgp as gs
from deap_gsgp._core.numpy_evaluator import evaluate_with_numpy
from deap_gsgp._core.round_numbers import roundest
from deap_gsgp._engine.binned import BinnedFactors, project
from deap_gsgp._export.compact import length
from deap_gsgp._model.model import Model
from deap_gsgp._model.sum_of_products import SumOfProducts, Term
from deap_gsgp._search.plain.finishing import rounded, written
from deap_gsgp._search.plain.growing import new_factors
from deap_gsgp._search.plain.length import length_of
from deap_gsgp._search.plain.library import FactorLibrary
from deap_gsgp._search.plain.plain_fit import PlainFit
from deap_gsgp._search.plain.revising import mergers, retests

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture(scope="module", params=["positive", "signed", "two classes", "three classes"])
def stock(request):
    X, y = every_kind_of_column()
    targets = {
        "positive": y,
        "signed": y - y.mean(),
        "two classes": y > np.median(y),
        "three classes": np.digitize(y, np.quantile(y, [0.3, 0.7])),
    }
    return FactorLibrary(plain_rows(X, targets[request.param], "classes" in request.param))


def formula_of(rows, *pairs):
    """From steps, each followed by its factors as (column, kind, constants...)."""
    terms = [
        (Term(0, tuple(sorted(rows.factor((at, ()), *rest) for at, *rest in factors))), step)
        for step, *factors in pairs
    ]
    return SumOfProducts((), (), 1, rows.links[0], True).with_terms(terms)


def test_the_table_offers_every_kind_and_each_is_finite_far_outside_the_rows(stock):
    assert {factor.kind for factor in stock.factors} == EVERY_KIND
    assert np.isfinite([stock.rows.outputs(factor) for factor in stock.factors]).all()


@pytest.mark.parametrize("seed", range(6))
def test_a_fit_computes_its_formula(stock, seed):
    rows, formula = stock.rows, random_formula(stock, seed)
    fit, link = PlainFit.of(formula, rows), rows.linked[formula.link]
    own = link.means(fit.outputs + link.offset)[0] * rows.unit
    assert_same(np.atleast_2d(own), evaluate_with_numpy(fit.formula.scores, rows.rows.columns))


@pytest.mark.parametrize("seed", range(4))
def test_the_views_gradient_is_that_of_the_misfit(stock, seed):
    fit = PlainFit.of(random_formula(stock, seed, smooth=True), stock.rows)
    sizes = 1e-4 / np.sqrt(fit.view.gram.diagonal() + 1e-30)
    places = np.flatnonzero(fit.view.gram.diagonal() > 0)
    assert len(places) > 3
    for place in places:
        nudge = sizes[place] * np.eye(len(sizes))[place]
        ends = [PlainFit(fit.layout, fit.constants + sign * nudge, fit.priors) for sign in (-1, 1)]
        fall = (ends[0].misfit - ends[1].misfit) / 4
        assert fall == pytest.approx(fit.view.gradient[place] * sizes[place], rel=0.02, abs=1e-7)


@pytest.mark.parametrize("seed", range(6))
def test_the_searchs_length_is_what_a_reader_counts(stock, seed):
    rows = stock.rows
    fit = PlainFit.of(random_formula(stock, seed), rows)
    classes = tuple(range(rows.n_scores)) if rows.n_scores > 1 else None
    columns = tuple(each.column for each in rows.summaries.values() if not each.is_field)
    formula = gs.simplify(Model(columns, (total := written(fit)).scores, classes, True, total))
    assert fit.length == length(formula) == count_length(formula)


def test_the_binned_sums_are_those_of_the_rows():
    rng = np.random.default_rng(0)
    bins = rng.integers(0, 5, (2, 70)).astype(np.uint8)
    values = (rng.normal(size=(7, 5)) * (rng.random((7, 5)) < 0.7)).astype(np.float32)
    owners, places = values.nonzero()
    ranges, starts = np.array([[0, 3], [3, 7]]), owners.searchsorted(np.arange(8))
    levers, probes, weights = rng.normal(size=(3, 70)), rng.normal(size=(19, 70)), rng.random(70)
    table = BinnedFactors(bins, ranges, values, starts, places.copy())
    changes = levers[:, None] * np.array([values[k, bins[int(k >= 3)]] for k in range(7)])
    products = changes @ probes.T
    expected = products[..., 0], (products[..., 1:] ** 2).sum(axis=-1), changes**2 @ weights
    np.testing.assert_allclose(project(table, levers, probes, weights), expected, 1e-4, 1e-4)


def test_a_move_saves_about_what_it_promises(stock):
    fit = PlainFit.of(stock.rows.level(stock.rows.links[0]), stock.rows).tuned()
    moves = list(new_factors(fit, stock, 10, 20, np.random.default_rng(0)))
    assert moves
    for move in moves:
        saved = fit.misfit - PlainFit.of(move.formula, stock.rows).tuned(10).misfit
        assert 0.7 * move.saving < saved < 2.5 * move.saving


@pytest.fixture(scope="module")
def labelled():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(0, 100, 600), "kind": rng.choice(list("abcde"), 600)})
    y = 4 * (X["x"] > 30) + 3 * X["kind"].isin(["b", "d"]) + rng.normal(0, 0.5, 600)
    return plain_rows(X, y - 5, False)


def test_a_threshold_moves_to_the_roundest_best_place(labelled):
    start = formula_of(labelled, (-5,), (4, (0, "above", 37.3)), (3, (1, "among", 1.0, 3.0)))
    best = max(retests(PlainFit.of(start, labelled).tuned()), key=lambda move: move.saving)
    assert best.formula.terms[1].factors[0].constants == (30.0,)


def test_labels_with_like_effects_merge(labelled):
    labels = [(3, (1, "among", code)) for code in (1.0, 2.0, 3.0)]
    fit = PlainFit.of(formula_of(labelled, (-5,), (4, (0, "above", 30.0)), *labels), labelled)
    best = max(mergers(fit.tuned()), key=lambda move: move.saving)
    assert best.formula.terms[2].factors[0].constants == (1.0, 3.0)
    assert length_of(best.formula.terms) == length_of(fit.formula.terms) - 1


@pytest.mark.parametrize(("noise", "digits"), [(3.0, 2), (0.001, 4)])
def test_constants_keep_the_digits_that_the_noise_supports(noise, digits):
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    rows = plain_rows(x[:, None], 2.3456789 * x + rng.normal(0, noise, 400), False)
    fit = PlainFit.of(formula_of(rows, (0.1,), (2.0, (0, "itself", 0.0))), rows).tuned()
    step = rounded(fit).formula.coefficients[-1]
    assert digits <= len(str(step).replace(".", "")) <= digits + 2
    assert abs(step - 2.3456789) < 4 * noise / 20
    assert rounded(fit).deviance < fit.deviance + 3


@given(st.floats(-1e9, 1e9), st.floats(0, 1e9))
def test_the_roundest_number_lies_within_its_range(low, width):
    assert low <= roundest(low, low + width) <= low + width


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [(29.7, 30.4, 30), (-3, 8, 0), (0.4, 7, 1), (0.0341, 0.0352, 0.035), (1987, 2011, 2000)],
)
def test_the_roundest_number_has_the_fewest_digits(low, high, expected):
    assert roundest(low, high) == expected
