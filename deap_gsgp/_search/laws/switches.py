"""One law below a threshold on an input, and another above it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._core.graph import apply, variable
from ..._core.primitives import ADD, GREATER, MAX, MIN, MUL, SUB, Array
from ..._core.round_numbers import roundest_cut
from ..._engine.evaluation import evaluate
from ..._fit.noise import Noise
from ..._model.formula import Formula, put
from ..._settings import LAWS
from . import prices
from .form import Expression
from .law_rows import LawRows
from .screening import has_pattern, monomials, smooth_error, standardized
from .trees import evaluate_all, named_tree


class Cut(NamedTuple):
    """The threshold is between `low` and `high`."""

    column: int
    low: float
    high: float


class Switch(NamedTuple):
    """`noise` is of the kind that it leaves, if it leaves nothing else."""

    formula: Formula
    length: float
    is_exact: bool
    noise: Noise | None


def _running_squares(design: Array, goal: Array) -> Array:
    """What a regression leaves of the first row, of the first two, and so on."""
    grams = np.cumsum(design[:, :, None] * design[:, None], axis=0)
    grams += np.eye(design.shape[1]) * (1e-7 + 1e-11 * grams)  # a rare flag's powers are huge
    alongs = np.cumsum(design * goal[:, None], axis=0)
    steps = np.linalg.solve(grams, alongs[:, :, None])[:, :, 0]
    return np.maximum(np.cumsum(goal**2) - (steps * alongs).sum(axis=1), 0.0)


def _best_split(ordered: Array, below: Array, above: Array, least: int) -> tuple[float, int]:
    """The least total of the running squares from both ends, and how many rows are then below."""
    totals = np.where(np.diff(ordered) > 0, below[:-1] + above[-2::-1], np.inf)
    totals[: least - 1] = totals[len(ordered) - least :] = np.inf
    return float(totals.min()), int(totals.argmin()) + 1


def likely_cut(rows: LawRows, error: float) -> Cut | None:
    """Where a polynomial on each side does far better than one, and rivals a law of this error."""
    count, best = rows.n_rows, None
    design, goal = monomials(rows, count / 8).T, standardized(rows.target)
    most = min(0.6 * smooth_error(rows), 1.2 * error, 2 * LAWS.near)
    least, margin = (count - 2 * design.shape[1]) * most**2, 1 + count // 50
    for column, values in enumerate(rows.columns if count > 2 * LAWS.side_rows else ()):
        order = np.argsort(values, kind="stable")
        ends = (_running_squares(design[each], goal[each]) for each in (order, order[::-1]))
        squares, at = _best_split(values[order], next(ends), next(ends), LAWS.side_rows)
        if squares < least:
            least, best = squares, Cut(column, *values[order[[at - margin, at + margin - 1]]])
    return best


def _joined(sides: Sequence[Expression], rows: LawRows, column: int, threshold: float) -> Formula:
    """A side that is undefined beyond the threshold reads the input only up to it."""
    inputs, parts = [*map(variable, range(rows.n_inputs))], []
    values: list[float] = []
    is_above = apply(GREATER, inputs[column], threshold)
    for side, test, op in zip(
        sides, (apply(SUB, 1.0, is_above), is_above), (MIN, MAX), strict=True
    ):
        node = named_tree(side, values)
        if not np.isfinite(evaluate_all([side], rows.columns)).all():
            held = [apply(op, x, threshold) if at == column else x for at, x in enumerate(inputs)]
            node = put(node, dict(enumerate(held)))
        parts.append(apply(MUL, test, node))
    return Formula((apply(ADD, *parts[::-1]),), tuple(values))


def switched(sides: Sequence[Expression], cut: Cut, rows: LawRows) -> Switch | None:
    """The two laws joined at the best threshold, if they then come near."""
    order = np.argsort(rows.columns[cut.column], kind="stable")
    values, outputs = rows.columns[cut.column, order], evaluate_all(sides, rows.columns)
    below, above = np.fmin(((outputs - rows.target) * rows.roots / rows.unit) ** 2, 1e100)[:, order]
    _, at = _best_split(values, below.cumsum(), above[::-1].cumsum(), 1)
    threshold = roundest_cut(values, at - 1, at - 1, 1)
    formula = _joined(sides, rows, cut.column, threshold)
    residuals = rows.goals - rows.warped(evaluate(formula.scores, rows.columns)[0])
    squares = np.fmin((residuals**2).sum(axis=1), np.inf)
    model = int(rows.misfits(squares).argmin())
    length = rows.misfits(squares)[model] + prices.SWITCH + sum(map(prices.price, sides))
    if not squares[model] < rows.spreads[model] * LAWS.near**2:
        return None
    is_exact = bool(squares[rows.finest] < rows.floor)
    is_noise = is_exact or not has_pattern(residuals[model], rows)
    return Switch(formula, length, is_exact, rows.noises[model] if is_noise else None)
