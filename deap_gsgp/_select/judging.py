"""Turn the searches' formulas into candidates, measured and priced alike."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from .._core.expansion import expand
from .._core.graph import Node, used_inputs
from .._core.primitives import INPUT
from .._data.losses import SquaredError
from .._data.rows import Rows
from .._data.training import TrainingData
from .._engine.evaluation import evaluate
from .._fit.noise import Noise, beside_known
from .._model.formula import Formula
from .._model.model import Structure
from .._model.sum_of_products import SumOfProducts
from .._settings import CRITERION, LAWS
from .candidate import Candidate, count_constants
from .criterion import InformationCriterion

# A law, and the kind of noise that it leaves, if it leaves nothing else.
Law = tuple[Formula, Noise | None]
_WORST_ROW = 100.0  # times `noiseless`, for any one row of an exact law


@np.errstate(all="ignore")
def _worst_residual(scores: Sequence[Node], rows: Rows, first: int) -> float:
    return float(np.fmin(np.abs(evaluate(scores, rows.columns) - rows.target).max(), math.inf))


def _mentions(candidate: Candidate) -> int:
    return sum(op == INPUT for score in candidate.scores for op, _ in expand(score))


class Judge:
    """Measures formulas on the training rows, or on a sample of very many.

    The climbs get the constants of a user's `start` for nothing, so their rivals do too.
    """

    def __init__(self, data: TrainingData, observations: float, start: Formula | None) -> None:
        self.data, self.frame, self._noise = data, data.frame, Noise(1.0)
        self.rows = rows = data.pool._replace(weights=data.pool.weights / data.pool.weights.max())
        self._noiseless = LAWS.noiseless * self.frame.scale
        self.level = Formula.of_constants(data.loss.best_constants(rows.target, rows.weights))
        free = len(self.level.values) + (count_constants(start.scores) if start else 0)
        error = self.error(self.level.scores)
        self.criterion = InformationCriterion(self.frame, observations, error, free)

    @np.errstate(all="ignore")
    def error(self, scores: Sequence[Node]) -> float:
        """Infinite where a formula is undefined."""
        columns, target, weights, _ = self.rows
        values = evaluate(self.frame.all_scores(scores), columns, self.data.n_jobs)
        return float(np.fmin(self.frame.loss.measure(target, values, weights), math.inf))

    @np.errstate(all="ignore")
    def _eased(self, candidate: Candidate) -> float:
        """Its error where the noise is known, or a law shows it to be relative."""
        error, known = candidate.error, self.data.known_noise
        if not 0 < error < math.inf or (self._noise.is_constant and not known):
            return error
        if known:
            ratio = min(error / known, 1e100)
            return known * float(np.exp(beside_known(ratio**2, self.criterion.observations) / 2))
        (values,) = evaluate(candidate.scores, self.rows.columns, self.data.n_jobs)
        return float(np.fmin(self._noise.error(self.rows.target, values, self.rows.weights), error))

    def is_exact(self, candidate: Candidate) -> bool:
        """Whether it leaves nothing but rounding, on every row."""
        if not (self.frame.loss.keeps_units and candidate.error < self._noiseless):
            return False
        worst = self.data.whole.total(partial(_worst_residual, candidate.scores), max)
        return worst < self._noiseless * _WORST_ROW

    def measured(self, structure: Structure, like: Candidate | None = None) -> Candidate:
        """With no cost, or else in the place of that candidate."""
        scores = structure.scores
        like = like or Candidate(self.frame, scores, math.inf)
        return replace(like, scores=scores, error=self.error(scores), structure=structure)

    def priced(self, structure: Structure, constants: int, form: float = 0.0) -> Candidate:
        found = self.measured(structure)
        n_inputs = len(used_inputs(found.scores))
        cost = self.criterion.of_formula(self._eased(found), constants, n_inputs, form)
        return replace(found, constants=constants, cost=cost)

    def laws(self, found: Sequence[Law], start: Law | None) -> list[Candidate]:
        """They come best first. Unless exact, the later ones are only curves, and so not plain.

        If the best leaves nothing but relative noise, every formula is judged under that too.
        """
        laws, listed = [], [*found, *filter(None, [start])]
        if listed and listed[0][1] and isinstance(self.frame.loss, SquaredError):
            self._noise = listed[0][1]
        for place, (formula, noise) in enumerate(listed):
            law = self.priced(formula, count := count_constants(formula.scores), CRITERION.form)
            is_near = self._eased(law) < LAWS.near * self.criterion.level
            is_plain = law.error < self._noiseless or place == len(found)
            is_plain |= place == 0 and is_near and count <= CRITERION.law_constants
            is_plain |= noise is not None and count <= CRITERION.short
            laws.append(replace(law, is_plain=is_plain, noise=noise))
        if laws and laws[0].noise:  # their own search, which also prices forms, has ranked them
            laws[0] = replace(laws[0], cost=min(each.cost for each in laws) - CRITERION.rounding)
        return laws

    def plain(self, front: Sequence[SumOfProducts], competes: bool) -> list[Candidate]:
        """Their climb has priced them, so only the last, which is the best, has a cost here."""
        members = [
            replace(found, is_plain=True, constants=len(each.terms) + len(each.tuned))
            for each in front
            if (found := self.measured(each)).error < math.inf
        ]
        if competes and members:
            cost = self.criterion.of_plain(self._eased(best := members[-1]), best.constants)
            members[-1] = replace(best, cost=cost)
        return members

    def beside_plain(self, law: Candidate, plain: Sequence[Candidate]) -> Candidate:
        """An inexact law that a plain formula comes close to is only a curve too.

        One that leaves only noise gives way only to a contender that names columns no more often.
        """
        contenders = (x for x in plain if x.cost < math.inf and _mentions(x) <= _mentions(law))
        least = min((x.error for x in (contenders if law.noise else plain)), default=math.inf)
        is_doubtful = law.error > max(CRITERION.law_lead * least, self._noiseless)
        return replace(law, is_plain=False) if is_doubtful else law

    def average(self, structure: SumOfProducts, best_record: Mapping[str, float]) -> Candidate:
        """It is priced by the last record of its best climb."""
        found, constants = self.measured(structure), count_constants(structure.scores)
        # A record has the error on the table's rows, which may be fewer than ours.
        own = found.error if self.rows.size > self.data.rows.size else best_record["error"]
        eased = self._eased(found)
        ease = eased / found.error if 0 < found.error < math.inf else 1.0
        best_climb = (own + best_record.get("price", 0.0)) * ease
        cost = self.criterion.of_average(eased, constants, best_climb)
        return replace(found, is_average=True, constants=constants, cost=cost)
