"""How many independent observations some rows are, which sets what a term may cost."""

from typing import Any

import numpy as np
from scipy.special import entr
from scipy.stats import rankdata

from .._core.primitives import Array
from .._core.round_numbers import to_digits
from .._data.arrays import moments, row_keys
from .._data.losses import Loss
from .._data.rows import Rows
from .._settings import ROWS
from .linear_view import LinearView

_PILOT_COLUMNS, _PILOT_RIDGE = 30, 1.0
_SURVEY_WEIGHT = 10.0  # one respondent stands for at least so many
_ENOUGH = 50.0  # observations, to show the main effects
_FEW_REPEATS = 0.1  # a share of the rows that changes no conclusion, whatever they are


def merged(rows: Rows, shows_noise: bool = False) -> Rows:
    """Each distinct row once, by target, with all its weight and its independent `copies`.

    A copied or heavily weighted row gains influence but is no new evidence. Repeats are taken for
    real ones where they are few, or where they can be chance: the same inputs come with different
    targets, and the same targets with different inputs. So they are where every input has so few
    values that rows must coincide, unless the rows must show the level of the noise, of which
    equal ones say nothing.
    """
    keys = row_keys(rows.with_groups)
    _, firsts, kinds = np.unique(rows.target + 1j * keys, return_index=True, return_inverse=True)
    listings = np.bincount(kinds).astype(float)
    copies: Any = np.bincount(kinds, rows.copies)
    # A table of counts lists each row once, or once for each batch, and a survey does not.
    if np.ptp(listings) and listings.mean() > 1.5 and rows.copies.mean() > _SURVEY_WEIGHT:
        copies = listings
    distinct, columns = len(firsts), np.ascontiguousarray(rows.columns[:, firsts])
    target, weights = rows.target[firsts], np.bincount(kinds, rows.weights).astype(float)
    groups = None if rows.groups is None else rows.groups[firsts]
    if distinct > (1 - _FEW_REPEATS) * copies.sum():
        return Rows(columns, target, weights, copies, groups)
    if len(np.unique(keys)) > ROWS.real_repeats * distinct:
        are_levels = (len(np.unique(column)) <= ROWS.few_values for column in columns)
        must_coincide = not shows_noise and 2 * distinct <= copies.sum() and all(are_levels)
        copies = np.minimum(copies, 100.0) if must_coincide else np.ones(distinct)
    elif len(np.unique(target)) > (1 - _FEW_REPEATS) * distinct:
        copies = np.ones(distinct)
    return Rows(columns, target, weights, copies, groups)


def as_observations(rows: Rows, loss: Loss) -> Rows:
    """`merged`, with weights that sum to the count of observations."""
    rows = merged(rows._replace(weights=rows.weights / rows.weights.max()))
    rows = rows._replace(weights=rows.weights / rows.weights.mean())
    return rows._replace(weights=rows.weights * (_worth(rows, loss) / rows.size))


def effective_size(rows: Rows, loss: Loss) -> float:
    """The observations, or fewer where nearly all are of one class and so say little.

    A saving that must be some share of the table is that share of this.
    """
    if loss.has_dispersion:
        return rows.observations
    shares = np.bincount(rows.target, rows.weights) / rows.weights.sum()
    return rows.observations * min(float(entr(shares).sum()) / ROWS.ample_entropy, 1.0)


def _worth(rows: Rows, loss: Loss) -> float:
    """The count at which a useless term saves a deviance of 1 on average, as the prices assume.

    With even weights, under squared error or the log loss, it is the count of rows.
    """
    weights, shares = rows.weights, rows.weights / rows.copies
    if rows.target[0] == rows.target[-1]:
        return float(rows.copies.sum())
    target, is_even, least = rows.target, np.ptp(shares) < 1e-9 * shares[0], 2.0
    if loss.keeps_units:
        mean, deviation = moments(target, weights)
        target = (target - mean) / deviation
        # Weights may be precisions, which only the residuals can show.
        target = target if is_even else _pilot_residuals(rows.columns, target, weights)
        # The pilot's own misfit looks like noise on the most precise rows, and can leave none.
        if not is_even and _heavy_rows_are_quiet(shares, target):
            least = max(min(rows.size / 2, _ENOUGH), least)
    variance = curvature = total = pearson = 0.0
    for own, level in zip(loss.targets(target), loss.best_constants(target, weights), strict=True):
        if not loss.has_dispersion:  # each class against the rest
            (level,) = loss.best_constants(own, weights)
        scores = np.full(rows.size, level)
        slopes, curvatures = loss.derivatives(own, scores)
        variance += float((weights * shares * slopes**2).sum())
        curvature += float((weights * curvatures).sum())
        pearson += float((weights * slopes**2 / curvatures).sum()) if loss.takes_exposure else 0.0
        total += float((weights * loss.deviances(own, scores)).sum())
    count = (total if loss.has_dispersion else rows.size) * curvature / (variance or np.nan)
    if pearson:  # a long exposure is a precise one, and no survey's weight
        count = max(count, total / pearson * float(rows.copies.sum()))
    # Ties at a quantile would make it seem exact. Laplace's noise gives twice the rows.
    most = float(rows.copies.sum()) * (1 + loss.has_corner)
    count = np.fmin(count, most) if loss.keeps_units or not np.isfinite(count) else count
    return max(to_digits(count, 9), least)


def _heavy_rows_are_quiet(weights: Array, residuals: Array) -> bool:
    """By Spearman's test, at about the 5% level."""
    ranks = rankdata([weights, np.abs(residuals)], axis=1) - (len(weights) + 1) / 2
    chance = 1.65 / np.sqrt(len(weights))
    return bool(-ranks[0] @ ranks[1] > chance * np.linalg.norm(ranks, axis=1).prod())


def _pilot_residuals(columns: Array, target: Array, weights: Array) -> Array:
    """What a ridge regression leaves of each row, if it is fitted to the others."""
    design, roots = [np.ones(len(target))], np.sqrt(weights)
    for values in np.nan_to_num(columns[:_PILOT_COLUMNS]):
        mean, deviation = moments(values, weights)
        design.append(np.tanh((values - mean) / (deviation or 1.0) / 2))
    view = LinearView.of(
        np.array(design) * roots, target * roots, np.full(len(design), _PILOT_RIDGE)
    )
    return view.left_out((target * roots)[None])[0] / roots
