"""The outputs of a population's parts, from which children are put together."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._core.primitives import Array
from ..._engine.breeding import breed
from ..._engine.evaluation import evaluate, run
from ..._engine.samples import Trees
from ..._engine.threads import map_ranges
from .lineage import Chain, Part

_MOST_BYTES = 2**29


class TermStore:
    """A row of `terms` for each part's slot. Past its budget it evaluates them anew each time."""

    def __init__(self, columns: Array, n_jobs: int | None) -> None:
        self._columns, self._n_jobs = columns, n_jobs
        self._terms: Array | None = np.empty((0, columns.shape[1]))
        self._steps, self._multiplies = np.empty(0), np.empty(0, bool)
        self._free: list[int] = []

    def reserve(self, count: int, living: Iterable[Chain]) -> None:
        """Make room for so many parts. Only those of the `living` keep their slots."""
        if len(self._free) >= count:
            return
        taken = {part.slot for part in set[Part]().union(*living)}
        size, wanted = len(self._steps), len(taken) + count
        if size < wanted + wanted // 4:  # or the living would be gone through too often
            size = 2 * wanted
            self._steps = np.resize(self._steps, size)
            self._multiplies = np.resize(self._multiplies, size)
            old, n_rows = self._terms, self._columns.shape[1]
            self._terms = None
            if old is not None and 8 * size * n_rows <= _MOST_BYTES:
                self._terms = np.empty((size, n_rows))
                self._terms[: len(old)] = old
        self._free = [slot for slot in reversed(range(size)) if slot not in taken]

    def add(self, parts: Sequence[Part], source: Trees | Array | None = None) -> None:
        """`source` is their trees or their outputs, if either is at hand."""
        if not parts:
            return
        taken = self._free[-len(parts) :]
        del self._free[-len(parts) :]
        for part, slot in zip(parts, taken, strict=True):
            part.slot = slot
        slots = np.array(taken)
        self._steps[slots] = [part.step for part in parts]
        self._multiplies[slots] = [part.multiplies for part in parts]
        if self._terms is None:
            return
        if isinstance(source, Trees):
            assert source.program is not None
            run(source.program.redirected(slots), self._columns, self._n_jobs, self._terms)
            return
        if source is None:
            source = evaluate([part.term for part in parts], self._columns, self._n_jobs)
        self._terms[slots] = source

    def breed(self, plans: Any, sources: list[Chain], parents: Array, children: Array) -> None:
        """As the kernel, with each child's parts for its places."""
        places = np.fromiter([part.slot for own in sources for part in own], np.int64)
        if self._terms is not None:
            kept = places, self._steps, self._multiplies, self._terms, 0
            fill = partial(breed, plans, *kept, parents, children)
        else:
            slots, firsts, places = np.unique(places, return_index=True, return_inverse=True)
            parts = [part for own in sources for part in own]
            nodes = [parts[at].term for at in firsts.tolist()]
            moves = places, self._steps[slots], self._multiplies[slots]

            def fill(start: int, stop: int) -> None:  # type: ignore[misc]
                terms = evaluate(nodes, self._columns[:, start:stop]) if nodes else parents
                breed(plans, *moves, terms, start, parents, children, start, stop)

        map_ranges(fill, self._columns.shape[1], self._n_jobs)
