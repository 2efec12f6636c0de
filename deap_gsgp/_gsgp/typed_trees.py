"""Random trees of a strongly typed primitive set, which the compiled grower cannot make."""

import random
from collections.abc import Iterable
from typing import Any

from deap import gp

from .._engine.growth import Shape

_MOST_DEPTH = 64  # only a type with no terminal grows past its limit


def is_typed(pset: Any, primitives: Iterable[Any]) -> bool:
    kinds = {kind for primitive in primitives for kind in (*primitive.args, primitive.ret)}
    return bool(kinds.union(pset.mapping[name].ret for name in pset.arguments) - {pset.ret})


class TypedGrower:
    """`tests` are the truth values that are made of no others: inputs, and such as x < y."""

    def __init__(self, pset: Any) -> None:
        self._primitives, self._terminals, self._result = pset.primitives, pset.terminals, pset.ret
        self.tests = [x for x in map(pset.mapping.get, pset.arguments) if x.ret is bool]
        self.tests += [x for x in pset.primitives.get(bool, ()) if set(x.args) - {bool}]

    def tree(
        self, shape: Shape, source: random.Random, root: Any = None, kind: Any = None
    ) -> list[Any]:
        """DEAP's nodes, under that `root` or of that type, if either is given."""
        limit = source.randint(shape.min_depth, shape.max_depth)
        is_full = source.random() < shape.full_probability
        nodes, waiting = list[Any](), [(kind or self._result, 0)]
        while waiting:
            kind, depth = waiting.pop()
            leaves, functions = self._terminals.get(kind, []), self._primitives.get(kind, [])
            if not (leaves or functions) or depth > _MOST_DEPTH:
                raise ValueError(f"The primitive set needs a terminal of the type {kind}.")
            chance = shape.leaf_probability
            if chance is None:
                chance = len(leaves) / (len(leaves) + len(functions)) if depth else 0.0
            is_leaf = depth >= limit or (not is_full and source.random() < chance)
            choices = (leaves if is_leaf else functions) or leaves or functions
            node = source.choice(choices) if nodes or root is None else root
            nodes.append(node() if isinstance(node, gp.MetaEphemeral) else node)
            waiting += [(each, depth + 1) for each in reversed(getattr(node, "args", ()))]
        return nodes
