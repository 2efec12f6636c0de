"""The labels that rules read and give, and the codes that stand for them in a formula."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.columns import OTHER_LEVEL, Column, level_label
from .._core.primitives import Array
from .._data.arrays import check_shape, names_of

Label = bool | int | float | str


def are_mixed(labels: Sequence[Label]) -> bool:
    return len({isinstance(label, str) for label in labels}) > 1


def label_array(labels: Sequence[Label]) -> Any:
    """As `predict` gives them: all of one type, unless text is mixed with others."""
    return np.array(labels, object if are_mixed(labels) else None)


def _table(X: Any, what: str) -> Any:
    table = np.asarray(X.astype(object) if hasattr(X, "astype") else X, dtype=object)
    if table.ndim != 2:
        raise ValueError(f"{what} must have shape (rows, inputs), not {table.shape}.")
    check_shape(table.shape, what)
    return table


def _distinct(values: Any, what: str) -> tuple[list[Label], list[Label]]:
    """A column's values, and each of them once."""
    listed = np.ravel(values).tolist()
    try:
        distinct = [x.item() if isinstance(x, np.generic) else x for x in dict.fromkeys(listed)]
    except TypeError:
        distinct = listed
    for value in distinct:
        is_label = isinstance(value, int | str) or (type(value) is float and math.isfinite(value))
        if not is_label:
            raise ValueError(
                f"{what} holds {value!r}, but a label is text, a finite number or a truth value. "
                'Give a missing one a name, such as "unknown".'
            )
    return listed, distinct


@dataclass
class LabelCodes:
    """`known` has those of each input and last those of the output. A label's code is its place.

    They belong to a primitive set, and each space adds its own at the end, so that an individual
    means the same on all of them.
    """

    known: list[list[Label]]

    def learn(self, X: Any, y: Any) -> list[list[int]]:
        table = _table(X, "X")
        if table.shape[1] != len(self.known) - 1:
            count = len(self.known) - 1
            raise ValueError(f"X has {table.shape[1]} columns, but the set has {count} inputs.")
        names = [f"Column {name!r} of X" for name in names_of(X) or range(table.shape[1])]
        columns = zip([*table.T, np.asarray(y, dtype=object)], [*names, "y"], strict=True)
        found, codes = [_distinct(*column)[1] for column in columns], []
        for known, labels in zip(self.known, found, strict=True):
            places = {level_label(label): place for place, label in enumerate(known)}
            labels.sort(key=lambda x: (isinstance(x, str), x))
            for label in labels:
                if places.setdefault(level_label(label), len(known)) == len(known):
                    known.append(label)
            codes.append([*dict.fromkeys(places[level_label(label)] for label in labels)])
        return codes

    def column(self, place: int, name: str = "") -> Column:
        return Column(name, "category", levels=tuple(map(level_label, self.known[place])))

    def code(self, place: int, label: Any) -> float:
        """Of a label in a formula, which must be known."""
        if (code := self.column(place).code_of(level_label(label))) == OTHER_LEVEL:
            where = "y" if place == -1 else f"column {place}"
            raise ValueError(f"{label!r} is no label of {where} in any space of this set.")
        return float(code)

    def _codes(self, place: int, values: Any, what: str) -> Array:
        column, (listed, distinct) = self.column(place), _distinct(values, what)
        codes = {label: column.code_of(level_label(label)) for label in distinct}
        return np.array([codes[label] for label in listed], np.float64)

    def encoded(self, X: Any, what: str) -> Array:
        """A label that no space has held equals none in any rule."""
        table = _table(X, what)
        if table.shape[1] != len(self.known) - 1:
            return np.empty(table.shape)  # for the caller to refuse
        columns = zip(names_of(X) or range(table.shape[1]), table.T, strict=True)
        codes = (
            self._codes(place, values, f"Column {name!r} of {what}")
            for place, (name, values) in enumerate(columns)
        )
        return np.array([*codes]).T

    def encoded_target(self, y: Any, what: str) -> Array:
        return self._codes(-1, np.asarray(y, dtype=object), what)

    def decoded(self, codes: Array) -> Any:
        return label_array(self.known[-1])[codes.astype(np.intp)]

    def begins(self, other: "LabelCodes") -> bool:
        """Whether each of these codes means the same there."""
        pairs = zip(self.known, other.known, strict=True)
        return self is other or all(own == theirs[: len(own)] for own, theirs in pairs)
