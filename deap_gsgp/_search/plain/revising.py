"""Neighbours of a plain formula that change what it has: its terms, labels and thresholds."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from ..._core.primitives import Array
from ..._model.factors import Factor, Subject
from ..._model.sum_of_products import SumOfProducts, Term
from ..._settings import PLAIN
from .growing import Move
from .plain_fit import PlainFit

THRESHOLD_SLACK = 1.0  # the deviance of one standard error


def _with_terms(
    fit: PlainFit, terms: Sequence[Term], coefficients: Array, gone: int
) -> SumOfProducts:
    pairs = list(zip(terms, coefficients * fit.layout.unit, strict=True))
    return fit.formula.with_terms(pairs[:gone] + pairs[gone + 1 :])


def without_term(fit: PlainFit, place: int) -> SumOfProducts:
    """The other coefficients make up for it."""
    return _with_terms(fit, fit.formula.terms, fit.posterior.given(place, 0.0).means, place)


def removals(fit: PlainFit, of_intercepts: bool) -> Iterator[Move]:
    """Each term dropped, unless it is the last."""
    savings = fit.objective.saving(-fit.posterior.rises()) + 2 * PLAIN.wariness
    for place, saving in enumerate(savings.tolist() if len(savings) > 1 else ()):
        if of_intercepts or fit.formula.terms[place].factors:
            yield Move(saving, without_term(fit, place))


def mergers(fit: PlainFit) -> Iterator[Move]:
    """Two terms that differ only in a column's labels, made to share one coefficient."""
    formula, (means, covariance) = fit.formula, fit.posterior
    alike: dict[tuple[Term, Subject], list[tuple[int, Factor]]] = {}
    for place, term in enumerate(formula.terms):
        for factor in (factor for factor in term.factors if factor.kind == "among"):
            alike.setdefault((term.over(factor), factor.subject), []).append((place, factor))
    for (rest, _), members in alike.items():
        for (first, one), (second, other) in combinations(members, 2):
            if set(one.constants).isdisjoint(other.constants):
                covariances, difference = (
                    covariance[first] - covariance[second],
                    means[first] - means[second],
                )
                variance = max(covariances[first] - covariances[second], 1e-300)
                labels = sorted(one.constants + other.constants)
                terms = list(formula.terms)
                terms[first] = rest.times(one.at(*labels))
                merged = _with_terms(
                    fit, terms, means - covariances * difference / variance, second
                )
                saving = fit.objective.saving(-(difference**2) / variance) + 2 * PLAIN.wariness
                yield Move(float(saving), merged)


def _gains_by_value(fit: PlainFit, score: int, factor: Factor) -> list[Any]:
    """What it gains to add the rows at each of a test's values to it, and to take them out.

    For a threshold, adding them puts them above it.
    """
    summary, rows = fit.rows.summaries[factor.subject], fit.rows
    change = np.zeros_like(fit.outputs)
    sign = factor.rules.direction or factor.rules.sign
    np.atleast_2d(change)[score] = sign * fit.parent(score, factor)
    # The loss itself, since a whole step is far beyond its quadratic model.
    now, *moved = (fit.objective.deviances(fit.outputs + each) for each in (0, change, -change))
    gains = (np.nan_to_num(now - each) * rows.weights / fit.quadratic.dispersion for each in moved)
    return [np.bincount(summary.cells, x[: rows.n_rows])[: len(summary.values)] for x in gains]


def retests(fit: PlainFit) -> Iterator[Move]:
    """Each threshold at its best place, and each test of labels with one more and one fewer."""
    for score, factor in fit.formula.factors:
        yield from retested(fit, score, factor)


def retested(fit: PlainFit, score: int, factor: Factor) -> Iterator[Move]:
    revise = (
        _thresholds if factor.rules.is_threshold else _labels if factor.rules.has_labels else None
    )
    for gain, constants in revise(fit, score, factor) if revise else ():
        formula = fit.formula.replaced({(score, factor): factor.at(*constants)})
        yield Move(float(fit.objective.saving(gain)), formula)


def _labels(fit: PlainFit, score: int, factor: Factor) -> Iterator[tuple[float, list[float]]]:
    summary = fit.rows.summaries[factor.subject]
    joining, leaving = _gains_by_value(fit, score, factor)
    others = [label for label in summary.labels if label not in factor.constants]
    for labels, gains in ((others, joining), (factor.constants, leaving)):
        if len(labels) > 1:
            own = gains[summary.values.searchsorted(labels)]
            yield own.max(), sorted({*factor.constants} ^ {labels[own.argmax()]})


def _thresholds(fit: PlainFit, score: int, factor: Factor) -> Iterator[tuple[float, list[float]]]:
    """The roundest one that is as good as the best, within the noise."""
    summary, (old,) = fit.rows.summaries[factor.subject], factor.constants
    side = factor.rules.direction or 1
    falling, rising = _gains_by_value(fit, score, factor)
    below = summary.count_below(old, side)
    # The gain of a cut after each value: those between it and the old one change sides.
    gains = np.concatenate(
        [falling[below - 1 : 0 : -1].cumsum()[::-1], [0.0], rising[below:-1].cumsum()]
    )
    gains[~summary.can_cut] = -np.inf
    best = int(gains.argmax())
    is_worse = np.append(gains < gains[best] - THRESHOLD_SLACK, True)
    first = best - int(np.append(is_worse[:best][::-1], True).argmax())
    last = best + int(is_worse[best:].argmax()) - 1
    new = summary.threshold(first, last, side)
    if new != old:
        yield gains[summary.count_below(new, side) - 1], [new]
