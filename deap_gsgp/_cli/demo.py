"""`deap-gsgp demo`: a toolbox climb and then the default search, with no download."""

import random
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from deap import base, creator, tools
from sklearn.datasets import load_diabetes

import deap_gsgp as gs

from .._report.splits import split_rows
from .._tables import Spelling
from .fit import search
from .question import Question
from .request import FitRequest, TaskName
from .summary import print_summary, show_equation, show_errors
from .terminal import Notices, show

_TARGET = "progression"


def run_demo(notices: Notices) -> None:
    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    show(f"scikit-learn's diabetes table: {len(X)} patients, {X.shape[1]} inputs.", "")
    show("1. Semantic hill climbing in a DEAP toolbox", "")
    _show_climb(X, y.to_numpy())
    show("", "2. The default search, as `deap-gsgp fit` runs it", "")
    question = Question(X, y.rename(_TARGET), TaskName.regression, Spelling())
    outcome = search(question, FitRequest(Path("diabetes"), _TARGET), notices)
    if outcome.is_interrupted:
        raise KeyboardInterrupt
    print_summary(question, outcome)
    show("", "Next, on your own table: deap-gsgp fit TABLE --target COLUMN --report report.html")


def _show_climb(X: pd.DataFrame, y: np.ndarray) -> None:
    split = split_rows(y, seed=0)
    train, test = split.train, split.test
    inputs = ((X - X.iloc[train].mean()) / X.iloc[train].std()).to_numpy()
    mean, deviation = y[train].mean(), y[train].std()
    space = gs.SemanticSpace(gs.make_pset(X.shape[1]), inputs[train], (y[train] - mean) / deviation)
    climbed, log = _climb(space)
    best = gs.prune(climbed, space)
    show(f"Stopped at generation {log[-1]['gen']} by {log.stop_reason}")
    show(f"Pruned from {climbed.size:,} nodes to {best.size:,}.", "")
    guesses = {"formula": mean + deviation * best.predict(inputs[test]), "mean predictor": mean}
    errors = {name: np.sqrt(np.mean((guess - y[test]) ** 2)) for name, guess in guesses.items()}
    show_errors(f"Test RMSE on {len(test)} held-back rows; lower is better:", errors)
    show("", "The pruned formula, rounded, with every column standardised:")
    show_equation(f"{_TARGET} = {gs.shorten(best, inputs, X.columns, digits=3).formula}")


def _climb(space: gs.SemanticSpace) -> tuple[Any, Any]:
    creator.create("DemoFitness", base.Fitness, weights=(-1.0,))
    creator.create("DemoIndividual", gs.SemanticTree, fitness=creator.DemoFitness)
    toolbox = base.Toolbox()
    toolbox.register("expr", gs.genHalfAndHalf, pset=space.pset, min_=1, max_=3)
    toolbox.register("individual", tools.initIterate, creator.DemoIndividual, toolbox.expr)
    toolbox.register("population", tools.initRepeat, list, toolbox.individual)
    toolbox.register("evaluate", gs.evalRMSE, space=space)
    toolbox.register("neighbors", gs.sampleTrees, space=space, ms=0.2)
    random.seed(0)
    (best,), log = gs.sshc(toolbox.population(n=100), toolbox, stop=gs.TIE(0.25))
    return best, log
