"""The report's figures, each as an SVG image inside a data URL."""

import base64
import io
import math
import warnings
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .._core.columns import as_dates
from .._data.arrays import some_rows
from . import plots
from .agreement import calibration
from .assessment import Assessment
from .curve import Sketch
from .effect_plots import EffectPanels
from .forecast import ForecastSeries
from .gains import Gains
from .plots import BLUE, COLORS, GREY, ORANGE, add_legend, as_text, show_dates

# The browser draws the text, so names in any script appear, whatever fonts matplotlib has.
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "report",
    "text.usetex": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_THIRD, _HALF, _FULL = 3.3, 4.5, 9.2


def draw_all(
    estimator: Any,
    assessment: Assessment,
    panels: EffectPanels,
    sketch: Sketch | None,
    forecasts: list[ForecastSeries],
    deciles: pd.DataFrame | None,
    target: str,
) -> dict[str, str]:
    figures: dict[str, Figure] = {}

    def new(name: str, width: float, height: float) -> Figure:
        return figures.setdefault(name, Figure((width, height), layout="constrained"))

    with matplotlib.rc_context(_STYLE):
        if len(assessment.actual):
            _draw_agreement(new("agreement", _HALF, 3.2).subplots(), assessment)
            _draw_residuals(new("residuals", _HALF, 3.2).subplots(), assessment)
        if deciles is not None:
            _draw_deciles(new("deciles", _HALF, 3.2).subplots(), deciles)
        if sketch:
            _draw_sketch(new("sketch", _FULL, 4).subplots(), sketch, target)
        if count := len(forecasts):
            axes = new("forecast", _FULL, 1.6 + 1.8 * count).subplots(
                count, sharex=True, squeeze=False
            )
            for ax, series in zip(axes[:, 0], forecasts, strict=True):
                _draw_forecast(ax, series, target)
        history = plots.plot_history(estimator, new("history", _HALF, 4).subplots(2, sharex=True))
        history.axes[0].set_title("")  # The page gives the reason as text.
        for at, shape in enumerate(panels.shapes + panels.pairs):
            panels.draw(new(f"effect {at}", _THIRD, 2.5).subplots(), shape)
        if panels.classes:
            panels.add_legend(new("classes", _HALF, 0.2 + 0.2 * math.ceil(len(panels.classes) / 5)))
        if assessment.gains is not None:
            _draw_gains(new("gains", _HALF, 3.2).subplots(), assessment.gains)
        if assessment.front is not None:
            ax, by_length = new("front", _HALF, 4).subplots(), estimator.max_length is not None
            plots.draw_front(ax, assessment.front, assessment.metric, by_length)
        return {name: _data_url(figure) for name, figure in figures.items()}


def _data_url(figure: Figure) -> str:
    image = io.BytesIO()
    # matplotlib warns of letters that its own fonts lack, although the browser draws them.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        figure.savefig(image, format="svg", metadata=dict.fromkeys(["Date", "Creator"]), dpi=120)
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


def _draw_agreement(ax: Axes, assessment: Assessment) -> None:
    """For classes, a calibration plot, whose bars are two standard errors if it is calibrated."""
    if (chances := assessment.probabilities) is None:
        return plots.draw_agreement(ax, assessment.actual, assessment.predicted)
    same = assessment.split.observations[assessment.split.test]
    bins = calibration(assessment.truth, chances, assessment.weights, assessment.positive, same)
    said, seen = (bins[total] / bins["weight"] for total in ("expected", "observed"))
    errors = 2 * np.sqrt((said * (1 - said)).clip(lower=0) / bins["size"])
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=1)
    ax.errorbar(said, seen, errors, fmt="o-", color=BLUE, markersize=4, elinewidth=0.8)
    place, classes = assessment.positive, assessment.trial.classes_
    what = "the likeliest class" if place is None else as_text(classes[place], 24)
    ax.set_xlabel(f"predicted probability of {what}", parse_math=False)
    # The chances of a rare class would all lie in one corner.
    top = min(1.0, 1.1 * max(said.max(), (seen + errors).max())) or 1.0
    ends = -0.02 * top, 1.02 * top
    ax.set(ylabel="observed share", xlim=ends, ylim=ends)


def _draw_deciles(ax: Axes, deciles: pd.DataFrame) -> None:
    places = np.arange(len(deciles)) + 1
    ax.bar(places, deciles["observed"], color=BLUE, alpha=0.55, label="observed")
    ax.plot(places, deciles["expected"], "o-", color=ORANGE, markersize=4, label="expected")
    ax.set(xlabel="decile of the prediction", ylabel="total", xticks=places)
    ax.legend()


def _draw_gains(ax: Axes, gains: Gains) -> None:
    curve = gains.curve
    ax.plot(curve["flagged"], curve["found"], color=BLUE, label="of the class")
    ax.plot(curve["flagged"], curve["false"], color=ORANGE, label="of the others")
    best = gains.widest
    ax.vlines(best["flagged"], best["false"], best["found"], GREY, "dotted", label="KS")
    ax.set(
        xlabel="share of rows, likeliest first",
        ylabel="share taken in",
        xlim=(0, 1),
        ylim=(0, 1.02),
    )
    ax.legend(fontsize="small")


def _draw_residuals(ax: Axes, assessment: Assessment) -> None:
    if assessment.probabilities is None:
        rows = some_rows(len(assessment.actual), plots.MOST_POINTS)
        predicted = assessment.predicted[rows]
        residuals = assessment.actual[rows].astype(float) - predicted
        ax.scatter(predicted, residuals, s=12, color=BLUE, alpha=0.55, linewidths=0)
        ax.axhline(0, color=GREY, linewidth=1)
        ax.set(xlabel="predicted", ylabel="residual: actual − predicted")
        return
    truth = assessment.truth
    residuals = 1 - assessment.probabilities[np.arange(len(truth)), truth]
    right = assessment.actual == assessment.predicted
    parts, bins = [residuals[right], residuals[~right]], np.linspace(0, 1, 21).tolist()
    counts = [assessment.counts[right], assessment.counts[~right]]
    style: Any = {"color": [BLUE, ORANGE], "label": ["right", "wrong"], "rwidth": 0.9}
    ax.hist(parts, bins, weights=counts, stacked=True, **style)
    ax.set(xlabel="residual: 1 − probability given to the actual class", ylabel="rows")
    ax.legend()


def _draw_sketch(ax: Axes, sketch: Sketch, target: str) -> None:
    place: Any = as_dates if sketch.column.kind == "date" else np.asarray
    lines, grid = [], place(sketch.grid)
    for trace, color in zip(sketch.traces, COLORS, strict=False):
        ax.fill_between(grid, *trace.bounds.T, color=color, alpha=0.15, linewidth=0)
        lines += ax.plot(grid, trace.curve, color=color)
        size = 4 if len(trace.y) < 200 else 2
        dots: Any = {"fmt": "o", "color": color, "markersize": size, "elinewidth": 0.8}
        ax.errorbar(place(trace.x), trace.y, trace.sigma, alpha=0.7, **dots)
    # A pole between the rows must not flatten all the rest.
    seen = np.concatenate([trace.y for trace in sketch.traces])
    (low, high), room = ax.get_ylim(), np.ptp(seen) or math.inf
    ax.set_ylim(max(low, seen.min() - room), min(high, seen.max() + room))
    ax.set_xlabel(as_text(sketch.column.name, 60), parse_math=False)
    ax.set_ylabel(as_text(target, 40), parse_math=False)
    if sketch.is_logarithmic:
        ax.set_xscale("log")
    if sketch.column.kind == "date":
        show_dates(ax)
    if len(lines) > 1:
        add_legend(ax.figure, lines, [as_text(trace.label, 24) for trace in sketch.traces])


def _draw_forecast(ax: Axes, series: ForecastSeries, target: str) -> None:
    size = 3 if len(series.y) < 300 else 1.5
    ax.plot(as_dates(series.days), series.y, "o", color=GREY, markersize=size, markeredgewidth=0)
    for band, color in ((series.held, ORANGE), (series.future, BLUE)):
        if band:
            dates = as_dates(band.days)
            ax.fill_between(dates, band.low, band.high, color=color, alpha=0.2, linewidth=0)
            ax.plot(dates, band.middle, color=color, linewidth=1)
    ax.set_ylabel(as_text(target, 40), parse_math=False)
    ax.set_title(as_text(series.label, 60), loc="left", parse_math=False)
    show_dates(ax)
