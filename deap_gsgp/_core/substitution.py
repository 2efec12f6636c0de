"""The inputs that a formula reads, and the formula with others in their places."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from functools import partial
from operator import is_not
from typing import Any

import numpy as np

from .expansion import fold
from .graph import SIZE_CEILING, Node, Token, UnhashedNode, from_tokens, in_order, shared, variable
from .primitives import CALL, INPUT, REF, Callee


def _objects_under(roots: Iterable[Node], known: Container[int] = ()) -> list[Node]:
    """As `in_order` but by identity, which needs no digests."""
    order, seen = list[Node](), set[int]()
    pending: list[Node | None] = [*roots]
    while pending:
        if (node := pending.pop()) is None:  # the parents of the one below are done
            order.append(pending.pop())  # type: ignore[arg-type]
        elif id(node) not in seen and id(node) not in known:
            seen.add(id(node))
            pending += node, None, *node.parents
    return order


class WrittenSizes:
    """The sizes that formulas would have with a tree of a given size for each input."""

    def __init__(self, input_sizes: Sequence[int]) -> None:
        self._extras = [size - 1 for size in input_sizes]
        self._adds, self._known = any(self._extras), dict[int, tuple[int, Node]]()

    def of(self, root: Node) -> int:
        if not self._adds:
            return root.size
        for node in _objects_under([root], known := self._known):
            size = len(node.ops) + sum([known[id(parent)][0] - 1 for parent in node.parents])
            if INPUT in node.ops:
                size += sum([self._extras[item] for op, item in node.tokens() if op == INPUT])
            known[id(node)] = min(size, SIZE_CEILING), node
        return known[id(root)][0]


def reads_inputs(root: Node) -> bool:
    return any(INPUT in node.ops for node in _objects_under([root]))


def used_inputs(roots: Iterable[Node]) -> list[int]:
    nodes = in_order(roots)
    ops = np.frombuffer(b"".join(node.ops for node in nodes), np.uint8)
    numbers = np.frombuffer(b"".join(node.args for node in nodes))
    return sorted(map(int, set(numbers[ops == INPUT].tolist())))


def _largest(args: bytes) -> float:
    return (numbers := np.frombuffer(args)).item(numbers.argmax())  # a third of max's time


def substitute(roots: Sequence[Node], inputs: Sequence[Node]) -> list[Node]:
    """The same formulas with `inputs[j]` in the place of input j."""
    leaves = [node if len(node.ops) == 1 else shared(node) for node in inputs]
    leaf_ops = np.frombuffer(b"".join([leaf.ops for leaf in leaves]), np.uint8)
    leaf_args = np.frombuffer(b"".join([leaf.args for leaf in leaves]))
    is_kept = (leaf_ops == INPUT) & (leaf_args == np.arange(len(leaves)))
    first_moved = int(np.append(is_kept, False).argmin())
    rebuilt: dict[int, Node] = {}  # of those that change
    for node in _objects_under(roots):
        ops, args, parents = node.ops, node.args, node.parents
        if rebuilt:
            parents = tuple([rebuilt.get(id(parent), parent) for parent in parents])
        # A node's largest number bounds the columns that it reads, and is quick to find.
        if INPUT in ops and not (first_moved and _largest(args) < first_moved):
            # A neuron has hundreds of inputs, so they are replaced all at once.
            codes, numbers = np.frombuffer(bytearray(ops), np.uint8), np.frombuffer(bytearray(args))
            is_input = codes == INPUT
            columns = numbers[is_input].astype(np.intp)
            codes[is_input] = leaf_ops[columns]
            read, older = numbers[codes == REF].tolist(), iter(parents)
            pairs = zip(is_input[codes == REF].tolist(), read, strict=True)
            parents = tuple(
                leaves[int(column)].parents[0] if is_new else next(older)
                for is_new, column in pairs
            )
            numbers[is_input] = leaf_args[columns]
            ops, args = codes.tobytes(), numbers.tobytes()
        if (ops, args) != (node.ops, node.args) or any(map(is_not, parents, node.parents)):
            made = partial(Node, functions=node.functions) if node.functions else UnhashedNode
            rebuilt[id(node)] = made(ops, args, parents)
    return [rebuilt.get(id(root), root) for root in roots]


def on_own_columns(roots: Sequence[Node], places: Sequence[int]) -> list[Node]:
    """Formulas that read only these ascending places, with `places[j]` as input j."""
    own = {place: at for at, place in enumerate(places)}
    return substitute(roots, [variable(own.get(place, 0)) for place in range(places[-1] + 1)])


def with_calls_spelt(
    node: Node, spelling: Callable[[Callee], Any], parents: Mapping[Node, Node]
) -> Node:
    """With other `parents`, and a formula of its operands for each call that has a `spelling`."""

    def combine(token: Token, operands: list[list[Token]]) -> list[Token]:
        op, item = token
        if op == CALL and (spelt := spelling(item)):
            return [*spelt(*map(from_tokens, operands)).tokens()]
        return sum(operands, [(REF, parents.get(item, item)) if op == REF else token])

    return from_tokens(fold(node.tokens(), combine))


def spelt_out(roots: Sequence[Node], spelling: Callable[[Callee], Any]) -> tuple[Node, ...]:
    """`with_calls_spelt`, all through the formulas."""
    rebuilt: dict[Node, Node] = {}
    for node in in_order(roots):
        if any(map(spelling, node.functions)) or any(x in rebuilt for x in node.parents):
            rebuilt[node] = with_calls_spelt(node, spelling, rebuilt)
    return tuple(rebuilt.get(root, root) for root in roots)
