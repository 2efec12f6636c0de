"""Climb on the diabetes table through a DEAP toolbox, until TIE says to stop, and prune."""

import random

from deap import base, creator, tools
from sklearn.datasets import load_diabetes
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.model_selection import train_test_split

import deap_gsgp as gs

# The step is in the target's units, and σ is most useful near ±1, so standardise both sides.
X, y = load_diabetes(return_X_y=True, as_frame=True)
X, y = X / X.std(), (y - y.mean()) / y.std()
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=1)

pset = gs.make_pset(X.shape[1])
space = gs.SemanticSpace(pset, X_train, y_train)

creator.create("FitnessMin", base.Fitness, weights=(-1.0,))
creator.create("Individual", gs.SemanticTree, fitness=creator.FitnessMin)
toolbox = base.Toolbox()
toolbox.register("expr", gs.genHalfAndHalf, pset=pset, min_=1, max_=6)
toolbox.register("individual", tools.initIterate, creator.Individual, toolbox.expr)
toolbox.register("population", tools.initRepeat, list, toolbox.individual)
toolbox.register("evaluate", gs.evalRMSE, space=space)
toolbox.register("neighbors", gs.sampleTrees, space=space, ms=0.1)

random.seed(0)
(best,), log = gs.sshc(toolbox.population(n=100), toolbox, ngen=1000, stop=gs.TIE(0.25))

print(f"Stopped at generation {log[-1]['gen']}, with {best.size} nodes. {log.stop_reason}")
print(f"Training RMSE: from {log[0]['error']:.3f} to {log[-1]['error']:.3f}")
print(f"Test RMSE: {rmse(y_test, best.predict(X_test)):.3f}")
print(f"Test RMSE of the mean: {rmse(y_test, [y_train.mean()] * len(y_test)):.3f}")

pruned = gs.prune(best, space)
print(f"Pruned to {pruned.size} nodes. Test RMSE: {rmse(y_test, pruned.predict(X_test)):.3f}")
print(gs.shorten(pruned, X_train, digits=3))
