"""Write a formula as the engine's flat tree."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..._core import primitives as ops
from ..._core.graph import Node, Token, from_tokens
from ..._core.primitives import Array
from ..._engine.evaluation import run
from ..._engine.program import for_trees
from ..._model.formula import Formula, is_fitted
from .form import EXTREMES, Address, Call, Expression, Free, Monomial, Power, Rounded, rewrite


class Slot(NamedTuple):
    """A number's token. `column` is the input that it is the power of, if it is one."""

    address: Address
    position: int
    value: float
    column: int | None = None


class Tree:
    """A formula's tokens, with a slot for each coefficient and each free power.

    Given `logs_from`, the first of the columns that hold the inputs' logarithms, the free powers
    of a term share one exponential, which is much quicker than a power each.
    """

    def __init__(self, formula: Expression, logs_from: int | None = None) -> None:
        self.tokens: list[Token] = []
        self.slots: list[Slot] = []
        self.n_terms = 0
        self.logs_from = logs_from
        self._sum(formula)

    def evaluator(self, count: int, columns: Array) -> Callable[[Array], Array]:
        """From `count` rows of numbers for the slots to the outputs with each."""
        codes, args = self.arrays()
        is_number, positions = codes == ops.CONST, [slot.position for slot in self.slots]
        numbers = args[None].repeat(count, axis=0)
        # Translating the numbers' places, each plus a half, shows where the program keeps them.
        places = np.where(is_number, np.arange(0.5, numbers.size).reshape(count, -1), numbers)
        ends = np.arange(1, count + 1) * len(codes)
        all_codes = codes[None].repeat(count, axis=0).ravel()
        program = for_trees(all_codes, places.ravel(), ends, len(columns))
        (holders,) = (program.constants[: len(program.code)] % 1).nonzero()
        sources = program.constants[holders].astype(int)
        slot_places = places.take(positions, axis=1).astype(int)

        def evaluate(slots: Array) -> Array:
            numbers.put(slot_places, slots)
            program.constants[holders] = numbers.take(sources)
            return run(program, columns)

        return evaluate

    def arrays(self) -> tuple[np.ndarray, Array]:
        codes, args = zip(*self.tokens, strict=True)
        return np.array(codes, np.uint8), np.array(args, np.float64)

    def _repeat(self, op: int, count: int) -> None:
        self.tokens += [(op, 0.0)] * count

    def _number(self, address: Address, value: float, column: int | None = None) -> None:
        self.slots.append(Slot(address, len(self.tokens), value, column))
        self.tokens.append((ops.CONST, value))

    def _sum(self, formula: Expression, join: int = ops.ADD) -> None:
        self._repeat(join, len(formula) - 1)
        for term in formula or [Monomial(0.0)]:
            self._term(term)

    def _term(self, term: Monomial) -> None:
        place, self.n_terms = self.n_terms, self.n_terms + 1
        logged: dict[int, Power] = {}
        plain: dict[int, Power] = {}
        for index, factor in enumerate(term.factors):
            (logged if self._is_logged(factor) else plain)[index] = factor
        for factor in reversed(plain.values()):
            self.tokens.append((ops.QUOTIENT if _divides(factor) else ops.MUL, 0.0))
        if logged:
            self.tokens.append((ops.MUL, 0.0))
        self._number(Address(place), term.coefficient)
        if logged:
            self._repeat(ops.EXP, 1)
            self._repeat(ops.ADD, len(logged) - 1)
        for index, (column, power) in logged.items():
            assert self.logs_from is not None and isinstance(column, int)
            self.tokens.append((ops.MUL, 0.0))
            self._number(Address(place, index), power, column)
            self.tokens.append((ops.INPUT, self.logs_from + column))
        for index, factor in plain.items():
            self._factor(place, index, factor)

    def _is_logged(self, factor: Power) -> bool:
        is_input = not isinstance(factor.base, Call)
        return self.logs_from is not None and is_input and isinstance(factor.power, Free)

    def _factor(self, place: int, index: int, factor: Power) -> None:
        base, power = factor
        chain = None if isinstance(power, Free) else _CHAINS.get(abs(power))
        for op in [ops.POWER] if chain is None else chain:
            self.tokens.append((op, 0.0))
        if isinstance(base, Call):
            self._repeat(base.op, base.op != ops.ADD and base.op not in EXTREMES)
            self._sum(base.terms, base.op if base.op in EXTREMES else ops.ADD)
        else:
            self.tokens.append((ops.INPUT, base))
        if isinstance(power, Free):
            self._number(Address(place, index), power)
        elif chain is None:
            self.tokens.append((ops.CONST, abs(power)))


_CHAINS = {1.0: [], 2.0: [ops.SQUARE], 4.0: [ops.SQUARE] * 2, 0.5: [ops.ROOT]}


def _divides(factor: Power) -> bool:
    return factor.power < 0 and not isinstance(factor.power, Free)


def evaluate_all(formulas: Sequence[Expression], columns: Array) -> Array:
    """Each formula's outputs, one formula a row."""
    codes, args = zip(*(Tree(formula).arrays() for formula in formulas), strict=True)
    ends = np.cumsum([len(each) for each in codes])
    return run(for_trees(np.concatenate(codes), np.concatenate(args), ends, len(columns)), columns)


def _measured(_: int, term: Monomial) -> list[Monomial]:
    factors = (Power(base, Free(x) if is_fitted(x, True) else float(x)) for base, x in term.factors)
    return [Monomial(term.coefficient, tuple(factors))]


def named_tree(expression: Expression, values: list[float], ties: bool = False) -> Node:
    """With a constant, which joins the `values`, for each number that is no part of the form.

    If it `ties`, equal numbers are one constant.
    """
    tree = Tree(rewrite(expression, _measured))
    for slot in tree.slots:
        if isinstance(slot.value, Rounded) or is_fitted(
            slot.value, slot.address.factor is not None
        ):
            values += [] if ties and slot.value in values else [float(slot.value)]
            place = values.index(slot.value) if ties else len(values) - 1
            tree.tokens[slot.position] = ops.INPUT, ~place
    return from_tokens(tree.tokens)


def to_formula(expression: Expression, inputs: Sequence[Node], ties: bool = False) -> Formula:
    """The result, which reads `inputs[j]` for the expression's input j."""
    values: list[float] = []
    return Formula((named_tree(expression, values, ties),), tuple(values)).reading(inputs)
