"""A formula with named constants: the structure of a law, a template or any other short model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._core.expansion import expand, fold
from .._core.graph import Node, Token, constant, from_tokens, variable
from .._core.primitives import ADD, INPUT, MUL, NEG, QUOTIENT, SUB, Array


def put(node: Node, parts: Mapping[int, Node]) -> Node:
    """One flat tree, with each of the parts in the place of the input that has its number."""
    return from_tokens(
        each
        for op, item in expand(node)
        for each in (expand(parts[item]) if op == INPUT and item in parts else [(op, item)])
    )


def with_values(tree: Node, values: Iterable[float]) -> Node:
    return put(tree, {~k: constant(value) for k, value in enumerate(values)})


def is_fitted(number: float, is_exponent: bool) -> bool:
    """0 and ±1 belong to the form, and so does a power such as 2, 3/2 or 1/3."""
    is_simple = is_exponent and any(number * parts % 1 == 0 for parts in (3, 4))
    return abs(number) not in (0, 1) and not is_simple


def is_linear_in(shape: Node, inputs: set[int]) -> bool:
    def degree(token: Token, operands: list[int]) -> int:
        op, item = token
        if op in (ADD, SUB, NEG):
            return max(operands)
        if op == MUL or (op == QUOTIENT and not operands[1]):
            return sum(operands)
        return 2 * sum(operands) if operands else int(op == INPUT and item in inputs)

    return fold(shape.tokens(), degree) < 2


@dataclass(frozen=True)
class Formula:
    """A flat tree for each score, in which the negative input ~k stands for `values[k]`."""

    trees: tuple[Node, ...]
    values: tuple[float, ...]
    #: Whether it is printed in the order and the brackets of its trees.
    is_literal: bool = False
    #: Those that the user gave in a template.
    names: tuple[str, ...] | None = None
    #: Each `per_group` column, and its codes that have constants. None is a missing value.
    groups: tuple[tuple[int, tuple[float | None, ...]], ...] = ()

    @classmethod
    def of_constants(cls, values: Sequence[float]) -> Self:
        return cls(tuple(variable(~k) for k in range(len(values))), tuple(values))

    @property
    def scores(self) -> tuple[Node, ...]:
        return tuple(with_values(tree, self.values) for tree in self.trees)

    @property
    def formula(self) -> Self:
        return self

    @property
    def is_linear(self) -> bool:
        """In its constants."""
        return all(is_linear_in(tree, {*range(-len(self.values), 0)}) for tree in self.trees)

    def reading(self, inputs: Sequence[Node]) -> Self:
        """With `inputs[j]` in the place of input j."""
        parts = dict(enumerate(inputs))
        return replace(self, trees=tuple(put(tree, parts) for tree in self.trees))

    def known_groups(self, columns: Array) -> Iterator[tuple[int, Any]]:
        """Each `per_group` column, and the rows whose label there has constants."""
        for place, codes in self.groups:
            is_missing = np.isnan(columns[place]) & (None in codes)
            yield place, np.isin(columns[place], np.array(codes, float)) | is_missing
