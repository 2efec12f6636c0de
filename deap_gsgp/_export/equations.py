"""A formula as one line of text for a person, with its cases in words."""

import re

import numpy as np
import sympy
from sympy.printing.printer import Printer

from .._model.model import Model
from .cases import Case, as_read, case_of, entries_of, field_words
from .compact import reading_order, size
from .formula import Formula, within_sympys_depth
from .symbols import Parentheses, to_float
from .sympy_text import sympy_text
from .table_symbols import FieldBase, lookup

# A name that would read as arithmetic is put in quotes.
_ARITHMETIC = re.compile(r"^[\d.]|[-−+*·/^|,\[\]]")
_FUNCTION_NAMES = {"log": "ln", "Min": "min", "Max": "max"}


def number_last(expr: sympy.Expr) -> list[sympy.Expr]:
    """As in min(age, 40). A floor under a whole sum is easier to see in front of it."""
    is_long = max(map(size, expr.args)) > 12
    return sorted(expr.args, key=lambda argument: argument.is_number != is_long)


@within_sympys_depth()
def write_equations(formula: Formula, model: Model, target: str) -> list[str]:
    def write(score: sympy.Expr) -> str:
        score = as_read(score, model)
        return TextPrinter(model).doprint(score.args[0] if type(score) is Parentheses else score)

    if model.answers:
        return [f"{target} = {sympy_text(formula)}"]
    if not isinstance(formula, dict):
        return [f"{target} = {write(formula)}"]
    if len(formula) == 2:  # the first class's score is 0
        formula = dict([*formula.items()][1:])
        return [f"log odds({label}) = {write(score)}" for label, score in formula.items()]
    return [f"score({label}) = {write(score)}" for label, score in formula.items()]


class TextPrinter(Printer):
    """One line as a person would write it, with the same words as the web page."""

    printmethod = "_as_text"

    def __init__(self, model: Model, keeps_order: bool = False) -> None:
        super().__init__()
        self.model, self._keeps_order = model, keeps_order or model.is_literal

    def emptyPrinter(self, expr: sympy.Basic) -> str:
        if not expr.args:
            return str(expr)
        name = _FUNCTION_NAMES.get(expr.func.__name__, expr.func.__name__)
        arguments = number_last(expr) if isinstance(expr, sympy.Min | sympy.Max) else expr.args
        return f"{name}({', '.join(map(self._print, arguments))})"

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        return f'"{symbol.name}"' if _ARITHMETIC.search(symbol.name) else symbol.name

    def _print_Number(self, value: sympy.Number) -> str:
        if not value.is_Float:
            return str(value).replace("-", "−")
        text = np.format_float_positional(size := to_float(value), trim="-")
        if not 1e-4 <= abs(size) < 1e9:
            text = np.format_float_scientific(size, trim="-", exp_digits=1).replace("e+", "e")
        return text.replace("-", "−")

    def _print_Add(self, expr: sympy.Add) -> str:
        terms = expr.args if self._keeps_order else sorted(expr.args, key=reading_order)
        if len(terms) == 2 and terms[0].is_Number and terms[1].is_Symbol and terms[0] != 1:
            terms = terms[::-1]
        first, *rest = terms
        signed = (
            f" − {self._without_sign(x)}" if _is_negative(x) else f" + {self._print(x)}"
            for x in rest
        )
        return self._print(first) + "".join(signed)

    def _without_sign(self, term: sympy.Expr) -> str:
        rest = _negated(term)
        return self._factor(rest) if rest.is_Add else self._print(rest)

    def _print_Mul(self, expr: sympy.Expr) -> str:
        if _is_negative(expr):
            return f"−{self._without_sign(expr)}"
        factors = sorted(sympy.Mul.make_args(expr), key=lambda x: (not x.is_Number, x.is_Add))
        below = [x for x in factors if _is_reciprocal(x)]
        text = "·".join(self._factor(x) for x in factors if x not in below) or "1"
        divisors = (
            x.base if x.exp == -1 else sympy.Pow(x.base, -x.exp, evaluate=False) for x in below
        )
        return text + "".join(
            f"/({self._print(x)})" if _is_reciprocal(x) else f"/{self._factor(x)}" for x in divisors
        )

    def _factor(self, expr: sympy.Expr) -> str:
        is_loose = (
            expr.is_Add or expr.is_Mul or (expr.is_Number and not expr.is_Float and expr.q != 1)
        )
        return f"({self._print(expr)})" if is_loose else self._print(expr)

    def _print_Pow(self, expr: sympy.Pow) -> str:
        if _is_reciprocal(expr):
            return self._print_Mul(expr)
        if expr.exp is sympy.S.Half:
            return f"sqrt({self._print(expr.base)})"
        base, power = (
            f"({self._print(x)})" if x.is_Pow or _is_negative(x) else self._factor(x)
            for x in expr.args
        )
        return f"{base}^{power}"

    def _print_Parentheses(self, expr: Parentheses) -> str:
        return f"({self._print(expr.args[0])})"

    def _print_FieldBase(self, expr: FieldBase) -> str:
        words, date = field_words(expr, self.model)
        return words if date is None else f"{words}({self._print(date)})"

    def _print_lookup(self, expr: lookup) -> str:
        entries = (f"{name}: {self._print(value)}" for name, value in entries_of(expr, self.model))
        return f"lookup({self._print(expr.args[0])}; {', '.join(entries)})"

    def _print_Abs(self, expr: sympy.Abs) -> str:
        return f"|{self._print(expr.args[0])}|"

    def _print_Piecewise(self, expr: sympy.Piecewise) -> str:
        if (case := case_of(expr, self.model)) is None:
            return str(expr)
        if case.stand_in is not None:
            return f"fill({self._print(case.column)}, {self._print(case.stand_in)})"
        return f"[{self._print(case.column)}{self.condition(case)}]"

    def condition(self, case: Case) -> str:
        """What follows the column in a test."""
        if isinstance(case.values, tuple):
            return f" {case.words}"
        return f" {case.relation} {self._print(case.values)}"


def _is_reciprocal(factor: sympy.Expr) -> bool:
    return bool(factor.is_Pow and factor.exp.is_Number and factor.exp < 0)


def _is_negative(term: sympy.Expr) -> bool:
    step = sympy.Mul.make_args(term)[0]
    return bool(step.is_Number and step.is_extended_negative)


def _negated(term: sympy.Expr) -> sympy.Expr:
    step, *factors = sympy.Mul.make_args(term)
    return sympy.Mul(*([] if step == -1 and factors else [-step]), *factors, evaluate=False)
