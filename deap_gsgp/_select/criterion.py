"""Finished formulas, what each costs, and the choice of the model among them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from .._core.graph import Node, in_order, used_inputs
from .._core.lazy import lazy
from .._core.primitives import CONST
from .._data.frame import Frame
from .._fit.noise import Noise
from .._model.model import Model
from .._settings import Settings

Origin = Literal["constant", "law", "start", "template", "curve", "plain", "climb", "average"]


@dataclass(frozen=True)
class Candidate:
    """A formula for each score, over the user's columns, with its training error.

    `constants` counts the numbers that were fitted, and `cost` is −2 log of the evidence. Only
    the fit that made a candidate knows those two, and the kind of `noise` of a law that leaves
    nothing else.
    """

    origin: Origin
    frame: Frame = field(repr=False, compare=False)
    scores: tuple[Node, ...]
    error: float
    constants: int | None = None
    cost: float = math.inf
    noise: Noise | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "model"}

    @lazy
    def model(self) -> Model:
        model, is_template = self.frame.model(self.scores), self.origin == "template"
        if is_template:  # it computes only with what was measured
            columns = (replace(column, fill=None, shares=()) for column in model.columns)
            model = replace(model, columns=tuple(columns))
        is_literal = is_template or self.origin == "plain"
        return replace(
            model, is_literal=is_literal, is_template=is_template, is_plain=self.is_plain
        )

    @property
    def is_plain(self) -> bool:
        """Whether a limit on length may pick it."""
        return self.origin in ("plain", "law", "start", "template")


Limit = Callable[[Candidate], bool]


def count_constants(scores: Sequence[Node]) -> int:
    """The numbers in the formulas, other than simple ones such as 2 and 0.5."""
    nodes = in_order(scores)
    ops = np.frombuffer(b"".join(node.ops for node in nodes), np.uint8)
    sizes = np.abs(np.frombuffer(b"".join(node.args for node in nodes))[ops == CONST])
    return int(((sizes > 10) | (sizes % 0.5 != 0)).sum())


@dataclass(frozen=True)
class Yardstick:
    """The one criterion. `level` is the constant's error, and `free` constants cost nothing.

    A formula's `ease` is the factor on its error for noise that is relative, or known.
    """

    frame: Frame
    observations: float
    level: float
    free: int
    settings: Settings

    def deviance(self, error: float, origin: Origin = "climb") -> float:
        """A climb cannot tell errors apart as finely as the search for laws can."""
        loss, settings = self.frame.loss, self.settings
        floor = (
            settings.laws.noiseless**2 if origin in ("law", "start", "curve") else settings.exact
        )
        floor *= 1.0 if loss.keeps_units else self.level or 1.0
        mean = loss.mean_deviance(min(error / self.frame.scale, 1e100))
        return self.observations * float(loss.misfit(max(mean, floor)))

    def _closeness(self, error: float, constants: int) -> float:
        """What a close fit to amounts pays beyond BIC, which on few rows outweighs its gain.

        Each constant needs more digits, and the rows may hardly outnumber them, as in AICc.
        """
        settings = self.settings
        if not (self.frame.loss.keeps_units and self.level):
            return 0.0
        share = min(max(error / (settings.noisy * self.level), settings.laws.noiseless), 1.0)
        paid = min(max(constants - self.free, 0), settings.short)
        crowding = 2 * paid * (paid + 2) / max(self.observations - paid - 2, 1.0)
        return (1 - share**2) * crowding - 2 * math.log(share) * paid

    def formula(
        self,
        origin: Origin,
        scores: Sequence[Node],
        error: float,
        constants: int,
        ease: float = 1.0,
    ) -> Candidate:
        """BIC, plus what noise adds: chance then picks inputs and forms, and few rows mislead."""
        settings, count, eased = self.settings, self.observations, error * ease
        paid = max(constants - self.free, -1)
        naming = 2 * math.log(len(self.frame.features)) * len(used_inputs(scores))
        scarcity = settings.scarcity * max(paid, 0) ** 2 / count + settings.caution * max(paid, 0)
        naming += settings.form * (origin in ("law", "curve"))
        noise = min(eased / (settings.noisy * self.level), 1.0) ** 2 if self.level else 0.0
        price = paid * math.log(max(count, 3)) + noise * (naming + scarcity)
        # One that is too long to read has nothing to offer over the average but its fit.
        price += count * (constants > settings.short) + self._closeness(eased, constants)
        cost = self.deviance(eased, origin) + price
        return Candidate(origin, self.frame, tuple(scores), error, constants, cost)

    def plain(self, best: Candidate, ease: float = 1.0) -> Candidate:
        """BIC, less the preference: its numbers are round and it is guarded, as a law is not."""
        constants, eased = best.constants or 0, best.error * ease
        price = (constants - self.free) * math.log(max(self.observations, 3))
        price += self._closeness(eased, constants) - self.settings.preference
        return replace(best, cost=self.deviance(eased) + price)

    def average(
        self, scores: Sequence[Node], error: float, best_climb: float, ease: float = 1.0
    ) -> Candidate:
        """It is as likely as its best climb, whose error with its price is `best_climb`.

        Where it fits far better than that, it pays as the longest short formula would.
        """
        settings, constants = self.settings, count_constants(scores)
        as_climb = self.deviance(best_climb * ease) + settings.preference
        freedom = min(constants, settings.short) * math.log(max(self.observations, 3))
        freedom *= self.frame.loss.keeps_units
        cost = min(as_climb, self.deviance(error * ease * settings.furthest_behind) + freedom)
        cost += self._closeness(error * ease, constants)
        return Candidate("average", self.frame, tuple(scores), error, constants, cost)


def select(candidates: Sequence[Candidate], limit: Limit | None) -> tuple[list[Candidate], int]:
    """The front, and the place in it of the model: the cheapest candidate, if the limit allows.

    Where a formula is cheaper than the average, whatever fits better only fits the noise, so the
    front ends there. Only plain formulas outlast a model that is not one, to be picked by length.
    """
    defined = [each for each in candidates if each.error < math.inf]
    best = min(defined, key=lambda each: each.cost)
    others = [each for each in defined if each is not best]
    if best.origin != "average":
        spared = "plain" if best.origin in ("climb", "curve") else None
        others = [
            x
            for x in others
            if x.origin == spared or (x.origin != "average" and x.error >= best.error)
        ]
    front = [best, *others]
    return front, 0 if limit is None or limit(best) else best_within(front, limit)


def best_within(front: Sequence[Candidate], limit: Limit) -> int:
    """The place of the member with the lowest error that the limit allows."""
    for place in sorted(range(len(front)), key=lambda place: front[place].error):
        if limit(front[place]):
            return place
    raise ValueError(f"No formula has {limit}.")
