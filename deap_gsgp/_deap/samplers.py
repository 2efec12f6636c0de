"""Samplers that score a whole neighbourhood in one kernel call, and build only its winner."""

from functools import lru_cache

import numpy as np

from .._climb.neighborhood import Neighborhood
from .._climb.randomness import Rng, draw_seed
from .._core.checks import check_count
from .._core.graph import Node, constant
from .._core.primitives import Array
from .._engine.samples import Neurons, Sample
from .individual import SemanticTree, become, memo_of, new_individual
from .operators import NEGLIGIBLE, Generator, Step, draw_step, is_optimal, random_terms, take_step
from .psets import BARE_TREE, ramped
from .space import Space

# Rounding can rank a neighbour that does not improve first; this many are tried in full.
_WINNERS_TRIED = 3


def sampleTrees(
    individual: SemanticTree,
    n: int,
    space: Space,
    ms: Step = 1.0,
    bounded: bool = True,
    expr: Generator | None = None,
    max_depth: int = 6,
    leaf_probability: float = 0.5,
    rng: Rng = None,
) -> Neighborhood:
    """Score `n` mutants of the individual, which is left as it is.

    Register it as `toolbox.neighbors`. The options are those of `mutGeometric`.
    """
    memo_of(individual, space)
    count = check_count("n", n, 1)
    sample = random_terms(count, space, bounded, expr, max_depth, leaf_probability, rng)
    steps = _steps(individual, sample, space, ms, "ms", NEGLIGIBLE if bounded else 0.0)
    return _neighborhood(individual, sample, steps, space, roughly=ms != "optimal")


def sampleNeurons(
    individual: SemanticTree,
    n: int,
    space: Space,
    ls: Step = 1.0,
    bias: bool = False,
    rng: Rng = None,
) -> Neighborhood:
    """Score `n` copies of the individual, each with one more neuron `ls * tanh(w · x)`.

    :param ls: The learning step: a number, a function that returns one, or "optimal".
    :param bias: Give each neuron a bias, drawn from U(−1, 1) like its weights.
    """
    memo_of(individual, space)
    sample = _random_neurons(check_count("n", n, 1), space, bias, rng)
    steps = _steps(individual, sample, space, ls, "ls", 0.0)
    return _neighborhood(individual, sample, steps, space, roughly=ls != "optimal")


def individual_on(space: Space, node: Node) -> SemanticTree:
    individual = new_individual(node, space.language.vocabulary, space.names)
    memo_of(individual, space)
    return individual


def first_tree(n: int, space: Space, rng: Rng) -> SemanticTree:
    """The best of `n` ramped half-and-half trees."""
    individual = individual_on(space, constant(0.0))
    sample = space.language.grow(n, BARE_TREE, ramped(), rng)
    errors, _ = space.score(sample, memo_of(individual, space), np.ones(n), roughly=True)
    tree = sample.node(int(errors.argmin()))
    become(individual, tree, space.evaluate(tree), space)
    return individual


def first_network(n: int, space: Space, ls: Step, bias: bool, rng: Rng) -> SemanticTree:
    """The best of `n` networks of one neuron."""
    network = individual_on(space, constant(0.0))
    sample = _random_neurons(n, space, bias, rng)
    steps = _steps(network, sample, space, ls, "ls", 0.0)
    errors, _ = space.score(sample, memo_of(network, space), steps, roughly=ls != "optimal")
    _add_member(network, sample, steps, int(errors.argmin()), space)
    return network


def _random_neurons(count: int, space: Space, bias: bool, rng: Rng) -> Neurons:
    weights = np.random.default_rng(draw_seed(rng)).uniform(-1, 1, (count, space.n_inputs + 1))
    weights[:, -1] *= bool(bias)
    return Neurons(weights, bool(bias))


def _steps(
    individual: SemanticTree, sample: Sample, space: Space, step: Step, name: str, negligible: float
) -> Array:
    if is_optimal(step, name):
        return space.optimal_steps(sample, memo_of(individual, space), negligible)
    if callable(step):
        return np.array([draw_step(step, name) for _ in range(len(sample))])
    return _equal_steps(len(sample), draw_step(step, name))


@lru_cache(maxsize=8)
def _equal_steps(count: int, step: float) -> Array:
    steps = np.full(count, step)
    steps.setflags(write=False)
    return steps


def _add_member(
    individual: SemanticTree, sample: Sample, steps: Array, index: int, space: Space
) -> None:
    term = sample.node(index)
    take_step(individual, steps.item(index), term, space.evaluate(term), space)


def _neighborhood(
    individual: SemanticTree, sample: Sample, steps: Array, space: Space, roughly: bool
) -> Neighborhood:
    memo = memo_of(individual, space)
    errors, deviations = space.score(sample, memo, steps, roughly)
    for _ in range(_WINNERS_TRIED):
        index = int(errors.argmin())
        if not errors.item(index) < memo.error:
            break
        # The winner's outputs come from the evaluator of predict, never from the fast scoring.
        winner = individual.__deepcopy__({})
        _add_member(winner, sample, steps, index, space)
        exact = memo_of(winner, space)
        errors[index], deviations[index] = exact.error, exact.deviation
        if exact.error < memo.error:
            if hasattr(winner, "fitness"):
                del winner.fitness.values
            return Neighborhood(memo.error, memo.deviation, errors, deviations, winner)
    if roughly and errors.min() < memo.error:
        return _neighborhood(individual, sample, steps, space, roughly=False)
    # What still seems to improve does so by less than rounding.
    return Neighborhood(memo.error, memo.deviation, np.maximum(errors, memo.error), deviations)
