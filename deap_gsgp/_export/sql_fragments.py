"""Pieces of a sqlglot tree, and templates filled with them. No user's text is ever parsed."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import sqlglot
from sqlglot import exp

from .sql_ranges import Range, exactly

_OPERAND = "operand_"
_TIGHTNESS = {exp.Add: 2, exp.Sub: 2, exp.Mul: 3, exp.Div: 3, exp.Neg: 4}
# A sum that runs from left to right opens no bracket, but a database's tree is only 1,000 high.
_NEXT_ADDEND = 0.25


@dataclass(frozen=True)
class Fragment:
    """`length` counts nodes, and `depth` the symbols that SQLite's parser would hold at once."""

    tree: Any
    length: int = 1
    depth: float = 0
    is_leaf: bool = False
    #: What is known of its value on any row, which spares a guard.
    range: Range = field(default_factory=Range)
    #: The value of a literal.
    constant: float | None = None
    #: The column of labels whose code it is, and whether a gap has the code of an unseen label.
    labels_of: tuple[int, bool] | None = None


def literal(value: float, dialect: str) -> Fragment:
    """Never a whole number, which would divide as one, nor DuckDB's decimal, which overflows."""
    digits = repr(abs(value))
    tree: Any
    if math.isnan(value):
        return Fragment(exp.cast(exp.null(), "double"), is_leaf=True)
    if math.isinf(value) and dialect != "sqlite":
        tree = exp.cast(exp.Literal.string("Infinity"), "double")
    else:
        digits += "e0" * (dialect == "duckdb" and "e" not in digits)
        tree = exp.Literal(this="9e999" if math.isinf(value) else digits, is_string=False)
    if math.copysign(1, value) < 0:  # PostgreSQL's decimals have no −0
        tree = exp.Neg(this=tree if value or dialect != "postgres" else exp.cast(tree, "double"))
    return Fragment(tree, is_leaf=True, range=exactly(value), constant=value)


def string(text: str) -> Fragment:
    return Fragment(exp.Literal.string(text), is_leaf=True)


@lru_cache(maxsize=256)
def _parsed(template: str, count: int, dialect: str, is_native: bool) -> Any:
    text = template.format(*(f"{_OPERAND}{place}" for place in range(count)))
    if is_native:
        try:
            return sqlglot.parse_one(f"({text})", dialect).this
        except sqlglot.errors.SqlglotError:
            raise ValueError(f"The template {template[1:-1]!r} is not SQL of {dialect}.") from None
    tree = sqlglot.parse_one(text, "postgres")
    for extreme in tree.find_all(exp.Least, exp.Greatest) if dialect == "sqlite" else ():
        extreme.set("ignore_nulls", None)  # its own keep a NULL, as NumPy's keep a NaN
    for number in [each for each in tree.find_all(exp.Literal) if not each.is_string]:
        number.replace(literal(float(number.this), dialect).tree)
    return tree


def fill(template: str, dialect: str, *operands: Fragment, is_native: bool = False) -> Fragment:
    """A template is in PostgreSQL's words and its numbers are doubles, unless it `is_native`."""
    tree = _parsed(template, len(operands), dialect, is_native).copy()
    nodes = list(tree.walk())
    length, depth = len(nodes), 0.0
    for slot in nodes:
        if isinstance(slot, exp.Column) and slot.name.startswith(_OPERAND):
            operand = operands[int(slot.name.removeprefix(_OPERAND))]
            piece = _unattached(operand)
            length, depth = length + operand.length, max(depth, operand.depth + _put(piece, slot))
    return Fragment(tree, length, depth)


def _put(piece: Any, slot: Any) -> float:
    """Put the piece in the slot, in brackets if need be, and give the depth that this adds."""
    parent, is_left = slot.parent, slot.arg_key == "this"
    outer = 1 if isinstance(parent, exp.Predicate) else _TIGHTNESS.get(type(parent), 5)
    is_enclosed = isinstance(parent, exp.Func | exp.Paren)
    needs_brackets = not is_enclosed and _TIGHTNESS.get(type(piece), 6) < outer + (not is_left)
    piece = slot.replace(exp.Paren(this=piece) if needs_brackets else piece)
    if is_left and type(piece) is type(parent) is exp.Add and parent.parent is None:
        return _NEXT_ADDEND
    depth = float(needs_brackets)
    while parent is not None:
        is_later_argument = piece.arg_key in ("expression", "expressions")
        depth += 3 + 2 * is_later_argument if isinstance(parent, exp.Func) else 2
        piece, parent = parent, parent.parent
    return depth


def among(text: Fragment, labels: Iterable[str]) -> Fragment:
    words = [exp.Literal.string(label) for label in labels]
    tree = text.tree.copy()
    test = tree.eq(words[0]) if len(words) == 1 else exp.In(this=tree, expressions=words)
    return replace(text, tree=test, length=text.length + len(words), depth=text.depth + 2)


def among_markers(text: Fragment, markers: Iterable[str]) -> Fragment:
    """As `among`, on one line however many they are."""
    if not all(map(str.isprintable, markers := sorted(markers))):
        return among(text, markers)
    line = exp.Var(this=", ".join(exp.Literal.string(marker).sql() for marker in markers))
    return replace(among(text, markers), tree=exp.In(this=text.tree.copy(), expressions=[line]))


def cases(
    branches: Sequence[tuple[Fragment, Fragment]],
    other: Fragment | None = None,
    of: Fragment | None = None,
) -> Fragment:
    """CASE [of] WHEN … THEN … [ELSE other] END, or just `other` if there is no branch."""
    if other and not branches:
        return other
    parts = [part for pair in (*branches, (other, of)) for part in pair if part]
    tree = exp.Case(
        this=of and _unattached(of),
        ifs=[exp.If(this=_unattached(test), true=_unattached(value)) for test, value in branches],
        default=other and _unattached(other),
    )
    return Fragment(tree, sum(x.length for x in parts), max(x.depth for x in parts) + 6)


def _unattached(code: Fragment) -> Any:
    return code.tree.copy() if code.tree.parent else code.tree
