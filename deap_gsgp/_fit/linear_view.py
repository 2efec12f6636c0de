"""A model linearised at its constants: the one place where terms are projected out."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from .._core.lazy import lazy
from .._core.primitives import Array
from .._engine.algebra import cross, factorize, mix, times

# Added to the Gram matrix's diagonal, as a share of it. It keeps nearly dependent directions
# from rounding to a pivot that is too small.
_SLACK = 1e-12
# A direction with a smaller share of its energy left would need huge steps that cancel.
_LEAST_NOVELTY = 1e-7


class Posterior(NamedTuple):
    """What the data say of the constants."""

    means: Array
    covariance: Array

    @property
    def variances(self) -> Array:
        return np.maximum(self.covariance.diagonal(), 1e-300)

    def rises(self) -> Array:
        """What it adds to the squares to hold each constant at 0 while the others adjust."""
        return self.means**2 / self.variances

    def given(self, index: int, value: float) -> "Posterior":
        """With one constant held at a value."""
        regression = self.covariance[index] / self.variances[index]
        means = self.means + np.multiply.outer(value - self.means[..., index], regression)
        return Posterior(means, self.covariance - regression[:, None] * self.covariance[index])


def forward_selection(
    gram: Array, gradient: Array, prices: Array, n_forced: int
) -> Iterator[tuple[int, float]]:
    """Each direction that gains most for its price beyond those before it, and that gain.

    The first `n_forced` come first. This is Cholesky's factorisation, pivoted by the gains.
    """
    factor, along, energies = np.zeros(gram.shape), gradient.copy(), gram.diagonal().copy()
    least = _LEAST_NOVELTY * energies
    for count in range(len(gram)):
        gains = np.divide(along**2, energies, np.zeros(len(gram)), where=energies > least)
        best = count if count < n_forced else int(np.argmax(gains / prices))
        if not energies[best] > least[best]:
            return
        yield best, gains.item(best)
        known = mix(factor[None, :count, best].copy(), factor[:count])[0]
        factor[count] = (gram[best] - known) / energies[best] ** 0.5
        along -= factor[count] * along[best] / energies[best] ** 0.5
        energies -= factor[count] ** 2


@lru_cache(maxsize=256)
def _no_priors(count: int) -> Array:
    precisions = np.full(count, 1e-300)
    precisions.flags.writeable = False
    return precisions


class LinearView:
    """The least squares ‖residuals − step · directions‖², with Gaussian priors on the constants.

    `directions` has a row for each constant. A view that is made from their `gram` matrix
    alone, and not by `of`, has no rows, and so only the members down to `novelties`.
    """

    directions: Array
    residuals: Array

    def __init__(
        self, gram: Array, gradient: Array, precisions: Array | None = None, slack: float = _SLACK
    ) -> None:
        self.gram, self.gradient, self.slack = gram, gradient, slack
        self.precisions = _no_priors(len(gram)) if precisions is None else precisions
        solved = factorize(gram, gradient, self.precisions, slack, 0.0)
        #: `step` is the best change to the constants, and `gain` what it takes off the squares.
        self._whitener, self.step, self.gain = solved

    @classmethod
    def of(
        cls,
        directions: Array,
        residuals: Array,
        precisions: Array | None = None,
        constants: Array | None = None,
        slack: float = _SLACK,
    ) -> Self:
        """The priors are centred on zero, from which the constants have come to `constants`."""
        gradient = times(directions, residuals)
        if precisions is not None and constants is not None:
            gradient -= precisions * constants
        view = cls(cross(directions, directions), gradient, precisions, slack)
        view.directions, view.residuals = directions, residuals
        return view

    def damped(self, damping: float, is_relative: bool) -> tuple[Array, float]:
        """A shorter `step` and its `gain`. Relative damping is a share of each curvature."""
        if not damping:
            return self.step, self.gain
        slack, added = (self.slack + damping, 0.0) if is_relative else (self.slack, damping)
        return factorize(self.gram, self.gradient, self.precisions, slack, added)[1:]

    def volumes(self) -> Array:
        """How far the data narrow each constant from its prior, given those before it.

        The sum is log det(I + gram / precisions), which Laplace's evidence charges.
        """
        return -np.log(self._whitener.diagonal() ** 2 * self.precisions)

    def posterior(self, means: Array) -> Posterior:
        return Posterior(means, mix(np.ascontiguousarray(self._whitener.T), self._whitener))

    def whitened(self, rows: Array) -> Array:
        """Mixtures of a row for each constant, which would make the directions orthonormal."""
        return mix(self._whitener, rows)

    def unwhitened(self, rows: Array) -> Array:
        """The changes to the constants that make these mixtures of the whitened directions."""
        return mix(rows, self._whitener)

    def novelties(self, products: Array, energies: Array | float) -> Array:
        """The h·h of `beyond`, from the changes' products with the directions."""
        known = self.whitened(products)
        return np.maximum(energies - np.einsum("ij,ij->j", known, known), 0.0)

    def beyond(self, changes: Array, energies: Array) -> tuple[Array, Array]:
        """h·r and h·h, for the part h of each change that the model's own constants cannot do.

        A new term would gain (h·r)² / h·h if every constant adjusted to it. `energies` are the
        whole changes' sums of squares.
        """
        products = cross(self.directions, changes)
        return times(changes, self.remainder), self.novelties(products, energies)

    def beyond_together(self, changes: Array) -> tuple[Array, Array]:
        """As `beyond`, with the whole Gram matrix of those parts."""
        known = cross(cross(changes, self.directions), self._whitener)
        return times(changes, self.remainder), cross(changes, changes) - cross(known, known)

    def beyond_table(
        self, table: Array, squares: Array, parent: Array, least: float
    ) -> tuple[Array, Array]:
        """`beyond(table * parent)` for a large table and its squares, which may be float32.

        This is only for ranking. Each part keeps at least that share of its whole change's energy.
        Several parents give a row of results each.
        """
        probes = self._probes[:, None] * parent
        products = probes.reshape(-1, table.shape[1]).astype(table.dtype) @ table.T
        products = products.reshape(len(probes), *parent.shape[:-1], len(table))
        energies = (parent * parent).astype(table.dtype) @ squares.T
        return products[0], np.maximum(energies - (products[1:] ** 2).sum(axis=0), least * energies)

    @lazy
    def _basis(self) -> Array:
        return self.whitened(self.directions)

    @lazy
    def _probes(self) -> Array:
        return np.vstack([self.remainder, self._basis])

    @lazy
    def remainder(self) -> Array:
        """The residuals after the best step."""
        return self.residuals - mix(self.step[None], self.directions)[0]

    def unexplained(self, goals: Array) -> Array:
        """What the directions leave of each row of `goals`."""
        return goals - mix(cross(goals, self._basis), self._basis)

    @property
    def leverages(self) -> Array:
        """How far the fit follows each row's own goal, from 0 to 1."""
        return np.einsum("ij,ij->j", self._basis, self._basis)

    def left_out(self, goals: Array) -> Array:
        """As `unexplained`, with each row missed by a fit to all the others."""
        return self.unexplained(goals) / np.maximum(1 - self.leverages, 1e-6)
