"""Columns that lie far from zero, such as years. Their zero seldom means anything to a law."""

from dataclasses import replace

import numpy as np

from ..._core.columns import Column
from ..._core.graph import Token, from_tokens
from ..._core.primitives import ADD, CONST, INPUT, MUL, SUB, Array
from ..._core.round_numbers import roundest, to_digits
from ..._data.column_summary import ColumnSummary
from ..._data.rows import Rows
from ..._engine.evaluation import evaluate
from ..._model.formula import Formula
from ..._settings import LAWS

_NUDGE = 1e-6
_STEEPEST = 5.0  # the elasticity of a law that takes such a column's zero in earnest


def far_origin(values: Array) -> float:
    """A round number at the low end of such a column, and otherwise 0."""
    summary = ColumnSummary.of(Column("x"), values, np.ones(len(values)))
    low, width = summary.low, summary.high - summary.low
    return roundest(low - width / 20, low) if summary.is_remote else 0.0


def from_origins(law: Formula, origins: Array) -> Formula:
    """A law of the shifted columns, over the columns themselves. x − origin + c is x + c."""
    tokens, values, written = list(law.trees[0].tokens()), list(law.values), list[Token]()
    for at, (op, item) in enumerate(tokens):
        origin = origins.item(item) if op == INPUT and item >= 0 else 0.0
        is_first = [x for x, _ in tokens[at - 3 : at - 1]] == [ADD, MUL]
        if origin and is_first and tokens[at - 1] == (CONST, 1.0) and at > 3:
            kind, shift = tokens[at + 1]
            if kind == INPUT and shift < 0:
                values[~shift], origin = to_digits(values[~shift] - origin, 15), 0.0
        written += [(SUB, None), (op, item), (CONST, origin)] if origin else [(op, item)]
    return replace(law, trees=(from_tokens(written),), values=tuple(values))


def is_exact(law: Formula, rows: Rows) -> bool:
    residuals = evaluate(law.scores, rows.columns)[0] - rows.target
    return bool(np.abs(residuals).max() < LAWS.noiseless * np.ptp(rows.target))


def is_tame(law: Formula, rows: Rows, origins: Array) -> bool:
    """Whether it is exact, or needs no huge power or cancellation to follow those columns."""
    if not origins.any() or is_exact(law, rows):
        return True
    nudged = rows.columns * (1 + _NUDGE * (origins != 0))[:, None]
    before, after = (evaluate(law.scores, each)[0] for each in (rows.columns, nudged))
    return bool(np.abs(after - before).max() < _STEEPEST * _NUDGE * np.abs(before).max())
