"""`blocks`, `rebuild`, `combine` and `mutLocalSearch`, against NumPy and scikit-learn."""

import copy
import operator
import random

import numpy as np
import pytest
from deap import gp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression, LogisticRegression
from test_studies import script
from toolboxes import PSET, SPACE, UNSEEN, VARIANTS, X, logistic, parse, rmse, table, trees, y

import deap_gsgp as gs
from deap_gsgp._gsgp.space import Space


def grown(seed, count=6, variants=(None,), space=SPACE):
    individual, rng = parse("mul(ARG0, ARG2)"), random.Random(seed)
    for _ in range(count):
        options = {"max_depth": 2, "rng": rng, "variant": rng.choice(variants)}
        gs.mutGeometric(individual, space, rng.random(), **options)
    return individual


def by_hand(blocks, rows):
    outputs = rows[:, 0] * rows[:, 2]
    for step, tree, is_factor in blocks:
        change = step * tree.predict(rows)
        outputs = outputs * (1 + change) if is_factor else outputs + change
    return outputs


@pytest.mark.parametrize("seed", range(3))
def test_the_blocks_make_up_the_individual(seed):
    individual = grown(seed, variants=VARIANTS)
    blocks = individual.blocks
    assert [block.step for block in blocks] == individual.steps.tolist()
    assert_allclose(by_hand(blocks, UNSEEN), individual.predict(UNSEEN))
    for block in blocks:
        assert_array_equal(block.tree.semantics, block.tree.predict(X))
    assert gs.rebuild(individual, blocks, SPACE) == individual
    assert gs.cxGeometric(individual, grown(9), SPACE)[0].blocks == ()


@pytest.mark.parametrize("seed", range(3))
def test_rebuild_takes_fewer_blocks_anothers_and_other_steps(seed):
    own, other = grown(seed, variants=VARIANTS), grown(seed + 9)
    own.fitness.values, before = (1.0,), copy.deepcopy(own)
    blocks = [*own.blocks[::2], other.blocks[1]._replace(step=-2), *other.blocks[4:]]
    child = gs.rebuild(own, blocks, SPACE)
    assert_allclose(child.predict(UNSEEN), by_hand(blocks, UNSEEN))
    assert_array_equal(child.semantics, child.predict(X))
    assert (type(child), child.fitness.valid, own) == (type(own), False, before)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        ("sub", operator.sub),
        (operator.mul, operator.mul),
        (PSET.mapping["add"], operator.add),
        ("max", np.maximum),
    ],
)
def test_combine_applies_a_primitive_to_individuals_and_numbers(function, expected):
    first, second = grown(0), grown(1)
    for operands in ((first, second), (2.5, first), (first, first)):
        child = gs.combine(function, *operands, space=SPACE)
        values = [each if each == 2.5 else each.predict(UNSEEN) for each in operands]
        assert_allclose(child.predict(UNSEEN), expected(*values))
        assert_array_equal(child.semantics, child.predict(X))


def test_parts_are_shared_and_never_evaluated_again(monkeypatch):
    calls = []

    def counted(a):
        calls.append(a)
        return np.arctan(a)

    pset = gs.make_pset(3, [counted])
    space = gs.SemanticSpace(pset, X, y)
    individual = parse("counted(ARG0)", pset)
    gs.evalRMSE(individual, space)
    calls.clear()
    monkeypatch.setattr(Space, "evaluate", None)
    for _ in range(60):
        individual = gs.combine("add", individual, individual, space=space)
    individual = gs.combine(
        counted, gs.combine("mul", individual, 2.0**-60, space=space), space=space
    )
    assert_allclose(individual.semantics, np.arctan(np.arctan(X[:, 0])))
    assert len(calls) == 1
    assert individual.stored_size < 200 < 2**60 < individual.size


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: gs.combine("sigmod", x, space=SPACE), ValueError, "sigmoid"),
        (lambda x: gs.combine("add", x, space=SPACE), TypeError, "add takes 2"),
        (lambda x: gs.combine("add", 1, 2, space=SPACE), TypeError, "at least one"),
        (lambda x: gs.combine(np.arctan, x, space=SPACE), TypeError, "primitive set first"),
        (lambda x: gs.rebuild(x, [x], SPACE), TypeError, "like individual.blocks"),
        (lambda x: gs.rebuild(x, [(np.nan, x)], SPACE), ValueError, "step"),
        (lambda x: operator.setitem(x.steps, 0, 5), TypeError, "rebuild"),
        (lambda x: operator.imul(x.steps, 2), TypeError, "rebuild"),
        (lambda x: setattr(x, "blocks", ()), TypeError, "rebuild"),
    ],
)
def test_a_misuse_is_named(call, error, words):
    with pytest.raises(error, match=words):
        call(grown(0))


@pytest.mark.parametrize("weights", [None, 1 + np.arange(len(X)) % 3])
@pytest.mark.parametrize("seed", range(2))
def test_local_search_is_least_squares(seed, weights):
    space = gs.SemanticSpace(PSET, X, y, weights)
    individual = grown(seed, space=space)

    def design(rows, parent=copy.deepcopy(individual)):  # noqa: B008
        change = logistic(rows[:, 0] * rows[:, 1]) - logistic(rows[:, 2])
        return np.column_stack([parent.predict(rows), change])

    gs.mutLocalSearch(individual, space, expr=trees("mul(ARG0, ARG1)", "ARG2"))
    line = LinearRegression().fit(design(X), y, weights)
    assert_allclose(individual.predict(UNSEEN), line.predict(design(UNSEEN)))
    assert_array_equal(individual.semantics, individual.predict(X))


def test_local_search_lowers_another_loss_to_its_least():
    space, individual = gs.SemanticSpace(PSET, X, y > 0, loss="log_loss"), parse("ARG2")
    gs.mutLocalSearch(individual, space, expr=trees("ARG0", "ARG1"))
    design = np.column_stack([X[:, 2], logistic(X[:, 0]) - logistic(X[:, 1])])
    line = LogisticRegression(C=1e12, tol=1e-10).fit(design, y > 0)
    assert_allclose(individual.semantics, line.decision_function(design), atol=1e-4)


@pytest.mark.parametrize("text", ["3.0", "mul(1e308, mul(1e308, ARG0))"])
def test_local_search_mends_a_flat_or_overflowing_parent(text):
    (child,) = gs.mutLocalSearch(parse(text), SPACE, expr=trees("ARG1", "ARG1"))
    assert_allclose(child.predict(X), y.mean())


def test_local_searches_deflate_and_prune_like_any_mutation():
    individual, rng = parse("ARG0"), random.Random(0)
    for _ in range(30):
        gs.mutLocalSearch(individual, SPACE, max_depth=2, rng=rng)
    blocks, whole = individual.blocks, individual.predict(UNSEEN)
    assert len(blocks) > 20
    assert_allclose(gs.rebuild(individual, blocks, SPACE).predict(UNSEEN), whole, atol=1e-9)
    assert gs.prune(individual, SPACE).size < individual.size / 2
    gs.mutDeflate(individual, SPACE, rng)
    lost = whole - individual.predict(UNSEEN)
    assert any(np.allclose(lost, step * tree.predict(UNSEEN)) for step, tree, _ in blocks)
    assert len(individual.blocks) == len(blocks) - 1


def test_a_wrapped_model_prunes_and_deflates_as_it_would_bare():
    rows, target = table(300)
    space = gs.SemanticSpace(PSET, rows, target)
    bare = grown(0, 40, space=space)
    (wrapped,) = gs.mutBlock(parse("0.0"), space, lambda: bare)
    short, same = gs.prune(bare, space), gs.prune(wrapped, space)
    assert same.size == short.size < bare.size / 3
    assert_allclose(same.predict(UNSEEN), short.predict(UNSEEN), atol=1e-6)
    assert {str(block.tree) for block in bare.blocks} < {str(x.tree) for x in wrapped.blocks}


def test_the_examples_variants_all_learn():
    example = script("new_variants")
    inputs, target = example["X"][400:], example["y"][400:]
    errors = [rmse(best.predict(inputs), target) for best in example["champions"].values()]
    assert len(set(errors)) == 4
    assert max(errors) < 0.7 * target.std()


def test_a_choice_between_numbers_is_not_taken_for_a_mutation():
    chosen = gs.combine("if_then_else", parse("ARG0"), 2.5, parse("ARG1"), space=SPACE)
    rebuilt = gs.rebuild(chosen, chosen.blocks, SPACE)
    assert_array_equal(rebuilt.semantics, np.where(X[:, 0] > 0, 2.5, X[:, 1]))


def test_deflation_undoes_the_growth_of_local_search():
    random.seed(0)
    individual = parse("ARG0")
    for _ in range(30):
        gs.mutDeflate(*gs.mutLocalSearch(individual, SPACE), SPACE)
    assert individual.size == len("a+b*x")
    assert_array_equal(individual.semantics, individual.predict(X))
    assert abs(np.corrcoef(individual.semantics, X[:, 0])[0, 1]) == pytest.approx(1)


@pytest.mark.parametrize("seed", range(3))
def test_prune_gives_no_huge_step_to_a_term_that_hardly_varies(seed):
    rng, x = np.random.default_rng(seed), np.tile([-1.0, 1.0], 40)
    space = gs.SemanticSpace(gs.make_pset(1), x[:, None], 3 * x + rng.normal(size=80))
    texts = "sigmoid(mul(sub(ARG0, 0.01), ARG0))", "sigmoid(add(add(ARG0, ARG0), add(ARG0, 0.0)))"
    read = (gp.PrimitiveTree.from_string(text, space.compile_pset) for text in ("0", *texts))
    trees = [gs.SemanticTree(tree, space.pset) for tree in read]
    short = gs.prune(gs.rebuild(trees[0], [(1.0, tree) for tree in trees[1:]], space), space)
    assert abs(short.predict([[0.0]])[0]) < 1
