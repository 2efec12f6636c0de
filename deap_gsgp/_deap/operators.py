"""Evaluation and the geometric semantic operators, in DEAP's style.

A child's outputs come from its parents' memos and its new trees alone. The arithmetic here is in
the order of the child's formula, so the memo equals a full evaluation bit for bit.
"""

from collections.abc import Callable
from functools import lru_cache
from inspect import signature
from typing import Any

import numpy as np

from .._climb.randomness import Rng, draw_seed
from .._core.checks import check_number
from .._core.graph import Node, add_step, add_steps, apply, blend, split_steps
from .._core.primitives import SIGMOID, SUB, Array
from .._engine.growth import HOLE, Shape
from .._engine.samples import Trees
from .._engine.vectors import scale_and_add
from .individual import SemanticTree, become, memo_of
from .space import Memo, Space

Step = float | str | Callable[[], float]
Generator = Callable[..., Any]

_BOUNDED_TERM = np.array([SUB, SIGMOID, HOLE, SIGMOID, HOLE], np.uint8)
_UNBOUNDED_TERM = np.array([SUB, HOLE, HOLE], np.uint8)
_MASK = np.array([SIGMOID, HOLE], np.uint8)

# A bounded change this small is two saturated σs. An optimal step would magnify their rounding.
NEGLIGIBLE = 1e-6


def evalRMSE(individual: SemanticTree, space: Space) -> tuple[float]:
    """Return `(RMSE,)` on the training rows; infinity if an output is not finite."""
    return (memo_of(individual, space).error,)


def evalErrors(individual: SemanticTree, space: Space) -> tuple[float, ...]:
    """Return each training row's absolute error, for lexicase selection."""
    with np.errstate(all="ignore"):
        errors = np.abs(memo_of(individual, space).semantics - space.target)
    return tuple(np.fmin(errors, np.inf).tolist())


def is_optimal(step: Any, name: str) -> bool:
    if isinstance(step, str) and step != "optimal":
        raise ValueError(f'{name} must be a number, a function or "optimal", not {step!r}.')
    return isinstance(step, str)


def draw_step(step: Any, name: str) -> float:
    return check_number(name, step() if callable(step) else step)


@lru_cache(maxsize=32, typed=True)
def _grown(max_depth: int, leaf_probability: float) -> Shape:
    return Shape(max_depth, max_depth, leaf_probability)


def _generated(expr: Generator, space: Space) -> Node:
    """Call a generator as `gp.mutUniform` would, unless it is bound to its set already."""
    if not callable(expr):
        raise TypeError(
            f"expr must be a generator of trees, such as toolbox.expr, not a {type(expr).__name__}."
        )
    pset = getattr(space, "pset", None)
    offered = {"pset": pset, "type_": getattr(pset, "ret", None)}
    wanted = offered.keys() & _unbound_parameters(expr)
    return space.language.read(expr(**{name: offered[name] for name in wanted}))


@lru_cache(maxsize=32)
def _unbound_parameters(expr: Generator) -> set[str]:
    # A partial made by the toolbox carries its function's __dict__, which must not be followed.
    parameters = signature(expr, follow_wrapped=False).parameters
    return {name for name, parameter in parameters.items() if parameter.default is parameter.empty}


def random_terms(
    count: int,
    space: Space,
    bounded: bool,
    expr: Generator | None,
    max_depth: int,
    leaf_probability: float,
    rng: Rng,
) -> Trees:
    """`count` change vectors σ(R1) − σ(R2), or R1 − R2."""
    if expr is None:
        template = _BOUNDED_TERM if bounded else _UNBOUNDED_TERM
        return space.language.grow(count, template, _grown(max_depth, leaf_probability), rng)
    trees = [_generated(expr, space) for _ in range(2 * count)]
    sides = [apply(SIGMOID, tree) for tree in trees] if bounded else trees
    terms = [apply(SUB, *pair) for pair in zip(sides[::2], sides[1::2], strict=True)]
    return Trees.of(terms, space.n_inputs)


def take_step(individual: SemanticTree, memo: Memo, step: float, term: Node, change: Array) -> None:
    """Add `step * term`, whose outputs `change` are overwritten to save a vector."""
    scale_and_add(change, step, memo.outputs)
    become(individual, add_step(individual._root, step, term), change, memo.space)


def mutGeometric(
    individual: SemanticTree,
    space: Space,
    ms: Step = 1.0,
    bounded: bool = True,
    expr: Generator | None = None,
    max_depth: int = 6,
    leaf_probability: float = 0.5,
    rng: Rng = None,
) -> tuple[SemanticTree]:
    """Turn T into `T + ms * (σ(R1) − σ(R2))`, in place, for random trees R1 and R2.

    :param ms: The step: a number, a function that returns one, or "optimal" for the step that
        leaves the least training error.
    :param bounded: If false, the σs are left out, and an output can move by more than `ms`.
    :param expr: A generator of the random trees, such as `toolbox.expr`. By default they are
        grown to `max_depth`, each node above that being a leaf with `leaf_probability`.
    :param rng: A `random.Random` or NumPy generator; by default the `random` module.
    """
    memo = memo_of(individual, space)
    step = None if is_optimal(ms, "ms") else draw_step(ms, "ms")
    term = random_terms(1, space, bounded, expr, max_depth, leaf_probability, rng).node(0)
    change = space.evaluate(term)
    if step is None:
        step = space.optimal_step(change, memo, NEGLIGIBLE if bounded else 0.0)
    take_step(individual, memo, step, term, change)
    return (individual,)


def cxGeometric(
    ind1: SemanticTree,
    ind2: SemanticTree,
    space: Space,
    expr: Generator | None = None,
    max_depth: int = 6,
    leaf_probability: float = 0.5,
    rng: Rng = None,
) -> tuple[SemanticTree, SemanticTree]:
    """Turn T1 and T2 into `σ(R) * T1 + (1 − σ(R)) * T2` and its mirror image, in place.

    The random tree R is made as in `mutGeometric`.
    """
    parents = [(memo_of(each, space).outputs, each._root) for each in (ind1, ind2)]
    if expr is None:
        mask = space.language.grow(1, _MASK, _grown(max_depth, leaf_probability), rng).node(0)
    else:
        mask = apply(SIGMOID, _generated(expr, space))
    share = space.evaluate(mask)
    for child, (first, second) in ((ind1, parents), (ind2, parents[::-1])):
        with np.errstate(all="ignore"):
            outputs = share * first[0] + (1.0 - share) * second[0]
        become(child, blend(mask, first[1], second[1]), outputs, space)
    return ind1, ind2


def mutDeflate(individual: SemanticTree, space: Space, rng: Rng = None) -> tuple[SemanticTree]:
    """Remove, in place, one random mutation made since the last crossover, if there is one."""
    memo_of(individual, space)
    base, steps = split_steps(individual._root)
    if steps:
        del steps[draw_seed(rng) % len(steps)]
        # Subtracting the term would leave other last bits than a full evaluation does.
        outputs = space.evaluate_again(base).copy()
        with np.errstate(all="ignore"):
            for step, term in steps:
                outputs += step * space.evaluate_again(term)
        become(individual, add_steps(base, steps), outputs, space)
    return (individual,)
