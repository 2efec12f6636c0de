"""What a file keeps of a fit: nothing of a column that its model does not read."""

from dataclasses import replace

import numpy as np

from .._climb.loop import Climb
from .._core.columns import Column, only
from .._core.folding import held_at
from .._core.graph import Node, constant
from .._core.primitives import CONST
from .._core.substitution import used_inputs
from .._model.sum_of_products import IDENTITY
from .state import FitState


def _read_by(state: FitState, member: int) -> set[int]:
    """Its intervals count, whose pattern reads the prediction after the columns."""
    residuals = state.uncertainties[member].residuals if state.uncertainties else None
    roots = [
        *state.front[member].scores,
        *([residuals.pattern, residuals.drift] if residuals else []),
    ]
    return set(used_inputs(roots)) - {len(state.frame.columns)}


def stored_places(state: FitState, goes_on: bool) -> set[int]:
    """Those of the columns that a file describes. A fit that `goes_on` keeps its climbs whole."""
    if state.saves == "all":
        return set(range(len(state.frame.columns)))
    if state.front and (state.saves == "model" or not goes_on):
        return _read_by(state, state.chosen)
    return state.climbed_columns.union(*(_read_by(state, at) for at in range(len(state.front))))


def _with_stored_front(state: FitState, stored: set[int]) -> FitState:
    places = [at for at in range(len(state.front)) if at == state.chosen or state.saves != "model"]
    kept = [at for at in places if _read_by(state, at) <= stored]
    return replace(
        state,
        front=[state.front[at] for at in kept],
        chosen=kept.index(state.chosen) if kept else 0,
        uncertainties=[state.uncertainties[at] for at in kept if state.uncertainties],
    )


def as_result(state: FitState) -> FitState:
    """With only the front that a finished model's file holds, even if it came from a checkpoint."""
    state = replace(state, saves="needed")
    return _with_stored_front(state, stored_places(state, goes_on=False))


def needs_no_others(state: FitState) -> bool:
    """Whether the model is the default search's best, so that other columns are of no use."""
    return state.ensemble is not None and state.chosen == 0 and state.saves == "needed"


def trimmed(state: FitState, goes_on: bool) -> FitState:
    """Stages that read another column hold it at a typical value, or if that would tell, go."""
    stored, frame = stored_places(state, goes_on), state.frame
    held = {at: _typical(x) for at, x in enumerate(frame.columns) if at not in stored}
    result, is_whole = _with_stored_front(state, stored), state.saves == "all" or not state.front
    is_whole = is_whole or (goes_on and state.saves != "model")
    tabled = None if is_whole else set[int]().union(*(each.tabled for each in result.front))
    columns = only(frame.columns, stored, tabled)
    if not (held or state.saves == "model") and columns == frame.columns:
        return state
    inputs = held_at(frame.inputs, held)
    # A held feature would give its column's median away, and no stage reads it any more.
    own = inputs[: len(frame.features)]
    features = tuple(constant(0.0) if node.ops[0] == CONST else node for node in own)
    result.frame = replace(frame, columns=columns, features=features)
    if state.saves == "model" and state.front:
        result.climbs, result.counted = [Climb() for _ in state.climbs], 1
        result.ensemble = state.ensemble and replace(state.ensemble, bounds=IDENTITY)
    elif not state.climbed_columns <= stored:
        stages = _held_stages(state, inputs) if needs_no_others(state) else [[]] * len(state.climbs)
        pairs = zip(state.climbs, stages, strict=True)
        result.climbs = [
            replace(climb, stages=own, populations={}, structure=None) for climb, own in pairs
        ]
        result.is_resumable = False
    if result.ensemble and (baseline := result.ensemble.baseline):
        kept = (
            x
            for x in baseline.total.pairs
            if all({*used_inputs([y.x])} <= stored for y in x[0].factors)
        )
        total = baseline.total.with_terms(() if state.saves == "model" else kept)
        result.ensemble = replace(result.ensemble, baseline=baseline._replace(total=total))
    return result


def _typical(column: Column) -> float:
    return float(np.argmax(column.shares)) if column.shares else column.fill or 0.0


def _held_stages(state: FitState, inputs: list[Node]) -> list[list[tuple[Node, ...]]]:
    numbers = {at: next(x.tokens())[1] for at, x in enumerate(inputs) if x.ops[0] == CONST}
    nodes = [node for climb in state.climbs for stage in climb.stages for node in stage]
    held = dict(zip(nodes, held_at(nodes, numbers), strict=True))
    return [[tuple(held[node] for node in stage) for stage in x.stages] for x in state.climbs]
