"""Labels and times in a workbook: what their cells hold, and the formulas that read them."""

import re
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd

from .._core.columns import SEVERAL_ZONES, SPACES, Column, level_label
from .._core.zones import offset_changes
from .._data.encoding import as_numbers, factorized

# A spreadsheet's number for 1970-01-01.
UNIX_EPOCH = 25569
_DECIMAL = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_CLOCK_TIME = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}( [0-9:]{8})?")
_MOST_ZEROS = 30
_ROUNDING = 1e-9  # of a time in days
# As a spreadsheet's days, 20231105 is past the year 9999, and 202311 lies in 2453.
_BARE_DIGITS = "OR({0}+0>=2958466,AND({0}+0>=190001,{0}+0<=209912))"

# Lists for a formula to search, by their headings.
Lists = dict[str, list[Any]]


def cells_of(values: pd.Series, column: Column) -> list[Any]:
    if column.levels:
        codes, labels = factorized(values)
        return np.array([*labels, None], object)[codes].tolist()
    return number_cells(as_numbers(values, column), column)


def number_cells(numbers: Any, column: Column) -> list[Any]:
    if column.kind == "date":
        return _time_cells(np.asarray(numbers), column.zone)
    kind = bool if column.kind == "boolean" else float
    return [None if np.isnan(number) else kind(number) for number in numbers]


def _time_cells(days: Any, zone: str | None) -> list[Any]:
    """Clock times, or text with an offset where the clock would not tell which time is meant."""
    local, is_clear = days + UNIX_EPOCH, np.full(len(days), zone != SEVERAL_ZONES)
    if zone and zone != SEVERAL_ZONES:
        starts, offsets = map(np.array, clock_lists(zone).values())
        offset = offsets[np.searchsorted(starts - offsets, local, "right") - 1]
        local = local + offset
        is_clear = offsets[np.searchsorted(starts, local, "right") - 1] == offset
    return [
        None if np.isnan(day) else time if is_so else _with_offset(day)
        for day, time, is_so in zip(days.tolist(), local.tolist(), is_clear, strict=True)
    ]


def _with_offset(days: float) -> str:
    return f"{datetime(1970, 1, 1) + timedelta(seconds=round(days * 86_400, 5))}+00:00"


def clock_lists(zone: str) -> Lists:
    starts, offsets = np.array(offset_changes(zone)).T
    starts = np.maximum(starts + UNIX_EPOCH - _ROUNDING, -1e9)
    return {"from": starts.tolist(), "offset": offsets.tolist()}


def days_formula(cell: str, zone: str | None, starts: str = "", offsets: str = "") -> str:
    """In UTC since 1970, from a clock time or from text such as 2024-11-03 01:30:00-05:00."""
    clock = f"IF({_BARE_DIGITS.format(cell)},NA(),{cell})-{UNIX_EPOCH}"
    if zone is None:
        return clock
    clock = "NA()" if zone == SEVERAL_ZONES else f"{clock}-LOOKUP({cell}+0,{starts},{offsets})"
    year, month, day, hour, minute, second = (
        f"MID({cell},{start},{4 if start == 1 else 2})" for start in (1, 6, 9, 12, 15, 18)
    )
    offset = f"LEFT(RIGHT({cell},6),3)*3600+(LEFT(RIGHT({cell},6))&RIGHT({cell},2))*60"
    fraction = f"IF(LEN({cell})>25,MID({cell},21,LEN({cell})-26)/10^(LEN({cell})-26),0)"
    # DATE knows no year before 1900, but the calendar repeats after 146,097 days, or 400 years.
    date = f"DATE({year}+2000,{month},{day})-{5 * 146_097 + UNIX_EPOCH}"
    seconds = f"{hour}*3600+{minute}*60+{second}+{fraction}-({offset})"
    has_offset = f'AND(LEN({cell})>24,LEFT(RIGHT({cell},3))=":")'
    return f"IF({has_offset},{date}+({seconds})/86400,{clock})"


def as_typed(label: str) -> float | None:
    """The number or date that a spreadsheet makes of a label, if it would give the label back."""
    if _DECIMAL.fullmatch(label) and level_label(float(label)) == label:
        return float(label)
    time = pd.to_datetime(label, errors="coerce") if _CLOCK_TIME.fullmatch(label) else pd.NaT
    return None if time is pd.NaT else time.timestamp() / 86_400 + UNIX_EPOCH


def label_lists(column: Column) -> Lists:
    """`Column.code_of` as a table: a label holds its key and, less spaces, begins `in full`."""
    rows: list[tuple[Any, str | None, float]] = []
    for key, code in column.spellings.items():
        rows.append((key, key.translate(dict.fromkeys(map(ord, SPACES))), code))
        if number := _DECIMAL.fullmatch(key):
            longer = key + ("0" if number[1] else ".0")
            rows.append((longer, longer + "0" * _MOST_ZEROS, code))
    for label in dict.fromkeys([*column.levels, *column.spellings]):
        if (typed := as_typed(label)) is not None:
            rows.append((typed, None, column.code_of(label)))
    keys, in_full, codes = map(list, zip(*rows or [(0.0, None, -1)], strict=True))
    lists: Lists = {"labels": list(column.levels)} if column.levels else {}
    return lists | {"key": keys, "in full": in_full, "code": codes}


def code_formula(cell: str, *lists: str) -> str:
    """From the ranges of `label_lists`. MATCH would ignore case, and take * for a wildcard."""
    *levels, keys, in_full, codes = lists
    # A spreadsheet writes its own TRUE in its own language.
    lower = f'LOWER(SUBSTITUTE({cell},"İ","{"İ".lower()}"))'
    text = bare = f'IF(ISLOGICAL({cell}),IF({cell},"true","false"),{lower})'
    for space in SPACES:
        written = f"CHAR({ord(space)})" if space < " " else f'"{space}"'
        bare = f'SUBSTITUTE({bare},{written},"")'
    holds_key = f'ISNUMBER(FIND({keys}&"",{text}))+({keys}="")'
    as_text = f"ISTEXT({keys})*({holds_key}>0)*EXACT(LEFT({in_full},LEN({bare})),{bare})"
    by_text, by_number = (
        f"SUMPRODUCT(MAX({match}*({codes}+1)))-1" for match in (as_text, f"({keys}={cell})")
    )
    code = f"IF(OR(ISTEXT({cell}),ISLOGICAL({cell})),{by_text},{by_number})"
    if not levels:
        return f"IF({code}<0,NA(),{code})"
    exact = f"SUMPRODUCT(EXACT({cell},{levels[0]})*(ROW({levels[0]})-1))-1"
    return f"IF(AND(ISTEXT({cell}),{exact}>=0),{exact},{code})"
