"""Random starting values whose sizes suit the data.

Each start picks two rows, and a size that the whole formula should have there. That wish is
passed down the tree: a function wants an argument near 1, the parts of a sum want like sizes or
to cancel, and one factor of a product makes up for the other. A constant takes what reaches it.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..._core import primitives as p
from ..._core.expansion import fold
from ..._core.primitives import Array
from ..._data.rows import Rows
from .template_form import TemplateForm

_SUMS, _PRODUCTS = (p.ADD, p.SUB, p.MIN, p.MAX), (p.MUL, p.QUOTIENT)
_FASTEST = 2000  # half turns of a wave over the rows


class _Branch(NamedTuple):
    op: int
    item: Any
    operands: list[Any]
    reads_rows: bool


class _StartDraw:
    """Values have a row for each of the two rows of data, and a column for each start."""

    def __init__(
        self, form: TemplateForm, rows: Rows, kept: Mapping[int, Any], count: int, rng: Any
    ):
        self.values, self._count, self._rng = dict(kept), count, rng
        self._columns = rows.columns
        self._pairs = rng.integers(rows.size, size=(2, count))
        self._half_turns = min(rows.weights.sum(), _FASTEST)
        # Years and other columns far from zero act by their differences.
        self._by_difference = self._chance(0.3)
        self._is_positive = self._chance(0.4)  # as most constants in science are

        def branch(token: Any, operands: list[_Branch]) -> _Branch:
            is_column = token[0] == p.INPUT and token[1] >= 0
            return _Branch(
                token[0], token[1], operands, is_column or any(x.reads_rows for x in operands)
            )

        wish = self._size(rows.target[self._pairs]) * 10 ** rng.normal(0, 0.3, count)
        self._visit(fold(form.shape.tokens(), branch), wish)

    def _chance(self, share: float) -> Any:
        return self._rng.random(self._count) < share

    def _signed(self, low: float, high: float) -> Array:
        sizes = np.exp(self._rng.uniform(np.log(low), np.log(high), self._count))
        return np.where(self._chance(0.5), sizes, -sizes)

    def _size(self, values: Array) -> Array:
        first, second = values
        size = np.where(
            self._by_difference & (first != second) | (first == 0), first - second, first
        )
        return np.where(size == 0, 1.0, size)

    def _can_scale(self, branch: _Branch) -> bool:
        op, item, operands, _ = branch
        if op == p.INPUT:
            return item < 0 and item not in self.values
        if op in _SUMS or op in _PRODUCTS:
            return (all if op in _SUMS else any)([*map(self._can_scale, operands)])
        return op in (p.NEG, p.ABS, p.SQUARE, p.ROOT, p.POWER) and self._can_scale(operands[0])

    def _argument(self, op: int, wish: Array) -> Array:
        if op in (p.NEG, p.ABS):
            return -wish
        if op in (p.SQUARE, p.ROOT):
            return np.abs(wish) ** (0.5 if op == p.SQUARE else 2.0)
        if op in (p.SIN, p.COS):  # the valleys are evenly spaced, so fast waves need more draws
            even = self._rng.uniform(0, 1.5 * self._half_turns, self._count)
            return np.where(self._chance(0.3), even, self._signed(0.3, self._half_turns + 1))
        if op in (p.ASIN, p.ACOS, p.ATANH, p.TAN):
            return self._signed(0.02, 1.0)
        sizes = np.where(self._chance(0.8), self._signed(0.1, 10), self._signed(0.01, 300))
        return np.abs(sizes) + (op == p.ACOSH) if op in (p.LN, p.ACOSH) else sizes

    def _beside(self, op: int, other: Array) -> Array:
        """For one part of a sum: about the size of the other, or what cancels it near some row."""
        first, second = other
        near = second + (first - second) * self._rng.normal(0, 0.1, self._count)
        cancels = (first != second) & self._chance(0.5 if op in (p.ADD, p.SUB) else 1.0)
        alike = self._size(other) * self._signed(0.1, 10) * np.abs(self._signed(0.1, 10))
        return np.where(cancels, -near if op == p.ADD else near, alike)

    def _visit(self, branch: _Branch, wish: Array) -> Array:
        op, item, operands, reads_rows = branch
        if op == p.INPUT and reads_rows:
            return self._columns[item][self._pairs]
        if op == p.INPUT:
            item = self.values.setdefault(item, np.where(self._is_positive, np.abs(wish), wish))
        if not operands:
            return np.broadcast_to(item, (2, self._count))
        compute = p.PRIMITIVES[op].numpy
        if len(operands) == 1:
            return compute(self._visit(operands[0], self._argument(op, wish)))
        if op == p.POWER:
            exponent = self._visit(operands[1], self._signed(0.1, 6))
            return compute(self._visit(operands[0], np.abs(wish) ** (1 / exponent[0])), exponent)
        # The operand that is freest goes last, and adapts to the other.
        ranks = [(self._can_scale(each), not each.reads_rows) for each in operands]
        last = int(ranks[1] >= ranks[0])
        is_factor = op in _PRODUCTS and ranks[last][0]
        other = self._visit(operands[1 - last], self._signed(0.03, 30) if is_factor else wish)
        if op == p.MUL:
            wish = wish / self._size(other)
        elif op == p.QUOTIENT:
            wish = self._size(other) / wish if last else self._size(other) * wish
        else:
            wish = self._beside(op, other)
        own = self._visit(operands[last], wish)
        return compute(other, own) if last else compute(own, other)


def draw(form: TemplateForm, rows: Rows, kept: Mapping[int, Any], count: int, rng: Any) -> Array:
    """A column of values for each start. The shape's inputs in `kept` have those values."""
    values = _StartDraw(form, rows, kept, count, rng).values
    return np.array([np.broadcast_to(values[owner], count) for owner in form.owners])
