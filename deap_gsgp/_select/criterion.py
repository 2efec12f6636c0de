"""The information criterion, by which every finalist is scored.

It is Hansen and Yu's gMDL: −2 log of the evidence under Zellner's prior, whose width is fitted to
the data. A constant costs more the closer the fit, since it then needs more digits. To that come
the choices of a formula's form.
"""

import math
from dataclasses import dataclass

from .._data.frame import Frame
from .._settings import CRITERION, LAWS
from .description import Description

# No prior takes more of a model's gain over the constant, so none decides that inputs matter.
_SPARED = 0.2
_MUCH_CHOICE = 3  # more inputs and constants than a line has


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
        mean = loss.mean_deviance(
            min(error / self.frame.scale, 1e100 if loss.keeps_units else 1e300)
        )
        return self.observations * float(loss.misfit(max(mean, floor)))

    def cost(self, error: float, formula: Description) -> float:
        count, deviance = max(self.observations, 3.0), self.deviance(error)
        if not formula.inputs:
            return deviance + CRITERION.preference * (not formula.is_plain)
        paid, gain = formula.constants - self.free, max(self.deviance(self.level) - deviance, 0.0)
        if self.frame.loss.has_dispersion:
            # The noise is estimated from the observations that the constants leave.
            spare = max(count - 1 - max(paid, 0), 0.5)
            gain = spare * math.expm1(min(gain / count, 500))
            price = count * math.log((count - 1) / spare)
        else:
            price = paid
        price += max(paid, -1) * math.log(max(gain / max(paid, 1), 1.0)) + math.log(count)
        price += formula.naming(len(self.frame.features)) + CRITERION.form * formula.functions
        return deviance + price + self._prior(formula, deviance, price)

    def _prior(self, formula: Description, deviance: float, price: float) -> float:
        """The price of not being plain, which is negative for an average that is favoured."""
        gain, prior = self.deviance(self.level) - deviance, CRITERION.preference
        if formula.is_free_average:
            favour = CRITERION.averaging * (1 - self.observations / CRITERION.few_rows)
            # With one input, or climbs that all found one line, there was nothing to average.
            choice = min(max(min(formula.inputs, formula.constants - 1) - 1, 0) / _MUCH_CHOICE, 1.0)
            prior -= choice * max(prior + favour, 0.0)
        if prior < 0:
            return max(prior, _SPARED * min(price - gain, 0.0))
        return 0.0 if formula.is_plain else min(prior, _SPARED * max(gain, 0.0))

    def freedom(self, error: float, expected: float) -> float:
        """The constants that an average has, whose error on new rows is `expected`.

        Each stands for log n as in BIC, and in a close fit for its digits too.
        """
        count, price = max(self.observations, 3.0), self.deviance(expected) - self.deviance(error)
        closeness = (self.deviance(self.level) - self.deviance(error)) / count
        digits = max(closeness - math.log(CRITERION.short), 0.0) * self.frame.loss.has_dispersion
        return self.free + price / (math.log(count) + digits)
