"""Mutants that are only a seed and a step until their outputs or their formulas are wanted."""

import struct
from typing import Any

import numpy as np

from .._core.graph import Node, UnhashedNode, constant
from .._core.mutations import Mutation
from .._core.primitives import CONST, REF
from .._engine.growth import Grower, Shape
from .variants import Form

#: What a memo needs of a mutant: its seed, its step, and minus the address of its parent's memo.
pack_mutant = struct.Struct("qdd").pack


class Mutator:
    """Grows the mutations of one form from their seeds. `growth` is as for a `Grower`."""

    def __init__(self, form: Form, growth: tuple[Any, int, int, Shape]) -> None:
        head = Node(*Mutation(0.0, constant(0.0), form.multiplies).prefix(b"", b""))
        words = [number if op == CONST else op for op, number in head.tokens()]
        self._step_at, self._multiplies = len(words) - 1, form.multiplies
        self._mutants = Grower((*words, *form.words, REF), *growth, len(words))
        self.terms = Grower(form.words, *growth)

    def trees(self, packed: bytes) -> tuple[Any, Any, Any]:
        """The opcodes, the arguments and the ends of those mutants' flat trees."""
        numbers = np.frombuffer(packed)
        ops, args, ends = self._mutants.each(numbers.view(np.int64)[::3].copy())
        args[self._step_at], args[ends[:-1] + self._step_at] = numbers[1], numbers[4::3]
        args[ends - 1] = numbers[2::3]
        return ops, args, ends

    def node(self, base: Node, seed: int, step: float) -> Node:
        ops, args = self.terms.one(seed)
        return Mutation(step, UnhashedNode(bytes(ops), bytes(args)), self._multiplies).on(base)


class SeededMutant(Node):
    """It becomes a plain node when it is first read. Most children never are."""

    __slots__ = ()

    def __init__(self, mutator: Mutator, base: Node, seed: int, step: float) -> None:
        self.recipe = mutator, base, seed, step

    def __eq__(self, other: object) -> bool:
        is_parent = any(other is part for part in self.recipe)
        return not is_parent and Node.__eq__(self, other)

    __hash__ = Node.__hash__

    def __getattr__(self, name: str) -> Any:
        unbuilt, node = [], self
        while recipe := node.recipe:  # a pedigree is too deep for recursion
            unbuilt.append((node, recipe))
            if type(node := recipe[1]) is not SeededMutant:
                break
        for node, (mutator, *given) in reversed(unbuilt):
            built = mutator.node(*given)
            UnhashedNode.__init__(node, built.ops, built.args, built.parents)  # type: ignore[arg-type]
            node.__class__, node.recipe = UnhashedNode, ()  # type: ignore[assignment]
        return getattr(self, name)
