"""New individuals from the parts of others, whose storage and memos they share."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._climb.randomness import Rng, draw_seed
from .._core.checks import unknown_name
from .._core.graph import Node, Token, arity, from_tokens, shared
from .._core.mutations import SETS_LABEL, SETS_TRUTH, Mutation, last_mutation, mutated
from .._core.nested_sums import split_blocks
from .._core.primitives import CALL, CONST, INPUT, PRIMITIVES, REF
from .._engine.evaluation import evaluate
from .individual import SemanticTree, become, check_whole, memo_of, remade, root_on
from .memos import Memo, derived_memo, keep_part, rebuilt_memo
from .parts import Block
from .rules import check_rule
from .space import Space
from .vocabulary import BOOLEAN, REAL, RULES, is_rule


def rebuild(individual: SemanticTree, blocks: Iterable[Block], space: Space) -> SemanticTree:
    """Return a new individual with the same base and these blocks, and no fitness yet.

    They may be fewer than its own, another's, or changed by `_replace`. A plain tuple
    `(step, tree)` or `(step, tree, is_factor)` serves too.
    """
    memo_of(individual, space)
    check_whole(space, individual)
    base, mutations = split_blocks(individual._root)[0], [_mutation(x, space) for x in blocks]
    return remade(individual, mutated(base, mutations), rebuilt_memo(space, base, mutations))


def _mutation(block: Any, space: Space) -> Mutation:
    if not (
        isinstance(block, tuple) and len(block) in (2, 3) and isinstance(block[1], SemanticTree)
    ):
        raise TypeError(
            "blocks must be a list like individual.blocks, of (step, tree) or (step, tree, "
            f"is_factor) with a SemanticTree for the tree, but it holds {block!r}."
        )
    step, tree, is_factor = Block(*block)
    term, step = root_on(tree, space), space.language.number("A block's step", step)
    if tree._memo and tree._memo.space is space:
        keep_part(term, tree._memo)
    if space.domain == REAL:
        return Mutation(step, term, bool(is_factor))
    if is_factor or (is_rule(term) if space.domain == RULES else step not in (0, 1)):
        raise ValueError(
            f"In the {space.domain!r} domain a block is no factor: its tree is a condition, and "
            "its step the output where that holds."
        )
    return Mutation(step, term, SETS_TRUTH if space.domain == BOOLEAN else SETS_LABEL)


def mutDeflate(individual: SemanticTree, space: Space, rng: Rng = None) -> tuple[SemanticTree]:
    """Remove, in place, a random one of the individual's `blocks`, if it has any."""
    memo_of(individual, space)
    check_whole(space, individual)
    base, mutations = split_blocks(individual._root)
    if mutations:
        del mutations[draw_seed(rng) % len(mutations)]
        become(individual, mutated(base, mutations), rebuilt_memo(space, base, mutations))
    return (individual,)


def combine(function: Any, *individuals: Any, space: Space) -> SemanticTree:
    """Return a new individual that applies a primitive to individuals and numbers.

    Only that primitive is evaluated. The result has the class of the first individual, and no
    fitness yet.

    :param function: A primitive of the set, its function or its name, or a built-in name such as
        "sigmoid".
    """
    trees = [each for each in individuals if isinstance(each, SemanticTree)]
    if not trees:
        raise TypeError("combine needs at least one SemanticTree among its operands.")
    memos, token = [memo_of(each, space) for each in trees], _primitive(function, space)
    if arity(token) != len(individuals):
        name = token[1].name if token[0] == CALL else PRIMITIVES[token[0]].name
        raise TypeError(f"{name} takes {arity(token)} operand(s), not {len(individuals)}.")
    tokens = [token, *(_operand(each, space) for each in individuals)]
    node = from_tokens(check_rule(tokens) if space.domain == RULES else tokens)
    memo = _called(node, memos, space) if node.functions else derived_memo(space, node, memos)
    # Some primitives would pass for a mutation, which `rebuild` would then misread.
    return remade(trees[0], shared(node) if last_mutation(node) else node, memo)


def _primitive(function: Any, space: Space) -> Token:
    language = space.language
    name = language.name_of(function) if callable(function) else getattr(function, "name", function)
    if not isinstance(name, str):
        raise TypeError(
            f"combine takes a primitive or its name, and {function!r} is none. Add a function of "
            "your own to the primitive set first."
        )
    if (token := language.function(name)) is None:
        ours = map(language.vocabulary.spell, language.built_in)
        raise unknown_name("function", name, dict.fromkeys([*language.functions, *ours]))
    return token


def _operand(operand: Any, space: Space) -> Token:
    if isinstance(operand, SemanticTree):
        return REF, operand._root
    return CONST, space.language.number("An operand that is no SemanticTree", operand)


def _called(node: Node, memos: list[Memo], space: Space) -> Memo:
    """A user's function runs in NumPy, with its operands' outputs for the inputs."""
    places = iter(range(len(memos)))
    flat = from_tokens((INPUT, next(places)) if x[0] == REF else x for x in node.tokens())
    tables = map(np.array, zip(*(memo.outputs for memo in memos), strict=True))
    return Memo.of(space, *(evaluate([flat], table)[0] for table in tables))
