"""Keep one toolbox run from changing the next, although they share a process's variables."""

import copy
import random
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from deap import base, creator, tools

from .._gsgp.labels import LabelCodes
from .._gsgp.runs import generator_state, restore_generators
from .user_code import is_users, names_in, reachable

_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)
_RECORDS = (tools.HallOfFame, tools.Logbook, tools.History, LabelCodes)


@contextmanager
def isolated(function: Any, created: dict[str, type], seed: int) -> Iterator[None]:
    """Seed the modules' generators, and afterwards put back what `function` is likely to change.

    `created` is lent to `deap.creator`, which in a worker has none of the script's classes.
    """
    things = list(reachable(function))
    generators = [random, np.random, *(thing for thing in things if type(thing) in _GENERATORS)]
    with ExitStack() as undo:
        undo.callback(restore_generators, generators, list(map(generator_state, generators)))
        _lend(vars(creator), created, undo)
        for thing in things:
            _protect(thing, undo)
        _divert_other_threads(random.Random(seed), undo)
        random.seed(seed)
        np.random.seed(seed)
        yield


def _divert_other_threads(spare: random.Random, undo: ExitStack) -> None:
    """A Dask worker's own thread calls `random.sample` and `randint` while a run is under way.

    Those, and all their like, draw through these two methods of the module's generator.
    """
    owner = threading.get_ident()

    def diverted(name: str) -> Any:
        ours, theirs = getattr(random._inst, name), getattr(spare, name)
        return lambda *args: (ours if threading.get_ident() == owner else theirs)(*args)

    _lend(vars(random._inst), {name: diverted(name) for name in ("random", "getrandbits")}, undo)


def _protect(thing: Any, undo: ExitStack) -> None:
    if is_users(thing) and (assigned := names_in(thing.__code__, "STORE_GLOBAL")):
        undo.callback(_put_back, thing.__globals__, dict(thing.__globals__), assigned)
    if isinstance(thing, base.Toolbox):
        _lend(vars(thing), {}, undo)
    if isinstance(thing, _RECORDS):
        _lend(vars(thing), copy.deepcopy(vars(thing)), undo)
    is_population = type(thing) is list and thing and hasattr(thing[0], "fitness")
    if is_population or isinstance(thing, tools.Logbook):
        undo.callback(thing.__setitem__, slice(None), list(thing))
        thing[:] = copy.deepcopy(list(thing))


def _lend(variables: dict[str, Any], values: dict[str, Any], undo: ExitStack) -> None:
    undo.callback(_put_back, variables, dict(variables))
    variables.update(values)


def _put_back(variables: dict[str, Any], before: dict[str, Any], names: Any = None) -> None:
    for name in names or {*variables, *before}:
        if name in before:
            variables[name] = before[name]
        else:
            variables.pop(name, None)
