"""The search for laws on a fit's table, and the user's starting formula."""

from collections.abc import Callable, Sequence, Set
from typing import Any

import numpy as np

from ..._core.graph import Node, apply, substitute, used_inputs
from ..._core.primitives import MUL, SUB, Array
from ..._data.arrays import some_rows
from ..._data.encoding import features_of, is_plain
from ..._data.table import Table, standardize
from ..._engine.evaluation import evaluate
from ..settings import Settings
from .finding import Sample, find_laws, refit_start
from .start import Start, read_start


class TableLaws:
    """Laws read the columns with categories and gaps encoded, but nothing scaled."""

    def __init__(
        self, table: Table, target: Array, weights: Array | None, settings: Settings
    ) -> None:
        self._table, self._target, self._weights, self._settings = table, target, weights, settings
        self.start: Start | None = None

    def _sample(self) -> Sample:
        table, settings = self._table, self._settings
        most = min(settings.settling_rows, settings.settling_values // len(table.features))
        rows = some_rows(len(self._target), max(settings.law_rows, most))
        columns = table.raw_columns(rows)
        if not is_plain(table.columns):
            columns = evaluate(features_of(table.columns), columns)
        weights = None if self._weights is None else self._weights[rows]
        return Sample(columns, self._target[rows], weights, settings)

    def _in_raw_columns(self, formulas: list[Node]) -> list[Node]:
        return substitute(formulas, features_of(self._table.columns))

    def find(self, functions: Set[int], seed: int, is_late: Callable[[], bool]) -> list[Node]:
        """The laws that the search finds, best first, and then the refitted start."""
        laws = find_laws(self._sample(), functions, seed, self.start, is_late)
        return self._in_raw_columns(laws + ([self.start.node] if self.start else []))

    def add_start(self, start: Any, earlier_inputs: Sequence[Node]) -> None:
        """Refit `start`, and make it the table's last input, so that terms can build on it too."""
        table, numeric = self._table, dict[str, int]()
        for place, feature in enumerate(features_of(table.columns)):
            column = table.columns[used_inputs([feature])[0]]
            if column.kind in ("number", "boolean"):
                numeric.setdefault(column.name, place)
        given, sample = read_start(start, numeric), self._sample()
        if not given.inputs or sample.target.min() == sample.target.max():
            return
        self.start = refit_start(given, sample)
        (node,) = self._in_raw_columns([(self.start or given).node])
        values = table.evaluate(node)
        if self.start is None or not np.isfinite(values).all():
            raise ValueError(
                "start is undefined or overflows on some training rows, so it cannot be refitted. "
                "Check its logarithms, roots and divisions, and the size of its constants."
            )
        mean, factor = standardize(values, self._weights)
        feature = apply(MUL, factor, apply(SUB, node, mean))
        # A fit that goes on keeps its own refit: another release or machine gets other digits.
        can_keep = list(earlier_inputs[:-1]) == table.features
        if can_keep and np.allclose(table.evaluate(earlier_inputs[-1]), values, 0.02, 0.02):
            feature = earlier_inputs[-1]
        table.add_input(feature)
