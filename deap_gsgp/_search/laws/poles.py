"""Whether a law stays defined between the rows that it was fitted on."""

import math

import numpy as np
from scipy.special import exprel

from ..._core.primitives import COS, LN, TAN, Array
from ..._settings import LAWS
from .form import Call, Expression, Power, all_factors, call, product_of
from .law_fit import LawFit
from .law_rows import TINY, LawRows
from .prices import SIMPLE_POWERS
from .trees import evaluate_all

_SIGNIFICANT = 5.0  # standard errors
_MIXES = np.array([0.02, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9])[:, None]


def is_safe(fit: LawFit, rows: LawRows) -> bool:
    """Only a fit to noiseless data may have a huge power, or a pole that the rows do not show."""
    is_mild = all(abs(power) <= max(SIMPLE_POWERS) for _, power in all_factors(fit.formula))
    return fit.error < LAWS.noiseless or (
        is_mild and not _has_lone_pole(fit, rows) and is_defined_between_rows(fit.formula, rows)
    )


def _has_lone_pole(fit: LawFit, rows: LawRows) -> bool:
    """Whether one row is alone near a pole, and the others could not have foretold its target."""
    divisors = [(product_of(Power(base)),) for base, power in all_factors(fit.formula) if power < 0]
    for sizes in np.abs(evaluate_all(divisors, rows.columns)) if divisors else ():
        row, second = np.argsort(sizes)[:2]
        if 2 * sizes[row] < sizes[second]:
            free = max(1 - fit.view().leverages[row], 1e-12)
            error = math.sqrt(fit.squares / rows.n_rows / free)
            goal = rows.noises[fit.noise_model].warped(rows.target)
            # The noise is taken to change linearly from a typical row's to this one's.
            root = rows.roots[row] / exprel(np.log(rows.roots[row] / np.median(rows.roots)))
            if not _SIGNIFICANT * error < abs(goal[row] - np.median(goal)) * root:
                return True
    return False


def _shows_a_pole(divisor: Array, rows: LawRows) -> bool:
    """Whether the target grows towards the divisor's zero from both sides."""
    sides = divisor > 0, divisor < 0
    if min(side.sum() for side in sides) < LAWS.side_rows:
        return False
    logs = np.log(np.abs([divisor, rows.target]) + TINY)
    return all(np.corrcoef(logs[:, side])[0, 1] < -LAWS.blow_up for side in sides)


def is_defined_between_rows(formula: Expression, rows: LawRows) -> bool:
    """Look along lines between rows for a pole, or for a root or logarithm of a negative number."""
    rows.spend(500, 2)
    factors = all_factors(formula)
    divisors: list[Expression] = [
        (product_of(Power(base)),) for base, power in factors if power < 0
    ]
    divisors += [base.terms for base, _ in factors if isinstance(base, Call) and base.op == LN]
    tangents = [base.terms for base, _ in factors if isinstance(base, Call) and base.op == TAN]
    divisors += [(product_of(call(COS, *angle)),) for angle in tangents]
    radicands = [(product_of(Power(base)),) for base, power in factors if power % 1]
    watched = [*divisors, *radicands, formula]
    on_rows = evaluate_all(watched, rows.columns)
    # Trouble is likeliest near the rows that come closest to it.
    closest = np.abs(on_rows[:-1]).argmin(axis=1).tolist()
    ends = rows.columns[:, : LAWS.rows]
    partners = [np.roll(ends, shift, axis=1) for shift in (1, 2)]
    partners += [rows.columns[:, [row]] for row in dict.fromkeys(closest)]
    start = ends[:, None]
    points = np.hstack([start + _MIXES * (partner[:, None] - start) for partner in partners])
    between = evaluate_all(watched, points.reshape(rows.n_inputs, -1))
    for seen, unseen in zip(on_rows[: len(divisors)], between, strict=False):
        sign = np.sign(seen[0])
        if _shows_a_pole(seen, rows):
            continue
        if not 0 < LAWS.pole_margin * (sign * seen).min() <= (sign * unseen).min():
            return False
    return bool(np.isfinite(between).all())
