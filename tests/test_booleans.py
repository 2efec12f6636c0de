"""Booleans in any spelling are one kind of column, for `predict`, the command and every export."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from exported import Compiled, assert_same, recalculate, run_python, run_sympy
from saved_files import shop
from typer.testing import CliRunner

import deap_gsgp as gs
from deap_gsgp.__main__ import app
from deap_gsgp._core.columns import Column
from deap_gsgp._export.excel import write_value

rng = np.random.default_rng(0)
A, MEMBER = rng.normal(size=120).round(3), rng.random(120) < 0.4
Y = A + 3 * MEMBER
WORDS = {
    "python": ("False", "True"),
    "capitals": ("FALSE", "TRUE"),
    "padded": (" false", "true "),
    "yes": ("no", "Yes"),
    "letters": ("F", "T"),
    "initials": ("n", "y"),
    "digits": ("0", "1"),
}


def spellings(truths):
    """The same booleans, in every form that a DataFrame may hold them."""
    column = pd.Series(truths)
    mixed = [["FALSE", "true"][int(x)] if row % 2 else x for row, x in enumerate(column)]
    return {
        **{dtype: column.astype(dtype) for dtype in ("bool", "boolean", "object", "category")},
        **{dtype: column.astype(dtype) for dtype in ("int64", "float64", "bool[pyarrow]")},
        **{
            name: column.map(dict(zip([False, True], pair, strict=True)))
            for name, pair in WORDS.items()
        },
        "mixed": pd.Series(mixed, dtype=object),
    }


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def from_csv(spelling, folder):
    table = pd.DataFrame({"a": A, "member": spellings(MEMBER)[spelling], "y": Y})
    table.to_csv(folder / "table.csv", index=False)
    run("fit", folder / "table.csv", "--target", "y", "--out", folder / "model.json")
    return gs.load(folder / "model.json")


def test_true_and_false_give_one_model_however_they_are_written(tmp_path):
    forms = spellings(MEMBER)
    models = [from_csv("capitals", tmp_path)] + [
        gs.SemanticRegressor(random_state=0).fit(pd.DataFrame({"a": A, "member": forms[name]}), Y)
        for name in ("bool", "boolean", "object", "category", "python", "padded", "mixed")
    ]
    assert {model.text() for model in models} == {"y = a + 3·[member is true]"}
    assert {model.model_.columns[1].kind for model in models} == {"boolean"}


@pytest.mark.parametrize("fitted_on", ["python", "yes", "letters", "digits"])
def test_a_model_from_a_csv_reads_every_spelling(fitted_on, tmp_path):
    model = from_csv(fitted_on, tmp_path)
    exported = run_python(gs.to_python(model))["predict"]
    for name, member in spellings(MEMBER).items():
        table = pd.DataFrame({"a": A, "member": member})
        assert_same(model.predict(table), Y)
        assert_same(exported(table), Y)
        if name in WORDS:
            table.to_csv(tmp_path / "new.csv", index=False)
            written = run("predict", tmp_path / "model.json", tmp_path / "new.csv")
            assert_same(pd.read_csv(io.StringIO(written.stdout))["prediction"], Y)
            assert "unseen" not in written.stderr
    codes = model.model_.columns[1].truths
    rows = np.column_stack([A, np.where(MEMBER, codes["true"], codes["false"])])
    assert_same(run_sympy(model.sympy(), ["a", "member"], rows), Y)
    assert_same(Compiled(gs.to_c(model), tmp_path).predict(rows), Y)


def old_model_and_rows(name):
    model, table = gs.load(Path(__file__).parent / "format_1" / f"{name}.json"), shop(1)[0][:12]
    fitted_on = "bool" if name == "semantic_booleans" else "padded"
    as_fitted = table.assign(
        member=spellings(table["member"])[fitted_on].map(
            lambda x: x.strip() if isinstance(x, str) else x
        )
    )
    return model, table, model.predict(as_fitted)


@pytest.mark.parametrize("name", ["command_regressor", "semantic_booleans"])
def test_a_model_of_format_1_reads_every_spelling(name):
    model, table, expected = old_model_and_rows(name)
    assert np.ptp(expected - model.predict(table.assign(member=False))) > 2
    for member in spellings(table["member"]).values():
        assert_same(model.predict(table.assign(member=member)), expected)
        assert_same(
            run_python(gs.to_python(model))["predict"](table.assign(member=member)), expected
        )


def test_a_fit_of_format_1_on_booleans_as_labels_goes_on():
    model, (table, y) = old_model_and_rows("command_regressor")[0], shop()
    table["member"] = table["member"].map({True: "true", False: "false"})
    before = model.history_
    after = model.set_params(warm_start=True).fit(table, y).history_
    assert after["error"][:9].equals(before["error"][:9]) and len(after) >= len(before)
    assert after["error"].iloc[-1] == pytest.approx(before["error"].iloc[-1], rel=0.02)


def test_a_workbook_reads_the_cells_that_people_type(tmp_path, monkeypatch):
    cases = [
        (from_csv(name, tmp_path), pd.DataFrame({"a": A, "member": MEMBER})[:12], Y[:12])
        for name in ("python", "yes")
    ]
    cases.append(old_model_and_rows("command_regressor"))
    typed = [(False, True), (0, 1), ("false", "TRUE"), ("No ", "yes")]
    paths = [tmp_path / f"{number}.xlsx" for number in range(2 * len(cases))]
    for path, (model, table, _) in zip(paths[:3], cases, strict=True):
        gs.to_excel(model, path, table)
    for path, (model, table, _) in zip(paths[3:], cases, strict=True):

        def retype(sheet, row, place, value, table=table):
            if sheet.name == "model" and row and table.columns[place] == "member":
                value = typed[row % 4][int(table["member"][row - 1])]
            write_value(sheet, row, place, value)

        monkeypatch.setattr("deap_gsgp._export.excel.write_value", retype)
        gs.to_excel(model, path, table)
    for sheet, (_, _, expected) in zip(recalculate(paths, tmp_path), cases * 2, strict=True):
        assert_same(sheet["prediction"], expected)


def test_a_new_gap_among_yes_and_no_is_announced(tmp_path):
    model = from_csv("yes", tmp_path)
    with pytest.warns(UserWarning, match="'member' has 1 missing.*unseen label"):
        model.predict(pd.DataFrame({"a": 0.0, "member": ["yes", None]}))


def test_gaps_among_booleans_are_kept_and_any_other_word_is_refused():
    member = pd.Series(MEMBER, dtype="boolean").mask(np.arange(120) % 9 == 0)
    table = pd.DataFrame({"a": A, "member": member})
    model = gs.SemanticRegressor(random_state=0).fit(table, A + member.astype(float).fillna(-2))
    new = pd.DataFrame({"a": 0.0, "member": ["TRUE", None, "no"]})
    np.testing.assert_allclose(model.predict(new), [1, -2, 0], atol=1e-6)
    np.testing.assert_allclose(
        run_python(gs.to_python(model))["predict"](new), [1, -2, 0], atol=1e-6
    )
    with pytest.raises(ValueError, match=r"'member' held booleans.*'maybe'"):
        model.predict(new.assign(member=["true", "maybe", "no"]))


@pytest.mark.parametrize(
    ("levels", "codes"),
    [
        (("false", "true", "unknown"), (0, 1)),
        (("TRUE", "false"), (1, 0)),
        (("true",), (None, 0)),
        (("No", "No internet", "Yes"), (0, 2)),
        (("F", "M"), (None, None)),
        (("dk", "no", "se"), (None, None)),
        (("0", "1", "2"), (None, None)),
    ],
)
def test_a_boolean_matches_a_label_only_where_that_label_is_a_truth(levels, codes):
    truths = Column("x", "category", levels=levels).truths
    assert (truths.get("false"), truths.get("true")) == codes
