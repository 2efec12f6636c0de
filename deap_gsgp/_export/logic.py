"""A Boolean function as one expression, and a rule as one for each label that it may give."""

from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

import sympy
from sympy.logic.boolalg import Boolean

from .._core.expansion import describe_size
from .._model.model import Model
from .compact import complexity
from .covers import MOST_CUBES, Cube, Table, cover, parities
from .naming import Forms
from .propositions import Propositions, label_test
from .truth_tables import MOST_INPUTS, MOST_SETTINGS, truth_table

# In nodes. sympy sorts the operands of every gate, and takes a few seconds over so many.
_LARGEST_WRITTEN = 20_000
# Of products in an exclusive or, since `lambdify` doubles its work for each.
_MOST_PARITIES = 10

#: The condition that an axis has one of some values.
Literal = Callable[[int, Collection[int]], Boolean]


def written_logic(model: Model, functions: Forms | None) -> Any:
    """As it stands, unless it is too large for that."""
    return _first_of(model, functions, _as_it_stands, _from_table)


def minimal_logic(model: Model, functions: Forms | None) -> Any:
    """Minimised, unless its table is too large, or it is under half as long as it stands."""
    minimal = _first_of(model, functions, _from_table, _as_it_stands)
    if model.size < (longest := complexity(minimal)):
        with suppress(ValueError):  # the table needed no form for the user's own gate
            written = written_logic(model, functions)
            return written if 2 * complexity(written) < longest else minimal
    return minimal


def _first_of(model: Model, functions: Forms | None, *ways: Callable[..., list[Boolean]]) -> Any:
    for way in ways:
        if found := way(model, functions):
            return dict(zip(model.answers, found, strict=True)) if model.is_rule else found[0]
    raise ValueError(
        f"Written out, this model has {describe_size(model.size)} nodes, past the limit of "
        f"{_LARGEST_WRITTEN:,} for sympy's logic. Nor can it be minimised, which is limited to "
        f"{MOST_INPUTS} inputs or comparisons, {MOST_SETTINGS:,} settings and {MOST_CUBES:,} "
        "products. predict, to_python, to_c and save still work."
    )


def _as_it_stands(model: Model, functions: Forms | None) -> list[Boolean]:
    if model.size > _LARGEST_WRITTEN:
        return []
    codes = range(len(model.answers)) if model.is_rule else [None]
    return [Propositions(model, functions, code).write(model.outputs[0]) for code in codes]


def _from_table(model: Model, functions: Forms | None) -> list[Boolean]:
    if (table := truth_table(model, with_unseen=True)) is None:
        return []
    writer = Propositions(model, functions)

    def literal(axis: int, values: Collection[int]) -> Boolean:
        if not model.labels:
            atom = writer.write(table.atoms[axis])
            return atom if 1 in values else ~atom
        place = table.inputs[axis]
        unseen = len(model.labels[place])
        if unseen in values:
            return sympy.And(*(~label_test(model, place, x) for x in {*range(unseen)} - {*values}))
        return sympy.Or(*(label_test(model, place, code) for code in values))

    found = []
    for code in range(len(model.answers)) if model.is_rule else [True]:
        if (shortest := _shortest(table.outputs == code, literal)) is None:
            return []
        found.append(shortest)
    return found


def _shortest(table: Table, literal: Literal) -> Boolean | None:
    """Of a sum of products, a product of sums and an exclusive or, that with fewest literals."""
    forms: list[tuple[Any, list[Cube] | None]] = [(sympy.Or, cover(table, table))]
    forms.append((sympy.And, cover(~table, ~table)))
    if set(table.shape) == {2}:
        products = parities(table)
        if len(products) <= _MOST_PARITIES or products.sum(axis=1).max() == 1:
            forms.append((sympy.Xor, [{at: [1] for at in row.nonzero()[0]} for row in products]))
    found = [(join, cubes) for join, cubes in forms if cubes is not None]
    if not found:
        return None
    join, cubes = min(found, key=lambda form: sum(map(len, form[1])))

    def term(cube: Cube) -> Boolean:
        if join is not sympy.And:
            return sympy.And(*(literal(at, own) for at, own in cube.items()))
        return sympy.Or(*(literal(at, {*range(table.shape[at])} - {*cube[at]}) for at in cube))

    return join(*map(term, cubes))
