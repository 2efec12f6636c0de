"""The exports of Boolean functions and rules, against `predict` and known minimal forms."""

import operator
import random
import subprocess
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
import sympy
from databases import DIALECTS, fetch, holding
from deap import gp
from exported import Compiled, program, recalculate, run_python
from matplotlib.figure import Figure
from typer.testing import CliRunner

import deap_gsgp as gs
from deap_gsgp._cli import app
from deap_gsgp._core import primitives as ops
from deap_gsgp._core.columns import Column
from deap_gsgp._core.graph import apply, variable
from deap_gsgp._engine.evaluation import evaluate
from deap_gsgp._export.covers import decision_list
from deap_gsgp._model.model import Model

pytestmark = pytest.mark.filterwarnings("ignore:Column")
COLOURS = ["it's", "any", '=a & "b"_%$']
LABELLED = pd.DataFrame(product(COLOURS, [1, 2.5], [True, False]), columns=["E", "n 1", "output"])
UNSEEN = pd.concat([LABELLED, LABELLED[:4].assign(E="new")], ignore_index=True)
SHAPES = [(40, 0), (0, 60)]


def settings(count):
    return np.array(list(product([0, 1], repeat=count)))


def typed_set(result=bool):
    pset = gp.PrimitiveSetTyped("MAIN", [float] * 3, result)
    for functions, operands, gives in (
        ((operator.and_, operator.or_, operator.xor), [bool, bool], bool),
        ((operator.not_,), [bool], bool),
        ((operator.add, operator.mul), [float, float], float),
        ((operator.lt, operator.ge, operator.eq), [float, float], bool),
    ):
        for function in functions:
            pset.addPrimitive(function, operands, gives)
    pset.addPrimitive(lambda c, a, b: a if c else b, [bool, float, float], float, "choose")
    pset.addTerminal(0.5, float)
    pset.addTerminal(True, bool)
    return pset


@cache
def evolved(domain, mutations=0, generations=0, answers=("stop", "it's \\#{}", 7), seed=1):
    """An individual, and a table to try it on."""
    rng, rows = random.Random(seed), np.random.default_rng(seed)
    if domain == "rules":
        pset, X, y = gs.make_pset(3, domain=domain), LABELLED, [*answers] * (12 // len(answers))
    elif domain == "boolean":
        pset, X = gs.make_pset(4, domain=domain), pd.DataFrame(settings(4) > 0, columns=[*"aEc$"])
    else:
        pset, X = typed_set(), pd.DataFrame(rows.integers(-4, 5, (16, 3)) / 2, columns=[*"abc"])
    space = gs.SemanticSpace(pset, X, y if domain == "rules" else rows.random(16) < 0.5)
    trees = [gs.SemanticTree(gs.genHalfAndHalf(pset, 2, 3, rng=rng), pset) for _ in range(4)]
    gs.evalLoss(trees[0], space)
    for _ in range(generations):
        for first, second in zip(trees[:2], trees[2:], strict=True):
            gs.cxGeometric(first, second, space, max_depth=2, rng=rng)
        trees = [trees[0], *rng.sample(trees[1:], 3)]
    for _ in range(mutations):
        gs.mutGeometric(trees[0], space, rng=rng)
    return trees[0], UNSEEN if domain == "rules" else X


def cases():
    """Each domain, mutated and crossed, and rules whose labels are of each type."""
    yield from (evolved(domain, *shape) for domain in ("boolean", "rules") for shape in SHAPES)
    yield from (evolved("rules", 9, 0, answers) for answers in [(True, False), (1, 2.5, -3)])
    yield evolved("typed", 5, 2)


def holds(formula, X):
    """Row by row, with a symbol for each column and for each test of a label."""
    values = {name: X[name].to_numpy() for name in X}
    values |= {f"{name} == {x!r}": X[name] == x for name in X for x in set(X[name].tolist())}
    symbols = list(formula.free_symbols)
    inputs = [np.asarray(values[symbol.name]) for symbol in symbols]
    return np.broadcast_to(sympy.lambdify(symbols, formula, "numpy")(*inputs), len(X)).tolist()


def first_match(table, row):
    for *cells, answer in table.itertuples(index=False):
        tests = zip(cells, row[table.columns[:-1]], strict=True)
        if all(c == "any" or x in (c if isinstance(c, tuple) else [c]) for c, x in tests):
            return answer


def as_function(X, y):
    """The sum of its minterms."""
    pset = gs.make_pset(X.shape[1], domain="boolean")
    minterms = [[f"ARG{j}" if x else f"not_(ARG{j})" for j, x in enumerate(r)] for r in X[y > 0]]

    def joined(gate, parts):
        if len(parts) == 1:
            return parts[0]
        return f"{gate}({joined(gate, parts[::2])}, {joined(gate, parts[1::2])})"

    text = joined("or_", [joined("and_", literals) for literals in minterms])
    nodes = text.replace("(", " ").replace(")", " ").replace(",", " ").split()
    return gs.SemanticTree([pset.mapping[name] for name in nodes], pset)


def test_python_and_c_equal_predict(tmp_path):
    for individual, X in cases():
        expected, module = individual.predict(X), run_python(gs.to_python(individual))
        assert module["predict"](X).tolist() == expected.tolist()
        assert module["predict"](X).dtype == expected.dtype
    for individual, X in (evolved("boolean", 40, 0), evolved("rules", 0, 60)):
        source, expected = gs.to_c(individual), individual.predict(X).tolist()
        if X is UNSEEN:
            X = np.transpose([pd.Index(sorted({*LABELLED[x]})).get_indexer(X[x]) for x in X])
        for code, answer in zip(Compiled(source, tmp_path).predict(X), expected, strict=True):
            assert f"result {code:g}: {answer!r}\n" in source


@pytest.mark.parametrize("dialect", DIALECTS)
def test_sql_gives_the_truth_value_or_label_and_null_for_a_gap(dialect):
    for individual, X in cases():
        sql, expected = gs.to_sql(individual, dialect), individual.predict(X)
        if expected.dtype == object and dialect != "sqlite":
            expected = expected.astype(str)
        with holding(X, dialect) as cursor:
            cursor.execute('INSERT INTO data ("row number") VALUES (99)')
            assert [row[0] for row in fetch(cursor, sql)] == [*expected.tolist(), None]


def test_workbooks_equal_predict(tmp_path):
    jobs = [(individual, X[-6:], individual.predict(X[-6:])) for individual, X in cases()]
    # Gates on empty cells, and on an infinity.
    columns = tuple(Column(name, had_missing=True) for name in "ab")
    rows = np.array([[np.nan, 1], [1, np.nan], [0, 2], [-1, 3], [np.nan, np.nan], [2, -1]])
    first, second, pole = variable(0), variable(1), apply(ops.QUOTIENT, 1.0, variable(0))
    nodes = [apply(op, *[first, second, 2.0][: ops.ARITIES[op]]) for op in ops.GATES.values()]
    nodes[-1] = apply(ops.IF, first, 4.0, 5.0)
    limit = apply(ops.ATAN, apply(ops.IF, apply(ops.AND, pole, second), pole, 1.0))
    whole = nodes[0]
    for node in nodes[1:]:
        whole = apply(ops.ADD, apply(ops.MUL, 8.0, whole), node)
    for node, X in ((whole, rows), (limit, rows[2:4])):
        jobs.append((Model(columns, (node,)), X, pytest.approx(evaluate([node], X.T)[0])))
    paths = [tmp_path / f"{number}.xlsx" for number in range(len(jobs))]
    for path, (model, X, _) in zip(paths, jobs, strict=True):
        gs.to_excel(model, path, X)
    for table, (_, _, expected) in zip(recalculate(paths, tmp_path), jobs, strict=True):
        assert np.all(np.array(table["prediction"], object) == expected)


def test_sympy_and_text_equal_predict_also_after_saving(tmp_path):
    for individual, X in cases():
        gs.save(individual, tmp_path / "saved.json")
        pset = typed_set() if "b" in X else None
        loaded, expected = gs.load(tmp_path / "saved.json", pset=pset), individual.predict(X)
        formula, text = gs.to_sympy(loaded), gs.to_text(loaded)
        if X is not UNSEEN:
            for each in (formula, gs.simplify(loaded), sympy.sympify(text)):
                assert holds(sympy.sympify(each), X) == expected.tolist()
            continue
        for (label, condition), line in zip(formula.items(), text.splitlines(), strict=True):
            head, _, written = line.partition(" = ")
            assert head == f"gives({label})"
            for each in (condition, sympy.sympify(written)):
                assert holds(sympy.sympify(each), X) == [x == label for x in expected]
        table = gs.simplify(loaded)
        assert [first_match(table, row) for _, row in LABELLED.iterrows()] == [*expected[:12]]


def test_known_functions_get_their_minimal_forms():
    X, x = settings(11), sympy.symbols("ARG:11")
    multiplexer = gs.simplify(as_function(X, X[range(2048), 3 + X[:, :3] @ [4, 2, 1]]))
    products = (
        sympy.And(x[3 + k], *(a if bit else ~a for a, bit in zip(x, bits, strict=False)))
        for k, bits in enumerate(settings(3))
    )
    assert multiplexer == sympy.Or(*products)
    X = settings(8)
    assert gs.simplify(as_function(X, X.sum(1) % 2)) == sympy.Xor(*x[:8])
    assert gs.simplify(as_function(X, X[:, 2] | X[:, 5])) == x[2] | x[5]
    comparator = gs.simplify(as_function(X, X[:, :4] @ [8, 4, 2, 1] > X[:, 4:] @ [8, 4, 2, 1]))
    assert len(comparator.args) <= 15
    even = as_function(X, 1 - X.sum(1) % 2)
    assert sympy.sympify(gs.to_text(even)) == ~sympy.Xor(*x[:8])
    assert gs.simplify(as_function(settings(2), np.ones(4))) is sympy.true


@pytest.mark.parametrize("seed", range(3))
def test_a_learnt_rule_becomes_its_three_rows(seed):
    X = pd.DataFrame(product(["red", "blue"], [1, 2, 3], [True, False], "uv"), columns=[*"cnbz"])
    y = np.where((X["c"] == "red") & X["b"], "stop", np.where(X["n"] == 2, "go", "wait"))
    pset, rng = gs.make_pset(4, domain="rules"), random.Random(seed)
    space = gs.SemanticSpace(pset, X, y)
    rule = gs.SemanticTree(gs.genHalfAndHalf(pset, 1, 2, rng=rng), pset)
    while error := gs.evalLoss(rule, space)[0]:
        (mutant,) = gs.mutGeometric(gs.SemanticTree(rule), space, rng=rng)
        rule = mutant if gs.evalLoss(mutant, space)[0] < error else rule
    assert gs.simplify(rule).to_dict("list") == {
        "c": ["red", "any", "any"],
        "n": ["any", 2, "any"],
        "b": [True, "any", "any"],
        "output": ["stop", "go", "wait"],
    }


@pytest.mark.parametrize("seed", range(5))
def test_a_decision_list_gives_its_table_and_has_no_idle_row(seed):
    table = np.random.default_rng(seed).integers(2 + 3 * seed, size=(3, 1, 4, 2, 3))
    found = np.full(table.shape, -1)
    for cube, value in decision_list(table):
        cells = np.ix_(*(cube.get(axis, range(size)) for axis, size in enumerate(table.shape)))
        assert (found[cells] < 0).any()
        found[cells] = np.where(found[cells] < 0, value, found[cells])
    np.testing.assert_array_equal(found, table)


@pytest.mark.parametrize("result", [bool, float])
def test_random_typed_trees_equal_predict(result):
    pset, X = typed_set(result), evolved("typed")[1]
    for seed in range(12):
        tree = gs.SemanticTree(gs.genHalfAndHalf(pset, 2, 3, rng=random.Random(seed)), pset)
        for export in (gs.to_sympy, gs.simplify):
            assert holds(export(tree, [*"abc"]), X) == pytest.approx(tree.predict(X).tolist())
        assert gs.to_latex(tree)


def test_deaps_own_multiplexer_set():
    pset = gp.PrimitiveSet("MAIN", 3, "IN")
    for function, count in ((operator.and_, 2), (operator.or_, 2), (operator.not_, 1)):
        pset.addPrimitive(function, count)
    pset.addPrimitive(lambda c, a, b: a if c else b, 3, "if_then_else")
    pset.addTerminal(1)
    pset.addTerminal(0)
    X = pd.DataFrame(settings(3) > 0, columns=pset.arguments)
    for seed in range(10):
        tree = gp.PrimitiveTree(gs.genHalfAndHalf(pset, 1, 4, rng=random.Random(seed)))
        expected = [bool(gp.compile(tree, pset)(*row)) for row in settings(3).tolist()]
        for export in (gs.to_sympy, gs.simplify):
            assert holds(export(tree, pset=pset), X) == expected
        assert run_python(gs.to_python(tree, pset=pset))["predict"](X).tolist() == expected


def test_a_rule_is_written_plainly_as_text_and_latex():
    pset = gs.make_pset(2, domain="rules")
    gs.SemanticSpace(pset, [*product("abc", repeat=2)], [*"uv"] * 4 + ["u"])
    either = "or_(equal(ARG{0}, 'a'), equal(ARG{0}, 'b'))".format
    text = f"if_then_else(and_({either(0)}, {either(1)}), 'u', 'v')"
    tree = gp.PrimitiveTree.from_string(text, pset)
    assert "~" not in gs.to_text(tree, pset=pset).splitlines()[0]
    assert gs.to_latex(tree, [*"xy"], pset=pset).splitlines()[1:3] == [
        r"\text{u} & \text{if } \text{x} \in \{\text{a}, \text{b}\} \wedge "
        r"\text{y} \in \{\text{a}, \text{b}\} \\",
        r"\text{v} & \text{otherwise}",
    ]


def test_a_formula_far_shorter_than_its_normal_forms_stays_as_it_is():
    pset = gs.make_pset(8, ["xor"], domain="boolean")
    text = "and_(xor(xor(ARG0, ARG1), xor(ARG2, ARG3)), xor(xor(ARG4, ARG5), xor(ARG6, ARG7)))"
    x, tree = sympy.symbols("ARG:8"), gp.PrimitiveTree.from_string(text, pset)
    assert gs.simplify(tree, pset=pset) == sympy.Xor(*x[:4]) & sympy.Xor(*x[4:])


def test_what_has_no_short_form_is_refused_with_the_reason():
    with pytest.raises(ValueError, match=r"limit of 20,000.*16 inputs or comparisons.*to_python"):
        gs.simplify(evolved("typed", 0, 60)[0])
    with pytest.raises(ValueError, match="not for a Boolean function or a rule"):
        gs.shorten(*evolved("boolean"))
    pset, X = gs.make_pset(17, domain="rules"), np.eye(17, dtype=int)
    space = gs.SemanticSpace(pset, X, X[0])
    (rule,) = gs.mutGeometric(gs.SemanticTree(gs.genHalfAndHalf(pset), pset), space)
    with pytest.raises(ValueError, match="limited to 16 inputs and 65,536 settings"):
        gs.simplify(rule)
    assert set(gs.to_sympy(rule)) == {0, 1}


def test_latex_compiles_within_the_page(tmp_path):
    X = settings(7)
    models = [as_function(X, np.random.default_rng(0).integers(2, size=128))]
    models += [as_function(X, X.sum(1) % 2), *(individual for individual, _ in cases())]
    body = "\n".join(rf"\[{gs.to_latex(model)}\]" for model in models)
    preamble = r"\documentclass{article}\usepackage{amsmath}\begin{document}"
    (tmp_path / "a.tex").write_text(preamble + body + r"\end{document}", encoding="utf-8")
    command = [program("pdflatex"), "-interaction=nonstopmode", "-draftmode", "a.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert r"Overfull \hbox" not in done.stdout


@pytest.mark.parametrize("domain", ["boolean", "rules"])
def test_the_plot_and_the_command_line_take_them(domain, tmp_path):
    individual, X = evolved(domain, 40, 0)
    ax, predicted = Figure().subplots(), individual.predict(X)
    gs.plot_predictions(individual, X, predicted.tolist(), ax)
    counts = ax.images[0].get_array()
    assert (counts.trace(), len(counts)) == (len(X), len(set(predicted)))
    gs.save(individual, path := tmp_path / "saved.json")
    for to in ("text", "sympy", "latex", "python", "c", "sql"):
        result = CliRunner().invoke(app, ["export", str(path), "--to", to])
        assert result.exit_code == 0, result.output
        if to == "text":
            assert ("output_" if domain == "rules" else "y = ") in result.stdout
    # The first row of words is data, not units, and a gap leaves its own prediction empty.
    pd.concat([X, X[:1].astype(object).assign(E=None)]).iloc[:, ::-1].to_csv(
        table := tmp_path / "rows.csv", index=False
    )
    result = CliRunner().invoke(app, ["predict", str(path), str(table)])
    assert result.stdout.splitlines() == ["prediction", *map(str, predicted), '""']
    assert "unseen label" not in result.stderr
    result = CliRunner().invoke(app, ["export", str(path), "--to", "excel", "--table", str(table)])
    assert result.exit_code == 0, result.output
