"""A DEAP toolbox as the loop sees it, by either route."""

import math
import random
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._climb.neighborhood import Neighborhood
from .._core.graph import Node
from .individual import SemanticTree, memo_of
from .space import Memo, Space


class ToolboxMethod:
    """Samples through `toolbox.neighbors` if it is there, else through `mutate` and `evaluate`."""

    def __init__(self, toolbox: Any, sample_size: int, stats: Any, halloffame: Any) -> None:
        self.toolbox, self.sample_size = toolbox, sample_size
        self.stats, self.halloffame = stats, halloffame
        self.is_fast = hasattr(toolbox, "neighbors")
        self._has_warned = False
        needed = ("evaluate", "map") if self.is_fast else ("evaluate", "map", "mutate", "clone")
        for alias in needed:
            if not callable(getattr(toolbox, alias, None)):
                raise ValueError(
                    f"The toolbox lacks {alias!r}. sshc needs 'evaluate', and either 'neighbors' "
                    "or 'mutate'."
                )
        if not (stats is None or hasattr(stats, "compile")):
            raise TypeError(f"stats must be a tools.Statistics, not {stats!r}.")
        if not (halloffame is None or hasattr(halloffame, "update")):
            raise TypeError(f"halloffame must be a tools.HallOfFame, not {halloffame!r}.")
        self.space = next((each for each in self._settings() if isinstance(each, Space)), None)

    def _settings(self) -> Iterator[Any]:
        for alias in ("neighbors", "mutate", "evaluate", "expr"):
            registered = getattr(self.toolbox, alias, None)
            yield from getattr(registered, "args", ())
            yield from getattr(registered, "keywords", {}).values()

    @property
    def step(self) -> Any:
        operator = self.toolbox.neighbors if self.is_fast else self.toolbox.mutate
        keywords = getattr(operator, "keywords", {})
        return keywords.get("ms", keywords.get("ls"))

    @property
    def generators(self) -> list[Any]:
        """Every source of randomness that a checkpoint must hold."""
        kinds = (random.Random, np.random.Generator, np.random.RandomState)
        return [random, np.random, *(each for each in self._settings() if isinstance(each, kinds))]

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

    def _deviation(self, individual: Any) -> float:
        memo = self.memo(individual)
        return math.nan if memo is None else memo.deviation

    def sample(self, current: Any, gen: int) -> Neighborhood:
        if self.is_fast:
            neighborhood = self.toolbox.neighbors(current, self.sample_size)
            if not isinstance(neighborhood, Neighborhood):
                raise TypeError("toolbox.neighbors must return a gs.Neighborhood.")
            if not self._has_warned and _ignores_fitness(neighborhood, current):
                self._has_warned = True
                warnings.warn(
                    "toolbox.neighbors ranks by the RMSE on its space, and ignores the fitness "
                    "from toolbox.evaluate, which differs. To climb on your fitness, unregister "
                    "'neighbors' and register 'mutate'.",
                    stacklevel=4,
                )
            if neighborhood.best is not None:
                _assign(neighborhood.best, self.toolbox.evaluate(neighborhood.best))
            return neighborhood
        mutants = [self._mutant(current) for _ in range(self.sample_size)]
        self.evaluate(mutants)
        errors = [loss(mutant) for mutant in mutants]
        best = min(mutants, key=loss) if min(errors) < loss(current) else None
        deviations = [self._deviation(mutant) for mutant in mutants]
        return Neighborhood(loss(current), self._deviation(current), errors, deviations, best)

    def _mutant(self, individual: Any) -> Any:
        returned = self.toolbox.mutate(self.toolbox.clone(individual))
        if not isinstance(returned, tuple | list) or len(returned) != 1:
            raise TypeError("toolbox.mutate must return a tuple of one individual.")
        del returned[0].fitness.values
        return returned[0]

    def describe(self, current: Any) -> tuple[tuple[Node, ...], dict[str, Any]]:
        memo = self.memo(current)
        measures = {"error": math.nan, "deviation": math.nan} if memo is None else memo.measures
        if memo is None or not self.is_fast:
            measures["error"] = loss(current)
        if self.halloffame is not None:
            self.halloffame.update([current])
        if self.stats is not None:
            measures |= self.stats.compile([current])
        return (() if memo is None else (current._root,)), measures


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
