"""The search for laws on a fit's table, and the user's starting formula."""

from collections.abc import Callable, Sequence, Set
from functools import partial
from typing import Any

import numpy as np

from ..._core.graph import Node, apply, substitute, used_inputs
from ..._core.primitives import MUL, SUB
from ..._data.encoding import features_of, is_plain
from ..._data.table import standardize
from ..._data.training import Problem
from ..._engine.evaluation import evaluate
from ..._fit.noise import Noise
from ..._settings import Settings
from .finding import Law, Sample, find_laws
from .law_fit import fit_law
from .start import Start, read_start
from .tidying import tidy


def _is_defined(formula: Node, rows: Any, first: int) -> bool:
    return bool(np.isfinite(evaluate([formula], rows.columns)).all())


class TableLaws:
    """Laws read the columns with categories and gaps encoded, but nothing scaled."""

    def __init__(self, problem: Problem, settings: Settings) -> None:
        self._table, self._target, self._weights = problem.table, problem.target, problem.weights
        self._problem, self._settings = problem, settings
        self.start: Start | None = None
        self._start_noise: Noise | None = None

    def _sample(self) -> Sample:
        table, settings = self._table, self._settings.laws
        most = min(settings.settling_rows, settings.settling_values // len(table.features))
        columns, target, weights, _ = self._problem.sample(max(settings.rows, most))
        if not is_plain(table.columns):
            columns = evaluate(features_of(table.columns), columns)
        return Sample(columns, target, weights, self._settings, self._problem.scatter)

    def _in_raw_columns(self, formulas: list[Node]) -> list[Node]:
        return substitute(formulas, features_of(self._table.columns))

    def find(self, functions: Set[int], seed: int, is_late: Callable[[], bool]) -> list[Law]:
        """The laws that the search finds, best first, and then the refitted start."""
        laws = find_laws(self._sample(), functions, seed, self.start, is_late)
        laws += [Law(self.start.node, self._start_noise)] if self.start else []
        nodes = self._in_raw_columns([law.node for law in laws])
        return [law._replace(node=node) for law, node in zip(laws, nodes, strict=True)]

    def refit_start(self, start: Any) -> None:
        table, numeric = self._table, dict[str, int]()
        for place, feature in enumerate(features_of(table.columns)):
            column = table.columns[used_inputs([feature])[0]]
            if column.kind in ("number", "boolean"):
                numeric.setdefault(column.name, place)
        given, sample = read_start(start, numeric), self._sample()
        if not given.inputs or sample.target.min() == sample.target.max():
            return
        with np.errstate(all="ignore"):
            fit = fit_law(tidy(given.formula), rows := sample.rows(given.inputs), 0, steps=200)
            self._start_noise = rows.noises[0] if fit and fit.exact else None
        self.start = None if fit is None else Start(fit.formula, given.inputs)
        (node,) = self._in_raw_columns([(self.start or given).node])
        if self.start is None or not self._problem.whole.total(partial(_is_defined, node), min):
            raise ValueError(
                "start is undefined or overflows on some training rows, so it cannot be refitted. "
                "Check its logarithms, roots and divisions, and the size of its constants."
            )

    def add_start(self, earlier_inputs: Sequence[Node]) -> None:
        """Make any refitted start the table's last input, so that terms can build on it too."""
        if self.start is None:
            return
        table, (node,) = self._table, self._in_raw_columns([self.start.node])
        values = table.evaluate(node)
        mean, factor = standardize(values, self._weights)
        feature = apply(MUL, factor, apply(SUB, node, mean))
        # A fit that goes on keeps its own refit: another release or machine gets other digits.
        can_keep = len(earlier_inputs) == len(table.features) + 1
        if can_keep and np.allclose(table.evaluate(earlier_inputs[-1]), values, 0.02, 0.02):
            feature = earlier_inputs[-1]
        table.add_input(feature)
