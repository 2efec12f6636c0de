"""Samplers that score a whole neighbourhood in one kernel call, and build only its winner."""

from functools import partial

import numpy as np

from .._climb.neighborhood import Neighborhood
from .._climb.randomness import Rng, draw_seed
from .._core.checks import check_count, check_sample_size
from .._core.graph import Node, constant
from .._core.mutations import Mutation
from .._core.primitives import Array
from .._engine.neurons import MAX_LAYERS, Neurons, newest_neurons, random_weights
from .._engine.samples import Sample
from .fitness import changes_of
from .individual import SemanticTree, check_whole, memo_of, new_individual, remade
from .memos import Memo, mutant_memo
from .operators import (
    Generator,
    Step,
    check_options,
    check_real,
    draw_step,
    is_optimal,
    logic_mutation,
    random_terms,
)
from .psets import ramped
from .signal_ratio import explained
from .space import Space
from .variants import BARE_TREE, form_of
from .vocabulary import REAL

# Rounding can rank a neighbour that does not improve first; this many are tried in full.
_WINNERS_TRIED = 3

_MAX_WEIGHTS = 50_000_000


def sampleTrees(
    individual: SemanticTree,
    n: int,
    space: Space,
    ms: Step = 1.0,
    bounded: bool = True,
    expr: Generator | None = None,
    max_depth: int = 6,
    leaf_probability: float | None = 0.5,
    rng: Rng = None,
    variant: str | None = None,
    condition_size: int | None = None,
) -> Neighborhood:
    """Score `n` mutants of the individual, which is left as it is.

    Register it as `toolbox.neighbors`. The options are those of `mutGeometric`.
    """
    memo = memo_of(individual, space)
    count, form = check_sample_size("n", n), form_of(variant, bounded)
    check_options(space, ms, bounded, variant, condition_size)
    if space.domain != REAL:
        check_whole(space, individual)
        mutations = [logic_mutation(space, expr, condition_size, rng) for _ in range(count)]
        return _logic_neighborhood(individual, memo, mutations)
    sample = random_terms(count, space, form, expr, max_depth, leaf_probability, rng)
    steps = _steps(memo, sample, ms, "ms", form.negligible)
    return _neighborhood(individual, memo, sample, steps, roughly=ms != "optimal")


def sampleNeurons(
    individual: SemanticTree,
    n: int,
    space: Space,
    ls: Step = 1.0,
    bias: bool = False,
    rng: Rng = None,
    hidden_layers: int = 1,
) -> Neighborhood:
    """Score `n` copies of the individual, each with one more neuron `ls * tanh(w · x)`.

    :param ls: The learning step: a number, a function that returns one, or "optimal".
    :param bias: Give each neuron a bias, drawn from U(−1, 1) like its weights.
    :param hidden_layers: A neighbour has a new neuron in each. Past the first layer, it reads the
        16 newest neurons of the layer before.
    """
    memo = memo_of(individual, space)
    sample = _random_neurons(individual, check_sample_size("n", n), space, bias, rng, hidden_layers)
    steps = _steps(memo, sample, ls, "ls", 0.0)
    return _neighborhood(individual, memo, sample, steps, roughly=ls != "optimal")


def individual_on(space: Space, node: Node) -> SemanticTree:
    individual = new_individual(node, space.language.vocabulary, space.names)
    memo_of(individual, space)
    return individual


def first_tree(n: int, space: Space, rng: Rng) -> SemanticTree:
    """The best of `n` ramped half-and-half trees."""
    zero = memo_of(individual_on(space, constant(0.0)), space)
    sample = space.language.grow(n, BARE_TREE, ramped(), rng)
    errors, _ = space.score(sample, zero, np.ones(n), roughly=True)
    return individual_on(space, sample.node(int(errors.argmin())))


def first_network(
    n: int, space: Space, ls: Step, bias: bool, rng: Rng, hidden_layers: int
) -> SemanticTree:
    """The best of `n` networks of one neuron a layer."""
    network = individual_on(space, constant(0.0))
    memo = memo_of(network, space)
    sample = _random_neurons(network, n, space, bias, rng, hidden_layers)
    steps = _steps(memo, sample, ls, "ls", 0.0)
    errors, _ = space.score(sample, memo, steps, roughly=ls != "optimal")
    return _moved(network, memo, sample, steps, int(errors.argmin()))


def check_layers(count: int) -> int:
    return check_count("hidden_layers", count, 1, MAX_LAYERS)


def _random_neurons(
    network: SemanticTree, count: int, space: Space, bias: bool, rng: Rng, hidden_layers: int
) -> Sample:
    check_real(space, "A network")
    check_count("The count of a sample's weights", count * space.n_inputs, 1, _MAX_WEIGHTS)
    first = random_weights(draw_seed(rng), count, space.n_inputs, bias)
    older = newest_neurons(network._root, check_layers(hidden_layers), space.n_inputs)
    later = [(own, random_weights(draw_seed(rng), count, len(own) + 1, bias)) for own in older]
    return Neurons(first, bool(bias), later)


def _steps(memo: Memo, sample: Sample, step: Step, name: str, negligible: float) -> Array:
    if is_optimal(step, name):
        return memo.space.optimal_steps(sample, memo, negligible)
    if callable(step):
        return np.array([draw_step(step, name) for _ in range(len(sample))])
    return np.array(draw_step(step, name)).repeat(len(sample))


def _moved(parent: SemanticTree, memo: Memo, sample: Sample, steps: Array, at: int) -> SemanticTree:
    return _mutant(parent, memo, Mutation(steps.item(at), sample.node(at), sample.multiplies))


def _mutant(parent: SemanticTree, memo: Memo, mutation: Mutation) -> SemanticTree:
    """One neighbour, whose outputs come from predict's evaluator, never from the fast scoring."""
    return remade(parent, mutation.on(parent._root), mutant_memo(memo, mutation))


def _logic_neighborhood(parent: SemanticTree, memo: Memo, drawn: list[Mutation]) -> Neighborhood:
    size, scores = memo.space.most_vectors, list[list[float]]()
    for start in range(0, len(drawn), size):
        mutants = [mutant_memo(memo, mutation) for mutation in drawn[start : start + size]]
        scores += [mutant.scores()[:2] for mutant in mutants]
    errors, deviations = np.transpose(scores)

    def neighbour(place: int) -> SemanticTree:
        return _mutant(parent, memo, drawn[place])

    best = neighbour(int(errors.argmin())) if errors.min() < memo.error else None
    found = Neighborhood(memo.error, memo.deviation, errors, deviations, best)
    found._neighbour = neighbour
    return found


def _neighborhood(
    individual: SemanticTree, memo: Memo, sample: Sample, steps: Array, roughly: bool
) -> Neighborhood:
    space, best, (error, deviation, *_) = memo.space, None, memo.scores()
    errors, deviations = space.score(sample, memo, steps, roughly)
    for _try in range(_WINNERS_TRIED):
        if not errors.item(index := int(errors.argmin())) < error:
            break
        winner = _moved(individual, memo, sample, steps, index)
        errors[index], deviations[index], *_ = exact = memo_of(winner, space).scores()
        if exact[0] < error:
            best = winner
            break
    if best is None and errors.min() < error:
        if roughly:
            return _neighborhood(individual, memo, sample, steps, roughly=False)
        errors = np.maximum(errors, error)  # what seems to improve is less than rounding
    found = Neighborhood(error, deviation, errors, deviations, best)
    found._explained = [
        lambda: explained(space, memo.semantics, changes_of(sample, space.columns, memo))
    ]
    found._neighbour = partial(_moved, individual, memo, sample, steps)
    return found
