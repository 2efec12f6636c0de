"""The columns of `predict --explain`, and those of `--reasons` in words that can go in a letter."""

import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._core.columns import Column, date_text
from .._core.primitives import Array
from .._core.round_numbers import to_digits
from .._core.unseen import unseen_rows
from .._data.encoding import encode

# A contribution below this share of its row's total is only rounding.
_NEGLIGIBLE = 1e-9


def _amount(size: float) -> str:
    size = to_digits(abs(size), 3)
    return f"{size:,.12f}".rstrip("0").rstrip(".") if 1e-6 < size < 1e15 else f"{size:.3g}"


def _by_amount(change: float) -> str:
    return f" by {_amount(change)}"


def _by_share(change: float) -> str:
    return f" by {_amount(100 * math.expm1(min(change, 700)))}%"


def described_cells(
    columns: Sequence[Column], X: pd.DataFrame, typed: pd.DataFrame
) -> pd.DataFrame:
    """Each as it was typed. What training never had is not the cause, so its stand-in is named."""
    cells = typed.reindex_like(X).astype(object).replace(r"^(-?[0-9]+)\.0$", r"\1", regex=True)
    cells = cells.mask(X.isna(), "missing")
    with warnings.catch_warnings(action="ignore"):
        unseen = unseen_rows(columns, encode(X, columns))
    for place, column in enumerate(columns):
        if place in unseen:
            cells.loc[unseen[place], column.name] += " (taken as an average label)"
        elif column.fill is not None and not column.had_missing:
            shown = {"date": date_text, "boolean": lambda x: str(x > 0).lower()}.get(
                column.kind, "{:.10g}".format
            )
            cells.loc[X[column.name].isna(), column.name] += f" (taken as {shown(column.fill)})"
    return cells


class Contributions(NamedTuple):
    """Those to the score of each row's subject, which reads after "raises" or "lowers"."""

    values: Array
    subjects: Sequence[str]
    extent: Callable[[float], str] = lambda change: ""


class ExplainedRows:
    """Of some rows. `positive` is the place of the class that is looked for, if there is one."""

    def __init__(self, estimator: Any, rows: Any, index: pd.Index, positive: int | None) -> None:
        self._estimator, self._index, self._positive = estimator, index, positive
        found = estimator.explain(rows)
        # Of two classes, the score is the log odds of the one that is looked for.
        self._tables = (
            found if isinstance(found, dict) else {None: 0.0 - found if positive == 0 else found}
        )

    def columns(self) -> pd.DataFrame:
        named: dict[str, Array] = {}
        for label, table in self._tables.items():
            of_class, (*names, base) = "" if label is None else f"_{label}", table.columns
            named |= {f"contribution{of_class}_{name}": table[name].to_numpy() for name in names}
            named[f"base{of_class}"] = table[base].to_numpy()
        return pd.DataFrame(named, self._index)

    def _contributions(self, target: str, chances: Array | None) -> Contributions:
        values, count = (
            np.array([x.to_numpy()[:, :-1] for x in self._tables.values()]),
            len(self._index),
        )
        if chances is None:
            is_linked = self._estimator._fitted.frame.loss.is_linked
            return Contributions(
                values[0],
                [f"the predicted {target}"] * count,
                _by_share if is_linked else _by_amount,
            )
        named = chances.argmax(axis=1) if self._positive is None else np.full(count, self._positive)
        subjects = [
            f"the chance that {target} is {label}" for label in self._estimator.classes_[named]
        ]
        if len(values) == 1:
            return Contributions(values[0], subjects)
        # A class's chance rises only as far as its score gains on those of its rivals.
        rivals = np.where(np.arange(len(values)) == named[:, None], 0.0, chances + 1e-300)
        rivals /= rivals.sum(axis=1, keepdims=True)
        own = values[named, np.arange(count)]
        return Contributions(own - np.einsum("rk,krc->rc", rivals, values), subjects)

    def reasons(
        self,
        count: int,
        cells: pd.DataFrame,
        target: str,
        chances: Array | None,
        sides: Array | None,
    ) -> pd.DataFrame:
        """The largest, or with `sides` the largest that have each row's sign."""
        values, subjects, extent = self._contributions(target, chances)
        sizes = np.abs(values)
        is_real = sizes > _NEGLIGIBLE * sizes.sum(axis=1, keepdims=True)
        is_real &= values * (0.0 if sides is None else sides[:, None]) >= 0
        ranked, names = np.lexsort((-sizes, ~is_real))[:, :count], list(cells.columns)
        table = np.full((len(values), count), None)
        rows = zip(ranked.tolist(), is_real.sum(axis=1), cells.to_numpy(), subjects, strict=True)
        for row, (places, n_real, own, subject) in enumerate(rows):
            for rank, at in enumerate(places[:n_real]):
                verb = "raises" if (change := values.item(row, at)) > 0 else "lowers"
                table[row, rank] = (
                    f"{names[at]} is {own[at]}, which {verb} {subject}{extent(change)}"
                )
        return pd.DataFrame(table, self._index, [f"reason_{rank + 1}" for rank in range(count)])
