"""Bring a tree into the form in which laws are searched and tidied."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..._core import primitives as p
from ..._core.checks import unknown_name
from ..._core.columns import Column
from ..._core.expansion import expand, fold
from ..._core.graph import Node, Token, apply, apply_token, operands, variable
from ..._core.substitution import used_inputs
from ..._model.formula import Formula
from ..._model.parsing import checked_expression, from_sympy
from .form import EXTREMES, Call, Expression, Free, Monomial, Power, bracket, call, product_of
from .prices import price
from .tidying import tidy
from .trees import to_formula

_OPAQUE = (p.FILL, p.MISSING, p.EQUAL, p.GREATER, p.CALL)
# Multiplying out (x − c) loses about as many digits as c has beyond the range of x.
_FAR = 1e3
_MOST_MONOMIALS = 64


class TreeReader:
    """The expression's input j is `inputs[j]`: a column, or a part that laws cannot take apart.

    The tree's negative inputs are constants with these `values`, which stay free as powers too.
    """

    def __init__(self, columns: Sequence[Column] = (), values: Sequence[float] = ()) -> None:
        self._columns, self._values, self.inputs = columns, values, list[Node]()
        self.multiplies_out = False

    def read(self, tree: Node) -> Expression:
        def combine(token: Token, parts: list[tuple[Node, Expression]]) -> tuple[Node, Expression]:
            node = apply_token(token, *(x for x, _ in parts))
            if token[0] in _OPAQUE or (token[0] == p.INPUT and token[1] >= 0):
                return node, self._input(node)
            if token[0] == p.SUB and parts[0][0] in self.inputs and self._is_far(parts[0][0]):
                return node, self._input(node)
            return node, self._applied(token, [x for _, x in parts])

        return fold(expand(tree), combine)[1]

    def _input(self, node: Node) -> Expression:
        self.inputs += [node] * (node not in self.inputs)
        return (product_of(Power(self.inputs.index(node))),)

    def _is_far(self, node: Node) -> bool:
        """Whether it is a column such as a timestamp, which must keep its origin."""
        if not self._columns or node.ops[0] not in (p.INPUT, p.FILL):
            return False
        column = self._columns[used_inputs([node])[0]]
        low, high = column.low or 0.0, column.high or 0.0
        return min(abs(low), abs(high)) > _FAR * (high - low)

    def _applied(self, token: Token, parts: list[Expression]) -> Expression:
        op, item = token
        if not parts:
            return (Monomial(item if op == p.CONST else Free(self._values[~item])),)
        first, last = parts[0], parts[-1]
        negated = tuple(term.times(-1.0, ()) for term in last)
        if op in (p.ADD, p.SUB, p.NEG):
            return {p.ADD: first + last, p.SUB: first + negated, p.NEG: negated}[op]
        if op == p.MUL:
            return self._product(first, last)
        if op == p.QUOTIENT:
            return self._product(first, (product_of(bracket(*last, power=-1.0)),))
        if op in (p.SQUARE, p.ROOT):
            return (product_of(bracket(*first, power=2.0 if op == p.SQUARE else 0.5)),)
        if op == p.POWER:
            return (product_of(_raised(first, last)),)
        if op in EXTREMES:
            return (product_of(call(op, *(product_of(bracket(*each)) for each in parts))),)
        return (product_of(call(op, *first)),)

    def _product(self, first: Expression, last: Expression) -> Expression:
        is_polynomial = all(type(x) is int for term in first + last for x, _ in term.factors)
        is_scaling = any(len(each) == 1 and not each[0].factors for each in (first, last))
        opens = self.multiplies_out and is_polynomial and len(first) * len(last) < _MOST_MONOMIALS
        if opens or is_scaling:
            return tuple(one.times(*other) for one in first for other in last)
        return (product_of(bracket(*first), bracket(*last)),)


def _raised(base: Expression, exponent: Expression) -> Power:
    if len(exponent) == 1 and not exponent[0].factors:
        return bracket(*base, power=exponent[0].coefficient)
    if len(base) == 1 and not base[0].factors and base[0].coefficient > 0:
        return call(p.EXP, Monomial(math.log(base[0].coefficient), (bracket(*exponent),)))
    return call(p.EXP, product_of(bracket(*exponent), call(p.LN, *base)))


def tidied(score: Node, columns: Sequence[Column]) -> Formula:
    """With the scaling of its inputs folded into its constants, as a person would write it.

    A bound around it stays as it is.
    """
    if score.ops[0] in EXTREMES and (bound := operands(score))[1].ops[0] == p.CONST:
        inner = tidied(bound[0], columns)
        return replace(inner, trees=(apply(score.ops[0], *inner.trees, bound[1]),))
    reader = TreeReader(columns)
    nested = tidy(reader.read(score))
    reader.multiplies_out = True
    shortest = min(tidy(reader.read(score)), nested, key=price)
    # Terms may share a factor, whose numbers have too many digits to be equal by chance.
    return to_formula(_factored(shortest), reader.inputs, ties=True)


def _factored(terms: Expression) -> Expression:
    """With each function that several terms share written once, before a bracket."""
    counts = Counter(x for term in terms for x in term.factors if isinstance(x.base, Call))
    if max(counts.values(), default=0) < 2:
        return terms
    [(common, _)] = counts.most_common(1)
    inside = tuple(
        Monomial(size, tuple(x for x in factors if x != common))
        for size, factors in terms
        if common in factors
    )
    others = tuple(term for term in terms if common not in term.factors)
    return product_of(common, bracket(*_factored(inside))), *_factored(others)


def read_start(start: Any, inputs: Mapping[str, int]) -> tuple[Expression, list[int]]:
    """A user's sympy expression, and the place among the `inputs` of each that it reads.

    Every coefficient is free, and so is a power that was written as a float.
    """
    values: list[float] = []

    def leaf(part: Any) -> Node | None:
        if part.is_Symbol and part.name not in inputs:
            raise unknown_name("numeric column in start", part.name, inputs)
        if part.is_Float and math.isfinite(part):
            values.append(float(part))
            return variable(-len(values))
        return variable(inputs[part.name]) if part.is_Symbol else None

    tree = from_sympy(checked_expression(start, "start"), leaf, "start")
    reader, places = TreeReader(values=values), [at for at in used_inputs([tree]) if at >= 0]
    reader.inputs += map(variable, places)
    return reader.read(tree), places
