"""Finished runs on disk: one JSON file for each, named by its fingerprint."""

import json
from pathlib import Path
from typing import Any

from .._core.atomic import PathLike, atomic_path


class Store:
    """A folder of results. Several experiments, and several processes, may share one."""

    def __init__(self, folder: PathLike) -> None:
        self._folder = Path(folder).absolute()
        self._folder.mkdir(parents=True, exist_ok=True)

    def read(self, key: str) -> dict[str, Any] | None:
        """Return a stored result, or None if it is absent or damaged and must be made again."""
        try:
            record = json.loads((self._folder / f"{key}.json").read_bytes())
        except (OSError, ValueError, RecursionError):
            return None
        intact = isinstance(record, dict) and record.get("key") == key
        return record["result"] if intact and isinstance(record.get("result"), dict) else None

    def write(self, key: str, result: dict[str, Any]) -> None:
        with atomic_path(self._folder / f"{key}.json") as scratch:
            scratch.write_text(json.dumps({"key": key, "result": result}), encoding="utf-8")
