"""Which terms, and which signs of their coefficients, keep to a fit's constraints."""

import math
from itertools import pairwise

from .._data.constraints import Constraints
from .factors import DERIVED, Product


def is_tabular(factors: Product, constraints: Constraints) -> bool:
    """Whether it keeps to `max_interaction`, and is linear between knots in each of its numbers.

    A table lists labels and dates one by one, so any function of those will do.
    """
    if not constraints.max_interaction:
        return True
    places = {factor.column for factor in factors}
    if DERIVED in places or len(places) > constraints.max_interaction:
        return False
    numbers = [x for x in factors if constraints.columns[x.column].kind == "number"]
    if not all(x.rules.knots for x in numbers):
        return False
    # Where two factors of a column both change, their product is a parabola.
    slopes = sorted((x.column, *x.sloped) for x in numbers if not x.rules.is_test)
    return all(a[0] != b[0] or a[2] <= b[1] for a, b in pairwise(slopes))


def coefficient_limits(factors: Product, constraints: Constraints) -> tuple[float, float]:
    """The range within which a term keeps to the constraints on every row.

    A factor of a monotone column must go one way, and its fellows must never be negative.
    """
    if not is_tabular(factors, constraints):
        return 0.0, 0.0
    directions = constraints.directions
    signs = set()
    for at, factor in enumerate(factors if directions else ()):
        if factor.column in directions and (own := factor.rules.direction) is not None:
            fellows = (other.rules for other in factors[:at] + factors[at + 1 :])
            is_sure = all(rules.is_positive or rules.is_test for rules in fellows)
            signs.add(directions[factor.column] * own * is_sure)
    return 0.0 if signs & {0, 1} else -math.inf, 0.0 if signs & {0, -1} else math.inf
