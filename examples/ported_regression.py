"""A DEAP script for symbolic regression, with its own functions and fitness, ported to GSGP."""

import math
import operator
import random

from deap import algorithms, base, creator, gp, tools

import deap_gsgp as gs

POINTS = [(t / 8, load) for t in range(16) for load in (0.5, 1.0, 2.0)]
MEASURED = [load * math.exp(-t) * math.cos(3 * t) for t, load in POINTS]


def ratio(a, b):
    return a / b if abs(b) > 0.01 else 0.0


pset = gp.PrimitiveSet("response", 2)
pset.renameArguments(ARG0="t", ARG1="load")
for function in (operator.add, operator.sub, operator.mul, ratio):
    pset.addPrimitive(function, 2)
pset.addPrimitive(math.sin, 1)


def mean_squared_error(individual):
    model = gp.compile(individual, pset)
    squares = [(model(*point) - value) ** 2 for point, value in zip(POINTS, MEASURED, strict=True)]
    return (sum(squares) / len(squares),)


creator.create("Fitness", base.Fitness, weights=(-1.0,))
toolbox = base.Toolbox()
space = gs.SemanticSpace(pset, POINTS, MEASURED)
creator.create("Individual", gs.SemanticTree, fitness=creator.Fitness)
toolbox.register("mate", gs.cxGeometric, space=space)
toolbox.register("mutate", gs.mutGeometric, space=space)
toolbox.register("evaluate", mean_squared_error)
toolbox.register("select", tools.selTournament, tournsize=4)

random.seed(0)
population, hall = (
    [creator.Individual(gp.genFull(pset, 1, 3)) for _ in range(50)],
    tools.HallOfFame(1),
)
algorithms.eaSimple(population, toolbox, 0.3, 0.7, 25, halloffame=hall, verbose=False)
print(f"Mean squared error: {hall[0].fitness.values[0]:.4f}")
