"""A graph as a list of assignments, from which the Python, C and Excel exports are all made."""

import math
from collections import Counter
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .._core.expansion import fold
from .._core.graph import Node, Token, in_order
from .._core.primitives import ADD, CALL, CONST, INPUT, PRIMITIVES, REF, SUB
from .naming import user_form

Templates = Mapping[str, str]

# Excel nests 64 calls, C promises 63 brackets, and a primitive may open two.
_DEEPEST = 28


@dataclass(frozen=True)
class Dialect:
    """How a language spells things. Its name, in lower case, is a field of each primitive."""

    name: str
    example: str
    infinity: str
    nan: str
    longest: int
    # An operand that a primitive reads twice gets a variable, unless it is at most this long.
    longest_repeated: int = 0

    def literal(self, value: float) -> str:
        if math.isnan(value):
            return self.nan
        digits = self.infinity if math.isinf(value) else repr(abs(value))
        return f"(-{digits})" if math.copysign(1.0, value) < 0 else digits


class _Text(NamedTuple):
    code: str
    depth: int = 0
    is_sum: bool = False

    @property
    def bare(self) -> str:
        return self.code[1:-1] if self.is_sum else self.code


class Statements:
    """`assignments` computes the shared and the long parts once, and `results` the roots.

    `inputs[j]` reads input j, `variable(k)` names the k-th assignment, and each node in `apart`
    gets an assignment of its own. The arithmetic keeps the model's order.
    """

    def __init__(
        self,
        roots: Sequence[Node],
        dialect: Dialect,
        inputs: Sequence[str],
        variable: Callable[[int], str],
        functions: Templates | None,
        apart: Container[Node] = (),
    ) -> None:
        self._dialect, self._inputs, self._variable = dialect, inputs, variable
        self._functions = functions
        self._texts: dict[Node, _Text] = {}
        self.assignments: list[tuple[str, str]] = []
        order = in_order(roots)
        readers = Counter([*roots, *(parent for node in order for parent in node.parents)])
        for node in order:
            text = fold(node.tokens(), self._combine)
            self._texts[node] = self._assign(text) if readers[node] > 1 or node in apart else text
        self.results = [self._texts[root].bare for root in roots]

    def _assign(self, text: _Text) -> _Text:
        if text.depth == 0:
            return text
        name = self._variable(len(self.assignments))
        self.assignments.append((name, text.bare))
        return _Text(name)

    def _template(self, token: Token) -> str:
        op, item = token
        dialect = self._dialect
        if op != CALL:
            return getattr(PRIMITIVES[op], dialect.name.lower())
        template = user_form(item, self._functions, dialect.name, repr(dialect.example))
        try:
            template.format(*["x"] * item.arity)
        except (AttributeError, LookupError, ValueError):
            raise ValueError(
                f"The {dialect.name} form of {item.name!r} must be text like {dialect.example!r}, "
                f"in which {{0}} stands for the first of its {item.arity} argument(s)."
            ) from None
        return f"({template})"

    def _combine(self, token: Token, operands: list[_Text]) -> _Text:
        op, item = token
        if op == INPUT:
            return _Text(self._inputs[item])
        if op == CONST:
            return _Text(self._dialect.literal(item))
        if op == REF:
            return self._texts[item]
        template = self._template(token)
        for place, operand in enumerate(operands):
            repeated = template.count(f"{{{place}}}") > 1
            too_long = repeated and len(operand.code) > self._dialect.longest_repeated
            if too_long or operand.depth >= _DEEPEST:
                operands[place] = self._assign(operand)
        text = _fill(op, template, operands)
        for place in sorted(range(len(operands)), key=lambda place: -len(operands[place].code)):
            if len(text.code) > self._dialect.longest:
                operands[place] = self._assign(operands[place])
                text = _fill(op, template, operands)
        return text


def _fill(op: int, template: str, operands: list[_Text]) -> _Text:
    is_sum = op in (ADD, SUB)
    if is_sum and operands[0].is_sum:
        # Sums run from left to right without brackets, so a chain of steps stays flat.
        operands = [_Text(operands[0].bare, operands[0].depth - 1), operands[1]]
    depth = 1 + max((operand.depth for operand in operands), default=0)
    return _Text(template.format(*(operand.code for operand in operands)), depth, is_sum)
