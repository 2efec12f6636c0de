"""X during a fit: the user's columns, and the encoded, scaled inputs that the climbs read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._core.columns import Column
from .._core.graph import Node, apply, constant
from .._core.primitives import MUL, SUB, Array
from .._engine.evaluation import evaluate
from .arrays import Inputs, as_matrix, copy_inputs
from .encoding import describe_frame, encode_frame, features_of, is_plain, names_for


def standardize(values: Array, weights: Array | None) -> tuple[float, float]:
    """Make `values` equal `factor * (values - mean)` in place, and return (mean, factor).

    The factor is 0 for a constant. The arithmetic is that of the formula, bit for bit.
    """
    low, high = float(values.min()), float(values.max())
    size = max(-low, high)
    if low == high or size < 1e-290:
        values[:] = 0.0
        return low, 0.0
    if size > 1e307:
        raise ValueError(f"A value of size {size:g} is too large to standardise; rescale it.")
    # Dividing by a power of two is exact, and keeps the squares from overflowing.
    unit = math.ldexp(1.0, math.frexp(size)[1])
    weights = None if weights is None else weights / weights.max()
    scratch = values / unit
    mean = float(np.average(scratch, weights=weights))
    scratch -= mean
    deviation = math.sqrt(np.average(np.square(scratch, out=scratch), weights=weights))
    mean, factor = mean * unit, 1 / max(deviation, 1e-16) / unit
    values -= mean
    values *= factor
    return mean, factor


@dataclass
class Table:
    """`features[j]` is input j of the climbs, as a formula over the columns."""

    columns: tuple[Column, ...]
    inputs: Inputs
    features: list[Node]
    _raw: Any  # gives rows by their places
    _rows: Any

    def raw_columns(self, rows: Any) -> Array:
        """Some training rows before any encoding or scaling, of shape (columns, rows)."""
        chosen = self._raw[rows if self._rows is None else self._rows[rows]]
        return np.ascontiguousarray(np.asarray(chosen, np.float64).T)

    def standardize(self, weights: Array | None) -> None:
        """Scale each input in place, and drop the constant ones."""
        values, scaled = self.inputs.columns, list[Node]()
        for place, feature in enumerate(self.features):
            mean, factor = standardize(values[place], weights)
            if factor:
                values[len(scaled)] = values[place]
                scaled.append(apply(MUL, factor, apply(SUB, feature, mean)))
        self.features = scaled or [constant(0.0)]
        self.inputs = Inputs.of(values[: len(self.features)])

    def evaluate(self, formula: Node) -> Array:
        """A formula over the columns, on every training row."""
        return evaluate([formula], self.raw_columns(slice(None)))[0]

    def add_input(self, feature: Node) -> None:
        self.features = [*self.features, feature]
        self.inputs = Inputs.of(np.vstack([self.inputs.columns, self.evaluate(feature)]))


def _in_native_order(frame: pd.DataFrame) -> pd.DataFrame:
    """pandas holds big-endian columns, such as those of FITS files, but cannot pick their rows."""
    foreign = {
        label: dtype.newbyteorder()
        for label, dtype in frame.dtypes.items()
        if isinstance(dtype, np.dtype) and not dtype.isnative
    }
    return frame.astype(foreign) if foreign else frame


def copy_table(X: Any, rows: Any, n_jobs: int | None, earlier: Sequence[Column]) -> Table:
    """Check and copy X, or only the given rows of it."""
    if isinstance(X, pd.DataFrame):
        frame = _in_native_order(X) if rows is None else _in_native_order(X).iloc[rows]
        columns = describe_frame(frame, earlier)
        features, values = features_of(columns), encode_frame(frame, columns)
        if is_plain(columns):  # `values` will be scaled in place, so the raw rows are X's
            return Table(columns, Inputs.of(values), features, frame.iloc, None)
        inputs = Inputs.of(evaluate(features, values, n_jobs))
        return Table(columns, inputs, features, values.T, None)
    matrix = as_matrix(X)
    inputs = copy_inputs(matrix, rows, n_jobs)
    names = names_for(X, matrix.shape[1])
    ranges = zip(names, inputs.low.tolist(), inputs.high.tolist(), strict=True)
    columns = tuple(Column(name, "number", low, high) for name, low, high in ranges)
    return Table(columns, inputs, features_of(columns), matrix, rows)
