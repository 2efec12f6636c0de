"""The rivals of benchmarks/speed.py that run in our own environment, each written with care."""

import copy
import operator
import random
import time
from functools import partial
from itertools import product
from types import SimpleNamespace

import numpy as np
from deap import algorithms, base, gp, tools
from scipy.special import expit

import deap_gsgp as gs

SAMPLE = 100


class Fitness(base.Fitness):
    weights = (-1.0,)


def divide(a, b):
    return np.divide(a, b, out=np.ones(np.broadcast(a, b).shape), where=np.abs(b) > 1e-5)


def plain_pset(n_inputs):
    pset = gp.PrimitiveSet("MAIN", n_inputs)
    for function in (operator.add, operator.sub, operator.mul, divide):
        pset.addPrimitive(function, 2)
    return pset


def grow(pset):
    return gp.generate(pset, 6, 6, lambda height, depth: depth == height or random.random() < 0.5)


def named_columns(pset, X):
    return dict(zip(pset.arguments, np.ascontiguousarray(X.T), strict=True))


def evaluate(tree, pset, columns):
    stack = []
    for node in reversed(tree):
        if node.arity:
            stack.append(pset.context[node.name](stack.pop(), stack.pop()))
        else:
            stack.append(columns[node.name])
    return stack[0]


def scores(residual):
    """The error and the error deviation, from two sums."""
    squared, absolute, n = residual @ residual, np.abs(residual).sum(), len(residual)
    return (squared / n) ** 0.5, (max(squared - absolute**2 / n, 0) / (n - 1)) ** 0.5


def numpy_climber(X, y, generations):
    """Seconds a generation of a memoised SSHC. Its set-up is not counted."""
    pset = plain_pset(X.shape[1])
    columns, residual = named_columns(pset, X), y - X[:, 0]
    started = time.perf_counter()
    for _ in range(generations):
        best, lowest = residual, scores(residual)
        for _ in range(SAMPLE):
            mutant = residual - expit(evaluate(grow(pset), pset, columns))
            mutant += expit(evaluate(grow(pset), pset, columns))
            if (found := scores(mutant)) < lowest:
                best, lowest = mutant, found
        residual = best
    return (time.perf_counter() - started) / generations


def numpy_slm(X, y, generations):
    """Seconds a generation of an SLM that scores its sample by matrix products over row blocks."""
    rng, residual = np.random.default_rng(0), y.copy()
    started = time.perf_counter()
    for _ in range(generations):
        weights, sums = rng.uniform(-1, 1, (SAMPLE, X.shape[1])), np.zeros((2, SAMPLE))
        for start in range(0, len(y), 512):
            block = weights @ X[start : start + 512].T
            np.subtract(residual[start : start + 512], np.tanh(block, out=block), out=block)
            sums += np.einsum("kn,kn->k", block, block), np.abs(block, out=block).sum(axis=1)
        if sums[0].min() < residual @ residual:
            residual -= np.tanh(X @ weights[sums[0].argmin()])
    return (time.perf_counter() - started) / generations


def numpy_predictor(n_inputs, generations):
    """A function that evaluates a model of as many random terms as ours has."""
    pset = plain_pset(n_inputs)
    terms = [(grow(pset), grow(pset)) for _ in range(generations)]

    def predict(X):
        columns, total = named_columns(pset, X), np.zeros(len(X))
        for first, second in terms:
            total += expit(evaluate(first, pset, columns)) - expit(evaluate(second, pset, columns))
        return total

    return predict


def _evolve(algorithm, toolbox, kind, expr, generations):
    """Seconds a generation, in which every child is a mutant."""
    toolbox.register("select", tools.selTournament, tournsize=2)
    population = [kind(expr()) for _ in range(SAMPLE)]
    for individual in population:
        individual.fitness = Fitness()
        individual.fitness.values = toolbox.evaluate(individual)
    started = time.perf_counter()
    algorithm(population, toolbox, 0.0, 1.0, generations, verbose=False)
    return (time.perf_counter() - started) / generations


def with_our_operators(algorithm, X, y, generations):
    pset, toolbox = gs.make_pset(X.shape[1]), base.Toolbox()
    space = gs.SemanticSpace(pset, X, y)
    toolbox.register("evaluate", gs.evalRMSE, space=space)
    toolbox.register("mutate", gs.mutGeometric, space=space)
    return _evolve(algorithm, toolbox, gs.SemanticTree, lambda: grow(pset), generations)


def ea_simple_with_deap(X, y, generations):
    trees, pset, toolbox = plain_pset(X.shape[1]), plain_pset(X.shape[1]), base.Toolbox()
    pset.addPrimitive(expit, 1, name="lf")
    columns = np.ascontiguousarray(X.T)

    def clone(individual):  # a shallow copy of the nodes is enough, and quicker
        twin = gp.PrimitiveTree(individual)
        twin.fitness = copy.deepcopy(individual.fitness)
        return twin

    toolbox.register("clone", clone)
    toolbox.register("evaluate", lambda tree: scores(y - gp.compile(tree, pset)(*columns))[:1])
    toolbox.register("mutate", gp.mutSemantic, gen_func=lambda *_: grow(trees), pset=pset, ms=1.0)
    return _evolve(algorithms.eaSimple, toolbox, gp.PrimitiveTree, lambda: grow(trees), generations)


def multiplexer_seconds(generations=5):
    """Seconds a generation on the 11-multiplexer: all of ours, and DEAP's evaluation alone.

    DEAP compiles each child's own formula, as its example does, and calls it on each row.
    """
    rows = list(product((0, 1), repeat=11))
    wanted = [row[3 + row[0] + 2 * row[1] + 4 * row[2]] for row in rows]
    pset, toolbox = gp.PrimitiveSet("MAIN", 11), base.Toolbox()
    for gate, arity in {operator.and_: 2, operator.or_: 2, operator.not_: 1}.items():
        pset.addPrimitive(gate, arity)
    space, children = gs.SemanticSpace(pset, rows, wanted), []
    toolbox.register("evaluate", gs.evalLoss, space=space)
    toolbox.register("mutate", gs.mutGeometric, space=space)

    def keeping(population, toolbox, *settings, verbose):
        hall = SimpleNamespace(update=children.extend)
        algorithms.eaSimple(population, toolbox, *settings, halloffame=hall, verbose=verbose)

    mine = _evolve(keeping, toolbox, gs.SemanticTree, partial(gp.genFull, pset, 2, 4), generations)
    trees = [child.to_primitive_tree() for child in children[-SAMPLE * generations :]]
    started, wrong = time.perf_counter(), []
    for tree in trees:
        function = gp.compile(tree, pset)
        wrong.append(sum(function(*row) != bit for row, bit in zip(rows, wanted, strict=True)))
    theirs = (time.perf_counter() - started) / generations
    assert wrong == [len(rows) * child.fitness.values[0] for child in children[-len(trees) :]]
    return mine, theirs
