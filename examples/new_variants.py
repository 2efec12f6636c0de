"""Three variants of SLIM, each built from `blocks`, `rebuild` and `combine`, beside plain SLIM."""

import random
from functools import partial

from deap import base, creator, tools
from sklearn.datasets import make_friedman1

import deap_gsgp as gs

X, y = make_friedman1(600, noise=1.0, random_state=0)
X, y = (X - X.mean(axis=0)) / X.std(axis=0), (y - y.mean()) / y.std()
pset = gs.make_pset(X.shape[1])
space = gs.SemanticSpace(pset, X[:400], y[:400], holdout=(X[400:], y[400:]))

creator.create("FitnessMin", base.Fitness, weights=(-1.0,))
creator.create("Individual", gs.SemanticTree, fitness=creator.FitnessMin)


def cx_blocks(first, second):
    """One-point crossover of the lists of blocks. The children are no larger than their parents."""
    a, b = first.blocks, second.blocks
    cut = random.randint(0, min(len(a), len(b)))
    return gs.rebuild(first, a[:cut] + b[cut:], space), gs.rebuild(second, b[:cut] + a[cut:], space)


def deflate_least_useful(individual):
    """Remove the block whose loss raises the squared error least."""
    blocks, residuals = list(individual.blocks), y[:400] - individual.semantics

    def error_without(block):
        return ((residuals + block.step * block.tree.semantics) ** 2).sum()

    if blocks:
        blocks.remove(min(blocks, key=error_without))
    return (gs.rebuild(individual, blocks, space),)


def normalised_tree():
    """A random tree with mean 0 and deviation 1 on the training rows, bounded by tanh."""
    tree = gs.SemanticTree(gs.genHalfAndHalf(pset, 1, 3))
    gs.evalRMSE(tree, space)
    centred = gs.combine("sub", tree, tree.semantics.mean(), space=space)
    scaled = gs.combine("div", centred, tree.semantics.std(), space=space)
    return gs.combine("tanh", scaled, space=space)


add_geometric = partial(gs.mutGeometric, space=space, ms=random.random)
add_normalised = partial(gs.mutBlock, space=space, block=normalised_tree, ms=random.random)
deflate_any = partial(gs.mutDeflate, space=space)


def evolve(inflate=add_geometric, deflate=deflate_any, cxpb=0.0):
    toolbox = base.Toolbox()
    toolbox.register("evaluate", gs.evalRMSE, space=space)
    toolbox.register("mate", cx_blocks)
    toolbox.register("mutate", lambda each: (inflate if random.random() < 0.5 else deflate)(each))
    toolbox.register("select", tools.selTournament, tournsize=4)
    random.seed(0)
    population = [creator.Individual(gs.genHalfAndHalf(pset, 0, 0)) for _ in range(50)]
    gs.eaSemantic(population, toolbox, cxpb, mutpb=1.0, ngen=50)
    return tools.selBest(population, 1)[0]


champions = {
    "SLIM": evolve(),
    "block crossover": evolve(cxpb=0.5),
    "least useful block": evolve(deflate=deflate_least_useful),
    "normalised trees": evolve(inflate=add_normalised),
}
for name, best in champions.items():
    (error,) = gs.evalRMSE(best, space, rows="holdout")
    print(f"{name:<20} holdout RMSE {error:.3f}, {len(best.blocks)} blocks, {best.size} nodes")
