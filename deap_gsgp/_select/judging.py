"""Turn a search's formulas into candidates, measured and priced alike."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from .._core.expansion import expand
from .._core.graph import Node, constant
from .._core.primitives import INPUT
from .._data.losses import SquaredError
from .._data.rows import Rows
from .._data.training import Problem
from .._engine.evaluation import evaluate
from .._fit.noise import Noise, beside_known
from .._search.laws.finding import Law
from .._search.plain.plain_climb import Finished
from .._settings import Settings
from .criterion import Candidate, Origin, Yardstick, count_constants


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
        self._noiseless = settings.laws.noiseless * self.frame.scale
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
        if not (self.frame.loss.keeps_units and candidate.error < self._noiseless):
            return False
        worst = self._whole.total(partial(_worst_miss, candidate.scores), max)
        return worst < self._noiseless * self.settings.laws.worst_exact

    def candidate(self, origin: Origin, scores: Sequence[Node], constants: int) -> Candidate:
        error = self.error(scores)
        return self.yardstick.formula(origin, scores, error, constants, self._ease(scores, error))

    def laws(self, found: Sequence[Law], has_start: bool) -> list[Candidate]:
        """They come best first, and then any start. Unless exact, the later ones are curves.

        If the best leaves nothing but relative noise, every formula is judged under that too.
        """
        settings, laws = self.settings, []
        if found and found[0].noise and isinstance(self.frame.loss, SquaredError):
            self._noise = found[0].noise
        for place, law in enumerate(found):
            each = self.candidate("curve", [law.node], count := count_constants([law.node]))
            eased = each.error * self._ease(each.scores, each.error)
            is_near = eased < settings.laws.near * self.yardstick.level
            is_law = each.error < self._noiseless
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
            best = members[-1]
            members[-1] = self.yardstick.plain(best, self._ease(best.scores, best.error))
        return members

    def with_doubts(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """An inexact law that a plain formula comes close to is only a curve too.

        One that leaves only noise gives way only to a contender that names columns no more often.
        """
        settings, plain = self.settings, [each for each in candidates if each.origin == "plain"]

        def is_doubtful(law: Candidate) -> bool:
            contenders = (x for x in plain if x.cost < math.inf and _mentions(x) <= _mentions(law))
            least = min((x.error for x in (contenders if law.noise else plain)), default=math.inf)
            return law.error > max(settings.plain.law_lead * least, self._noiseless)

        return [
            replace(each, origin="curve") if each.origin == "law" and is_doubtful(each) else each
            for each in candidates
        ]

    def average(self, scores: Sequence[Node], best_record: Mapping[str, float]) -> Candidate:
        """It is priced by the last record of its best climb."""
        error = self.error(scores)
        # A record has the error on the table's rows, which may be fewer than ours.
        own = error if len(self.target) > self._table_size else best_record["error"]
        priced = own + best_record.get("price", 0.0)
        return self.yardstick.average(scores, error, priced, self._ease(scores, error))
