"""A run's log as one cell of the table: a dict from each logged name to its list of values."""

import math
from typing import Any

import numpy as np
import pandas as pd


def history_of(model: Any, logbook: Any) -> dict[str, list[Any]] | None:
    """Of the logbook, or else of the model's `history_`. Only numbers and text are kept."""
    if logbook is None:
        history = getattr(model, "history_", None)
        return history.to_dict("list") if isinstance(history, pd.DataFrame) else None
    records = _flattened(logbook)
    names = dict.fromkeys(name for record in records for name in record)
    columns = {name: [record.get(name, math.nan) for record in records] for name in names}
    return {name: values for name, values in columns.items() if _is_plain(values)}


def _flattened(logbook: Any) -> list[dict[str, Any]]:
    """The records, with a chapter's fields as "size.max"."""
    records = [dict(record) for record in logbook]
    for title, chapter in logbook.chapters.items():
        entries = _flattened(chapter)
        if len(entries) != len(logbook):  # it was recorded only now and then
            by_gen = {entry["gen"]: entry for entry in entries if "gen" in entry}
            entries = [by_gen.get(record.get("gen"), {}) for record in logbook]
        for record, shared, entry in zip(records, logbook, entries, strict=True):
            # DEAP repeats a record's own fields in each of its chapters.
            record.update({f"{title}.{name}": entry[name] for name in entry if name not in shared})
    return records


def _is_plain(value: Any) -> bool:
    if isinstance(value, np.ndarray | np.generic):
        return _is_plain(value.tolist())
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return isinstance(value, int | float | str | None)
