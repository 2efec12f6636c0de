"""A graph as a list of assignments, from which the Python, C, Excel and SQL exports are made."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from .._core.expansion import expand, fold
from .._core.graph import Node, Token, from_tokens, in_order
from .._core.primitives import CALL, CONST, INPUT, REF
from .naming import user_form

Templates = Mapping[str, str]


@dataclass(frozen=True)
class Dialect:
    """How much one expression of a language holds, in the units that its code is measured in."""

    name: str
    #: A template for the message about a user's function that has none.
    example: str
    deepest: int
    longest: float
    #: An operand that a primitive reads twice gets a variable, unless it is at most this long.
    longest_repeated: int = 0


class Measured(Protocol):
    @property
    def length(self) -> int: ...

    @property
    def depth(self) -> float: ...

    @property
    def is_leaf(self) -> bool: ...


Code = TypeVar("Code", bound=Measured)


class CodeLanguage(Protocol[Code]):
    @property
    def dialect(self) -> Dialect: ...

    def input(self, place: int) -> Code: ...

    def literal(self, value: float) -> Code: ...

    def variable(self, number: int, value: Code) -> Code: ...

    def template(self, op: int, operands: list[Code]) -> str: ...

    def filled(self, op: int, template: str, operands: list[Code]) -> Code: ...


class Statements(Generic[Code]):
    """`assignments` computes the shared and the long parts once, and `results` the roots.

    Each node in `apart` gets an assignment of its own, and `read` gives a node's tokens. The
    arithmetic keeps the model's order.
    """

    def __init__(
        self,
        roots: Sequence[Node],
        language: CodeLanguage[Code],
        functions: Templates | None,
        apart: Container[Node] = (),
        read: Callable[[Node], Iterable[Token]] = Node.tokens,
    ) -> None:
        self._language, self._functions = language, functions
        self._codes: dict[Node, Code] = {}
        self.assignments: list[tuple[Code, Code]] = []
        order = in_order(roots)
        readers = Counter([*roots, *(parent for node in order for parent in node.parents)])
        for node in order:
            code = fold(read(node), self._combine)
            self._codes[node] = self._assign(code) if readers[node] > 1 or node in apart else code
        self.results = [self._codes[root] for root in roots]

    def _assign(self, code: Code) -> Code:
        if code.is_leaf:
            return code
        variable = self._language.variable(len(self.assignments), code)
        self.assignments.append((variable, code))
        return variable

    def _template(self, token: Token, operands: list[Code]) -> str:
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

    def _combine(self, token: Token, operands: list[Code]) -> Code:
        (op, item), language, dialect = token, self._language, self._language.dialect
        if op == INPUT:
            return language.input(item)
        if op == CONST:
            return language.literal(item)
        if op == REF:
            return self._codes[item]
        template = self._template(token, operands)
        for place, operand in enumerate(operands):
            repeated = template.count(f"{{{place}}}") > 1
            too_long = repeated and operand.length > dialect.longest_repeated
            if too_long or operand.depth >= dialect.deepest:
                operands[place] = self._assign(operand)
        code = language.filled(op, template, operands)
        for place in sorted(range(len(operands)), key=lambda place: -operands[place].length):
            if code.length > dialect.longest:
                operands[place] = self._assign(operands[place])
                code = language.filled(op, template, operands)
        return code


def flat_or_in_parts(
    roots: Sequence[Node],
    language: CodeLanguage[Code],
    functions: Templates | None,
    largest_flat: int,
    apart: Iterable[Node] = (),
) -> Statements[Code]:
    """Each root as one expression if all fit, with the shared parts written out."""
    if all(root.size < largest_flat for root in roots):
        whole = Statements([from_tokens(expand(root)) for root in roots], language, functions)
        if not whole.assignments:
            return whole
    return Statements(roots, language, functions, set(apart))
