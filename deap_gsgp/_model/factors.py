"""The table of factors. A factor is a function of u, and a plain one also of a column x.

A row gives that function and its slope by u as formulas, which the engine evaluates, and the ways
in which it is drawn. For the accurate climbs u is a weighted sum of features and products. In a
plain formula it is one constant. No other code knows one kind from another.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from random import Random
from typing import NamedTuple

from .._core import primitives as ops
from .._core.graph import Node, apply, shared, variable
from .._core.lazy import lazy
from .._core.primitives import ADD, GREATER, LN, MAX, MIN, MUL, QUOTIENT, SIN, SUB, TANH, Array
from .._core.round_numbers import roundest, to_digits
from .._data.column_summary import Spread
from .._engine.evaluation import run
from .._engine.program import Program, for_graph

# The function by whose name users allow each primitive that has no name of its own.
_ALLOWED_AS = {LN: ops.LOG, QUOTIENT: ops.DIV, ops.POWER: ops.SQRT, GREATER: MAX}
_ALWAYS_ALLOWED = {ops.INPUT, ops.CONST, ops.MISSING}


class Opening(NamedTuple):
    """One way to draw u = w0 + w1·a + w2·b + w3·c, in standardised inputs.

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


class Plain(NamedTuple):
    """How a kind enters a plain formula: `offers` gives the constants to try on a column."""

    offers: Callable[[Spread], Iterable[float]]
    #: How much harder it is to read than the column itself, where a product of two counts 1.
    clutter: float
    #: The range within which the constant is tuned, if the kind has a slope.
    limits: Callable[[Spread], tuple[float, float]] = lambda spread: spread.inner
    #: A kind with less clutter that differs from it only by a constant and perhaps a sign.
    plainer: str | None = None
    #: For a threshold, 1 if it holds above the constant and −1 if below.
    side: int = 0
    #: For a test of labels, u is 1 where x is one of its constants. 1 if it holds there, else −1.
    members: int = 0
    #: Whether it is a test, which gets x with its gaps. Any other kind gets a stand-in for them.
    is_test: bool = False
    #: Whether a product may hold it twice, which makes a square.
    repeats: bool = False
    #: 1 if it never falls as x rises and −1 if it never rises, wherever it is defined.
    slant: int = 0
    #: Whether it is never negative, on any row. So is every test.
    is_positive: bool = False


@dataclass(frozen=True, eq=False)
class FactorKind:
    """`value` gets u and x, and `slope` also the value.

    The accurate climbs draw it by its `openings`, and plain formulas as `plain` says, but only
    where all its functions are allowed.
    """

    value: Callable[[Node, Node], Node]
    slope: Callable[[Node, Node, Node], Node] | None = None
    openings: tuple[Opening, ...] = ()
    plain: Plain | None = None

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


def _near_knots(x: Spread) -> list[float]:
    return [] if x.is_remote else x.knots


def _shifts(x: Spread) -> tuple[float, ...]:
    """1 is free, and suits a count or a large amount."""
    if not (x.has_ratios and x.is_amount):
        return ()
    typical = x.median or x.quantile(0.98) / 4 or x.high / 4
    return (*_where(x.high >= 4, 1.0), typical / 8, typical * 0.7)


def _shift_limits(x: Spread) -> tuple[float, float]:
    return x.guard / 10, x.quantile(0.9) or x.high


def _powers(is_amount: bool) -> Plain:
    return Plain(
        lambda x: _where(x.has_ratios and x.is_amount == is_amount, 0.5, 2.0),
        0.1,
        lambda x: (0.1, 4.0),
        slant=int(not is_amount),  # an unguarded square turns at zero
        is_positive=not is_amount,
    )


def _power_slope(u: Node, x: Node, value: Node) -> Node:
    return apply(MUL, value, apply(LN, apply(MAX, x, 1e-300)))


def _threshold_on(side: int) -> Plain:
    return Plain(
        lambda x: [x.threshold(at, at, side) for at in x.cuts],
        0.2 - 0.02 * side,
        plainer=None if side > 0 else "above",
        side=side,
        slant=side,
        is_test=True,
    )


def _season(period: float, applies: Callable[[Spread], bool]) -> FactorKind:
    """A sine for a real period. Five digits of its frequency drift by under 1% in 200 turns."""
    frequency = to_digits(2 * math.pi / period, 3 if period < 100 else 5)
    return FactorKind(
        value=lambda u, x: apply(SIN, apply(ADD, apply(MUL, frequency, x), u)),
        slope=lambda u, x, value: apply(ops.COS, apply(ADD, apply(MUL, frequency, x), u)),
        plain=Plain(lambda x: _where(applies(x), 0.4, 1.2, 2.0, 2.8), 0.1, lambda x: (-7.0, 7.0)),
    )


def _counts(x: Spread, period: int, *firsts: int) -> bool:
    """Whether the values are the whole numbers of one turn."""
    return any(x.values.tolist() == list(range(first, first + period)) for first in firsts)


FACTORS = {
    "step": FactorKind(
        value=lambda u, x: apply(ADD, 1.0, apply(TANH, u)),
        slope=lambda u, x, value: apply(MUL, value, apply(SUB, 2.0, value)),
        openings=(Opening(1.0, _threshold, has_knot=True),),
    ),
    "neuron": FactorKind(
        value=lambda u, x: apply(TANH, u),
        slope=lambda u, x, value: apply(SUB, 1.0, apply(MUL, value, value)),
        openings=(Opening(1.0, _blend, has_knot=True, takes_flags=True),),
    ),
    "wave": FactorKind(
        value=lambda u, x: apply(SIN, u),
        # The engine's sine is vectorised, and its cosine is not.
        slope=lambda u, x, value: apply(SIN, apply(ADD, u, math.pi / 2)),
        openings=(Opening(0.3, _wave), Opening(0.5, _interaction, is_product=True, extends=False)),
    ),
    # Patches are products of this and of the tests below.
    "rise": FactorKind(lambda u, x: apply(MIN, 1.0, apply(MAX, 0.0, u))),
    "among": FactorKind(
        lambda u, x: u, plain=Plain(lambda x: x.labels, 0.01, members=1, is_test=True)
    ),
    "not among": FactorKind(
        value=lambda u, x: apply(SUB, 1.0, u),
        plain=Plain(
            lambda x: x.labels if len(x.values) > 2 else (),
            0.3,
            plainer="among",
            members=-1,
            is_test=True,
        ),
    ),
    "missing": FactorKind(
        value=lambda u, x: apply(ops.MISSING, x),
        plain=Plain(lambda x: _where(x.gaps >= x.fewest, 0.0), 0.0, is_test=True),
    ),
    "present": FactorKind(
        value=lambda u, x: apply(SUB, 1.0, apply(ops.MISSING, x)),
        plain=Plain(
            lambda x: _where(x.gaps >= x.fewest, 0.0), 0.1, plainer="missing", is_test=True
        ),
    ),
    "itself": FactorKind(
        value=lambda u, x: x,
        plain=Plain(
            lambda x: _where(x.is_number and not (x.is_remote or x.is_code), 0.0),
            0.0,
            repeats=True,
            slant=1,
        ),
    ),
    "offset": FactorKind(
        value=lambda u, x: apply(SUB, x, u),
        plain=Plain(
            lambda x: _where(
                x.is_number and x.is_remote and not x.is_code, roundest(x.low, x.median)
            ),
            0.0,
            slant=1,
        ),
    ),
    "shifted log": FactorKind(
        value=lambda u, x: apply(LN, apply(ADD, u, x)),
        slope=lambda u, x, value: apply(QUOTIENT, 1.0, apply(ADD, u, x)),
        plain=Plain(_shifts, 0.05, _shift_limits, slant=1),
    ),
    "log": FactorKind(
        value=lambda u, x: apply(LN, apply(MAX, x, u)),
        slope=lambda u, x, value: apply(QUOTIENT, apply(GREATER, u, x), u),
        plain=Plain(
            lambda x: (1.0 if x.low >= 1 else x.guard,) if x.has_ratios and x.low > 0 else (),
            0.1,
            lambda x: (x.guard, max(x.median, x.guard)),
            slant=1,
        ),
    ),
    "reciprocal": FactorKind(
        value=lambda u, x: apply(QUOTIENT, 1.0, apply(MAX, x, u)),
        slope=lambda u, x, value: apply(
            MUL, apply(GREATER, u, x), apply(MUL, value, apply(ops.NEG, value))
        ),
        plain=Plain(
            lambda x: (x.guard,) if x.has_ratios and x.low > 0 else (),
            0.2,
            lambda x: (x.guard, max(x.inner[1], x.guard)),
            slant=-1,
            is_positive=True,
        ),
    ),
    "shifted reciprocal": FactorKind(
        value=lambda u, x: apply(QUOTIENT, 1.0, apply(ADD, u, x)),
        slope=lambda u, x, value: apply(MUL, value, apply(ops.NEG, value)),
        plain=Plain(
            lambda x: _shifts(x) if x.low < x.median / 4 or not x.low else (), 0.5, _shift_limits
        ),
    ),
    "cap": FactorKind(
        value=lambda u, x: apply(MIN, x, u),
        slope=lambda u, x, value: apply(GREATER, x, u),
        plain=Plain(_near_knots, 0.15, slant=1),
    ),
    "ramp": FactorKind(
        value=lambda u, x: apply(MAX, apply(SUB, x, u), 0.0),
        slope=lambda u, x, value: apply(ops.NEG, apply(GREATER, x, u)),
        plain=Plain(lambda x: x.knots, 0.2, slant=1, is_positive=True),
    ),
    "floor": FactorKind(
        value=lambda u, x: apply(MAX, x, u),
        slope=lambda u, x, value: apply(GREATER, u, x),
        plain=Plain(_near_knots, 0.25, plainer="ramp", slant=1),
    ),
    "shortfall": FactorKind(
        value=lambda u, x: apply(MAX, apply(SUB, u, x), 0.0),
        slope=lambda u, x, value: apply(GREATER, u, x),
        plain=Plain(lambda x: x.knots, 0.3, plainer="cap", slant=-1, is_positive=True),
    ),
    "above": FactorKind(lambda u, x: apply(GREATER, x, u), plain=_threshold_on(1)),
    "below": FactorKind(lambda u, x: apply(GREATER, u, x), plain=_threshold_on(-1)),
    "distance": FactorKind(
        value=lambda u, x: apply(ops.ABS, apply(SUB, x, u)),
        slope=lambda u, x, value: apply(SUB, apply(GREATER, u, x), apply(GREATER, x, u)),
        plain=Plain(
            lambda x: [t for t in x.knots if x.middle[0] <= t <= x.middle[1]],
            0.5,
            lambda x: x.middle,
            is_positive=True,
        ),
    ),
    "power": FactorKind(lambda u, x: apply(ops.POWER, x, u), _power_slope, plain=_powers(True)),
    "guarded power": FactorKind(
        lambda u, x: apply(ops.POWER, apply(MAX, x, 0.0), u), _power_slope, plain=_powers(False)
    ),
    "hour": _season(24, lambda x: _counts(x, 24, 0, 1)),
    "month": _season(12, lambda x: _counts(x, 12, 1)),
    "year": _season(365.25, lambda x: x.column.kind == "date" and x.high - x.low > 540),
}


def activate(kinds: tuple[FactorKind, ...], operands: Array) -> Array:
    """A row of values for each kind, and then a row of slopes for each.

    The operands have a row of u for each kind, and then a row of x for each, if any reads it.
    """
    return run(_program(kinds), operands) if kinds else operands


@lru_cache(maxsize=1024)
def _program(kinds: tuple[FactorKind, ...]) -> Program:
    pairs = [_formulas(kind, place, len(kinds)) for place, kind in enumerate(kinds)]
    roots = [pair[side] for side in (0, 1) for pair in pairs]
    return for_graph(roots, roots, 2 * len(kinds))


@lru_cache(maxsize=4096)
def _formulas(kind: FactorKind, place: int, count: int) -> tuple[Node, Node]:
    assert kind.slope is not None
    u, x = variable(place), variable(count + place)
    value = kind.value(u, x)
    return value, kind.slope(u, x, shared(value))
