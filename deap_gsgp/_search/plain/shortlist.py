"""Which new products are worth judging on the rows, by a rough look at all of them."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..._core.primitives import Array
from ..._engine.algebra import mix
from .library import Stock
from .plain_fit import Basis, PlainFit
from .plain_formula import MOST_FACTORS, PRODUCT_CLUTTER, PlainFactor, Term, length_of


class Lever(NamedTuple):
    """What a new factor multiplies: Σ size · stem. A bracket `replaces` some of the terms."""

    stems: tuple[Term, ...]
    sizes: tuple[float, ...] = (1.0,)
    replaces: tuple[int, ...] = ()


class Entry(NamedTuple):
    """A lever's outputs times a factor, or alone, and what that adds to length and clutter."""

    lever: Lever
    factor: PlainFactor | None
    outputs: Array
    length: int
    clutter: float


def _bracket(fit: PlainFit, stems: dict[int, Term]) -> Lever:
    """The terms in these places with their steps, or a lone stem, which needs none."""
    if len(stems) == 1:
        return Lever((*stems.values(),))
    return Lever((*stems.values(),), (*fit.steps[[*stems]],), (*stems,))


def _levers(fit: PlainFit, own: dict[int, Term]) -> Iterator[Lever]:
    """The products in a score's terms, their sum, and each bracket with or without its factor."""
    for score, factors in own.values():
        for size in range(1, MOST_FACTORS):
            yield from (Lever((Term(score, part),)) for part in combinations(factors, size))
    brackets = [own]
    for factor in dict.fromkeys(factor for term in own.values() for factor in term.factors):
        inside = {at: term for at, term in own.items() if factor in term.factors}
        brackets += [inside, {at: term.over(factor) for at, term in inside.items()}]
    for stems in brackets:
        if len(stems) > 1 and max(len(x.factors) for x in stems.values()) < MOST_FACTORS:
            yield _bracket(fit, stems)


def _bare(fit: PlainFit, lever: Lever) -> Entry:
    terms, products = fit.formula.terms, [fit.rows.product(x.factors) for x in lever.stems]
    outputs = mix(np.array([lever.sizes]), np.array(products)) if lever.replaces else products
    kept = tuple(term for at, term in enumerate(terms) if at not in lever.replaces)
    gone = sum(terms[at].clutter for at in lever.replaces)
    length = length_of(kept + lever.stems) - length_of(terms)
    return Entry(lever, None, outputs[0], length, sum(x.clutter for x in lever.stems) - gone)


def shortlist(
    fit: PlainFit, stock: Stock, basis: Basis, room: int, count: int, rng: np.random.Generator
) -> list[Entry]:
    """A sample of levers, and the best `count` of their products that add at most `room`.

    Bins cannot tell one curve from a like one, so one old factor also meets all its rivals.
    """
    terms, score = fit.formula.terms, basis.score
    own = {at: term for at, term in enumerate(terms) if term.score == score and term.factors}
    levers = list(dict.fromkeys(_levers(fit, own)))
    levers = [levers[at] for at in rng.permutation(len(levers))[: fit.rows.plain.levers]]
    first, curves = [Lever((Term(score),))], [x for k, x in fit.formula.factors if k == score]
    if curves := [factor for factor in curves if not factor.rules.members]:
        old = curves[rng.integers(len(curves))]
        first.insert(0, _bracket(fit, {k: x.over(old) for k, x in own.items() if old in x.factors}))
    bare = [_bare(fit, lever) for lever in dict.fromkeys(first + levers)]

    added = np.array([entry.length for entry in bare])[:, None] + stock.lengths
    clutter, allowed = np.empty(added.shape), added <= room
    for row, (lever, _, _, _, before) in enumerate(bare):
        sizes = [len(stem.factors) for stem in lever.stems]
        longer = sum(PRODUCT_CLUTTER[size + 1] - PRODUCT_CLUTTER[size] for size in sizes)
        clutter[row] = before + longer + len(sizes) * stock.clutters
        allowed[row] &= stock.allowed_with({x for stem in lever.stems for x in stem.factors})
        allowed[row] &= stock.monotone_with(lever.stems)
    gains = stock.gains([entry.outputs for entry in bare], basis)
    worths = np.where(allowed, fit.rows.merits(gains, added, clutter), -np.inf)
    places = [*stock.best(worths, count)]
    places += [(0, at) for at in stock.best_of_each_kind(worths[0], old.column)] if curves else []

    stems = (x for x in bare if x.lever.stems[0].factors or x.lever.replaces)
    entries = [x for x in stems if x.lever.replaces or x.lever.stems[0] not in terms]
    for row, at in dict.fromkeys(places):
        factor, (lever, _, outputs, *_) = stock.factors[at], bare[row]
        outputs = outputs * fit.rows.outputs(factor)
        entries.append(Entry(lever, factor, outputs, added[row, at], clutter[row, at]))
    return entries
