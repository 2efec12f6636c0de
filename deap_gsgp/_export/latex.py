"""A model as LaTeX."""

import re
from typing import Any

import sympy
from sympy.printing.latex import LatexPrinter

from .._core.model import Model
from .cases import case_of, with_named_days
from .formula import Forms, Formula, simplify, within_sympys_depth
from .naming import ColumnNames, named_model

_LARGEST_SORTED = 5000
# Symbols are written between dollars, because MathJax and KaTeX lack LaTeX's names for them.
_ESCAPES = str.maketrans(
    {sign: "\\" + sign for sign in "#$%&_{}"}
    | {"\\": r"$\backslash$", "^": r"$\wedge$", "~": r"$\sim$", "<": "$<$", ">": "$>$", "|": "$|$"}
)


def _text(name: Any) -> str:
    printable = "".join(sign if sign.isprintable() else " " for sign in str(name))
    return rf"\text{{{printable.translate(_ESCAPES)}}}"


class _Printer(LatexPrinter):
    def __init__(self, model: Model) -> None:
        # Sorting the terms of a sum takes sympy time quadratic in their number.
        order = "none" if model.is_literal or model.size > _LARGEST_SORTED else None
        super().__init__({"mul_symbol": "dot", "ln_notation": True, "order": order})
        self.model = model

    def _print_Piecewise(self, expr: sympy.Piecewise) -> str:
        """A test stands in Iverson's brackets."""
        case = case_of(expr, self.model)
        if case is None or case.stand_in is not None:
            return super()._print_Piecewise(expr)
        sign = {"≤": r"\leq", "≥": r"\geq"}.get(case.relation, case.relation)
        is_label = isinstance(case.values, tuple)
        rest = _text(f" {case.words}") if is_label else f" {sign} {self._print(case.values)}"
        return rf"\left[{self._print(case.column)}{rest}\right]"

    def _needs_mul_brackets(
        self, expr: sympy.Expr, first: bool = False, last: bool = False
    ) -> bool:
        case = case_of(expr, self.model) if expr.is_Piecewise else None
        is_test = case is not None and case.stand_in is None
        return not is_test and super()._needs_mul_brackets(expr, first, last)

    def _print_StrictLessThan(self, case: sympy.Lt) -> str:
        if case.rhs is sympy.oo:
            return rf"{self._print(case.lhs)} \text{{ present}}"
        return self._print_Relational(case)

    def _print_Symbol(self, expr: sympy.Symbol, style: str = "plain") -> str:
        if match := re.fullmatch(r"([A-Za-z])([0-9]*)", expr.name):
            return f"{match[1]}_{{{match[2]}}}" if match[2] else expr.name
        return _text(expr.name)


@within_sympys_depth()
def write_latex(formula: Formula, model: Model) -> str:
    def write(score: sympy.Expr) -> str:
        return _Printer(model).doprint(with_named_days(score, model))

    if not isinstance(formula, dict):
        return write(formula)
    rows = (rf"s_{{{_text(label)}}} &= {write(score)}" for label, score in formula.items())
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


def to_latex(
    obj: Any, names: ColumnNames = None, *, pset: Any = None, functions: Forms | None = None
) -> str:
    """The simplified formula as LaTeX for math mode, with the arguments of `to_sympy`.

    A classifier gives an `aligned` block with a line for each class's score.
    """
    model = named_model(obj, names, pset)
    return write_latex(simplify(model, functions=functions), model)
