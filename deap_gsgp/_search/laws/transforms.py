"""What a regression may fit in the place of y: y over some inputs, or a function of that."""

from collections.abc import Callable, Iterator, Mapping, Set
from typing import Any, NamedTuple

import numpy as np

from ..._core import primitives as p
from ..._core.primitives import Array
from .form import Expression, Free, Monomial, Power, bracket, call, product_of
from .law_rows import TINY, LawRows
from .prices import is_allowed
from .trees import evaluate_all

# A function that y may be the value of, with y's range then, its inverse and that one's slope.
_ANGLES: dict[int, tuple[float, float, Any, Any]] = {
    p.ASIN: (-np.pi / 2, np.pi / 2, np.sin, np.cos),
    p.ACOS: (0.0, np.pi, np.cos, np.sin),
    p.ATAN: (-np.pi / 2, np.pi / 2, np.tan, lambda y: np.cos(y) ** -2),
}


class Aim(NamedTuple):
    """`undo` turns terms that sum to `goal` into a formula for the target."""

    goal: Array
    weights: Array
    undo: Callable[..., Expression]


def _aim(goal: Array, weights: Array, outer: Monomial, op: int, power: float = 1.0) -> Aim:
    return Aim(goal, weights, lambda *terms: (outer.times(1.0, [call(op, *terms, power=power)]),))


class Aims:
    """The target divided by the inputs to these `powers`.

    Dividing the weights by a function's slope keeps the errors in y's own units, to first order.
    """

    def __init__(self, rows: LawRows, noise_model: int, powers: Mapping[int, float]) -> None:
        self._rows, self._precisions = rows, rows.precisions[noise_model]
        factors = tuple(Power(*pair) for pair in powers.items() if pair[1])
        divisor = evaluate_all([(product_of(*factors),)], rows.columns)[0]
        y = rows.target / divisor
        scale = np.abs(y).max() * (1.0 if np.median(y) > 0 else -1.0)
        outer = Monomial(Free(scale), factors)
        self.plain = _aim(y / scale, self._precisions * np.abs(divisor), outer, p.ADD)
        self._outer, self._is_relative = outer, noise_model > 0

    def powers(self, functions: Set[int]) -> Iterator[Aim]:
        """The square, the logarithm, the reciprocal and its square."""
        y, weights, _ = self.plain
        for power in (2.0, 0.0, -1.0, -2.0):
            undoing = bracket(power=1 / power) if power else call(p.EXP)
            if not is_allowed(undoing, functions) or (np.mean(y < 0) > 0.3 and power != -1):
                continue
            least = 1e-30 if power else TINY
            own = np.where(y, y, least) if power == -1 else np.maximum(y, least)
            # Where y is lost in constant noise, so is the slope of its square.
            blur = 0.0 if self._is_relative else np.quantile(own, 0.1)
            scales = weights / np.maximum(own, blur) if power > 1 else weights * own ** (1 - power)
            if power:
                yield _aim(own**power, scales, self._outer, p.ADD, 1 / power)
            else:
                yield _aim(np.log(own), scales, self._outer, p.EXP)

    def angles(self, functions: Set[int]) -> Iterator[Aim]:
        """The sine, cosine or tangent of a target that may be an angle."""
        y = self._rows.target
        for op, (low, high, forward, slope) in _ANGLES.items():
            if op in functions and low - 0.05 < y.min() and 0.3 < np.abs(y).max() < high + 0.05:
                weights = self._precisions / np.maximum(np.abs(slope(y)), 0.1)
                # Shrunk a little, so that no row starts outside the function's domain.
                yield _aim(0.995 * forward(y), weights, Monomial(Free(1.0)), op)
