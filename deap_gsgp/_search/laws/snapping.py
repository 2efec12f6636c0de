"""Let every power drift to where the data want it, then fix each number that is simple enough."""

import math
from collections.abc import Callable

import numpy as np

from ..._core.primitives import ADD, LN
from ..._fit.linear_view import LinearView, Posterior
from ..._fit.rounding import choose
from ..._settings import LAWS
from . import prices
from .form import (
    EXTREMES,
    Address,
    Call,
    Expression,
    Free,
    Monomial,
    Power,
    all_terms,
    with_numbers,
)
from .law_fit import LawFit, fit_law
from .law_rows import LawRows
from .tidying import tidy
from .trees import Slot

# For one number, what each value that it could be fixed at would save, in nats.
Savings = dict[float, float]

_DUST = 1e-8  # in an exact fit, a smaller share or distance from a simple power is rounding
POWERS = {power: prices.FREE_POWER - price for power, price in prices.SIMPLE_POWERS.items()}
POWERS[0.0] = prices.FREE_POWER + prices.INPUT
_COMMON_POWERS = np.array([0, 0.5, -0.5, 1.5, -1.5, *range(1, 7), *range(-6, 0)], np.float64)


def better(*fits: LawFit | None) -> LawFit:
    return min((fit for fit in fits if fit is not None), key=lambda fit: fit.length)


def polish(fit: LawFit, rows: LawRows) -> list[LawFit]:
    """The best formulas of this shape that are found with any powers of the inputs."""
    if fit.promise > 1:
        fit = better(fit, fit_law(fit.formula, rows, fit.noise_model, 25))
    is_fixed = fit.exact or len(fit.influences) > LAWS.loose_terms
    loose = None if is_fixed else fit_law(_relaxed(fit.formula, rows), rows, fit.noise_model, 20)
    found = [] if loose is None or loose.squares > 0.9 * fit.squares else _simplified(loose, rows)
    if not any(slot.column is not None for slot in fit.free) or not found:
        found += _simplified(fit, rows)
    return [_with_simple_coefficients(better(*found), rows), *found]


def _relaxed(formula: Expression, rows: LawRows, op: int | None = None) -> Expression:
    """Give each term a free power of each input, but for those that would only mimic others."""
    relaxed = []
    for index, term in enumerate(formula):
        powers = dict.fromkeys(np.flatnonzero(rows.positive).tolist(), 0.0)
        calls = []
        for base, power in term.factors:
            if isinstance(base, Call):
                calls.append(Power(Call(base.op, _relaxed(base.terms, rows, base.op)), power))
            else:
                powers[base] = power
        pivot = op in (ADD, *EXTREMES) and index == 0
        anchor = term.factors[0].base if op == LN and len(formula) == 1 and term.factors else None
        inputs = [
            Power(j, Free(p) if rows.non_negative[j] and not pivot and j != anchor else p)
            for j, p in powers.items()
            if p or not pivot
        ]
        relaxed.append(Monomial(term.coefficient, (*inputs, *calls)))
    return tuple(relaxed)


def _simplified(fit: LawFit, rows: LawRows) -> list[LawFit]:
    """Fix powers and drop terms where that pays; also try every power at its nearest value."""
    terms = list(all_terms(fit.formula))

    def savings(slot: Slot, _: float) -> Savings:
        if slot.address.factor is not None:
            return POWERS
        alone = len(fit.formula) == 1 and slot.address.place == 0
        coefficient, factors = terms[slot.address.place]
        fixed = tuple(factor for factor in factors if not isinstance(factor.power, Free))
        return {} if alone else {0.0: prices.TERM + prices.term_price(Monomial(coefficient, fixed))}

    chosen = _choose(fit, rows, savings)
    best = better(fit, _refitted(fit, rows, chosen) if chosen else None)
    nearest = {
        slot.address: float(_COMMON_POWERS[np.abs(_COMMON_POWERS - slot.value).argmin()])
        for slot in best.free
        if slot.address.factor is not None
    }
    rounded = _refitted(best, rows, nearest) if nearest else None
    return [best] if rounded is None else [best, rounded]


def _refitted(fit: LawFit, rows: LawRows, fixed: dict[Address, float]) -> LawFit | None:
    """Fix some numbers, keeping each term's typical size, and tune the others again."""
    numbers = {slot.address: slot.value for slot in fit.free}
    for address, _, value, column in fit.free:
        owner = Address(address.place)
        if column is not None and address in fixed and owner in numbers:
            shift = (value - fixed[address]) * rows.log_centres[column]
            numbers[owner] = Free(numbers[owner] * np.exp(shift))
    refit = fit_law(tidy(with_numbers(fit.formula, numbers | fixed)), rows, fit.noise_model)
    if refit is None or prices.price(neater := tidy(refit.formula)) >= refit.price:
        return refit
    return better(refit, fit_law(neater, rows, refit.noise_model, 2))


def without_dust(fit: LawFit, rows: LawRows) -> LawFit:
    """Rid an exact fit of what only rounding put there: tiny terms, and powers such as 3e-17."""
    sizes = np.abs(fit.influences / np.maximum(np.abs(fit.outputs), 1e-300)).max(axis=1)
    dust = {Address(place): 0.0 for place in np.flatnonzero(sizes < _DUST).tolist()}
    for slot in fit.free:
        simple = min(POWERS, key=lambda power: abs(power - slot.value))
        if slot.address.factor is not None and abs(simple - slot.value) < _DUST:
            dust[slot.address] = simple
    cleaned = _refitted(fit, rows, dust) if dust and fit.exact else None
    is_cleaner = cleaned is not None and cleaned.exact and cleaned.price < fit.price
    # Tuning the rest again can turn more of it to dust.
    return without_dust(cleaned, rows) if cleaned and is_cleaner else fit


def simple_sizes(slot: Slot, error: float, rows: LawRows) -> Savings:
    """Those near a coefficient that is known well enough for that to be no chance."""
    one, other = LAWS.telling
    return {
        math.copysign(size, slot.value): prices.FREE_COEFFICIENT - price
        for size, price in prices.SIMPLE_SIZES.items()
        if abs(abs(slot.value) - size) < 0.2 * size and error < (one if size == 1 else other)
    }


def _with_simple_coefficients(fit: LawFit, rows: LawRows) -> LawFit:
    def savings(slot: Slot, error: float) -> Savings:
        return simple_sizes(slot, error, rows) if slot.address.factor is None else {}

    return better(fit, snapped(fit, rows, savings))


def snapped(fit: LawFit, rows: LawRows, savings: Callable[[Slot, float], Savings]) -> LawFit | None:
    """With the numbers fixed for which that pays. A coefficient waits for its term's powers."""
    waiting = {Address(slot.address.place) for slot in fit.free if slot.column is not None}
    chosen = _choose(fit, rows, lambda x, error: {} if x.address in waiting else savings(x, error))
    return fit_law(with_numbers(fit.formula, chosen), rows, fit.noise_model) if chosen else None


def _choose(
    fit: LawFit, rows: LawRows, savings: Callable[[Slot, float], Savings]
) -> dict[Address, float]:
    """The numbers to fix, with their values. `savings` is given each one's standard error."""
    if not fit.free:
        return {}
    posterior = posterior_of(fit, rows)
    offers = list(map(savings, fit.free, np.sqrt(posterior.variances).tolist()))
    if not any(offers):
        return {}
    rows.spend(250 + 70 * len(offers), 0)
    # The posterior is of the steps, which for a coefficient are relative, and in deviance.
    moves = [
        {_step_to(x, slot): x for x in own} for slot, own in zip(fit.free, offers, strict=True)
    ]
    savings_by_step = [
        {step: 2 * offer[value] for step, value in own.items()}
        for offer, own in zip(offers, moves, strict=True)
    ]
    chosen, _ = choose(posterior, savings_by_step)
    return {fit.free[at].address: moves[at][step] for at, step in chosen.items()}


def _step_to(value: float, slot: Slot) -> float:
    is_power = slot.address.factor is not None
    return value - slot.value if is_power else float(np.divide(value, slot.value) - 1)


def variance_of(fit: LawFit, rows: LawRows) -> float:
    """Of one residual."""
    spare = max(rows.n_rows - len(fit.free), 1)
    return max((fit.squares - fit.gain) / spare, rows.expected / rows.n_rows, rows.floor / 30)


def posterior_of(fit: LawFit, rows: LawRows) -> Posterior:
    """Of the free numbers' further step."""
    noise = math.sqrt(variance_of(fit, rows))
    directions = np.nan_to_num(fit.jacobian * fit.weights / noise)
    # A weak prior keeps a number that the data leave open from moving far.
    precisions = np.full(len(directions), 1 / 25)
    view = LinearView.of(directions, fit.residuals / noise, precisions, slack=1e-13)
    return view.posterior(view.step)
