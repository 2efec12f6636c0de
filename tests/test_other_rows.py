"""`rows=` for the holdout and for batches, and `CaseFitness`."""

import pickle
import random
from functools import partial

import numpy as np
import pytest
from deap import algorithms, base, creator, tools
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import log_loss, root_mean_squared_error
from toolboxes import PSET, SPACE, UNSEEN, UNSEEN_TARGET, X, make_toolbox, parse, rmse, y

import deap_gsgp as gs
from deap_gsgp._gsgp.space import Space

creator.create("Cases", gs.CaseFitness)
creator.create("CaseFormula", gs.SemanticTree, fitness=creator.Cases)
WATCHED = gs.SemanticSpace(PSET, X, y, holdout=(UNSEEN, UNSEEN_TARGET))


def test_other_rows_come_from_the_memo_at_any_generation(monkeypatch):
    random.seed(0)
    toolbox = make_toolbox(WATCHED)
    population = toolbox.population(n=10)
    monkeypatch.setattr(Space, "evaluate", None)  # it alone reads a whole formula
    algorithms.eaSimple(population, toolbox, 0.5, 0.8, 30, verbose=False)
    for each in population:
        misses = each.predict(UNSEEN) - UNSEEN_TARGET
        assert gs.evalRMSE(each, WATCHED, rows="holdout") == pytest.approx((rmse(misses, 0),))
        assert gs.evalErrors(each, WATCHED, rows="holdout") == tuple(np.abs(misses))
        batch = rmse(each.predict(X[:4]), y[:4])
        assert gs.evalLoss(each, WATCHED, rows=range(4)) == pytest.approx((batch,))


@pytest.mark.parametrize("rows", [[7, 1, 1, -1], np.arange(41) % 4 == 1, slice(2, 20, 3)], ids=type)
def test_a_batch_counts_the_rows_of_x_with_their_weights(rows):
    individual, weights = parse("mul(ARG0, ARG1)"), np.arange(41) % 3
    outputs, own = individual.predict(X)[rows], weights[rows]
    space = gs.SemanticSpace(PSET, X, y, weights)
    expected = root_mean_squared_error(y[rows], outputs, sample_weight=own)
    assert gs.evalRMSE(individual, space, rows=rows) == pytest.approx((expected,))
    assert_allclose(gs.evalErrors(individual, SPACE, rows=rows), np.abs(outputs - y[rows]))
    signs = gs.SemanticSpace(PSET, X, y > 0, weights, loss="log_loss")
    expected = log_loss(y[rows] > 0, expit(outputs), sample_weight=own, labels=[False, True])
    assert gs.evalLoss(individual, signs, rows=rows) == pytest.approx((expected,))


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("holdout", "holdout="),
        ("test", "row numbers"),
        ([41], "outside"),
        ([], "no row"),
        ([0.5], "mask"),
        ((y > 0).astype(int), "only 0 and 1"),
        ((UNSEEN, UNSEEN_TARGET), "holdout="),
    ],
)
def test_bad_rows_are_named(rows, words):
    with pytest.raises((ValueError, TypeError), match=words):
        gs.evalRMSE(parse("ARG0"), SPACE, rows=rows)


@pytest.mark.parametrize("select", [tools.selLexicase, tools.selAutomaticEpsilonLexicase])
def test_under_lexicase_the_champion_has_the_lowest_mean_error(select):
    random.seed(0)
    toolbox, hall, seen = make_toolbox(kind=creator.CaseFormula), tools.HallOfFame(1), []

    def evaluate(individual):
        seen.append(np.abs(individual.predict(X) - y).mean())
        return gs.evalErrors(individual, SPACE)

    toolbox.register("evaluate", evaluate)
    toolbox.register("select", select)
    last, _ = algorithms.eaSimple(toolbox.population(n=12), toolbox, 0.5, 0.5, 6, None, hall, False)
    assert np.mean(hall[0].fitness.values) == pytest.approx(min(seen))
    assert np.median(seen[-5:]) < np.median(seen[:12])
    means = [np.abs(each.predict(X) - y).mean() for each in tools.selBest(last, 12)]
    assert means == sorted(means)
    assert pickle.loads(pickle.dumps(hall[0])).fitness == hall[0].fitness


def test_a_plain_fitness_of_many_rows_is_warned_of():
    individual = parse("ARG0")
    individual.fitness = type("Rows", (base.Fitness,), {"weights": (-1.0,) * len(y)})()
    with pytest.warns(UserWarning, match="CaseFitness"):
        gs.evalErrors(individual, SPACE)


@pytest.mark.parametrize("loss", ["squared_error", "log_loss"])
@pytest.mark.parametrize("rows", [None, slice(9), "holdout"])
def test_a_pickled_space_gives_the_same_errors(loss, rows):
    target, held = (y > 0, UNSEEN_TARGET > 0) if loss == "log_loss" else (y, UNSEEN_TARGET)
    space = gs.SemanticSpace(PSET, X, target, holdout=(UNSEEN, held), loss=loss)
    copied, tree = pickle.loads(pickle.dumps(space)), parse("sub(ARG0, mul(ARG1, ARG2))")
    for measure in [gs.evalLoss, gs.evalErrors] + [gs.evalRMSE] * (loss != "log_loss"):
        assert measure(tree, copied, rows) == measure(tree, space, rows)


@pytest.mark.parametrize("rows", [None, slice(15)])
def test_the_elite_is_the_best_by_its_cases(rows):
    random.seed(0)
    toolbox, stats = make_toolbox(kind=creator.CaseFormula), tools.Statistics()
    toolbox.register("evaluate", gs.evalErrors, space=SPACE, rows=rows)
    toolbox.register("select", tools.selLexicase)
    stats.register("least", lambda members: min(np.mean(x.fitness.values) for x in members))
    _, log = gs.eaSemantic(toolbox.population(n=10), toolbox, 0, 1, 40, stats=stats)
    assert np.diff(log.select("least")).max() <= 0
    assert_allclose(log.select("error"), log.select("least"))


def test_the_cases_mean_counts_the_rows_weights():
    weights = np.random.default_rng(0).exponential(size=len(y))
    space, fitness = gs.SemanticSpace(PSET, X, y, sample_weight=weights), creator.Cases()
    fitness.values = pickle.loads(pickle.dumps(gs.evalErrors(parse("ARG0"), space)))
    assert_allclose(fitness.values, np.abs(X[:, 0] - y))
    assert -fitness.mean == pytest.approx(np.average(np.abs(X[:, 0] - y), weights=weights))


@pytest.mark.parametrize("change", ["register", "in place", "invalidate"])
@pytest.mark.parametrize("is_population", [False, True])
def test_no_survivor_keeps_the_fitness_of_an_earlier_batch(change, is_population):
    random.seed(0)
    toolbox, batch, matches = make_toolbox(), np.arange(5), []
    toolbox.register("select", tools.selTournament, tournsize=2)
    toolbox.register("evaluate", gs.evalRMSE, space=SPACE, rows=batch)
    if change == "invalidate":
        toolbox.register("evaluate", lambda each: gs.evalRMSE(each, SPACE, batch))

    def next_batch(found):
        living, rows = getattr(found, "population", [found.model]), batch.copy()
        true = [rmse(each.predict(X[rows]), y[rows]) for each in living]
        matches.append(np.allclose([each.fitness.values[0] for each in living], true))
        batch[:] = random.sample(range(len(y)), 5)
        if change == "register":
            toolbox.register("evaluate", gs.evalRMSE, space=SPACE, rows=tuple(batch))
        for each in living if change == "invalidate" else ():
            del each.fitness.values

    run = partial(gs.eaSemantic, cxpb=0, mutpb=0.5) if is_population else gs.sshc
    run(toolbox.population(n=8), toolbox, ngen=15, callback=next_batch)
    assert matches == [True] * 15
