"""How often each term of a plain formula comes back when it is fitted to resampled rows."""

import warnings
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import sympy
from sklearn.base import clone, is_classifier

from .._core.graph import Node, addends, apply, operands
from .._core.primitives import INPUT, MUL
from .._core.substitution import reads_inputs, used_inputs
from .._export.formula import simplify
from .._model.factors import Factor
from .._model.formula import Formula
from .._model.model import Model
from .._model.sum_of_products import SumOfProducts, Term

RESAMPLES = 10


class Recurrence(NamedTuple):
    """A term of some class's score, without its coefficient, and in how many refits it came back.

    `same_form` ignores the numbers in it, and `same_columns` all but which columns it reads.
    """

    label: Any
    term: sympy.Expr
    same_form: int
    same_columns: int


def _terms(estimator: Any) -> list[Term]:
    """A law's are its addends, each as the product of the plain factors that it has."""
    structure = estimator.model_.structure
    if isinstance(structure, SumOfProducts):
        return [term for term in structure.terms if term.factors]
    parts = (part for score in structure.scores for part in addends(score))
    return [
        Term(0, tuple(sorted(_factors(part), key=lambda x: x.column)))
        for part in parts
        if reads_inputs(part)
    ]


def _factors(product: Node) -> list[Factor]:
    if product.ops[0] == MUL:
        return [factor for part in operands(product) for factor in _factors(part)]
    if product.ops[0] == INPUT:
        return [Factor(used_inputs([product])[0], "itself")]
    return [Factor.of(product)] if reads_inputs(product) else []


def _form(term: Term, model: Model) -> Any:
    """Labels go by their text, since a resample that lacks one numbers the others anew."""

    def labels(factor: Factor) -> list[Any]:
        levels: dict[float, str] = dict(enumerate(model.columns[factor.column].levels))
        return [levels.get(code, code) for code in factor.constants if factor.rules.has_labels]

    return term.score, [
        (factor.column, factor.column >= 0 and factor.inputs, factor.kind, labels(factor))
        for factor in term.factors
    ]


def _columns(term: Term) -> list[int]:
    return used_inputs(factor.node() for factor in term.factors)


def _shown(term: Term, model: Model) -> tuple[Any, sympy.Expr]:
    """Its class, and its factors as they are printed."""
    product = reduce(partial(apply, MUL), [factor.node() for factor in term.factors])
    alone = Model(model.columns, (product,), None, True, Formula((product,), (), is_literal=True))
    labels = model.classes or (None,)
    return labels[term.score + (len(labels) == 2)], simplify(alone)


def stability(
    plain: Any,
    X: Any,
    y: Any,
    weights: Any = None,
    groups: Any = None,
    callback: Callable[[Any], bool] | None = None,
    are_related: bool = False,
) -> list[Recurrence]:
    """Refit an estimator that has a `max_length` on rows, or groups, drawn with replacement.

    Copies of a row are such a group. If a group's rows `are_related`, the fits are told so.
    """
    units = np.arange(len(y)) if groups is None else pd.factorize(groups)[0]
    rng, refits, count = np.random.default_rng(0), [], units.max() + 1
    related = {"groups": units} if are_related else {}
    for _ in range(RESAMPLES):
        draws = np.bincount(rng.integers(count, size=count), minlength=count)[units]
        if is_classifier(plain):  # no class may vanish
            firsts = np.unique(pd.factorize(np.ravel(y))[0], return_index=True)[1]
            draws[firsts] = np.maximum(draws[firsts], 1)
        refit = clone(plain).set_params(max_time=None)
        refit._is_hurried = True
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            refit.fit(
                X,
                y,
                draws if weights is None else draws * weights,
                callback,
                **related,
            )
        refits.append([(_form(x, refit.model_), _columns(x)) for x in _terms(refit)])
    return [
        Recurrence(
            *_shown(term, plain.model_),
            sum(any(form == _form(term, plain.model_) for form, _ in found) for found in refits),
            sum(any(columns == _columns(term) for _, columns in found) for found in refits),
        )
        for term in _terms(plain)
    ]
