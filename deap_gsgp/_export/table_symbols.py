"""Lookups and the fields of dates as sympy functions, which `subs` and `lambdify` can compute."""

from functools import cache
from typing import Any, ClassVar

import sympy

from .._core.calendar import Field
from .._core.lookup import Lookup
from .symbols import number, to_float


class lookup(sympy.Function):
    """The entry, from 0, at the whole part of the key. It is 0 for a negative key or NaN."""

    is_commutative = True
    _imp_ = staticmethod(lambda key, values: Lookup(values).call(key))

    @classmethod
    def eval(cls, key: sympy.Expr, values: sympy.Tuple) -> sympy.Expr | None:
        if not key.is_Number:
            return None
        return values[min(int(key), len(values) - 1)] if key.is_nonnegative else sympy.S.Zero

    def _eval_derivative(self, symbol: sympy.Symbol) -> sympy.Expr:
        return sympy.S.Zero


class FieldBase(sympy.Function):
    """Each `Field` has a subclass, under the name that `lambdify` knows it by.

    sympy's printers look for the method of a function's base only if its name ends in "Base".
    """

    is_commutative = True
    field: ClassVar[Field]

    @classmethod
    def eval(cls, days: sympy.Expr) -> sympy.Expr | None:
        return number(float(cls.field.call(to_float(days)))) if days.is_Number else None

    def _eval_derivative(self, symbol: sympy.Symbol) -> sympy.Expr:
        return sympy.S.Zero

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return called, (self.field, self.args[0])


@cache
def _function_of(field: Field) -> type[FieldBase]:
    return type(field.name, (FieldBase,), {"field": field, "_imp_": staticmethod(field.call)})


def called(callee: Field | Lookup, operand: sympy.Expr) -> sympy.Expr:
    if isinstance(callee, Field):
        return _function_of(callee)(operand)
    return lookup(operand, sympy.Tuple(*map(number, callee.values.tolist())))
