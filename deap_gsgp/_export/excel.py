"""A model as a workbook of live formulas."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Real
from tempfile import TemporaryDirectory
from traceback import clear_frames
from typing import Any

import pandas as pd
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError
from xlsxwriter.utility import xl_rowcol_to_cell

from .._core.atomic import PathLike, atomic_path
from .._core.columns import Column, level_label
from .._core.model import Model
from .._data.arrays import column_names
from .._data.encoding import as_numbers
from .._data.frames import as_pandas
from .._data.partitions import in_memory
from .._deap.individual import model_of
from .excel_layout import ROW_MARK, UNIX_EPOCH, Cell, Layout, label_places
from .excel_printed import Printed
from .naming import ColumnNames, named_model, plain_label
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
    columns = model_of(obj, pset).columns  # X has these names, not the new ones.
    rows = (
        [list(map(_typical, columns))] if X is None else _raw_rows(as_pandas(in_memory(X)), columns)
    )
    printed = Printed.of(model, obj)
    cells = printed.cells if printed else Layout(model).arithmetic(functions)
    _check_size(len(rows), len(model.columns) + len(cells))
    with _workbook(path) as book:
        sheet = book.add_worksheet("model")
        _write_headings(book, sheet, model.columns, cells)
        for row, values in enumerate(rows, start=1):
            for place, value in enumerate(values):
                write_value(sheet, row, place, value)
            for place, (_, formula) in enumerate(cells, start=len(values)):
                # With no stored result, a spreadsheet program calculates on opening.
                sheet.write_formula(row, place, formula.replace(ROW_MARK, str(row + 1)), value="")
        if printed:
            _write_constants(book, printed)
        _write_labels(book, model)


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


def _write_labels(book: Any, model: Model) -> None:
    lists = [] if model.classes is None else [["classes", *map(plain_label, model.classes)]]
    lists += [[model.columns[j].name, *model.columns[j].levels] for j in label_places(model)]
    if lists:
        sheet = book.add_worksheet("labels")
        for place, labels in enumerate(lists):
            for row, label in enumerate(labels):
                write_value(sheet, row, place, label)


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
    sheet.freeze_panes(1, 0)


def _typical(column: Column) -> Any:
    if column.kind in ("category", "unused"):
        return next(iter(column.levels), None)
    if column.kind == "boolean":
        return bool(column.fill)
    if column.fill is not None:
        return column.fill + UNIX_EPOCH if column.kind == "date" else column.fill
    return 1.0 if column.low is None or column.high is None else column.low / 2 + column.high / 2


def _raw_rows(X: Any, columns: Sequence[Column]) -> list[Sequence[Any]]:
    """The rows of X; its columns are taken by name if it has them all, else in order."""
    table, wanted = pd.DataFrame(X), [column.name for column in columns]
    given = set(column_names(X) or ())
    absent = [name for name in wanted if name not in given]
    if not absent:
        table = table[wanted]
    elif len(absent) < len(wanted):
        raise ValueError(f"X lacks the column {absent[0]!r}.")
    if table.shape[1] != len(columns) or table.empty:
        raise ValueError(f"X must have the shape (rows, {len(columns)}), not {table.shape}.")
    cells = (_cells(table.iloc[:, place], column) for place, column in enumerate(columns))
    return list(zip(*cells, strict=True))


def _cells(values: pd.Series, column: Column) -> list[Any]:
    if column.kind == "date":
        values = pd.Series(as_numbers(pd.to_datetime(values, utc=True), column) + UNIX_EPOCH)
    elif column.truths and not column.levels:
        values = pd.Series(as_numbers(values, column))
        values = values.replace({0: False, 1: True}) if column.kind == "boolean" else values
    elif column.kind == "number":
        values = values.astype(float)

    def cell(value: Any) -> Any:
        return value if isinstance(value, Real) and not column.levels else level_label(value)

    return [None if pd.isna(value) else cell(value) for value in values]


def write_value(sheet: Any, row: int, place: int, value: Any) -> None:
    """Text stays text: `write` would make formulas of =..., and XlsxWriter copies <r>... as XML."""
    if not isinstance(value, str):
        sheet.write(row, place, value)
    elif value.startswith("<r>"):
        sheet.write_rich_string(row, place, value[:1], value[1:2], value[2:])
    else:
        sheet.write_string(row, place, value)
