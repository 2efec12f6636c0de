"""The information criterion: what a finished formula costs, in deviance."""

import math
from dataclasses import dataclass

from .._data.frame import Frame
from .._settings import CRITERION, LAWS


@dataclass(frozen=True)
class InformationCriterion:
    """`level` is the best constant's error, and `free` constants cost nothing."""

    frame: Frame
    observations: float
    level: float
    free: int

    def deviance(self, error: float) -> float:
        loss = self.frame.loss
        floor = LAWS.noiseless**2 * (1.0 if loss.keeps_units else self.level or 1.0)
        mean = loss.mean_deviance(min(error / self.frame.scale, 1e100))
        return self.observations * float(loss.misfit(max(mean, floor)))

    @property
    def _per_constant(self) -> float:
        return math.log(max(self.observations, 3))

    def _digits(self, error: float, constants: int) -> float:
        """What a close fit to amounts pays beyond BIC, which on few rows outweighs its gain.

        Each constant needs more digits, and the rows may hardly outnumber them, as in AICc.
        """
        if not (self.frame.loss.keeps_units and self.level):
            return 0.0
        share = min(max(error / (CRITERION.noisy * self.level), LAWS.noiseless), 1.0)
        paid = min(max(constants - self.free, 0), CRITERION.short)
        crowding = 2 * paid * (paid + 2) / max(self.observations - paid - 2, 1.0)
        return (1 - share**2) * crowding - 2 * math.log(share) * paid

    def of_formula(self, error: float, constants: int, n_inputs: int, form: float = 0.0) -> float:
        """BIC, plus what noise adds: chance then picks inputs and forms, and few rows mislead."""
        count, paid = self.observations, max(constants - self.free, 0)
        naming = 2 * math.log(len(self.frame.features)) * n_inputs + form
        scarcity = CRITERION.scarcity * paid**2 / count + CRITERION.caution * paid
        noise = min(error / (CRITERION.noisy * self.level), 1.0) ** 2 if self.level else 0.0
        price = max(constants - self.free, -1) * self._per_constant + noise * (naming + scarcity)
        # One that is too long to read has nothing to offer over the average but its fit.
        price += count * (constants > CRITERION.short)
        return self.deviance(error) + price + self._digits(error, constants)

    def of_plain(self, error: float, constants: int) -> float:
        """BIC, less the preference: its numbers are round and it is guarded, as a law is not."""
        price = (constants - self.free) * self._per_constant - CRITERION.preference
        return self.deviance(error) + price + self._digits(error, constants)

    def of_average(self, error: float, constants: int, best_climb: float) -> float:
        """It is as likely as its best climb, whose error with its price is `best_climb`.

        Where it fits far better than that, it pays as the longest short formula would.
        """
        as_climb = self.deviance(best_climb) + CRITERION.preference
        freedom = min(constants, CRITERION.short) * self._per_constant * self.frame.loss.keeps_units
        as_formula = self.deviance(error * CRITERION.furthest_behind) + freedom
        return min(as_climb, as_formula) + self._digits(error, constants)
