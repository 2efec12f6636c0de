"""A finished model: formulas over the user's raw columns, and what they are made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from .._core.calendar import spelling_of_field
from .._core.columns import Column
from .._core.graph import Node, apply, constant, variable
from .._core.primitives import FILL, Array
from .._core.substitution import spelt_out, substitute
from .._core.unseen import unseen_rows, with_shares
from .formula import Formula
from .sum_of_products import SumOfProducts

Structure = SumOfProducts | Formula


@dataclass(frozen=True, repr=False)
class Model:
    """What an individual or an estimator computes, scaling and bounds included.

    A regressor has one output. A classifier has a score for each of its `classes`, whose softmax
    gives the probabilities; with two classes the first score is the constant 0. The `outputs`
    take rows like those of training, and an estimator's unread columns are "unused".
    """

    columns: tuple[Column, ...]
    outputs: tuple[Node, ...]
    classes: tuple[Any, ...] | None = None
    #: Whether it is a plain formula, a law or a template, which a person can check term by term.
    is_plain: bool = False
    #: That of the scores, which only the default search knows, and what makes an output of each.
    structure: Structure | None = field(default=None, compare=False)
    link: Callable[[Node], Node] | None = field(default=None, compare=False)
    #: A Boolean function or a rule has one output, which is the place of one of these.
    answers: tuple[Any, ...] = ()
    is_rule: bool = False
    #: Among rules, each column's `levels` as the user gave them, which need not be text.
    labels: tuple[tuple[Any, ...], ...] = ()

    @property
    def size(self) -> int:
        """The number of tree nodes, with every shared part written out."""
        return sum(output.size for output in self.outputs)

    @cached_property
    def formula(self) -> Formula | None:
        """The outputs with their constants named, if the model is short."""
        if self.structure is None or (formula := self.structure.formula) is None:
            return None
        trees = [constant(0.0)] * (len(self.outputs) - len(formula.trees))
        trees += map(self.link, formula.trees) if self.link else formula.trees
        return replace(formula, trees=tuple(trees))

    @property
    def is_literal(self) -> bool:
        """Whether it is already as a person would write it, and must not be rearranged."""
        return self.formula is not None and self.formula.is_literal

    @property
    def is_template(self) -> bool:
        return self.formula is not None and self.formula.names is not None

    @cached_property
    def sharing_outputs(self) -> Sequence[Node]:
        """The outputs, in which each test of an unseen label takes its training share."""
        return with_shares(self.outputs, self.columns)

    def outputs_for(self, rows: Array) -> Sequence[Node]:
        """Those that suit some encoded rows, of shape (columns, rows), with their NaNs filled."""
        return self.sharing_outputs if unseen_rows(self.columns, rows) else self.outputs

    def filling_outputs(self) -> list[Node]:
        """The outputs for any row, which also fill NaNs in columns that had none in training.

        The fields of dates are spelt out.
        """
        inputs = [
            variable(place)
            if column.fill is None or column.had_missing
            else apply(FILL, variable(place), column.fill)
            for place, column in enumerate(self.columns)
        ]
        return [*spelt_out(substitute(self.sharing_outputs, inputs), spelling_of_field)]

    def __repr__(self) -> str:
        return f"<Model of {self.size:.15g} nodes over {len(self.columns)} columns>"
