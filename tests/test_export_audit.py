"""The workbook of a plain formula or a law, and LaTeX, in the programs that read them."""

import re
import subprocess
import zipfile

import numpy as np
import pandas as pd
import pytest
from exported import AWKWARD_NAMES, assert_same, program, recalculate
from fitting import mixed_table
from python_calamine import CalamineWorkbook

import deap_gsgp as gs
from deap_gsgp._core import primitives as ops
from deap_gsgp._core.columns import Column
from deap_gsgp._core.graph import add_steps, apply, constant, variable
from deap_gsgp._model.model import Model

pytestmark = pytest.mark.filterwarnings("ignore:Column")
RNG = np.random.default_rng(0)
ROWS = pd.DataFrame(RNG.uniform(1, 3, (40, 2)), columns=["t", "x"]).assign(g=["a", "=1+1"] * 20)
T, X = ROWS["t"], ROWS["x"]
TEMPLATES = {
    "A*exp(-k*t) - k*x**2 + K": 3 * np.exp(-0.7 * T) - 0.7 * X**2 + 2.2,
    "r*exp(-t**2/c1**2)/x": 3.1 * np.exp(-(T**2) / 4.4) / X,
    "a*sin(pi*t/4) + Max(x - b, 0)**p": 1.3 * np.sin(np.pi * T / 4) + (X - 1.5).clip(0) ** 1.7,
}


def formulas(path):
    sheet = zipfile.ZipFile(path).read("xl/worksheets/sheet1.xml").decode()
    return [
        code.replace("&lt;", "<").replace("&gt;", ">") for code in re.findall("<f>(.*?)</f>", sheet)
    ]


def constants(path):
    book = CalamineWorkbook.from_path(path)
    rows = book.get_sheet_by_name("constants", load_merged_cells=False).to_python()
    return {name: (value, error) for name, value, error, _ in rows[1:] if value != ""}


def test_laws_and_templates_recalculate_to_predict(tmp_path):
    fits = [
        gs.SemanticRegressor(template=x, random_state=0).fit(ROWS, y) for x, y in TEMPLATES.items()
    ]
    fits.append(gs.SemanticRegressor(random_state=0).fit(ROWS, 2.7 * T / (1.3 + X) - X**1.5))
    grouped = gs.SemanticRegressor(template="V*t/(K + t)", per_group={"V": "g"}, random_state=0)
    fits.append(grouped.fit(ROWS, (4.4 + (ROWS["g"] == "a")) * T / (1.2 + T)))
    paths = [tmp_path / f"{number}.xlsx" for number in range(len(fits) + 1)]
    for fit, path in zip(fits, paths, strict=False):
        gs.to_excel(fit, path, ROWS)
    gs.to_excel(grouped, paths[-1], ROWS.assign(g="unknown"))
    *tables, unknown = recalculate(paths, tmp_path)
    for fit, table, path in zip(fits, tables, paths, strict=False):
        assert_same(table["prediction"], fit.predict(ROWS))
        assert not any(re.search(r"\d\.\d", code) for code in formulas(path))
    assert not any(isinstance(value, float) for value in unknown["prediction"])
    named = {
        name: value for name, (value, _) in constants(paths[0]).items() if "median" not in name
    }
    assert named == pytest.approx({"A": 3, "k": 0.7, "K_": 2.2})


def test_no_name_of_a_constant_begins_like_a_reference(tmp_path):
    template = "C1*t + R2D2*x + rc3*t*x + c + C_1*t**2"
    fit = gs.SemanticRegressor(template=template, random_state=0).fit(ROWS, np.exp(T) / X)
    gs.to_excel(fit, tmp_path / "m.xlsx")
    assert {*constants(tmp_path / "m.xlsx")} == {"C_1", "R_2D2", "rc_3", "c_", "C_1_"}


def test_a_plain_formula_has_named_constants_and_a_column_for_each_term(tmp_path):
    table, y = mixed_table()
    model, path = (
        gs.SemanticRegressor(max_length=12, random_state=0).fit(table, y),
        tmp_path / "m.xlsx",
    )
    gs.to_excel(model, path, table)
    (sheet,) = recalculate([path], tmp_path)
    first, last = re.fullmatch(r"SUM\((\w)2:(\w)2\)", formulas(path)[0]).groups()
    terms = list(sheet)[ord(first) - 65 : ord(last) - 64]
    assert "y = " + " + ".join(terms).replace("+ −", "− ") == model.text("y")
    assert_same(np.sum([sheet[term] for term in terms], axis=0), model.predict(table))
    listed = [pair for pair in constants(path).values() if pair[1] != ""]
    np.testing.assert_allclose(listed, model.constants_.to_numpy())


def test_a_plain_classifier_recalculates_to_its_probabilities(tmp_path):
    table, y = mixed_table()
    labels, path = pd.qcut(y, 3, labels=["low", "mid", "=high"]).astype(str), tmp_path / "m.xlsx"
    model = gs.SemanticClassifier(max_length=12, random_state=0).fit(table, labels)
    gs.to_excel(model, path, table)
    (sheet,) = recalculate([path], tmp_path)
    shown = [sheet[f"probability: {label}"] for label in model.classes_]
    assert_same(np.transpose(shown), model.predict_proba(table))


def test_a_formula_can_be_filled_down_to_the_last_row(tmp_path):
    for length in range(480, 1000, 40):
        terms = [(2.0, apply(ops.SIN, variable(0)))] * length
        gs.to_excel(Model((Column("a"),), (add_steps(constant(0.0), terms),)), tmp_path / "m.xlsx")
        filled = (re.sub(r"(?<=[A-Z])2\b", "1048576", x) for x in formulas(tmp_path / "m.xlsx"))
        assert max(map(len, filled)) <= 8192


@pytest.mark.parametrize("link", [ops.NEG, ops.EXP])
def test_greek_names_and_sixty_terms_compile_within_the_page(link, tmp_path):
    names = [
        "α",
        "Δt",
        "ρ_water",
        "μ",
        "µg/m³",
        "CO₂",
        "Ω",
        "ταχύτητας",
        "ΑΒΓ",
        "λ",
        *AWKWARD_NAMES,
    ]
    terms = [
        (1.5 + at, apply(ops.SIN, apply(ops.MUL, 2.0 + at, variable(at % len(names)))))
        for at in range(60)
    ]
    score = apply(link, add_steps(constant(0.5), terms))
    latex = gs.to_latex(Model(tuple(map(Column, names)), (score,)))
    assert r"{\alpha}" in latex and r"\text{$\Delta$t}" in latex
    assert r"Overfull \hbox" not in pdflatex([latex], tmp_path)


def pdflatex(formulas, folder):
    body = "\n".join(rf"\[{latex}\]" for latex in formulas)
    page = r"\documentclass{article}\usepackage{amsmath}\begin{document}@\end{document}"
    (folder / "page.tex").write_text(page.replace("@", body), encoding="utf-8")
    command = [program("pdflatex"), "-halt-on-error", "-interaction=nonstopmode", "page.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1000:]
    return done.stdout


def test_units_accents_and_symbols_in_names_compile(tmp_path):
    written = {
        "v (m s⁻¹)": r"\text{v (m s$^{-1}$)}",
        "V̇O₂": r"\text{$\dot{\text{V}}$O$_{2}$}",
        "T (℃)": r"\text{T (°C)}",
        "≈ ⅓": r"\text{$\approx$ 1/3}",
        "₹": r"\text{[indian rupee sign]}",
        "Łódź": r"\text{Łódź}",
    }
    blocks = (0xA0, 0x250), (0x2B0, 0x3D0), (0x1E00, 0x2400), (0x2600, 0x2700), (0xFF01, 0xFF5F)
    signs = [chr(code) for block in blocks for code in range(*block)]
    signs = [x for x in signs if not re.match("[ℵ-ℸ]", x)]  # Hebrew letters
    names = [*written, *("".join(signs[at : at + 40]) for at in range(0, len(signs), 40)), "🙂𝑥"]
    names += ["ª", "ʰ", "ⁿ", "ħ", "Ω"]
    formulas = [gs.to_latex(Model((Column(name),), (variable(0),))) for name in names]
    assert formulas[: len(written)] == [*written.values()]
    pdflatex(formulas, tmp_path)
