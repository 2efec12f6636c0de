"""How often each term of a plain formula comes back when it is fitted to resampled rows."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import sympy
from sklearn.base import clone, is_classifier

from .._export.cases import case_of
from .._export.literal import terms_of
from .._model.model import Model

RESAMPLES = 10


class Recurrence(NamedTuple):
    """A term of some class's score, without its step, and in how many refits it came back.

    `same_form` ignores the numbers in it, and `same_columns` all but which columns it reads.
    """

    label: Any
    term: sympy.Expr
    same_form: int
    same_columns: int


@dataclass(frozen=True)
class _Term:
    label: Any
    factors: tuple[sympy.Expr, ...]
    model: Model

    @property
    def form(self) -> Any:
        return self.label, sorted(_form(factor, self.model) for factor in self.factors)

    @property
    def columns(self) -> set[sympy.Symbol]:
        return set().union(*(factor.free_symbols for factor in self.factors))


def _form(expr: sympy.Expr, model: Model) -> str:
    """Labels go by their text, since a resample that lacks one numbers the others anew."""
    case = case_of(expr, model) if expr.is_Piecewise else None
    if case is not None and case.stand_in is not None:
        return str(case.column)
    if case is not None:
        return f"{case.column} {case.words if isinstance(case.values, tuple) else case.relation}"
    if expr.is_Symbol or expr == -1:
        return str(expr)
    parts = sorted(_form(part, model) for part in expr.args if not part.is_number or part == -1)
    return f"{type(expr).__name__}({', '.join(part for part in parts)})"


def _terms(estimator: Any) -> list[_Term]:
    formula, model = estimator.sympy(), estimator.model_
    scores = formula if isinstance(formula, dict) else {None: formula}
    return [_Term(label, x, model) for label, score in scores.items() for x in terms_of(score)]


def stability(
    plain: Any,
    X: Any,
    y: Any,
    weights: Any = None,
    groups: Any = None,
    callback: Callable[[Any], bool] | None = None,
) -> list[Recurrence]:
    """Refit an estimator that has a `max_length` on rows, or groups, drawn with replacement.

    Copies of a row are such a group.
    """
    units = np.arange(len(y)) if groups is None else pd.factorize(groups)[0]
    rng, refits, count = np.random.default_rng(0), [], units.max() + 1
    for _ in range(RESAMPLES):
        draws = np.bincount(rng.integers(count, size=count), minlength=count)[units]
        if is_classifier(plain):  # no class may vanish
            firsts = np.unique(pd.factorize(np.ravel(y))[0], return_index=True)[1]
            draws[firsts] = np.maximum(draws[firsts], 1)
        refit = clone(plain).set_params(max_time=None)
        refit._settings = replace(plain._settings, laws=plain._settings.laws.hurried())
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            refit.fit(X, y, draws if weights is None else draws * weights, callback)
        refits.append(_terms(refit))
    return [
        Recurrence(
            term.label,
            sympy.Mul(*term.factors),
            sum(any(other.form == term.form for other in terms) for terms in refits),
            sum(any(other.columns == term.columns for other in terms) for terms in refits),
        )
        for term in _terms(plain)
    ]
