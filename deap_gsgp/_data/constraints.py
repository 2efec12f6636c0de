"""What a model must keep to: `monotonic_cst` and `max_interaction`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

from .._core.checks import unknown_name
from .._core.columns import Column


@dataclass(frozen=True)
class Constraints:
    """`directions` has 1 or −1 for each of the `columns` that must be monotone.

    Under `max_interaction` a score is a bare sum of terms that tables can hold exactly.
    """

    directions: Mapping[int, int] = field(default_factory=dict)
    max_interaction: int | None = None
    columns: Sequence[Column] = ()

    def __bool__(self) -> bool:
        return bool(self.directions or self.max_interaction)

    @property
    def name(self) -> str:
        """That of an argument that set them."""
        return "monotonic_cst" if self.directions else "max_interaction"


def _place(key: Any, columns: Sequence[Column]) -> int:
    """A frame's column with the label 3 is named x3, wherever it stands."""
    places = {column.name: place for place, column in enumerate(columns)}
    found = {places.get(key)}
    if isinstance(key, Integral):
        found = {places.get(f"x{key}"), int(key) if 0 <= int(key) < len(columns) else None}
    readings = [place for place in found if place is not None]
    if not readings:
        raise unknown_name("column in monotonic_cst", key, places)
    if len(readings) > 1:
        names = " or ".join(repr(columns[place].name) for place in sorted(readings))
        raise ValueError(f"In monotonic_cst, {key} could be a label or a place: write {names}.")
    return readings[0]


def read_directions(given: Any, columns: Sequence[Column]) -> dict[int, int]:
    """1 or −1 by the place of each column that must be monotone.

    `given` is None, a dict by the columns' names or places, or a sequence with an item for each.
    """
    if given is None:
        return {}
    if isinstance(given, str) or not hasattr(given, "__len__"):
        raise TypeError(f'monotonic_cst must be a dict such as {{"age": 1}}, not {given!r}.')
    if hasattr(given, "items"):
        pairs = [(_place(key, columns), direction) for key, direction in given.items()]
    elif len(pairs := list(enumerate(given))) != len(columns):
        raise ValueError(
            f"monotonic_cst has {len(given)} item(s), but X has {len(columns)} column(s)."
        )
    directions = {}
    for place, direction in pairs:
        column = columns[place]
        if isinstance(direction, str) or direction not in (-1, 0, 1):
            raise ValueError(
                f"monotonic_cst takes 1, -1 or 0 for {column.name!r}, not {direction!r}."
            )
        if direction and column.kind == "category":
            raise ValueError(
                f"Column {column.name!r} holds labels, which have no order to rise or fall along. "
                "Give it as numbers, or as true and false."
            )
        if direction:
            directions[place] = int(direction)
    return directions
