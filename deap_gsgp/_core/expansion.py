"""A graph seen as the one large tree that it stands for, without recursion."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from .graph import SIZE_CEILING, Node, Token, arity
from .mutations import regrouped
from .primitives import REF

MAX_FLAT_SIZE = 1_000_000

Value = TypeVar("Value")


def fold(tokens: Iterable[Token], combine: Callable[[Token, list[Value]], Value]) -> Value:
    """Reduce a prefix tree from the leaves up; `combine` gets a token and its operands' values."""
    stack: list[Value] = []
    for token in reversed(list(tokens)):
        stack.append(combine(token, [stack.pop() for _ in range(arity(token))]))
    return stack[0]


def describe_size(size: int) -> str:
    if size < 10**15:
        return f"{size:,}"
    return f"{'about' if size < SIZE_CEILING else 'over'} {size:.1e}"


def check_flat_size(size: int) -> None:
    if size > MAX_FLAT_SIZE:
        raise ValueError(
            f"Written out as one formula, this model has {describe_size(size)} nodes, past the "
            f"limit of {MAX_FLAT_SIZE:,}. gs.prune makes a short model of its parts. predict, "
            "to_python, to_c and save still work: they handle each shared part once."
        )


def expand(root: Node) -> Iterator[Token]:
    """The whole formula's tokens in prefix order, with no references left."""
    check_flat_size(root.size)
    return _walk(root)


def _walk(root: Node) -> Iterator[Token]:
    open_trees = [regrouped(root).tokens()]
    while open_trees:
        for op, item in open_trees[-1]:
            if op == REF:
                open_trees.append(regrouped(item).tokens())
                break
            yield op, item
        else:
            open_trees.pop()


def height(root: Node) -> int:
    """The height of the tree that `expand` yields, found without writing it out."""

    def tallest(token: Token, operands: list[int]) -> int:
        return token[1].known_height if token[0] == REF else 1 + max(operands, default=-1)

    pending = [root]
    while root.known_height is None:
        node = pending.pop()
        if node.known_height is None:
            tree = regrouped(node)
            unknown = [parent for parent in tree.parents if parent.known_height is None]
            if unknown:
                pending += [node, *unknown]
            else:
                node.known_height = fold(tree.tokens(), tallest)
    return root.known_height
