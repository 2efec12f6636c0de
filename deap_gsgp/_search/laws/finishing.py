"""A law's last form: tuned on all the rows, with round numbers, and written as people write it."""

import math
from collections.abc import Set
from dataclasses import replace
from functools import partial

import numpy as np

from ..._core import primitives as p
from ..._core.round_numbers import to_digits
from ..._model.formula import is_fitted
from ..._settings import LAWS
from .form import (
    ONE,
    Address,
    Call,
    Free,
    Monomial,
    Power,
    Rounded,
    all_terms,
    bracket,
    call,
    rewrite,
    with_numbers,
)
from .law_fit import LawFit, fit_law
from .law_rows import LawRows
from .poles import is_safe
from .prices import SIMPLE_POWERS
from .snapping import (
    POWERS,
    Savings,
    posterior_of,
    simple_sizes,
    snapped,
    variance_of,
    without_dust,
)
from .tidying import merged, tidy
from .trees import Slot

# What it costs, in nats, to move a number by one standard error, and by three.
_ONE_ERROR, _THREE_ERRORS = 0.5, 4.5
# The log odds for a simple power that is known to ±1, before its price.
_SIMPLICITY = 1.4


def finished(fit: LawFit, rows: LawRows, functions: Set[int]) -> LawFit | None:
    """None if it is not safe on all these rows."""
    formula = tidy(fit.formula if fit.exact else rewrite(fit.formula, _loosened))
    formula = tidy(rewrite(formula, _nearer_wave)) if {p.SIN, p.COS} <= functions else formula
    formula = tidy(rewrite(formula, partial(_with_plain_flags, rows)))
    # More rows may admit fewer kinds of noise than those on which it was found.
    noise_model = fit.noise_model if fit.noise_model < len(rows.noises) else None
    if (final := fit_law(formula, rows, noise_model, steps=30)) is None:
        return None
    if final.noise_model and final.error > LAWS.fine:
        return _by_quasi_likelihood(final, rows, functions)
    if final.exact:
        final = without_dust(final, rows)
    elif p.SQRT in functions:
        final = _with_loose_powers(final, rows)
    savings = partial(_savings, rows, _ONE_ERROR / max(len(final.free), 2))
    fitted = {x.address.place for x in final.free if x.address.factor is None and not final.exact}
    # Fixing some numbers moves the others, and narrows their errors.
    while (rounder := snapped(final, rows, savings)) and _is_as_close(rounder, final, rows):
        final = rounder
    if not is_safe(final, rows):
        return None
    terms = list(all_terms(final.formula))
    marks = {Address(place): Rounded(terms[place].coefficient) for place in fitted}
    return replace(final, formula=rewrite(with_numbers(final.formula, marks), _cleared))


def _by_quasi_likelihood(fit: LawFit, rows: LawRows, functions: Set[int]) -> LawFit | None:
    """With weights from the fitted values. Under much noise, a fit to logarithms is biased."""
    precisions = rows.noises[fit.noise_model].slopes(fit.outputs) * rows.roots
    weighted = rows.derived(rows.columns, rows.target, precisions)
    final = finished(replace(fit, noise_model=0), weighted, functions) if weighted else None
    return final and fit_law(final.formula, rows, fit.noise_model, 0)


def _with_plain_flags(rows: LawRows, _: int, term: Monomial) -> list[Monomial]:
    """A power of 0 or 1 is the flag itself, and an exponential of it is linear in it."""
    factors = list(term.factors)
    for at, (base, power) in enumerate(factors):
        match base:
            case int() if rows.is_flag[base] and power > 0:
                factors[at] = Power(base)
            case Call(p.EXP, [Monomial(size, [Power(int(x), _)])]) if rows.is_flag[x]:
                rise = Monomial(Free(np.expm1(size * power)), (Power(x),))
                factors[at] = bracket(ONE, rise)
    return [Monomial(term.coefficient, tuple(factors))]


def _is_as_close(rounder: LawFit, fit: LawFit, rows: LawRows) -> bool:
    """Within a few standard errors, in case the linear model of the rounding was wrong."""
    most = fit.squares + 4 * _THREE_ERRORS * variance_of(fit, rows)
    return rounder.exact if fit.exact else rounder.squares < most


def _loosened(_: int, term: Monomial) -> list[Monomial]:
    """Whole and half powers belong to the form. Any other is a constant to be measured."""
    factors = (Power(base, Free(power) if power % 0.5 else power) for base, power in term.factors)
    return [Monomial(term.coefficient, tuple(factors))]


def _nearer_wave(_: int, term: Monomial) -> list[Monomial]:
    """A cosine for a sine, or the reverse, if that has the smaller phase."""
    factors = list(term.factors)
    for index, (base, power) in enumerate(factors):
        if isinstance(base, Call) and base.op in (p.SIN, p.COS):
            phase = sum(each.coefficient for each in base.terms if not each.factors)
            if abs(phase) > math.pi / 4:
                turn = Monomial(math.pi / 2 if base.op == p.COS else -math.pi / 2)
                factors[index] = call(p.SIN + p.COS - base.op, *base.terms, turn, power=power)
    return [Monomial(term.coefficient, tuple(factors))]


def _with_loose_powers(fit: LawFit, rows: LawRows) -> LawFit:
    """Free each simple power of an input that fits worse by more than its simplicity makes up for.

    The better a power is known, the less it would be near a simple value by chance.
    """
    for place, term in enumerate(all_terms(fit.formula)):
        for index, (base, power) in enumerate(term.factors):
            if isinstance(power, Free) or isinstance(base, Call) or not rows.positive[base]:
                continue
            address = Address(place, index)
            loose = fit_law(
                with_numbers(fit.formula, {address: Free(power)}), rows, fit.noise_model, 0
            )
            if loose is None:
                continue
            at = [slot.address for slot in loose.free].index(address)
            posterior = posterior_of(loose, rows)
            odds = (
                _SIMPLICITY - math.log(posterior.variances[at]) / 2 - SIMPLE_POWERS.get(power, 5.0)
            )
            if posterior.rises()[at] / 2 > max(odds, _ONE_ERROR):
                fit = fit_law(loose.formula, rows, fit.noise_model, 30) or fit
    return fit


def _savings(rows: LawRows, share: float, slot: Slot, error: float) -> Savings:
    """Rounding a number to fewer digits may cost its `share` of one standard error."""
    value, is_power = slot.value, slot.address.factor is not None
    if not 0 < abs(value) < math.inf:
        return {}
    found, first_digit = Savings(), 10.0 ** math.floor(math.log10(abs(value)))
    for digits in range(11, 0, -1):
        step = first_digit / 10 ** (digits - 1) / (1.0 if is_power else abs(value))
        most = _THREE_ERRORS if error < LAWS.striking * step else share
        found[to_digits(value, digits)] = most * (1 - 0.06 * digits)
    # These would pass for a part of the form, and so lose their standard errors.
    found = {x: saved for x, saved in found.items() if is_fitted(x, is_power)}
    if is_power:
        simple = [power for power in POWERS if power and error < LAWS.telling[0]]
    else:
        simple = list(simple_sizes(slot, error, rows))
    for number in simple:
        found[number] = _THREE_ERRORS if error < LAWS.striking / 10 else _ONE_ERROR
    return found


def _cleared(_: int, term: Monomial) -> list[Monomial]:
    """1/(1 + K/x) as x/(x + K), which is also defined at 0."""
    factors: list[Power] = []
    for factor in term.factors:
        match factor:
            case Power(Call(p.ADD, [Monomial(a, []), Monomial(b, [Power(int(x), own)])]), -1.0) if (
                own < 0
            ):
                raised = Power(x, -own)
                factors += [raised, bracket(Monomial(a, (raised,)), Monomial(b), power=-1.0)]
            case _:
                factors.append(factor)
    return [Monomial(term.coefficient, merged(factors))]
