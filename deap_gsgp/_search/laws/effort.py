"""How much work a table is worth: the more, the nearer a law seems, and while the search gains."""

import math

import numpy as np

from ..._core.lazy import lazy
from ..._settings import LAWS, ROWS
from .law_rows import LawRows
from .screening import neighbour_error, smooth_error

_LEAP = 0.85  # the error after a real gain, as a share of that before


class Effort:
    """`is_whole` says that the rows hold all of the table's inputs."""

    def __init__(self, rows: LawRows, is_whole: bool, is_hurried: bool = False) -> None:
        self._rows, self._most = rows, LAWS.least_work if is_hurried else LAWS.most_work
        levels = (np.diff(np.sort(rows.columns, axis=1)) != 0).sum(axis=1) + 1
        is_coarse = (levels <= ROWS.few_values) & (levels < rows.n_rows / 10)
        # Many formulas fit a table of flags and grades closely, without being its law.
        self._is_measured = is_whole and 3 * is_coarse.sum() <= rows.n_inputs
        self._is_patient = self._is_measured and not is_hurried
        self._record, self._enough = math.inf, LAWS.least_work * float(self._is_patient)

    @lazy
    def _smooth_work(self) -> float:
        """What the noise would earn, by a bound on it that needs no formula."""
        rows = self._rows
        work = min(self._for_error(smooth_error(rows)), self._most / 3)
        if rows.n_inputs == 1:
            return max(work, self._for_error(neighbour_error(rows) / 1.5))
        return work

    def _for_error(self, error: float) -> float:
        nearness = LAWS.near / max(error, 1e-9)
        work = LAWS.near_work * nearness ** (3 if nearness > 1 else 6)
        return min(work * (1.0 if self._is_measured else LAWS.coarse_share), self._most)

    def is_spent(self, error: float, work: float) -> bool:
        """For a search whose best formula has this error after so much work."""
        if error < _LEAP * self._record and self._is_patient:
            self._record = error
            self._enough = max(self._enough, min(LAWS.patience * work, self._most / 3))
        return work > max(self._enough, self._for_error(error)) and work > self._smooth_work
