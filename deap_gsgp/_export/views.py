"""Rounded and unprotected views of a formula, and their distance from the model."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, reduce
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import sympy
from scipy.special import softmax

from .._core import primitives as ops
from .._core.checks import check_count
from .._core.expansion import expand, fold
from .._core.graph import Token, from_tokens
from .._core.lookup import Lookup
from .._core.primitives import Array
from .._core.unseen import unseen_rows
from .._engine.evaluation import evaluate
from .._gsgp.individual import SemanticTree, model_of
from .._gsgp.inputs import columns_for
from .._gsgp.vocabulary import Vocabulary
from .._model.model import Model
from .compact import CompactSum, complexity
from .formula import Formula, within_sympys_depth, write_formula
from .latex import write_latex
from .naming import ColumnNames, Forms, named_model
from .symbols import number
from .table_symbols import lookup
from .unseen_pieces import without_shares


@dataclass(frozen=True)
class ShortFormula:
    """A formula that only approximates the model.

    `max_distance` and `rms_distance` are its largest and its root-mean-square difference from
    `predict`, or from `predict_proba`, on the rows that `shorten` was given.
    """

    formula: Formula
    latex: str
    max_distance: float
    rms_distance: float

    def __str__(self) -> str:
        return f"{self.formula}  (within {self.max_distance:.2g} of the model on these rows)"


def shorten(
    obj: Any,
    X: Any,
    names: ColumnNames = None,
    *,
    digits: int = 4,
    protection: bool = True,
    pset: Any = None,
    functions: Forms | None = None,
) -> ShortFormula:
    """The simplified formula with rounded constants, and how far it is from `predict` on `X`.

    Constants keep `digits` significant digits. `protection=False` also writes protected division
    and logarithm as plain ones, and drops constant bounds. See `to_sympy` for the rest.
    """
    digits = check_count("digits", digits, 1)
    model = named_model(obj, names, pset)
    if model.answers:
        raise ValueError(
            "shorten rounds constants, and so is not for a Boolean function or a rule. "
            "simplify gives a short form that is exact."
        )
    if hasattr(obj, "_columns"):
        columns = obj._columns(X)
    elif isinstance(obj, SemanticTree):
        columns = columns_for(X, obj._vocabulary, obj._names)
    else:
        columns = columns_for(X, Vocabulary([x.name for x in model_of(obj, pset).columns]), None)
    formula = round_formula(_view(model, columns, protection, functions), digits)
    return ShortFormula(formula, write_latex(formula, model), *_distances(formula, model, columns))


def _view(model: Model, rows: Array, protection: bool, functions: Forms | None = None) -> Formula:
    """A test has a piece for unseen labels only if the rows hold any."""
    model = without_shares(model, but=unseen_rows(model.columns, rows))
    if not (protection or model.is_literal):  # a plain formula's min and max are its hinges
        outputs = (from_tokens(fold(expand(output), _unprotected)) for output in model.outputs)
        model = replace(model, outputs=tuple(outputs), structure=None)
    return write_formula(model, CompactSum, functions)


class PlainView(NamedTuple):
    """A rounded formula; `complexity` is that of the exact one. A plain one needs no `digits`."""

    formula: Formula
    complexity: int
    digits: int | None
    is_unprotected: bool
    distance: float


def plainest_view(model: Model, columns: Array, tolerance: float) -> PlainView:
    """The view with least protection and fewest digits that stays within `tolerance`."""
    exact = _view(model, columns, protection=True)
    if model.is_literal and not model.is_template:
        return PlainView(exact, complexity(exact), None, False, 0.0)
    plain = _view(model, columns, protection=False)
    choices = ((each, digits) for each in (plain, exact) for digits in (4, 5, 6, 9, 17))
    for unrounded, digits in choices:
        formula = round_formula(unrounded, digits)
        distance = _distances(formula, model, columns)[0]
        if distance <= tolerance:
            break
    return PlainView(formula, complexity(exact), digits, unrounded != exact, distance)


def _unprotected(token: Token, operands: list[list[Token]]) -> list[Token]:
    op = token[0]
    if op in (ops.MIN, ops.MAX):
        varying = [operand for operand in operands if operand[0][0] != ops.CONST]
        if len(varying) == 1:
            return varying[0]
    plain = {ops.DIV: [(ops.QUOTIENT, None)], ops.LOG: [(ops.LN, None), (ops.ABS, None)]}
    return [*plain.get(op, [token]), *chain(*operands)]


@within_sympys_depth()
def round_formula(formula: Formula, digits: int) -> Formula:
    if isinstance(formula, dict):
        return {label: round_formula(score, digits) for label, score in formula.items()}
    short = {x: number(float(f"{float(x):.{digits}g}")) for x in formula.atoms(sympy.Float)}
    with sympy.evaluate(False):
        return formula.xreplace(short)


@within_sympys_depth()
def _distances(formula: Formula, model: Model, columns: Array) -> tuple[float, float]:
    """The largest and the root-mean-square difference between the formula and the model."""
    exact = evaluate(model.filling_outputs(), columns)
    values = {}
    for column, data in zip(model.columns, columns, strict=True):
        if column.fill is not None and not column.had_missing:
            data = np.where(np.isnan(data), column.fill, data)
        values[sympy.Symbol(column.name)] = data
    short = np.empty_like(exact)
    with np.errstate(all="ignore"):
        for row, score in enumerate(formula.values() if isinstance(formula, dict) else [formula]):
            short[row] = value_of(score, values)
        distances = (
            exact - short if model.classes is None else softmax(exact, 0) - softmax(short, 0)
        )
    largest = float(np.abs(distances).max())
    if not 0 < largest < math.inf:
        return (0.0, 0.0) if largest == 0 else (math.inf, math.inf)
    return largest, largest * float(np.sqrt(np.mean((distances / largest) ** 2)))


def value_of(expr: sympy.Expr, values: dict[sympy.Expr, Array]) -> Any:
    """Lambdify one operation at a time, because a whole long sum does not compile."""
    if expr in values:
        return values[expr]
    if expr.is_Atom:
        return np.float64(expr) if expr.is_extended_real else np.nan
    if isinstance(expr, lookup):
        return Lookup([*map(float, expr.args[1])]).call(value_of(expr.args[0], values))
    if expr.is_Piecewise:
        symbols = list(expr.free_symbols)
        function = sympy.lambdify(symbols, expr, dummify=True)
        values[expr] = function(*(values[symbol] for symbol in symbols))
        return values[expr]
    operands = (value_of(argument, values) for argument in expr.args)
    if expr.is_Add or expr.is_Mul:
        return reduce(np.add if expr.is_Add else np.multiply, operands)
    return _operation(expr.func, len(expr.args))(*operands)


@cache
def _operation(function: Any, arity: int) -> Callable[..., Any]:
    # Brackets around a bare symbol vanish, which leaves the identity.
    arguments = sympy.symbols(f"a:{arity}")
    return sympy.lambdify(arguments, function(*arguments))
