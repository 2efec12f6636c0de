"""Quick looks at a table: which inputs matter, and how little noise there may be."""

from itertools import combinations_with_replacement

import numpy as np
from scipy.spatial import KDTree
from scipy.special import chdtrc

from ..._core.primitives import Array
from ..._fit.linear_view import LinearView
from ..._fit.noise import nugget
from ..._settings import LAWS
from .law_fit import LawFit
from .law_rows import TINY, LawRows
from .trees import evaluate_all

_DECADES = 150  # from 1; beyond that, no coefficient could scale a product of two inputs
_OUTER_POWERS = np.array([0.0, 1.0, -1.0, 2.0, -2.0, 0.5, -0.5, 3.0, -3.0])


def standardized(rows: Array) -> Array:
    """Each row with mean 0 and deviation 1; a constant row becomes 0."""
    scaled = rows / np.maximum(np.abs(rows).max(axis=-1, keepdims=True), TINY)
    centred = scaled - scaled.mean(axis=-1, keepdims=True)
    return centred / np.maximum(centred.std(axis=-1, keepdims=True), 1e-12)


def screen_inputs(columns: Array, target: Array, most: int) -> list[int]:
    """The inputs that vary and have no NaNs, cut to `most` by forward selection."""
    # A flag for one row could only copy that row's target.
    varies = (columns != np.median(columns, axis=1, keepdims=True)).sum(axis=1) > 1
    usable = np.flatnonzero(varies & (np.abs(np.log10(np.abs(columns).max(axis=1))) < _DECADES))
    if len(usable) <= most:
        return usable.tolist()
    plain = standardized(columns[usable])
    sizes = np.abs(columns[usable])
    logs = standardized(np.log(sizes + 1e-3 * sizes.mean(axis=1, keepdims=True)))
    features = np.concatenate([plain, logs, standardized(plain**2)]).astype(np.float32)
    magnitude = np.log(np.abs(target) + 1e-3 * np.abs(target).mean())
    goals = standardized(np.array([target, magnitude]))
    picks = [_matching_pursuit(features, goal, most) % len(usable) for goal in goals]
    chosen = dict.fromkeys(np.transpose(picks).ravel().tolist())
    return sorted(usable[list(chosen)[:most]].tolist())


def _matching_pursuit(features: np.ndarray, goal: Array, most: int) -> np.ndarray:
    picked: list[int] = []
    residual = goal
    for _ in range(most):
        picked.append(int(np.abs(features @ residual.astype(np.float32)).argmax()))
        residual = LinearView.of(features[picked].astype(float), goal).remainder
    return np.array(picked)


def separable_powers(fit: LawFit, rows: LawRows) -> dict[int, float]:
    """The inputs that act on a fit only as one power in front of it, or with power 0 not at all."""
    powers = {}
    for column, values in enumerate(rows.columns):
        shuffled = rows.columns.copy()
        shuffled[column] = np.roll(values, 1)
        undone = (values / shuffled[column]) ** _OUTER_POWERS[:, None]
        changes = evaluate_all([fit.formula], shuffled) * undone - fit.outputs
        squares = np.fmin(((changes * fit.weights) ** 2).sum(axis=1), np.inf)
        if squares.min() < 0.5 * fit.squares:
            powers[column] = float(_OUTER_POWERS[squares.argmin()])
    return powers


def _scaled_inputs(rows: LawRows) -> Array:
    sizes = np.abs(rows.columns)
    spans_decades = (sizes.min(axis=1) > 0) & (np.median(sizes, axis=1) < 0.2 * sizes.max(axis=1))
    return standardized(np.where(spans_decades[:, None], rows.centred_logs, rows.columns))


def monomials(rows: LawRows, most: float) -> Array:
    """Those of the highest degree, up to 5, at which they are so few."""
    padded = np.concatenate([np.ones((1, rows.n_rows)), _scaled_inputs(rows)])
    for degree in (5, 4, 3, 2, 1):
        products = list(combinations_with_replacement(range(len(padded)), degree))
        if len(products) <= most:
            break
    return padded[np.array(products)].prod(axis=1)


def _polynomial(rows: LawRows, goal: Array) -> LinearView:
    rows.spend(300, 4)
    design = monomials(rows, min(rows.n_rows / 2, LAWS.monomials))
    return LinearView.of(design, goal, np.full(len(design), 1e-6 * rows.n_rows))


def smooth_error(rows: LawRows) -> float:
    """A bound on the noise: a polynomial's leave-one-out error, on the best of three scales."""
    y = rows.target / rows.unit
    logs = np.log(np.abs(y) + np.quantile(np.abs(y[y != 0]), 0.01))
    goals = standardized(np.array([y, y * np.abs(y), logs if np.ptp(logs) > 1 else y]))
    residuals = _polynomial(rows, goals[0]).left_out(goals)
    return float(np.sqrt(np.square(residuals).mean(axis=-1)).min())


def _neighbours(rows: LawRows) -> np.ndarray:
    """Two rows of places: the first rows, and the nearest other one to each."""
    points = _scaled_inputs(rows)[:, : LAWS.rows].T
    return KDTree(points).query(points, 2)[1].T


def noise_share(fit: LawFit, rows: LawRows) -> float:
    """The share of a fit's error that is noise, on these rows."""
    noise = rows.noises[min(fit.noise_model, len(rows.noises) - 1)]
    (outputs,) = evaluate_all([fit.formula], rows.columns)
    return nugget(rows.columns, (noise.warped(rows.target) - noise.warped(outputs)) * rows.roots)


def has_pattern(residuals: Array, rows: LawRows) -> bool:
    """Whether neighbours miss alike, or a polynomial explains more than it would of noise.

    Residuals far beyond the known noise are a pattern too.
    """
    if (
        rows.expected
        and chdtrc(rows.n_rows, rows.n_rows * (residuals @ residuals) / rows.expected) < 1e-3
    ):
        return True
    goal = standardized(np.tanh(standardized(residuals)))
    pairs = goal[_neighbours(rows)].prod(axis=0)
    if pairs.sum() > 4 * np.sqrt(len(pairs)):
        return True
    view = _polynomial(rows, goal)
    spare = rows.n_rows - len(view.gram)
    by_chance = 2.5 * np.sqrt(2 * len(view.gram) / max(spare, 1) / rows.n_rows)
    return bool(view.remainder @ view.remainder < (1 - max(0.1, by_chance)) * spare)


def is_patternless(fit: LawFit, rows: LawRows) -> bool:
    """A long formula that only just passes for exact may be no more than a close approximation."""
    is_sure = fit.exact and (fit.price < 2 * LAWS.plain or fit.squares < rows.floor / 1e4)
    return is_sure or not has_pattern(fit.residuals, rows)
