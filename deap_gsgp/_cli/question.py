"""From a table to inputs, a target and a task."""

import math
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from .._core.columns import level_label
from .._data.dates import AMPLE_DATES, bulk_of, date_columns
from .._data.describing import describe_frame
from .._data.encoding import encode
from .._data.losses import SquaredError
from .._data.weighing import weigh_by_sigma
from .._report.repeats import are_frequencies, observations, repeated
from .._search.templates.reading import read_template
from .._tables import Options, Spelling, read
from .._tables.conversion import canonical
from .._tables.messages import HeaderNames, Notify, fold, listing, name_lines, quote
from .identifiers import without_serials
from .request import FitRequest, MethodName, TaskName
from .terminal import Notices

_FEW_VALUES = 10
_ROLES = "target", "weights", "exposure", "sigma", "group", "time"


@dataclass(frozen=True)
class Question:
    """The rows that are used, indexed by line."""

    X: pd.DataFrame
    y: pd.Series
    task: TaskName
    spelling: Spelling
    weights: np.ndarray | None = None
    groups: pd.Series | None = None
    times: pd.Series | None = None
    monotone: dict[str, int] | None = None
    sigma: np.ndarray | None = None
    per_group: dict[str, str] | None = None
    positive: Any = None
    #: The weights, if they are whole numbers, and whether they count observations.
    counts: np.ndarray | None = None
    is_frequency_table: bool = False
    #: The reader's notices, which may quote cells, each with the columns that it names.
    quoting: dict[str, list[str]] = field(default_factory=dict)
    #: An input by which to hold back the latest rows, where no option says which.
    dates: pd.Series | None = None
    cutoff: float | None = None

    @property
    def target(self) -> str:
        return str(self.y.name)

    @property
    def positive_place(self) -> int | None:
        return None if self.positive is None else sorted(self.y.unique()).index(self.positive)

    def count(self, places: Any = slice(None)) -> int:
        """The rows at these places, or in a frequency table those that they stand for."""
        is_counted = self.is_frequency_table and self.counts is not None
        return int(np.asarray(self.counts if is_counted else np.ones(len(self.y)))[places].sum())

    @property
    def observations(self) -> np.ndarray:
        """A number for each row, which only its copies share."""
        rows = _beside(self.X, self.groups, self.times)
        return observations(rows, self.y, self.task == TaskName.classification)

    @property
    def precisions(self) -> np.ndarray | None:
        """How much each row counts, by its weight and its sigma."""
        if self.sigma is None:
            return self.weights
        return weigh_by_sigma(self.sigma, self.weights, self.X, SquaredError())[0]

    @property
    def own_sigma(self) -> np.ndarray | None:
        """Each row's standard deviation as the fit takes it: a weight makes it smaller."""
        if self.sigma is None or self.weights is None:
            return self.sigma
        return self.sigma / np.sqrt(self.weights)

    @property
    def kinds(self) -> np.ndarray | None:
        """A number for each combination of the labels that have constants of their own."""
        if not self.per_group:
            return None
        names = sorted(set(self.per_group.values()))
        return self.X.groupby(names, dropna=False, observed=True).ngroup().to_numpy()


def _beside(X: pd.DataFrame, *keys: pd.Series | None) -> pd.DataFrame:
    """Rows of different groups or times are never copies."""
    return pd.concat([X, *(each for each in keys if each is not None)], axis=1)


def read_question(request: FitRequest, options: Options, notify: Notices) -> Question:
    roles = {role: name for role in _ROLES if (name := getattr(request, role)) is not None}
    # An ignored column may still choose the held-back rows.
    spared = [name for name in request.ignore or () if fold(name) in map(fold, roles.values())]
    options.ignore = [name for name in request.ignore or () if name not in spared]
    options.category = [*(request.category or ()), *filter(None, [request.group])]
    table = read(request.table, options, notify)
    said = list(notify)
    names = HeaderNames(table.frame.columns)
    sigma = None if request.sigma in table.frame else _as_sigma(request.sigma)
    if sigma is not None:
        del roles["sigma"]
    if is_timeless := fold(request.time or "") == "none" and request.time not in table.frame:
        del roles["time"]
    roles = {role: names.find(name) for role, name in roles.items()}
    if len(set(roles.values())) < len(roles):
        raise ValueError(
            "--target, --weights, --exposure, --sigma, --group and --time need different columns."
        )
    not_inputs = {name for role, name in roles.items() if role != "time"}
    not_inputs.update(map(names.find, spared))
    per_group = {name: names.find(column) for name, column in request.grouped.items()}
    read_by, numbers = _template_columns(request.template, per_group, table.frame, not_inputs)
    frame = _usable_rows(table.frame, roles, numbers, notify)
    task = TaskName.regression if request.is_regression else request.task
    y, task = _target(frame[roles["target"]], task, notify)
    X = frame[read_by] if read_by else frame.drop(columns=list(not_inputs))
    column: dict[str, Any] = {role: frame[name] for role, name in roles.items()}
    weights = column["weights"].to_numpy() if "weights" in roles else None
    are_whole = weights is not None and not (weights % 1).any() and weights.sum() < 2**53
    classes = task == TaskName.classification
    keys = [column.get(role) for role in ("group", "time", "exposure")]
    # A frequency table's labels would pass for identifiers, but a true one would hide the table.
    is_tally = are_whole and are_frequencies(weights, _beside(X, *keys), y, classes)
    if not (is_tally or read_by):
        X = _inputs(X, y, notify)
        is_tally = are_whole and are_frequencies(weights, _beside(X, *keys), y, classes)
    if is_tally:  # a row's observations may then lie on both sides of a split
        places, weights = repeated(weights)
        X, y = X.iloc[places], y.iloc[places]
        X = X if read_by else _inputs(X, y, notify)
        column = {role: values.iloc[places] for role, values in column.items()}
    counts = weights if are_whole else None
    if classes and (request.increasing or request.decreasing) and y.nunique() > 2:
        raise ValueError("--increasing and --decreasing need a regression or two classes.")
    if "exposure" in roles:
        y = (y / column["exposure"]).rename(f"{y.name} per {roles['exposure']}")
        weights = column["exposure"].to_numpy() * (1.0 if weights is None else weights)
    held = column.get("group"), column.get("time")
    dates = None if is_timeless or {"group", "time"} & roles.keys() else _latest_dates(X)
    if request.method == MethodName.semantic and not read_by:
        _remark_on_times(X, roles.get("time"), table.spelling, notify)
    sigmas = None if request.sigma is None else np.full(len(y), column.get("sigma", sigma))
    monotone, positive = _directions(request, names, X), _positive(request.positive, y, task)
    if request.cutoff and not (classes and (positive is not None or y.nunique() == 2)):
        raise ValueError("--cutoff needs two classes, or one of several named by --positive.")
    if monotone and positive is not None and positive == y.min():  # the formula is for the other
        monotone = {name: -direction for name, direction in monotone.items()}
    others = [name for name in table.frame if name not in roles.values() or name in X]
    quoting = {notice: [name for name in others if quote(name) in notice] for notice in said}
    given = weights, *held, monotone, sigmas, per_group or None, positive
    return Question(
        X, y, task, table.spelling, *given, counts, is_tally, quoting, dates, request.cutoff
    )


def _positive(text: str | None, y: pd.Series, task: TaskName) -> Any:
    """The class that was typed, as the target holds it."""
    if text is None:
        return None
    if task != TaskName.classification:
        raise ValueError(
            f"--positive names a class, but {quote(str(y.name))} is fitted by regression. If it "
            "holds classes, add --task classification."
        )
    classes = {str(label): label for label in sorted(y.unique().tolist())}
    return classes[HeaderNames(classes).find(text if text in classes else canonical(text), "label")]


def _as_sigma(text: str | None) -> float | None:
    """None unless it is a number."""
    try:
        number = float(text or "")
    except ValueError:
        return None
    if not 0 < number < math.inf:
        raise ValueError(f"--sigma takes a column, or a number above 0, not {text}.")
    return number


def _template_columns(
    text: str | None, per_group: dict[str, str], frame: pd.DataFrame, not_inputs: set[str]
) -> tuple[list[str], list[str]]:
    """Those that it reads, and those of them that it computes with."""
    if text is None:
        return [], []
    # Columns that it does not read deserve no notice.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        template = read_template(text, per_group, describe_frame(frame))
    read_by = list(frame.columns[template.columns])
    if barred := [name for name in read_by if name in not_inputs]:
        reader = "--per-group" if barred[0] in per_group.values() else "The template"
        raise ValueError(
            f"{reader} reads {quote(barred[0])}, which is not an input: another option, such as "
            "--target or --group, has taken it."
        )
    template.warn()
    return read_by, list(frame.columns[template.numbers])


def _directions(request: FitRequest, names: HeaderNames, X: pd.DataFrame) -> dict[str, int] | None:
    """The monotone constraints: 1 for each column named as increasing, and −1 as decreasing."""
    directions: dict[str, int] = {}
    ignored = {fold(name) for name in request.ignore or ()}
    for direction, typed in ((1, request.increasing), (-1, request.decreasing)):
        for name in (name if fold(name) in ignored else names.find(name) for name in typed or ()):
            if name not in X:
                raise ValueError(f"{quote(name)} is not an input, so it cannot be constrained.")
            if directions.setdefault(name, direction) != direction:
                raise ValueError(f"{quote(name)} is named by both --increasing and --decreasing.")
    return directions or None


def _usable_rows(
    frame: pd.DataFrame, roles: dict[str, str], needed: list[str], notify: Notify
) -> pd.DataFrame:
    for name in [*roles.values(), *needed]:
        if (is_missing := frame[name].isna()).any():
            lines = name_lines(frame.index[is_missing])
            notify(f"Dropped {_rows(is_missing.sum())} with no {quote(name)}: {lines}.")
            frame = frame[~is_missing]
    for role in (role for role in ("weights", "exposure", "sigma") if role in roles):
        weights, what = frame[roles[role]], role.removesuffix("s")
        if weights.dtype != float:
            raise ValueError(f"--{role} needs numbers, which {quote(roles[role])} lacks.")
        if (weights < 0).any():
            raise ValueError(f"The {what} is negative on {name_lines(frame.index[weights < 0])}.")
        if (is_zero := weights == 0).any():
            lines = name_lines(frame.index[is_zero])
            if role == "sigma":
                raise ValueError(f"The sigma is 0 on {lines}, but must be above 0.")
            notify(f"Dropped {_rows(is_zero.sum())} of {what} zero: {lines}.")
            frame = frame[~is_zero]
    if len(frame) < 3:
        raise ValueError(f"A fit and a test need at least 3 usable rows; there are {len(frame)}.")
    return frame


def _rows(count: int) -> str:
    return f"{count:,} row{'' if count == 1 else 's'}"


def _target(y: pd.Series, asked: TaskName | None, notify: Notify) -> tuple[pd.Series, TaskName]:
    name, is_numeric, n_values = quote(str(y.name)), y.dtype == float, y.nunique()
    if y.dtype.kind == "M":
        raise ValueError(f"The target {name} holds dates; it must hold numbers or labels.")
    task = asked or (
        TaskName.regression if is_numeric and n_values != 2 else TaskName.classification
    )
    if task == TaskName.regression and not is_numeric:
        raise ValueError(f"Regression needs numbers, but {name} holds {listing(y.unique(), 3)}.")
    if task == TaskName.classification and not 2 <= n_values <= max(20, len(y) / 2):
        raise ValueError(
            f"Classification needs two or more classes that repeat, but {name} has "
            f"{n_values:,} different value(s) in {_rows(len(y))}."
        )
    if asked is None and is_numeric and 2 <= n_values <= min(_FEW_VALUES, len(y) / 5):
        other = TaskName.regression if task == TaskName.classification else TaskName.classification
        notify(
            f"{name} has {n_values} different values, so {task} is used; or pass --task {other}."
        )
    if task == TaskName.classification and is_numeric:
        is_whole = (y % 1 == 0).all() and y.abs().max() < 2**53
        y = y.astype(np.int64) if is_whole else y.map(level_label)
    return y, task


def _inputs(frame: pd.DataFrame, y: pd.Series, notify: Notify) -> pd.DataFrame:
    """Without identifiers, so that neither predict nor an export asks for them."""
    if frame.columns.empty:
        raise ValueError(
            "The table has no column left to predict from. Check --ignore, and set --separator "
            "if it was read as one column."
        )
    columns = describe_frame(frame, target=y.to_numpy())
    return without_serials(frame[[x.name for x in columns if x.kind != "unused"]], notify)


def _remark_on_times(X: pd.DataFrame, time: str | None, spelling: Spelling, notify: Notify) -> None:
    if time in X and X[time].dtype.kind == "f":
        notify(
            f"Column {quote(str(time))} holds numbers. For a trend that is carried on with care, "
            "and intervals that widen, write them as dates, such as 2005-01."
        )
    for name in (name for name in spelling.mixed_offsets if name in X):
        notify(
            f"Column {quote(name)} has several offsets, so its hours and days are those of UTC. "
            "For those of the local clock, leave the offsets out."
        )


def _latest_dates(X: pd.DataFrame) -> pd.Series | None:
    """The column by which the search tells the time. A row without a sound date only trains."""
    if not (X := X.loc[:, [dtype.kind == "M" for dtype in X.dtypes]]).size:
        return None
    columns = describe_frame(X)
    for time in date_columns(columns, rows := encode(X, columns))[:1]:
        days, (low, high) = rows[time.place], bulk_of(time.column, rows[time.place])
        if time.n_dates >= AMPLE_DATES:
            days = np.where((low <= days) & (days <= high), days, low)
            return pd.Series(days, X.index, name=time.column.name)
    return None
