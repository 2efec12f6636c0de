"""Studies of plain functions that run a toolbox, and the paired tests and ranks of a study."""

import math
import os
import pickle
import random
import subprocess
import sys
import threading
import time
from functools import partial
from itertools import product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from deap import algorithms, base, gp, tools
from joblib import parallel_config
from scipy import stats
from sklearn.dummy import DummyClassifier, DummyRegressor
from toolboxes import PSET, X, make_toolbox, parse, written_out, y

import deap_gsgp as gs
from deap_gsgp._experiments.functions import ToolboxFunction
from deap_gsgp._experiments.plan import plan
from deap_gsgp._experiments.store import fingerprint, keys_of

TRAIN, TEST = np.arange(30), np.arange(30, 41)


def study(function, target=y, splits=((TRAIN, TEST),), **options):
    functions = function if isinstance(function, dict) else {"gp": function}
    return gs.run_experiment({"toy": (X, target)}, functions, splits, progress=False, **options)


def climb(X, y, holdout, ngen=3, **loss):
    toolbox = make_toolbox(gs.SemanticSpace(PSET, X, y, holdout=holdout, **loss), fast=True)
    toolbox.register("evaluate", gs.evalLoss, space=toolbox.evaluate.keywords["space"])
    return gs.sshc(toolbox.population(n=5), toolbox, ngen, 10)


def formula(X, y, text="mul(ARG0, ARG1)", **loss):
    individual = parse(text)
    individual.fitness.values = gs.evalLoss(individual, gs.SemanticSpace(PSET, X, y, **loss))
    return individual


def r2(actual, predicted):
    return 1 - np.mean((actual - predicted) ** 2) / np.var(actual)


def test_a_function_gives_what_it_gives_when_seeded_and_called_by_hand():
    models = {"gp": climb, "mean": DummyRegressor()}
    measures = ["score", "r2", lambda run: {"seen": [run.estimator.size, run.logbook.stop_reason]}]
    table = study(climb, splits=[(TRAIN, TEST)] * 2, measures=measures)
    for row in table.itertuples():
        random.seed(row.split)
        (best,), log = climb(X[TRAIN], y[TRAIN], (X[TEST], y[TEST]))
        assert row.score == row.r2 == pytest.approx(r2(y[TEST], written_out(best, X[TEST])))
        assert row.seen == [best.size, log.stop_reason]
        np.testing.assert_equal(row.history, {name: log.select(name) for name in log[0]})
    assert study(models)["history"].isna().tolist() == [False, True]


def echo(*given):
    return SimpleNamespace(fitness=None, given=given)


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b, /, X_test, y_test, *, seed=9: echo(a, b, X_test, y_test, seed),
        lambda X_train, X_test, y_train, y_test: echo(X_train, y_train, X_test, y_test, 0),
        lambda X, y, other=0, holdout=None, **more: echo(X, y, *holdout, other),
        partial(lambda k, X, y, holdout, seed: echo(X, y, *holdout, seed - k), 7, seed=7),
    ],
)
def test_parameters_are_served_by_name(function):
    table = study(function, measures=lambda run: {"given": run.estimator.given})
    np.testing.assert_equal(table["given"][0], [X[TRAIN], y[TRAIN], X[TEST], y[TEST], 0])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda X, y, ngen: None, r"'gp'.*nothing is known for \['ngen'\]"),
        (lambda space, ngen=5: None, "must take the training X and y"),
        (3, "or a function that runs a toolbox"),
    ],
)
def test_a_signature_that_cannot_be_served_is_refused_at_once(function, message):
    with pytest.raises(TypeError, match=message):
        study(function)


def test_the_best_is_chosen_from_whatever_deap_returns():
    def chosen(returned):
        table = study(lambda X, y: returned, measures=lambda run: {"best": str(run.estimator)})
        return table["best"][0]

    lost, poor, good = (formula(X, y, text) for text in ("ARG0", "ARG1", "mul(ARG0, ARG1)"))
    lost.fitness.values, hall = (math.nan,), tools.HallOfFame(1)
    hall.update([good])
    assert chosen(([lost, poor, parse("ARG2")], tools.Logbook())) == "ARG1"
    assert chosen(([poor], tools.Logbook(), hall)) == chosen(good) == str(good)

    class Cases(base.Fitness):
        weights = (-1.0,) * len(y)

    poor.fitness, good.fitness = Cases((0.0,) + (9.0,) * (len(y) - 1)), Cases((1.0,) * len(y))
    assert chosen([poor, good]) == str(good)

    class Two(base.Fitness):
        weights = (-1.0, -1.0)

    # The space that an individual met last may hold the test rows, and must not decide.
    poor.fitness, good.fitness = Two((0.0, 9.0)), Two((1.0, 1.0))
    assert chosen([good, poor]) == str(poor)


@pytest.mark.parametrize("domain", ["real", "rules"])
def test_runs_leave_a_shared_set_as_the_store_knows_it(domain, tmp_path):
    pset, labels = gs.make_pset(3, domain=domain), {"toy": (X.round(), y.round())}

    def ported(X, y):
        space = gs.SemanticSpace(pset, X, y)
        (individual,) = gs.mutGeometric(gs.SemanticTree(gs.genHalfAndHalf(pset)), space)
        gp.compile(individual, pset)
        return individual

    for _ in range(2):
        gs.run_experiment(labels, {"gp": ported}, 2, measures=[], store=tmp_path, progress=False)
        if domain == "real":
            ported(X, y)
    assert len(list(tmp_path.iterdir())) == 2


def test_scores_follow_the_link_of_the_loss():
    scores, labels, counts = (
        (X[:, 0] * X[:, 1])[TEST],
        np.where(y > 0, "up", "down"),
        y.round() ** 2,
    )
    measures = ["score", "neg_log_loss", "roc_auc"]
    row = study(partial(formula, loss="log_loss"), labels, measures=measures).iloc[0]
    up = labels[TEST] == "up"
    assert row["score"] == pytest.approx(np.mean((scores > 0) == up))
    assert row["neg_log_loss"] == pytest.approx(-np.log1p(np.exp(scores * (1 - 2 * up))).mean())
    assert row["roc_auc"] == pytest.approx(np.mean(scores[up][:, None] > scores[~up]))
    table = study(partial(formula, loss="poisson"), counts)
    assert table["score"][0] == pytest.approx(r2(counts[TEST], np.exp(scores)))


@pytest.mark.parametrize("labels", [np.array([False, True]), np.array(["no", "yes"])])
def test_an_individual_that_predicts_labels_is_scored_by_accuracy(labels):
    class Rule:
        def predict(self, X):
            return labels[(X[:, 2] > 0) * 1]

    row = study(lambda X, y: Rule(), labels[(y > 0) * 1], measures=["score", "accuracy"]).iloc[0]
    assert row["score"] == row["accuracy"] == np.mean(((X[:, 2] > 0) == (y > 0))[TEST])


def test_a_plain_tree_and_a_part_of_the_training_rows_can_be_scored():
    tree = gp.PrimitiveTree.from_string("mul(ARG0, ARG1)", PSET)
    plain, part = lambda X, y: gs.SemanticTree(tree, PSET), lambda X, y: formula(X[:9], y[:9])
    expected = r2(y[TEST], (X[:, 0] * X[:, 1])[TEST])
    assert study({"plain": plain, "part": part})["score"].tolist() == pytest.approx([expected] * 2)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda X, y: None, "NoneType holds no individual"),
        (lambda X, y: [parse("ARG0"), parse("ARG1")], "has a fitness to choose by"),
        (lambda X, y: parse("ARG0"), "no space to say what its outputs mean"),
        (lambda X, y: formula(X / 2, y), "other values than the run's training X"),
        (lambda X, y: formula(X, y - y.mean()), "other values than the run's training y"),
        (lambda X, y: formula(X, y > 0, loss="log_loss"), "other values than the run's training y"),
    ],
)
def test_a_run_that_cannot_be_scored_rightly_fails_and_says_why(function, message):
    with pytest.warns(UserWarning, match=message):
        study(function)


def test_a_function_goes_along_with_stratified_folds():
    models = {"gp": partial(formula, loss="log_loss"), "prior": DummyClassifier()}
    table = study(models, np.arange(41) < 8, 4, measures=lambda run: {"n": run.y_test.sum()})
    assert table["n"].tolist() == [2] * 8


def test_logs_survive_the_store_with_chapters_and_odd_values(tmp_path):
    def logged(X, y):
        log = tools.Logbook()
        log.record(gen=0, error=math.inf, size={"max": np.int64(3)}, best=parse("ARG0"))
        log.record(gen=1, error=math.nan, size={"max": 5}, rare={"min": np.ones(2)}, note="é")
        return [formula(X, y)], log

    models = {"gp": logged, "slm": gs.SLMRegressor(max_iter=2, stop=None), "no": DummyRegressor()}
    fresh, stored = (study(models, measures="history", store=tmp_path) for _ in range(2))
    assert fresh["fit_seconds"].equals(stored["fit_seconds"])
    expected = {"gen": [0, 1], "error": [math.inf, math.nan], "size.max": [3, 5]}
    expected |= {"note": [math.nan, "é"], "rare.min": [math.nan, [1.0, 1.0]]}
    fitted = models["slm"].set_params(random_state=0).fit(X[TRAIN], y[TRAIN])
    np.testing.assert_equal([*stored["history"][:2]], [expected, fitted.history_.to_dict("list")])
    assert pd.isna(stored["history"][2])


def test_threads_keep_out_of_each_others_generators_and_the_callers_are_restored():
    def draws(X, y):
        log = tools.Logbook()
        for _ in range(3):
            log.record(python=random.random(), numpy=np.random.random())
            # As a Dask worker's own thread does, to weigh a result.
            (bystander := threading.Thread(target=random.sample, args=(range(9), 3))).start()
            bystander.join()
            time.sleep(0.002)
        return parse("ARG0"), log

    class Drawing(DummyRegressor):
        def fit(self, X, y):
            draws(X, y)

    before = random.getstate(), np.random.get_state()
    study(draws, measures=[])
    np.testing.assert_equal((random.getstate(), np.random.get_state()), before)
    with parallel_config(backend="threading"):
        table = study({"gp": draws, "other": Drawing()}, splits=3, measures=[], n_jobs=6)
    for seed, history in enumerate(table["history"][:3]):
        python, numpy = random.Random(seed), np.random.RandomState(seed)
        assert history["python"] == [python.random() for _ in range(3)]
        assert history["numpy"] == numpy.random(3).tolist()


def test_a_shared_population_hall_logbook_and_generator_start_each_run_afresh():
    population, rng = make_toolbox().population(n=6), random.Random(1)
    hall, log, texts = tools.HallOfFame(1), tools.Logbook(), list(map(str, population))

    def evolve(X, y):
        toolbox = make_toolbox(gs.SemanticSpace(PSET, X, y), rng=rng)
        algorithms.eaSimple(population, toolbox, 0.0, 1.0, 2, halloffame=hall, verbose=False)
        log.record(best={"error": hall[0].fitness.values[0]})
        return population, log, hall

    first, second = (study(evolve, splits=2)[["score", "history"]] for _ in range(2))
    assert first.equals(second) and [len(one["best.error"]) for one in first["history"]] == [1, 1]
    assert (len(hall), len(log), list(map(str, population))) == (0, 0, texts)


SCRIPT = """
import functools, operator, random
import numpy as np
from deap import base, creator, gp, tools
import deap_gsgp as gs

pset = gs.make_pset(2, ["sin", "aq"], constants=lambda: random.uniform(-1, 101))
pset.addEphemeralConstant("other", functools.partial(np.random.uniform, -1, 102))
creator.create("Loss", base.Fitness, weights=(-103.0,))
creator.create("Tree", gs.SemanticTree, fitness=creator.Loss)
toolbox = base.Toolbox()
toolbox.register("expr", gs.genHalfAndHalf, pset=pset, max_=3, leaf_probability=0.104)
toolbox.register("select", tools.selTournament, tournsize=2)
toolbox.register("grow", gs.mutGeometric, ms=random.random, leaf_probability=0.105)
toolbox.decorate("grow", gp.staticLimit(operator.attrgetter("height"), 106))

def evaluate(individual):
    return gs.evalRMSE(individual, space)

def evolve(X, y):
    global space
    space = gs.SemanticSpace(pset, X, y)
    creator.create("Inner", creator.Tree)
    toolbox.register("evaluate", evaluate)
    toolbox.register("mutate", toolbox.grow, space=space)
    return gs.eaSemantic([creator.Inner(toolbox.expr()) for _ in range(6)], toolbox, 0, 0.9107, 3)

X = np.random.default_rng(0).normal(size=(30, 2))
arguments = {"toy": (X, X[:, 0])}, {"gp": evolve}, 2
"""


def script(source=SCRIPT):
    exec(source, namespace := {"__name__": "__main__"})
    return namespace


@pytest.mark.filterwarnings("ignore:A class named")
def test_the_fingerprint_follows_every_part_of_a_toolbox_and_nothing_else():
    def digest(source):
        return fingerprint(ToolboxFunction.of(script(source)["evolve"], "gp"), "it")

    edited = [SCRIPT.replace(str(number), "99") for number in range(101, 108)]
    assert len({digest(source) for source in [SCRIPT, *edited]}) == 8
    unrelated = "random.random(); grow = 1; creator.create('Unused', list)"
    assert digest(SCRIPT) == digest(f"\n\n{SCRIPT}{unrelated}")


# One process stands for both a worker and a later script, since each takes seconds to start.
OTHER_PROCESS = """
import pickle, sys
from deap_gsgp._experiments import plan, store, worker
source, tasks = pickle.load(sys.stdin.buffer)
results = [worker.attempt(task) for task in reversed(tasks)]
exec(source)
keys = store.keys_of(plan.plan(*arguments, "score"))
pickle.dump(([one.get("error") or one["score"] for one in results], keys), sys.stdout.buffer)
"""


@pytest.mark.filterwarnings("ignore:A class named")
def test_a_scripts_runs_and_their_keys_are_the_same_later_and_in_another_process():
    arguments = script()["arguments"]
    keys = keys_of(plan(*arguments, "score"))
    scores = gs.run_experiment(*arguments, progress=False)["score"].tolist()
    tasks = plan(*arguments, "score")
    assert keys_of(tasks) == keys
    answer = subprocess.check_output(
        [sys.executable, "-c", OTHER_PROCESS],
        input=pickle.dumps((SCRIPT, tasks)),
        env={**os.environ, "PYTHONHASHSEED": "5"},
    )
    assert pickle.loads(answer) == (scores[::-1], keys)


def table_of(**datasets):
    return pd.DataFrame(
        {"dataset": name, "estimator": label, "split": split, "loss": loss}
        for name, samples in datasets.items()
        for label, losses in samples.items()
        for split, loss in enumerate(np.atleast_1d(losses))
    )


def p_by_flipping_signs(differences):
    signed = stats.rankdata(np.abs(differences)) * np.sign(differences)
    flips = np.array(list(product([-1, 1], repeat=len(signed))))
    return np.mean(np.abs(flips @ signed) >= abs(signed.sum()))


def test_on_shared_splits_the_paired_test_sees_what_the_unpaired_one_cannot():
    a = np.arange(8) * 10.0
    samples = {"a": a, "b": a + np.arange(1, 9) / 10, "c": a + np.array([2, -1, 3, 4, 5, 6, 7, 8])}
    shuffled = table_of(toy=samples).sample(frac=1, random_state=0).sort_values("estimator")
    tests = gs.compare_estimators(shuffled, "loss")
    for row in tests.itertuples():
        one, other = samples[row.first], samples[row.second]
        assert row.p_wilcoxon == pytest.approx(p_by_flipping_signs(one - other))
        assert (row.w, row.p_wilcoxon) == tuple(stats.wilcoxon(one, other))
        assert row.a12 == np.mean(one[:, None] > other)
    assert (tests["p_wilcoxon"] * 256).tolist() == pytest.approx([2, 4, 4])
    assert (tests["p_wilcoxon_holm"] * 256).tolist() == pytest.approx([6, 8, 8])
    assert tests["significant_wilcoxon"].all() and not tests["significant"].any()


@pytest.mark.filterwarnings("ignore:.*(normal approximation|Exact p-value)")
@pytest.mark.parametrize("count", [12, 30])
def test_the_paired_test_allows_for_tied_and_zero_differences(count):
    a, b = np.random.default_rng(0).integers(5, size=(2, count))
    row = gs.compare_estimators(table_of(toy={"a": a, "b": b}), "loss").iloc[0]
    p = stats.wilcoxon(a, b).pvalue if count > 13 else p_by_flipping_signs((a - b)[a != b])
    assert row["p_wilcoxon"] == pytest.approx(p)


def test_only_splits_that_both_finished_are_paired_and_ties_are_no_evidence():
    table = table_of(
        failed={"a": [1, math.nan, 3, 4, 5], "b": [2, 0, 5, 7, math.nan]},
        equal={"a": [1, math.inf], "b": [1, math.inf]},
        apart={"a": [1, math.nan], "b": [math.nan, 2]},
    )
    tests = gs.compare_estimators(table, "loss")
    found = tests[["shared_splits", "p_wilcoxon_holm", "a12"]].to_numpy()
    np.testing.assert_allclose(found, [[3, 0.25, 7.5 / 16], [2, 1, 0.5], [0, math.nan, 0]])
    for unpaired in (table.drop(columns="split"), pd.concat([table] * 2)):
        tests = gs.compare_estimators(unpaired, "loss")
        assert tests["p"].notna().all() and tests["p_wilcoxon"].isna().all()


def test_friedmans_ranks_over_data_sets():
    medians = [[1, 2, 3], [1, 3, 2], [4, 4, 9], [0, 5, 6]]
    sets = {f"set{i}": dict(zip("bca", row, strict=True)) for i, row in enumerate(medians)}
    sets["set0"]["b"] = [0, 1, 99]
    table = table_of(**sets)
    ranks = gs.compare_estimators(table, "loss", rank="lowest")
    assert ranks["estimator"].tolist() == ["b", "c", "a"]
    assert ranks["mean_rank"].tolist() == [1.125, 2.125, 2.75]
    expected = stats.friedmanchisquare(*np.transpose(medians))
    assert ranks.loc[0, ["chi2", "p"]].tolist() == pytest.approx(list(expected))
    # The studentised range of three means has its 5% point at 3.314.
    assert ranks["critical_difference"][0] == pytest.approx(3.314 / 2, abs=1e-3)
    with pytest.warns(UserWarning, match=r"leave out \['part'\]"):
        turned = gs.compare_estimators(table_of(**sets, part={"a": 1}), "loss", rank="highest")
    assert turned["mean_rank"].tolist() == [1.25, 1.875, 2.875]
    two = gs.compare_estimators(table[table["estimator"] != "c"], "loss", rank="lowest")
    assert two["chi2"][0] == 4  # the sign test's (wins − losses)² / n
    assert gs.compare_estimators(table.assign(loss=1), "loss", rank="lowest")["p"][0] == 1
    with pytest.raises(ValueError, match="'lowest' or 'highest'"):
        gs.compare_estimators(table, "loss", rank=True)
    with pytest.raises(ValueError, match="two or more data sets"):
        gs.compare_estimators(table[table["dataset"] == "set0"], "loss", rank="lowest")
