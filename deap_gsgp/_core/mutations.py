"""A model as a base and the run of mutations on it, each of which adds or multiplies."""

from array import array
from collections.abc import Iterable
from typing import NamedTuple

from .graph import Node, add_step, apply, balanced, shared
from .primitives import ADD, CONST, MUL, REF

_PRODUCT = bytes([MUL, REF, ADD, CONST, MUL, CONST, REF])


class Mutation(NamedTuple):
    """It turns T into `T + step * term`, or if it multiplies into `T * (1 + step * term)`."""

    step: float
    term: Node
    multiplies: bool = False

    def on(self, base: Node) -> Node:
        if not self.multiplies:
            return add_step(base, self.step, self.term)
        numbers = array("d", [0.0, 0.0, 0.0, 1.0, 0.0, self.step, 0.0])
        return Node(_PRODUCT, numbers.tobytes(), (base, self.term))


def last_mutation(node: Node) -> Mutation | None:
    """The mutation that made this node from `node.parents[0]`, if one did."""
    if node.is_step:
        return Mutation(node.step, node.parents[1])
    if node.ops != _PRODUCT:
        return None
    one, _, step = memoryview(node.args).cast("d")[3:6]
    return Mutation(step, node.parents[1], True) if one == 1 else None


def mutated(base: Node, mutations: Iterable[Mutation]) -> Node:
    for mutation in mutations:
        base = mutation.on(base)
    return base


def split_mutations(node: Node) -> tuple[Node, list[Mutation]]:
    """Undo `mutated`: the base, and each later mutation, oldest first."""
    mutations = []
    while mutation := last_mutation(node):
        mutations.append(mutation)
        node = node.parents[0]
    return node, mutations[::-1]


def regrouped(node: Node) -> Node:
    """With its latest run of sums or of products balanced: Python cannot nest 200 deep."""
    run: list[Mutation] = []
    while (last := last_mutation(node)) and (not run or last.multiplies == run[0].multiplies):
        run.append(last)
        node = node.parents[0]
    if not run:
        return node
    changes = [apply(MUL, step, shared(term)) for step, term, _ in reversed(run)]
    if run[0].multiplies:
        return balanced(MUL, [shared(node), *(apply(ADD, 1.0, change) for change in changes)])
    return balanced(ADD, [shared(node), *changes])
