"""A graph as a list of assignments, from which the Python, C, Excel and SQL exports are made."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from .._core.expansion import fold
from .._core.graph import Node, Token, in_order
from .._core.lookup import Lookup
from .._core.primitives import CALL, CONST, INPUT, REF
from .naming import user_form

Templates = Mapping[str, str]


@dataclass(frozen=True)
class Dialect:
    """How much one expression of a language holds, in levels of depth and in characters."""

    name: str
    #: A template for the message about a user's function that has none.
    example: str
    deepest: int
    longest: float
    #: An operand that a primitive reads twice gets a variable, unless it is at most this long.
    longest_repeated: int = 0


@dataclass(frozen=True)
class Code:
    """An expression. A name or a number has the depth 0."""

    text: str
    depth: float = 0


AnyCode = TypeVar("AnyCode", bound=Code)


class CodeLanguage(Protocol[AnyCode]):
    dialect: Dialect

    def input(self, place: int) -> AnyCode: ...

    def literal(self, value: float) -> AnyCode: ...

    def variable(self, number: int, value: AnyCode) -> AnyCode: ...

    def template(self, op: int, operands: list[AnyCode]) -> str: ...

    def look_up(self, table: Lookup, key: AnyCode) -> AnyCode: ...

    def filled(self, op: int, template: str, operands: list[AnyCode]) -> AnyCode: ...


class Statements(Generic[AnyCode]):
    """`assignments` computes the shared and the long parts once, and `results` the roots.

    Each node in `apart` gets an assignment of its own, and `read` gives a node's tokens. The
    arithmetic keeps the model's order.
    """

    def __init__(
        self,
        roots: Sequence[Node],
        language: CodeLanguage[AnyCode],
        functions: Templates | None,
        apart: Container[Node] = (),
        read: Callable[[Node], Iterable[Token]] = Node.tokens,
    ) -> None:
        self._language, self._functions = language, functions
        self._codes: dict[Node, AnyCode] = {}
        self.assignments: list[tuple[AnyCode, AnyCode]] = []
        order = in_order(roots)
        readers = Counter([*roots, *(parent for node in order for parent in node.parents)])
        for node in order:
            code = fold(read(node), self._combine)
            self._codes[node] = self._assign(code) if readers[node] > 1 or node in apart else code
        self.results = [self._codes[root] for root in roots]

    def _assign(self, code: AnyCode) -> AnyCode:
        if not code.depth:
            return code
        variable = self._language.variable(len(self.assignments), code)
        self.assignments.append((variable, code))
        return variable

    def _template(self, token: Token, operands: list[AnyCode]) -> str:
        op, item = token
        if op != CALL:
            return self._language.template(op, operands)
        dialect = self._language.dialect
        template = user_form(item, self._functions, dialect.name, repr(dialect.example))
        try:
            template.format(*["x"] * item.arity)
        except (AttributeError, LookupError, ValueError):
            raise ValueError(
                f"The {dialect.name} form of {item.name!r} must be text like {dialect.example!r}, "
                f"in which {{0}} stands for the first of its {item.arity} argument(s)."
            ) from None
        return f"({template})"

    def _combine(self, token: Token, operands: list[AnyCode]) -> AnyCode:
        (op, item), language, dialect = token, self._language, self._language.dialect
        if op == INPUT:
            return language.input(item)
        if op == CONST:
            return language.literal(item)
        if op == REF:
            return self._codes[item]
        if isinstance(item, Lookup):
            return self._assign(language.look_up(item, self._assign(operands[0])))
        template = self._template(token, operands)
        for place, operand in enumerate(operands):
            repeated = template.count(f"{{{place}}}") > 1
            too_long = repeated and len(operand.text) > dialect.longest_repeated
            if too_long or operand.depth >= dialect.deepest:
                operands[place] = self._assign(operand)
        code = language.filled(op, template, operands)
        for place in sorted(range(len(operands)), key=lambda place: -len(operands[place].text)):
            if len(code.text) > dialect.longest:
                operands[place] = self._assign(operands[place])
                code = language.filled(op, template, operands)
        return code
