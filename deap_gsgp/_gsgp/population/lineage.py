"""Individuals as tuples of shared parts. Only those that are looked at become nodes."""

from collections.abc import Iterator, Sequence
from operator import getitem
from typing import Any

import numpy as np

from ..._core.graph import Node, blend
from ..._core.mutations import Mutation, split_mutations
from ..._core.primitives import Array
from ..._engine.samples import Trees

#: A base, and the mutations on it from the oldest on.
Chain = tuple["Part", ...]


class Part:
    """A base or a mutation, whose `term` is a node or the tree at `index` in a sample.

    A base that has `parents` is their crossover, and until it is built its term is the mask.
    """

    __slots__ = ("_after", "_before", "_index", "_term", "multiplies", "parents", "step")

    def __init__(
        self,
        term: Node | Trees,
        index: int = 0,
        step: float = 0.0,
        multiplies: bool = False,
        parents: tuple[Chain, ...] = (),
    ) -> None:
        self._term, self._index, self.step, self.multiplies = term, index, step, multiplies
        self.parents = parents
        self._before: Node | None = None

    @property
    def term(self) -> Node:
        pending = [self]  # a pedigree is too deep for recursion
        while self.parents:
            base = pending[-1]
            if unbuilt := [parent[0] for parent in base.parents if parent[0].parents]:
                pending += unbuilt
            elif pending.pop().parents:
                base._term, base.parents = blend(base._tree(), *map(node_of, base.parents)), ()
        return self._tree()

    def _tree(self) -> Node:
        if isinstance(self._term, Trees):
            self._term = self._term.node(self._index)
        return self._term

    def on(self, node: Node) -> Node:
        """Relatives share most of their chains, so the latest result is kept."""
        if self._before is not node:
            self._after = Mutation(self.step, self._tree(), self.multiplies).on(node)
            self._before = node
        return self._after


def node_of(chain: Chain) -> Node:
    node = chain[0].term
    for part in chain[1:]:
        node = part.on(node)
    return node


def chains_of(nodes: Sequence[Node]) -> list[Chain]:
    """Undo `node_of`, with one part for each that they share."""
    split = [split_mutations(node) for node in nodes]
    bases = {base: Part(base) for base, _ in split}
    parts = {x: Part(x.term, 0, x.step, x.multiplies) for _, own in split for x in own}
    return [(bases[base], *map(parts.__getitem__, own)) for base, own in split]


class Mutations(dict[int, Part]):
    """A generation's, by their places in `trees`. Each is made when it is first wanted."""

    def __init__(self, trees: Trees, steps: Array) -> None:
        self._trees, self._steps = trees, steps

    def __missing__(self, index: int) -> Part:
        self[index] = Part(self._trees, index, self._steps.item(index), self._trees.multiplies)
        return self[index]


class Members:
    """A population as `descend` has it. The part in slot k is `parts[k][indices[k]]`."""

    def __init__(self, slots: Any, parts: Any, indices: Any) -> None:
        self.slots, self._parts, self._indices = slots, parts.copy(), indices.copy()

    def chain(self, place: int) -> Chain:
        row = self.slots[place, 1 : 1 + self.slots.item(place, 0)]
        return tuple(map(getitem, self._parts.take(row), self._indices.take(row).tolist()))

    def sorted(self) -> Any:
        """The members' places, with those that begin alike together."""
        count, width = self.slots.shape
        return np.ndarray(count, f"S{4 * width - 4}", self.slots, 4, (4 * width,)).argsort()

    def __iter__(self) -> Iterator[Node]:
        return map(node_of, map(self.chain, range(len(self.slots))))
