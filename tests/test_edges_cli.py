"""The command keeps a finished model, and needs only the columns that it reads."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from databases import select
from test_cli import predictions, run
from test_edges_labels import SECRETS, customers, smokers

import deap_gsgp as gs
from deap_gsgp._cli import fit as fit_command

pytestmark = pytest.mark.usefixtures("shared_boosting")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pressing(monkeypatch, fit, gen):
    """Ctrl-C in that fit of the command: as it starts, or after that generation."""
    titles = []

    def press(now):
        if len(titles) > fit and now.gen == gen:
            raise KeyboardInterrupt

    @contextmanager
    def progress(title):
        titles.append(title)
        yield press

    def search(self, problem, plan):
        made = real(self, problem, plan)
        if len(titles) > fit and not gen:
            made.laws.find = lambda *_: (_ for _ in ()).throw(KeyboardInterrupt)
        return made

    real = gs.SemanticRegressor._search
    monkeypatch.setattr(fit_command, "progress", progress)
    monkeypatch.setattr(gs.SemanticRegressor, "_search", search)


@pytest.mark.parametrize("fit", [0, 1])
def test_a_finished_law_outlasts_ctrl_c_in_a_second_run(fit, monkeypatch):
    table = pd.DataFrame(np.random.default_rng(0).uniform(1, 5, (60, 2)), columns=["a", "b"])
    table.assign(y=2.5 * table.a / table.b).to_csv("t.csv", index=False)
    command = "fit", "t.csv", "-t", "y", "-o", "m.json", "--checkpoint", "c.json"
    run(*command)
    pressing(monkeypatch, fit, 0)
    run(*command, status=130)
    for name in ("m.json", "c.json"):
        assert gs.load(name).predict(table) == pytest.approx(2.5 * table.a / table.b)


def test_an_interrupted_fit_replaces_only_a_model_that_is_no_better(monkeypatch):
    table, y = customers(0)
    table[["a", "b"]].assign(y=y).to_csv("t.csv", index=False)
    command = "fit", "t.csv", "-t", "y", "-o", "m.json", "--method", "slm"
    run(*command)
    finished = Path("m.json").read_text()
    pressing(monkeypatch, 0, 3)
    assert "m.interrupted.json" in run(*command, "--report", "r.html", status=130).stderr
    assert Path("m.json").read_text() == finished and not Path("r.html").exists()
    Path("m.interrupted.json").replace("m.json")
    pressing(monkeypatch, 0, 4)
    run(*command, status=130)
    assert gs.load("m.json").n_iter_ == 4 and not Path("m.interrupted.json").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="It needs the shell's ulimit.")
def test_output_that_a_full_disk_cuts_short_is_an_error():
    gs.save(gs.SSHCRegressor(max_iter=20, stop=None).fit(*smokers()), "m.json")
    command = f"ulimit -f 2; exec '{sys.executable}' -B -m deap_gsgp export m.json --to c > m.c"
    environment = os.environ | {"PYTHONUNBUFFERED": "1"}
    result = subprocess.run(command, shell=True, env=environment, capture_output=True, text=True)
    assert result.returncode == 1 and result.stderr.count("\n") == 1, result.stderr


@pytest.mark.parametrize("is_wrapped", [False, True])
def test_ctrl_c_after_the_search_says_that_the_model_is_saved(is_wrapped, monkeypatch):
    def press(*_):
        if is_wrapped:
            raise ValueError("not a valid buffer format") from KeyboardInterrupt()
        raise KeyboardInterrupt

    monkeypatch.setattr(fit_command, "measure", press)
    pd.DataFrame({"x": range(40), "y": range(0, 80, 2)}).to_csv("t.csv", index=False)
    result = run("fit", "t.csv", "-t", "y", "-o", "m.json", "--report", "r.html", status=130)
    assert "saved to m.json, but r.html is not its report" in result.stderr
    assert gs.load("m.json").predict(pd.DataFrame({"x": [7]})) == pytest.approx(14)


def test_unread_columns_are_not_needed_stored_or_shown():
    table, y = customers(2)
    table.assign(y=y).to_csv("t.csv", index=False)
    outputs = "-o", "m.json", "--report", "r.html", "--no-stability"
    shown = run("fit", "t.csv", "-t", "y", "--max-length", 12, "--seed", 2, *outputs).stdout
    shown += Path("m.json").read_text() + Path("r.html").read_text()
    shown += "".join(run("export", "m.json", "--to", to).stdout for to in ("c", "python", "sql"))
    assert not any(secret in shown for secret in SECRETS)
    table[["b", "a"]].to_csv("few.csv", index=False)
    expected = predictions("m.json", "t.csv", "--interval")
    pd.testing.assert_frame_equal(predictions("m.json", "few.csv", "--interval"), expected)
    run("export", "m.json", "--to", "excel", "--table", "few.csv")


def test_a_constant_model_predicts_for_any_table():
    gs.save(gs.SemanticRegressor().fit(pd.DataFrame({"a": [1.0, 2, 3]}), [7, 7, 7]), "m.json")
    Path("t.csv").write_text("p,q\n1,2\n3,4\n")
    assert predictions("m.json", "t.csv")["prediction"].tolist() == [7, 7]


def test_labels_and_durations_are_read_as_in_python():
    table, y = smokers()
    table["age"] = pd.to_timedelta(table["age"].round(), "min")
    gs.save(model := gs.SemanticRegressor(max_length=6, random_state=0).fit(table, y), "m.json")
    Path("t.csv").write_text("smoker,age\nNever,0:40:00\nformer,0:40:00\n")
    result = run("predict", "m.json", "t.csv")
    assert result.stderr.count("former") == 1 and "Never" not in result.stderr
    rows = pd.DataFrame({"smoker": ["never", "former"], "age": pd.Timedelta(minutes=40)})
    with pytest.warns(UserWarning):
        expected = model.predict(rows)
    assert predictions("m.json", "t.csv")["prediction"].tolist() == pytest.approx(expected)


def test_labels_that_seldom_repeat_are_an_input_if_they_show_an_effect():
    rng, codes = np.random.default_rng(0), np.r_[:12, :8]
    table = pd.DataFrame({"batch": [f"b{code}" for code in codes], "x": rng.normal(size=20)})
    table.assign(y=rng.normal(0, 20, 12)[codes] + table.x).to_csv("t.csv", index=False)
    run("fit", "t.csv", "-t", "y", "--method", "slm", "-o", "m.json")
    assert len(gs.load("m.json").model_.columns[0].levels) == 12


def test_a_template_gives_no_number_for_a_row_that_lacks_its_input():
    table = pd.DataFrame({"x": np.arange(1.0, 9), "z": 0.0})
    gs.save(gs.SemanticRegressor(template="a*x").fit(table, 2 * table.x), "m.json")
    Path("t.csv").write_text("x,id\n3,a\n,b\n")
    assert run("predict", "m.json", "t.csv", "--keep", "id").stdout.splitlines()[2] == "b,"


def test_a_published_table_goes_to_a_report_and_to_postgresql(shared_data):
    path = shared_data / "as-published" / "penguins.csv"
    run("fit", path, "-t", "body_mass_g", "-o", "m.json", "--report", "r.html", "--no-stability")
    assert "lower than a constant" in Path("r.html").read_text(encoding="utf-8")
    table = pd.read_csv(path)
    table.loc[0, "species"], table.loc[1, "species"] = " ADELIE", "Emperor"
    table.to_csv("new.csv", index=False)
    types = {"bill_length_mm": "REAL", "bill_depth_mm": "NUMERIC(4, 1)", "species": "CHAR(12)"}
    for length in ((), ("--length", 12)):
        sql = run("export", "m.json", "--to", "sql", "--dialect", "postgres", *length).stdout
        expected = predictions("m.json", "new.csv", *length)["prediction"]
        np.testing.assert_allclose(select(sql, table, "postgres", types)[:, 0], expected, rtol=1e-9)
