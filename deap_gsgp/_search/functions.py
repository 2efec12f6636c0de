"""The `functions` argument, which every search obeys."""

from collections.abc import Collection, Iterable

from .._core.checks import unknown_name
from .._core.primitives import ADD, MUL, OPCODES, SUB, TREE_FUNCTIONS

# Those beyond a random tree's serve only laws.
_FUNCTIONS = TREE_FUNCTIONS | {
    x: OPCODES[x] for x in ("tan", "asin", "acos", "atan", "sinh", "cosh")
}


def read_functions(names: Iterable[str] | None) -> frozenset[int]:
    """The opcodes that a formula may use. Sums and products are always among them."""
    if names is None:
        return frozenset(_FUNCTIONS.values())
    if isinstance(names, str) or not isinstance(names, Collection):
        raise TypeError(f'functions must be a list of names such as ["sin", "exp"], not {names!r}.')
    for name in names:
        if not isinstance(name, str) or name not in _FUNCTIONS:
            raise unknown_name("function", str(name), _FUNCTIONS)
    return frozenset([ADD, SUB, MUL, *map(_FUNCTIONS.__getitem__, names)])
