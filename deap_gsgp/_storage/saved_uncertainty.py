"""A formula's covariance and scatter, to and from their saved form."""

import math

from msgspec.structs import astuple

from .._core.expansion import expand
from .._core.primitives import CONST
from .._fit.covariance import Covariance
from .._fit.residual_model import Scatter
from .._select.criterion import Candidate
from .._select.state import Uncertainty
from .nodes import NodeReader, NodeWriter
from .schema import SavedCovariance, SavedScatter, SavedUncertainty, require

_LARGEST_FORMULA = 100_000


def write_uncertainty(known: Uncertainty, nodes: NodeWriter) -> SavedUncertainty:
    saved, (covariance, scatter) = SavedUncertainty(None, None), known
    if covariance is not None:
        places, root, deviation = covariance[:3]
        finite = deviation if deviation < math.inf else None
        saved.covariance = SavedCovariance(places, root, finite, *covariance[3:])
    if scatter is not None:
        saved.scatter = SavedScatter(nodes.add([scatter.pattern])[0], *scatter[1:])
    return saved


def _read_covariance(saved: SavedCovariance, member: Candidate) -> Covariance:
    (score, *others), count = member.scores, len(saved.places)
    require(not others and score.size <= _LARGEST_FORMULA, "a covariance has no short formula")
    numbers = {place for place, (op, _) in enumerate(expand(score)) if op == CONST}
    places = [place for own in saved.places for place in own]
    is_placed = len(numbers.intersection(places)) == len(places)
    require(is_placed, "a covariance names a number that its formula lacks")
    lengths = {count, *map(len, saved.root), *([] if saved.names is None else [len(saved.names)])}
    is_whole = len(lengths) == 1 and all(at < count for at in saved.confounded)
    require(is_whole and len(saved.root) <= count, "a covariance has the wrong size")
    deviation = math.inf if saved.deviation is None else saved.deviation
    return Covariance(saved.places, saved.root, deviation, saved.confounded, saved.names)


def read_uncertainty(saved: SavedUncertainty, member: Candidate, nodes: NodeReader) -> Uncertainty:
    covariance = _read_covariance(saved.covariance, member) if saved.covariance else None
    if (scatter := saved.scatter) is None:
        return Uncertainty(covariance, None)
    (pattern,) = nodes.take([scatter.pattern], len(member.frame.columns) + 1)
    require(scatter.knots == sorted(scatter.knots), "a scatter's knots are out of order")
    return Uncertainty(covariance, Scatter(pattern, *astuple(scatter)[1:]))
