"""Weights that follow from something else: each row's standard deviation, or a missing value."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._core.primitives import Array
from .arrays import as_matrix, copy_vector, copy_weights
from .losses import Loss, SquaredError
from .partitions import count_rows, in_memory, is_dask

_WIDEST_RATIO = 1e100  # its square must not round to a weight of zero


def weigh_by_sigma(sigma: Any, sample_weight: Any, X: Any, loss: Loss) -> tuple[Array, float]:
    """The weights, and the unit for which a row's variance is unit² / weight.

    The most precise row keeps its weight, so that 1/σ² is never taken for a count of rows.
    """
    if not isinstance(loss, SquaredError):
        raise ValueError(
            f'sigma describes normal noise, so it needs loss="squared_error", not {loss.name!r}. '
            "Use sample_weight."
        )
    if isinstance(sigma, str):
        raise TypeError(f"sigma must hold the values, such as table[{sigma!r}], not a name.")
    count = count_rows(X) if is_dask(X) else len(X if hasattr(X, "columns") else as_matrix(X))
    sigma, weights = in_memory(sigma), copy_weights(in_memory(sample_weight), count)
    sigma = copy_vector(np.full(count, sigma) if np.ndim(sigma) == 0 else sigma, count, "sigma")
    if (unit := float(sigma.min(initial=np.inf))) <= 0:
        raise ValueError(f"sigma is {unit:g} in row {sigma.argmin()}, but must be above 0.")
    if sigma.max(initial=0.0) / _WIDEST_RATIO > unit:
        raise ValueError(f"sigma's values differ by a factor past the limit of {_WIDEST_RATIO:g}.")
    return (unit / sigma) ** 2 * (1.0 if weights is None else weights), unit


def without_gaps(table: Any, names: Mapping[int, str], sample_weight: Any) -> Array:
    """Weights that leave out the rows with a missing value in the columns at these places."""
    is_missing = np.asarray(in_memory(table.iloc[:, list(names)].isna().any(axis=1)))
    weights, listed = copy_weights(in_memory(sample_weight), len(is_missing)), list(names.values())
    where = f"a gap in {' or '.join(map(repr, listed))}"
    if is_missing.all():
        raise ValueError(f"Every row has {where}, which the template reads.")
    warnings.warn(f"The fit leaves out {is_missing.sum():,} row(s) with {where}.", stacklevel=2)
    return ~is_missing * (1.0 if weights is None else weights)
