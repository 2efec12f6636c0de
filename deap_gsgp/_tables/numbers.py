"""Numbers as people write them: either decimal mark, grouped digits, accounting signs, units."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺])"
_UNIT = r"(?:%|‰|°?[^\W\d_]{1,5}[23]?(?:/[^\W\d_]{1,3}[23]?)?|°)"
_WRAPPED = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+]?) ?(?P<before>{_CURRENCY}?) ?(?P<inner>[-+]?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?(?:[eE][-+]?[0-9]+)?)"
    rf"(?P<minus>-?) ?(?P<after>{_CURRENCY}|{_UNIT}|)(?(open)\))"
)
_DIGITS = {
    mark: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}([{other}' ])[0-9]{{3}}(?:\1[0-9]{{3}})*)"
        rf"(?:[{mark}][0-9]*)?(?:[eE][-+]?[0-9]+)?"
    )
    for mark, other in (".,", ",.")
}
PLAIN = {
    mark: re.compile(rf"[-+]?(?:[0-9]+(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?")
    for mark in ".,"
}
_TYPOGRAPHY = str.maketrans("−–’", "--'")
_TO_PYTHON = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}


class WrittenNumber(NamedTuple):
    """A number taken apart. `marks` holds the decimal marks under which its digits are valid."""

    digits: str
    negative: bool
    unit: str
    marks: str

    @property
    def is_ambiguous(self) -> bool:
        """Whether its value depends on the mark, as that of 1,234 does."""
        return len(self.marks) == 2 and ("," in self.digits or "." in self.digits)

    def value(self, mark: str) -> float:
        # A spreadsheet holds 45% as 0.45, so its CSV export must mean the same.
        size = float(self.digits.translate(_TO_PYTHON[mark])) / (100 if self.unit == "%" else 1)
        return -size if self.negative else size


def take_apart(text: str) -> WrittenNumber | None:
    """The parts of a number, or None for any other text."""
    if text.isascii():
        if text.isdigit():
            return WrittenNumber(text, False, "", ".,")
    elif re.match(r".*[0-9][²³¹½¼¾]", text):
        return None  # Normalising would turn 10² into 102.
    else:
        text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    match = _WRAPPED.fullmatch(text)
    if match is None:
        return None
    bracket, sign, before, inner, digits, minus, after = match.groups("")
    signs = bracket + sign + inner + minus
    marks = "." * bool(_DIGITS["."].fullmatch(digits)) + "," * bool(_DIGITS[","].fullmatch(digits))
    if len(signs) > 1 or (before and after) or not marks:
        return None
    return WrittenNumber(digits, signs in ("-", "("), before or after, marks)


def proven_mark(numbers: Iterable[WrittenNumber]) -> str | None:
    """The decimal mark of most of the numbers that can be read in only one way."""
    proofs = [number.marks for number in numbers if len(number.marks) == 1]
    return max(".,", key=proofs.count) if proofs else None
