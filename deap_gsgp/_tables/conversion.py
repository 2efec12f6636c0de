"""Giving each column its type. A cell that does not fit stops the run; none is guessed at."""

import datetime as dt
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._core.columns import TRUTHS
from . import column_warnings, dates, marks, numbers
from .cells import MISSING_LABELS, Cells
from .marks import MARK_WORDS
from .messages import TableError, listing, name_lines, quote, tidy
from .options import Reading

_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_WHOLE = re.compile(r"(-?[0-9]+)[.,]00?")
# Past this many labels a column is an identifier, and nobody needs to hear of its spelling.
_MAX_COMPARED_LABELS = 5000
# POSIX puts two-digit years before this one in the next century.
_OLD_YEAR = 1969
# Each of a column's labels as a number, or None where it is not one.
_Written = list[numbers.WrittenNumber | None]


class Converter:
    """Converts the columns of one table, and records in its spelling what it decided."""

    def __init__(self, lines: np.ndarray, zones: Mapping[str, dt.tzinfo], reading: Reading) -> None:
        self._zones, self._reading = zones, reading
        self._lines, self._options, self._precedent = lines, reading.options, reading.precedent
        self._earlier, self._spelling = reading.earlier, reading.spelling
        self._markers, self._notify = reading.markers, reading.notify
        self._levels = reading.precedent.levels if reading.precedent else {}

    def convert(self, columns: Mapping[str, Cells], known: Mapping[str, str]) -> dict[str, Any]:
        """Each column as its `known` kind, or else as what most of its cells are."""
        by_kind: dict[str, dict[str, Cells]] = defaultdict(dict)
        for name, cells in columns.items():
            kind = known.get(name) or self._kind(name, cells)
            cells = cells.as_labels() if kind == "date" else cells
            by_kind[kind][name] = cells if kind == "category" else cells.without(self._markers)
        numeric = self._to_numbers(by_kind["number"])
        values: dict[str, Any] = numeric | self._to_dates(by_kind["date"])
        labelled = by_kind["category"]
        values |= {name: self._to_labels(name, cells) for name, cells in labelled.items()}
        samples = {x: labelled[x].sample(self._markers) for x in labelled if x not in known}
        column_warnings.warn_of_labels(samples, self._notify)
        if self._precedent is None:
            column_warnings.warn_of_numbers(numeric, self._notify)
        return {name: values[name] for name in columns}

    def _kind(self, name: str, cells: Cells) -> str:
        kind = cells.kind(self._markers)
        if kind != "number" or (cells.codes is None and np.fmax.reduce(cells.parsed) < 190001):
            return kind
        # A sample spares most columns from being written out.
        for part in (cells.sample, lambda: cells.as_labels().labels):
            if not dates.are_digit_dates(name, set(part()) - self._markers):
                return kind
        self._spelling.digit_dates.append(name)
        self._notify(f"Read the digits in column {quote(name)} as dates.")
        return "date"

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
        mark = self._spelling.decimal = self._mark(columns, written)
        marked = filter(None, map(numbers.take_apart, self._spelling.na))
        missing = [na.value(mark if mark and mark in na.marks else na.marks[0]) for na in marked]
        result = {}
        for name, cells in columns.items():
            values = self._values(name, cells, written[name], mark or ".")
            result[name] = np.where(np.isin(values, missing), np.nan, values) if missing else values
        return result

    def _written(self, name: str, cells: Cells) -> _Written:
        words = {"true", "false", *self._levels.get(name, ())} if self._precedent else ()
        texts = (str(TRUTHS[x.lower()]) if x.lower() in words else x for x in cells.labels.tolist())
        return list(map(numbers.take_apart, texts))

    def _mark(self, columns: Mapping[str, Cells], written: Mapping[str, _Written]) -> str | None:
        def rows_with(number: numbers.WrittenNumber, name: str) -> np.ndarray:
            return columns[name].broadcast([each == number for each in written[name]], False)

        found = {number: name for name in written for number in filter(None, written[name])}
        mark = self._spelling.decimal or numbers.proven_mark(found)
        unclear = next((number for number in found if number.is_ambiguous), None)
        if unclear is None or marks.is_settled(mark, self._reading):
            return mark
        if mark is None:
            line = self._lines[rows_with(unclear, found[unclear]).argmax()]
            return marks.open_mark(found[unclear], line, unclear, self._reading)
        proofs = marks.proofs_of(mark, found)
        n_proofs = marks.weight_of(proofs, self._reading)
        if self._spelling.decimal:  # The first rows had enough, and pandas has parsed them.
            n_proofs = marks.ENOUGH_PROOFS
        for name, cells in columns.items():
            codes = [] if cells.codes is None else cells.codes[cells.codes >= 0].tolist()
            column = Counter(filter(None, map(written[name].__getitem__, codes)))
            if not marks.is_overruled(column, mark, n_proofs, self._reading):
                continue
            grouped = next(number for number in column if number.is_ambiguous)
            # The odd cell is one that proves the mark, unless pandas has parsed all of those.
            odd = [*marks.proofs_of(mark, column), *proofs, grouped][0]
            place = name if odd in column else found[odd]
            why = (
                f"has a decimal {MARK_WORDS[mark]}, which leaves in doubt whether "
                f"{quote(grouped.digits)} in column {quote(name)} is a fraction or thousands"
                if odd != grouped
                else f"looks like thousands, but other columns have a decimal {MARK_WORDS[mark]}"
            )
            self._refuse_any(place, columns[place], rows_with(odd, place), why, ", set --decimal")
        return mark

    def _values(self, name: str, cells: Cells, written: _Written, mark: str) -> np.ndarray:
        values = cells.parsed
        if cells.codes is not None:
            is_text = cells.broadcast([number is None for number in written], False)
            why = "is not true, false or a number" if self._levels.get(name) else "is not a number"
            self._refuse_any(name, cells, is_text, why)
            found = [number for number in written if number]
            is_foreign = cells.broadcast([mark not in number.marks for number in found], False)
            why = f"does not fit the table's decimal {MARK_WORDS[mark]}"
            self._refuse_any(name, cells, is_foreign, why, ", set --decimal")
            self._check_unit(name, cells, [number.unit for number in found])
            read = cells.broadcast([number.value(mark) for number in found], np.nan)
            values = np.where(cells.codes >= 0, read, values)
        self._refuse_any(name, cells, np.isinf(values), "is not a finite number")
        return values

    def _check_unit(self, name: str, cells: Cells, units: list[str]) -> None:
        """A unit is dropped only if every value has the same one."""
        if not any(units):
            return
        per_row, is_filled = cells.broadcast(units, ""), cells.filled()
        unit = str(Counter(per_row[is_filled].tolist()).most_common(1)[0][0])
        unit = self._earlier.units.get(name, unit)
        why = f"is not in {quote(unit)}, the column's unit" if unit else "is not a number"
        self._refuse_any(name, cells, is_filled & (per_row != unit), why)
        self._spelling.units[name] = unit
        how = "as fractions, so 45% is 0.45" if unit == "%" else f"without their {quote(unit)}"
        self._notify(f"Read the numbers in column {quote(name)} {how}.")

    def _to_dates(self, columns: Mapping[str, Cells]) -> dict[str, pd.DatetimeIndex]:
        """The date columns. One that leaves the order of day and month open follows the others."""
        instants = {name: dates.iso_instants(cells.labels) for name, cells in columns.items()}
        written = {
            name: [dates.take_apart(x) or dates.from_digits(x) for x in cells.labels.tolist()]
            for name, cells in columns.items()
            if instants[name] is None
        }
        earlier = self._earlier.date_orders.get
        orders = {x: dates.possible_orders(filter(None, written[x]), earlier(x)) for x in written}
        proven = {fitting[0] for fitting in orders.values() if len(fitting) == 1}
        result = {}
        for name, cells in columns.items():
            why = "is not a date"
            if name in written:
                order = self._order(name, cells, orders[name], proven)
                last_year = dates.last_year_of(name)
                instants[name] = dates.instants(written[name], order or "dmy", last_year)
                is_short = [bool(x and x.has_short_year(order or "dmy")) for x in written[name]]
                self._check_century(name, cells, instants[name], is_short)
                why += f" with the {_ORDER_NAMES[order]} (--dates)" if order else ""
            values = pd.DatetimeIndex(cells.broadcast(instants[name], np.datetime64("NaT", "us")))
            self._refuse_any(name, cells, cells.filled() & values.isna(), why)
            zone = self._zones.get(name) or self._zone(name, cells, written.get(name, []))
            result[name] = values.tz_localize("UTC").tz_convert(zone) if zone else values
        return result

    def _check_century(self, name: str, cells: Cells, instants: Any, is_short: list[bool]) -> None:
        """Refuse two-digit years that reach both ends of the century in which they were put."""
        years = pd.DatetimeIndex(instants).year.where(is_short)
        low, high = years.min(), years.max()
        if high - low > 90 or (low < _OLD_YEAR and high > dt.date.today().year):
            why = f"could lie in {low:.0f} or {low + 100:.0f}, to judge by the column's other years"
            is_oldest = cells.broadcast(years == low, False)
            self._refuse_any(name, cells, is_oldest, why, " with four-digit years")

    def _zone(self, name: str, cells: Cells, written: Sequence[Any]) -> dt.tzinfo | None:
        """The offset that all times share; UTC if they have several; None if they have none."""
        offsets = {date.offset for date in written}
        if offsets <= {None}:
            if name in self._earlier.mixed_offsets:
                why = "has no offset such as +01:00, and those in the fit varied"
                self._refuse_any(name, cells, cells.filled(), why)
            return None
        is_naive = cells.broadcast([date.offset is None for date in written], False)
        self._refuse_any(name, cells, is_naive, "has no offset such as +01:00, as others have")
        if len(offsets) == 1:
            return dt.timezone(offsets.pop())
        self._spelling.mixed_offsets.append(name)
        return dt.UTC

    def _order(self, name: str, cells: Cells, fitting: list[str], proven: set[str]) -> str | None:
        earlier, shared = self._earlier.date_orders.get(name), proven.intersection(fitting)
        if self._options.dates or not fitting:
            order = self._options.dates or earlier
        elif len(fitting) == 1:
            order = fitting[0]
        elif len(shared) == 1 or earlier in fitting:
            order = shared.pop() if len(shared) == 1 and earlier != "ymd" else earlier
            like = "as in the fit" if order == earlier else "like the table's other dates"
            self._notify(f"Read column {quote(name)} with the {_ORDER_NAMES[str(order)]}, {like}.")
        else:
            row = int(cells.filled().argmax())
            raise TableError(
                f"Line {self._lines[row]}, column {quote(name)}: dates such as "
                f"{quote(cells.text(row))} could have the "
                f"{' or the '.join(map(_ORDER_NAMES.__getitem__, fitting))}. "
                f"Pass {' or '.join(f'--dates {order}' for order in fitting)}."
            )
        if order:
            self._spelling.date_orders[name] = order
        return order

    def _to_labels(self, name: str, cells: Cells) -> pd.api.extensions.ExtensionArray:
        """A text column."""
        levels = self._levels.get(name, ())
        known = {*levels, *map(tidy, levels)}
        cells = cells.as_labels()
        cells = cells.without(self._missing_labels(name, cells.labels, known))
        if len(cells.labels) > _MAX_COMPARED_LABELS and not known:
            return cells.texts()
        texts = [text if text in known else canonical(text) for text in cells.labels.tolist()]
        if not known and len(texts) <= max(10, len(cells.parsed) / 2):  # or it is an identifier
            column_warnings.warn_of_similar_labels(name, texts, self._notify)
        respelled = replace(cells, labels=pd.Index(texts, dtype=str))
        return respelled.without([*map(canonical, self._spelling.na)]).texts()

    def _missing_labels(self, name: str, labels: pd.Index, known: set[str]) -> set[str]:
        found = set(labels[labels.isin(list(MISSING_LABELS))]).difference(known, self._spelling.na)
        # Among EU, AS and SA, it is North America or Namibia.
        if "NA" in found and labels.str.fullmatch("[A-Z]{2}").sum() > 2:
            found.remove("NA")
        if found:
            self._notify(f"Read {listing(sorted(found))} in column {quote(name)} as missing.")
        return found.union(self._spelling.na)


def canonical(label: str) -> str:
    """One spelling for what spreadsheets respell by themselves: TRUE and true, 2.0 and 2."""
    if label.lower() in ("true", "false"):
        return label.lower()
    return match[1] if (match := _WHOLE.fullmatch(label)) else label
