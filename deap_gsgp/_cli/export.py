"""`deap-gsgp export`: a saved model as a formula, a program, a workbook or SQL."""

from typing import Any

import typer

import deap_gsgp as gs

from .._core.atomic import atomic_path
from .._export.naming import named_model
from .._gsgp.individual import model_of
from .._tables import Options, Spelling
from .._tables.cells import MISSING_LABELS, MISSING_NUMBERS
from .._tables.messages import Notify, listing
from .request import ExportRequest, Format, SqlDialect
from .saved import load_model, origin_of, read_inputs
from .summary import saved_equations
from .terminal import printable, tell


def run_export(request: ExportRequest, options: Options, notify: Notify) -> None:
    model, to, out, table = request.model, request.to, request.out, request.table
    saved = load_model(model, request.length)
    _point_out_spelling(origin_of(saved).spelling, to, notify)
    if out is None:
        typer.echo(_text(saved, to, request.dialect), nl=False)
        return
    if to == Format.excel:
        rows = table and read_inputs(saved, model_of(saved).columns, table, options, notify)[0]
        gs.to_excel(saved, out, rows)
    else:
        with atomic_path(out) as scratch:
            scratch.write_text(_text(saved, to, request.dialect), encoding="utf-8")
    tell(f"Wrote {out}.")


def _text(obj: Any, to: Format, dialect: SqlDialect | None) -> str:
    if to == Format.sql:
        return _sql(obj, str(dialect or SqlDialect.sqlite)) + "\n"
    if to == Format.text:
        return "".join(f"{printable(line)}\n" for line in saved_equations(obj))
    write = gs.to_text if to == Format.sympy else getattr(gs, f"to_{to}")
    return write(obj).rstrip("\n") + "\n"


def _point_out_spelling(spelling: Spelling, to: Format, notify: Notify) -> None:
    """`predict` undoes these as it reads a table, but an export is not given the table's text."""
    if to not in (Format.python, Format.c, Format.excel, Format.sql):
        return
    if spelling.na and to != Format.sql:
        notify(f"The export takes {listing(spelling.na)} at face value: empty those cells first.")
    if spelling.units:
        notify(f"The export needs bare numbers in {listing([*spelling.units])}, with 45% as 0.45.")
    if spelling.durations:
        notify(f"The export needs seconds in {listing(spelling.durations)}.")
    if spelling.digit_dates:
        notify(f"The export needs dates in {listing(spelling.digit_dates)}, not bare digits.")
    if to == Format.sql and (dates := [x for x, y in spelling.date_orders.items() if y != "ymd"]):
        notify(f"The SQL needs dates or ISO text in {listing(dates)}, not the table's spelling.")


def _sql(obj: Any, dialect: str) -> str:
    """Like `predict`, it trims labels and knows the table's markers for a missing value."""
    from .._export.sql import select_list, write_sql

    markers = origin_of(obj).spelling.na, MISSING_LABELS, MISSING_NUMBERS
    sql = write_sql(named_model(obj, None, None), dialect, None, *markers)
    if isinstance(sql, str):
        return sql
    return select_list({f"probability_{label}": each for label, each in sql.items()}, dialect)
