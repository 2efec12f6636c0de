"""A plain function in an estimator's place: what it is given, and what it returns."""

import inspect
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from deap import tools

from .._gsgp.errors import CaseFitness
from .._gsgp.toolbox import loss
from .user_code import created_for, dumps, is_users, reachable

_TRAINING = {"X": "X_train", "y": "y_train"}
_OFFERED = ("X_train", "y_train", "X_test", "y_test", "holdout", "seed")


@dataclass
class ToolboxFunction:
    """`wants` says which of `_OFFERED` each parameter gets; `created` has its `creator` classes."""

    function: Callable[..., Any]
    wants: dict[str, str]
    created: dict[str, type]

    @classmethod
    def of(cls, function: Callable[..., Any], label: str) -> "ToolboxFunction":
        created = {}
        for own in filter(is_users, reachable(function)):
            created.update(created_for(own))
        return cls(function, _wants(function, label), created)

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickled here, so that every backend sends the same thing.
        return _unpickled, (dumps(vars(self)),)

    def __call__(self, parts: list[Any], seed: int) -> tuple[Any, tools.Logbook | None]:
        """Run on the training and test rows in `parts`; return the best individual and the log."""
        offered = dict(zip(_OFFERED, [*parts, tuple(parts[2:]), seed], strict=True))
        call = inspect.signature(self.function).bind_partial()
        call.arguments.update({name: offered[what] for name, what in self.wants.items()})
        return _read(self.function(*call.args, **call.kwargs))


def _unpickled(fields: bytes) -> ToolboxFunction:
    return ToolboxFunction(**pickle.loads(fields))


def _wants(function: Callable[..., Any], label: str) -> dict[str, str]:
    fixed = function.keywords if isinstance(function, partial) else {}
    try:
        signature = inspect.signature(function)
    except ValueError as error:
        raise TypeError(f"Cannot read the parameters of {label!r}: {error}.") from error
    wants, unknown = {}, []
    for name, parameter in signature.parameters.items():
        if name in fixed or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        if (what := _TRAINING.get(name, name)) in _OFFERED:
            wants[name] = what
        elif parameter.default is parameter.empty:
            unknown.append(name)
    unnamed = [what for what in _TRAINING.values() if what not in wants.values()]
    if len(unknown) != len(unnamed):
        extra = unknown[len(unnamed) :]
        fault = f"nothing is known for {extra}" if extra else "it must take the training X and y"
        raise TypeError(
            f"Cannot call {label!r}{signature}: {fault}. A function takes X and y, and may take "
            "X_test, y_test, holdout and seed; give any other parameter a value with partial."
        )
    return wants | dict(zip(unknown, unnamed, strict=True))


def _is_individual(thing: Any) -> bool:
    return hasattr(thing, "fitness") or hasattr(thing, "predict")


def _read(returned: Any) -> tuple[Any, tools.Logbook | None]:
    logbook, individuals = None, []
    for part in returned if isinstance(returned, tuple) else [returned]:
        if isinstance(part, tools.Logbook):
            logbook = part
        elif _is_individual(part):  # a gp.PrimitiveTree is a list too
            individuals.append(part)
        elif isinstance(part, list | tools.HallOfFame):
            individuals += filter(_is_individual, part)
    if not individuals:
        raise TypeError(
            "The function must return (population, logbook), (population, logbook, halloffame) "
            f"or an individual, but its {type(returned).__name__} holds no individual."
        )
    return _best(individuals), logbook


def _best(individuals: list[Any]) -> Any:
    if len(individuals) == 1:
        return individuals[0]
    rated = [one for one in individuals if hasattr(one, "fitness") and one.fitness.valid]
    if not rated:
        raise ValueError("No individual that the function returned has a fitness to choose by.")
    memo, fitness = getattr(rated[0], "_memo", None), rated[0].fitness
    if memo and len(fitness.weights) == memo.space.n_rows and not isinstance(fitness, CaseFitness):
        return max(rated, key=lambda one: sum(one.fitness.wvalues))  # the first is only one row
    return min(rated, key=loss)
