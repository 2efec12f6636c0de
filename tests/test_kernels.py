"""The compiled evaluator, the fused scoring and tree growth, against plain NumPy and theory."""

import random
from collections import Counter

import numpy as np
import pytest
from deap import gp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import chdtrc
from toolboxes import PSET, SPACE, X, deviation, parse, rmse, table, y

import deap_gsgp as gs
from deap_gsgp._core import primitives as ops
from deap_gsgp._core.graph import apply, constant, variable
from deap_gsgp._core.numpy_evaluator import evaluate_with_numpy
from deap_gsgp._engine.evaluation import evaluate
from deap_gsgp._engine.growth import Shape
from deap_gsgp._engine.neurons import Neurons
from deap_gsgp._engine.samples import Trees
from deap_gsgp._engine.threads import RANGE_ROWS
from deap_gsgp._gsgp.operators import random_terms
from deap_gsgp._gsgp.variants import BARE_TREE, form_of

seeds = st.integers(0, 2**32)
ROW_COUNTS = [2, 7, 9, 17, 255, 257, 1031, 2 * RANGE_ROWS + 3]
SIZES = [0.0, 5e-324, 1e-12, 1e-5, np.nextafter(1e-5, 1), 0.5, 1, np.pi, 19, 45, 700, 800, 3e6]
EDGES = np.array([np.nan, *(sign * size for size in [*SIZES, 1e300, np.inf] for sign in (1, -1))])


def nodes_of(sample):
    return [sample.node(index) for index in range(len(sample))]


def terms(space, seed, count=12):
    return random_terms(count, space, form_of(None), None, 4, 0.5, random.Random(seed))


def neurons(seed, count=7, bias=True):
    weights = np.random.default_rng(seed).uniform(-1, 1, (count, 4))
    weights[:, -1] *= bias
    return Neurons(weights, bias)


@pytest.mark.parametrize("op", ops.PRIMITIVES, ids=lambda op: ops.PRIMITIVES[op].name)
def test_each_primitive_equals_numpy(op):
    rng = np.random.default_rng(0)
    ordinary = rng.normal(size=(2, 2001)) * 10 ** rng.uniform(-3, 3, (2, 2001))
    columns = np.hstack([np.reshape(np.meshgrid(EDGES, EDGES), (2, -1)), ordinary])
    columns = np.vstack([columns, columns[1, ::-1]])
    primitive = ops.PRIMITIVES[op]
    with np.errstate(all="ignore"):
        expected = primitive.numpy(*columns[: primitive.arity])
    node = apply(op, *map(variable, range(primitive.arity)))
    assert_allclose(evaluate([node], columns)[0], expected, rtol=2e-15, atol=1e-300)


def test_protection_gives_way_at_the_threshold():
    denominators = [0, 1e-12, 1e-5, -1e-5, 2e-5, 1]
    rows = np.array([[3, each, 0] for each in denominators])
    assert parse("div(ARG0, ARG1)").predict(rows).tolist() == [1, 1, 1, 1, 3 / 2e-5, 3]


@given(seeds, st.integers(1, 300))
def test_random_trees_of_exact_functions_equal_numpy_bit_for_bit(seed, n_rows):
    pset = gs.make_pset(3, ["neg", "abs", "square", "sqrt", "aq", "min", "max"], (-2, 2))
    language = gs.SemanticSpace(pset, X, y).language
    sample = language.grow(10, BARE_TREE, Shape(1, 6, 0.2, 0.5), random.Random(seed))
    columns = table(n_rows, seed)[0].T.copy()
    columns[0, ::5], columns[1, ::7], columns[2, ::11] = np.nan, np.inf, 0
    expected = evaluate_with_numpy(nodes_of(sample), columns)
    assert_array_equal(sample.outputs(columns), expected)
    assert_array_equal(evaluate(nodes_of(sample), columns), expected)


@pytest.mark.parametrize("n_rows", [1, *ROW_COUNTS])
def test_outputs_do_not_depend_on_the_layout_the_threads_or_the_other_rows(n_rows):
    columns, nodes = table(n_rows)[0].T, nodes_of(terms(SPACE, n_rows))
    outputs = evaluate(nodes, columns.copy())
    assert_allclose(outputs, evaluate_with_numpy(nodes, columns), rtol=0, atol=1e-15)
    assert_array_equal(evaluate(nodes, columns, n_jobs=2), outputs)
    assert_array_equal(evaluate(nodes, columns[:, ::-3]), outputs[:, ::-3])


@given(seeds, st.integers(1, 9), st.booleans())
def test_neurons_equal_a_matrix_product(seed, count, bias):
    sample = neurons(seed, count, bias)
    expected = np.tanh(sample.weights[:, :-1] @ X.T + sample.weights[:, -1:])
    assert_allclose(sample.outputs(X.T), expected, atol=1e-14)
    assert_allclose(evaluate(nodes_of(sample), X.T), expected, atol=1e-14)


@pytest.mark.parametrize("n_rows", ROW_COUNTS)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", ["trees", "neurons", "own function"])
def test_scores_and_steps_equal_numpy_on_repeated_rows(kind, weighted, n_rows):
    inputs, target = table(n_rows, seed=n_rows)
    repeats = np.random.default_rng(0).integers(1, 4 if weighted else 2, n_rows)
    pset = gs.make_pset(3, [np.arctan]) if kind == "own function" else PSET
    space = gs.SemanticSpace(pset, inputs, target, repeats if weighted else None)
    sample = neurons(n_rows) if kind == "neurons" else terms(space, n_rows, 7)
    memo = space.memoize(inputs[:, 0].copy())
    steps = np.linspace(-0.5, 1, len(sample))

    changes = evaluate_with_numpy(nodes_of(sample), inputs.T).repeat(repeats, axis=1)
    current, target = inputs[:, 0].repeat(repeats), target.repeat(repeats)
    moved = current + steps[:, None] * changes
    expected = [[measure(each, target) for each in moved] for measure in (rmse, deviation)]
    assert_allclose(
        [memo.error, memo.deviation], [rmse(current, target), deviation(current, target)]
    )
    # The kernels sum squares, so it is the squares whose rounding is bounded.
    for roughly, tolerance in ((False, 1e-11), (True, 1e-4)):
        scores = space.score(sample, memo, steps, roughly)
        assert_allclose(np.square(scores), np.square(expected), rtol=0, atol=tolerance)

    best = [np.linalg.lstsq(change[:, None], target - current)[0][0] for change in changes]
    assert_allclose(space.optimal_steps(sample, memo, 0.0), best, rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("roughly", [False, True])
def test_scores_do_not_depend_on_the_threads(roughly):
    inputs, target = table(2 * RANGE_ROWS + 3)
    scores = []
    for n_jobs in (1, 2):
        space = gs.SemanticSpace(PSET, inputs, target, n_jobs=n_jobs)
        memo = space.memoize(inputs[:, 0].copy())
        scores.append(space.score(terms(space, 0), memo, np.full(12, 0.1), roughly))
    assert_array_equal(*scores)


def test_float32_tells_which_neighbours_improve_even_with_a_tiny_step():
    sample, memo = neurons(0, count=50), SPACE.memoize(X[:, 0].copy())
    improving = [rmse(X[:, 0] + 1e-9 * h) < rmse(X[:, 0]) for h in sample.outputs(X.T)]
    errors, _ = SPACE.score(sample, memo, np.full(50, 1e-9), roughly=True)
    assert 10 < sum(improving) < 40
    assert (errors < memo.error).tolist() == improving


@pytest.mark.parametrize(("offset", "scale"), [(1.7e9, 1), (0, 1e50), (1, 1e-9)])
def test_data_that_float32_would_blur_is_scored_in_float64(offset, scale):
    inputs = offset + scale * X
    space = gs.SemanticSpace(PSET, inputs, y)
    sample = Trees.of([apply(ops.SUB, variable(0), variable(1))], 3)
    errors, _ = space.score(sample, space.memoize(0 * y), np.array([1 / scale]), roughly=True)
    assert_allclose(errors, rmse((inputs[:, 0] - inputs[:, 1]) / scale), rtol=1e-10)


@pytest.mark.parametrize("roughly", [False, True])
def test_only_a_neighbour_that_is_not_finite_in_float64_gets_the_worst_score(roughly):
    huge = apply(ops.MUL, 1e60, variable(0))
    members = [constant(np.nan), constant(np.inf), apply(ops.DIV, huge, 1e60), constant(0.0)]
    memo = SPACE.memoize(X[:, 1].copy())
    errors, deviations = SPACE.score(Trees.of(members, 3), memo, np.ones(4), roughly)
    assert_allclose(errors[:3], [np.inf, np.inf, rmse(X[:, 0] + X[:, 1])])
    assert (errors[3], deviations[3]) == (memo.error, memo.deviation)


def assert_distributed(observed, chances):
    """Pearson's chi-square test."""
    counts = Counter(observed)
    assert counts.keys() <= chances.keys()
    expected = {key: chance * counts.total() for key, chance in chances.items()}
    statistic = sum((counts[key] - count) ** 2 / count for key, count in expected.items())
    assert chdtrc(len(chances) - 1, statistic) > 0.001


def grown_heights(limit, leaf=0.5):
    """A tree is at most h high if its root is a leaf, or both subtrees are at most h - 1 high."""
    at_most = [leaf]
    for _ in range(limit - 1):
        at_most.append(leaf + (1 - leaf) * at_most[-1] ** 2)
    return np.diff([0, *at_most, 1])


@pytest.mark.parametrize(("n_inputs", "leaf"), [(2, 0.5), (60, 0.5), (3, 0.35)])
def test_grown_trees_follow_their_distribution_whatever_the_number_of_inputs(n_inputs, leaf):
    space = gs.SemanticSpace(gs.make_pset(n_inputs), *table(5, n_inputs=n_inputs))
    grown = space.language.grow(1500, BARE_TREE, Shape(6, 6, leaf), random.Random(0))
    spell = space.language.vocabulary.deap_nodes
    trees = [gp.PrimitiveTree(spell(node.tokens())) for node in nodes_of(grown)]
    nodes = [node for tree in trees for node in tree]
    assert_distributed([tree.height for tree in trees], dict(enumerate(grown_heights(6, leaf))))
    functions = dict.fromkeys(["add", "sub", "mul", "div"], 1 / 4)
    assert_distributed([node.name for node in nodes if node.arity], functions)
    # The default set has no constants, so any other leaf fails here.
    inputs = dict.fromkeys(space.pset.arguments, 1 / n_inputs)
    assert_distributed([node.value for node in nodes if not node.arity], inputs)


def test_first_trees_are_ramped_half_and_half():
    rng, chances = random.Random(0), np.zeros(7)
    for limit in range(1, 7):
        chances[limit] += 1 / 12
        chances[: limit + 1] += grown_heights(limit) / 12
    trees = [gp.PrimitiveTree(gs.genHalfAndHalf(PSET, 1, 6, rng=rng)) for _ in range(1500)]
    assert_distributed([tree.height for tree in trees], dict(enumerate(chances)))


def test_constants_are_one_more_terminal_and_uniform_in_their_range():
    pset, rng = gs.make_pset(3, constants=(2, 6)), random.Random(0)
    nodes = [n for _ in range(100) for n in gs.genHalfAndHalf(pset, 4, 4, None, 0, rng)]
    leaves = [node.value for node in nodes if not node.arity]
    numbers = [leaf for leaf in leaves if isinstance(leaf, float)]
    assert_distributed([isinstance(leaf, float) for leaf in leaves], {True: 1 / 4, False: 3 / 4})
    assert_distributed(map(int, numbers), dict.fromkeys(range(2, 6), 1 / 4))
