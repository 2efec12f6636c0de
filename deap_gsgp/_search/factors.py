"""The table of factors. A factor is a function of u, a weighted sum of features and products.

A row gives that function and its slope as formulas, which the engine evaluates, and the ways in
which a new factor's u is drawn. No other code knows one kind from another.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from random import Random
from typing import NamedTuple

from .._core.graph import Node, apply, shared, variable
from .._core.primitives import ADD, CONST, INPUT, MUL, SIN, SUB, TANH, Array
from .._engine.evaluation import run
from .._engine.program import Program, for_graph
from .._numeric.lazy import lazy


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


@dataclass(frozen=True, eq=False)
class FactorKind:
    """`slope` gets u and the value. It is drawn only where all its functions are allowed."""

    value: Callable[[Node], Node]
    slope: Callable[[Node, Node], Node]
    openings: tuple[Opening, ...]

    @lazy
    def needs(self) -> set[int]:
        return set(self.value(variable(0)).ops) - {INPUT, CONST}


def _threshold(rng: Random) -> tuple[float, ...]:
    return 0.0, rng.choice([-0.5, 0.5]) * 16 ** rng.random()


def _blend(rng: Random) -> tuple[float, ...]:
    return 0.0, rng.choice([-0.7, 0.7]), rng.gauss(0, 0.7), rng.gauss(0, 0.7)


def _wave(rng: Random) -> tuple[float, ...]:
    return rng.gauss(0, 1), rng.uniform(0.5, 3)


def _interaction(rng: Random) -> tuple[float, ...]:
    return rng.uniform(-0.5, 0.5) * math.pi, rng.gauss(0, 1), rng.gauss(0, 1), rng.gauss(0, 0.5)


FACTORS = {
    "step": FactorKind(
        value=lambda u: apply(ADD, 1.0, apply(TANH, u)),
        slope=lambda u, value: apply(MUL, value, apply(SUB, 2.0, value)),
        openings=(Opening(1.0, _threshold, has_knot=True),),
    ),
    "neuron": FactorKind(
        value=lambda u: apply(TANH, u),
        slope=lambda u, value: apply(SUB, 1.0, apply(MUL, value, value)),
        openings=(Opening(1.0, _blend, has_knot=True, takes_flags=True),),
    ),
    "wave": FactorKind(
        value=lambda u: apply(SIN, u),
        # The engine's sine is vectorised, and its cosine is not.
        slope=lambda u, value: apply(SIN, apply(ADD, u, math.pi / 2)),
        openings=(Opening(0.3, _wave), Opening(0.5, _interaction, is_product=True, extends=False)),
    ),
}


def activate(kinds: tuple[FactorKind, ...], arguments: Array) -> Array:
    """A row of values for each row of arguments, and then a row of slopes for each."""
    return run(_program(kinds), arguments) if kinds else arguments


@lru_cache(maxsize=1024)
def _program(kinds: tuple[FactorKind, ...]) -> Program:
    pairs = [_formulas(kind, place) for place, kind in enumerate(kinds)]
    roots = [pair[side] for side in (0, 1) for pair in pairs]
    return for_graph(roots, roots, len(kinds))


@lru_cache(maxsize=1024)
def _formulas(kind: FactorKind, place: int) -> tuple[Node, Node]:
    value = kind.value(variable(place))
    return value, kind.slope(variable(place), shared(value))
