"""A time zone as a table, for the interpreter and the languages that know no zones."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import pairwise

from .columns import zone_named

_DAY = 86_400
_YEARS = range(1900, 2101)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@lru_cache
def offset_changes(zone: str) -> Sequence[tuple[float, float]]:
    """From each local day number since 1970 on, the offset in days: UTC is local time minus it.

    The first starts at −inf. A local time that is skipped or repeated takes the lower offset.
    """
    rules = zone_named(zone)

    def offset(second: int) -> float:
        time = (_EPOCH + timedelta(0, second)).astimezone(rules)
        return time.utcoffset().total_seconds()  # type: ignore[union-attr]

    def first_second(wanted: float, midnight: int) -> int:
        seconds = range(midnight, midnight + _DAY)
        return midnight + bisect_left(seconds, True, key=lambda each: offset(each) == wanted)

    ends = (int(_EPOCH.replace(year).timestamp()) for year in (_YEARS.start, _YEARS.stop))
    midnights = range(next(ends), next(ends), _DAY)
    changes = [(-math.inf, offset(midnights[0]) / _DAY)]
    for start, (old, new) in zip(midnights, pairwise(map(offset, midnights)), strict=False):
        if old != new:
            changes.append(((first_second(new, start) + new) / _DAY, new / _DAY))
    return changes
