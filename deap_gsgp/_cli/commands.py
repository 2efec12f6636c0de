"""The commands and their options. Each imports its work late, so that --help answers at once."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .. import __version__
from .paths import check_outputs, line_numbers
from .request import FitRequest, Format, Method, Task
from .terminal import reporting

if TYPE_CHECKING:
    from .._tables import Options

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _option(metavar: str, text: str, *flags: str, **settings: Any) -> Any:
    return typer.Option(*flags, metavar=metavar, help=text, show_default=False, **settings)


TablePath = Annotated[
    Path, typer.Argument(metavar="TABLE", help="A text table, a workbook or a Parquet file.")
]
ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A file saved by fit --out.")]
Encoding = Annotated[str | None, _option("NAME", "Such as cp1252, if the text is not UTF-8.")]
Sheet = Annotated[str | None, _option("NAME", "The workbook's sheet, if not the fullest.")]
Separator = Annotated[str | None, _option("NAME", "comma, semicolon, tab, pipe, space or none.")]
Header = Annotated[int | None, _option("LINE", "The line of column names; 0 if there is none.")]
Decimal = Annotated[str | None, _option("MARK", "The decimal mark: point or comma.")]
Dates = Annotated[str | None, _option("ORDER", "How to read 01/02/03: dmy, mdy or ymd.")]
Missing = Annotated[list[str] | None, _option("VALUE", "A value that means missing. Repeatable.")]
SkipLines = Annotated[list[str] | None, _option("LINES", "Lines to leave out, such as 7,12-15.")]


def _reading(context: typer.Context) -> "Options":
    """The reader's options among a command's, which have the same names."""
    from .._tables import Options

    given = {name: value for name, value in context.params.items() if value not in (None, ())}
    given["skip_lines"] = line_numbers(given.get("skip_lines", ()))
    return Options(**{name: given[name] for name in Options.__dataclass_fields__ if name in given})


def _show_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"deap-gsgp {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find a formula in a table, see how far to trust it, and use it.

    Try `deap-gsgp demo`, then `deap-gsgp fit TABLE --target COLUMN --out model.json`.
    """


@app.command()
def fit(
    context: typer.Context,
    table: TablePath,
    target: Annotated[str, _option("COLUMN", "The column to predict.", "--target", "-t")],
    out: Annotated[Path | None, _option("FILE", "Save the model here.", "--out", "-o")] = None,
    report: Annotated[Path | None, _option("FILE", "Write an HTML report here.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    seed: Annotated[int, _option("N", "Seeds the split and the search. Default: 0.", min=0)] = 0,
    method: Annotated[Method, typer.Option(help="The search.")] = Method.semantic,
    task: Annotated[Task | None, typer.Option(help="Default: inferred from the target.")] = None,
    max_complexity: Annotated[
        int | None, _option("N", "The most symbols, numbers and operations in the formula.", min=1)
    ] = None,
    max_time: Annotated[float | None, _option("SECONDS", "Limits the search.", min=0)] = None,
    weights: Annotated[str | None, _option("COLUMN", "How much each row counts.")] = None,
    group: Annotated[str | None, _option("COLUMN", "Hold back whole groups of rows.")] = None,
    time: Annotated[str | None, _option("COLUMN", "Hold back the latest rows.")] = None,
    checkpoint: Annotated[
        Path | None, _option("FILE", "Save progress here, and go on from it if it exists.")
    ] = None,
    ignore: Annotated[list[str] | None, _option("COLUMN", "Leave it out. Repeatable.")] = None,
    category: Annotated[
        list[str] | None, _option("COLUMN", "Read it as labels, not amounts. Repeatable.")
    ] = None,
    na: Missing = None,
    decimal: Decimal = None,
    dates: Dates = None,
    header: Header = None,
    skip_lines: SkipLines = None,
    separator: Separator = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
) -> None:
    """Find a formula for one column of a table.

    Its error is measured on held-back rows, beside a constant and a linear model, and then it is
    fitted again on all rows. Ctrl-C keeps the best model so far.
    """
    with reporting() as notices:
        request = FitRequest(
            table, target, out, report, as_json, seed, method, task, max_complexity, max_time,
            weights, group, time, checkpoint,
        )  # fmt: skip
        check_outputs([out, report, checkpoint, request.trial_checkpoint], inputs=[table])
        from .fit import run_fit

        run_fit(request, _reading(context), notices)


@app.command()
def predict(
    context: typer.Context,
    model: ModelPath,
    table: TablePath,
    out: Annotated[
        Path | None, _option("FILE", "Write here, not to standard output.", "--out", "-o")
    ] = None,
    keep: Annotated[
        list[str] | None, _option("COLUMN", "Copy it to the output. Repeatable.")
    ] = None,
    na: Missing = None,
    decimal: Decimal = None,
    dates: Dates = None,
    header: Header = None,
    skip_lines: SkipLines = None,
    separator: Separator = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
) -> None:
    """Write CSV with a prediction for each row of a table.

    Columns are found by name, and read the way that fit read them.
    """
    with reporting() as notices:
        from .predict import run_predict

        run_predict(model, table, out, keep or [], _reading(context), notices)


@app.command()
def export(
    context: typer.Context,
    model: ModelPath,
    to: Annotated[Format, typer.Option(help="The form to write.", case_sensitive=False)],
    out: Annotated[
        Path | None,
        _option("FILE", "Write here. Default: standard output, or MODEL.xlsx.", "--out", "-o"),
    ] = None,
    table: Annotated[Path | None, _option("TABLE", "Fill the workbook with these rows.")] = None,
    na: Missing = None,
    decimal: Decimal = None,
    dates: Dates = None,
    header: Header = None,
    skip_lines: SkipLines = None,
    separator: Separator = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
) -> None:
    """Write a model as a formula, a program or a workbook."""
    with reporting() as notices:
        from .export import run_export

        run_export(model, to, out, table, _reading(context), notices)


@app.command()
def demo() -> None:
    """Climb on scikit-learn's diabetes table; no download is needed."""
    with reporting() as notices:
        from .demo import run_demo

        run_demo(notices)
