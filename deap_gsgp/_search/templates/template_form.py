"""A template with a place for each number to find: one for each label of a grouped constant."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._core import primitives as p
from ..._core.columns import COMMON_LABELS, Column, date_text, level_label
from ..._core.graph import Node, apply, arity, from_tokens, variable
from ..._core.lazy import lazy
from ..._core.primitives import Array
from ..._core.substitution import used_inputs
from ..._data.losses import Loss
from ..._data.rows import Blocks, Rows
from ..._fit.covariance import root_of
from ..._fit.parametric import Parametric
from ..._model.formula import Formula, is_linear_in, put
from ..._model.sum_of_products import total_of
from .reading import Unknown

# For a column, each label and its code, or None for a missing value.
Labels = Mapping[int, Mapping[str, float | None]]


def _distinct(place: int, rows: Rows, first: int) -> Array:
    return np.unique(rows.columns[place])[: COMMON_LABELS + 1]


def _test(place: int, code: float | None) -> Node:
    x = variable(place)
    return apply(p.MISSING, x) if code is None else apply(p.EQUAL, x, code)


def labels_of(column: Column, place: int, whole: Blocks) -> dict[str, float | None]:
    """Numbers and dates may be labels too, and a missing value is one."""
    codes = whole.total(partial(_distinct, place), np.union1d)
    if column.kind == "unused" or len(codes) > COMMON_LABELS or (column.levels and codes[0] < 0):
        raise ValueError(
            f"per_group cannot use column {column.name!r}: it needs labels that repeat, and at "
            f"most {COMMON_LABELS} of them."
        )
    levels, tests = (
        column.levels or ("false", "true") * (column.kind == "boolean"),
        dict[str, Any](),
    )
    for code in codes[~np.isnan(codes)].tolist():
        label = date_text(code) if column.kind == "date" else level_label(code)
        tests[levels[int(code)] if levels else label] = code
    missing = "(missing)" if "missing" in tests else "missing"
    return tests | ({missing: None} if np.isnan(codes).any() else {})


class TemplateForm:
    """Value k is called `names[k]`, and belongs to the input `owners[k]` of the `shape`.

    An input among the `bases` has that number at its first label, and no value of its own there.
    """

    def __init__(
        self,
        shape: Node,
        unknowns: Sequence[Unknown],
        labels: Labels,
        loss: Loss,
        bases: Mapping[int, float],
    ):
        self.bases = bases
        self.shape, self.unknowns, self.labels, self.loss = shape, unknowns, labels, loss
        self.inputs = [at for at in reversed(used_inputs([shape])) if at < 0]
        self.names, self.owners, parts = list[str](), list[int](), dict[int, Node]()
        #: For each label's test, the values that act only on its rows.
        self.members: dict[Node, list[int]] = {}
        for at in self.inputs:
            (name, _, column), first = unknowns[~at], len(self.names)
            codes = {} if column is None else labels[column]
            tests = {label: _test(column or 0, code) for label, code in codes.items()}
            free = dict([*tests.items()][at in bases :])
            self.names += [f"{name}[{label}]" for label in free] or [name]
            self.owners += [at] * (len(self.names) - first)
            parts[at] = variable(~first)
            if tests:
                pairs = list(enumerate(free.values(), first))
                terms = [apply(p.MUL, variable(~k), test) for k, test in pairs]
                terms = [*tests.values()][: bool(bases.get(at))] + terms
                # The divisor is 1, but for an unseen label, where the formula is then undefined.
                parts[at] = apply(p.QUOTIENT, total_of(terms), total_of([*tests.values()]))
                for k, test in pairs:
                    self.members.setdefault(test, []).append(k)
        self.formula, linear = put(shape, parts), set[int]()
        for at in self.inputs:
            linear |= {at} if is_linear_in(shape, linear | {at}) else set()
        #: The inputs that are left to search for, once least squares has the others.
        self.curved = [at for at in self.inputs if at not in linear]
        self.is_linear = np.array([at in linear for at in self.owners], bool)
        # The template gives the prediction, and a loss with a link scores its logarithm.
        self.is_linked = loss.is_linked
        self.score = apply(p.LN, self.formula) if self.is_linked else self.formula

    def with_shape(self, shape: Node, unknowns: Sequence[Unknown]) -> "TemplateForm":
        return TemplateForm(shape, unknowns, self.labels, self.loss, self.bases)

    @np.errstate(all="ignore")
    def with_base_levels(self, columns: Array) -> "TemplateForm":
        """As in a GLM: a grouped constant that others can shift or scale gets a base level."""
        values = np.random.default_rng(0).uniform(0.5, 1.5, len(self.names))
        slopes, owners = self.by_formula.at(values, columns)[1:], np.array(self.owners)
        sizes = {at: int((owners == at).sum()) for at in self.inputs}
        bases, earlier = dict[int, float](), np.zeros(len(owners), bool)
        for at in sorted(self.inputs, key=lambda at: sizes[at] > 1):
            own = owners == at
            if sizes[at] > 1 and earlier.any() and np.isfinite(slopes).all():
                for base, move in (
                    (1.0, values[own] @ slopes[own]),
                    (0.0, slopes[own].sum(axis=0)),
                ):
                    if move.any() and root_of(np.vstack([slopes[earlier], move]))[1][-1]:
                        bases[at] = base
            earlier |= own
        return TemplateForm(self.shape, self.unknowns, self.labels, self.loss, bases)

    def precisions(self, rows: Rows, predicted: Array) -> Array:
        """Weights for least squares. Under a loss with a link, noise grows with the prediction."""
        if not self.is_linked:
            return rows.weights
        level = self.loss.scores_of(np.abs(predicted) + 0.1 * rows.target.mean())
        return rows.weights * self.loss.derivatives(rows.target, level)[1] * np.exp(-2 * level)

    @lazy
    def by_all(self) -> Parametric:
        return Parametric(self.score, range(len(self.names)))

    @lazy
    def by_formula(self) -> Parametric:
        return Parametric(self.formula, range(len(self.names)))

    @lazy
    def by_linear(self) -> Parametric:
        return Parametric(self.formula, np.flatnonzero(self.is_linear).tolist())

    @lazy
    def angles(self) -> list[Parametric]:
        """The arguments of its waves that hold a constant."""
        tokens, found = list(self.formula.tokens()), list[Node]()
        for at in (at for at, (op, _) in enumerate(tokens) if op in (p.SIN, p.COS, p.TAN)):
            lacking = np.cumsum([arity(token) - 1 for token in tokens[at + 1 :]])
            found.append(from_tokens(tokens[at + 1 : at + 2 + int((lacking < 0).argmax())]))
        tuned = (x for x in dict.fromkeys(found) if min(used_inputs([x]), default=0) < 0)
        return [Parametric(angle, ()) for angle in tuned]

    def fitted(self, values: Array) -> Formula:
        groups = tuple((place, tuple(codes.values())) for place, codes in self.labels.items())
        return Formula((self.score,), tuple(values.tolist()), True, tuple(self.names), groups)
