"""The boundary where a user's arrays are checked and become float64, once."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from numbers import Number
from typing import Any

import numpy as np

from .._core.columns import column_name
from .._core.primitives import Array
from .._engine.threads import map_ranges

MAX_COLUMNS = 100_000
_MAX_WEIGHT = 1e290  # sums over the rows must not overflow
_TILE_VALUES = 32_768  # a tile this small is transposed while it is in cache


def names_of(frame: Any) -> tuple[str, ...]:
    """Those of its columns, whatever the labels' type; none for an array."""
    names = tuple(map(column_name, getattr(frame, "columns", ())))
    if len(set(names)) < len(names):
        repeated = next(name for place, name in enumerate(names) if name in names[:place])
        raise ValueError(f"X has more than one column named {repeated!r}.")
    return names


def column_names(X: Any) -> tuple[str, ...] | None:
    """A DataFrame's column names, if they are all text."""
    is_text = all(isinstance(label, str) for label in getattr(X, "columns", ()))
    return names_of(X) or None if is_text else None


def _hashed(index: Any) -> tuple[int, int, int]:
    """Its length, a sum that any order of it shares, and one that no other order does."""
    from pandas.util import hash_pandas_object

    hashes = hash_pandas_object(index).to_numpy()
    return len(index), int(hashes.sum()), int(hashes @ np.arange(len(index), dtype=np.uint64))


def _order_of(index: Any) -> tuple[int, int, int]:
    """`_hashed`, without bringing the partitions of a Dask index together."""
    if not hasattr(index, "to_delayed"):
        return _hashed(index)
    dask, size, unordered, ordered = sys.modules["dask"], 0, 0, 0
    for length, total, weighed in dask.compute(*map(dask.delayed(_hashed), index.to_delayed())):
        ordered += weighed + size * total
        unordered += total
        size += length
    return size, unordered % 2**64, ordered % 2**64


def check_aligned(X: Any, **vectors: Any) -> None:
    """Rows are paired by place, which is wrong where one of two was sorted or shuffled."""
    order_of_X = cache(lambda: _order_of(X.index))  # for Dask, a pass over the table
    for what, vector in vectors.items():
        if not all(hasattr(type(each), "loc") and hasattr(each, "index") for each in (X, vector)):
            continue
        if not hasattr(X.index, "to_delayed") and X.index.equals(vector.index):
            continue
        (*labels, order), (*other_labels, other_order) = order_of_X(), _order_of(vector.index)
        if labels == other_labels and order != other_order:
            raise ValueError(
                f"X and {what} have the same index in different orders, so their rows do not "
                f"pair up. Pass {what}.loc[X.index], or {what}.to_numpy() to pair them by place."
            )


def _place(what: str, index: Sequence[Any], names: Sequence[str] | None) -> str:
    if len(index) < 2:
        return f"{what}, row {index[0]}," if len(index) else what
    return f"Column {names[index[1]] if names else int(index[1])!r} of {what}, row {index[0]},"


def _numbers(values: Any, what: str, names: Sequence[str] | None = None) -> Any:
    """An array of real numbers, in whatever dtype and layout it came."""
    if hasattr(values, "toarray"):
        raise TypeError(f"{what} is sparse, but dense data is required: call {what}.toarray().")
    if values is None:
        raise ValueError(f"{what} should be a 1d array or a table of numbers, not None.")
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(float), np.nan)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"The rows of {what} have unequal lengths.") from error
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {what} must hold real numbers.")
    if array.dtype.kind in "mM":
        raise TypeError(f"{what} holds {array.dtype} values; convert them to numbers.")
    # A list that mixes numbers and text becomes all text unless it is read as objects.
    for index, value in np.ndenumerate(np.asarray(values, dtype=object)):
        if isinstance(value, str | bytes):
            raise ValueError(f"{_place(what, index, names)} holds text ({value!r}), not a number.")
        if value is not None and not isinstance(value, Number | np.bool_):
            raise TypeError(
                f"{_place(what, index, names)} holds a {type(value).__name__}, but a float() "
                "argument must be a string or a real number."
            )
    return array.astype(np.float64)


def _check_finite(array: Any, what: str, names: Sequence[str] | None = None) -> None:
    finite = np.isfinite(array)
    if not finite.all():
        index = np.unravel_index(np.argmin(finite), array.shape)
        fault = "NaN" if np.isnan(array[index]) else "infinity"
        raise ValueError(f"{_place(what, index, names)} holds {fault}; values must be finite.")


def check_no_infinity(matrix: Any) -> None:
    _check_finite(np.where(np.isnan(matrix), 0, matrix), "X")


def as_matrix(X: Any, what: str = "X") -> Any:
    """X as a two-dimensional array of real numbers, not copied and not yet checked for NaN."""
    matrix = _numbers(X, what, column_names(X))
    if matrix.ndim != 2:
        raise ValueError(
            f"{what} must have shape (rows, inputs), not {matrix.shape}. Reshape your data with "
            "reshape(-1, 1) for one input or reshape(1, -1) for one row."
        )
    check_shape(matrix.shape, what)
    return matrix


def check_shape(shape: tuple[int, ...], what: str = "X") -> None:
    if shape[0] == 0:
        raise ValueError(f"{what} has no rows: 0 sample(s) (shape={shape}).")
    if shape[1] == 0:
        raise ValueError(
            f"{what} has no columns: 0 feature(s) (shape={shape}) while a minimum of 1 is required."
        )
    if shape[1] > MAX_COLUMNS:
        raise ValueError(f"{what} has {shape[1]:,} columns, past the limit of {MAX_COLUMNS:,}.")


@np.errstate(all="ignore")
def is_surely_finite(matrix: Any) -> bool:
    """A sum needs no scratch array, and is finite unless a value is not or is huge."""
    return bool(np.isfinite(matrix.sum()))


def view_columns(X: Any) -> Array:
    """Finite float64 of shape (inputs, rows), sharing X's memory where it can."""
    matrix = np.require(as_matrix(X), np.float64, "A")
    if not is_surely_finite(matrix):
        _check_finite(matrix, "X", column_names(X))
    return matrix.T


@dataclass(frozen=True)
class Inputs:
    """Our own copy of a table, one input a row, with each input's range."""

    columns: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, columns: Array) -> "Inputs":
        return cls(columns, columns.min(axis=1), columns.max(axis=1))

    @property
    def suits_float32(self) -> bool:
        """False for timestamps, huge values, and variation too fine to survive the cast."""
        size, extent = np.maximum(-self.low, self.high), self.high / 2 - self.low / 2
        resolved = (extent == 0) | (extent >= 1e-3 * np.maximum(size, 1.0))
        return bool(np.all(resolved & (size <= 2**24)))


def copy_inputs(X: Any, rows: Any = None, n_jobs: int | None = None, what: str = "X") -> Inputs:
    """Copy and check X, or only the given rows of it, with no second copy on the way."""
    matrix = as_matrix(X, what)
    columns = np.empty((matrix.shape[1], len(matrix if rows is None else rows)))
    tile_rows = max(64, _TILE_VALUES // len(columns))

    def copy(start: int, stop: int) -> None:
        for first in range(start, stop, tile_rows):
            span = slice(first, min(first + tile_rows, stop))
            columns[:, span] = matrix[span if rows is None else rows[span]].T

    map_ranges(copy, columns.shape[1], n_jobs)
    inputs = Inputs.of(columns)
    if not np.isfinite([inputs.low, inputs.high]).all():
        _check_finite(matrix.astype(np.float64), what, column_names(X))
    return inputs


def copy_vector(values: Any, n_rows: int, what: str) -> Array:
    vector = _numbers(values, what)
    if vector.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"{what} has shape {vector.shape}, but X has {n_rows} rows: expected ({n_rows},)."
        )
    vector = np.array(vector.reshape(n_rows), np.float64)
    _check_finite(vector, what)
    return vector


def copy_weights(sample_weight: Any, n_rows: int, is_part: bool = False) -> Array | None:
    """Only those of a part of the rows may all be zero."""
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Number):
        sample_weight = np.full(n_rows, sample_weight)
    weights = copy_vector(sample_weight, n_rows, "sample_weight")
    if weights.min() < 0:
        raise ValueError(f"sample_weight is negative in row {weights.argmin()}.")
    if weights.max() > _MAX_WEIGHT:
        raise ValueError(
            f"sample_weight is {weights.max():g} in row {weights.argmax()}, past the limit of "
            f"{_MAX_WEIGHT:g}. Divide all the weights by one number."
        )
    if not (is_part or weights.any()):
        raise ValueError("sample_weight is zero in every row: at least one must be non-zero.")
    return weights


def moments(values: Array, weights: Array | None) -> tuple[float, float]:
    """The mean and standard deviation, without overflow."""
    size = float(np.abs(values).max()) or 1.0
    mean = float(np.average(values / size, weights=weights))
    return mean * size, math.sqrt(np.average((values / size - mean) ** 2, weights=weights)) * size


def row_keys(columns: Array) -> Array:
    """A number for each row, which is equal where the inputs are: a hash of their bits."""
    keys = np.zeros(columns.shape[1], np.uint64)
    for values in columns:
        keys ^= np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)
        keys ^= keys >> np.uint64(31)
        keys *= np.uint64(0x9E3779B97F4A7C15)
    return (keys >> np.uint64(11)).astype(float)


def some_rows(count: int, most: int, seed: int = 0) -> Any:
    """At most `most` of so many rows, at random and in order."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(seed).choice(count, most, replace=False))
