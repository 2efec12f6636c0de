"""Pieces of SQL as text. A user's names and labels enter only by `identifier` and `string`."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from .sql_ranges import Range
from .statements import Code

# Quoted text, a word, a slot, an operator between its operands, or a bracket.
TOKEN = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|\w+|\{\d\}|(?<=\s)[-+*/] |[()]""")
_SLOT = re.compile(r"([-+*/] ?)?\{(\d)\}(?=(?:\s+([*/] ))?)")
_NESTING = {"(": 1, "CASE": 1, ")": -1, "END": -1}
_TIGHTNESS, _ATOM = {"+ ": 1, "- ": 1, "* ": 2, "/ ": 2, "-": 3}, 4
# The symbols that SQLite's parser holds for an open bracket or CASE, and for an operator.
_LEVEL_DEPTH, _OPERATOR_DEPTH = 6, 2
# A sum that runs from left to right opens no bracket, but a database's tree is only 1,000 high.
_ADDEND_DEPTH = 0.25


@dataclass(frozen=True)
class Fragment(Code):
    """Its `depth` bounds the symbols that SQLite's parser would hold at once."""

    #: That of its loosest operator outside brackets.
    tightness: int = _ATOM
    #: What is known of its value on any row, which spares a guard.
    range: Range = field(default_factory=Range)
    #: The value of a literal.
    constant: float | None = None
    #: The column of labels whose code it is, and whether a missing label counts as unseen.
    labels_of: tuple[int, bool] | None = None


@lru_cache(maxsize=256)
def _structure(text: str) -> tuple[int, dict[str, int]]:
    """Its tightness, and the deepest level of brackets and CASEs at which each token stands."""
    level, levels = 0, dict[str, int]()
    tightness = _TIGHTNESS["-"] if text.startswith("-") else _ATOM
    for token in TOKEN.findall(text):
        level += _NESTING.get(token, 0)
        levels[token] = max(level, levels.get(token, 0))
        if level == 0:
            tightness = min(tightness, _TIGHTNESS.get(token, _ATOM))
    return tightness, levels


def measured(text: str) -> Fragment:
    tightness, levels = _structure(text)
    return Fragment(text, _LEVEL_DEPTH * max(levels.values()), tightness)


def fill(template: str, *operands: Fragment) -> Fragment:
    """The operands in the slots {0}, {1} and {2}, in brackets where the precedence needs them."""

    def put(slot: re.Match[str]) -> str:
        before, place, after = slot.groups("")
        operand = operands[int(place)]
        is_loose = operand.tightness < max(_TIGHTNESS.get(before, 0) + 1, _TIGHTNESS.get(after, 0))
        return before + (f"({operand.text})" if is_loose else operand.text)

    tightness, levels = _structure(template)
    added = [_LEVEL_DEPTH * levels.get(f"{{{at}}}", 0) or _OPERATOR_DEPTH for at in range(3)]
    depths = [operand.depth + more for operand, more in zip(operands, added, strict=False)]
    if tightness == operands[0].tightness == _TIGHTNESS["+ "]:
        depths[0] = operands[0].depth + _ADDEND_DEPTH
    return Fragment(_SLOT.sub(put, template), max(depths), tightness)


def double(text: str) -> str:
    return f"CAST({text} AS DOUBLE PRECISION)"


def number(value: float, dialect: str) -> str:
    """Never a whole number, which would divide as one, nor DuckDB's decimal, which overflows."""
    digits, is_negative = repr(abs(float(value))), math.copysign(1, value) < 0
    if math.isnan(value):
        return double("NULL")
    if math.isinf(value):
        digits = "9e999" if dialect == "sqlite" else double("'Infinity'")
    elif dialect == "duckdb" and "e" not in digits:
        digits += "e0"
    elif dialect == "postgres" and is_negative and not value:  # its decimals have no −0
        digits = double(digits)
    return "-" * is_negative + digits


def _quoted(text: str, mark: str) -> str:
    return mark + text.replace(mark, 2 * mark) + mark


def string(text: str) -> str:
    return _quoted(text, "'")


def identifier(name: str, dialect: str) -> str:
    """In double quotes, SQLite would take the name of an absent column for text, and so for 0."""
    return _quoted(name, "`" if dialect == "sqlite" else '"')


def among(text: str, labels: Iterable[str]) -> str:
    words = list(map(string, labels))
    return f"{text} = {words[0]}" if len(words) == 1 else f"{text} IN ({', '.join(words)})"


def cases(branches: Sequence[tuple[str, str]], other: str = "", of: str = "") -> str:
    """CASE [of] WHEN … THEN … [ELSE other] END, or just `other` if there is no branch."""
    if not branches:
        return other
    clauses = [f"WHEN {test} THEN {value}" for test, value in branches]
    clauses += [f"ELSE {other}"] * bool(other)
    space = "\n    " if len(branches) > 1 else " "
    return space.join([f"CASE {of}".rstrip(), *clauses, "END"])
