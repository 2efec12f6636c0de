"""Fewer columns that hold all a law needs, as the slopes of a close fit show.

This is the idea of AI Feynman's symmetries, and for products that of dimensional analysis.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..._core.primitives import Array
from .form import ONE, Expression, Monomial, Power, bracket, product_of, with_inputs
from .law_fit import LawFit, finite
from .law_rows import LawRows
from .trees import evaluate_all

_NUDGE = 1e-5
# Slopes agree if they differ by less than this share, and a power is whole within this much.
_ALIKE, _WHOLE = 0.2, 0.2


class Reduction(NamedTuple):
    """The target is `outer` times a function of the `columns`."""

    outer: Monomial
    columns: tuple[Expression, ...]

    def rows(self, whole: LawRows, noise_model: int) -> LawRows | None:
        """Those of that function, with the noise that this model gives the whole."""
        divisor, *columns = evaluate_all([(self.outer,), *self.columns], whole.columns)
        roots = np.abs(divisor) * whole.precisions[noise_model]
        return whole.derived(np.array(columns), whole.target / divisor, roots)

    def undo(self, formula: Expression) -> Expression:
        return (self.outer.times(1.0, [bracket(*with_inputs(formula, self.columns))]),)


def _product(powers: Array) -> Monomial:
    return product_of(*(Power(at, x) for at, x in enumerate(powers.tolist()) if x))


def reductions(fit: LawFit, rows: LawRows) -> Iterator[Reduction]:
    """By sums and differences of two inputs, and then by products of any."""
    if (count := rows.n_inputs) < 2:
        return
    nudged = np.hstack([rows.columns * (1 + _NUDGE * row[:, None]) for row in np.eye(count)])
    changes = evaluate_all([fit.formula], nudged).reshape(count, -1) - fit.outputs
    # A few rows would decide it alone, so each counts by its size only up to the usual one.
    sizes = np.abs(fit.outputs) * rows.precisions[fit.noise_model]
    sizes = np.minimum(sizes / np.median(sizes), 1.0)
    elasticities = finite(changes / _NUDGE / fit.outputs)
    sizes /= np.maximum(np.linalg.norm(elasticities, axis=0), 3.0)
    rows.spend(1500, 0.1 * count)
    yield from _by_sums(finite(elasticities / rows.columns) * sizes)
    yield from _by_products(elasticities, sizes)


def _by_sums(slopes: Array) -> Iterator[Reduction]:
    """An input joins another if the fit follows both alike, or oppositely."""
    columns: dict[int, Expression] = {}
    for at, own in enumerate(slopes):
        most = _ALIKE * np.abs(own).sum()
        kin = (
            (x, s) for x in columns for s in (1.0, -1.0) if np.abs(own - s * slopes[x]).sum() < most
        )
        home, sign = next(kin, (at, 1.0))
        columns[home] = (*columns.get(home, ()), Monomial(sign, (Power(at),)))
    if len(columns) < len(slopes):
        yield Reduction(ONE, tuple(columns.values()))


def _by_products(elasticities: Array, weights: Array) -> Iterator[Reduction]:
    """The elasticities vary only along the powers of the products that the function reads."""
    means = elasticities @ weights**2 / (weights @ weights)
    centred = (elasticities - means[:, None]) * weights
    if not np.isfinite(centred).all():
        return
    energies, axes = np.linalg.eigh(np.einsum("ik,jk->ij", centred, centred))
    sizes, axes = np.sqrt(np.abs(energies[::-1])), axes.T[::-1]
    sizes += 0.01 * sizes[0]
    drops = sizes[1:] / sizes[:-1]
    for count in (np.argsort(drops)[:2] + 1).tolist():
        if drops[count - 1] < 0.5 and (found := _sparsest(axes[:count], means)):
            yield found


def _sparsest(span: Array, means: Array) -> Reduction | None:
    """The basis of the span with the smallest whole powers, and what is left of the means."""
    offers = []
    for pivots in map(list, combinations(range(span.shape[1]), len(span))):
        if abs(np.linalg.det(span[:, pivots])) < 0.03:
            continue
        basis = np.linalg.solve(span[:, pivots], span)
        doubled = np.abs(basis - basis.round()).max(axis=1, keepdims=True) > _WHOLE
        basis *= 1 + doubled
        if np.abs(basis - (whole := basis.round())).max() < _WHOLE:
            outer = means - (means[pivots] / (1 + doubled[:, 0])) @ whole
            offers.append((np.abs(whole).sum() + np.count_nonzero(whole), outer, whole))
    if not offers:
        return None
    _, outer, whole = min(offers, key=lambda offer: offer[0])
    columns = tuple((_product(powers),) for powers in whole)
    return Reduction(_product((2 * outer).round() / 2), columns)
