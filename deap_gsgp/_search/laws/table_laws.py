"""The search for laws on a fit's table, and the user's starting formula."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._core.graph import Node, apply, variable
from ..._core.lazy import lazy
from ..._core.primitives import EQUAL, MUL, SUB, Array
from ..._core.substitution import used_inputs
from ..._data.dates import DateColumn
from ..._data.encoding import features_of, is_plain
from ..._data.rows import Rows
from ..._data.table import standardize
from ..._data.training import TrainingData
from ..._engine.evaluation import evaluate
from ..._select.judging import Law
from ..._settings import LAWS, TRENDS
from .finding import LawSearch
from .form import Expression
from .law_fit import fit_law
from .law_rows import LawRows
from .reading import read_start
from .tidying import tidy
from .trees import to_formula

_MOST_VALUES = 200_000
_TRIED_ROWS = 20
_PACE = 2.0  # times its range so far, over the horizon of a forecast


def _is_defined(scores: Sequence[Node], rows: Rows, first: int) -> bool:
    return bool(np.isfinite(evaluate(scores, rows.columns)).all())


class TableLaws:
    """Laws read the columns with categories and missing values encoded, but nothing scaled."""

    def __init__(self, data: TrainingData, start: Any) -> None:
        self._data, self._features = data, features_of(data.table.columns)
        self._given: tuple[Expression, list[int]] = (), []
        self.start = None if start is None else self._refitted(start)

    @lazy
    def _rows(self) -> Rows:
        most = min(LAWS.final_rows, _MOST_VALUES // len(self._features))
        rows = self._data.sample(max(LAWS.rows, most))
        if is_plain(self._data.table.columns):
            return rows
        return rows._replace(columns=evaluate(self._features, rows.columns))

    @property
    def n_rows(self) -> int:
        return self._rows.size

    def find(self, search: LawSearch, seed: int, reads_dates: bool) -> list[Law]:
        """Best first. Unless it `reads_dates` they are hidden."""
        rows, columns, dates = self._rows, self._data.table.columns, self._data.dates
        if not reads_dates:
            places = {date.place for date in dates}
            if all(x.kind != "number" for x in columns):
                return []
            is_read = [places.isdisjoint(used_inputs([x])) for x in self._features]
            rows = rows._replace(columns=rows.columns * np.array(is_read)[:, None])
        found = search.find(rows, seed, *self._given)
        # As in a plain formula, a yes or no is a test.
        flags = {variable(at) for at, column in enumerate(columns) if column.kind == "boolean"}
        inputs = [apply(EQUAL, x, 1.0) if x in flags else x for x in self._features]
        laws = [(formula.reading(inputs), noise) for formula, noise in found]
        return [law for law in laws if all(self._is_tame(law, date) for date in dates)]

    @np.errstate(all="ignore")
    def _is_tame(self, law: Law, date: DateColumn) -> bool:
        """One that reads the date must leave only noise, and go on at about the pace it had."""
        formula, noise = law
        if date.place not in used_inputs(formula.scores):
            return True
        if noise is None:
            return False
        columns = self._data.sample(_TRIED_ROWS).columns.copy()

        def at(share: float) -> Array:
            columns[date.place] = date.first + share * (date.last - date.first)
            return evaluate(formula.scores, columns)[0]

        ahead = np.linspace(1, 1 + TRENDS.horizons[-1], 5)
        future, past = (np.ptp([*map(at, x)], axis=0) for x in (ahead, np.linspace(0, 0.95, 20)))
        return bool((future <= _PACE * past).all())

    @np.errstate(all="ignore")
    def _refitted(self, start: Any) -> Law | None:
        numeric = dict[str, int]()
        for place, feature in enumerate(self._features):
            column = self._data.table.columns[used_inputs([feature])[0]]
            if column.kind in ("number", "boolean"):
                numeric.setdefault(column.name, place)
        (given, inputs), sample = read_start(start, numeric), self._rows
        if not inputs or sample.target.min() == sample.target.max():
            return None
        rows = LawRows(sample._replace(columns=sample.columns[inputs]), self._data.known_noise)
        if fit := fit_law(tidy(given), rows, 0, steps=200):
            self._given = fit.formula, inputs
            formula = to_formula(fit.formula, [self._features[at] for at in inputs])
            if self._data.whole.total(partial(_is_defined, formula.scores), min):
                return formula, rows.noises[0] if fit.exact else None
        raise ValueError(
            "start is undefined or overflows on some training rows, so it cannot be refitted. "
            "Check its logarithms, roots and divisions, and the size of its constants."
        )

    def add_start(self, data: TrainingData, earlier_inputs: Sequence[Node]) -> None:
        """Make any refitted start the table's last input, so that terms can build on it too."""
        if self.start is None:
            return
        table, (node,) = data.table, self.start[0].scores
        values = table.evaluate(node)
        mean, factor = standardize(values, data.weights)
        feature = apply(MUL, factor, apply(SUB, node, mean))
        # A fit that goes on keeps its own refit: another release or machine gets other digits.
        can_keep = len(earlier_inputs) == len(table.features) + 1
        if can_keep and np.allclose(table.evaluate(earlier_inputs[-1]), values, 0.02, 0.02):
            feature = earlier_inputs[-1]
        table.add_input(feature)
