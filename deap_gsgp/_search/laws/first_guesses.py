"""Formulas that build on no other: a power law, one function of a product, and regressions."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from itertools import chain, combinations, islice

from ..._core.lazy import lazy
from ..._core.primitives import DIV
from . import atoms, library, sparse
from .additions import Dictionary, additions, pursuit
from .atoms import Atoms
from .form import Expression, Power, product_of, structure
from .law_fit import LawFit
from .library import Library
from .multipliers import Multiplier, Site
from .pool import Pool
from .prices import is_allowed
from .screening import separable_powers
from .transforms import Aims

# Formulas to tune, and how many of them to polish.
Proposal = tuple[Iterable[Expression], int]

# The kinds of atom that share a table, and about how many products with inputs it is tried in.
_TABLES = {
    (atoms.waves_of_angles,): 12_000,
    (atoms.poles, atoms.exponentials): 5000,
    (atoms.spectra,): 2000,
    (atoms.landmarks,): 2000,
}


class Guesser:
    """It also keeps the tables that the edits draw on."""

    def __init__(self, pool: Pool) -> None:
        self._pool, self._rows, self._functions = pool, pool.rows, pool.functions
        self._blank = pool.best
        kinds = (library.powers_of_inputs, library.functions_of_inputs, library.decays)
        self._factors = self._allowed(*(kind(self._rows) for kind in kinds))
        # The powers of the inputs that give the target its sign.
        self._odd: dict[int, float] = {}
        self._reused: set[Hashable] = set()

    def first_look(self) -> Iterator[Proposal]:
        rows = self._rows
        sites = [Site(self._blank, 0, rows, model) for model in {0, len(rows.noises) - 1}]
        laws = [site.power_law() for site in sites]
        yield map(sites[0].multiplied, laws), 1
        odd = ((x, power) for x, power in laws[-1].factors if power % 2 and isinstance(x, int))
        self._odd = {x: power for x, power in odd if not rows.non_negative[x]}
        yield sparse.sums(Library(self._factors, rows, 300), self._aims().plain, rows, 1)[:2], 1

    def second_look(self) -> Iterator[Proposal]:
        if self._rows.n_inputs == 1:
            powers = Library(library.powers_of_inputs(self._rows, (1.0, 2.0)), self._rows, 3)
            sums = (combinations(range(len(powers.values)), count) for count in (2, 3))
            yield [tuple(powers.term(at, self._rows.unit) for at in x) for x in chain(*sums)], 2
            # Powers beside it would let any shape fit.
            yield self.multiplier.edits(self._blank, 1, 12, is_bare=True), 4
        yield self.multiplier.edits(self._blank, 3, 20), 4
        yield additions(self._blank, self.dictionaries[1:], self._rows, 2), 2

    def narrow_regressions(self) -> Iterator[Proposal]:
        """With fewer stand-ins, a small library finds true terms more surely."""
        rows = self._rows
        idle = {column for column, power in self._separable().items() if not power}
        yield from islice(self._transforms(Library(self._polynomial, rows, 250, idle), {}, 3), 3)
        yield from self._curves() if rows.n_inputs == 1 else ()
        plain = self._allowed(library.powers_of_inputs(rows, (1.0, 2.0, -1.0, -2.0)), self._calls)
        yield from self._transforms(Library(plain, rows, 700, idle), {}, 4)
        yield from self._curves() if rows.n_inputs == 2 else ()

    def wide_regressions(self) -> Iterator[Proposal]:
        """Dividing y by the inputs that only multiply it leaves a law of fewer inputs."""
        rows, outer = self._rows, self._separable()
        if any(outer.values()):
            narrow = Library(self._polynomial + self._calls, rows, 250, set(outer))
            yield from self._transforms(narrow, outer, 2)
        yield from self._transforms(Library(self._all_factors, rows, 2000, set(outer)), outer, 3)

    def reuses(self, fit: LawFit) -> Iterator[Proposal]:
        """Regressions in which the functions that a fit has found may stand anywhere."""
        found = library.functions_within(fit.formula, self._rows)
        new = {structure((product_of(x),)): x for x in self._allowed(found) if x not in self._calls}
        if fit.error < 0.5 and new.keys() - self._reused:
            self._reused |= new.keys()
            plain = self._allowed(library.powers_of_inputs(self._rows, (1.0, 2.0, -1.0, -2.0)))
            terms = Library([*plain, *list(new.values())[:6]], self._rows, 600, dearest=3.5)
            yield from islice(self._transforms(terms, {}, 2), 3)

    def _curves(self) -> Iterator[Proposal]:
        """Sums of decays, of powers, of peaks and steps, and of waves."""
        rows, decays = self._rows, atoms.exponentials
        waves = [atoms.waves_of_angles, atoms.spectra]
        for kinds in ([decays], [atoms.free_powers], [decays, atoms.landmarks], waves):
            table = Atoms(rows, self._functions, atoms.level, *kinds)
            yield sparse.sums(table, Aims(rows, 0, {}).plain, rows, 1)[-4:], 2
            if rows.n_inputs == 1:
                dictionary = Dictionary(table, self.dictionaries[0].products)
                yield from (([each], 1) for each in pursuit(self._blank, dictionary, rows))
            if kinds == [decays]:
                aims = self._aims().powers(self._functions)
                yield [x for aim in aims for x in sparse.sums(table, aim, rows, 1)[-2:]], 2

    def _transforms(
        self, terms: Library, outer: dict[int, float], width: int
    ) -> Iterator[Proposal]:
        rows, aims = self._rows, self._aims(outer)
        yield sparse.sums(terms, aims.plain, rows, width), 2
        if DIV in self._functions:
            yield sparse.ratios(terms, aims.plain, rows, width), 2
        for aim in self._aims(self._odd | outer).powers(self._functions):
            yield sparse.sums(terms, aim, rows, width)[:4], 1
        for aim in aims.angles(self._functions):
            yield [*sparse.sums(terms, aim, rows, 2)[-2:], *sparse.ratios(terms, aim, rows, 2)], 2

    def _aims(self, outer: Mapping[int, float] | None = None) -> Aims:
        return Aims(self._rows, self._pool.best.noise_model, outer or {})

    def _allowed(self, *groups: Iterable[Power]) -> list[Power]:
        return [factor for factor in chain(*groups) if is_allowed(factor, self._functions)]

    def _separable(self) -> dict[int, float]:
        return separable_powers(self._pool.best, self._rows) if self._pool.is_near else {}

    @lazy
    def _calls(self) -> list[Power]:
        return self._allowed(library.functions_of_inputs(self._rows))

    @lazy
    def _polynomial(self) -> list[Power]:
        return self._allowed(library.powers_of_inputs(self._rows, (1.0, 2.0, 3.0, 4.0, 5.0, 6.0)))

    @lazy
    def _all_factors(self) -> list[Power]:
        rows = self._rows
        return self._allowed(self._factors, library.pairs_of_inputs(rows), library.waves(rows))

    @lazy
    def multiplier(self) -> Multiplier:
        return Multiplier(self._rows, self._functions, 1000)

    @lazy
    def dictionaries(self) -> list[Dictionary]:
        """The library, and then each table of atoms."""
        rows = self._rows
        simple = self._allowed(library.powers_of_inputs(rows, (1.0, -1.0, 2.0, -2.0)))
        products = Library(simple, rows, 150)
        dictionaries = [Dictionary(Library(self._all_factors, rows, 1500), products)]
        for kinds, size in _TABLES.items():
            table = Atoms(rows, self._functions, *kinds)
            width = min(max(size // (len(table.values) + 1), 1), len(products.values))
            dictionaries.append(Dictionary(table, products, width))
        return dictionaries
