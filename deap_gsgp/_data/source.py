"""What a user passes to `fit`, checked and described, as blocks of rows."""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import narwhals.stable.v1 as nw
import numpy as np
import pandas as pd

from .._core.columns import Column
from .._core.primitives import Array
from .arrays import as_matrix, check_shape, column_ranges, copy_weights
from .encoding import describe_frame, encode_frame, names_for
from .rows import Blocks, Rows, Stored
from .targets import Amounts, Coding, Task


class Source(NamedTuple):
    columns: tuple[Column, ...]
    coding: Coding
    blocks: Blocks


def as_familiar(X: Any) -> Any:
    """A polars or pyarrow table as a pandas one; anything else as it is."""
    if isinstance(X, pd.DataFrame | np.ndarray):
        return X
    if (pyarrow := sys.modules.get("pyarrow")) and isinstance(X, pyarrow.RecordBatch):
        X = pyarrow.Table.from_batches([X])
    table: Any = nw.from_native(X, pass_through=True)
    if isinstance(table, nw.LazyFrame):
        raise TypeError("X is a query that has not been run: collect it first, or use Dask.")
    if not isinstance(table, nw.DataFrame):
        return X
    if nw.get_level(table) == "interchange":  # such as a DuckDB relation, whose rows are not here
        raise TypeError(
            f"X is a {type(X).__name__}: convert it to a pandas, polars or pyarrow table first."
        )
    # By way of NumPy, since polars needs pyarrow for its own conversion.
    # pyarrow keeps a pandas index under such a name.
    names = [name for name in table.columns if not name.startswith("__index_level_")]
    frame = pd.DataFrame({name: table[name].to_numpy() for name in names}, copy=False)
    labelled = (name for name in names if table[name].dtype in (nw.Categorical, nw.Enum))
    return frame.astype(dict.fromkeys(labelled, "category"))


def _in_native_order(frame: pd.DataFrame) -> pd.DataFrame:
    """pandas holds big-endian columns, such as those of FITS files, but cannot pick their rows."""
    foreign = {
        label: dtype.newbyteorder()
        for label, dtype in frame.dtypes.items()
        if isinstance(dtype, np.dtype) and not dtype.isnative
    }
    return frame.astype(foreign) if foreign else frame


def check_one_target(shape: tuple[int, ...], n_rows: int, task: Task) -> None:
    if len(shape) == 2 and shape[0] == n_rows and shape[1] > 1:
        wrapper = "MultiOutputRegressor" if isinstance(task, Amounts) else "MultiOutputClassifier"
        raise ValueError(
            f"y should be a 1d array, but it has {shape[1]} columns. For a formula for each, wrap "
            f"the estimator in sklearn.multioutput.{wrapper}."
        )


def checked_target(y: Any, shape: tuple[int, ...], task: Task) -> Any:
    """`shape` is that of X."""
    y = np.ma.filled(y.astype(float), np.nan) if np.ma.isMaskedArray(y) else np.asarray(y)
    check_one_target(y.shape, shape[0], task)
    if y.shape not in ((shape[0],), (shape[0], 1)):
        raise ValueError(
            f"y should be a 1d array with a value for each row of X, but their shapes are "
            f"{y.shape} and {shape}."
        )
    if y.ndim > 1:
        from sklearn.utils.validation import column_or_1d  # slow to import

        y = column_or_1d(y, warn=True)
    return task.checked(y)


def counted_rows(y: Any, given: Array | None, coding: Coding) -> tuple[Any, list[Any]]:
    """The places of the rows that count, or None for all; and their fields of `Rows` but X."""
    target, weights = coding.code(y, given)
    ones = np.broadcast_to(1.0, len(y))
    # Only whole numbers can be counts of rows, and an exposure is none.
    are_counts = given is not None and not coding.loss.takes_exposure and not (given % 1).any()
    fields: list[Any] = [
        target,
        ones if weights is None else weights,
        given if are_counts else ones,
    ]
    if weights is None or weights.all():
        return None, fields
    return (places := np.flatnonzero(weights)), [field[places] for field in fields]


def read_source(
    X: Any, y: Any, sample_weight: Any, task: Task, earlier: Sequence[Column], n_jobs: int | None
) -> Source:
    """An array is not copied, unless some rows have no weight."""
    X = X if hasattr(X, "columns") else as_matrix(X)
    check_shape(X.shape)
    y = checked_target(y, X.shape, task)
    weights = copy_weights(sample_weight, len(y))
    count = len(y) if weights is None else int(np.count_nonzero(weights))
    coding = task.coding(task.tally(y, weights), count)
    places, fields = counted_rows(y, weights, coding)
    if isinstance(X, pd.DataFrame):
        frame = _in_native_order(X) if places is None else _in_native_order(X).iloc[places]
        columns = describe_frame(frame, earlier)
        raw = encode_frame(frame, columns)
    else:
        columns, matrix = describe_array(X, places, n_jobs), as_matrix(X)
        raw = (matrix if places is None else matrix[places]).T
    return Source(columns, coding, Stored(Rows(raw, *fields), n_jobs))


def describe_array(X: Any, places: Any, n_jobs: int | None) -> tuple[Column, ...]:
    lows, highs = column_ranges(X, places, n_jobs)
    ranges = zip(names_for(X, len(lows)), lows.tolist(), highs.tolist(), strict=True)
    return tuple(Column(name, "number", low, high) for name, low, high in ranges)
