"""What it takes to state a formula: its constants, and the choices that make its form."""

import math
from typing import NamedTuple

from .._core import primitives as p
from .._core.graph import used_inputs
from .._model.formula import Formula, is_fitted
from .._model.model import Structure
from .._model.sum_of_products import SumOfProducts

_ARITHMETIC = {p.INPUT, p.CONST, p.ADD, p.SUB, p.MUL, p.NEG, p.FILL, p.EQUAL, p.MISSING}


class Description(NamedTuple):
    """It reads so many `columns`, with so many `mentions` of them in all.

    A formula that a person can check term by term `is_plain`.
    """

    constants: float
    columns: int = 0
    mentions: int = 0
    functions: int = 0
    is_plain: bool = False

    def naming(self, width: int) -> float:
        """−2 log of the chance of picking its columns from so many, and then each other mention."""
        subsets = math.comb(max(width, self.columns), self.columns)
        again = max(self.mentions - self.columns, 0)
        return 2 * math.log(subsets) + 2 * again * math.log(self.columns + 1)


def _of_sum(total: SumOfProducts) -> tuple[int, int, int]:
    constants, mentions, functions = len(total.terms), 0, 0
    for _, factor in total.factors:
        kind = factor.rules
        constants += len(factor.constants) * bool(kind.draws or factor.is_tuned)
        mentions += max(len(factor.inputs), len(factor.constants) * kind.has_labels, 1)
        functions += bool(set(kind.value(factor.x, factor.x).ops) - _ARITHMETIC - {*factor.x.ops})
    # A term that only combines the others' factors is a choice too.
    return constants, max(mentions, sum(bool(term.factors) for term in total.terms)), functions


def _of_formula(formula: Formula) -> tuple[int, int, int]:
    tokens = [token for tree in formula.trees for token in tree.tokens()]
    mentions = sum(op == p.INPUT and item >= 0 for op, item in tokens)
    # A constant that came out as 1 needs no digits.
    constants = sum(is_fitted(value, False) for value in formula.values)
    return constants, mentions, sum(op not in _ARITHMETIC for op, _ in tokens)


def description_of(structure: Structure, is_plain: bool) -> Description:
    if isinstance(structure, SumOfProducts):
        constants, mentions, functions = _of_sum(structure)
    else:
        constants, mentions, functions = _of_formula(structure)
    columns = len(used_inputs(structure.scores))
    return Description(constants, columns, mentions, functions * bool(columns), is_plain)
