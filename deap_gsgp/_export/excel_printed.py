"""A plain formula or a law in a workbook as it is printed: named constants, and term by term."""

import math
import re
from functools import partial, reduce
from itertools import count
from typing import Any, NamedTuple

import sympy

from .._core import primitives as ops
from .._core.graph import Node, apply, variable
from .._fit.covariance import Covariance
from .._model.model import Model
from .._model.parsing import from_sympy
from .cases import as_read
from .compact import CompactSum
from .equations import TextPrinter, write_equations
from .excel_layout import FORMULA_LENGTH, Cell, SheetLayout, cell_at
from .excel_limits import Operand
from .formula import with_symbols, write_formula
from .literal import within_link
from .named_constants import NamedConstants, PrintedConstant
from .symbols import Parentheses, to_float
from .table_symbols import FieldBase
from .views import round_formula

_SIGNS = str.maketrans("·−", "*-", " ")
_HEADING_DIGITS = 7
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
        if model.formula is None:
            return None
        equations = write_equations(write_formula(model, CompactSum, None), model, "prediction")
        outputs, named = with_symbols(model, keeps_divisors=True)
        scores = dict(zip(model.classes or [None], outputs, strict=True))
        constants = _ConstantCells(model, estimator._fitted.uncertainty.covariance)
        printer = _CellPrinter(model, scores, named, constants)
        cells = printer.cells()
        fits = all(len(code) <= FORMULA_LENGTH for _, code in cells)
        return cls(printer.layout, cells, constants.listed(), equations) if fits else None


class _ConstantCells:
    """Names for numbers. A fitted one has its standard error, and a template's its own name."""

    def __init__(self, model: Model, covariance: Covariance | None) -> None:
        self._names = model.formula and model.formula.names
        self._errors = covariance and covariance.standard_errors(model.is_template).tolist()
        self._named, self._numbers = dict[str, NamedCell](), count(1)

    def listed(self) -> list[NamedCell]:
        return sorted(self._named.values(), key=lambda x: x.name.startswith(("median_", "share_")))

    def fitted(self, constant: PrintedConstant, stands_in: str) -> str:
        error = self._errors[constant.place] if self._errors else math.nan
        wanted = self._names[constant.place] if self._names else ""
        return self.add(constant.value, stands_in, error, wanted)

    def add(self, value: float, stands_in: str, error: float = math.nan, wanted: str = "") -> str:
        name = "".join(x if x.isalpha() or x in "0123456789" else " " for x in wanted)
        name = _R1C1_START.sub(r"\1_", "_".join(name.split()))[:64]
        name = name if name[:1].isalpha() else f"c_{next(self._numbers)}"
        while name.lower() in self._named or _RESERVED.fullmatch(name):
            name += "_"
        known = error if math.isfinite(error) else None
        self._named[name.lower()] = NamedCell(name, value, known, stands_in)
        return name


class _CellPrinter(TextPrinter):
    """Spreadsheet formulas in the order of the text. Each test or fill has a helper column."""

    def __init__(
        self, model: Model, scores: dict[Any, Any], named: NamedConstants, constants: _ConstantCells
    ) -> None:
        super().__init__(model, keeps_order=True)
        self._scores, self._named, self._constants = scores, named, constants
        self._sums = {label: within_link(score) for label, score in scores.items()}
        self.layout = SheetLayout(model, sum(len(x.args) for x in self._sums.values() if x.is_Add))
        self._places = {column.name: place for place, column in enumerate(model.columns)}
        self._codes: dict[Any, str] = {}
        self._heading = ""
        # For `with_limit`: each column's formula as a tree, and what those read.
        self._roots: list[Node] = []
        self._nodes: dict[sympy.Expr, Node] = {}
        self._inputs: list[Operand] = []

    def cells(self) -> list[Cell]:
        results, columns = [], list[Cell]()
        for label, inner in self._sums.items():
            terms = inner.args if inner.is_Add else ()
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
        shown: Any = round_formula(self._named.numeric.get(expr, expr), _HEADING_DIGITS)
        return TextPrinter(self.model).doprint(as_read(shown, self.model))

    def _column(self, expr: sympy.Expr, label: Any) -> Cell:
        is_one_of_many = len(self._scores) > 2
        self._heading = f"{label}: " * is_one_of_many + self._words(expr)
        code = self._code(expr)
        self._roots.append(root := from_sympy(expr, self._node))
        return self._heading, self.layout.with_limit(code, root, self._inputs)

    def _node(self, expr: sympy.Expr) -> Node | None:
        """For what is not arithmetic: a cell or a named constant."""
        if isinstance(expr, Parentheses):
            return from_sympy(expr.args[0], self._node)
        if (
            expr.is_Atom or isinstance(expr, sympy.Piecewise | FieldBase)
        ) and expr not in self._nodes:
            self._nodes[expr], code = variable(len(self._inputs)), self._code(expr)
            value = self._named.numeric.get(expr, expr)
            self._inputs.append(
                Operand(f"({code})", float(value), True) if value.is_number else Operand(code)
            )
        return self._nodes.get(expr)

    def _code(self, expr: sympy.Expr) -> str:
        return self._print(expr).translate(_SIGNS)

    def _print_Dummy(self, symbol: sympy.Dummy) -> str:
        if symbol not in self._codes:
            self._codes[symbol] = self._constants.fitted(
                self._named.constants[symbol], self._heading
            )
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

    def _print_FieldBase(self, expr: FieldBase) -> str:
        if expr not in self._codes:
            days = self._code(expr.args[0])
            self._codes[expr] = self.layout.field(expr.field, days, self._words(expr))
        return self._codes[expr]

    def _print_NumberSymbol(self, number: sympy.Expr) -> str:
        return {sympy.pi: "PI()", sympy.E: "EXP(1)"}[number]

    def emptyPrinter(self, expr: sympy.Basic) -> str:
        name, bracket, rest = super().emptyPrinter(expr).partition("(")
        return name.upper() + bracket + rest

    _print_Abs = emptyPrinter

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
