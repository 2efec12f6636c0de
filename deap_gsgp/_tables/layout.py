"""A table's head and body, as every format hands them over, and finding the header in the head."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from statistics import median
from typing import NamedTuple

import numpy as np

from .cells import Cells, commonest_kind, is_value, is_word
from .messages import Notify, TableError, fold, listing, name_lines, quote
from .options import Precedent, Reading

# The places of the columns that must keep their text, and the labels not to be trimmed there.
Verbatim = Mapping[int, Sequence[str]]


class Row(NamedTuple):
    """One of the first rows, as trimmed text. A quoted cell can make it span several lines."""

    line: int
    last_line: int
    cells: list[str]


@dataclass(frozen=True)
class TableLayout:
    """Where the table is. `names` is empty text for a column that the header does not name."""

    header: Row | None
    names: list[str]
    first_rows: list[Row]

    @property
    def start(self) -> int:
        """The first line below the header."""
        return self.header.last_line + 1 if self.header else 1


@dataclass
class Body:
    """The rows below the header, with each one's line number."""

    columns: list[Cells]
    lines: np.ndarray
    # Rows with nothing in them. A row of missing-value markers is not one.
    is_blank: np.ndarray
    # The lines that end before the header does.
    short_lines: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=int))
    # By place, the zones that the file gives to columns whose times are then in UTC.
    zones: dict[int, tzinfo] = field(default_factory=dict)


def head_length(width: int) -> int:
    """How many rows to look at: fewer of a wide table, whose every cell costs time."""
    return max(6, min(100, 30_000 // max(width, 1)))


def find_layout(rows: list[Row], reading: Reading) -> TableLayout:
    """Find the header among the first rows that are not empty."""
    header_line, precedent = reading.options.header, reading.precedent
    if not rows:
        raise TableError("The table is empty.")
    if header_line is not None:
        header = next((row for row in rows if row.line == header_line), None)
        if header_line and not header:
            raise TableError(f"--header {header_line} points to an empty line, or past the end.")
    elif precedent and (found := _row_with_names(rows, precedent)):
        header = found
    elif reading.earlier.unnamed_width:
        header = None
    else:
        header = _likeliest_header(rows, reading.markers)
    if header is None:
        width = max(len(row.cells) for row in rows)
        return TableLayout(None, _numbered_names(width, precedent), rows)
    if above := [row.line for row in rows if row.line < header.line]:
        reading.notify(f"Skipped {name_lines(above)}, above the header on line {header.line}.")
    below = [row for row in rows if row.line > header.line]
    return TableLayout(header, _distinct_names(header.cells, reading.notify), below)


def _row_with_names(rows: Sequence[Row], precedent: Precedent) -> Row | None:
    wanted = set(map(fold, precedent.kinds))
    matches = [len(wanted.intersection(map(fold, row.cells))) for row in rows]
    return rows[matches.index(max(matches))] if 2 * max(matches) > len(wanted) else None


def _likeliest_header(rows: Sequence[Row], markers: Collection[str]) -> Row:
    """The fullest, least numeric row above the first that looks like the later ones."""
    # However long a preamble of comments is, it says nothing of the data.
    first = next((place for place, row in enumerate(rows) if row.cells[0][:1] != "#"), 0)
    later = rows[(first + len(rows)) // 2 :]
    width = Counter(len(row.cells) for row in later).most_common(1)[0][0]
    typed = [j for j in range(width) if _is_typed([_cell(row, j) for row in later], markers)]
    candidates = rows[: _first_data_row(rows, later, typed, markers) if typed else first + 10]
    if not candidates:
        raise TableError(
            f"Line {rows[0].line} looks like data, not like column names: "
            f"{listing(rows[0].cells, most=4)}. Pass --header {rows[0].line} if it holds the "
            "names, --header N if line N does, or --header 0 if the table has none."
        )

    def merit(row: Row) -> tuple[bool, int, int, bool]:
        names = [_cell(row, j) for j in (typed or range(width))]
        words = {name for name in names if name and name not in markers}
        is_comment = row.cells[0].startswith("#")
        return len(row.cells) <= width + 1, len(words), sum(map(bool, row.cells)), not is_comment

    best = max(map(merit, candidates))
    tied = [row for row in candidates if merit(row) == best]
    # Of equals, a title stands before an empty line, and a row of units stands after the names.
    filled_lines = {row.line for row in rows}
    return next((row for row in tied if row.last_line + 1 in filled_lines), tied[0])


def _cell(row: Row, column: int) -> str:
    return row.cells[column] if column < len(row.cells) else ""


def _is_typed(cells: Sequence[str], markers: Collection[str]) -> bool:
    texts = [cell for cell in cells if cell and cell not in markers]
    return bool(texts) and commonest_kind(texts) != "category"


def _first_data_row(
    rows: Sequence[Row], later: Sequence[Row], typed: Sequence[int], markers: Collection[str]
) -> int:
    def n_values(row: Row) -> int:
        return sum(is_value(_cell(row, j)) for j in typed)

    usual_values = median(map(n_values, later))
    usual_fill = median(sum(map(bool, row.cells)) for row in later)
    for place, row in enumerate(rows):
        is_full = 2 * sum(map(bool, row.cells)) > usual_fill
        # Names such as "id, 2019, 2020" are mostly numbers, so one word keeps a row in the running.
        words = (is_word(_cell(row, j), markers) for j in typed)
        if is_full and 2 * n_values(row) > usual_values and not any(words):
            return place
    return len(rows)


def _distinct_names(cells: Sequence[str], notify: Notify) -> list[str]:
    names = [" ".join(cell.split()) for cell in cells]
    taken, seen = set(names), Counter[str]()
    for place, name in enumerate(names):
        seen[name] += 1
        if name and seen[name] > 1:
            while f"{name} ({seen[name]})" in taken:
                seen[name] += 1
            names[place] = f"{name} ({seen[name]})"
            taken.add(names[place])
            notify(f"Column {place + 1} repeats a name, so it is called {quote(names[place])}.")
    return names


def _numbered_names(width: int, precedent: Precedent | None) -> list[str]:
    fitted_width = precedent.spelling.unnamed_width if precedent else None
    if precedent is None or fitted_width in (None, width):
        return [f"x{place + 1}" for place in range(width)]
    if fitted_width == width + 1:
        return [name for place in range(width + 1) if (name := f"x{place + 1}") != precedent.target]
    raise TableError(
        f"The table has {width} unnamed columns, and the model was fitted on {fitted_width}. "
        "Give it the same columns, with or without the target."
    )
