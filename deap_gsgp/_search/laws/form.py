"""The form in which laws are searched: a sum of terms, each a number times powers of factors."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from ..._core.primitives import ADD, MAX, MIN

EXTREMES = (MIN, MAX)


class Free(float):
    """A number that tuning may change. A plain float is fixed."""


class Rounded(float):
    """A number that was fitted and then made round. It is still a constant with an error."""


class Call(NamedTuple):
    """A primitive of one argument applied to a sum; `ADD` stands for plain brackets.

    One of the `EXTREMES` takes the least or the greatest of the terms instead.
    """

    op: int
    terms: "Expression"


class Power(NamedTuple):
    base: int | Call  # an int is an input
    power: float = 1.0


class Monomial(NamedTuple):
    coefficient: float
    factors: tuple[Power, ...] = ()

    def times(self, scale: float, factors: Iterable[Power]) -> "Monomial":
        return Monomial(Free(self.coefficient * scale), (*self.factors, *factors))


Expression: TypeAlias = tuple[Monomial, ...]

ONE = Monomial(1.0)


def product_of(*factors: Power) -> Monomial:
    return Monomial(1.0, factors)


def call(op: int, *terms: Monomial, power: float = 1.0) -> Power:
    return Power(Call(op, terms), power)


def bracket(*terms: Monomial, power: float = 1.0) -> Power:
    return call(ADD, *terms, power=power)


def is_bracket(factor: Power) -> bool:
    return isinstance(factor.base, Call) and factor.base.op == ADD


def all_terms(formula: Expression) -> Iterator[Monomial]:
    """Every term at every depth, each before those inside it. A term's place is its index here."""
    for term in formula:
        yield term
        for base, _ in term.factors:
            if isinstance(base, Call):
                yield from all_terms(base.terms)


def joins(formula: Expression, op: int = ADD) -> Iterator[tuple[int, int]]:
    """For each place, the primitive around its term, and the term's index within that."""
    for index, term in enumerate(formula):
        yield op, index
        for base, _ in term.factors:
            if isinstance(base, Call):
                yield from joins(base.terms, base.op)


def all_factors(formula: Expression) -> list[Power]:
    return [factor for term in all_terms(formula) for factor in term.factors]


def inputs_of(formula: Expression) -> set[int]:
    return {base for base, _ in all_factors(formula) if type(base) is int}


def rewrite(
    formula: Expression, change: Callable[[int, Monomial], Iterable[Monomial]]
) -> Expression:
    """Replace each term by the terms that `change(place, term)` gives, innermost first."""
    count = 0

    def visit(terms: Expression) -> Expression:
        nonlocal count
        rewritten: list[Monomial] = []
        for coefficient, factors in terms:
            place, count = count, count + 1
            inner = [
                Power(Call(base.op, visit(base.terms)) if isinstance(base, Call) else base, power)
                for base, power in factors
            ]
            rewritten += change(place, Monomial(coefficient, tuple(inner)))
        return tuple(rewritten)

    return visit(formula)


def replace_term(formula: Expression, place: int, *terms: Monomial) -> Expression:
    return rewrite(formula, lambda at, term: terms if at == place else [term])


def with_inputs(formula: Expression, inputs: Sequence[Expression]) -> Expression:
    """With `inputs[j]` in the place of input j."""

    def change(_: int, term: Monomial) -> list[Monomial]:
        factors = (
            each if isinstance(each.base, Call) else bracket(*inputs[each.base], power=each.power)
            for each in term.factors
        )
        return [Monomial(term.coefficient, tuple(factors))]

    return rewrite(formula, change)


class Address(NamedTuple):
    """Where a number stands: a term's coefficient, or the power of one of its factors."""

    place: int
    factor: int | None = None


def with_numbers(formula: Expression, numbers: Mapping[Any, float]) -> Expression:
    """The formula with a new number at each `Address` in `numbers`."""

    def change(place: int, term: Monomial) -> list[Monomial]:
        factors = [
            Power(base, numbers.get((place, index), power))
            for index, (base, power) in enumerate(term.factors)
        ]
        return [Monomial(numbers.get((place, None), term.coefficient), tuple(factors))]

    return rewrite(formula, change)


def structure(formula: Expression) -> Hashable:
    """Equal for formulas that differ only in their order and in the sizes of their numbers."""
    terms = ((term.coefficient > 0, frozenset(map(_outline, term.factors))) for term in formula)
    return len(formula), frozenset(terms)


def _outline(factor: Power) -> Hashable:
    base, power = factor
    halves = round(2 * power, 0) + 0.25 if isinstance(power, Free) else 2 * power
    return (base.op, structure(base.terms)) if isinstance(base, Call) else base, halves
