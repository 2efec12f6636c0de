"""A formula with its cases in words, as MathML for a web page."""

from xml.dom.minidom import Element

import sympy
from markupsafe import Markup, escape
from sympy.printing.mathml import MathMLPresentationPrinter

from .._model.model import Model
from .cases import as_read, case_of
from .compact import reading_order
from .equations import TextPrinter, number_last
from .symbols import Parentheses

_MATHML_SETTINGS = {"mul_symbol": "dot", "mul_symbol_mathml_numbers": "×", "ln_notation": True}


def write_html(expr: sympy.Expr, model: Model) -> Markup:
    expr = as_read(expr, model)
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
        """Short terms come first and the constant last, unless a plain formula has its order."""
        if self.model.is_literal:
            return list(expr.args)
        return sorted(expr.args, key=reading_order)

    def _print_Symbol(self, symbol: sympy.Symbol) -> Element:
        return self._text(symbol.name, "name")

    def _print_Parentheses(self, expr: Parentheses) -> Element:
        return self._paren_comma_separated(*expr.args)

    def _print_Piecewise(self, expr: sympy.Piecewise) -> Element:
        if (case := case_of(expr, self.model)) is None:
            return super()._print_Piecewise(expr)
        name = self._print(case.column)
        if case.stand_in is not None:
            return self._call("fill", [case.column, case.stand_in])
        rest = TextPrinter(self.model).condition(case).replace(" ", "\xa0", 1)
        return self._node("mrow", "case", self._text("["), name, self._text(f"{rest}]"))

    def _print_FieldBase(self, expr: sympy.Expr) -> Element:
        return self._text(TextPrinter(self.model).doprint(expr), "name")

    _print_lookup = _print_FieldBase

    def _call(self, name: str, arguments: list[sympy.Expr]) -> Element:
        return self._node("mrow", name, self._text(name), self._paren_comma_separated(*arguments))

    def _print_Min(self, expr: sympy.Expr) -> Element:
        return self._call(expr.func.__name__.lower(), number_last(expr))

    _print_Max = _print_Min
