"""The decimal mark of a table, on which it depends whether `1,234` is a fraction or thousands."""

import re
from collections import Counter
from collections.abc import Collection, Iterable

from .messages import TableError, quote
from .numbers import WrittenNumber
from .options import Reading

MARK_WORDS = {".": "point", ",": "comma"}
# So many different numbers that fit only one mark are no slip.
ENOUGH_PROOFS = 10
# Nobody types 0,705 or 1,234.5 by mistake for 76,705.
_DECISIVE = re.compile(r"0[.,][0-9]{3}|.*[.,' ].*[.,].*")
# Where commas separate the cells, a quoted 1,2 is as likely a list.
_LIST = re.compile(r"[0-9]{1,2},(?:0|[1-9][0-9]?)")


def is_settled(mark: str | None, reading: Reading) -> bool:
    """Whether the mark needs no proof: it was given, or is a point between commas or spaces."""
    is_usual = mark == "." and reading.spelling.separator in (",", " ")
    return is_usual or reading.options.decimal is not None


def proofs_of(mark: str | None, numbers: Iterable[WrittenNumber]) -> list[WrittenNumber]:
    return [number for number in numbers if number.marks == mark]


def weight_of(proofs: Collection[WrittenNumber], reading: Reading) -> int:
    """How many of these different numbers count for their mark."""
    if any(_DECISIVE.fullmatch(number.digits) for number in proofs):
        return ENOUGH_PROOFS
    has_lists = reading.spelling.separator == ","
    return sum(not (has_lists and _LIST.fullmatch(x.digits)) or x.negative for x in proofs)


def open_mark(name: str, line: int, number: WrittenNumber, reading: Reading) -> str:
    """The mark of a table that has this ambiguous number, and none that proves a mark."""
    seen, separator = "," if "," in number.digits else ".", reading.spelling.separator
    example, mark = f"{quote(number.digits)} in column {quote(name)}", reading.earlier.decimal
    if is_settled(seen, reading):
        return seen
    if mark and (mark == seen != separator or separator in (reading.earlier.separator, "")):
        if "," in (mark, seen):
            reading.notify(f"Read {example} with a decimal {MARK_WORDS[mark]}, as in the fit.")
        return mark
    raise TableError(
        f"Line {line}: {example} could be a fraction or thousands, and no other number settles "
        f"it. Pass --decimal {MARK_WORDS[seen]} for a fraction, or "
        f"--decimal {MARK_WORDS['.' if seen == ',' else ',']} for thousands."
    )


def is_overruled(
    column: Counter[WrittenNumber], mark: str, n_proofs: int, reading: Reading
) -> bool:
    """Whether too few numbers speak for the mark, against a column in groups of three digits."""
    separator, earlier = reading.spelling.separator, reading.earlier
    grouped = [number for number in column if number.is_ambiguous]
    if (separator, mark) == (";", ","):  # There a point is expected to set off thousands.
        grouped = [number for number in grouped if "," in number.digits]
    own = proofs_of(mark, column)
    if not grouped or weight_of(own, reading) >= ENOUGH_PROOFS:
        return False
    n_grouped, n_own = (sum(column[number] for number in part) for part in (grouped, own))
    if mark == separator or (separator == earlier.separator and earlier.decimal):
        needed = min(n_grouped + 1, ENOUGH_PROOFS)  # An unexpected mark needs a majority.
        return mark != earlier.decimal and max(n_own, n_proofs) < needed
    # Where final zeros are dropped, a tenth of the fractions are shorter than the rest.
    keeps_zeros = any(mark not in x.digits or x.digits.endswith("0") for x in grouped)
    needed = min(n_grouped // (4 if keeps_zeros else 50), ENOUGH_PROOFS)
    # Whoever writes 1,360 for a fraction writes 965,000 too, so no other column can excuse 965.
    has_hundreds = any(x.digits.isdigit() and len(x.digits) == 3 and not x.negative for x in column)
    is_mixed = keeps_zeros and has_hundreds and mark in grouped[0].digits
    return max(n_own, 0 if is_mixed else n_proofs) < needed
