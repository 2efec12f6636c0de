"""The stopping rules, on neighbourhoods and logs small enough to work out by hand."""

import random
from functools import partial
from itertools import cycle

import numpy as np
import pytest
from deap import gp
from toolboxes import PSET, UNSEEN, UNSEEN_TARGET, X, climb, make_toolbox, parse, rmse, y

import deap_gsgp as gs

routes = pytest.mark.parametrize("fast", [False, True])


# The current model has error 2 and deviation 1.
@pytest.mark.parametrize(
    ("errors", "deviations", "tie", "edv"),
    [
        ([1, 1.5, 3, 4], [0.5, 2, 0.1, 0.1], 2 / 4, 1 / 2),
        ([2, 2, 2, 1], [0, 0, 0, 0], 1 / 4, 1),  # an equal error is no improvement
        ([1, 1, 1, 1], [1, 1, 1, 0.9], 1, 1 / 4),  # nor is an equal deviation lower
        ([1, 1, 1, 3, 3], [0, 0, 5, 0, 0], 3 / 5, 2 / 3),
        ([3, 4], [0, 0], 0, 0),
        ([np.nan, np.inf, 1], [0, 0, 2], 1 / 3, 0),
    ],
)
def test_the_shares_and_that_a_rule_fires_only_strictly_below(errors, deviations, tie, edv):
    neighborhood = gs.Neighborhood(2, 1, errors, deviations)
    assert (neighborhood.tie, neighborhood.edv) == (tie, edv)
    for rule, share in ((gs.TIE, tie), (gs.EDV, edv)):
        assert not rule(share)(neighborhood)
        assert rule()(neighborhood) == (share < 0.25)
        assert share == 1 or rule(share + 1e-9)(neighborhood)


@routes
def test_a_generation_worked_out_by_hand(fast):
    # The model is 0, so its absolute errors are (1, 2, 3): mean square 14/3, deviation 1.
    changes = [
        (0, 1, 2),  # leaves (1, 1, 1): the best, and steadier
        (1, 0, 0),  # leaves (0, 2, 3): improves, but less steady
        (1, 1, 0),  # leaves (0, 1, 3): likewise
        (-2, -1, 0),  # leaves (3, 3, 3): steadier, but worse
        (0, 0, 0),
    ]
    pset = gs.make_pset(5)
    space = gs.SemanticSpace(pset, np.transpose(changes), [1, 2, 3])
    texts = cycle(text for name in pset.arguments for text in (name, "0.0"))

    def expr():
        return gp.PrimitiveTree.from_string(next(texts), pset)

    toolbox = make_toolbox(space, fast, ms=1, bounded=False, expr=expr)
    (best,), log = gs.sshc([parse("0.0", pset)], toolbox, 10, 5, stop=gs.EDV(0.5))
    assert log.select("gen") == [0, 1]
    assert log.select("error") == pytest.approx([(14 / 3) ** 0.5, 1])
    assert log.select("deviation") == pytest.approx([1, 0])
    assert (log[1]["tie"], log[1]["edv"]) == (3 / 5, 1 / 3)
    assert best.semantics.tolist() == [0, 1, 2]  # the last generation's move is kept
    assert log.stop_reason.startswith("EDV: 33%")


def first_stop(rule, values):
    """The generation in which the rule first fires, on a log with these errors."""
    for gen in range(1, len(values)):
        neighborhood = gs.Neighborhood(values[gen], 0, [0], [0])
        neighborhood.gen, neighborhood.elapsed = gen, 0.5 * gen
        neighborhood.logbook = [dict.fromkeys(["error", "holdout_error"], v) for v in values]
        del neighborhood.logbook[gen + 1 :]
        if rule(neighborhood):
            return gen
    return None


@pytest.mark.parametrize(
    ("rule", "values", "gen"),
    [
        (gs.Patience(2), [5, 4, 4, 3, 3, 3, 3], 5),
        (gs.Patience(2), [5, 4, 4, 3, 3, 2], None),
        (gs.Patience(2, tolerance=0.5), [5, 4, 3.75, 3.5, 1], 3),
        (gs.Patience(1), [np.inf, np.inf], 1),
        (gs.TargetError(3), [5, 4, 3, 2], 2),
        (gs.TargetError(1), [5, 4, 3, 2], None),
        (gs.TimeLimit(1.2), [5, 4, 3, 2, 1], 3),
        (gs.ValidationStop(2), [5, 3, 4, 2, 4, 3, 1], 5),
        (gs.ValidationStop(2), [5, 3, 3, 3], 3),
        (gs.ValidationStop(3), [1, 5, 4, 3, 2], 3),
        (gs.ValidationStop(2), [5, 6, 4, 6, 3], None),
    ],
)
def test_when_each_other_rule_fires(rule, values, gen):
    assert first_stop(rule, values) == gen


@routes
@pytest.mark.parametrize(("rule", "share"), [(gs.TIE, "tie"), (gs.EDV, "edv")])
def test_a_run_ends_at_the_first_low_share_of_the_unstopped_run(rule, share, fast):
    def run(stop):
        return climb(make_toolbox(fast=fast, ms=0.3, rng=random.Random(4)), 40, stop=stop)[1]

    free, stopped = run(None), run(rule(0.3))
    last = next(record["gen"] for record in free if record[share] < 0.3)
    assert stopped.select("error") == free.select("error")[: last + 1]
    assert stopped.stop_reason.startswith(rule.__name__)
    assert free.stop_reason.startswith("ngen")


@routes
def test_one_patience_serves_two_runs_with_a_flat_error(fast):
    patience = gs.Patience(5)
    for _ in range(2):
        _, log = climb(make_toolbox(fast=fast, ms=0.0), 50, 4, stop=patience)
        assert log.select("gen") == [0, 1, 2, 3, 4, 5]
        assert log.stop_reason.startswith("Patience")


@routes
@pytest.mark.parametrize("argument", ["stop", "callback"])
def test_a_callable_stops_the_run_with_a_model_and_a_reason(argument, fast):
    seen = []

    def third_generation(neighborhood):
        seen.append((neighborhood.current_error, neighborhood.error))
        return neighborhood.gen == 3

    best, log = climb(make_toolbox(fast=fast), 50, **{argument: third_generation})
    errors = log.select("error")
    assert log[-1]["gen"] == 3
    assert seen == [(errors[gen - 1], errors[gen]) for gen in (1, 2, 3)]
    assert log.stop_reason.startswith("third_generation")
    assert rmse(best.predict(X)) == pytest.approx(errors[-1])


def test_the_reason_names_the_rule_of_a_list_that_fired():
    run = partial(climb, make_toolbox(fast=True))
    assert run(stop=[gs.TargetError(0), gs.TimeLimit(0)])[1].stop_reason.startswith("TimeLimit")
    assert run(stop=[gs.TimeLimit(99), gs.TargetError(99)])[1].stop_reason.startswith("TargetE")


def test_validation_stop_watches_the_holdout_rows_and_they_change_nothing():
    def run(ngen, holdout, stop=None):
        space = gs.SemanticSpace(PSET, X, y, holdout=holdout)
        return climb(make_toolbox(space, True, rng=random.Random(0)), ngen, stop=stop)

    best, log = run(500, (UNSEEN, UNSEEN_TARGET), gs.ValidationStop(4))
    held = log.select("holdout_error")
    assert np.argmin(held) == log[-1]["gen"] - 4
    assert held[-1] == pytest.approx(rmse(best.predict(UNSEEN), UNSEEN_TARGET))
    assert run(log[-1]["gen"], None)[0] == best


@routes
def test_tie_warns_of_optimal_steps_and_of_a_step_that_stops_at_once(fast):
    random.seed(0)
    with pytest.warns(UserWarning, match="optimal steps.*use EDV"):
        climb(make_toolbox(fast=fast, ms="optimal"), 1, stop=gs.TIE())
    with pytest.warns(UserWarning, match="step may be too large"):
        _, log = climb(make_toolbox(fast=fast, ms=1e6), stop=gs.TIE())
    assert log[-1]["gen"] == 1
    assert "too large" in log.stop_reason
