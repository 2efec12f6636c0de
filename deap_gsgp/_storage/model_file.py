"""`save` and `load`."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from .._core.atomic import PathLike, atomic_path
from .._gsgp.individual import SemanticTree
from .._gsgp.runs import Run
from .migration import migrate
from .nodes import NodeReader, NodeWriter
from .saved_climbs import read_individual, write_individual
from .schema import FORMAT, VERSION, Header, ModelFile, ModelFileError, SavedIndividual, require

MAX_FILE_BYTES = 256 * 10**6
MAX_NESTING = 16


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"A model file cannot hold {value!r}, found in the statistics or metadata.")


def _nesting(content: bytes) -> int:
    """How deep the JSON nests, found without parsing it."""
    unescaped = content.replace(b"\\\\", b"").replace(b'\\"', b"")
    others = bytes(set(range(256)) - set(b'"[]{}'))
    marks = np.frombuffer(unescaped.translate(None, others), np.uint8)
    brackets = marks[~np.logical_xor.accumulate(marks == ord('"')) & (marks != ord('"'))]
    steps = np.where(np.isin(brackets, list(b"[{")), np.int8(1), np.int8(-1))
    return int(steps.cumsum(dtype=np.int32).max(initial=0))


def _check_limits(size: int, content: bytes = b"") -> None:
    require(size <= MAX_FILE_BYTES, "it is past the limit of 256 MB for a model file")
    require(_nesting(content) <= MAX_NESTING, f"it nests past the limit of {MAX_NESTING} levels")


def save(obj: Any, path: PathLike) -> None:
    """Write an individual, a loaded checkpoint or a fitted estimator to a JSON file, atomically.

    The file holds formulas, settings and the log, but no training rows and no code.
    """
    nodes = NodeWriter([])
    saved: Any
    if isinstance(obj, SemanticTree | Run):
        saved = write_individual(obj, nodes)
    elif hasattr(type(obj), "_fitted"):
        from .saved_estimators import write_estimator  # a toolbox run does not load scikit-learn

        saved = write_estimator(obj, nodes)
    else:
        raise TypeError(
            f"save takes a SemanticTree or a fitted estimator, not a {type(obj).__name__}."
        )
    content = msgspec.json.encode(ModelFile(FORMAT, VERSION, saved, nodes.rows), enc_hook=_plain)
    try:
        _check_limits(len(content), content)
    except ModelFileError as error:
        raise ValueError(f"Cannot save {path}: {error}.") from None
    with atomic_path(path) as scratch:
        scratch.write_bytes(content)


def load(path: PathLike, pset: Any = None) -> Any:
    """Read what `save` or a `Checkpoint` wrote. No code in the file is run.

    :param pset: A primitive set with your own functions, if the model uses any.
    :raises ModelFileError: If the file is damaged, too large or from a newer release.
    """
    source = Path(path)
    try:
        _check_limits(source.stat().st_size)
        return _decode(source.read_bytes(), pset)
    except ModelFileError as error:
        raise ModelFileError(f"Cannot load {path}: {error}.") from None
    except (ArithmeticError, LookupError, TypeError, ValueError, msgspec.DecodeError) as error:
        raise ModelFileError(
            f"Cannot load {path}: it is damaged or no model file ({error})."
        ) from error


def _decode(content: bytes, pset: Any) -> Any:
    _check_limits(len(content), content)
    header = msgspec.json.decode(content, type=Header)
    require(header.format == FORMAT and header.version >= 1, "it is no deap_gsgp model file")
    require(
        header.version <= VERSION,
        f"its format version {header.version} is newer than this release's {VERSION}; "
        "upgrade deap_gsgp",
    )
    if header.version < VERSION:
        content = msgspec.json.encode(migrate(msgspec.json.decode(content)))
    file = msgspec.json.decode(content, type=ModelFile)
    nodes = NodeReader(file.nodes, pset)
    if isinstance(file.model, SavedIndividual):
        return read_individual(file.model, nodes)
    from .saved_estimators import read_estimator

    return read_estimator(file.model, nodes)
