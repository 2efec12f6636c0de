"""Rebuild a plain formula: drop some of it, grow it past the limit, and deflate it again."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..._core.primitives import Array
from ..._model.factors import Subject
from ..._model.sum_of_products import SumOfProducts, Term
from ..._settings import PLAIN
from .growing import Move, new_factors
from .length import length_of
from .library import FactorLibrary
from .plain_fit import PlainFit
from .revising import mergers, removals, retests, without_term

_LEAST_SAVING, _MOST_CONSTANTS = 0.1, 128


class Visited(NamedTuple):
    cost: float
    length: int
    formula: SumOfProducts


def _with_idle(formula: SumOfProducts, terms: Iterable[Term]) -> SumOfProducts:
    """With these terms too, each at a coefficient of 0."""
    return formula.with_terms([*formula.pairs, *((term, 0.0) for term in terms)])


class LocalSearch:
    """Moves from formula to formula, and keeps in `seen` the cheapest one of each length.

    Each move is the best of `count` that are judged on the rows.
    """

    def __init__(
        self, library: FactorLibrary, count: int, seed: int, is_late: Callable[[], bool]
    ) -> None:
        self.library, self.rows = library, library.rows
        self._count, self._rng, self._is_late = count, np.random.default_rng(seed), is_late
        self.seen: dict[int, Visited] = {}

    def note(self, met: Visited) -> None:
        if met.cost < (self.seen[met.length].cost if met.length in self.seen else math.inf):
            self.seen[met.length] = met

    def best(self, limit: int) -> Visited | None:
        within = [met for met in self.seen.values() if met.length <= limit]
        return min(within, key=lambda met: met.cost, default=None)

    def tuned(self, formula: SumOfProducts) -> PlainFit:
        fit = PlainFit.of(formula, self.rows).tuned()
        self.note(Visited(fit.cost, fit.length, fit.formula))
        return fit

    def draft(self, level: SumOfProducts, blocks: Iterable[list[Term]], limit: int) -> None:
        """From the constant and some blocks of terms, whose last needs the others to be seen."""
        fit = self.tuned(self._with_intercepts(level))
        for block in blocks:
            fit = self._pruned(self.tuned(_with_idle(fit.formula, block)), block[-1])
        self._complete(fit, limit, set())

    def _pruned(self, fit: PlainFit, kept: Term) -> PlainFit:
        while fit.misfit < math.inf:
            moves = [x for x in removals(fit, of_intercepts=False) if kept in x.formula.terms]
            smaller = self.tuned(max(moves, key=lambda x: x.saving).formula) if moves else fit
            if not smaller.cost < fit.cost:
                break
            fit = smaller
        return fit

    def rebuild(self, formula: SumOfProducts, limit: int) -> None:
        rng = self._rng
        fit, shunned = PlainFit.of(self._with_intercepts(formula), self.rows), set[Subject]()
        for _ in range(rng.integers(1, PLAIN.most_dropped + 1)):
            varying = [place for place, term in enumerate(fit.formula.terms) if term.factors]
            if varying and len(fit.coefficients) > 1 and fit.misfit < math.inf:
                factors = fit.formula.terms[place := int(rng.choice(varying))].factors
                shunned.add(factors[rng.integers(len(factors))].subject)
                fit = PlainFit.of(without_term(fit, place), self.rows).tuned()
        self._complete(self.tuned(fit.formula), limit, shunned)

    def _complete(self, fit: PlainFit, limit: int, shunned: set[Subject]) -> None:
        """The first moves shun those columns, or what was dropped would only come back."""
        # Many classes' intercepts may fill the limit by themselves.
        reach = max(limit, self.rows.n_scores + limit // 2)
        reach += int(self._rng.integers(*PLAIN.overshoots))
        for _ in range(self._rng.integers(PLAIN.detours + 1) if shunned else 0):
            fit = self.improved(fit, reach, shunned) or fit
        fit = self._grown(fit, reach, enough=reach - 1)
        if fit.length > limit:
            self._grown(self.deflated(fit, limit), limit, enough=math.inf)

    def relinked(self, limit: int, cost: float) -> Iterable[Visited]:
        """All that was seen, once a best formula below that cost is tried under the other links."""
        if (best := self.best(limit)) and best.cost < cost - 1:
            for link in (link for link in self.rows.links if link != best.formula.link):
                self.tuned(_with_idle(self.rows.level(link), best.formula.terms))
        return self.seen.values()

    def _with_intercepts(self, formula: SumOfProducts) -> SumOfProducts:
        """New terms are judged with every score free to shift, whatever that adds to the length."""
        absent = [Term(k) for k in range(self.rows.n_scores) if Term(k) not in formula.terms]
        return _with_idle(formula, absent[self.rows.n_scores > 1 :])

    def improved(
        self, fit: PlainFit, limit: int, shunned: Iterable[Subject] = ()
    ) -> PlainFit | None:
        """The first of the most promising neighbours within the limit that is indeed cheaper."""
        if fit.misfit == math.inf or self._is_late():
            return None
        library = self.library.without(shunned)
        moves = list(new_factors(fit, library, limit - fit.length, self._count, self._rng))
        moves += [*retests(fit), *mergers(fit), *removals(fit, of_intercepts=False)]
        savings, added, clutter = _changes(fit, moves)
        worths = np.where(
            fit.length + added <= limit, self.rows.merits(savings, added, clutter), 0.0
        )
        hopeful = [moves[at].formula for at in np.argsort(-worths, kind="stable") if worths[at] > 0]
        # If the first fails, an addition is the safest bet.
        hopeful[1:] = sorted(
            hopeful[1:], key=lambda formula: len(formula.terms) <= len(fit.coefficients)
        )
        rows = self.rows
        # Among classes a large promise is only rough, so more moves compete.
        is_rough = savings.max(initial=0.0) > PLAIN.rough_share * rows.size
        is_rough &= not rows.loss.has_dispersion
        tried = map(self.tuned, hopeful[: PLAIN.tried_moves * (1 + is_rough)])
        enough = fit.cost - _LEAST_SAVING
        better = (moved for moved in tried if moved.length <= limit and moved.cost < enough)
        return min(better, key=lambda x: x.cost, default=None) if is_rough else next(better, None)

    def _grown(self, fit: PlainFit, limit: int, enough: float) -> PlainFit:
        while fit.length < enough and len(fit.constants) < _MOST_CONSTANTS:
            if (better := self.improved(fit, limit)) is None:
                break
            fit = better
        return fit

    def deflated(self, fit: PlainFit, limit: int) -> PlainFit:
        """Give up what is missed least for its length, until the formula is within the limit."""
        while fit.length > limit and fit.misfit < math.inf:
            moves = [*removals(fit, of_intercepts=True), *mergers(fit), *retests(fit)]
            savings, added, clutter = _changes(fit, moves)
            if not (added < 0).any():
                break
            spared = (-added).clip(1, fit.length - limit + 1)
            losses = np.fmin((self.rows.clutter_price * clutter - savings) / spared, 1e300)
            fit = self.tuned(moves[np.where(added < 0, losses, np.inf).argmin()].formula)
        return fit


def _changes(fit: PlainFit, moves: Sequence[Move]) -> Array:
    """What the moves save, and what they add to the length and to the clutter."""
    length, clutter = length_of(fit.formula.terms), fit.rows.clutter_of(fit.formula)
    table = [
        (x, length_of(new.terms) - length, fit.rows.clutter_of(new) - clutter) for x, new in moves
    ]
    return np.reshape(table, (-1, 3)).T
