"""Bad input to the toolbox gets an error that names the cause."""

import numpy as np
import pandas as pd
import pytest
from deap import gp, tools
from toolboxes import PSET, SPACE, X, climb, make_toolbox, parse, y

import deap_gsgp as gs

FRAME = pd.DataFrame(X, columns=["a", "flow rate", "c"])


def spoiled(array, value, dtype=float):
    copy = np.array(array, dtype)
    copy[(4, 1)[: copy.ndim]] = value
    return copy


@pytest.mark.parametrize(
    ("changed", "error", "message"),
    [
        ({"X": X[:, 0]}, ValueError, r"shape \(rows, inputs\), not \(41,\)"),
        ({"X": X[:, :2]}, ValueError, "2 columns.*3 inputs"),
        ({"X": X[:0], "y": y[:0]}, ValueError, "no rows"),
        ({"X": [[1, 2, 3], [1, 2]]}, ValueError, "unequal lengths"),
        ({"X": spoiled(X, np.nan)}, ValueError, "Column 1 of X, row 4, holds NaN"),
        ({"X": spoiled(X, -np.inf)}, ValueError, "Column 1 of X, row 4, holds infinity"),
        ({"X": spoiled(X, "n/a", object)}, ValueError, "Column 1 of X, row 4, holds text"),
        ({"X": spoiled(X, {}, object)}, TypeError, "holds a dict"),
        ({"X": FRAME.assign(**{"flow rate": np.nan})}, ValueError, "'flow rate'.*NaN"),
        ({"X": X + 1j}, ValueError, "Complex"),
        ({"y": y[1:]}, ValueError, r"\(40,\).*41 rows"),
        ({"y": spoiled(y, np.nan)}, ValueError, "y, row 4, holds NaN"),
        ({"sample_weight": spoiled(y * y, -1)}, ValueError, "negative in row 4"),
        ({"sample_weight": 0 * y}, ValueError, "zero in every row"),
        ({"holdout": X}, TypeError, "pair"),
        ({"holdout": (X[:, :2], y)}, ValueError, "holdout's X has 2 columns"),
        ({"holdout": (X, y[1:])}, ValueError, "holdout's y"),
        ({"pset": 3}, TypeError, "gp.PrimitiveSet"),
        ({"n_jobs": 0}, ValueError, "n_jobs"),
    ],
)
def test_bad_data(changed, error, message):
    with pytest.raises(error, match=message):
        gs.SemanticSpace(**{"pset": PSET, "X": X, "y": y, **changed})


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (X[:, :2], "2 columns.*3 inputs"),
        (spoiled(X, np.nan), "row 4, holds NaN"),
        (FRAME[["c", "a", "flow rate"]], "same names and order"),
    ],
)
def test_bad_rows_to_predict(rows, message):
    (individual,) = gs.mutGeometric(parse("ARG0"), gs.SemanticSpace(PSET, FRAME, y))
    with pytest.raises(ValueError, match=message):
        individual.predict(rows)


@pytest.mark.parametrize("operation", [gs.mutGeometric, lambda i, **k: gs.sampleTrees(i, 5, **k)])
@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"ms": "best"}, ValueError, 'ms must.*"optimal"'),
        ({"ms": None}, TypeError, "ms must be a number"),
        ({"ms": np.nan}, ValueError, "ms must be finite"),
        ({"ms": lambda: "big"}, TypeError, "ms must be a number"),
        ({"max_depth": 18}, ValueError, "limit of 17"),
        ({"leaf_probability": 1.5}, ValueError, "leaf_probability"),
        ({"expr": [PSET.mapping["ARG0"]]}, TypeError, "expr must be a generator"),
        ({"expr": lambda: [PSET.mapping["add"]]}, ValueError, "exactly one tree"),
        ({"rng": 0}, TypeError, "bare seed"),
        ({"space": X}, TypeError, "SemanticSpace"),
        ({"space": gs.SemanticSpace(gs.make_pset(2), X[:, :2], y)}, ValueError, "3 inputs"),
    ],
)
def test_bad_options_leave_the_individual_unchanged(operation, options, error, message):
    individual = parse("ARG0")
    with pytest.raises(error, match=message):
        operation(individual, **{"space": SPACE, **options})
    assert individual == parse("ARG0")


@pytest.mark.parametrize(
    ("changed", "error", "message"),
    [
        ({"population": []}, ValueError, "population is empty"),
        ({"population": parse("ARG0")}, TypeError, "list of individuals"),
        ({"population": [1]}, TypeError, "needs a fitness"),
        ({"ngen": -1}, ValueError, "ngen"),
        ({"ngen": 2.5}, TypeError, "ngen"),
        ({"sample_size": 0}, ValueError, "sample_size"),
        ({"stop": "tie"}, TypeError, "stop takes a callable"),
        ({"stop": gs.TIE}, TypeError, "stop takes a callable"),
        ({"stop": gs.ValidationStop()}, ValueError, "holdout="),
        ({"callback": 3}, TypeError, "callback"),
        ({"stats": tools.HallOfFame(1)}, TypeError, "stats must be"),
        ({"halloffame": []}, TypeError, "halloffame must be"),
    ],
)
def test_bad_arguments_stop_sshc_before_any_work(changed, error, message):
    toolbox, individual = make_toolbox(), parse("ARG0")
    with pytest.raises(error, match=message):
        gs.sshc(**{"population": [individual], "toolbox": toolbox, **changed})
    assert not individual.fitness.valid


@pytest.mark.parametrize("alias", ["evaluate", "mutate"])
def test_a_missing_alias_is_named(alias):
    toolbox = make_toolbox()
    toolbox.unregister(alias)
    with pytest.raises(ValueError, match=f"lacks '{alias}'"):
        climb(toolbox)


@pytest.mark.parametrize("alias", ["evaluate", "mutate", "neighbors"])
def test_an_alias_that_returns_the_wrong_thing_is_named(alias):
    toolbox = make_toolbox()
    toolbox.register(alias, lambda *_: 1.0)
    with pytest.raises(TypeError, match=f"toolbox.{alias} must return"):
        climb(toolbox)


@pytest.mark.parametrize(
    ("function", "arguments", "error", "message"),
    [
        (gs.TIE, [25], ValueError, "from 0 to 1"),
        (gs.EDV, [-0.1], ValueError, "from 0 to 1"),
        (gs.EDV, [np.nan], ValueError, "from 0 to 1"),
        (gs.TIE, ["0.25"], TypeError, "threshold"),
        (gs.Patience, [0], ValueError, "generations"),
        (gs.TimeLimit, [-1], ValueError, "seconds"),
        (gs.ValidationStop, [1.5], TypeError, "patience"),
        (gs.Neighborhood, [1, 1, [1, 2], [1]], ValueError, "one deviation per neighbour"),
        (gs.make_pset, [0], ValueError, "n_inputs"),
        (gs.make_pset, [2, ["sine"]], ValueError, "Did you mean 'sin'"),
        (gs.make_pset, [2, [(abs, 1, "add")]], ValueError, "'add' is taken"),
        (gs.make_pset, [2, [(abs, 2)]], TypeError, "'abs' must map 2"),
        (gs.make_pset, [2, [], (1, -1)], ValueError, "high end"),
        (gs.genHalfAndHalf, [PSET, 4, 2], ValueError, "above max_"),
        (gs.SemanticTree, ["add(ARG0, ARG1)"], TypeError, "DEAP primitives"),
        (gs.evalRMSE, [gp.PrimitiveTree([]), SPACE], TypeError, "need a SemanticTree"),
        (gs.slm, [X], TypeError, "SemanticSpace"),
        (gs.slm, [SPACE, 5, "best"], ValueError, "ls must"),
    ],
)
def test_bad_settings(function, arguments, error, message):
    with pytest.raises(error, match=message):
        function(*arguments)
