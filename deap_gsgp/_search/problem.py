"""Turn what `fit` was given into the spaces that the climbs work in."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from xxhash import xxh3_128

from .._core.columns import Column
from .._core.graph import Node, apply, constant
from .._core.primitives import MUL, SUB, Array
from .._data.arrays import Inputs, as_matrix, copy_inputs
from .._data.encoding import describe_frame, encode_frame, features_of, is_plain, names_for
from .._deap.space import Space
from .._engine.evaluation import evaluate
from .laws import Start
from .state import Frame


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
    """X during a fit. `features[j]` is input j of the climbs, as a formula over the columns."""

    columns: tuple[Column, ...]
    inputs: Inputs
    features: list[Node]
    unscaled: list[Node]
    _raw: Any
    _rows: Any
    start: Start | None = None  # the user's formula, which is then the last input

    def raw_columns(self, rows: Any) -> Array:
        """Some training rows before any encoding or scaling, of shape (columns, rows)."""
        chosen = self._raw[rows if self._rows is None else self._rows[rows]]
        return np.ascontiguousarray(chosen.T, np.float64)

    def standardize(self, weights: Array | None) -> None:
        """Scale each input in place, and drop the constant ones."""
        values, scaled = self.inputs.columns, []
        kept: list[Node] = []
        for place, feature in enumerate(self.features):
            mean, factor = standardize(values[place], weights)
            if factor:
                values[len(kept)] = values[place]
                scaled.append(apply(MUL, factor, apply(SUB, feature, mean)))
                kept.append(feature)
        self.features, self.unscaled = scaled or [constant(0.0)], kept or [constant(0.0)]
        self.inputs = Inputs.of(values[: len(self.features)])


def _in_native_order(frame: pd.DataFrame) -> pd.DataFrame:
    """pandas holds big-endian columns, such as those of FITS files, but cannot pick their rows."""
    foreign = {
        label: dtype.newbyteorder()
        for label, dtype in frame.dtypes.items()
        if isinstance(dtype, np.dtype) and not dtype.isnative
    }
    return frame.astype(foreign) if foreign else frame


def copy_table(X: Any, rows: Any, n_jobs: int | None) -> Table:
    """Check and copy X, or only the given rows of it."""
    if isinstance(X, pd.DataFrame):
        frame = _in_native_order(X) if rows is None else _in_native_order(X).iloc[rows]
        columns = describe_frame(frame)
        features, values = features_of(columns), encode_frame(frame, columns)
        if is_plain(columns):  # `values` will be scaled in place, so the raw rows are X's
            return Table(columns, Inputs.of(values), features, features, _Rows(frame), None)
        inputs = Inputs.of(evaluate(features, values, n_jobs))
        return Table(columns, inputs, features, features, values.T, None)
    matrix = as_matrix(X)
    inputs = copy_inputs(matrix, rows, n_jobs)
    ranges = zip(
        names_for(X, matrix.shape[1]), inputs.low.tolist(), inputs.high.tolist(), strict=True
    )
    columns = tuple(Column(name, "number", low, high) for name, low, high in ranges)
    features = features_of(columns)
    return Table(columns, inputs, features, features, matrix, rows)


@dataclass
class _Rows:
    frame: pd.DataFrame

    def __getitem__(self, rows: Any) -> Array:
        return self.frame.iloc[rows].to_numpy(np.float64)


@dataclass
class Problem:
    """One fit's data. There is a space for each formula: one, or one a class if over two."""

    table: Table
    target: Any  # in the user's units, or each row's place in `frame.classes`
    spaces: list[Space]
    frame: Frame

    @property
    def fingerprint(self) -> str:
        frame, spaces = self.frame, self.spaces
        content = xxh3_128(spaces[0].fingerprint.encode())
        content.update(ascii(([each.name for each in frame.columns], frame.labels)).encode())
        content.update(b"".join(feature.digest for feature in frame.features))
        content.update(np.ascontiguousarray(self.target).data)
        return content.hexdigest()
