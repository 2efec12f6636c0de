"""Boost a model that was found on samples with what it misses, and refit it on all the rows."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..._core.graph import Node, apply, linear_sum, product_of, shared
from ..._core.primitives import MUL, Array
from ..._data.frame import Frame
from ..._data.rows import Rows
from ..._data.training import TrainingData, held_rows
from ..._engine.evaluation import evaluate
from ..._fit.objective import Objective
from ..._fit.refit import AllRowsFit, linearised_sum
from ..._fit.tuner import CAUTIOUS, tune
from ..._model.factors import Product
from ..._model.sum_of_products import SumOfProducts, Term
from ..._settings import BOOSTING, ROWS, SPLINES
from .basis_fit import BasisFit, BasisRows, DesignMatrix
from .grid import FactorGrid
from .screening import Prices, screen


@np.errstate(all="ignore")
def _deviances(frame: Frame, scores: Sequence[Node], unit: float, rows: Rows) -> Array:
    """Of each row, in that unit."""
    offsets = frame.climbed(evaluate(scores, rows.columns))
    objective = Objective.of(frame.loss, frame.climbed(rows.target), rows.weights, offsets)
    return objective.deviances(np.zeros(rows.size)) / unit


@dataclass(frozen=True)
class Booster:
    """New terms may read the columns in `places`. The `deadline` is a `time.time()`."""

    data: TrainingData
    observations: float  # in its table
    places: list[int]
    seed: int
    deadline: float

    def _is_late(self) -> bool:
        return time.time() > self.deadline

    def _design(self, scores: Sequence[Node]) -> BasisRows:
        """On a sample in which a row is the likelier the worse it is fitted."""
        data, frame = self.data, self.data.frame
        pool = data.sample(ROWS.splines)
        unit = float(np.average(_deviances(frame, scores, 1.0, pool), weights=pool.weights))
        urgency = partial(_deviances, frame, scores, unit + 1e-300)
        size = held_rows(ROWS.splines, len(frame.columns))
        columns, target, weights, _, groups = data.sampler.draw(
            data.whole, size, self.seed, urgency
        )
        count = data.whole.size * min(self.observations / data.rows.size, 1.0)
        weights = weights * (count / data.total_weight)
        rows = Rows(columns, frame.climbed(target), weights, np.ones(len(target)), groups)
        return BasisRows(rows, data, frame.climbed(evaluate(scores, columns)))

    def _boosted(self, design: BasisRows) -> BasisFit:
        """With the terms that pay beyond any doubt."""
        rng = np.random.default_rng(self.seed)
        grid = FactorGrid(design, self.data, self.places, rng)
        fit, prices = BasisFit.bare(design).tuned(), Prices(*BOOSTING.prices)
        for _ in range(BOOSTING.generations):
            grown = screen(fit, grid, prices, BOOSTING.parents, rng).grown
            if grown is None or self._is_late():
                break
            fit = grown
        return fit

    @np.errstate(all="ignore")
    def found(self, score: Node) -> list[Node]:
        """The sum of the terms that it would add to one score, in any unit, if there are any."""
        fit = self._boosted(self._design([score]))
        terms = [product_of([x.node() for x in product]) for product in fit.matrix.products]
        return [linear_sum(fit.coefficients[0].tolist(), terms)] * (len(terms) > 1)

    @np.errstate(all="ignore")
    def refitted(self, total: SumOfProducts, loose: Collection[Product]) -> SumOfProducts:
        """With any new terms, and the `loose` ones' coefficients refitted. It has no link."""
        design, scale = self._design(total.scores), self.data.frame.scale
        boosted = None if self._is_late() else self._boosted(design)
        if boosted is None or self._is_late():
            return total
        matrix, old, count = boosted.matrix, [x for x in loose if x], len(boosted.matrix.products)
        products = [*matrix.products, *old]
        nodes = [product_of([factor.node() for factor in product]) for product in products]
        values, sizes = _scaled_values(nodes[count:], design.rows.columns)
        matrix = DesignMatrix(design, old, matrix, values) if old else matrix
        matrix.precisions[1:count], matrix.precisions[count:] = BOOSTING.precisions
        # The limits are on the whole coefficients, of which these are the changes.
        had = dict(total.pairs)
        olds = np.array([had.get(Term(0, product), 0.0) for product in old])
        matrix.limits[count:] -= (olds * sizes / scale)[:, None]

        sizes = np.append(np.ones(count), sizes)
        nodes = [apply(MUL, 1 / size, shared(x)) for size, x in zip(sizes, nodes, strict=True)]
        offsets = [apply(MUL, 1 / scale, shared(score)) for score in total.scores]
        linearised = linearised_sum(offsets, nodes, len(design.rows.columns))
        sample = BasisFit(matrix, np.pad(boosted.coefficients, [(0, 0), (0, len(old))]))
        start = AllRowsFit.of(sample, self.data, linearised, scale, self.deadline)
        if start.misfit == np.inf:
            return total
        changes = tune(start, CAUTIOUS, SPLINES.steps).sample.coefficients * (scale / sizes)
        for score, own in enumerate(changes.tolist()):
            for product, change in zip(products, own, strict=True):
                before = had.get(term := Term(score, product), 0.0)
                # At its limit a coefficient must be 0, and not a rounding error of either sign.
                had[term] = 0.0 if abs(before + change) < 1e-12 * abs(before) else before + change
        return total.with_terms(pair for pair in had.items() if pair[1])


def _scaled_values(terms: Sequence[Node], columns: Array) -> tuple[Any, Array]:
    """The terms' values in float32, each divided by its size, and those sizes."""
    values, sizes = np.empty((len(terms), columns.shape[1]), np.float32), np.empty(len(terms))
    for at in range(0, len(terms), 64):
        some = evaluate(terms[at : at + 64], columns)
        sizes[at : at + 64] = np.abs(some).max(axis=1) + 1e-300
        values[at : at + 64] = some / sizes[at : at + 64, None]
    return values, sizes
