"""How the formulas that a search climbs relate to the user's table and target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from .._core.columns import Column
from .._core.graph import Node, apply, constant, shared, variable
from .._core.primitives import ADD, MUL
from .._core.substitution import substitute
from .losses import Loss


@dataclass(frozen=True)
class Frame:
    """A climbed formula f reads `inputs`, and score k is `offsets[k] + scale * f`.

    Two classes share one formula, the log odds of the second.
    """

    columns: tuple[Column, ...]
    features: tuple[Node, ...]
    loss: Loss
    offsets: tuple[float, ...]
    scale: float = 1.0
    classes: Any = None

    @property
    def labels(self) -> tuple[Any, ...] | None:
        return None if self.classes is None else tuple(self.classes.tolist())

    @property
    def inputs(self) -> tuple[Node, ...]:
        """The `features`, which are encoded and scaled, and then the columns as they are."""
        return (*self.features, *map(variable, range(len(self.columns))))

    def unscaled(self) -> "Frame":
        """For formulas that read the columns as they are and give whole scores."""
        features, zeros = tuple(map(variable, range(len(self.columns)))), (0.0,) * len(self.offsets)
        return replace(self, features=features, offsets=zeros, scale=1.0)

    def climbed(self, target: Any) -> Any:
        """The target as the climbs see it."""
        return (target - self.offsets[0]) / self.scale if self.loss.keeps_units else target

    def scores(self, formulas: Sequence[Node]) -> tuple[Node, ...]:
        """The climbed formulas in the target's units, still over the inputs."""
        scores = []
        for node, offset in zip(formulas, self.offsets, strict=True):
            scaled = node if self.scale == 1 else apply(MUL, self.scale, shared(node))
            shifted = apply(ADD, offset, shared(scaled)) if offset else scaled
            scores.append(constant(offset) if node == constant(0.0) else shifted)
        return tuple(scores)

    def raw_scores(self, formulas: Sequence[Node]) -> tuple[Node, ...]:
        """As `scores`, over the user's own columns."""
        return self.scores(substitute(formulas, self.inputs))

    def all_scores(self, scores: Sequence[Node]) -> tuple[Node, ...]:
        """With the 0 of the first of two classes."""
        return (constant(0.0), *scores) if len(self.labels or ()) == 2 else tuple(scores)

    def outputs(self, scores: Sequence[Node]) -> tuple[Node, ...]:
        return tuple(map(self.loss.link, self.all_scores(scores)))
