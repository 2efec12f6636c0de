"""The table of factors, from which every search builds its terms.

A row gives a factor's value, and its slope by u, as formulas in an argument u and a column x. It
also says how u is made of the factor's constants, and which searches propose it.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache, partial, reduce
from random import Random
from typing import NamedTuple

from .._core import primitives as ops
from .._core.graph import Node, apply, constant, variable
from .._core.lazy import lazy
from .._core.primitives import ADD, GREATER, LN, MAX, MIN, MUL, QUOTIENT, SIN, SUB, TANH
from .._core.round_numbers import roundest, to_digits
from .._data.column_summary import ColumnSummary

# The function by whose name users allow each primitive that has no name of its own.
_ALLOWED_AS = {LN: ops.LOG, QUOTIENT: ops.DIV, GREATER: MAX, ops.SQUARE: MUL, ops.NEG: SUB}
_ALLOWED_AS |= dict.fromkeys([ops.POWER, ops.ROOT], ops.SQRT)
_ALWAYS_ALLOWED = {ops.INPUT, ops.CONST, ops.MISSING}
# They add nothing to a formula's length.
FREE_NUMBERS = (0.0, 1.0, -1.0)
# The `column` of a factor that reads its `inputs`.
DERIVED = -1
_VERTICES = (-0.7, 0.05, 0.35, 0.65, 0.95, 1.7)  # as shares of the way through a column


class Factor(NamedTuple):
    """A row of `FACTORS` at some constants.

    Its x is the column, with `fill` for a missing value, or else the first of the `inputs`: a field
    of that date, or if it is `DERIVED` formulas over any columns.
    """

    column: int
    kind: str
    constants: tuple[float, ...] = (0.0,)
    fill: float | None = None
    inputs: tuple[Node, ...] = ()

    @classmethod
    def of(cls, node: Node) -> "Factor":
        """Any formula as a factor."""
        return cls(DERIVED, "itself", inputs=(node,))

    @property
    def rules(self) -> "FactorKind":
        return FACTORS[self.kind]

    @property
    def subject(self) -> "Subject":
        return self.column, self.inputs

    @property
    def x(self) -> Node:
        x = self.inputs[0] if self.inputs else variable(self.column)
        return x if self.fill is None else apply(ops.FILL, x, self.fill + 0.0)

    def node(self, u: Node | None = None) -> Node:
        """Its formula, or that with another u."""
        return self.rules.value(u, self.x) if u else _node(self)

    def at(self, *constants: float) -> "Factor":
        return Factor(self.column, self.kind, constants, self.fill, self.inputs)

    @property
    def knots(self) -> tuple[float, ...]:
        return self.rules.knots(*self.constants) if self.rules.knots else ()

    @property
    def sloped(self) -> tuple[float, ...]:
        """The range of x outside which it is constant."""
        return knots if len(knots := self.knots) == 2 else (-math.inf, math.inf)

    @property
    def is_tuned(self) -> bool:
        """A constant that costs no length stays as it is."""
        return self.rules.slope is not None and self.constants[0] not in FREE_NUMBERS

    @property
    def length(self) -> int:
        return len(self.constants) if self.rules.has_labels else _length(self)


Product = tuple[Factor, ...]
# A column, and nothing or one field of its dates.
Subject = tuple[int, tuple[Node, ...]]


@lru_cache(maxsize=8192)
def _node(factor: Factor) -> Node:
    """The cache takes −0 for 0, so both must give one node."""
    factor = factor.at(*(x + 0.0 for x in factor.constants))
    return factor.rules.value(factor.rules.argument(factor), factor.x)


@lru_cache(maxsize=8192)
def _length(factor: Factor) -> int:
    """A filled column is named twice: x if x is present, else the fill."""
    return sum(
        op in (ops.INPUT, ops.FILL, ops.SQUARE) or (op == ops.CONST and item not in FREE_NUMBERS)
        for op, item in factor.node().tokens()
    )


def _one_constant(factor: Factor) -> Node:
    return constant(factor.constants[0])


def weighted_sum(factor: Factor) -> Node:
    """A bias, and a weight for each input."""
    bias, *weights = factor.constants
    return reduce(
        partial(apply, ADD), map(partial(apply, MUL), weights, factor.inputs), constant(bias)
    )


def _rescaled(factor: Factor) -> Node:
    origin, scale = factor.constants
    return apply(MUL, scale, apply(SUB, factor.x, origin))


def _is_among(factor: Factor) -> Node:
    return reduce(partial(apply, MAX), [apply(ops.EQUAL, factor.x, x) for x in factor.constants])


class Draw(NamedTuple):
    """One way for a smooth climb to draw u = w0 + w1·a + w2·b + w3·c, in standardised inputs.

    `weights` draws as many of those four as are used. If `is_product`, c is a·b.
    """

    odds: float
    weights: Callable[[Random], tuple[float, ...]]
    is_product: bool = False
    #: Whether a is measured from one of its quantiles, so that the factor turns among the rows.
    has_knot: bool = False
    #: Whether it may multiply an old term, or only start a new one.
    extends: bool = True
    #: Whether a may have only two values; if not, the plain indicator is drawn in its place.
    takes_flags: bool = False


@dataclass(frozen=True, eq=False)
class FactorKind:
    """`value` gets u and x, and `slope` also the value.

    It is proposed only where all its functions are allowed: by the smooth climbs if it has `draws`,
    and for a plain formula if it `offers` some constants to try on a column.
    """

    value: Callable[[Node, Node], Node]
    slope: Callable[[Node, Node, Node], Node] | None = None
    argument: Callable[[Factor], Node] = _one_constant
    draws: tuple[Draw, ...] = ()
    offers: Callable[[ColumnSummary], Iterable[float]] | None = None
    #: How much harder it is to read than the column itself, where a product of two counts 1.
    clutter: float = 0.0
    #: The range within which a plain formula tunes the constant.
    limits: Callable[[ColumnSummary], tuple[float, float]] = lambda x: x.inner
    #: The kind that is 1 minus this one.
    complement: str | None = None
    #: Whether, beside a constant, it does nothing that a plainer kind does not.
    is_mirror: bool = False
    #: Whether it is 0 or 1. A test gets x with its missing values, and any other kind a fill.
    is_test: bool = False
    #: Whether its constants are labels.
    has_labels: bool = False
    #: −1 if it is 0 at those labels.
    sign: int = 1
    #: Whether it is periodic, and so may multiply a trend in its own column.
    is_cycle: bool = False
    #: Whether a product may hold it twice, which makes a square.
    repeats: bool = False
    #: 1 if it never falls as x rises, on any row; −1 if it never rises; None if it ignores x.
    direction: int | None = 0
    #: Whether it is never negative, on any row. So is every test.
    is_positive: bool = False
    #: The values of x between which it is linear, from its constants. A curve has None.
    knots: Callable[..., tuple[float, ...]] | None = None

    @lazy
    def is_threshold(self) -> bool:
        return self.is_test and bool(self.direction)

    @lazy
    def needs(self) -> set[int]:
        used = set(self.value(variable(0), variable(1)).ops) - _ALWAYS_ALLOWED
        return {_ALLOWED_AS.get(op, op) for op in used}


def _threshold(rng: Random) -> tuple[float, ...]:
    return 0.0, rng.choice([-0.5, 0.5]) * 16 ** rng.random()


def _blend(rng: Random) -> tuple[float, ...]:
    return 0.0, rng.choice([-0.7, 0.7]), rng.gauss(0, 0.7), rng.gauss(0, 0.7)


def _wave(rng: Random) -> tuple[float, ...]:
    return rng.gauss(0, 1), rng.uniform(0.5, 3)


def _interaction(rng: Random) -> tuple[float, ...]:
    return rng.uniform(-0.5, 0.5) * math.pi, rng.gauss(0, 1), rng.gauss(0, 1), rng.gauss(0, 0.5)


def _where(condition: bool, *constants: float) -> tuple[float, ...]:
    return constants if condition else ()


def _near_knots(x: ColumnSummary) -> list[float]:
    return [] if x.is_remote else x.knots


def _shifts(x: ColumnSummary) -> tuple[float, ...]:
    """1 is free, and suits a count or a large amount."""
    if not (x.has_ratios and x.is_amount):
        return ()
    typical = x.median or x.quantile(0.98) / 4 or x.high / 4
    return (*_where(x.high >= 4, 1.0), typical / 8, typical * 0.7)


def _shift_limits(x: ColumnSummary) -> tuple[float, float]:
    return x.guard / 10, x.quantile(0.9) or x.high


def _power_slope(u: Node, x: Node, value: Node) -> Node:
    return apply(MUL, value, apply(LN, apply(MAX, x, 1e-300)))


def _ramp(u: Node, x: Node) -> Node:
    return apply(MIN, 1.0, apply(MAX, 0.0, u))


@lru_cache(maxsize=8192)
def _ramp_knots(origin: float, scale: float) -> tuple[float, ...]:
    end, error = origin + 1 / scale, 2 * math.ulp(abs(origin) + 1 / scale)
    return origin, roundest(end - error, end + error)


def _no_knots(u: float) -> tuple[float, ...]:
    return ()


def _one_knot(u: float) -> tuple[float, ...]:
    return (u,)


def _season(period: float, applies: Callable[[ColumnSummary], bool]) -> FactorKind:
    """A sine for a real period. Five digits of its frequency drift by under 1% in 200 turns."""
    frequency = to_digits(2 * math.pi / period, 3 if period < 100 else 5)
    return FactorKind(
        value=lambda u, x: apply(SIN, apply(ADD, apply(MUL, frequency, x), u)),
        slope=lambda u, x, value: apply(ops.COS, apply(ADD, apply(MUL, frequency, x), u)),
        offers=lambda x: _where(applies(x), 0.4, 1.2, 2.0, 2.8),
        clutter=0.1,
        limits=lambda x: (-7.0, 7.0),
        is_cycle=True,
    )


def _spans_years(x: ColumnSummary) -> bool:
    years = ((x.column.high or 0.0) - x.low) / 365
    return x.is_date and 1.25 < years < len(x.values) / 4


def _is_hours(x: ColumnSummary) -> bool:
    return x.values.tolist() in (list(range(24)), list(range(1, 25)))


FACTORS = {
    # Of a weighted sum.
    "step": FactorKind(
        value=lambda u, x: apply(ADD, 1.0, apply(TANH, u)),
        slope=lambda u, x, value: apply(MUL, value, apply(SUB, 2.0, value)),
        argument=weighted_sum,
        draws=(Draw(1.0, _threshold, has_knot=True),),
    ),
    "neuron": FactorKind(
        value=lambda u, x: apply(TANH, u),
        slope=lambda u, x, value: apply(SUB, 1.0, apply(MUL, value, value)),
        argument=weighted_sum,
        draws=(Draw(1.0, _blend, has_knot=True, takes_flags=True),),
    ),
    "wave": FactorKind(
        value=lambda u, x: apply(SIN, u),
        # The engine's sine is vectorised, and its cosine is not.
        slope=lambda u, x, value: apply(SIN, apply(ADD, u, math.pi / 2)),
        argument=weighted_sum,
        draws=(Draw(0.3, _wave), Draw(0.5, _interaction, is_product=True, extends=False)),
    ),
    # The basis functions of the MARS-like climbs are products of these, and of the tests.
    "ramp up": FactorKind(
        value=_ramp,
        argument=_rescaled,
        complement="ramp down",
        direction=1,
        is_positive=True,
        knots=_ramp_knots,
    ),
    "ramp down": FactorKind(
        value=lambda u, x: apply(SUB, 1.0, _ramp(u, x)),
        argument=_rescaled,
        complement="ramp up",
        direction=-1,
        is_positive=True,
        knots=_ramp_knots,
    ),
    # Tests.
    "among": FactorKind(
        value=lambda u, x: u,
        argument=_is_among,
        offers=lambda x: x.labels,
        clutter=0.01,
        complement="not among",
        is_test=True,
        has_labels=True,
    ),
    "not among": FactorKind(
        value=lambda u, x: apply(SUB, 1.0, u),
        argument=_is_among,
        offers=lambda x: x.labels if len(x.values) > 2 else (),
        clutter=0.3,
        complement="among",
        is_mirror=True,
        sign=-1,
        is_test=True,
        has_labels=True,
    ),
    "missing": FactorKind(
        value=lambda u, x: apply(ops.MISSING, x),
        offers=lambda x: _where(x.missing >= x.fewest, 0.0),
        complement="present",
        is_test=True,
        direction=None,
        knots=_no_knots,
    ),
    "present": FactorKind(
        value=lambda u, x: apply(SUB, 1.0, apply(ops.MISSING, x)),
        offers=lambda x: _where(x.missing >= x.fewest, 0.0),
        clutter=0.1,
        complement="missing",
        is_mirror=True,
        is_test=True,
        direction=None,
        knots=_no_knots,
    ),
    "above": FactorKind(
        value=lambda u, x: apply(GREATER, x, u),
        offers=lambda x: [x.threshold(at, at, 1) for at in x.cuts],
        clutter=0.18,
        is_test=True,
        direction=1,
        knots=lambda u: (u, math.nextafter(u, math.inf)),
    ),
    "below": FactorKind(
        value=lambda u, x: apply(GREATER, u, x),
        offers=lambda x: [x.threshold(at, at, -1) for at in x.cuts],
        clutter=0.22,
        is_mirror=True,
        is_test=True,
        direction=-1,
        knots=lambda u: (math.nextafter(u, -math.inf), u),
    ),
    # Curves in one column.
    "itself": FactorKind(
        value=lambda u, x: x,
        offers=lambda x: _where(x.is_number and not (x.is_remote or x.is_code), 0.0),
        repeats=True,
        direction=1,
        knots=_no_knots,
    ),
    "offset": FactorKind(
        value=lambda u, x: apply(SUB, x, u),
        offers=lambda x: _where(
            x.is_number and x.is_remote and not x.is_code, roundest(x.low, x.median)
        ),
        repeats=True,
        direction=1,
        knots=_no_knots,
    ),
    "shifted log": FactorKind(
        value=lambda u, x: apply(LN, apply(ADD, u, x)),
        slope=lambda u, x, value: apply(QUOTIENT, 1.0, apply(ADD, u, x)),
        offers=_shifts,
        clutter=0.05,
        limits=_shift_limits,
        direction=1,
    ),
    "log": FactorKind(
        value=lambda u, x: apply(LN, apply(MAX, x, u)),
        slope=lambda u, x, value: apply(QUOTIENT, apply(GREATER, u, x), u),
        offers=lambda x: (1.0 if x.low >= 1 else x.guard,) if x.has_ratios and x.low > 0 else (),
        clutter=0.1,
        limits=lambda x: (x.guard, max(x.median, x.guard)),
        direction=1,
    ),
    "reciprocal": FactorKind(
        value=lambda u, x: apply(QUOTIENT, 1.0, apply(MAX, x, u)),
        slope=lambda u, x, value: apply(
            MUL, apply(GREATER, u, x), apply(MUL, value, apply(ops.NEG, value))
        ),
        offers=lambda x: (x.guard,) if x.has_ratios and x.low > 0 else (),
        clutter=0.2,
        limits=lambda x: (x.guard, max(x.inner[1], x.guard)),
        direction=-1,
        is_positive=True,
    ),
    "shifted reciprocal": FactorKind(
        value=lambda u, x: apply(QUOTIENT, 1.0, apply(ADD, u, x)),
        slope=lambda u, x, value: apply(MUL, value, apply(ops.NEG, value)),
        offers=lambda x: _shifts(x) if x.low < x.median / 4 or not x.low else (),
        clutter=0.5,
        limits=_shift_limits,
    ),
    "cap": FactorKind(
        value=lambda u, x: apply(MIN, x, u),
        slope=lambda u, x, value: apply(GREATER, x, u),
        offers=_near_knots,
        clutter=0.15,
        direction=1,
        knots=_one_knot,
    ),
    "hinge": FactorKind(
        value=lambda u, x: apply(MAX, apply(SUB, x, u), 0.0),
        slope=lambda u, x, value: apply(ops.NEG, apply(GREATER, x, u)),
        offers=lambda x: x.knots,
        clutter=0.2,
        direction=1,
        is_positive=True,
        knots=_one_knot,
    ),
    "floor": FactorKind(
        value=lambda u, x: apply(MAX, x, u),
        slope=lambda u, x, value: apply(GREATER, u, x),
        offers=_near_knots,
        clutter=0.25,
        is_mirror=True,
        direction=1,
        knots=_one_knot,
    ),
    "shortfall": FactorKind(
        value=lambda u, x: apply(MAX, apply(SUB, u, x), 0.0),
        slope=lambda u, x, value: apply(GREATER, u, x),
        offers=lambda x: x.knots,
        clutter=0.3,
        direction=-1,
        is_positive=True,
        knots=_one_knot,
    ),
    "distance": FactorKind(
        value=lambda u, x: apply(ops.ABS, apply(SUB, x, u)),
        slope=lambda u, x, value: apply(SUB, apply(GREATER, u, x), apply(GREATER, x, u)),
        offers=lambda x: [t for t in x.knots if x.middle[0] <= t <= x.middle[1] and not x.is_date],
        clutter=0.5,
        limits=lambda x: x.middle,
        is_positive=True,
        knots=_one_knot,
    ),
    "parabola": FactorKind(
        value=lambda u, x: apply(ops.SQUARE, apply(SUB, x, u)),
        slope=lambda u, x, value: apply(MUL, 2.0, apply(SUB, u, x)),
        offers=lambda x: _where(
            x.is_measure and not x.is_date, *(x.at_share(at) for at in _VERTICES)
        ),
        clutter=0.15,
        limits=lambda x: (x.at_share(-9.0), x.at_share(10.0)),
        is_positive=True,
    ),
    # It is not monotone, since an unguarded square turns at zero.
    "power": FactorKind(
        value=lambda u, x: apply(ops.POWER, x, u),
        slope=_power_slope,
        offers=lambda x: _where(x.has_ratios and x.is_amount, 0.5, 2.0),
        clutter=0.1,
        limits=lambda x: (0.1, 4.0),
    ),
    "guarded power": FactorKind(
        value=lambda u, x: apply(ops.POWER, apply(MAX, x, 0.0), u),
        slope=_power_slope,
        offers=lambda x: _where(x.has_ratios and not x.is_amount, 0.5, 2.0),
        clutter=0.1,
        limits=lambda x: (0.1, 4.0),
        direction=1,
        is_positive=True,
    ),
    "hour": _season(24, _is_hours),
    "half day": _season(12, _is_hours),
    "year": _season(365.25, _spans_years),
    "half year": _season(365.25 / 2, _spans_years),
    "third of a year": _season(365.25 / 3, _spans_years),
}
