"""One generation of the Semantic Stochastic Hill Climber, by either route through a toolbox."""

import math
import warnings
from typing import Any

from .._climb.neighborhood import Neighborhood
from .toolbox import ToolboxMethod, assign_fitness, loss, varied


class ClimberMethod(ToolboxMethod):
    """Samples through `toolbox.neighbors` if it is there, else through `mutate` and `evaluate`."""

    name = "sshc"
    _aliases = ("neighbors", "mutate", "evaluate", "expr")

    def __init__(self, toolbox: Any, sample_size: int, stats: Any, halloffame: Any) -> None:
        self.sample_size, self.is_fast = sample_size, hasattr(toolbox, "neighbors")
        self._mutation, self._has_warned = "neighbors" if self.is_fast else "mutate", False
        needed = ("evaluate", "map") if self.is_fast else ("evaluate", "map", "mutate", "clone")
        wanted = "'evaluate', and either 'neighbors' or 'mutate'"
        super().__init__(toolbox, needed, wanted, stats, halloffame)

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
                assign_fitness(neighborhood.best, self.toolbox.evaluate(neighborhood.best))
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
