"""Text tables. CleverCSV names the separator, and pandas' C parser does the bulk of the work."""

import csv
import io
import re
import warnings
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import islice

import clevercsv
import numpy as np
import pandas as pd

from . import numbers
from .cells import MISSING_NUMBERS, Cells, commonest_kind
from .layout import Layout, Row, head_length
from .messages import Notify, TableError, quote
from .names import fold, tidy
from .options import Options, Precedent, check_width
from .source import Body

# Parsers need a character even where there is no separator, or no decimal mark is known yet.
_NO_SEPARATOR, _NO_MARK = "\x1f", "\x1e"
_QUOTED = re.compile(r'(?<![^,;\t| \n])"(?:[^"]|"")*+"')


def decode(data: bytes, encoding: str | None) -> str:
    try:
        text = data.decode(encoding or "utf-8").removeprefix("\ufeff")
    except LookupError:
        raise TableError(f"--encoding {encoding!r} is unknown. Try cp1252 or utf-16.") from None
    except UnicodeError as error:
        raise TableError(
            f"The file is not {encoding or 'UTF-8'} text ({error}). Name its encoding: Excel on "
            "Windows saves CSV as --encoding cp1252, and Unicode text as --encoding utf-16."
        ) from None
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:  # pandas would cut the cell short there.
        line = text.count("\n", 0, text.index("\0")) + 1
        raise TableError(
            f"Line {line} holds a NUL character. Remove it, or if the file is not UTF-8 text, "
            "name its encoding, such as --encoding utf-16-le."
        )
    return text


class Delimited:
    """A CSV, TSV or whitespace-separated table."""

    sheet: str | None = None

    def __init__(
        self, text: str, options: Options, precedent: Precedent | None, notify: Notify
    ) -> None:
        self._text, self._options, self._notify = text, options, notify
        if options.skip_lines:
            skipped = set(options.skip_lines)
            lines = enumerate(text.split("\n"), start=1)
            self._text = "\n".join("" if number in skipped else line for number, line in lines)
        self.separator: str | None = options.separator
        if self.separator is None:
            self.separator = self._sniff(precedent)

    def _iter_lines(self) -> Iterator[str]:
        return (match[0] for match in re.finditer(r"[^\n]*\n|[^\n]+", self._text))

    @cached_property
    def _lines(self) -> list[str]:
        return self._text.split("\n")

    def _sniff(self, precedent: Precedent | None) -> str:
        start = max((self._options.header or 1) - 1, 0)
        lines = list(islice(filter(str.strip, islice(self._iter_lines(), start, None)), 100))
        # Commas and spaces under a lone name are within the values.
        if precedent and lines and [fold(lines[0].strip('"\n'))] == [*map(fold, precedent.kinds)]:
            return ""
        lines = lines[: head_length(max(map(len, lines), default=0) // 10)]
        is_quoted = any(re.search('"[-0-9.]+,[0-9]+"', line) for line in lines)
        lines = _QUOTED.sub("q", "".join(lines)).split("\n")
        lines = [re.sub(" +", " ", line[:400]).strip(" ") for line in lines if line]
        sample = "\n".join(lines[len(lines) // 2 :] if len(lines) > 6 else lines)
        sample = re.sub(" ?([,;\t|]) ?", r"\1", sample).replace('"', "").replace("'", "")
        allowed = [mark for mark in ",;\t| " if mark in sample]
        if self._options.decimal == "," and len(allowed) > 1 and not is_quoted:
            allowed = [mark for mark in allowed if mark != ","]
        dialect = clevercsv.Detector().detect(sample, delimiters=allowed) if allowed else None
        if dialect is not None:
            return str(dialect.delimiter)
        return max(allowed, key=lambda mark: (mark != " ", sample.count(mark)), default="")

    def _split(self, lines: Iterator[str]) -> "csv._reader":
        if self.separator == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        return csv.reader(lines, delimiter=self.separator or _NO_SEPARATOR, skipinitialspace=True)

    def head(self) -> list[Row]:
        reader, rows = self._split(self._iter_lines()), list[Row]()
        line, width = 1, 1
        try:
            for cells in reader:
                width = max(width, len(cells))
                check_width(width)
                if self.separator == " " and cells[:1] == ["#"] and len(cells) > 1:
                    del cells[0]  # NumPy and gnuplot write their header as a comment.
                if any(cells := list(map(tidy, cells))):
                    rows.append(Row(line, reader.line_num, cells))
                line = reader.line_num + 1
                if len(rows) >= (self._options.header or 0) + head_length(width):
                    break
        except csv.Error:
            raise TableError(
                f"Line {line} has a cell of over {csv.field_size_limit():,} characters. "
                "Is a quotation mark left open, or is the file not a table?"
            ) from None
        return rows

    def body(self, layout: Layout, verbatim: Collection[int]) -> Body:
        width = max([len(layout.names), *(len(row.cells) for row in layout.first_rows)])
        mark, plain = self._plain_columns(layout, width)
        frame = self._parse(layout, width, mark, plain.difference(verbatim))
        columns = [Cells.of(column) for _, column in frame.items()]
        lines = self._line_numbers(frame, layout.start, width)
        is_blank = np.ones(len(lines), dtype=bool)
        for cells in columns:
            is_blank &= ~cells.filled()
        padding = f' \t\xa0"{self.separator}'
        for row in np.flatnonzero(is_blank):
            is_blank[row] = not self._lines[lines[row] - 1].strip(padding)
        last = max(place for place, name in enumerate(layout.names) if name)
        unfinished = lines[~is_blank & ~columns[last].filled()]
        short = [line for line in unfinished.tolist() if self._ends_before(line, last)]
        return Body(columns, lines, is_blank, np.array(short, dtype=int), mark)

    def _plain_columns(self, layout: Layout, width: int) -> tuple[str | None, set[int]]:
        """The decimal mark, and the columns whose first rows pandas can parse with it."""
        samples: list[list[str]] = [[] for _ in range(width)]
        for row in layout.first_rows:
            for sample, cell in zip(samples, row.cells, strict=False):
                if cell and cell not in MISSING_NUMBERS:
                    sample.append(cell)
        numeric = {j: texts for j, texts in enumerate(samples) if commonest_kind(texts) == "number"}
        written = (numbers.take_apart(text) for texts in numeric.values() for text in texts)
        mark = self._options.decimal or numbers.proven_mark(filter(None, written))
        is_plain = numbers.PLAIN[mark or "."].fullmatch
        plain = {
            j
            for j, texts in numeric.items()
            if 2 * sum(map(bool, map(is_plain, texts))) > len(texts)
        }
        return mark, plain

    def _parse(self, layout: Layout, width: int, mark: str | None, plain: set[int]) -> pd.DataFrame:
        data = io.BytesIO(self._text.encode(errors="replace"))
        for _ in range(layout.start - 1):
            data.readline()
        markers = ["", *MISSING_NUMBERS]
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", pd.errors.DtypeWarning)
                return pd.read_csv(
                    data,
                    sep=r"\s+" if self.separator == " " else self.separator or _NO_SEPARATOR,
                    header=None,
                    names=range(width),
                    index_col=False,
                    dtype={j: object for j in range(width) if j not in plain},
                    decimal=mark or _NO_MARK,
                    keep_default_na=False,
                    na_values={j: markers if j in plain else [""] for j in range(width)},
                    skip_blank_lines=False,
                    skipinitialspace=self.separator != " ",
                )
        except pd.errors.ParserError as error:
            raise self._explain(error, layout, width) from None

    def _explain(self, error: Exception, layout: Layout, width: int) -> TableError:
        """pandas counts rows where people count lines, so find the place again."""
        reader = self._split(islice(self._iter_lines(), layout.start - 1, None))
        line = last_start = layout.start
        try:
            for cells in reader:
                if len(cells) > width:
                    return too_many_cells(line, len(cells), len(layout.names), self.separator)
                last_start, line = line, layout.start + reader.line_num
        except csv.Error:
            last_start = line
        if "EOF inside string" in str(error):
            return TableError(f"A quotation mark on line {last_start} is never closed.")
        return TableError(f"The table cannot be parsed: {error}")

    def _line_numbers(self, frame: pd.DataFrame, start: int, width: int) -> np.ndarray:
        lines = np.arange(start, start + len(frame))
        n_lines = self._text.count("\n") + (not self._text.endswith("\n"))
        if not len(lines) or lines[-1] >= n_lines:
            return lines
        breaks = np.zeros(len(frame), dtype=int)
        for _, column in frame.select_dtypes(exclude="number").items():
            breaks += [cell.count("\n") if isinstance(cell, str) else 0 for cell in column]
        lines += np.cumsum(breaks) - breaks
        for row in np.flatnonzero(breaks):
            # Two stray quotation marks make one cell of all the rows between them.
            spanned = self._lines[lines[row] - 1 : lines[row] + breaks[row]]
            if width > 2 and all(line.count(self.separator or "") >= width - 1 for line in spanned):
                self._notify(
                    f"Quotation marks join lines {lines[row]}-{lines[row] + breaks[row]} into one "
                    "row, though each looks like a row of its own."
                )
        return lines

    def _ends_before(self, line: int, column: int) -> bool:
        if '"' not in (text := self._lines[line - 1]) and self.separator != " ":
            return text.count(self.separator or _NO_SEPARATOR) < column
        lines = map(self._lines.__getitem__, range(line - 1, len(self._lines)))
        return len(next(self._split(lines))) <= column


def too_many_cells(line: int, n_cells: int, n_names: int, separator: str | None) -> TableError:
    return TableError(
        f"Line {line} has {n_cells} cells, but the header has {n_names}. A value that holds the "
        f"separator {quote(separator or '')} needs quotation marks. Otherwise pass --skip-lines "
        f"{line}, or set --separator, --decimal or --header."
    )
