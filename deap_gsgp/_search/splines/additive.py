"""A climb whose first step is a penalised additive model, with a smooth effect for each column."""

from collections.abc import Iterator
from itertools import combinations, pairwise
from typing import Any, NamedTuple

import numpy as np

from ..._core.lazy import lazy
from ..._core.primitives import Array
from ..._data.describing import FEW_LEVELS
from ..._engine.algebra import cross
from ..._fit.tuner import CAUTIOUS, tune
from ..._model.factors import Product
from ..._settings import ADDITIVE
from .basis_fit import BasisFit, DesignMatrix
from .climb import SplineClimb
from .grid import FactorGrid
from .screening import Screened

# Its kind, and products whose coefficients share a prior variance.
Block = tuple[str, list[Product]]


class AdditiveModel(NamedTuple):
    """`freedom` is its effective number of coefficients."""

    fit: BasisFit
    freedom: float


def _blocks(grid: FactorGrid, has_pairs: bool) -> Iterator[Block]:
    """Each column's tests, slope and bends. Dates and many labels are the baseline's."""
    pieces, slopes = np.clip(ADDITIVE.most // max(len(grid.axes), 1), 1, ADDITIVE.pieces), []
    for at, axis in enumerate(grid.axes):
        if axis.is_dated or axis.n_labels > FEW_LEVELS:
            continue
        if tests := grid.tests(at):
            yield "tests", [(test,) for test in tests]
        if not axis.n_labels and len(knots := axis.knots) > 1:
            slopes.append(grid.ramp(at, knots.item(0), knots.item(-1)))
            yield "slope", [(slopes[-1],)]
            ends = np.unique(knots[np.linspace(0, len(knots) - 1, pieces + 1).round().astype(int)])
            if len(ends) > 2:
                yield "bends", [(grid.ramp(at, *each),) for each in pairwise(ends.tolist())]
    if has_pairs and len(slopes) <= ADDITIVE.paired_columns:
        for pair in combinations(slopes, 2):
            yield "pair", [pair]


def _fitted(level: BasisFit, blocks: list[Block], variance: float) -> AdditiveModel:
    """Each block's variance is fitted to the evidence by MacKay's update, from this one.

    It is that of the block's whole effect, and is drawn towards that of others of its kind.
    """
    design, products = level.design, [product for _, block in blocks for product in block]
    owners = np.repeat(np.arange(len(blocks)), [len(block) for _, block in blocks])
    kinds = np.unique([kind for kind, _ in blocks], return_inverse=True)[1]
    matrix = DesignMatrix(design, [(), *products])
    spreads = np.bincount(owners, _variances(matrix.values[1:], design.weights)) + 1e-9
    variances = np.full(len(blocks), variance)
    coefficients = np.pad(level.coefficients, [(0, 0), (0, len(products))])
    for _ in range(ADDITIVE.rounds):
        matrix.precisions[1:] = precisions = (spreads / variances)[owners]
        before = BasisFit(matrix, coefficients)
        coefficients = tune(before, CAUTIOUS, 1).coefficients
        shares = 1 - precisions * before.view.posterior(coefficients[0]).variances[1:]
        freedoms = np.bincount(owners, shares.clip(0, 1)) * max(design.n_scores - 1, 1)
        sizes = spreads * np.bincount(owners, (coefficients[:, 1:] ** 2).sum(axis=0))
        usual = (np.bincount(kinds, sizes) / (np.bincount(kinds, freedoms) + 1e-9))[kinds]
        variances = (sizes + ADDITIVE.pooling * usual) / (freedoms + ADDITIVE.pooling) + 1e-9
    design.precisions = dict(zip(products, precisions.tolist(), strict=True))
    kept = np.flatnonzero(np.append(True, freedoms[owners] > ADDITIVE.least_freedom))
    matrix = DesignMatrix(design, [matrix.products[at] for at in kept], None, matrix.values[kept])
    return AdditiveModel(BasisFit(matrix, coefficients[:, kept]).tuned(), float(freedoms.sum()))


def _variances(values: Any, weights: Any) -> Array:
    shares = (weights / weights.sum())[None]
    return np.maximum(cross(shares, values * values) - cross(shares, values) ** 2, 0.0)[0]


class AdditiveClimb(SplineClimb):
    """Greedy choices miss many weak effects, and make a staircase of a smooth one."""

    def __init__(self, *given: Any) -> None:
        super().__init__(*given)
        # Most of what the additive model leaves is noise.
        self._optimism *= ADDITIVE.later_optimism

    @lazy
    def _additive(self) -> AdditiveModel:
        design, level = self._design, self.first()
        if not (blocks := [*_blocks(self._grid, design.constraints.max_interaction != 1)]):
            return AdditiveModel(level, 0.0)
        return _fitted(level, blocks, 2 / design.precision / len(self._grid.axes))

    @lazy
    def _n_given(self) -> int:
        return len(self._additive.fit.matrix.products)

    @np.errstate(all="ignore")
    def resume(self) -> BasisFit:
        _ = self._additive  # which sets the priors
        return super().resume()

    def _screened(self, current: BasisFit, gen: int) -> Screened:
        if len(current.matrix.products) < self._n_given:
            return Screened(self._additive.fit, np.ones(1))
        return super()._screened(current, gen)

    def _n_chosen(self, fit: BasisFit) -> int:
        return max(len(fit.matrix.products) - self._n_given, 0)

    def _cost(self, fit: BasisFit) -> float:
        is_given = len(fit.matrix.products) > 1
        return super()._cost(fit) + ADDITIVE.optimism * self._additive.freedom * is_given
