"""Climb with a function and a stopping rule of your own."""

import random

import numpy as np
from deap import base, creator, tools

import deap_gsgp as gs

NOISE = 0.2


def bump(a):
    return np.exp(-a * a)


def at_noise_level(neighborhood):
    """What a model gains below the measurements' known error is only noise."""
    return neighborhood.error < 1.1 * NOISE


rng = np.random.default_rng(0)
X = rng.uniform(-2, 2, (400, 2))
y = np.sin(2 * X[:, 0]) + bump(X[:, 1]) + rng.normal(0, NOISE, len(X))
X_train, X_test, y_train, y_test = X[:300], X[300:], y[:300], y[300:]

pset = gs.make_pset(2, functions=["sin", bump], constants=(-2, 2))
space = gs.SemanticSpace(pset, X_train, y_train)

creator.create("FitnessMin", base.Fitness, weights=(-1.0,))
creator.create("Individual", gs.SemanticTree, fitness=creator.FitnessMin)
toolbox = base.Toolbox()
toolbox.register("expr", gs.genHalfAndHalf, pset=pset, min_=1, max_=3)
toolbox.register("individual", tools.initIterate, creator.Individual, toolbox.expr)
toolbox.register("population", tools.initRepeat, list, toolbox.individual)
toolbox.register("evaluate", gs.evalRMSE, space=space)
toolbox.register("neighbors", gs.sampleTrees, space=space, ms="optimal", max_depth=3)

random.seed(0)
stop = [at_noise_level, gs.Patience(20)]
(best,), log = gs.sshc(toolbox.population(n=100), toolbox, ngen=200, stop=stop)

print(f"Stopped at generation {log[-1]['gen']}. {log.stop_reason}")
print(f"Test RMSE: {np.sqrt(np.mean((best.predict(X_test) - y_test) ** 2)):.3f}")
print(f"Test RMSE of the mean: {np.sqrt(np.mean((y_train.mean() - y_test) ** 2)):.3f}")
