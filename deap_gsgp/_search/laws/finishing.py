"""A law's last form: tuned on all the rows, with round numbers, and written as people write it."""

import math
from dataclasses import replace
from functools import partial

from ..._core.primitives import ADD
from ..._numeric.round_numbers import to_digits
from .form import Call, Factor, Free, Term, bracket, rewrite
from .law_fit import Fit, fit_law
from .law_rows import Rows
from .pool import is_safe
from .snapping import POWERS, Savings, simple_sizes, snapped, without_dust
from .tidying import merged, tidy
from .trees import Slot

# What it costs, in nats, to move a number by one standard error, and by three.
_ONE_ERROR, _THREE_ERRORS = 0.5, 4.5


def finished(fit: Fit, rows: Rows) -> Fit | None:
    """None if it is not safe on all these rows."""
    formula = tidy(fit.formula if fit.exact else rewrite(fit.formula, _loosened))
    if (settled := fit_law(formula, rows, fit.noise_model, steps=30)) is None:
        return None
    settled = without_dust(settled, rows)
    savings = partial(_savings, rows, _ONE_ERROR / max(len(settled.free), 2))
    # Fixing some numbers moves the others, and narrows their errors.
    while (rounder := snapped(settled, rows, savings)) and rounder.length < settled.length + 3:
        settled = rounder
    if not is_safe(settled, rows):
        return None
    return replace(settled, formula=rewrite(settled.formula, _cleared))


def _loosened(_: int, term: Term) -> list[Term]:
    """Whole and half powers belong to the form. Any other is a constant to be measured."""
    factors = (Factor(base, Free(power) if power % 0.5 else power) for base, power in term.factors)
    return [Term(term.coefficient, tuple(factors))]


def _savings(rows: Rows, share: float, slot: Slot, error: float) -> Savings:
    """Rounding a number to fewer digits may cost its `share` of one standard error."""
    settings, value, is_power = rows.settings, slot.value, slot.address.factor is not None
    if not 0 < abs(value) < math.inf:
        return {}
    found, first_digit = Savings(), 10.0 ** math.floor(math.log10(abs(value)))
    for digits in range(11, 0, -1):
        step = first_digit / 10 ** (digits - 1) / (1.0 if is_power else abs(value))
        most = _THREE_ERRORS if error < settings.striking * step else share
        found[to_digits(value, digits)] = most * (1 - 0.06 * digits)
    if is_power:
        simple = [power for power in POWERS if power and error < settings.telling[0]]
    else:
        simple = list(simple_sizes(slot, error, rows))
    for number in simple:
        is_form = abs(number) == 1 or error < settings.striking / 10
        found[number] = _THREE_ERRORS if is_form else _ONE_ERROR
    return found


def _cleared(_: int, term: Term) -> list[Term]:
    """1/(1 + K/x) as x/(x + K), which is also defined at 0."""
    factors: list[Factor] = []
    for factor in term.factors:
        match factor:
            case Factor(Call(op, [Term(a, []), Term(b, [Factor(int(x), own)])]), -1.0) if (
                op == ADD and own < 0
            ):
                raised = Factor(x, -own)
                factors += [raised, bracket(Term(a, (raised,)), Term(b), power=-1.0)]
            case _:
                factors.append(factor)
    return [Term(term.coefficient, merged(factors))]
