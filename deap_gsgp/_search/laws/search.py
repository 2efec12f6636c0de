"""A best-first search over formulas, which works the harder the nearer a law seems."""

from collections.abc import Hashable, Iterable, Iterator, Set
from functools import cached_property
from itertools import chain, cycle

import numpy as np

from ..._expressions.primitives import DIV, EXP, SQRT, Array
from . import edits, sparse
from .formula import Factor, Formula, Free, Term, structure
from .guards import is_allowed, is_defined_between_rows, uses_only
from .library import Library, decays, functions_of_inputs, pairs_of_inputs, powers_of_inputs
from .multiplying import Multiplier, Site
from .prices import INPUT
from .rows import Rows
from .screening import is_patternless, smooth_error
from .snapping import polish
from .tidying import tidy
from .trees import evaluate_all
from .tuning import Fit, tune

# Formulas to tune, and how many of them to polish.
Proposal = tuple[Iterable[Formula], int]

# A law is near if anything comes within this share of the target's standard deviation.
NEAR = 0.15
NOISELESS = 1e-6
_WORK = 1_100_000
# No formula below this price is worth replacing unless one of its own edits improves it.
_PLAIN = 22
_MAX_PRICE = 110
# A wrong formula with many numbers can fit very closely, so the next formula to edit is mostly
# chosen as if there were only a few rows.
_TEMPERS = (12, 1000, 4, 30)
# The powers of y that may be sums, with 0 for its logarithm, and the functions that undo them.
_TRANSFORMS = {2.0: {SQRT}, 0.0: {EXP}, -1.0: {DIV}, -2.0: {SQRT, DIV}}


class Search:
    """Every polished formula so far, and the best."""

    def __init__(self, rows: Rows, functions: Set[int]) -> None:
        self.rows, self.functions = rows, functions
        self.fits: dict[Hashable, Fit] = {}
        self.tried: set[Hashable] = set()
        self.edited: set[Hashable] = set()
        level = (Term(Free(rows.unit)),)
        blank, mean = tune(level, rows, 0, steps=0), tune(level, rows, 0)
        assert blank is not None and mean is not None
        self.blank, self.mean, self.best = blank, mean, mean

    def run(self, start: Formula | None = None) -> None:
        for proposal in self._proposals(start):
            self._consider(*proposal)
            if self.best.exact or self.rows.work > _WORK:
                break
        before = None
        while self._is_near and self.best is not before:
            before = self.best
            for fit in polish(before, self.rows):
                self._keep(fit)
            self._consider(edits.removals(self.best), 1)

    def _consider(self, formulas: Iterable[Formula], n_polished: int) -> None:
        for fit in self._tuned(formulas)[:n_polished]:
            for polished in polish(fit, self.rows):
                self._keep(polished)
            if self.best.exact:
                return

    def front(self) -> list[Fit]:
        """The best formula and each cheaper one that no other beats, if they beat the mean."""
        front: list[Fit] = []
        for fit in [self.best, *sorted(self.fits.values(), key=lambda each: each.length)]:
            cheaper = not front or fit.price < front[-1].price - INPUT
            if cheaper and self._beats_mean(fit) and self._is_sound(fit):
                front.append(fit)
        return front

    def _keep(self, fit: Fit) -> None:
        key = structure(fit.formula)
        # With a number for every other row, even an exact fit proves nothing.
        n_numbers = len(fit.influences) + sum(slot.column is not None for slot in fit.free)
        if fit.price > _MAX_PRICE or 2 * n_numbers + 2 > self.rows.n_rows:
            return
        if key not in self.fits or fit.length < self.fits[key].length:
            self.fits[key] = fit
        if fit.length < self.best.length - 0.01 and self._is_sound(fit):
            self.best = fit

    def _beats_mean(self, fit: Fit) -> bool:
        return fit.length < self.mean.length - INPUT and self.rows.relative_error(fit.outputs) < 0.9

    def _is_sound(self, fit: Fit) -> bool:
        noiseless = self.rows.relative_error(fit.outputs) < NOISELESS
        return uses_only(fit.formula, self.functions) and (
            noiseless or is_defined_between_rows(fit.formula, self.rows)
        )

    def _tuned(self, formulas: Iterable[Formula]) -> list[Fit]:
        """The new ones among the formulas, tuned a little, best first."""
        tuned = []
        for formula in map(tidy, formulas):
            if formula and (key := structure(formula)) not in self.tried:
                self.tried.add(key)
                if fit := tune(formula, self.rows, self.best.noise_model, steps=6):
                    tuned.append(fit)
                    if fit.exact:
                        break
        return sorted(tuned, key=lambda fit: fit.tempered(60))

    def _proposals(self, start: Formula | None) -> Iterator[Proposal]:
        rows = self.rows
        yield [start or ()], 1
        yield [Site(self.blank, 0, rows).multiplied((), 0.0)], 1
        small = Library(self._factors, rows, 300)
        yield sparse.sums(small, rows, rows.noise_models[0], 1, 1.0)[:2], 1
        if not self._is_near:
            yield Multiplier(rows, self.functions, 120).edits(self.blank, 1, 3), 1
            if not self._is_near and smooth_error(rows) > NEAR:
                return
        yield self._multiplier.edits(self.blank, 3, 10), 4
        for proposal in self._regressions():
            yield proposal
            while self._is_near and self.best.price < _PLAIN and self._is_new(self.best):
                yield from self._edits(before := self.best)
                if self.best.length > before.length - 1 and self._is_noise(before):
                    return
        record, stale = self.best.length, 0
        for temper in cycle(_TEMPERS):
            waiting = list(filter(self._is_new, self.fits.values()))
            if not waiting or (stale > self.best.price / 8 and self._is_noise(self.best)):
                return
            yield from self._edits(min(waiting, key=lambda fit: fit.tempered(temper)))
            stale = 0 if self.best.length < record - 1 else stale + 1
            record = self.best.length

    def _regressions(self) -> Iterator[Proposal]:
        rows = self.rows
        whole = powers_of_inputs(rows, (1.0, 2.0, -1.0, -2.0))
        plain = self._allowed(whole, functions_of_inputs(rows))
        # The smaller library has fewer stand-ins for the true terms, so it finds them more surely.
        for factors, width in ((plain, 4), (None, 3)):
            library = Library(factors, rows, 700, self._idle_inputs()) if factors else self._library
            yield sparse.sums(library, rows, self._weights, width, 1.0), 2
            if DIV in self.functions:
                yield sparse.ratios(library, rows, self._weights, width), 2
            for power, needs in _TRANSFORMS.items():
                if needs <= self.functions:
                    yield sparse.sums(library, rows, self._weights, width, power), 1

    def _edits(self, fit: Fit) -> Iterator[Proposal]:
        self.edited.add(structure(fit.formula))
        yield self._multiplier.edits(fit, 2, 5), 2
        yield edits.additions(fit, self._library, self.rows, 4), 2
        yield edits.removals(fit), 1

    def _allowed(self, *groups: Iterable[Factor]) -> list[Factor]:
        return [factor for factor in chain(*groups) if is_allowed(factor, self.functions)]

    def _is_new(self, fit: Fit) -> bool:
        return structure(fit.formula) not in self.edited

    def _is_noise(self, fit: Fit) -> bool:
        """Whether the residuals have no smooth pattern left."""
        residuals = (self.rows.target - fit.outputs) * self.rows.noise_models[fit.noise_model]
        return is_patternless(residuals, self.rows)

    @property
    def _is_near(self) -> bool:
        return self.rows.relative_error(self.best.outputs) < NEAR

    @property
    def _weights(self) -> Array:
        return self.rows.noise_models[self.best.noise_model]

    @cached_property
    def _factors(self) -> list[Factor]:
        rows = self.rows
        return self._allowed(powers_of_inputs(rows), functions_of_inputs(rows), decays(rows))

    @cached_property
    def _multiplier(self) -> Multiplier:
        return Multiplier(self.rows, self.functions, 900)

    @cached_property
    def _library(self) -> Library:
        factors = self._allowed(self._factors, pairs_of_inputs(self.rows))
        return Library(factors, self.rows, 2400, self._idle_inputs())

    def _idle_inputs(self) -> set[int]:
        """The inputs that move the best formula far less than it misses by."""
        best, idle = self.best, set()
        for column in range(self.rows.n_inputs * self._is_near):
            shuffled = self.rows.columns.copy()
            shuffled[column] = np.roll(shuffled[column], self.rows.n_rows // 2)
            change = (evaluate_all([best.formula], shuffled)[0] - best.outputs) * self._weights
            if change @ change < 0.05 * best.squares:
                idle.add(column)
        return idle
