"""Text tables. CleverCSV names the separator, and pandas' C parser does the bulk of the work."""

import codecs
import csv
import io
import re
import warnings
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice

import clevercsv
import numpy as np
import pandas as pd

from . import marks, numbers
from .cells import MISSING_NUMBERS, Cells, commonest_kind, is_word
from .layout import Body, Row, TableLayout, Verbatim, head_length
from .messages import TableError, fold, quote, tidy
from .options import Reading, check_width

# Parsers need a character even where there is no separator, or no decimal mark is known yet.
_NO_SEPARATOR, _NO_MARK = "\x1f", "\x1e"
# Past this width, giving pandas a list of missing values for each column costs more than it saves.
_WIDE = 1000
# Before 3.1, pandas drops the last digits of a long number unless it is told not to.
_IS_OLD_PANDAS = pd.__version__.startswith(("2.", "3.0."))
EXACT_FLOATS = {"float_precision": "round_trip"} if _IS_OLD_PANDAS else {}
_QUOTED = re.compile(r'(?<![^,;\t| \n])"(?:[^"]|"")*+"')
_ALIGNED_NUMBERS = re.compile(r"[0-9.] {2,}[-+]?[0-9.]")


def _decode(data: bytes, reading: Reading) -> bytes:
    """The text as the UTF-8 that pandas parses, with one kind of line end."""
    encoding = reading.options.encoding
    if encoding is None and (encoding := reading.earlier.encoding):
        reading.notify(f"Reading the text as {encoding}, as in the fit; --encoding names another.")
    try:
        text = data.decode(encoding or "utf-8")
    except LookupError:
        raise TableError(f"--encoding {encoding!r} is unknown. Try cp1252 or utf-16.") from None
    except UnicodeError as error:
        raise TableError(
            f"The file is not {encoding or 'UTF-8'} text ({error}). Name its encoding: Excel on "
            "Windows saves CSV as --encoding cp1252, and Unicode text as --encoding utf-16."
        ) from None
    data = (text.encode(errors="replace") if encoding else data).removeprefix(codecs.BOM_UTF8)
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if b"\0" in data:  # pandas would cut the cell short there.
        line = data.count(b"\n", 0, data.index(b"\0")) + 1
        raise TableError(
            f"Line {line} holds a NUL character. Remove it, or if the file is not UTF-8 text, "
            "name its encoding, such as --encoding utf-16-le."
        )
    return data


def _is_aligned(lines: list[str]) -> bool:
    """Whether runs of spaces set the numbers apart, so that a tab is only more space."""
    widths = {len(_QUOTED.sub("x", line).split()) for line in lines if "\t" in line}
    return len(widths) == 1 and 2 * sum(map(bool, map(_ALIGNED_NUMBERS.search, lines))) > len(lines)


def _has_fractions(column: pd.Series) -> bool:
    return bool((pd.to_numeric(column, errors="coerce") % 1 > 0).any())


class Delimited:
    """A CSV, TSV or whitespace-separated table."""

    def __init__(self, data: bytes, reading: Reading) -> None:
        data, options = _decode(data, reading), reading.options
        self._data, self._options, self._reading = data, options, reading
        self._has_quotes = b'"' in data
        if options.skip_lines:
            skipped = set(options.skip_lines)
            lines = enumerate(data.split(b"\n"), start=1)
            self._data = b"\n".join(b"" if number in skipped else line for number, line in lines)
        given = options.separator
        self.separator = self._sniff() if given is None else given
        reading.spelling.separator = self.separator

    def _iter_lines(self, first: int = 1) -> Iterator[str]:
        file = io.BytesIO(self._data)
        file.seek(0 if first == 1 else self._line_ends[first - 1] + 1)
        return map(bytes.decode, file)

    @cached_property
    def _line_ends(self) -> np.ndarray:
        data, size = np.frombuffer(self._data, dtype=np.uint8), 2**18  # A block stays in cache.
        starts = range(0, len(data), size)
        breaks = [at + np.flatnonzero(data[at : at + size] == 10) for at in starts]
        return np.concatenate([[-1], *breaks, [len(data)]])

    def _line(self, number: int) -> str:
        return self._data[self._line_ends[number - 1] + 1 : self._line_ends[number]].decode()

    def _sniff(self) -> str:
        precedent, start = self._reading.precedent, max((self._options.header or 1) - 1, 0)
        filled = filter(str.strip, islice(self._iter_lines(), start, None))
        lines = list(islice((line for line in filled if not line.startswith("# ")), 100))
        # Commas and spaces under a lone name are within the values.
        if precedent and lines and [fold(lines[0].strip('"\n'))] == [*map(fold, precedent.kinds)]:
            return ""
        lines = lines[: head_length(max(map(len, lines), default=0) // 10)]
        is_quoted = any(re.search('"[-0-9.]+,[0-9]+"', line) for line in lines)
        is_aligned = _is_aligned(lines)
        # CleverCSV would take the ? of "?," for an escape, and is misled by the spaces in titles,
        # padding and quotations, so it sees the later rows without any of these.
        lines = _QUOTED.sub("x", "".join(lines)).split("\n")
        lines = [re.sub(" +", " ", line[:400]).strip(" ") for line in lines if line]
        sample = "\n".join(lines[len(lines) // 2 :] if len(lines) > 6 else lines)
        sample = re.sub(r"[^\w\n,;\t| .+-]", "", re.sub(" ?([,;\t|]) ?", r"\1", sample))
        allowed = [mark for mark in ",;\t| " if mark in sample]
        if self._options.decimal == "," and len(allowed) > 1 and not is_quoted:
            allowed = [mark for mark in allowed if mark != ","]
        dialect = clevercsv.Detector().detect(sample, delimiters=allowed)
        if dialect is None:
            raise TableError(
                "The separator is not clear from the first lines. Pass --separator with comma, "
                "semicolon, tab, pipe or space, or with none for a table of one column."
            )
        return " " if is_aligned and dialect.delimiter == "\t" else str(dialect.delimiter)

    def _rows(self, first: int = 1) -> Iterator[Row]:
        """Rows from line `first` on, and then an empty one unless an open quotation swallows it."""
        lines: Iterator[str] = chain(self._iter_lines(first), ["\n"])
        if self.separator == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        reader = csv.reader(lines, delimiter=self.separator or _NO_SEPARATOR, skipinitialspace=True)
        line = first
        try:
            for cells in reader:
                yield Row(line, first + reader.line_num - 1, cells)
                line = first + reader.line_num
        except csv.Error:
            raise TableError(
                f"Line {line} has a cell of over {csv.field_size_limit():,} characters. "
                "Is a quotation mark left open, or is the file not a table?"
            ) from None

    def head(self) -> list[Row]:
        """The first rows, as text."""
        rows, width, n_above = list[Row](), 1, self._options.header or 0
        for line, last_line, cells in self._rows():
            width = max(width, len(cells))
            check_width(width)
            n_above += n_above >= len(rows) and "".join(cells[:1]).startswith("#")
            if self.separator == " " and cells[:1] == ["#"] and len(cells) > 1:
                del cells[0]  # NumPy and gnuplot write their header as a comment.
            if any(cells := list(map(tidy, cells))):
                rows.append(Row(line, last_line, cells))
            if len(rows) >= n_above + head_length(width):
                break
        return rows

    def body(self, layout: TableLayout, verbatim: Verbatim) -> Body:
        """All rows below the header."""
        width = max([len(layout.names), *(len(row.cells) for row in layout.first_rows)])
        mark, plain, whole, wordy = self._first_look(layout, width)
        self._reading.spelling.decimal = mark
        plain -= set(verbatim)
        # pandas finds text faster than it makes it to order, but may take some of it for numbers.
        as_text = set(range(width)) - plain - wordy | set(verbatim)
        frame = self._parse(layout, width, mark, plain, as_text)
        # Only their text can tell whether the fractions in a column of whole numbers are thousands.
        mixed = {j for j in whole if frame[j].dtype != int and _has_fractions(frame[j])}
        if mixed or not all(pd.api.types.is_string_dtype(frame[j]) for j in wordy):
            frame = self._parse(layout, width, mark, plain - mixed, as_text | wordy | mixed)
        columns = [Cells.of(column, verbatim.get(j, ())) for j, column in frame.items()]
        lines = self._line_numbers(frame, layout, len(wordy))
        is_blank = np.ones(len(lines), dtype=bool)
        for cells in columns:
            if is_blank.any():
                is_blank &= ~cells.filled()
        padding = f' \t\xa0"{self.separator}'
        for row in np.flatnonzero(is_blank):
            is_blank[row] = not self._line(lines[row]).strip(padding)
        last = max(place for place, name in enumerate(layout.names) if name)
        short = self._short_lines(lines[~is_blank & ~columns[last].filled()], last + 1)
        return Body(columns, lines, is_blank, short)

    def _first_look(
        self, layout: TableLayout, width: int
    ) -> tuple[str | None, set[int], set[int], set[int]]:
        """The decimal mark, and three sets of columns.

        pandas can parse the first with that mark. The second start with whole numbers and no proof
        of a mark that needs one. The third hold no numbers.
        """
        samples: list[list[str]] = [[] for _ in range(width)]
        for row in layout.first_rows:
            for sample, cell in zip(samples, row.cells, strict=False):
                if cell and cell not in MISSING_NUMBERS:
                    sample.append(cell)
        numeric = {j: texts for j, texts in enumerate(samples) if commonest_kind(texts) == "number"}
        distinct = dict.fromkeys(text for texts in numeric.values() for text in texts)
        marked = islice((x for x in distinct if not x.isdigit()), 5000)
        written = {text: number for text in marked if (number := numbers.take_apart(text))}
        mark = self._options.decimal or numbers.proven_mark(written.values())
        proofs = {text for text, number in written.items() if number.marks == mark}
        needs_proof = not marks.is_settled(mark, self._reading)
        if needs_proof and (len(proofs) < marks.ENOUGH_PROOFS or mark == self.separator):
            mark = None
        is_plain = numbers.PLAIN[mark or "."].fullmatch
        n_plain = {j: sum(map(bool, map(is_plain, texts))) for j, texts in numeric.items()}
        plain = {j for j, texts in numeric.items() if 2 * n_plain[j] > len(texts)}
        unproven = (j for j in plain if needs_proof and mark and proofs.isdisjoint(numeric[j]))
        whole = {j for j in unproven if any(map(str.isdigit, numeric[j]))}
        return mark, plain, whole, set(range(width)).difference(numeric)

    def _parse(
        self, layout: TableLayout, width: int, mark: str | None, plain: set[int], as_text: set[int]
    ) -> pd.DataFrame:
        data = io.BytesIO(self._data)
        for _ in range(layout.start - 1):
            data.readline()
        na = {j: ["", *MISSING_NUMBERS] if j in plain else [""] for j in range(min(width, _WIDE))}
        # Skipping spaces is slow, and only a quotation mark after one changes the result.
        is_padded = self._has_quotes and b' "' in self._data
        try:
            with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
                warnings.simplefilter("error", pd.errors.ParserWarning)
                return pd.read_csv(
                    data,
                    sep=r"\s+" if self.separator == " " else self.separator or _NO_SEPARATOR,
                    header=None,
                    names=range(width),
                    index_col=False,
                    dtype=dict.fromkeys(as_text, str),
                    decimal=mark or _NO_MARK,
                    keep_default_na=False,
                    na_values=na if width <= _WIDE else [""],
                    skip_blank_lines=False,
                    skipinitialspace=self.separator != " " and is_padded,
                    **EXACT_FLOATS,
                )
        except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
            raise self._explain(error, layout, width) from None

    def _explain(self, error: Exception, layout: TableLayout, width: int) -> TableError:
        """pandas counts rows where people count lines, so find the place again."""
        for line, _, cells in self._rows(layout.start):
            if len(cells) > width:
                return too_many_cells(line, len(cells), len(layout.names), self.separator)
        if cells:
            return TableError(f"A quotation mark on line {line} is never closed.")
        return TableError(f"The table cannot be parsed: {error}")

    def _line_numbers(self, frame: pd.DataFrame, layout: TableLayout, n_wordy: int) -> np.ndarray:
        lines = np.arange(layout.start, layout.start + len(frame))
        if layout.header:
            self._check_span(layout.header.line, layout.header.last_line, layout, n_wordy)
        if not self._has_quotes or not len(lines):
            return lines
        if lines[-1] >= len(self._line_ends) - 1 - self._data.endswith(b"\n"):
            return lines
        breaks = np.zeros(len(frame), dtype=int)
        for _, column in frame.select_dtypes(exclude="number").items():
            breaks += [cell.count("\n") if isinstance(cell, str) else 0 for cell in column]
        lines += np.cumsum(breaks) - breaks
        for row in np.flatnonzero(breaks):
            self._check_span(lines[row], lines[row] + breaks[row], layout, n_wordy)
        return lines

    def _check_span(self, first: int, last: int, layout: TableLayout, n_wordy: int) -> None:
        """Two stray quotation marks make one cell of all the rows between them."""
        width, n_rows = len(layout.names), 0
        for line in map(self._line, range(first, last + 1)):
            text = _QUOTED.sub("", line).replace('"', "")
            cells = text.split(self.separator.strip(" ") or None)
            n_words = sum(is_word(cell.strip(), self._reading.markers) for cell in cells)
            n_rows += len(cells) >= width and n_words <= n_wordy
        if n_rows > 1 and width > min(n_wordy, 2):
            raise TableError(
                f"Quotation marks join lines {first}-{last} into one row, though they look like "
                f"rows of their own. Remove the stray marks on lines {first} and {last}."
            )

    def _short_lines(self, lines: np.ndarray, n_cells: int) -> np.ndarray:
        """Those of `lines` with fewer cells, which pandas has padded without a word."""
        if not len(lines):
            return lines
        if self._has_quotes or self.separator == " ":
            counts = [len(next(self._rows(line)).cells) for line in lines.tolist()]
        else:
            mark = (self.separator or _NO_SEPARATOR).encode()
            ends = self._line_ends
            spans = zip((ends[lines - 1] + 1).tolist(), ends[lines].tolist(), strict=True)
            counts = [self._data.count(mark, *span) + 1 for span in spans]
        return lines[np.array(counts) < n_cells]


def too_many_cells(line: int, n_cells: int, n_names: int, separator: str | None) -> TableError:
    return TableError(
        f"Line {line} has {n_cells} cells, but the header has {n_names}. A value that holds the "
        f"separator {quote(separator or '')} needs quotation marks. Otherwise pass --skip-lines "
        f"{line}, or set --separator, --decimal or --header."
    )
