"""Training rows, and sums over blocks of them: on threads here, or on Dask's partitions."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from .._core.primitives import Array
from .._engine.threads import RANGE_ROWS, map_ranges

Result = TypeVar("Result")
_ROWS_IN_HAND = 16 * RANGE_ROWS  # the results of so many are held before they are combined


class Rows(NamedTuple):
    """`columns` has the shape (columns, rows) and holds the numbers that a formula reads.

    `weights` say how much each row counts, and `copies` how many equal rows it may stand for.
    `groups` has a number from 0 for each row, if the user gave any.
    """

    columns: Array
    target: Any
    weights: Array
    copies: Array
    groups: Any = None

    @property
    def size(self) -> int:
        return len(self.target)

    @property
    def observations(self) -> float:
        """The sum of the weights, without its last digits, which depend on their order."""
        return float(f"{self.weights.sum():.9g}")

    @property
    def with_groups(self) -> Array:
        """The columns, and then any groups."""
        return self.columns if self.groups is None else np.vstack([self.columns, self.groups])

    @classmethod
    def joined(cls, parts: Iterable["Rows"]) -> "Rows":
        return cls(*(np.hstack(x) for x in zip(*parts, strict=True) if x[0] is not None))

    def take(self, places: Any, factors: Array | float = 1.0) -> "Rows":
        """A compact float64 copy of some rows, with their weights times `factors`."""
        columns = np.ascontiguousarray(self.columns[:, places], np.float64)
        weights, copies = self.weights[places] * factors, np.array(self.copies[places])
        groups = None if self.groups is None else self.groups[places]
        return Rows(columns, self.target[places], weights, copies, groups)


def added(first: Any, second: Any) -> Any:
    """Two tuples, part by part."""
    return tuple(a + b for a, b in zip(first, second, strict=True))


class Blocks(Protocol):
    """All the rows of a fit. Its blocks never depend on the count of threads or workers."""

    @property
    def size(self) -> int: ...

    def total(
        self, work: Callable[[Rows, int], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        """Combine, in order, what `work` makes of each block and the number of its first row."""


@dataclass(frozen=True)
class Changed:
    """Some blocks, with what a function makes of their rows."""

    blocks: Blocks
    change: Callable[[Rows], Rows]

    @property
    def size(self) -> int:
        return self.blocks.size

    def total(
        self, work: Callable[[Rows, int], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        return self.blocks.total(partial(_on_changed, work, self.change), combine)


def _on_changed(work: Any, change: Callable[[Rows], Rows], rows: Rows, first: int) -> Any:
    return work(change(rows), first)


@dataclass(frozen=True)
class Stored:
    """Rows in memory, in any layout and type. The first has the number `first`."""

    rows: Rows
    n_jobs: int | None = None
    first: int = 0

    @property
    def size(self) -> int:
        return self.rows.size

    def total(
        self, work: Callable[[Rows, int], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        def on_range(shift: int, start: int, stop: int) -> Result:
            block = self.rows.take(slice(shift + start, shift + stop))
            return work(block, self.first + shift + start)

        def results(shift: int) -> list[Result]:
            count = min(self.size - shift, _ROWS_IN_HAND)
            return map_ranges(partial(on_range, shift), count, self.n_jobs)

        shifts = range(0, self.size, _ROWS_IN_HAND)
        return reduce(combine, (result for shift in shifts for result in results(shift)))
