"""From a table to a few short formulas in its own units."""

from collections.abc import Callable, Set
from typing import NamedTuple

import numpy as np

from ..._core.graph import Node, variable
from ..._core.lazy import lazy
from ..._core.primitives import MAX, Array
from ..._data.arrays import row_keys
from ..._fit.noise import Noise
from ..._fit.parametric import put
from ..._settings import SETTINGS, Settings
from .agenda import Agenda
from .effort import Effort
from .finishing import finished
from .form import Formula, Free, Term
from .law_fit import Fit
from .law_rows import LawRows
from .outliers import unswayed
from .pool import Pool
from .screening import is_patternless, screen_inputs
from .start import Start
from .switches import Cut, Switch, likely_cut, switched
from .trees import to_node


class Law(NamedTuple):
    """`noise` is of the kind that it leaves, if it is the best and leaves nothing else."""

    node: Node
    noise: Noise | None = None


class Sample(NamedTuple):
    """Rows of a table in its own units; `columns` has the shape (inputs, rows).

    `scatter` is the weighted RMSE of the noise alone, if that is known.
    """

    columns: Array
    target: Array
    weights: Array | None
    settings: Settings = SETTINGS
    scatter: float | None = None

    def distinct(self, seed: int) -> "Sample":
        """Each row once, with the weight of all its copies, in random order.

        The search sees only the first rows, so a few of each flag that is rare come early.
        """
        keys = self.target + 1j * row_keys(self.columns)
        _, firsts, copies = np.unique(keys, return_index=True, return_inverse=True)
        totals = np.bincount(copies, self.weights)
        order = np.random.default_rng(seed).permutation(len(firsts))
        count, early = self.settings.laws.rows, list[int]()
        for values in self.columns[:, firsts[order]] if len(order) > count else ():
            others = np.flatnonzero(values != np.median(values[:count]))
            if len(others) * count < 3 * len(order):
                early += others[:3].tolist()
        order = order[[*dict.fromkeys([*early[: count // 10], *range(len(order))])]]
        return self.take(firsts[order])._replace(weights=totals[order] / totals.max())

    def take(self, rows: np.ndarray) -> "Sample":
        weights = None if self.weights is None else self.weights[rows]
        return self._replace(
            columns=self.columns[:, rows], target=self.target[rows], weights=weights
        )

    def rows(self, inputs: list[int], count: int | None = None) -> LawRows:
        weights = np.ones(len(self.target)) if self.weights is None else self.weights
        own = self.columns[inputs, :count], self.target[:count], weights[:count]
        return LawRows(*own, self.settings.laws, self.scatter)


@np.errstate(all="ignore")
def find_laws(
    sample: Sample,
    functions: Set[int],
    seed: int,
    start: Start | None = None,
    is_late: Callable[[], bool] = bool,
) -> list[Law]:
    """Short formulas for the target: the best one found, then ever shorter ones.

    The search counts its work and never times it, so a seed always gives the same result, unless
    `is_late()` cuts it short.
    """
    sample, settings = sample.distinct(seed), sample.settings.laws
    count, most = settings.rows, settings.inputs
    target = sample.target[:count]
    if len(target) < settings.fewest_rows or not 0 < np.ptp(target) < np.inf:
        return []
    start = start if start and len(start.inputs) <= most else None
    screened = screen_inputs(sample.columns[:, :count], target, most)
    inputs = list(dict.fromkeys([*(start.inputs if start else []), *screened]))[:most]
    if not inputs:
        return []
    first = start.formula if start else ()
    return _Finder(sample, inputs, functions, is_late).laws(first)


class _Finder:
    def __init__(
        self, sample: Sample, inputs: list[int], functions: Set[int], is_late: Callable[[], bool]
    ) -> None:
        self._sample, self._inputs, self._functions = sample, inputs, functions
        self._settings, self._is_late = sample.settings.laws, is_late

    def laws(self, first: Formula) -> list[Law]:
        """A table that is worth more than a short search is first tried as two laws."""
        sample, settings, switches = self._sample, self._settings, list[Switch | None]()
        rows = sample.rows(self._inputs, settings.rows)
        effort = Effort(rows, is_whole=len(self._inputs) == len(sample.columns))

        pool = Pool(rows, self._functions)

        def is_spent(error: float, work: float) -> bool:
            if work > settings.near_work and not switches:
                cut = likely_cut(rows, error) if MAX in self._functions else None
                switches.append(self._switch(cut, pool) if cut else None)
            is_exact = pool.best.exact or any(x and x.is_exact for x in switches)
            return is_exact or effort.is_spent(error, work)

        fits = self._fits(sample, pool, first, is_spent)
        laws = [Law(to_node(fit.formula, self._inputs)) for fit in fits]
        if fits and self._leaves_only_noise(fits[0]):
            laws[0] = laws[0]._replace(noise=self._all_rows.noises[fits[0].noise_model])
        for switch in filter(None, switches):
            if all(switch.length < fit.length for fit in fits):
                node = put(switch.node, dict(enumerate(map(variable, self._inputs))))
                laws.insert(0, Law(node, switch.noise))
        return laws

    def _leaves_only_noise(self, fit: Fit) -> bool:
        """A curve may be rougher than a law of many inputs, but not on its largest values too."""
        rows, near = self._all_rows, self._settings.near
        squares = ((rows.goals - rows.warped(fit.outputs))[0] ** 2).sum()
        is_curve = len(self._sample.columns) <= 2 and squares < rows.spreads[0] * (2 * near) ** 2
        # What a long lookalike leaves is too intricate for the test to see.
        is_credible = fit.exact or fit.price < 3 * self._settings.plain
        is_close = fit.error < (2 * near if is_curve else near)
        return is_credible and is_close and is_patternless(fit, rows)

    @lazy
    def _all_rows(self) -> LawRows:
        return self._sample.rows(self._inputs)

    def _fits(
        self, sample: Sample, pool: Pool, first: Formula, is_spent: Callable[[float, float], bool]
    ) -> list[Fit]:
        """Search on the pool's rows, which are the sample's first, and finish on all of it."""
        settings, functions, rows = self._settings, self._functions, pool.rows
        pool = Agenda(pool, self._is_late).search(first, is_spent)
        if pool.is_near and not pool.best.exact and len(sample.target) > rows.n_rows:
            more = Pool(sample.rows(self._inputs, settings.refining_rows), functions)
            pool = Agenda(more, self._is_late).refine(
                pool.leaders(), min(rows.work / 2, settings.experiment_work)
            )
        front = unswayed(pool.front(), pool.rows)[: settings.offered]
        all_rows = sample.rows(self._inputs) if front else rows
        return [fit for each in front if (fit := finished(each, all_rows, functions))]

    def _switch(self, cut: Cut, pool: Pool) -> Switch | None:
        values = self._sample.columns[self._inputs[cut.column]]
        sides = [self._side(self._sample.take(x)) for x in (values <= cut.low, values >= cut.high)]
        pool.consider(sides, 2)  # one may hold on both
        return switched(sides, cut, self._all_rows)

    def _side(self, side: Sample) -> Formula:
        settings, fits = self._settings, []
        if np.ptp(side.target[: settings.rows]):
            pool = Pool(side.rows(self._inputs, settings.rows), self._functions)
            fits = self._fits(side, pool, (), lambda _, work: work > settings.near_work)
        return fits[0].formula if fits else (Term(Free(np.median(side.target))),)
