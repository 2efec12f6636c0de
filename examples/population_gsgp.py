"""Evolve a population by geometric semantic crossover and mutation, with elitism."""

import random

from deap import algorithms, base, creator, tools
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
toolbox.register("mutate", gs.mutGeometric, space=space, ms=random.random)
toolbox.register("select", tools.selTournament, tournsize=4)


def evaluated(individuals):
    for individual in individuals:
        individual.fitness.values = toolbox.evaluate(individual)
    return individuals


random.seed(0)
population = evaluated(toolbox.population(n=50))
for _ in range(40):
    elite = tools.selBest(population, 1)
    parents = toolbox.select(population, len(population) - 1)
    population = elite + evaluated(algorithms.varAnd(parents, toolbox, cxpb=0.3, mutpb=0.7))
(best,) = tools.selBest(population, 1)

print(f"The best has {best.size:,} nodes when written out, and {best.stored_size:,} as stored.")
print(f"Test RMSE: {rmse(y_test, best.predict(X_test)):.3f}")
print(f"Test RMSE of the mean: {rmse(y_test, [y_train.mean()] * len(y_test)):.3f}")
