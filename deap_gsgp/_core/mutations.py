"""A model as a base and the run of mutations on it."""

import struct
from collections.abc import Iterable
from typing import NamedTuple

from .graph import Node, UnhashedNode, add_step, apply, balanced, shared
from .primitives import ADD, AND, CONST, IF, MUL, NOT, OR, REF

# What a mutation makes of T. As numbers, the first two say whether it multiplies.
ADDS = 0  # T + step * term
MULTIPLIES = 1  # T * (1 + step * term)
SETS_TRUTH = 2  # T or term if the step is 1, else T and not term
SETS_LABEL = 3  # if term then step, else T

_PRODUCT = bytes([MUL, REF, ADD, CONST, MUL, CONST, REF])
_TRUTHS = bytes([AND, REF, NOT, REF]), bytes([OR, REF, REF])
_RULE = bytes([IF, REF, CONST, REF])
_ADDEND, _FACTOR = bytes([ADD, MUL, CONST]), bytes([MUL, ADD, CONST, MUL, CONST])
_GATES = bytes([AND, NOT]), bytes([OR])
_IF, _LABEL = bytes([IF]), bytes([CONST])
_last_of_3, _last_of_5 = struct.Struct("16xd").pack, struct.Struct("16xd8xd").pack


class Mutation(NamedTuple):
    step: float
    term: Node
    kind: int = ADDS

    @property
    def multiplies(self) -> bool:
        return self.kind == MULTIPLIES

    def on(self, base: Node) -> Node:
        step, term, kind = self
        if kind == ADDS:
            return add_step(base, step, term)
        if kind == MULTIPLIES:
            return UnhashedNode(_PRODUCT, bytes(8) + _last_of_5(1.0, step) + bytes(8), (base, term))
        if kind == SETS_LABEL:
            return UnhashedNode(_RULE, _last_of_3(step) + bytes(8), (term, base))
        return UnhashedNode(ops := _TRUTHS[step > 0], bytes(8 * len(ops)), (base, term))

    def prefix(self, ops: bytes, args: bytes) -> tuple[bytes, bytes]:
        """With these tokens for the term, the tokens that make the mutant of the T after them.

        Only the operands of a sum or a product are swapped, which changes no bit.
        """
        step, _, kind = self
        if kind == ADDS:
            return _ADDEND + ops, _last_of_3(step) + args
        if kind == MULTIPLIES:
            return _FACTOR + ops, _last_of_5(1.0, step) + args
        if kind == SETS_LABEL:
            return _IF + ops + _LABEL, bytes(8) + args + struct.pack("d", step)
        return (gates := _GATES[step > 0]) + ops, bytes(8 * len(gates)) + args


def last_mutation(node: Node) -> tuple[Node, Mutation] | None:
    """The model that this node is a mutant of, and the mutation, if there are such."""
    ops, parents = node.ops, node.parents
    if node.is_step:
        return parents[0], Mutation(node.step, parents[1])
    if ops == _PRODUCT:
        one, _, step = memoryview(node.args).cast("d")[3:6]
        return (parents[0], Mutation(step, parents[1], MULTIPLIES)) if one == 1 else None
    if ops == _RULE:
        return parents[1], Mutation(memoryview(node.args).cast("d")[2], parents[0], SETS_LABEL)
    if ops in _TRUTHS:
        return parents[0], Mutation(float(_TRUTHS.index(ops)), parents[1], SETS_TRUTH)
    return None


def mutated(base: Node, mutations: Iterable[Mutation]) -> Node:
    for mutation in mutations:
        base = mutation.on(base)
    return base


def split_mutations(node: Node) -> tuple[Node, list[Mutation]]:
    """Undo `mutated`: the base, and each later mutation, oldest first."""
    mutations = []
    while last := last_mutation(node):
        node = last[0]
        mutations.append(last[1])
    return node, mutations[::-1]


def regrouped(node: Node) -> Node:
    """With its latest run of sums or of products balanced: Python cannot nest 200 deep."""
    run: list[Mutation] = []
    while (last := last_mutation(node)) and last[1].kind in (
        (run[0].kind,) if run else (ADDS, MULTIPLIES)
    ):
        node = last[0]
        run.append(last[1])
    if not run:
        return node
    changes = [apply(MUL, step, shared(term)) for step, term, _ in reversed(run)]
    if run[0].multiplies:
        return balanced(MUL, [shared(node), *(apply(ADD, 1.0, change) for change in changes)])
    return balanced(ADD, [shared(node), *changes])
