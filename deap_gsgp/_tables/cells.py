"""One column's cells before they are given a type, whatever format they came from."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from . import dates, numbers
from .messages import tidy

_SHEET_ERRORS = "#N/A #DIV/0! #VALUE! #REF! #NAME? #NUM! #NULL! #SPILL! #CALC! #NV #WERT!"
MISSING_LABELS = frozenset(f"? NA N/A n/a NaN nan NULL null <NA> \\N {_SHEET_ERRORS}".split())
# Among labels these can mean something: a blood group's sign, or "None" for no garage.
_AMBIGUOUS = "- -- --- – — . .. na Na n.a. N.A. N/a NAN -nan Null None none NONE nil NaT missing"
MISSING_NUMBERS = MISSING_LABELS.union(_AMBIGUOUS.split())
_SAMPLE_SIZE = 300
_MANY_ROWS = 10_000
# Fewer odd cells than this share, or than this many different ones, are typing errors.
_CODE_SHARE, _FEW = 0.1, 5
_CODE = re.compile(r"(?![<>≤≥~≈])(?=.*[0-9]).*(?:[A-Z]|[0-9][-/][0-9])")
_LETTERED = re.compile(r"[0-9]{3,}[A-Z]")
_NO_LABELS = pd.Index([], dtype=str)


@dataclass
class Cells:
    """Each cell is blank, a number that the source has parsed, or a label: a piece of text.

    Labels that repeat are stored once, so that the work done on text is per distinct text.
    """

    parsed: np.ndarray  # NaN where the cell is not such a number
    codes: np.ndarray | None  # the place in `labels`, or -1; None where there are no labels
    labels: pd.Index

    @classmethod
    def of(cls, column: pd.Series, known: Sequence[str] = ()) -> "Cells":
        """Its labels are trimmed, except for those that a model knows as they stand."""
        if column.dtype.kind in "iuf":
            return cls(column.to_numpy(dtype=float, na_value=np.nan), None, _NO_LABELS)
        parsed = np.full(len(column), np.nan)
        if not pd.api.types.is_string_dtype(column):
            values = column.to_numpy(dtype=object, copy=True)
            is_number = np.array([type(value) in (float, int) for value in values], dtype=bool)
            parsed[is_number] = values[is_number]
            values[is_number] = None
            values[~is_number] = np.array(list(map(as_text, values[~is_number])), dtype=object)
            column = pd.Series(values, dtype=object)
        if len(column) > _MANY_ROWS and column.iloc[:_MANY_ROWS].is_unique and not column.hasnans:
            codes, distinct = np.arange(len(column)), column
        else:
            codes, distinct = pd.factorize(column)
        labels = pd.Index(distinct, dtype=str).str.strip()
        if labels.str.contains("[^ -~]").any():
            labels = pd.Index([tidy(label) for label in labels.tolist()], dtype=str)
        if known:
            labels = labels.where(~pd.Index(distinct).isin(known), pd.Index(distinct, dtype=str))
        cells = cls(parsed, codes if len(labels) else None, labels)
        return cells.without([""]) if (labels == "").any() else cells

    def take(self, rows: np.ndarray | slice) -> "Cells":
        """These rows alone, without the labels that only other rows had."""
        if self.codes is None:
            return Cells(self.parsed[rows], None, _NO_LABELS)
        codes = self.codes[rows]
        used = np.bincount(codes + 1, minlength=len(self.labels) + 1)[1:] > 0
        if used.all():
            return Cells(self.parsed[rows], codes, self.labels)
        renumbered = np.append(np.cumsum(used) - 1, -1)[codes] if used.any() else None
        return Cells(self.parsed[rows], renumbered, self.labels[used])

    def without(self, markers: Collection[str]) -> "Cells":
        """The same cells, blank where they held one of `markers`."""
        if self.codes is None or not (is_marker := self.labels.isin(list(markers))).any():
            return self
        codes = np.where(self.broadcast(is_marker, False), -1, self.codes)
        return Cells(self.parsed, codes, self.labels).take(slice(None))

    def filled(self) -> np.ndarray:
        is_parsed = self.parsed == self.parsed
        return is_parsed if self.codes is None else is_parsed | (self.codes >= 0)

    def broadcast(self, per_label: Any, elsewhere: Any) -> np.ndarray:
        """One value for each row, from one for each label."""
        values = np.append(per_label, elsewhere)
        return values[-1:].repeat(len(self.parsed)) if self.codes is None else values[self.codes]

    def text(self, row: int) -> str:
        if self.codes is not None and self.codes[row] >= 0:
            return str(self.labels[self.codes[row]])
        return as_text(float(self.parsed[row]))

    def as_labels(self) -> "Cells":
        """The same cells, with the parsed numbers written out too."""
        codes = np.full(len(self.parsed), -1) if self.codes is None else self.codes
        is_parsed = self.parsed == self.parsed
        if not is_parsed.any():
            return Cells(self.parsed, codes, self.labels)
        distinct, places = np.unique(self.parsed[is_parsed], return_inverse=True)
        codes = codes.copy()
        codes[is_parsed] = places + len(self.labels)
        labels = self.labels.append(pd.Index([as_text(x) for x in distinct.tolist()], dtype=str))
        return Cells(np.full(len(codes), np.nan), codes, labels)

    def texts(self) -> pd.api.extensions.ExtensionArray:
        """Each cell's text, or a missing value."""
        cells = self.as_labels()
        return cells.labels.array.take(cells.codes, allow_fill=True)

    def sample(self, markers: Collection[str] = ()) -> list[str]:
        """The texts of some filled cells from all along the column, other than the `markers`."""
        rows = np.flatnonzero(self.filled())
        if len(rows) > _SAMPLE_SIZE:
            rows = np.sort(np.random.default_rng(0).choice(rows, _SAMPLE_SIZE, replace=False))
        codes = np.full(len(rows), -1) if self.codes is None else self.codes[rows]
        labels = iter(self.labels[codes[codes >= 0]].tolist())  # one at a time is slow
        pairs = zip(codes.tolist(), self.parsed[rows].tolist(), strict=True)
        texts = (next(labels) if code >= 0 else as_text(number) for code, number in pairs)
        return [text for text in texts if text not in markers]

    def kind(self, markers: Collection[str]) -> str:
        """What most of the cells are: "number", "date" or "category"."""
        if self.codes is None:
            return "number"
        texts = self.sample(markers)
        return commonest_kind(texts if len(texts) > 50 else self.without(markers).sample())


def as_text(value: object) -> str:
    """A cell of a workbook or a Parquet file as a CSV export would hold it."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float):
        return "" if value != value else repr(value).removesuffix(".0")
    return str(pd.Timedelta(value) if isinstance(value, timedelta) else value)


def is_value(text: str) -> bool:
    """Whether the text is a number or a date."""
    is_plain = numbers.PLAIN["."].fullmatch(text)
    return bool(is_plain or dates.take_apart(text) or numbers.take_apart(text))


def is_word(text: str, markers: Collection[str]) -> bool:
    return bool(text) and text not in markers and not is_value(text)


def commonest_kind(texts: Sequence[str]) -> str:
    """The kind of more than half of the texts, or else "category". No texts count as numbers."""
    if all(map(numbers.PLAIN["."].fullmatch, texts)):
        return "category" if has_long_digits(texts) else "number"
    if 2 * sum(dates.take_apart(text) is not None for text in texts) > len(texts):
        return "date"
    written = [(text, number.unit) for text in texts if (number := numbers.take_apart(text))]
    units = [unit for _, unit in written]
    # Labels such as 1st, 2nd and 3rd, or 4A and 4B, are not amounts of one thing.
    unit = max(sorted(set(units)), key=units.count, default="")
    amounts = [text for text, own in written if own == unit]
    is_varied = 2 * len(units) > len(texts) and len(set(texts)) > 30
    if codes_among(texts) or (unit.isalpha() and _are_names(amounts, len(texts))):
        return "category"
    return "number" if 2 * len(amounts) > len(texts) or is_varied else "category"


def has_long_digits(texts: Sequence[str]) -> bool:
    """Whether they are whole numbers, some with more digits than a float keeps: identifiers."""
    digits = [text.lstrip("-") for text in texts]
    is_whole = all(map(str.isdigit, digits))
    return is_whole and any(len(x.strip("0")) > 15 and float(x) >= 2**53 for x in digits)


def codes_among(texts: Sequence[str]) -> list[str]:
    """Texts such as `A/5 21171`, if so many stand among bare digits that those are codes too."""
    others = [text for text in texts if not text.isdigit()]
    codes = [x for x in others if _LETTERED.fullmatch(x) or (_CODE.match(x) and not is_value(x))]
    # A code such as 12E3 or 1234AB happens to read as a number.
    has_amounts = sum(map(is_value, set(others).difference(codes))) > len(set(codes)) / 2
    is_common = len(codes) >= _CODE_SHARE * len(texts) and len(set(codes)) >= _FEW
    has_digits = len(texts) - len(others) > len(codes) / 2
    return codes if is_common and has_digits and not has_amounts else []


def _are_names(amounts: Sequence[str], n_texts: int) -> bool:
    """Whether `1Fam` or `2Story` is a label: it has few values, and often other words beside it."""
    n_values, n_others = len(set(amounts)), n_texts - len(amounts)
    if n_values == 1:
        return n_texts >= _FEW
    return n_values < _FEW <= n_others and n_others >= _CODE_SHARE * n_texts
