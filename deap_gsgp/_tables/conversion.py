"""Giving each column its type. A cell that does not fit stops the run; none is guessed at."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._core.columns import TRUTHS
from . import dates, doubts, numbers
from .cells import MISSING_LABELS, Cells
from .messages import Names, TableError, fold, listing, name_lines, quote
from .options import Reading

_MARK_NAMES = {".": "point", ",": "comma"}
_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_WHOLE = re.compile(r"(-?[0-9]+)[.,]00?")
# Past this many labels a column is an identifier, and nobody needs to hear of its spelling.
_MAX_COMPARED_LABELS = 5000
# Each of a column's labels as a number, or None where it is not one.
_Written = list[numbers.Written | None]


class Converter:
    """Converts the columns of one table, and records in its spelling what it decided."""

    def __init__(self, lines: np.ndarray, reading: Reading) -> None:
        self._lines, self._options, self._precedent = lines, reading.options, reading.precedent
        self._earlier, self._spelling = reading.earlier, reading.spelling
        self._markers, self._notify = reading.markers, reading.notify

    def convert(self, columns: Mapping[str, Cells], known: Mapping[str, str]) -> dict[str, Any]:
        """Each column as its `known` kind, or else as what most of its cells are."""
        by_kind: dict[str, dict[str, Cells]] = defaultdict(dict)
        for name, cells in columns.items():
            kind = known.get(name) or cells.kind(self._markers)
            by_kind[kind][name] = cells if kind == "category" else cells.without(self._markers)
        numeric = self._to_numbers(by_kind["number"])
        values: dict[str, Any] = numeric | self._to_dates(by_kind["date"])
        for name, cells in by_kind["category"].items():
            values[name] = self._to_labels(name, cells)
            if name not in known:
                texts = [text for text in cells.sample() if text not in self._markers]
                doubts.warn_of_numbers_among_labels(name, texts, self._notify)
        if self._precedent is None:
            doubts.warn_of_markers(numeric, self._notify)
            doubts.warn_of_serial_dates(numeric, self._notify)
        return {name: values[name] for name in columns}

    def _refuse_any(self, name: str, cells: Cells, is_bad: Any, why: str, fix: str = "") -> None:
        if not len(rows := np.flatnonzero(is_bad)):
            return
        line = self._lines[rows[0]]
        others = f" The same goes for {name_lines(self._lines[rows[1:]])}." if len(rows) > 1 else ""
        category = "" if self._precedent else f", --category {quote(name)} if it holds labels"
        raise TableError(
            f"Line {line}, column {quote(name)}: {quote(cells.text(rows[0]))} {why}.{others} "
            f"Correct it{fix}, or pass --skip-lines {line} to drop the row, --na to mark such "
            f"values as missing{category}."
        )

    def _to_numbers(self, columns: Mapping[str, Cells]) -> dict[str, np.ndarray]:
        """The numeric columns, which share one decimal mark."""
        written = {name: self._written(name, cells) for name, cells in columns.items()}
        found = [number for column in written.values() for number in column if number]
        mark = self._spelling.decimal or numbers.proven_mark(found) or self._open_mark(written)
        self._spelling.decimal = mark
        marked = filter(None, map(numbers.take_apart, self._spelling.na))
        missing = [na.value(mark if mark and mark in na.marks else na.marks[0]) for na in marked]
        result = {}
        for name, cells in columns.items():
            values = self._values(name, cells, written[name], mark or ".")
            result[name] = np.where(np.isin(values, missing), np.nan, values) if missing else values
        return result

    def _written(self, name: str, cells: Cells) -> _Written:
        words = {"true", "false", *self._precedent.levels.get(name, ())} if self._precedent else ()
        texts = (str(TRUTHS[x.lower()]) if x.lower() in words else x for x in cells.labels.tolist())
        return list(map(numbers.take_apart, texts))

    def _open_mark(self, written: Mapping[str, _Written]) -> str | None:
        """The mark of a table in which no number proves it."""
        found = ((name, number) for name in written for number in filter(None, written[name]))
        name, digits = next(((name, x.digits) for name, x in found if x.is_ambiguous), ("", ""))
        if not digits:
            return None
        seen, separator = "," if "," in digits else ".", self._spelling.separator
        example = f"{quote(digits)} in column {quote(name)}"
        is_same_kind = separator in (self._earlier.separator, "")
        if seen == "." and separator == ",":
            return "."
        if self._earlier.decimal == seen or (self._earlier.decimal and is_same_kind):
            mark = self._earlier.decimal
            if mark == "," or seen == ",":
                self._notify(f"Read {example} with a decimal {_MARK_NAMES[mark]}, as in the fit.")
            return mark
        if seen == "." and separator != ";":
            self._notify(f"Read {example} as a fraction; for thousands pass --decimal comma.")
            return "."
        raise TableError(
            f"{example} could be a fraction or thousands, and no other number settles it. Pass "
            f"--decimal {_MARK_NAMES[seen]} for a fraction, or "
            f"--decimal {_MARK_NAMES['.' if seen == ',' else ',']} for thousands."
        )

    def _values(self, name: str, cells: Cells, written: _Written, mark: str) -> np.ndarray:
        values = cells.parsed
        if cells.codes is not None:
            is_text = cells.spread([number is None for number in written], False)
            takes_truths = self._precedent and self._precedent.levels.get(name)
            why = "is not true, false or a number" if takes_truths else "is not a number"
            self._refuse_any(name, cells, is_text, why)
            found = [number for number in written if number]
            is_foreign = cells.spread([mark not in number.marks for number in found], False)
            why = f"does not fit the table's decimal {_MARK_NAMES[mark]}"
            self._refuse_any(name, cells, is_foreign, why, ", set --decimal")
            self._check_unit(name, cells, [number.unit for number in found])
            read = cells.spread([number.value(mark) for number in found], np.nan)
            values = np.where(cells.codes >= 0, read, values)
        self._refuse_any(name, cells, np.isinf(values), "is not a finite number")
        return values

    def _check_unit(self, name: str, cells: Cells, units: list[str]) -> None:
        """A unit is dropped only if every value has the same one."""
        if not any(units):
            return
        per_row, is_filled = cells.spread(units, ""), cells.filled()
        unit = str(Counter(per_row[is_filled].tolist()).most_common(1)[0][0])
        unit = self._earlier.units.get(name, unit)
        why = f"is not in {quote(unit)}, the column's unit" if unit else "is not a number"
        self._refuse_any(name, cells, is_filled & (per_row != unit), why)
        self._spelling.units[name] = unit
        how = "as fractions, so 45% is 0.45" if unit == "%" else f"without their {quote(unit)}"
        self._notify(f"Read the numbers in column {quote(name)} {how}.")

    def _to_dates(self, columns: Mapping[str, Cells]) -> dict[str, np.ndarray]:
        """The date columns. One that leaves the order of day and month open follows the others."""
        instants = {name: dates.iso_instants(cells.labels) for name, cells in columns.items()}
        written = {
            name: list(map(dates.take_apart, cells.labels.tolist()))
            for name, cells in columns.items()
            if instants[name] is None
        }
        orders = {name: dates.possible_orders(filter(None, w)) for name, w in written.items()}
        proven = {fitting[0] for fitting in orders.values() if len(fitting) == 1}
        result = {}
        for name, cells in columns.items():
            why = "is not a date"
            if name in written:
                order = self._order(name, cells, orders[name], proven)
                instants[name] = dates.instants(written[name], order or "dmy")
                why += f" with the {_ORDER_NAMES[order]} (--dates)" if order else ""
            result[name] = cells.spread(instants[name], np.datetime64("NaT", "us"))
            self._refuse_any(name, cells, cells.filled() & np.isnat(result[name]), why)
        return result

    def _order(self, name: str, cells: Cells, fitting: list[str], proven: set[str]) -> str | None:
        earlier = self._earlier.date_orders.get(name)
        if self._options.dates or not fitting:
            order = self._options.dates or earlier
        elif earlier == "ymd" and all(re.match(r"\d\d\D\d\d?\D\d\d\b", x) for x in cells.labels):
            order = earlier
        elif len(fitting) == 1:
            order = fitting[0]
            if re.fullmatch(r"\d\d-\d\d-\d\d", cells.labels[0][:9].strip()):
                self._notify(
                    f"Read {quote(cells.labels[0])} in column {quote(name)} with the "
                    f"{_ORDER_NAMES[order]}; if the year comes first, pass --dates ymd."
                )
        elif len(proven) == 1 or earlier:
            order = next(iter(proven)) if len(proven) == 1 else str(earlier)
            like = "like the table's other dates" if len(proven) == 1 else "as in the fit"
            self._notify(f"Read column {quote(name)} with the {_ORDER_NAMES[order]}, {like}.")
        else:
            raise TableError(
                f"Dates such as {quote(cells.labels[0])} in column {quote(name)} could have the "
                "day or the month first. Pass --dates dmy, --dates mdy or --dates ymd."
            )
        if order:
            self._spelling.date_orders[name] = order
        return order

    def _to_labels(self, name: str, cells: Cells) -> pd.api.extensions.ExtensionArray:
        """A text column."""
        known = list(self._precedent.levels.get(name, ())) if self._precedent else []
        cells = cells.as_labels()
        cells = cells.without(self._missing_labels(name, cells.labels, known))
        if len(cells.labels) > _MAX_COMPARED_LABELS and not known:
            return cells.texts()
        texts = [text if text in known else canonical(text) for text in cells.labels.tolist()]
        if known:
            texts = self._as_fitted(name, texts, known)
        elif len(texts) <= max(10, len(cells.parsed) / 2):  # More would make it an identifier.
            self._warn_of_twins(name, texts)
        respelled = replace(cells, labels=pd.Index(texts, dtype=str))
        return respelled.without([*map(canonical, self._spelling.na)]).texts()

    def _missing_labels(self, name: str, labels: pd.Index, known: Sequence[str]) -> set[str]:
        found = set(labels[labels.isin(list(MISSING_LABELS))]).difference(known, self._spelling.na)
        # Among EU, AS and SA, it is North America or Namibia.
        if "NA" in found and labels.str.fullmatch("[A-Z]{2}").sum() > 2:
            found.remove("NA")
        if found:
            self._notify(f"Read {listing(sorted(found))} in column {quote(name)} as missing.")
        return found.union(self._spelling.na)

    def _as_fitted(self, name: str, texts: list[str], known: Sequence[str]) -> list[str]:
        """Labels in the model's spelling, where they differ from it only in case or spacing."""
        levels = Names(known)
        by_canonical = {canonical(level): level for level in known}
        matched = [levels.get(text) or by_canonical.get(text, text) for text in texts]
        changes = [
            f"{quote(text)} as {quote(level)}"
            for text, level in zip(texts, matched, strict=True)
            if text != canonical(level) and text != level
        ]
        if changes:
            self._notify(f"In column {quote(name)}, read {', '.join(changes[:5])}.")
        return matched

    def _warn_of_twins(self, name: str, texts: list[str]) -> None:
        alike = defaultdict(list)
        for text in dict.fromkeys(texts):
            alike[fold(text).rstrip(".")].append(text)
        twins = [listing(group) for group in alike.values() if len(group) > 1]
        if twins:
            self._notify(
                f"Column {quote(name)} has labels that differ only in case, spacing or a full "
                f"stop, and they count as different: {'; '.join(twins[:3])}."
            )


def canonical(label: str) -> str:
    """One spelling for what spreadsheets respell by themselves: TRUE and true, 2.0 and 2."""
    if label.lower() in ("true", "false"):
        return label.lower()
    return match[1] if (match := _WHOLE.fullmatch(label)) else label
