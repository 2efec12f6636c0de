"""The bases and mutations that a population's chains refer to, each in a numbered slot."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._core.graph import Node, apply, shared
from ..._core.primitives import ADD, MUL, Array
from ..._engine.evaluation import evaluate
from ..._engine.lanes import VECTOR_BYTES
from ..space import Space
from .lineage import Chain, Part

_MOST_BYTES = 2**29


def vectors(count: int, space: Space) -> tuple[Array, Any]:
    """A matrix for so many outputs, each from the start of a cache line, and their addresses."""
    memory = np.zeros(count * space.width + VECTOR_BYTES // 8)
    skipped = -memory.ctypes.data % VECTOR_BYTES // 8
    matrix = memory[skipped : skipped + count * space.width].reshape(count, space.width)
    return matrix[:, : space.n_rows], matrix.ctypes.data + 8 * space.width * np.arange(count)


class PartStore:
    """If it `keeps` their outputs, `homes` has an address for each. Past its budget it has none."""

    def __init__(self, space: Space, keeps: bool) -> None:
        self._space, self._keeps, self._rows = space, keeps, list[Array]()
        self.parts: Any = np.empty(0, object)  # and `indices`, as `Members` takes them
        self.indices = np.empty(0, np.int64)
        self.factors, self.homes = np.empty(0, np.uint8), np.empty(0, np.int64)

    def reserve(self, count: int) -> None:
        """Make so many slots in all."""
        if count <= (known := len(self.parts)):
            return
        more = max(count - known, known // 2)
        self.parts = np.append(self.parts, np.empty(more, object))
        self.indices = np.append(self.indices, np.zeros(more, np.int64))
        self.factors = np.append(self.factors, np.zeros(more, np.uint8))
        self._keeps &= 8 * (known + more) * self._space.width <= _MOST_BYTES
        if self._keeps:
            rows, homes = vectors(more, self._space)
            self._rows += list(rows)
            self.homes = np.append(self.homes, homes)
        else:
            self._rows, self.homes = [], np.empty(0, np.int64)

    def put(self, slots: Any, parts: dict[int, Part], multiply: bool) -> None:
        """Their outputs are for the caller to store."""
        self.parts[slots], self.factors[slots] = parts, multiply
        self.indices[slots] = np.arange(len(slots))

    def outputs(self, slots: Any) -> list[Array]:
        return [self._rows[slot] for slot in slots.tolist()]

    def adopt(self, chains: Sequence[Chain]) -> Any:
        """Hold just these individuals' parts, and return the chains of their slots."""
        parts = dict.fromkeys(part for chain in chains for part in chain)
        slots, bases = {part: at for at, part in enumerate(parts)}, {x[0] for x in chains}
        self.reserve(len(slots))
        self.parts[: len(slots)] = [{0: part} for part in slots]
        self.indices[:] = 0
        self.factors[: len(slots)] = [part.multiplies for part in slots]
        if self._keeps:
            nodes = [part.term if part in bases else _change(part) for part in slots]
            outputs = evaluate(nodes, self._space.columns, self._space.n_jobs)
            for row, own in zip(self._rows, outputs, strict=False):
                row[:] = own
        table = np.zeros((len(chains), 1 + max(map(len, chains))), np.int32)
        for place, chain in enumerate(chains):
            table[place, : 1 + len(chain)] = len(chain), *map(slots.__getitem__, chain)
        return table


def _change(part: Part) -> Node:
    """What the mutation adds, or multiplies by."""
    change = apply(MUL, part.step, shared(part.term))
    return apply(ADD, 1.0, change) if part.multiplies else change
