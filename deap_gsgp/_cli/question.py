"""From a table to inputs, a target and a task; and from another table to the same inputs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from .._core.columns import Column, level_label
from .._data.encoding import describe_frame
from .._storage.model_file import load
from .._tables import Options, Precedent, Spelling, read
from .._tables.messages import Names, Notify, fold, listing, name_lines, quote
from .request import FitRequest, Task

_FEW_VALUES = 10
_ROLES = "target", "weights", "exposure", "group", "time"
_SERIAL_NAME = re.compile(
    r"(?i:(?:^|[_ .])id|^(?:row|index|no\.?|nr\.?|#|unnamed: 0))$|[a-z]I[dD]$"
)


@dataclass
class Origin:
    """What a model file remembers of its table, in the estimator's `metadata_`."""

    target: str | None = None
    spelling: Spelling = field(default_factory=Spelling)

    def as_metadata(self) -> dict[str, Any]:
        return {"command_line": msgspec.to_builtins(self)}


@dataclass(frozen=True)
class Question:
    """The rows that are used, indexed by line."""

    X: pd.DataFrame
    y: pd.Series
    task: Task
    spelling: Spelling
    weights: np.ndarray | None = None
    groups: pd.Series | None = None
    times: pd.Series | None = None
    trends: dict[str, int] | None = None

    @property
    def target(self) -> str:
        return str(self.y.name)


def read_question(request: FitRequest, options: Options, notify: Notify) -> Question:
    asked = {role: getattr(request, role) for role in _ROLES}
    roles = {role: name for role, name in asked.items() if name is not None}
    # An ignored column may still choose the held-back rows.
    spared = [name for name in request.ignore or () if fold(name) in map(fold, roles.values())]
    options.ignore = [name for name in request.ignore or () if name not in spared]
    options.category = [*(request.category or ()), *filter(None, [request.group])]
    table = read(request.table, options, notify)
    names = Names(table.frame.columns)
    roles = {role: names.find(name) for role, name in roles.items()}
    if len(set(roles.values())) < len(roles):
        raise ValueError(
            "--target, --weights, --exposure, --group and --time need different columns."
        )
    frame = _usable_rows(table.frame, roles, notify)
    y, task = _target(
        frame[roles["target"]], Task.regression if request.loss_name else request.task, notify
    )
    not_inputs = {name for role, name in roles.items() if role != "time"}
    X = _inputs(frame.drop(columns=list(not_inputs.union(map(names.find, spared)))), notify)
    column: dict[str, Any] = {role: frame[name] for role, name in roles.items()}
    weights = column["weights"].to_numpy() if "weights" in roles else None
    if (
        task == Task.classification
        and (request.increasing or request.decreasing)
        and y.nunique() > 2
    ):
        raise ValueError("--increasing and --decreasing need a regression or two classes.")
    if "exposure" in roles:
        y = (y / column["exposure"]).rename(f"{y.name} per {roles['exposure']}")
        weights = column["exposure"].to_numpy() * (1.0 if weights is None else weights)
    held = column.get("group"), column.get("time")
    return Question(X, y, task, table.spelling, weights, *held, _trends(request, names, X))


def _trends(request: FitRequest, names: Names, X: pd.DataFrame) -> dict[str, int] | None:
    trends: dict[str, int] = {}
    for trend, typed in ((1, request.increasing), (-1, request.decreasing)):
        ignored = {fold(name) for name in request.ignore or ()}
        for name in (name if fold(name) in ignored else names.find(name) for name in typed or ()):
            if name not in X:
                raise ValueError(f"{quote(name)} is not an input, so it cannot have a trend.")
            if trends.setdefault(name, trend) != trend:
                raise ValueError(f"{quote(name)} is named by both --increasing and --decreasing.")
    return trends or None


def _usable_rows(frame: pd.DataFrame, roles: dict[str, str], notify: Notify) -> pd.DataFrame:
    for name in roles.values():
        if (is_missing := frame[name].isna()).any():
            lines = name_lines(frame.index[is_missing])
            notify(f"Dropped {_rows(is_missing.sum())} with no {quote(name)}: {lines}.")
            frame = frame[~is_missing]
    for role in (role for role in ("weights", "exposure") if role in roles):
        weights, what = frame[roles[role]], role.removesuffix("s")
        if weights.dtype != float:
            raise ValueError(f"--{role} needs numbers, which {quote(roles[role])} lacks.")
        if (weights < 0).any():
            raise ValueError(f"The {what} is negative on {name_lines(frame.index[weights < 0])}.")
        if (is_zero := weights == 0).any():
            lines = name_lines(frame.index[is_zero])
            notify(f"Dropped {_rows(is_zero.sum())} of {what} zero: {lines}.")
            frame = frame[~is_zero]
    if len(frame) < 3:
        raise ValueError(f"A fit and a test need at least 3 usable rows; there are {len(frame)}.")
    return frame


def _rows(count: int) -> str:
    return f"{count:,} row{'' if count == 1 else 's'}"


def _target(y: pd.Series, asked: Task | None, notify: Notify) -> tuple[pd.Series, Task]:
    name, is_numeric, n_values = quote(str(y.name)), y.dtype == float, y.nunique()
    if y.dtype.kind == "M":
        raise ValueError(f"The target {name} holds dates; it must hold numbers or labels.")
    task = asked or (Task.regression if is_numeric and n_values != 2 else Task.classification)
    if task == Task.regression and not is_numeric:
        raise ValueError(f"Regression needs numbers, but {name} holds {listing(y.unique(), 3)}.")
    if task == Task.classification and not 2 <= n_values <= max(20, len(y) / 2):
        raise ValueError(
            f"Classification needs two or more classes that repeat, but {name} has "
            f"{n_values:,} different value(s) in {_rows(len(y))}."
        )
    if asked is None and is_numeric and 2 <= n_values <= min(_FEW_VALUES, len(y) / 5):
        other = Task.regression if task == Task.classification else Task.classification
        notify(
            f"{name} has {n_values} different values, so {task} is used; or pass --task {other}."
        )
    if task == Task.classification and is_numeric:
        is_whole = (y % 1 == 0).all() and y.abs().max() < 2**53
        y = y.astype(np.int64) if is_whole else y.map(level_label)
    return y, task


def _inputs(frame: pd.DataFrame, notify: Notify) -> pd.DataFrame:
    """Without identifiers, so that neither predict nor an export asks for them."""
    if frame.columns.empty:
        raise ValueError(
            "The table has no column left to predict from. Check --ignore, and set --separator "
            "if it was read as one column."
        )
    X = frame[[column.name for column in describe_frame(frame) if column.kind != "unused"]]
    for name in filter(_SERIAL_NAME.search, X.columns):
        values = X[name]
        is_serial = values.dtype == float and values.is_unique and (values % 1 == 0).all()
        if is_serial and len(X) > _FEW_VALUES and X.shape[1] > 1:
            notify(
                f"Column {quote(name)} is left out: its name and values look like an identifier. "
                "Rename it to keep it."
            )
            X = X.drop(columns=name)
    return X


def load_estimator(path: Path, length: int | None = None) -> Any:
    """With a `length`, it holds its best plain formula within that."""
    estimator = load(path)
    if not hasattr(estimator, "model_"):
        raise ValueError(f"{path} holds a toolbox individual, not an estimator; use it in Python.")
    if length is not None and not hasattr(estimator, "at_length"):
        raise ValueError(f"--length needs a model from --method semantic, which {path} is not.")
    return estimator if length is None else estimator.at_length(length)


def target_of(estimator: Any) -> str:
    return _origin(estimator).target or "y"


def _origin(estimator: Any) -> Origin:
    metadata = getattr(estimator, "metadata_", None)
    try:
        saved = metadata.get("command_line", {}) if isinstance(metadata, dict) else {}
        return msgspec.convert(saved, Origin)
    except msgspec.ValidationError as error:
        raise ValueError(f"The model file's record of its table is damaged ({error}).") from None


def read_inputs(
    estimator: Any, path: Path, options: Options, notify: Notify, also: Sequence[str] = ()
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The model's columns in its order, indexed by line; and the columns `also`, as text."""
    columns: Sequence[Column] = estimator.model_.columns
    kinds = {c.name: c.kind.replace("boolean", "number") for c in columns if c.kind != "unused"}
    origin = _origin(estimator)
    levels = {column.name: column.levels or list(column.truths) for column in columns}
    precedent = Precedent(kinds, levels, origin.spelling, origin.target, also)
    table = read(path, options, notify, precedent)
    return table.frame.reindex(columns=[c.name for c in columns], fill_value=np.nan), table.copied
