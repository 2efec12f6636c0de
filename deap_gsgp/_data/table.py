"""The encoded, scaled inputs that the climbs read, for some rows of the user's columns."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._core.columns import Column
from .._core.graph import Node, apply, constant
from .._core.primitives import MUL, SUB, Array
from .._engine.evaluation import evaluate
from .arrays import Inputs, copy_inputs
from .encoding import is_plain


def standardize(values: Array, weights: Array | None, centres: bool = True) -> tuple[float, float]:
    """Make `values` equal `factor * (values - origin)` in place, and return (origin, factor).

    They get the mean 0 and the deviation 1, or 1 and ½ unless it `centres`. The factor is 0 for a
    constant. The arithmetic is that of the formula, bit for bit.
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
    if not centres:
        mean, deviation = mean - 2 * deviation, 2 * deviation
    origin, factor = mean * unit, 1 / max(deviation, 1e-16) / unit
    values -= origin
    values *= factor
    return origin, factor


@dataclass
class EncodedTable:
    """`features[j]` is input j of the climbs, as a formula over the columns."""

    columns: tuple[Column, ...]
    inputs: Inputs
    features: list[Node]
    raw: Array  # before any encoding or scaling, of shape (columns, rows)

    @classmethod
    def of(
        cls, columns: tuple[Column, ...], features: list[Node], raw: Array, n_jobs: int | None
    ) -> Self:
        if is_plain(columns):
            return cls(columns, copy_inputs(raw.T, n_jobs=n_jobs), features, raw)
        return cls(columns, Inputs.of(evaluate(features, raw, n_jobs)), features, raw)

    def standardize(self, weights: Array | None, centres: bool) -> None:
        """Scale each input in place, and drop the constant ones."""
        values, scaled = self.inputs.columns, list[Node]()
        for place, feature in enumerate(self.features):
            origin, factor = standardize(values[place], weights, centres)
            if factor:
                values[len(scaled)] = values[place]
                scaled.append(apply(MUL, factor, apply(SUB, feature, origin)))
        self.features = scaled or [constant(0.0)]
        self.inputs = Inputs.of(values[: len(self.features)])

    def evaluate(self, formula: Node) -> Array:
        """A formula over the columns, on every row."""
        return evaluate([formula], np.asarray(self.raw, np.float64))[0]

    def add_input(self, feature: Node) -> None:
        self.features = [*self.features, feature]
        self.inputs = Inputs.of(np.vstack([self.inputs.columns, self.evaluate(feature)]))
