"""The formulas one edit away from a fit that promise most, judged by linear regressions."""

from collections.abc import Iterator

import numpy as np

from ..._core.primitives import ADD, Array
from ..._numeric.linear_view import LinearView
from . import prices
from .form import ONE, Call, Factor, Formula, Free, Term, all_terms, replace_term
from .law_fit import Fit
from .law_rows import Rows
from .library import Library
from .trees import evaluate_all


def finite(values: Array) -> Array:
    """With zero in the place of whatever is undefined or infinite."""
    return np.where(np.isfinite(values), values, 0.0)


def flat_view(directions: Array, goal: Array) -> LinearView:
    """A regression with no priors, which passes over directions that are undefined or repeated."""
    return LinearView.of(
        finite(directions / np.linalg.norm(directions, axis=1)[:, None]), goal, slack=1e-9
    )


def _openings(fit: Fit, rows: Rows) -> Iterator[tuple[int, Term, Array]]:
    """Each place for a new term, what it would be multiplied by, and how the outputs follow."""
    terms = list(all_terms(fit.formula))
    for place, term in enumerate(terms):
        if term.factors:
            yield place, term, fit.influences[place]
    calls = [base for term in terms for base, _ in term.factors if isinstance(base, Call)]
    leading = {id(each[0]) for each in (fit.formula, *(base.terms for base in calls))}
    places = [place for place, term in enumerate(terms) if id(term) in leading]
    values = evaluate_all([(terms[place],) for place in places], rows.columns)
    for place, own in zip(places, values, strict=True):
        yield place, ONE, finite(fit.influences[place] / own)


def additions(fit: Fit, library: Library, rows: Rows, count: int) -> list[Formula]:
    """Add to one of the sums a library product, alone or times one of that sum's terms."""
    weights, terms = rows.noise_models[fit.noise_model], list(all_terms(fit.formula))
    directions = np.vstack([fit.jacobian, fit.influences]) * weights
    view = flat_view(directions, (rows.target - fit.outputs) * weights)
    squared, squares, found = library.values**2, view.remainder @ view.remainder, []
    for place, parent, influence in _openings(fit, rows):
        rows.spend(150, len(squared) * (1.2e-3 + 7e-5 * len(fit.influences)))
        alongs, novelty = view.beyond_table(library.values, squared, influence * weights, 1e-9)
        left = np.maximum(1 - alongs**2 / novelty / squares, 1e-6)
        lengths = rows.settings.addition_temper / 2 * np.log(left) + library.prices
        lengths = np.nan_to_num(lengths, nan=np.inf)
        for at in np.argsort(lengths)[:2].tolist():
            # A small first step leaves tuning at the parent's optimum, from which it can only gain.
            new = parent.times(*library.term(at, 0.02 * alongs[at] / novelty[at]))
            found.append((lengths[at] + prices.term_price(parent), place, new))
    found.sort(key=lambda each: each[0])
    return [replace_term(fit.formula, place, terms[place], new) for _, place, new in found[:count]]


def removals(fit: Fit) -> Iterator[Formula]:
    """Drop one term or function, or set a bracket's power free."""
    for place, term in enumerate(all_terms(fit.formula)):
        yield replace_term(fit.formula, place)
        for index, (base, power) in enumerate(term.factors):
            if isinstance(base, Call):
                rest = term.factors[:index] + term.factors[index + 1 :]
                yield replace_term(fit.formula, place, Term(term.coefficient, rest))
                if base.op == ADD and power != 1:
                    freed = (*rest, Factor(base, Free(power)))
                    yield replace_term(fit.formula, place, Term(term.coefficient, freed))
