"""What the user asked for, checked before anything slow is imported."""

import difflib
import math
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .._core.atomic import check_writable

if TYPE_CHECKING:
    from .._tables import Options

_MAX_SKIPPED_LINES = 10**7
Text = str | None
Texts = list[str] | None
File = Path | None
ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A file saved by fit --out.")]
TablePath = Annotated[
    Path, typer.Argument(metavar="TABLE", help="A text table, a workbook or a Parquet file.")
]


def option(metavar: str, text: str, *flags: str, **settings: Any) -> Any:
    return typer.Option(*flags, metavar=metavar, help=text, show_default=False, **settings)


Cutoff = Annotated[float | None, option("P", "Name the --positive class from this probability on.")]
Length = Annotated[
    int | None, option("N", "Use the model's best plain formula within this length.", min=1)
]


def _check_cutoff(cutoff: float | None) -> None:
    if cutoff is not None and not 0 < cutoff < 1:
        raise ValueError(
            f"--cutoff takes a probability between 0 and 1, such as 0.1, not {cutoff}."
        )


class MethodName(StrEnum):
    semantic = auto()
    sshc = auto()
    slm = auto()
    gsgp = auto()


class TaskName(StrEnum):
    regression = auto()
    classification = auto()


class LossName(StrEnum):
    squared_error = auto()
    absolute_error = auto()
    quantile = auto()
    poisson = auto()
    gamma = auto()
    tweedie = auto()


_RATE_LOSSES = LossName.poisson, LossName.gamma, LossName.tweedie
# The flags that only one method takes.
_OWN_FLAGS = {
    MethodName.semantic: (
        *(
            "max_complexity",
            "max_length",
            "max_interaction",
            "increasing",
            "decreasing",
            "stability",
        ),
        *("loss", "quantile", "power", "exposure", "template", "per_group", "functions"),
    ),
    MethodName.gsgp: ("variant",),
    MethodName.slm: ("hidden_layers",),
}


class Format(StrEnum):
    text = auto()
    sympy = auto()
    latex = auto()
    python = auto()
    c = auto()
    excel = auto()
    sql = auto()
    table = auto()


class SqlDialect(StrEnum):
    sqlite = auto()
    duckdb = auto()
    postgres = auto()


# The headings of `fit --help`, and the options under each.
FIT_SECTIONS = {
    "Columns": "target task positive ignore category weights sigma exposure",
    "Outputs": "out report stability as_json checkpoint",
    "The formula": "max_length max_complexity max_interaction functions increasing decreasing "
    "template per_group",
    "The loss": "loss quantile power",
    "Measuring its error": "folds group time cutoff",
    "The search": "max_time seed method variant hidden_layers prune",
}


@dataclass(frozen=True)
class FitRequest:
    table: TablePath
    target: Annotated[str, option("COLUMN", "The column to predict.", "--target", "-t")]
    out: Annotated[File, option("FILE", "Save the model here.", "--out", "-o")] = None
    report: Annotated[File, option("FILE", "Write an HTML report here.")] = None
    stability: Annotated[
        bool | None,
        typer.Option(
            help="Refit on ten resamples for the report. Default: for a small table.",
            show_default=False,
        ),
    ] = None
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False
    seed: Annotated[int, option("N", "Seeds the split and the search. Default: 0.", min=0)] = 0
    method: Annotated[MethodName, typer.Option(help="The search.")] = MethodName.semantic
    variant: Annotated[
        Text, option("NAME", "Of gsgp: SLIM+SIG2, the default, another of SLIM's, or none.")
    ] = None
    hidden_layers: Annotated[int | None, option("N", "Of slm. Default: 1.", min=1)] = None
    prune: Annotated[
        bool, typer.Option("--prune", help="Keep only the terms that pay, after sshc, slm or gsgp.")
    ] = False
    task: Annotated[TaskName | None, typer.Option(help="Default: inferred from the target.")] = None
    max_complexity: Annotated[
        int | None, option("N", "The most symbols, numbers and operations in the formula.", min=1)
    ] = None
    max_length: Annotated[
        int | None, option("N", "Fit one plain formula of at most N columns and numbers.", min=1)
    ] = None
    max_interaction: Annotated[
        int | None,
        option("N", "Add up effects of single columns (1), or of pairs too (2).", min=1, max=2),
    ] = None
    template: Annotated[
        Text, option("FORMULA", "Find the constants of this form, such as 'a*exp(-k*t)'.")
    ] = None
    per_group: Annotated[
        Texts, option("CONSTANT=COLUMN", "Give it a value for each label. Repeatable.")
    ] = None
    functions: Annotated[
        Texts, option("NAMES", "Search with only these beside + − ×, such as div,exp; or none.")
    ] = None
    max_time: Annotated[float | None, option("SECONDS", "Limits the search.", min=0)] = None
    weights: Annotated[Text, option("COLUMN", "How much each row counts.")] = None
    sigma: Annotated[
        Text, option("COLUMN", "Each row's standard deviation, or one number for all.")
    ] = None
    loss: Annotated[
        LossName | None,
        option(
            "NAME", f"What a regression minimises: {', '.join(LossName)}.", case_sensitive=False
        ),
    ] = None
    quantile: Annotated[float | None, option("SHARE", "Predict this quantile, such as 0.9.")] = None
    power: Annotated[float | None, option("P", "Of the tweedie loss. Default: 1.5.")] = None
    exposure: Annotated[
        Text, option("COLUMN", "The time at risk: predict the target for each unit of it.")
    ] = None
    increasing: Annotated[Texts, option("COLUMN", "Never fall as it rises. Repeatable.")] = None
    decreasing: Annotated[Texts, option("COLUMN", "Never rise as it rises. Repeatable.")] = None
    positive: Annotated[
        Text, option("LABEL", "The class to look for. Default: the second of two, in sorted order.")
    ] = None
    cutoff: Cutoff = None
    folds: Annotated[
        int | None, option("K", "Cross-validate in K folds, in place of one split.", min=2)
    ] = None
    group: Annotated[
        Text, option("COLUMN", "Its rows are related: fit and test for new groups.")
    ] = None
    time: Annotated[
        Text, option("COLUMN", "Hold back the latest rows. Default: a date; or none.")
    ] = None
    checkpoint: Annotated[File, option("FILE", "Save progress here, or go on from it.")] = None
    ignore: Annotated[Texts, option("COLUMN", "Leave it out. Repeatable.")] = None
    category: Annotated[Texts, option("COLUMN", "Labels, not amounts. Repeatable.")] = None

    def __post_init__(self) -> None:
        if self.group is not None and (self.time or "none").lower() != "none":
            raise ValueError("Hold back rows by --group or by --time, not by both.")
        self._check_method()
        self._check_loss()
        self._check_form()
        _check_cutoff(self.cutoff)
        if self.stability and not self.report:
            raise ValueError("--stability is shown in a --report: add --report FILE.")
        if self.max_time is not None and not math.isfinite(self.max_time):
            raise ValueError("--max-time takes a number of seconds.")

    def _check_method(self) -> None:
        for method, names in _OWN_FLAGS.items():
            given = [name for name in names if getattr(self, name) not in (None, [], False)]
            if given and self.method != method:
                flag = given[0].replace("_", "-")
                raise ValueError(f"--{flag} works only with --method {method}.")
        if self.prune and self.method == MethodName.semantic:
            raise ValueError(
                "--prune works with --method sshc, slm or gsgp. For a short formula from the "
                "default search, use --max-length."
            )

    @property
    def loss_name(self) -> LossName | None:
        """As it was named, or as another flag implies."""
        implied = (
            (self.quantile, LossName.quantile),
            (self.power, LossName.tweedie),
            (self.exposure, LossName.poisson),
        )
        return self.loss or next((name for flag, name in implied if flag is not None), None)

    @property
    def is_regression(self) -> bool:
        """Whether some flag implies that."""
        return bool(self.loss_name) or self.template is not None or self.sigma is not None

    @property
    def function_names(self) -> list[str] | None:
        names = " ".join(self.functions or ()).replace(",", " ").lower().split()
        return [name for name in names if name != "none"] if self.functions else None

    @property
    def grouped(self) -> dict[str, str]:
        """Each constant of --per-group, and its column as it was typed."""
        pairs: dict[str, str] = {}
        for text in self.per_group or ():
            if not (match := re.fullmatch(r"\s*([^=:]+?)\s*[=:]\s*(.+)", text)):
                raise ValueError(f"--per-group takes a pair such as Vmax=state, not {text!r}.")
            pairs |= dict.fromkeys(re.split(r"\s*,\s*", match[1]), match[2])
        return pairs

    def _check_form(self) -> None:
        if self.grouped and self.template is None:
            raise ValueError("--per-group names a constant of a --template: add one.")
        for name in ("increasing", "decreasing", "stability", "max_interaction"):
            if self.template is not None and getattr(self, name):
                raise ValueError(
                    f"--template fixes the form, so it cannot go with --{name.replace('_', '-')}."
                )
        if self.is_regression and self.task == TaskName.classification:
            raise ValueError("--template and --sigma are for regression, not classification.")
        if self.sigma is not None and self.loss_name not in (None, LossName.squared_error):
            raise ValueError("--sigma describes normal noise, so it needs the squared_error loss.")

    def _check_loss(self) -> None:
        name = self.loss_name
        if name and self.task == TaskName.classification:
            raise ValueError(f"The {name} loss is for regression, not --task classification.")
        if self.quantile is not None and name != LossName.quantile:
            raise ValueError("--quantile works only with --loss quantile.")
        if name == LossName.quantile and not 0 < (self.quantile or 0) < 1:
            raise ValueError("--loss quantile needs --quantile between 0 and 1, such as 0.9.")
        if self.power is not None and not (name == LossName.tweedie and 1 <= self.power <= 3):
            raise ValueError("--power takes a number from 1 to 3, and works with --loss tweedie.")
        if self.exposure is not None and name not in _RATE_LOSSES:
            raise ValueError(f"--exposure works only with --loss {', '.join(_RATE_LOSSES)}.")

    @property
    def trial_checkpoint(self) -> Path | None:
        """The fit that is measured on held-back rows keeps its progress in a file of its own."""
        path = self.checkpoint
        return path and path.parent / f"{path.stem}.trial{path.suffix}"


@dataclass(frozen=True)
class PredictRequest:
    model: ModelPath
    table: TablePath
    out: Annotated[File, option("FILE", "Write here, not to standard output.", "--out", "-o")] = (
        None
    )
    keep: Annotated[Texts, option("COLUMN", "Copy it to the output. Repeatable.")] = None
    length: Length = None
    interval: Annotated[
        float | None, option("[LEVEL]", "Add bounds that hold a new value. Default level: 0.9.")
    ] = None
    explain: Annotated[bool, typer.Option("--explain", help="Add each input's contribution.")] = (
        False
    )
    reasons: Annotated[
        int | None, option("K", "Add the K largest contributions, in words.", min=1, max=100)
    ] = None
    cutoff: Cutoff = None

    def __post_init__(self) -> None:
        _check_cutoff(self.cutoff)
        if (level := self.interval) is not None and not 0 < level < 1:
            raise ValueError(f"--interval takes a level between 0 and 1, such as 0.9, not {level}.")
        check_outputs([self.out], inputs=[self.model, self.table])


@dataclass
class ExportRequest:
    model: ModelPath
    to: Annotated[Format, typer.Option(help="The form to write.", case_sensitive=False)]
    out: Annotated[
        File, option("FILE", "Write here. Default: standard output, or MODEL.xlsx.", "--out", "-o")
    ] = None
    table: Annotated[File, option("TABLE", "Rows for the workbook, or dates for the table.")] = None
    dialect: Annotated[
        SqlDialect | None, typer.Option(help="Of SQL. Default: sqlite.", case_sensitive=False)
    ] = None
    length: Length = None

    def __post_init__(self) -> None:
        if self.table and self.to not in (Format.excel, Format.table):
            raise ValueError(
                "--table fills a workbook or gives dates, so it needs --to excel or table."
            )
        if self.dialect and self.to != Format.sql:
            raise ValueError("--dialect names a kind of SQL, so it needs --to sql.")
        if self.out is None and self.to == Format.excel:
            _check_input(self.model)
            self.out = self.model.with_suffix(".xlsx")
            # It may well be the table that the model was fitted on.
            if self.out.exists():
                raise FileExistsError(f"{self.out} exists already. Name the workbook with --out.")
        check_outputs([self.out], inputs=[self.model, self.table])


@dataclass(frozen=True)
class TableOptions:
    """The options of every command that reads a table."""

    na: Annotated[Texts, option("VALUE", "A value that means missing. Repeatable.")] = None
    decimal: Annotated[Text, option("MARK", "The decimal mark: point or comma.")] = None
    dates: Annotated[Text, option("ORDER", "How to read 01/02/03: dmy, mdy or ymd.")] = None
    header: Annotated[
        int | None, option("LINE", "The line of column names; 0 if there is none.")
    ] = None
    skip_lines: Annotated[Texts, option("LINES", "Lines to leave out, such as 7,12-15.")] = None
    separator: Annotated[Text, option("NAME", "comma, semicolon, tab, pipe, space or none.")] = None
    sheet: Annotated[Text, option("NAME", "The workbook's sheet, if not the fullest.")] = None
    encoding: Annotated[Text, option("NAME", "Such as cp1252, if the text is not UTF-8.")] = None

    def options(self) -> "Options":
        from .._tables import Options

        lists: dict[str, Any] = {"na": self.na or [], "skip_lines": _line_numbers(self.skip_lines)}
        return Options(**vars(self) | lists)


def check_outputs(outputs: Iterable[Path | None], inputs: Sequence[Path | None]) -> None:
    """Refuse, before any work, a missing input, or an output that would fail or destroy a file."""
    sources = [path for path in inputs if path is not None]
    for source in sources:
        _check_input(source)
    written: set[Path] = set()
    for output in filter(None, outputs):
        place = check_writable(output)
        if place.exists() and any(map(place.samefile, sources)):
            raise ValueError(f"{output} is an input, and would be overwritten. Name another file.")
        if place in written:
            raise ValueError(f"{output} is named for two outputs. Give each its own file.")
        if not os.access(place.parent, os.W_OK):
            raise PermissionError(f"Cannot write {output}: its folder is read-only.")
        written.add(place)


def _check_input(path: Path) -> None:
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder, not a file.")
    if not path.exists():
        beside = os.listdir(path.parent) if path.parent.is_dir() else []
        near = difflib.get_close_matches(path.name, beside, n=1)
        guess = f" Did you mean {path.with_name(near[0])}?" if near else ""
        raise FileNotFoundError(f"There is no file {path}.{guess}")


def _line_numbers(texts: Texts) -> list[int]:
    """The numbers in texts such as "7,12-15"."""
    lines: list[int] = []
    for part in (part for text in texts or () for part in text.split(",")):
        match = re.fullmatch(r" *([1-9][0-9]*)(?:-([0-9]+))? *", part)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not 0 < span.stop - span.start <= _MAX_SKIPPED_LINES:
            raise ValueError(f"--skip-lines takes line numbers such as 7,12-15, not {part!r}.")
        lines += span
    return lines
