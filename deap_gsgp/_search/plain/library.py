"""Every factor that the table offers on the columns, and the search among them for a new term."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ..._core.graph import Node
from ..._core.primitives import Array
from ..._core.round_numbers import roundest
from ..._core.substitution import used_inputs
from ..._engine.binned import BinnedFactors, project
from ..._engine.evaluation import evaluate, run
from ..._engine.program import for_trees
from ..._model.factors import FACTORS, Factor, Subject
from ..._model.limits import coefficient_limits, is_tabular
from ..._model.sum_of_products import Term
from .plain_fit import Basis
from .plain_rows import PlainRows


class FactorLibrary:
    def __init__(self, rows: PlainRows) -> None:
        self.rows, self.factors = rows, list[Factor]()
        kinds = {x: kind.offers for x, kind in FACTORS.items() if kind.needs <= rows.functions}
        bins, tables, self._own = [], [], dict[Subject, slice]()
        for subject, summary in rows.summaries.items():
            offered = [
                rows.factor(subject, name, constant)
                for name, offers in kinds.items()
                for constant in (offers(summary) if offers else ())
            ]
            offered = [x for x in offered if is_tabular((x,), rows.constraints)]
            if subject[0] in rows.constraints.directions:
                offered = [x for x in offered if x.rules.direction != 0]
            self._own[subject] = slice(len(self.factors), len(self.factors) + len(offered))
            if offered:
                of_row, means = summary.bins(summary.edges)
                bins.append(np.pad(of_row, (0, len(rows.weights) - rows.n_rows)))
                tables.append(self._on_bins(offered, means))
                self.factors += offered
        self._binned = BinnedFactors.of(bins, tables)
        self.lengths = np.array([factor.length for factor in self.factors])
        self._is_test = np.array([factor.rules.is_test for factor in self.factors])
        self.is_mirror = np.array([factor.rules.is_mirror for factor in self.factors], bool)
        self._repeats = np.array([factor.rules.repeats for factor in self.factors])
        self._is_cycle = np.array([factor.rules.is_cycle for factor in self.factors], bool)
        self._is_offered = np.ones(len(self.factors), bool)
        self.clutters = np.array([rows.clutter(Term(0, (factor,))) for factor in self.factors])

    def _on_bins(self, factors: list[Factor], means: Array) -> Array:
        """Their values at the bins' means, scaled to at most 1."""
        nodes = [x._replace(inputs=()).node() if x.inputs else x.node() for x in factors]
        ops = np.frombuffer(b"".join(node.ops for node in nodes), np.uint8)
        args = np.frombuffer(bytearray().join(node.args for node in nodes))
        ends, width = np.cumsum([len(node.ops) for node in nodes]), factors[0].column + 1
        table = run(for_trees(ops, args, ends, width), np.tile(means, (width, 1)))
        table[~np.isfinite(table)] = 0.0
        return table / np.maximum(np.abs(table).max(axis=1, keepdims=True), 1e-300)

    def like(self, feature: Node) -> Factor | None:
        """The simplest factor that is nearest to a straight line in a feature of one column."""
        (column,), rows = used_inputs([feature]), self.rows
        own = [
            x for x in self.factors[self._own.get((column, ()), slice(0))] if x.rules.clutter < 0.02
        ]
        values = evaluate([feature, *(x.node() for x in own)], rows.rows.columns)[:, : rows.n_rows]
        likeness = np.nan_to_num(np.abs(np.atleast_2d(np.corrcoef(values))[0, 1:])).round(6)
        ranks = [(-x, rows.clutter(Term(0, (y,)))) for x, y in zip(likeness, own, strict=True)]
        best = own[ranks.index(min(ranks))] if own else None
        summary = rows.summaries.get((column, ()))
        if best is None or summary is None or best.rules.is_test or not summary.is_measure:
            return best
        # Far from its centre, a product would have to be cancelled by its own factors.
        leeway = (summary.middle[1] - summary.middle[0]) / 5
        centre = roundest(summary.median - leeway, summary.median + leeway)
        return rows.factor((column, ()), "offset", centre) if centre else best

    def without(self, subjects: Iterable[Subject]) -> "FactorLibrary":
        """A copy that allows no factor of these."""
        fewer = copy.copy(self)
        fewer._is_offered = self._is_offered.copy()
        for subject in subjects:
            fewer._is_offered[self._own[subject]] = False
        return fewer

    def allowed_with(self, parent: Iterable[Factor]) -> Any:
        """A product reads a column twice only as x · x, or on one side of a threshold.

        A date's square would explode, but its trend may multiply its cycle.
        """
        allowed = self._is_offered.copy()
        for factor in parent:
            own, fellows = self._own[factor.subject], self._repeats & factor.rules.repeats
            if self.rows.summaries[factor.subject].is_date:
                fellows = self._is_cycle != factor.rules.is_cycle
            if not factor.rules.is_test:
                allowed[own] &= self._is_test[own] | fellows[own]
            elif not factor.rules.is_threshold:
                allowed[own] = False
        return allowed

    def feasible_with(self, stems: Sequence[Term]) -> Any:
        """Which factors can multiply these terms and keep to the constraints, for some sign."""
        if not self.rows.constraints:
            return True
        alike = {(x.column, x.kind): x for x in self.factors}
        are_free = {
            key: all(
                any(coefficient_limits(stem.times(x).factors, self.rows.constraints))
                for stem in stems
            )
            for key, x in alike.items()
        }
        return np.array([are_free[x.column, x.kind] for x in self.factors])

    def gains(self, parents: Sequence[Array], basis: Basis) -> Array:
        """About what each parent times each factor would gain, if all coefficients adjusted."""
        table = np.array(parents)
        table /= np.abs(table).max(axis=1, keepdims=True)
        probes = np.vstack([basis.remainder, basis.known]) * basis.scales
        alongs, knowns, wholes = project(
            self._binned, table, probes, basis.scales**2 * basis.shares
        )
        gains = alongs**2 / np.maximum(wholes - knowns, 1e-4 * wholes)
        return np.where(gains < np.inf, gains, 0.0)

    def best(self, worths: Array, count: int) -> Iterator[tuple[int, int]]:
        """Places in a table like that of `gains`.

        Neighbouring knots score alike, so each parent and column sends only its best two kinds.
        """
        flat, kinds = worths.ravel(), dict[tuple[int, Subject], list[str]]()
        least = max(
            np.partition(flat, -min(12 * count, flat.size))[-min(12 * count, flat.size)], -1e300
        )
        places = np.flatnonzero(flat >= least)
        for place in places[np.argsort(-flat[places], kind="stable")].tolist():
            row, at = divmod(place, worths.shape[1])
            factor = self.factors[at]
            rivals = kinds.setdefault((row, factor.subject), [])
            if len(rivals) < 2 and factor.kind not in rivals:
                rivals.append(factor.kind)
                yield row, at
                if not (count := count - 1):
                    return
