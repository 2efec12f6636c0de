"""Which new products are worth judging on the rows, by a rough look at all of them."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..._core.primitives import Array
from ..._engine.algebra import mix
from ..._model.factors import Factor
from ..._model.sum_of_products import Term
from ..._settings import PLAIN
from .length import MOST_FACTORS, PRODUCT_CLUTTER, length_of
from .library import FactorLibrary
from .plain_fit import Basis, PlainFit


class Parent(NamedTuple):
    """What a new factor multiplies: Σ size · stem. A bracket `replaces` some of the terms."""

    stems: tuple[Term, ...]
    sizes: tuple[float, ...] = (1.0,)
    replaces: tuple[int, ...] = ()


class Entry(NamedTuple):
    """A parent's outputs times a factor, or alone, and what that adds to length and clutter."""

    parent: Parent
    factor: Factor | None
    outputs: Array
    length: int
    clutter: float


def _bracket(fit: PlainFit, stems: dict[int, Term]) -> Parent:
    """The terms in these places with their coefficients, or a lone stem, which needs none."""
    if len(stems) == 1:
        return Parent((*stems.values(),))
    return Parent((*stems.values(),), (*fit.coefficients[[*stems]],), (*stems,))


def _parents(fit: PlainFit, own: dict[int, Term]) -> Iterator[Parent]:
    """The products in a score's terms, their sum, and each bracket with or without its factor."""
    for score, factors in own.values():
        for size in range(1, MOST_FACTORS):
            yield from (Parent((Term(score, part),)) for part in combinations(factors, size))
    brackets = [own]
    for factor in dict.fromkeys(factor for term in own.values() for factor in term.factors):
        inside = {at: term for at, term in own.items() if factor in term.factors}
        brackets += [inside, {at: term.over(factor) for at, term in inside.items()}]
    for stems in brackets:
        if len(stems) > 1 and max(len(x.factors) for x in stems.values()) < MOST_FACTORS:
            yield _bracket(fit, stems)


def _bare(fit: PlainFit, parent: Parent) -> Entry:
    terms, products = fit.formula.terms, [fit.rows.product(x.factors) for x in parent.stems]
    outputs = mix(np.array([parent.sizes]), np.array(products)) if parent.replaces else products
    kept = tuple(term for at, term in enumerate(terms) if at not in parent.replaces)
    gone = sum(fit.rows.clutter(terms[at]) for at in parent.replaces)
    length = length_of(kept + parent.stems) - length_of(terms)
    return Entry(parent, None, outputs[0], length, sum(map(fit.rows.clutter, parent.stems)) - gone)


def shortlist(
    fit: PlainFit,
    library: FactorLibrary,
    basis: Basis,
    room: int,
    count: int,
    rng: np.random.Generator,
) -> list[Entry]:
    """A sample of parents, and the best `count` of their products that add at most `room`."""
    terms, score = fit.formula.terms, basis.score
    own = {at: term for at, term in enumerate(terms) if term.score == score and term.factors}
    parents = list(dict.fromkeys(_parents(fit, own)))
    parents = [parents[at] for at in rng.permutation(len(parents))[: PLAIN.parents]]
    bare = [_bare(fit, parent) for parent in (Parent((Term(score),)), *parents)]

    added = np.array([entry.length for entry in bare])[:, None] + library.lengths
    clutter, allowed = np.empty(added.shape), added <= room
    for row, (parent, _, _, _, before) in enumerate(bare):
        sizes = [len(stem.factors) for stem in parent.stems]
        longer = sum(PRODUCT_CLUTTER[size + 1] - PRODUCT_CLUTTER[size] for size in sizes)
        clutter[row] = before + longer + len(sizes) * library.clutters
        allowed[row] &= library.allowed_with({x for stem in parent.stems for x in stem.factors})
        allowed[row] &= library.feasible_with(parent.stems)
    allowed[0] &= ~library.is_mirror | (Term(score) not in terms)
    gains = library.gains([entry.outputs for entry in bare], basis)
    worths = np.where(allowed, fit.rows.merits(gains, added, clutter), -np.inf)

    stems = (x for x in bare if x.parent.stems[0].factors or x.parent.replaces)
    entries = [x for x in stems if x.parent.replaces or x.parent.stems[0] not in terms]
    for row, at in library.best(worths, count):
        factor, (parent, _, outputs, *_) = library.factors[at], bare[row]
        outputs = outputs * fit.rows.outputs(factor)
        entries.append(Entry(parent, factor, outputs, added[row, at], clutter[row, at]))
    return entries
