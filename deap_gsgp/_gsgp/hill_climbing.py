"""One generation of the Semantic Stochastic Hill Climber, by either route through a toolbox."""

import math
from typing import Any

import numpy as np

from .._climb.neighborhood import Neighborhood
from .toolbox import ToolboxMethod, assign_fitness, loss, mutant


class ClimberMethod(ToolboxMethod):
    """Samples through `toolbox.neighbors` if it is there, else through `mutate` and `evaluate`."""

    name = "sshc"
    _aliases = ("neighbors", "mutate", "evaluate", "expr")

    def __init__(self, toolbox: Any, sample_size: int, stats: Any, halloffame: Any) -> None:
        self.sample_size, self.is_fast = sample_size, hasattr(toolbox, "neighbors")
        self._mutation = "neighbors" if self.is_fast else "mutate"
        needed = ("evaluate", "map") if self.is_fast else ("evaluate", "map", "mutate", "clone")
        wanted = "'evaluate', and either 'neighbors' or 'mutate'"
        super().__init__(toolbox, needed, wanted, stats, halloffame)

    def error(self, individual: Any) -> float:
        memo = self.memo(individual) if self.is_fast else None
        return loss(individual) if memo is None else memo.error

    def sample(self, current: Any, gen: int) -> Neighborhood:
        self.refresh(current)
        if self.is_fast:
            neighborhood = self.toolbox.neighbors(current, self.sample_size)
            if not isinstance(neighborhood, Neighborhood):
                raise TypeError("toolbox.neighbors must return a gs.Neighborhood.")
            return self._approved(neighborhood, current)
        mutants = [mutant(self.toolbox, x) for x in self.clones([current] * self.sample_size)]
        self.evaluate(mutants)
        errors = list(map(loss, mutants))
        best = min(mutants, key=loss) if min(errors) < loss(current) else None
        deviations = list(map(self.deviation, mutants))
        found = Neighborhood(loss(current), self.deviation(current), errors, deviations, best)
        return self.with_signal(found, current, mutants, [current] * len(mutants))

    def _approved(self, found: Neighborhood, current: Any) -> Neighborhood:
        """Our samplers rank by the error on their space, but a move must improve the fitness.

        The improving neighbours are tried from the best on, and one that fails no longer improves.
        """
        build, has_refused = found._neighbour, False
        while found.best is not None:
            assign_fitness(found.best, self.toolbox.evaluate(found.best))
            if build is None or loss(found.best) < loss(current) or _is_error(found.best, current):
                break
            found.errors[found.errors.argmin()], has_refused = found.current_error, True
            place = int(found.errors.argmin())
            found.best = build(place) if found.errors[place] < found.current_error else None
        if has_refused:
            if found.best is None:
                found.errors = np.maximum(found.errors, found.current_error)
            found._compare(lacks_deviation=False)
        return found


def _is_error(*individuals: Any) -> bool:
    """Whether the fitness is the error itself, to which a sampler may add its price for size."""
    return all(x._memo and math.isclose(loss(x), x._memo.error, rel_tol=1e-9) for x in individuals)
