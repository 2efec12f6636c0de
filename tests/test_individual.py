"""The individual: very long and very large models, other spaces, and users' primitive sets."""

import copy
import math
import operator
import pickle
import random
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from deap import algorithms, creator, gp, tools
from numpy.testing import assert_allclose, assert_array_equal
from toolboxes import (
    PSET,
    SPACE,
    UNSEEN,
    UNSEEN_TARGET,
    X,
    climb,
    make_toolbox,
    parse,
    rmse,
    y,
)

import deap_gsgp as gs
from deap_gsgp._engine import evaluation
from deap_gsgp._gsgp import memos


@pytest.fixture(scope="module")
def chain():
    individual, rng = parse("ARG0"), random.Random(0)
    for _ in range(4999):
        gs.mutGeometric(individual, SPACE, 0.01, max_depth=1, rng=rng)
    return individual


def test_thousands_of_mutations_need_no_recursion(chain, tmp_path):
    gs.save(chain, tmp_path / "chain.json")
    twins = copy.deepcopy(chain), pickle.loads(pickle.dumps(chain))
    for twin in (*twins, gs.load(tmp_path / "chain.json")):
        assert twin == chain
        assert_array_equal(twin.predict(X), chain.semantics)
    assert repr(chain) == f"<Formula of {len(chain):,} nodes>"
    assert chain.height < 20


def test_step_5000_evaluates_only_its_new_trees(chain, monkeypatch):
    sizes, translate = [], memos.for_trees

    def counting(ops, *rest):
        sizes.append(len(ops))
        return translate(ops, *rest)

    gs.evalRMSE(chain, SPACE)
    monkeypatch.setattr(memos, "for_trees", counting)
    monkeypatch.delattr(evaluation, "evaluate")
    (child,) = gs.mutGeometric(copy.deepcopy(chain), SPACE)
    gs.evalRMSE(child, SPACE)
    assert len(child.steps) == 5000
    assert sizes == [len(child) - len(chain) + len(["the parent's memo"])]


def test_200_generations_of_crossover_are_stored_in_linear_space(tmp_path):
    random.seed(0)
    toolbox = make_toolbox()
    population, stored = toolbox.population(n=20), []
    for _ in range(2):
        algorithms.eaSimple(population, toolbox, 1.0, 0.1, 100, verbose=False)
        (best,) = tools.selBest(population, 1)
        stored.append(best.stored_size)
    assert stored[1] < min(3 * stored[0], 200 * 20 * 20)
    assert best.size > len(best) == sys.maxsize
    assert_array_equal(best.predict(X), best.semantics)
    assert np.isfinite(best.predict(UNSEEN)).all()
    for flatten in (str, list, gs.SemanticTree.to_primitive_tree):
        with pytest.raises(ValueError, match=r"about \d\.\de\+\d+ nodes.*1,000,000"):
            flatten(best)
    gs.save(best, tmp_path / "best.json")
    assert_array_equal(gs.load(tmp_path / "best.json").predict(UNSEEN), best.predict(UNSEEN))


def test_another_space_never_gets_the_stale_memo():
    other = gs.SemanticSpace(PSET, UNSEEN, UNSEEN_TARGET)
    same_rows = gs.SemanticSpace(PSET, X, -y)
    (individual,) = gs.mutGeometric(parse("ARG0"), SPACE)
    for space, rows, target in ((other, UNSEEN, UNSEEN_TARGET), (SPACE, X, y), (same_rows, X, -y)):
        expected = rmse(individual.predict(rows), target)
        assert gs.evalRMSE(individual, space) == pytest.approx((expected,))
        assert_array_equal(individual.semantics, individual.predict(rows))


def test_the_space_keeps_its_own_copy_of_the_data():
    rows, target = np.asfortranarray(X), y.copy()
    space = gs.SemanticSpace(PSET, rows, target)
    rows[:], target[:] = 0, 0
    assert gs.evalRMSE(parse("ARG0"), space) == pytest.approx((rmse(X[:, 0]),))


def test_weights_count_as_repeated_rows():
    repeats = np.arange(len(y)) % 4
    weighted = gs.SemanticSpace(PSET, X, y, sample_weight=repeats)
    repeated = gs.SemanticSpace(PSET, X.repeat(repeats, axis=0), y.repeat(repeats))
    first, second = (
        gs.slm(space, 5, "optimal", 20, rng=random.Random(0))[1] for space in (weighted, repeated)
    )
    for column in ("error", "deviation", "edv"):
        assert_allclose(first.select(column), second.select(column))


def branching(a, b):
    return a / b if abs(b) > 0.5 else 0.0


def own_pset(constant):
    pset = gp.PrimitiveSet("MAIN", 3)
    pset.addPrimitive(operator.add, 2)
    pset.addPrimitive(math.sin, 1)
    pset.addPrimitive(math.atan, 1)
    pset.addPrimitive(branching, 2, name="div")
    pset.addEphemeralConstant("number", constant)
    pset.renameArguments(ARG0="width")
    return pset


def climb_from_deaps_trees(space, fast):
    random.seed(0)
    toolbox = make_toolbox(space, fast)
    toolbox.register("individual", lambda: creator.Formula(gp.genHalfAndHalf(space.pset, 1, 3)))
    toolbox.register("population", tools.initRepeat, list, toolbox.individual)
    best, log = climb(toolbox, 10, 10)
    assert log[-1]["error"] < log[0]["error"]
    return best


@pytest.mark.parametrize("fast", [False, True])
def test_a_users_own_set_with_scalar_functions(fast):
    pset = own_pset(partial(random.uniform, -1, 1))
    before = dict(pset.mapping), dict(pset.context)
    space = gs.SemanticSpace(pset, X, y)
    best = climb_from_deaps_trees(space, fast)
    assert {"sin", "atan", "div"} <= {node.name for node in best}
    function = gp.compile(best, space.compile_pset)
    assert_allclose(best.predict(UNSEEN), [function(*row) for row in UNSEEN.tolist()])
    assert (pset.mapping, pset.context) == before


@pytest.mark.filterwarnings("ignore:Ephemeral")
@pytest.mark.parametrize("fast", [False, True])
def test_lambda_constants_and_terminal_functions_evaluate_and_pickle(fast):
    for _ in range(2):
        pset = own_pset(lambda: random.randint(2, 3))
        pset.addTerminal(lambda: 0.25, name="quarter")
        pset.addTerminal(math.pi, name="pi")
        best = climb_from_deaps_trees(gs.SemanticSpace(pset, X, y), fast)
        twin = pickle.loads(pickle.dumps(best))
        assert (twin, twin.fitness) == (best, best.fitness)
        assert_array_equal(twin.predict(X), best.semantics)
        assert_array_equal(parse("add(quarter, pi)", pset).predict(X), 0.25 + math.pi)


def test_a_tree_made_before_its_space_is_read_when_they_meet():
    pset = own_pset(partial(random.uniform, -1, 1))
    individual = creator.Formula(gp.PrimitiveTree.from_string("sin(add(width, 2))", pset))
    with pytest.raises(ValueError, match="does not know its primitive set"):
        individual.predict(X)
    twin = pickle.loads(pickle.dumps(individual))
    expected = (rmse(np.sin(X[:, 0] + 2)),)
    assert gs.evalRMSE(twin, gs.SemanticSpace(pset, X, y)) == pytest.approx(expected)


def test_a_function_outside_its_domain_gives_the_worst_error():
    pset = gs.make_pset(3, [(math.log, 1, "ln")])
    assert gs.evalRMSE(parse("ln(ARG0)", pset), gs.SemanticSpace(pset, X, y)) == (math.inf,)


def test_a_function_that_mixes_rows_or_writes_to_its_argument_is_tamed():
    def largest(a, b):
        return np.max([a, b])

    def doubled(a):
        a *= 2
        return a

    pset = gs.make_pset(3, [largest, doubled])
    individual = parse("largest(doubled(ARG0), ARG0)", pset)
    gs.evalRMSE(individual, gs.SemanticSpace(pset, X, y))
    assert_array_equal(individual.semantics, np.maximum(2 * X[:, 0], X[:, 0]))


def local_constant():
    def draw():
        return random.uniform(2, 3)

    return draw


@pytest.mark.filterwarnings("error:Ephemeral")
@pytest.mark.parametrize(
    "constants",
    [lambda: random.uniform(2, 3), local_constant(), partial(lambda low: low + random.random(), 2)],
    ids=["lambda", "local", "partial"],
)
@pytest.mark.parametrize("generator", [gs.genHalfAndHalf, gp.genHalfAndHalf], ids=["ours", "deap"])
def test_all_that_holds_a_constant_from_a_lambda_pickles(constants, generator):
    random.seed(0)
    pset, hall = gs.make_pset(3, constants=constants), tools.HallOfFame(3)
    toolbox = make_toolbox(gs.SemanticSpace(pset, X, y))
    trees = [gp.PrimitiveTree(generator(pset, 2, 3)) for _ in range(9)]
    (best,), _ = gs.sshc(list(map(creator.Formula, trees)), toolbox, 3, 10, halloffame=hall)
    kept = [best, *hall, *trees]
    assert any(isinstance(getattr(node, "value", None), float) for tree in trees for node in tree)
    assert list(map(str, pickle.loads(pickle.dumps(kept)))) == list(map(str, kept))

    # Another process has neither the function nor DEAP's cache of its class.
    script = (
        "import pickle, sys; pset, trees = pickle.load(sys.stdin.buffer);"
        "assert 2 <= pset.mapping['constant']().value <= 3; print(*trees)"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", script], input=pickle.dumps((pset, trees))
    )
    assert printed.decode().strip() == " ".join(map(str, trees))
