"""Round a plain formula's constants to the digits that the data supports, and write it out."""

import numpy as np

from ..._core.graph import Node
from ..._core.round_numbers import to_digits
from ..._fit.linear_view import Posterior
from .plain_fit import PlainFit
from .revising import retested, without_term

_DUST = 1e-12


def rounded(fit: PlainFit) -> PlainFit:
    """Each constant in turn may add a little to the deviance, while those that are left adjust."""
    rows, plain = fit.rows, fit.rows.plain
    if rows.target.min() == rows.target.max():
        return fit
    fit = _without_idle_intercepts(_with_round_thresholds(fit.tuned(is_final=True)))
    slack = max(plain.rounding_slack, plain.rounding_share * rows.stake)
    for share in (1.0, 0.2, 0.02, 0.0):  # the linear view may be too hopeful
        short = _rounded_within(fit, share * slack)
        if short.misfit <= fit.misfit + slack * len(fit.constants):
            return short
    return fit


def _with_round_thresholds(fit: PlainFit) -> PlainFit:
    for score, factor in fit.formula.factors:
        is_threshold = factor.rules.side and (score, factor) in fit.formula.factors
        for move in retested(fit, score, factor) if is_threshold else ():
            if move.formula.length <= fit.formula.length:
                moved = PlainFit.of(move.formula, fit.rows).tuned()
                fit = moved if moved.cost < fit.cost + 2 * fit.rows.plain.threshold_slack else fit
    return fit


def _without_idle_intercepts(fit: PlainFit) -> PlainFit:
    for term in [term for term in fit.formula.terms if not term.factors]:
        place = fit.formula.terms.index(term)
        if abs(fit.steps[place]) < _DUST and len(fit.steps) == 1:
            return PlainFit.of(fit.formula._replace(steps=(0.0,)), fit.rows)
        if len(fit.steps) > 1 and fit.posterior.rises()[place] < fit.rows.plain.least_intercept:
            fit = PlainFit.of(without_term(fit, place), fit.rows).tuned()
    return fit


def _rounded_within(fit: PlainFit, slack: float) -> PlainFit:
    structure, count = fit.structure, len(fit.steps)
    if structure.tuned:
        constants = fit.view.posterior(fit.constants)
        for place in range(count, len(fit.constants)):
            limits = structure.low[place], structure.high[place]
            constants = _given_short(constants, place, slack, 1.0, 1, limits)
        fit = fit.moved(constants.means - fit.constants)
        fit = PlainFit(structure, np.append(fit.steps, constants.means[count:]))
    # The steps are conditioned on the rounded knots, which a hinge's slope knows only roughly.
    for _ in range(2):
        moved = PlainFit(structure, np.append(fit.posterior.means, fit.constants[count:]))
        fit = min(fit, moved, key=lambda each: each.misfit)
    return with_round_steps(fit, fit.linear.posterior(fit.steps), slack)


def with_round_steps(fit: PlainFit, steps: Posterior, slack: float) -> PlainFit:
    structure, count, unit = fit.structure, len(fit.steps), fit.structure.formula.link.step_unit
    # An intercept comes last, since it makes up for the others best.
    for place in sorted(range(count), key=lambda place: not structure.formula.terms[place].factors):
        steps = _given_short(steps, place, slack, unit, 2, (-np.inf, np.inf))
    return PlainFit(structure, np.append(steps.means, fit.constants[count:]))


def _given_short(
    posterior: Posterior,
    place: int,
    slack: float,
    unit: float,
    least: int,
    limits: tuple[float, float],
) -> Posterior:
    """With one constant held at the fewest digits, from `least` on, that cost at most `slack`."""
    mean, (low, high) = min(max(posterior.means[place], limits[0]), limits[1]), limits
    reach = min(np.sqrt(slack * posterior.variances[place]), abs(mean) / 8)
    shorts = (to_digits(mean * unit, digits) / unit for digits in range(least, 18))
    short = next((x for x in shorts if abs(x - mean) <= reach and low <= x <= high), mean)
    means, covariance = posterior.given(place, short)
    # Rounding errors must not move the constants that are held.
    means[place], covariance[place], covariance[:, place] = short, 0.0, 0.0
    return Posterior(means, covariance)


def written(fit: PlainFit) -> tuple[Node, ...]:
    """The finished scores. Rounding may have made two terms one, so it starts from the formula."""
    fit = PlainFit.of(fit.formula, fit.rows)
    formula, effects = fit.formula._replace(link=fit.link), fit.steps[:, None] * fit.products
    return fit.rows.wording.printed(formula, effects, fit.rows.masses)
