"""sshc by both routes, the SLM, checkpoints, and the examples that show them."""

import copy
import operator
import random
import runpy
import subprocess
import sys
import warnings
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from deap import base, creator, gp, tools
from numpy.testing import assert_allclose
from toolboxes import (
    PSET,
    SPACE,
    UNSEEN,
    X,
    climb,
    deviation,
    make_toolbox,
    parse,
    rmse,
    trees,
    written_out,
    y,
)

import deap_gsgp as gs

TESTS = Path(__file__).parent
routes = pytest.mark.parametrize("fast", [False, True])

creator.create("PlainFormula", gp.PrimitiveTree, fitness=creator.Error)
creator.create("Score", base.Fitness, weights=(1.0,))
creator.create("ScoredFormula", gs.SemanticTree, fitness=creator.Score)


@routes
@pytest.mark.parametrize("ms", [0.2, "optimal", random.random], ids=["fixed", "optimal", "random"])
def test_a_climb_logs_its_descent(ms, fast):
    random.seed(0)
    toolbox, hall = make_toolbox(fast=fast, ms=ms), tools.HallOfFame(1)
    population = toolbox.population(n=7)
    founders = copy.deepcopy(population)
    (best,), log = gs.sshc(population, toolbox, 6, 15, halloffame=hall)
    errors, outputs = log.select("error"), written_out(best, X)
    assert log.header == ["gen", "nevals", "error", "deviation", "tie", "edv"]
    assert log.select("gen", "nevals") == ([*range(7)], [7] + [15] * 6)
    assert errors[0] == pytest.approx(min(rmse(written_out(each, X)) for each in founders))
    assert (np.diff(errors) < 0).tolist() == [share > 0 for share in log.select("tie")[1:]]
    assert errors[0] > errors[-1] == best.fitness.values[0] == pytest.approx(rmse(outputs))
    assert log[-1]["deviation"] == pytest.approx(deviation(outputs))
    assert (population, list(hall), type(best)) == (founders, [best], type(founders[0]))


@pytest.mark.parametrize("options", [{"ms": 0.2}, {"ms": "optimal"}, {"bounded": False}], ids=str)
def test_both_routes_take_the_same_path_through_the_same_trees(options):
    def run(fast):
        random.seed(3)
        return climb(make_toolbox(fast=fast, expr=make_toolbox().expr, **options), 5, 12)

    (one, one_log), (other, other_log) = run(False), run(True)
    assert_allclose(one.predict(UNSEEN), other.predict(UNSEEN))
    for column in ("error", "deviation", "tie", "edv"):
        assert_allclose(one_log.select(column), other_log.select(column))


@pytest.mark.parametrize("sampler", [gs.sampleTrees, gs.sampleNeurons])
def test_a_sampler_returns_its_best_and_leaves_the_individual_alone(sampler):
    individual = parse("ARG0")
    found = sampler(individual, 30, SPACE, 0.1, rng=random.Random(0))
    assert individual == parse("ARG0")
    assert found.current_error == pytest.approx(rmse(X[:, 0]))
    assert found.errors.shape == (30,)
    assert found.errors.min() == pytest.approx(rmse(written_out(found.best, X)), rel=1e-12)
    assert sampler(individual, 30, SPACE, 0.0).best is None


def test_a_users_own_fitness_is_what_is_climbed():
    def closeness(individual):
        return (-np.median(np.abs(individual.predict(X) - y)),)

    random.seed(0)
    toolbox = make_toolbox(kind=creator.ScoredFormula)
    toolbox.register("evaluate", closeness)
    best, log = climb(toolbox, 50, stop=gs.EDV())
    errors = log.select("error")
    assert errors == sorted(errors, reverse=True)
    assert errors[0] > errors[-1] == -closeness(best)[0]
    assert log.stop_reason.startswith("EDV")


def test_plain_trees_climb_by_a_stock_mutation():
    random.seed(0)
    toolbox = make_toolbox(kind=creator.PlainFormula)
    toolbox.register("evaluate", lambda tree: (rmse(written_out(tree, X)),))
    toolbox.register("mutate", gp.mutUniform, expr=toolbox.expr, pset=PSET)
    best, log = climb(toolbox, 50, stop=gs.Patience(3))
    assert log[0]["error"] > log[-1]["error"] == rmse(written_out(best, X))
    with pytest.raises(TypeError, match=r"EDV needs.*SemanticTree"):
        climb(toolbox, stop=gs.EDV())


def test_statistics_follow_the_current_model_and_print_once(capsys):
    stats = tools.MultiStatistics(
        size=tools.Statistics(len), shape=tools.Statistics(operator.attrgetter("height"))
    )
    stats.register("most", max)
    best, log = climb(make_toolbox(fast=True), 3, stats=stats, verbose=True)
    assert log.chapters["size"][-1]["most"] == len(best)
    printed = capsys.readouterr().out
    assert (printed.count("nevals"), printed.count("most")) == (1, 2)
    assert [line.split()[0] for line in printed.splitlines()[-4:]] == list("0123")


@pytest.mark.parametrize("ls", [0.1, "optimal"])
def test_the_slm_is_the_network_that_its_weights_describe(ls, capsys):
    (network,), log = gs.slm(SPACE, 6, ls, 30, verbose=True, rng=random.Random(0))
    assert network.weights.shape == (7, 3)
    assert 0.5 < np.abs(network.weights).max() <= 1
    assert_allclose(network.predict(UNSEEN), np.tanh(UNSEEN @ network.weights.T) @ network.steps)
    assert capsys.readouterr().out.splitlines()[1].split()[:2] == ["0", "30"]
    outputs = np.zeros(len(y))
    for weights, step, record in zip(network.weights, network.steps, log, strict=True):
        neuron = np.tanh(X @ weights)
        optimal = neuron @ (y - outputs) / (neuron @ neuron)
        assert step == pytest.approx(optimal if ls == "optimal" else ls)
        outputs += step * neuron
        assert record["error"] == pytest.approx(rmse(outputs))
    assert not hasattr(gs.mutGeometric(network, SPACE)[0], "weights")


def run_python(code, *arguments):
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, cwd=TESTS, capture_output=True, text=True, timeout=300)


DYING_RUN = """
import os, random, sys
import deap_gsgp as gs
from toolboxes import climb, make_toolbox

def die(neighborhood):
    if neighborhood.gen == 5:
        os._exit(9)

random.seed(0)
climb(make_toolbox(fast=True), 9, callback=[die, gs.Checkpoint(sys.argv[1], every=2)])
"""


def test_a_process_that_dies_in_generation_5_resumes_from_generation_4(tmp_path):
    path = tmp_path / "run.json"
    died = run_python(DYING_RUN, path)
    assert died.returncode == 9, died.stderr
    random.seed(0)
    straight, straight_log = climb(make_toolbox(fast=True), 9)
    seen = []
    resumed, log = climb(
        make_toolbox(fast=True), 9, resume=gs.load(path), callback=lambda n: seen.append(n.gen)
    )
    assert seen == [5, 6, 7, 8, 9]
    assert (resumed, resumed.fitness, log[1:]) == (straight, straight.fitness, straight_log[1:])


CLIMBERS = {
    "mutate": lambda rng, ngen, **more: climb(make_toolbox(rng=rng), ngen, 8, **more),
    "neighbors": lambda rng, ngen, **more: climb(make_toolbox(fast=True, rng=rng), ngen, **more),
    "slm": lambda rng, ngen, **more: gs.slm(SPACE, ngen, 0.1, 20, rng=rng, **more),
}


@pytest.mark.parametrize("name", CLIMBERS)
@pytest.mark.parametrize("kind", [random.Random, np.random.default_rng, np.random.RandomState])
def test_a_checkpoint_restores_the_generator(name, kind, tmp_path):
    run, path = CLIMBERS[name], tmp_path / "run.json"
    straight, straight_log = run(kind(0), 6)
    run(kind(0), 3, callback=gs.Checkpoint(path, every=2))
    assert gs.load(path).gen == 2
    resumed, log = run(kind(99), 6, resume=gs.load(path))
    assert (resumed, log[1:]) == (straight, straight_log[1:])


def test_a_finished_run_stays_finished_and_other_data_is_refused(tmp_path):
    path, toolbox, stop = tmp_path / "run.json", make_toolbox(fast=True), gs.TargetError(99)
    best, log = climb(toolbox, stop=stop, callback=gs.Checkpoint(path, every=1))
    again, again_log = climb(toolbox, stop=stop, resume=gs.load(path))
    assert (again, len(again_log), again_log.stop_reason) == (best, 2, log.stop_reason)
    assert climb(toolbox, 4, resume=gs.load(path))[1][-1]["gen"] == 4
    with pytest.raises(ValueError, match="other data"):
        climb(make_toolbox(gs.SemanticSpace(PSET, X, y + 1)), resume=gs.load(path))
    with pytest.raises(ValueError, match="same kinds of rng="):
        climb(make_toolbox(rng=random.Random(0)), resume=gs.load(path))


LIGHT_RUN = """
import sys
import deap_gsgp as gs
from toolboxes import SPACE, X, climb, make_toolbox

climb(make_toolbox(), 2, stop=gs.EDV())[0].predict(X)
climb(make_toolbox(fast=True), 2, stop=gs.TIE())
gs.slm(SPACE, 2)
print(sorted({"numba", "sympy", "pandas", "sklearn", "matplotlib"} & sys.modules.keys()))
"""


def test_a_climb_loads_no_heavy_library():
    finished = run_python(LIGHT_RUN)
    assert finished.stdout.strip() == "['numba']", finished.stderr


@pytest.mark.filterwarnings("ignore:A class named")
@pytest.mark.parametrize(
    ("name", "says"),
    [
        ("toolbox_climb", "TIE:"),
        ("population_gsgp", "TIE:"),
        ("custom_pset_and_stop", "at_noise_level:"),
        ("slm", "EDV:"),
    ],
)
def test_each_example_clearly_beats_the_mean_on_new_rows(name, says, capsys):
    example = runpy.run_path(str(TESTS.parent / "examples" / f"{name}.py"))
    error = rmse(example["best"].predict(example["X_test"]), example["y_test"])
    assert error < 0.9 * rmse(example["y_train"].mean(), example["y_test"])
    printed = capsys.readouterr().out
    assert says in printed
    assert f"{error:.3f}" in printed


def absolute_error(individual):
    return (np.abs(individual.predict(X) - y).mean(),)


def rescored(individual, n):
    """A user's sampler that ranks by their fitness."""
    mutants = [gs.mutGeometric(copy.deepcopy(individual), SPACE, 0.2)[0] for _ in range(n)]
    errors, (error,) = [absolute_error(each)[0] for each in mutants], individual.fitness.values
    best = mutants[np.argmin(errors)] if min(errors) < error else None
    spread = gs.sampleTrees(individual, 1, SPACE).current_deviation
    return gs.Neighborhood(error, spread, errors, np.full(n, spread), best)


OUR_SAMPLERS = {
    "trees": partial(gs.sampleTrees, space=SPACE, ms=0.2),
    "neurons": partial(gs.sampleNeurons, space=SPACE, ls=0.1),
    "terms": partial(gs.sampleTerms, space=SPACE),
    "wrapped": lambda individual, n: gs.sampleTerms(individual, n, SPACE),
}


def path_of_a_climb(evaluate, neighbors, kind=creator.Formula):
    """The log, and the model after each generation."""
    random.seed(0)
    toolbox, models = make_toolbox(kind=kind), []
    toolbox.register("evaluate", evaluate)
    toolbox.register("neighbors", neighbors)
    stats = tools.Statistics()
    stats.register("kept", lambda held: models.extend(copy.deepcopy(held)))
    with warnings.catch_warnings(action="error"):
        return climb(toolbox, 8, stats=stats)[1], models


@pytest.mark.parametrize("sampler", OUR_SAMPLERS)
@pytest.mark.parametrize(
    "evaluate",
    [
        absolute_error,
        lambda each: (gs.evalRMSE(each, SPACE)[0] + 0.01 * len(each),),
        partial(gs.evalRMSE, space=gs.SemanticSpace(PSET, X[:20], y[:20])),
    ],
    ids=["absolute", "parsimony", "other rows"],
)
def test_a_move_is_kept_only_if_the_users_fitness_improves(evaluate, sampler):
    log, models = path_of_a_climb(evaluate, OUR_SAMPLERS[sampler])
    for (before, after), tie in zip(pairwise(models), log.select("tie")[1:], strict=True):
        assert evaluate(after) < evaluate(before) if tie else after == before


def test_a_neighbour_that_costs_too_much_gives_way_to_the_next_best():
    def priced(individual):
        return (gs.evalRMSE(individual, SPACE)[0] + (len(individual) > 9),)

    large, small = ("mul(ARG0, ARG1)", "sub(ARG0, ARG0)"), ("ARG2", "0.0")
    toolbox = make_toolbox(fast=True, ms="optimal", expr=trees(*large, *small))
    toolbox.register("evaluate", priced)
    free = gs.sampleTrees(parse("0.0"), 2, SPACE, "optimal", expr=trees(*large, *small))
    (best,), log = gs.sshc([parse("0.0")], toolbox, 1, 2)
    assert (len(free.best), free.tie) == (13, 1)
    assert (len(best), log[1]["tie"]) == (9, 0.5)


@pytest.mark.parametrize("sampler", OUR_SAMPLERS)
@pytest.mark.parametrize(
    ("evaluate", "kind"),
    [
        (partial(gs.evalRMSE, space=SPACE), creator.Formula),
        (lambda each: gs.evalRMSE(each, SPACE), creator.Formula),
        (lambda each: (rmse(each.predict(X)),), creator.Formula),
        (lambda each: (-gs.evalRMSE(each, SPACE)[0],), creator.ScoredFormula),
    ],
    ids=["ours", "wrapped", "rewritten", "maximised"],
)
def test_the_rmse_in_any_spelling_leaves_the_sampler_its_choice(evaluate, kind, sampler):
    usual = path_of_a_climb(partial(gs.evalRMSE, space=SPACE), OUR_SAMPLERS[sampler])[1]
    assert path_of_a_climb(evaluate, OUR_SAMPLERS[sampler], kind)[1] == usual
    assert usual[-1] != usual[0]


def test_a_sampler_of_the_users_decides_for_itself():
    errors = list(map(absolute_error, path_of_a_climb(absolute_error, rescored)[1]))
    assert errors == sorted(errors, reverse=True) != errors[::-1]
