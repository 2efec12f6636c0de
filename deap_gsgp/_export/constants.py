"""The constants of a short model by name, with their standard errors."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import sympy

from .._fit.covariance import Covariance
from .._model.model import Model
from .cases import as_read
from .equations import TextPrinter
from .formula import with_symbols
from .symbols import Parentheses, number
from .unseen_pieces import without_shares

_LONGEST_NAME = 64


def constants_table(model: Model, covariance: Covariance) -> pd.DataFrame:
    formula = model.formula
    assert formula is not None
    errors = covariance.standard_errors(is_named=formula.names is not None)
    if formula.names is None:
        rows = list(_as_printed(model, errors))
    else:
        rows = list(zip(formula.names, formula.values, errors, strict=True))
    table = pd.DataFrame(rows, columns=["name", "value", "std_error"]).set_index("name")
    return table.astype(float)


def _parents(expr: sympy.Expr, parent: sympy.Expr) -> Iterator[tuple[sympy.Dummy, sympy.Expr]]:
    """Each constant in the order of reading, with what it stands in."""
    if expr.is_Dummy:
        yield expr, parent
    for part in expr.args:
        yield from _parents(part, parent if isinstance(expr, Parentheses) else expr)


def _as_printed(model: Model, errors: np.ndarray) -> Iterator[tuple[str, float, float]]:
    """Each is named with what it stands in, as c2·age, if that is short."""
    (*_, score), named = with_symbols(without_shares(model))
    parents: dict[sympy.Dummy, sympy.Expr] = {}
    for symbol, parent in _parents(score, score):
        if not np.isnan(errors[named.constants[symbol].place]):
            parents.setdefault(symbol, parent)
    words = {symbol: f"c{at}" for at, symbol in enumerate(parents, 1)}
    held = {x: number(float(f"{y.value:g}")) for x, y in named.constants.items() if x not in words}
    printer, names = TextPrinter(model, keeps_order=True), set()
    printer._print_Dummy = words.__getitem__
    for symbol, parent in parents.items():
        with sympy.evaluate(False):
            text = printer.doprint(as_read(parent.xreplace(held), model))
        # The number in a sum is named by it only if it shifts one column.
        is_shift = len(parent.args) == 2 and len(parent.free_symbols & named.constants.keys()) == 1
        is_clear = not parent.is_Add or (is_shift and parent != score)
        is_clear &= len(text) <= _LONGEST_NAME and text not in names
        names.add(text)
        place, value = named.constants[symbol]
        yield text if is_clear else words[symbol], value, errors[place]
