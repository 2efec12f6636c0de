"""The formulas one edit away from a fit that need no new term: fewer parts, or other functions."""

import math
from collections.abc import Iterator, Set

import numpy as np

from ..._core import primitives as p
from ..._settings import LAWS
from .form import (
    EXTREMES,
    ONE,
    Call,
    Expression,
    Free,
    Monomial,
    Power,
    all_terms,
    bracket,
    call,
    is_bracket,
    product_of,
    replace_term,
)
from .law_fit import LawFit, finite
from .law_rows import LawRows
from .prices import price, uses_only
from .trees import evaluate_all

# Functions that are about u for a small u, and the sizes of u at which each bends.
_BENDS = {
    p.TANH: (1.0, 2.5),
    p.ATAN: (1.0, 4.0),
    p.SIN: (1.0, 1.8),
    p.ASIN: (0.7, 0.97),
    p.TAN: (0.8, 1.3),
    p.SINH: (1.5,),
}
_POWERS = (1.0, -1.0, 0.5, -0.5, 2.0, -2.0)


def _calls(fit: LawFit) -> Iterator[tuple[int, Monomial, Power]]:
    """Each function or bracket, with its term's place and the rest of that term."""
    for place, (coefficient, factors) in enumerate(all_terms(fit.formula)):
        for index, factor in enumerate(factors):
            if isinstance(factor.base, Call):
                yield place, Monomial(coefficient, factors[:index] + factors[index + 1 :]), factor


def freed_powers(fit: LawFit) -> Iterator[Expression]:
    """Set one bracket's power free."""
    for place, rest, factor in _calls(fit):
        if is_bracket(factor) and (factor.power != 1 or rest.factors):
            freed = rest.times(1.0, [factor._replace(power=Free(factor.power))])
            yield replace_term(fit.formula, place, freed)


def removals(fit: LawFit) -> Iterator[Expression]:
    """Drop one term or function, or set a bracket's power free."""
    yield from (replace_term(fit.formula, place) for place in range(len(fit.influences)))
    yield from (replace_term(fit.formula, place, rest) for place, rest, _ in _calls(fit))
    yield from freed_powers(fit)


def _recast(base: Call, power: float) -> Iterator[Monomial]:
    """Other functions that agree with this one to first order."""
    op, terms = base
    if op == p.EXP:
        for new in _POWERS:
            yield product_of(bracket(ONE, *(x.times(power / new, ()) for x in terms), power=new))
    elif op == p.ADD and len(terms) == 2:
        for lead, other in (terms, terms[::-1]):
            outside = bracket(lead, power=power)
            ratio = other.times(power, [bracket(lead, power=-1.0)])
            yield product_of(outside, call(p.EXP, ratio))
            for new in set(_POWERS) - {power}:
                yield product_of(outside, bracket(ONE, ratio.times(1 / new, ()), power=new))
    elif op in _BENDS:
        yield from (Monomial(1.0, (call(new, *terms, power=power),)) for new in (*_BENDS, p.ADD))
    if op in (p.TANH, p.ATAN):  # other ways to level off
        yield product_of(
            bracket(
                ONE,
                Monomial(-1.0, (call(p.EXP, *(x.times(-1.0, ()) for x in terms)),)),
                power=power,
            )
        )
    match base:
        case Call(p.ADD, [Monomial(a, []), Monomial(b, [Power(Call(p.EXP, rate), 1.0)])]) if (
            a * b < 0
        ):
            rise = (x.times(-0.6, ()) for x in rate)
            yield product_of(call(p.TANH, *rise, power=math.copysign(1.0, power)))
    if op in (p.SIN, p.COS):
        turn = Monomial(Free(math.pi / 2 if op == p.COS else -math.pi / 2))
        yield product_of(call(p.SIN + p.COS - op, *terms, turn, power=power))
        yield product_of(call(op, *terms, Monomial(Free(0.01)), power=power))


def _replacements(term: Monomial, peak: float) -> Iterator[Monomial]:
    for index, (base, power) in enumerate(term.factors):
        if isinstance(base, Call) and base.op not in EXTREMES:
            rest = Monomial(term.coefficient, term.factors[:index] + term.factors[index + 1 :])
            yield from (rest.times(*new) for new in _recast(base, power))
    for op, sizes in _BENDS.items() if term.factors and 0 < peak < math.inf else ():
        for size in sizes:
            yield Monomial(Free(peak / size), (call(op, term.times(size / peak, ())),))


def variants(fit: LawFit, rows: LawRows, functions: Set[int], count: int) -> list[Expression]:
    """The best few, by how well each would fit if the fit's numbers moved to make up for it."""
    terms = list(all_terms(fit.formula))
    peaks = np.abs(evaluate_all([(term,) for term in terms], rows.columns)).max(axis=1)
    formulas = [
        replace_term(fit.formula, place, new)
        for place, term in enumerate(terms)
        for new in _replacements(term, float(peaks[place]))
        if uses_only((new,), functions)
    ]
    if not formulas:
        return []
    rows.spend(len(formulas) * (30 + 15 * len(terms)), 0.01 * len(formulas) * len(terms))
    outputs, noise = evaluate_all(formulas, rows.columns), rows.noises[fit.noise_model]
    residuals = rows.goals[fit.noise_model] - noise.warped(outputs) * rows.roots
    squares = (fit.view().unexplained(finite(residuals)) ** 2).sum(axis=1)
    lengths = LAWS.addition_tempers[1] / 2 * np.log(squares) + list(map(price, formulas))
    lengths[~np.isfinite(residuals).all(axis=1)] = np.inf
    return [formulas[at] for at in np.argsort(lengths)[:count] if lengths[at] < np.inf]
