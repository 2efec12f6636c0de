"""Numbers with few digits."""

import math
from itertools import chain

from .primitives import Array

_FLOAT32_ERROR = 2e-7
_DENSE = 100  # among so many values, few rows lie at any one


def power_of_two_near(value: float) -> float:
    """A unit by which numbers can be divided, and multiplied again, without rounding."""
    return math.ldexp(1.0, round(math.log2(value)))


def to_digits(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` to `high`; 0 and ±1 if they are among them."""
    for free in (0.0, 1.0, -1.0):
        if low <= free <= high:
            return free
    middle = low / 2 + high / 2
    return next((x for n in range(1, 18) if low <= (x := to_digits(middle, n)) <= high), low)


def roundest_cut(values: Array, first: int, last: int, side: int) -> float:
    """A threshold after any of the sorted values from `first` to `last`, for x > t if `side` is 1.

    It lies clear of them all, or a row's side would depend on how its number was rounded. Only a
    whole number, which every type holds exactly, may be one of them.
    """
    low, high = values.item(first), values.item(last + 1)
    middle = low / 2 + high / 2
    for cut in chain((0.0, 1.0, -1.0), (to_digits(middle, digits) for digits in range(1, 18))):
        if not low <= cut <= high or cut == (high if side > 0 else low):
            continue
        place = max(int(values.searchsorted(cut)), 1)
        below, above = values[place - 1 : place + 1].tolist()
        if cut in (below, above):
            if cut == 0 or (cut % 1 == 0 and (len(values) > _DENSE or not (values % 1).any())):
                return cut
        elif min(cut - below, above - cut) > min(_FLOAT32_ERROR * abs(cut), (above - below) / 4):
            return cut
    inner = (first + last) // 2
    return roundest_cut(values, inner, inner, side) if first < last else low if side > 0 else high
