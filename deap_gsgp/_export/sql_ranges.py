"""Interval arithmetic: what a part of a formula can be on any row, and so which guards it needs."""

import math
import sys
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._core import primitives as ops
from .._core.columns import Column

TINIEST, LARGEST = math.ulp(0), sys.float_info.max
TESTS = ops.MISSING, ops.EQUAL, ops.GREATER, *(op for op in ops.GATES.values() if op != ops.IF)
# How far from 1 an input may be. The first is past every float32, and spares a polynomial any
# guard against overflow. The second is for a power in a formula that may level off, as Hill's does.
_NEAR, _FAR = 1e40, 1e300
_POWERS, _LEVELLING = {ops.POWER, ops.SQUARE}, {ops.QUOTIENT, ops.EXP, ops.TANH, ops.ATAN}
_ORDINARY = 1e12
_ULP = 2.0**-54
_GROWING = ops.ADD, ops.SUB, ops.SINH, ops.COSH
_SCALING = ops.MUL, ops.QUOTIENT, ops.DIV, ops.AQ, ops.SQUARE, ops.POWER, ops.EXP
# Where a function turns, jumps or leaves its domain, other than at 0.
_CORNERS = {
    **{op: [1.0] for op in (ops.LN, ops.POWER, ops.ASIN, ops.ACOS, ops.ACOSH, ops.ATANH)},
    ops.FLOOR: [1.0],
    ops.DIV: [ops.PROTECTION],
    ops.LOG: [ops.PROTECTION, 1.0],
}


class Range(NamedTuple):
    """Values from `low` to `high`, whose magnitude is 0, infinite, or from `least` to `most`."""

    low: float = -math.inf
    high: float = math.inf
    least: float = TINIEST
    most: float = LARGEST
    may_be_null: bool = True
    may_be_nan: bool = False
    #: Of a sum: it is a multiple of this, so further sums cannot cancel to anything smaller.
    grain: float = 0.0
    #: Whether the last operation can turn finite operands other than 0 into infinity, or into 0.
    overflows: bool = False
    underflows: bool = False

    @property
    def may_be_zero(self) -> bool:
        return self.low <= 0 <= self.high

    @property
    def may_be_infinite(self) -> bool:
        return math.isinf(self.low) or math.isinf(self.high)

    @property
    def constant(self) -> float | None:
        is_fixed = self.low == self.high and not (self.may_be_null or self.may_be_nan)
        return self.low if is_fixed else None

    def finite(self) -> "Range":
        """With NULL in the place of infinity."""
        low, high = max(self.low, -self.most), min(self.high, self.most)
        return self._replace(low=low, high=high, may_be_null=True) if self.may_be_infinite else self


def exactly(value: float) -> Range:
    if math.isnan(value):
        return Range()
    size = min(abs(value), LARGEST) or 1.0
    return Range(value, value, size, size, may_be_null=False)


def reach_for(short_formula: Iterable[int]) -> float:
    used = set(short_formula)
    return _FAR if used & _POWERS and used & _LEVELLING else _NEAR


def of_column(column: Column, reach: float) -> Range:
    """Far wider than the training range, and open on a side where that was extreme already."""
    sizes = [1.0, *(abs(end) for end in (column.low, column.high, column.fill) if end)]
    least = 1 / reach if min(sizes) > 1 / _ORDINARY else TINIEST
    most = reach if max(sizes) < _ORDINARY else LARGEST
    return Range(-most, most, least, most)


def _points(op: int, span: Range) -> list[float]:
    """Between two neighbours among these, the function is monotone."""
    sizes = [span.least, span.most]
    for corner in _CORNERS.get(op, ()):
        near = math.nextafter(corner, 0), corner, math.nextafter(corner, 2)
        sizes += [size for size in near if span.least <= size <= span.most]
    signed = (x for size in (0.0, *sizes) for x in (size, -size))
    return [span.low, span.high, *(x for x in signed if span.low <= x <= span.high)]


@np.errstate(all="ignore")
def _by_points(op: int, operands: tuple[Range, ...]) -> Range:
    grid = np.ix_(*(_points(op, span) for span in operands))
    values = ops.PRIMITIVES[op].numpy(*grid)
    numbers, sizes = values[values == values], np.abs(values)
    is_ordinary = np.isfinite(grid[0]) & np.isfinite(grid[-1]) & (grid[0] != 0) & (grid[-1] != 0)
    overflows = op in _SCALING + _GROWING and math.inf in sizes[is_ordinary]
    underflows = op in _SCALING and 0 in sizes[is_ordinary]
    sizes = sizes[(sizes > 0) & (sizes < math.inf)].tolist() or [1.0]
    return Range(
        *((float(numbers.min()), float(numbers.max())) if numbers.size else (0.0, 0.0)),
        least=TINIEST if underflows else min(sizes),
        most=LARGEST if overflows else max(sizes),
        may_be_null=False,
        may_be_nan=numbers.size < values.size,
        overflows=overflows,
        underflows=underflows,
    )


def _sum(op: int, a: Range, b: Range) -> Range:
    span = _by_points(op, (a, b))
    grain = max(TINIEST, min(each.grain or each.least * _ULP for each in (a, b)))
    if span.may_be_zero:
        alone = [each.least for each, other in ((a, b), (b, a)) if other.may_be_zero]
        span = span._replace(least=max(grain, min([max(a.least, b.least) * _ULP, *alone])))
    return span._replace(grain=grain)


def _numbers(op: int, operands: tuple[Range, ...]) -> Range:
    """The range on rows where no operand is NULL or NaN."""
    a, b = operands[0], operands[-1]
    if op in (ops.ADD, ops.SUB):
        return _sum(op, a, b)
    if op == ops.SIGMOID:  # which is written with TANH
        return Range(0.0, 1.0, _ULP, 1.0, False)
    if op in (ops.SIN, ops.COS, ops.TAN):
        # No double is closer than 1e-19 to a multiple of π/2.
        most = 1e19 if op == ops.TAN else 1.0
        return Range(-most, most, min(a.least, 1e-19), most, False, a.may_be_infinite)
    if op == ops.POWER and a.low < 0 and b.constant is None:
        size = _by_points(op, (_by_points(ops.ABS, (a,)), b))
        return size._replace(low=-size.high, may_be_nan=True)
    return _by_points(op, operands)


@lru_cache(maxsize=256)
def range_of(op: int, *operands: Range) -> Range:
    """Any operand that may be NaN is taken to pass it on."""
    if op == ops.CALL:
        return Range(may_be_nan=True)
    if op in TESTS:
        return Range(0.0, 1.0, 1.0, 1.0, False)
    if op in (ops.FILL, ops.IF):  # one of its last two operands, with NULL for a NaN
        lows, highs, leasts, mosts, nulls, nans, *_ = zip(*operands[-2:], strict=True)
        may_be_null = all(nulls) if op == ops.FILL else any(nulls + nans)
        return Range(min(lows), max(highs), min(leasts), max(mosts), may_be_null)
    span = _numbers(op, operands)
    may_be_nan = any(each.may_be_nan for each in (span, *operands))
    may_be_null = may_be_nan or any(each.may_be_null for each in operands)
    return span._replace(may_be_null=may_be_null, may_be_nan=may_be_nan)
