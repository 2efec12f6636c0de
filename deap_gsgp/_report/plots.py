"""Plots of runs, of predictions and of the front. Each returns its matplotlib figure."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter
from numpy.typing import NDArray
from sklearn.metrics import confusion_matrix

from .._core.columns import level_label
from .._data.arrays import some_rows
from .._data.partitions import in_memory
from .._gsgp.individual import model_of
from .quartiles import logged_runs, quartile_curves

BLUE, ORANGE, GREY = "#1f6fb2", "#d9730d", "#6b7280"
COLORS = [BLUE, ORANGE, *(f"C{k}" for k in range(2, 10))]
MOST_POINTS = 2000
_ERRORS = {"error": "training error", "holdout_error": "holdout error"}


def plot_history(run: Any, axes: Any = None, *, columns: str | Sequence[str] | None = None) -> Any:
    """Plot a run's errors and the TIE and EDV shares by generation, or a study's median curves.

    `run` is a logbook or a fitted estimator, and `axes` a pair of axes to draw on.

    Or `run` is a table from `run_experiment`. Each estimator then has its median and a band between
    its quartiles, in which a run that has stopped keeps its last value. There are axes for each
    data set and each of the logged `columns`, by default the training and holdout errors.
    """
    if isinstance(run, pd.DataFrame):
        return _plot_study(run, axes, [columns] if isinstance(columns, str) else columns)
    if columns is not None:
        raise TypeError("columns is for a table from run_experiment, not for a single run.")
    history, reason, metric = _read_run(run)
    upper, lower = new_axes(2, sharex=True, figsize=(6.4, 5.2)) if axes is None else axes
    for ax, column, label, color in (
        (upper, "error", "training", BLUE),
        (upper, "holdout_error", "holdout", ORANGE),
        (lower, "tie", "TIE: improving", BLUE),
        (lower, "edv", "EDV: of those, lower deviation", ORANGE),
    ):
        if column in history and history[column].notna().any():
            marker = "." if len(history) < 30 else ""
            ax.plot(history["gen"], history[column], color=color, marker=marker, label=label)
    for ax, name in ((upper, "stop"), (lower, None)):
        ax.axvline(history["gen"].max(), color=GREY, linestyle="--", linewidth=1, label=name)
    upper.legend(fontsize="small")
    if lower.get_legend_handles_labels()[0]:
        style = {"fontsize": "small", "ncols": 2, "frameon": False}
        lower.legend(loc="lower left", bbox_to_anchor=(0, 1), **style)
    upper.set_ylabel(metric)
    upper.set_title(textwrap.fill(as_text(reason), 90), fontsize="small", parse_math=False)
    lower.set(xlabel="generation", ylabel="share", ylim=(-0.03, 1.03))
    lower.xaxis.set_major_locator(MaxNLocator(integer=True))
    return upper.figure


def _plot_study(results: pd.DataFrame, axes: Any, columns: Sequence[str] | None) -> Any:
    runs, columns = logged_runs(results, columns, defaults=list(_ERRORS))
    labels, datasets = list(runs["estimator"].unique()), runs.groupby("dataset", sort=False)
    shape = len(datasets), len(columns)
    if axes is None:
        size = 1.6 + 4.0 * shape[1], 0.4 + 3.0 * shape[0]
        axes = new_axes(shape[0], ncols=shape[1], figsize=size)
    if np.size(axes) != shape[0] * shape[1]:
        raise ValueError(
            f"{shape[0]} data set(s) and the columns {columns} need {shape[0] * shape[1]} axes, "
            f"not {np.size(axes)}."
        )
    for row, (dataset, own) in zip(np.reshape(axes, shape), datasets, strict=True):
        lines = {}
        for ax, column in zip(row, columns, strict=True):
            for label, histories in own.groupby("estimator", sort=False)["history"]:
                if len(curves := quartile_curves(histories, column)):
                    lines[label] = _draw_quartiles(ax, curves, labels.index(label))
            ax.set_title(as_text(dataset, 50), fontsize="medium", parse_math=False)
            ax.set_ylabel(_ERRORS.get(column) or as_text(column, 40), parse_math=False)
            ax.set_xlabel("generation")
            ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
        # The names are set afterwards, since a legend drops one that begins with an underscore.
        legend = row[0].legend(lines.values(), [" "] * len(lines), fontsize="small")
        for text, label in zip(legend.get_texts(), lines, strict=True):
            text.set(text=as_text(label, 40), parse_math=False)
    return ax.figure


def _draw_quartiles(ax: Axes, curves: pd.DataFrame, number: int) -> Any:
    color, dashes = f"C{number % 10}", ("-", "--", ":", "-.")[number // 10 % 4]
    ax.fill_between(curves.index, curves[0.25], curves[0.75], color=color, alpha=0.2, linewidth=0)
    return ax.plot(curves[0.5], color=color, linestyle=dashes, marker="." * (len(curves) < 30))[0]


def _read_run(run: Any) -> tuple[pd.DataFrame, str, str]:
    if isinstance(run, list):
        history, reason, metric = pd.DataFrame(list(run)), getattr(run, "stop_reason", ""), "error"
    elif hasattr(run, "fit"):
        metric = _metric(run)
        history, reason = run.history_, run.stop_reason_
    else:
        raise TypeError(
            "Expected a logbook, a fitted estimator or a table from run_experiment, "
            f"not a {type(run).__name__}."
        )
    if not {"gen", "error", "tie", "edv"} <= set(history):
        raise ValueError("The logbook lacks gen, error, tie or edv: use one from our algorithms.")
    return history, reason or "", metric


def plot_predictions(model: Any, X: Any, y: Any, ax: Axes | None = None) -> Any:
    """Plot predicted against actual values, or for classes or labels the counts of each pair.

    `model` is an individual or a fitted estimator. Of many rows, 2,000 random ones are drawn.
    """
    kind = model_of(model)
    predicted, actual = in_memory(model.predict(X)), np.ravel(in_memory(y))
    if len(actual) != len(predicted):
        raise ValueError(f"X has {len(predicted)} rows but y has {len(actual)} values.")
    ax = new_axes(1, figsize=(4.8, 4.4)) if ax is None else ax
    if kind.is_rule:  # whose labels may mix text and numbers
        actual, predicted = (np.array([*map(level_label, x)]) for x in (actual, predicted))
    elif kind.answers:
        actual = actual.astype(bool)
    if kind.classes is None and not kind.answers:
        draw_agreement(ax, actual.astype(float), predicted)
    else:
        _draw_confusion(ax, actual, predicted)
    return ax.figure


def plot_front(estimator: Any, ax: Axes | None = None) -> Any:
    """Plot the training error of each member of a default search's `front_` against its size."""
    metric = _metric(estimator)
    front = getattr(estimator, "front_", None)
    if front is None:
        raise TypeError("Only a fitted SemanticRegressor or SemanticClassifier has a front.")
    ax = new_axes(1, figsize=(6.4, 3.8)) if ax is None else ax
    draw_front(ax, front, metric, by_length=estimator.max_length is not None)
    return ax.figure


def draw_agreement(ax: Axes, actual: NDArray[Any], predicted: NDArray[Any]) -> None:
    rows = some_rows(len(actual), MOST_POINTS)
    ax.scatter(actual[rows], predicted[rows], s=12, color=BLUE, alpha=0.55, linewidths=0)
    ends = [min(*ax.get_xlim(), *ax.get_ylim()), max(*ax.get_xlim(), *ax.get_ylim())]
    ax.plot(ends, ends, color=GREY, linewidth=1)
    ax.set(xlabel="actual", ylabel="predicted", xlim=ends, ylim=ends)


def _draw_confusion(ax: Axes, actual: NDArray[Any], predicted: NDArray[Any]) -> None:
    codes, labels = pd.factorize(np.array([*predicted, *actual], dtype=object), sort=True)
    counts = confusion_matrix(*codes.reshape(2, -1), labels=range(len(labels)))
    ax.imshow(counts, cmap="Blues", vmin=0, aspect="auto", interpolation="none")
    for row, column in zip(*np.nonzero(counts), strict=True):
        color = "white" if counts[row, column] > counts.max() / 2 else "black"
        size = min(11, 110 / len(labels))
        ax.text(column, row, counts[row, column], ha="center", va="center", color=color, size=size)
    names = [as_text(label, 18) for label in labels]
    rotation = 90 if sum(map(len, names)) > 36 else 0
    ax.set_xticks(range(len(labels)), names, parse_math=False, rotation=rotation)
    ax.set_yticks(range(len(labels)), names, parse_math=False)
    ax.set(xlabel="actual", ylabel="predicted")


def draw_front(ax: Axes, front: pd.DataFrame, metric: str, by_length: bool) -> None:
    size = "length" if by_length else "complexity"
    for column, label, color in (("error", "training", BLUE), ("test_error", "held back", ORANGE)):
        if column in front:
            ax.step(size, column, ".-", data=front, where="post", color=color, label=label)
    if by_length:
        ax.set(xlabel="length (columns and numbers in the formula)", ylabel=metric)
        ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    else:
        plain = front[front["plain"]]
        ax.scatter(plain[size], plain["error"], 45, "none", edgecolors=BLUE, label="plain formula")
        ax.set(xscale="log", xlabel="complexity (nodes in the formula)", ylabel=metric)
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        ax.xaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())
    ax.legend(fontsize="small")


def add_legend(figure: Any, lines: Any, names: list[str]) -> None:
    legend = figure.legend(lines, names, loc="outside upper center", ncols=5, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)


def show_dates(ax: Axes) -> None:
    ax.margins(x=0)  # A margin could pass the year 9999, which matplotlib refuses.
    locator = AutoDateLocator(minticks=2, maxticks=6)
    ax.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))


def as_text(label: Any, longest: int = 200) -> str:
    """A user's label on one line, fit for a figure."""
    text = "".join(sign if sign.isprintable() else " " for sign in str(label))
    return text if len(text) <= longest else text[: longest - 1] + "…"


def _metric(estimator: Any) -> str:
    model_of(estimator)  # names what is wrong with anything but a model
    return estimator._fitted.frame.loss.metric if hasattr(estimator, "fit") else "RMSE"


def new_axes(rows: int, **options: Any) -> Any:
    # Imported here, so that drawing on given axes never starts a window system.
    from matplotlib import pyplot

    return pyplot.subplots(rows, layout="constrained", **options)[1]
