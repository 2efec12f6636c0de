"""A DEAP script for parity and the multiplexer, with its own gates and fitness, ported to GSGP."""

import operator
import random
from itertools import product

from deap import algorithms, base, creator, gp, tools

import deap_gsgp as gs

ROWS = list(product((0, 1), repeat=6))
PARITY = [sum(row) % 2 for row in ROWS]
MULTIPLEXER = [row[2 + 2 * row[0] + row[1]] for row in ROWS]


def choose(switch, on, off):
    return on if switch else off


pset = gp.PrimitiveSet("circuit", 6, "bit")
for gate, arity in {operator.and_: 2, operator.or_: 2, operator.not_: 1, choose: 3}.items():
    pset.addPrimitive(gate, arity)


def rows_right(individual, wanted):
    circuit = gp.compile(individual, pset)
    return (sum(circuit(*row) == bit for row, bit in zip(ROWS, wanted, strict=True)),)


creator.create("Fitness", base.Fitness, weights=(1.0,))
creator.create("Individual", gs.SemanticTree, fitness=creator.Fitness)


def evolve(wanted):
    toolbox = base.Toolbox()
    space = gs.SemanticSpace(pset, ROWS, wanted)
    toolbox.register("mate", gs.cxGeometric, space=space)
    toolbox.register("mutate", gs.mutGeometric, space=space)
    toolbox.register("evaluate", rows_right, wanted=wanted)
    toolbox.register("select", tools.selTournament, tournsize=4)
    population = [creator.Individual(gp.genFull(pset, 1, 3)) for _ in range(50)]
    algorithms.eaSimple(population, toolbox, 0.5, 0.9, 40, verbose=False)
    return tools.selBest(population, 1)[0]


random.seed(0)
champions = {"Parity": evolve(PARITY), "Multiplexer": evolve(MULTIPLEXER)}
for name, best in champions.items():
    print(f"{name}: {best.fitness.values[0]:.0f} of {len(ROWS)} rows right")
