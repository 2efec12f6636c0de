"""What the search tries next: regressions and edits by turns, and smaller problems within."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import cycle

from ..._settings import LAWS
from .additions import additions
from .first_guesses import Guesser, Proposal
from .form import Call, Expression, all_factors, structure
from .law_fit import LawFit
from .law_rows import LawRows
from .parts import Subproblem, dearest_part
from .pool import Pool
from .screening import is_patternless
from .symmetry import Reduction, reductions
from .variants import freed_powers, removals, variants

_DEEPEST = 2


def _kind(fit: LawFit) -> Hashable:
    return frozenset(base.op for base, _ in all_factors(fit.formula) if isinstance(base, Call))


class Agenda:
    """Each proposal is made once the pool has considered the one before.

    `depth` counts the searches that this one is a part of.
    """

    def __init__(self, pool: Pool, is_late: Callable[[], bool], depth: int = 0) -> None:
        self.pool, self.rows, self.functions = pool, pool.rows, pool.functions
        self._is_late, self._depth, self._guesser = is_late, depth, Guesser(pool)
        self._done: set[Hashable] = set()
        self._stale, self._judged = 0, (pool.best, False)

    def search(self, start: Expression, is_spent: Callable[[float, float], bool]) -> Pool:
        """After a first look, go on until `is_spent(the best error, the work)`."""
        self._follow([([start], 1)], bool)
        self._follow(self._guesser.first_look(), bool)
        self._follow(self._by_turns(), lambda: is_spent(self.pool.best.error, self.rows.work))
        return self._finished()

    def refine(self, formulas: Sequence[Expression], work: float) -> Pool:
        """Choose among the best of a search on fewer rows, and edit while that pays."""
        self._depth = _DEEPEST  # its smaller problems have been tried
        self._follow([(formulas, len(formulas))], bool)
        self._follow(self._best_first(), lambda: self._stale > 1 or self.rows.work > work)
        return self._finished()

    def _follow(self, proposals: Iterable[Proposal], is_spent: Callable[[], bool]) -> None:
        remaining = iter(proposals)
        while not (self.pool.best.exact or self._is_late() or is_spent()):
            if (proposal := next(remaining, None)) is None:
                return
            self.pool.consider(*proposal)

    def _finished(self) -> Pool:
        pool, before, most = self.pool, None, 1.2 * self.rows.work + LAWS.near_work
        while pool.is_near and pool.best is not before and self.rows.work < most:
            pool.polish(before := pool.best)
            pool.consider(removals(pool.best), 1)
            if pool.best.exact and pool.best.price > LAWS.plain:
                pool.consider(variants(pool.best.as_one_term(), self.rows, self.functions, 5), 2)
        return pool

    def _by_turns(self) -> Iterator[Proposal]:
        """The regressions and the edits get equal shares of the work."""
        pool, error = self.pool, math.inf
        # Where nothing fits yet, a wave may be all there is, and that would pass for noise.
        if pool.best.error > LAWS.useless or not self._is_only_noisy():
            yield from self._guesser.second_look()
        sources, spent = [self._regressions(), self._best_first()], [0.0, 0.0]
        while min(spent) < math.inf and not self._is_settled(spent[0] == math.inf):
            turn, before = spent.index(min(spent)), self.rows.work
            if (proposal := next(sources[turn], None)) is not None:
                yield proposal
            spent[turn] += math.inf if proposal is None else self.rows.work - before
            while pool.best.error < error / 1.5:  # a leap may have landed beside the law
                error = (best := pool.best).error
                yield variants(best.as_one_term(), self.rows, self.functions, 4), 2
                yield freed_powers(best), 1
            yield from self._guesser.reuses(pool.best)

    def _is_only_noisy(self) -> bool:
        """Whether no law is near, and the best formula has left nothing to find."""
        best, rows = self.pool.best, self.rows
        # Among many inputs, no test would see what is left of values that span decades.
        is_seen = not best.noise_model if rows.n_inputs > 2 else rows.work > LAWS.least_work / 2
        return not self.pool.is_near and is_seen and self._leaves_only_noise()

    def _is_settled(self, has_regressed: bool) -> bool:
        """Whether the best formula leaves only noise, and the search for a better one is stale."""
        if self._is_only_noisy():
            return True
        best = self.pool.best
        is_plain = best.price < LAWS.plain and self.pool.is_near
        patience = 1 if is_plain else 1 + best.price / 6 if has_regressed else math.inf
        return self._stale >= patience and self._leaves_only_noise()

    def _leaves_only_noise(self) -> bool:
        if (best := self.pool.best) is not self._judged[0]:
            self._judged = best, is_patternless(best, self.rows)
        return self._judged[1]

    def _regressions(self) -> Iterator[Proposal]:
        yield from self._guesser.narrow_regressions()
        yield from self._smaller_problems()
        yield from self._guesser.wide_regressions()

    def _best_first(self) -> Iterator[Proposal]:
        pool = self.pool
        record, error, turns = pool.best.length, LAWS.near / 2, Counter[Hashable]()
        for most in cycle(LAWS.edit_prices):
            waiting = [fit for key, fit in pool.fits.items() if key not in self._done]
            if not waiting:
                return
            # Variety serves better than near copies, so the rarer kinds of formula come first.
            fit = min(waiting, key=lambda x: (max(x.price, most), turns[_kind(x)], x.tempered(60)))
            turns[_kind(fit)] += most < LAWS.dearest
            is_due = any(x is pool.best for x in waiting) and pool.best.price < LAWS.plain
            yield from self._edits(pool.best if is_due else fit)
            self._stale = 0 if pool.best.length < record - 1 else self._stale + 1
            record = pool.best.length
            if pool.best.error < error / 3:
                error = pool.best.error
                yield from self._smaller_problems()

    def _edits(self, fit: LawFit) -> Iterator[Proposal]:
        self._done.add(structure(fit.formula))
        whole, rows, (products, *others) = fit.as_one_term(), self.rows, self._guesser.dictionaries
        yield self._guesser.multiplier.edits(whole, 2, 6), 2
        yield additions(whole, [products], rows, 4), 2
        yield additions(whole, others, rows, 2), 2
        yield variants(whole, rows, self.functions, 5), 2
        yield removals(fit), 1

    def _smaller_problems(self) -> Iterator[Proposal]:
        """Search again on fewer columns, for the whole or for a part that looks like a stand-in."""
        pool, rows = self.pool, self.rows
        if not pool.is_near or pool.best.price < LAWS.plain:
            return
        for reduction in reductions(pool.best, rows) if not self._depth else ():
            yield from self._within(
                reduction, reduction, reduction.rows(rows, pool.best.noise_model)
            )
        part = dearest_part(pool.best, rows) if self._depth < _DEEPEST else None
        if part and not self._leaves_only_noise():
            yield from self._within(part, (structure(part.fit.formula),), part.rows(rows))

    def _within(
        self, data: Reduction | Subproblem, key: Hashable, rows: LawRows | None
    ) -> Iterator[Proposal]:
        if rows is None or key in self._done:
            return
        self._done.add(key)
        most, near = LAWS.least_work * min(rows.n_inputs, 2), LAWS.near / 2
        agenda = Agenda(Pool(rows, self.functions), self._is_late, self._depth + 1)
        front = agenda.search(
            (), lambda error, work: work > most * (3 if error < near else 1)
        ).front()
        self.rows.work += rows.work
        yield [data.undo(fit.formula) for fit in front[:4]], 2
