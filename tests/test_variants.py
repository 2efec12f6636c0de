"""SLIM's six variants and a user's own blocks, against their formulas in NumPy."""

import copy
import random
from functools import partial

import numpy as np
import pytest
from deap import gp
from exported import Compiled, assert_same, recalculate, run_python, run_sympy
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from toolboxes import (
    PSET,
    SPACE,
    UNSEEN,
    VARIANTS,
    X,
    climb,
    deviation,
    logistic,
    make_toolbox,
    parse,
    rmse,
    trees,
    written_out,
    y,
)

import deap_gsgp as gs

each_variant = pytest.mark.parametrize("variant", VARIANTS)
TEXTS = ["mul(ARG0, ARG1)", "sub(ARG1, ARG2)"]
R1, R2 = X[:, 0] * X[:, 1], X[:, 1] - X[:, 2]
CHANGES = {
    "SIG2": logistic(R1) - logistic(R2),
    "SIG1": 2 * logistic(R1) - 1,
    "ABS": 1 - 2 / (1 + np.abs(R1)),
}


def mutant(outputs, variant, ms):
    change = ms * CHANGES[variant[5:]]
    return outputs * (1 + change) if "*" in variant else outputs + change


def grown(variant, count=5):
    individual, rng = parse("add(ARG2, 2.0)"), random.Random(1)
    for _ in range(count):
        gs.mutGeometric(individual, SPACE, rng.random, max_depth=2, rng=rng, variant=variant)
    return individual


@each_variant
def test_a_variant_is_its_published_formula(variant):
    (child,) = gs.mutGeometric(parse("ARG2"), SPACE, 0.7, expr=trees(*TEXTS), variant=variant)
    assert_allclose(child.semantics, mutant(X[:, 2], variant, 0.7))
    assert_allclose(written_out(child, X), child.semantics)


@each_variant
def test_a_sample_scores_each_variant_as_numpy_does(variant):
    texts = TEXTS if variant.endswith("SIG2") else TEXTS[:1]
    steps = iter([0.3, -0.3]).__next__
    found = gs.sampleTrees(parse("ARG2"), 2, SPACE, steps, expr=trees(*texts * 2), variant=variant)
    expected = [mutant(X[:, 2], variant, ms) for ms in (0.3, -0.3)]
    assert_allclose(found.errors, list(map(rmse, expected)), rtol=1e-5)
    assert_allclose(found.deviations, list(map(deviation, expected)), rtol=1e-5)


@each_variant
def test_a_variants_optimal_step_is_the_least_squares_one(variant):
    (child,) = gs.mutGeometric(parse("ARG2"), SPACE, "optimal", expr=trees(*TEXTS), variant=variant)
    direction = mutant(X[:, 2], variant, 1.0) - X[:, 2]
    assert child.steps == pytest.approx(direction @ (y - X[:, 2]) / (direction @ direction))


@given(st.integers(0, 2**32), st.lists(st.sampled_from([*VARIANTS, "-", "x"]), max_size=12))
def test_the_memo_equals_a_full_evaluation_after_any_mix(seed, moves):
    random.seed(seed)
    toolbox = make_toolbox()
    individual = toolbox.individual()
    toolbox.evaluate(individual)
    for move in moves:
        if move == "-":
            gs.mutDeflate(individual, SPACE)
        elif move == "x":
            toolbox.mate(individual, toolbox.individual())
        else:
            toolbox.mutate(individual, variant=move)
    assert_array_equal(individual.semantics, individual.predict(X))


@each_variant
def test_deflation_gives_the_model_built_without_one_block(variant):
    def built(steps):
        individual = parse("ARG2")
        for ms in steps:
            gs.mutGeometric(individual, SPACE, ms, expr=trees(*TEXTS), variant=variant)
        return individual

    (child,) = gs.mutDeflate(built([0.1, 0.2, 0.3]), SPACE)
    assert child.steps.tolist() in ([0.1, 0.2], [0.1, 0.3], [0.2, 0.3])
    assert child == built(child.steps)
    assert_array_equal(child.semantics, built(child.steps).semantics)


@each_variant
def test_a_climb_under_each_variant_improves(variant):
    random.seed(0)
    best, log = climb(make_toolbox(fast=True, variant=variant))
    assert log[-1]["error"] == pytest.approx(rmse(written_out(best, X)))
    assert log[-1]["error"] < log[0]["error"]


def test_every_export_and_the_file_hold_every_variant(tmp_path):
    individual = grown(VARIANTS[0], 1)
    for variant in VARIANTS * 2:
        gs.mutGeometric(individual, SPACE, 0.4, max_depth=2, rng=random.Random(2), variant=variant)
    expected, names = written_out(individual, UNSEEN), PSET.arguments
    assert_same(individual.predict(UNSEEN), expected)
    for form in (gs.to_sympy, gs.simplify):
        assert_same(run_sympy(form(individual), names, UNSEEN), expected)
    assert_same(run_python(gs.to_python(individual))["predict"](UNSEEN), expected)
    assert_same(Compiled(gs.to_c(individual), tmp_path).predict(UNSEEN), expected)
    gs.to_excel(individual, tmp_path / "model.xlsx", UNSEEN)
    assert_same(recalculate([tmp_path / "model.xlsx"], tmp_path)[0]["prediction"], expected)
    assert r"\left|" in gs.to_latex(individual)
    gs.save(individual, tmp_path / "model.json")
    loaded = gs.load(tmp_path / "model.json")
    assert loaded == individual
    assert len(gs.mutDeflate(loaded, SPACE)[0].steps) == 12


def test_a_long_product_is_shallow_enough_for_gp_compile():
    individual = parse("ARG2")
    for _ in range(300):
        gs.mutGeometric(individual, SPACE, 0.01, max_depth=1, variant="slim*abs")
    function = gp.compile(individual, SPACE.compile_pset)
    assert_allclose([function(*row) for row in UNSEEN], individual.predict(UNSEEN))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"variant": "SLIM+SIG3"}, "Did you mean"),
        ({"variant": "SLIM*ABS", "bounded": False}, r"does not apply to SLIM\*ABS"),
    ],
)
def test_a_bad_variant_is_named_and_the_individual_kept(options, words):
    individual = grown("SLIM+ABS")
    before = copy.deepcopy(individual)
    with pytest.raises(ValueError, match=words):
        gs.mutGeometric(individual, SPACE, **options)
    assert individual == before


@pytest.mark.parametrize("ms", [0.5, "optimal"])
def test_a_block_is_added_memoised_and_deflated(ms):
    (child,) = gs.mutBlock(parse("ARG2"), SPACE, trees(TEXTS[0]), ms)
    step = R1 @ (y - X[:, 2]) / (R1 @ R1) if ms == "optimal" else ms
    assert_allclose(child.semantics, X[:, 2] + step * R1)
    assert_array_equal(child.semantics, child.predict(X))
    assert gs.mutDeflate(child, SPACE)[0] == parse("ARG2")


def test_a_block_may_use_the_users_function_or_be_a_model():
    pset = gs.make_pset(3, functions=[(np.arctan, 1, "atan")])
    space, individual = gs.SemanticSpace(pset, X, y), parse("ARG2", pset)
    gs.mutBlock(individual, space, partial(gp.PrimitiveTree.from_string, "atan(ARG0)"))
    gs.mutBlock(individual, space, lambda: parse("ARG1", pset), ms=-2)
    assert_allclose(individual.predict(UNSEEN), UNSEEN @ [0, -2, 1] + np.arctan(UNSEEN[:, 0]))


@pytest.mark.parametrize("block", ["ARG0", lambda: "ARG0", lambda: 1.0])
def test_a_block_that_gives_no_tree_is_refused(block):
    with pytest.raises(TypeError, match="block must"):
        gs.mutBlock(parse("ARG2"), SPACE, block)
