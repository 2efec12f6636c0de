"""Solve three Boolean benchmarks and a table of rules exactly, and print their short forms."""

import random
from itertools import product

import numpy as np
import pandas as pd
from deap import base, creator

import deap_gsgp as gs

creator.create("FitnessMin", base.Fitness, weights=(-1.0,))
creator.create("Individual", gs.SemanticTree, fitness=creator.FitnessMin)


def truth_table(names):
    return pd.DataFrame(product([False, True], repeat=len(names)), columns=names)


def number(bits):
    return bits.to_numpy() @ 2 ** np.arange(bits.shape[1])


def multiplexer():
    X = truth_table([f"a{k}" for k in range(3)] + [f"d{k}" for k in range(8)])
    return X, X.to_numpy()[X.index, 3 + number(X.iloc[:, :3])], "boolean"


def parity():
    X = truth_table([f"b{k}" for k in range(8)])
    return X, X.sum(axis=1) % 2 == 1, "boolean"


def comparator():
    """Its eight bits are two numbers of four."""
    X = truth_table([f"{name}{k}" for name in "ab" for k in range(4)])
    return X, number(X.iloc[:, :4]) > number(X.iloc[:, 4:]), "boolean"


def crossing():
    X = product(["red", "amber", "green"], ["near", "far"], ["dry", "wet", "ice"])
    X = pd.DataFrame(X, columns=["light", "distance", "road"])
    goes = (X["light"] == "green") | ((X["light"] == "amber") & (X["distance"] == "near"))
    return X, np.where(goes, np.where(X["road"] == "ice", "crawl", "go"), "stop"), "rules"


def solve(X, y, domain):
    pset = gs.make_pset(X.shape[1], domain=domain)
    space = gs.SemanticSpace(pset, X, y)
    toolbox = base.Toolbox()
    toolbox.register("evaluate", gs.evalLoss, space=space)
    toolbox.register("neighbors", gs.sampleTrees, space=space)
    first = [creator.Individual(gs.genHalfAndHalf(pset)) for _ in range(100)]
    (best,), log = gs.sshc(first, toolbox, ngen=10_000, stop=gs.TargetError(0))
    return best, log


random.seed(0)
solutions = {}
for problem in (multiplexer, parity, comparator, crossing):
    solutions[problem], log = solve(*problem())
    print(f"{problem.__name__}: {log[-1]['error']:.0%} wrong after {log[-1]['gen']} generations")
    print(
        f"{solutions[problem].size:,} nodes simplify to", gs.simplify(solutions[problem]), sep="\n"
    )
