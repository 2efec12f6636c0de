"""`deap-gsgp export`: a saved model as a formula, a program or a workbook."""

from pathlib import Path
from typing import Any

import typer

import deap_gsgp as gs

from .._core.atomic import atomic_path
from .._tables import Options
from .._tables.messages import Notify
from .question import load_estimator, read_inputs
from .request import Format, check_outputs
from .summary import formula_text
from .terminal import tell


def run_export(
    model: Path, to: Format, out: Path | None, table: Path | None, options: Options, notify: Notify
) -> None:
    if table and to != Format.excel:
        raise ValueError("--table fills a workbook, so it needs --to excel.")
    if out is None and to == Format.excel:
        check_outputs([], inputs=[model])
        out = model.with_suffix(".xlsx")
        # It may well be the table that the model was fitted on.
        if out.exists():
            raise FileExistsError(f"{out} exists already. Name the workbook with --out.")
    check_outputs([out], inputs=[model, table])
    if out is None:
        typer.echo(_text(gs.load(model), to), nl=False)
        return
    if table:
        estimator = load_estimator(model)
        gs.to_excel(estimator, out, read_inputs(estimator, table, options, notify)[0])
    elif to == Format.excel:
        gs.to_excel(gs.load(model), out)
    else:
        text = _text(gs.load(model), to)
        with atomic_path(out) as scratch:
            scratch.write_text(text, encoding="utf-8")
    tell(f"Wrote {out}.")


def _text(obj: Any, to: Format) -> str:
    if to == Format.sympy:
        return formula_text(gs.simplify(obj)) + "\n"
    return getattr(gs, f"to_{to}")(obj).rstrip("\n") + "\n"
