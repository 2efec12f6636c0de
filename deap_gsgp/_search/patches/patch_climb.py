"""The climb over patches as a method of the loop."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from ..._climb.loop import Climb
from ..._climb.neighborhood import LazyNeighborhood, Neighborhood
from ..._climb.randomness import Stream, draw_seed
from ..._core.graph import Node, linear_sum, product_of
from ..._core.lazy import lazy
from ..._core.primitives import CONST, EQUAL, INPUT
from ..._data.frame import Frame
from ..._data.rows import Rows
from ..._data.training import Problem
from ..._fit.observations import stake_of
from ..._settings import PatchSettings, Settings
from .grid import Grid
from .ground import Ground, is_table
from .patch_fit import PatchFit, Quilt
from .screening import Prices, scout


def _reading_from(first: int, factor: Node) -> Node:
    """With each input's number raised by `first`."""
    args = np.frombuffer(factor.args) + first * (np.frombuffer(factor.ops, np.uint8) == INPUT)
    return Node(factor.ops, args.tobytes())


def _optimism(frame: Frame, n_columns: int, patches: PatchSettings) -> float:
    """What the choice of one patch is likely to flatter the deviance by."""
    least, rise = patches.optimism
    usual = least + rise * math.log(max(n_columns, 2))
    return usual if frame.classes is None else patches.class_optimism * usual


class PatchClimb:
    """A generation adds a batch of patches, which all the classes share, and refits every step.

    It reads the columns in these `places`. `rows` are observations.
    """

    def __init__(
        self,
        problem: Problem,
        rows: Rows,
        places: list[int],
        sample_size: int,
        settings: Settings,
        key: tuple[int, int],
        climb: Climb,
    ) -> None:
        frame, self._patches = problem.frame, settings.patches
        self.climb, self._key, self._scale = climb, key, frame.scale
        self.n_formulas = 1
        offsets = np.array(frame.offsets)[:, None] * (not frame.loss.keeps_units)
        self._stake = stake_of(rows, frame.loss, settings)
        rows = rows._replace(target=frame.climbed(rows.target))
        self._ground = Ground(rows, frame.loss, offsets, problem.trends, settings)
        prices = self._patches.prices if frame.loss.has_dispersion else self._patches.class_prices
        crowding = self._patches.crowding * math.log(
            max(len(places) / self._patches.few_columns, 1)
        )
        self._prices = Prices(*((price + crowding) * self._ground.discount for price in prices))
        self._optimism = self._ground.discount * _optimism(frame, len(places), self._patches)
        self._columns = {place: frame.columns[place] for place in places}
        self._levers = max(sample_size // self._patches.neighbours_per_lever, 1)
        # A stage reads the frame's inputs, among which the columns come last.
        self._first = first = len(frame.features)
        self._shifted = lru_cache(None)(lambda factor: _reading_from(first, factor))
        self._terms: list[Node] = []  # a climb only adds to them

    @lazy
    def _grid(self) -> Grid:
        return Grid(self._ground, self._columns, self._rng(0))

    def _rng(self, gen: int) -> np.random.Generator:
        return np.random.default_rng(draw_seed(Stream(*self._key, gen)))

    @np.errstate(all="ignore")
    def first(self) -> PatchFit:
        ground = self._ground
        rows, fit = ground.rows, PatchFit.bare(ground)
        levels = ground.loss.best_constants(rows.target, rows.weights)
        return fit.moved(np.array(levels)[:, None]) if ground.loss.keeps_units else fit

    constant = first

    @np.errstate(all="ignore")
    def resume(self) -> PatchFit:
        stage = self.climb.stages[self.climb.gen]
        products = [
            tuple(_reading_from(-self._first, x) for x in term.parents) for term in stage[0].parents
        ]
        steps = [[item for op, item in score.tokens() if op == CONST] for score in stage]
        return PatchFit(Quilt(self._ground, products), np.array(steps))

    @np.errstate(all="ignore")
    def sample(self, current: PatchFit, gen: int) -> Neighborhood:
        """Its neighbours each have one more patch, and the move takes all that still pay."""
        ground, patches = self._ground, self._patches
        found = scout(current, self._grid, self._prices, self._levers, self._rng(gen))
        grown, merits, outputs = found
        share = patches.least_share if ground.loss.has_dispersion else patches.class_least_share
        share *= 1 + len(current.quilt.products) / patches.slow_count
        least, best = patches.least_saving + share * self._stake, grown or current
        if not best.misfit < current.misfit - least:
            best = current.tuned() if current.view.gain > least else current
        has_moved = best.misfit < current.misfit - least
        savings = np.minimum(merits, current.misfit - best.misfit if has_moved else 0.0)
        savings[merits.argmax()] = current.misfit - best.misfit if has_moved else 0.0
        error, errors = self._error(self._cost(current)), self._error(self._cost(current) - savings)
        errors = np.where(savings > 0, errors, np.maximum(errors, error))

        def measure(place: int) -> float:
            if outputs is None or place == merits.argmax():  # there stands the whole move
                return self._scale * best.deviation
            return self._scale * current.deviation_of(outputs(place))

        deviation = self._scale * current.deviation
        return LazyNeighborhood(error, deviation, errors, measure, best if has_moved else None)

    def _cost(self, fit: PatchFit) -> float:
        """A table was fitted label by label."""
        tables = (x[0] for x in fit.quilt.products if len(x) == 1 and is_table(x[0]))
        labels = sum(table.ops.count(EQUAL) for table in tables)
        count, (least, rise) = np.count_nonzero(fit.steps[0, 1:]), self._patches.rival_optimism
        log_loss = min(fit.total / fit.objective.observations / 2, 1.0)
        rivals = max(len(fit.steps) - 2, 0) * (least + rise * log_loss) * self._ground.discount
        tabled = self._patches.label_optimism * labels
        return fit.misfit + (self._optimism + rivals) * count + tabled

    def _error(self, deviance: Any) -> Any:
        objective = self._ground.objective
        return self._scale * objective.loss.error_at(deviance / objective.observations)

    @np.errstate(all="ignore")
    def describe(self, current: PatchFit) -> tuple[tuple[Node, ...], dict[str, Any]]:
        objective, terms = current.objective, self._terms
        for product in current.quilt.products[len(terms) :]:
            terms.append(product_of([*map(self._shifted, product)]))
        error = self._scale * float(objective.loss.error(current.total / objective.observations))
        price = float(self._error(self._cost(current))) - error
        measures = {"error": error, "deviation": self._scale * current.deviation, "price": price}
        return tuple(linear_sum(steps, terms) for steps in current.steps.tolist()), measures
