"""The primitives on lanes. The C library's exp and tanh do not vectorise, so these are ours."""

import math
from typing import Any

from .._core import primitives as p
from . import lanes
from .compiling import inlined
from .lanes import VECTOR_BYTES, fma, lane_count, low_bits_as_exponent, nearest, sqrt, total, where

_SINGLE_LANES = VECTOR_BYTES // 4
_LOG2_E = 1 / math.log(2)
# ln 2 in two parts, so that a whole number times the first is exact.
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
# π in three parts, likewise, for whole numbers below 2**20.
_PI_PARTS = (3.1415926534682512, 1.2154201012607932e-10, 4.0445324975919013e-21)
_SINE = tuple((-1) ** half / math.factorial(2 * half + 1) for half in range(10, 0, -1))
_TAYLOR = tuple(1 / math.factorial(order) for order in range(14))
# e^r is p(r) / p(-r) for the polynomial with these coefficients, by Padé's approximation.
_PADE = tuple(math.comb(6, order) / math.perm(12, order) for order in range(7))
# Fitted to (e^r - 1) / r on |r| <= ln(2) / 2, to within the rounding of float32.
_SINGLE = (0.9999997, 0.4999915, 0.16667648, 0.04189795, 0.00828929)


@inlined
def _exp_parts(x: Any) -> Any:
    """Return (scale, r, series) with e^x = scale * (1 + r * series); scale is a power of two."""
    # Adding this leaves no bits for a fraction, so it rounds, and it biases the exponent too.
    rounder = 1.5 * 2**23 + 127 if lane_count(x) == _SINGLE_LANES else 1.5 * 2**52 + 1023
    biased = fma(x, _LOG2_E, rounder)
    exponent = biased - rounder
    if lane_count(x) == _SINGLE_LANES:
        r = fma(exponent, -1 / _LOG2_E, x)
        series = fma(r, _SINGLE[4], _SINGLE[3])
        series = fma(r, fma(r, fma(r, series, _SINGLE[2]), _SINGLE[1]), _SINGLE[0])
    else:
        r = fma(exponent, -_LN2_LOW, fma(exponent, -_LN2_HIGH, x))
        # Odd and even orders make two short chains of dependent steps in place of one long one.
        c, square = _TAYLOR, r * r
        odd = fma(square, fma(square, fma(square, c[13], c[11]), c[9]), c[7])
        odd = fma(square, fma(square, odd, c[5]), c[3])
        even = fma(square, fma(square, fma(square, c[12], c[10]), c[8]), c[6])
        even = fma(square, fma(square, even, c[4]), c[2])
        series = fma(r, fma(r, odd, even), 1.0)
    return low_bits_as_exponent(biased), r, series


@inlined
def _clip(x: Any, low: float, high: float) -> Any:
    x = where(x > high, high, x)
    return where(x < low, low, x)


@inlined
def sigmoid(x: Any) -> Any:
    # float32 stops short of its slow subnormal numbers; in float64 e^710 is infinite, giving 0.
    limit = 30.0 if lane_count(x) == _SINGLE_LANES else 710.0
    scale, r, series = _exp_parts(_clip(-x, -40.0, limit))
    if lane_count(x) == _SINGLE_LANES:
        return 1.0 / fma(scale, fma(r, series, 1.0), 1.0)
    # σ divides anyway, and a quotient needs half the terms of the series.
    c, square = _PADE, r * r
    even = fma(square, fma(square, fma(square, c[6], c[4]), c[2]), c[0])
    odd = r * fma(square, fma(square, c[5], c[3]), c[1])
    return (even - odd) / fma(scale, even + odd, even - odd)


@inlined
def tanh(x: Any) -> Any:
    scale, r, series = _exp_parts(_clip(x + x, -40.0, 40.0))
    grown = fma(scale * r, series, scale - 1.0)
    return grown / (grown + 2.0)


@inlined
def sine(x: Any) -> Any:
    if lane_count(x) == _SINGLE_LANES:
        return lanes.sin(x)
    turns = nearest(x * (1 / math.pi))
    r = fma(turns, -_PI_PARTS[2], fma(turns, -_PI_PARTS[1], fma(turns, -_PI_PARTS[0], x)))
    square = r * r
    series = fma(square, _SINE[0], _SINE[1])
    for order in range(2, len(_SINE)):
        series = fma(square, series, _SINE[order])
    sign = 1.0 - 2.0 * abs(turns - 2.0 * nearest(turns * 0.5))
    value, far = sign * fma(r * square, series, r), abs(x) > 1e6
    return where(far, lanes.sin(x), value) if total(where(far, abs(x), 0.0)) > 0 else value


@inlined
def protected_div(a: Any, b: Any) -> Any:
    return where(abs(b) <= p.PROTECTION, 1.0, a / b)


@inlined
def other_primitive(op: int, a: Any, b: Any) -> Any:
    """The primitives that are too rare to earn a loop of their own in the interpreter."""
    if op == p.SIN:
        return sine(a)
    if op == p.NEG:
        return -a
    if op == p.ABS:
        return abs(a)
    if op == p.SQUARE:
        return a * a
    if op == p.SQRT:
        return sqrt(abs(a))
    if op == p.ROOT:
        return sqrt(a)
    if op == p.LOG:
        return lanes.log(where(abs(a) <= p.PROTECTION, 1.0, abs(a)))
    if op == p.LN:
        return lanes.log(a)
    if op == p.EXP:
        return lanes.exp(a)
    if op == p.COS:
        return lanes.cos(a)
    if op == p.AQ:
        return a / sqrt(b * b + 1.0)
    if op == p.QUOTIENT:
        return a / b
    if op == p.POWER:
        return lanes.power(a, b)
    if op == p.MIN:
        return where(a == a, where(a < b, a, b), a)
    if op == p.MAX:
        return where(a == a, where(a > b, a, b), a)
    if op == p.FILL:
        return where(a == a, a, b)
    if op == p.FLOOR:
        return lanes.floor(a)
    if op == p.TAN:
        return lanes.tan(a)
    if op == p.ASIN:
        return lanes.asin(a)
    if op == p.ACOS:
        return lanes.acos(a)
    if op == p.ATAN:
        return lanes.atan(a)
    if op == p.SINH:
        return lanes.sinh(a)
    if op == p.COSH:
        return lanes.cosh(a)
    if op == p.ASINH:
        return lanes.asinh(a)
    if op == p.ACOSH:
        return lanes.acosh(a)
    if op == p.ATANH:
        return lanes.atanh(a)
    one = where(a < a, a, 1.0)
    if op == p.MISSING:
        return where(a == a, 0.0, one)
    if op == p.GREATER:
        return where(a > b, one, 0.0)
    if op == p.EQUAL:
        return where(a == b, one, 0.0)
    # Of the operands, this many are true. NOT has its one operand twice.
    count = where(a > 0.0, one, 0.0) + where(b > 0.0, one, 0.0)
    wanted = 2.0 if op == p.AND or op == p.NAND else 1.0 if op == p.XOR else 0.0
    matches = where(count == wanted, one, 0.0)
    return 1.0 - matches if op == p.NAND or op == p.OR else matches
