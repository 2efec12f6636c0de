"""The terms that promise most if added to one of a fit's sums, judged by linear regressions."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ..._core.primitives import Array
from ..._fit.linear_view import LinearView
from ..._settings import LAWS
from . import prices
from .atoms import Atoms
from .form import (
    EXTREMES,
    ONE,
    Expression,
    Monomial,
    all_terms,
    bracket,
    joins,
    product_of,
    replace_term,
)
from .law_fit import LawFit, finite, fit_law
from .law_rows import LawRows
from .library import Library
from .tidying import tidy
from .trees import evaluate_all


class Insertion(NamedTuple):
    """A new term would stand beside the one at `place`, times `parent`, and act by `influence`."""

    place: int
    parent: Monomial
    influence: Array


class Dictionary(NamedTuple):
    """Each member of `table`, times each of the first `width` of the `products`."""

    table: Library | Atoms
    products: Library
    width: int = 1


class _Addend(NamedTuple):
    misfit: float  # the logarithm of the share of the squares that it leaves
    price: float
    insertion: Insertion
    term: Monomial  # with its best coefficient
    novelty: float  # the share of it that the fit's own numbers cannot mimic


def _insertions(fit: LawFit, rows: LawRows) -> Iterator[Insertion]:
    terms = list(all_terms(fit.formula))
    for place, term in enumerate(terms):
        if term.factors:
            yield Insertion(place, term, fit.influences[place])
    places = [
        at for at, (op, index) in enumerate(joins(fit.formula)) if op in EXTREMES or not index
    ]
    values = evaluate_all([(terms[place],) for place in places], rows.columns)
    for place, own in zip(places, values, strict=True):
        yield Insertion(place, ONE, finite(fit.influences[place] / own))


def _misfits(alongs: Array, novelty: Array) -> Array:
    """For residuals whose squares sum to 1."""
    return np.fmin(np.log(np.maximum(1 - alongs**2 / novelty, 1e-6)), np.inf)


def _addends(
    view: LinearView, insertion: Insertion, dictionary: Dictionary, rows: LawRows
) -> Iterator[_Addend]:
    """Single precision picks a few, and double precision ranks them."""
    table, products, width = dictionary
    if not 0 < (unit := np.abs(insertion.influence).max()) < np.inf or not len(table.values):
        return
    rows.spend(250, len(table.values) * (6e-4 + width * 3e-5 * (len(view.gram) + 2)))
    parents = products.values[:width] * (insertion.influence / unit)
    size = np.linalg.norm(view.remainder)
    peaks = np.abs(parents).max(axis=1, keepdims=True)
    alongs, novelty = view.beyond_table(table.singles, table.squares, parents / peaks, 1e-5)
    costs = products.prices[:width, None] + table.prices
    misfits, count = _misfits(alongs / size, novelty), min(5, costs.size - 1)
    rankings = ((temper / 2 * misfits + costs).ravel() for temper in LAWS.addition_tempers)
    picks = np.union1d(*(np.argpartition(each, count)[: count or 1] for each in rankings))
    lefts, rights = np.unravel_index(picks, costs.shape)
    changes = parents[lefts] * table.values[rights]
    energies = (changes**2).sum(axis=1)
    alongs, novelty = view.beyond(changes, energies)
    novelty = np.maximum(novelty, 1e-9 * energies)
    misfits, costs = _misfits(alongs / size, novelty), costs[lefts, rights]
    tempers = LAWS.addition_tempers
    for at in {
        x for temper in tempers for x in np.argsort(temper / 2 * misfits + costs)[:2].tolist()
    }:
        if misfits[at] < 0:
            own = table.term(rights[at], alongs[at] / novelty[at] / unit)
            price = costs[at] + prices.term_price(insertion.parent)
            term = own.times(*products.term(lefts[at]))
            yield _Addend(misfits[at], price, insertion, term, novelty[at] / energies[at])


def _best(addends: list[_Addend], tempers: Sequence[float], count: int) -> list[_Addend]:
    """By turns, the best as if there were so many rows."""
    lengths = ([temper / 2 * x.misfit + x.price for x in addends] for temper in tempers)
    places = dict.fromkeys(np.transpose([np.argsort(each) for each in lengths]).ravel().tolist())
    return [addends[at] for at in list(places)[:count]]


def pursuit(fit: LawFit, dictionary: Dictionary, rows: LawRows) -> Iterator[Expression]:
    """Ever longer sums of the dictionary's members, each tuned fully before the next."""

    def best(formulas: Iterable[Expression], measure: str) -> LawFit:
        fits = (fit_law(tidy(each), rows, 0, LAWS.pursuit_steps) for each in formulas)
        return min(filter(None, fits), key=attrgetter(measure), default=fit)

    ranges = np.ptp(dictionary.table.values, axis=1)
    flattest = dictionary.table.term(int(np.where(ranges > 0, ranges, np.inf).argmin()))
    for _ in range(LAWS.pursued_terms):
        found = list(_addends(fit.view(), Insertion(0, ONE, fit.weights), dictionary, rows))
        terms = (x.term.times(1.0 if x.novelty > 0.3 else 0.02, ()) for x in found)
        before, fit = fit, best(((*fit.formula, term) for term in terms), "error")
        # A term may now be idle, and what seemed a constant may be a slow member.
        slowed = (x if x.factors else flattest.times(x.coefficient, ()) for x in fit.formula)
        shorter = combinations(fit.formula, max(len(fit.formula) - 1, 1))
        other = best([tuple(slowed), *shorter], "length")
        fit = other if other.length < fit.length and other.error < 0.95 * before.error else fit
        if fit.error > 0.95 * before.error:
            return
        yield fit.formula


def additions(
    fit: LawFit, dictionaries: Sequence[Dictionary], rows: LawRows, count: int
) -> list[Expression]:
    """Add a member of each dictionary to one of the sums, alone or times one of that sum's terms.

    A term t that gains t·u may rather want to be t/(1 − u), so the best of those are offered too.
    """
    view, terms, formulas = fit.view(), list(all_terms(fit.formula)), []
    insertions = [x._replace(influence=x.influence * fit.weights) for x in _insertions(fit, rows)]
    for dictionary in dictionaries:
        found = [
            each for insertion in insertions for each in _addends(view, insertion, dictionary, rows)
        ]
        for rank, each in enumerate(_best(found, LAWS.addition_tempers, count)):
            place, parent, _ = each.insertion
            # A small first step leaves the other numbers near their best, where they can mimic it.
            new = each.term.times(1.0 if each.novelty > 0.3 else 0.02, ())
            wider = product_of(bracket(terms[place], parent.times(*new)))
            formulas.append(replace_term(fit.formula, place, wider))
            if parent.factors and rank < (count + 1) // 2:
                divisor = bracket(ONE, new.times(-0.3, ()), power=-1.0)
                formulas.append(replace_term(fit.formula, place, parent.times(1.0, [divisor])))
    return formulas
