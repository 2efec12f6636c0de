"""The dearest part of a fit that reads few inputs, as a problem of its own."""

from typing import NamedTuple

import numpy as np

from ..._settings import LAWS
from .form import (
    Call,
    Expression,
    Monomial,
    Power,
    all_terms,
    bracket,
    inputs_of,
    product_of,
    replace_term,
    with_inputs,
)
from .law_fit import LawFit, finite
from .law_rows import LawRows
from .prices import term_price
from .trees import evaluate_all


class Subproblem(NamedTuple):
    """The factors of the term at `place` that read only the `inputs`."""

    fit: LawFit
    place: int
    inputs: tuple[int, ...]

    def split(self) -> tuple[Monomial, Monomial]:
        """Those factors, and the rest of the term."""
        coefficient, factors = list(all_terms(self.fit.formula))[self.place]
        own = [x for x in factors if inputs_of((product_of(x),)) <= set(self.inputs)]
        return product_of(*own), Monomial(coefficient, tuple(x for x in factors if x not in own))

    def rows(self, whole: LawRows) -> LawRows | None:
        """With the values that the part should have, to first order, if the rest is right."""
        (values,), fit = evaluate_all([self.split()[:1]], whole.columns), self.fit
        slopes = finite(fit.influences[self.place] / values)
        target = values + (whole.target - fit.outputs) / slopes
        roots = np.abs(slopes) * whole.precisions[fit.noise_model]
        return whole.derived(whole.columns[list(self.inputs)], target, roots)

    def undo(self, formula: Expression) -> Expression:
        own = with_inputs(formula, [(product_of(Power(column)),) for column in self.inputs])
        return replace_term(
            self.fit.formula, self.place, self.split()[1].times(1.0, [bracket(*own)])
        )


def dearest_part(fit: LawFit, rows: LawRows) -> Subproblem | None:
    """One that reads one or two inputs, and fewer than the whole does."""
    most = min(len(inputs_of(fit.formula)) - 1, 2)
    parts = [
        Subproblem(fit, place, tuple(sorted(inputs)))
        for place, term in enumerate(all_terms(fit.formula))
        for base, _ in term.factors
        if isinstance(base, Call) and 0 < len(inputs := inputs_of(base.terms)) <= most
    ]
    dear = [part for part in parts if term_price(part.split()[0]) > LAWS.plain]
    return max(dear, key=lambda part: term_price(part.split()[0]) / len(part.inputs), default=None)
