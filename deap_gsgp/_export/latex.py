"""A model as LaTeX."""

import re
from collections.abc import Iterable
from typing import Any

import sympy
from sympy.printing.latex import LatexPrinter

from .formula import Forms, Formula, simplify

# Symbols are written between dollars, because MathJax and KaTeX lack LaTeX's names for them.
_ESCAPES = str.maketrans(
    {sign: "\\" + sign for sign in "#$%&_{}"}
    | {"\\": r"$\backslash$", "^": r"$\wedge$", "~": r"$\sim$", "<": "$<$", ">": "$>$", "|": "$|$"}
)


def _text(name: Any) -> str:
    printable = "".join(sign if sign.isprintable() else " " for sign in str(name))
    return rf"\text{{{printable.translate(_ESCAPES)}}}"


class _Printer(LatexPrinter):
    def _print_Symbol(self, expr: sympy.Symbol, style: str = "plain") -> str:
        if match := re.fullmatch(r"([A-Za-z])([0-9]*)", expr.name):
            return f"{match[1]}_{{{match[2]}}}" if match[2] else expr.name
        return _text(expr.name)


def write_latex(formula: Formula) -> str:
    write = _Printer({"mul_symbol": "dot", "ln_notation": True}).doprint
    if not isinstance(formula, dict):
        return write(formula)
    rows = (rf"s_{{{_text(label)}}} &= {write(score)}" for label, score in formula.items())
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


def to_latex(
    obj: Any,
    names: Iterable[Any] | None = None,
    *,
    pset: Any = None,
    functions: Forms | None = None,
) -> str:
    """The simplified formula as LaTeX for math mode, with the arguments of `to_sympy`.

    A classifier gives an `aligned` block with a line for each class's score.
    """
    return write_latex(simplify(obj, names, pset=pset, functions=functions))
