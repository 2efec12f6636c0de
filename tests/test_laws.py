"""The parts of the search for laws, each against NumPy, SciPy or sympy."""

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import curve_fit

from deap_gsgp._core.graph import variable
from deap_gsgp._data.rows import Rows
from deap_gsgp._engine.evaluation import evaluate
from deap_gsgp._search.functions import read_functions
from deap_gsgp._search.laws.agenda import Agenda
from deap_gsgp._search.laws.effort import Effort
from deap_gsgp._search.laws.finding import LawSearch
from deap_gsgp._search.laws.law_fit import fit_law
from deap_gsgp._search.laws.law_rows import LawRows
from deap_gsgp._search.laws.poles import is_defined_between_rows
from deap_gsgp._search.laws.pool import Pool
from deap_gsgp._search.laws.reading import read_start
from deap_gsgp._search.laws.snapping import without_dust
from deap_gsgp._search.laws.tidying import tidy
from deap_gsgp._search.laws.trees import to_formula

EVERYTHING = read_functions(None)
SYMBOLS = a, b, c = sympy.symbols("a b c")
PLACES = {"a": 0, "b": 1, "c": 2}


def table(columns, target, weights=None):
    ones = np.ones(len(target))
    return Rows(columns, target, ones if weights is None else weights, ones)


def law_rows(*given):
    return LawRows(table(*given), None)


def find_laws(rows, seed=0, **settings):
    return [formula.scores[0] for formula, _ in LawSearch(EVERYTHING, **settings).find(rows, seed)]


def read(expr):
    return read_start(expr, PLACES)[0]


def node_of(expression, inputs):
    return to_formula(expression, [*map(variable, inputs)]).scores[0]


leaves = st.sampled_from([a, b, c, 0.7 * a, 1.5 * b, sympy.Float(2.5)])
positive_formulas = st.recursive(
    leaves,
    lambda part: st.one_of(
        st.builds(sympy.Add, part, part),
        st.builds(sympy.Mul, part, part),
        st.builds(sympy.Pow, part, st.sampled_from([-2, -1, sympy.S.Half, 1.3, 2, 3])),
        st.builds(lambda x: sympy.exp(-x / (1 + x)), part),
        st.builds(lambda x: sympy.log(1 + x), part),
        st.builds(sympy.atan, part),
        st.builds(lambda x, y: sympy.Min(x, y, evaluate=False), part, part),
        st.builds(lambda x: 2 - sympy.sin(1 / (1 + x)), part),
    ),
    max_leaves=7,
)


@settings(max_examples=80, deadline=None, derandomize=True)
@given(positive_formulas)
def test_reading_and_tidying_keep_a_formulas_values(expr):
    columns = np.random.default_rng(0).uniform(0.5, 2, (3, 20))
    given, inputs = read_start(expr, PLACES)
    nodes = [node_of(given, inputs), node_of(tidy(given), inputs)]
    for outputs in evaluate(nodes, columns):
        np.testing.assert_allclose(outputs, sympy.lambdify(SYMBOLS, expr)(*columns), rtol=1e-9)


def test_tidying_puts_no_pole_into_a_polynomial():
    formula = tidy(read(a + a**2 + a**3 + a**4))
    assert evaluate([node_of(formula, [0])], np.zeros((1, 1)))[0] == 0


def test_refitting_reaches_scipys_weighted_optimum_at_any_magnitude():
    rng = np.random.default_rng(0)
    x, weights = rng.uniform(1, 5, (2, 200)), rng.uniform(0.2, 3, 200)

    def model(x, scale, power, rate):
        return scale * x[0] ** power * np.exp(-rate * x[1])

    y = model(x, 2.5, 1.7, 0.6) + rng.normal(0, 0.05, 200)
    best = model(x, *curve_fit(model, x, y, [1, 1, 1], sigma=weights**-0.5)[0])
    columns = x * [[1e-19], [1e8]]
    start = read(a**1.0 * sympy.exp(-1e-8 * b))
    fit = fit_law(tidy(start), law_rows(columns, y * 1e30, weights), 0, steps=200)
    refit = node_of(fit.formula, [0, 1])
    np.testing.assert_allclose(evaluate([refit], columns)[0] / 1e30, best, rtol=2e-3)


@pytest.mark.parametrize(
    ("expr", "defined"),
    [
        (1 / (a - 0.5), True),
        (1 / (a - 2.5), False),
        (1 / (a**2 - 5 * a + 6.25), False),
        (1 / (a**2 - 5 * a + 7), True),
        (sympy.sqrt(a**2 - 5 * a + 6.2), False),
        (sympy.log(a**2 - 5 * a + 6.25), False),
        (1 / sympy.sqrt(1 - a**2 / b**2), True),
    ],
)
def test_the_guard_sees_trouble_in_a_gap_between_rows(expr, defined):
    first = np.concatenate([np.linspace(1, 2, 30), np.linspace(3, 4, 30)])
    # The second input exceeds the first on every row, though their ranges overlap.
    rows = law_rows(np.array([first, 1.2 * first]), first)
    with np.errstate(all="ignore"):
        assert is_defined_between_rows(read(expr), rows) == defined


def test_noisy_data_get_a_pole_only_if_they_rise_to_it_from_both_sides():
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.uniform(1, 2.3, 60), rng.uniform(2.7, 4, 60)])[None]
    y, gap = 1 / (x[0] - 2.5), np.array([[2.4, 2.49, 2.51, 2.6]])
    for noise, tolerance in ((0, 1e-6), (0.02, 0.1)):
        law = find_laws(table(x, y + rng.normal(0, noise, 120)))[0]
        np.testing.assert_allclose(evaluate([law], gap)[0], 1 / (gap[0] - 2.5), rtol=tolerance)
    doublet = read((a - 2.501) / (a - 2.5))
    assert not is_defined_between_rows(doublet, law_rows(x, rng.normal(1, 0.1, 120)))


@pytest.mark.parametrize(("n_inputs", "most"), [(1, 200_000), (5, 80_000), (8, 80_000)])
def test_the_search_gives_up_early_on_a_noisy_table(n_inputs, most):
    rng = np.random.default_rng(n_inputs)
    columns = rng.uniform(1, 5, (n_inputs, 300))
    rows = law_rows(columns, np.sin(columns[0]) + rng.normal(0, 0.5, 300))
    with np.errstate(all="ignore"):
        pool, effort = Pool(rows, EVERYTHING), Effort(rows, is_whole=True)
        Agenda(pool, bool).search((), lambda _, work: effort.is_spent(pool.best, work))
    assert 0 < rows.work < most


def test_weights_act_as_repeated_rows_in_any_order():
    rng = np.random.default_rng(0)
    columns, counts = rng.uniform(1, 5, (3, 80)), rng.integers(1, 4, 80)
    y = 1.37 * columns[0] / columns[1] + rng.normal(0, 0.02, 80)
    copies = rng.permutation(np.repeat(np.arange(80), counts))
    weighted = find_laws(table(columns, y, counts.astype(float)), 3)
    assert weighted
    assert weighted == find_laws(table(columns[:, copies], y[copies]), 3)


@pytest.mark.parametrize("power", [3e-17, -2e-12, 1 + 1e-15])
def test_a_power_that_is_simple_but_for_rounding_becomes_simple(power):
    columns, simple = np.random.default_rng(0).uniform(1, 5, (2, 100)), round(power)
    target = columns[0] * columns[1] / (columns[1] / columns[0] ** simple + columns[0])
    rows = law_rows(columns, target)
    formula = tidy(read(a * b / (b / a**power + a)))
    with np.errstate(all="ignore"):
        dusty = fit_law(formula, rows, 0, steps=0)
        clean = without_dust(dusty, rows)
    assert any(slot.address.factor is not None for slot in dusty.free)
    assert clean.exact and all(slot.address.factor is None for slot in clean.free)


def test_a_few_random_rows_make_no_law():
    rng = np.random.default_rng(0)
    for n_rows in (2, 6, 9, 14):
        sample = table(rng.uniform(1, 5, (6, n_rows)), rng.normal(size=n_rows))
        assert find_laws(sample) == []


AWKWARD = {
    "huge": lambda x: x * 1e300,
    "tiny": lambda x: x * 1e-300,
    "far apart": lambda x: x * 1e120 if x.ndim == 1 else x * [[1e120], [1e-120]],
    "negative": lambda x: -x,
    "mostly zero": lambda x: np.where(x > 4.5, x, 0.0),
    "two values": lambda x: 1.0 * (x > 3),
    "timestamp": lambda x: 1.7e9 + x,
    "one outlier": lambda x: np.where(x == x.max(), 1e12, x),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_values_give_finite_formulas_or_none(kind):
    plain = np.random.default_rng(0).uniform(1, 5, (2, 40))
    odd, y = AWKWARD[kind](plain), plain[0] * plain[1]
    cases = [(odd, y), (plain, AWKWARD[kind](y / 5)), (odd, odd[0])]
    cases.append((np.array([odd[0], plain[1]]), odd[0] * plain[1]))
    samples = [table(x, t) for x, t in cases]
    found = [(law, each.columns) for each in samples for law in find_laws(each, is_hurried=True)]
    assert found and all(np.isfinite(evaluate([law], x)).all() for law, x in found)
