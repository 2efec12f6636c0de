"""What every file format hands to the reader."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from .cells import Cells
from .layout import Layout, Row


@dataclass
class Body:
    """The rows below the header, with each one's line number."""

    columns: list[Cells]
    lines: np.ndarray
    # Rows with nothing in them. A row of missing-value markers is not one.
    is_blank: np.ndarray
    # The lines that end before the header does.
    short_lines: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=int))
    # The decimal mark under which numbers were parsed from text, if any were.
    decimal: str | None = None


class Source(Protocol):
    separator: str | None
    sheet: str | None

    def head(self) -> list[Row]:
        """The first rows, as text."""

    def body(self, layout: Layout, verbatim: Collection[int]) -> Body:
        """All rows below the header. The `verbatim` columns must keep their text."""
