"""Fitted estimators to and from their saved form."""

import math
from typing import Any

import numpy as np

import deap_gsgp

from .._core.columns import SEVERAL_ZONES, Column, only, zone_named
from .._data.frame import Frame
from .._data.losses import LOG_LOSS, REGRESSION_LOSSES
from .._engine.threads import check_n_jobs
from .._model.model import Structure
from .._model.sum_of_products import IDENTITY, Link, SumOfProducts
from .._select.candidate import Candidate
from .._select.ensemble import Ensemble
from .._select.state import FitState
from .._select.trimming import stored_places, trimmed
from .._sklearn.base import Climber
from .._sklearn.semantic import Semantic
from .._sklearn.tasks import Classifier
from .arguments import public_class, read_setting, write_setting
from .nodes import NodeReader, NodeWriter
from .saved_background import read_background, write_background
from .saved_climbs import read_climb, write_climb
from .saved_structures import (
    read_baseline,
    read_formula,
    read_sum,
    write_baseline,
    write_formula,
    write_sum,
)
from .saved_uncertainty import read_uncertainty, write_uncertainty
from .schema import Labels, SavedCandidate, SavedEnsemble, SavedEstimator, SavedSum, require

# By NumPy's letter for the kind of dtype.
_LABEL_TYPES: dict[str, Any] = {"U": "text", "O": "object", "b": "bool", "f": "float", "M": "date"}
_LABEL_TYPES |= dict.fromkeys("iu", "integer")
_LABEL_READERS = {
    "text": (str, str),
    "object": (str, object),
    "bool": (bool, bool),
    "integer": (int, np.int64),
    "float": (float, float),
    "date": (str, "datetime64"),
}
_MAX_LABEL_CHARACTERS = 2**26  # NumPy pads every label to the longest


def _write_labels(classes: Any) -> Labels:
    kind = _LABEL_TYPES.get(classes.dtype.kind)
    values = classes.astype(str).tolist() if kind == "date" else classes.tolist()
    if kind is None or not all(isinstance(value, _LABEL_READERS[kind][0]) for value in values):
        raise TypeError(f"A model file cannot hold class labels such as {values[0]!r}; use text.")
    return Labels(kind, [str(value) if isinstance(value, str) else value for value in values])


def _read_labels(saved: Labels) -> Any:
    kind, dtype = _LABEL_READERS[saved.type]
    values = [float(x) if kind is float and type(x) is int else x for x in saved.values]
    require(all(type(value) is kind for value in values), "the classes are of mixed types")
    require(len(set(values)) == len(values), "a class is repeated")
    longest = max(len(str(value)) for value in values)
    require(longest * len(values) <= _MAX_LABEL_CHARACTERS, "the class labels are too long")
    if kind is int and any(int(value) >= 2**63 for value in values):
        dtype = np.uint64
    return np.array(values, dtype)  # type: ignore[call-overload]


def _write_ensemble(state: FitState, nodes: NodeWriter) -> SavedEnsemble | None:
    if (ensemble := state.ensemble) is None:
        return None
    shares = [state.shares(gen) for gen in range(state.gen + 1)] if state.members else []
    bounds: Any = None if ensemble.bounds == IDENTITY else ensemble.bounds[:2]
    return SavedEnsemble(
        ensemble.roles, ensemble.functions, bounds, shares, write_baseline(ensemble.baseline, nodes)
    )


def _write_candidate(member: Candidate, nodes: NodeWriter) -> SavedCandidate:
    saved: Any = member.structure
    if saved is not None:
        saved = (
            write_sum(saved, nodes) if isinstance(saved, SumOfProducts) else write_formula(saved)
        )
    scores = nodes.add(member.scores)
    cost = member.cost if member.cost < math.inf else None
    return SavedCandidate(scores, member.error, saved, member.is_plain, member.is_average, cost)


def _read_candidate(saved: SavedCandidate, nodes: NodeReader, state: FitState) -> Candidate:
    frame, n_columns = state.frame, len(state.frame.columns)
    require(saved.scores is not None or saved.is_average, "a formula is absent")
    scores = state.average_scores if saved.scores is None else nodes.take(saved.scores, n_columns)
    require(len(scores) == len(frame.offsets), "a formula lacks an output")
    structure: Structure | None = None
    if isinstance(saved.structure, SavedSum):
        structure = read_sum(saved.structure, nodes, n_columns, len(scores))
        require(structure.scores == scores, "a formula's terms are not those of its nodes")
    elif saved.structure:
        structure = read_formula(saved.structure, scores, n_columns)
        require(structure.names is None or frame.classes is None, "classes have no template")
    kinds, cost = (saved.is_plain, saved.is_average), math.inf if saved.cost is None else saved.cost
    return Candidate(frame, scores, saved.error, structure, *kinds, cost=cost)


def stored_columns(estimator: Climber) -> tuple[Column, ...]:
    """As its file would describe them."""
    state = estimator._fitted
    return only(state.frame.columns, stored_places(state, estimator.warm_start))


def write_estimator(estimator: Climber, nodes: NodeWriter) -> SavedEstimator:
    state = trimmed(estimator._fitted, estimator.warm_start)
    frame = state.frame
    # A user's subclass is saved as the class of ours that it extends.
    ours = next(c for c in type(estimator).__mro__ if c.__module__.startswith(deap_gsgp.__name__))
    return SavedEstimator(
        name=ours.__name__,
        settings={name: write_setting(getattr(estimator, name)) for name in ours().get_params()},
        columns=list(frame.columns),
        named_columns=hasattr(estimator, "feature_names_in_"),
        classes=None if frame.classes is None else _write_labels(frame.classes),
        features=nodes.add(frame.features),
        loss=frame.loss.name,
        loss_level=frame.loss.level if frame.loss.setting else None,
        offsets=list(frame.offsets),
        scale=frame.scale,
        seed=state.seed,
        fingerprint=state.fingerprint,
        climbs=[write_climb(climb, nodes) for climb in state.climbs],
        counted=state.counted,
        ensemble=_write_ensemble(state, nodes),
        front=[_write_candidate(member, nodes) for member in state.front],
        chosen=state.chosen,
        stop_reason=state.stop_reason,
        metadata=getattr(estimator, "metadata_", None),
        uncertainties=[write_uncertainty(each, nodes) for each in state.uncertainties] or None,
        is_resumable=state.is_resumable,
        background=write_background(state, nodes),
    )


def _read_frame(saved: SavedEstimator, nodes: NodeReader, classifies: bool) -> Frame:
    columns = tuple(saved.columns)
    require(len({column.name for column in columns}) == len(columns), "a column is repeated")
    for column in columns:
        has_levels = 0 < len(set(column.levels)) == len(column.levels)
        require(has_levels == (column.kind == "category"), "a column's levels are wrong")
        require(len(column.shares) in (0, len(column.levels)), "a column's shares are wrong")
        if column.zone not in (None, SEVERAL_ZONES):
            zone_named(str(column.zone))
    require(classifies == (saved.classes is not None), "the classes do not fit the estimator")
    classes = None if saved.classes is None else _read_labels(saved.classes)
    n_formulas = 1 if classes is None or len(classes) == 2 else len(classes)
    require(len(saved.offsets) == n_formulas, "there is not one offset for each formula")
    losses = {LOG_LOSS.name: LOG_LOSS} if classifies else REGRESSION_LOSSES
    require(saved.loss in losses, f"this release has no loss {saved.loss[:60]!r} for the estimator")
    features = nodes.take(saved.features, len(columns))
    loss = losses[saved.loss].at(saved.loss_level)
    return Frame(columns, features, loss, tuple(saved.offsets), saved.scale, classes)


def _read_state(saved: SavedEstimator, nodes: NodeReader, frame: Frame) -> FitState:
    n_formulas = len(frame.offsets)
    climbs = [read_climb(climb, nodes, len(frame.inputs), n_formulas) for climb in saved.climbs]
    for climb, own in zip(climbs, saved.climbs, strict=True):
        if own.structure:
            climb.structure = read_sum(own.structure, nodes, len(frame.columns), n_formulas)
    is_staged = all(len(climb.stages) == len(climb.records) for climb in climbs)
    is_finished = saved.front and all(member.scores is not None for member in saved.front)
    require(is_staged or (is_finished and not saved.is_resumable), "a climb lacks its stages")
    require(1 <= saved.counted <= len(climbs), "the count of climbs is out of range")
    require(saved.chosen < max(len(saved.front), 1), "the chosen formula is out of range")
    state = FitState(frame, saved.seed, saved.fingerprint, climbs, saved.counted)
    state.chosen, state.stop_reason = saved.chosen, saved.stop_reason
    state.saves, state.is_resumable = "all", saved.is_resumable
    require(saved.ensemble or len(climbs) == 1, "it has several climbs but no ensemble")
    state.ensemble = _read_ensemble(saved.ensemble, nodes, state) if saved.ensemble else None
    state.front = [_read_candidate(member, nodes, state) for member in saved.front]
    if saved.uncertainties is not None:
        require(len(saved.uncertainties) == len(state.front), "a formula lacks its uncertainty")
        pairs = zip(saved.uncertainties, state.front, strict=True)
        state.uncertainties = [read_uncertainty(own, member, nodes) for own, member in pairs]
    if saved.background:
        state.background = read_background(saved.background, state, nodes)
    if state.members:  # or the model would be put together anew for each prediction
        state.front = state.candidates
    return state


def _read_ensemble(saved: SavedEnsemble, nodes: NodeReader, state: FitState) -> Ensemble:
    require(len(saved.roles) == len(state.climbs), "the ensemble lacks a role for each climb")
    counts = [len(shares) for shares in saved.shares if any(shares)]
    is_whole = counts == [len(state.members)] * len(saved.shares) and len(counts) > state.gen
    require(is_whole or not state.members, "the ensemble lacks a share for each climb")
    for record in (record for climb in state.climbs for record in climb.records):
        is_priced = type(record.get("price", 0)) in (float, int) and record["error"] < math.inf
        require(is_priced, "a generation lacks its error or price")
    bounds, frame = Link(*saved.bounds or ()), state.frame
    baseline = read_baseline(saved.baseline, nodes, len(frame.columns), len(frame.offsets))
    return Ensemble(saved.roles, saved.functions, bounds, None, saved.shares, baseline)


def read_estimator(saved: SavedEstimator, nodes: NodeReader) -> Climber:
    settings = {name: read_setting(value) for name, value in saved.settings.items()}
    estimator = public_class(saved.name, Climber)(**settings)
    check_n_jobs(estimator.n_jobs)  # predict reads it; fit checks the others
    is_default = isinstance(estimator, Semantic)
    require(is_default or not saved.ensemble, "the ensemble does not fit the estimator")
    frame = _read_frame(saved, nodes, isinstance(estimator, Classifier))
    estimator._hold(_read_state(saved, nodes, frame), saved.named_columns)
    if saved.metadata is not None:
        estimator.metadata_ = saved.metadata
    return estimator
