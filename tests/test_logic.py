"""Boolean functions and rules: the operators' geometry, and runs, against plain Python."""

import copy
import pickle
import random
from itertools import product

import numpy as np
import pandas as pd
import pytest
import sympy
from deap import base, creator, tools
from numpy.testing import assert_array_equal
from scipy.stats import chisquare
from test_studies import script
from toolboxes import parse

import deap_gsgp as gs

BITS = np.array(list(product((False, True), repeat=7)))
LABELS = pd.DataFrame(product(["red", "it's", "blue"], [1, 2, 5], "ab"), columns=[*"cnk"])
TABLES = {
    "boolean": (BITS, BITS[:, :4].sum(axis=1) % 2 == 1),
    "rules": (
        LABELS,
        np.where(LABELS["c"] == "red", "stop", np.where(LABELS["n"] > 1, "go", "wait")),
    ),
}
PLAIN = {
    "and_": lambda a, b: a and b,
    "or_": lambda a, b: a or b,
    "not_": lambda a: not a,
    "xor": lambda a, b: a != b,
    "nand": lambda a, b: not (a and b),
    "nor": lambda a, b: not (a or b),
    "equal": lambda a, b: a == b,
    "if_then_else": lambda a, b, c: b if a else c,
}
each_domain = pytest.mark.parametrize("domain", TABLES)


def space_of(domain, rows=slice(None), **options):
    X, y = TABLES[domain]
    gates = ["xor", "nand", "nor", "if_then_else"] * (domain == "boolean")
    return gs.SemanticSpace(
        gs.make_pset(X.shape[1], gates, domain=domain), X[rows], y[rows], **options
    )


def first(space, count):
    return [creator.Formula(gs.genHalfAndHalf(space.pset, 1, 3)) for _ in range(count)]


def toolbox_of(space, **options):
    toolbox = base.Toolbox()
    toolbox.register("evaluate", gs.evalLoss, space=space)
    toolbox.register("mutate", gs.mutGeometric, space=space, **options)
    toolbox.register("mate", gs.cxGeometric, space=space, max_depth=2)
    toolbox.register("select", tools.selTournament, tournsize=4)
    toolbox.register("neighbors", gs.sampleTrees, space=space, **options)
    return toolbox


def printed(individual, X):
    """The outputs of the printed formula, row by row."""
    names = ", ".join(f"ARG{place}" for place in range(X.shape[1]))
    function = eval(f"lambda {names}: {individual}", dict(PLAIN))
    return [function(*row) for row in np.asarray(X, object).tolist()]


@pytest.fixture(autouse=True)
def seeded():
    random.seed(0)


@each_domain
def test_a_mutation_changes_at_most_one_row_and_any_row_alike(domain):
    space, (X, _) = space_of(domain), TABLES[domain]
    (individual,), changes = first(space, 1), np.zeros(len(X), int)
    gs.evalLoss(individual, space)
    for _ in range(1500):
        before = individual.semantics
        gs.mutGeometric(individual, space)
        moved = individual.semantics != before
        assert moved.sum() <= 1
        changes += moved
    assert chisquare(changes).pvalue > 0.001
    assert changes.sum() / 1500 == pytest.approx(1 - 1 / len(set(individual.semantics)), abs=0.05)
    assert_array_equal(individual.predict(X), individual.semantics)


@each_domain
def test_children_lie_between_their_parents_on_unseen_rows_too(domain):
    space, (X, _) = space_of(domain, slice(1, None, 5)), TABLES[domain]
    mixed = 0
    for _ in range(20):
        pair = first(space, 2)
        a, b = (each.predict(X) for each in pair)
        c, d = (each.predict(X) for each in gs.cxGeometric(*pair, space))
        assert (((c == a) & (d == b)) | ((c == b) & (d == a))).all()
        mixed += (c != a).any() and (c != b).any()
    assert mixed > 5


@each_domain
def test_a_condition_over_one_input_holds_for_one_of_its_values(domain):
    space, table = space_of(domain), pd.DataFrame(TABLES[domain][0])
    masks = [(table[name] == value).tolist() for name in table for value in set(table[name])]
    (individual,) = first(space, 1)
    for _ in range(10):
        gs.mutGeometric(individual, space, condition_size=1)
        assert individual.blocks[-1].tree.semantics.tolist() in masks


@each_domain
@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_memo_and_the_errors_are_those_of_the_printed_formula(domain, is_weighted):
    X, y = TABLES[domain]
    weights = 1 + np.arange(len(y) - 3) % 4 * is_weighted
    held = X[:9], y[:9]
    space = space_of(
        domain, slice(3, None), sample_weight=weights if is_weighted else None, holdout=held
    )
    population = first(space, 6)
    gs.eaSemantic(population, toolbox_of(space), 0.5, 0.9, 4)
    for each in [*population, gs.mutDeflate(copy.deepcopy(population[-1]), space)[0]]:
        outputs = printed(each, X)
        is_wrong = outputs != y
        assert each.predict(X).tolist() == outputs
        assert each.semantics.tolist() == outputs[3:]
        assert gs.evalErrors(each, space) == tuple(is_wrong[3:])
        assert gs.evalLoss(each, space) == pytest.approx(
            (np.average(is_wrong[3:], weights=weights),)
        )
        assert gs.evalLoss(each, space, rows="holdout") == pytest.approx((is_wrong[:9].mean(),))


@each_domain
@pytest.mark.parametrize("route", ["neighbors", "mutate", "population"])
def test_each_algorithm_solves_the_table(domain, route):
    space, (X, y), stop = space_of(domain), TABLES[domain], gs.TargetError(0)
    toolbox, population = toolbox_of(space), first(space, 30)
    if route != "neighbors":
        toolbox.unregister("neighbors")
    if route == "population":
        population, log = gs.eaSemantic(population, toolbox, 0.5, 1.0, 300, stop)
    else:
        population, log = gs.sshc(population, toolbox, 300, 30, stop)
    assert log.stop_reason.startswith("TargetError")
    assert_array_equal(tools.selBest(population, 1)[0].predict(X), y)


def test_tie_is_half_the_share_of_wrong_rows():
    space = space_of("boolean")
    _, log = gs.sshc(first(space, 5), toolbox_of(space), 100, 400, gs.TIE(0.1))
    assert log.stop_reason.startswith("TIE")
    assert np.mean(log.select("tie")[1:]) == pytest.approx(
        np.mean(log.select("error")) / 2, rel=0.1
    )


@each_domain
@pytest.mark.parametrize("algorithm", [gs.sshc, gs.eaSemantic])
def test_a_run_goes_on_from_its_file_in_a_new_space(domain, algorithm, tmp_path):
    def run(ngen, **options):
        space = space_of(domain)
        rates = {"sample_size": 5} if algorithm is gs.sshc else {"cxpb": 0.5, "mutpb": 0.9}
        return algorithm(first(space, 6), toolbox_of(space), ngen=ngen, **rates, **options)

    X, path = TABLES[domain][0], tmp_path / "run.json"
    whole, log = run(7, callback=gs.Checkpoint(path, every=4))
    resumed, again = run(7, resume=gs.load(path))
    assert (resumed, again.select("error")) == (whole, log.select("error"))
    gs.save(whole[0], path)
    for twin in (gs.load(path), pickle.loads(pickle.dumps(whole[0]))):
        assert str(twin) == str(whole[0])
        assert_array_equal(twin.predict(X), whole[0].predict(X))


@each_domain
def test_a_pickled_space_scores_alike(domain):
    space = space_of(domain)
    (individual,) = gs.mutGeometric(*first(space, 1), space)
    twin, moved = pickle.loads(pickle.dumps((space, individual)))
    assert gs.evalErrors(moved, twin) == gs.evalErrors(individual, space)
    assert_array_equal(gs.mutGeometric(moved, twin)[0].semantics, moved.predict(TABLES[domain][0]))


def test_combine_and_rebuild_serve_boolean_functions():
    space = space_of("boolean")
    odd = gs.combine("xor", parse("ARG0", space.pset), parse("ARG1", space.pset), space=space)
    child = gs.rebuild(odd, [(False, parse("ARG2", space.pset))], space)
    assert_array_equal(child.semantics, (BITS[:, 0] ^ BITS[:, 1]) & ~BITS[:, 2])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x, space: gs.mutGeometric(x, space, ms=0.1), "ms is for real outputs"),
        (lambda x, space: gs.mutGeometric(x, space, condition_size=8), "condition_size"),
        (lambda x, space: gs.mutLocalSearch(x, space), "real outputs"),
        (lambda x, space: gs.prune(x, space), "real outputs"),
        (lambda x, space: gs.evalRMSE(x, space), "evalLoss"),
        (lambda x, space: gs.sshc([x], toolbox_of(space), stop=gs.EDV()), "use TIE"),
        (lambda x, space: gs.SemanticSpace(space.pset, BITS * 2, BITS[:, 0]), "0 or 1|0 and 1"),
        (lambda x, space: x.predict(BITS * 0.5), "0 or 1|0 and 1"),
        (lambda x, space: gs.make_pset(2, domain="bool"), "boolean"),
    ],
)
def test_a_misuse_is_named(call, words):
    space = space_of("boolean")
    with pytest.raises((TypeError, ValueError), match=words):
        call(*first(space, 1), space)


@pytest.mark.filterwarnings("ignore:A class named")
def test_the_example_solves_its_problems_and_finds_their_textbook_forms():
    short = {}
    for problem, best in script("boolean_functions")["solutions"].items():
        X, y, _ = problem()
        assert_array_equal(best.predict(X), y)
        short[problem.__name__] = gs.simplify(best)
    assert short["parity"] == sympy.Xor(*sympy.symbols("b:8"))
    assert [len(product.args) for product in short["multiplexer"].args] == [4] * 8
    assert len(short["comparator"].args) == 15
    assert len(short["crossing"]) == 4


def test_a_condition_is_no_rule():
    space = space_of("rules")
    condition = gs.mutGeometric(*first(space, 1), space)[0].blocks[-1].tree
    for call in (gs.evalLoss, gs.evalErrors, gs.mutGeometric, gs.mutDeflate):
        with pytest.raises(TypeError, match="is a condition"):
            call(condition, space)


def test_first_rules_give_the_labels_of_every_space():
    space = space_of("rules")
    gs.SemanticSpace(space.pset, LABELS[:1], ["stop"])
    assert {x for rule in first(space, 20) for x in rule.predict(LABELS)} == {*space.classes}
