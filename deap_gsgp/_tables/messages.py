"""The error for a table that cannot be read, and the phrases that messages share."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

Notify = Callable[[str], None]


class TableError(ValueError):
    """A table is malformed, ambiguous or past a limit. The message names the cause and remedy."""


def quote(text: str) -> str:
    """A user's text for a message: quoted, with control characters spelled out, and short."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(texts: Sequence[str], most: int = 8) -> str:
    """The first few texts, quoted, and a count of the rest."""
    shown = ", ".join(map(quote, texts[:most]))
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most:,} more"


def name_lines(lines: Iterable[int] | np.ndarray, most: int = 8) -> str:
    """Ascending line numbers as 'line 3' or 'lines 3, 7-9'."""
    numbers = np.fromiter(lines, dtype=np.int64)
    firsts = numbers[np.diff(numbers, prepend=-1) != 1]
    lasts = numbers[np.diff(numbers, append=-1) != 1]
    runs = [
        str(first) if first == last else f"{first}-{last}"
        for first, last in zip(firsts[:most], lasts[:most], strict=True)
    ]
    rest = f" and {np.sum(numbers >= firsts[most]):,} more" if len(firsts) > most else ""
    return f"{'line' if len(numbers) == 1 else 'lines'} {', '.join(runs)}{rest}"
