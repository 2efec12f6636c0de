"""`Column.code_of` in SQL, whatever a column's type and collation, and the database's locale."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from unicodedata import combining, is_normalized

import numpy as np

from .._core.columns import SPACES, Column, label_key
from .sql_fragments import among, cases, string
from .sql_tables import by_text

#: It gives a variable for a part that is to be computed once for each row.
Bind = Callable[[str], str]

_CODES = [str(ord(space)) for space in SPACES]
_CLASS = "[{}]+".format("".join(rf"\u{ord(space):04x}" for space in SPACES))
# PostgreSQL's cast would drop the padding of a char(n), which its drivers keep.
_TEXT = {
    "sqlite": "CAST({0} AS TEXT)",
    "duckdb": "CAST({0} AS TEXT)",
    "postgres": "CONCAT({0})",
}
# Its text for a date depends on the session's DateStyle, but its JSON does not.
_ISO_TEXT = "REPLACE(BTRIM(CAST(TO_JSONB({0}) AS TEXT), CHR(34)), 'T', ' ')"
# These are ASCII, so that they survive any editor and any encoding of the database.
_TRIMMED = {
    "sqlite": f"TRIM({{0}}, CHAR({', '.join(_CODES)}))",
    "duckdb": f"TRIM({{0}}, CHR({') || CHR('.join(_CODES)}))",
    "postgres": f"REGEXP_REPLACE({{0}}, '^{_CLASS}|{_CLASS}$', '', 'g')",
}
# Where LOWER and Python differ on an ASCII letter: the kelvin sign is a k, and İ is no i.
_BEFORE_LOWER = {
    "sqlite": ("k", "REPLACE({0}, CHAR(8490), 'k')"),
    "duckdb": ("i", "REPLACE({0}, CHR(304), CHR(305))"),
    "postgres": ("k", r"REGEXP_REPLACE({0}, '\u212a', 'k', 'g')"),
}
# Not LIKE, whose % a driver may take for a parameter.
_HAS_ONE_POINT = "LENGTH({0}) = LENGTH(REPLACE({0}, '.', '')) + 1 AND RTRIM({0}, '.') = {0}"
_DOTTED_I = "İ"
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_FLOAT = re.compile(_NUMBER.pattern + "(e[-+][0-9]+)?")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?: [-+:.0-9]+)?")
_TIME = re.compile(r"([-0-9]{10} [0-9:]{8})(\.[0-9]+)?([-+][0-9:]{5})?")


def as_number(text: str) -> float | None:
    return float(text) if _FLOAT.fullmatch(text) else None


def _as_printed(key: str) -> list[str]:
    """The keys of a database's own text for a number or a time, which Python prints otherwise."""
    if time := _TIME.fullmatch(key):
        whole, fraction, offset = time.groups("")
        return [whole + fraction.rstrip("0") + offset.removesuffix(":00")]
    if (number := as_number(key)) is None or key not in (repr(number), f"{number:.0f}"):
        return []
    short = f"{number:.15g}"
    texts = [repr(number), short if "." in short else short.replace("e", ".0e")]
    texts.append(np.format_float_positional(number))
    if abs(number) >= 1e6:
        texts.append(np.format_float_scientific(number, trim="-"))
    if abs(number) < 1e38 and float(single := np.float32(number)) == number:
        texts.append(str(single))
    return [label_key(text.removesuffix(".")) for text in texts]


@cache
def _capitals() -> dict[str, list[str]]:
    found = defaultdict(list, {"ς": ["Σ"]})
    for letter in map(chr, range(0x1F000)):
        if letter.lower() != letter:
            found[letter.lower()].append(letter)
    return dict(found)


def _needs_pattern(key: str) -> bool:
    """Whether it has a letter that only some databases' LOWER knows, or an accent apart."""
    is_apart = _DOTTED_I.lower() in key or not is_normalized("NFC", key)
    return is_apart or any(not x.isascii() and x in _capitals() for x in key)


def _pattern(key: str, dialect: str) -> str:
    """A GLOB or a regular expression for the texts that have this key."""
    parts = []
    for place, letter in enumerate(key):
        before, after = key[:place], key[place + 1 :]
        others = [x for x in _capitals().get(letter, ()) if (before + x + after).lower() == key]
        if others or (dialect == "sqlite" and letter in "*?["):
            parts.append(f"[{letter}{''.join(others)}]")
        elif dialect == "postgres" and combining(letter):  # which a Latin-1 database lacks
            parts.append(rf"\U{ord(letter):08x}")
        else:
            parts.append(letter if dialect == "sqlite" else re.escape(letter))
    return "".join(parts) if dialect == "sqlite" else f"^{''.join(parts)}$"


class Texts:
    """A raw column as text that compares byte by byte."""

    def __init__(self, raw: str, dialect: str, levels: Sequence[str]) -> None:
        self._dialect, self._collation = dialect, "BINARY" if dialect == "sqlite" else '"C"'
        are_dates = dialect == "postgres" and levels and all(map(_DATE.fullmatch, levels))
        text = (_ISO_TEXT if are_dates else _TEXT[dialect]).format(raw)
        self.exact = f"{text} COLLATE {self._collation}"
        self.trimmed = _TRIMMED[dialect].format(self.exact)

    def lower(self, trimmed: str, keys: Iterable[str]) -> str:
        """Fit to compare with these keys, none of which needs a pattern."""
        letter, template = _BEFORE_LOWER[self._dialect]
        is_needed = any(letter in key for key in keys)
        return f"LOWER({template.format(trimmed) if is_needed else trimmed})"

    def level(self, column: Column, exact: str, bind: Bind) -> str:
        """The level that the text stands for, or NULL. Most rows need only the first test."""
        spelt = {x: code for key, code in column.spellings.items() for x in _as_printed(key)}
        for ambiguous in map(label_key, column.levels):
            spelt.pop(ambiguous, None)
        levels = {key: column.levels[code] for key, code in (spelt | column.spellings).items()}
        patterns = [key for key in levels if _needs_pattern(key)]
        numbers = {key: levels[key] for key in levels if _NUMBER.fullmatch(key)}
        text = trimmed = bind(self.trimmed) if patterns or numbers else self.trimmed
        if any(_DOTTED_I.lower() in key for key in patterns):
            text = bind(f"REPLACE({trimmed}, '{_DOTTED_I}', '{_DOTTED_I.lower()}')")
        branches = [(among(exact, column.levels), exact)]
        for key in patterns:
            matches = "GLOB" if self._dialect == "sqlite" else "~"
            test = f"{text} {matches} {string(_pattern(key, self._dialect))}"
            branches.append((test, string(levels.pop(key))))
        other = self._looked_up(self.lower(trimmed, levels), levels, bind)
        if numbers:
            other = f"COALESCE({other}, {self._by_decimal(trimmed, numbers, bind)})"
        return f"{cases(branches, other)} COLLATE {self._collation}"

    def _by_decimal(self, text: str, levels: dict[str, str], bind: Bind) -> str:
        if self._dialect == "duckdb":  # which prints a DECIMAL(2, 2) as .50
            levels = levels | {re.sub(r"^(-?)0(\.|$)", r"\1\2", x): levels[x] for x in levels}
        key = f"RTRIM(RTRIM({text}, '0'), '.')"
        return cases([(_HAS_ONE_POINT.format(text), self._looked_up(key, levels, bind))])

    def _looked_up(self, key: str, levels: dict[str, str], bind: Bind) -> str:
        values = {each: string(level) for each, level in levels.items()}
        return by_text(key, values, "", self._dialect, bind)
