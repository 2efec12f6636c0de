"""The tables of `effects()` as one long table, with a row for each entry."""

from typing import Any

import numpy as np
import pandas as pd


def _written(index: pd.Index) -> Any:
    values = index.astype(str) if isinstance(index, pd.DatetimeIndex) else index.astype(object)
    return np.where(index.isna(), "(missing)", np.array(values, object))


def _entries(key: Any, table: pd.DataFrame) -> pd.DataFrame:
    first, *second = key if isinstance(key, tuple) else [key]
    rows, columns = map(_written, table.axes)
    parts = {"column": first, "value": rows.repeat(len(columns))}
    if second:
        parts |= {"second_column": second[0], "second_value": np.tile(columns, len(rows))}
    return pd.DataFrame(parts | {"effect": table.to_numpy().ravel()})


def effect_table(estimator: Any, X: Any, scale: str, positive: int | None) -> pd.DataFrame:
    """The intercept comes first, and names the `scale`: of two classes, the `positive`'s odds."""
    effects, intercepts = estimator.effects(X), np.atleast_1d(estimator.intercept_)
    by_class, parts = effects if len(intercepts) > 1 else {None: effects}, []
    for (label, tables), intercept in zip(by_class.items(), intercepts, strict=True):
        first = pd.DataFrame({"column": ["(intercept)"], "value": scale, "effect": intercept})
        own = [first, *(_entries(*item) for item in tables.items())]
        parts += [part.assign(**{"class": label}) for part in own]
    names = ["class", "column", "value", "second_column", "second_value", "effect"]
    table = pd.concat(parts, ignore_index=True).reindex(columns=names[len(intercepts) == 1 :])
    return (
        table.assign(effect=0.0 - table["effect"])
        if positive == 0 and len(intercepts) == 1
        else table
    )
