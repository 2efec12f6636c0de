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
from .._model.sum_of_products import SumOfProducts
from .sampling import (
    FEWEST_POINTS,
    MOST_POINTS,
    SampledTerms,
    finite_mean,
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


class _Context:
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


class _SumContributions:
    """The contributions to a sum without a link, and its `base`."""

    def __init__(self, total: SumOfProducts, context: _Context) -> None:
        parts, self._shape = Separation(total), (total.n_scores, len(context.columns))
        numbers = {component: at for at, component in enumerate(parts.components)}
        members = [[numbers[x] for x in product] for product in parts.products]
        coefficients, means = (
            np.zeros((len(members), total.n_scores)),
            parts.means(context.background),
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
        self._components = context.compiled([x.node for x in numbers]) if numbers else None
        joint = {at: context.read(total.with_terms(x).scores) for at, x in parts.joint.items()}
        count = n_points(sum(work_of(x, len(at)) for at, x in joint.items()))
        self._joint = [SampledTerms(x, at, context.background, count) for at, x in joint.items()]
        self.base = (coefficients.T * [means[own].prod() for own in members]).sum(axis=1)
        self.base += sum(each.base for each in self._joint)

    def of(self, rows: Array) -> Array:
        """With the shape (scores, columns, rows)."""
        contributions = np.zeros((*self._shape, rows.shape[1]))
        if self._components:
            flat = contributions.reshape(-1, rows.shape[1])
            add_product_shares(self._products, self._components(rows), flat)
        for terms in self._joint:
            terms.add_to(contributions, rows)
        return contributions


class _ShortBounds:
    """What the bounds of a short model add to its sums, as one more term."""

    def __init__(
        self, score: Node, layers: Layers, sums: list[_SumContributions], context: _Context
    ) -> None:
        inside = balanced_sum([shared(total.scores[0]) for total in layers.sums])
        change, places = context.read([apply(SUB, shared(score), inside)]), context.places
        count = max(n_points(work_of(change, len(places))), 2 * FEWEST_POINTS)
        self._change = SampledTerms(change, places, context.background, count)
        self.base = sum(each.base for each in sums) + self._change.base

    def applied(self, contributions: list[Array], rows: Array) -> Array:
        self._change.add_to(total := np.sum(contributions, axis=0), rows)
        return total


class _LongBounds:
    """What bounds and a baseline make of a sum that is too long to evaluate on every path.

    There each sum is taken to move by the row's contributions to it, less the starting point's.
    """

    def __init__(self, layers: Layers, sums: list[_SumContributions], context: _Context) -> None:
        (low, high, _), (_, self._multiplies, floor) = layers.bounds, layers.outer
        ends = (low, -np.inf), (high, np.inf), (floor, -np.inf)
        self._limits = np.array([default if x is None else x for x, default in ends])
        self._places, count = context.places, n_points(16 * len(context.places))
        self._orders, points = orders_of(len(self._places), count), context.made_up_rows(count)

        def at_points(total: _SumContributions) -> Array:
            """Their true means are 0, which leaves a sum that stays within its bounds exact."""
            parts = total.of(points)[0, self._places]
            parts -= parts.mean(axis=1, keepdims=True)
            return np.vstack([parts, total.base + parts.sum(axis=0)])

        inner, outer = map(at_points, sums)
        outer, combine = (np.exp(outer), np.multiply) if self._multiplies else (outer, np.add)
        self._drawn = [np.tile(x, 2).T.copy() for x in (inner, outer)]
        scores = combine(outer[-1], inner[-1].clip(*self._limits[:2])).clip(self._limits[2])
        self.base = scores.mean(keepdims=True)

    def applied(self, contributions: list[Array], rows: Array) -> Array:
        (inner, outer), total = (
            (x[0, self._places] for x in contributions),
            np.zeros(contributions[0].shape),
        )
        outer, steps = np.exp(outer) if self._multiplies else outer, np.zeros(inner.shape)
        given = *self._drawn, self._orders, self._limits, self._multiplies
        add_bounded_shares(inner, outer, *given, np.empty((3, inner.shape[1])), steps)
        total[0, self._places] = steps / len(self._orders)
        return total


class _Explainer:
    @np.errstate(all="ignore")
    def __init__(self, model: Model, background: Background, is_sharing: bool) -> None:
        layers, context = Layers.of(model), _Context(model, background, is_sharing)
        self.context, self.scores = context, context.compiled(scores := layers.whole.scores)
        self._sums = [_SumContributions(total, context) for total in layers.sums]
        self.base: Array = np.sum([each.base for each in self._sums], axis=0)
        self._bounds = None
        if layers.is_bare:
            return
        is_short = (
            work_of(scores, len(context.places)) < _SHORT_WORK and not layers.outer.multiplies
        )
        given = layers, self._sums, context
        self._bounds = _ShortBounds(scores[0], *given) if is_short else _LongBounds(*given)
        # Where no made-up row meets a bound, neither do the paths to a row that is like those.
        rows = context.made_up_rows(MOST_POINTS)
        sums = context.compiled([total.scores[0] for total in layers.sums])(rows)
        changes = np.append(self.scores(rows) - sums.sum(axis=0), self._bounds.base - self.base)
        is_idle = np.abs(changes).max() <= _ROUNDING * np.abs(sums).max()
        usual = np.array([sums[0], sums.sum(axis=0)])
        self._usual = (
            (usual.min(axis=1)[:, None], usual.max(axis=1)[:, None])
            if is_idle
            else (np.inf, -np.inf)
        )
        self.base = self._bounds.base

    @np.errstate(all="ignore")
    def of(self, rows: Array) -> Array:
        """For a few hundred encoded rows, with the shape (scores, columns, rows)."""
        contributions = [each.of(rows) for each in self._sums]
        total = np.sum(contributions, axis=0)
        if self._bounds:
            # The bounds hold the inner sum, and a floor the whole.
            sums = np.vstack(
                [self._sums[0].base + contributions[0].sum(axis=1), self.base + total.sum(axis=1)]
            )
            odd = np.flatnonzero(((sums < self._usual[0]) | (sums > self._usual[1])).any(axis=0))
            if len(odd):
                own = [each.take(odd, axis=2) for each in contributions]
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
                counts = np.sum([*unseen.values()], axis=0).clip(1)
                left = (explainer.scores(rows) - block.sum(axis=1)) / counts
                for place, is_unseen in unseen.items():
                    block[:, place] += left * is_unseen

    map_ranges(fill, table.shape[-1], n_jobs)


@lru_cache(maxsize=4)
def mean_sizes(model: Model, background: Background) -> Array:
    """Each column's mean absolute contribution in each score, on made-up rows."""
    explainer = _explainer(model, background, False)
    return finite_mean(np.abs(explainer.of(explainer.context.made_up_rows(MOST_POINTS))))
