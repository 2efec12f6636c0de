"""A sum of patches at its steps. Only steps are tuned, so the patches' values never change."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ..._climb.neighborhood import error_deviation
from ..._core.graph import Node
from ..._core.lazy import lazy
from ..._core.primitives import Array
from ..._engine.algebra import cross, mix_singles
from ..._fit.linear_view import LinearView
from ..._fit.shared_view import SharedView
from ..._fit.tuner import Scored, tune
from .ground import Ground, Product

SLACK = 3e-6  # the share of a Gram matrix's diagonal that covers its rounding in float32


class Quilt:
    """Products, their values in float32, and the `limits` and prior `precisions` of their steps.

    One that is made from an `earlier` one appends to it, and takes over its room. On even ground
    it keeps their `gram` matrix under the weights, whose new rows are `crossed`, if they are known.
    """

    def __init__(
        self,
        ground: Ground,
        products: Sequence[Product],
        earlier: "Quilt | None" = None,
        values: Any = None,
        crossed: Array | None = None,
    ) -> None:
        self.ground, old = ground, len(earlier.products) if earlier else 0
        self.products: tuple[Product, ...] = (*(earlier.products if earlier else ()), *products)
        self.known: set[frozenset[Node]] = {*(earlier.known if earlier else ())}
        self.known.update(map(frozenset, products))
        count, free = len(self.products), ground.settings.intercept_precision
        self._room: Any = earlier._room if earlier else ()
        if len(self._room) < count:
            self._room = np.empty((count + max(count, 160), ground.rows.size), np.float32)
            self._room[:old] = earlier.values if earlier else 0.0
        self.values: Any = self._room[:count]
        self.values[old:] = [*map(ground.product, products)] if values is None else values
        limits = np.array([*map(ground.limits, products)])
        self.limits: Array = np.vstack([earlier.limits, limits]) if earlier else limits
        precisions = [ground.precision if factors else free for factors in products]
        self.precisions: Array = np.append(earlier.precisions if earlier else [], precisions)
        self.gram: Array = np.empty((count, count) if ground.is_even else (0, 0))
        if ground.is_even:  # each entry gets the same bits, however the products came
            if crossed is None:
                crossed = cross(self.values[old:] * ground.weights, self.values, not old)
            self.gram[:old, :old] = earlier.gram if earlier else 0.0
            self.gram[old:, :old], self.gram[:old, old:] = crossed[:, :old], crossed[:, :old].T
            self.gram[old:, old:] = np.tril(crossed[:, old:]) + np.tril(crossed[:, old:], -1).T


class Pulls(NamedTuple):
    """For each row, of half the deviance: its slope by each score, and a curvature for all."""

    slopes: Any
    curvatures: Any


class PatchFit(Scored):
    """`steps` has a row for each score. It follows from them alone, so a climb resumes exactly."""

    def __init__(self, quilt: Quilt, steps: Array) -> None:
        self.quilt, self.ground, self.steps = quilt, quilt.ground, steps.clip(*quilt.limits.T)
        outputs = mix_singles(self.steps, quilt.values)
        self.prior = float((quilt.precisions * self.steps**2).sum())
        outputs = outputs if len(outputs) > 1 else outputs[0]
        super().__init__(self.ground.objective, outputs, self.prior)

    @classmethod
    def bare(cls, ground: Ground) -> Self:
        return cls(Quilt(ground, [()]), np.zeros((ground.n_scores, 1)))

    def grown(self, quilt: Quilt, step: Array) -> "PatchFit":
        """On a longer quilt, after as much of this step as does good."""
        steps = np.pad(self.steps, [(0, 0), (0, len(quilt.products) - len(self.quilt.products))])
        for share in (1.0, 0.5, 0.2, 0.0):
            if (fit := PatchFit(quilt, steps + share * step)).misfit < self.misfit:
                break
        ground = self.ground
        return (
            fit if ground.is_even and ground.loss.keeps_units and not ground.trends else fit.tuned()
        )

    def moved(self, step: Array) -> "PatchFit":
        return PatchFit(self.quilt, self.steps + step)

    def tuned(self) -> "PatchFit":
        patches = self.ground.settings.patches
        return tune(self, patches.schedule, patches.steps)

    @lazy
    def pulls(self) -> Pulls:
        scales, residuals, _, shares = self.quadratic
        curvatures = scales * scales
        if shares is not None:
            curvatures = (curvatures * (1 - shares * shares)).sum(axis=0) / (len(shares) - 1)
        slopes = np.atleast_2d(scales * residuals)
        return Pulls(_singles(slopes), _singles(curvatures))

    @lazy
    def gradient(self) -> Array:
        return cross(self.pulls.slopes, self.quilt.values) - self.quilt.precisions * self.steps

    @lazy
    def is_free(self) -> Any:
        """A step at its limit stays there, unless it is drawn back in."""
        low, high = self.quilt.limits.T
        return self.steps[0] != np.where(self.gradient[0] > 0, high, low)

    @lazy
    def free_gradient(self) -> Array:
        return self.gradient * self.is_free

    @lazy
    def view(self) -> LinearView:
        quilt, gradient = self.quilt, self.free_gradient
        if self.ground.is_even:
            gram = quilt.gram / self.quadratic.dispersion
        else:
            gram = cross(quilt.values * self.pulls.curvatures, quilt.values, True)
        if len(gradient) > 1:
            rounds = self.ground.settings.patches.rounds
            return SharedView(gram, gradient, quilt.precisions, SLACK, self._curved(), rounds)
        if not self.is_free.all():
            gram *= self.is_free & self.is_free[:, None]
        return LinearView(gram, gradient[0], quilt.precisions, SLACK)

    def _curved(self) -> Any:
        """Multiplies steps by the softmax's Gram matrix."""
        scales, _, _, shares = self.quadratic
        assert shares is not None
        values, masses, chances = self.quilt.values, scales * scales, shares * shares

        def curved(steps: Array) -> Array:
            changes = mix_singles(steps, values)
            changes -= (chances * changes).sum(axis=0)
            return cross(_singles(changes * masses), values)

        return curved

    @lazy
    def flattery(self) -> float:
        """By about this factor the residuals understate the noise, having chosen the patches."""
        used = self.ground.settings.patches.freedom * (len(self.quilt.products) - 1)
        left = 1 - used / min(self.objective.observations, self.ground.rows.copies.sum())
        return 1 / max(left, 0.02) if self.ground.loss.has_dispersion else 1.0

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
