"""A model's structure is what its nodes compute, in memory, in a file and from an old file."""

import ast
import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from plain_tables import every_kind_of_column
from saved_files import KINDS

import deap_gsgp as gs
from deap_gsgp._data.encoding import encode
from deap_gsgp._engine.evaluation import evaluate
from deap_gsgp._model.sum_of_products import SumOfProducts

HERE = Path(__file__).parent


def summed(structure, columns):
    """The scores, term by term in NumPy."""
    sums = np.zeros((structure.n_scores, columns.shape[1]))
    for term, coefficient in structure.pairs:
        factors = [evaluate([factor.node()], columns)[0] for factor in term.factors]
        sums[term.score] += coefficient * np.prod(factors, axis=0)
    low, high, is_exponential = structure.link
    return np.clip(np.exp(sums) if is_exponential else sums, low, np.inf if high is None else high)


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("max_length", [None, 15])
@pytest.mark.parametrize("n_classes", [0, 3])
def test_the_terms_add_up_to_the_prediction(n_classes, max_length, seed, tmp_path):
    X, y = every_kind_of_column(300)
    kind = gs.SemanticClassifier if n_classes else gs.SemanticRegressor
    y = np.digitize(y, np.quantile(y, [0.3, 0.7])) if n_classes else y
    model = kind(max_iter=4, max_length=max_length, random_state=seed).fit(X, y)
    gs.save(model, tmp_path / "model.json")
    expected = model.decision_function(X).T if n_classes else model.predict(X)[None]
    for each in (model.model_, gs.load(tmp_path / "model.json").model_):
        assert isinstance(each.structure, SumOfProducts)
        found = summed(each.structure, encode(X, each.columns))
        np.testing.assert_allclose(found, expected, atol=1e-9)


def sum_of(document):
    model = document["model"]
    return model["front"][model["chosen"]]["structure"]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda total: total["coefficients"].pop(), "do not match its coefficients"),
        (lambda total: total["coefficients"].reverse(), "not those of its nodes"),
        (lambda total: total["factors"][0].__setitem__(1, "bump"), "no factor 'bump'"),
        (lambda total: total["factors"][0].__setitem__(0, 99), "out of range"),
        (lambda total: total["terms"][-1].append(999), "damaged"),
    ],
)
def test_a_structure_that_is_not_the_models_is_refused(damage, words, tmp_path):
    document = json.loads((HERE / "format_3" / "plain_regressor.json").read_text())
    damage(sum_of(document))
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(gs.ModelFileError, match=words):
        gs.load(tmp_path / "model.json")


@pytest.mark.parametrize("name", ["plain_regressor", "template_by_group"])
def test_an_old_file_names_its_constants_and_exports_them(name, tmp_path):
    model = gs.load(HERE / "format_2" / f"{name}.json")
    saved = json.loads((HERE / "format_2" / f"{name}.json").read_text())["model"]
    covariance = saved["uncertainties"][saved["chosen"]]["covariance"]
    errors = covariance["deviation"] * np.linalg.norm(covariance["root"], axis=0)
    np.testing.assert_allclose(np.sort(model.constants_["std_error"]), np.sort(errors))
    gs.to_excel(model, tmp_path / "model.xlsx")
    assert (tmp_path / "model.xlsx").stat().st_size


@pytest.mark.parametrize("name", ["plain_regressor", "plain_classes", "shared_patches"])
def test_an_old_files_plain_and_spline_climbs_are_read_back_and_go_on(name):
    X, y = KINDS[name][0]()
    model = gs.load(HERE / "format_2" / f"{name}.json")
    state, columns = model._fitted, encode(X, model._fitted.frame.columns)
    climbs = [climb for climb in state.climbs if climb.structure]
    assert climbs
    for climb in climbs:
        nodes = evaluate(climb.stages[-1], evaluate(state.frame.inputs, columns))
        np.testing.assert_allclose(summed(climb.structure, columns), nodes, atol=1e-9)
    before = model.history_["error"]
    model.set_params(warm_start=True, max_iter=model.n_iter_ + 2).fit(X, y)
    assert len(model.history_) == len(before) + 2
    assert model.history_["error"].iloc[-1] < 0.7 * before[0]


def test_no_two_classes_share_a_name():
    trees = (ast.parse(path.read_text()) for path in Path(gs.__file__).parent.rglob("*.py"))
    classes = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    counts = Counter(node.name.lstrip("_") for node in classes)
    assert len(counts) > 100 and not [name for name, count in counts.items() if count > 1]
