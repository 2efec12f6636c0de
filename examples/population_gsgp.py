"""Evolve a population by geometric semantic crossover and mutation, until TIE says to stop."""

import random

from deap import base, creator, tools
from sklearn.datasets import load_diabetes
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.model_selection import train_test_split

import deap_gsgp as gs

X, y = load_diabetes(return_X_y=True)
X, y = X / X.std(axis=0), (y - y.mean()) / y.std()
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=1)

pset = gs.make_pset(X.shape[1])
space = gs.SemanticSpace(pset, X_train, y_train)

creator.create("FitnessMin", base.Fitness, weights=(-1.0,))
creator.create("Individual", gs.SemanticTree, fitness=creator.FitnessMin)
toolbox = base.Toolbox()
toolbox.register("expr", gs.genHalfAndHalf, pset=pset, min_=1, max_=3)
toolbox.register("individual", tools.initIterate, creator.Individual, toolbox.expr)
toolbox.register("population", tools.initRepeat, list, toolbox.individual)
toolbox.register("evaluate", gs.evalRMSE, space=space)
toolbox.register("mate", gs.cxGeometric, space=space)
toolbox.register("mutate", gs.mutGeometric, space=space, ms=lambda: random.uniform(0, 0.3))
toolbox.register("select", tools.selTournament, tournsize=4)

random.seed(0)
population = toolbox.population(n=100)
_, log = gs.eaSemantic(population, toolbox, cxpb=0.2, mutpb=0.9, ngen=200, stop=gs.TIE(0.2))
(best,) = tools.selBest(population, 1)

print(f"Stopped at generation {log[-1]['gen']}. {log.stop_reason}")
print(f"The best has {best.size:,} nodes when written out, and {best.stored_size:,} as stored.")
print(f"Test RMSE: {rmse(y_test, best.predict(X_test)):.3f}")
print(f"Test RMSE of the mean: {rmse(y_test, [y_train.mean()] * len(y_test)):.3f}")
