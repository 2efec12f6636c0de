"""Plain formulas as nodes over the user's columns, and back."""

import math
from collections.abc import Mapping, Sequence, Set
from functools import partial, reduce
from itertools import pairwise

from ..._core.graph import Node, add_steps, apply, constant, shared, split_steps, used_inputs
from ..._core.graph import variable as column_node
from ..._core.primitives import ADD, CONST, EQUAL, FILL, INPUT, MAX, MUL, Array
from ..._data.column_summary import Spread
from ..._model.factors import FACTORS
from .links import Link
from .plain_formula import (
    FREE_NUMBERS,
    PlainFactor,
    PlainFormula,
    Product,
    Term,
    common_factor,
    without_one,
)


class Wording:
    """Makes factors for the columns that have these `spreads`, and writes formulas of them."""

    def __init__(self, spreads: Mapping[int, Spread], n_scores: int) -> None:
        self.spreads, self.n_scores = spreads, n_scores
        self._lengths: dict[tuple[int, str, int], int] = {}

    def subject(self, column: int) -> Node:
        """A column with a stand-in for its gaps."""
        spread, x = self.spreads[column], column_node(column)
        return apply(FILL, x, spread.stand_in) if spread.column.had_missing else x

    def factor_node(self, factor: PlainFactor) -> Node:
        column, kind, constants, *_ = factor
        x = column_node(column) if factor.rules.is_test else self.subject(column)
        u = constant(constants[0])
        if factor.rules.members:
            u = reduce(partial(apply, MAX), [apply(EQUAL, x, code) for code in constants])
        return FACTORS[kind].value(u, x)

    def factor(self, column: int, kind: str, *constants: float) -> PlainFactor:
        rules = FACTORS[kind].plain
        assert rules is not None
        draft = PlainFactor(column, kind, constants, len(constants), rules.clutter)
        if rules.members:
            # A number that is tested like a label needs explaining, and yes reads better than no.
            spread = self.spreads[column]
            is_no = len(spread.values) == 2 and constants[0] == spread.low
            # Among many labels, some seem to belong by chance.
            choice = spread.settings.plain.label_clutter * math.log(max(len(spread.values) / 3, 1))
            clutter = (
                rules.clutter + 0.5 * spread.is_measure + 0.02 * is_no + choice * len(constants)
            )
            return draft._replace(clutter=clutter)
        key = column, kind, constants[0] in FREE_NUMBERS
        if key not in self._lengths:
            tokens = list(self.factor_node(draft).tokens())
            # A filled column is named twice: x if x is present, else the stand-in.
            mentions = sum(op in (INPUT, FILL) for op, _ in tokens)
            numbers = sum(op == CONST and item not in FREE_NUMBERS for op, item in tokens)
            self._lengths[key] = mentions + numbers
        return draft._replace(length=self._lengths[key])

    def flat(self, formula: PlainFormula) -> tuple[Node, ...]:
        """Each score with its terms one by one, which `read` takes back exactly."""
        sums: list[list[tuple[float, Node]]] = [[] for _ in range(self.n_scores)]
        # The order of the terms decides the last bits, so it must be the same when they are read.
        assert all(a.score <= b.score for a, b in pairwise(formula.terms))
        for (score, factors), step in zip(formula.terms, formula.steps, strict=True):
            parts = [shared(self.factor_node(factor)) for factor in factors]
            sums[score].append((step, reduce(partial(apply, MUL), parts, constant(1.0))))
        return tuple(formula.link.link(shared(add_steps(constant(0.0), each))) for each in sums)

    def read(
        self, scores: Sequence[Node], links: Sequence[Link], functions: Set[int]
    ) -> PlainFormula:
        """Undo `flat`, or raise LookupError if it takes other links or functions than these."""
        pairs = [
            (Term(score, tuple(map(self._read_factor, product.parents))), step)
            for score, node in enumerate(scores)
            for inner in node.parents
            for step, product in split_steps(inner)[1]
        ]
        for link in links:
            formula = PlainFormula(link, (), ()).with_terms(pairs)
            is_allowed = all(FACTORS[x.kind].needs <= functions for _, x in formula.factors)
            if pairs and is_allowed and self.flat(formula) == tuple(scores):
                return formula
        raise LookupError

    def _read_factor(self, node: Node) -> PlainFactor:
        numbers = tuple(item for op, item in node.tokens() if op == CONST)
        guesses = [*((number,) for number in (0.0, *numbers)), numbers, numbers[1:]]
        for column in used_inputs([node]):
            for name in (name for name, kind in FACTORS.items() if kind.plain):
                for constants in filter(None, guesses):
                    if len(constants) == 1 or FACTORS[name].plain.members:  # type: ignore[union-attr]
                        factor = self.factor(column, name, *constants)
                        if self.factor_node(factor) == node:
                            return factor
        raise LookupError

    def printed(self, formula: PlainFormula, effects: Array, weights: Array) -> tuple[Node, ...]:
        """Each score as a person would write it, given what each term adds on weighted rows.

        Common factors stand before brackets. A constant comes first, and then what varies most.
        """

        def importance(rows: list[int]) -> float:
            effect = effects[rows].sum(axis=0)
            return float((effect - effect @ weights / weights.sum()) ** 2 @ weights)

        def nested(products: dict[int, Product]) -> Node:
            parts: list[tuple[float, Node]] = []
            while (common := common_factor(products.values())) is not None:
                inside = {at: without_one(x, common) for at, x in products.items() if common in x}
                products = {at: each for at, each in products.items() if at not in inside}
                parts.append(
                    (importance([*inside]), apply(MUL, self.factor_node(common), nested(inside)))
                )
            for at, product in products.items():
                factors = [constant(formula.steps[at]), *map(self.factor_node, product)]
                parts.append(
                    (
                        importance([at]) if product else math.inf,
                        reduce(partial(apply, MUL), factors),
                    )
                )
            parts.sort(key=lambda part: -part[0])
            return reduce(partial(apply, ADD), [node for _, node in parts] or [constant(0.0)])

        return tuple(
            formula.link.link(
                nested({at: x.factors for at, x in enumerate(formula.terms) if x.score == k})
            )
            for k in range(self.n_scores)
        )
