"""Matching the names that people type to the names in a table."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from .messages import TableError, listing, quote

_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060"))


def tidy(text: str) -> str:
    """Trim a cell, and give its accents one form."""
    if text.isascii():
        return text.strip()
    return unicodedata.normalize("NFC", text.translate(_INVISIBLE)).strip()


def fold(text: str) -> str:
    """What remains of a name or label when case and spacing are set aside."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", text).casefold())


class Names:
    """Names that can be looked up in spite of case and spacing, where that is unambiguous."""

    def __init__(self, names: Iterable[str]) -> None:
        self._exact = dict.fromkeys(names)
        self._folded: dict[str, list[str]] = defaultdict(list)
        for name in self._exact:
            self._folded[fold(name)].append(name)

    def get(self, wanted: str) -> str | None:
        if wanted in self._exact:
            return wanted
        alike = self._folded.get(fold(wanted), [])
        return alike[0] if len(alike) == 1 else None

    def find(self, wanted: str, what: str = "column") -> str:
        """The name meant by `wanted`, or an error that offers the nearest."""
        found = self.get(wanted)
        if found is not None:
            return found
        near = difflib.get_close_matches(fold(wanted), self._folded, n=1)
        guess = f" Did you mean {quote(self._folded[near[0]][0])}?" if near else ""
        raise TableError(
            f"There is no {what} {quote(wanted)}.{guess} "
            f"The {what}s are {listing(list(self._exact), most=20)}."
        )
