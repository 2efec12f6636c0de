"""What a plain formula is made of, and its length."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from ..._model.factors import FACTORS, Plain
from .links import Link

MOST_FACTORS = 3
PRODUCT_CLUTTER = (0.0, 0.0, 1.0, 3.0)  # by the count of factors
FREE_NUMBERS = (0.0, 1.0, -1.0)


class PlainFactor(NamedTuple):
    """A row of the factor table on one column. Only a test of labels has several constants."""

    column: int
    kind: str
    constants: tuple[float, ...]
    length: int
    clutter: float

    @property
    def rules(self) -> Plain:
        rules = FACTORS[self.kind].plain
        assert rules is not None
        return rules

    @property
    def is_tuned(self) -> bool:
        """A constant that costs no length stays as it is."""
        return FACTORS[self.kind].slope is not None and self.constants[0] not in FREE_NUMBERS


Product = tuple[PlainFactor, ...]


class Term(NamedTuple):
    """Part of score number `score`. Its factors are sorted, and an intercept has none."""

    score: int
    factors: Product = ()

    @property
    def clutter(self) -> float:
        """How hard it is to read, beside its length."""
        return _clutter(self.factors)

    def times(self, factor: PlainFactor) -> "Term":
        return Term(self.score, tuple(sorted((*self.factors, factor))))

    def over(self, factor: PlainFactor) -> "Term":
        return Term(self.score, without_one(self.factors, factor))


class PlainFormula(NamedTuple):
    """link(Σ step · term) for each score, in the user's units."""

    link: Link
    terms: tuple[Term, ...]
    steps: tuple[float, ...]

    @property
    def length(self) -> int:
        """Without the link's own, which depends on whether it is needed."""
        return length_of(self.terms)

    @property
    def clutter(self) -> float:
        return sum(term.clutter for term in self.terms)

    @property
    def factors(self) -> list[tuple[int, PlainFactor]]:
        """Each score's distinct factors."""
        return list(dict.fromkeys((x.score, factor) for x in self.terms for factor in x.factors))

    def with_terms(self, pairs: Iterable[tuple[Term, float]]) -> "PlainFormula":
        """These terms and steps in the place of its own; equal terms merge."""
        steps: dict[Term, float] = {}
        for term, step in sorted(pairs, key=lambda pair: pair[0].score):
            steps[term] = steps.get(term, 0.0) + float(step)
        return PlainFormula(self.link, tuple(steps), tuple(steps.values()))

    def with_idle(self, terms: Iterable[Term]) -> "PlainFormula":
        """With these terms too, each at a step of 0."""
        own = zip(self.terms, self.steps, strict=True)
        return self.with_terms([*own, *((term, 0.0) for term in terms)])

    def with_factors(self, change: Callable[[int, PlainFactor], PlainFactor]) -> "PlainFormula":
        """`change` gets each factor with its score."""
        terms = (Term(k, tuple(sorted(change(k, x) for x in own))) for k, own in self.terms)
        return self.with_terms(zip(terms, self.steps, strict=True))

    def replaced(self, score: int, old: PlainFactor, new: PlainFactor) -> "PlainFormula":
        return self.with_factors(lambda k, factor: new if (k, factor) == (score, old) else factor)


@lru_cache(maxsize=8192)
def _clutter(product: Product) -> float:
    return PRODUCT_CLUTTER[len(product)] + sum(factor.clutter for factor in product)


def without_one(product: Product, factor: PlainFactor) -> Product:
    at = product.index(factor)
    return product[:at] + product[at + 1 :]


def common_factor(products: Iterable[Product]) -> PlainFactor | None:
    """The factor that saves most if it is written once, before a bracket."""
    savings: dict[PlainFactor, int] = {}
    for product in products:
        for factor in set(product):
            savings[factor] = savings[factor] + factor.length if factor in savings else 0
    most = max(savings.values(), default=0)
    return max(x for x, saving in savings.items() if saving == most) if most else None


def length_of(terms: Sequence[Term]) -> int:
    """With every step counted, although one that rounds to 1 will be free."""
    products: dict[int, list[Product]] = {}
    for score, factors in terms:
        if factors:
            products.setdefault(score, []).append(factors)
    return len(terms) + sum(_factors_length(tuple(each)) for each in products.values())


@lru_cache(maxsize=8192)
def _factors_length(products: tuple[Product, ...]) -> int:
    common = common_factor(products)
    if common is None:
        return sum(factor.length for product in products for factor in product)
    inside = tuple(without_one(each, common) for each in products if common in each)
    outside = tuple(each for each in products if each and common not in each)
    return common.length + _factors_length(inside) + _factors_length(outside)
