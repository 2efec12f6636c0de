"""Each operator's defining property, and the memo against a full evaluation."""

import copy
import random
from functools import partial

import numpy as np
import pytest
from deap import base, gp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import kstest
from toolboxes import (
    PSET,
    SPACE,
    UNSEEN,
    UNSEEN_TARGET,
    X,
    climb,
    logistic,
    make_toolbox,
    parse,
    rmse,
    trees,
    written_out,
    y,
)

import deap_gsgp as gs

seeds = st.integers(0, 2**32)
steps = st.floats(-100, 100)
FAR = np.vstack([X, UNSEEN, 1000 * UNSEEN])


def random_individual(seed):
    random.seed(seed)
    return make_toolbox().individual()


def assert_moved_at_most(child, parent, step):
    before, after = parent.predict(FAR), child.predict(FAR)
    assert np.all(np.abs(after - before) <= abs(step) + 2 * np.spacing(np.abs(before) + abs(step)))


@given(seeds, steps)
def test_a_bounded_mutation_moves_no_output_by_more_than_its_step(seed, ms):
    parent = random_individual(seed)
    (child,) = gs.mutGeometric(copy.deepcopy(parent), SPACE, ms)
    assert child != parent
    assert_moved_at_most(child, parent, ms)


@given(seeds, steps)
def test_a_neuron_moves_no_output_by_more_than_its_step(seed, ls):
    (parent,), _ = gs.slm(SPACE, 0, ls, 5, rng=random.Random(seed))
    (child,), _ = gs.slm(SPACE, 1, ls, 5, rng=random.Random(seed))
    assert_moved_at_most(parent, parse("0.0"), ls)
    assert_moved_at_most(child, parent, ls)


@pytest.mark.parametrize(("bounded", "squash", "added"), [(True, logistic, 6), (False, abs, 4)])
def test_mutation_is_the_papers_formula(bounded, squash, added):
    individual = parse("ARG2")
    expr = trees("mul(ARG0, ARG0)", "mul(ARG1, ARG1)")
    (child,) = gs.mutGeometric(individual, SPACE, 0.7, bounded, expr)
    assert child is individual
    assert_allclose(child.semantics, X[:, 2] + 0.7 * (squash(X[:, 0] ** 2) - squash(X[:, 1] ** 2)))
    assert len(child) == len(list(child)) == 1 + added + 3 + 3


@pytest.mark.parametrize("first", ["ARG2", "mul(ARG0, ARG1)", "sub(ARG0, ARG2)"])
@pytest.mark.parametrize("bounded", [True, False])
def test_the_optimal_step_is_the_least_squares_solution(first, bounded):
    squash = logistic if bounded else np.positive
    change = squash(written_out(parse(first), X)) - squash(X[:, 1])
    (child,) = gs.mutGeometric(parse("ARG0"), SPACE, "optimal", bounded, trees(first, "ARG1"))
    assert_allclose(child.steps, np.linalg.pinv(change[:, None]) @ (y - X[:, 0]))


@given(seeds)
def test_an_optimal_step_leaves_the_residual_orthogonal_to_the_change(seed):
    parent = random_individual(seed)
    (before,) = gs.evalRMSE(parent, SPACE)
    (child,) = gs.mutGeometric(copy.deepcopy(parent), SPACE, "optimal")
    change = child.semantics - parent.semantics
    assert abs(change @ (y - child.semantics)) <= 1e-9 * len(y) * before**2
    assert gs.evalRMSE(child, SPACE)[0] <= before * (1 + 1e-12)


@pytest.mark.parametrize("pair", [("ARG1", "ARG1"), ("add(ARG1, 30.0)", "add(ARG2, 30.0)")])
def test_a_zero_or_saturated_change_gets_no_step(pair):
    (child,) = gs.mutGeometric(parse("ARG0"), SPACE, "optimal", expr=trees(*pair))
    assert child.steps.tolist() == [0.0]
    assert_array_equal(child.semantics, X[:, 0])


def test_a_callable_step_is_drawn_for_each_mutation():
    individual, ms = parse("ARG0"), iter([0.5, -2.0]).__next__
    for _ in range(2):
        gs.mutGeometric(individual, SPACE, ms)
    assert individual.steps.tolist() == [0.5, -2.0]


@given(seeds)
def test_crossover_gives_mirror_images_between_the_parents(seed):
    parents = random_individual(seed), random_individual(seed + 1)
    before = np.array([parent.predict(FAR) for parent in parents])
    children = gs.cxGeometric(*parents, SPACE)
    after = np.array([child.predict(FAR) for child in children])
    rounding = 1e-14 * np.abs(before).max(axis=0)
    assert np.all(after >= before.min(axis=0) - rounding)
    assert np.all(after <= before.max(axis=0) + rounding)
    assert np.all(np.abs(after.sum(axis=0) - before.sum(axis=0)) <= rounding)


def test_crossover_is_the_papers_formula():
    first, second = gs.cxGeometric(parse("ARG0"), parse("ARG1"), SPACE, trees("ARG2"))
    mask = logistic(X[:, 2])
    assert_allclose(first.semantics, mask * X[:, 0] + (1 - mask) * X[:, 1])
    assert_allclose(second.semantics, mask * X[:, 1] + (1 - mask) * X[:, 0])


def test_an_even_mask_gives_both_children_the_mean():
    first, second = gs.cxGeometric(parse("0.0"), parse("1.0"), SPACE, trees("0.0"))
    for child in (first, second):
        assert set(child.semantics) == set(child.predict(UNSEEN)) == {0.5}


@given(seeds, st.integers(1, 6))
def test_deflate_equals_the_model_rebuilt_without_one_term(seed, n_terms):
    def build(terms):
        individual = random_individual(seed)
        for term in terms:
            gs.mutGeometric(individual, SPACE, ms=term, rng=random.Random(seed + term))
        gs.evalRMSE(individual, SPACE)
        return individual

    (deflated,) = gs.mutDeflate(build(range(1, n_terms + 1)), SPACE)
    rebuilt = build(map(int, deflated.steps))
    assert len(deflated.steps) == n_terms - 1
    assert deflated == rebuilt
    assert_array_equal(deflated.semantics, rebuilt.semantics)


def test_deflate_can_remove_any_term_but_never_the_base():
    individual = parse("ARG0")
    assert gs.mutDeflate(individual, SPACE) == (parse("ARG0"),)
    for ms in (1, 2, 3):
        gs.mutGeometric(individual, SPACE, ms)
    rng = random.Random(0)
    left = {tuple(gs.mutDeflate(copy.deepcopy(individual), SPACE, rng)[0].steps) for _ in range(30)}
    assert left == {(1, 2), (1, 3), (2, 3)}


def cube(a):
    return a * a * a


SPACES = [
    SPACE,
    gs.SemanticSpace(PSET, X, y, holdout=(UNSEEN, UNSEEN_TARGET)),
    gs.SemanticSpace(gs.make_pset(3, ["sin", "exp", "log", "sqrt", "aq"], True), X, y),
    gs.SemanticSpace(gs.make_pset(3, [cube]), X, y),
]
OPERATIONS = {
    "bounded": lambda a, b, space: gs.mutGeometric(a, space, 0.3)[0],
    "unbounded": lambda a, b, space: gs.mutGeometric(a, space, 0.01, bounded=False)[0],
    "optimal": lambda a, b, space: gs.mutGeometric(a, space, "optimal")[0],
    "crossover": lambda a, b, space: gs.cxGeometric(a, b, space)[0],
    "deflate": lambda a, b, space: gs.mutDeflate(a, space)[0],
    "trees": lambda a, b, space: gs.sampleTrees(a, 8, space, 0.1).best or a,
    "neurons": lambda a, b, space: gs.sampleNeurons(a, 8, space, "optimal", True).best or a,
}
histories = st.lists(st.sampled_from(list(OPERATIONS)), min_size=4, max_size=10)


def evolve(seed, history, space):
    random.seed(seed)
    first, second = make_toolbox(space).population(n=2)
    for name in history:
        first, second = second, OPERATIONS[name](first, second, space)
    return first, second


@pytest.mark.parametrize("space", SPACES, ids=["plain", "holdout", "functions", "own function"])
@given(seed=seeds, history=histories)
def test_the_memo_equals_a_full_evaluation_bit_for_bit(space, seed, history):
    for individual in evolve(seed, history, space):
        assert_array_equal(individual.semantics, individual.predict(X))


@pytest.mark.parametrize("space", SPACES[:3], ids=["plain", "holdout", "functions"])
@pytest.mark.parametrize("seed", range(3))
def test_unlike_children_that_wait_together_each_get_their_own_outputs(space, seed):
    random.seed(seed)
    population = make_toolbox(space).population(n=12)
    variations = [OPERATIONS[name] for name in ("bounded", "unbounded", "crossover", "deflate")]
    variations += [lambda a, b, space: gs.mutGeometric(a, space, 0.2, variant="SLIM*ABS")[0]]
    for _ in range(60):
        parents = map(copy.deepcopy, random.sample(population, 2))
        population.append(random.choice(variations)(*parents, space))
    for individual in population[::-1]:
        assert gs.evalRMSE(individual, space)[0] == pytest.approx(rmse(individual.predict(X), y))
        assert_array_equal(individual.semantics, individual.predict(X))


def test_deep_mutants_that_wait_together_do_not_pass_a_samples_limit(monkeypatch):
    monkeypatch.setattr("deap_gsgp._engine.growth._MAX_SAMPLE_NODES", 50_000)
    mutants = [random_individual(seed) for seed in range(10)]
    for each in mutants:
        gs.mutGeometric(each, SPACE, max_depth=12, leaf_probability=0)
    for each in mutants:
        assert_array_equal(each.semantics, each.predict(X))


def test_outputs_that_were_read_outlive_their_individual():
    kept = []
    for seed in range(20):
        (mutant,) = gs.mutGeometric(random_individual(seed), SPACE)
        gs.evalRMSE(*gs.mutGeometric(copy.deepcopy(mutant), SPACE), SPACE)
        kept.append((mutant.semantics, mutant.predict(X)))
    assert_array_equal(*zip(*kept, strict=True))


def test_a_neurons_weights_are_uniform_and_independent():
    random.seed(0)
    space = gs.SemanticSpace(gs.make_pset(2000), np.zeros((4, 2000)), np.arange(4.0))
    first, second = (gs.slm(space, ngen=0, sample_size=1)[0][0].weights[0] for _ in range(2))
    assert kstest(np.append(first, second), "uniform", (-1, 2)).pvalue > 0.01
    assert np.abs(np.corrcoef([first[1:], first[:-1], second[1:]]) - np.eye(3)).max() < 0.08


@given(seeds, histories)
def test_the_printed_formula_equals_predict_and_has_the_stated_shape(seed, history):
    individual = evolve(seed, history, SPACE)[0]
    expected, tree = written_out(individual, UNSEEN), individual.to_primitive_tree()
    assert_allclose(individual.predict(UNSEEN), expected, atol=1e-9 * np.abs(expected).max())
    assert (individual.size, individual.height) == (len(tree), tree.height)
    assert str(individual) == str(tree)


def test_errors_are_those_of_numpy():
    individual = parse("mul(ARG0, ARG1)")
    outputs = X[:, 0] * X[:, 1]
    assert gs.evalRMSE(individual, SPACE) == pytest.approx((rmse(outputs),))
    assert gs.evalErrors(individual, SPACE) == tuple(np.abs(outputs - y))
    with pytest.raises(ValueError, match="read-only"):
        individual.semantics[0] = 0


def alias(function, **keywords):
    toolbox = base.Toolbox()
    toolbox.register("expr", function, **keywords)
    return toolbox.expr


FULL_OF_DEPTH_2 = {
    "bound alias": alias(gp.genFull, pset=PSET, min_=2, max_=2),
    "unbound alias": alias(gp.genFull, min_=2, max_=2),
    "our generator": alias(gs.genHalfAndHalf, min_=2, max_=2, leaf_probability=0),
    "positional partial": partial(gp.genFull, PSET, 2, 2),
    "keyword partial": partial(gp.genGrow, min_=2, max_=2),
    "as for mutUniform": lambda pset, type_: gp.genFull(pset, 2, 2, type_),
}


@pytest.mark.parametrize(
    "options",
    [{"expr": expr} for expr in FULL_OF_DEPTH_2.values()]
    + [{"max_depth": 2, "leaf_probability": 0}],
    ids=[*FULL_OF_DEPTH_2, "depth options"],
)
def test_the_random_trees_can_be_chosen(options):
    random.seed(0)
    assert len(gs.mutGeometric(parse("ARG0"), SPACE, **options)[0]) == 1 + 6 + 7 + 7
    assert len(gs.sampleTrees(parse("ARG0"), 20, SPACE, 0.1, **options).best) == 1 + 6 + 7 + 7
    assert len(gs.cxGeometric(parse("ARG0"), parse("ARG1"), SPACE, **options)[1]) == 7 + 2 * 8


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize("kind", [random.Random, np.random.default_rng, np.random.RandomState])
def test_rng_alone_decides_the_run(kind, fast):
    space = SPACES[2]

    def run(seed, global_seed):
        random.seed(global_seed)
        state = random.getstate()
        toolbox = make_toolbox(space, fast, rng=kind(seed))
        best, _ = climb(toolbox, 3, 10)
        toolbox.mate(best, toolbox.individual())
        assert random.getstate() == state
        return best

    assert run(1, global_seed=0) == run(1, global_seed=5) != run(2, global_seed=0)


@pytest.mark.parametrize("fast", [False, True])
def test_random_seed_decides_the_run_by_default(fast):
    def run(seed):
        random.seed(seed)
        return climb(make_toolbox(fast=fast), 3, 10)[0]

    assert run(1) == run(1) != run(2)
