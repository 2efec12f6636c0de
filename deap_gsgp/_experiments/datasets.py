"""The public data sets of the studies and benchmarks.

`datasets.csv` lists each file's path, checksum and address. The `paper` group is by Archetti,
Lanzeni, Messina and Vanneschi (2007), as copied in DALabNOVA/slim; the others are PMLB's.
"""

import os
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
import pooch

from .._core.checks import unknown_name
from .._tables.delimited import EXACT_FLOATS

FOLDER_VARIABLE = "DEAP_GSGP_DATA"


def list_datasets(group: str | None = None) -> list[str]:
    """Name the data sets of one group ("paper", "regression" or "classification"), or all."""
    files = _catalogue()
    if group is None:
        return list(files.index)
    groups = list(files["group"].unique())
    if group not in groups:
        raise unknown_name("group of data sets", group, groups)
    return list(files.index[files["group"] == group])


def load_dataset(name: str, *, as_frame: bool = False) -> tuple[Any, Any]:
    """Return the inputs and the target of a data set that `list_datasets` names.

    They are NumPy arrays, or with `as_frame` a DataFrame and a Series. The file is read from the
    folder in the environment variable DEAP_GSGP_DATA if it is there, and otherwise from a cache
    that is filled by download. If neither works, FileNotFoundError says where to put it.
    """
    if name not in list_datasets():
        raise unknown_name("data set", name, list_datasets())
    file = _catalogue().loc[name]
    from_paper = file["group"] == "paper"
    path = _find(file["path"], file["sha256"], file["url"])
    table = pd.read_csv(path, sep="," if from_paper else "\t", **EXACT_FLOATS)
    y = table.pop(table.columns[-1] if from_paper else "target").rename("target")
    X = table.astype(float)
    if file["group"] != "classification":
        y = y.astype(float)
    return (X, y) if as_frame else (X.to_numpy(copy=True), y.to_numpy(copy=True))


@cache
def _catalogue() -> pd.DataFrame:
    files = pd.read_csv(Path(__file__).with_suffix(".csv"))
    return files.join(files["path"].str.extract(r"(?P<group>\w+)/(?P<name>\w+)")).set_index("name")


def _find(path: str, sha256: str, url: str) -> Path:
    folder = os.environ.get(FOLDER_VARIABLE)
    if folder and (local := Path(folder, path)).is_file():
        if pooch.file_hash(str(local)) != sha256:
            warnings.warn(f"{local} differs from the published file, {url}.", stacklevel=3)
        return local
    cached = pooch.os_cache("deap_gsgp") / path
    try:
        return Path(pooch.retrieve(url, sha256, fname=cached.name, path=cached.parent))
    except (OSError, ValueError) as error:  # pooch reports a wrong checksum as a ValueError
        raise FileNotFoundError(
            f"Could not get {path}. Fetch {url} yourself and save it as "
            f"{Path(folder or '$' + FOLDER_VARIABLE, path)} or as {cached}. "
            f"The download failed with: {error}"
        ) from error
