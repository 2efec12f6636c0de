"""Write a table as CSV whose text stays text in a spreadsheet and in a terminal."""

import re
import sys
from pathlib import Path

import pandas as pd

from .._core.atomic import atomic_path
from .terminal import printable

# What a spreadsheet would run as a formula: not a lone sign, nor a signed number.
_FORMULA = re.compile(r"\s*(?:[=@]|[-+](?![0-9.,]*(?:[eE][-+]?[0-9]+)?$))")


def _inert(value: object) -> str:
    text = printable(str(value))
    return f"'{text}" if _FORMULA.match(text) else text


def write_csv(table: pd.DataFrame, out: Path | None) -> None:
    """To standard output, unless there is a path."""
    table = table.copy(deep=False)
    for name in table.select_dtypes(exclude="number").columns:
        table[name] = table[name].astype("category").map(_inert, na_action="ignore")
    table = table.rename(columns=_inert)
    if out is None:
        table.to_csv(sys.stdout, index=False, lineterminator="\n")
        return
    with atomic_path(out) as scratch:
        table.to_csv(scratch, index=False, compression=None)
