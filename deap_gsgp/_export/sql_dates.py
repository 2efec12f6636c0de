"""A column of dates or times in SQL, as days since 1970 in UTC."""

from .._core.columns import SEVERAL_ZONES
from .sql_fragments import Fragment, cases, fill, literal, string
from .sql_labels import Bind
from .zones import offset_changes

_DAY = 86_400
_SECONDS = "CAST(EXTRACT(EPOCH FROM {0}) AS DOUBLE PRECISION)"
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


def unreadable(raw: Fragment, zone: str | None, dialect: str) -> Fragment | None:
    """The test for a value, other than NULL, that stands for no instant."""
    tests = [_NO_DATE.get(dialect), _LACKS_ZONE[dialect] * (zone == SEVERAL_ZONES)]
    if not any(tests):
        return None
    template = f"{{0}} IS NOT NULL AND ({' OR '.join(filter(None, tests))})"
    return fill(template, dialect, raw, is_native=True)


def days(raw: Fragment, zone: str | None, dialect: str, bind: Bind) -> Fragment:
    def native(template: str, *operands: Fragment) -> Fragment:
        return fill(template, dialect, *operands, is_native=True)

    seconds = native(_SQLITE_SECONDS if dialect == "sqlite" else _SECONDS, raw)
    if zone not in (None, SEVERAL_ZONES):
        # PostgreSQL takes a name such as CET for a fixed offset, and reverses the sign of -06:00.
        if "/" in zone and dialect != "sqlite":
            local = native("CAST({0} AS TIMESTAMP) AT TIME ZONE {1}", raw, string(zone))
            in_zone = native(_SECONDS, local)
        else:
            seconds = bind(seconds)
            in_zone = native("{0} - {1}", seconds, _offset(seconds, zone, dialect))
        seconds = cases([(native(_LACKS_ZONE[dialect], raw), in_zone)], seconds)
    return fill(f"{{0}} / {_DAY}", dialect, seconds)


def _offset(local: Fragment, zone: str, dialect: str) -> Fragment:
    def seconds(count: float) -> Fragment:
        return literal(float(round(count * _DAY)), dialect)

    (_, first), *changes = offset_changes(zone)
    branches = [
        (fill("{0} >= {1}", dialect, local, seconds(start)), seconds(offset))
        for start, offset in reversed(changes)
    ]
    return cases(branches, seconds(first))
