"""A best-first search over formulas, which works the harder the nearer a law seems."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Set
from functools import cached_property
from itertools import chain, cycle, islice

from ..._core.primitives import DIV, EXP, SQRT
from . import edits, library, sparse
from .edits import Multiplier, Site
from .form import Factor, Formula, Free, Term, has_wave, structure
from .law_fit import Fit, Rows, fit_law
from .library import Library
from .pool import Pool, is_allowed
from .screening import is_patternless, separable_powers, smooth_error

# Formulas to tune, and how many of them to polish.
Proposal = tuple[Iterable[Formula], int]

# The powers of y that may be sums, with 0 for its logarithm, and the functions that undo them.
_TRANSFORMS = {2.0: {SQRT}, 0.0: {EXP}, -1.0: {DIV}, -2.0: {SQRT, DIV}}


def search(
    rows: Rows, functions: Set[int], start: Formula, is_late: Callable[[], bool]
) -> list[Fit]:
    """The best formula found, then ever cheaper ones."""
    pool, budget = Pool(rows, functions), rows.settings.law_work
    for proposal in _Plan(pool).proposals(start):
        pool.consider(*proposal)
        if pool.best.exact or rows.work > budget or is_late():
            break
    before, near = None, rows.settings.near
    while pool.best.error < near and pool.best is not before and rows.work < 1.2 * budget:
        pool.polish(before := pool.best)
        pool.consider(edits.removals(pool.best), 1)
    return pool.front()


class _Plan:
    """What to try next. Each proposal is made once the pool has considered the one before."""

    def __init__(self, pool: Pool) -> None:
        self.pool, self.rows, self.functions = pool, pool.rows, pool.functions
        self.edited: set[Hashable] = set()
        blank = fit_law((Term(Free(self.rows.unit)),), self.rows, 0, steps=0)
        assert blank is not None
        self.blank = blank
        kinds = (library.powers_of_inputs, library.functions_of_inputs, library.decays)
        self.factors = self._allowed(*(kind(self.rows) for kind in kinds))

    def proposals(self, start: Formula) -> Iterator[Proposal]:
        rows, pool, plain = self.rows, self.pool, self.rows.settings.plain_law
        yield [start], 1
        yield [Site(self.blank, 0, rows).multiplied((), 0.0)], 1
        small = Library(self.factors, rows, 300)
        yield sparse.sums(small, aim := sparse.Aim.of(rows, 0), 1, 1.0)[:2], 1
        if not self._is_near:
            yield islice(sparse.ratios(small, aim, 1), 1), 1
            yield Multiplier(rows, self.functions, 120).edits(self.blank, 1, 3), 1
            bound = smooth_error(rows)
            # A wave defeats the polynomial, so follow up one that fits where that fails.
            while bound > rows.settings.near and not self._is_near:
                far_better = pool.best.error < (0.6 if bound > 0.8 else 0.5 * bound)
                hopeful = has_wave(pool.best.formula) and far_better
                if not (hopeful and self._is_new(pool.best)):
                    return
                yield from self._edits(pool.best)
        yield self._multiplier.edits(self.blank, 3, 24), 4
        for proposal in self._regressions():
            yield proposal
            while self._is_near and pool.best.price < plain and self._is_new(pool.best):
                yield from self._edits(before := pool.best)
                if pool.best.length > before.length - 1 and is_patternless(before, rows):
                    return
        yield from self._best_first()

    def _regressions(self) -> Iterator[Proposal]:
        """Small libraries come first: with fewer stand-ins, they find true terms more surely."""
        rows = self.rows
        calls = self._allowed(library.functions_of_inputs(rows))
        polynomial = self._allowed(library.powers_of_inputs(rows, (1.0, 2.0, 3.0, 4.0, 5.0, 6.0)))
        plain = self._allowed(library.powers_of_inputs(rows, (1.0, 2.0, -1.0, -2.0)), calls)
        aim = sparse.Aim.of(rows, self.pool.best.noise_model)
        idle = {column for column, power in self._separable().items() if not power}
        yield from islice(self._transforms(Library(polynomial, rows, 250, idle), aim, 3), 3)
        yield from self._transforms(Library(plain, rows, 700, idle), aim, 4)
        # Dividing y by the inputs that only multiply it leaves a law of fewer inputs.
        outer = self._separable()
        aim = sparse.Aim.of(rows, self.pool.best.noise_model, outer)
        if any(outer.values()):
            yield from self._transforms(Library(polynomial + calls, rows, 250, set(outer)), aim, 2)
        yield from self._transforms(Library(self._all_factors, rows, 2000, set(outer)), aim, 3)

    def _transforms(self, terms: Library, aim: sparse.Aim, width: int) -> Iterator[Proposal]:
        yield sparse.sums(terms, aim, width, 1.0), 2
        if DIV in self.functions:
            yield sparse.ratios(terms, aim, width), 2
        for power, needs in _TRANSFORMS.items():
            if needs <= self.functions:
                yield sparse.sums(terms, aim, width, power)[:4], 1

    def _best_first(self) -> Iterator[Proposal]:
        pool, rows = self.pool, self.rows
        record, stale = pool.best.length, 0
        for temper in cycle(rows.settings.edit_tempers):
            waiting = list(filter(self._is_new, pool.fits.values()))
            if not waiting or (stale > pool.best.price / 8 and is_patternless(pool.best, rows)):
                return
            yield from self._edits(min(waiting, key=lambda fit: fit.tempered(temper)))
            stale = 0 if pool.best.length < record - 1 else stale + 1
            record = pool.best.length

    def _edits(self, fit: Fit) -> Iterator[Proposal]:
        self.edited.add(structure(fit.formula))
        yield self._multiplier.edits(fit, 2, 6), 2
        yield edits.additions(fit, self._addends, self.rows, 4), 2
        yield edits.removals(fit), 1

    def _allowed(self, *groups: Iterable[Factor]) -> list[Factor]:
        return [factor for factor in chain(*groups) if is_allowed(factor, self.functions)]

    def _is_new(self, fit: Fit) -> bool:
        return structure(fit.formula) not in self.edited

    def _separable(self) -> dict[int, float]:
        return separable_powers(self.pool.best, self.rows) if self._is_near else {}

    @property
    def _is_near(self) -> bool:
        return self.pool.best.error < self.rows.settings.near

    @cached_property
    def _all_factors(self) -> list[Factor]:
        rows = self.rows
        return self._allowed(self.factors, library.pairs_of_inputs(rows), library.waves(rows))

    @cached_property
    def _multiplier(self) -> Multiplier:
        return Multiplier(self.rows, self.functions, 1000)

    @cached_property
    def _addends(self) -> Library:
        return Library(self._all_factors, self.rows, 1500)
