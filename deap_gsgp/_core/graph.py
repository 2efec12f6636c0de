"""The immutable model graph: flat trees that refer to one another, and the ways to build them."""

import struct
from array import array
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import Any
from weakref import WeakValueDictionary

from .primitives import (
    ADD,
    AND,
    ARITIES,
    CALL,
    CONST,
    IF,
    INPUT,
    MUL,
    NOT,
    OR,
    REF,
    SUB,
    Callee,
)

# An opcode and what it carries: a column, a number, a node, a `Callee`, or nothing.
Token = tuple[int, Any]

# Crossover doubles the size, so exact counts would make long runs quadratic.
SIZE_CEILING = 10**300

_pack = struct.Struct("d").pack
_NO_ARGUMENT = _pack(0.0)
_ONE_NUMBER = bytes([CONST])
_STEP = bytes([ADD, REF, MUL, CONST, REF])
_step_arguments = struct.Struct("24xd8x").pack
_BLEND = bytes([ADD, MUL, REF, REF, MUL, SUB, CONST, REF, REF])
_BLEND_ARGUMENTS = _NO_ARGUMENT * 6 + _pack(1.0) + _NO_ARGUMENT * 2


class Node:
    """One tree in prefix order, whose leaves may be other nodes.

    `ops` has an opcode per token and `args` a float64 per token: an input's column, a constant's
    value, else zero. The k-th REF stands for `parents[k]` and the k-th CALL for `functions[k]`.
    `size` counts the tokens of the whole formula, with every reference written out.
    """

    __slots__ = (
        "__weakref__",
        "args",
        "digest",
        "functions",
        "known_height",
        "ops",
        "parents",
        "recipe",
        "size",
    )
    recipe: tuple[Any, ...]  # only for a subclass that is built when it is first read

    def __init__(
        self,
        ops: bytes,
        args: bytes,
        parents: tuple["Node", ...] = (),
        functions: tuple[Callee, ...] = (),
    ) -> None:
        self.ops, self.args, self.parents, self.functions = ops, args, parents, functions
        self.known_height: int | None = None
        size = len(ops)
        content = [_pack(size), ops, args]
        for parent in parents:
            size += parent.size - 1
            content.append(parent.digest)
        for function in functions:
            content.append(ascii(function.name).encode())
        self.size: int = size if size < SIZE_CEILING else SIZE_CEILING
        self.digest: bytes = blake2b(b"".join(content), digest_size=16).digest()

    def __eq__(self, other: object) -> bool:
        if self is other or not isinstance(other, Node) or self.size != other.size:
            return self is other
        return self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __lt__(self, other: "Node") -> bool:
        """An order that is the same in every run."""
        return self.digest < other.digest

    def __deepcopy__(self, memo: dict[int, Any]) -> "Node":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickle would recurse through the parents and overflow its stack.
        return _unpack_one, (pack([self]),)

    def tokens(self) -> Iterator[Token]:
        parents, functions = iter(self.parents), iter(self.functions)
        for op, arg in zip(self.ops, memoryview(self.args).cast("d"), strict=True):
            if op == INPUT:
                yield op, int(arg)
            elif op == CONST:
                yield op, arg
            else:
                yield op, next(parents) if op == REF else next(functions) if op == CALL else None

    @property
    def is_step(self) -> bool:
        """Whether this is `parents[0] + step * parents[1]`."""
        return self.ops == _STEP

    @property
    def step(self) -> float:
        return memoryview(self.args).cast("d")[_STEP.index(CONST)]


class UnhashedNode(Node):
    """It works out its digest when that is first wanted. Most children never need one."""

    __slots__ = ()

    def __init__(self, ops: bytes, args: bytes, parents: tuple[Node, ...] = ()) -> None:
        self.ops, self.args, self.parents, self.functions = ops, args, parents, ()
        self.known_height, size = None, len(ops)
        for parent in parents:
            size += parent.size - 1
        self.size = size if size < SIZE_CEILING else SIZE_CEILING

    @property
    def digest(self) -> bytes:  # type: ignore[override]
        pending: list[Node] = [self]  # a pedigree is too deep for recursion
        while pending:
            if unhashed := [x for x in pending[-1].parents if type(x) is UnhashedNode]:
                pending += unhashed
            elif type(node := pending.pop()) is UnhashedNode:
                _DIGEST.__set__(node, Node(node.ops, node.args, node.parents).digest)
                node.__class__ = Node  # type: ignore[assignment]
        return self.digest


_DIGEST = vars(Node)["digest"]


def arity(token: Token) -> int:
    return token[1].arity if token[0] == CALL else ARITIES[token[0]]


def from_tokens(tokens: Iterable[Token]) -> Node:
    ops, args, parents, functions = bytearray(), bytearray(), [], []
    for op, item in tokens:
        ops.append(op)
        args += _pack(item) if op in (INPUT, CONST) else _NO_ARGUMENT
        if op == REF:
            parents.append(item)
        elif op == CALL:
            functions.append(item)
    return Node(bytes(ops), bytes(args), tuple(parents), tuple(functions))


def apply_token(token: Token, *operands: Node) -> Node:
    """As `apply`, for a leaf or a call too."""
    return from_tokens([token, *(each for operand in operands for each in operand.tokens())])


@lru_cache(maxsize=4096)
def variable(column: int) -> Node:
    return Node(bytes([INPUT]), _pack(column))


def constant(value: float) -> Node:
    return Node(_ONE_NUMBER, _pack(value))


def shared(node: Node) -> Node:
    """A leaf that refers to `node`, which is then stored and computed once however often used."""
    return UnhashedNode(bytes([REF]), _NO_ARGUMENT, (node,))


def apply(op: int, *operands: Node | float) -> Node:
    """One flat tree with `op` at its root and copies of the operands beneath."""
    ops, args = bytes([op]), _NO_ARGUMENT
    parents: tuple[Node, ...] = ()
    functions: tuple[Callee, ...] = ()
    for each in operands:
        if isinstance(each, Node):
            ops, args = ops + each.ops, args + each.args
            parents, functions = parents + each.parents, functions + each.functions
        else:
            ops, args = ops + _ONE_NUMBER, args + _pack(each)
    return Node(ops, args, parents, functions)


def add_step(base: Node, step: float, term: Node) -> Node:
    """The mutation `base + step * term`."""
    return UnhashedNode(_STEP, _step_arguments(step), (base, term))


def add_steps(base: Node, steps: Iterable[tuple[float, Node]]) -> Node:
    for step, term in steps:
        base = add_step(base, step, term)
    return base


def split_steps(node: Node) -> tuple[Node, list[tuple[float, Node]]]:
    """Undo `add_steps`: the base, and each later step with its term, oldest first."""
    steps = []
    while node.is_step:
        steps.append((node.step, node.parents[1]))
        node = node.parents[0]
    return node, steps[::-1]


def blend(mask: Node, first: Node, second: Node) -> Node:
    """The crossover `mask * first + (1 - mask) * second`."""
    return UnhashedNode(_BLEND, _BLEND_ARGUMENTS, (mask, first, mask, second))


def boolean_blend(mask: Node, first: Node, second: Node) -> Node:
    """The crossover `(first and mask) or (second and not mask)`."""
    ops = bytes([OR, AND, REF, REF, AND, REF, NOT, REF])
    return UnhashedNode(ops, bytes(8 * len(ops)), (first, mask, second, mask))


def choice(condition: Node, first: Node, second: Node) -> Node:
    """The crossover `if condition then first else second`."""
    return Node(bytes([IF, REF, REF, REF]), bytes(32), (condition, first, second))


def is_blend(node: Node) -> bool:
    return node.ops == _BLEND and node.parents[0] == node.parents[2]


def balanced(op: int, operands: Sequence[Node]) -> Node:
    """Add or multiply in pairs, so that the height grows with the logarithm of the count."""
    while len(operands) > 1:
        pairs = [operands[start : start + 2] for start in range(0, len(operands), 2)]
        operands = [apply(op, *pair) if len(pair) == 2 else pair[0] for pair in pairs]
    return operands[0]


def balanced_sum(addends: Sequence[Node]) -> Node:
    return balanced(ADD, addends)


def linear_sum(steps: Sequence[float], terms: Sequence[Node]) -> Node:
    """Σ step · term in one node, whose parents are the terms and whose constants the steps."""
    args = array("d", bytes(32 * len(terms)))
    args[2::4] = array("d", steps)
    ops = bytes([ADD, MUL, CONST, REF]) * len(terms)
    return Node(ops[:-4] + ops[-3:], (args[:-4] + args[-3:]).tobytes(), tuple(terms))


def subtree_end(tokens: Sequence[Token], start: int) -> int:
    lacking = 1
    while lacking:
        lacking, start = lacking + arity(tokens[start]) - 1, start + 1
    return start


def operands(node: Node) -> list[Node]:
    """The two trees under a root that takes two."""
    tokens = list(node.tokens())
    middle = subtree_end(tokens, 1)
    return [from_tokens(tokens[1:middle]), from_tokens(tokens[middle:])]


def addends(root: Node) -> dict[Node, float]:
    """The terms of a sum, through any depth of sums and multiples, with their steps."""
    found: dict[Node, float] = {}
    pending = [(root, 1.0)]
    while pending:
        node, weight = pending.pop()
        tokens, weights, at = list(node.tokens()), [weight], 0
        while weights:
            (op, item), weight, start, at = tokens[at], weights.pop(), at, at + 1
            if op == ADD:
                weights += [weight, weight]
            elif op == MUL and tokens[at][0] == CONST:
                weights.append(weight * tokens[at][1])
                at += 1
            elif op == REF:
                pending.append((item, weight))
            else:
                at = subtree_end(tokens, start)
                term = constant(1.0) if op == CONST else from_tokens(tokens[start:at])
                found[term] = found.get(term, 0.0) + weight * (item if op == CONST else 1.0)
    return found


def product_of(factors: Sequence[Node]) -> Node:
    """One node whose parents are the factors, or the constant 1."""
    ops = bytes([MUL] * (len(factors) - 1) + [REF] * len(factors))
    return Node(ops, bytes(8 * len(ops)), tuple(factors)) if factors else constant(1.0)


def in_order(roots: Iterable[Node], known: Container[Node] = ()) -> list[Node]:
    """Each distinct node under `roots`, after its parents, without entering those in `known`."""
    order: list[Node] = []
    seen: set[bytes] = set()
    pending = [(root, False) for root in roots][::-1]
    while pending:
        node, parents_done = pending.pop()
        if parents_done:
            order.append(node)
        elif node.digest not in seen and node not in known:
            seen.add(node.digest)
            if node.parents:
                pending.append((node, True))
                pending += [(x, False) for x in reversed(node.parents) if x.digest not in seen]
            else:
                order.append(node)
    return order


def stored_size(roots: Iterable[Node]) -> int:
    """The tokens held in memory, where a shared node counts once."""
    return sum(len(node.ops) - len(node.parents) for node in in_order(roots))


Packed = tuple[list[tuple[bytes, bytes, list[int], tuple[Callee, ...]]], list[int]]


def pack(roots: Sequence[Node]) -> Packed:
    """A flat form for pickle, in which the roots still share their ancestry."""
    places = {node: place for place, node in enumerate(in_order(roots))}
    rows = [(n.ops, n.args, [places[parent] for parent in n.parents], n.functions) for n in places]
    return rows, [places[root] for root in roots]


# Each individual pickles its own ancestry, which relatives are to share again.
_UNPACKED: WeakValueDictionary[tuple[Any, ...], Node] = WeakValueDictionary()


def unpack(packed: Packed) -> list[Node]:
    nodes: list[Node] = []
    for ops, args, places, functions in packed[0]:
        node = Node(ops, args, parents := tuple(nodes[place] for place in places), functions)
        # The digest knows a user's function only by its name.
        nodes.append(_UNPACKED.setdefault((node.digest, *map(id, parents + functions)), node))
    return [nodes[place] for place in packed[1]]


def _unpack_one(packed: Packed) -> Node:
    return unpack(packed)[0]
