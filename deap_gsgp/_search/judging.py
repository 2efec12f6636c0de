"""Turn a search's formulas into candidates, measured and priced alike."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise, takewhile

import numpy as np

from .._climb.loop import Climb
from .._core.expansion import expand
from .._core.graph import Node, constant
from .._core.primitives import INPUT
from .._data.losses import SquaredError
from .._data.rows import Rows
from .._deap.space import Space
from .._engine.evaluation import evaluate
from .averaging import bounded
from .features import Features
from .laws.finding import Law
from .noise_kinds import Noise, beside_known
from .plain.plain_climb import Finished
from .problem import Problem
from .selection import Candidate, Origin, Yardstick, count_constants
from .settings import Settings
from .state import FitState
from .term_fit import Fit, deflation_path
from .term_sampler import fit_of

# Climbed formulas, their count of constants, and whether they may run wild beyond the rows.
Forms = Iterator[tuple[Sequence[Node], int, bool]]


@np.errstate(all="ignore")
def _worst_miss(scores: Sequence[Node], rows: Rows, first: int) -> float:
    return float(np.fmin(np.abs(evaluate(scores, rows.columns) - rows.target).max(), math.inf))


def _mentions(candidate: Candidate) -> int:
    return sum(op == INPUT for score in candidate.scores for op, _ in expand(score))


class Judge:
    """Measures formulas on the training rows, or on a sample of very many.

    The climbs get `given` constants, those of a user's start, for nothing, so their rivals do too.
    """

    def __init__(self, problem: Problem, observations: float, given: int, settings: Settings):
        self.frame, self.settings, self._whole = problem.frame, settings, problem.whole
        self.columns, self.target, weights, _ = problem.pool
        self.weights = weights / weights.max()
        self.levels = list(map(constant, problem.loss.best_constants(self.target, self.weights)))
        self._table_size, self._n_jobs = problem.rows.size, problem.n_jobs
        self._scatter, self._noise = problem.scatter, Noise(1.0)
        level, free = self.error(self.levels), len(self.levels) + given
        self.yardstick = Yardstick(self.frame, observations, level, free, settings)

    @np.errstate(all="ignore")
    def error(self, scores: Sequence[Node]) -> float:
        """Infinite where a formula is undefined."""
        values = evaluate(self.frame.all_scores(scores), self.columns, self._n_jobs)
        return float(np.fmin(self.frame.loss.measure(self.target, values, self.weights), math.inf))

    @np.errstate(all="ignore")
    def _ease(self, scores: Sequence[Node], error: float) -> float:
        """The factor on an error where the noise is known, or a law shows it to be relative."""
        if not 0 < error < math.inf or (self._noise.is_constant and not self._scatter):
            return 1.0
        if self._scatter:
            ratio = min(error / self._scatter, 1e100)
            return float(np.exp(beside_known(ratio**2, self.yardstick.observations) / 2) / ratio)
        (values,) = evaluate(scores, self.columns, self._n_jobs)
        return float(np.fmin(self._noise.error(self.target, values, self.weights) / error, 1.0))

    def is_exact(self, candidate: Candidate) -> bool:
        """Whether it leaves nothing but rounding, on every row."""
        most = self.settings.laws.noiseless * self.frame.scale
        if not (self.frame.loss.keeps_units and candidate.error < most):
            return False
        worst = self._whole.total(partial(_worst_miss, candidate.scores), max)
        return worst < most * self.settings.laws.worst_exact

    def candidate(self, origin: Origin, scores: Sequence[Node], constants: int) -> Candidate:
        error = self.error(scores)
        return self.yardstick.formula(origin, scores, error, constants, self._ease(scores, error))

    def laws(self, found: Sequence[Law], has_start: bool) -> list[Candidate]:
        """They come best first, and then any start. Unless exact, the later ones are curves.

        If the best leaves nothing but relative noise, every formula is judged under that too.
        """
        settings, laws = self.settings, []
        if found and found[0].noise and type(self.frame.loss) is SquaredError:
            self._noise = found[0].noise
        for place, law in enumerate(found):
            each = self.candidate("curve", [law.node], count := count_constants([law.node]))
            eased = each.error * self._ease(each.scores, each.error)
            is_near = eased < settings.laws.near * self.yardstick.level
            is_law = each.error < settings.laws.noiseless * self.frame.scale
            is_law |= place == 0 and is_near and count <= settings.plain.law_constants
            is_law |= law.noise is not None and count <= settings.short
            origin: Origin = "law" if is_law else "curve"
            origin = "start" if has_start and place == len(found) - 1 else origin
            laws.append(replace(each, origin=origin, noise=law.noise))
        if laws and laws[0].noise:  # their own search, which also prices forms, has ranked them
            least = min(each.cost for each in laws)
            laws[0] = replace(laws[0], cost=least - settings.rounding)
        return laws

    def plain(self, front: Sequence[Finished], competes: bool) -> list[Candidate]:
        """Their climb has priced them, so only the last, which is the best, has a cost here."""
        members = [
            Candidate("plain", self.frame, scores, error, count)
            for scores, count in front
            if (error := self.error(scores)) < math.inf
        ]
        if competes and members:
            members[-1] = self.yardstick.plain(
                last := members[-1], self._ease(last.scores, last.error)
            )
        return members

    def with_doubts(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """An inexact law that a plain formula comes close to is only a curve too.

        One that leaves only noise gives way only to a contender that names columns no more often.
        """
        settings, plain = self.settings, [each for each in candidates if each.origin == "plain"]

        def is_doubtful(law: Candidate) -> bool:
            contenders = (x for x in plain if x.cost < math.inf and _mentions(x) <= _mentions(law))
            least = min((x.error for x in (contenders if law.noise else plain)), default=math.inf)
            exact = settings.laws.noiseless * self.frame.scale
            return law.error > max(settings.plain.law_lead * least, exact)

        return [
            replace(each, origin="curve") if each.origin == "law" and is_doubtful(each) else each
            for each in candidates
        ]

    def candidates(
        self,
        state: FitState,
        smooth: Callable[[int], tuple[Sequence[Space], Features]],
        is_late: Callable[[], bool],
    ) -> Iterator[Candidate]:
        """The constant, ever shorter forms of the best climb in each role, and the average."""
        assert state.ensemble is not None
        yield self.candidate("constant", self.levels, len(self.levels))
        ranked = [
            state.places[at] for at in np.argsort(state.priced_errors(state.gen), kind="stable")
        ]
        best = {state.ensemble.roles[at]: at for at in reversed(ranked) if state.climbs[at].gen}
        # Patches make poor short formulas, and serve only where there are no other climbs.
        roles = best.keys() & {"terms", "polynomial"} or best.keys() & {"patches"}
        for place in (at for role, at in best.items() if role in roles):
            climb = state.climbs[place]
            if len(self.levels) > 1 or "patches" in roles:
                forms = self._stages(climb)
            else:
                (space,), features = smooth(place)
                forms = self._deflations(fit_of(climb.stages[climb.gen][0], space, features))
            for formulas, count, is_risky in takewhile(lambda _: not is_late(), forms):
                bounds = state.bounds if is_risky or count > self.settings.short else None
                scores = bounded(self.frame.raw_scores(formulas), bounds)
                yield self.candidate("climb", scores, count)

        scores, record = state.average_scores, state.climbs[ranked[0]].records[-1]
        error = self.error(scores)
        # A record has the error on the table's rows, which may be fewer than ours.
        own = error if len(self.target) > self._table_size else record["error"]
        priced = own + record.get("price", 0.0)
        yield self.yardstick.average(scores, error, priced, self._ease(scores, error))

    def _deflations(self, whole: Fit) -> Forms:
        for fit in deflation_path(whole):
            has_product = max(map(len, fit.terms.products)) > 1
            is_risky = has_product and fit.priced_error > self.settings.clear
            yield [fit.terms.node(fit.goal.features, fit.goal.unit)], len(fit.constants), is_risky

    def _stages(self, climb: Climb) -> Forms:
        stages = list(dict.fromkeys(climb.stages[: climb.gen + 1]))
        most = self.settings.front_stages
        places = np.unique(np.geomspace(1, len(stages), most).round().astype(int))
        chosen = [stages[place - 1] for place in places]
        # The classes move in turn, and the states between are the shortest formulas.
        for before, after in pairwise(stages[:3]):
            chosen += [after[:moved] + before[moved:] for moved in range(1, min(len(after), most))]
        return ((formulas, count_constants(formulas), False) for formulas in chosen)
