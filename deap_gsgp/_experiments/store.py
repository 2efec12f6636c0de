"""Finished runs on disk: one JSON file for each, named by its fingerprint.

A fingerprint changes whenever a setting, a row, the user's code or a library's version does.
"""

import json
import pickle
import sys
from functools import cache, cached_property, partial
from importlib import metadata
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import cloudpickle
import joblib
from deap import gp
from joblib.hashing import NumpyHasher

import deap_gsgp

from .._core.atomic import PathLike, atomic_path
from .functions import ToolboxFunction
from .user_code import created_for, globals_of, is_library, names_in, reduction
from .worker import PlannedRun

# Python's own bookkeeping in a class: it cannot be pickled, or it varies between processes.
_BOOKKEEPING = {"__dict__", "__weakref__", "__module__", "__slotnames__", "_abc_impl"}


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


def keys_of(tasks: list[PlannedRun]) -> list[str]:
    """Each run's fingerprint. What many runs share is digested once."""
    libraries = [_version(name) for name in ("numpy", "pandas", "scipy", "sklearn")]
    versions = fingerprint([sys.version_info[:2], deap_gsgp.__version__, libraries], "a library")
    digests: dict[int, str] = {}

    def shared(thing: Any, what: str) -> str:
        if id(thing) not in digests:
            digests[id(thing)] = fingerprint(thing, what)
        return digests[id(thing)]

    def parts(task: PlannedRun) -> list[Any]:
        return [
            shared(task.estimator, f"estimator {task.label!r}"),
            shared(task.measures, "a measure"),
            [shared(part, f"data set {task.dataset!r}") for part in (task.X, task.y)],
            [shared(rows, "a split") for rows in (task.train, task.test)],
            [task.dataset, task.split],  # measures see both, and the number is the seed
        ]

    return [fingerprint([versions, parts(task)], "a run") for task in tasks]


def fingerprint(thing: Any, what: str) -> str:
    """Digest `thing`, equally in every process. `what` names it in the error."""
    try:
        return _CodeAwareHasher().hash(thing)
    except (TypeError, pickle.PicklingError) as error:
        raise TypeError(
            f"The store cannot tell when {what} changes, as it holds something that cannot be "
            f"pickled ({error.args[0]}). Remove that, or pass store=None."
        ) from error


class _CodeAwareHasher(NumpyHasher):
    """joblib's hasher knows a function or a class only by its name; this one looks inside.

    cloudpickle looks inside too, but not in a module that can be imported, and its output varies
    with line numbers and between processes. So it only takes apart properties and the like.
    """

    dispatch_table = cloudpickle.Pickler.dispatch_table

    def __init__(self) -> None:
        super().__init__(hash_name="sha256")
        self._entered: set[int] = set()

    def reducer_override(self, thing: Any) -> Any:
        if reduced := reduction(thing):
            return reduced
        description = self._describe(thing)
        return NotImplemented if description is None else (tuple, (description,))

    def _describe(self, thing: Any) -> list[Any] | None:
        if isinstance(thing, ModuleType):
            return [thing.__name__, _library(thing.__name__) or _source(thing)]
        if isinstance(thing, CodeType):
            return [thing.co_code, thing.co_consts, thing.co_names]
        if isinstance(thing, frozenset):
            return [set(thing)]  # joblib sorts a set, but not a frozenset
        if isinstance(thing, cached_property):
            return [thing.func]  # without its lock, which cannot be pickled
        if isinstance(thing, ToolboxFunction):
            return [ToolboxFunction, vars(thing)]
        if isinstance(thing, gp.PrimitiveSetTyped):  # gp.compile leaves its latest in the builtins
            return [vars(thing) | {"context": thing.context | {"__builtins__": None}}]
        if isinstance(thing, gp.MetaEphemeral):  # it passes for one of DEAP's own classes
            return [thing.name, thing.func, thing.ret]
        if isinstance(thing, FunctionType | type):
            # `tuple` stands in front of every description, so it must be saved the usual way.
            return None if thing is tuple else self._describe_definition(thing)
        # A cached function is pickled by its name alone. A toolbox's alias only copies the mark.
        if callable(thing) and "__wrapped__" in getattr(thing, "__dict__", ()):
            return None if isinstance(thing, MethodType | partial) else [thing.__wrapped__]
        return None

    def _describe_definition(self, thing: FunctionType | type) -> list[Any]:
        name = thing.__qualname__
        library = _library(thing.__module__ or "")
        if library and _is_known_by_name(thing):
            return [thing.__module__, name, library]
        if id(thing) in self._entered:
            return [name]
        self._entered.add(id(thing))
        if isinstance(thing, type):
            members = {key: item for key, item in vars(thing).items() if key not in _BOOKKEEPING}
            return [name, thing.__bases__, members]
        names = names_in(thing.__code__)
        return [
            thing.__code__,
            thing.__defaults__,
            thing.__kwdefaults__,
            [cell.cell_contents for cell in thing.__closure__ or ()],
            globals_of(thing),
            created_for(thing),
            {key: _version(key) for key in names if key in _distributions()},  # local imports
        ]


def _is_known_by_name(thing: FunctionType | type) -> bool:
    """A closure or a lambda is more than its name, and `toolbox.decorate` borrows another's."""
    name = thing.__qualname__
    if hasattr(thing, "__wrapped__") and "." not in name:
        return getattr(sys.modules.get(thing.__module__), name, None) is thing
    return "<" not in name


def _library(module: str) -> str | None:
    """The version of an installed module, or None for the user's own code."""
    return _version(module.partition(".")[0]) if is_library(module) else None


def _source(module: ModuleType) -> bytes | None:
    file = getattr(module, "__file__", None)
    return Path(file).read_bytes() if file else None


@cache
def _version(package: str) -> str:
    if package == deap_gsgp.__name__:
        # A checkout changes without a new version number.
        files = sorted(Path(deap_gsgp.__file__).parent.rglob("*.py"))
        return joblib.hash([[file.read_bytes() for file in files], _version("numba")])
    return repr(sorted({metadata.version(name) for name in _distributions().get(package, [])}))


_distributions = cache(metadata.packages_distributions)
