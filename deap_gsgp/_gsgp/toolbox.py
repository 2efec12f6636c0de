"""A DEAP toolbox as the loop sees it, whether for a climber or for a population."""

import math
import random
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from functools import cache
from typing import Any, TypeVar

import numpy as np

from .._climb.neighborhood import Neighborhood
from .._core.graph import Node
from .._core.primitives import Array
from .errors import CaseFitness, evalErrors, evalLoss, evalRMSE
from .individual import SemanticTree, memo_of
from .memos import Memo
from .signal_ratio import differences, explained
from .space import Space
from .vocabulary import REAL

Found = TypeVar("Found", bound=Neighborhood)

_COLUMNS = "gen", "nevals", "error", "deviation", "holdout_error", "tie", "edv"


class ToolboxMethod:
    """What a climber and a population share. `wanted` puts the `needed` aliases in words."""

    name: str
    _aliases: tuple[str, ...]  # those that may have been registered with the space
    _mutation = "mutate"  # the one that has the step

    def __init__(
        self, toolbox: Any, needed: Iterable[str], wanted: str, stats: Any, halloffame: Any
    ) -> None:
        self.toolbox, self.stats, self.halloffame = toolbox, stats, halloffame
        for alias in needed:
            if not callable(getattr(toolbox, alias, None)):
                raise ValueError(f"The toolbox lacks {alias!r}. {self.name} needs {wanted}.")
        if not (stats is None or hasattr(stats, "compile")):
            raise TypeError(f"stats must be a tools.Statistics, not {stats!r}.")
        for each in (stats, *stats.values()) if isinstance(stats, dict) else (stats,):
            if taken := next((x for x in getattr(each, "fields", ()) if x in _COLUMNS), None):
                raise ValueError(
                    f"stats has a statistic or a chapter named {taken!r}, which is a column of "
                    f"the logbook. Name it none of {', '.join(_COLUMNS)}."
                )
        if not (halloffame is None or hasattr(halloffame, "update")):
            raise TypeError(f"halloffame must be a tools.HallOfFame, not {halloffame!r}.")
        self.space = next((x for x in self._settings(self._aliases) if isinstance(x, Space)), None)
        self._latest = self._evaluation()

    def start(self, population: Sequence[Any]) -> Any:
        """The model to go on from, of individuals that are evaluated."""
        return min(population, key=loss)

    def living(self, current: Any) -> list[Any]:
        """The individuals that the run holds."""
        return [current]

    def sample(self, current: Any, gen: int) -> Neighborhood:
        raise NotImplementedError

    def error(self, individual: Any) -> float:
        raise NotImplementedError

    def _settings(self, aliases: Iterable[str]) -> Iterator[Any]:
        for alias in aliases:
            registered = getattr(self.toolbox, alias, None)
            yield from getattr(registered, "args", ())
            yield from getattr(registered, "keywords", {}).values()

    @property
    def step(self) -> Any:
        keywords = getattr(getattr(self.toolbox, self._mutation, None), "keywords", {})
        return keywords.get("ms", keywords.get("ls"))

    @property
    def generators(self) -> list[Any]:
        """Every source of randomness that a checkpoint must hold."""
        return self._generators_of(self._aliases)

    def _generators_of(self, aliases: Iterable[str]) -> list[Any]:
        kinds = (random.Random, np.random.Generator, np.random.RandomState)
        return [random, np.random, *(x for x in self._settings(aliases) if isinstance(x, kinds))]

    def clones(self, individuals: list[Any]) -> list[Any]:
        clone = self.toolbox.clone
        if getattr(clone, "func", None) is deepcopy and isinstance(individuals[0], SemanticTree):
            return [each.__deepcopy__({}) for each in individuals]  # twice as quick
        return list(map(clone, individuals))

    def evaluate(self, individuals: list[Any]) -> None:
        evaluate = self.toolbox.evaluate
        is_ours = getattr(evaluate, "func", None) in (evalRMSE, evalLoss, evalErrors)
        if is_ours and individuals and individuals[0].fitness.weights[0] > 0:
            raise ValueError(
                f"{evaluate.func.__name__} gives an error, but the fitness maximises it: create "
                "the fitness with weights=(-1.0,)."
            )
        # Ours only read the memo, which a process pool would have to make again.
        fitnesses = (map if is_ours else self.toolbox.map)(evaluate, individuals)
        for individual, values in zip(individuals, fitnesses, strict=True):
            assign_fitness(individual, values)

    def _evaluation(self) -> tuple[Any, bytes]:
        rows = getattr(evaluate := self.toolbox.evaluate, "keywords", {}).get("rows")
        return evaluate, np.asarray(rows).tobytes() if isinstance(rows, list | np.ndarray) else b""

    def refresh(self, current: Any) -> None:
        """After a change of batch, survivors must not keep the fitness of a lucky one."""
        before, self._latest = self._latest, self._evaluation()
        if before != self._latest or not current.fitness.valid:
            self.evaluate(self.living(current))

    def memo(self, individual: Any) -> Memo | None:
        if not isinstance(individual, SemanticTree):
            return None
        if self.space is not None:
            return memo_of(individual, self.space)
        if individual._memo is None:  # a memo made in another process does not come back
            self.toolbox.evaluate(individual)
        return individual._memo

    def deviation(self, individual: Any) -> float:
        memo = self.memo(individual)
        return math.nan if memo is None else memo.deviation

    def scores(self, individuals: list[Any]) -> Array:
        """A row of errors and one of deviations."""
        space = self.space
        deviations = [
            memo._scores[1]
            if (memo := getattr(each, "_memo", None)) and memo.space is space and memo._scores
            else self.deviation(each)
            for each in individuals
        ]
        return np.array([self.errors(individuals), deviations])

    def errors(self, individuals: list[Any]) -> Any:
        return list(map(self.error, individuals))

    def with_signal(self, found: Found, model: Any, *sides: Iterable[Any]) -> Found:
        """The neighbourhood, able to set the changes from parents to children against the model.

        `sides` is the children and then their parents, and is read only if that is asked for.
        """
        if found.errors.size and (memo := self.memo(model)) and memo.space.domain == REAL:

            @cache
            def measure() -> tuple[float, float]:
                outputs = ([each.semantics for each in side] for side in sides)
                return explained(memo.space, memo.semantics, differences(*outputs))

            found._explained = [measure]
        return found

    def describe(self, current: Any) -> tuple[tuple[Node, ...], dict[str, Any]]:
        memo = self.memo(current)
        measures = {"error": math.nan, "deviation": math.nan} if memo is None else memo.measures
        measures["error"] = self.error(current)
        if self.halloffame is not None:
            self.halloffame.update(self.living(current))
        if self.stats is not None:
            measures |= self.stats.compile(self.living(current))
        return (() if memo is None else (current._root,)), measures


def mutant(toolbox: Any, individual: Any) -> Any:
    """With no fitness yet."""
    returned = toolbox.mutate(individual)
    if type(returned) is not tuple or len(returned) != 1:
        _check_children(returned, 1, "toolbox.mutate must return a tuple of one individual.")
    del returned[0].fitness.values
    return returned[0]


def crossed(toolbox: Any, first: Any, second: Any) -> Sequence[Any]:
    """With no fitness yet."""
    returned = toolbox.mate(first, second)
    _check_children(returned, 2, "toolbox.mate must return a tuple of two individuals.")
    del returned[0].fitness.values, returned[1].fitness.values
    return returned


def _check_children(returned: Any, count: int, message: str) -> None:
    # A gp.PrimitiveTree is a list too.
    is_sequence = isinstance(returned, tuple | list) and not hasattr(returned, "fitness")
    if not is_sequence or len(returned) != count:
        raise TypeError(message)


def assign_fitness(individual: Any, values: Any) -> None:
    fitness = individual.fitness
    count = len(values) if type(values) is tuple or hasattr(values, "__len__") else 0
    if count != len(fitness.weights) and not (count and isinstance(fitness, CaseFitness)):
        raise TypeError(
            f"toolbox.evaluate must return a tuple of {len(fitness.weights)} "
            "value(s), one for each fitness weight. For a value a row, use gs.CaseFitness."
        )
    fitness.values = values


def loss(individual: Any) -> float:
    """The first objective, or the cases' mean, signed so that lower is better; NaN is the worst."""
    fitness = individual.fitness
    first = fitness.mean if isinstance(fitness, CaseFitness) else fitness.wvalues[0]
    value = -first / abs(fitness.weights[0])
    return float(value) if value == value else math.inf
