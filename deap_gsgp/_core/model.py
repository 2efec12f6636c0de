"""A finished model: formulas over the user's raw columns."""

from dataclasses import dataclass
from typing import Any

from .columns import Column
from .graph import Node, apply, substitute, variable
from .primitives import FILL


@dataclass(frozen=True, repr=False)
class Model:
    """What an individual or an estimator computes, scaling and bounds included.

    A regressor has one output. A classifier has a score for each of its `classes`, whose softmax
    gives the probabilities; with two classes the first score is the constant 0.
    """

    columns: tuple[Column, ...]
    outputs: tuple[Node, ...]
    classes: tuple[Any, ...] | None = None
    #: Whether its trees are already as a person would write them, and must not be rearranged.
    is_literal: bool = False
    #: Whether a user wrote them, so that their numbers stay apart and have every digit.
    is_template: bool = False
    #: Whether it is a plain formula, a law or a template, which a person can check term by term.
    is_plain: bool = False

    @property
    def size(self) -> int:
        """The number of tree nodes, with every shared part written out."""
        return sum(output.size for output in self.outputs)

    def filling_outputs(self) -> list[Node]:
        """The outputs, which like predict also fill gaps in columns that had none in training."""
        inputs = [
            variable(place)
            if column.fill is None or column.had_missing
            else apply(FILL, variable(place), column.fill)
            for place, column in enumerate(self.columns)
        ]
        return substitute(self.outputs, inputs)

    def __repr__(self) -> str:
        return f"<Model of {self.size:.15g} nodes over {len(self.columns)} columns>"
