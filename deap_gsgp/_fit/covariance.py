"""How well the data fix the numbers of one formula, if its form is taken as given."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._core.graph import Node
from .._core.primitives import Array
from .._core.substitution import used_inputs
from .._data.arrays import some_rows
from .._data.losses import Loss
from .._data.rows import Rows
from .._engine.algebra import cross, mix, times
from .._model.formula import Formula
from .._settings import ROWS
from .linear_view import LinearView
from .noise import SMOOTH_SHARE, nugget
from .parametric import Parametric
from .related import clustered_variance, clusters_of

# A direction of which the others leave less than this share is theirs, but for rounding.
_SLACK, _IDLE = 1e-12, 1e-12
# Constants are confounded if they can trade this freely, each far beyond its own size.
_INFLATION, _ERRORS = 1e3, 10.0
# The χ² that shows uneven noise, beside what the count of tests adds.
_UNEVEN = 3.5
_CONVENTION = 1.5


class Covariance(NamedTuple):
    """That of a formula's constants is `deviation`² · rootᵀ · root.

    A constant that only repeats others is held. The deviation is infinite if no row is left over
    to show the noise.
    """

    root_rows: list[list[float]]
    deviation: float
    confounded: list[int]
    size: int

    @property
    def root(self) -> Array:
        return np.array(self.root_rows, float).reshape(len(self.root_rows), self.size)

    @np.errstate(invalid="ignore")
    def standard_errors(self, is_named: bool) -> Array:
        """NaN for a constant that is held. If the user named it, that one's is infinite."""
        errors = np.hypot.reduce(np.abs(self.root), axis=0, initial=0.0)
        errors = np.where(errors > 0, errors * self.deviation, np.nan)
        errors[self.confounded if is_named else []] = np.inf
        return errors

    def outputs(self, formula: Formula, columns: Array) -> Array:
        """The score on each row, and then how far each independent error of 1 would move it."""
        found = slopes_of(formula, formula.trees[0], columns)
        return np.vstack([found[:1], mix(self.root, found[1:])])


def slopes_of(formula: Formula, tree: Node, columns: Array) -> Array:
    """The outputs of one of its trees, and then their slopes by each constant."""
    return Parametric(tree, range(len(formula.values))).at(np.array(formula.values), columns)


def root_of(directions: Array) -> tuple[Array, Any]:
    """A matrix that makes the directions orthonormal, and which of them only repeat earlier ones.

    The row of such a one is a change to the constants that does next to nothing.
    """
    sizes = np.abs(directions).max(axis=1, initial=0.0)
    scales, blank = 1 / np.where(sizes > 1e-300, sizes, 1.0), np.zeros(directions.shape[1])
    units, floors = directions * scales[:, None], np.full(len(sizes), _IDLE / 100)
    first = LinearView.of(units, blank, floors, slack=_SLACK)
    root = first.whitened(np.diag(scales))
    if (first.volumes() > math.log(1e-4 * len(blank) / (_IDLE / 100))).all():
        return root, np.zeros(len(sizes), bool)
    # A Gram matrix loses half the digits, which a second one, of better directions, recovers.
    second = LinearView.of(first.whitened(units), blank, floors)
    return second.whitened(root), second.volumes() < math.log(100)


def own_root(directions: Array) -> tuple[Array, Any]:
    """As `root_of`, but with the repeats held: they have no row, and a column of zeros."""
    root, is_idle = root_of(directions)
    if is_idle.any():
        root = np.zeros(((~is_idle).sum(), len(is_idle)))
        root[:, ~is_idle] = root_of(directions[~is_idle])[0]
    return root, is_idle


def _is_uneven(sizes: Array, probes: Array, copies: Array) -> bool:
    """Whether the residuals' sizes follow any of the probes, as in Glejser's test."""
    some = some_rows(len(sizes), ROWS.smooth)
    table, shares = (
        np.vstack([sizes, probes]).take(some, axis=1),
        copies[some] / copies[some].sum(),
    )
    for limit in (2.5, np.inf):  # a few far rows must not decide it
        table -= times(table, shares)[:, None]
        table /= np.maximum(np.sqrt(times(table * table, shares)), 1e-9)[:, None]
        table[1:] = table[1:].clip(-limit, limit)
    squares = len(shares) * times(table[1:], table[0] * shares) ** 2
    return bool((squares > _UNEVEN + 2 * math.log(len(table))).any())


def _robust_root(
    root: Array,
    directions: Array,
    residuals: Array,
    rows: Rows,
    probes: Array,
    loss: Loss,
    outer: Array,
) -> Array | None:
    """That of MacKinnon and White's HC3, unless the residuals are as the classical errors assume.

    The residuals are Pearson's, each of one observation, and in units of their deviation. `outer`
    is the root, or what takes its place outside the sandwich.
    """
    whitened, each = mix(root, directions), rows.weights / rows.copies
    leverages = (whitened * whitened).sum(axis=0) / rows.copies
    # A row that a constant rests on alone shows nothing of its noise.
    is_seen, free = leverages < 0.99, np.maximum(1 - leverages, 0.01)
    sizes = np.where(is_seen, np.abs(residuals) / np.sqrt(free), 1.0)
    if loss.has_dispersion:
        influences = np.abs(mix(_scaled(root.T).copy(), whitened)) / np.sqrt(rows.copies)
        probes = np.vstack([probes, each / each.max(), leverages, _scaled(influences)])
        is_uneven = _is_uneven(sizes if loss.keeps_units else sizes**2, probes, rows.copies)
    else:
        is_uneven = np.ptp(each) > 1e-9 * each.max()
    if not is_uneven:
        return None
    scores = whitened * np.where(is_seen, sizes / np.sqrt(free), 1.0)
    return _root_of_sandwich(cross(scores, scores), outer)


def _root_of_sandwich(meat: Array, outer: Array, least: float = 0.0) -> Array:
    variances, axes = np.linalg.eigh(meat)
    return mix((axes * np.sqrt(variances.clip(least))).T.copy(), outer)


def _by_local_density(root: Array, directions: Array, rows: Rows, found: Array) -> Array:
    """Powell's sandwich, for a quantile under uneven noise: only near rows hold the fit."""
    whitened, sizes = mix(root, directions), np.abs(rows.target - found[0])
    near, far = np.quantile(sizes, [min(1.5 * len(sizes) ** -0.25, 0.6), 0.95]) + 1e-300
    probes = np.vstack([_scaled(found), _scaled(np.abs(mix(_scaled(root.T).copy(), whitened)))])
    if not _is_uneven(np.minimum(sizes / far, 1.0), probes, rows.copies):
        return root
    densities = 1 / (1 + np.square(np.minimum(sizes / near, 1e9) ** 2))
    bread = cross(whitened * (densities / np.average(densities, weights=rows.weights)), whitened)
    return mix(np.linalg.pinv(bread).astype(float), root)


def _scaled(table: Array) -> Array:
    return table / np.maximum(np.abs(table).max(axis=1, keepdims=True), 1e-300)


def _is_far_too_small(root: Array, robust: Array, directions: Array) -> bool:
    """Whether some robust error is over half as large again as the classical one, beyond chance."""
    influences = _scaled(mix(_scaled(root.T).copy(), mix(root, directions))) ** 2
    chance = np.sqrt(2 * (influences**2).sum(axis=1)) / influences.sum(axis=1)
    classical, sandwich = (np.hypot.reduce(each, axis=0) for each in (root, robust))
    return bool(((sandwich / classical) ** 2 > _CONVENTION**2 + 3 * chance).any())


@np.errstate(all="ignore")
def covariance_of(
    formula: Formula,
    rows: Rows,
    loss: Loss,
    sigma_unit: float | None,
    clusters: Sequence[Node] = (),
    share: float = 1.0,
) -> Covariance | None:
    """Each row stands for its `copies`. None if the formula is undefined on one.

    Rows with the same key among the `clusters` are related. These are that `share` of all the rows.
    """
    found, count = slopes_of(formula, formula.trees[0], rows.columns), float(rows.copies.sum())
    unit = rows.weights.sum() / count
    slopes, curvatures = loss.expected_derivatives(rows.target, found[0])
    directions = found[1:] * np.sqrt(rows.weights / unit * curvatures)
    if not np.isfinite(directions).all():
        return None
    (root, is_idle), norms = root_of(directions), np.hypot.reduce(directions, axis=1)
    shares = np.abs(root[is_idle]) * np.where(norms > 0, norms, 1.0)
    is_confounded = is_idle | (shares > 1e-3 * shares.max(1, keepdims=True, initial=0.0)).any(0)
    root = own_root(directions)[0] if is_idle.any() else root
    residuals = np.nan_to_num(slopes * np.sqrt(rows.weights / unit / curvatures))
    deviation, freedom = 1.0, round(count - len(root), 6)
    if sigma_unit is not None:
        deviation = sigma_unit / math.sqrt(unit)
    elif loss.has_dispersion:  # Pearson's estimate
        size = float(np.hypot.reduce(residuals))
        deviation = size / math.sqrt(freedom) if freedom > 0 else math.inf
    errors, values = np.hypot.reduce(root, axis=0), np.array(formula.values)
    is_loose = (errors * norms > _INFLATION) & (deviation * errors > _ERRORS * np.abs(values))
    is_confounded |= is_loose & (freedom > 0)
    if clusters and len(root) and 0 < deviation < math.inf:
        whitened, own = mix(root, directions), residuals / deviation
        first, *others = (
            clustered_variance(whitened, own, clusters_of(x, rows), share) for x in clusters
        )
        # Each counts the rows' own noise, which must count once (Cameron, Gelbach and Miller 2011).
        alone = cross(whitened * own, whitened * own) * share
        root = _root_of_sandwich(
            first + sum(x - alone for x in others), root, 1e-4 if share == 1 else 0.1
        )
    elif sigma_unit is None and len(root) and 0 < deviation < math.inf:
        own = residuals / np.sqrt(rows.copies) / deviation
        # At a corner the slopes have one size, whatever the noise.
        local = _by_local_density(root, directions, rows, found) if loss.has_corner else root
        robust = _robust_root(root, directions, own, rows, _scaled(found), loss, local)
        if robust is not None and np.isfinite(robust).all():
            # A template that is not linear keeps the errors that `curve_fit` gives and NIST
            # certifies, unless noise, and not the form's misfit, makes them far too small.
            is_even = np.ptp(rows.weights / rows.copies) < 1e-9 * unit
            is_conventional = is_even and formula.names is not None and not formula.is_linear
            if not is_conventional or (
                _is_far_too_small(root, robust, directions)
                and nugget(rows.columns[used_inputs(formula.scores)], own) > SMOOTH_SHARE
            ):
                local = robust
        root = local
    return Covariance(root.tolist(), deviation, np.flatnonzero(is_confounded).tolist(), len(values))
