"""The functions of one product u that a term may be multiplied by, each on a grid of scales."""

from collections.abc import Callable, Container
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..._core.primitives import ADD, ASIN, ATAN, COS, COSH, EXP, LN, LOG, SIN, TAN, TANH, Array
from .form import ONE, Call, Monomial, call

_BEYOND = np.array([1.01, 1.04, 1.1, 1.25, 1.5, 2.0, 3.0, 6.0])
_ANGLES = np.array([1.0, 2.0, 0.5, np.pi, 2 * np.pi, np.pi / 180])


def _around_one(u: Array, unit: float) -> Array:
    """Scales at which u is about 1 on the typical rows, or on the largest if it spans decades."""
    return _scales_from(min(1 / 20, 0.5 / float(np.fmax(np.fmin(np.abs(u).max(), 1e8), 1.0))))


@lru_cache(maxsize=2)  # many shapes of one product ask for the same
def _scales_from(least: float) -> Array:
    return np.geomspace(least, 20, min(round(2.4 * np.log(20 / least)) + 1, 30))


def _crossing_one(u: Array, unit: float) -> Array:
    """Scales at which u passes 1 among the rows, or just beyond them."""
    ordered = np.sort(u)
    inside = ordered[np.linspace(0, len(u) - 1, 18).astype(int)[1:-1]]
    low = ordered[0] / _BEYOND if ordered[0] > 0 else ordered[0] * _BEYOND
    return 1 / np.concatenate([inside, ordered[-1] * _BEYOND, low, [1 / unit]])


def _frequencies(u: Array, unit: float) -> Array:
    """Up to five turns over the rows."""
    return np.arange(0.8, 32, 0.6) / np.abs(u).max()


def _usual_angles(u: Array, unit: float) -> Array:
    scales = _ANGLES * unit
    spans = scales * np.abs(u).max()
    return scales[(spans > 0.1) & (spans < 200)]


def _within_one(u: Array, unit: float) -> Array:
    return 1 / (np.abs(u).max() * _BEYOND[:6])


def _within_a_quarter_turn(u: Array, unit: float) -> Array:
    return np.append(np.pi / 2 * _within_one(u, unit), unit)


def _minus(term: Monomial) -> Monomial:
    return term.times(-1.0, ())


def _exp(term: Monomial) -> Monomial:
    return Monomial(1.0, (call(EXP, term),))


def _one_plus(term: Monomial) -> Call:
    return Call(ADD, (ONE, term))


class Modulation(NamedTuple):
    needs: int
    scales: Callable[[Array, float], Array]
    values: Callable[[Array], Array]
    base: Callable[[Monomial], Call]
    powers: tuple[float, ...] = (1.0, -1.0)


POWERS = (1.0, -1.0, 0.5, -0.5, 2.0, -2.0, 3.0, 1.5, -1.5, 4.0, -4.0)
_EVEN = (1.0, -1.0, 2.0, -2.0)
_OF_WAVES = (*_EVEN, 4.0, -4.0)

SHAPES = [
    Modulation(ADD, _around_one, lambda u: 1 + u, _one_plus, POWERS),
    Modulation(ADD, _crossing_one, lambda u: 1 - u, lambda u: _one_plus(_minus(u)), POWERS),
    Modulation(LOG, _crossing_one, np.log, lambda u: Call(LN, (u,))),
    Modulation(LOG, _around_one, lambda u: np.log(1 + u), lambda u: Call(LN, (ONE, u))),
    Modulation(SIN, _usual_angles, np.sin, lambda u: Call(SIN, (u,)), _OF_WAVES),
    Modulation(COS, _usual_angles, np.cos, lambda u: Call(COS, (u,)), _OF_WAVES),
    Modulation(SIN, _frequencies, np.sin, lambda u: Call(SIN, (u,)), _OF_WAVES),
    Modulation(COS, _frequencies, np.cos, lambda u: Call(COS, (u,)), _OF_WAVES),
    Modulation(
        SIN, _frequencies, lambda u: np.sin(u + 0.8), lambda u: Call(SIN, (u, Monomial(0.8)))
    ),
    Modulation(
        COS, _frequencies, lambda u: np.cos(u + 0.8), lambda u: Call(COS, (u, Monomial(0.8)))
    ),
    Modulation(
        EXP,
        _around_one,
        lambda u: np.exp(u) - 1,
        lambda u: Call(ADD, (Monomial(-1.0), _exp(u))),
        _EVEN,
    ),
    Modulation(EXP, _around_one, lambda u: 1 + np.exp(u), lambda u: _one_plus(_exp(u)), _EVEN),
    Modulation(
        EXP, _around_one, lambda u: 1 + np.exp(-u), lambda u: _one_plus(_exp(_minus(u))), _EVEN
    ),
    Modulation(
        EXP,
        _around_one,
        lambda u: 1 - np.exp(-u),
        lambda u: _one_plus(_minus(_exp(_minus(u)))),
        _EVEN,
    ),
    Modulation(TANH, _around_one, np.tanh, lambda u: Call(TANH, (u,))),
    Modulation(ATAN, _around_one, np.arctan, lambda u: Call(ATAN, (u,))),
    Modulation(COSH, _around_one, np.cosh, lambda u: Call(COSH, (u,)), _EVEN),
    Modulation(ASIN, _within_one, np.arcsin, lambda u: Call(ASIN, (u,))),
    Modulation(TAN, _within_a_quarter_turn, np.tan, lambda u: Call(TAN, (u,))),
]
_IS_UNFIT = np.array([[power not in shape.powers for shape in SHAPES] for power in POWERS])
_NEEDS_ONE_SIGN = np.array(POWERS)[:, None] % 1 != 0


class ShapeGrid:
    """Every shape of one product at every scale, as the logarithm of its size.

    These single-precision values only rank the candidates; the engine evaluates those chosen.
    """

    def __init__(self, product: Monomial, values: Array, allowed: Container[int]) -> None:
        typical = float(np.median(np.abs(values))) or 1.0
        self.product = product.times(1 / typical, ())
        self.values: np.ndarray = (values / typical).astype(np.float32)
        unit = 1 / np.abs(self.product.coefficient)
        usable = [at for at, shape in enumerate(SHAPES) if shape.needs in allowed]
        scales = [SHAPES[at].scales(self.values, unit).astype(np.float32) for at in usable]
        blocks = [
            SHAPES[at].values(each[:, None] * self.values)
            for at, each in zip(usable, scales, strict=True)
        ]
        outputs = np.concatenate(blocks)
        logs: np.ndarray = np.log(np.abs(outputs) + np.float32(1e-12))
        means = logs.mean(axis=1)
        kept = np.isfinite(means)
        self.shapes = np.repeat(usable, [len(each) for each in scales])[kept]
        self.scales = np.concatenate(scales)[kept]
        self.means, self.logs = means[kept], logs[kept] - means[kept, None]
        self.squares = self.logs**2
        self.signs = np.sign(outputs[kept])
        self.positive = (outputs.min(axis=1) > 0)[kept]
        self.negative = (outputs.max(axis=1) < 0)[kept]
        #: For each of the `POWERS`, the rows that cannot take it.
        self.is_unfit = _IS_UNFIT[:, self.shapes] | (
            _NEEDS_ONE_SIGN & ~(self.positive | self.negative)
        )
        #: Each shape's first row.
        self.firsts = np.flatnonzero(np.diff(self.shapes, prepend=-1))

    def base(self, index: int) -> Call:
        """The shape of row `index`, turned over if it is negative throughout."""
        base = SHAPES[self.shapes[index]].base(self.product.times(float(self.scales[index]), ()))
        if self.negative[index] and base.op == ADD:
            return Call(ADD, tuple(map(_minus, base.terms)))
        return base
