"""Let every power drift to where the data want it, then fix each number that is simple enough."""

import math
from collections.abc import Callable

import numpy as np

from ..._core.primitives import ADD, LN
from ..._fit.linear_view import LinearView, Posterior
from . import prices
from .form import EXTREMES, Address, Call, Factor, Formula, Free, Term, all_terms, with_numbers
from .law_fit import Fit, fit_law
from .law_rows import LawRows
from .tidying import tidy
from .trees import Slot

# For one number, what each value that it could be fixed at would save, in nats.
Savings = dict[float, float]

POWERS = {power: prices.FREE_POWER - price for power, price in prices.SIMPLE_POWERS.items()}
POWERS[0.0] = prices.FREE_POWER + prices.INPUT
_COMMON_POWERS = np.array([0, 0.5, -0.5, 1.5, -1.5, *range(1, 7), *range(-6, 0)], np.float64)


def better(*fits: Fit | None) -> Fit:
    return min((fit for fit in fits if fit is not None), key=lambda fit: fit.length)


def polish(fit: Fit, rows: LawRows) -> list[Fit]:
    """The best formulas of this shape that are found with any powers of the inputs."""
    if fit.promise > 1:
        fit = better(fit, fit_law(fit.formula, rows, fit.noise_model, 25))
    settled = fit.exact or len(fit.influences) > rows.settings.loose_terms
    loose = None if settled else fit_law(_relaxed(fit.formula, rows), rows, fit.noise_model, 20)
    found = [] if loose is None or loose.squares > 0.9 * fit.squares else _simplified(loose, rows)
    if not any(slot.column is not None for slot in fit.free) or not found:
        found += _simplified(fit, rows)
    return [_with_simple_coefficients(better(*found), rows), *found]


def _relaxed(formula: Formula, rows: LawRows, op: int | None = None) -> Formula:
    """Give each term a free power of each input, but for those that would only mimic others."""
    relaxed = []
    for index, term in enumerate(formula):
        powers = dict.fromkeys(np.flatnonzero(rows.positive).tolist(), 0.0)
        calls = []
        for base, power in term.factors:
            if isinstance(base, Call):
                calls.append(Factor(Call(base.op, _relaxed(base.terms, rows, base.op)), power))
            else:
                powers[base] = power
        pivot = op in (ADD, *EXTREMES) and index == 0
        anchor = term.factors[0].base if op == LN and len(formula) == 1 and term.factors else None
        inputs = [
            Factor(j, Free(p) if rows.non_negative[j] and not pivot and j != anchor else p)
            for j, p in powers.items()
            if p or not pivot
        ]
        relaxed.append(Term(term.coefficient, (*inputs, *calls)))
    return tuple(relaxed)


def _simplified(fit: Fit, rows: LawRows) -> list[Fit]:
    """Fix powers and drop terms where that pays; also try every power at its nearest value."""
    terms = list(all_terms(fit.formula))

    def savings(slot: Slot, _: float) -> Savings:
        if slot.address.factor is not None:
            return POWERS
        alone = len(fit.formula) == 1 and slot.address.place == 0
        coefficient, factors = terms[slot.address.place]
        fixed = tuple(factor for factor in factors if not isinstance(factor.power, Free))
        return {} if alone else {0.0: prices.TERM + prices.term_price(Term(coefficient, fixed))}

    chosen = _choose(fit, rows, savings)
    best = better(fit, _refitted(fit, rows, chosen) if chosen else None)
    nearest = {
        slot.address: float(_COMMON_POWERS[np.abs(_COMMON_POWERS - slot.value).argmin()])
        for slot in best.free
        if slot.address.factor is not None
    }
    rounded = _refitted(best, rows, nearest) if nearest else None
    return [best] if rounded is None else [best, rounded]


def _refitted(fit: Fit, rows: LawRows, fixed: dict[Address, float]) -> Fit | None:
    """Fix some numbers, keeping each term's typical size, and tune the others again."""
    numbers = {slot.address: slot.value for slot in fit.free}
    for address, _, value, column in fit.free:
        owner = Address(address.place)
        if column is not None and address in fixed and owner in numbers:
            shift = (value - fixed[address]) * rows.log_centres[column]
            numbers[owner] = Free(numbers[owner] * np.exp(shift))
    refit = fit_law(tidy(with_numbers(fit.formula, numbers | fixed)), rows, fit.noise_model)
    if refit is None or prices.law_price(neater := tidy(refit.formula)) >= refit.price:
        return refit
    return better(refit, fit_law(neater, rows, refit.noise_model, 2))


def without_dust(fit: Fit, rows: LawRows) -> Fit:
    """Rid an exact fit of what only rounding put there: tiny terms, and powers such as 3e-17."""
    sizes = np.abs(fit.influences / np.maximum(np.abs(fit.outputs), 1e-300)).max(axis=1)
    dust = {Address(place): 0.0 for place in np.flatnonzero(sizes < rows.settings.dust).tolist()}
    for slot in fit.free:
        simple = min(POWERS, key=lambda power: abs(power - slot.value))
        if slot.address.factor is not None and abs(simple - slot.value) < rows.settings.dust:
            dust[slot.address] = simple
    cleaned = _refitted(fit, rows, dust) if dust and fit.exact else None
    is_cleaner = cleaned is not None and cleaned.exact and cleaned.price < fit.price
    # Tuning the rest again can turn more of it to dust.
    return without_dust(cleaned, rows) if cleaned and is_cleaner else fit


def simple_sizes(slot: Slot, error: float, rows: LawRows) -> Savings:
    """Those near a coefficient that is known well enough for that to be no chance."""
    one, other = rows.settings.telling
    return {
        math.copysign(size, slot.value): prices.FREE_COEFFICIENT - price
        for size, price in prices.SIMPLE_SIZES.items()
        if abs(abs(slot.value) - size) < 0.2 * size and error < (one if size == 1 else other)
    }


def _with_simple_coefficients(fit: Fit, rows: LawRows) -> Fit:
    def savings(slot: Slot, error: float) -> Savings:
        return simple_sizes(slot, error, rows) if slot.address.factor is None else {}

    return better(fit, snapped(fit, rows, savings))


def snapped(fit: Fit, rows: LawRows, savings: Callable[[Slot, float], Savings]) -> Fit | None:
    """With the numbers fixed for which that pays. A coefficient waits for its term's powers."""
    waiting = {Address(slot.address.place) for slot in fit.free if slot.column is not None}
    chosen = _choose(fit, rows, lambda x, error: {} if x.address in waiting else savings(x, error))
    return fit_law(with_numbers(fit.formula, chosen), rows, fit.noise_model) if chosen else None


def _choose(
    fit: Fit, rows: LawRows, savings: Callable[[Slot, float], Savings]
) -> dict[Address, float]:
    """Fix numbers one by one, the surest first, on a linear model of how the others would move.

    `savings` is given each number's standard error.
    """
    if not fit.free:
        return {}
    posterior = posterior_of(fit, rows)
    offers = list(map(savings, fit.free, np.sqrt(posterior.variances).tolist()))
    if not any(offers):
        return {}
    rows.spend(250 + 70 * len(offers), 0)
    values = np.zeros((len(offers), 1 + max(map(len, offers))))
    saved = np.full_like(values, -np.inf)
    for index, offer in enumerate(offers):
        values[index, 1 : len(offer) + 1] = list(offer)
        saved[index, 1 : len(offer) + 1] = list(offer.values())
    now = np.array([[slot.value] for slot in fit.free])
    is_power = np.array([[slot.address.factor is not None] for slot in fit.free])
    moves = np.where(is_power, values - now, values / now - 1)
    chosen: dict[Address, float] = {}
    for _ in offers:
        rises = (moves - posterior.means[:, None]) ** 2 / (2 * posterior.variances[:, None])
        gains = np.fmax(saved - rises, -np.inf)
        gains[:, 0] = 0.0  # staying free
        ranked = np.sort(gains, axis=1)
        index = int(np.where(ranked[:, -1] > 0, ranked[:, -1] - ranked[:, -2], -1).argmax())
        if (pick := int(gains[index].argmax())) == 0:
            break
        chosen[fit.free[index].address] = float(values[index, pick])
        saved[index] = -np.inf
        posterior = posterior.given(index, moves[index, pick])
    return chosen


def variance_of(fit: Fit, rows: LawRows) -> float:
    """Of one residual."""
    spare = max(rows.n_rows - len(fit.free), 1)
    return max((fit.squares - fit.gain) / spare, rows.expected / rows.n_rows, rows.floor / 30)


def posterior_of(fit: Fit, rows: LawRows) -> Posterior:
    """Of the free numbers' further step."""
    noise = math.sqrt(variance_of(fit, rows))
    directions = np.nan_to_num(fit.jacobian * fit.weights / noise)
    # A weak prior keeps a number that the data leave open from moving far.
    precisions = np.full(len(directions), 1 / 25)
    view = LinearView.of(directions, fit.residuals / noise, precisions, slack=1e-13)
    return view.posterior(view.step)
