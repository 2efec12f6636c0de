"""From a table to a few short formulas in its own units."""

from collections.abc import Callable, Set
from typing import NamedTuple

import numpy as np

from ..._core.graph import Node, variable
from ..._core.primitives import MAX, Array
from ..._data.arrays import row_keys
from ..._numeric.parametric import put
from ..noise import Noise
from ..settings import SETTINGS, Settings
from .effort import Effort
from .finishing import finished
from .form import Formula, Free, Term
from .law_fit import Fit
from .law_rows import Rows
from .plan import Plan
from .pool import Pool
from .screening import is_patternless, screen_inputs
from .start import Start
from .switches import Cut, likely_cut, switched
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

    def rows(self, inputs: list[int], count: int | None = None) -> Rows:
        weights = np.ones(len(self.target)) if self.weights is None else self.weights
        own = self.columns[inputs, :count], self.target[:count], weights[:count]
        return Rows(*own, self.settings.laws, self.scatter)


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
    finder, rows = _Finder(inputs, functions, is_late), sample.rows(inputs, count)
    fits, all_rows = finder.fits(sample, rows, start.formula if start else ()), sample.rows(inputs)
    laws = [Law(to_node(fit.formula, inputs)) for fit in fits]
    near = settings.near * (2 if len(sample.columns) <= 2 else 1)
    if fits and fits[0].error < near and is_patternless(fits[0], all_rows):
        laws[0] = laws[0]._replace(noise=all_rows.noises[fits[0].noise_model])
        if fits[0].exact or fits[0].price < settings.plain:
            return laws
    is_worth = MAX in functions and rows.work > settings.near_work and not is_late()
    cut = likely_cut(rows, fits[0].error if fits else 1.0) if is_worth else None
    return [*(finder.switch(sample, cut, fits) if cut else ()), *laws]


class _Finder(NamedTuple):
    inputs: list[int]
    functions: Set[int]
    is_late: Callable[[], bool]

    def fits(
        self, sample: Sample, rows: Rows, first: Formula = (), share: float = 1.0
    ) -> list[Fit]:
        """Search on `rows`, which are the sample's first, and finish on all of it."""
        (inputs, functions, is_late), settings = self, rows.settings
        effort = Effort(rows, is_whole=len(inputs) == len(sample.columns))
        pool = Plan(Pool(rows, functions), is_late).search(
            first, lambda error, work: effort.is_spent(error, work / share)
        )
        if pool.is_near and not pool.best.exact and len(sample.target) > rows.n_rows:
            more = Pool(sample.rows(inputs, settings.refining_rows), functions)
            pool = Plan(more, is_late).refine(pool.leaders(), rows.work / 2)
        front = pool.front()[: settings.offered]
        all_rows = sample.rows(inputs) if front else rows
        return [fit for each in front if (fit := finished(each, all_rows, functions))]

    def switch(self, sample: Sample, cut: Cut, rivals: list[Fit]) -> list[Law]:
        """A law on each side of the cut, if the two together do better than any one."""
        values, sides = sample.columns[self.inputs[cut.column]], list[Formula]()
        for side in map(sample.take, (values <= cut.low, values >= cut.high)):
            rows = side.rows(self.inputs, side.settings.laws.rows)
            fits = self.fits(side, rows, share=1 / 3) if np.ptp(side.target) else []
            sides.append(fits[0].formula if fits else (Term(Free(np.mean(side.target))),))
        rows = sample.rows(self.inputs)
        found = switched(sides, cut, rows, min((x.length for x in rivals), default=np.inf))
        if found is None:
            return []
        return [Law(put(found.node, dict(enumerate(map(variable, self.inputs)))), found.noise)]
