"""The geometric semantic operators, in DEAP's style.

An operator only records how its child's outputs follow from its parents' memos and its new trees.
That is in the order of the child's formula, so the memo equals a full evaluation bit for bit.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache
from inspect import signature
from math import isfinite
from typing import Any

from .._climb.randomness import Rng, draw_seed
from .._core.checks import check_number
from .._core.graph import Node, blend, boolean_blend, choice
from .._core.mutations import Mutation
from .._engine.growth import Shape
from .._engine.samples import Trees
from .conditions import random_condition, random_mutation
from .individual import SemanticTree, become, check_whole, memo_of, root_on
from .memos import Memo, derived_memo, fresh_memo, keep_part, mutant_memo
from .seeded import SeededMutant, pack_mutant
from .space import Space
from .variants import BARE_TREE, MASK, Form, form_of
from .vocabulary import BOOLEAN, REAL, RULES, is_rule

Step = float | str | Callable[[], float]
Generator = Callable[..., Any]

_CROSSOVERS = {REAL: blend, BOOLEAN: boolean_blend, RULES: choice}
_DEEPEST_SEEDED = 10  # so that all the mutants that wait stay within a sample's limit


def is_optimal(step: Any, name: str) -> bool:
    if isinstance(step, str | tuple | list) and step != "optimal":
        raise ValueError(f'{name} must be a number, a function or "optimal", not {step!r}.')
    return isinstance(step, str)


def draw_step(step: Any, name: str) -> float:
    step = step() if callable(step) else step
    return step if type(step) is float and isfinite(step) else check_number(name, step)


def _step(ms: Step) -> float | None:
    """None stands for the optimal one."""
    if type(ms) is float and isfinite(ms):
        return ms
    return None if is_optimal(ms, "ms") else draw_step(ms, "ms")


def check_real(space: Space, name: str) -> None:
    if space.domain != REAL:
        raise TypeError(f"{name} is for real outputs, but the space's domain is {space.domain!r}.")


@lru_cache(maxsize=32, typed=True)
def _grown(max_depth: int, leaf_probability: float | None) -> Shape:
    return Shape(max_depth, max_depth, leaf_probability)


def _generated(expr: Generator, space: Space, name: str = "expr") -> Node:
    """Call a generator as `gp.mutUniform` would, unless it is bound to its set already."""
    if not callable(expr):
        raise TypeError(
            f"{name} must be a generator of trees, such as toolbox.expr, "
            f"not a {type(expr).__name__}."
        )
    pset = getattr(space, "pset", None)
    offered = {"pset": pset, "type_": getattr(pset, "ret", None)}
    tree = expr(**{key: offered[key] for key in offered.keys() & _unbound_parameters(expr)})
    if isinstance(tree, str) or not isinstance(tree, Iterable):
        raise TypeError(
            f"{name} must return a DEAP tree, such as gp.PrimitiveTree.from_string(text, pset), "
            f"not {tree!r}."
        )
    if not isinstance(tree, SemanticTree):
        node = space.language.read(tree)
    elif (node := root_on(tree, space)).parents and tree._memo and tree._memo.space is space:
        keep_part(node, tree._memo)
    if space.domain == RULES and is_rule(node):
        raise ValueError(f"Among rules, {name} must return a condition, as equal(ARG0, 'red') is.")
    return node


@lru_cache(maxsize=32)
def _unbound_parameters(expr: Generator) -> set[str]:
    # A partial made by the toolbox carries its function's __dict__, which must not be followed.
    parameters = signature(expr, follow_wrapped=False).parameters
    return {name for name, parameter in parameters.items() if parameter.default is parameter.empty}


def random_term(
    space: Space,
    form: Form,
    expr: Generator | None,
    max_depth: int,
    leaf_probability: float | None,
    rng: Rng,
) -> Node:
    """A term of that form, with its own random trees."""
    if expr is None:
        return space.language.tree(form, _grown(max_depth, leaf_probability), rng)
    return form.filled([_generated(expr, space) for _ in range(form.n_holes)])


def random_terms(
    count: int,
    space: Space,
    form: Form,
    expr: Generator | None,
    max_depth: int,
    leaf_probability: float | None,
    rng: Rng,
) -> Trees:
    if expr is None:
        return space.language.grow(count, form, _grown(max_depth, leaf_probability), rng)
    terms = [random_term(space, form, expr, max_depth, leaf_probability, rng) for _ in range(count)]
    return Trees.of(terms, space.n_inputs, form.multiplies)


def check_options(space: Space, ms: Step, bounded: bool, variant: Any, size: int | None) -> None:
    """Each domain refuses the others' options."""
    if space.domain != REAL and (ms != 1 or not bounded or variant is not None):
        check_real(space, "ms" if ms != 1 else "variant" if bounded else "bounded=False")
    if space.domain == REAL and size is not None:
        raise TypeError("condition_size is for Boolean functions and rules, not for real outputs.")


def logic_mutation(space: Space, expr: Generator | None, size: int | None, rng: Rng) -> Mutation:
    if expr is not None and size is not None:
        raise TypeError("expr makes the whole condition, so it takes no condition_size.")
    given = None if expr is None else _generated(expr, space)
    return random_mutation(space.language, space.codes, size, given, rng)


def _optimal_step(individual: SemanticTree, memo: Memo, term: Node, form: Form) -> None:
    known = fresh_memo(space := memo.space, term)
    step = space.optimal_step(known.semantics, memo, form.negligible, form.multiplies)
    take_step(individual, memo, Mutation(step, term, form.multiplies), known)


def take_step(
    individual: SemanticTree, memo: Memo, mutation: Mutation, term: Memo | None = None
) -> None:
    become(individual, mutation.on(individual._root), mutant_memo(memo, mutation, term))


def mutGeometric(
    individual: SemanticTree,
    space: Space,
    ms: Step = 1.0,
    bounded: bool = True,
    expr: Generator | None = None,
    max_depth: int = 6,
    leaf_probability: float | None = 0.5,
    rng: Rng = None,
    variant: str | None = None,
    condition_size: int | None = None,
) -> tuple[SemanticTree]:
    """Turn T into `T + ms * (σ(R1) − σ(R2))`, in place, for random trees R1 and R2.

    A Boolean T becomes `T or M`, or else `T and not M`, for a random minterm M. A rule becomes
    `if C then a random output else T`, where C holds for one random setting of the inputs.

    :param ms: The step: a number, a function that returns one, or "optimal" for the step that
        leaves the least training error.
    :param bounded: If false, the σs are left out, and an output can move by more than `ms`.
    :param expr: A generator of the random trees, or of M or C, such as `toolbox.expr`. By default
        they are grown to `max_depth`, each node above that being a leaf with `leaf_probability`,
        or by Koza's rule if that is None.
    :param rng: A `random.Random` or NumPy generator; by default the `random` module.
    :param variant: One of SLIM's, whose change is `ms` times σ(R1) − σ(R2) in "SLIM+SIG2",
        2σ(R) − 1 in "SLIM+SIG1", and 1 − 2/(1 + |R|) in "SLIM+ABS". With `*` for the `+`,
        T is multiplied by 1 plus the change.
    :param condition_size: M or C reads only so many random inputs, and so holds on more rows.
    """
    memo = memo_of(individual, space)
    if space.domain != REAL or condition_size is not None:
        check_whole(space, individual)
        check_options(space, ms, bounded, variant, condition_size)
        take_step(individual, memo, logic_mutation(space, expr, condition_size, rng))
        return (individual,)
    form, step = form_of(variant, bounded), _step(ms)
    shape, language = _grown(max_depth, leaf_probability), space.language
    if expr is None and step is not None and max_depth <= _DEEPEST_SEEDED and language.is_seeded:
        mutator, seed = language.mutator(form, shape), draw_seed(rng)
        child = Memo(space, mutator, pack_mutant(seed, step, -memo.address), memo)
        become(individual, SeededMutant(mutator, individual._root, seed, step), child)
        return (individual,)
    term = random_term(space, form, expr, max_depth, leaf_probability, rng)
    if step is None:
        _optimal_step(individual, memo, term, form)
    else:
        take_step(individual, memo, Mutation(step, term, form.multiplies))
    return (individual,)


def mutBlock(
    individual: SemanticTree, space: Space, block: Generator, ms: Step = 1.0
) -> tuple[SemanticTree]:
    """Turn T into `T + ms * block()`, in place. It is memoised, and `mutDeflate` can remove it.

    :param block: Returns a DEAP tree over the space's inputs, or a `SemanticTree`. It gets `pset`
        and `type_` if it asks for them.
    :param ms: As in `mutGeometric`.
    """
    memo = memo_of(individual, space)
    check_real(space, "mutBlock")
    step, term = _step(ms), _generated(block, space, "block")
    if step is None:
        _optimal_step(individual, memo, term, BARE_TREE)
    else:
        take_step(individual, memo, Mutation(step, term))
    return (individual,)


def cxGeometric(
    ind1: SemanticTree,
    ind2: SemanticTree,
    space: Space,
    expr: Generator | None = None,
    max_depth: int = 6,
    leaf_probability: float | None = 0.5,
    rng: Rng = None,
) -> tuple[SemanticTree, SemanticTree]:
    """Turn T1 and T2 into `σ(R) * T1 + (1 − σ(R)) * T2` and its mirror image, in place.

    Boolean functions become `(T1 and R) or (T2 and not R)`, and rules `if R then T1 else T2`.
    The random tree R is made as in `mutGeometric`.
    """
    memos = [memo_of(ind1, space), memo_of(ind2, space)]
    check_whole(space, ind1, ind2)
    parents, options = [ind1._root, ind2._root], (expr, max_depth, leaf_probability, rng)
    if space.domain == RULES and expr is None:
        mask = random_condition(space.codes, _grown(max_depth, leaf_probability), rng)
    else:
        mask = random_term(space, MASK if space.domain == REAL else BARE_TREE, *options)
    # By identity, which needs no digests.
    known = dict(zip(map(id, [*parents, mask]), [*memos, fresh_memo(space, mask)], strict=True))
    for child, (first, second) in ((ind1, parents), (ind2, parents[::-1])):
        node = _CROSSOVERS[space.domain](mask, first, second)
        memo = derived_memo(space, node, [known[id(parent)] for parent in node.parents])
        become(child, node, memo)
        if space.deflates:  # or a deflated child would need its whole pedigree again
            keep_part(node, memo)
    return ind1, ind2
