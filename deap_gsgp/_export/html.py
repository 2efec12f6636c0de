"""A formula typeset in plain HTML, which unlike MathML or an image wraps at the page's edge."""

import sympy
from markupsafe import Markup, escape

from .._core.model import Model
from .compact import size
from .latex import level_of
from .symbols import Parentheses, to_float


def write_html(expr: sympy.Expr, model: Model) -> Markup:
    return _Typesetter(model).write(expr)


def _figure(value: sympy.Expr) -> Markup:
    if value.is_Rational or not value.is_finite:
        return escape(str(value).replace("-", "−"))
    digits, _, exponent = repr(to_float(value)).replace("-", "−").partition("e")
    power = Markup("×10<sup>{}</sup>").format(exponent.lstrip("+").replace("−0", "−"))
    return escape(digits.removesuffix(".0")) + (power if exponent else "")


class _Typesetter:
    def __init__(self, model: Model) -> None:
        self.model = model

    def write(self, expr: sympy.Expr) -> Markup:
        if expr.is_Symbol:
            return Markup("<var>{}</var>").format(expr.name)
        if expr.is_Number:
            return _figure(expr)
        if expr.is_Add:
            return self._sum(expr)
        if expr.is_Mul or expr.is_Pow:
            return self._product(expr)
        if expr.is_Piecewise:
            return self._cases(expr)
        if expr.is_Atom:
            return escape(str(expr))
        arguments = Markup(", ").join(map(self.write, expr.args))
        if isinstance(expr, sympy.Abs):
            return Markup("|{}|").format(arguments)
        name = "" if isinstance(expr, Parentheses) else type(expr).__name__.lower()
        return Markup("{}({})").format("ln" if name == "log" else name, arguments)

    def _sum(self, expr: sympy.Expr) -> Markup:
        """Short terms come first, and the constant last."""
        first, *rest = map(
            self.write, sorted(expr.args, key=lambda term: (term.is_Number, size(term)))
        )
        signed = (Markup("−&nbsp;") + x[1:] if x[0] == "−" else Markup("+&nbsp;") + x for x in rest)
        return Markup(" ").join([first, *signed])

    def _product(self, expr: sympy.Expr) -> Markup:
        weight, factors = expr.as_coeff_mul(rational=False)
        above, below = [], []
        if abs(weight) != 1:
            above.append(_figure(abs(weight)))
        for factor in factors:
            base, power = factor.args if factor.is_Pow else (factor, sympy.S.One)
            if power.is_Number and power < 0:
                below.append((base, -power))
            else:
                above.append(self._power(base, power))
        dot = Markup("&#8239;·&#8239;")
        text = dot.join(above or ["1"])
        if below:
            fraction = Markup('<span class="fraction"><span>{}</span><span>{}</span></span>')
            alone = len(below) == 1 and below[0][1] == 1
            divisors = [self.write(base) if alone else self._power(base, n) for base, n in below]
            text = fraction.format(text, dot.join(divisors))
        return Markup("−") + text if weight.is_extended_negative else text

    def _power(self, base: sympy.Expr, power: sympy.Expr) -> Markup:
        text = self.write(base)
        if power == sympy.S.Half:
            return Markup('√<span class="root">{}</span>').format(text)
        if base.is_Add or base.is_Mul or base.is_Pow or base.is_Number:
            text = Markup("({})").format(text)
        return text if power == 1 else Markup("{}<sup>{}</sup>").format(text, self.write(power))

    def _cases(self, expr: sympy.Piecewise) -> Markup:
        """The three kinds that columns bring: a level, a gap, and a value with its stand-in."""
        (value, case), (otherwise, _) = expr.args
        column = self.write(case.lhs)
        if isinstance(case, sympy.Eq):
            level = level_of(case, self.model)
            words = self.write(case.rhs) if level is None else level
            return Markup('<span class="case">[{} is {}]</span>').format(column, words)
        if value == 0:
            return Markup('<span class="case">[{} is missing]</span>').format(column)
        filled = Markup('{}<sub title="where it is missing">?{}</sub>')
        return filled.format(column, self.write(otherwise))
