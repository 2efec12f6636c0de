"""Durations as workbooks, Parquet and their CSV exports hold them, which are read as seconds."""

import re

import numpy as np
import pandas as pd

from .cells import Cells
from .messages import TableError, quote
from .options import Reading

_CLOCK = r"[0-9]+:[0-5][0-9]:[0-5][0-9](?:[.,][0-9]+)?"
_DURATION = rf"-?(?:[0-9.]+ days?(?:,? \+?{_CLOCK})?|{_CLOCK}|PT(?:[0-9.]+[HMS])+)"
# 255:30 may be hours and minutes, or minutes and seconds.
_TWO_FIELDS = r"-?[0-9]+:[0-5][0-9]"
_NO_TIME_OF_DAY = (
    r"-[0-9]|-?PT[0-9]|[0-9.]+ day|(?:2[5-9]|[3-9][0-9]|[0-9]{3,}):|24:(?:0[1-9]|[1-5])"
)


def as_seconds(name: str, cells: Cells, lines: np.ndarray, reading: Reading) -> Cells:
    """The cells with their durations parsed, if they are a column of those."""
    if not _holds_durations(name, cells, reading):
        return cells
    labels = cells.labels
    texts = labels.where(labels.str.fullmatch(_DURATION)).str.replace("PT", "").str.lower()
    texts = texts.str.replace(r",([0-9])", r".\1", regex=True)
    per_label = pd.to_timedelta(texts, errors="coerce") / pd.Timedelta(seconds=1)
    is_bare = labels.str.fullmatch(rf"{_TWO_FIELDS}|[-0-9.,]*[0-9]") & ~labels.isin(reading.markers)
    if len(bare := np.flatnonzero(cells.broadcast(is_bare, False) | np.isfinite(cells.parsed))):
        raise TableError(
            f"Line {lines[bare[0]]}, column {quote(name)}: {quote(cells.text(bare[0]))} is a "
            "duration whose unit is not clear. Write it as h:mm:ss, or pass --category "
            f"{quote(name)} if the column holds labels."
        )
    note_seconds(name, reading)
    rest = cells.without(labels[per_label.notna()])
    return Cells(cells.broadcast(per_label, np.nan), rest.codes, rest.labels)


def note_seconds(name: str, reading: Reading) -> None:
    if unit := reading.earlier.units.get(name):
        raise TableError(f"Column {quote(name)} holds durations, but was fitted in {quote(unit)}.")
    reading.notify(f"Read the durations in column {quote(name)} as seconds.")
    reading.spelling.durations.append(name)


def _holds_durations(name: str, cells: Cells, reading: Reading) -> bool:
    earlier = reading.earlier
    # A model that was fitted on a text or a sheet tells which of its numbers were durations.
    was_number = (earlier.separator is not None or earlier.sheet) and name not in earlier.durations
    if cells.codes is None or was_number or name in earlier.units:
        return False
    texts = cells.sample(reading.markers)
    found = [text for text in texts if re.fullmatch(f"{_DURATION}|{_TWO_FIELDS}", text)]
    if 2 * len(found) <= len(texts):
        return False
    if reading.precedent is None:
        # "30 days" is a number with a unit, and a few ratios such as 70:30 are labels.
        are_ratios = all(x.count(":") == 1 for x in found) and len(set(found)) <= len(found) / 2
        if are_ratios or all(text.endswith(("day", "days")) for text in found):
            return False
    return name in earlier.durations or bool(cells.labels.str.match(_NO_TIME_OF_DAY).any())
