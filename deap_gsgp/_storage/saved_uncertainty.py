"""A formula's covariance and residual model, to and from their saved form."""

import math
from typing import Any

from msgspec.structs import astuple

from .._fit.covariance import Covariance
from .._fit.residual_model import NO_DRIFT, ResidualModel
from .._select.candidate import Candidate
from .._select.state import Uncertainty
from .nodes import NodeReader, NodeWriter
from .schema import SavedCovariance, SavedResiduals, SavedUncertainty, require


def write_uncertainty(known: Uncertainty, nodes: NodeWriter) -> SavedUncertainty:
    saved, (covariance, residuals) = SavedUncertainty(None, None), known
    if covariance is not None:
        deviation = covariance.deviation if covariance.deviation < math.inf else None
        saved.covariance = SavedCovariance(covariance.root_rows, deviation, covariance.confounded)
    if residuals is not None:
        pattern, drift = nodes.add([residuals.pattern, residuals.drift])
        saved.residuals = SavedResiduals(pattern, *residuals[1:6], drift, [*residuals.events])
    return saved


def _read_covariance(saved: SavedCovariance, member: Candidate) -> Covariance:
    require(member.formula and len(member.scores) == 1, "a covariance has no short formula")
    count = len(member.formula.values)  # type: ignore[union-attr]
    is_whole = {*map(len, saved.root)} <= {count} and all(at < count for at in saved.confounded)
    require(is_whole and len(saved.root) <= count, "a covariance has the wrong size")
    deviation = math.inf if saved.deviation is None else saved.deviation
    return Covariance(saved.root, deviation, saved.confounded, count)


def read_uncertainty(saved: SavedUncertainty, member: Candidate, nodes: NodeReader) -> Uncertainty:
    covariance = _read_covariance(saved.covariance, member) if saved.covariance else None
    if (residuals := saved.residuals) is None:
        return Uncertainty(covariance, None)
    (pattern,) = nodes.take([residuals.pattern], width := len(member.frame.columns) + 1)
    (drift,) = [NO_DRIFT] if residuals.drift is None else nodes.take([residuals.drift], width)
    require(residuals.knots == sorted(residuals.knots), "a residual model's knots are out of order")
    fields: Any = pattern, *astuple(residuals)[1:6], drift, residuals.events
    return Uncertainty(covariance, ResidualModel(*fields))
