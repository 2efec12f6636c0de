"""Rows below the header that are not data: units, titles, notes, repeated headers and totals."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import chain, islice

import numpy as np
import pandas as pd

from .._core.columns import TRUTHS
from . import numbers
from .cells import Cells, is_value, is_word
from .layout import Body, Row, TableLayout
from .messages import fold, name_lines
from .options import Reading

_SUMMARY = (
    r"(?:(?:.+ )?(?:(?:sub-?)?total[se]?|sum|summe|gesamt|totaal|suma|somme|合计|合計|итого)"
    r"(?:[ :(].*)?|(?:average|avg|mean):?)"
)
# These label a total as well, but may as well be a name: All Saints.
_WHOLE = re.compile(r"(?:alle?|overall|insgesamt|tous|todos|tutti)\b", re.IGNORECASE)
_NOTE = re.compile(r"# |```|~~~|(?:source|notes?):", re.IGNORECASE)
_DASHES = re.compile("[-–—]{1,2}|[-–—=:]{3,}|")
_MOST_SUMMED = 1000
# So many numbers of a row are enough to tell whether it is a total.
_COMPARED = 4
# The odds against a chance sum at which a row is a total, and what a total's label adds to them.
_SURE, _LABELLED = 300, 100


def data_rows(
    body: Body, layout: TableLayout, known: dict[int, str], reading: Reading
) -> np.ndarray:
    """Which rows are data. Each kind of row that is not gets a notice naming its lines."""
    markers, notify = reading.markers, reading.notify
    if len(body.columns) == 1:
        # In a table of one column, an empty line between values is a missing value.
        used = np.flatnonzero(~body.is_blank)
        body.is_blank[: used.max(initial=0)] = False
    # Empty columns to the left of a table would hide its titles and totals.
    first = next(j for j, name in enumerate(layout.names) if name or body.columns[j].filled().any())
    columns = body.columns[first:]
    kinds = [known.get(j) or cells.kind(markers) for j, cells in enumerate(columns, start=first)]
    header = layout.header.cells[first:] if layout.header else []
    rows = _RowFinder(replace(body, columns=columns), kinds, reading)
    repeats = rows.repeated_headers(header)
    is_data = ~body.is_blank

    def skip(is_found: np.ndarray, what: str) -> None:
        if (is_found := is_found & is_data).any():
            notify(f"Skipped {name_lines(body.lines[is_found])}: {what}.")
            is_data[is_found] = False

    skip(repeats, "the header again")
    if len(kinds) > 1:
        if header:
            skip(rows.units(repeats, layout.first_rows), "units or a rule under the header")
        skip(rows.titles(repeats), "a title or a note")
        skip(rows.totals(is_data), "a total or an average of other rows")
    is_fit = reading.precedent is None
    totals, odds = rows.outer_totals(is_data, any_label=is_fit)
    if odds >= _SURE:
        skip(totals, "a total of the other rows")
    elif is_fit and odds > _SURE / _LABELLED:
        line = body.lines[totals][0]
        notify(f"Kept line {line}, the sum of the others. If it is a total, --skip-lines {line}.")
    return is_data


class _RowFinder:
    def __init__(self, body: Body, kinds: Sequence[str], reading: Reading) -> None:
        self._body, self._kinds = body, kinds
        self._markers, self._spelling = reading.markers, reading.spelling
        self._used = np.flatnonzero(~body.is_blank)
        # To a model with Boolean inputs, words such as "true" are values.
        known = reading.precedent.levels.values() if reading.precedent else ()
        self._truths = set(TRUTHS).intersection(chain(*known))
        self._numeric = [j for j, kind in enumerate(kinds) if kind == "number"][:_MOST_SUMMED]

    def _texts(self, row: int) -> list[str]:
        return [cells.text(row) for cells in self._body.columns]

    def _nowhere(self) -> np.ndarray:
        return np.zeros(len(self._body.lines), dtype=bool)

    def repeated_headers(self, header: Sequence[str]) -> np.ndarray:
        found = self._nowhere()
        words = [j for j, name in enumerate(header) if is_word(name, self._markers)]
        if not words:
            return found
        key = min(words, key=lambda j: len(self._body.columns[j].labels))
        cells = self._body.columns[key]
        is_name = cells.labels.str.lower() == header[key].lower()
        for row in np.flatnonzero(cells.broadcast(is_name, False)).tolist():
            texts = self._texts(row)
            found[row] = all(fold(texts[j]) == fold(header[j]) for j in words)
        return found

    def units(self, repeats: np.ndarray, first_rows: Sequence[Row]) -> np.ndarray:
        """Rows straight under a header that have words or dashes where values belong."""
        found, used = self._nowhere(), self._used
        is_label = np.equal(self._kinds, "category")
        # A parser of numbers has made missing values of the dashes.
        as_written = {row.line: row.cells for row in first_rows}
        for row in {used[0], *used[1:][repeats[used[:-1]]]} if len(used) > 1 else ():
            texts = np.array(self._texts(row), dtype=object)
            typed = [text for text in texts[~is_label] if text and text not in self._markers]
            typed = [text for text in typed if text.lower() not in self._truths]
            has_label = not all(map(_DASHES.fullmatch, texts[is_label]))
            # One word beside a label, or a word with a number, is likelier a mistyped value.
            is_units = len(typed) > has_label and not any(map(is_value, typed))
            written = as_written.get(self._body.lines[row], texts)
            is_rule = all(map(_DASHES.fullmatch, written)) and (any(written) or row > used[0])
            found[row] = is_rule or (is_units and not re.search(r"(^| )-?\d", " ".join(typed)))
        return found

    def titles(self, repeats: np.ndarray) -> np.ndarray:
        """Rows with one piece of text that cannot be a record with all its other cells missing."""
        found, body = self._nowhere(), self._body
        first = body.columns[0]
        if first.codes is None:
            return found
        n_filled = np.zeros(len(body.lines), dtype=np.min_scalar_type(len(body.columns)))
        for cells in body.columns:
            n_filled += cells.filled()
        last_full = np.flatnonzero(n_filled > 1).max(initial=-1)
        is_short = np.isin(body.lines, body.short_lines)
        for row in np.flatnonzero((first.codes >= 0) & ((n_filled == 1) | is_short)).tolist():
            text = first.text(row)
            if n_filled[row] > 1 or not is_word(text, self._markers):
                found[row] = text == "#" or bool(_NOTE.match(text))
                continue
            following = self._used[np.searchsorted(self._used, row, side="right") :][:1]
            is_footer = row > last_full >= 0 and body.is_blank[last_full:row].any()
            is_misplaced = self._kinds[0] != "category"
            found[row] = is_misplaced or is_footer or repeats[following].any() or _NOTE.match(text)
        return found

    def totals(self, is_data: np.ndarray) -> np.ndarray:
        """Rows labelled as totals. Where the label could be a category, the sums must agree."""
        found, unsure = self._nowhere(), self._nowhere()
        is_first = is_data.copy()
        for cells, kind in zip(self._body.columns[:3], self._kinds, strict=False):
            if cells.codes is not None:
                is_summary = cells.broadcast(
                    cells.labels.str.fullmatch(_SUMMARY, case=False), False
                )
                (unsure if kind == "category" else found)[is_first & is_summary] = True
            is_first &= ~cells.filled()
        if unsure.any() and self._numeric:
            totals, odds = self.outer_totals(is_data & ~found & ~unsure, any_label=False)
            found |= totals & (odds >= _SURE)
            found |= self._add_up(unsure, is_data & ~found & ~unsure)
        return found

    def _add_up(self, candidates: np.ndarray, is_record: np.ndarray) -> np.ndarray:
        """The candidates with most numbers equal to the sum or mean of their block or all above."""
        blocks = np.cumsum(candidates) - candidates
        n_numbers, n_equal = np.zeros((2, candidates.sum()), dtype=int)
        n_above = np.cumsum(is_record)[candidates]
        # One level in many rows is a category, however near the mean its values happen to lie.
        is_tail = (n_above == is_record.sum()) & (np.sum(n_above == is_record.sum()) <= 3)
        allow_mean = is_tail & is_tail.all() & (n_above > 5)
        for j in self._numeric:
            values = self._rough_numbers(self._body.columns[j])
            records = pd.Series(np.where(is_record, values, np.nan))
            in_block = records.groupby(blocks).sum().to_numpy()[blocks[candidates]]
            above = records.fillna(0).cumsum().to_numpy()[candidates]
            stated = values[candidates]
            is_equal = np.isclose(stated, [in_block, above], rtol=2e-3, atol=0).any(axis=0)
            is_equal |= allow_mean & np.isclose(stated, records.mean(), rtol=5e-3, atol=0)
            n_equal += is_equal & (stated != 0)
            n_numbers += np.nan_to_num(stated) != 0
        found = self._nowhere()
        found[candidates] = (n_above > 1) & (n_equal > 0) & (2 * n_equal >= n_numbers)
        # A few matches among many such labels are chance.
        is_chance = 2 * found.sum() < candidates.sum() and candidates.sum() >= 4
        return self._nowhere() if is_chance else found

    def outer_totals(self, is_data: np.ndarray, any_label: bool) -> tuple[np.ndarray, float]:
        """The last or first row if it sums up the others, and the odds against chance.

        A row of means may follow it. A table to predict needs every row that has a plain label.
        """
        rows, first = np.flatnonzero(is_data), self._body.columns[0]
        values_of = cache(lambda j: self._rough_numbers(self._body.columns[j])[rows])
        found, best = self._nowhere(), 0.0
        # Of three rows, one is the sum by chance: 1, 2, 3.
        for end in (x for x in (-1, 0, -2) if len(rows) > 3 + (x == -2)):
            label, rest = first.text(rows[end]), slice(end) if end else slice(1, None)
            is_named = bool(re.fullmatch(_SUMMARY, label, re.IGNORECASE))
            is_named = is_named and first.broadcast(first.labels == label, False).sum() == 1
            is_bare = not label and first.filled()[rows[rest]].all()
            is_labelled = bool(is_named or is_bare or _WHOLE.match(label))
            stated = (j for j in self._numeric if is_value(self._body.columns[j].text(rows[end])))
            columns = list(map(values_of, islice(stated, _COMPARED)))
            if not (columns and (is_labelled or any_label)):
                continue
            others = (table := np.array(columns))[:, rest]
            if end == -2 and _are_means(table[:, -1], others).mean() < 0.5:
                continue
            odds = _odds_of_total(table[:, end], others, is_named) * _LABELLED**is_labelled
            if odds > best:
                found, best = self._nowhere(), odds
                found[rows[end:] if end else rows[0]] = True
        return found, best

    @cached_property
    def _mark(self) -> str:
        """The likely decimal mark, before the file's is settled."""
        texts = (text for j in self._numeric for text in self._body.columns[j].labels[:100])
        written = filter(None, map(numbers.take_apart, texts))
        return self._spelling.decimal or numbers.proven_mark(written) or "."

    def _rough_numbers(self, cells: Cells) -> np.ndarray:
        """A column's finite numbers."""
        values = cells.parsed
        if cells.codes is not None:
            written = map(numbers.take_apart, cells.labels.tolist())
            read = [w.value(self._mark) if w and self._mark in w.marks else np.nan for w in written]
            values = np.where(cells.codes >= 0, cells.broadcast(read, np.nan), values)
        return np.where(np.abs(values) < 1e300, values, np.nan)


def _are_means(stated: np.ndarray, others: np.ndarray) -> np.ndarray:
    counts = np.maximum(np.isfinite(others).sum(axis=1), 1)
    return np.isclose(stated, np.nansum(others, axis=1) / counts, rtol=5e-3, atol=0)


def _odds_of_total(stated: np.ndarray, others: np.ndarray, is_named: bool) -> float:
    """Against the numbers' being their columns' sums by chance; 0 where they are not those."""
    sums, largest = np.nansum(others, axis=1), np.fmax.reduce(np.abs(others), axis=1)
    if is_named and (np.abs(stated) > largest).mean() > 0.5:
        return np.inf
    is_exact = np.isclose(stated, sums, rtol=1e-9, atol=0)
    # Rounding is allowed for only where a series that doubles would not pass too.
    is_rounded = np.isclose(stated, sums, rtol=2e-3, atol=0) & (np.abs(stated) > 3 * largest)
    is_sum = is_exact | is_rounded
    is_telling = is_sum & (stated != 0) & (largest > 0)
    n_needed = len(stated) / (2 if is_rounded.any() or is_named else 1)
    if not is_telling.any() or (is_sum | _are_means(stated, others)).sum() < n_needed:
        return 0.0
    shapes = np.nan_to_num(others[is_telling]) / largest[is_telling, None]
    # A total has as many values to miss as it has steps: 0, 5, 10 and 25 add up to 8 steps of 5.
    units = 10.0 ** (np.floor(np.log10(largest[is_telling])) - 6)
    wholes = np.rint(np.nan_to_num(others[is_telling]) / units[:, None]).astype(np.int64)
    steps = np.abs(wholes.sum(axis=1)) / np.gcd.reduce(wholes, axis=1)
    odds = np.minimum(steps, _SURE) * np.abs(stated[is_telling]) / largest[is_telling]
    # Columns in proportion add up together or not at all, so the least telling stands for them.
    shapes = shapes[order := np.argsort(odds)]
    is_new = [
        not any(np.allclose(np.abs(shape), np.abs(x), atol=0.01) for x in shapes[:place])
        for place, shape in enumerate(shapes)
    ]
    return float(np.maximum(odds[order][is_new], 1).prod())
