"""The command, driven as a user would. Most fits use the quick SLM; the rest use the default."""

import io
import json
import re
import subprocess
import sys
import zipfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy
from typer.testing import CliRunner

import deap_gsgp as gs
from deap_gsgp._cli import app
from deap_gsgp._cli import fit as fit_command

pytestmark = pytest.mark.usefixtures("shared_boosting")

QUICK = ("--method", "slm")


def run(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def fit_json(*arguments):
    return json.loads(run("fit", *arguments, "--json").stdout)


def predictions(*arguments):
    return pd.read_csv(io.StringIO(run("predict", *arguments).stdout), keep_default_na=False)


def sales(n=80):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "day": pd.date_range("2024-01-01", periods=n).as_unit("us"),
            "shop": rng.choice(["North", "Far South", "Zoë"], n),
            "doors": rng.choice(["2", "4", "more"], n),
            "flow rate": rng.uniform(0.5, 3, n).round(3),
            "depth": rng.uniform(0, 10, n).round(1),
        }
    )
    signal = 3 * frame["flow rate"] + 2 * (frame["shop"] == "Zoë") + (frame["doors"] == "4")
    frame.loc[::9, "depth"] = np.nan
    return frame.assign(y=(signal + rng.normal(0, 0.2, n)).round(2))


@pytest.fixture(autouse=True)
def in_a_folder_with_a_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sales().to_csv("sales.csv", index=False)


SALES = ("sales.csv", "--target", "y", "--category", "doors")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Fitted on a table with semicolons, decimal commas, day-first dates and a marker."""
    folder = tmp_path_factory.mktemp("model")
    spelling = {"sep": ";", "decimal": ",", "date_format": "%d/%m/%Y", "na_rep": "-200"}
    sales().to_csv(folder / "table.csv", index=False, **spelling)
    path = folder / "model.json"
    run("fit", folder / "table.csv", *SALES[1:], "--na", "-200", "--out", path, *QUICK)
    return path


def expected(model, frame):
    return gs.load(model).predict(frame.drop(columns="y"))


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "deap_gsgp", "fit", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--target" in result.stdout
    assert not re.search(r"\| +(numpy|pandas|numba|sympy|sklearn)$", result.stderr, re.MULTILINE)


def test_the_demo_beats_the_mean_twice():
    output = run("demo").stdout
    assert re.search(r"Stopped at generation \d+ by TIE", output)
    formulas = [float(x) for x in re.findall(r"^  formula +(\S+)", output, re.MULTILINE)]
    (mean,) = re.findall(r"mean predictor +(\S+)", output)
    assert len(formulas) == 2
    assert max(formulas) < 0.9 * float(mean)
    assert "progression = " in output


def test_the_json_formula_is_the_saved_model():
    frame = pd.DataFrame({"x": np.linspace(0, 10, 60)}).assign(y=lambda f: 3.266 * f.x + 5.426)
    frame.to_csv("line.csv", index=False)
    result = fit_json("line.csv", "-t", "y", "-o", "m.json")
    assert (result["rows"], result["task"], result["metric"]) == (60, "regression", "RMSE")
    assert result["test_error"] < 1e-3 * result["constant_error"]
    formula = sympy.lambdify("x", sympy.sympify(result["formula"]))
    assert formula(frame["x"].to_numpy()) == pytest.approx(
        predictions("m.json", "line.csv")["prediction"].to_numpy()
    )


def test_a_long_formula_comes_with_a_short_one_and_a_report(tmp_path):
    X = np.random.default_rng(0).uniform(0, 1, (400, 4))
    y = 10 * np.sin(3 * X[:, 0] * X[:, 1]) + 20 * np.abs(X[:, 2] - 0.5) + np.sin(40 * X[:, 3])
    pd.DataFrame(X, columns=list("abcd")).assign(y=y).to_csv("hard.csv", index=False)
    result = run("fit", "hard.csv", "-t", "y", "--report", "r.html", "-o", "m", "--no-stability")
    length, lines = re.search(r"--length (\d+) picks it\):\n((?:  .*\n)+)", result.stdout).groups()
    short = gs.load("m").at_length(int(length))
    assert " ".join(lines.split()) == short.text() and "tanh" not in lines
    assert re.search(r"held-back rows, such a formula has a held-back RMSE of \d", result.stdout)
    assert "Wrote" in result.stderr and "Wrote" not in result.stdout
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert page.index("What the model does") < page.index(f"--length {length}")
    assert "--stability" in page

    assert run("export", "m", "--to", "text", "--length", length).stdout == short.text() + "\n"
    assert run("export", "m", "--to", "c", "--length", 4).stdout == gs.to_c(short.at_length(4))
    written = predictions("m", "hard.csv", "--length", length)["prediction"]
    assert written.to_numpy() == pytest.approx(short.predict(pd.DataFrame(X, columns=list("abcd"))))


def test_max_length_saves_the_plain_formula_that_it_prints_and_reports_its_stability(tmp_path):
    result = run("fit", *SALES, "--max-length", 8, "-o", "m.json", "--report", "r.html")
    text = gs.load("m.json").text()
    assert f"Formula:\n  {text}\n" in result.stdout and "[shop is Zoë]" in text
    assert "Rounding" not in result.stdout and "measured on a fit to the other 60" in result.stdout
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert re.search(r"is Zo\S+\].*\n.*>10 of 10<.*>10 of 10<", page)
    short = fit_json(*SALES, "--max-length", 8)["short_formula"]
    assert short["text"] == text and short["length"] <= 8


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("fit", *SALES, *QUICK, "--max-length", 9), "--max-length works only"),
        (("fit", *SALES, "--stability"), "is shown in a --report"),
        (("export", "MODEL", "--to", "c", "--length", 9), "--length needs a model from"),
    ],
)
def test_a_length_needs_the_default_search(model, arguments, words):
    assert words in run(*(model if x == "MODEL" else x for x in arguments), status=1).stderr


def test_max_complexity_limits_the_saved_formula():
    run("fit", *SALES, "--max-complexity", 15, "-o", "m.json")
    assert len(list(sympy.preorder_traversal(gs.load("m.json").sympy()))) <= 15


def test_another_spelling_gives_the_same_fit():
    clean = fit_json(*SALES, *QUICK)
    text = sales().to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y", na_rep="n/a")
    with open("sales.csv", "w", encoding="utf-8-sig", newline="\r\n") as file:
        file.write("Sales in 2024\n\n" + text.replace(";shop;", "; shop ;") + ";;;;;\n")
    assert fit_json(*SALES, *QUICK) | {"notices": []} == clean
    assert fit_json(*SALES, *QUICK, "--seed", 1)["formula"] != clean["formula"]


def test_the_latest_rows_are_held_back_by_time():
    result = fit_json(*SALES, *QUICK, "--time", "day", "--ignore", "day")
    y = sales()["y"]
    assert result["constant_error"] == pytest.approx(
        np.sqrt(np.mean((y[60:] - y[:60].mean()) ** 2))
    )
    assert "day" not in result["inputs"]


def test_groups_weights_and_identifiers_are_not_inputs():
    frame = sales().assign(w=[0, *[1, 2] * 39, np.nan], row_id=range(80))
    frame.assign(code=[f"c{row}" for row in range(80)]).to_csv("sales.csv", index=False)
    result = fit_json(*SALES, *QUICK, "--group", "shop", "--weights", "w", "-o", "m.json")
    assert result["inputs"] == ["day", "doors", "flow rate", "depth"]
    assert result["rows"] == 78
    assert result["test_rows"] in frame["shop"][1:-1].value_counts().to_numpy()
    notices = " ".join(result["notices"])
    assert all(part in notices for part in ("line 81", "zero: line 2", "'row_id'", "'code'"))
    frame[result["inputs"]].to_csv("new.csv", index=False)
    assert len(predictions("m.json", "new.csv")) == 80


def test_two_numbers_are_classes_unless_told_otherwise():
    sales().assign(y=lambda f: (f["y"] > 6) * 1.0).to_csv("sales.csv", index=False)
    result = fit_json(*SALES, "-o", "m.json")
    assert (result["task"], result["classes"]) == ("classification", [0, 1])
    found = predictions("m.json", "sales.csv")
    assert found["prediction"].tolist() == (found["probability_1"] > 0.5).tolist()
    assert fit_json(*SALES, *QUICK, "--task", "regression")["metric"] == "RMSE"


class TestPredict:
    def test_one_ambiguous_row_is_read_as_in_the_fit(self, model, tmp_path):
        text = "day;shop;doors;flow rate;depth\n01/02/2024;North;4;1,234;-200\n"
        (tmp_path / "new.csv").write_text(text)
        row = [pd.Timestamp("2024-02-01"), "North", "4", 1.234, np.nan, 0]
        frame = pd.DataFrame([row], columns=sales().columns)
        assert predictions(model, "new.csv")["prediction"][0] == expected(model, frame)[0]

    @pytest.mark.parametrize("name", ["new.csv", "new.tsv", "new.xlsx", "new.parquet"])
    def test_another_spelling_gives_the_same_predictions(self, model, name):
        frame = sales().query("doors != 'more'")
        other = frame.assign(
            doors=frame["doors"].astype(float), shop=frame["shop"].str.upper(), extra="?!"
        ).rename(columns={"flow rate": "Flow_Rate"})
        other = other.iloc[:, ::-1]
        {
            "new.csv": lambda: other.to_csv(name, index=False),
            "new.tsv": lambda: other.to_csv(name, sep="\t", date_format="%m/%d/%Y"),
            "new.xlsx": lambda: other.to_excel(name, index=False),
            "new.parquet": lambda: other.to_parquet(name),
        }[name]()
        found = predictions(model, name)["prediction"].to_numpy()
        assert found == pytest.approx(expected(model, frame), rel=1e-12)

    def test_novel_rows_are_predicted_and_named(self, model, tmp_path):
        rows = "2024-01-05,West,2,1,1\nNA,NA,NA,NA,NA\n2024-01-05,North,2,99,\n"
        (tmp_path / "new.csv").write_text("day,shop,doors,flow rate,depth\n" + rows)
        result = run("predict", model, "new.csv", "--keep", "shop", "-o", "out.csv")
        written = pd.read_csv("out.csv", keep_default_na=False)
        assert written["shop"].tolist() == ["West", "NA", "North"]
        assert np.isfinite(written["prediction"]).all()
        assert "'shop' has unseen categories on line 2: 'West'" in result.stderr
        assert re.search(r"'flow rate' is outside its training range, .* line 4", result.stderr)

    def test_the_encoding_and_the_units_are_remembered(self):
        frame = sales().assign(depth=lambda f: f["depth"].map("{} m".format, na_action="ignore"))
        frame.to_csv("sales.csv", index=False, encoding="cp1252")
        run("fit", *SALES, *QUICK, "--encoding", "cp1252", "-o", "m.json")
        found = predictions("m.json", "sales.csv")["prediction"].to_numpy()
        assert found == pytest.approx(expected("m.json", sales()), rel=1e-12)
        frame.assign(depth="3 ft").to_csv("feet.csv", index=False)
        result = run("predict", "m.json", "feet.csv", "--encoding", "utf-8", status=1)
        assert "'3 ft' is not in 'm'" in result.stderr

    def test_a_table_without_names_may_lack_the_target(self, tmp_path):
        frame = sales()[["y", "flow rate", "depth"]].dropna()
        frame.to_csv("bare.csv", index=False, header=False)
        run("fit", "bare.csv", "--header", 0, "-t", "x1", "-o", "m.json", *QUICK)
        frame.drop(columns="y").to_csv("new.csv", index=False, header=False)
        assert predictions("m.json", "new.csv").equals(predictions("m.json", "bare.csv"))

    def test_a_model_from_python_and_a_table_of_one_column(self, tmp_path):
        estimator = gs.SLMRegressor(max_iter=5).fit([[1.0], [2.0], [4.0]], [1, 2, 3])
        gs.save(estimator, "m.json")
        (tmp_path / "new.csv").write_text("x0\n1,5\n2,25\n")
        found = predictions("m.json", "new.csv")["prediction"].to_numpy()
        assert found == pytest.approx(estimator.predict([[1.5], [2.25]]))


def test_every_export(model, tmp_path):
    assert "Symbol('flow rate')" in run("export", model, "--to", "sympy").stdout
    assert run("export", model, "--to", "latex").stdout.strip() == gs.to_latex(gs.load(model))
    assert run("export", model, "--to", "c").stdout == gs.to_c(gs.load(model))
    run("export", model, "--to", "python", "-o", "formula.py")
    assert (tmp_path / "formula.py").read_text(encoding="utf-8") == gs.to_python(gs.load(model))
    run("export", model, "--to", "excel", "-o", "f.xlsx", "--table", "sales.csv")
    with zipfile.ZipFile("f.xlsx") as book:
        assert book.read("xl/worksheets/sheet1.xml").count(b"<f>") >= 80


def test_names_and_labels_stay_text():
    labels = ["=1+1", "[bold]b[/bold]", "\x1b[31mred", "@SUM(A1)"]
    frame = pd.DataFrame({"=x[/]\x1b[2J": np.arange(80.0), "[red]y": np.repeat(labels, 20)})
    frame.to_csv("odd.csv", index=False)
    fitted = run("fit", "odd.csv", "-t", "[red]y", "-o", "m.json", "--max-time", 1)
    assert "[bold]b[/bold]" in fitted.stdout and r"=x[/]\x1b[2J" in fitted.stdout
    output = run("predict", "m.json", "odd.csv", "--keep", frame.columns[0], "--keep", "[red]y")
    assert (
        "\x1b"
        not in fitted.output + output.output + run("export", "m.json", "--to", "sympy").output
    )
    cells = pd.read_csv(io.StringIO(output.stdout), header=None, dtype=str).to_numpy().ravel()
    assert {"'=1+1", "'@SUM(A1)", "[bold]b[/bold]", r"\x1b[31mred"} <= set(cells)
    assert not any(cell.startswith(("=", "@", "+")) for cell in cells)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit sale.csv -t y", "Did you mean sales.csv?"),
        ("fit . -t y", "is a folder"),
        ("fit sales.csv -t dept --category doors", "Did you mean 'depth'?"),
        ("fit sales.csv -t y", "--category 'doors'"),
        ("FIT -o sales.csv", "would be overwritten"),
        ("FIT --report ./sales.csv", "would be overwritten"),
        ("FIT -o a --report a", "two outputs"),
        ("FIT -o nowhere/m.json", "folder does not exist"),
        ("FIT --group shop --time day", "not by both"),
        ("FIT --time shop", "dates or numbers"),
        ("FIT --weights shop", "needs numbers"),
        ("FIT --weights y", "different columns"),
        ("FIT --task classification", "classes that repeat"),
        ("FIT --method slm --max-complexity 9", "only with --method semantic"),
        ("FIT --skip-lines 5-2", "line numbers such as"),
        ("FIT --skip-lines 2-80", "at least 3 usable rows"),
        ("FIT --decimal dot", "point or comma"),
        ("FIT --encoding utf9", "is unknown"),
        ("FIT -t day", "holds dates"),
        ("FIT -t shop --task regression", "Regression needs numbers"),
        ("predict sales.csv sales.csv", "no model file"),
        ("predict MODEL sales.csv -o sales.csv", "would be overwritten"),
        ("predict MODEL sales.csv --keep shops", "Did you mean 'shop'?"),
        ("predict MODEL renamed.csv", "no column 'depth'. Did you mean 'depth2'?"),
        ("predict MODEL serial.csv", "'45000' is not a date"),
        ("export MODEL --to c -o MODEL", "would be overwritten"),
        ("export MODEL --to c --table sales.csv", "--to excel"),
        ("export sales.json --to excel", "sales.xlsx exists already"),
    ],
)
def test_a_mistake_gets_one_message_and_harms_nothing(model, tmp_path, arguments, message):
    sales().rename(columns={"depth": "depth2"}).to_csv("renamed.csv", index=False)
    sales().assign(day=45000).to_csv("serial.csv", index=False)
    (tmp_path / "sales.json").write_bytes(model.read_bytes())
    (tmp_path / "sales.xlsx").write_text("the analyst's own")
    before = {path: path.read_bytes() for path in [model, *tmp_path.iterdir()]}
    words = arguments.replace("FIT", " ".join(["fit", *SALES])).split()
    result = run(*(model if word == "MODEL" else word for word in words), status=1)
    (error,) = [line for line in result.stderr.splitlines() if not line.startswith("Note: ")]
    assert error.startswith("Error: ") and message in error
    assert result.stdout == ""
    assert {path: path.read_bytes() for path in [model, *tmp_path.iterdir()]} == before


@pytest.mark.parametrize("interrupted_fit", [0, 1])
def test_ctrl_c_keeps_a_model_and_the_checkpoint_goes_on(monkeypatch, interrupted_fit):
    straight = fit_json(*SALES, *QUICK)
    titles = []

    @contextmanager
    def progress(title):
        def press_ctrl_c(now):
            if len(titles) > interrupted_fit and now.gen == 3:
                raise KeyboardInterrupt

        titles.append(title)
        yield press_ctrl_c

    with monkeypatch.context() as patch:
        patch.setattr(fit_command, "progress", progress)
        outputs = ("-o", "m.json", "--checkpoint", "c.json", "--report", "r.html")
        result = run("fit", *SALES, *QUICK, *outputs, status=130)
    page = Path("r.html").read_text(encoding="utf-8")
    assert "Ctrl-C: the search was interrupted" in page
    assert len(re.findall(r"(?<!was )fitted on \d+ rows", page)) == 2
    assert len(set(re.findall(r"(?<!was )fitted on \d+ rows", page))) == 1
    assert "best model so far" in result.stderr and "Stopped by Ctrl-C" in result.stdout
    errors = predictions("m.json", "sales.csv")["prediction"] - sales()["y"]
    assert np.sqrt(np.mean(errors**2)) < sales()["y"].std()

    resumed = run("fit", *SALES, *QUICK, "--checkpoint", "c.json", "--json")
    assert "Going on from" in resumed.stderr
    assert json.loads(resumed.stdout) == straight
    for change, what in [(("--seed", 1), "settings"), (("--ignore", "depth"), "data")]:
        result = run("fit", *SALES, *QUICK, "--checkpoint", "c.json", *change, status=1)
        assert f"a fit with other {what}" in result.stderr


def test_ctrl_c_before_any_climb_leaves_an_earlier_model(monkeypatch):
    def press_ctrl_c(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(gs.SLMRegressor, "_search", press_ctrl_c)
    Path("m.json").write_text("earlier")
    run("fit", *SALES, *QUICK, "-o", "m.json", status=130)
    assert Path("m.json").read_text() == "earlier"


def test_a_law_that_is_undefined_on_the_latest_rows_loses_nothing():
    level = np.r_[np.random.default_rng(0).uniform(0.1, 9, 76), -1, -2, -3, -4]
    table = pd.DataFrame({"week": range(80), "level": level, "y": 3 * np.sqrt(level.clip(0))})
    table.to_csv("tank.csv", index=False)
    options = ("--time", "week", "--ignore", "week", "-o", "m.json", "--report", "r.html")
    result = run("fit", "tank.csv", "--target", "y", *options)
    assert "undefined on some" in result.stdout
    assert "undefined on some" in Path("r.html").read_text(encoding="utf-8")
    assert np.isfinite(predictions("m.json", "tank.csv")["prediction"]).all()


def test_a_row_outside_the_formulas_domain_gets_an_empty_prediction():
    X = pd.DataFrame({"x": np.linspace(1, 9, 60)})
    gs.save(gs.SemanticRegressor(random_state=0).fit(X, np.sqrt(X.x)), "root.json")
    Path("new.csv").write_text("x\n4\n-1\n9\n")
    result = run("predict", "root.json", "new.csv")
    written = pd.read_csv(io.StringIO(result.stdout))
    np.testing.assert_allclose(written.prediction, [2, np.nan, 3])
    assert "undefined on line 3" in result.stderr


def test_a_time_limit_is_named():
    assert fit_json(*SALES, "--max-time", 0)["stop_reason"].startswith("max_time")


FIRES = "Algerian_forest_fires_dataset_UPDATE.csv"


@pytest.mark.parametrize(
    ("name", "target", "options", "used", "rows", "notice"),
    [
        ("winequality-red.csv", "quality", [], 1599, 1599, "regression is used"),
        ("AirQualityUCI.csv", "C6H6(GT)", ["--na", "-200"], 8991, 9357, "Dropped 366 rows"),
        ("auto-mpg.csv", "mpg", [], 398, 398, "'name' is left out"),
        ("penguins.csv", "body_mass_g", [], 342, 344, "Dropped 2 rows .* lines 5, 341"),
        ("penguins.csv", "species", [], 344, 344, "^$"),
        ("ENB2012_data.xlsx", "Y1", ["--ignore", "Y2"], 768, 768, "^$"),
        (FIRES, "Classes", ["--skip-lines", "171"], 243, 243, "line 127: the header again"),
    ],
)
def test_published_tables(shared_data, name, target, options, used, rows, notice):
    path = shared_data / "as-published" / name
    result = fit_json(path, "-t", target, "-o", "m.json", "--max-time", 1, *options)
    assert result["rows"] == used
    assert result["test_error"] < result["constant_error"]
    assert re.search(notice, " ".join(result["notices"]))
    found = predictions("m.json", path, *(options if name == FIRES else []))
    assert len(found) == rows
    if target == "species":
        assert result["classes"] == ["Adelie", "Chinstrap", "Gentoo"]
        assert (found["prediction"] == pd.read_csv(path)["species"]).mean() > 0.9


def test_a_published_table_with_a_broken_row(shared_data):
    result = run("fit", shared_data / "as-published" / FIRES, "-t", "FWI", status=1)
    assert "Line 171, column 'DC': '14.6 9'" in result.stderr


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        ("gsgp --variant slim*abs --prune", {"variant": "slim*abs", "prune": True}),
        ("gsgp --variant none --max-time 0.2", {"variant": None, "prune": False}),
        ("slm --hidden-layers 2", {"hidden_layers": 2}),
    ],
)
def test_a_methods_own_flags_reach_the_saved_model(flags, settings):
    run("fit", *SALES, "-o", "m.json", "--method", *flags.split())
    assert settings.items() <= gs.load("m.json").get_params().items()
    assert predictions("m.json", "sales.csv")["prediction"].corr(sales()["y"]) > 0.8


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--variant none", "only with --method gsgp"),
        ("--prune", "use --max-length"),
        ("--method gsgp --variant SLIM+SIG", "Did you mean"),
        ("-t shop --method gsgp", "only a regression"),
    ],
)
def test_a_flag_of_another_method_is_refused(flags, words):
    assert words in " ".join(run("fit", *SALES, *flags.split(), status=1).stderr.split())
