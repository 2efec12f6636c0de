"""Tell tumours apart under log loss, with a mutation of your own that adds one soft threshold."""

import random

from deap import base, creator, gp, tools
from scipy.special import expit
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import accuracy_score, log_loss
from sklearn.model_selection import train_test_split

import deap_gsgp as gs

cancer = load_breast_cancer()
X, y = (cancer.data - cancer.data.mean(0)) / cancer.data.std(0), cancer.target_names[cancer.target]
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=1)

pset = gs.make_pset(X.shape[1], functions=["tanh"])
space = gs.SemanticSpace(pset, X_train, y_train, loss="log_loss")


def threshold():
    column, at = random.choice(pset.arguments), random.uniform(-1, 1)
    return gp.PrimitiveTree.from_string(f"tanh(sub({column}, {at:.2f}))", pset)


def inflate_or_deflate(individual):
    if random.random() < 0.4:
        return gs.mutBlock(individual, space, threshold, ms="optimal")
    return gs.mutDeflate(individual, space)


creator.create("FitnessMin", base.Fitness, weights=(-1.0,))
creator.create("Individual", gs.SemanticTree, fitness=creator.FitnessMin)
toolbox = base.Toolbox()
toolbox.register("evaluate", gs.evalLoss, space=space)
toolbox.register("mutate", inflate_or_deflate)
toolbox.register("select", tools.selTournament, tournsize=3)

random.seed(0)
population = [creator.Individual(threshold()) for _ in range(40)]
gs.eaSemantic(population, toolbox, cxpb=0.0, mutpb=1.0, ngen=30)
best = gs.prune(tools.selBest(population, 1)[0], space)

chance = expit(best.predict(X_test))  # the outputs are the log odds of space.classes[1]
print(f"Log odds of {space.classes[1]}:", gs.shorten(best, X_train, cancer.feature_names))
print(f"Test log loss: {log_loss(y_test, chance):.3f}")
print(f"Test accuracy: {accuracy_score(y_test, space.classes[(chance > 0.5).astype(int)]):.3f}")
