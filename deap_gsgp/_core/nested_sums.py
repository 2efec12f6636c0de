"""A model's mutations, with those of the sums inside it multiplied out."""

from collections import defaultdict

from .graph import Node, apply, constant, linear_sum
from .mutations import ADDS, Mutation, split_mutations
from .primitives import ADD, CONST, MUL, NEG, REF, SUB

_LINEAR = bytes([ADD, SUB, NEG, MUL, CONST, REF])
_RESCALED = bytes([ADD, CONST, MUL, CONST, REF])

#: A constant, and a weight for each of some nodes.
Combination = tuple[float, list[tuple[float, Node]]]


def combination(node: Node) -> Combination | None:
    """The node as a linear combination of its parents, if it is one."""
    if node.is_step:
        return 0.0, [(1.0, node.parents[0]), (node.step, node.parents[1])]
    if not node.parents or node.ops.translate(None, _LINEAR):
        return None
    stack: list[Combination] = []
    for op, item in reversed(list(node.tokens())):
        if op in (CONST, REF):
            stack.append((item, []) if op == CONST else (0.0, [(1.0, item)]))
            continue
        first, second = stack.pop(), (-1.0, []) if op == NEG else stack.pop()
        if op in (ADD, SUB):
            level, weights = _times(1.0 if op == ADD else -1.0, second)
            stack.append((first[0] + level, first[1] + weights))
        elif first[1] and second[1]:
            return None
        else:
            stack.append(_times(second[0], first) if first[1] else _times(first[0], second))
    return stack[0]


def _times(factor: float, addends: Combination) -> Combination:
    return factor * addends[0], [(factor * weight, node) for weight, node in addends[1]]


def _sums_under(root: Node) -> dict[Node, Combination]:
    """The combinations that hold a mutation, each after those that it combines."""
    sums: dict[Node, Combination] = {}
    seen, pending = (
        set[Node](),
        [(root, None)] if root.parents else list[tuple[Node, Combination | None]](),
    )
    while pending:
        node, addends = pending.pop()
        if addends is not None:
            if node.is_step or any(parent in sums for parent in node.parents):
                sums[node] = addends
        elif node not in seen and (addends := combination(node)):
            seen.add(node)
            pending += [(node, addends), *((parent, None) for parent in reversed(node.parents))]
    return sums


def _multiplied_out(root: Node) -> tuple[Node, list[Mutation]]:
    """What is left of the node without the mutations in its sums, and those, oldest first."""
    if not (sums := _sums_under(root)):
        return root, []
    weights, steps = defaultdict(float, {root: 1.0}), defaultdict[Node, float](float)
    level = 0.0
    for node, (own, addends) in reversed(sums.items()):
        weight = weights.pop(node)
        level += weight * own
        for place, (share, parent) in enumerate(addends):
            if parent.ops[0] == CONST:
                level += weight * share * next(parent.tokens())[1]
            else:
                is_term = node.is_step and place == 1 and parent not in sums
                (steps if is_term else weights)[parent] += weight * share
    mutations = [Mutation(step, term) for term, step in reversed(steps.items())]
    if not weights:
        return constant(level), mutations
    if not level and list(weights.values()) == [1.0]:
        return next(iter(weights)), mutations
    return apply(ADD, level, linear_sum([*weights.values()], [*weights])), mutations


def _rescaled_once(node: Node) -> Node:
    """Local search rescales its parent, and deflation must not leave those nested."""
    while node.ops == _RESCALED and (inner := node.parents[0]).ops == _RESCALED:
        (_, a, _, b, _), (_, c, _, d, _) = (memoryview(x.args).cast("d") for x in (node, inner))
        node = apply(ADD, a + b * c, linear_sum([b * d], inner.parents))
    return node


def split_blocks(node: Node) -> tuple[Node, list[Mutation]]:
    """As `split_mutations`, where a block or a base that is a sum of mutations gives those."""
    base, mutations = split_mutations(node)
    base, blocks = _multiplied_out(base)
    for mutation in mutations:
        if mutation.kind != ADDS or not mutation.term.parents:
            blocks.append(mutation)
            continue
        rest, inner = _multiplied_out(mutation.term)
        blocks += [Mutation(mutation.step, rest)] * (rest != constant(0.0))
        blocks += [Mutation(mutation.step * step, term) for step, term, _ in inner]
    return _rescaled_once(base), blocks
