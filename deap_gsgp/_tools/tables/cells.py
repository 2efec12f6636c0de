"""One column's cells before they are given a type, whatever format they came from."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from . import dates, numbers
from .names import tidy

_SHEET_ERRORS = "#N/A #DIV/0! #VALUE! #REF! #NAME? #NUM! #NULL! #SPILL! #CALC! #NV #WERT!"
MISSING_LABELS = frozenset(f"? NA N/A n/a NaN nan NULL null <NA> \\N {_SHEET_ERRORS}".split())
# Among labels these can mean something: a blood group's sign, or "None" for no garage.
_GAPS = "- -- --- – — . .. na Na n.a. N.A. N/a NAN -nan Null None none NONE nil NaT missing"
MISSING_NUMBERS = MISSING_LABELS.union(_GAPS.split())
_SAMPLE_SIZE = 300


@dataclass
class Cells:
    """Each cell is blank, a number that the source has parsed, or a label: a piece of text.

    Equal labels are stored once, so that the work done in Python is per distinct text.
    """

    parsed: np.ndarray  # NaN where the cell is not such a number
    codes: np.ndarray | None  # the place in `labels`, or -1; None where there are no labels
    labels: list[str]

    @classmethod
    def of(cls, column: pd.Series) -> "Cells":
        if column.dtype.kind in "iuf":
            return cls(column.to_numpy(dtype=float, na_value=np.nan), None, [])
        parsed = np.full(len(column), np.nan)
        if column.dtype == object and pd.api.types.infer_dtype(column) != "string":
            values = column.to_numpy(copy=True)
            is_number = np.array([type(value) in (float, int) for value in values], dtype=bool)
            parsed[is_number] = values[is_number]
            values[is_number] = None
            column = pd.Series(values, dtype=object)
        codes, distinct = pd.factorize(column)
        labels = [tidy(as_text(value)) for value in distinct.tolist()]
        if "" in labels:
            codes[np.array([not label for label in labels])[codes]] = -1
        return cls(parsed, codes, labels).take(slice(None))

    def take(self, rows: np.ndarray | slice) -> "Cells":
        """These rows alone, without the labels that only other rows had."""
        if self.codes is None:
            return Cells(self.parsed[rows], None, [])
        codes = self.codes[rows]
        used = np.bincount(codes + 1, minlength=len(self.labels) + 1)[1:] > 0
        if used.all() and self.labels:
            return Cells(self.parsed[rows], codes, self.labels)
        labels = [self.labels[code] for code in np.flatnonzero(used)]
        renumbered = np.append(np.cumsum(used) - 1, -1)[codes] if labels else None
        return Cells(self.parsed[rows], renumbered, labels)

    def without(self, markers: Collection[str]) -> "Cells":
        """The same cells, blank where they held one of `markers`."""
        if self.codes is None or not any(map(markers.__contains__, self.labels)):
            return self
        codes = np.where(self.where(markers.__contains__), -1, self.codes)
        return Cells(self.parsed, codes, self.labels).take(slice(None))

    def filled(self) -> np.ndarray:
        is_parsed = self.parsed == self.parsed
        return is_parsed if self.codes is None else is_parsed | (self.codes >= 0)

    def spread(self, per_label: Any, elsewhere: Any) -> np.ndarray:
        """One value for each row, from one for each label."""
        values = np.append(per_label, elsewhere)
        return (
            np.repeat(values[-1:], len(self.parsed)) if self.codes is None else values[self.codes]
        )

    def where(self, test: Callable[[str], object]) -> np.ndarray:
        """The rows whose label passes `test`."""
        return self.spread(np.fromiter(map(bool, map(test, self.labels)), dtype=bool), False)

    def text(self, row: int) -> str:
        if self.codes is not None and self.codes[row] >= 0:
            return self.labels[self.codes[row]]
        return as_text(float(self.parsed[row]))

    def texts(self) -> list[str]:
        return [self.text(row) for row in range(len(self.parsed))]

    def sample(self) -> list[str]:
        """The texts of some filled cells, from all along the column."""
        rows = np.flatnonzero(self.filled())
        if len(rows) > _SAMPLE_SIZE:
            rows = np.sort(np.random.default_rng(0).choice(rows, _SAMPLE_SIZE, replace=False))
        return [self.text(row) for row in rows]

    def kind(self, markers: Collection[str]) -> str:
        """What most of the cells are: "number", "date" or "category"."""
        if self.codes is None:
            return "number"
        return commonest_kind(self.without(markers).sample())


def as_text(value: object) -> str:
    """A cell of a workbook or a Parquet file as a CSV export would hold it."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return "" if value != value else repr(value).removesuffix(".0")
    return str(value)


def kind_of(text: str) -> str:
    if dates.take_apart(text):
        return "date"
    return "number" if numbers.take_apart(text) else "category"


def commonest_kind(texts: Iterable[str]) -> str:
    """The kind of more than half of the texts, or else "category". No texts count as numbers."""
    texts = list(texts)
    if 2 * sum(dates.take_apart(text) is not None for text in texts) > len(texts):
        return "date"
    units = [number.unit for number in map(numbers.take_apart, texts) if number]
    # Labels such as 1st, 2nd and 3rd, or 4A and 4B, are not amounts of one thing.
    commonest = max(map(units.count, set(units)), default=0)
    is_amounts = 2 * commonest > len(texts) or (
        2 * len(units) > len(texts) and len(set(texts)) > 30
    )
    return "number" if is_amounts or not texts else "category"
