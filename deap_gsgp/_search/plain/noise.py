"""How the noise of a target that is never negative grows with its size."""

import numpy as np

from ..._core.primitives import Array
from ..._fit.linear_view import LinearView

_RIDGE, _STEEPEST, _DOUBT = 3.0, 3.0, 3.0
_LOG_SQUARE_VARIANCE = np.pi**2 / 2  # of a normal residual


def noise_law(inputs: Array, target: Array, weights: Array) -> tuple[Array, float]:
    """Each row's relative variance, as a power of a rough estimate of its target; and the power.

    The inputs are standardised, with a row for each.
    """
    roots = np.sqrt(weights)
    logs = np.log(target + 0.2 * np.average(target, weights=weights) + 1e-300)
    logs -= np.average(logs, weights=weights)
    design = np.vstack([np.ones(len(target)), np.tanh(inputs / 2)])
    view = LinearView.of(design * roots, logs * roots, np.full(len(design), _RIDGE))
    # A row's own target must not set its variance, or high ones would seem the noisiest.
    sizes = (logs - view.left_out((logs * roots)[None])[0] / roots).clip(logs.min(), logs.max())
    squares = (np.exp(logs) - np.exp(sizes)) ** 2
    squares += 1e-3 * np.average(squares, weights=weights) + 1e-300
    sizes -= np.average(sizes, weights=weights)
    parent = float((weights * sizes**2).sum()) + 1e-9
    slope = float((weights * sizes * np.log(squares)).sum()) / parent
    # It is shrunk by its own uncertainty, which is great where the target varies little.
    trust = 1 - _DOUBT * _LOG_SQUARE_VARIANCE / (parent * slope**2 + 1e-9)
    power = min(max(slope, 0.0) * max(trust, 0.0), _STEEPEST)
    return np.exp(power * sizes), power
