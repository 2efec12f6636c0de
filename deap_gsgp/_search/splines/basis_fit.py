"""A sum of terms at its coefficients. The terms' values never change."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ..._climb.neighborhood import error_deviation
from ..._core.lazy import lazy
from ..._core.primitives import Array
from ..._data.rows import Rows
from ..._data.training import TrainingData
from ..._engine.algebra import cross, mix_singles
from ..._fit.design import Design
from ..._fit.linear_view import LinearView
from ..._fit.objective import FLAT_PRIOR, Objective
from ..._fit.related import DesignEffects
from ..._fit.shared_view import SharedView
from ..._fit.tuner import CAUTIOUS, Scored, tune
from ..._model.factors import Factor, Product
from ..._model.limits import coefficient_limits
from ..._settings import SPLINES

SLACK = 3e-6  # the share of a Gram matrix's diagonal that covers its rounding in float32


class BasisRows(Design):
    """`offsets` has a row for each score, which the terms add to."""

    def __init__(self, rows: Rows, data: TrainingData, offsets: Array) -> None:
        super().__init__(rows, np.float32)
        self.loss = loss = data.loss
        self.constraints, self.n_scores = data.constraints, len(offsets)
        self.design_effects = DesignEffects(data.findings.relations, rows)
        self.weights = rows.weights.astype(np.float32)
        self.objective = Objective.of(loss, rows.target, rows.weights, offsets)
        #: Whether the rows' curvatures are their weights, whatever the scores.
        self.is_even = np.ndim(loss.derivatives(rows.target[:1], np.zeros(1))[1]) == 0
        recurring = float(rows.copies[rows.copies > 1].sum() / rows.copies.sum())
        #: The factor on all prices and priors.
        self.discount = 1 - SPLINES.recurrence * recurring
        precision = SPLINES.precision if loss.has_dispersion else SPLINES.class_precision
        # With few products, each effect rests on fewer and larger coefficients.
        precision /= 2 if loss.has_dispersion and data.constraints.max_interaction else 1
        self.precision = precision * self.discount
        #: Those of the products that have priors of their own.
        self.precisions: dict[Product, float] = {}

    def limits(self, factors: Product) -> tuple[float, float]:
        return coefficient_limits(factors, self.constraints)


class DesignMatrix:
    """Products, their values in float32, and their coefficients' `limits` and prior `precisions`.

    One that is made from an `earlier` one appends to it, and takes over its room. Where the
    curvatures are the weights it keeps the `gram` matrix, whose new rows are `crossed`, if known.
    """

    def __init__(
        self,
        design: BasisRows,
        products: Sequence[Product],
        earlier: "DesignMatrix | None" = None,
        values: Any = None,
        crossed: Array | None = None,
    ) -> None:
        self.design, old = design, len(earlier.products) if earlier else 0
        self.products: tuple[Product, ...] = (*(earlier.products if earlier else ()), *products)
        self.known: set[frozenset[Factor]] = {*(earlier.known if earlier else ())}
        self.known.update(map(frozenset, products))
        count = len(self.products)
        self._room: Any = earlier._room if earlier else ()
        if len(self._room) < count:
            self._room = np.empty((count + max(count, 160), design.rows.size), np.float32)
            self._room[:old] = earlier.values if earlier else 0.0
        self.values: Any = self._room[:count]
        self.values[old:] = [*map(design.product, products)] if values is None else values
        #: How many more constants than they are the terms count as, on related rows.
        self.excess: float = earlier.excess if earlier else 0.0
        for effect in design.design_effects.of(self.values[old:]).tolist():
            self.excess += effect - 1
        limits = np.array([*map(design.limits, products)])
        self.limits: Array = np.vstack([earlier.limits, limits]) if earlier else limits
        precisions = [
            design.precisions.get(x, design.precision) if x else FLAT_PRIOR for x in products
        ]
        self.precisions: Array = np.append(earlier.precisions if earlier else [], precisions)
        self.gram: Array = np.empty((count, count) if design.is_even else (0, 0))
        if design.is_even:  # each entry gets the same bits, however the products came
            if crossed is None:
                crossed = cross(self.values[old:] * design.weights, self.values, not old)
            self.gram[:old, :old] = earlier.gram if earlier else 0.0
            self.gram[old:, :old], self.gram[:old, old:] = crossed[:, :old], crossed[:, :old].T
            self.gram[old:, old:] = np.tril(crossed[:, old:]) + np.tril(crossed[:, old:], -1).T


class Derivatives(NamedTuple):
    """For each row, of half the deviance: its slope by each score, and a curvature for all."""

    slopes: Any
    curvatures: Any


class BasisFit(Scored):
    """`coefficients` has a row for each score, and all else follows from them."""

    def __init__(self, matrix: DesignMatrix, coefficients: Array) -> None:
        self.matrix, self.design = matrix, matrix.design
        self.coefficients = coefficients.clip(*matrix.limits.T)
        outputs = mix_singles(self.coefficients, matrix.values)
        prior = float((matrix.precisions * self.coefficients**2).sum())
        outputs = outputs if len(outputs) > 1 else outputs[0]
        super().__init__(self.design.objective, outputs, prior)

    @classmethod
    def bare(cls, design: BasisRows) -> Self:
        return cls(DesignMatrix(design, [()]), np.zeros((design.n_scores, 1)))

    def grown(self, matrix: DesignMatrix, step: Array) -> "BasisFit":
        """On a longer matrix, after as much of this step as does good."""
        added = len(matrix.products) - len(self.matrix.products)
        coefficients = np.pad(self.coefficients, [(0, 0), (0, added)])
        for share in (1.0, 0.5, 0.2, 0.0):
            if (fit := BasisFit(matrix, coefficients + share * step)).misfit < self.misfit:
                break
        design = self.design
        is_solved = design.is_even and design.loss.keeps_units and not design.constraints.directions
        return fit if is_solved else fit.tuned()

    def moved(self, step: Array) -> "BasisFit":
        return BasisFit(self.matrix, self.coefficients + step)

    def tuned(self) -> "BasisFit":
        return tune(self, CAUTIOUS, SPLINES.steps)

    @lazy
    def derivatives(self) -> Derivatives:
        scales, residuals, _, shares = self.quadratic
        curvatures = scales * scales
        if shares is not None:
            curvatures = (curvatures * (1 - shares * shares)).sum(axis=0) / (len(shares) - 1)
        slopes = np.atleast_2d(scales * residuals)
        return Derivatives(_singles(slopes), _singles(curvatures))

    @lazy
    def gradient(self) -> Array:
        return (
            cross(self.derivatives.slopes, self.matrix.values)
            - self.matrix.precisions * self.coefficients
        )

    @property
    def parameters(self) -> Array:
        return self.coefficients

    def _is_free(self, gradient: Array) -> Any:
        """A coefficient at its limit stays there, unless it is drawn back in."""
        low, high = self.matrix.limits.T
        return self.coefficients[0] != np.where(gradient[0] > 0, high, low)

    @lazy
    def is_free(self) -> Any:
        return self._is_free(self.gradient)

    @lazy
    def view(self) -> LinearView:
        return self._view(self.gradient)

    def view_given(self, gradient: Array) -> LinearView:
        return self._view(gradient - self.matrix.precisions * self.coefficients)

    def _view(self, gradient: Array) -> LinearView:
        matrix, is_free = self.matrix, self._is_free(gradient)
        if self.design.is_even:
            gram = matrix.gram / self.quadratic.dispersion
        else:
            gram = cross(matrix.values * self.derivatives.curvatures, matrix.values, True)
        if len(gradient) > 1:
            return SharedView(gram, gradient, matrix.precisions, SLACK, self._curved())
        if not is_free.all():
            gram *= is_free & is_free[:, None]
        return LinearView(gram, gradient[0] * is_free, matrix.precisions, SLACK)

    def _curved(self) -> Any:
        """Multiplies coefficients by the softmax's Gram matrix."""
        scales, _, _, shares = self.quadratic
        assert shares is not None
        values, masses, chances = self.matrix.values, scales * scales, shares * shares

        def curved(coefficients: Array) -> Array:
            changes = mix_singles(coefficients, values)
            changes -= (chances * changes).sum(axis=0)
            return cross(_singles(changes * masses), values)

        return curved

    @lazy
    def optimism(self) -> float:
        """By about this factor the residuals understate the noise, having chosen the terms."""
        used = SPLINES.freedom * (len(self.matrix.products) - 1)
        left = 1 - used / min(self.objective.observations, self.design.rows.copies.sum())
        return 1 / max(left, 0.02) if self.design.loss.has_dispersion else 1.0

    @lazy
    def deviation(self) -> float:
        return self.deviation_of(self.outputs)

    def deviation_of(self, outputs: Array) -> float:
        objective = self.objective
        scores = outputs + objective.offset
        return error_deviation(objective.loss, objective.target, scores, objective.weights)


def _singles(values: Array) -> Any:
    """Without the numbers so small that arithmetic on them is slow."""
    singles = values.astype(np.float32)
    singles[np.abs(singles) < 1e-18] = 0.0
    return singles
