"""A model's arithmetic in SQL, where NULL stands for NaN and no row may raise an error."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from sqlglot import exp

from .._core import primitives as ops
from .._core.columns import OTHER_LEVEL, Column
from .._core.graph import Node, Token, arity
from .sql_columns import Markers, SqlColumn
from .sql_fragments import Fragment, among, fill, literal
from .sql_guards import INFINITY, Guards
from .sql_ranges import TESTS, of_column
from .statements import Dialect

# Before 3.46, SQLite's parser holds 100 symbols, of which the query around a formula needs some.
# The others' limit keeps sqlglot within Python's stack. PostgreSQL's guards repeat much more.
DIALECTS = {
    name: Dialect("SQL", "ERF({0})", deepest, math.inf, longest_repeated)
    for name, deepest, longest_repeated in (
        ("sqlite", 50, 200),
        ("duckdb", 150, 200),
        ("postgres", 150, 12),
    )
}
_COMPARING = ops.MIN, ops.MAX, ops.FILL, *TESTS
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
        self.reading: list[tuple[Fragment, Fragment]] = []
        self.prefixes = {stem: _unused_prefix(stem, columns) for stem in "tc"}

    def _variable(self, stem: str, number: int, value: Fragment) -> Fragment:
        name = exp.column(f"{self.prefixes[stem]}{number}")
        return replace(value, tree=name, length=1, depth=0, is_leaf=True)

    def _bind(self, value: Fragment) -> Fragment:
        if value.is_leaf:
            return value
        self.reading.append((self._variable("c", len(self.reading), value), value))
        return self.reading[-1][0]

    def variable(self, number: int, value: Fragment) -> Fragment:
        return self._variable("t", number, value)

    def input(self, place: int) -> Fragment:
        column = self.column(place)
        labels = (place, False) if column.column.levels else None
        return replace(column.value, range=of_column(column.column, self._reach), labels_of=labels)

    def literal(self, value: float) -> Fragment:
        return literal(value, self.name)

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
        constants = [each.constant for each in operands]
        if op != ops.CALL and None not in constants:  # PostgreSQL would compute with decimals
            with np.errstate(all="ignore"):
                return self.literal(float(ops.PRIMITIVES[op].numpy(*np.array(constants))))
        span = self._guards(op).result(op, *(each.range for each in operands))
        labels = operands[0].labels_of if operands else None
        if labels and (test := self._label_test(op, *labels, constants[-1])):
            template, operands = "CASE WHEN {0} THEN 1 ELSE 0 END", [test]
        if op == ops.CALL:
            operands = [x if x.constant is None else self._double(x) for x in operands]
        whole = fill(template, self.name, *operands, is_native=op == ops.CALL)
        if op == ops.CALL or (op in TESTS and self.name == "postgres"):
            whole = self._double(whole)
        is_filled = op == ops.FILL and constants[1] == OTHER_LEVEL
        labels = (labels[0], True) if labels and is_filled else None
        return replace(whole, range=span, labels_of=labels)

    def _double(self, value: Fragment) -> Fragment:
        return fill("CAST({0} AS DOUBLE PRECISION)", self.name, value)

    def _label_test(
        self, op: int, place: int, is_filled: bool, code: float | None
    ) -> Fragment | None:
        """A test of the label itself reads better than one of its code."""
        column = self.column(place)
        if op == ops.MISSING and not is_filled:
            return column.is_missing
        if op == ops.EQUAL and code == OTHER_LEVEL:
            template = "{0} IS NULL" if is_filled else "{0} IS NULL AND NOT ({1})"
            return fill(template, self.name, column.level, column.is_missing)
        if op == ops.EQUAL and code is not None and code in range(len(column.column.levels)):
            return among(column.level, [column.column.levels[int(code)]])
        return None

    def finished(self, value: Fragment) -> Fragment:
        """A double, or NULL where `predict` has no finite number."""
        if value.constant is not None and self.name == "postgres":
            value = replace(self._double(value), range=value.range)
        span = value.range
        odd = {INFINITY: span.high == math.inf, f"-{INFINITY}": span.low == -math.inf}
        template = "{0}"
        for each, is_possible in (odd | {"'NaN'": self._has_nan(value)}).items():
            template = f"NULLIF({template}, {each})" if is_possible else template
        return value if template == "{0}" else fill(template, self.name, value)


def _unused_prefix(prefix: str, columns: Sequence[Column]) -> str:
    """Inside a step, a variable would hide a column of its name."""
    stems = {column.name.lower().rstrip("0123456789") for column in columns}
    while prefix in stems:
        prefix += "_"
    return prefix
