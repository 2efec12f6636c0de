"""How well the data fix the numbers of one formula, if its form is taken as given."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._core import primitives as p
from .._core.expansion import expand
from .._core.graph import Node, Token
from .._core.primitives import Array
from .._data.losses import Loss
from .._data.rows import Rows
from .._engine.algebra import mix
from .linear_view import LinearView
from .parametric import Parametric, freed

# A direction of which the others leave less than this share is theirs, but for rounding.
_SLACK, _IDLE = 1e-12, 1e-12
# Constants are confounded if they can trade this freely, each far beyond its own size.
_INFLATION, _ERRORS = 1e3, 10.0


class Covariance(NamedTuple):
    """Number k stands at `places[k]` in the written-out score; a template `names` them.

    Their covariance is `deviation`² · rootᵀ · root, with those held that only repeat others. The
    deviation is infinite if no row is left over to show the noise.
    """

    places: list[list[int]]
    root_rows: list[list[float]]
    deviation: float
    confounded: list[int]
    names: list[str] | None = None

    @property
    def root(self) -> Array:
        return np.array(self.root_rows, float).reshape(len(self.root_rows), len(self.places))

    def values(self, score: Node) -> Array:
        tokens = list(expand(score))
        return np.array([tokens[own[0]][1] for own in self.places])

    def outputs(self, score: Node, columns: Array) -> Array:
        """The score on each row, and then how far each independent error of 1 would move it."""
        found = slopes_at(list(expand(score)), self.places, columns)
        return np.vstack([found[:1], mix(self.root, found[1:])])


def slopes_at(tokens: Sequence[Token], places: Sequence[Sequence[int]], columns: Array) -> Array:
    """A formula's outputs, and then its slopes by the numbers in those places."""
    formula = Parametric(freed(tokens, places, len(columns)), len(columns), range(len(places)))
    return formula.at(np.array([tokens[own[0]][1] for own in places]), columns)


def is_fitted(number: float, is_exponent: bool) -> bool:
    """0 and ±1 belong to the form, and so does a power such as 2, 3/2 or 1/3."""
    is_simple = is_exponent and any(number * parts % 1 == 0 for parts in (3, 4))
    return abs(number) not in (0, 1) and not is_simple


def fitted_numbers(tokens: Sequence[Token], is_bounded: bool = False) -> list[int]:
    """Their places. No slope tells of a number in a test, a gap's stand-in, or an outer bound."""
    places, roles = [], ["outer" if is_bounded else "inner"]
    for place, (op, item) in enumerate(tokens):
        role = roles.pop()
        if op == p.CONST and role in ("inner", "exponent") and is_fitted(item, role == "exponent"):
            places.append(place)
        elif role == "test" or op in (p.EQUAL, p.GREATER, p.FILL):
            roles += ["test"] * p.ARITIES[op]
        elif role == "outer" and op in (p.MIN, p.MAX):
            roles += [role, role]
        else:
            roles += ["exponent", "inner"] if op == p.POWER else ["inner"] * p.ARITIES[op]
    return [0] if len(tokens) == 1 and tokens[0][0] == p.CONST else places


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


@np.errstate(all="ignore")
def covariance_of(
    tokens: Sequence[Token],
    places: list[list[int]],
    rows: Rows,
    count: int,
    loss: Loss,
    sigma_unit: float | None,
) -> Covariance | None:
    """The rows may be a sample of `count`. None if the formula is undefined on one."""
    found = slopes_at(tokens, places, rows.columns)
    unit = rows.weights.sum() / count
    slopes, curvatures = loss.expected_derivatives(rows.target, found[0])
    directions = found[1:] * np.sqrt(rows.weights / unit * curvatures)
    if not np.isfinite(directions).all():
        return None
    (root, is_idle), norms = root_of(directions), np.hypot.reduce(directions, axis=1)
    shares = np.abs(root[is_idle]) * np.where(norms > 0, norms, 1.0)
    is_confounded = is_idle | (shares > 1e-3 * shares.max(1, keepdims=True, initial=0.0)).any(0)
    root = own_root(directions)[0] if is_idle.any() else root
    deviation, freedom = 1.0, count - len(root)
    if sigma_unit is not None:
        deviation = sigma_unit / math.sqrt(unit)
    elif loss.has_dispersion:  # Pearson's estimate
        misses = np.nan_to_num(slopes * np.sqrt(rows.weights / unit / curvatures))
        deviation = float(np.hypot.reduce(misses)) / math.sqrt(freedom) if freedom > 0 else math.inf
    errors, values = np.hypot.reduce(root, axis=0), np.array([tokens[x[0]][1] for x in places])
    is_loose = (errors * norms > _INFLATION) & (deviation * errors > _ERRORS * np.abs(values))
    is_confounded |= is_loose & (freedom > 0)
    return Covariance(places, root.tolist(), deviation, np.flatnonzero(is_confounded).tolist())
