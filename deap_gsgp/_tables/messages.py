"""Text for and from the user: the error, the phrases that messages share, and typed names."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from .._core.columns import INVISIBLE

Notify = Callable[[str], None]
_INVISIBLE = dict.fromkeys(map(ord, INVISIBLE))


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
    ends = zip(firsts[:most], lasts[:most], strict=True)
    runs = [str(first) if first == last else f"{first}-{last}" for first, last in ends]
    rest = f" and {np.sum(numbers >= firsts[most]):,} more" if len(firsts) > most else ""
    return f"{'line' if len(numbers) == 1 else 'lines'} {', '.join(runs)}{rest}"


def tidy(text: str) -> str:
    """Trim a cell, and give its accents one form."""
    if text.isascii():
        return text.strip()
    return unicodedata.normalize("NFC", text.translate(_INVISIBLE)).strip()


def fold(text: str) -> str:
    """What remains of a name or label when case and spacing are set aside."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", text).casefold())


class HeaderNames:
    """Names that can be looked up in spite of case and spacing, where that is unambiguous."""

    def __init__(self, names: Iterable[str]) -> None:
        self._exact = dict.fromkeys(names)
        self._folded: dict[str, list[str]] = defaultdict(list)
        for name in self._exact:
            self._folded[fold(name)].append(name)

    def find(self, wanted: str, what: str = "column") -> str:
        """The name meant by `wanted`, or an error that offers the nearest."""
        if wanted in self._exact:
            return wanted
        if len(alike := self._folded.get(fold(wanted), [])) == 1:
            return alike[0]
        near = difflib.get_close_matches(fold(wanted), self._folded, n=1)
        guess = f" Did you mean {quote(self._folded[near[0]][0])}?" if near else ""
        raise TableError(
            f"There is no {what} {quote(wanted)}.{guess} "
            f"The {what}s are {listing(list(self._exact), most=20)}."
        )
