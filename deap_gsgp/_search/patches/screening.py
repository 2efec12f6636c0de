"""Find the next few patches: a rough look at very many, and then an exact one at the best."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ..._core.graph import Node
from ..._core.primitives import Array
from ..._engine.algebra import cross, mix, mix_singles
from ..._engine.binned import contrasts
from ..._fit.linear_view import LinearView, Posterior
from .grid import Grid, opposite
from .ground import Product, is_table
from .patch_fit import SLACK, PatchFit, Quilt

# The precisions that are tried for a table's effects, as multiples of that of a step.
_TIGHTNESS = 4.0 ** np.arange(-2, 6)[:, None]


class Prices(NamedTuple):
    """What a patch must save, if it has one factor and if it has more."""

    single: float
    product: float


class Find(NamedTuple):
    """The fit with the patches that pay, if any do, and what each neighbour would save alone.

    `outputs` gives those of the neighbour in a place.
    """

    grown: PatchFit | None
    merits: Array
    outputs: Callable[[int], Array] | None = None


def scout(fit: PatchFit, grid: Grid, prices: Prices, count: int, rng: np.random.Generator) -> Find:
    """`count` old patches lend a lever each, which meets every factor of the grid."""
    patches, size = fit.ground.settings.patches, len(fit.quilt.products)
    batch = min(patches.batch + int(patches.growth * size), most_patches(fit) - size)
    if batch < 1 or not grid.axes:
        return Find(None, np.zeros(1))
    extra = patches.class_price * max(fit.ground.n_scores - 2, 0)
    prices = Prices(prices.single + extra, prices.product + extra)
    ground, levers = fit.ground, _levers(fit, count, rng)
    entries: dict[Product, tuple[Any, float]] = {
        (x,): (ground.outputs(x), price) for x, price in _tables(fit, grid)
    }
    hopefuls = _shortlist(fit, grid, levers, prices, rng)
    for product, price in islice(hopefuls, patches.shortlist * batch):
        entries[product] = levers[product[:-1]] * ground.outputs(product[-1]), price
    return _judged(fit, entries, batch) if entries else Find(None, np.zeros(1))


def most_patches(fit: PatchFit) -> int:
    patches = fit.ground.settings.patches
    return patches.most if fit.ground.n_scores == 1 else patches.most_shared


def _levers(fit: PatchFit, count: int, rng: np.random.Generator) -> dict[Product, Any]:
    """1, and old patches: as they are, without one of their factors, or with its opposite."""
    products, ground, patches = fit.quilt.products, fit.ground, fit.ground.settings.patches
    levers: dict[Product, Any] = {(): ground.ones}
    places = rng.permutation(len(products) - 1)[:count] + 1
    for place, (way, pick) in zip(places, rng.random((len(places), 2)).tolist(), strict=True):
        product = products[place]
        at = int(pick * len(product))
        rest = product[:at] + product[at + 1 :]
        if len(product) >= patches.most_factors or (rest and way < patches.lever_odds[0]):
            levers[rest] = ground.product(rest)
        elif way > 1 - patches.lever_odds[1] and not is_table(product[at]):
            changed = (*rest, opposite(product[at]))
            levers[changed] = ground.product(changed)
        else:
            levers[product] = fit.quilt.values[place]
    return levers


def _shortlist(
    fit: PatchFit, grid: Grid, levers: dict[Product, Any], prices: Prices, rng: np.random.Generator
) -> Iterator[tuple[Product, float]]:
    """New products and their prices, the most promising first. Each lever sends a few columns."""
    patches, stems, n_axes = fit.ground.settings.patches, list(levers), len(grid.axes)
    pulls = np.vstack(fit.pulls).T.copy()
    values, axes = np.array(list(levers.values())), np.arange(n_axes)
    some = rng.permutation(n_axes)[: patches.scanned_columns]
    tables = [contrasts(grid.binned, axes, values[:1], pulls, fit.ground.precision)]
    tables.append(contrasts(grid.binned, some, values[1:], pulls, fit.ground.precision))
    gains, slopes, means = np.concatenate(tables, axis=1)
    gains[~(grid.trends * slopes >= 0)] = 0.0
    gains[0] += prices.product - prices.single

    starts = grid.binned.ranges[:, 0]
    bests = np.maximum.reduceat(gains, starts, axis=1) - [axis.surcharge for axis in grid.axes]
    leading = np.argsort(-bests, axis=1, kind="stable")[:, : patches.per_lever].tolist()
    pairs = [(at, axis) for at, own in enumerate(leading[1:], 1) for axis in own]
    pairs += [(0, axis) for axis in range(n_axes)]
    promises, ranges = bests[tuple(zip(*pairs, strict=True))], grid.binned.ranges.tolist()
    count = int((promises > patches.least_promise * prices.product).sum())
    known = fit.quilt.known.copy()
    for at, axis in (pairs[pair] for pair in np.argsort(-promises, kind="stable")[:count].tolist()):
        stem, (start, stop) = stems[at], ranges[axis]
        own = gains[at, start:stop]
        ranked = [int(own.argmax())] if stem else np.argsort(-own, kind="stable")[:2].tolist()
        # The smaller side is enough where the lever is there to make the other.
        is_enough = not grid.axes[axis].trend and frozenset(stem) in fit.quilt.known
        for place in (start + each for each in ranked):
            for side in [means.item(at, place) > 0.5] if is_enough else [False, True]:
                product = (*stem, grid.factor(place, side))
                if (key := frozenset(product)) not in known and any(fit.ground.limits(product)):
                    known.add(key)
                    yield (
                        product,
                        (prices.product if stem else prices.single) + grid.axes[axis].surcharge,
                    )


def _tables(fit: PatchFit, grid: Grid) -> Iterator[tuple[Node, float]]:
    """For a column of many labels, their effects, shrunk as far as the evidence asks; and a price.

    The effects are so scaled that the prior on the one step is the prior on all of them.
    """
    (slopes, *others), curvatures = fit.pulls
    for axis, (_, _, _, labels, _) in enumerate(() if others else grid.axes):
        if labels is None:
            continue
        bins, precisions = grid.binned.bins[axis], fit.ground.precision * _TIGHTNESS
        sums, masses = (np.bincount(bins, x)[: len(labels)] for x in (slopes, curvatures))
        effects, volumes = sums / (masses + precisions), np.log1p(masses / precisions).sum(axis=1)
        best = int((merits := (effects * sums).sum(axis=1) - volumes).argmax())
        if merits[best] > 1:
            scale = np.sqrt(_TIGHTNESS[best] * (effects[best] ** 2).sum())
            yield grid.table(axis, effects[best] / scale), float(volumes[best])


def _noisiness(fit: PatchFit, values: Any, alongs: Array, energies: Array) -> Array:
    """How much noisier or heavier than most the rows are that each patch rests on, if at all.

    Its own effect is no noise, but on a few rows the two cannot be told apart.
    """
    (slopes, curvatures), squares = fit.pulls, values * values
    shares = (1 / fit.ground.rows.copies).astype(np.float32)
    noises = cross(((slopes * slopes).sum(axis=0) * shares)[None], squares)[0]
    fourths = cross((curvatures * curvatures * shares)[None], np.square(squares, out=squares))[0]
    supports, doubt = energies**2 / fourths, fit.ground.settings.patches.doubtful_rows
    own = (alongs * alongs).sum(axis=0) / (supports + doubt)
    noises = np.maximum(noises - own, noises * doubt / (supports + doubt))
    return np.fmax(noises / energies / max(len(slopes) - 1, 1), 1.0) * fit.flattery


def _in_turn(rest: Posterior, worth: Callable[[Posterior], Array], most: int) -> list[int]:
    """The places of the patches that each pay, given the better ones.

    Holding one of these means at 0 is what fitting that patch does to the others' slopes.
    """
    chosen: list[int] = []
    while len(chosen) < most and (merits := worth(rest)).max() > 0:
        chosen.append(int(merits.argmax()))
        rest = rest.given(chosen[-1], 0.0)
    return sorted(chosen)


def _judged(fit: PatchFit, entries: dict[Product, tuple[Any, float]], batch: int) -> Find:
    """Each entry has its values and its price, and is judged as if all the steps adjusted to it."""
    ground, view, products = fit.ground, fit.view, list(entries)
    values, prices = (np.array(each) for each in zip(*entries.values(), strict=True))
    curved = values * (ground.weights if ground.is_even else fit.pulls.curvatures)
    with_old, with_new = cross(curved, fit.quilt.values), cross(curved, values, True)
    dispersion = fit.quadratic.dispersion if ground.is_even else 1.0
    known = view.whitened((with_old * fit.is_free / dispersion).T.copy()).T.copy()
    owed = view.whitened(fit.free_gradient.T.copy()).T.copy()
    energies = with_new.diagonal() / dispersion
    left = (
        with_new / dispersion - cross(known, known) + np.diag(ground.precision + SLACK * energies)
    )
    alongs = cross(fit.pulls.slopes, values)
    rest = Posterior(alongs - cross(owed, known), left)
    noisiness = _noisiness(fit, values, alongs, energies)
    low, high = np.array([*map(ground.limits, products)]).T

    def worth(rest: Posterior) -> Array:
        gains = (rest.means**2).sum(axis=0) / np.maximum(rest.variances, ground.precision)
        gains[np.where(rest.means[0] > 0, high, low) == 0] = 0.0
        return np.fmax(gains / noisiness, 0.0) - prices

    def outputs(place: int) -> Array:
        """As it is judged: after one Newton step in all the steps."""
        step = rest.means[:, [place]] / max(rest.variances[place], ground.precision)
        step = step.clip(low[place], high[place])
        steps = (fit.steps + view.unwhitened(owed - step * known[place])).clip(*fit.quilt.limits.T)
        return (mix_singles(steps, fit.quilt.values) + step * values[place]).reshape(
            fit.outputs.shape
        )

    if not (chosen := _in_turn(rest, worth, batch)):
        return Find(None, worth(rest), outputs)
    own = left[chosen][:, chosen].copy()
    steps = np.array([LinearView(own, each).step for each in rest.means[:, chosen].copy()])
    # The old steps make way for the new ones, and take any step that they still owed.
    old = view.unwhitened(owed - mix(steps, known[chosen]))
    crossed = np.hstack([with_old[chosen], with_new[chosen][:, chosen]])
    quilt = Quilt(ground, [products[at] for at in chosen], fit.quilt, values[chosen], crossed)
    return Find(fit.grown(quilt, np.hstack([old, steps])), worth(rest), outputs)
