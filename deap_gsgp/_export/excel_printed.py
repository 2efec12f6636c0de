"""A plain formula or a law in a workbook as it is printed: named constants, and term by term."""

import math
import re
from functools import partial, reduce
from itertools import count
from typing import Any, NamedTuple

import pandas as pd
import sympy

from .._core import primitives as ops
from .._core.graph import Node, apply, variable
from .._model.model import Model
from .._search.templates.parsing import from_sympy
from .cases import as_read
from .compact import CompactSum
from .constants import Numbered
from .equations import TextPrinter, reading_order, write_equations
from .excel_layout import FORMULA_LENGTH, Cell, SheetLayout, cell_at
from .excel_limits import Operand
from .formula import write_formula
from .literal import within_link
from .symbols import to_float
from .verbatim import write_verbatim
from .views import round_formula

_SIGNS = str.maketrans("·−", "*-", " ")
_HEADING_DIGITS = 7
_PROTECTED = {"pdivide": ops.DIV, "plog": ops.LOG}
# Excel would take these for cells or values, and so refuses them as names.
_RESERVED = re.compile(r"[a-z]{1,3}\d+|rc?|c|true|false", re.IGNORECASE)
_R1C1_START = re.compile(r"^(rc?|c)(?=\d)", re.IGNORECASE)


class NamedCell(NamedTuple):
    name: str
    value: float
    std_error: float | None
    stands_in: str


class Printed(NamedTuple):
    layout: SheetLayout
    cells: list[Cell]
    constants: list[NamedCell]
    equations: list[str]

    @classmethod
    def of(cls, model: Model, estimator: Any) -> "Printed | None":
        """None for any other model, and for one with a term too long for a cell."""
        if not model.is_plain:
            return None
        formula = write_formula(model, CompactSum, None)
        equations = write_equations(formula, model, "prediction")
        if model.is_template:
            formula = write_verbatim(model.outputs[0], model, keeps_divisors=True)
        scores = formula if isinstance(formula, dict) else {None: formula}
        constants = _Constants(getattr(estimator, "constants_", None), model.is_template)
        printer = _CellPrinter(model, scores, constants)
        cells = printer.cells()
        fits = all(len(code) <= FORMULA_LENGTH for _, code in cells)
        return cls(printer.layout, cells, constants.listed(), equations) if fits else None


class _Constants:
    """Names for numbers. One that `constants_` lists has its error, and a template's its name."""

    def __init__(self, table: pd.DataFrame | None, is_template: bool) -> None:
        self._unmet = [] if table is None else list(table.itertuples(name=None))
        self._is_template, self._met = is_template, dict[float, str]()
        self._named, self._numbers = dict[str, NamedCell](), count(1)

    def listed(self) -> list[NamedCell]:
        return sorted(self._named.values(), key=lambda x: x.name.startswith(("median_", "share_")))

    def fitted(self, value: float, stands_in: str) -> str:
        """A template may use one constant twice, and with a minus sign."""
        for sign, signed in (("", value), ("-", -value))[: 1 + self._is_template]:
            if known := next((row for row in self._unmet if row[1] == signed), None):
                self._unmet.remove(known)
                wanted = known[0] if self._is_template else ""
                name = self.add(signed, stands_in, known[2], wanted)
                self._met |= {signed: name} if self._is_template else {}
                return sign + name
            if signed in self._met:
                return sign + self._met[signed]
        return self.add(value, stands_in)

    def add(self, value: float, stands_in: str, error: float = math.nan, wanted: str = "") -> str:
        name = "".join(x if x.isalpha() or x in "0123456789" else " " for x in wanted)
        name = _R1C1_START.sub(r"\1_", "_".join(name.split()))[:64]
        name = name if name[:1].isalpha() else f"c_{next(self._numbers)}"
        while name.lower() in self._named or _RESERVED.fullmatch(name):
            name += "_"
        known = error if math.isfinite(error) else None
        self._named[name.lower()] = NamedCell(name, value, known, stands_in)
        return name


def _terms(score: sympy.Expr, model: Model) -> tuple[sympy.Expr, list[sympy.Expr]]:
    """The sum within any link and bounds, and its terms. A score that is no sum has none."""
    score = within_link(score)
    terms = score.args if score.is_Add else ()
    return score, list(terms) if model.is_literal else sorted(terms, key=reading_order)


class _CellPrinter(TextPrinter):
    """Spreadsheet formulas in the order of the text. Each test or gap has a helper column."""

    def __init__(self, model: Model, scores: dict[Any, Any], constants: _Constants) -> None:
        super().__init__(model)
        self._scores, self._constants = scores, constants
        self._sums = {label: _terms(score, model) for label, score in scores.items()}
        self.layout = SheetLayout(model, sum(len(terms) for _, terms in self._sums.values()))
        self._places = {column.name: place for place, column in enumerate(model.columns)}
        self._codes: dict[Any, str] = {}
        self._values: dict[sympy.Dummy, float] = {}
        self._heading = ""
        # For `with_limit`: each column's formula as a tree, and what those read.
        self._roots: list[Node] = []
        self._nodes: dict[sympy.Expr, Node] = {}
        self._inputs: list[Operand] = []

    def cells(self) -> list[Cell]:
        results, columns = [], list[Cell]()
        for label, (inner, terms) in self._sums.items():
            score, first = self._scores[label], self.layout.first_term + len(columns)
            columns += [self._column(term, label) for term in terms]
            if not terms:
                results.append(self._column(score, label)[1])
                continue
            total = sympy.Dummy("sum")
            self._codes[total] = f"SUM({cell_at(first)}:{cell_at(first + len(terms) - 1)})"
            self._nodes[total] = reduce(partial(apply, ops.ADD), self._roots[-len(terms) :])
            with sympy.evaluate(False):
                linked = score.xreplace({inner: total})
            results.append(
                self._codes[total] if linked == total else self._column(linked, label)[1]
            )
        return self.layout.cells(results, columns)

    def _words(self, expr: sympy.Expr) -> str:
        shown: Any = round_formula(expr, _HEADING_DIGITS)
        return TextPrinter(self.model).doprint(as_read(shown, self.model))

    def _column(self, expr: sympy.Expr, label: Any) -> Cell:
        is_one_of_many = len(self._scores) > 2
        self._heading = f"{label}: " * is_one_of_many + self._words(expr)
        numbered = Numbered(self.model, expr)
        self._values |= numbered.values
        code = self._code(numbered.expr)
        self._roots.append(root := from_sympy(numbered.expr, self._node))
        return self._heading, self.layout.with_limit(code, root, self._inputs)

    def _node(self, expr: sympy.Expr) -> Node | None:
        """For what is not arithmetic: a cell, a named constant or a protected function."""
        if op := _PROTECTED.get(type(expr).__name__):
            return apply(op, *(from_sympy(each, self._node) for each in expr.args))
        if (expr.is_Atom or expr.is_Piecewise) and expr not in self._nodes:
            self._nodes[expr], code = variable(len(self._inputs)), self._code(expr)
            value = float(expr) if expr.is_number else self._values.get(expr)
            self._inputs.append(
                Operand(code) if value is None else Operand(f"({code})", value, True)
            )
        return self._nodes.get(expr)

    def _code(self, expr: sympy.Expr) -> str:
        return self._print(expr).translate(_SIGNS)

    def _print_Dummy(self, symbol: sympy.Dummy) -> str:
        if symbol not in self._codes:
            self._codes[symbol] = self._constants.fitted(self._values[symbol], self._heading)
        return self._codes[symbol]

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        place = self._places[symbol.name]
        column, cell = self.model.columns[place], self.layout.input(place)
        if column.fill is None or column.had_missing:
            return cell
        if symbol not in self._codes:
            heading, role = f"filled: {column.name}", f"a gap in {column.name}"
            median = self._constants.add(column.fill, role, wanted=f"median {column.name}")
            filled = ops.PRIMITIVES[ops.FILL].excel.format(cell, median)
            self._codes[symbol] = self.layout.helper(heading, filled)
        return self._codes[symbol]

    def _print_NumberSymbol(self, number: sympy.Expr) -> str:
        return {sympy.pi: "PI()", sympy.E: "EXP(1)"}[number]

    def emptyPrinter(self, expr: sympy.Basic) -> str:
        if (name := type(expr).__name__) in _PROTECTED:
            return ops.PRIMITIVES[_PROTECTED[name]].excel.format(*map(self._enclosed, expr.args))
        name, bracket, rest = super().emptyPrinter(expr).partition("(")
        return name.upper() + bracket + rest

    _print_Abs = emptyPrinter

    def _enclosed(self, expr: sympy.Expr) -> str:
        return f"({self._print(expr)})"

    def _print_Pow(self, expr: sympy.Pow) -> str:
        """A spreadsheet's ^ would take a minus sign into its base."""
        if expr.exp.is_Number and expr.exp < 0:
            return self._print_Mul(expr)
        if expr.exp is sympy.S.Half:
            return f"SQRT({self._print(expr.base)})"
        return f"POWER({self._print(expr.base)},{self._print(expr.exp)})"

    def _print_Piecewise(self, expr: sympy.Piecewise) -> str:
        if expr not in self._codes:
            heading, (*pieces, (otherwise, _)) = self._words(expr), expr.args
            columns = " ".join(sorted(map(str, pieces[0].cond.free_symbols)))
            is_fill = len(pieces) == 1 and pieces[0].cond.has(sympy.oo)
            wanted = f"gap {columns}" if is_fill else f"share {heading}"
            part = partial(self._part, wanted=wanted, heading=heading)
            cases = "".join(f"IF({self._test(test, heading)},{part(x)}," for x, test in pieces)
            code = cases + part(otherwise) + ")" * len(pieces)
            self._codes[expr] = self.layout.helper(heading, code)
        return self._codes[expr]

    def _part(self, expr: sympy.Expr, wanted: str, heading: str) -> str:
        """Both sides of a switch share one threshold."""
        if not expr.is_Number or expr in (0, 1):
            return self._code(expr)
        if (key := (wanted, expr)) not in self._codes:
            self._codes[key] = self._constants.add(to_float(expr), heading, wanted=wanted)
        return self._codes[key]

    def _test(self, test: Any, heading: str) -> str:
        if isinstance(test, sympy.Or):
            return f"OR({','.join(self._test(each, heading) for each in test.args)})"
        left = self._code(test.lhs)
        if test.rhs is sympy.oo:
            return f'{left}<>""'
        is_equality = isinstance(test, sympy.Eq)
        limit = "limit " + " ".join(sorted(map(str, test.free_symbols)))
        right = self._code(test.rhs) if is_equality else self._part(test.rhs, limit, heading)
        holds = f"{left}{'=' if is_equality else test.rel_op}{right}"
        # An empty cell equals 0, and empty text is above every number.
        return f'AND({left}<>"",{holds})' if test.lhs.is_Symbol else holds
