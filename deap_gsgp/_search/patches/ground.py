"""The rows that patches are fitted on, and the values of factors there."""

from collections.abc import Mapping
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from ..._core.graph import Node, used_inputs
from ..._core.primitives import ADD, Array
from ..._data.losses import Loss
from ..._data.rows import Rows
from ..._engine.evaluation import evaluate
from ..._fit.objective import Objective, SoftmaxObjective
from ..._settings import Settings

Product = tuple[Node, ...]
_CACHED_VALUES = 2**23


def is_table(factor: Node) -> bool:
    """Whether it is a sum of labels' effects. Any other factor lies from 0 to 1."""
    return factor.ops[0] == ADD


class Ground:
    """Factors read `rows.columns`. `offsets` has a row for each score, which patches add to.

    `trends` has 1 or −1 for each column in which the sum must be monotone.
    """

    def __init__(
        self, rows: Rows, loss: Loss, offsets: Array, trends: Mapping[int, int], settings: Settings
    ) -> None:
        self.rows, self.loss, self.trends, self.settings = rows, loss, trends, settings
        self.n_scores, patches = len(offsets), settings.patches
        self.ones = np.ones(rows.size, np.float32)
        self.weights = rows.weights.astype(np.float32)
        given = loss, rows.target, rows.weights
        self.objective = (
            SoftmaxObjective(*given, offsets)
            if self.n_scores > 1
            else Objective.of(*given, offsets[0], settings.exact)
        )
        curvatures = loss.derivatives(rows.target[:1], np.zeros(1))[1]
        #: Whether the rows' curvatures are their weights, whatever the scores.
        self.is_even = np.ndim(curvatures) == 0
        recurring = float(rows.copies[rows.copies > 1].sum() / rows.copies.sum())
        #: The factor on all prices and priors.
        self.discount = 1 - patches.recurrence * recurring
        precision = patches.precision if loss.has_dispersion else patches.class_precision
        self.precision = precision * self.discount
        cached = lru_cache(maxsize=max(64, _CACHED_VALUES // rows.size))
        self.outputs, self._slant = cached(self._outputs), lru_cache(None)(self._find_slant)

    def _outputs(self, factor: Node) -> Any:
        return evaluate([factor], self.rows.columns)[0].astype(np.float32)

    def product(self, factors: Product) -> Any:
        return reduce(np.multiply, map(self.outputs, factors)) if factors else self.ones

    def _find_slant(self, factor: Node) -> int:
        """1 if it moves with its column's trend, −1 if against, and 0 if there is none."""
        column = used_inputs([factor])[0]
        if column not in self.trends:
            return 0
        low, high = evaluate([factor], np.broadcast_to([-np.inf, np.inf], (column + 1, 2)))[0]
        return int(np.sign(high - low)) * self.trends[column]

    def limits(self, factors: Product) -> tuple[float, float]:
        """The range of a product's step that keeps to the trends on every row."""
        if not self.trends:
            return -np.inf, np.inf
        slants = {self._slant(factor) for factor in factors} - {0}
        if slants and any(map(is_table, factors)):
            return 0.0, 0.0
        return 0.0 if 1 in slants else -np.inf, 0.0 if -1 in slants else np.inf
