"""The factors that patches are made of: rises between a column's quantiles, and tests."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..._core.columns import Column
from ..._core.graph import Node, apply, variable
from ..._core.primitives import ADD, EQUAL, FILL, MUL, SUB, Array
from ..._core.round_numbers import roundest
from ..._data.column_summary import Spread
from ..._engine.binned import BinnedFactors
from ..._model.factors import FACTORS
from ..smooth.warps import scaled, twins
from .ground import Ground

_OPPOSITE = apply(SUB, 1.0, 0.0).ops[:2]
_LEEWAY = 0.005


def opposite(factor: Node) -> Node:
    """1 − factor."""
    if factor.ops.startswith(_OPPOSITE):
        return Node(factor.ops[2:], factor.args[16:], factor.parents)
    return apply(SUB, 1.0, factor)


def _rising(x: Node, low: float, high: float) -> Node:
    """From 0 to 1 between these, in round numbers, which are shorter and repeat no user's cell."""
    start = roundest(low, low + _LEEWAY * (high - low))
    return scaled(x, start, roundest(1 / (high - start), (1 + _LEEWAY) / (high - start)))


class Offer(NamedTuple):
    """A row of the factor table: a rise from `low` to `high`, or a test for `low`."""

    kind: str
    low: float = 0.0
    high: float = 0.0


class Axis(NamedTuple):
    """A column, or what sets two apart. `labels` are its values, if it has many of those."""

    x: Node
    filled: Node
    trend: int
    labels: Array | None
    #: What a test for one of those pays on top, since the best of many looks better by chance.
    surcharge: float


class Grid:
    """`binned` has the values of the factors of each of the `axes`, which `factor` builds.

    `columns` describes those of the ground that may be read. Each climb draws its own quantiles.
    """

    def __init__(
        self, ground: Ground, columns: dict[int, Column], rng: np.random.Generator
    ) -> None:
        self._ground, self._patches = ground, ground.settings.patches
        self.axes, self._offers, bins, tables = list[Axis](), list[tuple[int, Offer]](), [], []
        for x, spread, trend in self._subjects(columns):
            filled = (
                apply(FILL, x, spread.median) if spread.gaps or spread.column.had_missing else x
            )
            is_label = spread.column.kind == "category"
            knots = spread.values if is_label else self._knots(spread, rng)
            of_row, offers, table = self._axis(spread, knots, tests_values=not trend)
            if offers:
                has_many = is_label and len(knots) > self._patches.few_labels
                self._offers += [(len(self.axes), offer) for offer in offers]
                crowding = self._patches.label_crowding * math.log(
                    len(knots) / self._patches.few_labels
                )
                self.axes.append(
                    Axis(x, filled, trend, *((knots, crowding) if has_many else (None, 0.0)))
                )
                bins.append(of_row)
                tables.append(table)
        self.binned = BinnedFactors.of(bins, tables)
        #: The sign that each factor's slope must have, where its column has a trend.
        self.trends = np.array([self.axes[at].trend * (x.kind == "rise") for at, x in self._offers])
        self.factor = cache(self._factor)

    def _subjects(self, columns: dict[int, Column]) -> Iterator[tuple[Node, Spread, int]]:
        ground, settings, measures = self._ground, self._ground.settings, []
        raw, _, weights, _ = ground.rows
        for place, column in columns.items():
            spread = Spread.of(column, raw[place], weights, 0.0, settings)
            if len(spread.values):
                yield variable(place), spread, ground.trends.get(place, 0)
                if spread.is_measure and place not in ground.trends:
                    x = variable(place)
                    measures.append(apply(FILL, x, spread.median) if column.had_missing else x)
        for gap in () if ground.trends else twins(measures, raw, weights, settings):
            values = ground.outputs(gap).astype(float)
            yield gap, Spread.of(Column("gap"), values, weights, 0.0, settings), 0

    def _knots(self, spread: Spread, rng: np.random.Generator) -> Array:
        count, tail = self._patches.bins, self._patches.tail
        if len(spread.values) <= count + 1:
            return spread.values
        levels = (np.arange(1, count) + rng.uniform(-0.5, 0.5, count - 1)) / count
        knots = np.unique([spread.quantile(level) for level in (tail, *levels, 1 - tail)])
        # A column that is mostly one value would get no knots among its others.
        most = min(self._patches.tied_bins, len(spread.cells) // count) + 2
        spaced = spread.values[np.linspace(0, len(spread.values) - 1, most).astype(int)]
        return knots if len(knots) > count // 2 else np.union1d(knots, spaced)

    def _axis(
        self, spread: Spread, knots: Array, tests_values: bool
    ) -> tuple[Array, list[Offer], Array]:
        """Each row's bin, which is that of its nearest knot; the offers; and their values there."""
        count, values, masses = len(knots), spread.values, spread.masses
        of_value = (knots[1:] / 2 + knots[:-1] / 2).searchsorted(values)
        of_value[values.searchsorted(knots)] = np.arange(count)
        offers, is_label = list[Offer](), spread.column.kind == "category"
        table, alone = np.empty((0, count + 1)), np.eye(count + 1)
        if not is_label and count > 1:
            shares = masses / np.bincount(of_value, masses)[of_value]
            means = np.bincount(of_value, shares * values.clip(knots[0], knots[-1]))
            low, high = knots[_spans(count - 1, self._patches.widths).T]
            table = (np.append(means, spread.median) - low[:, None]) / (high - low)[:, None]
            offers = [
                Offer("rise", *ends) for ends in zip(low.tolist(), high.tolist(), strict=True)
            ]
        are_codes = tests_values and len(values) <= self._ground.settings.few_values
        tested = list(range(1, count - 1) if are_codes else ())
        tested = list(range(count == 2 and not spread.gaps, count)) if is_label else tested
        tested = tested if count > 1 or spread.gaps else []
        offers += [Offer("among", knots.item(place)) for place in tested]
        if spread.gaps:
            offers.append(Offer("missing"))
            tested.append(count)
        table = np.vstack([table.clip(0, 1), alone[tested]])
        return np.append(of_value, count)[spread.cells], offers, table

    def _factor(self, place: int, is_opposite: bool) -> Node:
        if is_opposite:
            return opposite(self.factor(place, False))
        axis, (kind, low, high) = self._offers[place]
        x, filled, *_ = self.axes[axis]
        u = _rising(filled, low, high) if kind == "rise" else apply(EQUAL, x, low)
        return FACTORS[kind].value(u, x)

    def table(self, axis: int, effects: Array) -> Node:
        """A factor that has each label's own effect."""
        x, _, _, labels, _ = self.axes[axis]
        assert labels is not None
        part = apply(ADD, apply(MUL, 0.0, apply(EQUAL, x, 0.0)))
        args = np.tile(np.frombuffer(part.args), (len(labels), 1))
        args[:, 2], args[:, 5] = effects, labels
        # The last part is added to nothing.
        ops = part.ops * (len(labels) - 1) + part.ops[1:]
        return Node(ops, np.delete(args, args.size - len(part.ops)).tobytes())


@cache
def _spans(last: int, widths: Sequence[int]) -> Any:
    """The first and last knot of each rise. Those of one width overlap by half."""
    spans = {(0, last)}
    for width in widths:
        stride = max(width // 2, 1)
        spans |= {(max(at, 0), min(at + width, last)) for at in range(stride - width, last, stride)}
    return np.array(sorted(spans))
