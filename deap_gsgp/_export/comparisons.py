"""The comparisons in `operator` that are no primitives, spelt with those that are."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from .._core.graph import Node, apply, shared
from .._core.primitives import EQUAL, GREATER, NOT, OR, Callee
from .._core.substitution import spelt_out


def _at_least(a: Node, b: Node) -> Node:
    a, b = shared(a), shared(b)
    return apply(OR, apply(GREATER, a, b), apply(EQUAL, a, b))


_SPELLINGS: dict[Any, Callable[[Node, Node], Node]] = {
    operator.lt: lambda a, b: apply(GREATER, b, a),
    operator.le: lambda a, b: _at_least(b, a),
    operator.ge: _at_least,
    operator.ne: lambda a, b: apply(NOT, apply(EQUAL, a, b)),
}


def _spelling(function: Callee) -> Callable[[Node, Node], Node] | None:
    """By identity, never by name. The user's function is the argument of what calls it."""
    wrapped = getattr(function.call, "args", ())
    return next((form for own, form in _SPELLINGS.items() if any(x is own for x in wrapped)), None)


def with_comparisons(roots: Sequence[Node]) -> tuple[Node, ...]:
    """The same formulas, for which the user need not give a form of `lt`, `le`, `ge` or `ne`."""
    return spelt_out(roots, _spelling)
