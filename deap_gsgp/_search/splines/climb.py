"""The climb over basis functions as a method of the loop."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from ..._climb.loop import Climb
from ..._climb.neighborhood import LazyNeighborhood, Neighborhood
from ..._climb.randomness import Stream, draw_seed
from ..._core.graph import Node, linear_sum, product_of
from ..._core.lazy import lazy
from ..._core.primitives import INPUT
from ..._data.rows import Rows
from ..._data.training import TrainingData
from ..._fit.observations import effective_size
from ..._model.factors import Factor
from ..._model.sum_of_products import SumOfProducts, Term
from ..._settings import SPLINES
from .basis_fit import BasisFit, BasisRows, DesignMatrix
from .grid import FactorGrid
from .screening import Prices, Screened, screen


class SplineClimb:
    """A generation adds a batch of terms, which all the classes share, and refits them all.

    It reads the columns in these `places`. `rows` are observations.
    """

    n_formulas = 1

    def __init__(
        self,
        data: TrainingData,
        rows: Rows,
        places: list[int],
        sample_size: int,
        key: tuple[int, int],
        climb: Climb,
    ) -> None:
        frame, loss = data.frame, data.loss
        self.climb, self._key, self._frame, self._scale = climb, key, frame, frame.scale
        offsets = np.array(frame.offsets)[:, None] * (not loss.keeps_units)
        self._size = effective_size(rows, loss)
        rows = rows._replace(target=frame.climbed(rows.target))
        self._design = design = BasisRows(rows, data, offsets)
        self._prices = Prices(*(price * design.discount for price in SPLINES.prices))
        n_axes = len(places) + sum(len(date.fields) for date in data.dates)
        # By how much the choice of one term is likely to make the deviance optimistic.
        self._optimism = design.discount * SPLINES.optimism * math.log(max(n_axes, 2))
        self._optimism *= 1.0 if loss.has_dispersion else SPLINES.class_optimism
        # A term of pure noise has gained at least its price.
        self._optimism = max(self._optimism, self._prices.product)
        self._data, self._places = data, places
        self._parents = max(sample_size // SPLINES.neighbours_per_parent, 1)
        self._in_stage = lru_cache(None)(self._over_inputs)
        self._nodes, self._terms = list[Node](), list[Term]()  # a climb only adds to them

    def _over_inputs(self, factor: Factor) -> Node:
        """A stage reads the frame's inputs, among which the columns come last."""
        node = factor.node()
        shifts = len(self._frame.features) * (np.frombuffer(node.ops, np.uint8) == INPUT)
        return Node(node.ops, (np.frombuffer(node.args) + shifts).tobytes(), (), node.functions)

    @lazy
    def _grid(self) -> FactorGrid:
        return FactorGrid(self._design, self._data, self._places, self._rng(0))

    def _rng(self, gen: int) -> np.random.Generator:
        return np.random.default_rng(draw_seed(Stream(*self._key, gen)))

    @np.errstate(all="ignore")
    def first(self) -> BasisFit:
        design = self._design
        rows, fit = design.rows, BasisFit.bare(design)
        levels = design.loss.best_constants(rows.target, rows.weights)
        return fit.moved(np.array(levels)[:, None]) if design.loss.keeps_units else fit

    constant = first

    @np.errstate(all="ignore")
    def resume(self) -> BasisFit:
        total, count = self.climb.structure, self._design.n_scores
        matrix = DesignMatrix(self._design, [term.factors for term in total.terms[::count]])
        return BasisFit(matrix, np.reshape(total.coefficients, (-1, count)).T.copy())

    @np.errstate(all="ignore")
    def sample(self, current: BasisFit, gen: int) -> Neighborhood:
        """Its neighbours each have one more term, and the move takes all that still pay."""
        grown, merits, outputs = self._screened(current, gen)
        share = SPLINES.least_share * (1 + (self._n_chosen(current) + 1) / SPLINES.slow_count)
        least, best = 1.0 + share * self._size, grown or current
        added = self._n_chosen(best) - self._n_chosen(current)
        by_chance = SPLINES.least_optimism * self._optimism * added
        related = self._design.design_effects.price
        by_chance += related(best.matrix.excess) - related(current.matrix.excess)
        if not best.misfit < current.misfit - max(least, by_chance):
            best = current.tuned() if current.view.gain > least else current
        has_moved = best.misfit < current.misfit - least
        savings = np.minimum(merits, current.misfit - best.misfit if has_moved else 0.0)
        savings[merits.argmax()] = current.misfit - best.misfit if has_moved else 0.0
        cost = self._cost(current)
        error, errors = self._error(cost), self._error(cost - savings)
        errors = np.where(savings > 0, errors, np.maximum(errors, error))

        def measure(place: int) -> float:
            if outputs is None or place == merits.argmax():  # there stands the whole move
                return self._scale * best.deviation
            return self._scale * current.deviation_of(outputs(place))

        deviation = self._scale * current.deviation
        return LazyNeighborhood(error, deviation, errors, measure, best if has_moved else None)

    def _screened(self, current: BasisFit, gen: int) -> Screened:
        return screen(current, self._grid, self._prices, self._parents, self._rng(gen))

    def _n_chosen(self, fit: BasisFit) -> int:
        """How many of its terms, which come last, were picked for their gain."""
        return len(fit.matrix.products) - 1

    def _cost(self, fit: BasisFit) -> float:
        log_loss = min(fit.total / fit.objective.observations / 2, 1.0)
        rivals = max(len(fit.coefficients) - 2, 0) * SPLINES.rival_optimism * log_loss
        optimism = self._optimism + rivals * self._design.discount
        chosen = fit.coefficients[0, len(fit.matrix.products) - self._n_chosen(fit) :]
        cost = fit.misfit + optimism * np.count_nonzero(chosen)
        return cost + self._design.design_effects.price(fit.matrix.excess)

    def _error(self, deviance: Any) -> Any:
        objective = self._design.objective
        return self._scale * objective.loss.error_at(deviance / objective.observations)

    @np.errstate(all="ignore")
    def describe(self, current: BasisFit) -> tuple[tuple[Node, ...], dict[str, Any]]:
        objective, nodes = current.objective, self._nodes
        for product in current.matrix.products[len(nodes) :]:
            nodes.append(product_of([*map(self._in_stage, product)]))
            self._terms += [Term(score, product) for score in range(self._design.n_scores)]
        error = self._scale * float(objective.loss.error(current.total / objective.observations))
        price = float(self._error(self._cost(current))) - error
        measures = {"error": error, "deviation": self._scale * current.deviation, "price": price}
        return tuple(linear_sum(own, nodes) for own in current.coefficients.tolist()), measures

    def structure(self, current: BasisFit) -> SumOfProducts:
        """Each product has a term for every score in turn."""
        coefficients = tuple(current.coefficients.T.ravel().tolist())
        return SumOfProducts(tuple(self._terms), coefficients, self._design.n_scores)
