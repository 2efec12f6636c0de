"""Excel and OpenDocument workbooks, whose cells already have types."""

import io
import re
import zipfile
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import pandas as pd
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetVisibleEnum,
)

from . import opendocument
from .cells import Cells, as_text
from .layout import Body, Row, TableLayout, Verbatim, head_length
from .messages import HeaderNames, TableError, listing, quote, tidy
from .options import MAX_UNPACKED_BYTES, Reading

# calamine keeps 32 bytes for every cell of the rectangle around a sheet's values.
_MAX_SHEET_CELLS = MAX_UNPACKED_BYTES // 32
_CELL_WITH_VALUE = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>')


class Workbook:
    """One sheet of a workbook. Its lines are the sheet's row numbers."""

    def __init__(self, data: bytes, reading: Reading) -> None:
        self._options = reading.options
        try:
            if data.startswith(b"PK"):
                _check_unpacked_size(data)
            book = CalamineWorkbook.from_filelike(io.BytesIO(data))
            reading.spelling.sheet, self._rows = _choose_sheet(book, data, reading)
        except (CalamineError, zipfile.BadZipFile, ParseError) as error:
            raise TableError(
                f"The file cannot be opened as a workbook ({error}). "
                "It may be damaged, protected by a password, or another kind of archive."
            ) from None
        for line in reading.options.skip_lines:
            if line <= len(self._rows):
                self._rows[line - 1] = [""] * len(self._rows[line - 1])

    def head(self) -> list[Row]:
        rows: list[Row] = []
        for line, values in enumerate(self._rows, start=1):
            if any(cells := [tidy(as_text(value)) for value in values]):
                rows.append(Row(line, line, cells))
            if len(rows) >= (self._options.header or 0) + head_length(len(cells)):
                break
        return rows

    def body(self, layout: TableLayout, verbatim: Verbatim) -> Body:
        rows = self._rows[layout.start - 1 :]
        frame = pd.DataFrame(rows, columns=range(len(layout.names)), dtype=object)
        columns = [Cells.of(column, verbatim.get(j, ())) for j, column in frame.items()]
        is_blank = ~np.logical_or.reduce([cells.filled() for cells in columns])
        return Body(columns, np.arange(len(rows)) + layout.start, is_blank)


def _check_unpacked_size(data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > MAX_UNPACKED_BYTES:
            raise TableError(f"The workbook unpacks to {size / 1e9:.1f} GB; the limit is 2 GB.")
        for name in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                _check_extent(archive.read(name))


def _check_extent(sheet: bytes) -> None:
    """One stray value in a far corner would have calamine ask for more memory than there is."""
    letters, height = b"", 0
    for match in _CELL_WITH_VALUE.finditer(sheet):
        height = max(height, int(match[2]))
        if (len(match[1]), match[1]) > (len(letters), letters):
            letters = match[1]
    width = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
    if width * height > _MAX_SHEET_CELLS:
        raise TableError(
            f"A sheet has values as far as column {letters.decode()} and row {height:,}, which "
            "unpacks past the limit of 2 GB. Clear any stray cells, or save the table as CSV."
        )


def _choose_sheet(
    book: CalamineWorkbook, data: bytes, reading: Reading
) -> tuple[str, list[list[Any]]]:
    wanted, usual = reading.options.sheet, reading.earlier.sheet
    if wanted is not None:
        name = HeaderNames(book.sheet_names).find(wanted, "sheet")
        return name, _rows_of(book, data, name)
    visible = [tab.name for tab in book.sheets_metadata if tab.visible == SheetVisibleEnum.Visible]
    sheets = {name: _rows_of(book, data, name) for name in visible}
    fill = {name: sum(len(row) - row.count("") for row in rows) for name, rows in sheets.items()}
    if not any(fill.values()):
        raise TableError("The workbook's visible sheets are empty.")
    name = usual if usual is not None and fill.get(usual) else max(fill, key=fill.__getitem__)
    if others := [other for other in sheets if other != name and fill[other]]:
        reading.notify(f"Read sheet {quote(name)}, not {listing(others)}; --sheet chooses another.")
    return name, sheets[name]


def _rows_of(book: CalamineWorkbook, data: bytes, name: str) -> list[list[Any]]:
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        rows, merged = sheet.to_python(skip_empty_area=False), sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        rows = sheet.to_python(skip_empty_area=False)
        merged = opendocument.restore(data, name, rows)
    # A cell merged downwards shows its value beside each of those rows.
    for (top, left), (bottom, _) in merged:
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row):
                row[left] = rows[top][left]
    return rows
