"""How much work a table is worth: the more, the less noise its rows show."""

import math

import numpy as np

from ..._settings import LAWS, ROWS
from .law_fit import LawFit
from .law_rows import LawRows
from .screening import noise_share

_LEAP = 0.85  # the error after a real gain, as a share of that before
_UNDERSTATED = 1.5  # a variogram that is extrapolated along a line shows too little noise


class Effort:
    """`is_whole` says that the rows hold all of the table's inputs."""

    def __init__(self, rows: LawRows, is_whole: bool, is_hurried: bool = False) -> None:
        self._rows, self._most = rows, LAWS.least_work if is_hurried else LAWS.most_work
        levels = (np.diff(np.sort(rows.columns, axis=1)) != 0).sum(axis=1) + 1
        is_coarse = (2 * levels <= ROWS.few_values) & (levels < rows.n_rows / 10)
        # Many formulas fit a table of flags and grades closely, without being its law.
        self._is_measured = is_whole and 3 * is_coarse.sum() <= rows.n_inputs
        self._is_patient = self._is_measured and not is_hurried
        self._record, self._enough = math.inf, 0.0

    def _for_error(self, error: float) -> float:
        nearness = LAWS.near / max(error, 1e-9)
        work = LAWS.near_work * nearness ** (3 if nearness > 1 else 6)
        return min(work * (1.0 if self._is_measured else LAWS.coarse_share), self._most)

    def is_spent(self, best: LawFit, work: float) -> bool:
        """For a search that has found this formula after so much work."""
        if work <= max(self._enough, self._for_error(best.error)):
            return False
        if best.error < _LEAP * self._record and self._is_patient:
            # Residuals that vary smoothly are no noise, but what the formula still lacks.
            noise = _UNDERSTATED * best.error * noise_share(best, self._rows)
            # No quick look sees every wave, and along one or two inputs a long one is cheap.
            least = LAWS.least_work * (best.error > LAWS.useless)
            most = LAWS.patience * LAWS.least_work
            earned = np.clip(self._for_error(noise), least, most)
            self._enough += most if self._rows.n_inputs <= 2 else float(earned)
            self._record = best.error
        return work > self._enough
