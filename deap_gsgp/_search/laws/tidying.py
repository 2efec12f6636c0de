"""Bring a formula to its cheapest equal form, with every coefficient that matters set free."""

import math
from collections.abc import Iterable

from ..._core.primitives import ADD, COS, EXP, LN, SIN
from .form import EXTREMES, ONE, Call, Expression, Free, Monomial, Power, bracket, call
from .prices import price, term_price


def tidy(formula: Expression) -> Expression:
    """Merge like factors and terms, drop zeros, and move what is shared out of brackets.

    The first term in a bracket has the fixed coefficient ±1, since the one outside sets the scale.
    """
    terms = _flat_sum(formula)
    if len(terms) < 2:
        return terms
    factored = (_balanced(Monomial(Free(1.0), (bracket(*terms),)), Call(ADD, terms)),)
    return min(terms, factored, key=price)


def _flat_sum(formula: Expression) -> Expression:
    totals: dict[frozenset[Power], Monomial] = {}
    for term in map(_tidy_term, formula):
        for part in _opened(term):
            key = frozenset(part.factors)
            earlier = totals[key].coefficient if key in totals else 0.0
            total = earlier + part.coefficient
            is_rounding = abs(total) < 1e-13 * abs(earlier)
            totals[key] = Monomial(Free(0.0 if is_rounding else total), part.factors)
    return tuple(term for term in totals.values() if term.coefficient)


def _opened(term: Monomial) -> Iterable[Monomial]:
    """A number times one bracket is that bracket's terms."""
    if len(term.factors) == 1:
        ((base, power),) = term.factors
        if power == 1.0 and isinstance(base, Call) and base.op == ADD:
            return [inner.times(term.coefficient, ()) for inner in base.terms]
    return [term]


def raised(value: float, power: float) -> float:
    try:
        return math.pow(value, power)
    except (ValueError, OverflowError):
        return math.nan


def _like(value: float, *sources: float) -> float:
    return Free(value) if any(isinstance(source, Free) for source in sources) else value


def merged(factors: Iterable[Power]) -> tuple[Power, ...]:
    powers: dict[int | Call, float] = {}
    for base, power in factors:
        powers[base] = _like(powers[base] + power, powers[base], power) if base in powers else power
    kept = [Power(base, power) for base, power in powers.items() if power or type(power) is Free]
    if len(kept) > 1:
        kept.sort(key=lambda each: math.inf if type(each.base) is Call else each.base)
    return tuple(kept)


def _powered(factors: Iterable[Power], by: float) -> list[Power]:
    return [Power(base, _like(power * by, power, by)) for base, power in factors]


def _tidy_term(term: Monomial) -> Monomial:
    coefficient = term.coefficient
    factors: list[Power] = []
    exponent: list[Monomial] = []
    for factor in term.factors:
        base, power = factor
        if not isinstance(base, Call):
            factors.append(factor)
        elif base.op == EXP:
            exponent += [inner.times(power, ()) for inner in base.terms]
        elif base.op in EXTREMES and len(base.terms) > 1:
            size, extreme = _extreme(base)
            coefficient *= raised(size, power)
            factors.append(Power(extreme, power))
        elif base.op in (SIN, COS) and power % 1 == 0:
            sign, angle = _least_phase(base)
            coefficient *= sign**power
            factors.append(call(base.op, *angle, power=power))
        elif base.op not in (ADD, *EXTREMES):
            factors.append(call(base.op, *(tidy(base.terms) or [Monomial(0.0)]), power=power))
        elif len(inner := _flat_sum(base.terms) or (Monomial(0.0),)) > 1 or _hides_sign(
            inner, power
        ):
            factors.append(bracket(*inner, power=power))
        else:
            coefficient *= raised(inner[0].coefficient, power)
            factors += _powered(inner[0].factors, power)
    if exponent:
        outside = _exponential(exponent)
        coefficient *= outside.coefficient
        factors += outside.factors
    result = Monomial(Free(coefficient), merged(factors))
    for base, _ in result.factors:
        if isinstance(base, Call) and base.op == ADD:
            result = _balanced(result, base)
    return result


def _extreme(base: Call) -> tuple[float, Call]:
    """A positive scale, and what it multiplies: the first term with factors has the size 1."""
    first, *rest = sorted(map(_tidy_term, base.terms), key=lambda term: not term.factors)
    size = abs(first.coefficient) or 1.0
    others = (term.times(1 / size, ()) for term in rest)
    return size, Call(base.op, (Monomial(first.coefficient / size, first.factors), *others))


def _least_phase(wave: Call) -> tuple[float, Expression]:
    """A sign, and an angle that starts with a plus and has a phase within a quarter turn."""
    terms = _flat_sum(wave.terms)
    moving = [term for term in terms if term.factors]
    phase = sum(term.coefficient for term in terms if not term.factors)
    if not moving or not math.isfinite(phase):
        return 1.0, terms or (Monomial(0.0),)
    turn, halves = math.copysign(1.0, moving[0].coefficient), round(phase / math.pi)
    angle = tuple(x.times(turn, ()) for x in (*moving, Monomial(phase - halves * math.pi)))
    return (-1.0) ** halves * (turn if wave.op == SIN else 1.0), tidy(angle)


def _completed(inside: list[Monomial]) -> tuple[float, list[Monomial]]:
    """a·x² + b·x as a number and a square, which shows where a peak stands."""
    match sorted(inside, key=lambda term: term.factors[0].power if term.factors else 0.0):
        case [Monomial(b, [Power(x, 1.0) as linear]), Monomial(a, [Power(same, 2.0) as square])]:
            is_fixed = not any(isinstance(each.power, Free) for each in (linear, square))
            if x == same and is_fixed and a < 0 and b * b < -2400 * a:
                distance = bracket(Monomial(1.0, (linear,)), Monomial(Free(b / a / 2)), power=2.0)
                return -b * b / a / 4, [Monomial(Free(a), (distance,))]
    return 0.0, inside


def _hides_sign(inner: Expression, power: float) -> bool:
    """Whether a root's bracket must stay: √(x²) is not x, and √(−x) is not √−1·√x."""
    ((coefficient, factors),) = inner
    is_even = len(factors) == 1 and type(factors[0].base) is int and factors[0].power % 2 == 0
    return power % 1 != 0 and (coefficient < 0 or is_even)


def _exponential(exponent: list[Monomial]) -> Monomial:
    """The exponential of a sum, with its constant and its logarithms taken outside."""
    scale, outside, inside = 1.0, [], []
    for term in _flat_sum(tuple(exponent)):
        match term.factors:
            case [] if abs(term.coefficient) < 600:
                scale *= math.exp(term.coefficient)
            case [Power(Call(op, [Monomial(size, factors)]), 1.0)] if op == LN:
                scale *= raised(size, term.coefficient)
                outside += _powered(factors, term.coefficient)
            case _:
                inside.append(term)
    rest, inside = _completed(inside)
    return Monomial(
        scale * math.exp(rest), (*outside, *([call(EXP, *tidy(tuple(inside)))] if inside else []))
    )


def _balanced(term: Monomial, base: Call) -> Monomial:
    """The cheapest way to share factors and scale between a term and one of its brackets."""
    power = dict(term.factors).get(base)
    if power is None:  # it has merged with an earlier bracket
        return term
    others = [factor for factor in term.factors if factor.base != base]
    terms = base.terms
    shared = [x for x in terms[0].factors if all(x in each for _, each in terms)]
    if (shared := [x for x in shared if isinstance(x.base, Call)]) and power % 1 == 0:
        terms = tuple(Monomial(c, tuple(x for x in each if x not in shared)) for c, each in terms)
        others += _powered(shared, power)
    present = {each for inner in terms for each, _ in inner.factors if not isinstance(each, Call)}
    for column in sorted(present):
        shift = _best_shift(column, terms, others, power)
        if shift:
            terms = tuple(Monomial(c, merged([*each, Power(column, -shift)])) for c, each in terms)
            others.append(Power(column, shift * power))
    pivots = sorted(range(len(terms)), key=lambda at: _oddness(terms[at]))
    forms = [_pivoted(term.coefficient, terms, pivot, power) for pivot in pivots]
    scale, factor = min(forms, key=lambda form: term_price(Monomial(form[0], (form[1],))))
    return Monomial(scale, merged([*others, factor]))


def _oddness(term: Monomial) -> int:
    """People give the coefficient 1 to a plain power of an input, or else to the constant."""
    if len(term.factors) != 1:
        return 2 if term.factors else 1
    ((base, power),) = term.factors
    return 0 if isinstance(base, int) and power > 0 else 2


def _best_shift(column: int, terms: Expression, others: list[Power], power: float) -> float:
    """The power of an input to take out of a bracket. Ties go to the form with no division."""
    inside = [next((p for base, p in term.factors if base == column), 0.0) for term in terms]
    outside = next((p for base, p in others if base == column), 0.0)
    if any(isinstance(each, Free) for each in (*inside, outside, power)):
        return 0.0

    def cost(shift: float) -> float:
        powers = [each - shift for each in inside]
        factors = [Power(column, each) for each in (*powers, outside + shift * power) if each]
        return term_price(Monomial(ONE.coefficient, tuple(factors))) + 0.1 * (min(powers) < 0)

    # A new division would put a pole at zero where the formula had none.
    harmless = [shift for shift in inside if all(each >= shift or each < 0 for each in inside)]
    shifts = dict.fromkeys([0.0, *harmless])
    return min(shifts, key=cost) if len(shifts) > 1 else 0.0


def _pivoted(scale: float, terms: Expression, pivot: int, power: float) -> tuple[float, Power]:
    size = terms[pivot].coefficient
    size = abs(size) if power % 1 else size
    rest = [term.times(1 / size, ()) for at, term in enumerate(terms) if at != pivot]
    first = Monomial(terms[pivot].coefficient / size, terms[pivot].factors)
    return Free(scale * raised(size, power)), bracket(first, *rest, power=power)
