import base64
import html
import os
import re
import subprocess
from unittest.mock import Mock
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import sympy
from assessing import assess
from exported import program
from sklearn.base import clone, is_classifier

import deap_gsgp as gs
from deap_gsgp._core import primitives as ops
from deap_gsgp._core.columns import Column
from deap_gsgp._core.graph import apply, variable
from deap_gsgp._explain.shapes import Shapes
from deap_gsgp._export.mathml import write_html
from deap_gsgp._export.views import round_formula
from deap_gsgp._model.background import Background, marginals_of
from deap_gsgp._model.model import Model
from deap_gsgp._report.effects import Shuffling
from deap_gsgp._report.page import write_report
from deap_gsgp._report.splits import split_rows

MARKUP = '<b id="x">$\\frac$</b>'
# Chromium loads the report in a frame of this page, which then prints what it finds there.
PROBE = """<!DOCTYPE html><body><iframe src="report.html" width="WIDTH" onload="
  const page = this.contentDocument;
  document.body.textContent = [
    'drawn ' + [...page.images].filter(image => image.naturalWidth > 0).length,
    'injected ' + page.querySelectorAll('b, script').length,
    'overflows ' + (page.documentElement.scrollWidth > WIDTH),
    'wraps ' + [...page.querySelectorAll('.formula')].every(x => x.scrollWidth <= x.clientWidth),
    page.body.innerText].join('; ')"></iframe>"""


def open_in_chromium(folder, width=900):
    (folder / "probe.html").write_text(PROBE.replace("WIDTH", str(width)))
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync allow-file-access-from-files dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [program("chromium"), *(f"--{flag}" for flag in flags.split())]
    command += [f"--user-data-dir={folder / 'profile'}", (folder / "probe.html").as_uri()]
    result = subprocess.run(command, check=True, capture_output=True, timeout=120)
    return html.unescape(result.stdout.decode())


def report_on(template, X, y, folder, **options):
    assessment = assess(template, X, y, split_rows(y, classes=is_classifier(template), seed=0))
    estimator = clone(template).fit(X, y)
    write_report(folder / "report.html", estimator, X, assessment, **options)
    return estimator, assessment, (folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["SemanticRegressor", "SemanticClassifier"])
def test_chromium_shows_the_whole_report_and_markup_stays_text(name, tmp_path):
    rng = np.random.default_rng(0)
    size, kind = rng.uniform(0, 4, 160), rng.integers(2, size=160)
    X = pd.DataFrame(
        {
            MARKUP: np.where(np.arange(160) % 9, size, np.nan),
            "種類\x01": np.array(["<script>1</script>", "=A1"])[kind],
            "day": pd.date_range("2020-01-01", periods=160),
        }
    )
    y = np.sin(2 * size) + kind + np.arange(160) / 100 + rng.normal(0, 0.1, 160)
    if "Classifier" in name:
        y = np.array([MARKUP, "_b", "c"])[pd.qcut(y, 3, labels=False)]
    template = getattr(gs, name)(max_iter=6, random_state=0)
    estimator, assessment, page = report_on(
        template, X, y, tmp_path, target=MARKUP, notices=[f"{MARKUP} was dropped"]
    )
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert all(source.startswith("data:image/svg+xml;base64,") for source in sources)
    images = [ElementTree.fromstring(base64.b64decode(each.split(",")[1])) for each in sources]
    assert any(MARKUP in image.itertext() for image in images)

    shown = open_in_chromium(tmp_path)
    assert f"drawn {len(images)}; injected 0; overflows false" in shown
    errors = (assessment.test_error, assessment.errors["linear"], assessment.constant_error)
    for text in (
        *(f"{error:.4g}" for error in errors),
        f"A formula for {MARKUP}",
        f"{MARKUP} was dropped",
        "<script>1</script>, =A1",
        "2020-01-01 to 2020-06-08",
        estimator.stop_reason_,
    ):
        assert text in shown
    assert "computes exactly what is shown" in shown or estimator.model_.formula


@pytest.mark.filterwarnings("error")
def test_a_long_formula_in_any_script_wraps_on_a_phone(tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 6))).add_prefix("種類 ")
    template = gs.SLMRegressor(max_iter=3, stop=None, random_state=0)
    report_on(template, X, X.sum(axis=1).to_numpy(), tmp_path)
    assert "overflows false; wraps true" in open_in_chromium(tmp_path, width=375)


@pytest.mark.filterwarnings("error")
def test_a_constant_model_has_a_report(tmp_path):
    page = report_on(gs.SSHCRegressor(), np.eye(4), np.full(4, 2.5), tmp_path)[2]
    assert "<var>y</var> = <math><mn>2.5</mn></math>" in page and page.count("not used") == 4


def test_dates_may_lie_centuries_away(tmp_path):
    days = np.array(["1559-04-25T12:00", "2020-01-01", "9999-12-31"] * 8, dtype="datetime64[s]")
    X, y = pd.DataFrame({"expires": days}), np.tile([0.0, 1.0, 9.0], 8)
    page = report_on(gs.SLMRegressor(max_iter=3, stop=None, random_state=0), X, y, tmp_path)[2]
    assert "1559-04-25 12:00:00 to 9999-12-31" in page and "The effect of expires" in page


def test_a_formula_too_deep_for_sympys_printer_is_left_out(tmp_path, monkeypatch):
    monkeypatch.setattr("deap_gsgp._report.page.write_html", Mock(side_effect=RecursionError))
    page = report_on(gs.SSHCRegressor(), np.eye(4), np.full(4, 2.5), tmp_path)[2]
    assert "too long to typeset" in page


def test_effects_of_a_known_model():
    columns = tuple(Column(name, low=-1, high=1) for name in "abc")
    model = Model(columns, (apply(ops.ADD, variable(0), apply(ops.MUL, 3, variable(2))),))
    rows = np.random.default_rng(0).normal(size=(3, 4000))
    effects = Shuffling(model, rows)
    assert list(effects.sizes()) == [2, 0]
    assert effects.sizes() == pytest.approx({2: 3 * 2**0.5, 0: 2**0.5}, rel=0.05)
    background = Background(marginals_of(model.columns, rows, np.ones(rows.shape[1])), {}, False)
    (axis,), (curve,) = Shapes(model, background).of((2,))
    np.testing.assert_allclose(curve, 3 * (axis.values - rows[2].mean()), atol=1e-9)


def typeset(expr, *columns):
    """The MathML on one line, with braces around the parts of fractions, roots and scripts."""
    forms = {"mfrac": "{%s}/{%s}", "msqrt": "√{%s}", "msup": "%s^{%s}", "msub": "%s_{%s}"}

    def flatten(node):
        parts = tuple(map(flatten, node))
        return forms[node.tag] % parts if node.tag in forms else node.text or "".join(parts)

    markup = write_html(round_formula(expr, 4), Model(columns, ()))
    return flatten(ElementTree.fromstring(markup)).replace("\xa0", " ")


def test_typesetting_keeps_signs_brackets_and_powers():
    x, y = sympy.symbols("x y")
    expr = -2.5e-7 * x**2 * (y - 1) / (x + y) + sympy.sqrt(x + 2) - sympy.log(y) - 3
    assert typeset(expr) == "−ln(y)+√{x+2}−{2.5×10^{−7}·x^{2}·(y−1)}/{x+y}−3"
    assert typeset(2.5 * x * sympy.exp(-0.7 * y)) == "2.5·x·exp(−0.7·y)"
    assert typeset(sympy.Mul(1.5, x + 0.3, 1 / y)) == "{1.5·(x+0.3)}/{y}"
    assert typeset(x + sympy.Mul(-1.00001, y + 2, evaluate=False)) == "x−(y+2)"
    assert typeset(1.00001 * x + 2e6) == "x+2000000"


def test_typesetting_leaves_names_and_labels_as_they_are():
    for name in ("flow_rate", "m^2", "alpha", "-1.0", "a &amp; b", MARKUP):
        x = sympy.Symbol(name)
        column = Column(name, kind="category", levels=("other", name))
        assert typeset(x) == name
        assert typeset(sympy.Piecewise((1, sympy.Eq(x, 1)), (0, True)), column) == (
            f"[{name} is {name}]"
        )
        assert typeset(sympy.Piecewise((0, x < sympy.oo), (1, True))) == f"[{name} is missing]"
        assert typeset(sympy.Piecewise((x, x < sympy.oo), (-0.3, True))) == f"fill({name},−0.3)"
