"""What it takes to state a formula: its constants, and the choices that make its form."""

import math
from typing import NamedTuple

from .._core import primitives as p
from .._core.calendar import N_VALUES, Field
from .._core.graph import addends
from .._core.substitution import used_inputs
from .._model.formula import Formula, is_fitted
from .._model.model import Structure
from .._model.sum_of_products import SumOfProducts

_ARITHMETIC = {p.INPUT, p.CALL, p.CONST, p.ADD, p.SUB, p.MUL, p.NEG, p.FILL, p.EQUAL, p.MISSING}
_SHIFT = p.SUB, p.INPUT, p.CONST
# In functions, for the poorer of two ways to write one model: exp(c + u) for c·exp(u), and a sum
# with a floor or without one, whichever the user did not ask for.
_SPELLING = 0.4
_FIELDS = 3  # that a date typically offers


class Description(NamedTuple):
    """It reads so many `inputs`, each a column or one of its labels, with so many `mentions`.

    A formula that a person can check term by term `is_plain`. A free average had no `start`.
    """

    constants: float
    inputs: int = 0
    mentions: int = 0
    functions: float = 0.0
    is_plain: bool = False
    is_free_average: bool = False
    #: −2 log of the chance of picking its fields of dates, and their values.
    calendar: float = 0.0

    def naming(self, width: int) -> float:
        """−2 log of the chance of picking its inputs from so many, and then each other mention."""
        subsets = math.comb(max(width, self.inputs), self.inputs)
        again = max(self.mentions - self.inputs, 0)
        return self.calendar + 2 * math.log(subsets) + 2 * again * math.log(max(self.inputs, 1))


def _of_sum(total: SumOfProducts, needs_floor: bool) -> Description:
    constants = sum(is_fitted(size, False) for size in total.coefficients)
    mentions, calendar, inputs = 0, 0.0, set[tuple[int, float | None]]()
    functions = (1 + _SPELLING) * total.link.is_exponential
    functions += _SPELLING * (total.is_plain and total.link.low is not None and not needs_floor)
    for _, factor in total.factors:
        kind, labels = factor.rules, factor.constants if factor.rules.has_labels else [None]
        constants += len(factor.constants) * bool(kind.draws or factor.is_tuned)
        inputs |= {(column, label) for column in used_inputs([factor.node()]) for label in labels}
        mentions += max(len(factor.inputs), len(labels))
        for field in (x for x in factor.x.functions if isinstance(x, Field)):
            count = N_VALUES[field.kind]
            calendar += 2 * math.log(_FIELDS * math.comb(count, min(len(labels), count // 2)))
        functions += bool(set(kind.value(factor.x, factor.x).ops) - _ARITHMETIC - {*factor.x.ops})
    # A term that only combines the others' factors is a choice too.
    mentions = max(mentions, sum(bool(term.factors) for term in total.terms))
    return Description(constants, len(inputs), mentions, functions, calendar=calendar)


def _of_formula(formula: Formula, needs_floor: bool) -> Description:
    tokens = [token for tree in formula.trees for token in tree.tokens()]
    mentions = sum(op == p.INPUT and item >= 0 for op, item in tokens)
    # A constant that came out as 1 needs no digits, and a power such as 1/4 is one of many.
    constants = sum(is_fitted(value, False) for value in formula.values)
    constants += sum(op == p.CONST and item % 0.5 > 0 and abs(item) < 4 for op, item in tokens)
    # A far origin was chosen for these rows, however round it is.
    triples = zip(tokens, tokens[1:], tokens[2:], strict=False)
    origins = {(x, c) for (op, _), x, c in triples if (op, x[0], c[0]) == _SHIFT and abs(c[1]) > 4}
    constants += len(origins)
    functions = sum(0.5 if op == p.QUOTIENT else op not in _ARITHMETIC for op, _ in tokens)
    may_sink = needs_floor and len(addends(formula.scores[0])) > 1
    inputs = len(used_inputs(formula.scores))
    return Description(constants, inputs, mentions, functions + _SPELLING * may_sink)


def description_of(structure: Structure, is_plain: bool, needs_floor: bool = False) -> Description:
    """It `needs_floor` if it is to be deployed, for a target that is never negative."""
    if isinstance(structure, SumOfProducts):
        return _of_sum(structure, needs_floor)._replace(is_plain=is_plain)
    return _of_formula(structure, needs_floor)._replace(is_plain=is_plain)
