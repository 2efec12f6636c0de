"""The numbers in a formula as it is printed, with their standard errors.

Printing may merge and move a model's numbers. Both versions are one function, so the slopes by the
model's numbers are mixtures of those by the printed ones, and the covariance mixes alike.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import sympy

from .._core.columns import Column
from .._core.graph import variable
from .._core.primitives import Array
from .._fit.covariance import Covariance, is_fitted, own_root
from .._fit.parametric import Parametric
from .._model.model import Model
from .._search.templates.parsing import from_sympy
from .._select.criterion import Candidate
from .cases import as_read
from .equations import TextPrinter, reading_order
from .formula import simplify
from .symbols import Parentheses, number, to_float
from .unseen_pieces import without_shares
from .views import value_of

_PROBES, _LONGEST_NAME = 4000, 64


def constants_table(member: Candidate, covariance: Covariance) -> pd.DataFrame:
    names, (score,) = covariance.names, member.scores
    if names is None:
        names, values, errors = _printed(member, covariance)
    else:
        values, errors = covariance.values(score), np.hypot.reduce(np.abs(covariance.root), axis=0)
    with np.errstate(invalid="ignore"):
        errors = errors * covariance.deviation
    if covariance.names:
        errors[covariance.confounded] = np.inf
    return pd.DataFrame({"value": values, "std_error": errors}, pd.Index(names, name="name"))


def _probes(columns: Sequence[Column]) -> Array:
    """Made-up rows within the training ranges."""
    rng, probes = np.random.default_rng(0), []
    for column in columns:
        low, high = column.low or 0.0, column.high or 0.0
        # Half of them crowd towards the low end, as skewed columns do.
        shares = rng.random(_PROBES) ** rng.choice([1, 8], _PROBES)
        values = np.where(rng.random(_PROBES) < 0.05, low, low + (high - low) * shares)
        if column.levels or column.kind == "boolean":
            values = rng.integers(len(column.levels) or 2, size=_PROBES).astype(float)
        elif low % 1 == high % 1 == 0:  # a code may be tested for
            values = np.where(rng.random(_PROBES) < 0.5, values.round(), values)
        probes.append(np.where(rng.random(_PROBES) < 0.2 * column.had_missing, np.nan, values))
    return np.array(probes)


class _Printer(TextPrinter):
    def __init__(self, model: Model, words: dict[sympy.Dummy, str]) -> None:
        super().__init__(model)
        self._print_Dummy = words.__getitem__


class Numbered:
    """A printed formula with a symbol for each fitted number, in the order of reading."""

    def __init__(self, model: Model, formula: sympy.Expr) -> None:
        self.model, self.values = model, dict[sympy.Dummy, float]()
        self.parents: dict[sympy.Dummy, sympy.Expr] = {}
        self.expr = self._numbered(formula, False)

    def _numbered(self, expr: sympy.Expr, is_exponent: bool) -> sympy.Expr:
        if expr.is_Number and is_fitted(to_float(expr), is_exponent):
            self.values[symbol := sympy.Dummy(f"c{len(self.values)}")] = to_float(expr)
            return symbol
        if not expr.args or expr.is_Piecewise:
            return expr
        is_sorted = expr.is_Add and not self.model.is_literal
        given = enumerate(sorted(expr.args, key=reading_order) if is_sorted else expr.args)
        parts = [self._numbered(each, expr.is_Pow and at == 1) for at, each in given]
        whole = parts[0] if isinstance(expr, Parentheses) else expr.func(*parts, evaluate=False)
        self.parents |= {part: whole for part in parts if part in self.values}
        return whole

    def slopes(self, probes: Array) -> Array:
        known = dict(zip((sympy.Symbol(x.name) for x in self.model.columns), probes, strict=True))
        known |= {x: value_of(x, known) for x in self.expr.atoms(sympy.Piecewise)}
        inputs = {x: variable(at) for at, x in enumerate([*known, *self.values])}
        tokens = list(from_sympy(self.expr, inputs.get).tokens())
        formula = Parametric(tokens, len(known), range(len(self.values)))
        return formula.at(np.array([*self.values.values()]), np.array([*known.values()]))[1:]

    def names(self, kept: Any) -> list[str]:
        """Such as `c2·age`: each with what it stands in, if that is short."""
        symbols = [symbol for symbol, is_kept in zip(self.values, kept, strict=True) if is_kept]
        held = {x: number(float(f"{y:g}")) for x, y in self.values.items() if x not in symbols}
        words = {symbol: f"c{at}" for at, symbol in enumerate(symbols, 1)}
        printer, names = _Printer(self.model, words), []
        for symbol in symbols:
            with sympy.evaluate(False):
                shown = (parent := self.parents.get(symbol, symbol)).xreplace(held)
            text = printer.doprint(as_read(shown, self.model))
            # The number in a sum is named by it only if it shifts one column.
            is_shift = len(parent.args) == 2 and len(parent.free_symbols & {*self.values}) == 1
            is_clear = not parent.is_Add or (is_shift and parent != self.expr)
            is_clear &= len(text) <= _LONGEST_NAME and text not in names
            names.append(text if is_clear else words[symbol])
        return names


@np.errstate(all="ignore")
def _printed(member: Candidate, covariance: Covariance) -> tuple[list[str], Array, Array]:
    model, (score,) = member.model, member.scores
    formula = simplify(without_shares(model))
    numbered = Numbered(model, [*formula.values()][-1] if isinstance(formula, dict) else formula)
    if not (numbered.values and len(covariance.root)):
        return [], np.empty(0), np.empty(0)
    probes = _probes(model.columns)
    scores, *moves = covariance.outputs(score, probes)
    loss, slopes = member.frame.loss, numbered.slopes(probes)
    if loss.link(score) != score:
        slopes = slopes / loss.predictions(scores)
    # Each probe counts alike, however wild the formula is there.
    sizes = np.abs(moves).max(axis=0)
    is_sound = np.isfinite(scores + sizes + slopes.sum(axis=0)) & (sizes > 0)
    slopes, goals = (
        np.array(each).compress(is_sound, 1) / sizes[is_sound] for each in (slopes, moves)
    )
    root = own_root(slopes)[0]
    errors = np.linalg.norm(goals @ (root @ slopes).T @ root, axis=0)
    kept = errors * np.linalg.norm(slopes, axis=1) > 1e-6
    return numbered.names(kept), np.array([*numbered.values.values()])[kept], errors[kept]
