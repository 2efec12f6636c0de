"""Every export of every estimator, on a table with gaps, categories, dates and awkward text."""

import json
import pickle
import runpy
import subprocess
import sys
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy
from databases import DIALECTS, run_sql
from exported import (
    AWKWARD_NAMES,
    Compiled,
    assert_same,
    count_nodes,
    recalculate,
    run_python,
    run_sympy,
)
from scipy.special import softmax
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import deap_gsgp as gs

LEVELS = ["=1+1", "<b>*</b>", "<r>a</r>", "Red", "red", '*/ "q"']
REGRESSORS = [
    gs.SSHCRegressor(max_iter=6, stop=None, random_state=0),
    gs.SLMRegressor(max_iter=3, stop=None, random_state=0),
    gs.GSGPRegressor(variant="SLIM*ABS", max_iter=12, p_crossover=0.1, random_state=0),
    gs.SemanticRegressor(max_iter=6, random_state=0),
]
CLASSIFIERS = [
    gs.SSHCClassifier(max_iter=5, stop=None, random_state=0),
    gs.SemanticClassifier(max_iter=3, random_state=0),
    gs.SLMClassifier(max_iter=1, stop=None, random_state=0),
]
LABELS = {"text": np.array(["=A1", "*/ <b>", "c"]), "binary": np.array([3, 7, 7])}
CASES = [(each, None) for each in REGRESSORS]
CASES += [(CLASSIFIERS[1], "binary"), *zip(CLASSIFIERS, ["binary", "text", "text"], strict=True)]


def make_table(rows, seed):
    rng = np.random.default_rng(seed)
    size, level, days = rng.uniform(1, 5, rows), rng.integers(6, size=rows), rng.random(rows) * 900
    gaps = np.arange(rows) % 7
    table = pd.DataFrame(
        {
            "=SUM(1)": size,
            "flow rate": np.where(gaps == 1, np.nan, rng.normal(size=rows)),
            "<r>kind</r>": np.where(gaps == 2, None, np.array(LEVELS, dtype=object)[level]),
            "N": pd.Categorical(np.where(gaps == 3, np.nan, rng.choice([4, 6], rows))),
            "*/ day": pd.Timestamp("2020", tz="Asia/Tokyo") + pd.to_timedelta(days, "D").round("s"),
            "id": [f"row {number}" for number in range(rows)],
        }
    )
    table.loc[gaps == 4, "*/ day"] = pd.NaT
    return table, size**2 + 4 * level + days / 50 + 9 * (gaps == 1) + 8 * (table["N"] == 6).values


TRAIN, TARGET = make_table(90, 0)
NEW = make_table(15, 1)[0]
NEW.iloc[0, 2], NEW.iloc[5, 0] = "RED", np.nan  # a label and a gap that training never saw


def encoded(table, model):
    """The documented numbers, worked out apart from the package's own encoder."""
    days = (table["*/ day"] - pd.Timestamp("1970", tz="UTC")).dt.total_seconds() / 86400
    kinds = [
        np.nan if pd.isna(label) else sorted(LEVELS).index(label) if label in LEVELS else -1
        for label in table["<r>kind</r>"]
    ]
    assert model.columns[2].levels == tuple(sorted(LEVELS))
    assert model.columns[3].kind == "unused" or model.columns[3].levels == ("4", "6")
    counts = (table["N"].astype(float) - 4) / 2
    return np.column_stack([*table.iloc[:, :2].T.values, kinds, counts, days, np.zeros(len(table))])


@pytest.fixture(scope="module")
def fitted():
    """For each case: the estimator, its predictions for NEW, and its probabilities or None."""
    results = []
    for template, labels in CASES:
        y = TARGET if labels is None else LABELS[labels][pd.qcut(TARGET, 3, labels=False)]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Column")
            estimator = clone(template).fit(TRAIN, y)
            results.append(
                (estimator, estimator.predict(NEW), labels and estimator.predict_proba(NEW))
            )
    return results


@pytest.fixture(params=range(len(CASES)), ids=[f"{type(e).__name__}-{y}" for e, y in CASES])
def case(request, fitted):
    return fitted[request.param]


def test_sympy_equals_predict(case):
    estimator, predicted, probabilities = case
    rows = encoded(NEW, estimator.model_)
    rows[5, 0] = np.quantile(TRAIN.iloc[:, 0], 0.5, method="lower")
    sizes, is_plain = [], int(estimator.model_.is_plain)
    # lambdify would build the whole formula again for each awkward name.
    plain_names = [f"column{place}" for place in range(NEW.shape[1])]
    plain = {sympy.Symbol(x): sympy.Symbol(y) for x, y in zip(NEW, plain_names, strict=True)}
    # A plain formula is simplified without its piece for the first row's unseen label.
    for formula, first in ((gs.to_sympy(estimator), 0), (estimator.sympy(), is_plain)):
        parts = [formula] if probabilities is None else list(formula.values())
        values = np.column_stack([run_sympy(x.xreplace(plain), plain_names, rows) for x in parts])
        sizes.append(sum(map(count_nodes, parts)))
        if probabilities is None:
            assert_same(values[first:, 0], predicted[first:])
        else:
            assert list(formula) == list(estimator.classes_)
            assert_same(softmax(values[first:], axis=1), probabilities[first:])
    assert sizes[1] <= sizes[0]


def test_python_takes_the_raw_columns(case):
    estimator, predicted, probabilities = case
    module = run_python(gs.to_python(estimator))
    for table in (NEW, NEW.iloc[:, ::-1], NEW.convert_dtypes(), NEW.to_numpy().tolist()):
        if probabilities is None:
            assert_same(module["predict"](table), predicted)
        else:
            assert module["predict"](table).tolist() == predicted.tolist()
            assert_same(module["predict_proba"](table), probabilities)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_sql_takes_the_raw_columns(case, dialect):
    estimator, predicted, probabilities = case
    actual = run_sql(gs.to_sql(estimator, dialect), NEW, dialect)
    assert_same(actual, predicted if probabilities is None else probabilities)


def test_c_takes_the_listed_codes(case, tmp_path):
    estimator, predicted, probabilities = case
    source, rows = gs.to_c(estimator), encoded(NEW, estimator.model_)
    assert f"{sorted(LEVELS).index('red')}: 'red'" in source
    compiled = Compiled(source, tmp_path)
    if probabilities is None:
        assert_same(compiled.predict(rows), predicted)
    else:
        assert (estimator.classes_[compiled.predict(rows).astype(int)] == predicted).all()
        assert_same(compiled.predict_proba(rows, len(estimator.classes_)), probabilities)


def test_libreoffice_recalculates_raw_columns_and_keeps_text(fitted, tmp_path):
    paths = [tmp_path / f"{number}.xlsx" for number in range(len(fitted) + 1)]
    for path, (estimator, _, _) in zip(paths, fitted, strict=False):
        gs.to_excel(estimator, path, NEW.iloc[:, ::-1])
    gs.to_excel(fitted[0][0], paths[-1])
    *tables, typical = recalculate(paths, tmp_path)
    for table, (estimator, predicted, probabilities) in zip(tables, fitted, strict=True):
        read = [column.name for column in estimator.model_.columns if column.kind != "unused"]
        assert "id" not in read and list(table)[: len(read) + 1] == [*read, "prediction"]
        assert table["<r>kind</r>"] == NEW["<r>kind</r>"].fillna("").tolist()
        if probabilities is None:
            assert_same(table["prediction"], predicted)
        else:
            assert table["prediction"] == predicted.tolist()
            shown = [table[f"probability: {label}"] for label in estimator.classes_]
            assert_same(np.transpose(shown), probabilities)
    row = pd.DataFrame(typical).iloc[:, :5]
    assert typical["prediction"] == pytest.approx(fitted[0][0].predict(row), rel=1e-6)


def test_a_workbook_refuses_the_wrong_columns_and_keeps_the_old_file(fitted, tmp_path):
    path = tmp_path / "model.xlsx"
    gs.to_excel(fitted[0][0], path)
    with pytest.raises(ValueError, match="lacks the column 'N'"):
        gs.to_excel(fitted[0][0], path, NEW.rename(columns={"N": "M"}))
    with pytest.raises(ValueError, match=r"\(rows, 6\), not \(2, 3\)"):
        gs.to_excel(fitted[0][0], path, np.ones((2, 3)))
    assert zipfile.ZipFile(path).testzip() is None


def test_latex_names_classes_and_levels(fitted):
    latex = fitted[-1][0].latex()
    assert latex.startswith(r"\begin{aligned}") and r"s_{\text{=A1}} &=" in latex
    assert r"\text{$<$r$>$kind$<$/r$>$}\text{ is Red}\right]" in fitted[1][0].latex()


def test_exported_python_needs_only_numpy(fitted, tmp_path):
    (tmp_path / "model.py").write_text(gs.to_python(fitted[0][0]), encoding="utf-8")
    script = (
        "import sys, model;"
        "print(model.predict([[2, None, 'Red', 4, '2021-03-04', 'a']]).tolist());"
        "assert not {'pandas', 'deap_gsgp', 'scipy'} & set(sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
    row = pd.DataFrame([[2, None, "Red", 4, pd.Timestamp("2021-03-04"), "a"]], columns=NEW.columns)
    assert_same(json.loads(printed), fitted[0][0].predict(row))


@pytest.mark.parametrize("template", REGRESSORS, ids=lambda each: type(each).__name__)
@pytest.mark.parametrize(
    ("scale", "offset", "unit"), [(1e300, 0, 1), (1, 0, 1e-12), (1, 0, 1e12), (60, 1.7e9, 1)]
)
def test_extreme_scales_and_far_rows_equal_predict(template, scale, offset, unit, tmp_path):
    base = np.random.default_rng(0).uniform(-1, 1, (60, 3))
    X = offset + scale * base
    estimator = clone(template).fit(X, unit * (base[:, 0] * base[:, 1] + np.sin(3 * base[:, 2])))
    formula = pickle.loads(pickle.dumps(gs.simplify(estimator, list("abc"))))
    module, compiled = run_python(gs.to_python(estimator)), Compiled(gs.to_c(estimator), tmp_path)
    for rows in (X, offset + 100 * scale * base):
        expected = estimator.predict(rows)
        assert_same(run_sympy(formula, "abc", rows), expected)
        assert_same(module["predict"](rows), expected)
        assert_same(compiled.predict(rows), expected)


def test_a_frames_awkward_names_reach_every_export(tmp_path):
    values = np.random.default_rng(0).normal(size=(30, len(AWKWARD_NAMES)))
    table = pd.DataFrame(values, columns=AWKWARD_NAMES)
    estimator = gs.SLMRegressor(max_iter=1, random_state=0).fit(table, values.sum(axis=1))
    expected = estimator.predict(table)
    assert estimator.sympy().free_symbols == set(map(sympy.Symbol, AWKWARD_NAMES))
    assert_same(run_sympy(estimator.sympy(), AWKWARD_NAMES, values), expected)
    assert_same(run_python(gs.to_python(estimator))["predict"](table), expected)
    assert_same(Compiled(gs.to_c(estimator), tmp_path).predict(values), expected)


@pytest.mark.parametrize("export", [gs.to_sympy, gs.to_latex, gs.to_python, gs.to_c])
def test_only_models_export(export):
    with pytest.raises(NotFittedError):
        export(gs.SSHCRegressor())
    with pytest.raises(TypeError, match="not a str"):
        export("x + 1")


@pytest.mark.filterwarnings("ignore:Column")
@pytest.mark.parametrize("place", [0, -1], ids=["regressor", "classifier"])
def test_the_short_view_reports_its_true_distance(fitted, place):
    estimator, predicted, probabilities = fitted[place]
    short = gs.shorten(estimator, NEW, digits=3)
    rows = encoded(NEW, estimator.model_)
    rows[5, 0] = estimator.model_.columns[0].fill
    if probabilities is None:
        gaps = run_sympy(short.formula, NEW.columns, rows) - predicted
        numbers = short.formula.atoms(sympy.Float)
        assert numbers and all(float(f"{x:.3g}") == float(x) for x in numbers)
    else:
        scores = [run_sympy(score, NEW.columns, rows) for score in short.formula.values()]
        gaps = softmax(scores, axis=0).T - probabilities
    assert short.max_distance == pytest.approx(np.abs(gaps).max(), rel=1e-6)
    assert short.rms_distance == pytest.approx(np.sqrt(np.mean(gaps**2)), rel=1e-6)
    assert gs.shorten(estimator, NEW, digits=12).max_distance < 1e-4 * short.max_distance


def test_the_example_writes_each_export(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "export_formula.py"))
    assert {path.suffix for path in tmp_path.iterdir()} == {".tex", ".py", ".c", ".xlsx"}
    predict = run_python((tmp_path / "model.py").read_text())["predict"]
    assert_same(predict(example["X"]), example["model"].predict(example["X"]))
