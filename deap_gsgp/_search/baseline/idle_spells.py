"""The time before a launch and after an end, in which a target is 0 beyond any chance.

Under a log link no smooth trend can reach such a level, and seasons would be bent to help.
"""

from typing import Any

import numpy as np
import pandas as pd

from ..._core.graph import Node, apply, variable
from ..._core.lookup import Lookup
from ..._core.primitives import GREATER, MAX, MUL, SUB
from ..._data.dates import DateColumn
from ..._data.rows import Rows

_MISSED_EVENTS, _PAUSES = 20, 1.5


def _edges(time: DateColumn, rows: Rows, codes: Any, side: int) -> Any:
    """By each code that has one, the day of its launch; or with the side −1, of its end."""
    table = pd.DataFrame({"day": side * rows.columns[time.place], "is_event": rows.target != 0})
    table = table.assign(code=codes).dropna()
    first = table["code"].map(table[table["is_event"]].groupby("code")["day"].min())
    idle = table[table["day"] < first].groupby("code")["day"]
    # The rate is that of the rows next to the edge.
    near = table[table["day"] >= first].sort_values(["day", "is_event"]).groupby("code")
    rates = near.head(5 * _MISSED_EVENTS).groupby("code")["is_event"].mean()
    edges = (idle.max() + near["day"].min()) / 2
    # A season's pause is no end.
    events = table[table["is_event"]].sort_values("day")
    pauses = events["day"].groupby(events["code"]).diff().groupby(events["code"]).max()
    is_long = (edges - idle.min()).gt(_PAUSES * pauses.fillna(0.0).reindex(edges.index))
    return side * edges[is_long & (idle.size() * rates > _MISSED_EVENTS)]


def launch_and_end(time: DateColumn, rows: Rows) -> list[float]:
    if rows.target.all():
        return []
    return [day for side in (1, -1) for day in _edges(time, rows, 0, side).tolist()]


def is_idle(time: DateColumn, rows: Rows, place: int, count: int) -> Node | None:
    """A test for the spells of the labels of a column, of which there are so many."""
    test = None
    for side, origin in ((1, time.end), (-1, time.end - time.span)) * (not rows.target.all()):
        if len(edges := _edges(time, rows, rows.columns[place], side)):
            # A label without a spell, or a new one, has 0 and never passes.
            scales = np.zeros(count)
            scales[edges.index.astype(int)] = 1 / (edges - origin)
            share = apply(MUL, Lookup(scales).of(variable(place)), apply(SUB, time.days, origin))
            own = apply(GREATER, share, 1.0)
            test = apply(MAX, test, own) if test else own
    return test
