"""Some rows, and the values of factors on them."""

from functools import lru_cache, reduce
from typing import Any

import numpy as np

from .._data.rows import Rows
from .._engine.evaluation import evaluate
from .._model.factors import Factor, Product

_CACHED_VALUES = 2**23


class Design:
    def __init__(self, rows: Rows, dtype: type = np.float64) -> None:
        self.rows = rows
        self.ones: Any = np.ones(rows.size, dtype)
        self.outputs = lru_cache(maxsize=max(64, _CACHED_VALUES // rows.size))(self._outputs)

    def _outputs(self, factor: Factor) -> Any:
        return evaluate([factor.node()], self.rows.columns)[0].astype(self.ones.dtype, copy=False)

    def product(self, factors: Product) -> Any:
        return reduce(np.multiply, map(self.outputs, factors)) if factors else self.ones
