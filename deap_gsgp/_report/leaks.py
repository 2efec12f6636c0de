"""Inputs that are exact functions of the target, and so may have been computed from it."""

from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline

from .._core.primitives import Array
from .._core.substitution import used_inputs
from .._data.arrays import some_rows
from .._tables.messages import listing
from .assessment import Assessment, encoded_rows, target_values
from .splits import take

_FEWEST_ROWS, _MOST_ROWS = 10, 2000
# The typical residual of a curve through every other row, as a share of the input's scale: for
# an exact function, and for one that was rounded but still keeps the order of so many rows.
_EXACT, _ROUNDED, _ORDERED_ROWS = 1e-4, 5e-3, 50


def leak_notices(estimator: Any, X: Any, y: Any, assessment: Assessment) -> list[str]:
    """There are none for an exact law of several inputs, which the target may well determine."""
    model, columns = estimator.model_, estimator._fitted.frame.columns
    is_exact = assessment.test_error <= 1e-6 * assessment.constant_error
    if is_exact and len(used_inputs(model.outputs)) > 1:
        return []
    rows = np.unique(assessment.split.observations, return_index=True)[1]
    rows = rows[some_rows(len(rows), _MOST_ROWS)]
    target, encoded = target_values(model, take(y, rows)), encoded_rows(estimator, take(X, rows))
    names = [
        column.name
        for column, values in zip(columns, encoded, strict=True)
        if _is_function(values, target, not column.levels and model.classes is None)
    ]
    notice = (
        f"This may be a leak: {listing(names)} can be computed exactly from the target. Pass "
        "--ignore for a column that is not known at the time of a prediction."
    )
    return [notice] if names else []


@np.errstate(all="ignore")
def _is_function(x: Array, y: Array, are_amounts: bool) -> bool:
    is_known = np.isfinite(x)
    if (count := is_known.sum()) < _FEWEST_ROWS:
        return False
    y, x = np.unique([y[is_known], x[is_known]], axis=1)
    (knots, firsts), n_values = np.unique(y, return_index=True), len(np.unique(x))
    if 1 < len(y) == len(knots) == n_values <= count / 3:  # the same values under other names
        return True
    # A few values that the target merely sorts, such as those of a strong flag, are no function.
    if not are_amounts or min(len(knots), 2 * n_values) < max(_FEWEST_ROWS, len(y) / 2):
        return False
    if np.unique(x, return_counts=True)[1].max() > len(x) / 4:  # any curve fits mostly zeros
        return False
    x, knots = x / np.abs(x).max(), knots / np.abs(knots).max()
    if np.diff(knots[::2]).min() < 1e-100:  # the spline would overflow
        knots = np.arange(len(knots), dtype=float)
    curve = CubicSpline(knots[::2], x[firsts[::2]])
    error = np.median(np.abs(curve(knots[1::2]) - x[firsts[1::2]])) / np.abs(x - x.mean()).mean()
    steps = np.diff(x[firsts])
    is_ordered = len(knots) >= _ORDERED_ROWS and (steps.min() >= 0 or steps.max() <= 0)
    return bool(error < (_ROUNDED if is_ordered else _EXACT))
