"""A saved model, what it remembers of its table, and another table read as that one was."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from .._core.columns import Column
from .._gsgp.individual import model_of
from .._report.aims import scale_of
from .._storage.model_file import load
from .._tables import Options, Precedent, Spelling, read
from .._tables.messages import Notify


@dataclass
class Origin:
    """What a model file remembers of its table, in the estimator's `metadata_`."""

    target: str | None = None
    spelling: Spelling = field(default_factory=Spelling)
    #: The place among the classes of the one that --positive named.
    positive: int | None = None

    def as_metadata(self) -> dict[str, Any]:
        return {"command_line": msgspec.to_builtins(self)}


def load_estimator(path: Path) -> Any:
    estimator = load(path)
    if not hasattr(estimator, "model_"):
        raise ValueError(f"{path} holds a toolbox individual, not an estimator; use it in Python.")
    return estimator


def load_model(path: Path, length: int | None) -> Any:
    """An estimator or an individual. With a `length`, its best plain formula within that."""
    saved = load(path)
    saved = getattr(saved, "individual", saved)  # of a checkpoint
    if length is not None and not hasattr(saved, "at_length"):
        raise ValueError(f"--length needs a model from --method semantic, which {path} is not.")
    return saved if length is None else saved.at_length(length)


def origin_of(estimator: Any) -> Origin:
    metadata = getattr(estimator, "metadata_", None)
    try:
        saved = metadata.get("command_line", {}) if isinstance(metadata, dict) else {}
        return msgspec.convert(saved, Origin)
    except msgspec.ValidationError as error:
        raise ValueError(f"The model file's record of its table is damaged ({error}).") from None


def saved_scale(estimator: Any) -> str:
    origin = origin_of(estimator)
    return scale_of(estimator, origin.target or "y", origin.positive)


def as_fitted_on(estimator: Any, X: pd.DataFrame) -> Any:
    """A model that was fitted on an array takes one."""
    return X if model_of(estimator).columns[0].is_named else X.to_numpy()


def read_inputs(
    estimator: Any,
    columns: Sequence[Column],
    path: Path,
    options: Options,
    notify: Notify,
    also: Sequence[str] = (),
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The estimator's `columns`, indexed by line and empty if unused; and `also`, as text."""
    kinds = {c.name: c.kind.replace("boolean", "number") for c in columns if c.kind != "unused"}
    origin = origin_of(estimator)
    origin.spelling.durations += [column.name for column in columns if column.is_duration]
    levels = {column.name: column.levels or list(column.truths) for column in columns}
    precedent = Precedent(kinds, levels, origin.spelling, origin.target, also)
    table = read(path, options, notify, precedent)
    return table.frame.reindex(columns=[column.name for column in columns]), table.copied
