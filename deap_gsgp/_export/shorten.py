"""The opt-in shorter view of a formula."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from .._core.checks import check_count
from .._data.arrays import view_columns
from .._deap.space import check_same_columns
from .formula import Forms, Formula
from .latex import write_latex
from .naming import named_model
from .views import distances, round_formula, view


@dataclass(frozen=True)
class ShortFormula:
    """A formula that only approximates the model.

    `max_distance` and `rms_distance` are its largest and its root-mean-square difference from
    `predict`, or from `predict_proba`, on the rows that `shorten` was given.
    """

    formula: Formula
    latex: str
    max_distance: float
    rms_distance: float

    def __str__(self) -> str:
        return f"{self.formula}  (within {self.max_distance:.2g} of the model on these rows)"


def shorten(
    obj: Any,
    X: Any,
    names: Iterable[Any] | None = None,
    *,
    digits: int = 4,
    protection: bool = True,
    pset: Any = None,
    functions: Forms | None = None,
) -> ShortFormula:
    """The simplified formula with rounded constants, and how far it is from `predict` on `X`.

    Constants keep `digits` significant digits. `protection=False` also writes protected division
    and logarithm as plain ones, and drops constant bounds. See `to_sympy` for the rest.
    """
    digits = check_count("digits", digits, 1)
    model = named_model(obj, names, pset)
    if hasattr(obj, "_columns"):
        columns = obj._columns(X)
    else:
        check_same_columns(X, getattr(obj, "_names", None), len(model.columns))
        columns = view_columns(X)
    formula = round_formula(view(model, protection, functions), digits)
    return ShortFormula(formula, write_latex(formula, model), *distances(formula, model, columns))
