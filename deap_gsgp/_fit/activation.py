"""The values and slopes of tuned factors, as one program for all those of a sum."""

from functools import lru_cache

from .._core.graph import Node, shared, variable
from .._core.primitives import Array
from .._engine.evaluation import run
from .._engine.program import Program, for_graph
from .._model.factors import FactorKind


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
