"""How much work a table is worth: the more, the nearer a law seems."""

import numpy as np

from ..._core.lazy import lazy
from ..._settings import LAWS
from .law_rows import LawRows
from .screening import neighbour_error, smooth_error, standardized


class Effort:
    """`is_whole` says that the rows hold all of the table's inputs."""

    def __init__(self, rows: LawRows, is_whole: bool, is_hurried: bool = False) -> None:
        self._rows, self._is_hurried = rows, is_hurried
        self._most = LAWS.curve_work if is_hurried else LAWS.most_work
        levels = (np.diff(np.sort(rows.columns, axis=1)) != 0).sum(axis=1) + 1
        is_coarse = (levels <= LAWS.few_levels) & (levels < rows.n_rows / 10)
        # Many formulas fit a table of flags and grades closely, without being its law.
        self._is_measured = is_whole and 3 * is_coarse.sum() <= rows.n_inputs

    @lazy
    def _least(self) -> float:
        """No quick look sees every wave, so a curve or an experiment always gets a longer one."""
        rows, count = self._rows, self._rows.n_inputs
        ranks = standardized(rows.columns.argsort(axis=1).argsort(axis=1).astype(float))
        squares = ((np.einsum("ik,jk->ij", ranks, ranks) / rows.n_rows) ** 2).sum() - count
        chance = LAWS.independent + 1.5 / rows.n_rows
        is_experiment = squares < count * (count - 1) * chance and rows.n_rows > 10 * count
        is_worth = self._is_measured and (count <= 2 or is_experiment)
        low, high = np.quantile(np.abs(rows.target[rows.target != 0]), [0.1, 0.9])
        # No noise spans decades, so any error there may hide a law.
        times = 3 if high > LAWS.decades * low else 1
        return times * LAWS.experiment_work * (is_worth and not self._is_hurried)

    @lazy
    def _smooth_work(self) -> float:
        rows, most = self._rows, self._most
        work = min(self._for_error(smooth_error(rows)), most / 3)
        return (
            max(work, self._for_error(neighbour_error(rows) / 1.5)) if rows.n_inputs == 1 else work
        )

    def _for_error(self, error: float) -> float:
        nearness = LAWS.near / max(error, 1e-9)
        work = LAWS.near_work * nearness ** (3 if nearness > 1 else 6)
        return min(work * (1.0 if self._is_measured else LAWS.coarse_share), self._most)

    def is_spent(self, error: float, work: float) -> bool:
        """For a search whose best formula has this error."""
        work /= min(self._rows.n_rows / LAWS.ample_rows, 1.0)
        if work <= self._for_error(error):
            return False
        is_promising = error < 2 * LAWS.near and self._rows.n_inputs > 2
        return work > self._least * (2 if is_promising else 1) and work > self._smooth_work
