"""The candidates that the default search's climbs leave: their shorter forms and their average."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise, takewhile

import numpy as np

from ..._climb.loop import Climb
from ..._core.graph import Node
from ..._select.criterion import Candidate, count_constants
from ..._select.ensemble import bounded
from ..._select.judging import Judge
from ..._select.state import FitState
from ..members import Crew
from .sampler import fit_of
from .term_fit import Fit, deflation_path

# Climbed formulas, their count of constants, and whether they may run wild beyond the rows.
Forms = Iterator[tuple[Sequence[Node], int, bool]]


def climbed_candidates(
    state: FitState, crew: Crew, judge: Judge, is_late: Callable[[], bool]
) -> Iterator[Candidate]:
    """The constant, ever shorter forms of the best climb in each role, and the average."""
    settings, errors = crew.settings, state.priced_errors(state.gen)
    yield judge.candidate("constant", judge.levels, len(judge.levels))
    ranked = [state.places[at] for at in np.argsort(errors, kind="stable")]
    best = {crew.roles[at]: at for at in reversed(ranked) if state.climbs[at].gen}
    # Patches make poor short formulas, and serve only where there are no other climbs.
    roles = best.keys() & {"terms", "polynomial"} or best.keys() & {"patches"}
    for place in (at for role, at in best.items() if role in roles):
        climb = state.climbs[place]
        if len(judge.levels) > 1 or "patches" in roles:
            forms = _stages(climb, settings.front_stages)
        else:
            (space,), features = crew.smooth(place)
            forms = _deflations(fit_of(climb.stages[climb.gen][0], space, features))
        for formulas, count, is_risky in takewhile(lambda _: not is_late(), forms):
            bounds = state.bounds if is_risky or count > settings.short else None
            yield judge.candidate("climb", bounded(judge.frame.raw_scores(formulas), bounds), count)
    yield judge.average(state.average_scores, state.climbs[ranked[0]].records[-1])


def _deflations(whole: Fit) -> Forms:
    for fit in deflation_path(whole):
        has_product = max(map(len, fit.terms.products)) > 1
        is_risky = has_product and fit.priced_error > fit.goal.settings.clear
        yield [fit.terms.node(fit.goal.features, fit.goal.unit)], len(fit.constants), is_risky


def _stages(climb: Climb, most: int) -> Forms:
    stages = list(dict.fromkeys(climb.stages[: climb.gen + 1]))
    places = np.unique(np.geomspace(1, len(stages), most).round().astype(int))
    chosen = [stages[place - 1] for place in places]
    # The classes move in turn, and the states between are the shortest formulas.
    for before, after in pairwise(stages[:3]):
        chosen += [after[:moved] + before[moved:] for moved in range(1, min(len(after), most))]
    return ((formulas, count_constants(formulas), False) for formulas in chosen)
