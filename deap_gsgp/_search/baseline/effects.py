"""The blocks of effects that a baseline may have. The evidence drops those that a table lacks."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.special import betainc

from ..._core.calendar import N_VALUES, YEAR, Field
from ..._core.columns import OTHER_LEVEL, Column
from ..._core.graph import Node, apply, balanced, shared, variable
from ..._core.lookup import Lookup
from ..._core.primitives import (
    ADD,
    COS,
    EXP,
    FILL,
    GREATER,
    IF,
    LN,
    MAX,
    MIN,
    MISSING,
    MUL,
    SIN,
    SUB,
    Array,
)
from ..._data.dates import DateColumn
from ..._data.rows import Rows
from ..._data.training import TrainingData
from ..._data.warps import scaled, tamed
from ..._engine.evaluation import evaluate
from ..._fit.mixed_model import ONE, EffectBlock
from ..._fit.normal_equations import FIXED
from ..._model.sum_of_products import Link
from ..._settings import EFFECTS, ROWS

# The roles. The climbs find the `COVARIATE`s' effects again, and a forecast replaces the `PAST`.
LEVEL, LABEL, CALENDAR, EVOLVING = "level", "label", "calendar", "evolving"
COVARIATE, GROUP, PAST, PERIOD = "covariate", "group", "past", "period"
_LEAST_WITHIN = 0.002  # of its variance
_MONTHLY = 25.0  # days between dates
_MONTH_LENGTHS = Lookup([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
_HARMONICS = (1,), (2, 3), (4, 5, 6), (7, 8, 9, 10, 11, 12)


def past_of(place: int) -> str:
    """The role of the ups and downs of each label in a column."""
    return f"{PAST} {place}"


def ramp(x: Node, low: float, high: float) -> Node:
    return Link(0.0, 1.0)(scaled(x, low, 1 / (high - low)))


def _share_of_span(time: DateColumn) -> Node:
    return shared(scaled(time.days, time.end - time.span, 1 / time.span))


def _periods(time: DateColumn, n_rows: float) -> Iterator[tuple[Node, int]]:
    """Keys for ever shorter stretches of time, and their counts. The last ends with the dates."""
    count = EFFECTS.first_periods
    while count <= min(time.n_dates / 2, n_rows / EFFECTS.period_rows, EFFECTS.most_periods):
        width = time.span / count
        # Whole weeks and days, so that no period has more weekends or nights than another.
        unit = next((x for x in (7.0, 1.0) if time.spacing < x < 2 * width), time.spacing)
        width = max(round(width / unit), 1) * unit
        size = math.ceil(time.span / width - 1e-6)
        yield scaled(time.days, time.end - size * width, 1 / width), size
        count *= EFFECTS.finer


def trend(time: DateColumn, n_rows: float) -> Iterator[EffectBlock]:
    """A line, bends in it, and the ups and downs around that."""
    share, count = _share_of_span(time), min(EFFECTS.knots, time.n_dates // 4)
    if "month" in time.fields:  # or the bends could follow the seasons
        count = min(count, int(time.span / YEAR))
    yield EffectBlock(PAST, (share,))
    if count > 1:
        knots = np.arange(1, count) / count
        yield EffectBlock(
            PAST, tuple(apply(MAX, apply(SUB, share, x), 0.0) for x in knots.tolist())
        )
    for key, size in _periods(time, n_rows):
        yield EffectBlock(PAST if size <= EFFECTS.kept_periods else PERIOD, key=key, size=size)


def steps(time: DateColumn, days: Sequence[float]) -> list[EffectBlock]:
    """Shifts of the level on those days."""
    return [EffectBlock(PAST, tuple(apply(GREATER, time.days, day) for day in days))] * bool(days)


def _waves(x: Node, period: float, spacing: float) -> Iterator[tuple[Node, ...]]:
    for orders in _HARMONICS:
        angles = [
            apply(MUL, 2 * math.pi * k / period, x) for k in orders if 3 * k * spacing < period
        ]
        if angles:
            yield tuple(apply(op, angle) for angle in angles for op in (SIN, COS))


def _tables(date: DateColumn) -> dict[str, tuple[Node, int]]:
    """By name, each key with its count of values."""
    fields = date.fields
    tables = {
        kind: (apply(SUB, node, 1.0) if "month" in kind else node, N_VALUES[kind])
        for kind, node in fields.items()
    }
    if "hour" in fields and "weekday" in fields:
        tables["hour of week"] = crossed(fields["weekday"], *tables["hour"]), 7 * 24
    if "minute_of_day" in fields:
        step = max(round(date.spacing * 1440), 5)
        tables["minute_of_day"] = scaled(fields["minute_of_day"], -0.5, 1 / step), -(-1440 // step)
    if "season" in fields and date.spacing > 2:
        tables["season"] = scaled(fields["season"], -0.5, 1 / 7), 53
    return tables


def crossed(outer: Node, inner: Node, size: int) -> Node:
    """The key of a table with a row for each value of the first key, and `size` in each.

    It is negative if either is, as the field of a missing date is.
    """
    key = apply(ADD, apply(MUL, size, outer), inner)
    may_lack = any(isinstance(each, Field) and each.takes_missing for each in inner.functions)
    return apply(IF, apply(GREATER, 0.0, inner), -1.0, key) if may_lack else key


def _yearly_waves(date: DateColumn) -> list[tuple[Node, ...]]:
    return [*_waves(date.days, YEAR, date.spacing)] if "month" in date.fields else []


def _cycles(date: DateColumn) -> Iterator[EffectBlock]:
    """Those that can differ from one label, or one year, to the next."""
    is_monthly = date.spacing > _MONTHLY
    for kind, (key, size) in _tables(date).items():
        if kind in ("hour", "weekday") or (kind == "month" and is_monthly):
            yield EffectBlock(CALENDAR, key=key, size=size)
    yield from (EffectBlock(CALENDAR, waves) for waves in _yearly_waves(date)[: not is_monthly])


def _month_end(date: DateColumn) -> EffectBlock:
    """The last days of a month. February ends on the 28th, and in a leap year once more."""
    left = apply(SUB, _MONTH_LENGTHS.of(date.field("month")), date.fields["day_of_month"])
    return EffectBlock(CALENDAR, key=apply(MAX, left, apply(MIN, date.field("month"), 0.0)), size=3)


def _holidays(fields: dict[str, Node]) -> Iterator[EffectBlock]:
    """A date on a working day; and such as the first Monday in September, or the last in May."""
    yield EffectBlock(CALENDAR, (apply(GREATER, 5.0, fields["weekday"]),), fields["season"], 366)
    days = crossed(apply(SUB, fields["month"], 1.0), fields["weekday"], 7)
    for first in (0.5, -3.5):
        yield EffectBlock(
            CALENDAR,
            key=crossed(days, scaled(fields["day_of_month"], first, 1 / 7), 5),
            size=12 * 7 * 5,
        )


def calendar(date: DateColumn, is_time: bool) -> Iterator[EffectBlock]:
    """Smooth cycles, tables for what they leave, and along the axis of time a change in those."""
    fields = date.fields
    for key, size in _tables(date).values():
        yield EffectBlock(CALENDAR, key=key, size=size)
    if "day_of_month" in fields and date.spacing < 2:
        yield _month_end(date)
        if fields.keys() >= {"weekday", "month", "season"} and date.span > 2.5 * YEAR:
            yield from _holidays(fields)
    waves = _yearly_waves(date)
    if waves and "hour" in fields:  # the days' lengths
        yield from (EffectBlock(CALENDAR, (wave,), fields["hour"], 24) for wave in waves[0])
    if "minute_of_day" in fields:
        waves += _waves(fields["minute_of_day"], 1440, date.spacing * 1440)
    yield from (EffectBlock(CALENDAR, columns) for columns in waves)
    share = apply(SUB, _share_of_span(date), 0.5)
    for cycle in _cycles(date) if is_time else ():
        if date.span > EFFECTS.evolving_cycles * {7: 7, 24: 1}.get(cycle.size, YEAR):
            for half in (Link(-0.5, 0.0)(share), Link(0.0, 0.5)(share)):
                yield cycle._replace(
                    role=EVOLVING, columns=tuple(apply(MUL, half, x) for x in cycle.columns)
                )


def labels(place: int, column: Column) -> Iterator[EffectBlock]:
    code = variable(place)
    yield EffectBlock(LABEL, key=code, size=len(column.levels), price=EFFECTS.label_price)
    if column.had_missing:
        yield EffectBlock(LABEL, (apply(MISSING, code),))


def _within_labels(values: Array, codes: Any) -> Array | None:
    """The values less their label's mean; None if each label has about one value."""
    within = values - (np.bincount(codes, values) / np.maximum(np.bincount(codes), 1))[codes]
    return within if within.var() > _LEAST_WITHIN * values.var() else None


def slopes(
    table: EffectBlock, inputs: Sequence[Node], rows: Rows, gradients: Array
) -> Iterator[EffectBlock]:
    """A slope for each label along the inputs in which its rows' residuals go together.

    Only pairs of different rows count, or noise that grows with an input would pass for slopes.
    """
    keys, *values = evaluate([table.key or ONE, *inputs], rows.columns)
    codes = np.fmax(keys + 1, 0).astype(np.intp)
    for node, own in zip(inputs, values, strict=True):
        if (within := _within_labels(own, codes)) is None:  # a slope would only be a level
            continue
        sums, squares, fourths = (np.bincount(codes, (within * gradients) ** k) for k in (1, 2, 4))
        pairs, chance = (sums**2 - squares).sum(), np.sqrt(2 * abs((squares**2 - fourths).sum()))
        if pairs > EFFECTS.slope_evidence * chance:
            yield table._replace(columns=(node,), margin=table.key)


def panel(place: int, count: int, time: DateColumn, n_rows: float) -> Iterator[EffectBlock]:
    """A trend and cycles for each of so many labels in a column."""
    return (x._replace(margin=variable(place)) for x in _by_label(place, count, time, n_rows))


def _by_label(place: int, count: int, time: DateColumn, n_rows: float) -> Iterator[EffectBlock]:
    code, role = apply(FILL, variable(place), OTHER_LEVEL), past_of(place)
    yield EffectBlock(role, (apply(SUB, _share_of_span(time), 0.5),), code, count)
    for key, size in _periods(time, n_rows / count):
        yield EffectBlock(
            role, key=crossed(code, Link(0.0, size - 0.5)(key), size), size=count * size
        )
    for cycle in _cycles(time):
        if cycle.key is None:
            yield from (EffectBlock(CALENDAR, (wave,), code, count) for wave in cycle.columns)
        elif 2 * count * cycle.size < n_rows:
            yield cycle._replace(key=crossed(code, cycle.key, cycle.size), size=count * cycle.size)


@np.errstate(all="ignore")
def beside_groups(inputs: list[Node], data: TrainingData) -> list[Node]:
    """Less those that would absorb a few groups' effects by chance, and so hide their variance.

    An input that is constant within groups stays if a t-test on the groups' means supports it.
    """
    rows = data.sample(ROWS.smooth)
    _, firsts, codes = np.unique(rows.groups, return_index=True, return_inverse=True)
    values = evaluate(inputs, rows.columns)
    places = [at for at, own in enumerate(values) if _within_labels(own, codes) is None]
    if len(firsts) - len(places) >= EFFECTS.spare_groups:
        return inputs
    means = np.bincount(codes, rows.weights * rows.target) / np.bincount(codes, rows.weights)
    likeness = np.array([np.corrcoef(means, values[at, firsts])[0, 1] for at in places])
    chances = len(places) * betainc(len(firsts) / 2 - 1, 0.5, 1 - likeness**2)
    is_shown = (chances < EFFECTS.group_significance) & (len(firsts) > 2)
    idle = set(np.compress(~is_shown, places).tolist())
    return [node for at, node in enumerate(inputs) if at not in idle]


def covariates(inputs: Sequence[Node], data: TrainingData) -> tuple[list[EffectBlock], list[Node]]:
    """A line and a curve in each input that tells most, and the best measures among them."""
    if not inputs:
        return [], []
    rows = data.sample(ROWS.smooth)
    values, weights = evaluate(inputs, rows.columns), rows.weights / rows.weights.sum()
    values -= (values @ weights)[:, None]
    target = rows.target.argsort().argsort() - rows.size / 2
    shapes = np.array([values, np.abs(values) - (np.abs(values) @ weights)[:, None]])
    likeness = ((shapes @ (weights * target)) ** 2 / (shapes**2 @ weights + 1e-12)).max(axis=0)
    most = min(EFFECTS.covariates, rows.size // 4)
    flags, curves, measures = [], list[tuple[Node, ...]](), []
    for at in np.argsort(-likeness, kind="stable")[:most].tolist():
        if len(np.unique(values[at])) < 3:
            flags.append(inputs[at])
            continue
        x = shared(tamed(inputs[at], evaluate([inputs[at]], rows.columns)[0], weights, {MIN, MAX}))
        own = evaluate([x], rows.columns)[0]
        measures.append(Link(float(own.min()), float(own.max()))(x))
        if len(curves) < EFFECTS.curves:
            knots = np.unique(np.quantile(own, [0.1, 0.3, 0.5, 0.7, 0.9], method="lower")).tolist()
            curves.append(tuple(apply(MAX, apply(SUB, x, knot), 0.0) for knot in knots))
    lines = [EffectBlock(COVARIATE, (*flags, *measures), price=FIXED)] * bool(flags or measures)
    return [*lines, *(EffectBlock(COVARIATE, curve) for curve in curves)], measures


def is_future(time: DateColumn) -> Node:
    """A missing date is not."""
    return apply(GREATER, variable(time.place), time.end)


def stretches(time: DateColumn) -> Node:
    """The key of a few long periods, the noise of which is about independent."""
    return scaled(time.days, time.end - time.span, EFFECTS.clusters / time.span)


def is_of_time(block: EffectBlock) -> bool:
    return block.role not in (LEVEL, LABEL, COVARIATE, GROUP)


def is_bend(block: EffectBlock) -> bool:
    """Whether it is a part of the trend other than the line."""
    return block.role in (PAST, PERIOD) and (block.width > 1 or GREATER in block.columns[0].ops)


def has_waves(block: EffectBlock) -> bool:
    return any(SIN in node.ops or COS in node.ops for node in block.columns)


def smooth_fields(date: DateColumn) -> list[Node]:
    """What other columns may act together with, in a smooth climb."""
    fields = [date.fields[kind] for kind in ("hour", "weekday") if kind in date.fields]
    return fields + [wave for waves in _yearly_waves(date)[:1] for wave in waves]


def past_time(time: DateColumn) -> Node:
    """It stands still after the last date, so that nothing that reads it can explode."""
    return Link(time.first, time.last)(time.days)


def log_sum_exp(scores: Sequence[Node]) -> Node:
    highest = shared(balanced(MAX, scores))
    odds = [apply(EXP, apply(SUB, score, highest)) for score in scores]
    return apply(ADD, highest, apply(LN, balanced(ADD, odds)))
