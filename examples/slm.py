"""Grow networks with the Semantic Learning Machine until EDV stops it, and read their weights."""

import random

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.model_selection import train_test_split

import deap_gsgp as gs

X, y = load_diabetes(return_X_y=True)
X, y = X / X.std(axis=0), (y - y.mean()) / y.std()
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=1)

space = gs.SemanticSpace(gs.make_pset(X.shape[1]), X_train, y_train)
(best,), log = gs.slm(space, ngen=1000, ls=0.1, stop=gs.EDV(0.25), rng=random.Random(0))

print(f"Stopped with {len(best.steps)} neurons. {log.stop_reason}")
predictions = np.tanh(X_test @ best.weights.T) @ best.steps  # the same as best.predict(X_test)
print(f"Test RMSE: {rmse(y_test, predictions):.3f}")
print(f"Test RMSE of the mean: {rmse(y_test, [y_train.mean()] * len(y_test)):.3f}")

(deep,), _ = gs.slm(space, ls=0.1, stop=gs.EDV(0.25), rng=random.Random(0), hidden_layers=2)
first, second = deep.layers
predictions = np.tanh(np.tanh(X_test @ first.T) @ second.T) @ deep.steps
print(f"Two layers of {len(first)} neurons. Test RMSE: {rmse(y_test, predictions):.3f}")
