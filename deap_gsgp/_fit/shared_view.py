"""The linear view of several classes' scores that share their terms."""

from collections.abc import Callable

import numpy as np

from .._core.lazy import lazy
from .._core.primitives import Array
from .._engine.algebra import cross
from .linear_view import LinearView

_ROUNDS = 4


class SharedView(LinearView):
    """The steps and the gradient have a row for each class.

    Their whole Gram matrix is too large to hold, so a step is found by conjugate gradients:
    `curved` multiplies by it, and `gram` is one that is about right for every class.
    """

    def __init__(
        self,
        gram: Array,
        gradients: Array,
        precisions: Array,
        slack: float,
        curved: Callable[[Array], Array],
    ) -> None:
        super().__init__(gram, np.zeros(len(gram)), precisions, slack)
        del self.step, self.gain
        self.gradient, self._curved = gradients, curved

    @lazy
    def step(self) -> Array:  # type: ignore[override]
        step, left = np.zeros(self.gradient.shape), self.gradient
        direction, size = step, 1.0
        for _ in range(_ROUNDS):
            whitened, last = cross(left, self._whitener), size
            if not (size := float((whitened * whitened).sum())) > 1e-12:
                break
            direction = self.unwhitened(whitened) + size / last * direction
            pushed = self._curved(direction) + self.precisions * direction
            length = size / float((direction * pushed).sum())
            step, left = step + length * direction, left - length * pushed
        return step

    @lazy
    def gain(self) -> float:  # type: ignore[override]
        return float((self.step * self.gradient).sum())

    def damped(self, damping: float, is_relative: bool) -> tuple[Array, float]:
        return self.step / (1 + damping), self.gain / (1 + damping)
