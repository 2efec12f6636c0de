"""Spell a model's tokens as DEAP nodes and as text that `gp.compile` accepts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from deap import gp

from .._core.graph import Node, Token, arity
from .._core.primitives import CALL, CONST, IF, INPUT, PRIMITIVES, REF, Array
from .labels import LabelCodes

DOMAINS = REAL, BOOLEAN, RULES = "real", "boolean", "rules"


@dataclass(eq=False)
class Vocabulary:
    """A primitive set's names for its inputs and for our primitives, without the set itself.

    `arguments` is the set's own list, which `renameArguments` changes in place. `truths` has the
    places of the Boolean inputs. `typed` has a typed set's primitives, and `result` its type.
    """

    arguments: Sequence[str]
    spellings: Mapping[int, str] = field(default_factory=dict)
    domain: str = REAL
    truths: Sequence[int] = ()
    labels: LabelCodes | None = None
    typed: Mapping[str, Any] = field(default_factory=dict)
    result: type = object
    #: What reads DEAP's nodes back, if the set is in this process.
    language: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"language": None}

    def spell(self, op: int) -> str:
        return self.spellings.get(op, PRIMITIVES[op].name)

    def deap_nodes(self, tokens: Iterable[Token]) -> Iterator[Any]:
        kinds, primitives, column = [self.result], dict(self.typed), -1
        for op, item in tokens:
            kind = kinds.pop()
            if op == INPUT:
                yield gp.Terminal(self.arguments[item], True, kind)
            elif op == CONST:
                yield gp.Terminal(self.value(item, column, kind), False, kind)
            else:
                name = item.name if op == CALL else self.spell(op)
                if name not in primitives:
                    primitives[name] = gp.Primitive(name, [kind] * arity((op, item)), kind)
                kinds += reversed(primitives[name].args)
                yield primitives[name]
            column = item if op == INPUT else -1  # in a rule, its label comes next

    def value(self, number: float, column: int = -1, kind: type = object) -> Any:
        """What a constant stands for. A label is one of that column, or else an output."""
        if self.labels:
            return self.labels.known[column][int(number)]
        is_truth = kind is bool or (kind is object and self.domain == BOOLEAN)
        return bool(number) if is_truth and number in (0, 1) else number

    def decoded(self, outputs: Array, node: Node) -> Any:
        """The node's outputs as its user sees them."""
        if self.domain == REAL:
            return outputs
        return self.labels.decoded(outputs) if self.labels and is_rule(node) else outputs > 0


def is_rule(node: Node) -> bool:
    """Among rules, whether the node gives a label. Any other is a condition."""
    while node.ops[0] == REF:
        node = node.parents[0]
    return node.ops[0] in (IF, CONST)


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
