"""Real databases that hold a table and run an exported expression on it."""

import sqlite3
from contextlib import closing, contextmanager
from functools import cache

import duckdb
import numpy as np
import pandas as pd
import postgres_server

DIALECTS = ["sqlite", "duckdb", "postgres"]
_TYPES = {"f": "DOUBLE PRECISION", "i": "INTEGER", "b": "BOOLEAN", "M": "TIMESTAMP"}


@cache
def _duckdb():
    return duckdb.connect(config={"threads": 1})


def _connect(dialect):
    if dialect == "postgres":
        return postgres_server.connect()
    return sqlite3.connect(":memory:") if dialect == "sqlite" else _duckdb().cursor()


def _stored(column, dialect):
    """A column's type and values, as a user's loader would write them."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(column.cat.categories.dtype)
    kind = _TYPES.get(column.dtype.kind, "TEXT")
    values = [None if pd.isna(value) else value for value in column.tolist()]
    if kind == "TIMESTAMP":
        kind += "TZ" * (column.dt.tz is not None)
        convert = pd.Timestamp.isoformat if dialect == "sqlite" else pd.Timestamp.to_pydatetime
        values = [value and convert(value) for value in values]
    return kind, values


@contextmanager
def holding(table, dialect, types=None, setup=()):
    """A cursor on a table called data, whose columns have any `types` given, and leave no trace."""
    table = table.assign(**{"row number": range(len(table))})
    kinds, columns = zip(*(_stored(table[name], dialect) for name in table), strict=True)
    kinds = [(types or {}).get(name, kind) for name, kind in zip(table, kinds, strict=True)]
    names = ['"{}"'.format(name.replace('"', '""')) for name in table]
    slots = (f"${place + 1}" if dialect == "postgres" else "?" for place in range(len(names)))
    listed = ", ".join(f"{name} {kind}" for name, kind in zip(names, kinds, strict=True))
    with closing(_connect(dialect)) as connection:
        cursor = connection.cursor()
        for statement in (*setup, f"CREATE TEMPORARY TABLE data ({listed})"):
            cursor.execute(statement)
        insert = f"INSERT INTO data VALUES ({', '.join(slots)})"
        cursor.executemany(insert, list(zip(*columns, strict=True)))
        yield cursor


def fetch(cursor, expressions):
    return cursor.execute(f'SELECT {expressions} FROM data ORDER BY "row number"').fetchall()


def as_returned(cursor):
    """The table as the driver gives it back."""
    rows = fetch(cursor, "*")
    return pd.DataFrame(rows, columns=[each[0] for each in cursor.description]).iloc[:, :-1]


def select(expressions, table, dialect, types=None, setup=()):
    """The rows of `SELECT expressions FROM` the table, with NaN for NULL."""
    with holding(table, dialect, types, setup) as cursor:
        return np.array(fetch(cursor, expressions), float)


def run_sql(sql, table, dialect, types=None, setup=()):
    """A regressor's predictions, or a classifier's probabilities."""
    if isinstance(sql, dict):
        return select(", ".join(sql.values()), table, dialect, types, setup)
    return select(sql, table, dialect, types, setup)[:, 0]
