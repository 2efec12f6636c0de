"""From a table to a few short formulas in its own units, and the user's starting formula."""

from collections.abc import Callable, Sequence, Set
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._core.graph import Node, apply, substitute, used_inputs
from ..._core.primitives import MUL, SUB, Array
from ..._data.arrays import row_keys
from ..._data.encoding import features_of, is_plain
from ..._data.table import standardize
from ..._engine.evaluation import evaluate
from ..problem import Problem
from ..settings import SETTINGS, Settings
from .effort import Effort
from .law_fit import Fit, fit_law
from .law_rows import Rows
from .plan import Plan
from .pool import Pool, is_safe
from .screening import screen_inputs
from .snapping import with_simple_coefficients, without_dust
from .start import Start, read_start
from .tidying import tidy
from .trees import to_node


class Sample(NamedTuple):
    """Rows of a table in its own units; `columns` has the shape (inputs, rows)."""

    columns: Array
    target: Array
    weights: Array | None
    settings: Settings = SETTINGS

    def distinct(self, seed: int) -> "Sample":
        """Each row once, with the weight of all its copies, in random order.

        The search sees only the first rows, so a few of each flag that is rare come early.
        """
        keys = self.target + 1j * row_keys(self.columns)
        _, firsts, copies = np.unique(keys, return_index=True, return_inverse=True)
        totals = np.bincount(copies, self.weights)
        order = np.random.default_rng(seed).permutation(len(firsts))
        count, early = self.settings.laws.rows, list[int]()
        for values in self.columns[:, firsts[order]] if len(order) > count else ():
            others = np.flatnonzero(values != np.median(values[:count]))
            if len(others) * count < 3 * len(order):
                early += others[:3].tolist()
        order = order[[*dict.fromkeys([*early[: count // 10], *range(len(order))])]]
        rows = firsts[order]
        weights = totals[order] / totals.max()
        return Sample(self.columns[:, rows], self.target[rows], weights, self.settings)

    def rows(self, inputs: list[int], count: int | None = None) -> Rows:
        weights = np.ones(len(self.target)) if self.weights is None else self.weights
        columns = self.columns[inputs, :count]
        return Rows(columns, self.target[:count], weights[:count], self.settings.laws)


@np.errstate(all="ignore")
def find_laws(
    sample: Sample,
    functions: Set[int],
    seed: int,
    start: Start | None = None,
    is_late: Callable[[], bool] = bool,
) -> list[Node]:
    """Short formulas for the target: the best one found, then ever shorter ones.

    The search counts its work and never times it, so a seed always gives the same result, unless
    `is_late()` cuts it short.
    """
    sample, settings = sample.distinct(seed), sample.settings.laws
    count, most = settings.rows, settings.inputs
    target = sample.target[:count]
    if len(target) < settings.fewest_rows or not 0 < np.ptp(target) < np.inf:
        return []
    start = start if start and len(start.inputs) <= most else None
    screened = screen_inputs(sample.columns[:, :count], target, most)
    inputs = list(dict.fromkeys([*(start.inputs if start else []), *screened]))[:most]
    if not inputs:
        return []
    first = start.formula if start else ()
    rows = sample.rows(inputs, count)
    effort = Effort(rows, is_whole=len(inputs) == len(sample.columns))
    pool = Plan(Pool(rows, functions), is_late).search(first, effort.is_spent)
    if pool.is_near and not pool.best.exact and len(sample.target) > count:
        more = Pool(sample.rows(inputs, settings.refining_rows), functions)
        pool = Plan(more, is_late).refine(pool.leaders(), rows.work / 2)
    front = pool.front()
    settled = (_settled(fit, sample.rows(inputs)) for fit in front[: settings.offered])
    return [to_node(fit.formula, inputs) for fit in settled if fit]


def _settled(fit: Fit, rows: Rows) -> Fit | None:
    """Tune and snap the numbers again on all the rows, where the formula must still be safe."""
    settled = fit_law(tidy(fit.formula), rows, fit.noise_model, steps=30)
    if settled is None:
        return None
    settled = without_dust(settled, rows)
    settled = with_simple_coefficients(with_simple_coefficients(settled, rows), rows, decimals=True)
    return settled if is_safe(settled, rows) else None


def _is_defined(formula: Node, rows: Any, first: int) -> bool:
    return bool(np.isfinite(evaluate([formula], rows.columns)).all())


class TableLaws:
    """Laws read the columns with categories and gaps encoded, but nothing scaled."""

    def __init__(self, problem: Problem, settings: Settings) -> None:
        self._table, self._target, self._weights = problem.table, problem.target, problem.weights
        self._problem, self._settings = problem, settings
        self.start: Start | None = None

    def _sample(self) -> Sample:
        table, settings = self._table, self._settings.laws
        most = min(settings.settling_rows, settings.settling_values // len(table.features))
        columns, target, weights, _ = self._problem.sample(max(settings.rows, most))
        if not is_plain(table.columns):
            columns = evaluate(features_of(table.columns), columns)
        return Sample(columns, target, weights, self._settings)

    def _in_raw_columns(self, formulas: list[Node]) -> list[Node]:
        return substitute(formulas, features_of(self._table.columns))

    def find(self, functions: Set[int], seed: int, is_late: Callable[[], bool]) -> list[Node]:
        """The laws that the search finds, best first, and then the refitted start."""
        laws = find_laws(self._sample(), functions, seed, self.start, is_late)
        return self._in_raw_columns(laws + ([self.start.node] if self.start else []))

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
            fit = fit_law(tidy(given.formula), sample.rows(given.inputs), 0, steps=200)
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
        can_keep = list(earlier_inputs[:-1]) == table.features
        if can_keep and np.allclose(table.evaluate(earlier_inputs[-1]), values, 0.02, 0.02):
            feature = earlier_inputs[-1]
        table.add_input(feature)
