"""DEAP's own algorithms and tools, unchanged, on SemanticTree individuals."""

import copy
import math
import multiprocessing
import operator
import random

import numpy as np
import pytest
from deap import algorithms, base, creator, gp, tools
from numpy.testing import assert_allclose
from toolboxes import (
    PSET,
    SPACE,
    UNSEEN,
    X,
    climb,
    make_toolbox,
    parse,
    rmse,
    trees,
    written_out,
    y,
)

import deap_gsgp as gs

creator.create("ErrorAndSize", base.Fitness, weights=(-1.0, -1.0))
creator.create("SizedFormula", gs.SemanticTree, fitness=creator.ErrorAndSize)
creator.create("RowErrors", base.Fitness, weights=(-1.0,) * len(y))
creator.create("RowwiseFormula", gs.SemanticTree, fitness=creator.RowErrors)


@pytest.fixture
def toolbox():
    random.seed(0)
    return make_toolbox()


def evaluated(individual):
    individual.fitness.values = gs.evalRMSE(individual, SPACE)
    return individual


def statistics(key):
    stats = tools.Statistics(key)
    stats.register("min", np.min)
    return stats


def test_ea_simple_with_tournaments_statistics_and_a_hall_of_fame(toolbox):
    hall = tools.HallOfFame(3)
    stats = statistics(operator.attrgetter("fitness.values"))
    population, log = algorithms.eaSimple(
        toolbox.population(n=20), toolbox, 0.3, 0.7, 8, stats, hall, verbose=False
    )
    assert hall[0].fitness.values[0] == min(log.select("min")) < log[0]["min"]
    for individual in [*population, *hall]:
        assert individual.fitness.values[0] == pytest.approx(rmse(written_out(individual, X)))


def test_ea_mu_plus_lambda_with_multistatistics(toolbox):
    toolbox.register("select", tools.selBest)
    stats = tools.MultiStatistics(
        error=statistics(operator.attrgetter("fitness.values")), size=statistics(len)
    )
    population, log = algorithms.eaMuPlusLambda(
        toolbox.population(n=10), toolbox, 10, 20, 0.3, 0.6, 6, stats, verbose=False
    )
    errors = log.chapters["error"].select("min")
    assert errors == sorted(errors, reverse=True)
    assert errors[0] > errors[-1] == pytest.approx(rmse(written_out(population[0], X)))
    assert log.chapters["size"][-1]["min"] == min(len(list(each)) for each in population)


def test_nsga2_keeps_a_front_of_error_against_size():
    random.seed(0)
    toolbox, front = make_toolbox(kind=creator.SizedFormula, ms="optimal"), tools.ParetoFront()
    toolbox.register("evaluate", lambda each: (*gs.evalRMSE(each, SPACE), len(each)))
    toolbox.register("select", tools.selNSGA2)
    population = toolbox.population(n=12)
    algorithms.eaMuPlusLambda(population, toolbox, 12, 24, 0.2, 0.7, 5, None, front, False)
    points = sorted({(len(each), rmse(each.predict(X))) for each in front})
    assert len(points) >= 3
    assert np.all(np.diff([error for _, error in points]) <= 0)


@pytest.mark.filterwarnings("ignore:base.Fitness orders")
@pytest.mark.parametrize("select", [tools.selLexicase, tools.selAutomaticEpsilonLexicase])
def test_lexicase_selection(select):
    random.seed(0)
    toolbox = make_toolbox(kind=creator.RowwiseFormula)
    toolbox.register("evaluate", gs.evalErrors, space=SPACE)
    toolbox.register("select", select)
    first = toolbox.population(n=12)
    before = np.median([rmse(each.predict(X)) for each in first])
    last, _ = algorithms.eaSimple(first, toolbox, 0.5, 0.5, 6, verbose=False)
    assert np.median([rmse(each.predict(X)) for each in last]) < before
    for individual in last:
        assert individual.fitness.values == tuple(np.abs(individual.predict(X) - y))
    last, log = gs.eaSemantic(last, toolbox, 0.5, 0.5, 3)
    assert log[-1]["error"] == pytest.approx(min(rmse(each.predict(X)) for each in last))


@pytest.mark.parametrize("order", [1, -1])
def test_an_individual_that_outputs_nan_always_loses(order):
    huge = "mul(1e308, 1e308)"
    broken, good = evaluated(parse(f"sub({huge}, {huge})")), parse("ARG0")
    good.fitness.values = (0.1,)
    assert np.isnan(broken.semantics).all()
    assert set(gs.evalErrors(broken, SPACE)) == {math.inf}
    pair, hall = [broken, good][::order], tools.HallOfFame(1)
    hall.update(pair)
    random.seed(0)
    assert list(hall) == tools.selBest(pair, 1) == tools.selTournament(pair, 1, 30) == [good]
    assert gs.sshc(pair, make_toolbox(), 0)[0] == [good]


@pytest.mark.parametrize("archive", [lambda: tools.HallOfFame(5), tools.ParetoFront])
def test_an_individual_and_its_clone_make_one_entry_that_later_changes_spare(toolbox, archive):
    individual, kept = evaluated(*toolbox.mutate(toolbox.individual())), archive()
    kept.update([individual, toolbox.clone(individual)])
    outputs = individual.predict(X)
    toolbox.mutate(individual)
    assert len(kept) == 1
    assert (kept[0] == individual) is False
    assert kept[0].semantics.tolist() == outputs.tolist()


def test_history_records_the_parents(toolbox):
    history, pair = tools.History(), toolbox.population(n=2)
    toolbox.decorate("mate", history.decorator)
    toolbox.decorate("mutate", history.decorator)
    history.update(pair)
    founders = copy.deepcopy(pair)
    (child,) = toolbox.mutate(toolbox.mate(*pair)[0])
    assert history.getGenealogy(child) == {5: (3,), 3: (1, 2), 1: (), 2: ()}
    assert [history.genealogy_history[index] for index in (1, 2, 5)] == [*founders, child]


@pytest.mark.parametrize(("key", "limit"), [(len, 80), (operator.attrgetter("height"), 8)])
def test_static_limit(toolbox, key, limit):
    for operation in ("mate", "mutate"):
        toolbox.decorate(operation, gp.staticLimit(key, limit))
    # Not eaSimple: staticLimit can return one parent twice, and varAnd then edits both at once.
    population, _ = algorithms.eaMuPlusLambda(
        toolbox.population(n=10), toolbox, 10, 20, 0.4, 0.6, 10, verbose=False
    )
    population.append(climb(toolbox, 10, 5)[0])
    assert limit / 2 < max(key(each.to_primitive_tree()) for each in population) <= limit


def test_compile_takes_a_model_of_hundreds_of_mutations(toolbox):
    individual, _ = toolbox.mate(*toolbox.population(n=2))
    for _ in range(250):
        toolbox.mutate(individual, ms=np.float64(0.1), max_depth=1)
    function = gp.compile(individual, PSET)
    assert_allclose(function(*UNSEEN.T), individual.predict(UNSEEN), atol=1e-12)
    assert function(*UNSEEN[0].tolist()) == pytest.approx(individual.predict(UNSEEN)[0])


def test_compile_pset_serves_a_network_and_leaves_the_set_alone():
    (network,), _ = gs.slm(SPACE, 3, 0.1, 10, rng=random.Random(0))
    assert_allclose(gp.compile(network, SPACE.compile_pset)(*UNSEEN.T), network.predict(UNSEEN))
    assert "tanh" not in PSET.context


def test_graph_lists_the_written_out_tree():
    def expr():
        return [PSET.mapping["ARG1"]]

    nodes, edges, labels = gp.graph(*gs.mutGeometric(parse("ARG0"), SPACE, 0.5, expr=expr))
    assert [labels[node] for node in nodes] == [
        *("add", "ARG0", "mul", 0.5, "sub", "sigmoid", "ARG1", "sigmoid", "ARG1")
    ]
    assert edges == [(0, 1), (0, 2), (2, 3), (2, 4), (4, 5), (5, 6), (4, 7), (7, 8)]


STOCK = {
    "mutUniform": lambda each: gp.mutUniform(each, lambda **_: gp.genFull(PSET, 1, 1), PSET),
    "mutNodeReplacement": lambda each: gp.mutNodeReplacement(each, PSET),
    "mutInsert": lambda each: gp.mutInsert(each, PSET),
    "mutShrink": gp.mutShrink,
    "cxOnePoint": lambda each: gp.cxOnePoint(each, copy.deepcopy(each)),
}


@pytest.mark.parametrize("name", STOCK)
@pytest.mark.parametrize("seed", range(4))
def test_a_stock_operator_does_what_it_would_to_the_written_out_tree(name, seed):
    individual = parse("add(mul(ARG0, ARG1), div(ARG2, sub(ARG1, ARG0)))")
    gs.mutBlock(individual, SPACE, trees("mul(ARG2, ARG2)"), 0.5)
    tree, before = individual.to_primitive_tree(), copy.deepcopy(evaluated(individual))
    for each in (tree, individual):
        random.seed(seed)
        STOCK[name](each)
    assert str(individual) == str(tree)
    assert gs.evalRMSE(individual, SPACE) == pytest.approx((rmse(written_out(tree, X)),))
    assert_allclose(before.semantics, written_out(before, X))


def test_mut_ephemeral_draws_a_constant_again():
    pset = gs.make_pset(3, constants=(5, 6))
    individual = parse("mul(ARG0, 2.0)", pset)
    gp.mutEphemeral(individual, "one")
    assert 5 <= individual.predict([[1, 0, 0]])[0] <= 6


def test_a_spawn_pool_gives_the_serial_result():
    def run(mapper):
        random.seed(0)
        toolbox = make_toolbox()
        toolbox.register("map", mapper)
        population, _ = algorithms.eaSimple(
            toolbox.population(n=6), toolbox, 0.5, 0.5, 3, verbose=False
        )
        best, log = climb(toolbox, 3, 6)
        return population, [each.fitness.values for each in population], best, log[1:]

    with multiprocessing.get_context("spawn").Pool(2) as pool:
        assert run(pool.map) == run(map)
