"""Choose the next few terms: screen very many on binned columns, and judge the best exactly."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ..._core.primitives import Array
from ..._engine.algebra import cross, mix, mix_singles
from ..._engine.binned import contrasts
from ..._fit.linear_view import LinearView, Posterior
from ..._model.factors import Product
from ..._settings import SPLINES
from .basis_fit import SLACK, BasisFit, DesignMatrix
from .grid import FactorGrid, complement


class Prices(NamedTuple):
    """What a term must save, if it has one factor and if it has more."""

    single: float
    product: float


class Screened(NamedTuple):
    """The fit with the terms that pay, if any do, and what each neighbour would save alone.

    `outputs` gives those of the neighbour in a place.
    """

    grown: BasisFit | None
    merits: Array
    outputs: Callable[[int], Array] | None = None


def screen(
    fit: BasisFit, grid: FactorGrid, prices: Prices, count: int, rng: np.random.Generator
) -> Screened:
    """Try `count` parents, drawn from the old terms, times every factor of the grid."""
    size = len(fit.matrix.products)
    most = SPLINES.most if fit.design.n_scores == 1 else SPLINES.most_shared
    batch = min(SPLINES.batch + int(SPLINES.growth * size), most - size)
    if batch < 1 or not grid.axes:
        return Screened(None, np.zeros(1))
    design, parents = fit.design, _parents(fit, count, rng)
    entries: dict[Product, tuple[Any, float]] = {}
    hopefuls = _shortlist(fit, grid, parents, prices, rng)
    for product, price in islice(hopefuls, SPLINES.surplus * batch):
        entries[product] = parents[product[:-1]] * design.outputs(product[-1]), price
    return _judged(fit, entries, batch) if entries else Screened(None, np.zeros(1))


def _parents(fit: BasisFit, count: int, rng: np.random.Generator) -> dict[Product, Any]:
    """1, and old terms: as they are, without one of their factors, or with its complement."""
    products, design = fit.matrix.products, fit.design
    parents: dict[Product, Any] = {(): design.ones}
    places = rng.permutation(len(products) - 1)[:count] + 1
    for place, (way, pick) in zip(places, rng.random((len(places), 2)).tolist(), strict=True):
        product = products[place]
        at = int(pick * len(product))
        rest = product[:at] + product[at + 1 :]
        if len(product) >= SPLINES.most_factors or (rest and way < SPLINES.parent_odds):
            parents[rest] = design.product(rest)
        elif way > 1 - SPLINES.parent_odds and product[at].rules.complement:
            changed = (*rest, complement(product[at]))
            parents[changed] = design.product(changed)
        else:
            parents[product] = fit.matrix.values[place]
    return parents


def _shortlist(
    fit: BasisFit,
    grid: FactorGrid,
    parents: dict[Product, Any],
    prices: Prices,
    rng: np.random.Generator,
) -> Iterator[tuple[Product, float]]:
    """New products and their prices, the most promising first. Each parent sends a few columns."""
    stems, n_axes = list(parents), len(grid.axes)
    derivatives = np.vstack(fit.derivatives).T.copy()
    values, axes = np.array(list(parents.values())), np.arange(n_axes)
    some = rng.permutation(n_axes)[: SPLINES.scanned_columns]
    tables = [contrasts(grid.binned, axes, values[:1], derivatives, fit.design.precision)]
    tables.append(contrasts(grid.binned, some, values[1:], derivatives, fit.design.precision))
    gains, slopes, means = np.concatenate(tables, axis=1)
    gains[~(grid.directions * slopes >= 0)] = 0.0
    if fit.design.constraints.max_interaction:
        gains *= [*map(grid.may_join, stems)]
    gains[0] += prices.product - prices.single

    starts = grid.binned.ranges[:, 0]
    bests = np.maximum.reduceat(gains, starts, axis=1) - [axis.surcharge for axis in grid.axes]
    leading = np.argsort(-bests, axis=1, kind="stable")[:, : SPLINES.surplus].tolist()
    pairs = [(at, axis) for at, own in enumerate(leading[1:], 1) for axis in own]
    pairs += [(0, axis) for axis in range(n_axes)]
    promises, ranges = bests[tuple(zip(*pairs, strict=True))], grid.binned.ranges.tolist()
    count = int((promises > SPLINES.least_promise * prices.product).sum())
    known = fit.matrix.known.copy()
    for at, axis in (pairs[pair] for pair in np.argsort(-promises, kind="stable")[:count].tolist()):
        stem, (start, stop) = stems[at], ranges[axis]
        own = gains[at, start:stop]
        ranked = [int(own.argmax())] if stem else np.argsort(-own, kind="stable")[:2].tolist()
        # The smaller side is enough where the parent is there to make the other.
        is_enough = not grid.axes[axis].direction and frozenset(stem) in fit.matrix.known
        price = (prices.product if stem else prices.single) + grid.axes[axis].surcharge
        for place in (start + each for each in ranked):
            for side in [means.item(at, place) > 0.5] if is_enough else [False, True]:
                product = (*stem, grid.factor(place, side))
                if (key := frozenset(product)) not in known and any(fit.design.limits(product)):
                    known.add(key)
                    yield product, price


def _noisiness(fit: BasisFit, values: Any, alongs: Array, energies: Array) -> Array:
    """How much noisier or heavier than most the rows are that each term rests on, if at all.

    Its own effect is no noise, but on a few rows the two cannot be told apart.
    """
    (slopes, curvatures), squares = fit.derivatives, values * values
    shares = (1 / fit.design.rows.copies).astype(np.float32)
    noises = cross(((slopes * slopes).sum(axis=0) * shares)[None], squares)[0]
    fourths = cross((curvatures * curvatures * shares)[None], np.square(squares, out=squares))[0]
    supports, few = energies**2 / fourths, SPLINES.doubtful_rows
    own = (alongs * alongs).sum(axis=0) / (supports + few)
    noises = np.maximum(noises - own, noises * few / (supports + few))
    return np.fmax(noises / energies / max(len(slopes) - 1, 1), 1.0) * fit.optimism


def _in_turn(rest: Posterior, worth: Callable[[Posterior], Array], most: int) -> list[int]:
    """The places of the terms that each pay, given the better ones.

    Holding one of these means at 0 is what fitting that term does to the others' slopes.
    """
    chosen: list[int] = []
    while len(chosen) < most and (merits := worth(rest)).max() > 0:
        chosen.append(int(merits.argmax()))
        rest = rest.given(chosen[-1], 0.0)
    return sorted(chosen)


def _judged(fit: BasisFit, entries: dict[Product, tuple[Any, float]], batch: int) -> Screened:
    """Each entry has its values and its price, and is judged as if all coefficients adjusted."""
    design, view, products = fit.design, fit.view, list(entries)
    values, prices = (np.array(each) for each in zip(*entries.values(), strict=True))
    curved = values * (design.weights if design.is_even else fit.derivatives.curvatures)
    with_old, with_new = cross(curved, fit.matrix.values), cross(curved, values, True)
    dispersion = fit.quadratic.dispersion if design.is_even else 1.0
    known = view.whitened((with_old * fit.is_free / dispersion).T.copy()).T.copy()
    owed = view.whitened((fit.gradient * fit.is_free).T.copy()).T.copy()
    energies = with_new.diagonal() / dispersion
    left = (
        with_new / dispersion - cross(known, known) + np.diag(design.precision + SLACK * energies)
    )
    alongs = cross(fit.derivatives.slopes, values)
    rest = Posterior(alongs - cross(owed, known), left)
    noisiness = _noisiness(fit, values, alongs, energies) * design.design_effects.of(values)
    low, high = np.array([*map(design.limits, products)]).T

    def worth(rest: Posterior) -> Array:
        gains = (rest.means**2).sum(axis=0) / np.maximum(rest.variances, design.precision)
        gains[np.where(rest.means[0] > 0, high, low) == 0] = 0.0
        return np.fmax(gains / noisiness, 0.0) - prices

    def outputs(place: int) -> Array:
        """As it is judged: after one Newton step in all the coefficients."""
        step = rest.means[:, [place]] / max(rest.variances[place], design.precision)
        step = step.clip(low[place], high[place])
        coefficients = (fit.coefficients + view.unwhitened(owed - step * known[place])).clip(
            *fit.matrix.limits.T
        )
        return (mix_singles(coefficients, fit.matrix.values) + step * values[place]).reshape(
            fit.outputs.shape
        )

    if not (chosen := _in_turn(rest, worth, batch)):
        return Screened(None, worth(rest), outputs)
    own = left[chosen][:, chosen].copy()
    coefficients = np.array([LinearView(own, each).step for each in rest.means[:, chosen].copy()])
    # The old coefficients make way for the new ones, and take any step that they still owed.
    old = view.unwhitened(owed - mix(coefficients, known[chosen]))
    crossed = np.hstack([with_old[chosen], with_new[chosen][:, chosen]])
    matrix = DesignMatrix(
        design, [products[at] for at in chosen], fit.matrix, values[chosen], crossed
    )
    return Screened(fit.grown(matrix, np.hstack([old, coefficients])), worth(rest), outputs)
