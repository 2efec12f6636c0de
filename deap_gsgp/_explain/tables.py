"""A model under `max_interaction` as a table of effects for each column, and for each pair."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._core.columns import OTHER_LEVEL, SEVERAL_ZONES, Column, zone_named
from .._core.graph import Node, in_order
from .._core.primitives import Array
from .._core.round_numbers import roundest
from .._core.substitution import on_own_columns, used_inputs
from .._core.unseen import with_shares
from .._data.encoding import as_numbers
from .._engine.evaluation import constant_values, evaluate
from .._model.background import Background
from .._model.factors import DERIVED
from .._model.model import Model
from .._model.sum_of_products import SumOfProducts, Term
from .separation import Layers, Separation

Places = tuple[int, ...]
_MOST_CELLS = 20_000_000
# A slope that never ends has a last knot so many of its column's ranges away.
_FAR = 1000
# Dates are listed for this share of their span after the last.
_AHEAD = 0.25


class TableAxis(NamedTuple):
    """The rows of a table: the encoded `values` of one column, and how a user knows them."""

    values: Array
    index: pd.Index


class EffectSums:
    """The `intercepts`, and `sums` by the places of the columns that they read.

    A pair has only what its columns do together: its mean over either of them is 0, and so is that
    of a single column's effect. Only a lookup by a label and a date together is left uncentred.
    """

    def __init__(self, model: Model, background: Background) -> None:
        self.model, total = model, (layers := Layers.of(model)).inner
        _check_is_tabular(model, layers, parts := Separation(total))
        means = dict(zip(parts.components, parts.means(background).tolist(), strict=True))
        pairs: dict[Places, list[tuple[Term, float]]] = defaultdict(list, parts.joint)
        for product, own in parts.products.items():
            # Π g = Σ over subsets, of Π (g − μ) within the subset times Π μ outside it.
            for subset in _subsets(product):
                outside = math.prod(means[x] for x in product if x not in subset)
                for kept in _subsets(subset):
                    scale = outside * math.prod(-means[x] for x in subset if x not in kept)
                    factors = tuple(factor for x in kept for factor in x.factors)
                    pairs[tuple(x.place for x in subset)] += [
                        (term if kept == product else Term(term.score, factors), scale * size)
                        for term, size in own
                    ]
        constants = total.with_terms(pairs.pop((), [])).scores
        self.intercepts = constant_values(constants)
        self.sums = {
            at: total.with_terms(pairs[at]) for at in sorted(pairs, key=lambda x: (len(x), x))
        }

    def on_grid(self, places: Places, grids: Iterable[Array]) -> Array:
        """The effect in each score, with an axis for each of these columns at its values."""
        grids, columns = list(grids), self.model.columns
        if (count := math.prod(map(len, grids))) > _MOST_CELLS:
            names = " and ".join(repr(columns[at].name) for at in places)
            raise ValueError(
                f"The table of {names} would have {count:,} cells, past the limit of "
                f"{_MOST_CELLS:,}. To list only some dates, give the rows that have them."
            )
        roots = on_own_columns(with_shares(self.sums[places].scores, columns), places)
        cells = np.reshape(np.meshgrid(*grids, indexing="ij"), (len(grids), -1))
        return evaluate(roots, cells).reshape(-1, *map(len, grids))

    def tables(self, dates: Mapping[int, Array]) -> list[dict[Any, pd.DataFrame]]:
        """Those of each score. `dates` are the ones to list, by their column's place."""
        found: list[dict[Any, pd.DataFrame]] = [{} for _ in self.intercepts]
        for places, total in self.sums.items():
            axes = [_axis(at, self.model.columns[at], total, dates.get(at)) for at in places]
            rows, columns, *_ = *(x.index for x in axes), ["effect"]
            names = tuple(x.index.name for x in axes)
            for own, cells in zip(
                found, self.on_grid(places, (x.values for x in axes)), strict=True
            ):
                own[names if len(names) > 1 else names[0]] = pd.DataFrame(cells, rows, columns)
        return found


effect_sums = lru_cache(maxsize=4)(EffectSums)


def _check_is_tabular(model: Model, layers: Layers, parts: Separation) -> None:
    numbers = {at for at, column in enumerate(model.columns) if column.kind == "number"}
    curved = (x.node() for _, x in layers.inner.factors if not x.rules.knots or x.column == DERIVED)
    widest = max(map(len, [(), *parts.products, *parts.joint]))
    if not layers.is_bare or numbers & {*used_inputs(curved)} or widest > 2:
        raise ValueError("This model is marked as a sum of tables, but is none.")


def _subsets(items: tuple[Any, ...]) -> Iterable[tuple[Any, ...]]:
    return (x for size in range(len(items) + 1) for x in combinations(items, size))


def _axis(place: int, column: Column, total: SumOfProducts, dates: Array | None) -> TableAxis:
    """A missing value comes last."""
    shown: Any
    if column.kind == "category":
        other = "(other)"
        while other in column.levels:
            other = f"({other})"
        values = np.append(np.arange(len(column.levels)), OTHER_LEVEL)
        shown = pd.Index([*column.levels, other, np.nan], object)
    elif column.kind == "boolean":
        values, shown = np.array([0.0, 1.0]), pd.Index([False, True, np.nan], object)
    elif column.kind == "date":
        values = (
            calendar_of(column, total.scores, _AHEAD)
            if dates is None
            else np.unique(dates[~np.isnan(dates)])
        )
        shown = _in_zone(values, column).append(_in_zone(np.zeros(1), column).where([False]))
    else:
        values = _knots(place, column, total)
        shown = pd.Index(np.append(values, np.nan))
    gap = np.nan if column.had_missing or column.levels else column.fill or 0.0
    return TableAxis(np.append(values, gap), shown.rename(column.name))


def _knots(place: int, column: Column, total: SumOfProducts) -> Array:
    factors, low, high = (
        [x for _, x in total.factors if x.column == place],
        column.low or 0.0,
        column.high or 0.0,
    )
    knots = [low, high, *(knot for factor in factors for knot in factor.knots)]
    if any(math.inf in x.sloped for x in factors if not x.rules.is_test):
        reach = _FAR * (high - low)
        knots += roundest(low - 2 * reach, low - reach), roundest(high + reach, high + 2 * reach)
    return np.unique(knots)


def _in_zone(days: Array, column: Column) -> pd.DatetimeIndex:
    times = pd.DatetimeIndex(np.rint(days * 86_400e3).astype(np.int64).astype("datetime64[ms]"))
    if column.zone is None:
        return times
    zone = None if column.zone == SEVERAL_ZONES else zone_named(column.zone)
    return times.tz_localize("UTC").tz_convert(zone or "UTC")


def calendar_of(column: Column, roots: Sequence[Node], ahead: float) -> Array:
    """Each day, or each hour if the formulas follow the clock, from the first date of training."""
    low, high = column.low or 0.0, column.high or 0.0
    kinds = {getattr(x, "kind", None) for node in in_order(roots) for x in node.functions}
    first, last = _in_zone(np.array([low, high + ahead * (high - low)]), column)
    step, clock = "h" if kinds & {"hour", "minute_of_day"} else "D", first.tz
    # On the local clock, whose days are not all equally long.
    first, last = first.tz_localize(None).floor(step), last.tz_localize(None)
    times = pd.date_range(first, last, freq=step, unit="ms")  # nanoseconds end in 2262
    both = (
        times.tz_localize(clock, np.full(len(times), x), "shift_forward") for x in (True, False)
    )
    times = pd.DatetimeIndex.union(*both).unique()
    return as_numbers(times.to_series(), column)
