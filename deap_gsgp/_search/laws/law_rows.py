"""The rows on which laws are searched, with what every part of the search derives from them."""

import math
from typing import Any

import numpy as np

from ..._core.lazy import lazy
from ..._core.primitives import Array
from ..._data.losses import SQUARED_ERROR
from ..._data.rows import Rows
from ..._fit.noise import Noise, beside_known, kinds_of_noise
from ..._fit.objective import Objective

# Errors below this share of the target's size are rounding.
ROUNDING = 1e-11
TINY = 1e-300


class LawRows:
    """Raw columns and target. A noise model is a place in `noises`, and in the lists like it.

    Given `known_noise`, the weighted RMSE of the noise alone, the weights are the rows' precisions
    and no other noise is considered. It is 0 where they are known only up to a factor.
    """

    def __init__(self, rows: Rows, known_noise: float | None) -> None:
        columns, target, weights, *_ = rows
        self.columns, self.target = columns, target
        self.n_inputs, self.n_rows = columns.shape
        self.positive: Any = (columns > 0).all(axis=1)
        self.non_negative: Any = (columns >= 0).all(axis=1)
        self.is_flag: Any = ((columns == 0) | (columns == 1)).all(axis=1)
        logs = np.log(np.maximum(np.abs(columns), TINY))
        present = columns != 0
        self.with_logs = np.concatenate([columns, logs])
        self.log_centres = (logs * present).sum(axis=1) / np.maximum(present.sum(axis=1), 1)
        self.centred_logs = np.maximum(logs - self.log_centres[:, None], -20.0)

        self.unit = float(np.abs(target).max())
        self.roots = np.sqrt(weights / weights.mean())
        # Precisions may span as many decades as the target, and must not make misses seem tiny.
        size = max(float(np.abs(target * self.roots).max()), 1e-100 * self.unit)
        self.noises = kinds_of_noise(target) if known_noise is None else [Noise(size)]
        #: The sum of squares that the known noise accounts for, or 0.
        self.expected = self.n_rows * min((known_noise or 0.0) / size, 1e100) ** 2
        self.offsets = np.array([noise.offset for noise in self.noises])
        self.goals = self.warped(target)
        #: The reciprocal of each row's noise level, but for a common factor.
        self.precisions = np.array([noise.slopes(target) * self.roots for noise in self.noises])
        levels = self.goals @ self.roots / self.n_rows
        self.spreads = ((self.goals - levels[:, None] * self.roots) ** 2).sum(axis=1)
        self.totals = (self.goals**2).sum(axis=1)

        # Rounding is relative to a row's size, but not where terms cancel.
        self.finest = min(len(self.noises) - 1, 2)
        self.floor = ROUNDING**2 * self.n_rows
        # Tuning goes on far below the floor, to settle an exact law's last digits.
        self.objectives = [
            Objective(SQUARED_ERROR, goal, np.ones(self.n_rows), floor=1e-7 * ROUNDING**2)
            for goal in self.goals
        ]
        self.work = 0.0

    def derived(self, columns: Array, target: Array, precisions: Array) -> "LawRows | None":
        """The rows of a smaller problem, or None if it is undefined or has nothing to find."""
        weights = (precisions / precisions.max()) ** 2
        if not (np.isfinite([target, weights, *columns]).all() and np.ptp(target)):
            return None
        return LawRows(Rows(columns, target, weights, np.ones(len(target))), known_noise=0.0)

    def warped(self, values: Array) -> Array:
        """On the scale of each noise model, and weighted."""
        return np.array([noise.warped(values) for noise in self.noises]) * self.roots

    def misfits(self, squares: Array) -> Array:
        """−log likelihood under each noise model, which is least for rounding errors."""
        half = self.n_rows / 2
        if self.expected:
            return half * beside_known(squares / self.expected, self.n_rows)
        least = half * math.log(self.floor) + self.offsets[self.finest]
        return np.maximum(half * np.log(squares) + self.offsets, least)

    @lazy
    def sign_patterns(self) -> tuple[np.ndarray, Array]:
        """Each set of the inputs that take both signs, and the sign of its product on each row."""
        sets, signs = np.zeros((1, self.n_inputs), bool), np.ones((1, self.n_rows))
        for column in np.flatnonzero(~self.non_negative & (self.columns > 0).any(axis=1)):
            sets = np.vstack([sets, sets | (np.arange(self.n_inputs) == column)])
            signs = np.vstack([signs, signs * np.sign(self.columns[column])])
        return sets, signs

    def spend(self, fixed: float, per_row: float) -> None:
        """Count work, in units of about a microsecond."""
        self.work += fixed + per_row * self.n_rows
