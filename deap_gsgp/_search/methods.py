"""An estimator's climb as the loop sees it, over one formula or over one for each class."""

import math
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from .._climb.loop import Climb
from .._climb.neighborhood import Neighborhood
from .._climb.randomness import Stream
from .._core.graph import Node
from .._data.frame import Frame
from .._data.losses import LOG_LOSS
from .._deap.individual import SemanticTree, memo_of
from .._deap.samplers import individual_on
from .._deap.space import Space


class Recipe(Protocol):
    """How a climb's formulas start and what their neighbours are. It may go to another process.

    If `is_priced`, a formula's size adds a price to its error, which the log then keeps.
    """

    spaces: Sequence[Space]
    is_priced: bool

    def first(self, space: Space, rng: Stream) -> SemanticTree: ...

    def sample(
        self, individual: SemanticTree, price: float, space: Space, rng: Stream
    ) -> tuple[Neighborhood, float]:
        """The neighbourhood, and the price of the formula that the climb then holds."""


class OneFormula:
    """A regression, or two classes. Errors are reported in the user's units."""

    def __init__(self, recipe: Recipe, frame: Frame, key: tuple[int, int], climb: Climb) -> None:
        self.recipe, self.key, self.climb = recipe, key, climb
        self.spaces: Sequence[Any] = recipe.spaces
        self.offsets, self.scale = frame.offsets, frame.scale
        self._prices = [0.0] * len(self.spaces)

    def _sample(
        self, place: int, individual: SemanticTree, space: Space, rng: Stream
    ) -> Neighborhood:
        # The price is read from the log, so a generation that was cut short leaves no trace.
        record = self.climb.records[-1]
        price = record["prices"][place] if "prices" in record else record.get("price", 0.0)
        found, price = self.recipe.sample(individual, price / self.scale, space, rng)
        self._prices[place] = price * self.scale
        return found

    def _priced(self, measures: dict[str, Any]) -> dict[str, Any]:
        each = {"prices": self._prices.copy()} if len(self._prices) > 1 else {}
        return (
            measures | {"price": math.fsum(self._prices)} | each
            if self.recipe.is_priced
            else measures
        )

    def _replay(self) -> list[SemanticTree]:
        nodes = self.climb.stages[self.climb.gen]
        return [individual_on(space, node) for space, node in zip(self.spaces, nodes, strict=True)]

    def resume(self) -> Any:
        return self._replay()[0]

    def first(self) -> Any:
        return self.recipe.first(self.spaces[0], Stream(*self.key, 0))

    def sample(self, current: Any, gen: int) -> Neighborhood:
        found = self._sample(0, current, self.spaces[0], Stream(*self.key, gen))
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
        return (current._root,), self._priced(measures)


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
            individuals.append(self.recipe.first(space, rng))
        return individuals

    def sample(self, current: Any, gen: int) -> Neighborhood:
        rng, moved, before = Stream(*self.key, gen), list(current), self.climb.records[-1]
        errors, deviations = [], []
        for place, individual in enumerate(current):
            space = self._against_the_rest(place, moved)
            found = self._sample(place, individual, space, rng)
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
        losses = LOG_LOSS.of_classes(labels.argmax(axis=0), scores)
        signed = LOG_LOSS.signs(labels, scores) * losses
        signed -= np.average(signed, axis=1, weights=weights)[:, None]
        measures = {
            "error": float(np.average(losses, weights=weights)),
            "deviation": float(np.sqrt(np.average((signed**2).mean(axis=0), weights=weights))),
        }
        return tuple(individual._root for individual in current), self._priced(measures)
