"""A model's arithmetic in SQL, where NULL stands for NaN and no row may raise an error."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import sqlglot

from .._core import primitives as ops
from .._core.columns import OTHER_LEVEL, Column
from .._core.graph import Node, Token, arity
from .._core.lookup import Lookup
from .sql_columns import Markers, SqlColumn
from .sql_fragments import Fragment, among, double, fill, measured, number
from .sql_guards import Guards
from .sql_ranges import TESTS, Range, exactly, of_column, range_of
from .sql_tables import by_number
from .statements import Dialect

# Before 3.46, SQLite's parser holds 100 symbols, of which the query around a formula needs some.
# The others nest 1,000 levels. PostgreSQL's guards repeat much more.
DIALECTS = {
    name: Dialect("SQL", "ERF({0})", deepest, math.inf, longest_repeated)
    for name, deepest, longest_repeated in (
        ("sqlite", 50, 1000),
        ("duckdb", 150, 1000),
        ("postgres", 150, 72),
    )
}
_LONG_ADDEND = 30  # in characters; a longer one begins a line
# A template's own numbers must be doubles too.
_NUMBER = re.compile(r"(?<![\w{])\d[\d.]*(e[-+]?\d+)?")
_COMPARING = ops.MIN, ops.MAX, ops.FILL, ops.IF, *TESTS
# These can make a number of an infinite operand. A quotient can only of its second.
_BOUNDING = *_COMPARING, ops.EXP, ops.POWER, ops.TANH, ops.SIGMOID, ops.ATAN, ops.DIV, ops.CALL


class _Outer(int):
    """The opcode of an operation that, if it is infinite, leaves the whole formula no number."""


def marked_tokens(tree: Node) -> Iterator[Token]:
    """Those of a whole formula, in which the outer operations are spared some guards."""
    pending = [True]
    for op, item in tree.tokens():
        is_outer = pending.pop()
        yield _Outer(op) if is_outer else op, item
        if op in (ops.QUOTIENT, ops.AQ):
            pending += [False, is_outer]
        else:
            pending += [is_outer and op not in _BOUNDING] * arity((op, item))


class SqlLanguage:
    """`reading` holds the assignments that read the columns, which come before any other."""

    def __init__(
        self, columns: Sequence[Column], name: str, markers: Markers | None, reach: float
    ) -> None:
        self.name, self.dialect, self._reach = name, DIALECTS[name], reach
        self.column = cache(lambda place: SqlColumn(columns[place], name, markers, self._bind))
        self.reading: dict[str, str] = {}
        self.prefixes = {stem: _unused_prefix(stem, columns) for stem in "tc"}

    def _bind(self, text: str) -> str:
        self.reading[name := f"{self.prefixes['c']}{len(self.reading)}"] = text
        return name

    def variable(self, number: int, value: Fragment) -> Fragment:
        name = f"{self.prefixes['t']}{number}"
        return Fragment(name, range=value.range, labels_of=value.labels_of)

    def input(self, place: int) -> Fragment:
        column = self.column(place)
        labels = (place, False) if column.column.levels else None
        span = of_column(column.column, self._reach)
        return replace(measured(column.value), range=span, labels_of=labels)

    def literal(self, value: float) -> Fragment:
        return Fragment(number(value, self.name), range=exactly(value), constant=value)

    def _guards(self, op: int) -> Guards:
        return Guards(self.name, keeps_infinity=not isinstance(op, _Outer))

    def _has_nan(self, value: Fragment) -> bool:
        return value.range.may_be_nan and self.name != "sqlite"

    def template(self, op: int, operands: list[Fragment]) -> str:
        template = self._guards(op).template(op, *(each.range for each in operands))
        if op in _COMPARING or template.startswith("CASE"):  # NaN would rank above every number
            for slot in (f"{{{place}}}" for place, x in enumerate(operands) if self._has_nan(x)):
                template = template.replace(slot, f"NULLIF({slot}, 'NaN')")
        return template

    def filled(self, op: int, template: str, operands: list[Fragment]) -> Fragment:
        if op == ops.CALL:
            return self._call(template, operands)
        constants, labels = [each.constant for each in operands], operands[0].labels_of
        if None not in constants:  # PostgreSQL would compute with decimals
            with np.errstate(all="ignore"):
                return self.literal(float(ops.PRIMITIVES[op].numpy(*np.array(constants))))
        span = self._guards(op).result(op, *(each.range for each in operands))
        if labels and (test := self._label_test(op, *labels, constants[-1])):
            template, operands = "CASE WHEN {0} THEN 1 ELSE 0 END", [measured(test)]
        if op in (*TESTS, ops.IF) and self.name == "postgres":
            template = double(template)
        if op in (ops.ADD, ops.SUB) and min(len(x.text) for x in operands) > _LONG_ADDEND:
            template = template.replace("{0} ", "{0}\n  ", 1)
        whole = fill(_NUMBER.sub(lambda x: number(float(x[0]), self.name), template), *operands)
        is_filled = op == ops.FILL and constants[1] == OTHER_LEVEL
        labels = (labels[0], True) if labels and is_filled else None
        return replace(whole, range=span, labels_of=labels)

    def look_up(self, table: Lookup, key: Fragment) -> Fragment:
        if key.labels_of:
            text = self.column(key.labels_of[0]).by_label(table.values.tolist(), 0.0)
        else:
            text = by_number(
                f"NULLIF({key.text}, 'NaN')" if self._has_nan(key) else key.text, table, self.name
            )
        sizes = np.abs(table.values[table.values != 0]).tolist() or [1.0]
        ends = min(table.values.min(), 0.0), max(table.values.max(), 0.0)
        return Fragment(double(text), 1, range=Range(*ends, min(sizes), max(sizes), False))

    def _call(self, template: str, operands: list[Fragment]) -> Fragment:
        """A user's own function, which gets doubles and gives one."""
        outline = double(template.format(*[double("x")] * len(operands)))
        try:
            sqlglot.parse_one(outline, self.name)
        except sqlglot.errors.SqlglotError:
            raise ValueError(f"The form {template[1:-1]!r} is not SQL of {self.name}.") from None
        text = double(template.format(*(double(each.text) for each in operands)))
        depth = measured(outline).depth + max(each.depth for each in operands)
        return Fragment(text, depth, range=range_of(ops.CALL))

    def _label_test(self, op: int, place: int, is_filled: bool, code: float | None) -> str | None:
        """A test of the label itself reads better than one of its code."""
        column = self.column(place)
        if op == ops.MISSING and not is_filled:
            return column.is_missing
        if op == ops.EQUAL and code == OTHER_LEVEL:
            return f"{column.level} IS NULL" + f" AND NOT ({column.is_missing})" * (not is_filled)
        if op == ops.EQUAL and code is not None and code in range(len(column.column.levels)):
            return among(column.level, [column.column.levels[int(code)]])
        return None

    def finished(self, value: Fragment) -> str:
        """A double, or NULL where `predict` has no finite number."""
        is_decimal = value.constant is not None and self.name == "postgres"
        text = double(value.text) if is_decimal else value.text
        for end in filter(math.isinf, (value.range.high, value.range.low)):
            text = f"NULLIF({text}, {number(end, self.name)})"
        return f"NULLIF({text}, 'NaN')" if self._has_nan(value) else text


def _unused_prefix(prefix: str, columns: Sequence[Column]) -> str:
    """Inside a step, a variable would hide a column of its name."""
    stems = {column.name.lower().rstrip("0123456789") for column in columns}
    while prefix in stems:
        prefix += "_"
    return prefix
