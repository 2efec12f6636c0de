"""A formula as text that `sympy.sympify` reads back with no definitions of ours."""

from functools import cache
from typing import Any

import numpy as np
import sympy
from sympy.printing.str import StrPrinter

from .._core.calendar import STEPS, offsets_of
from .._core.primitives import PROTECTION
from .formula import Formula, exact_formula, within_sympys_depth
from .naming import ColumnNames, Forms, named_model
from .symbols import Parentheses
from .table_symbols import FieldBase, lookup

# Python cannot compile a chain of a few thousand plus signs.
_LONGEST_CHAIN = 500
# sympy sorts the operands again at each & or | that it reads.
_LONGEST_OR = 16
# Lost in rounding beside any operand past the threshold, but sympy never meets 1/0 or log(0).
_NUDGE = 1e-30


@cache
def _is_plain(name: str) -> bool:
    try:
        # An identifier is only looked up, so no name is run as code.
        return name.isidentifier() and sympy.sympify(name) == sympy.Symbol(name)
    except sympy.SympifyError:
        return False


def _past_threshold(operand: str) -> str:
    """1 or 0. Nested `Piecewise` conditions would take sympy exponential time to read."""
    return f"ceiling(tanh(Abs({operand}) - {PROTECTION}))"


def _index(letter: str, expr: sympy.Expr) -> str:
    """A name for the index of a Sum, which no column in it has."""
    while sympy.Symbol(letter) in expr.free_symbols:
        letter += "_"
    return letter


class _SympifiablePrinter(StrPrinter):
    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        return symbol.name if _is_plain(symbol.name) else f"Symbol({symbol.name!r})"

    def _print_Add(self, expr: sympy.Add, order: str | None = None) -> str:
        if len(expr.args) > _LONGEST_CHAIN:
            return f"Add({self.stringify(expr.args, ', ')})"
        return super()._print_Add(expr, order)

    def _print_Or(self, expr: sympy.Or) -> str:
        if len(expr.args) > _LONGEST_OR and not any(x.is_Relational for x in expr.args):
            return self._print_Xor(expr)
        return getattr(super(), f"_print_{type(expr).__name__}")(expr)

    _print_And = _print_Or

    def _print_Xor(self, expr: sympy.Basic) -> str:
        """As a call, since `sympify` takes ^ for a power."""
        return f"{type(expr).__name__}({self.stringify(expr.args, ', ')})"

    def _print_Mul(self, expr: sympy.Mul) -> str:
        """sympy drops a divisor's brackets from a product of several numbers, as in −2·3/(a·b)."""
        if not any(x.is_Number or (x.is_Pow and x.base.is_Integer) for x in expr.args[1:]):
            return super()._print_Mul(expr)
        text = ""
        for factor in expr.args:
            sign, part = ("/", factor.base) if factor.is_Pow and factor.exp == -1 else ("*", factor)
            is_bare = not (part.is_Add or part.is_Mul or part.is_Pow)
            text += sign + (self._print(part) if is_bare else f"({self._print(part)})")
        return text[1:] if text[0] == "*" else f"1{text}"

    def _print_pdivide(self, expr: sympy.Expr) -> str:
        a, b = map(self._print, expr.args)
        return f"((({a})/({b} + {_NUDGE}))**{_past_threshold(b)})"

    def _print_plog(self, expr: sympy.Expr) -> str:
        a = self._print(expr.args[0])
        return f"(log(Abs({a}) + {_NUDGE})*{_past_threshold(a)})"

    def _print_lookup(self, expr: lookup) -> str:
        """A long key stands once, in a Sum. Many labels take linear time without one."""
        key, values = self._print(expr.args[0]), list(map(self._print, expr.args[1]))
        if expr.args[0].is_Symbol:
            entries = (
                f"Piecewise(({x}, Eq({key}, {at})), (0, True))" for at, x in enumerate(values)
            )
            return f"Add({', '.join(entries)})"
        j, last = _index("j", expr), len(values) - 1
        test = f"Max(0, 1 - Abs({j} - floor(Min({key}, {last}))))"
        return f"Sum(Array([{', '.join(values)}])[{j}]*{test}, ({j}, 0, {last}))"

    def _print_Relational(self, test: sympy.Rel) -> str:
        """sympy rewrites a Piecewise within a condition, which then goes wrong for NaN."""
        if test.is_Equality and isinstance(test.lhs, FieldBase):
            return f"Eq({self._spelt(test.lhs)}, {self._print(test.rhs)})"
        return super()._print_Relational(test)

    def _print_FieldBase(self, expr: FieldBase) -> str:
        text, days = self._spelt(expr), self._print(expr.args[0])
        return f"Piecewise(({text}, {days} < oo), (-1, True))" if expr.field.takes_missing else text

    def _spelt(self, expr: FieldBase) -> str:
        field, days = expr.field, self._print(expr.args[0])
        text = f"({days})"
        if field.zone:
            table, i = offsets_of(field.zone), _index("i", expr)
            starts, changes = table.starts.tolist(), np.diff(table.values, prepend=0).tolist()
            shift = f"Array({changes})[{i}]*Heaviside({days} - Array({starts})[{i}], 1)"
            text = f"({days} + Sum({shift}, ({i}, 0, {len(starts) - 1})))"
        for slope, offset, modulus, divisor in STEPS[field.kind]:
            text = f"{slope}*" * (slope != 1) + text + f" + {offset!r}" * bool(offset)
            text = f"Mod({text}, {modulus})" if modulus else f"({text})"
            if divisor > 1:
                text = f"floor({text}/{divisor})"
            elif offset % 1:
                text = f"floor{text}"
        return text

    def _print(self, expr: sympy.Basic, **settings: object) -> str:
        text = super()._print(expr, **settings)
        if not isinstance(expr, Parentheses):
            return text
        # sympy opens plain brackets: a timestamp would lose digits, and weights could overflow.
        # It leaves a power of a sum alone, and 1e-400, which is 0 as a float, makes a sum.
        return f"({text}**1.0)" if expr.args[0].is_Add else f"(({text[1:-1]} + 1e-400)**1.0)"


def sympy_text(expr: sympy.Expr) -> str:
    """On one line, with every digit that is needed and no more."""
    return _SympifiablePrinter({"full_prec": False}).doprint(expr)


@within_sympys_depth()
def formula_text(formula: Formula, head: str = "score") -> str:
    if not isinstance(formula, dict):
        return sympy_text(formula)
    return "\n".join(f"{head}({_label(x)}) = {sympy_text(each)}" for x, each in formula.items())


def _label(label: Any) -> str:
    """On one line, and without the " = " that ends it."""
    text = "".join(x if x.isprintable() else repr(x)[1:-1] for x in str(label))
    return text.replace(" = ", r" \x3d ")


def to_text(
    obj: Any, names: ColumnNames = None, *, pset: Any = None, functions: Forms | None = None
) -> str:
    """The simplified formula as text that a plain `sympy.sympify` reads as the same function.

    A classifier gives a line `score(label) = formula` for each class, whose formula follows the
    first " = ", and a rule a line `gives(label) = condition`. See `to_sympy` for the arguments.
    """
    model = named_model(obj, names, pset)
    return formula_text(exact_formula(model, functions), "gives" if model.is_rule else "score")
