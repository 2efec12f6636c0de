"""A plain formula's last form: refitted on all the rows, rounded, and in the order of reading."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ..._core.graph import constant, product_of
from ..._core.primitives import Array
from ..._data.arrays import moments
from ..._data.training import TrainingData
from ..._fit.linear_view import Posterior
from ..._fit.refit import AllRowsFit, linearised_sum
from ..._fit.rounding import choose, short_decimals
from ..._fit.tuner import ROUGH, tune
from ..._model.sum_of_products import SumOfProducts
from ..._settings import PLAIN
from .length import length_of
from .plain_fit import PlainFit
from .revising import THRESHOLD_SLACK, retested, without_term

_DUST = 1e-12
_LEAST_INTERCEPT = 2.0  # one that saves less deviance is left out
_PASSES = 2
_WIDENINGS, _LEAST_WIDENING = 6, 1.2


def with_widened_prior(fit: PlainFit) -> PlainFit:
    """With as wide a prior as the evidence asks, by MacKay's update.

    Classes that hardly overlap need far larger scores than the search allows.
    """
    for _ in range(0 if fit.rows.loss.has_dispersion else _WIDENINGS):
        priors = fit.priors[: len(fit.coefficients)]
        is_term = [bool(term.factors) for term in fit.layout.formula.terms]
        determined = (1 - priors * fit.posterior.variances) @ is_term
        ratio = float(priors @ fit.coefficients**2 / (determined + PLAIN.prior_doubt))
        if not ratio > _LEAST_WIDENING:
            break
        fit = PlainFit.of(fit.formula, fit.rows.widened(ratio)).tuned()
    return fit


def rounded(fit: PlainFit) -> PlainFit:
    """Each constant may add a little to the deviance, while those that are left adjust."""
    if fit.rows.target.min() == fit.rows.target.max():
        return fit
    fit = _without_idle_intercepts(_with_round_thresholds(fit.tuned(is_final=True)))
    slack, count = PLAIN.rounding_slack, len(fit.coefficients)
    for share in (1.0, 0.2, 0.02, 1e-3, 1e-5):  # the linear view may be too hopeful
        posterior = fit.view.posterior(fit.constants)
        knots = _shortened(fit, posterior, range(count, len(fit.constants)), share * slack)
        short = PlainFit(fit.layout, np.append(fit.coefficients, knots[count:]), fit.priors)
        # The coefficients are fitted anew, since a hinge's slope knows its knot only roughly.
        for _ in range(2):
            moved = PlainFit(
                fit.layout, np.append(short.posterior.means, knots[count:]), fit.priors
            )
            short = min(short, moved, key=lambda each: each.misfit)
        short = _with_short_coefficients(
            short, short.linear.posterior(short.coefficients), share * slack
        )
        if short.misfit <= fit.misfit + slack * len(fit.constants):
            return short
    return fit


def _with_round_thresholds(fit: PlainFit) -> PlainFit:
    for score, factor in fit.formula.factors:
        is_threshold = factor.rules.is_threshold and (score, factor) in fit.formula.factors
        for move in retested(fit, score, factor) if is_threshold else ():
            if length_of(move.formula.terms) <= length_of(fit.formula.terms):
                moved = PlainFit.of(move.formula, fit.rows).tuned()
                fit = moved if moved.cost < fit.cost + 2 * THRESHOLD_SLACK else fit
    return fit


def _without_idle_intercepts(fit: PlainFit) -> PlainFit:
    for term in [term for term in fit.formula.terms if not term.factors]:
        place, count = fit.formula.terms.index(term), len(fit.coefficients)
        if abs(fit.coefficients[place]) < _DUST and count == 1:
            return PlainFit(fit.layout, np.zeros(1))
        # A quantile's share of the rows rests on it.
        least = PLAIN.rounding_slack if fit.rows.loss.has_corner else _LEAST_INTERCEPT
        if count > 1 and fit.posterior.rises()[place] < least:
            fit = PlainFit.of(without_term(fit, place), fit.rows).tuned()
    return fit


def _with_short_coefficients(fit: PlainFit, posterior: Posterior, slack: float) -> PlainFit:
    terms = fit.layout.formula.terms
    # An intercept comes last, since it makes up for the others best.
    order = sorted(range(len(terms)), key=lambda place: not terms[place].factors)
    short = _shortened(fit, posterior, order, slack)[: len(terms)]
    return PlainFit(fit.layout, np.append(short, fit.constants[len(terms) :]), fit.priors)


def _shortened(fit: PlainFit, posterior: Posterior, places: Iterable[int], slack: float) -> Array:
    """The means, with those in these places fixed in turn. A coefficient keeps two digits."""
    fixed = {}
    for place in places:
        (low, high), is_knot = fit.layout.limits[:, place], place >= len(fit.coefficients)
        mean, unit = (
            min(max(posterior.means[place], low), high),
            1.0 if is_knot else fit.layout.unit,
        )
        # At a corner the linear view knows nothing of a knot, so its size limits the reach too.
        reach = math.sqrt(slack * min(posterior.variances[place], (mean / 4) ** 2))
        near = max(low, mean - reach), min(high, mean + reach)
        shorts = (x / unit for x in short_decimals(mean * unit, 2 - is_knot))
        offer = {next((x for x in shorts if near[0] <= x <= near[1]), mean): 1e300}
        chosen, posterior = choose(posterior, [{}] * place + [offer])
        fixed[place] = chosen.get(place, mean)
    return np.array([fixed.get(place, mean) for place, mean in enumerate(posterior.means)])


def on_all_rows(fit: PlainFit, data: TrainingData, deadline: float) -> PlainFit:
    """With the coefficients refitted, and rounded to the digits that so many rows support."""
    rows, ratio = fit.rows, data.whole.size / fit.rows.n_rows
    fit = PlainFit.of(fit.formula, rows)
    terms = [product_of([x.node() for x in term.factors]) for term in fit.formula.terms]
    linearised = linearised_sum([constant(0.0)] * rows.n_scores, terms, len(rows.rows.columns))
    schedule = ROUGH._replace(least_promise=ROUGH.least_promise / ratio, least_fall=0.0)
    best = tune(AllRowsFit.of(fit, data, linearised, rows.unit, deadline), schedule, _PASSES)
    if best.misfit == math.inf:
        return fit
    posterior = best.view.posterior(best.sample.constants)
    return _with_short_coefficients(fit, posterior, PLAIN.rounding_slack / ratio)


def written(fit: PlainFit) -> SumOfProducts:
    """With what varies most first. Rounding may have made two terms one."""
    fit = PlainFit.of(fit.formula, fit.rows)
    deviations = [moments(product, fit.rows.weights)[1] for product in fit.products]
    order = np.argsort(-np.abs(fit.coefficients) * deviations, kind="stable")
    return replace(fit.formula.with_terms(fit.formula.pairs[at] for at in order), link=fit.link)
