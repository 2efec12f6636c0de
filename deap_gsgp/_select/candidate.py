"""A finished formula that may become the model, and the choice among such."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from .._core.columns import only
from .._core.graph import Node
from .._core.lazy import lazy
from .._core.substitution import used_inputs
from .._data.frame import Frame
from .._fit.noise import Noise
from .._model.formula import Formula
from .._model.model import Model, Structure


@dataclass(frozen=True)
class Candidate:
    """A formula for each score, over the user's columns, with its training error.

    Its `cost` is the information criterion's. Only the fit that made it knows how many `constants`
    were fitted, on at most `n_rows`, and the kind of `noise` of a law that leaves nothing else.
    """

    frame: Frame = field(repr=False, compare=False)
    scores: tuple[Node, ...]
    error: float
    structure: Structure | None = field(default=None, compare=False)
    #: Whether it is a plain formula, a law or a template.
    is_plain: bool = False
    is_average: bool = False
    constants: int = 0
    cost: float = math.inf
    noise: Noise | None = None
    n_rows: float = math.inf
    #: Whether it was fitted with the noise model's precisions.
    is_evened: bool = False
    #: The effective number of coefficients in its baseline.
    baseline_freedom: float = 0.0

    @property
    def discounts_noisy_rows(self) -> bool:
        return self.is_evened or not (self.noise is None or self.noise.is_constant)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "model"}

    @property
    def formula(self) -> Formula | None:
        return self.structure.formula if self.structure else None

    @property
    def is_short(self) -> bool:
        """Whether a limit on length may pick it: also a climbed formula that was chosen."""
        return self.is_plain or self.formula is not None

    @property
    def tabled(self) -> set[int]:
        """The places of the columns that its baseline reads."""
        baseline = getattr(self.structure, "baseline", None)
        return set(used_inputs(baseline.total.scores)) if baseline else set()

    @lazy
    def model(self) -> Model:
        frame = self.frame
        columns = only(frame.columns, set(used_inputs(self.scores)), self.tabled)
        if self.formula and self.formula.names is not None:  # a template fills nothing in
            columns = tuple(replace(column, fill=None, shares=()) for column in columns)
        outputs = frame.outputs(self.scores)
        return Model(columns, outputs, frame.labels, self.is_plain, self.structure, frame.loss.link)


class Limit(Protocol):
    """Which candidates may be the model."""

    @property
    def length(self) -> int | None: ...

    def __call__(self, candidate: Candidate) -> bool: ...


def select(
    candidates: Sequence[Candidate], limit: Limit | None, resolution: float
) -> tuple[list[Candidate], int]:
    """The front, and the place in it of the model: the cheapest candidate, if the limit allows.

    Where a formula is cheaper than the average, whatever fits better only fits the noise, so the
    front ends there, unless its error is below the `resolution`. Only plain formulas outlast a
    model that is not one, to be picked by length.
    """
    defined = [each for each in candidates if each.error < math.inf]
    best = min(defined, key=lambda each: each.cost)
    others = [each for each in defined if each is not best]
    if not best.is_average:
        spares_plain = not best.is_plain or best.error < resolution
        others = [
            x
            for x in others
            if (x.is_plain and spares_plain) or (x.error >= best.error and not x.is_average)
        ]
    front = [best, *others]
    return front, 0 if limit is None or limit(best) else best_within(front, limit)


def best_within(front: Sequence[Candidate], limit: Limit) -> int:
    """The place of the member that the limit allows: by length the cheapest, else the closest."""

    def rank(place: int) -> tuple[float, float]:
        return 0.0 if limit.length is None else front[place].cost, front[place].error

    for place in sorted(range(len(front)), key=rank):
        if limit(front[place]):
            return place
    raise ValueError(f"No formula has {limit}.")
