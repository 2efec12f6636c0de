"""A model's standard errors and intervals in words, for the summary and the report."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc

from .._core.primitives import Array
from .._data.arrays import some_rows
from .._fit.residual_model import NO_DRIFT
from .._select.uncertainty import intervals
from .._settings import INTERVALS
from .effects import predictions

LEVEL = 0.9
_TOO_FEW_HELD = 0.6
_ROWS, _MOST_DIGITS = 2000, 10


class Constant(NamedTuple):
    name: str
    value: str
    error: str


def _three_digits(size: float) -> str:
    return f"{float(f'{size:.3g}'):g}" if size < math.inf else "∞"


def written_constants(estimator: Any) -> list[Constant]:
    """Each value goes as far as the third digit of its error. A model may have none."""
    table, rows = getattr(estimator, "constants_", None), []
    for name, value, error in () if table is None else table.itertuples():
        digits = _MOST_DIGITS if error == 0 else 6
        if value and 0 < error < math.inf:
            digits = math.floor(math.log10(abs(value))) - math.floor(math.log10(error)) + 3
        value = float(f"{value:.{min(max(digits, 2), _MOST_DIGITS)}g}")
        rows.append(Constant(name, f"{value:.{_MOST_DIGITS}g}", _three_digits(error)))
    return rows


def remarks_on(estimator: Any, columns: Array, y: Any, sigma: Any, coverage: float) -> list[str]:
    """`columns` are the encoded rows that it was fitted to."""
    model, remarks = estimator.model_, []
    if estimator._fitted.candidates[estimator._fitted.chosen].discounts_noisy_rows:
        remarks.append(
            "The noise grows with the target, so rows with a high prediction were weighted less: "
            "the constants are those of weighted, not ordinary, least squares."
        )
    if sigma is not None and (constants := getattr(estimator, "constants_", None)) is not None:
        squares = float(np.square((np.asarray(y) - predictions(model, columns)[0]) / sigma).sum())
        freedom = max(len(y) - len(constants), 0)
        remarks.append(f"χ² is {squares:.4g} on {freedom:,} degrees of freedom.")
        if freedom and chdtrc(freedom, squares) < INTERVALS.disbelief:
            remarks.append("That is too large: the form is wrong, or sigma is too small.")
    bounds = intervals(estimator._fitted, columns[:, some_rows(columns.shape[1], _ROWS)], LEVEL)
    if len(widths := np.diff(bounds)[np.isfinite(bounds).all(axis=1)]):
        width = _three_digits(float(np.median(widths)))
        grows = estimator._fitted.uncertainty.residuals.drift != NO_DRIFT
        more = ", and wider after the last date" * grows
        remarks.append(
            f"The model's {LEVEL:.0%} interval for a new value is typically {width} wide{more}; "
            "predict --interval gives each row's."
        )
        if not math.isnan(coverage):
            remarks.append(f"Such intervals held {coverage:.0%} of the held-back rows.")
        if coverage < _TOO_FEW_HELD:
            remarks.append("That is far too few: do not rely on them for rows like those.")
    return remarks
