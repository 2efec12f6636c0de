"""A model as a sympy expression."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
import sympy

from .._core import primitives as ops
from .._core.calendar import Field
from .._core.columns import OTHER_LEVEL, Column
from .._core.expansion import check_flat_size, expand, fold
from .._core.graph import Node, Token, arity
from .._core.lookup import Lookup
from .._core.unseen import with_shares
from .._model.model import Model
from .compact import CompactSum
from .literal import LiteralSum, literal_form, opposite
from .logic import minimal_logic, written_logic
from .named_constants import NamedConstants
from .naming import ColumnNames, Forms, named_model, user_form
from .rule_table import rule_table
from .sums import CONSTRUCTORS, FAR_OFFSET, Sum
from .symbols import number
from .table_symbols import called
from .unseen_pieces import with_medians, with_share, without_shares
from .verbatim import write_verbatim

Formula: TypeAlias = sympy.Expr | dict[Any, sympy.Expr]

# The operand of each protected primitive that is compared with the threshold.
_GUARDED = {ops.DIV: 1, ops.LOG: 0}


def to_sympy(
    obj: Any, names: ColumnNames = None, *, pset: Any = None, functions: Forms | None = None
) -> Formula:
    """The model as one sympy expression that equals `predict`, term by term.

    `obj` is an individual, a fitted estimator, or a `gp.PrimitiveTree` with its `pset`. Each
    column becomes `sympy.Symbol(name)`, and `names` replaces the model's own names. `functions`
    maps the name of each function that you wrote to its sympy form, such as `lambda a: a**3`.
    A classifier gives a dict from each class to its score. A Boolean function gives a Boolean
    expression, and a rule a dict from each label to the condition under which it gives that.
    """
    return exact_formula(named_model(obj, names, pset), functions, Sum)


def simplify(
    obj: Any, names: ColumnNames = None, *, pset: Any = None, functions: Forms | None = None
) -> Formula:
    """Like `to_sympy`, in the shortest form found that still equals `predict`.

    Besides folding constants and merging equal terms, it takes shared factors out of sums and
    multiplies out polynomials where that is shorter. A plain formula or a law stays as it is
    printed, so its tests are 0 or 1 even for an unseen label.

    A Boolean function is minimised from its truth table. A rule gives a `pandas.DataFrame` in
    which the first row that matches has the output.
    """
    model = named_model(obj, names, pset)
    if model.answers:
        return rule_table(model) if model.is_rule else exact_formula(model, functions)
    return write_formula(without_shares(model) if model.is_plain else model, CompactSum, functions)


def exact_formula(
    model: Model, functions: Forms | None = None, kind: type[Sum] = CompactSum
) -> Formula:
    """On any row it gives what `predict` gives, or no number."""
    if model.answers:
        with within_sympys_depth():
            return (written_logic if kind is Sum else minimal_logic)(model, functions)
    formula = write_formula(model, kind, functions)
    if isinstance(formula, dict):
        return {label: with_medians(score, model) for label, score in formula.items()}
    return with_medians(formula, model)


@contextmanager
def within_sympys_depth() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise ValueError(
            "This model is nested too deeply for sympy. to_python, to_c and to_excel still work."
        ) from None


@within_sympys_depth()
def write_formula(model: Model, kind: type[Sum], functions: Forms | None) -> Formula:
    check_flat_size(max(output.size for output in model.outputs))
    if model.formula:
        scores, named = with_symbols(model)
        return _by_class([named.numeric[score] for score in scores], model)
    writer = _Writer(model, kind, functions)
    return _by_class(list(map(writer.write, model.sharing_outputs)), model)


def _by_class(scores: list[sympy.Expr], model: Model) -> Formula:
    return scores[0] if model.classes is None else dict(zip(model.classes, scores, strict=True))


def with_symbols(
    model: Model, keeps_divisors: bool = False
) -> tuple[list[sympy.Expr], NamedConstants]:
    """Each output of a short model, with a symbol for each constant."""
    formula = model.formula
    assert formula is not None
    named = NamedConstants(formula)
    writer = _Writer(model, LiteralSum if formula.is_literal else CompactSum, None)
    # The constants are the negative inputs, which count back from the end.
    writer.symbols += reversed(named.symbols)
    if model.is_template:
        scores = [write_verbatim(formula.trees[0], writer.symbols, keeps_divisors)]
    else:
        columns = (*model.columns, *[Column("")] * len(named.symbols))
        scores = list(map(writer.write, with_shares(formula.trees, columns)))
    return list(map(named.arranged, scores)), named


def _mark_guarded(tokens: Iterable[Token]) -> Iterator[Any]:
    """Extend each token by whether it lies under a guarded operand."""
    pending = [False]
    for op, item in tokens:
        guarded = pending.pop()
        places = reversed(range(arity((op, item))))
        pending += [guarded or place == _GUARDED.get(op) for place in places]
        yield op, item, guarded


class _Writer:
    """Turns tokens into sums, each distinct subtree once."""

    def __init__(self, model: Model, kind: type[Sum], functions: Forms | None) -> None:
        self.kind, self.functions = kind, functions
        self.symbols = [sympy.Symbol(column.name) for column in model.columns]
        self.ranges = {
            symbol: (column.low, column.high)
            for symbol, column in zip(self.symbols, model.columns, strict=True)
            if column.low is not None and column.high is not None
        }
        # The column behind each term that is a column itself, clipped or filled or not.
        self.columns = {symbol: symbol for symbol in self.symbols}
        # For each column with shares, what stands for "is unseen" until it joins its test.
        self.unseen = {sympy.Symbol(x.name): sympy.Dummy() for x in model.columns if x.shares}
        self.marked = {self.unseen[sympy.Symbol(x.name)]: x for x in model.columns if x.shares}
        self.known: dict[tuple[Any, ...], Sum] = {}

    @np.errstate(all="ignore")
    def write(self, output: Node) -> sympy.Expr:
        return self._finished(fold(_mark_guarded(expand(output)), self._recall)).expr

    def _finished(self, value: Sum) -> Sum:
        return value.multiplied_out(self.ranges) if isinstance(value, CompactSum) else value

    def _recall(self, token: Any, operands: list[Sum]) -> Sum:
        key = (*token, *operands)
        if key not in self.known:
            op, item, guarded = token
            value = (Sum if guarded else self.kind).of(self._combine(op, item, operands, guarded))
            self.known[key] = value if value.is_tame else value.held()
        return self.known[key]

    def _combine(self, op: int, item: Any, operands: list[Sum], guarded: bool) -> Any:
        if op == ops.INPUT:
            return self.symbols[item]
        if op == ops.CONST:
            return item
        if isinstance(item, Field | Lookup):
            return called(item, operands[0].expr)
        if op == ops.CALL:
            form = user_form(item, self.functions, "sympy", "lambda a: sympy.erf(a)")
            return form(*(operand.expr for operand in operands))
        if self.unseen and (form := self._shared(op, operands[0], operands[-1])) is not None:
            return form
        primitive = ops.PRIMITIVES[op]
        special = literal_form if self.kind is LiteralSum else opposite
        if (form := special(op, operands)) is not None:
            return form
        if all(operand.is_constant for operand in operands):
            return primitive.numpy(*(np.float64(operand.offset) for operand in operands))
        if op == ops.DIV and operands[1].is_constant:
            if abs(operands[1].offset) <= ops.PROTECTION:
                return 1.0
            primitive = primitive if guarded else ops.PRIMITIVES[ops.QUOTIENT]
        if op in (ops.MIN, ops.MAX):
            if any(math.isnan(operand.offset) for operand in operands):
                return math.nan
            operands = [self._finished(operand) for operand in operands]
        value = primitive.sympy(CONSTRUCTORS, *(_ordered(op, operands) if guarded else operands))
        if op in (ops.MIN, ops.MAX, ops.FILL) and (column := self._column(operands)) is not None:
            self.columns |= dict.fromkeys(value.terms, column)
        if (
            op in (ops.ADD, ops.SUB)
            and not guarded
            and self.kind is not LiteralSum
            and self._cancels(operands)
        ):
            return value.held()
        return value

    def _shared(self, op: int, first: Sum, last: Sum) -> Any:
        """`test + change * is_unseen` as one Piecewise."""
        if op == ops.EQUAL and last.offset == OTHER_LEVEL:
            return self.unseen.get(self._column([first]))
        if op != ops.ADD or (mark := next(iter(last.terms), None)) not in self.marked:
            return None
        column = self.marked[mark]
        if first.is_constant:  # only the rounding of the shares sets it apart
            return first
        unshared = float(first.expr.xreplace({sympy.Symbol(column.name): number(OTHER_LEVEL)}))
        return with_share(first.expr, column, number(round(unshared + last.terms[mark], 15)))

    def _column(self, operands: list[Sum]) -> sympy.Symbol | None:
        """The column behind the first operand that is one."""
        bare = (each for each in operands if list(each.terms.values()) == [1.0])
        behind = (self.columns[x] for each in bare for x in each.terms if x in self.columns)
        return next(behind, None)

    def _cancels(self, operands: list[Sum]) -> bool:
        """Whether this sum centres a column that lies far from zero, such as a timestamp."""
        column = self._column(operands)
        if column in self.ranges:
            low, high = self.ranges[column]
            return min(abs(low), abs(high)) > FAR_OFFSET * (high - low)
        return column is not None and any(abs(each.offset) > FAR_OFFSET for each in operands)


def _ordered(op: int, operands: list[Sum]) -> list[Sum]:
    """Bracket the operands that sympy would regroup.

    Near the threshold, a rounding error decides between a huge quotient and 1.
    """
    if op in (ops.ADD, ops.SUB):
        first, second = (each.terms for each in operands)
        alike = first.keys() == second.keys() and first != second
        return [each.held() if alike or len(each.terms) > 1 else each for each in operands]
    if op in (ops.MUL, ops.QUOTIENT, ops.SQUARE, ops.POWER, ops.AQ, ops.SQRT, ops.ROOT, ops.EXP):
        spreads = op != ops.MUL or any(each.is_constant for each in operands)
        kinds = (sympy.Mul, sympy.Pow, sympy.Add) if spreads else (sympy.Mul, sympy.Pow)
        return [each.held() if isinstance(each.expr, kinds) else each for each in operands]
    return operands
