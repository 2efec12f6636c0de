"""Checks on the paths and line numbers that the user typed."""

import difflib
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from .._core.atomic import check_writable

_MAX_SKIPPED_LINES = 10**7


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


def line_numbers(options: Iterable[str]) -> list[int]:
    """The numbers in texts such as "7,12-15"."""
    lines: list[int] = []
    for part in (part for option in options for part in option.split(",")):
        match = re.fullmatch(r" *([1-9][0-9]*)(?:-([0-9]+))? *", part)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not 0 < span.stop - span.start <= _MAX_SKIPPED_LINES:
            raise ValueError(f"--skip-lines takes line numbers such as 7,12-15, not {part!r}.")
        lines += span
    return lines
