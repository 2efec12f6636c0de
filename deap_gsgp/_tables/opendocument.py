"""What calamine does not tell of an ods sheet: its merged cells, and which times are durations."""

import io
import zipfile
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element, fromstring, iterparse

_TABLE, _STYLE, _OFFICE, _NUMBER = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("table", "style", "office", "datastyle")
)
MergedRange = tuple[tuple[int, int], tuple[int, int]]


def restore(data: bytes, sheet: str, rows: list[list[Any]]) -> list[MergedRange]:
    """Put the durations into `rows`, and return the first column of each merged range."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        content = archive.read("content.xml")
        styles = archive.read("styles.xml") if "styles.xml" in archive.namelist() else b"<none/>"
    merged: list[MergedRange] = []
    if b"rows-spanned" in content or b"truncate-on-overflow" in content + styles:
        for top, left, cell, is_duration in _cells(content, styles, sheet, rows):
            if (height := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
                merged.append(((top, left), (top + height - 1, left)))
            if is_duration:
                rows[top][left] = cell.get(f"{_OFFICE}time-value", rows[top][left])
    return merged


def _cells(
    content: bytes, styles: bytes, sheet: str, rows: list[list[Any]]
) -> Iterator[tuple[int, int, Element, bool]]:
    """Each cell within `rows`: its place, and whether its format is like [h]:mm."""
    elapsed: set[str | None] = set()
    for element in fromstring(styles).iter():
        _note_style(element, elapsed)
    width, top, is_wanted, defaults = len(rows[0]) if rows else 0, 0, False, list[Any]()
    for event, element in iterparse(io.BytesIO(content), ("start", "end")):
        if event == "start":
            _note_style(element, elapsed)
            if element.tag == f"{_TABLE}table":
                is_wanted = element.get(f"{_TABLE}name") == sheet
        elif element.tag == f"{_TABLE}table-column" and is_wanted:
            style = element.get(f"{_TABLE}default-cell-style-name")
            defaults += [style for _ in _repeats(element, "columns", len(defaults), width)]
        elif element.tag == f"{_TABLE}table-row":
            for row in _repeats(element, "rows", top, len(rows) if is_wanted else 0):
                top, left = row + 1, 0
                for cell in element:
                    for column in _repeats(cell, "columns", left, width):
                        left = column + 1
                        style = cell.get(f"{_TABLE}style-name", *defaults[column:left])
                        yield row, column, cell, style in elapsed
            element.clear()


def _repeats(element: Element, axis: str, start: int, end: int) -> range:
    return range(start, min(start + int(element.get(f"{_TABLE}number-{axis}-repeated", 1)), end))


def _note_style(element: Element, elapsed: set[str | None]) -> None:
    source = element.get(f"{_STYLE}data-style-name") or element.get(f"{_STYLE}parent-style-name")
    if source in elapsed or element.get(f"{_NUMBER}truncate-on-overflow") == "false":
        elapsed.add(element.get(f"{_STYLE}name", ""))
