"""From a table to a few short formulas in its own units."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import default_rng

from ..._core.graph import variable
from ..._core.lazy import lazy
from ..._core.primitives import MAX
from ..._data.arrays import row_keys
from ..._data.rows import Rows
from ..._select.judging import Law
from ..._settings import LAWS, ROWS
from .agenda import Agenda
from .effort import Effort
from .finishing import finished
from .form import Expression, Free, Monomial
from .law_fit import LawFit
from .law_rows import TINY, LawRows
from .origins import far_origin, from_origins, is_exact, is_tame
from .outliers import unswayed
from .pool import Pool, is_rough_law
from .screening import is_patternless, screen_inputs
from .switches import Cut, Switch, likely_cut, switched
from .trees import to_formula

_FEWEST_ROWS = 4


def _distinct(rows: Rows, seed: int) -> Rows:
    """Each row once, with the weight of all its copies, in random order.

    The search sees only the first rows, so a few of each flag that is rare come early.
    """
    keys = rows.target + 1j * row_keys(rows.columns)
    _, firsts, copies = np.unique(keys, return_index=True, return_inverse=True)
    totals, order = np.bincount(copies, rows.weights), default_rng(seed).permutation(len(firsts))
    count, early = LAWS.rows, list[int]()
    for values in rows.columns[:, firsts[order]] if len(order) > count else ():
        others = np.flatnonzero(values != np.median(values[:count]))
        if len(others) * count < 3 * len(order):
            early += others[:3].tolist()
    order = order[[*dict.fromkeys([*early[: count // 10], *range(len(order))])]]
    return rows.take(firsts[order])._replace(weights=totals[order] / totals.max())


def _states_relative_noise(rows: Rows) -> bool:
    """Whether the weights are about 1/target², as those of error bars in per cent are."""
    logs = np.log(rows.weights + TINY)
    return bool(2 * np.std(logs + 2 * np.log(np.abs(rows.target) + TINY)) < np.std(logs))


@dataclass(frozen=True)
class LawSearch:
    """It counts its work and never times it, so a seed gives one result unless it `is_late()`.

    `known_noise` is the weighted RMSE of the noise alone. A hurried search finds only easy laws.
    """

    functions: Set[int]
    is_late: Callable[[], bool] = bool
    known_noise: float | None = None
    is_hurried: bool = False

    @np.errstate(all="ignore")
    def find(
        self, rows: Rows, seed: int, start: Expression = (), start_inputs: Sequence[int] = ()
    ) -> list[Law]:
        """Short formulas for the target: the best one found, then ever shorter ones.

        A column such as a year is read as it is, and then from an origin at its low end.
        """
        rows = _distinct(rows, seed)
        columns, target, *_ = rows.take(slice(LAWS.rows))
        if len(target) < _FEWEST_ROWS or not 0 < np.ptp(target) < np.inf:
            return []
        if len(start_inputs) > LAWS.inputs:
            start, start_inputs = (), ()
        screened = screen_inputs(columns, target, LAWS.inputs)
        if not (inputs := list(dict.fromkeys([*start_inputs, *screened]))[: LAWS.inputs]):
            return []
        rows, nodes = rows._replace(columns=rows.columns[inputs]), [*map(variable, inputs)]
        origins = np.array([0.0 if start else far_origin(x) for x in rows.columns])
        search = replace(self, is_hurried=True) if origins.any() else self
        laws = search._laws(rows, len(columns), start)
        found = [(x.reading(nodes), noise) for x, noise in laws if is_tame(x, rows, origins)]
        if not origins.any() or (found and is_exact(laws[0][0], rows)):
            return found
        shifted = rows._replace(columns=rows.columns - origins[:, None])
        laws = self._laws(shifted, len(columns), ())
        return [(from_origins(x, origins).reading(nodes), noise) for x, noise in laws] + found

    def _laws(self, rows: Rows, n_columns: int, start: Expression) -> list[Law]:
        if not _states_relative_noise(rows):
            return _Finder(self, rows, n_columns).laws(start)
        search = replace(self, known_noise=self.known_noise or 0.0)
        laws = _Finder(search, rows, n_columns).laws(start)
        if laws and laws[0][1]:
            return laws
        # Under such weights a rough guess is worse than 0. On a log scale it is a step forward.
        return _Finder(search, rows, n_columns, is_weighted=False).laws(start) + laws


class _Finder:
    """The rows hold the inputs that were screened from so many.

    Unless it `is_weighted`, their weights count only in the last fit to all of them.
    """

    def __init__(
        self, search: LawSearch, rows: Rows, n_columns: int, is_weighted: bool = True
    ) -> None:
        self._search, self._rows, self._n_columns = search, rows, n_columns
        self._is_weighted = is_weighted
        self._functions, self._is_late = search.functions, search.is_late

    def _first(self, rows: Rows, count: int | None) -> LawRows:
        rows = rows.take(slice(count))
        if self._is_weighted or count is None:
            return LawRows(rows, self._search.known_noise)
        return LawRows(rows._replace(weights=np.ones(rows.size)), None)

    def laws(self, first: Expression) -> list[Law]:
        """A table that is worth more than a short search is first tried as two laws."""
        rows, switches = self._first(self._rows, LAWS.rows), list[Switch | None]()
        is_whole = rows.n_inputs == self._n_columns
        effort = Effort(self._first(self._rows, ROWS.front), is_whole, self._search.is_hurried)
        pool = Pool(rows, self._functions)

        def is_spent(error: float, work: float) -> bool:
            if work > LAWS.near_work and not switches:
                cut = likely_cut(rows, error) if MAX in self._functions else None
                switches.append(self._switch(cut, pool) if cut else None)
            is_exact = pool.best.exact or any(x and x.is_exact for x in switches)
            return is_exact or effort.is_spent(pool.best, work)

        fits = self._fits(self._rows, pool, first, is_spent)
        laws = list[Law]((to_formula(fit.formula, ()), None) for fit in fits)
        if fits and self._leaves_only_noise(fits[0]):
            laws[0] = laws[0][0], self._all_rows.noises[fits[0].noise_model]
        for switch in filter(None, switches):
            if all(switch.length < fit.length for fit in fits):
                laws.insert(0, (switch.formula, switch.noise))
        return laws

    def _leaves_only_noise(self, fit: LawFit) -> bool:
        """A curve may be rougher than a law of many inputs, but not on its largest values too."""
        rows, near = self._all_rows, LAWS.near
        squares = ((rows.goals - rows.warped(fit.outputs))[0] ** 2).sum()
        is_curve = self._n_columns <= 2 and squares < rows.spreads[0] * (2 * near) ** 2
        # What a long lookalike leaves is too intricate for the test to see.
        is_credible = fit.exact or fit.price < 3 * LAWS.plain
        is_close = fit.error < (2 * near if is_curve else near) or is_rough_law(fit)
        return is_credible and is_close and is_patternless(fit, rows)

    @lazy
    def _all_rows(self) -> LawRows:
        return self._first(self._rows, None)

    def _fits(
        self, sample: Rows, pool: Pool, first: Expression, is_spent: Callable[[float, float], bool]
    ) -> list[LawFit]:
        """Search on the pool's rows, which are the sample's first, and finish on all of it."""
        functions, rows = self._functions, pool.rows
        pool = Agenda(pool, self._is_late).search(first, is_spent)
        if pool.is_near and not pool.best.exact and len(sample.target) > rows.n_rows:
            more = Pool(self._first(sample, ROWS.front), functions)
            pool = Agenda(more, self._is_late).refine(
                pool.leaders(), min(rows.work, LAWS.most_work / 3) / 2
            )
        front = unswayed(pool.front(), pool.rows)
        del front[LAWS.offered : -1]
        all_rows = self._first(sample, None) if front else rows
        return [fit for each in front if (fit := finished(each, all_rows, functions))]

    def _switch(self, cut: Cut, pool: Pool) -> Switch | None:
        values = self._rows.columns[cut.column]
        sides = [self._side(self._rows.take(x)) for x in (values <= cut.low, values >= cut.high)]
        pool.consider(sides, 2)  # one may hold on both
        return switched(sides, cut, self._all_rows)

    def _side(self, side: Rows) -> Expression:
        fits = []
        if np.ptp(side.target[: LAWS.rows]):
            pool = Pool(self._first(side, LAWS.rows), self._functions)
            fits = self._fits(side, pool, (), lambda _, work: work > LAWS.near_work)
        return fits[0].formula if fits else (Monomial(Free(np.median(side.target))),)
