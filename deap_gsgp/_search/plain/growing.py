"""Neighbours of a plain formula with a new factor: in a new term, or in the place of old ones."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..._core.primitives import Array
from ..._data.constraints import Constraints
from ..._engine.algebra import cross, mix, times
from ..._fit.linear_view import LinearView, Posterior
from ..._model.limits import coefficient_limits
from ..._model.sum_of_products import SumOfProducts
from ..._settings import PLAIN
from .length import length_of
from .library import FactorLibrary
from .plain_fit import Basis, PlainFit
from .shortlist import Entry, shortlist

_LONGEST_STEP = 4.0


class Move(NamedTuple):
    """A formula to tune, and the deviance that it is likely to save."""

    saving: float
    formula: SumOfProducts


def new_factors(
    fit: PlainFit, library: FactorLibrary, room: int, count: int, rng: np.random.Generator
) -> Iterator[Move]:
    """The most promising few of `count` moves that add at most `room` to the length."""
    terms, whole = fit.formula.terms, length_of(fit.formula.terms)
    spared = np.array([whole - length_of(terms[:k] + terms[k + 1 :]) for k in range(len(terms))])
    scores = rng.permutation(fit.rows.n_scores)[: PLAIN.scanned_scores].tolist()
    count = max(count // min(len(scores), 2), 2)
    for basis in map(fit.basis, scores if library.factors else ()):
        if entries := shortlist(fit, library, basis, room + spared.max(), count, rng):
            yield from _best_moves(fit, basis, entries, spared, room)


def _best_moves(
    fit: PlainFit, basis: Basis, entries: list[Entry], spared: Array, room: int
) -> Iterator[Move]:
    """Judge each entry on the rows: as an addition, and in the place of each old term."""
    rows, terms = fit.rows, fit.formula.terms
    products = np.array([entry.outputs for entry in entries])
    precisions, is_supported = fit.examine(products)
    if rows.design_effects:
        own = np.array([(entry.length, entry.clutter) for entry in entries]).T
        design_prices = rows.design_prices(products, *own)
    changes = np.multiply(products, basis.scales, out=products)
    known, alongs = cross(changes, basis.known), times(changes, basis.remainder)
    squares = np.square(changes, out=changes)
    energies = times(squares, basis.shares)
    novelties = np.maximum(energies - (known**2).sum(axis=1), 1e-11 * energies) + precisions
    if not fit.objective.loss.has_dispersion:  # a few surprising rows promise more than they give
        novelties *= np.maximum(times(squares, basis.remainder**2 / rows.counts) / energies, 1.0)
    # How far each old coefficient must give way to a unit of each entry.
    yields = mix(known, fit.linear.whitened(np.eye(len(terms))))
    posterior = fit.posterior
    means, variances = posterior.means, posterior.variances
    along = np.column_stack([alongs, alongs[:, None] + yields * (means / variances)])
    novelty = np.column_stack([novelties, novelties[:, None] + yields**2 / variances])
    gains = along**2 / novelty - np.append(0.0, posterior.rises())
    is_bracket = np.array([bool(entry.parent.replaces) for entry in entries])
    for place in np.flatnonzero(is_bracket).tolist():
        gone = list(entries[place].parent.replaces)
        together = LinearView(posterior.covariance.take(gone, 0).take(gone, 1), means[gone])
        freed = float(together.step @ yields[place, gone])
        rise, extra = together.gain, (together.whitened(yields[place, gone, None]) ** 2).sum()
        along[place, 0] += freed
        novelty[place, 0] += extra
        gains[place, 0] = along[place, 0] ** 2 / novelty[place, 0] - rise
    savings = fit.objective.saving(gains)
    savings[:, 0] -= 2 * PLAIN.wariness * ~is_bracket
    if rows.design_effects:
        savings -= design_prices[:, None] - np.append(0.0, fit.design_prices)
        savings[is_bracket, 0] += design_prices[is_bracket]
    added = np.array([entry.length for entry in entries])[:, None] - np.append(0, spared)
    clutter = np.array([x.clutter for x in entries])[:, None] - [0, *map(rows.clutter, terms)]
    worths = rows.merits(savings, added, clutter)
    worths[~((added <= room) & is_supported[:, None] & np.isfinite(worths))] = -np.inf
    worths[:, [1 + at for at, term in enumerate(terms) if not term.factors]] = -np.inf
    worths[is_bracket, 1:] = -np.inf
    if rows.constraints:
        worths[~_is_feasible(entries, along, rows.constraints)] = -np.inf
    is_linked = rows.loss.is_linked or fit.formula.link.is_exponential
    # A swap rests on two guesses and often fails, so it must not crowd out the additions.
    swap = divmod(int(worths[:, 1:].argmax()), len(terms))
    ranked = np.argsort(-worths[:, 0], kind="stable")
    # The view underrates a straight line between classes that lie apart, so one gets a try.
    additions = dict.fromkeys([*ranked[:2], *ranked[added[ranked, 0] <= 2][:1]])
    for place, way in [(swap[0], swap[1] + 1), *((place, 0) for place in additions)]:
        if worths[place, way] > 0:
            entry, coefficient = entries[place], along[place, way] / novelty[place, way]
            is_new = not (way or entry.parent.replaces)
            # An exponential comes down from too large a step only slowly.
            reach = _LONGEST_STEP / np.ptp(entry.outputs[: rows.n_rows]) if is_linked else np.inf
            coefficient = np.clip(coefficient, -reach, reach) if is_new else coefficient
            shifted = Posterior(means - coefficient * yields[place], posterior.covariance)
            gone = [way - 1] if way else list(entry.parent.replaces)
            yield Move(float(savings[place, way]), _applied(fit, entry, coefficient, shifted, gone))


def _is_feasible(entries: list[Entry], signs: Array, constraints: Constraints) -> Any:
    """Whether each entry may take coefficients of the signs in its row."""
    allowed = np.ones(signs.shape, bool)
    for row, ((stems, sizes, _), factor, *_) in enumerate(entries):
        for stem, size in zip(stems, sizes, strict=True):
            low, high = coefficient_limits(
                (stem.times(factor) if factor else stem).factors, constraints
            )
            allowed[row] &= (low <= size * signs[row]) & (size * signs[row] <= high)
    return allowed


def _applied(
    fit: PlainFit, entry: Entry, coefficient: float, old: Posterior, gone: list[int]
) -> SumOfProducts:
    formula, (stems, sizes, _), factor = fit.formula, entry.parent, entry.factor
    for place in gone:
        old = old.given(place, 0.0)
    pairs = [(term, old.means[at]) for at, term in enumerate(formula.terms) if at not in gone]
    pairs += [
        (x.times(factor) if factor else x, coefficient * size)
        for x, size in zip(stems, sizes, strict=True)
    ]
    return formula.with_terms((term, size * fit.layout.unit) for term, size in pairs)
