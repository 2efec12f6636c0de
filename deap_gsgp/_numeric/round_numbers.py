"""Numbers with few digits."""

import math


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
