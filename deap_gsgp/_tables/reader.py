"""From a file to typed columns: choose the source, find the table in it, convert its cells."""

import gzip
import io
import warnings
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._core.atomic import PathLike
from .cells import Cells
from .conversion import Converter
from .delimited import Delimited, too_many_cells
from .durations import as_seconds
from .layout import Body, TableLayout, find_layout
from .messages import HeaderNames, Notify, TableError, listing, name_lines, quote
from .non_data import data_rows
from .options import MAX_UNPACKED_BYTES, Options, Precedent, Reading, Spelling
from .parquet import Parquet
from .workbook import Workbook


@dataclass(frozen=True)
class Table:
    """A table's columns, indexed by line number, and how the file was written."""

    frame: pd.DataFrame
    spelling: Spelling
    copied: pd.DataFrame


def read_table(
    path: PathLike,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    header: int | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    na: str | float | Iterable[str | float] = (),
    category: str | Iterable[str] = (),
    ignore: str | Iterable[str] = (),
    skip_lines: int | Iterable[int] = (),
) -> pd.DataFrame:
    """Read a text table, a workbook or a Parquet file into float, text and datetime64 columns.

    Whatever is skipped or in doubt is announced with a `UserWarning`. The keywords are needed only
    where the file is ambiguous, and the error then names the one that settles it.

    Args:
        path: CSV, TSV or whitespace-separated text (gzipped or not), xls, xlsx, ods or Parquet.
        encoding: A text file's encoding, if it is not UTF-8.
        sheet: A workbook's sheet, if not the fullest.
        separator: One character, or "comma", "semicolon", "tab", "pipe", "space" or "none".
        header: The line that holds the names, counted from 1; or 0 to name columns x1, x2, ...
        decimal: The decimal mark, "point" or "comma".
        dates: The order in a date such as 01/02/03: "dmy", "mdy" or "ymd".
        na: Further values that mean "missing", such as -200.
        category: Columns to read as text, even if they hold numbers.
        ignore: Columns to leave out.
        skip_lines: Lines to leave out, counted from 1.

    Raises:
        TableError: The table is malformed, ambiguous or past a limit.
    """
    notices: list[str] = []
    try:
        options = Options(
            encoding, sheet, separator, header, decimal, dates, [str(x) for x in _several(na)],
            _several(category), _several(ignore), _several(skip_lines),
        )  # fmt: skip
        return read(path, options, notices.append).frame.reset_index(drop=True)
    except TableError as error:
        error.add_note("In Python, any --option is the keyword of the same name.")
        raise
    finally:
        for notice in notices:
            warnings.warn(notice, stacklevel=2)


def _several(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def read(
    path: PathLike, options: Options, notify: Notify, precedent: Precedent | None = None
) -> Table:
    """Read a table. With a `precedent`, read just its columns, under its names and kinds."""
    reading = Reading(options, notify, precedent)
    source, spelling = _open(Path(path), reading), reading.spelling
    layout = find_layout(source.head(), reading)
    places, kinds = _wanted_columns(layout, reading)
    found = map(HeaderNames(layout.names).find, precedent.copied) if precedent else ()
    copied = {name: layout.names.index(name) for name in found}
    levels = precedent.levels if precedent else {}
    labelled = {places[name]: levels.get(name, ()) for name in kinds if kinds[name] == "category"}
    body = source.body(layout, dict.fromkeys(copied.values(), ()) | labelled)
    texts = {name: body.columns[place] for name, place in copied.items()}
    for name, place in places.items():
        if kinds.get(name, "number") == "number":
            body.columns[place] = as_seconds(name, body.columns[place], body.lines, reading)
    spelling.unnamed_width = None if layout.header else len(layout.names)

    rows = data_rows(body, layout, {places[name]: kinds[name] for name in kinds}, reading)
    _check_rows(body, rows, layout, reading)
    lines = body.lines[rows]
    cells = body.columns if rows.all() else [column.take(rows) for column in body.columns]
    columns = {name: cells[place] for name, place in places.items()}
    if precedent is None:
        columns = _data_columns(columns, layout, lines, notify)
    zones = {name: body.zones[place] for name, place in places.items() if place in body.zones}
    values = Converter(lines, zones, reading).convert(columns, kinds)
    kept = pd.DataFrame({name: cells.take(rows).texts() for name, cells in texts.items()}, lines)
    return Table(pd.DataFrame(values, lines, copy=False), spelling, kept)


def _open(path: Path, reading: Reading) -> Workbook | Parquet | Delimited:
    """Go by the file's signature, since exports often carry the wrong extension."""
    data = path.read_bytes()
    if data.startswith(b"\x1f\x8b"):
        data = _gunzip(data)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return Workbook(data, reading)
    return Parquet(data, reading) if data.startswith(b"PAR1\x15") else Delimited(data, reading)


def _gunzip(data: bytes) -> bytes:
    try:
        with gzip.open(io.BytesIO(data)) as file:
            # Seeking unpacks without keeping, so a file past the limit costs no memory.
            if file.seek(MAX_UNPACKED_BYTES + 1) > MAX_UNPACKED_BYTES:
                raise TableError("The file unpacks to more than the limit of 2 GB.")
        return gzip.decompress(data)
    except (OSError, EOFError, zlib.error) as error:
        raise TableError(f"The file cannot be unpacked ({error}).") from None


def _wanted_columns(layout: TableLayout, reading: Reading) -> tuple[dict[str, int], dict[str, str]]:
    """Where each wanted column is, and the kinds that are known beforehand."""
    places = {name or f"column {place + 1}": place for place, name in enumerate(layout.names)}
    names, precedent = HeaderNames(places), reading.precedent
    kinds = {names.find(name): "category" for name in reading.options.category}
    if precedent is None:
        ignored = set(map(names.find, reading.options.ignore))
        wanted = {name: place for name, place in places.items() if name not in ignored}
        return wanted, {name: kind for name, kind in kinds.items() if name in wanted}
    wanted = {name: places[names.find(name)] for name in precedent.kinds}
    if len(set(wanted.values())) < len(wanted):
        absent = next(name for name in wanted if name not in places)
        raise TableError(f"There is no column {quote(absent)}, only one with a similar name.")
    return wanted, dict(precedent.kinds)


def _check_rows(body: Body, rows: np.ndarray, layout: TableLayout, reading: Reading) -> None:
    """Refuse rows whose cells cannot be matched to the names, and announce the empty ones."""
    separator, notify = reading.spelling.separator, reading.notify
    is_wanted = ~np.isin(body.lines, reading.options.skip_lines)
    rows &= is_wanted
    if not rows.any():
        raise TableError("The table has a header but no rows.")
    for place in reversed(range(len(layout.names), len(body.columns))):
        if len(long := body.lines[rows & body.columns[place].filled()]):
            raise too_many_cells(long[0], place + 1, len(layout.names), separator)
    # Where every line ends in a separator, the cell that is pushed out lands under no name.
    n_named = max(place for place, name in enumerate(layout.names, 1) if name)
    for line, _, cells in layout.first_rows:
        if len(cells) > len(layout.names) and any(cells[n_named:]) and line in body.lines[rows]:
            raise too_many_cells(line, len(cells), len(layout.names), separator)
    is_short = rows & np.isin(body.lines, body.short_lines)
    if is_short.any() and separator != " " and _ends_in_remarks(body, layout, reading):
        is_short &= ~body.columns[len(layout.names) - 2].filled()
    if len(short := body.lines[is_short]):
        raise TableError(
            f"There are too few cells on {name_lines(short)}, and nothing shows which are "
            f"missing. Write NA for them, or pass --skip-lines {short[0]}."
        )
    end = body.lines[rows][-1]
    if len(empty := body.lines[body.is_blank & is_wanted & (body.lines < end)]):
        notify(f"Skipped {name_lines(empty)}: empty.")


def _ends_in_remarks(body: Body, layout: TableLayout, reading: Reading) -> bool:
    """Whether a row may omit its last cell: had it lost another, text would stand for a number."""
    before, last = (x.kind(reading.markers) for x in body.columns[: len(layout.names)][-2:])
    return before != "category" and last == "category"


def _data_columns(
    columns: dict[str, Cells], layout: TableLayout, lines: np.ndarray, notify: Notify
) -> dict[str, Cells]:
    """Leave out empty columns, and unnamed ones that hold row numbers or remarks."""
    named, kept, empty = set(layout.names), {}, []
    for name, cells in columns.items():
        is_filled = cells.filled()
        if not is_filled.any():
            empty += [name] if name in named else []
        elif name in named:
            kept[name] = cells
        elif 2 * is_filled.sum() < len(lines):
            notify(f"Left out unnamed {name}, with values only on {name_lines(lines[is_filled])}.")
        elif np.all(np.diff(cells.parsed) >= 1) and np.all(cells.parsed % 1 == 0):
            notify(f"Left out unnamed {name}: it numbers the rows.")
        else:
            notify(f"A column has no name, so it is called {quote(name)}.")
            kept[name] = cells
    if empty:
        notify(f"Left out {listing(empty)}: no values.")
    return kept
