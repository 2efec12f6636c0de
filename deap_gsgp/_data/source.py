"""What a user passes to `fit`, checked and described, as blocks of rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._core.columns import Column
from .._core.primitives import Array
from .arrays import as_matrix, check_shape, copy_weights
from .describing import describe_array, describe_frame
from .encoding import encode, factorized, is_plain
from .frames import as_pandas
from .rows import Blocks, Rows, Stored, added
from .targets import Amounts, Coding, Task


class Source(NamedTuple):
    columns: tuple[Column, ...]
    coding: Coding
    blocks: Blocks


def _label_weights(columns: Sequence[Column], rows: Rows, first: int) -> tuple[Any, ...]:
    """For each column, the weight of its missing values, its pooled labels and each level."""
    return tuple(
        np.bincount(np.fmax(codes + 2, 0).astype(np.intp), rows.weights, len(column.levels) + 2)
        if column.levels
        else np.zeros(2)
        for column, codes in zip(columns, rows.columns, strict=True)
    )


def source_of(columns: Sequence[Column], coding: Coding, blocks: Blocks) -> Source:
    """It adds each label's share, without the last digits, which depend on the rows' order."""
    columns = list(columns)
    if any(column.levels for column in columns):
        for place, weights in enumerate(blocks.total(partial(_label_weights, columns), added)):
            if weights[2:].any() and not weights[1]:
                shares = (float(f"{share:.12g}") for share in weights[2:] / weights[2:].sum())
                columns[place] = replace(columns[place], shares=tuple(shares))
    return Source(tuple(columns), coding, blocks)


def check_one_target(shape: tuple[int, ...], n_rows: int, task: Task) -> None:
    if len(shape) == 2 and shape[0] == n_rows and shape[1] > 1:
        wrapper = "MultiOutputRegressor" if isinstance(task, Amounts) else "MultiOutputClassifier"
        raise ValueError(
            f"y should be a 1d array, but it has {shape[1]} columns. For a formula for each, wrap "
            f"the estimator in sklearn.multioutput.{wrapper}."
        )


def checked_target(y: Any, shape: tuple[int, ...], task: Task) -> Any:
    """`shape` is that of X."""
    y = as_pandas(y)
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


def group_codes(groups: Any, n_rows: int) -> Array | None:
    """A number from 0 for each row, which does not depend on the rows' order."""
    if groups is None:
        return None
    if isinstance(groups, str):
        raise TypeError(f"groups must hold the values, such as table[{groups!r}], not a name.")
    groups = as_pandas(groups)
    if np.shape(groups) not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"groups has shape {np.shape(groups)}, but X has {n_rows} rows.")
    codes, labels = factorized(pd.DataFrame(groups).iloc[:, 0])
    if (codes < 0).any():
        raise ValueError(f"groups lacks a value in row {codes.argmin()}.")
    names, ranks = np.unique(np.array(labels, object), return_inverse=True)
    if len(names) < 2:
        raise ValueError("groups needs at least two different values, to show how groups differ.")
    return ranks[codes].astype(float)


def counted_rows(
    y: Any, given: Array | None, groups: Array | None, coding: Coding
) -> tuple[Any, list[Any]]:
    """The places of the rows that count, or None for all; and their fields of `Rows` but X."""
    target, weights = coding.code(y, given)
    ones = np.broadcast_to(1.0, len(y))
    # Only whole numbers can be counts of rows, and an exposure is none.
    are_counts = given is not None and not coding.loss.takes_exposure and not (given % 1).any()
    fields: list[Any] = [
        target,
        ones if weights is None else weights,
        given if are_counts else ones,
        *(() if groups is None else [groups]),
    ]
    if weights is None or weights.all():
        return None, fields
    return (places := np.flatnonzero(weights)), [field[places] for field in fields]


def encoded_rows(X: Any, places: Any, columns: Sequence[Column]) -> Array:
    """Of all rows, or of those at `places`. An array of plain numbers keeps its type and memory."""
    if places is not None:
        X = X.iloc[places] if isinstance(X, pd.DataFrame) else X[places]
    if not len(X):
        return np.empty((len(columns), 0))
    return X.T if isinstance(X, np.ndarray) and is_plain(columns) else encode(X, columns)


def read_source(
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    task: Task,
    earlier: Sequence[Column],
    n_jobs: int | None,
) -> Source:
    X = X if isinstance(X, pd.DataFrame) else as_matrix(X)
    check_shape(X.shape)
    y = checked_target(y, X.shape, task)
    weights = copy_weights(sample_weight, len(y))
    count = len(y) if weights is None else int(np.count_nonzero(weights))
    coding = task.coding(task.tally(y, weights), count)
    places, fields = counted_rows(y, weights, group_codes(groups, len(y)), coding)
    if isinstance(X, pd.DataFrame):
        columns = describe_frame(X if places is None else X.iloc[places], earlier, fields[0])
    else:
        columns = describe_array(X, places, n_jobs)
    rows = Rows(encoded_rows(X, places, columns), *fields)
    return source_of(columns, coding, Stored(rows, n_jobs))
