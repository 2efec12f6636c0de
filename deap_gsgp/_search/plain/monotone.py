"""The steps that keep a plain formula monotone on every row, by its form alone."""

import math
from collections.abc import Mapping

from .plain_formula import PlainFactor, Product, without_one


def moves_with(factor: PlainFactor) -> bool:
    """Whether it depends on its column's value, and not only on whether there is one."""
    return not factor.rules.is_test or bool(factor.rules.side or factor.rules.members)


def step_limits(factors: Product, trends: Mapping[int, int]) -> tuple[float, float]:
    """A factor with a trend must go one way, and its fellows must never be negative."""
    signs = set()
    for factor in factors:
        if factor.column in trends and moves_with(factor):
            fellows = (other.rules for other in without_one(factors, factor))
            is_sure = all(rules.is_positive or rules.is_test for rules in fellows)
            signs.add(trends[factor.column] * factor.rules.slant * is_sure)
    return 0.0 if signs & {0, 1} else -math.inf, 0.0 if signs & {0, -1} else math.inf
