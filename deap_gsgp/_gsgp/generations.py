"""A population in a DEAP toolbox, as the loop sees it: its neighbours are its children."""

import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._climb.neighborhood import Brood
from .._core.checks import check_count, check_number
from .._core.graph import Node
from .errors import CaseFitness
from .individual import SemanticTree
from .toolbox import ToolboxMethod, crossed, loss, mutant


class PopulationMethod(ToolboxMethod):
    """The loop's model is the best individual. `population` is kept up to date in place."""

    name = "eaSemantic"
    _aliases = ("evaluate", "mutate", "mate")

    def __init__(
        self, toolbox: Any, cxpb: float, mutpb: float, elitism: int, stats: Any, halloffame: Any
    ) -> None:
        self.cxpb, self.mutpb = check_number("cxpb", cxpb, 0, 1), check_number("mutpb", mutpb, 0, 1)
        self.elitism, self.population = check_count("elitism", elitism, 0), list[Any]()
        needed = ["evaluate", "select", "map", "clone"]
        needed += ["mate"] * bool(cxpb) + ["mutate"] * bool(mutpb)
        wanted = "'evaluate' and 'select', 'mate' unless cxpb is 0, and 'mutate' unless mutpb is 0"
        super().__init__(toolbox, needed, wanted, stats, halloffame)

    @property
    def generators(self) -> list[Any]:
        """Of every alias, since a user's `mutate` often calls several."""
        return list({id(x): x for x in self._generators_of(sorted(vars(self.toolbox)))}.values())

    def start(self, population: Sequence[Any]) -> Any:
        if self.elitism >= len(population):
            raise ValueError(
                f"elitism={self.elitism} leaves no room for children in a population of "
                f"{len(population)}."
            )
        self.population = population if isinstance(population, list) else list(population)
        return min(population, key=self.error)

    def living(self, current: Any) -> list[Any]:
        return self.population

    @property
    def members(self) -> list[Node]:
        return [each._root for each in self.population if isinstance(each, SemanticTree)]

    def error(self, individual: Any) -> float:
        """A plain fitness of several values has no order that would suit the elite."""
        is_ordered = len((own := individual.fitness).weights) == 1 or isinstance(own, CaseFitness)
        memo = None if is_ordered else self.memo(individual)
        return loss(individual) if memo is None else memo.error

    def errors(self, individuals: list[Any]) -> Any:
        """As `error` gives them, in a tenth of the time where the fitness is one value."""
        fitness = individuals[0].fitness
        if len(fitness.weights) > 1 or isinstance(fitness, CaseFitness):
            return super().errors(individuals)
        values = np.fromiter([each.fitness.wvalues[0] for each in individuals], float)
        return np.fmin(-values / abs(fitness.weights[0]), np.inf)

    def sample(self, current: Any, gen: int) -> Brood:
        self.refresh(current)
        count = len(self.population) - self.elitism
        selected = list(self.toolbox.select(self.population, count))[:count]
        if len(selected) < count:
            raise ValueError(f"toolbox.select returned {len(selected)} individuals, not {count}.")
        children, mates = self._vary(selected)
        unscored = [child for child in children if not child.fitness.valid]
        self.evaluate(unscored)
        old, new = self.scores(selected), self.scores(children)
        elders = np.array(self.errors(self.population))
        places = np.arange(count)
        better = np.where(mates < places, old[0][mates] <= old[0], old[0][mates] < old[0])
        # A child that equals a parent has its error, so few need to be compared.
        is_changed = (new[0] != old[0]) & (new[0] != old[0][mates])
        for at in np.flatnonzero(~is_changed).tolist():
            is_changed[at] = children[at] != selected[at] and children[at] != selected[mates[at]]
        changed, parents = places[is_changed], np.where(better, mates, places)[is_changed]

        elite = elders.argsort(kind="stable")[: self.elitism]
        self.population[:] = [self.population[at] for at in elite] + children
        best = self.population[np.append(elders[elite], new[0]).argmin()]
        leader = None if best is current else best
        brood = Brood(old[:, parents], new[:, changed], leader, len(unscored))
        brood.population = self.population
        sides = (children[at] for at in changed), (selected[at] for at in parents)
        return self.with_signal(brood, current, *sides)

    def _vary(self, selected: list[Any]) -> tuple[list[Any], Any]:
        """`algorithms.varAnd`, draw for draw, and the place of each child's other parent."""
        toolbox = self.toolbox
        children, mates = self.clones(selected), np.arange(len(selected))
        for start in range(0, len(children) - 1, 2):
            if random.random() < self.cxpb:
                pair = slice(start, start + 2)
                first, second = crossed(toolbox, *children[pair])
                # gp.staticLimit may hand back one parent as both children.
                children[pair] = first, toolbox.clone(second) if second is first else second
                mates[pair] = start + 1, start
        draw, mutpb = random.random, self.mutpb
        children = [mutant(toolbox, child) if draw() < mutpb else child for child in children]
        return children, mates
