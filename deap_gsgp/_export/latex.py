"""A model as LaTeX."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import sympy
from sympy.printing.latex import LatexPrinter

from .._model.model import Model
from .cases import as_read, case_of, entries_of, field_words
from .formula import Formula, simplify, within_sympys_depth
from .latex_names import in_math, in_text
from .naming import ColumnNames, Forms, named_model
from .rule_table import rules_of
from .table_symbols import FieldBase, lookup
from .unseen_pieces import without_shares

_LARGEST_SORTED = 5000
# In characters: what fits a page at 10 points, and what is kept back for each pair of brackets.
_LINE, _BRACKETS, _NARROWEST = 64, 6, 28
_INNERMOST_LINES = re.compile(
    r"\\begin{aligned}((?:(?!\\begin{aligned}).)*?)\\end{aligned}", re.DOTALL
)


def _width(latex: str) -> int:
    """Of the widest line, roughly, in characters."""
    while block := _INNERMOST_LINES.search(latex):
        widest = max(map(_width, block[1].split("\\\\\n")))
        latex = latex[: block.start()] + "x" * widest + latex[block.end() :]
    latex = re.sub(r"\\(left|right|text|frac)\b|[{}$^_&\n]", "", latex)
    return len(re.sub(r" ?\\cdot ?|\\(?!ln|exp|min|max|tanh|sin|cos)[a-zA-Z]+", "xx", latex))


class _WrappingPrinter(LatexPrinter):
    def __init__(self, model: Model) -> None:
        # Sorting the terms of a sum takes sympy time quadratic in their number.
        order = "none" if model.is_literal or model.size > _LARGEST_SORTED else None
        super().__init__({"mul_symbol": "dot", "ln_notation": True, "order": order})
        self.model, self._room = model, _LINE

    @contextmanager
    def _beside(self, width: int) -> Iterator[None]:
        self._room -= width
        yield
        self._room += width

    def _in_lines(self, pieces: list[str]) -> str:
        lines = pieces[:1]
        for piece in pieces[1:]:
            is_block = "aligned}" in lines[-1]  # what follows one would sit beside its middle
            if is_block or _width(f"{lines[-1]} {piece}") > max(self._room, _NARROWEST):
                lines.append(piece)
            else:
                lines[-1] += f" {piece}"
        return lines[0] if len(lines) == 1 else _aligned(f"& {line}" for line in lines)

    def _print_Add(self, expr: sympy.Expr, order: Any = None) -> str:
        first, *rest = self._as_ordered_terms(expr, order=order)
        signed = (("-", -x) if x.could_extract_minus_sign() else ("+", x) for x in rest)
        pieces = [f"{sign} {self._addend(term)}" for sign, term in signed]
        return self._in_lines([self._addend(first), *pieces])

    def _addend(self, term: sympy.Expr) -> str:
        with self._beside(2):
            latex = self._print(term)
        return rf"\left({latex}\right)" if self._needs_add_brackets(term) else latex

    def _print_Mul(self, expr: sympy.Expr) -> str:
        with self._beside(_BRACKETS + sum(len(str(x)) for x in expr.args if x.is_Number) // 2):
            whole = super()._print_Mul(expr)
        return self._in_lines(_factors(whole)) if _width(whole) > self._room else whole

    def _print_Function(self, expr: sympy.Expr, exp: Any = None) -> str:
        with self._beside(_BRACKETS):
            return super()._print_Function(expr, exp)

    def _print_Max(self, expr: sympy.Expr, exp: Any = None) -> str:
        with self._beside(_BRACKETS + sum(len(str(x)) for x in expr.args if x.is_Atom)):
            parts = [self._print(x) for x in sorted(expr.args, key=sympy.default_sort_key)]
        parts = [rf"\left({x}\right)" if x.startswith(r"\begin{aligned}") else x for x in parts]
        name = type(expr).__name__.lower()
        latex = rf"\{name}\left({', '.join(parts)}\right)"
        return latex if exp is None else f"{latex}^{{{exp}}}"

    _print_Min = _print_Max

    def _print_ExpBase(self, expr: sympy.Expr, exp: Any = None) -> str:
        with self._beside(_BRACKETS):
            inner = self._print(expr.args[0])
        if _width(inner) < _LINE / 2:
            return self._do_exponent(f"e^{{{inner}}}", exp)
        return self._do_exponent(rf"\exp\left({inner}\right)", exp)

    def _print_Piecewise(self, expr: sympy.Piecewise) -> str:
        """A test stands in Iverson's brackets."""
        case = case_of(expr, self.model)
        if case is None or case.stand_in is not None:
            return super()._print_Piecewise(expr)
        sign = {"≤": r"\leq", "≥": r"\geq"}.get(case.relation, case.relation)
        is_label = isinstance(case.values, tuple)
        rest = in_text(f" {case.words}") if is_label else f" {sign} {self._print(case.values)}"
        return rf"\left[{self._print(case.column)}{rest}\right]"

    def _print_FieldBase(self, expr: FieldBase, exp: Any = None) -> str:
        words, date = field_words(expr, self.model)
        latex = in_text(words) + ("" if date is None else rf"\left({self._print(date)}\right)")
        return self._do_exponent(latex, exp)

    def _print_lookup(self, expr: lookup, exp: Any = None) -> str:
        entries = [f"{in_text(x)}: {self._print(y)}," for x, y in entries_of(expr, self.model)]
        pieces = [rf"\operatorname{{lookup}}({self._print(expr.args[0])};", *entries]
        with self._beside(_BRACKETS):
            return self._do_exponent(self._in_lines([*pieces[:-1], pieces[-1][:-1] + ")"]), exp)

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
        math = in_math(expr.name) if len(expr.name) == 1 and expr.name.isalpha() else None
        return f"{{{math}}}" if math else in_text(expr.name)


class _LogicPrinter(_WrappingPrinter):
    def _print_And(self, expr: sympy.Basic) -> str:
        sign = {sympy.And: r"\wedge", sympy.Or: r"\vee", sympy.Xor: r"\oplus"}[type(expr)]
        return self._joined(sign, list(map(self._operand, sorted(expr.args, key=_first_input))))

    _print_Or = _print_Xor = _print_And

    def _joined(self, sign: str, parts: list[str]) -> str:
        return self._in_lines([parts[0], *(f"{sign} {part}" for part in parts[1:])])

    def _operand(self, expr: sympy.Basic) -> str:
        if expr.is_Symbol or expr.is_Not:
            return self._print(expr)
        with self._beside(_BRACKETS):
            return rf"\left({self._print(expr)}\right)"

    def _print_Not(self, expr: sympy.Not) -> str:
        return rf"\neg {self._operand(expr.args[0])}"

    def rules(self) -> str:
        """Not as `cases`, whose brace TeX cannot make as tall as a long table."""
        rows: list[str] = []
        for settings, answer in rules_of(self.model):
            tests = [_among(self.model.columns[at].name, own) for at, own in settings.items()]
            words = "otherwise" if not tests else "else if " if rows else "if "
            condition = self._joined(r"\wedge", tests) if tests else ""
            rows.append(rf"{in_text(answer)} & \text{{{words}}} {condition}".rstrip())
        return "\\begin{array}{ll}\n" + " \\\\\n".join(rows) + "\n\\end{array}"


def _first_input(expr: sympy.Basic) -> list[tuple[int, str]]:
    """So that x2 comes before x10, negated or not."""
    return sorted((len(symbol.name), symbol.name) for symbol in expr.free_symbols)


def _among(name: str, labels: tuple[Any, ...]) -> str:
    listed = ", ".join(map(in_text, labels))
    return in_text(name) + (f" = {listed}" if len(labels) == 1 else rf" \in \{{{listed}\}}")


def _factors(product: str) -> list[str]:
    """Cut before each dot that is inside no brackets, unless that would leave a short line."""
    cuts, depth = [0], 0
    for mark in re.finditer(r"\\[a-zA-Z]+|\\.|[{}]", product):
        depth += (mark[0] in ("{", r"\left", r"\begin")) - (mark[0] in ("}", r"\right", r"\end"))
        if (
            mark[0] == r"\cdot"
            and not depth
            and _width(product[cuts[-1] : mark.start()]) > _NARROWEST
        ):
            cuts.append(mark.start())
    return [product[start:end].strip() for start, end in pairwise([*cuts, len(product)])]


def _aligned(rows: Iterable[str]) -> str:
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


@within_sympys_depth()
def write_latex(formula: Formula, model: Model) -> str:
    def write(score: sympy.Expr) -> str:
        printer = _LogicPrinter if model.answers else _WrappingPrinter
        return printer(model).doprint(as_read(score, model))

    if not isinstance(formula, dict):
        return write(formula)
    return _aligned(rf"s_{{{in_text(label)}}} &= {write(x)}" for label, x in formula.items())


def to_latex(
    obj: Any, names: ColumnNames = None, *, pset: Any = None, functions: Forms | None = None
) -> str:
    """The simplified formula as LaTeX for math mode, with the arguments of `to_sympy`.

    A classifier gives an `aligned` block with a line for each class's score, and a rule an
    `array` with a line for each row of its table.
    """
    model = without_shares(named_model(obj, names, pset))
    if model.is_rule:
        return _LogicPrinter(model).rules()
    return write_latex(simplify(model, functions=functions), model)
