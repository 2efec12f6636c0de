"""A formula with its cases in words: as MathML for a web page, or as text for a terminal."""

from typing import Any
from xml.dom.minidom import Element

import sympy
from markupsafe import Markup, escape
from sympy.printing.mathml import MathMLPresentationPrinter
from sympy.printing.str import StrPrinter

from .._core.model import Model
from .compact import size
from .latex import level_of
from .symbols import Parentheses

_MATHML_SETTINGS = {"mul_symbol": "dot", "mul_symbol_mathml_numbers": "×", "ln_notation": True}


def _column_case(expr: sympy.Piecewise, model: Model) -> tuple[Any, str, sympy.Expr | None]:
    """A column, the level or gap that it is tested for, and the gap's stand-in if it has one."""
    (value, case), (otherwise, _) = expr.args
    if isinstance(case, sympy.Eq):
        level = level_of(case, model)
        return case.lhs, sympy.sstr(case.rhs, full_prec=False) if level is None else level, None
    return case.lhs, "missing", None if value == 0 else otherwise


def write_html(expr: sympy.Expr, model: Model) -> Markup:
    with sympy.evaluate(False):
        expr = expr.replace(lambda part: part.is_Mul, _bracket_sums)
        # sympy would put exp(-x) under a fraction bar, and a long exponent in tiny print.
        expr = expr.replace(sympy.exp, sympy.Function("exp"))
    text = _HtmlPrinter(model).doprint(expr).replace(".0</mn>", "</mn>").replace("<mn>-", "<mn>−")
    # The page spaces the signs, and breaks lines before them.
    text = text.replace("<mo>-", '<mo class="sign">−').replace("<mo>+", '<mo class="sign">+')
    return Markup(f"<math>{text}</math>")


def _bracket_sums(product: sympy.Mul) -> sympy.Expr:
    """sympy's printer would multiply these out, or drop the brackets after a minus."""
    return sympy.Mul(*(Parentheses(x) if x.is_Add else x for x in product.args if x != 1))


class _HtmlPrinter(MathMLPresentationPrinter):
    def __init__(self, model: Model) -> None:
        super().__init__(_MATHML_SETTINGS)
        self.model = model

    def _node(self, tag: str, role: str, *children: Element) -> Element:
        node = self.dom.createElement(tag)
        node.setAttribute("class", role)
        node.childNodes.extend(children)
        return node

    def _text(self, text: str, role: str = "words") -> Element:
        """sympy escapes nothing, and would split a name at _ and ^."""
        return self._node("mtext", role, self.dom.createTextNode(escape(text)))

    def _as_ordered_terms(self, expr: sympy.Add, order: str | None = None) -> list[sympy.Expr]:
        """Short terms come first, and the constant last."""
        return sorted(expr.args, key=lambda term: (term.is_Number, size(term)))

    def _print_Symbol(self, symbol: sympy.Symbol) -> Element:
        return self._text(symbol.name, "name")

    def _print_Parentheses(self, expr: Parentheses) -> Element:
        return self._paren_comma_separated(*expr.args)

    def _print_Piecewise(self, expr: sympy.Piecewise) -> Element:
        column, state, stand_in = _column_case(expr, self.model)
        name = self._print(column)
        if stand_in is None:
            return self._node("mrow", "case", self._text("["), name, self._text(f"\xa0is {state}]"))
        subscript = self._node("mrow", "words", self._text("?"), self._print(stand_in))
        return self._node("msub", "filled", name, subscript)


class PlainPrinter(StrPrinter):
    """Writes the cases that categories and gaps bring in words, as the web page does."""

    def __init__(self, model: Model) -> None:
        super().__init__({"full_prec": False})
        self.model = model

    def _print_Piecewise(self, expr: sympy.Piecewise) -> str:
        name, state, stand_in = _column_case(expr, self.model)
        if stand_in is None:
            return f"[{name} is {state}]"
        return f"fill({name}, {self._print(stand_in)})"
