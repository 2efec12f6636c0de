"""The fields of a date, such as its weekday, on the clock of the zone of training."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .columns import SEVERAL_ZONES, Column
from .graph import Node, apply, apply_token, shared, variable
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
# In minutes. As a float in days, a time on the hour may lie a few microseconds before it.
_ROUNDING = 1e-6


class Step(NamedTuple):
    """The whole part of ((slope · x + offset) mod modulus) / divisor; without a modulus of 0."""

    slope: int = 1
    offset: float = 0
    modulus: int = 0
    divisor: int = 1

    def of(self, x: Node) -> Node:
        x = x if self.slope == 1 else apply(MUL, self.slope, x)
        x = apply(ADD, x, self.offset) if self.offset else x
        if self.modulus:
            turns = apply(FLOOR, apply(QUOTIENT, shared(x), self.modulus))
            x = apply(SUB, shared(x), apply(MUL, self.modulus, turns))
        if self.divisor > 1 or self.offset % 1:
            x = apply(FLOOR, x if self.divisor == 1 else apply(QUOTIENT, x, self.divisor))
        return shared(x)


# The Gregorian calendar by Neri and Schneider (2023). 1970-01-01 is a Thursday, and 719,468 days
# after 1 March of the year 0. A season counts from 1 March too, so that leap years do not move it.
_MINUTES = (Step(1440, _ROUNDING),)
_DAYS = *_MINUTES, Step(divisor=1440)
_SEASON = *_DAYS, Step(4, 4 * 719_468 + 3, 146_097, 4), Step(4, 3, 1461, 4)
STEPS = {
    "minute_of_day": (*_MINUTES, Step(modulus=1440)),
    "hour": (*_MINUTES, Step(modulus=1440, divisor=60)),
    "weekday": (*_DAYS, Step(offset=3, modulus=7)),
    "day_of_month": (*_SEASON, Step(5, 2, 153, 5), Step(offset=1)),
    "month": (*_SEASON, Step(5, 2 + 2 * 153, 12 * 153, 153), Step(offset=1)),
    "season": _SEASON,
}

N_VALUES = dict(zip(STEPS, (1440, 24, 7, 31, 12, 366), strict=True))


@lru_cache
def offsets_of(zone: str) -> Lookup:
    """What to add to days in UTC, to read the zone's clock."""
    starts, offsets = np.array(offset_changes(zone)).T
    return Lookup(offsets, np.maximum(starts - offsets - _ROUNDING / 1440, -1e9))


@dataclass(frozen=True)
class Field:
    """One of the `STEPS`, as a function of days since 1970 in UTC. Monday is 0.

    If it `takes_missing` dates, their field is −1.
    """

    kind: str
    zone: str | None = None
    takes_missing: bool = False
    arity = 1

    @property
    def name(self) -> str:
        """An identifier that no other field has, and hardly a column."""
        zone = (self.zone or "").translate(str.maketrans({"+": "p", "-": "m", "/": "_", ":": ""}))
        return "_".join(
            filter(None, [self.kind, "of_date", zone, "or_missing" * self.takes_missing])
        )

    def spelt(self, x: Node) -> Node:
        """In primitives, and a lookup for a zone whose offset changes."""
        days = apply(FILL, x, 0.0) if self.takes_missing else x
        if self.zone:
            offsets = offsets_of(self.zone)
            days = apply(
                ADD, days, offsets.of(days) if len(offsets.values) > 1 else offsets.values[0]
            )
        for step in STEPS[self.kind]:
            days = step.of(days)
        return apply(IF, apply(MISSING, x), -1.0, days) if self.takes_missing else days

    def call(self, x: Any) -> Any:
        rows = np.reshape(x, (1, -1)).astype(float)
        return evaluate_with_numpy([self.spelt(variable(0))], rows).reshape(np.shape(x))


def field_of(kind: str, place: int, column: Column) -> Node:
    """Times that came in several zones are read in UTC."""
    field = Field(kind, None if column.zone == SEVERAL_ZONES else column.zone, column.had_missing)
    return apply_token((CALL, field), variable(place))


def spelling_of_field(function: Any) -> Any:
    return function.spelt if isinstance(function, Field) else None


@lru_cache(maxsize=512)
def without_fields(node: Node) -> Node:
    """With those in its own tree spelt out."""
    return with_calls_spelt(node, spelling_of_field, {})
