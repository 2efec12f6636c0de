"""What it costs to write a formula down, in nats, and whether `functions` allows it.

The price is the prior that makes a short law win.
"""

import math
from collections.abc import Container

from ..._core.primitives import ADD, COS, DIV, EXP, LN, LOG, SIN, SQRT
from .form import Call, Expression, Free, Monomial, Power, all_factors

TERM, INPUT, RARE_FUNCTION, _UNUSUAL = 1.5, 1.8, 5.5, 2.0
_FUNCTIONS = {ADD: 0.3} | dict.fromkeys([EXP, LN, SIN, COS], 2.5)
FREE_COEFFICIENT, FREE_POWER, SWITCH = 6.0, 7.5, 12.0

_POWERS = {1.0: 0.7, 2.0: 1.7, 0.5: 2.2, 3.0: 2.7, 4.0: 3.2, 1.5: 3.5}
_POWERS |= dict.fromkeys([5.0, 6.0, 2.5], 5.0)
_POWERS |= dict.fromkeys([7.0, 8.0, 9.0, 10.0, 11.0, 12.0], 6.0)
_POWERS |= dict.fromkeys([1 / 3, 2 / 3, 0.25, 0.75], 6.8)
SIMPLE_POWERS = {sign * power: price for power, price in _POWERS.items() for sign in (1, -1)}

_FRACTIONS = [top / bottom for top in range(1, 11) for bottom in range(1, 6)] + [1 / 8, 0.1]
_TURNS = [math.pi * times for times in (1, 2, 4, 1 / 2, 1 / 4, 4 / 3, 1 / 180)]
SIMPLE_SIZES = dict.fromkeys([*_FRACTIONS, *_TURNS, 1 / (2 * math.pi)], 4.5)
SIMPLE_SIZES |= {1.0: 0.3, 2.0: 3.0, 0.5: 3.0}


def coefficient_price(value: float) -> float:
    if not isinstance(value, Free):
        return SIMPLE_SIZES.get(abs(value), FREE_COEFFICIENT)
    # The discount steers tidying toward the form in which this number can then snap to 1.
    return FREE_COEFFICIENT - 1.5 * (abs(abs(value) - 1) < 0.02)


def _is_function(factor: Power) -> bool:
    return isinstance(factor.base, Call) and factor.base.op != ADD


def _bracket_surcharge(terms: Expression, power: float) -> float:
    """Squared sums are rare, as are powers and roots of a sum of exponentials."""
    if abs(power) == 1:
        return 0.0
    calls = [base for term in terms for base, _ in term.factors if isinstance(base, Call)]
    if any(each.op == EXP for each in calls):
        return _UNUSUAL
    return _UNUSUAL / 2 * (abs(power) > 1)


def factor_price(factor: Power) -> float:
    base, power = factor
    raised = FREE_POWER if isinstance(power, Free) else SIMPLE_POWERS.get(power, FREE_POWER)
    if isinstance(base, Call):
        cost = raised + _FUNCTIONS.get(base.op, RARE_FUNCTION) + price(base.terms)
        if base.op == ADD:
            return cost + _bracket_surcharge(base.terms, power)
        # Few laws raise a function other than a wave to a power, or put one inside another.
        is_odd = power != 1 and not (base.op in (SIN, COS) and power % 1 == 0)
        # Among all frequencies, some wave fits anything.
        is_odd |= base.op in (SIN, COS) and coefficient_price(base.terms[0].coefficient) > 4.5
        return cost + _UNUSUAL * (is_odd + any(map(_is_function, all_factors(base.terms))))
    return raised + INPUT


def term_price(term: Monomial) -> float:
    """That of its cheapest spelling: x/(x + K) is 1/(1 + K/x), which names x once."""
    coefficient, factors = term
    cost = coefficient_price(coefficient) + sum(map(factor_price, factors))
    for base, power in factors:
        if power == -1.0 and isinstance(base, Call) and base.op == ADD and len(base.terms) == 2:
            (_, first), (_, second) = base.terms
            if len(first) == 1 and not second and first[0] in factors:
                cost -= factor_price(first[0])
    return cost


def price(formula: Expression) -> float:
    return TERM * (len(formula) - 1) + sum(map(term_price, formula))


def is_allowed(factor: Power, functions: Container[int]) -> bool:
    """`functions` holds the protected opcodes by which users name division, root and logarithm."""
    base, power = factor
    op = base.op if isinstance(base, Call) else ADD
    return (
        (LOG if op == LN else op) in functions
        and (power >= 0 or DIV in functions)
        and (power % 1 == 0 or SQRT in functions)
    )


def uses_only(formula: Expression, functions: Container[int]) -> bool:
    return all(is_allowed(factor, functions) for factor in all_factors(formula))
