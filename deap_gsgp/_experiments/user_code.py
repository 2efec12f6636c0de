"""What a user's function refers to, and how to take apart the pieces that pickle gets wrong."""

import dis
import gc
import io
import random
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np
from deap import creator
from joblib import wrap_non_picklable_objects
from joblib.externals.loky.cloudpickle_wrapper import CloudpickledObjectWrapper

import deap_gsgp

# The libraries whose objects may hold parts of a toolbox. Others, such as a logger, lead anywhere.
_CONTAINERS = {"builtins", "collections", "types", "functools", "joblib", "deap", "deap_gsgp"}


def is_library(module: str) -> bool:
    """Whether a module is installed, as opposed to the user's own code."""
    if module == "__main__":  # Under a profiler, its file is the profiler's.
        return False
    package = module.partition(".")[0]
    folders = Path(getattr(sys.modules.get(module), "__file__", None) or "").parts
    installed = not {"site-packages", "dist-packages"}.isdisjoint(folders)
    return installed or package in sys.stdlib_module_names or package == deap_gsgp.__name__


def names_in(code: CodeType, *operations: str) -> set[str]:
    """The names that these bytecode operations use, or all names, in inner functions too."""
    own: Any = code.co_names
    if operations:
        own = (step.argval for step in dis.get_instructions(code) if step.opname in operations)
    inner = (names_in(item, *operations) for item in code.co_consts if isinstance(item, CodeType))
    return set(own).union(*inner)


def globals_of(function: FunctionType) -> dict[str, Any]:
    """The variables that it reads. `toolbox.population` is no use of a global `population`."""
    names = names_in(function.__code__, "LOAD_GLOBAL", "LOAD_NAME")
    return {name: function.__globals__[name] for name in names & function.__globals__.keys()}


def created_for(function: FunctionType) -> dict[str, type]:
    """The classes that it names as `creator.Individual`, which the module alone does not bring."""
    found = {name: vars(creator).get(name) for name in names_in(function.__code__)}
    return {name: kind for name, kind in found.items() if isinstance(kind, creator.MetaCreator)}


def is_users(thing: Any) -> bool:
    # A decorator's wrapper takes the __module__ of what it wraps, but keeps its own globals.
    return isinstance(thing, FunctionType) and not is_library(thing.__globals__.get("__name__", ""))


def reachable(start: Any) -> Iterator[Any]:
    """Every object that `start` leads to, short of the libraries' own code."""
    seen, waiting = {id(start)}, [start]
    while waiting:
        thing = waiting.pop()
        yield thing
        for part in _parts(thing):
            if id(part) not in seen:
                seen.add(id(part))
                waiting.append(part)


def _parts(thing: Any) -> list[Any]:
    if isinstance(thing, FunctionType):
        read = globals_of(thing).values() if is_users(thing) else ()
        return [thing.__closure__, thing.__defaults__, thing.__kwdefaults__, *read]
    if isinstance(thing, ModuleType):
        variables = {} if is_library(thing.__name__) else vars(thing)
        return [value for name, value in variables.items() if not name.startswith("__")]
    if isinstance(thing, type):
        return [] if is_library(str(thing.__module__)) else gc.get_referents(thing)
    module = str(type(thing).__module__)
    is_open = module.partition(".")[0] in _CONTAINERS or not is_library(module)
    return gc.get_referents(thing) if is_open else []


def _module_generator(index: int) -> Any:
    return (random._inst, np.random.mtrand._rand)[index]


def reduction(thing: Any) -> Any:
    """As `__reduce__`, where the usual one would mean something else in another process."""
    if isinstance(thing, creator.MetaCreator):
        return creator.MetaCreator, thing.reduce_args
    if isinstance(thing, CloudpickledObjectWrapper):  # make_pset wraps a lambda in one
        return wrap_non_picklable_objects, (thing._obj,)
    for index in range(2):
        # `ms=random.random` would bring a copy of the generator, which no seed then reaches.
        if thing is _module_generator(index):
            return _module_generator, (index,)
    return None


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, thing: Any) -> Any:
        return reduction(thing) or super().reducer_override(thing)


def dumps(thing: Any) -> bytes:
    _Pickler(stream := io.BytesIO()).dump(thing)
    return stream.getvalue()
