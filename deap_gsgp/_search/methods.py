"""An estimator's climb as the loop sees it, over one formula or over one for each class."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from .._climb.loop import Climb
from .._climb.neighborhood import Neighborhood
from .._climb.randomness import Stream
from .._core.graph import Node
from .._deap.individual import SemanticTree, memo_of, new_individual
from .._deap.space import Space


class Recipe(Protocol):
    """How one formula starts and what its neighbours are. It may be sent to another process.

    `notes` holds numbers that the formula does not tell, and is saved with the climb.
    """

    def first(self, space: Space, rng: Stream, notes: dict[str, Any]) -> SemanticTree: ...

    def sample(
        self, individual: SemanticTree, space: Space, rng: Stream, notes: dict[str, Any]
    ) -> Neighborhood: ...


@dataclass
class OneFormula:
    """A regression, or two classes. Errors are reported times `scale`, in the user's units."""

    recipe: Recipe
    spaces: Sequence[Any]
    offsets: Sequence[float]
    scale: float
    key: tuple[int, int]
    climb: Climb

    def _notes(self, place: int) -> dict[str, Any]:
        return self.climb.notes.setdefault(str(place), {})

    def _price(self) -> dict[str, float]:
        """What the formulas' size adds to the error, where the recipe notes it."""
        prices = [notes["price"] for notes in self.climb.notes.values() if "price" in notes]
        return {"price": math.fsum(prices) * self.scale} if prices else {}

    def _replay(self) -> list[SemanticTree]:
        vocabulary = self.spaces[0].language.vocabulary
        individuals = [
            new_individual(node, vocabulary) for node in self.climb.stages[self.climb.gen]
        ]
        for individual, space in zip(individuals, self.spaces, strict=True):
            memo_of(individual, space)
        return individuals

    def resume(self) -> Any:
        return self._replay()[0]

    def first(self) -> Any:
        return self.recipe.first(self.spaces[0], Stream(*self.key, 0), self._notes(0))

    def sample(self, current: Any, gen: int) -> Neighborhood:
        found = self.recipe.sample(current, self.spaces[0], Stream(*self.key, gen), self._notes(0))
        if self.scale != 1:
            found.current_error *= self.scale
            found.current_deviation *= self.scale
            with np.errstate(over="ignore"):  # a hopeless neighbour's error may become infinite
                found.errors = found.errors * self.scale
                found.deviations = found.deviations * self.scale
        return found

    def describe(self, current: Any) -> tuple[tuple[Node, ...], dict[str, Any]]:
        memo = memo_of(current, self.spaces[0])
        measures = {"error": memo.error * self.scale, "deviation": memo.deviation * self.scale}
        return (current._root,), measures | self._price()


def _log_sum_exp(scores: Any) -> Any:
    """Over the classes; scipy's takes longer than a whole sample on a small table."""
    highest = scores.max(axis=0)
    return highest + np.log(np.exp(scores - highest).sum(axis=0))


class FormulaPerClass(OneFormula):
    """Softmax. Each generation samples for each class in turn, with the other scores held fixed.

    As a function of one score, the softmax loss is a constant plus the binary loss of that class
    against the rest, so any recipe for two classes serves.
    """

    def _scores(self, individuals: Sequence[SemanticTree]) -> Any:
        scores = np.repeat(np.array(self.offsets)[:, None], self.spaces[0].n_rows, axis=1)
        for place, individual in enumerate(individuals):
            scores[place] += individual.semantics
        return scores

    def _against_the_rest(self, place: int, individuals: Sequence[SemanticTree]) -> Space:
        rest = _log_sum_exp(np.delete(self._scores(individuals), place, axis=0))
        return self.spaces[place].with_offset(self.offsets[place] - rest)

    def resume(self) -> Any:
        return self._replay()

    def first(self) -> Any:
        rng = Stream(*self.key, 0)
        individuals: list[SemanticTree] = []
        for place in range(len(self.spaces)):
            space = self._against_the_rest(place, individuals)
            individuals.append(self.recipe.first(space, rng, self._notes(place)))
        return individuals

    def sample(self, current: Any, gen: int) -> Neighborhood:
        rng, moved, before = Stream(*self.key, gen), list(current), self.climb.records[-1]
        errors, deviations = [], []
        for place, individual in enumerate(current):
            space = self._against_the_rest(place, moved)
            found = self.recipe.sample(individual, space, rng, self._notes(place))
            errors.append(before["error"] + (found.errors - found.current_error))
            deviations.append(before["deviation"] + (found.deviations - found.current_deviation))
            moved[place] = individual if found.best is None else found.best
        pooled = np.concatenate(errors), np.concatenate(deviations)
        best = None if moved == current else moved
        return Neighborhood(before["error"], before["deviation"], *pooled, best)

    def describe(self, current: Any) -> tuple[tuple[Node, ...], dict[str, Any]]:
        weights = self.spaces[0].weights
        labels = np.array([space.target for space in self.spaces])
        scores = self._scores(current)
        losses = _log_sum_exp(scores) - (labels * scores).sum(axis=0)
        signed = (2 * labels - 1) * losses
        signed -= np.average(signed, axis=1, weights=weights)[:, None]
        measures = {
            "error": float(np.average(losses, weights=weights)),
            "deviation": float(np.sqrt(np.average((signed**2).mean(axis=0), weights=weights))),
        }
        return tuple(individual._root for individual in current), measures | self._price()
