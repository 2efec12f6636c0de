"""Dask's tables: they stay on their partitions, and sums over their rows are made there."""

import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype

from .._core.columns import COMMON_LABELS, Column
from .._core.primitives import Array
from .arrays import as_matrix, check_aligned, check_shape, copy_weights, some_rows
from .describing import describe_array, describe_frame
from .encoding import factorized
from .frames import as_pandas
from .rows import Result, Rows, Stored
from .source import (
    Source,
    check_one_target,
    checked_target,
    counted_rows,
    encoded_rows,
    group_codes,
    source_of,
)
from .targets import Coding, Tally, Task

_DIGEST_ROWS = 100_000  # so many random rows stand for all in choosing medians and common labels
_FAN_IN = 8

_Partition = tuple[Any, Any, Array | None]  # X, y and the weights


def is_dask(X: Any) -> bool:
    return "dask" in sys.modules and sys.modules["dask"].is_dask_collection(X)


def in_memory(X: Any) -> Any:
    return X.compute() if is_dask(X) else X


def _shuffles(X: Any) -> set[str]:
    """The steps that make it, as in a merge, which order the rows anew each time that they run."""
    if not is_dask(X):
        return set()
    if hasattr(X, "lower_once"):
        names = {step._name for step in X.expr.lower_completely().walk()}
    else:
        names = {str(key[0] if isinstance(key, tuple) else key) for key in X.__dask_graph__()}
    return set(filter(re.compile("diskshuffle|p2p").search, names))


def paired(X: Any, **vectors: Any) -> list[Any]:
    """X and the vectors, with a row's values in the same place in each."""
    given = {"X": X} | vectors
    rows = {what: each for what, each in given.items() if is_dask(each) or np.iterable(each)}
    shuffles = {what: _shuffles(each) for what, each in rows.items()}
    if len(rows) > 1 and any(shuffles.values()):
        if others := [what for what in rows if shuffles[what] != shuffles["X"]]:
            raise ValueError(
                f"X and {others[0]} do not come from one Dask merge, sort or shuffle, so their "
                "rows may not pair up. Call persist() on the table, and take both from that."
            )
        given |= zip(rows, sys.modules["dask"].persist(*rows.values()), strict=True)
    check_aligned(**given)
    return list(given.values())


def heading(X: Any) -> Any:
    """A table with the same columns, which costs nothing to look at."""
    if not is_dask(X):
        return X
    return X._meta if hasattr(X, "columns") else np.zeros((1, X.shape[1]))


def _parts(X: Any) -> list[Any]:
    """A delayed table of whole rows for each partition."""
    if hasattr(X, "columns"):
        return X.to_delayed()
    if X.ndim != 2:
        as_matrix(np.zeros((1,) * X.ndim))  # which names the fault
    return X.rechunk({1: -1}).to_delayed().ravel().tolist()


def count_rows(X: Any) -> int:
    from dask import compute, delayed

    return sum(compute(*map(delayed(len), _parts(X))))


def _alongside(vector: Any, lengths: tuple[int, ...], what: str) -> list[Any]:
    """A vector of any kind, cut into parts of these lengths."""
    import dask.array

    if not is_dask(vector):
        if isinstance(vector, str):
            raise TypeError(f"{what} must hold the values, such as table[{vector!r}], not a name.")
        vector = np.asarray(as_pandas(vector))
        fits = vector.shape == (sum(lengths),)
        vector = dask.array.from_array(vector, chunks=(lengths,) if fits else -1)
    elif not hasattr(vector, "chunks") or np.isnan(vector.shape).any():
        # Dask's own conversion miscounts partitions that it has fused, as of Parquet files.
        parts = [dask.delayed(np.ravel)(part) for part in np.ravel(vector.to_delayed())]
        pairs = zip(parts, dask.compute(*map(dask.delayed(len), parts)), strict=True)
        vector = dask.array.concatenate(
            [dask.array.from_delayed(x, (n,), object) for x, n in pairs]
        )
    if vector.shape not in ((sum(lengths),), (sum(lengths), 1)):
        raise ValueError(f"{what} has shape {vector.shape}, but X has {sum(lengths)} rows.")
    return vector.reshape(-1).rechunk((lengths,)).to_delayed().tolist()


def _in_partition(number: int, work: Callable[..., Result], *arguments: Any) -> Result:
    """A row's number in a message counts from the start of its partition."""
    try:
        return work(*arguments)
    except ValueError as error:
        raise ValueError(f"In partition {number}: {error}") from None


def _checked(X: Any, y: Any, weights: Any, task: Task) -> _Partition:
    y, weights = checked_target(y, X.shape, task), copy_weights(weights, len(X), is_part=True)
    return as_pandas(X) if isinstance(X, pd.DataFrame) else as_matrix(X), y, weights


def _telling_rows(values: pd.Series) -> list[int]:
    """The places of a column's first missing value, and of its extremes or each label's first."""
    values = values.reset_index(drop=True)
    present, places = values.dropna(), np.flatnonzero(values.isna())[:1].tolist()
    if len(present) and (is_numeric_dtype(values) or is_datetime64_any_dtype(values)):
        return [*places, present.idxmin(), present.idxmax()]
    return [*places, *present.drop_duplicates().index[: 2 * COMMON_LABELS]]


def _digest(part: _Partition, task: Task, share: float) -> tuple[Any, Tally, int]:
    """A few rows that describe the columns as all of them would, the tally, and the rows' count."""
    X, y, weights = part
    places = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
    if not len(places):
        return None, task.tally(y, weights), 0
    chosen = some_rows(len(places), int(share * len(places)) + 1).tolist()
    if isinstance(X, pd.DataFrame):
        X = X.iloc[places]
        chosen += [place for at in range(X.shape[1]) for place in _telling_rows(X.iloc[:, at])]
    else:
        X = X[places]
        ends = [(end.reduce(X) == X).argmax(axis=0) for end in (np.fmin, np.fmax)]
        chosen += np.hstack([*ends, np.isnan(X).argmax(axis=0)]).tolist()
    rows = np.unique(chosen)
    return (X.take(rows, 0), y[places[rows]]), task.tally(y, weights), len(places)


def _joined(digests: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """pandas drops the type `category` where the partitions have other labels."""
    frame = pd.concat(digests)
    for place in np.flatnonzero(digests[0].dtypes == "category").tolist():
        frame.isetitem(place, frame.iloc[:, place].astype("category").array)
    return frame


def _labels_in(part: _Partition, places: list[int]) -> list[set[str]]:
    X, _, weights = part
    return [
        set(factorized(X.iloc[slice(None) if weights is None else weights > 0, at])[1])
        for at in places
    ]


def _with_all_labels(columns: Sequence[Column], parts: list[Any]) -> tuple[Column, ...]:
    """The digests have only some of very many."""
    from dask import compute, delayed

    places = [at for at, column in enumerate(columns) if len(column.levels) >= 2 * COMMON_LABELS]
    found = compute(*(delayed(_labels_in)(part, places) for part in parts if places))
    whole = list(columns)
    for at, *own in zip(places, *found, strict=True):
        common = columns[at].levels[:COMMON_LABELS]
        whole[at] = replace(columns[at], levels=(*common, *sorted(set().union(*own) - {*common})))
    return tuple(whole)


def _encoded(
    part: _Partition, groups: Array | None, columns: Sequence[Column], coding: Coding
) -> Rows:
    X, y, weights = part
    places, fields = counted_rows(y, weights, groups, coding)
    return Rows(encoded_rows(X, places, columns), *fields)


def _on_partition(rows: Rows, first: int, work: Any, combine: Any) -> list[Any]:
    return [Stored(rows, None, first).total(work, combine)] if rows.size else []


def _combined(results: list[list[Any]], combine: Any) -> list[Any]:
    found = [result for each in results for result in each]
    return [reduce(combine, found)] if found else []


@dataclass(frozen=True)
class Partitions:
    """Delayed `Rows`, and the number of each one's first row.

    Nothing is kept on the workers, so the scheduler can redo whatever a lost one was doing.
    """

    parts: list[Any]
    firsts: list[int]
    size: int

    def total(
        self, work: Callable[[Rows, int], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        from dask import delayed

        shared, pairs = (_held(work), _held(combine)), zip(self.parts, self.firsts, strict=True)
        results = [delayed(_on_partition)(*pair, *shared) for pair in pairs]
        while len(results) > 1:
            groups = (results[at : at + _FAN_IN] for at in range(0, len(results), _FAN_IN))
            results = [delayed(_combined)(group, shared[1]) for group in groups]
        return results[0].compute()[0]


def _held(item: Any) -> Any:
    """One task that holds it, or each partition's would carry its own copy."""
    from dask import delayed

    return delayed(item, traverse=False)


def read_partitions(
    X: Any, y: Any, sample_weight: Any, groups: Any, task: Task, earlier: Sequence[Column]
) -> Source:
    """y and the weights may be in memory, or Dask's with any partitions of their own.

    Any groups are brought into memory.
    """
    from dask import compute, delayed

    tables = _parts(X)
    lengths = compute(*map(delayed(len), tables))
    check_shape((sum(lengths), heading(X).shape[1]))
    if np.ndim(sample_weight) == 0 and sample_weight is not None:
        sample_weight = np.broadcast_to(sample_weight, sum(lengths))
    if not is_dask(y) or np.ndim(y) == 2:
        check_one_target((sum(lengths), *np.shape(y)[1:]), sum(lengths), task)
    targets, weights = _alongside(y, lengths, "y"), [None] * len(lengths)
    if sample_weight is not None:
        weights = _alongside(sample_weight, lengths, "sample_weight")
    held, triples = _held(task), zip(tables, targets, weights, strict=True)
    check = delayed(_in_partition)
    parts = [check(at, _checked, *x, held) for at, x in enumerate(triples) if lengths[at]]
    share = min(_DIGEST_ROWS / sum(lengths), 1.0)
    digests, tallies, counts = zip(
        *compute(*(delayed(_digest)(part, held, share) for part in parts)), strict=True
    )
    if not any(counts):
        raise ValueError("sample_weight is zero in every row: at least one must be non-zero.")
    coding = task.coding(Tally(*map(np.concatenate, zip(*tallies, strict=True))), sum(counts))
    digests, outcomes = zip(*filter(None, digests), strict=True)
    if hasattr(X, "columns"):
        columns = describe_frame(_joined(digests), earlier, np.concatenate(outcomes), share < 1)
        columns = _with_all_labels(columns, parts)
    else:
        columns = describe_array(np.vstack(digests), None, None)
    described = _held(columns), _held(coding)
    codes = group_codes(in_memory(groups), sum(lengths))
    cuts = [None] * len(lengths) if codes is None else np.split(codes, np.cumsum(lengths)[:-1])
    own = (_held(x) for x, length in zip(cuts, lengths, strict=True) if length)
    encoded = [delayed(_encoded)(*pair, *described) for pair in zip(parts, own, strict=True)]
    firsts = np.cumsum([0, *counts]).tolist()
    return source_of(columns, coding, Partitions(encoded, firsts[:-1], firsts[-1]))


def _predicted(method: Any, X: Any, like: Any, number: int) -> Any:
    return _in_partition(number, method, X) if len(X) else like


def map_lazily(method: Callable[[Any], Any], X: Any, like: Any) -> Any:
    """A Dask array of what `method` gives for each partition. `like` is that for no rows."""
    import dask.array

    held, tables = _held(method), _parts(X)
    lengths = [np.nan] * len(tables) if hasattr(X, "columns") else X.chunks[0]
    outputs = (dask.delayed(_predicted)(held, x, like, at) for at, x in enumerate(tables))
    return dask.array.concatenate(
        [
            dask.array.from_delayed(each, (length, *like.shape[1:]), meta=like)
            for each, length in zip(outputs, lengths, strict=True)
        ]
    )


def map_frames_lazily(method: Callable[[Any], Any], X: Any, like: list[pd.DataFrame]) -> list[Any]:
    """A Dask frame for each of the frames that `method` gives. They keep a frame's index."""
    import dask.dataframe

    like = [each.reindex(X._meta.index) for each in like] if hasattr(X, "columns") else like
    held, divisions = _held(method), X.divisions if getattr(X, "known_divisions", False) else None
    outputs = [dask.delayed(_predicted)(held, x, like, at) for at, x in enumerate(_parts(X))]
    return [
        dask.dataframe.from_delayed([each[at] for each in outputs], own, divisions)
        for at, own in enumerate(like)
    ]
