"""`deap-gsgp export`: a saved model as a formula, a program, a workbook or SQL."""

from typing import Any

import typer

import deap_gsgp as gs

from .._core.atomic import atomic_path
from .._export.effect_table import effect_table
from .._export.naming import named_model
from .._gsgp.individual import model_of
from .._tables import Options, Spelling
from .._tables.cells import MISSING_LABELS, MISSING_NUMBERS
from .._tables.messages import Notify, listing
from .request import ExportRequest, Format, SqlDialect
from .saved import as_fitted_on, load_model, origin_of, read_inputs, saved_scale
from .sheets import write_csv
from .summary import saved_equations
from .terminal import printable, tell


def run_export(request: ExportRequest, options: Options, notify: Notify) -> None:
    model, to, out, table = request.model, request.to, request.out, request.table
    saved = load_model(model, request.length)
    _point_out_spelling(origin_of(saved).spelling, to, notify)
    rows = read_inputs(saved, model_of(saved).columns, table, options, notify)[0] if table else None
    if to == Format.table:
        write_csv(_effects(saved, rows), out)
    elif to == Format.excel and out:
        gs.to_excel(saved, out, rows)
    elif out is None:
        typer.echo(_text(saved, to, request.dialect), nl=False)
    else:
        with atomic_path(out) as scratch:
            scratch.write_text(_text(saved, to, request.dialect), encoding="utf-8")
    if out is not None:
        tell(f"Wrote {out}.")


def _effects(saved: Any, rows: Any) -> Any:
    if not hasattr(saved, "intercept_"):
        raise ValueError("--to table needs a model that was fitted with --max-interaction 1 or 2.")
    rows = None if rows is None else as_fitted_on(saved, rows)
    return effect_table(saved, rows, saved_scale(saved), origin_of(saved).positive)


def _text(obj: Any, to: Format, dialect: SqlDialect | None) -> str:
    if to == Format.sql:
        return _sql(obj, str(dialect or SqlDialect.sqlite)) + "\n"
    if to == Format.text:
        return "".join(f"{printable(line)}\n" for line in saved_equations(obj))
    write = gs.to_text if to == Format.sympy else getattr(gs, f"to_{to}")
    return write(obj).rstrip("\n") + "\n"


def _point_out_spelling(spelling: Spelling, to: Format, notify: Notify) -> None:
    """`predict` undoes these as it reads a table, but an export is not given the table's text."""
    if to not in (Format.python, Format.c, Format.excel, Format.sql, Format.table):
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
