"""A table of any length within one SQL expression, searched in far less than its length."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

from .._core.lookup import Lookup
from .sql_fragments import cases, number, string

_BRANCHES = 50
# SQLite and DuckDB prepare a CASE in the square of its length, so past this they get VALUES.
_LONGEST_CASE = 2000
# DuckDB joins to those by a hash, and SQLite scans them.
_VALUES = {"sqlite": 300, "duckdb": 10**9}


def _narrowed(key: str, starts: Sequence[str], most: int, among: Callable[[slice], str]) -> str:
    """CASEs that narrow the ascending `starts` down to at `most` so many, which `among` gets."""

    def within(first: int, end: int) -> str:
        if end - first <= most:
            return among(slice(first, end))
        width = max(-(-(end - first) // _BRANCHES), most)
        *cuts, last = pairwise([*range(first, end, width), end])
        return cases([(f"{key} < {starts[b]}", within(a, b)) for a, b in cuts], within(*last))

    return within(0, len(starts))


def _by_key(key: str, pairs: Sequence[tuple[str, str]], other: str, dialect: str) -> str:
    """The value that is paired with the key. The keys ascend."""

    def listed(own: slice) -> str:
        rows = ",\n    ".join(f"({entry}, {value})" for entry, value in pairs[own])
        table = f"WITH entries(entry, value) AS (VALUES {rows})"
        found = f"({table} SELECT value FROM entries WHERE entry = {key})"
        return f"COALESCE({found}, {other})" if other else found

    keys = [entry for entry, _ in pairs]
    if len(pairs) > _LONGEST_CASE and dialect in _VALUES:
        return _narrowed(key, keys, _VALUES[dialect], listed)
    return _narrowed(key, keys, _BRANCHES, lambda own: cases(pairs[own], other, key))


def by_text(
    key: str, values: Mapping[str, str], other: str, dialect: str, bind: Callable[[str], str]
) -> str:
    """For a text that compares byte by byte, as Python's own order does in UTF-8."""
    key = bind(key) if len(values) > _BRANCHES and not key.isidentifier() else key
    return _by_key(key, [(string(text), values[text]) for text in sorted(values)], other, dialect)


def by_number(key: str, table: Lookup, dialect: str) -> str:
    starts, values = (
        [number(x, dialect) for x in each.tolist()] for each in (table.starts, table.values)
    )
    zero = number(0.0, dialect)
    if len(starts) > _LONGEST_CASE and table.starts[0] == 0:  # those of a zone are no codes
        found = _by_key(f"FLOOR({key})", [*zip(starts, values, strict=True)], zero, dialect)
        return cases([(f"{key} >= {starts[-1]}", values[-1])], found)

    def among(own: slice) -> str:
        pairs = zip(starts[own], values[own], strict=True)
        return cases([(f"{key} >= {start}", value) for start, value in pairs][::-1], zero)

    return _narrowed(key, starts, _BRANCHES, among)
