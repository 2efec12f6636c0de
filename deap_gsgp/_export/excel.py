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
from xlsxwriter.utility import xl_col_to_name, xl_range_abs

from .._core.atomic import PathLike, atomic_path
from .._core.columns import Column, level_label
from .._core.graph import in_order, used_inputs
from .._core.model import Model
from .._core.mutations import last_mutation
from .._data.arrays import column_names
from .._data.encoding import as_numbers
from .._data.partitions import in_memory
from .._data.source import as_familiar
from .._deap.individual import model_of
from .naming import ColumnNames, named_model, plain_label
from .statements import Dialect, Statements, Templates, flat_or_in_parts
from .text_language import DEEPEST, Text, TextLanguage

MAX_COLUMNS, MAX_ROWS = 16_384, 1_048_576
MAX_CELLS = 5_000_000
_FORMULA_LENGTH = 8192
# A spreadsheet's number for 1970-01-01.
_UNIX_EPOCH = 25569
# A cell's formula leaves room for the check that is wrapped around the prediction.
_EXCEL = Dialect("Excel", "ERF({0})", DEEPEST, longest=8100, longest_repeated=4000)

# A column's heading, and its formula with a placeholder for the row number.
Cell = tuple[str, str]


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

    The sheet holds the rows of `X`, or else one typical row to edit and fill down. A model too
    long for one cell gets a column for each term. `functions` maps the name of each function
    that you wrote to a template, such as `"ERF({0})"`. See `to_sympy` for the other arguments.
    """
    model = named_model(obj, names, pset)
    columns = model_of(obj, pset).columns  # X has these names, not the new ones.
    rows = (
        [list(map(_typical, columns))]
        if X is None
        else _raw_rows(as_familiar(in_memory(X)), columns)
    )
    row_mark = "\0" * len(str(len(rows) + 1))
    cells = _Layout(model, row_mark, functions).cells()
    _check_size(len(rows), len(model.columns) + len(cells))
    with _workbook(path) as book:
        sheet = book.add_worksheet("model")
        _write_headings(book, sheet, model.columns, cells)
        for row, values in enumerate(rows, start=1):
            for place, value in enumerate(values):
                write_value(sheet, row, place, value)
            for place, (_, formula) in enumerate(cells, start=len(values)):
                # With no stored result, a spreadsheet program calculates on opening.
                sheet.write_formula(row, place, formula.replace(row_mark, str(row + 1)), value="")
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


class _Layout:
    """The columns after the inputs: the results, then decoded inputs, then parts of the formula."""

    def __init__(self, model: Model, row_mark: str, functions: Templates | None) -> None:
        self.model, self.row_mark, self.functions = model, row_mark, functions
        self.first_decoded = len(model.columns) + 1 + 2 * len(model.classes or ())
        self.inputs = [self._cell(place) for place in range(len(model.columns))]
        self.decoded: list[Cell] = []
        for place in used_inputs(model.outputs):
            if model.columns[place].kind != "number":
                self.decoded.append(self._decode(place))
                self.inputs[place] = self._cell(self.first_decoded + len(self.decoded) - 1)

    def cells(self) -> list[Cell]:
        program = self._program()
        results = [self._checked(str(code)) for code in program.results]
        parts = [
            (f"part {k}", str(code)) for k, (_, code) in enumerate(program.assignments, start=1)
        ]
        if self.model.classes is None:
            return [("prediction", results[0]), *self.decoded, *parts]
        return [*self._class_cells(self.model.classes, results), *self.decoded, *parts]

    def _cell(self, place: int) -> str:
        return xl_col_to_name(place) + self.row_mark

    def _program(self) -> Statements[Text]:
        """Each output in one cell if it fits, else with a column for each term."""
        outputs = self.model.filling_outputs()
        start = self.first_decoded + len(self.decoded)
        language = TextLanguage(
            _EXCEL, "NA()", "NA()", self.inputs, lambda k: self._cell(start + k)
        )
        terms = (last.term for last in map(last_mutation, in_order(outputs)) if last)
        return flat_or_in_parts(outputs, language, self.functions, _FORMULA_LENGTH, terms)

    def _checked(self, code: str) -> str:
        """A model that takes no missing values must not read an empty cell as zero."""
        columns = self.model.columns
        if any(column.kind != "number" or column.fill is not None for column in columns):
            return code
        inputs = f"{self._cell(0)}:{self._cell(len(columns) - 1)}"
        return f"IF(COUNT({inputs})={len(columns)},{code},NA())"

    def _decode(self, place: int) -> Cell:
        column, cell = self.model.columns[place], self._cell(place)
        if column.kind == "date":
            return f"days: {column.name}", f'IF({cell}="","",{cell}-{_UNIX_EPOCH})'
        code = "-1" if column.levels else "NA()"
        for truth in sorted(set(column.truths.values())):
            words = [word for word, meant in column.truths.items() if meant == truth]
            # A spreadsheet writes its own TRUE in its own language, so that is compared as it is.
            tests = [f"{cell}={words[0].upper()}()", *(f'LOWER(TRIM({cell}))="{x}"' for x in words)]
            code = f"IF(OR({','.join(tests)}),{truth},{code})"
        if column.levels:
            # MATCH would ignore case and take * and ? for wildcards.
            levels = _labels(_label_places(self.model)[place], len(column.levels))
            exact = f"SUMPRODUCT(EXACT({cell},{levels})*(ROW({levels})-1))-1"
            code = f"IF({exact}<0,{code},{exact})" if column.truths else exact
        return f"code: {column.name}", f'IF({cell}="","",{code})'

    def _class_cells(self, classes: Sequence[Any], results: list[str]) -> list[Cell]:
        scores = list(map(self._cell, range(self.first_decoded - len(classes), self.first_decoded)))
        span = f"{scores[0]}:{scores[-1]}"
        prediction = f"INDEX({_labels(0, len(classes))},MATCH(MAX({span}),{span},0))"
        shares = [f"EXP({s}-MAX({span}))/SUMPRODUCT(EXP({span}-MAX({span})))" for s in scores]
        headings = [f"{what}: {label}" for what in ("probability", "score") for label in classes]
        return [("prediction", prediction), *zip(headings, shares + results, strict=True)]


def _label_places(model: Model) -> dict[int, int]:
    """Each category column's place on the sheet of labels, where the classes come first."""
    categories = [place for place, column in enumerate(model.columns) if column.kind == "category"]
    return {place: k for k, place in enumerate(categories, start=model.classes is not None)}


def _labels(place: int, count: int) -> str:
    return f"labels!{xl_range_abs(1, place, count, place)}"


def _write_labels(book: Any, model: Model) -> None:
    lists = [] if model.classes is None else [["classes", *map(plain_label, model.classes)]]
    lists += [[model.columns[j].name, *model.columns[j].levels] for j in _label_places(model)]
    if lists:
        sheet = book.add_worksheet("labels")
        for place, labels in enumerate(lists):
            for row, label in enumerate(labels):
                write_value(sheet, row, place, label)


def _write_headings(book: Any, sheet: Any, columns: Sequence[Column], cells: list[Cell]) -> None:
    headings = [*(column.name for column in columns), *(heading for heading, _ in cells)]
    for place, heading in enumerate(headings):
        write_value(sheet, 0, place, heading)
    sheet.set_row(0, None, book.add_format({"bold": True}))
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
        return column.fill + _UNIX_EPOCH if column.kind == "date" else column.fill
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
        values = pd.Series(as_numbers(pd.to_datetime(values, utc=True), column) + _UNIX_EPOCH)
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
