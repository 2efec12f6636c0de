"""A DEAP toolbox as the loop sees it, and the climber's two routes through one."""

import math
import random
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from .._climb.neighborhood import Neighborhood
from .._core.graph import Node
from .individual import SemanticTree, memo_of
from .signal import differences, explained
from .space import Memo, Space

Found = TypeVar("Found", bound=Neighborhood)


class ToolboxMethod:
    """What a climber and a population share. `wanted` puts the `needed` aliases in words."""

    name: str
    _aliases: tuple[str, ...]  # those that may have been registered with the space

    def __init__(
        self, toolbox: Any, needed: Iterable[str], wanted: str, stats: Any, halloffame: Any
    ) -> None:
        self.toolbox, self.stats, self.halloffame = toolbox, stats, halloffame
        for alias in needed:
            if not callable(getattr(toolbox, alias, None)):
                raise ValueError(f"The toolbox lacks {alias!r}. {self.name} needs {wanted}.")
        if not (stats is None or hasattr(stats, "compile")):
            raise TypeError(f"stats must be a tools.Statistics, not {stats!r}.")
        if not (halloffame is None or hasattr(halloffame, "update")):
            raise TypeError(f"halloffame must be a tools.HallOfFame, not {halloffame!r}.")
        self.space = next((x for x in self._settings(self._aliases) if isinstance(x, Space)), None)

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
        return self._step_of("mutate")

    def _step_of(self, alias: str) -> Any:
        keywords = getattr(getattr(self.toolbox, alias, None), "keywords", {})
        return keywords.get("ms", keywords.get("ls"))

    @property
    def generators(self) -> list[Any]:
        """Every source of randomness that a checkpoint must hold."""
        return self._generators_of(self._aliases)

    def _generators_of(self, aliases: Iterable[str]) -> list[Any]:
        kinds = (random.Random, np.random.Generator, np.random.RandomState)
        return [random, np.random, *(x for x in self._settings(aliases) if isinstance(x, kinds))]

    def evaluate(self, individuals: list[Any]) -> None:
        fitnesses = self.toolbox.map(self.toolbox.evaluate, individuals)
        for individual, values in zip(individuals, fitnesses, strict=True):
            _assign(individual, values)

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

    def with_signal(self, found: Found, model: Any, pairs: Sequence[tuple[Any, Any]]) -> Found:
        """The neighbourhood, able to set the change of each (child, parent) against the model."""
        if pairs and (memo := self.memo(model)):
            outputs = [[each.semantics for each in side] for side in zip(*pairs, strict=True)]
            found._explained = [
                lambda: explained(memo.space, memo.semantics, differences(*outputs))
            ]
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


class ClimberMethod(ToolboxMethod):
    """Samples through `toolbox.neighbors` if it is there, else through `mutate` and `evaluate`."""

    name = "sshc"
    _aliases = ("neighbors", "mutate", "evaluate", "expr")

    def __init__(self, toolbox: Any, sample_size: int, stats: Any, halloffame: Any) -> None:
        self.sample_size, self.is_fast = sample_size, hasattr(toolbox, "neighbors")
        self._has_warned = False
        needed = ("evaluate", "map") if self.is_fast else ("evaluate", "map", "mutate", "clone")
        wanted = "'evaluate', and either 'neighbors' or 'mutate'"
        super().__init__(toolbox, needed, wanted, stats, halloffame)

    @property
    def step(self) -> Any:
        return self._step_of("neighbors" if self.is_fast else "mutate")

    def error(self, individual: Any) -> float:
        memo = self.memo(individual) if self.is_fast else None
        return loss(individual) if memo is None else memo.error

    def sample(self, current: Any, gen: int) -> Neighborhood:
        if self.is_fast:
            neighborhood = self.toolbox.neighbors(current, self.sample_size)
            if not isinstance(neighborhood, Neighborhood):
                raise TypeError("toolbox.neighbors must return a gs.Neighborhood.")
            if not self._has_warned and _ignores_fitness(neighborhood, current):
                self._has_warned = True
                warnings.warn(
                    "toolbox.neighbors ranks by the error on its space, and ignores the fitness "
                    "from toolbox.evaluate, which differs. To climb on your fitness, unregister "
                    "'neighbors' and register 'mutate'.",
                    stacklevel=5,
                )
            if neighborhood.best is not None:
                _assign(neighborhood.best, self.toolbox.evaluate(neighborhood.best))
            return neighborhood
        mutants = [
            varied(self.toolbox, "mutate", self.toolbox.clone(current))[0]
            for _ in range(self.sample_size)
        ]
        self.evaluate(mutants)
        errors = [loss(mutant) for mutant in mutants]
        best = min(mutants, key=loss) if min(errors) < loss(current) else None
        deviations = [self.deviation(mutant) for mutant in mutants]
        found = Neighborhood(loss(current), self.deviation(current), errors, deviations, best)
        return self.with_signal(found, current, [(mutant, current) for mutant in mutants])


def varied(toolbox: Any, alias: str, *individuals: Any) -> Sequence[Any]:
    """What `mutate` or `mate` makes of the individuals, with no fitness yet."""
    returned = getattr(toolbox, alias)(*individuals)
    # A gp.PrimitiveTree is a list too.
    is_tuple = isinstance(returned, tuple | list) and not hasattr(returned, "fitness")
    if not is_tuple or len(returned) != len(individuals):
        count = "one individual" if len(individuals) == 1 else "two individuals"
        raise TypeError(f"toolbox.{alias} must return a tuple of {count}.")
    for child in returned:
        del child.fitness.values
    return returned


def _ignores_fitness(neighborhood: Neighborhood, current: Any) -> bool:
    """Judged by the numbers, since either function may be wrapped in one of the user's."""
    memo = getattr(current, "_memo", None)
    # Our samplers hand on the memo's own deviation, and leave their winner without a fitness.
    if memo is None or neighborhood.current_deviation != memo.deviation:
        return False
    if not current.fitness.valid or (neighborhood.best and neighborhood.best.fitness.valid):
        return False
    # The two errors differ where the sampler adds a price for size.
    errors, fitness = (memo.error, neighborhood.current_error), loss(current)
    return not any(math.isclose(fitness, error, rel_tol=1e-6, abs_tol=1e-12) for error in errors)


def _assign(individual: Any, values: Any) -> None:
    if not hasattr(values, "__len__") or len(values) != len(individual.fitness.weights):
        raise TypeError(
            f"toolbox.evaluate must return a tuple of {len(individual.fitness.weights)} "
            "value(s), one for each fitness weight."
        )
    individual.fitness.values = values


def loss(individual: Any) -> float:
    """The first objective, signed so that lower is better; NaN is the worst."""
    fitness = individual.fitness
    value = -fitness.wvalues[0] / abs(fitness.weights[0])
    return math.inf if math.isnan(value) else float(value)
