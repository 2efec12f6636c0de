"""Each column's Shapley value in a row's score, with absent columns drawn independently.

A product of functions of one column needs only their means, and is exact. Other terms are sampled,
and so is what any bounds change.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import numpy as np

from .._core.columns import read_places
from .._core.graph import Node, apply, balanced_sum, in_order, shared
from .._core.primitives import SUB, Array
from .._core.unseen import unseen_rows, with_shares
from .._engine.evaluation import run
from .._engine.program import for_graph
from .._engine.shapley import Products, add_bounded_shares, add_product_shares
from .._engine.threads import map_ranges
from .._model.background import Background
from .._model.model import Model
from .._model.sum_of_products import IDENTITY, SumOfProducts
from .sampling import (
    FEWEST_POINTS,
    MOST_POINTS,
    SampledTerms,
    made_up_rows,
    n_points,
    orders_of,
    work_of,
)
from .separation import Layers, Separation

_BLOCK_ROWS = 512
# A model within this is evaluated on every path for the sake of its bounds.
_SHORT_WORK = 8000
_ROUNDING = 1e-12


class _Setting:
    """A model and its background. If it `is_sharing`, it also takes labels that training lacked."""

    def __init__(self, model: Model, background: Background, is_sharing: bool) -> None:
        self.columns, self.background, self._is_sharing = model.columns, background, is_sharing
        self.places = read_places(model.columns)

    def read(self, roots: Sequence[Node]) -> Sequence[Node]:
        return with_shares(roots, self.columns) if self._is_sharing else roots

    def compiled(self, roots: Sequence[Node]) -> Callable[[Array], Array]:
        roots = self.read(roots)
        return partial(run, for_graph(in_order(roots), roots, len(self.columns)))

    def made_up_rows(self, count: int) -> Array:
        return made_up_rows(self.columns, self.background, count)


class _SumShares:
    """The contributions to a sum without a link, and its `base`."""

    def __init__(self, total: SumOfProducts, setting: _Setting) -> None:
        parts, self._shape = Separation(total), (total.n_scores, len(setting.columns))
        numbers = {component: at for at, component in enumerate(parts.components)}
        members = [[numbers[x] for x in product] for product in parts.products]
        coefficients, means = (
            np.zeros((len(members), total.n_scores)),
            parts.means(setting.background),
        )
        for own, pairs in zip(coefficients, parts.products.values(), strict=True):
            for term, size in pairs:
                own[term.score] += size
        self._products = Products(
            np.cumsum([0, *map(len, members)]),
            np.array([at for own in members for at in own], np.int64),
            coefficients,
            np.array([component.place for component in numbers], np.int64),
            means,
        )
        self._components = setting.compiled([x.node for x in numbers]) if numbers else None
        joint = {at: setting.read(total.with_terms(x).scores) for at, x in parts.joint.items()}
        count = n_points(sum(work_of(x, len(at)) for at, x in joint.items()))
        self._joint = [SampledTerms(x, at, setting.background, count) for at, x in joint.items()]
        self.base = (coefficients.T * [means[own].prod() for own in members]).sum(axis=1)
        self.base += sum(each.base for each in self._joint)

    def of(self, rows: Array) -> Array:
        """With the shape (scores, columns, rows)."""
        shares = np.zeros((*self._shape, rows.shape[1]))
        if self._components:
            flat = shares.reshape(-1, rows.shape[1])
            add_product_shares(self._products, self._components(rows), flat)
        for terms in self._joint:
            terms.add_to(shares, rows)
        return shares


class _ShortBounds:
    """What the bounds of a short model add to its sums, as one more term."""

    def __init__(
        self, score: Node, layers: Layers, sums: list[_SumShares], setting: _Setting
    ) -> None:
        inside = balanced_sum([shared(total.scores[0]) for total in layers.sums])
        change, places = setting.read([apply(SUB, shared(score), inside)]), setting.places
        count = max(n_points(work_of(change, len(places))), 2 * FEWEST_POINTS)
        self._change = SampledTerms(change, places, setting.background, count)
        self.base = sum(each.base for each in sums) + self._change.base

    def applied(self, shares: list[Array], rows: Array) -> Array:
        self._change.add_to(total := np.sum(shares, axis=0), rows)
        return total


class _LongBounds:
    """What bounds and a baseline make of a sum that is too long to evaluate on every path.

    There each sum is taken to move by the row's contributions to it, less the starting point's.
    """

    def __init__(self, layers: Layers, sums: list[_SumShares], setting: _Setting) -> None:
        (low, high, _), baseline, self._places = layers.bounds, layers.baseline, setting.places
        ends = zip(
            (low, high, baseline and baseline.floor), (-np.inf, np.inf, -np.inf), strict=True
        )
        self._limits = np.array([default if x is None else x for x, default in ends])
        self._multiplies, count = layers.multiplies, n_points(16 * len(self._places))
        self._orders, points = orders_of(len(self._places), count), setting.made_up_rows(count)
        drawn = []
        for part, base in zip(
            self._parts([x.of(points) for x in sums]), [*(x.base for x in sums), 0], strict=False
        ):
            # Their true means are 0, which leaves a sum that stays within its bounds exact.
            part = part - part.mean(axis=1, keepdims=True)
            drawn.append(np.vstack([part, base + part.sum(axis=0)]))
        inner, outer = drawn[0], np.exp(drawn[1]) if self._multiplies else drawn[1]
        self._drawn = [np.tile(x, 2).T.copy() for x in (inner, outer)]
        combine = np.multiply if self._multiplies else np.add
        scores = combine(outer[-1], inner[-1].clip(*self._limits[:2])).clip(self._limits[2])
        self.base = scores.mean(keepdims=True)

    def _parts(self, shares: list[Array]) -> list[Array]:
        """Those of the inner sum, and of the baseline."""
        parts = [each[0, self._places] for each in shares]
        return [*parts, 0 * parts[0]][:2]

    def applied(self, shares: list[Array], rows: Array) -> Array:
        (inner, outer), total = self._parts(shares), np.zeros(shares[0].shape)
        outer, steps = np.exp(outer) if self._multiplies else outer, np.zeros(inner.shape)
        given = *self._drawn, self._orders, self._limits, self._multiplies
        add_bounded_shares(inner, outer, *given, np.empty((3, inner.shape[1])), steps)
        total[0, self._places] = steps / len(self._orders)
        return total


class _Explainer:
    @np.errstate(all="ignore")
    def __init__(self, model: Model, background: Background, is_sharing: bool) -> None:
        layers, setting = Layers.of(model), _Setting(model, background, is_sharing)
        self.setting, self.scores = setting, setting.compiled(scores := layers.whole.scores)
        self._sums = [_SumShares(total, setting) for total in layers.sums]
        self.base: Array = np.sum([each.base for each in self._sums], axis=0)
        self._bounds = None
        if layers.bounds == IDENTITY and not layers.baseline:
            return
        is_short = not layers.multiplies and work_of(scores, len(setting.places)) < _SHORT_WORK
        given = layers, self._sums, setting
        self._bounds = _ShortBounds(scores[0], *given) if is_short else _LongBounds(*given)
        # Where no made-up row meets a bound, neither do the paths to a row that is like those.
        rows = setting.made_up_rows(MOST_POINTS)
        usual, parts = self.scores(rows), setting.compiled([x.scores[0] for x in layers.sums])(rows)
        changes = np.append(usual - parts.sum(axis=0), self._bounds.base - self.base)
        is_idle = np.abs(changes).max() <= _ROUNDING * np.abs(parts).max()
        self._usual = (usual.min(), usual.max()) if is_idle else (np.inf, -np.inf)
        self.base = self._bounds.base

    @np.errstate(all="ignore")
    def of(self, rows: Array) -> Array:
        """For a few hundred encoded rows, with the shape (scores, columns, rows)."""
        shares = [each.of(rows) for each in self._sums]
        total = np.sum(shares, axis=0)
        if self._bounds:
            (sums,) = self.base + total.sum(axis=1)
            if len(odd := np.flatnonzero((sums < self._usual[0]) | (sums > self._usual[1]))):
                own = [each.take(odd, axis=2) for each in shares]
                total[..., odd] = self._bounds.applied(own, rows[:, odd])
        return total


_explainer = lru_cache(maxsize=4)(_Explainer)


def explain(model: Model, background: Background, table: Array, n_jobs: int | None) -> None:
    """Fill a `table` of the shape (scores, columns + 1, rows), in which the base comes last.

    It comes with the encoded rows in the place of the first score's contributions.
    """

    def fill(start: int, stop: int) -> None:
        for first in range(start, stop, _BLOCK_ROWS):
            block = table[..., first : min(first + _BLOCK_ROWS, stop)]
            unseen = unseen_rows(model.columns, rows := block[0, :-1].copy())
            explainer = _explainer(model, background, bool(unseen))
            block[:, :-1], block[:, -1] = explainer.of(rows), explainer.base[:, None]
            if unseen:  # two tests of its column may share one stand-in, or have one each
                left = (explainer.scores(rows) - block.sum(axis=1)) / np.sum(
                    [*unseen.values()], axis=0
                ).clip(1)
                for place, is_unseen in unseen.items():
                    block[:, place] += left * is_unseen

    map_ranges(fill, table.shape[-1], n_jobs)


@lru_cache(maxsize=4)
def mean_sizes(model: Model, background: Background) -> Array:
    """Each column's mean absolute contribution in each score, on made-up rows."""
    explainer = _explainer(model, background, False)
    sizes = np.abs(explainer.of(explainer.setting.made_up_rows(MOST_POINTS)))
    is_defined = np.isfinite(sizes).all(axis=(0, 1))
    return sizes.sum(axis=2, where=is_defined) / max(is_defined.sum(), 1)
