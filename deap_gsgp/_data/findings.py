"""What a baseline has shown of the dates and the groups, for the searches that have none."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._core.graph import Node
from .outlook import Outlook


@dataclass(frozen=True)
class Findings:
    #: How rows are related, and the keys of the clusters for standard errors.
    relations: Sequence[Any] = ()
    clusters: Sequence[Node] = ()
    #: The error and the course of a trend after the last date.
    drift: Node | None = None
    outlook: Outlook | None = None
    #: The days on which the level shifted, by the place of the time.
    breaks: Mapping[int, Sequence[float]] = field(default_factory=dict)
    #: Whether the trend and the calendar multiply; None without either.
    multiplies: bool | None = None
    has_calendar: bool = False
