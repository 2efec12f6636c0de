"""Fix constants at simple values, where what that costs in fit is less than it saves."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from .._core.round_numbers import to_digits
from .linear_view import Posterior

# For one constant, the deviance that each value that it could be fixed at is worth.
Savings = Mapping[float, float]


def short_decimals(value: float, fewest: int) -> list[float]:
    """The value to each count of digits, the shortest first."""
    return [to_digits(value, count) for count in range(fewest, 18)]


def choose(posterior: Posterior, offers: Sequence[Savings]) -> tuple[dict[int, float], Posterior]:
    """The constants to fix, with their values, and the posterior given those.

    They are fixed one by one, the surest first, on the linear model of how the others would move.
    Any constants after the last of the `offers` stay free.
    """
    values = np.zeros((len(posterior.means), 1 + max(map(len, offers), default=0)))
    saved, chosen = np.full_like(values, -math.inf), dict[int, float]()
    for index, offer in enumerate(offers):
        values[index, 1 : len(offer) + 1] = list(offer)
        saved[index, 1 : len(offer) + 1] = list(offer.values())
    for _ in range(sum(map(bool, offers))):
        rises = (values - posterior.means[:, None]) ** 2 / posterior.variances[:, None]
        gains = np.fmax(saved - rises, -math.inf)
        gains[:, 0] = 0.0  # staying free
        ranked = np.sort(gains, axis=1)
        index = int(np.where(ranked[:, -1] > 0, ranked[:, -1] - ranked[:, -2], -1).argmax())
        if (pick := int(gains[index].argmax())) == 0:
            break
        chosen[index], saved[index] = float(values[index, pick]), -math.inf
        posterior = posterior.given(index, chosen[index])
    return chosen, posterior
