"""A column of dates or times in SQL, as days since 1970 in UTC."""

from .._core.columns import SEVERAL_ZONES
from .._core.zones import offset_changes
from .sql_fragments import cases, double, number, string
from .sql_labels import Bind

_DAY = 86_400
_SECONDS = double("EXTRACT(EPOCH FROM {0})")
# A Julian day blurs the milliseconds and drops the rest, so the fraction is read from the text.
_FRACTION = "(SUBSTR({0}, 20, 1) = '.') * CAST(SUBSTR({0}, 20) AS REAL)"
_SQLITE_SECONDS = f"ROUND((JULIANDAY({{0}}) - 2440587.5) * {_DAY} - {_FRACTION}) + {_FRACTION}"
_NO_DATE = {
    # JULIANDAY also takes a bare number, a time of day, 'now' and 31 February.
    "sqlite": "JULIANDAY({0}) IS NULL "
    "OR COALESCE(DATE(SUBSTR({0}, 1, 10), '+0 days'), '') <> SUBSTR({0}, 1, 10)",
    "duckdb": "ISINF({0})",
}
_LACKS_ZONE = {
    "sqlite": "NOT SUBSTR({0}, 11) GLOB '*[-+Zz]*'",
    "duckdb": "TYPEOF({0}) <> 'TIMESTAMP WITH TIME ZONE'",
    # COALESCE looks through a domain.
    "postgres": "PG_TYPEOF(COALESCE({0}, NULL)) <> PG_TYPEOF(NOW())",
}


def unreadable(raw: str, zone: str | None, dialect: str) -> str:
    """The test for a value, other than NULL, that stands for no instant; empty if all do."""
    tests = [_NO_DATE.get(dialect), _LACKS_ZONE[dialect] * (zone == SEVERAL_ZONES)]
    test = " OR ".join(filter(None, tests)).format(raw)
    return test and f"{raw} IS NOT NULL AND ({test})"


def days(raw: str, zone: str | None, dialect: str, bind: Bind) -> str:
    seconds = (_SQLITE_SECONDS if dialect == "sqlite" else _SECONDS).format(raw)
    if zone not in (None, SEVERAL_ZONES):
        # PostgreSQL takes a name such as CET for a fixed offset, and reverses the sign of -06:00.
        if "/" in zone and dialect != "sqlite":
            in_zone = _SECONDS.format(f"CAST({raw} AS TIMESTAMP) AT TIME ZONE {string(zone)}")
        else:
            seconds = bind(seconds)
            in_zone = f"{seconds} - {_offset(seconds, zone, dialect)}"
        seconds = cases([(_LACKS_ZONE[dialect].format(raw), in_zone)], seconds)
    return f"({seconds}) / {_DAY}"


def _offset(local: str, zone: str, dialect: str) -> str:
    def seconds(count: float) -> str:
        return number(round(count * _DAY), dialect)

    (_, first), *changes = offset_changes(zone)
    branches = [(f"{local} >= {seconds(start)}", seconds(offset)) for start, offset in changes]
    return cases(branches[::-1], seconds(first))
