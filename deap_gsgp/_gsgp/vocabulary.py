"""Spell a model's tokens as DEAP nodes and as text that `gp.compile` accepts."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from deap import gp

from .._core.graph import Token, arity
from .._core.primitives import CALL, CONST, INPUT, PRIMITIVES


@dataclass(frozen=True)
class Vocabulary:
    """A primitive set's names for its inputs and for our primitives, without the set itself."""

    arguments: tuple[str, ...]
    spellings: Mapping[int, str] = field(default_factory=dict)

    def spell(self, op: int) -> str:
        return self.spellings.get(op, PRIMITIVES[op].name)

    def deap_node(self, token: Token) -> Any:
        op, item = token
        if op == INPUT:
            return gp.Terminal(self.arguments[item], True, object)
        if op == CONST:
            return gp.Terminal(item, False, object)
        name = item.name if op == CALL else self.spell(op)
        return gp.Primitive(name, [object] * arity(token), object)


def format_nodes(nodes: Iterable[Any]) -> str:
    """The text of a prefix tree of DEAP nodes, in time proportional to its length."""
    pieces: list[str] = []
    missing_operands: list[int] = []
    for node in nodes:
        if node.arity:
            pieces.append(f"{node.name}(")
            missing_operands.append(node.arity)
            continue
        pieces.append(node.format())
        while missing_operands and missing_operands[-1] == 1:
            missing_operands.pop()
            pieces.append(")")
        if missing_operands:
            missing_operands[-1] -= 1
            pieces.append(", ")
    return "".join(pieces)
