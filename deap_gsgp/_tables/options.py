"""What the reader is told: the user's options, and how an earlier table was spelled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .cells import MISSING_NUMBERS
from .dates import DATE_ORDERS
from .messages import Notify, TableError, quote

MAX_COLUMNS = 100_000
MAX_UNPACKED_BYTES = 2 * 10**9

SEPARATOR_NAMES = {
    "comma": ",",
    "semicolon": ";",
    "tab": "\t",
    "\\t": "\t",
    "pipe": "|",
    "space": " ",
    "none": "",
}
MARK_NAMES = {"point": ".", "comma": ","}


@dataclass
class Options:
    """The user's choices, as `read_table` documents them. None leaves a choice to the reader."""

    encoding: str | None = None
    sheet: str | None = None
    separator: str | None = None
    header: int | None = None
    decimal: str | None = None
    dates: str | None = None
    na: Sequence[str] = ()
    category: Sequence[str] = ()
    ignore: Sequence[str] = ()
    skip_lines: Sequence[int] = ()

    def __post_init__(self) -> None:
        if self.separator is not None:
            self.separator = SEPARATOR_NAMES.get(self.separator, self.separator)
            if len(self.separator.encode()) > 1 or self.separator in ('"', "\n", "\r"):
                raise TableError(
                    "--separator takes comma, semicolon, tab, pipe, space, none or one ASCII "
                    f"character, not {quote(self.separator)}."
                )
        self.decimal = self.decimal and MARK_NAMES.get(self.decimal, self.decimal)
        if self.decimal not in (None, ".", ","):
            raise TableError(f"--decimal takes point or comma, not {self.decimal!r}.")
        if self.dates not in (None, *DATE_ORDERS):
            raise TableError(f"--dates takes dmy, mdy or ymd, not {self.dates!r}.")
        if self.header is not None and self.header < 0:
            raise TableError("--header takes a line number, or 0 for a table without names.")


@dataclass
class Spelling:
    """How a table turned out to be written. It is plain data, so a model file can keep it."""

    encoding: str | None = None
    sheet: str | None = None
    separator: str | None = None
    decimal: str | None = None
    na: list[str] = field(default_factory=list)
    date_orders: dict[str, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    # The number of columns, where no header named them.
    unnamed_width: int | None = None
    durations: list[str] = field(default_factory=list)
    digit_dates: list[str] = field(default_factory=list)
    # The columns whose times had several offsets, so that their zone is unknown.
    mixed_offsets: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Precedent:
    """The table that a model was fitted on, which a table for prediction must agree with.

    `kinds` gives each wanted column as "number", "date" or "category". A number has `levels`
    if it may be written as a boolean. The spelling settles only what the new table leaves open.
    The columns in `copied` are wanted too, as they are written.
    """

    kinds: Mapping[str, str]
    levels: Mapping[str, Sequence[str]]
    spelling: Spelling
    target: str | None = None
    copied: Sequence[str] = ()


class Reading:
    """What every step of reading one file is told. Each records in `spelling` what it decided."""

    def __init__(self, options: Options, notify: Notify, precedent: Precedent | None) -> None:
        self.options, self.notify, self.precedent = options, notify, precedent
        self.earlier = precedent.spelling if precedent else Spelling()
        na = [*self.earlier.na, *options.na]
        self.spelling = Spelling(options.encoding, decimal=options.decimal, na=na)
        self.markers = MISSING_NUMBERS | set(na)


def check_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise TableError(f"The table has {n_columns:,} columns; the limit is {MAX_COLUMNS:,}.")
