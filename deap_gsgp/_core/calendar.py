"""The fields of a date, such as its weekday, on the clock of the zone that a model was fitted in."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from .columns import SEVERAL_ZONES, Column
from .graph import Node, apply, from_tokens, shared, variable
from .lookup import Lookup
from .numpy_evaluator import evaluate_with_numpy
from .primitives import ADD, CALL, FILL, FLOOR, IF, MISSING, MUL, QUOTIENT, SUB
from .substitution import with_calls_spelt
from .zones import offset_changes

YEAR = 365.2425
WEEKDAYS = "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
# The first and the last value of each. A season is the days since 1 March, so that a day of the
# year has the same one in a leap year.
FIELDS = {
    "minute_of_day": (0, 1439),
    "hour": (0, 23),
    "weekday": (0, 6),
    "day_of_month": (1, 31),
    "month": (1, 12),
    "season": (0, 365),
}
# In minutes. As a float in days, a time on the hour may lie a few microseconds before it.
_ROUNDING = 1e-6
# 1970-01-01 is a Thursday, and so many days after 1 March of the year 0.
_FIRST_WEEKDAY, _FIRST_DAY = 3, 719_468


def _whole(x: Node, divisor: float) -> Node:
    return apply(FLOOR, apply(QUOTIENT, x, divisor))


def _rest(x: Node, divisor: float) -> Node:
    return apply(SUB, shared(x), apply(MUL, divisor, _whole(shared(x), divisor)))


def _linear(slope: float, x: Node, offset: float) -> Node:
    return apply(ADD, apply(MUL, slope, x), offset)


def _on_clock(x: Node, zone: str | None) -> Node:
    if zone is None:
        return x
    starts, offsets = np.array(offset_changes(zone)).T
    if len(offsets) == 1:
        return apply(ADD, x, offsets.item())
    return apply(
        ADD, x, Lookup(offsets, np.maximum(starts - offsets - _ROUNDING / 1440, -1e9)).of(x)
    )


def _arithmetic(name: str, x: Node) -> Node:
    """The Gregorian calendar by the Euclidean affine functions of Neri and Schneider (2023)."""
    minutes = shared(apply(FLOOR, _linear(1440, x, _ROUNDING)))
    days = _whole(minutes, 1440)
    in_century = _whole(_rest(_linear(4, days, 4 * _FIRST_DAY + 3), 146_097), 4)
    season = _whole(_rest(_linear(4, in_century, 3), 1461), 4)
    fifths = _linear(5, season, 2)
    return {
        "minute_of_day": _rest(minutes, 1440),
        "hour": _rest(_whole(minutes, 60), 24),
        "weekday": _rest(apply(ADD, days, _FIRST_WEEKDAY), 7),
        "day_of_month": apply(ADD, _whole(_rest(fifths, 153), 5), 1),
        "month": apply(ADD, _rest(apply(ADD, _whole(fifths, 153), 2), 12), 1),
        "season": season,
    }[name]


@dataclass(frozen=True)
class Field:
    """One of the `FIELDS`, as a function of days since 1970 in UTC. Monday is 0.

    If it `takes_missing` dates, their field is −1.
    """

    kind: str
    zone: str | None = None
    takes_missing: bool = False
    arity = 1

    @property
    def name(self) -> str:
        """An identifier that no other field has."""
        zone = (self.zone or "").translate(str.maketrans({"+": "p", "-": "m", "/": "_", ":": ""}))
        return "_".join(filter(None, [self.kind, zone, "or_missing" * self.takes_missing]))

    def spelt(self, x: Node) -> Node:
        """In primitives, and a lookup for a zone whose offset changes."""
        if not self.takes_missing:
            return _arithmetic(self.kind, _on_clock(x, self.zone))
        known = _arithmetic(self.kind, _on_clock(apply(FILL, x, 0.0), self.zone))
        return apply(IF, apply(MISSING, x), -1.0, known)

    def call(self, x: Any) -> Any:
        rows = np.reshape(x, (1, -1)).astype(float)
        return evaluate_with_numpy([self.spelt(variable(0))], rows).reshape(np.shape(x))


def field_of(kind: str, place: int, column: Column) -> Node:
    """Times that came in several zones are read in UTC."""
    field = Field(kind, None if column.zone == SEVERAL_ZONES else column.zone, column.had_missing)
    return from_tokens([(CALL, field), *variable(place).tokens()])


def spelling_of_field(function: Any) -> Any:
    return function.spelt if isinstance(function, Field) else None


@lru_cache(maxsize=512)
def without_fields(node: Node) -> Node:
    """With those in its own tree spelt out."""
    return with_calls_spelt(node, spelling_of_field, {})
