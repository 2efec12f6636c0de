"""Real databases that hold a table and run an exported expression on it.

PostgreSQL joins in if DEAP_GSGP_POSTGRES holds a connection string, and psycopg is installed.
"""

import os
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd

POSTGRES = os.environ.get("DEAP_GSGP_POSTGRES")
DIALECTS = ["sqlite", "duckdb", *(["postgres"] if POSTGRES else [])]
_TYPES = {"f": "DOUBLE PRECISION", "i": "INTEGER", "b": "BOOLEAN", "M": "TIMESTAMP"}


def _connect(dialect):
    if dialect == "postgres":
        import psycopg

        return psycopg.connect(POSTGRES, cursor_factory=psycopg.RawCursor)
    return sqlite3.connect(":memory:") if dialect == "sqlite" else duckdb.connect()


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


def select(expressions, table, dialect):
    """The rows of `SELECT expressions FROM` the table, with NaN for NULL."""
    table = table.assign(**{"row number": range(len(table))})
    kinds, columns = zip(*(_stored(table[name], dialect) for name in table), strict=True)
    names = ['"{}"'.format(name.replace('"', '""')) for name in table]
    slots = (f"${place + 1}" if dialect == "postgres" else "?" for place in range(len(names)))
    listed = ", ".join(f"{name} {kind}" for name, kind in zip(names, kinds, strict=True))
    with closing(_connect(dialect)) as connection:
        cursor = connection.cursor()
        cursor.execute(f"CREATE TEMPORARY TABLE data ({listed})")
        insert = f"INSERT INTO data VALUES ({', '.join(slots)})"
        cursor.executemany(insert, list(zip(*columns, strict=True)))
        cursor.execute(f'SELECT {expressions} FROM data ORDER BY "row number"')
        return np.array(cursor.fetchall(), float)


def run_sql(sql, table, dialect):
    """A regressor's predictions, or a classifier's probabilities."""
    if isinstance(sql, dict):
        return select(", ".join(sql.values()), table, dialect)
    return select(sql, table, dialect)[:, 0]
