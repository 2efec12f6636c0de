"""Run each export as its user would: lambdify, import, compile, recalculate."""

import ctypes
import os
import shutil
import subprocess
import uuid

import numpy as np
import pytest
import sympy
from python_calamine import CalamineWorkbook

from deap_gsgp._core import primitives as ops
from deap_gsgp._core.graph import apply, variable

AWKWARD_NAMES = [
    *("N", "S", "E", "lambda", "exp", "flow rate", "flow_rate", "temp_%"),
    *("say \"hi\" 'there'\\", "two\nlines", "*/ x /* ??/", "<b>$1^2$ & {é}", "=1+1", "<r>a</r>"),
]


def program(name):
    """The path of an installed program; its absence skips the test, or fails it in CI."""
    path = shutil.which(name)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed.")
    return path


def on_two_inputs(op):
    """A third operand is the inputs' difference, which is neither of them."""
    a, b = variable(0), variable(1)
    return apply(op, *[a, b, apply(ops.SUB, a, b)][: ops.ARITIES[op]])


def count_nodes(expr):
    return sum(1 for _ in sympy.preorder_traversal(expr))


def count_length(formula):
    if isinstance(formula, dict):
        return sum(map(count_length, formula.values()))
    parts, count = sympy.preorder_traversal(formula), 0
    for part in parts:
        if part.is_Symbol or part.is_Equality or part.is_number:
            count += not part.is_number or (part.is_finite and abs(float(part)) not in (0, 1))
            parts.skip()
    return count


def assert_same(actual, expected):
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-9 * np.abs(expected).max())


def run_sympy(expr, names, X):
    function = sympy.lambdify([sympy.Symbol(name) for name in names], expr)
    with np.errstate(all="ignore"):
        return function(*np.asarray(X, dtype=float).T) + np.zeros(len(X))


def run_python(source):
    namespace = {}
    exec(compile(source, "exported.py", "exec"), namespace)
    return namespace


class Compiled:
    def __init__(self, source, folder):
        path = folder / f"{uuid.uuid4().hex}.c"
        path.write_text(source, encoding="utf-8")
        flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
        subprocess.run([program("cc"), *flags, path, "-o", f"{path}.so", "-lm"], check=True)
        self.library = ctypes.CDLL(f"{path}.so")
        self.library.predict.restype = ctypes.c_double

    def predict(self, X):
        rows = np.array(X, dtype=float, order="C")
        return np.array([self.library.predict(row.ctypes) for row in rows])

    def predict_proba(self, X, n_classes):
        probabilities = np.empty((len(X), n_classes))
        for row, out in zip(np.array(X, dtype=float, order="C"), probabilities, strict=True):
            self.library.predict_proba(row.ctypes, out.ctypes)
        return probabilities


def convert(paths, suffix, folder):
    """Have LibreOffice calculate the workbooks and save them again; returns the new paths."""
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    options = ["--headless", "--convert-to", suffix, "--outdir", folder / "converted"]
    command = [program("soffice"), profile, *options, *paths]
    subprocess.run(command, check=True, capture_output=True, timeout=300)
    return [folder / "converted" / f"{path.stem}.{suffix}" for path in paths]


def recalculate(paths, folder):
    """Each workbook as LibreOffice calculates it, as a dict of its columns."""
    tables = []
    for path in convert(paths, "xlsx", folder):
        book = CalamineWorkbook.from_path(path)
        columns = zip(*book.get_sheet_by_index(0, load_merged_cells=False).to_python(), strict=True)
        tables.append({heading: list(values) for heading, *values in columns})
    return tables
