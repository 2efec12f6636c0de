"""A small problem, a toolbox for it, and an evaluator that shares no code with the engine."""

import numpy as np
from deap import base, creator, gp, tools

import deap_gsgp as gs

creator.create("Error", base.Fitness, weights=(-1.0,))
creator.create("Formula", gs.SemanticTree, fitness=creator.Error)


def table(n_rows, seed=0, n_inputs=3):
    rng = np.random.default_rng(seed)
    inputs = rng.normal(size=(n_rows, n_inputs))
    return inputs, inputs[:, 0] * inputs[:, 1] + np.sin(inputs[:, -1]) + rng.normal(0, 0.1, n_rows)


X, y = table(41)
UNSEEN, UNSEEN_TARGET = table(23, seed=1)
PSET = gs.make_pset(3)
SPACE = gs.SemanticSpace(PSET, X, y)
VARIANTS = [f"SLIM{sign}{block}" for sign in "+*" for block in ("SIG2", "SIG1", "ABS")]


def make_toolbox(space=SPACE, fast=False, kind=creator.Formula, **mutation):
    mutation.setdefault("ms", 0.2)
    rng = mutation.get("rng")
    toolbox = base.Toolbox()
    toolbox.register("expr", gs.genHalfAndHalf, pset=space.pset, min_=1, max_=3, rng=rng)
    toolbox.register("individual", tools.initIterate, kind, toolbox.expr)
    toolbox.register("population", tools.initRepeat, list, toolbox.individual)
    toolbox.register("evaluate", gs.evalRMSE, space=space)
    toolbox.register("mutate", gs.mutGeometric, space=space, **mutation)
    toolbox.register("mate", gs.cxGeometric, space=space, rng=rng)
    toolbox.register("select", tools.selTournament, tournsize=3)
    if fast:
        toolbox.register("neighbors", gs.sampleTrees, space=space, **mutation)
    return toolbox


def climb(toolbox, ngen=8, sample_size=20, **options):
    (best,), log = gs.sshc(toolbox.population(n=5), toolbox, ngen, sample_size, **options)
    return best, log


def parse(text, pset=PSET):
    return creator.Formula(gp.PrimitiveTree.from_string(text, pset), pset)


def trees(*texts):
    """A generator that gives these trees in turn."""
    remaining = iter(texts)
    return lambda: gp.PrimitiveTree.from_string(next(remaining), PSET)


def rmse(outputs, target=y):
    return np.sqrt(np.mean((outputs - target) ** 2))


def deviation(outputs, target=y):
    return np.std(np.abs(outputs - target), ddof=1)


def logistic(z):
    return (1 + np.tanh(z / 2)) / 2


_FORMS = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": lambda a, b: np.where(np.abs(b) > 1e-5, np.divide(a, b), 1.0),
    "sigmoid": logistic,
    "tanh": np.tanh,
    "abs": np.abs,
    "quotient": np.divide,
}


def written_out(individual, rows):
    """The outputs of the individual's printed formula."""
    inputs = {f"ARG{place}": column for place, column in enumerate(rows.T)}
    with np.errstate(all="ignore"):
        return eval(str(individual), _FORMS | inputs) + np.zeros(len(rows))
