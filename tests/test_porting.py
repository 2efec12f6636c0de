"""DEAP scripts keep their own primitive sets and evaluation functions."""

import math
import operator
import random
import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
import sympy
from conftest import ROOT
from deap import algorithms, base, creator, gp, tools
from numpy.testing import assert_allclose
from test_studies import script
from toolboxes import SPACE, UNSEEN, X, climb, make_toolbox, parse, y
from typer.testing import CliRunner

import deap_gsgp as gs
from deap_gsgp._cli.commands import app

pytestmark = pytest.mark.filterwarnings("ignore:A class named")


def test_the_ported_regression_learns_and_its_fitness_is_that_of_predict():
    example = script("ported_regression")
    best, measured = example["hall"][0], np.array(example["MEASURED"])
    squares = (best.predict(example["POINTS"]) - measured) ** 2
    assert best.fitness.values[0] == pytest.approx(squares.mean())
    assert squares.mean() < measured.var() / 2
    model = gp.compile(best, example["pset"])
    assert model(0.31, 1.7) == pytest.approx(best.predict([[0.31, 1.7]])[0])


def test_the_ported_circuits_are_exact():
    example = script("ported_boolean")
    for name, best in example["champions"].items():
        assert best.predict(example["ROWS"]).tolist() == example[name.upper()]


@pytest.mark.parametrize("name", ["ported_regression", "ported_boolean"])
def test_the_manuals_diff_leads_from_a_plain_deap_script(name, capsys):
    manual = (ROOT / "docs" / "toolbox.md").read_text("utf-8")
    (diff,) = re.findall(r"```diff\n(.*?)```", manual, re.DOTALL)
    source = (ROOT / "examples" / f"{name}.py").read_text("utf-8")
    added, removed = (re.findall(rf"^\{sign}(.*)", diff, re.MULTILINE) for sign in "+-")
    assert len(removed) == 3
    source = re.sub(r"import deap_gsgp as gs|space = gs.*", "", source)
    for new, old in zip(added[-3:], removed, strict=True):
        assert new in source
        source = source.replace(new, old)
    exec(re.sub(r"\d+, (verbose|halloffame)", r"2, \1", source), {})
    assert re.search(r": \d", capsys.readouterr().out)


def guarded_quotient(a, b):
    try:
        return a / b
    except ZeroDivisionError:
        return 1


def test_a_typed_classifier_of_numbers_keeps_its_set():
    pset = gp.PrimitiveSetTyped("MAIN", [float] * 3, bool)
    for function, kinds in {
        operator.and_: (bool, bool, bool),
        operator.not_: (bool, bool),
        operator.lt: (float, float, bool),
        operator.add: (float, float, float),
        guarded_quotient: (float, float, float),
    }.items():
        pset.addPrimitive(function, kinds[:-1], kinds[-1])
    pset.addPrimitive(lambda c, a, b: a if c else b, [bool, float, float], float, "either")
    pset.addEphemeralConstant("level", partial(random.uniform, -2, 2), float)
    pset.addTerminal(True, bool)
    target = (X[:, 0] < X[:, 1]) & (X[:, 2] > -0.5)
    space, toolbox = gs.SemanticSpace(pset, X, target), base.Toolbox()

    def wrong(individual):
        function = gp.compile(individual, pset)
        return (np.mean([function(*row) for row in X.tolist()] != target),)

    toolbox.register("evaluate", wrong)
    toolbox.register("mate", gs.cxGeometric, space=space, max_depth=2)
    toolbox.register("mutate", gs.mutGeometric, space=space)
    toolbox.register("select", tools.selTournament, tournsize=4)
    random.seed(0)
    population = [creator.Formula(gp.genHalfAndHalf(pset, 1, 2)) for _ in range(30)]
    algorithms.eaSimple(population, toolbox, 0.3, 0.6, 10, verbose=False)
    (best,) = tools.selBest(population, 1)
    assert best.fitness.values == pytest.approx(gs.evalLoss(best, space))
    assert best.fitness.values[0] < 0.1
    written = gp.compile(str(best), space.compile_pset)
    assert [bool(written(*row)) for row in UNSEEN.tolist()] == best.predict(UNSEEN).tolist()


def test_compile_takes_any_size():
    random.seed(0)
    toolbox = make_toolbox()
    population, _ = algorithms.eaSimple(toolbox.population(n=4), toolbox, 1, 1, 250, verbose=False)
    best = population[0]
    function = gp.compile(best, SPACE.pset)
    assert best.size > 10**30
    assert [function(*row) for row in X.tolist()] == best.predict(X).tolist()
    assert_allclose(function(*UNSEEN.T), best.predict(UNSEEN))
    assert function(*UNSEEN[0]) == pytest.approx(best.predict(UNSEEN)[0])
    with pytest.raises(ValueError, match="prune"):
        gs.simplify(best)


@pytest.mark.parametrize("variant", [None, "SLIM*ABS"])
def test_the_printed_formula_is_read_back(variant):
    pset = gp.PrimitiveSet("MAIN", 3)
    pset.addPrimitive(math.sin, 1)
    space = gs.SemanticSpace(pset, X, y)
    random.seed(0)
    pair = [gs.mutGeometric(parse(x, pset), space, variant=variant)[0] for x in ("ARG0", "ARG1")]
    individual, _ = gs.cxGeometric(*pair, space)
    tree = gp.PrimitiveTree.from_string(str(individual), space.compile_pset)
    assert_allclose(gs.SemanticTree(tree, pset).predict(UNSEEN), individual.predict(UNSEEN))
    assert_allclose(gp.compile(tree, space.compile_pset)(*UNSEEN[0]), individual.predict(UNSEEN)[0])


def test_columns_are_bound_to_arguments_by_name():
    pset = gs.make_pset(2)
    pset.renameArguments(ARG0="speed", ARG1="load")
    frame = pd.DataFrame({"load": X[:, 0], "speed": X[:, 1]})
    target = frame["speed"] - 2 * frame["load"]
    space = gs.SemanticSpace(pset, frame, target, holdout=(frame, target))
    individual = parse("sub(speed, mul(2.0, load))", pset)
    assert gs.evalRMSE(individual, space) == gs.evalRMSE(individual, space, "holdout") == (0,)
    assert_allclose(individual.predict(frame), target)
    assert gs.simplify(individual).equals(sympy.sympify("speed - 2*load"))


def test_arguments_can_be_renamed_after_the_space_is_made():
    pset = gs.make_pset(3)
    space, individual = gs.SemanticSpace(pset, X, y), parse("mul(ARG0, ARG2)", pset)
    gs.mutGeometric(individual, space, rng=random.Random(0))
    pset.renameArguments(ARG0="mass", ARG2="speed")
    assert str(individual).startswith("add(mul(mass, speed)")
    assert {"mass", "speed"} <= set(map(str, gs.simplify(individual).free_symbols))
    assert_allclose(gp.compile(individual, pset)(*UNSEEN.T), individual.predict(UNSEEN))


def test_a_move_must_improve_the_users_fitness():
    toolbox, stats = (
        make_toolbox(fast=True, ms="optimal"),
        tools.Statistics(lambda x: x.fitness.values),
    )
    toolbox.register("evaluate", lambda each: (gs.evalRMSE(each, SPACE)[0] + 0.004 * len(each),))
    stats.register("fitness", np.min)
    random.seed(0)
    best, log = climb(toolbox, 30, stats=stats)
    assert log.select("fitness") == sorted(log.select("fitness"), reverse=True)
    assert 0 < len(best.steps) < 15


@pytest.mark.parametrize("is_chapter", [False, True])
def test_a_statistic_named_as_a_column_is_refused(is_chapter):
    stats = (
        tools.MultiStatistics(error=tools.Statistics(len)) if is_chapter else tools.Statistics(len)
    )
    stats.register("mean" if is_chapter else "error", np.mean)
    with pytest.raises(ValueError, match="named 'error'"):
        climb(make_toolbox(), stats=stats)


def test_own_functions_are_gates_only_on_truth_values():
    def space_of(inputs):
        pset = gp.PrimitiveSet("MAIN", 3)
        pset.addPrimitive(max, 2)
        pset.addPrimitive(lambda a: a if a > 0 else 0.0, 1, "relu")
        return gs.SemanticSpace(pset, inputs, inputs[:, 0]), pset

    for inputs, kind in ((X, "f"), (X > 0, "b")):
        space, pset = space_of(inputs)
        tree = gs.SemanticTree(gp.PrimitiveTree.from_string("max(relu(ARG1), ARG2)", pset))
        assert tree.predict(inputs).tolist() == inputs[:, 1:].max(axis=1).clip(0).tolist()
        assert gs.mutGeometric(tree, space)[0].semantics.dtype.kind == kind


def test_a_maximised_fitness_is_not_mistaken_for_an_error():
    creator.create("Hits", base.Fitness, weights=(1.0,))
    creator.create("Hitter", gs.SemanticTree, fitness=creator.Hits)
    toolbox = make_toolbox(kind=creator.Hitter)
    with pytest.raises(ValueError, match="maximises"):
        gs.sshc(toolbox.population(n=3), toolbox, 2)
    toolbox.register("evaluate", lambda each: (np.sum(abs(each.predict(X) - y) < 1),))
    with pytest.raises(ValueError, match=r"TargetError\(-F\)"):
        gs.sshc(toolbox.population(n=3), toolbox, 2, stop=gs.TargetError(0))


def test_a_saved_function_of_ones_own_is_not_replaced_by_its_built_in_namesake(tmp_path):
    own = gs.make_pset(1, [(lambda a: np.log(np.maximum(a, 1)), 1, "log")])
    gs.save(gs.SemanticTree(gp.PrimitiveTree.from_string("log(ARG0)", own)), tmp_path / "f.json")
    assert gs.load(tmp_path / "f.json", own).predict([[-5.0]]) == 0
    with pytest.raises(ValueError, match="your own function 'log'"):
        gs.load(tmp_path / "f.json", gs.make_pset(1, ["log"]))


def test_the_command_takes_a_checkpoints_individual(tmp_path):
    toolbox, path = make_toolbox(fast=True), tmp_path / "run.json"
    (best,), _ = gs.sshc(toolbox.population(n=3), toolbox, 2, callback=gs.Checkpoint(path, every=2))
    result = CliRunner().invoke(app, ["export", str(path), "--to", "python"])
    exec(result.stdout, program := {})
    assert program["predict"](X) == pytest.approx(best.predict(X))
