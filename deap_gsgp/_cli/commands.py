"""The commands and their options. Each imports its work late, so that --help answers at once."""

import atexit
import gc
import re
from collections.abc import Callable
from dataclasses import fields
from functools import cache
from inspect import Signature, signature
from itertools import chain
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from .. import __version__
from .request import (
    FIT_SECTIONS,
    ExportRequest,
    FitRequest,
    PredictRequest,
    TableOptions,
    check_outputs,
)
from .terminal import Notices, reporting

_NUMBER = re.compile(r"[-+]?[0-9.]+(e-?[0-9]+|%)?")

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """typer has no options whose value may be left out, as that of --interval may."""
        following = zip(args, [*args[1:], ""], strict=False)
        args = [
            f"{word}=0.9" if word == "--interval" and not _NUMBER.fullmatch(after) else word
            for word, after in following
        ]
        return super().parse_args(ctx, args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """typer groups options only in boxes of its own, which are slow to draw."""
        params = {each.name: each for each in self.get_params(ctx)}
        own = FIT_SECTIONS if self.name == "fit" else {}
        sections = {heading: names.split() for heading, names in own.items()}
        sections["Reading the table"] = [x.name for x in fields(TableOptions) if x.name in params]
        arguments = [name for name, each in params.items() if each.param_type_name == "argument"]
        rest = [name for name in params if name not in chain(arguments, *sections.values())]
        sections = sections | {"Other options": rest} if own else {"Options": rest} | sections
        for heading, names in ({"Arguments": arguments} | sections).items():
            if names:
                with formatter.section(heading):
                    formatter.write_dl([params[name].get_help_record(ctx) for name in names])


@cache
def _collect_seldom() -> None:
    """Walking the imports' objects, as they load and again at exit, takes most of a second."""
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)


def _command(work: Callable[..., None]) -> Callable[..., None]:
    """Register `work`, which is given the notices and then what the user typed.

    typer cannot share or group options, so each parameter is a dataclass of them.
    """
    _, *own = signature(work).parameters.values()
    groups: dict[str, Any] = {each.name: each.annotation for each in own}
    listed = [each for group in groups.values() for each in signature(group).parameters.values()]

    def run(**given: Any) -> None:
        _collect_seldom()
        with reporting() as notices:
            for name, group in groups.items():
                given[name] = group(**{each.name: given.pop(each.name) for each in fields(group)})
            work(notices, **given)

    vars(run)["__signature__"] = Signature(listed)
    run.__annotations__ = {each.name: each.annotation for each in listed}
    return app.command(work.__name__, cls=_Command, help=work.__doc__)(run)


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


@_command
def fit(notices: Notices, request: FitRequest, reading: TableOptions) -> None:
    """Find a formula for one column of a table.

    Its error is measured on held-back rows, beside gradient boosting, a linear model and a
    constant, and then it is fitted again on all rows. Ctrl-C keeps the best model so far.
    """
    outputs = [request.out, request.report, request.checkpoint, request.trial_checkpoint]
    check_outputs(outputs, inputs=[request.table])
    from .fit import run_fit

    run_fit(request, reading.options(), notices)


@_command
def predict(notices: Notices, request: PredictRequest, reading: TableOptions) -> None:
    """Write CSV with a prediction for each row of a table.

    Columns are found by name, and read the way that fit read them.
    """
    from .predict import run_predict

    run_predict(request, reading.options(), notices)


@_command
def export(notices: Notices, request: ExportRequest, reading: TableOptions) -> None:
    """Write a model as a formula, a program, a workbook, SQL or a table of effects."""
    from .export import run_export

    run_export(request, reading.options(), notices)


@_command
def demo(notices: Notices) -> None:
    """Climb on scikit-learn's diabetes table; no download is needed."""
    from .demo import run_demo

    run_demo(notices)
