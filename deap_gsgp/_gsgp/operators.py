"""Evaluation and the geometric semantic operators, in DEAP's style.

A child's outputs come from its parents' memos and its new trees alone. The arithmetic here is in
the order of the child's formula, so the memo equals a full evaluation bit for bit.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache
from inspect import signature
from typing import Any

import numpy as np

from .._climb.randomness import Rng, draw_seed
from .._core.checks import check_number
from .._core.graph import Node, blend
from .._core.mutations import Mutation, mutated, split_mutations
from .._core.primitives import Array
from .._data.losses import SquaredError
from .._engine.growth import Shape
from .._engine.samples import Trees
from .._engine.vectors import mutate_outputs
from .fitness import SquaredScoring
from .individual import SemanticTree, become, memo_of, root_on
from .space import Memo, Space
from .variants import BARE_TREE, MASK, Form, form_of

Step = float | str | Callable[[], float]
Generator = Callable[..., Any]


def evalLoss(individual: SemanticTree, space: Space) -> tuple[float]:
    """Return `(error,)` on the training rows by the space's loss; infinity if it is not finite."""
    return (memo_of(individual, space).error,)


def evalRMSE(individual: SemanticTree, space: Space) -> tuple[float]:
    """Return `(RMSE,)` on the training rows; infinity if an output is not finite."""
    memo = memo_of(individual, space)
    if isinstance(space._loss, SquaredError):
        return (memo.error,)
    if not space._loss.keeps_units:
        raise ValueError(
            f"Under {space._loss.name} the outputs are scores, which have no RMSE: use evalLoss."
        )
    return (SquaredScoring(space).measure(memo.semantics[None]).item(0),)


def evalErrors(individual: SemanticTree, space: Space) -> tuple[float, ...]:
    """Return each training row's absolute error, or else its loss, for lexicase selection."""
    semantics, loss = memo_of(individual, space).semantics, space._loss
    with np.errstate(all="ignore"):
        if isinstance(loss, SquaredError):  # whose squares could overflow
            errors = np.abs(semantics - space.target)
        else:
            errors = loss.error(loss.deviances(space.target, semantics))
    return tuple(np.fmin(errors, np.inf).tolist())


def is_optimal(step: Any, name: str) -> bool:
    if isinstance(step, str) and step != "optimal":
        raise ValueError(f'{name} must be a number, a function or "optimal", not {step!r}.')
    return isinstance(step, str)


def draw_step(step: Any, name: str) -> float:
    return check_number(name, step() if callable(step) else step)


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
    if isinstance(tree, SemanticTree):
        return root_on(tree, space)
    if isinstance(tree, str) or not isinstance(tree, Iterable):
        raise TypeError(
            f"{name} must return a DEAP tree, such as gp.PrimitiveTree.from_string(text, pset), "
            f"not {tree!r}."
        )
    return space.language.read(tree)


@lru_cache(maxsize=32)
def _unbound_parameters(expr: Generator) -> set[str]:
    # A partial made by the toolbox carries its function's __dict__, which must not be followed.
    parameters = signature(expr, follow_wrapped=False).parameters
    return {name for name, parameter in parameters.items() if parameter.default is parameter.empty}


def random_terms(
    count: int,
    space: Space,
    form: Form,
    expr: Generator | None,
    max_depth: int,
    leaf_probability: float | None,
    rng: Rng,
) -> Trees:
    """`count` terms of that form, each with its own random trees."""
    if expr is None:
        return space.language.grow(count, form, _grown(max_depth, leaf_probability), rng)
    trees = ([_generated(expr, space) for _ in range(form.n_holes)] for _ in range(count))
    terms = [form.filled(own) for own in trees]
    return Trees.of(terms, space.n_inputs, form.multiplies)


def take_step(individual: SemanticTree, memo: Memo, mutation: Mutation, term: Array) -> None:
    """Apply the mutation. The outputs of its `term` are overwritten, to save a vector."""
    mutate_outputs(memo.outputs, mutation.step, term, mutation.multiplies)
    become(individual, mutation.on(individual._root), term, memo.space)


def _mutate(
    individual: SemanticTree, space: Space, ms: Step, form: Form, draw: Callable[[], Node]
) -> tuple[SemanticTree]:
    memo = memo_of(individual, space)
    step = None if is_optimal(ms, "ms") else draw_step(ms, "ms")
    outputs = space.evaluate(term := draw())
    if step is None:
        step = space.optimal_step(outputs, memo, form.negligible, form.multiplies)
    take_step(individual, memo, Mutation(step, term, form.multiplies), outputs)
    return (individual,)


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
) -> tuple[SemanticTree]:
    """Turn T into `T + ms * (σ(R1) − σ(R2))`, in place, for random trees R1 and R2.

    :param ms: The step: a number, a function that returns one, or "optimal" for the step that
        leaves the least training error.
    :param bounded: If false, the σs are left out, and an output can move by more than `ms`.
    :param expr: A generator of the random trees, such as `toolbox.expr`. By default they are
        grown to `max_depth`, each node above that being a leaf with `leaf_probability`, or by
        Koza's rule if that is None.
    :param rng: A `random.Random` or NumPy generator; by default the `random` module.
    :param variant: One of SLIM's, whose change is `ms` times σ(R1) − σ(R2) in "SLIM+SIG2",
        2σ(R) − 1 in "SLIM+SIG1", and 1 − 2/(1 + |R|) in "SLIM+ABS". With `*` for the `+`,
        T is multiplied by 1 plus the change.
    """
    form, trees = form_of(variant, bounded), (expr, max_depth, leaf_probability, rng)
    return _mutate(
        individual, space, ms, form, lambda: random_terms(1, space, form, *trees).node(0)
    )


def mutBlock(
    individual: SemanticTree, space: Space, block: Generator, ms: Step = 1.0
) -> tuple[SemanticTree]:
    """Turn T into `T + ms * block()`, in place. It is memoised, and `mutDeflate` can remove it.

    :param block: Returns a DEAP tree over the space's inputs, or a `SemanticTree`. It gets `pset`
        and `type_` if it asks for them.
    :param ms: As in `mutGeometric`.
    """
    return _mutate(individual, space, ms, BARE_TREE, lambda: _generated(block, space, "block"))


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

    The random tree R is made as in `mutGeometric`.
    """
    parents = [(memo_of(each, space).outputs, each._root) for each in (ind1, ind2)]
    mask = random_terms(1, space, MASK, expr, max_depth, leaf_probability, rng).node(0)
    share = space.evaluate(mask)
    for child, (first, second) in ((ind1, parents), (ind2, parents[::-1])):
        with np.errstate(all="ignore"):
            outputs = share * first[0] + (1.0 - share) * second[0]
        become(child, blend(mask, first[1], second[1]), outputs, space)
    return ind1, ind2


def mutDeflate(individual: SemanticTree, space: Space, rng: Rng = None) -> tuple[SemanticTree]:
    """Remove, in place, one random mutation made since the last crossover, if there is one."""
    memo_of(individual, space)
    base, mutations = split_mutations(individual._root)
    if mutations:
        del mutations[draw_seed(rng) % len(mutations)]
        # Undoing the mutation would leave other last bits than a full evaluation does.
        outputs = space.evaluate_again(base)
        for step, term, multiplies in mutations:
            before, outputs = outputs, space.evaluate_again(term).copy()
            mutate_outputs(before, step, outputs, multiplies)
        become(individual, mutated(base, mutations), outputs, space)
    return (individual,)
