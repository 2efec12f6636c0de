"""Plots of what a model does: its columns' shapes, its pairs, and one row's contributions."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from .._core.columns import as_dates
from .._core.primitives import Array
from .._data.frames import as_pandas, find_columns
from .._explain.shapes import Effect, EffectAxis, Shapes
from .._gsgp.individual import model_of
from .aims import scale_of
from .plots import BLUE, COLORS, GREY, ORANGE, add_legend, as_text, new_axes, show_dates

MOST_SHAPES, MOST_PAIRS = 12, 6
# More classes than colours could not be told apart.
_MOST_LABELS, _MOST_CLASSES, _MOST_STEPS = 12, len(COLORS), 12
_DENSITY_BINS, _DENSITY_HEIGHT = 24, 0.2
_FEW_VALUES = 3  # which each get a tick


class EffectPanels(NamedTuple):
    """The largest `shapes` and `pairs` on a `scale`, and how many there are `besides`."""

    shapes: list[Effect]
    pairs: list[Effect]
    besides: tuple[int, int]
    scale: str
    #: Those that have a score each.
    classes: Sequence[Any]

    @classmethod
    def of(
        cls, shapes: Shapes, places: Sequence[int], scale: str, positive: int | None = None
    ) -> "EffectPanels":
        """`places` are those of the columns, the most important first."""
        classes, pairs = shapes.model.classes or (), shapes.pairs()
        sign = -1.0 if len(classes) == 2 and positive == 0 else 1.0
        singles, joint = (
            [x._replace(effects=sign * x.effects[:_MOST_CLASSES]) for x in map(shapes.of, own)]
            for own in ([(at,) for at in places[:MOST_SHAPES]], pairs[:MOST_PAIRS])
        )
        besides = len(places) - len(singles), len(pairs) - len(joint)
        return cls(
            singles, joint, besides, scale, classes[:_MOST_CLASSES] if len(classes) > 2 else ()
        )

    @property
    def remark(self) -> str:
        counts = zip(self.besides, ("column(s)", "pair(s)"), strict=True)
        left = " and ".join(f"{count:,} {what}" for count, what in counts if count)
        return left and f"Not shown: {left} with smaller effects."

    def draw(self, ax: Axes, shape: Effect) -> None:
        """All the columns' effects are to one scale, and so are all the pairs'."""
        alike = self.shapes if len(shape.axes) == 1 else self.pairs
        values = np.nan_to_num(
            np.concatenate([[0.0], *(x.effects.ravel() for x in alike)]), posinf=0, neginf=0
        )
        low, high = values.min(), values.max()
        room, name = (high - low) / 20 or 1.0, as_text(self.scale, 26)
        if len(shape.axes) > 1:
            _draw_pair(ax, shape, max(-low, high) or 1.0, self.classes)
        elif _is_labels(shape.axes[0]):
            _draw_labels(ax, shape)
            ax.set_xlim(low - room, high + room)
            _shorten_ticks(ax.xaxis)
            ax.set_xlabel(f"effect on {name}", parse_math=False)
        else:
            _draw_curve(ax, shape)
            ax.set_ylim(low - 5 * room, high + room)
            ax.set_ylabel(f"effect on {name}", parse_math=False)

    def add_legend(self, figure: Any) -> None:
        if self.classes:
            lines = [Line2D([], [], color=color) for color in COLORS[: len(self.classes)]]
            add_legend(figure, lines, [as_text(label, 18) for label in self.classes])


def _is_labels(axis: EffectAxis) -> bool:
    return axis.column.kind in ("category", "boolean")


def _title(ax: Axes, text: str) -> None:
    ax.set_title(text, loc="left", fontsize="medium", parse_math=False)


def _shorten_ticks(side: Any) -> None:
    side.get_major_locator().set_params(nbins=4)
    side.get_major_formatter().set_powerlimits((-4, 5))


def _largest_labels(axis: EffectAxis, sizes: Array) -> tuple[Any, list[str], str]:
    """Their places and their names, and the column's name with a count of the rest."""
    places = np.argsort(-sizes, kind="stable")[:_MOST_LABELS]
    names = [*(axis.column.levels or ("false", "true")), "(missing)"]
    more = f" ({len(sizes) - len(places):,} more labels)" * (len(sizes) > len(places))
    return (
        places,
        [as_text(names[at], 16) for at in places],
        as_text(axis.column.name, 24 if more else 36) + more,
    )


def _draw_labels(ax: Axes, shape: Effect) -> None:
    places, names, title = _largest_labels(shape.axes[0], np.abs(shape.effects).max(axis=0))
    order = np.argsort(shape.effects[0, places], kind="stable")
    height, rows = 0.8 / len(shape.effects), np.arange(len(places))
    for at, effects in enumerate(shape.effects[:, places[order]]):
        ax.barh(rows + 0.4 - (at + 0.5) * height, effects, height, color=COLORS[at])
    ax.set_yticks(rows, [names[at] for at in order], parse_math=False)
    ax.axvline(0, color=GREY, linewidth=0.6)
    _title(ax, title)


def _placed(axis: EffectAxis, values: Array) -> Any:
    return as_dates(values) if axis.column.kind == "date" else values


def _draw_curve(ax: Axes, shape: Effect) -> None:
    ((axis,), effects), is_known = shape, ~np.isnan(shape.axes[0].values)
    values, marginal = axis.values[is_known], axis.marginal
    is_few = axis.column.kind == "number" and not marginal.is_binned
    for color, own in zip(COLORS, effects, strict=False):
        width = 0.8 if len(values) > 400 else 1.5
        ax.plot(
            _placed(axis, values), own[is_known], color=color, linewidth=width, marker="." * is_few
        )
        for missing in own[~is_known]:
            ax.axhline(missing, color=color, linewidth=1, linestyle=":")
    if len(values) > 1:
        edges = np.linspace(values[0], values[-1], _DENSITY_BINS + 1)
        heights = marginal.histogram(edges)
        heights *= _DENSITY_HEIGHT / (heights.max() or 1.0)
        style: Any = {"step": "post", "color": GREY, "alpha": 0.25, "linewidth": 0}
        ax.fill_between(
            _placed(axis, edges), np.append(heights, 0), transform=ax.get_xaxis_transform(), **style
        )
    ax.axhline(0, color=GREY, linewidth=0.6)
    _title(ax, as_text(axis.column.name, 36))
    ax.set_xlabel("" if is_known.all() else "dotted: a missing value", color=GREY)
    if axis.column.kind == "date":
        show_dates(ax)
    else:
        _shorten_ticks(ax.xaxis)


def _draw_pair(ax: Axes, shape: Effect, reach: float, classes: Sequence[Any]) -> None:
    """Of several classes, the one in which it varies most. Missing numbers are left out."""
    score = int(shape.effects.var(axis=(1, 2)).argmax())
    cells, ticks = shape.effects[score], []
    for axis, side in zip(shape.axes, (ax.xaxis, ax.yaxis), strict=True):
        title = as_text(axis.column.name, 30)
        if _is_labels(axis):
            places, names, title = _largest_labels(axis, np.abs(cells).max(axis=1))
            is_long = side is ax.xaxis and sum(map(len, names)) > 24
            side.set_ticks(range(len(places)), names, parse_math=False, rotation=90 * is_long)
            ticks.append(np.arange(len(places)))
        else:
            places = np.flatnonzero(~np.isnan(axis.values))
            ticks.append(_placed(axis, axis.values[places]))
            if axis.column.kind == "number":
                _shorten_ticks(side)
                if len(places) <= _FEW_VALUES:
                    side.set_ticks(ticks[-1])
        side.set_label_text(title, parse_math=False)
        cells = cells[places].T
    style: Any = {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach, "rasterized": True}
    ax.figure.colorbar(ax.pcolormesh(*ticks, cells.T, shading="nearest", **style), ax=ax)
    for axis, own, name in zip(shape.axes, ticks, ("xlim", "ylim"), strict=True):
        if not _is_labels(axis) and len(own) > _FEW_VALUES:
            ax.set(**{name: own[[0, -1]]})
    if shape.axes[0].column.kind == "date":
        show_dates(ax)
    _title(ax, f"joint effect for {as_text(classes[score], 18)}" if classes else "joint effect")


def _one_row(row: Any) -> Any:
    row = as_pandas(row)
    if isinstance(row, pd.Series | dict):
        return pd.DataFrame([dict(row)])
    if not (isinstance(row, pd.DataFrame) or np.ndim(row)):
        raise TypeError(f"row must hold a row's values, such as X.iloc[[{row!r}]], not its number.")
    row = row if np.ndim(row) == 2 else np.reshape(np.array(row, object), (1, -1))
    if len(row) != 1:
        raise ValueError(f"row must be one row, such as X.iloc[[0]], not {len(row):,}.")
    return row


def _written(value: Any) -> str:
    if pd.isna(value):
        return "(missing)"
    return (
        f"{value:.6g}"
        if isinstance(value, float | np.floating)
        else str(value).removesuffix(" 00:00:00")
    )


def _draw_waterfall(estimator: Any, row: Any) -> Any:
    table, scale = estimator.explain(row), scale_of(estimator, "y")
    if isinstance(table, dict):
        table, scale = table[label := estimator.predict(row)[0]], f"score of {label}"
    outcome = ""
    if estimator.model_.classes:
        (chances,) = estimator.predict_proba(row)
        outcome = f": a probability of {chances[1] if len(chances) == 2 else chances.max():.3g}"
    elif estimator._fitted.frame.loss.is_linked:
        outcome = f": a prediction of {estimator.predict(row)[0]:.5g}"
    *changes, base = table.iloc[0].tolist()
    columns = estimator.model_.columns
    cells = find_columns(row, columns)
    ranked = sorted((at for at in cells if changes[at]), key=lambda at: -abs(changes[at]))
    count = _MOST_STEPS + (len(ranked) == _MOST_STEPS + 1)
    shown, rest = ranked[:count], ranked[count:]
    names = [
        f"{as_text(columns[at].name, 28)} = {as_text(_written(cells[at].iloc[0]), 20)}"
        for at in shown
    ]
    names += [f"{len(rest):,} more"] * bool(rest)
    steps = np.array([changes[at] for at in shown] + [sum(changes[at] for at in rest)] * bool(rest))
    ends = base + np.append(0.0, steps.cumsum())
    ax = new_axes(1, figsize=(7.2, 1.5 + 0.3 * len(steps)))
    bars = ax.barh(
        np.arange(len(steps)), steps, 0.7, ends[:-1], color=np.where(steps > 0, ORANGE, BLUE)
    )
    ax.bar_label(
        bars,
        [f"{step:+,.4g}" if abs(step) < 1e4 else f"{step:+,.0f}" for step in steps],
        padding=3,
        fontsize="small",
        bbox={"color": "white", "pad": 0},
    )
    ax.set_yticks(range(len(steps)), names, parse_math=False)
    for end, dashes in ((ends[0], ":"), (ends[-1], "-")):
        ax.axvline(end, color=GREY, linewidth=1, linestyle=dashes, zorder=0)
    ax.use_sticky_edges = False
    ax.margins(x=0.18)
    ax.invert_yaxis()
    ax.set_xlabel(as_text(scale, 60), parse_math=False)
    _title(ax, f"From the base, {ends[0]:.5g}, to {ends[-1]:.5g}{outcome}")
    return ax.figure


def plot_effects(model: Any, row: Any = None) -> Any:
    """Plot the effects of a `SemanticRegressor`'s or `SemanticClassifier`'s largest inputs.

    A number's is drawn over the training rows' density. Under `max_interaction=2` the largest pairs
    follow, as heat maps. Given one `row` of inputs, plot its contributions as a waterfall instead.
    """
    kind = model_of(model)
    if not hasattr(model, "explain"):
        raise TypeError(
            "Only a fitted SemanticRegressor or SemanticClassifier has effects to plot."
        )
    if row is not None:
        return _draw_waterfall(model, _one_row(row))
    shapes, sizes = Shapes(kind, model._background()), model.feature_importances_
    places = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist()
    panels = EffectPanels.of(shapes, places, scale_of(model, "y"))
    drawn = panels.shapes + panels.pairs
    width, height = min(max(len(drawn), 1), 3), max(math.ceil(len(drawn) / 3), 1)
    axes = np.ravel(new_axes(height, ncols=width, figsize=(3.8 * width, 2.9 * height + 0.3)))
    figure = axes[0].figure
    for ax, shape in zip(axes, drawn, strict=False):
        panels.draw(ax, shape)
    for ax in axes[len(drawn) :]:
        ax.remove()
    panels.add_legend(figure)
    figure.supxlabel(panels.remark if drawn else "The model is a constant.", fontsize="small")
    return figure
