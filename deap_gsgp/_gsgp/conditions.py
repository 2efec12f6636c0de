"""The random parts of Moraglio's operators for Boolean functions and for rules."""

import random
from collections.abc import Sequence
from functools import lru_cache
from operator import getitem

import numpy as np

from .._climb.randomness import Rng, draw_seed
from .._core.checks import check_count
from .._core.graph import Node, Token, UnhashedNode, apply, balanced, from_tokens, variable
from .._core.mutations import SETS_LABEL, SETS_TRUTH, Mutation
from .._core.primitives import AND, ARITIES, CONST, EQUAL, IF, INPUT, NOT, OR
from .._engine.growth import HOLE, Grower, Shape
from .language import Language

#: The codes of the labels in each column, and last in y.
Codes = Sequence[Sequence[int]]

# A set with numbers for inputs has no minterms, so its conditions join this many random tests.
_TESTS, _TEST_SHAPE = 3, Shape(2, 2)
_AND = bytes([AND])
_GATES = np.array([(op, ARITIES[op]) for op in (AND, OR, NOT)])


def _chosen(count: int, size: int | None, source: random.Random) -> Sequence[int]:
    if size is None:
        return range(count)
    return sorted(source.sample(range(count), check_count("condition_size", size, 1, count)))


@lru_cache(maxsize=8)
def _literals(count: int) -> tuple[list[dict[str, bytes]], list[dict[str, bytes]]]:
    """The opcodes and the arguments of each input, negated for "0" and as it is for "1"."""
    pairs = [(apply(NOT, variable(place)), variable(place)) for place in range(count)]
    return [{"0": a.ops, "1": b.ops} for a, b in pairs], [
        {"0": a.args, "1": b.args} for a, b in pairs
    ]


def _minterm(count: int, size: int | None, rng: Rng) -> tuple[Node, bool]:
    """With one more random bit."""
    ops, args = _literals(count)
    if size is None and count < 63:
        bits = f"{draw_seed(rng):063b}"
    else:
        source = random.Random(draw_seed(rng))
        places, bits = (
            _chosen(count, size, source),
            f"{source.getrandbits(count + 1):0{count + 1}b}",
        )
        ops, args = [ops[at] for at in places], [args[at] for at in places]
    joins = len(ops) - 1
    codes, numbers = b"".join(map(getitem, ops, bits)), b"".join(map(getitem, args, bits))
    return UnhashedNode(_AND * joins + codes, bytes(8 * joins) + numbers), bits[-1] == "1"


def _typed_condition(language: Language, size: int | None, source: random.Random) -> Node:
    assert language.typed is not None
    if not language.typed.tests:
        raise ValueError("The primitive set needs a Boolean input, or a test such as operator.lt.")
    count = _TESTS if size is None else check_count("condition_size", size, 1, 1000)
    roots = source.choices(language.typed.tests, k=count)
    tests = [language.read(language.typed.tree(_TEST_SHAPE, source, root)) for root in roots]
    return balanced(AND, [test if source.getrandbits(1) else apply(NOT, test) for test in tests])


def _test(column: int, codes: Codes, source: random.Random) -> list[Token]:
    return [(EQUAL, None), (INPUT, column), (CONST, source.choice(codes[column]))]


def random_mutation(
    language: Language, codes: Codes | None, size: int | None, given: Node | None, rng: Rng
) -> Mutation:
    """It sets the output where a condition holds: the `given` one, or one over `size` inputs."""
    if given is None and len(language.vocabulary.truths) == language.n_inputs:
        condition, is_true = _minterm(language.n_inputs, size, rng)
        return Mutation(float(is_true), condition, SETS_TRUTH)
    source = random.Random(draw_seed(rng))
    if codes is None:
        condition = given or _typed_condition(language, size, source)
        return Mutation(float(source.getrandbits(1)), condition, SETS_TRUTH)
    if given is None:
        tests = [_test(at, codes, source) for at in _chosen(language.n_inputs, size, source)]
        joins: list[Token] = [(AND, None)] * (len(tests) - 1)
        given = from_tokens(joins + [token for test in tests for token in test])
    return Mutation(float(source.choice(codes[-1])), given, SETS_LABEL)


@lru_cache(maxsize=32)
def _grower(n_inputs: int, shape: Shape) -> Grower:
    return Grower((HOLE,), _GATES, n_inputs, 0, shape)


def random_condition(codes: Codes, shape: Shape, rng: Rng) -> Node:
    """A random Boolean tree whose leaves each test an input for a label."""
    source = random.Random(draw_seed(rng))
    ops, args = _grower(len(codes) - 1, shape).one(draw_seed(source))
    tree = Node(bytes(ops), bytes(args))
    parts = (_test(x[1], codes, source) if x[0] == INPUT else [x] for x in tree.tokens())
    return from_tokens(token for part in parts for token in part)


def random_rule(codes: Codes, shape: Shape, rng: Rng) -> Node:
    """A random tree of choices, each by one test, whose leaves are labels."""
    source = random.Random(draw_seed(rng))
    grower, tokens = Grower((HOLE,), _GATES[:1], 1, 0, shape), list[Token]()
    for op in grower.one(draw_seed(source))[0]:
        if op == INPUT:
            tokens.append((CONST, source.choice(codes[-1])))
        else:
            tokens += [(IF, None), *_test(source.randrange(len(codes) - 1), codes, source)]
    return from_tokens(tokens)
