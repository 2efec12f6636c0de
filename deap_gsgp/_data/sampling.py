"""Samples that keep what is rare, with weights that make up for it."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._core.columns import Column
from .._core.primitives import Array
from .rows import Blocks, Rows, added

# The shares of a sample that may be added for the target's rare kinds, and for the columns'.
_TARGET_SHARE, _COLUMN_SHARE = 0.5, 0.2
_SURE_COUNT = 30  # a class of which so many rows are expected is never left out


@dataclass(frozen=True)
class Sampler:
    """A row's kinds are its labels, and whether each number is lowest, highest or missing.

    `target` describes the target as one more column.
    """

    columns: Sequence[Column]
    target: Column

    def _kinds(self, rows: Rows) -> Iterator[tuple[Any, int]]:
        """For the target and each column, each row's kind and how many there can be."""
        pairs = zip((self.target, *self.columns), (rows.target, *rows.columns), strict=True)
        for column, values in pairs:
            if column.levels:
                yield np.fmax(values + 2, 0).astype(np.intp), len(column.levels) + 2
            else:
                kinds = (values == column.low) + (values == column.high) * np.uint8(2)
                yield np.where(np.isnan(values), 3, kinds) if column.had_missing else kinds, 4

    def _counts(self, size: int, rows: Rows, first: int) -> tuple[Any, ...]:
        """The rows' mean weight times their share of all, and the count of each kind."""
        counts = (np.bincount(kinds, minlength=count) for kinds, count in self._kinds(rows))
        return (rows.weights / size).sum(), *counts

    def draw(
        self, blocks: Blocks, size: int, seed: int, urgency: Callable[[Rows], Array] | None = None
    ) -> Rows:
        """About `size` rows, heavy ones sooner, and more of rare kinds.

        `urgency` multiplies each row's chance.
        """
        chances, least, weight = None, size / blocks.size, 1.0
        if least < 1:
            weight, own, *others = blocks.total(partial(self._counts, blocks.size), added)
            quota = _COLUMN_SHARE * size / sum(map(np.count_nonzero, others))
            each = max(_TARGET_SHARE * size / np.count_nonzero(own), _SURE_COUNT)
            chances = [each / np.maximum(own, 1)]
            chances += [quota / np.maximum(counts, 1) for counts in others]
        work = partial(self._drawn, chances, least, weight, urgency, seed)
        return Rows.joined(blocks.total(work, operator.add))

    def _drawn(
        self,
        chances: Any,
        least: float,
        weight: float,
        urgency: Any,
        seed: int,
        rows: Rows,
        first: int,
    ) -> list[Rows]:
        if chances is None:
            return [rows]
        own = least * (1 + rows.weights / weight) / 2
        own *= 1.0 if urgency is None else np.fmax(urgency(rows), 1.0)
        for (kinds, _), table in zip(self._kinds(rows), chances, strict=True):
            np.maximum(own, table[kinds], out=own)
        places = np.flatnonzero(np.random.default_rng([seed, first]).random(rows.size) < own)
        return [rows.take(places, 1 / np.minimum(own[places], 1.0))]
