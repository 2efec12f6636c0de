"""The structure of a model from format 1 or 2, which saved only nodes, read back from those."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._core import primitives as p
from .._core.columns import Column
from .._core.expansion import expand
from .._core.graph import Node, Token, apply, from_tokens, split_steps, variable
from .._core.substitution import substitute
from .._model.factors import DERIVED, FACTORS, Factor
from .._model.formula import Formula, is_fitted
from .._model.sum_of_products import Link, SumOfProducts, Term
from .._search.laws.reading import tidied
from .saved_structures import read_formula
from .schema import SavedFormula

_RAMP = bytes([p.MIN, p.CONST, p.MAX, p.CONST, p.MUL, p.CONST, p.SUB])
_NUDGE = 1e-6


def _numbers(node: Node) -> list[float]:
    return [item for op, item in node.tokens() if op == p.CONST]


def _fitted_places(tokens: Sequence[Token]) -> list[list[int]]:
    """Those of the numbers that are neither a part of the form nor in a test."""
    places, roles = [], list[str]()
    for place, (op, item) in enumerate(tokens):
        role = roles.pop() if roles else "inner"
        if op == p.CONST and role != "test" and is_fitted(item, role == "exponent"):
            places.append([place])
        elif role == "test" or op in (p.EQUAL, p.GREATER, p.FILL):
            roles += ["test"] * p.ARITIES[op]
        else:
            roles += ["exponent", "inner"] if op == p.POWER else ["inner"] * p.ARITIES[op]
    return places


def _groups(tokens: Sequence[Token]) -> list[Any]:
    """A template tests only the labels that have constants."""
    codes = defaultdict[int, dict[float | None, None]](dict)
    for at, (op, _) in enumerate(tokens):
        if op in (p.EQUAL, p.MISSING) and tokens[at + 1][0] == p.INPUT:
            codes[tokens[at + 1][1]][tokens[at + 2][1] if op == p.EQUAL else None] = None
    return [(column, list(own)) for column, own in codes.items()]


def formula_of(
    scores: Sequence[Node], is_literal: bool, covariance: Any, columns: Sequence[Column]
) -> Formula:
    """Its constants are those of the saved `covariance`, if there is one."""
    tokens = [token for score in scores for token in expand(score)]
    places = covariance.pop("places") if covariance else _fitted_places(tokens)
    names = covariance.pop("names") if covariance else None
    groups = [] if names is None else _groups(tokens)
    return read_formula(SavedFormula(places, is_literal, names, groups), scores, len(columns))


def climbed_formula(scaled: Formula, covariance: Any, columns: Sequence[Column]) -> Formula:
    """Without the scaling of its inputs. The saved `covariance` is carried over to it."""

    def written(each: Formula) -> Formula:
        (score,) = each.scores
        if score.ops.startswith(_RAMP[:4]):  # the bounds came first
            high, low = _numbers(score)[:2]
            score = Link(low, high)(from_tokens([*score.tokens()][4:]))
        return tidied(score, columns)

    formula, values = written(scaled), np.array(scaled.values)
    root = []
    for move in np.array(covariance["root"]):
        size = _NUDGE / np.abs(move / values).max()
        ends = [replace(scaled, values=tuple(values + sign * size * move)) for sign in (1, -1)]
        above, below = map(written, ends)
        if not above.trees == below.trees == formula.trees:
            return scaled
        root.append((np.subtract(above.values, below.values) / (2 * size)).tolist())
    covariance |= {"root": root, "confounded": []}
    return formula


def linked_constant(score: Formula, covariance: Any) -> Formula:
    """As the logarithm of the prediction, to which the saved `covariance` is carried over."""
    if not score.values:
        return score
    mean = math.exp(score.values[0])
    covariance["root"] = [[mean * x for x in row] for row in covariance["root"]]
    return Formula((apply(p.LN, variable(~0)),), (mean,))


def _factor_of(x: Sequence[Token], kind: str, *constants: float) -> Factor:
    if [op for op, _ in x] in ([p.INPUT], [p.FILL, p.INPUT, p.CONST]):
        column, fill = (x[0][1], None) if len(x) == 1 else (x[1][1], x[2][1])
        return Factor(column, kind, constants, fill)
    return Factor(DERIVED, kind, constants, None, (from_tokens(x),))


def _basis_factor(node: Node) -> Factor:
    tokens, numbers = list(node.tokens()), _numbers(node)
    if node.ops[0] == p.SUB:
        inner = _basis_factor(from_tokens(tokens[2:]))
        return inner._replace(kind=str(inner.rules.complement))
    if node.ops.startswith(_RAMP):
        return _factor_of(tokens[len(_RAMP) : -1], "ramp up", numbers[-1], numbers[2])
    x = [tokens[node.ops.index(p.INPUT)]]
    if node.ops[0] == p.ADD:
        return Factor.of(node)
    return _factor_of(x, "among", *numbers) if numbers else _factor_of(x, "missing", 0.0)


def basis_sum(stage: Sequence[Node], n_features: int, n_columns: int) -> SumOfProducts:
    """Of a climb over splines, whose nodes read the columns after the features."""
    inputs = [variable(max(at - n_features, 0)) for at in range(n_features + n_columns)]
    terms = substitute(stage[0].parents, inputs)
    products = [tuple(map(_basis_factor, term.parents)) for term in terms]
    listed = tuple(Term(score, product) for product in products for score in range(len(stage)))
    coefficients = np.transpose(list(map(_numbers, stage))).ravel().tolist()
    return SumOfProducts(listed, tuple(coefficients), len(stage))


def _plain_factor(node: Node) -> Factor:
    tokens, numbers, at = list(node.tokens()), _numbers(node), node.ops.index(p.INPUT)
    x = tokens[at - 1 : at + 2] if p.FILL in node.ops else tokens[at : at + 1]
    guesses = [*([number] for number in (0.0, *numbers)), numbers, numbers[1:]]
    kinds = [name for name, kind in FACTORS.items() if kind.offers]
    factors = (_factor_of(x, kind, *each) for kind in kinds for each in guesses if each)
    return next((factor for factor in factors if factor.node() == node), Factor.of(node))


def plain_sum(stage: Sequence[Node]) -> SumOfProducts:
    """Of a climb under `max_length`."""
    pairs = [
        (Term(score, tuple(map(_plain_factor, product.parents))), coefficient)
        for score, node in enumerate(stage)
        for coefficient, product in split_steps(node.parents[0])[1]
    ]
    link = Link(next(iter(_numbers(stage[0])), None), None, stage[0].ops[0] == p.EXP)
    return SumOfProducts((), (), len(stage), link, is_plain=True).with_terms(pairs)
