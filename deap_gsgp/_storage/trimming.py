"""What a file keeps of a fit: nothing of a column that its model does not read."""

from dataclasses import replace

import numpy as np

from .._climb.loop import Climb
from .._core.columns import Column, only
from .._core.folding import held_at
from .._core.graph import used_inputs
from .._core.primitives import CONST
from .._search.state import FitState


def _read_by_member(state: FitState, place: int) -> set[int]:
    """Its intervals count, whose pattern reads the prediction after the columns."""
    scatter = state.uncertainties[place].scatter if state.uncertainties else None
    roots = [*state.front[place].scores, *([scatter.pattern] if scatter else [])]
    return set(used_inputs(roots)) - {len(state.frame.columns)}


def stored_places(state: FitState, goes_on: bool) -> set[int]:
    """Those of the columns that a file describes. A fit that `goes_on` keeps its climbs whole."""
    members = range(len(state.front))
    if state.saves == "all":
        return set(range(len(state.frame.columns)))
    if not state.front or (goes_on and state.saves != "model"):
        return state.climbed_columns.union(*(_read_by_member(state, at) for at in members))
    return _read_by_member(state, state.chosen)


def with_stored_front(state: FitState, goes_on: bool) -> FitState:
    stored, places = stored_places(state, goes_on), range(len(state.front))
    kept = [at for at in places if _read_by_member(state, at) <= stored]
    kept = [at for at in kept if at == state.chosen or state.saves != "model"]
    return replace(
        state,
        front=[state.front[at] for at in kept],
        chosen=kept.index(state.chosen) if kept else 0,
        uncertainties=[state.uncertainties[at] for at in kept if state.uncertainties],
    )


def _typical(column: Column) -> float:
    return float(np.argmax(column.shares)) if column.shares else column.fill or 0.0


def trimmed(state: FitState, goes_on: bool) -> FitState:
    """In the climbs, a column that is left out stands at its median or its commonest label."""
    stored, frame = stored_places(state, goes_on), state.frame
    held = {at: _typical(x) for at, x in enumerate(frame.columns) if at not in stored}
    inputs = held_at(frame.inputs, held)
    columns, features = only(frame.columns, stored), tuple(inputs[: len(frame.features)])
    result = with_stored_front(state, goes_on)
    result.frame = replace(frame, columns=columns, features=features)
    if state.saves == "model" and state.front:
        result.climbs, result.counted = [Climb() for _ in state.climbs], 1
        result.ensemble = state.ensemble and replace(state.ensemble, bounds=None)
    elif not state.climbed_columns <= stored:
        numbers = {at: next(x.tokens())[1] for at, x in enumerate(inputs) if x.ops[0] == CONST}
        result.climbs = [_held(climb, numbers) for climb in state.climbs]
        result.is_resumable = False
    return result


def _held(climb: Climb, numbers: dict[int, float]) -> Climb:
    nodes = iter(held_at([node for stage in climb.stages for node in stage], numbers))
    stages = [tuple(next(nodes) for _ in stage) for stage in climb.stages]
    return replace(climb, stages=stages, populations={})
