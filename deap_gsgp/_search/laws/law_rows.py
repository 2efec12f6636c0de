"""The few rows and inputs on which laws are searched, and a count of the work done on them."""

from typing import Any

import numpy as np

from ..._core.primitives import Array
from ..._data.losses import SQUARED_ERROR
from ..._numeric.objective import Objective
from ..settings import Settings

# Errors below this share of the target's size are rounding.
ROUNDING = 1e-11
TINY = 1e-300


class Rows:
    """Raw columns and target, with what every part of the search derives from them.

    `noise_models` holds the reciprocal of each row's noise level, under each of three assumptions
    from constant noise to noise in proportion to the target. Each has a geometric mean of 1, which
    makes their sums of squares comparable as likelihoods. Each of `objectives` takes outputs that
    have been multiplied by its model.
    """

    def __init__(self, columns: Array, target: Array, weights: Array, settings: Settings) -> None:
        self.n_inputs, self.n_rows = columns.shape
        self.columns, self.target, self.settings = columns, target, settings
        self.positive: Any = (columns > 0).all(axis=1)
        self.non_negative: Any = (columns >= 0).all(axis=1)
        logs = np.log(np.maximum(np.abs(columns), TINY))
        present = columns != 0
        self.with_logs = np.concatenate([columns, logs])
        self.log_centres = (logs * present).sum(axis=1) / np.maximum(present.sum(axis=1), 1)
        self.centred_logs = np.maximum(logs - self.log_centres[:, None], -20.0)

        sizes = np.quantile(np.abs(target[target != 0]), [0.5, 0.05])
        models = np.sqrt(weights) / np.array(
            [np.ones_like(target), *np.hypot(target, sizes[:, None])]
        )
        self.shares = weights / weights.sum()
        self.unit = np.abs(target).max()
        scaled = target / self.unit
        self.spread = self.unit * np.sqrt(self.shares @ (scaled - self.shares @ scaled) ** 2)
        self.noise_models = models / np.exp(np.log(models).mean(axis=1, keepdims=True)) / self.unit
        self.totals = ((self.noise_models * target) ** 2).sum(axis=1)
        self.floor = ROUNDING**2 * self.totals.min()
        # Tuning goes on far below the floor, to settle an exact law's last digits.
        floor = 1e-7 * self.floor / self.n_rows
        self.objectives = [
            Objective(SQUARED_ERROR, target * model, np.ones(self.n_rows), floor=floor)
            for model in self.noise_models
        ]
        self.work = 0.0

    def spend(self, fixed: float, per_row: float) -> None:
        """Count work, in units of about a microsecond."""
        self.work += fixed + per_row * self.n_rows

    def relative_error(self, outputs: Array) -> float:
        """The root mean squared error, as a share of the target's standard deviation."""
        return float(np.sqrt(self.shares @ ((self.target - outputs) / self.spread) ** 2))
