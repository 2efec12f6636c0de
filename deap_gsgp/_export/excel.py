"""A model as a workbook of live formulas."""

import io
import re
from collections.abc import Iterator, Sequence, Sized
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from traceback import clear_frames
from typing import Any

import pandas as pd
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError
from xlsxwriter.utility import xl_rowcol_to_cell

from .._core.atomic import PathLike, atomic_path
from .._core.columns import Column
from .._data.frames import as_pandas, find_columns
from .._data.partitions import in_memory
from .excel_inputs import as_typed, cells_of, number_cells
from .excel_layout import LIMIT, ROW_MARK, Cell, SheetLayout
from .excel_printed import Printed
from .naming import ColumnNames, named_model
from .statements import Templates

MAX_COLUMNS, MAX_ROWS = 16_384, 1_048_576
MAX_CELLS = 5_000_000


def to_excel(
    obj: Any,
    path: PathLike,
    X: Any = None,
    names: ColumnNames = None,
    *,
    pset: Any = None,
    functions: Templates | None = None,
) -> None:
    """Write an .xlsx workbook whose `prediction` column is a formula over the input cells.

    The sheet holds the rows of `X`, or else one typical row to edit and fill down. A plain formula
    or a law is written as it is printed, with named constants and a column for each term. Any
    other model gets such columns if it is too long for one cell. `functions` maps the name of each
    function that you wrote to a template, such as `"ERF({0})"`. See `to_sympy` for the rest.
    """
    model = named_model(obj, names, pset)
    _check_size(n_rows := _count_rows(X), 0)
    columns = [column for column in model.columns if column.kind != "unused"]
    printed = Printed.of(model, obj)
    layout = printed.layout if printed else SheetLayout(model)
    cells = printed.cells if printed else layout.arithmetic(functions)
    _check_size(n_rows, len(columns) + len(cells))
    _check_size(max(map(len, layout.lists), default=1) - 1, 0)
    if X is None:
        rows = [list(map(_typical, columns))]
    else:  # X has the model's own names, not the new ones.
        rows = _raw_rows(as_pandas(in_memory(X)), named_model(obj, None, pset).columns)
    _check_size(len(rows), len(columns) + len(cells))
    with _workbook(path) as book:
        sheet = book.add_worksheet("model")
        _write_headings(book, sheet, columns, cells)
        for row, values in enumerate(rows, start=1):
            for place, value in enumerate(values):
                write_value(sheet, row, place, value)
            for place, (_, formula) in enumerate(cells, start=len(values)):
                # With no stored result, a spreadsheet program calculates on opening.
                sheet.write_formula(row, place, formula.replace(ROW_MARK, str(row + 1)), value="")
        if printed:
            _write_constants(book, printed)
        _write_lists(book, layout.lists)


@contextmanager
def _workbook(path: PathLike) -> Iterator[Any]:
    """After a failure xlsxwriter leaves its parts behind and its file open, so it gets neither."""
    content = io.BytesIO()
    with atomic_path(path) as scratch, TemporaryDirectory(ignore_cleanup_errors=True) as parts:
        book = xlsxwriter.Workbook(content, {"nan_inf_to_errors": True, "tmpdir": parts})
        yield book
        try:
            book.close()
        except FileCreateError as error:
            clear_frames(error.args[0].__traceback__)  # closes the archive before its buffer
            raise error.args[0] from None
        scratch.write_bytes(content.getvalue())


def _count_rows(X: Any) -> int:
    """Without converting it, where it can tell."""
    if shape := getattr(X, "shape", None):
        return in_memory(shape[0])
    first = next(iter(X.values()), None) if isinstance(X, dict) else X
    return len(first) if isinstance(first, Sized) else 1


def _check_size(rows: int, columns: int) -> None:
    for count, limit, what in (
        (columns, MAX_COLUMNS, "columns"),
        (rows + 1, MAX_ROWS, "rows"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise ValueError(
                f"The workbook would need {count:,} {what}, past the limit of {limit:,}. "
                "Use fewer rows or a smaller model, or else to_python or to_c."
            )


def _write_constants(book: Any, printed: Printed) -> None:
    sheet, rows = book.add_worksheet("constants"), printed.constants
    lines = [[line] for line in printed.equations]
    for row, values in enumerate([["name", "value", "std_error", "stands in"], *rows, [], *lines]):
        for place, value in enumerate(values):
            write_value(sheet, row, place, value)
    for row, constant in enumerate(rows, start=1):
        book.define_name(constant.name, f"=constants!{xl_rowcol_to_cell(row, 1, True, True)}")
    sheet.set_row(0, None, book.add_format({"bold": True}))
    sheet.set_column(0, 2, 16)


def _write_lists(book: Any, lists: list[list[Any]]) -> None:
    if lists:
        sheet = book.add_worksheet("lists")
        for place, values in enumerate(lists):
            for row, value in enumerate(values):
                write_value(sheet, row, place, value)


def _write_headings(book: Any, sheet: Any, columns: Sequence[Column], cells: list[Cell]) -> None:
    headings = [*(column.name for column in columns), *(heading for heading, _ in cells)]
    for place, heading in enumerate(headings):
        write_value(sheet, 0, place, heading)
    sheet.set_row(0, None, book.add_format({"bold": True, "text_wrap": True, "valign": "top"}))
    sheet.set_column(0, len(headings) - 1, 16)
    sheet.set_column(len(columns), len(columns), 16, book.add_format({"bg_color": "#FFF2CC"}))
    for place, column in enumerate(columns):
        if column.kind == "date":
            sheet.set_column(place, place, 16, book.add_format({"num_format": "yyyy-mm-dd hh:mm"}))
        elif any(as_typed(level) is None for level in column.levels):
            # As text, a typed 02134 or 1-2 stays what it is.
            sheet.set_column(place, place, 16, book.add_format({"num_format": "@"}))
    for place, (heading, _) in enumerate(cells, start=len(columns)):
        if re.fullmatch(rf"{LIMIT} \d+", heading):
            sheet.set_column(place, place, 16, None, {"hidden": True})
    sheet.freeze_panes(1, 0)


def _typical(column: Column) -> Any:
    if column.levels:
        return column.levels[0]
    # A template has no median. Its groups may be numbers, of which the highest is surely one.
    typical = next(x for x in (column.fill, column.high, 1.0) if x is not None)
    return number_cells([typical], column)[0]


def _raw_rows(X: Any, columns: Sequence[Column]) -> list[Any]:
    X = pd.DataFrame(X) if isinstance(X, dict) else X
    cells = [cells_of(values, columns[at]) for at, values in find_columns(X, columns).items()]
    if not len(X):
        raise ValueError("X has no rows.")
    return list(zip(*cells, strict=True)) or [()] * len(X)


def write_value(sheet: Any, row: int, place: int, value: Any) -> None:
    """Text stays text: `write` would make formulas of =..., and XlsxWriter copies <r>... as XML."""
    if not isinstance(value, str):
        sheet.write(row, place, value)
    elif not value:  # LibreOffice would take it for an empty cell
        sheet.write_formula(row, place, '""', value="")
    elif value.startswith("<r>"):
        sheet.write_rich_string(row, place, value[:1], value[1:2], value[2:])
    else:
        sheet.write_string(row, place, value)
