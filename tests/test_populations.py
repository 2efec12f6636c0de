"""`eaSemantic` against DEAP's own loop, and its shares against a count by hand."""

import copy
import random

import numpy as np
import pandas as pd
import pytest
from deap import algorithms, creator, gp, tools
from toolboxes import PSET, SPACE, X, deviation, make_toolbox, rmse, table, y

import deap_gsgp as gs

WATCHED = gs.SemanticSpace(PSET, X[:12], y[:12], holdout=table(30, seed=3))


def evolve(toolbox, ngen=6, seed=0, size=12, cxpb=0.4, mutpb=0.6, **options):
    random.seed(seed)
    return gs.eaSemantic(toolbox.population(n=size), toolbox, cxpb, mutpb, ngen, **options)


def test_without_elitism_it_is_easimple():
    toolbox, stats = make_toolbox(), tools.Statistics(lambda each: each.fitness.values[0])
    stats.register("mean", np.mean)
    halls = [tools.HallOfFame(3), tools.HallOfFame(3)]
    ours, log = evolve(toolbox, stats=stats, halloffame=halls[0], elitism=0)
    random.seed(0)
    first = toolbox.population(n=12)
    theirs, stock = algorithms.eaSimple(first, toolbox, 0.4, 0.6, 6, stats, halls[1], False)
    assert ours == theirs
    assert list(halls[0]) == list(halls[1])
    assert log.select("gen", "nevals", "mean") == stock.select("gen", "nevals", "mean")


def test_the_elite_goes_on_and_the_list_is_the_callers():
    toolbox, seen = make_toolbox(ms=3.0), []
    first = toolbox.population(n=8)

    def watch(brood):
        seen.append(sorted(rmse(each.predict(X)) for each in brood.population))

    last, log = gs.eaSemantic(first, toolbox, 0, 1, 10, callback=watch, elitism=2)
    assert last is first
    assert np.shape(seen) == (10, 8)
    assert (np.diff(seen, axis=0)[:, :2] <= 0).all()
    assert log.select("error")[1:] == pytest.approx([errors[0] for errors in seen])


@pytest.mark.parametrize("alias", ["mutate", "mate"])
def test_the_shares_set_each_child_beside_its_better_parent(alias):
    toolbox, pairs = make_toolbox(), []
    operator = getattr(toolbox, alias)

    def watched(*individuals):
        parent = min((each.predict(X) for each in individuals), key=rmse)
        children = operator(*individuals)
        pairs.extend((child.predict(X), parent) for child in children)
        return children

    toolbox.register(alias, watched)
    rates = {"cxpb": 0.8 * (alias == "mate"), "mutpb": 0.8 * (alias == "mutate")}
    _, log = evolve(toolbox, ngen=1, size=60, **rates)
    improving = [(child, parent) for child, parent in pairs if rmse(child) < rmse(parent)]
    steadier = [deviation(child) < deviation(parent) for child, parent in improving]
    assert 0 < len(improving) < len(pairs) == log[1]["nevals"]
    assert log[1]["tie"] == len(improving) / len(pairs)
    assert log[1]["edv"] == np.mean(steadier)


@pytest.mark.parametrize(
    "rule",
    [
        gs.TIE(0.3),
        gs.EDV(0.4),
        gs.SignalRatio(),
        gs.Patience(2),
        gs.TargetError(0.5),
        gs.ValidationStop(3),
    ],
    ids=repr,
)
def test_every_rule_stops_a_population(rule):
    _, log = evolve(make_toolbox(WATCHED), ngen=300, cxpb=0, mutpb=1, size=20, stop=rule)
    assert log.stop_reason.startswith(type(rule).__name__)
    assert 0 < log[-1]["gen"] < 300


def test_a_generation_with_no_new_child_has_no_shares_and_goes_on():
    _, log = evolve(
        make_toolbox(), ngen=3, cxpb=0, mutpb=0, stop=[gs.TIE(), gs.EDV(), gs.SignalRatio()]
    )
    assert len(log) == 4
    assert np.isnan(log.select("tie", "edv")).all()


def test_lexicase_selection_and_a_users_own_mutation():
    creator.create("Misses", gs.CaseFitness)
    creator.create("ByCase", gs.SemanticTree, fitness=creator.Misses)
    toolbox = make_toolbox(kind=creator.ByCase)
    inflate = toolbox.mutate

    def slim(individual):
        return inflate(individual) if random.random() < 0.7 else gs.mutDeflate(individual, SPACE)

    toolbox.register("evaluate", gs.evalErrors, space=SPACE)
    toolbox.register("select", tools.selAutomaticEpsilonLexicase)
    toolbox.register("mutate", slim)
    population, log = evolve(toolbox, cxpb=0, mutpb=1)
    means = [np.abs(each.predict(X) - y).mean() for each in population]
    assert log[-1]["error"] == pytest.approx(min(means))
    assert log[-1]["error"] < log[0]["error"]


def test_plain_deap_trees_have_tie_but_no_edv():
    creator.create("Plain", gp.PrimitiveTree, fitness=creator.Error)
    toolbox = make_toolbox(kind=creator.Plain)
    toolbox.register("evaluate", lambda tree: (rmse(gs.SemanticTree(tree, PSET).predict(X)),))
    toolbox.register("mate", gp.cxOnePoint)
    toolbox.register("mutate", gp.mutNodeReplacement, pset=PSET)
    assert evolve(toolbox, ngen=50, stop=gs.TIE(0.1))[1].stop_reason.startswith("TIE")
    with pytest.raises(TypeError, match="EDV needs"):
        evolve(toolbox, stop=gs.EDV())


def test_a_resumed_population_equals_an_unbroken_one(tmp_path):
    toolbox, path = make_toolbox(variant="SLIM*SIG1"), tmp_path / "run.json"
    expected, log = evolve(toolbox, ngen=9)
    evolve(toolbox, ngen=5, callback=gs.Checkpoint(path, every=4))
    resumed, whole = evolve(toolbox, ngen=9, seed=7, size=1, resume=gs.load(path))
    assert resumed == expected
    assert pd.DataFrame(whole).equals(pd.DataFrame(log))
    lent = toolbox.population(n=1)
    assert gs.eaSemantic(lent, toolbox, 0.4, 0.6, 9, resume=gs.load(path))[0] is lent
    with pytest.raises(ValueError, match="made by eaSemantic"):
        gs.sshc(toolbox.population(n=1), toolbox, resume=gs.load(path))


@pytest.mark.parametrize("is_population", [False, True])
@pytest.mark.parametrize("is_resumed", [False, True])
def test_restore_best_returns_what_the_run_held_at_the_low(is_population, is_resumed, tmp_path):
    toolbox, held, path = make_toolbox(WATCHED, fast=True), {}, tmp_path / "run.json"

    def keep(now):
        held[now.gen] = copy.deepcopy(now.population if is_population else [now.model])

    def run(ngen, **options):
        random.seed(1)
        first, options["stop"] = toolbox.population(n=10), gs.ValidationStop(6, restore_best=True)
        if is_population:
            return gs.eaSemantic(first, toolbox, 0, 1, ngen, **options)
        return gs.sshc(first, toolbox, ngen, 10, **options)

    result, log = run(500, callback=keep)
    low = int(np.argmin(log.select("holdout_error")))
    if is_resumed:
        run(low + 3, callback=gs.Checkpoint(path, every=1))
        result, log = run(500, resume=gs.load(path))
    assert 0 < low == log[-1]["gen"] - 6
    assert result == held[low]
    assert min(each.fitness.values[0] for each in result) == log[low]["error"]
    assert log.stop_reason.endswith(f"generation {low} was restored")


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"cxpb": 1.5}, ValueError, "cxpb must be from 0 to 1"),
        ({"elitism": 12}, ValueError, "leaves no room"),
        ({"size": 0}, ValueError, "population is empty"),
        ({"stop": gs.ValidationStop()}, ValueError, "holdout"),
    ],
)
def test_a_bad_argument_is_named(options, error, words):
    with pytest.raises(error, match=words):
        evolve(make_toolbox(), **options)


def test_only_the_aliases_in_use_are_needed():
    toolbox = make_toolbox()
    toolbox.unregister("mate")
    assert len(evolve(toolbox, cxpb=0)[1]) == 7
    with pytest.raises(ValueError, match="lacks 'mate'"):
        evolve(toolbox)
