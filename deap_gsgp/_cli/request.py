"""What the user asked for, checked before anything slow is imported."""

import math
from dataclasses import dataclass
from enum import StrEnum, auto
from pathlib import Path


class Method(StrEnum):
    semantic = auto()
    sshc = auto()
    slm = auto()


class Task(StrEnum):
    regression = auto()
    classification = auto()


class Format(StrEnum):
    sympy = auto()
    latex = auto()
    python = auto()
    c = auto()
    excel = auto()


@dataclass(frozen=True)
class FitRequest:
    table: Path
    target: str
    out: Path | None = None
    report: Path | None = None
    as_json: bool = False
    seed: int = 0
    method: Method = Method.semantic
    task: Task | None = None
    max_complexity: int | None = None
    max_time: float | None = None
    weights: str | None = None
    group: str | None = None
    time: str | None = None
    checkpoint: Path | None = None

    def __post_init__(self) -> None:
        if self.group is not None and self.time is not None:
            raise ValueError("Hold back rows by --group or by --time, not by both.")
        if self.max_complexity is not None and self.method != Method.semantic:
            raise ValueError("--max-complexity works only with --method semantic.")
        if self.max_time is not None and not math.isfinite(self.max_time):
            raise ValueError("--max-time takes a number of seconds.")

    @property
    def trial_checkpoint(self) -> Path | None:
        """The fit that is measured on held-back rows keeps its progress in a file of its own."""
        path = self.checkpoint
        return path and path.parent / f"{path.stem}.trial{path.suffix}"
