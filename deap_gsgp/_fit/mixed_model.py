"""A generalised linear mixed model, by penalised quasi-likelihood (Breslow and Clayton 1993)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._core.graph import Node, constant
from .._core.primitives import Array
from .._data.losses import Loss
from .._data.rows import Blocks, Rows, added
from .._engine.evaluation import constant_values, evaluate
from .._settings import EFFECTS
from .normal_equations import Moments, NormalEquations, Solution, moments_of

ONE = constant(1.0)
_MOST_PASSES = 12
_CONVERGED = 0.03  # the root mean square change of the scores, on the scale of a link
_LONGEST_STEP = 3.0


class EffectBlock(NamedTuple):
    """Coefficients with one variance: of these `columns`, or of a table that multiplies the one.

    A table has `size` entries, of which a row takes that at the whole part of its `key`, if any.
    """

    role: str
    columns: tuple[Node, ...] = (ONE,)
    key: Node | None = None
    size: int = 0
    #: What the evidence must gain by them. Those that are fixed are not shrunk, and always stay.
    price: float = EFFECTS.price
    #: The key of the table of main effects that stays beside it, or else it would take their place.
    margin: Node | None = None

    @property
    def width(self) -> int:
        return len(self.columns) if self.key is None else self.size


class EffectsDesign(NamedTuple):
    dense: Array
    codes: Any
    values: Array

    def times(self, coefficients: Array) -> Array:
        tables = coefficients[len(self.dense) :][self.codes] * self.values
        return coefficients[: len(self.dense)] @ self.dense + tables.sum(axis=0)


@dataclass(frozen=True)
class MixedModel:
    """The score is `offset` + `unit` · the effects, whose dense blocks come first.

    The rows are so many `observations`, and have the `total_weight`. Among several classes it is
    the log odds of the class `label`. It goes to Dask's workers, so it holds no rows.
    """

    blocks: tuple[EffectBlock, ...]
    loss: Loss
    offset: Node
    unit: float
    observations: float
    total_weight: float
    label: int | None = None
    least_dispersion: float = 0.0
    solution: Solution | None = None
    #: The mean of the effects, and the sum of the rows' weighted curvatures.
    sums: tuple[float, float] = (0.0, 0.0)

    @property
    def dispersion(self) -> float:
        assert self.solution is not None
        return self.solution.dispersion

    @property
    def level(self) -> Any:
        """The offset, if it is a constant."""
        return constant_values([self.offset])

    @property
    def event(self) -> float:
        """The size of one, in a target that has zeros."""
        least = self.least_dispersion
        return least and least ** (0.5 / (1 - self.loss.noise_power))

    def variance_ratios(self) -> list[tuple[EffectBlock, float]]:
        """Of the effects of each block that paid, to the noise of a typical observation."""
        assert self.solution is not None
        pairs, curvature = zip(self.blocks, self.solution.penalties, strict=True), self.sums[1]
        if not self.loss.has_dispersion:  # where whole groups have one class, theirs is near 0
            curvature = self.observations * np.sum(self.loss.derivatives(np.ones(1), self.level)[1])
        return [(x, float(curvature / self.observations / y)) for x, y in pairs if y < np.inf]

    def size(self, ignored: Sequence[str] = ()) -> Array:
        """The price and the freedom of its solution, but for the blocks in those roles."""
        assert self.solution is not None
        return np.array(self.solution[3:]) @ [x.role not in ignored for x in self.blocks]

    def kept(self) -> list[tuple[EffectBlock, Array]]:
        """The blocks that paid, with their coefficients in the score's units."""
        assert self.solution is not None
        triples = zip(self.blocks, *self.solution[:2], strict=True)
        return [(block, self.unit * x) for block, x, penalty in triples if penalty < np.inf]

    def has(self, *roles: str) -> bool:
        return any(block.role in roles for block, _ in self.kept())

    def design(self, rows: Rows) -> tuple[Array, EffectsDesign]:
        """The offset on these rows, and what the coefficients multiply there."""
        tables = [block for block in self.blocks if block.key]
        dense = [node for block in self.blocks if not block.key for node in block.columns]
        roots: Any = [
            self.offset,
            *dense,
            *(x.key for x in tables),
            *(x.columns[0] for x in tables),
        ]
        cuts = np.cumsum([1, len(dense), len(tables)])
        (offset,), values, keys, factors = np.split(evaluate(roots, rows.with_groups), cuts)
        sizes = np.array([table.size for table in tables], int)[:, None]
        is_listed = (keys >= 0) & (keys < sizes)
        codes = np.where(is_listed, keys, 0).astype(np.intp) + sizes.cumsum(axis=0) - sizes
        return offset, EffectsDesign(values, codes, factors * is_listed)

    def working(
        self, rows: Rows, is_blind: bool = False
    ) -> tuple[EffectsDesign, Array, Array, Array]:
        """The design, the effects, the working residuals and their weights, in the `unit`.

        If it `is_blind`, the first guess at a linked score is near each row's own target.
        """
        offset, design = self.design(rows)
        effects, target = np.zeros(rows.size), rows.target
        if self.solution:
            effects = design.times(np.hstack(self.solution.coefficients))
        elif is_blind:
            guard = max(0.3 * np.exp(offset[0]), self.event) * (self.loss.noise_power < 1)
            effects = np.log(target + guard) - offset
        # One event, shared among all the rows, keeps a stretch without any at a finite score.
        target = target + self.event / self.observations if self.event else target
        if not self.loss.has_dispersion:
            is_own = target == (1 if self.label is None else self.label)
            target = np.abs(is_own - 1 / (self.observations + 2))
        target, scores = target / self.unit, offset / self.unit + effects
        slopes, curvatures = self.loss.expected_derivatives(target, scores)
        curvatures = np.maximum(curvatures, 1e-300 if self.loss.has_dispersion else 1e-6)
        weights = rows.weights / self.total_weight * self.observations * curvatures
        return design, effects, slopes / curvatures, weights

    @np.errstate(all="ignore")
    def _sums(self, is_blind: bool, rows: Rows, first: int) -> tuple[Any, ...]:
        design, effects, residuals, weights = self.working(rows, is_blind)
        dense = np.vstack([design.dense, effects + residuals])
        moments = moments_of(dense, *design[1:], sum(x.size for x in self.blocks), weights)
        return *moments, np.array([rows.weights / self.total_weight @ effects, weights.sum()])

    def fitted(self, rows: Blocks, tolerance: float = 0.2) -> "MixedModel":
        """One pass over the rows for each of Fisher's steps: least squares needs only one."""
        model, loss = self, self.loss
        is_blind = loss.is_linked and self.offset.size == 1
        is_linear = loss.keeps_units and not loss.has_corner
        is_linear |= is_blind and loss.noise_power == 1
        sizes, prices = zip(*((x.width, x.price) for x in self.blocks), strict=True)
        mains = [x.columns == (ONE,) and x.key for x in self.blocks]
        needs = np.array([[x.margin == key for key in mains] for x in self.blocks])
        needs &= np.array([x.margin is not None for x in self.blocks])[:, None]
        for turn in range(1 if is_linear else 3 if loss.has_corner else _MOST_PASSES):
            *sums, others = rows.total(partial(model._sums, is_blind), added)
            moments, count = Moments(*sums), self.observations if loss.has_dispersion else None
            before = model.solution
            equations = NormalEquations(moments, sizes, prices, needs, count)
            found = equations.solved(before, tolerance, self.least_dispersion)
            old = before.coefficients if before else [0 * x for x in found.coefficients]
            steps = [new - x for new, x in zip(found.coefficients, old, strict=True)]
            longest = max(np.abs(step).max() for step in steps)
            if not (loss.keeps_units or (is_blind and not turn)) and longest > _LONGEST_STEP:
                triples = zip(old, steps, found.penalties, strict=True)
                shorter = [(x + y * _LONGEST_STEP / longest) * (z < np.inf) for x, y, z in triples]
                found = found._replace(coefficients=shorter)
            model = replace(model, solution=found, sums=tuple(others.tolist()))
            # The first column is the intercept, whose squares are the weights.
            if turn and moments.squares(np.hstack(steps), 0.0) < _CONVERGED**2 * moments.dd[0, 0]:
                break
        return model

    def cost(self) -> float:
        """−2 log of the evidence, for normal noise whose variance grows as the loss expects."""
        assert self.solution is not None
        mean = self.level.item() + self.sums[0]
        variance = np.log(self.dispersion) + 2 * (np.log(self.unit) + self.loss.noise_power * mean)
        price, freedom = self.size()
        return float(self.observations * variance - freedom + price)

    def part(self, roles: Sequence[str], design: EffectsDesign) -> Array:
        """The sum of the effects in those roles, in the `unit`."""
        assert self.solution is not None
        pairs = zip(self.blocks, self.solution.coefficients, strict=True)
        return design.times(np.hstack([x * (y.role in roles) for y, x in pairs]))


def least_dispersion(loss: Loss, rows: Rows) -> float:
    """A target that is 0 or at least one event varies by that event, however well it is fitted.

    Under a log link a fit can follow each event and leave no residual, if nothing holds it back.
    """
    if not loss.is_linked or not (zeros := float(np.mean(rows.target == 0))):
        return 0.0
    sizes = rows.weights / rows.weights.mean() * rows.target ** (2 - 2 * loss.noise_power)
    sizes = sizes[sizes > 0] / (top := sizes.max())
    distinct = np.unique(sizes.round(9))
    if 2 * len(distinct) <= len(sizes) or not (rows.target % 1).any():  # counts
        return zeros * float(top * np.diff(distinct, prepend=0).min())
    # Only where most are zeros is a typical amount likely to be a single event.
    return zeros**4 * float(top * np.quantile(sizes, 0.7))
