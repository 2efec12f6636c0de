"""The forms of the operators' random terms, and SLIM's names for them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from .._core.checks import unknown_name
from .._core.expansion import expand
from .._core.graph import Node, Token, from_tokens
from .._core.primitives import ABS, ADD, CONST, MUL, QUOTIENT, SIGMOID, SUB
from .._engine.growth import HOLE

# A bounded change this small is saturated σs. An optimal step would magnify their rounding.
_NEGLIGIBLE = 1e-6


@dataclass(frozen=True, eq=False)
class Form:
    """A formula in prefix order: an int is an opcode, a float a number, and HOLE a random tree.

    A term whose root mean square is at most `negligible` gets no optimal step.
    """

    words: tuple[int | float, ...]
    negligible: float = 0.0
    multiplies: bool = False

    @property
    def n_holes(self) -> int:
        return self.words.count(HOLE)

    @property
    def is_even(self) -> bool:
        return self.words[-2:] == (ABS, HOLE)

    def filled(self, trees: Sequence[Node]) -> Node:
        tokens, waiting = list[Token](), iter(trees)
        for word in self.words:
            op = word if isinstance(word, int) else CONST
            tokens += expand(next(waiting)) if op == HOLE else [(op, word)]
        return from_tokens(tokens)


BARE_TREE, MASK = Form((HOLE,)), Form((SIGMOID, HOLE))
_UNBOUNDED = Form((SUB, HOLE, HOLE))
_BLOCKS = {
    "SIG2": Form((SUB, SIGMOID, HOLE, SIGMOID, HOLE), _NEGLIGIBLE),
    "SIG1": Form((SUB, MUL, 2.0, SIGMOID, HOLE, 1.0), _NEGLIGIBLE),
    "ABS": Form((SUB, 1.0, QUOTIENT, 2.0, ADD, 1.0, ABS, HOLE), _NEGLIGIBLE),
}
VARIANTS = {
    f"SLIM{sign}{name}": replace(form, multiplies=sign == "*")
    for name, form in _BLOCKS.items()
    for sign in "+*"
}


def form_of(variant: Any, bounded: bool = True) -> Form:
    """None is Moraglio's mutation, which SLIM+SIG2 equals."""
    if variant is None and bounded is True:
        return VARIANTS["SLIM+SIG2"]
    return _named_form("SLIM+SIG2" if variant is None else str(variant), bool(bounded))


@lru_cache(maxsize=64)
def _named_form(variant: str, bounded: bool) -> Form:
    name = variant.upper().replace(" ", "")
    if name not in VARIANTS:
        raise unknown_name("variant", variant, VARIANTS)
    if bounded:
        return VARIANTS[name]
    if not name.endswith("SIG2"):
        raise ValueError(f"bounded=False leaves the σs out of SIG2, and does not apply to {name}.")
    return replace(_UNBOUNDED, multiplies=True) if VARIANTS[name].multiplies else _UNBOUNDED
